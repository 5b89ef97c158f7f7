"""The Python package on files and on a daemon."""

import ctypes
import gc
import json
import os
import pickle
import re
import select
import shutil
import signal
import struct
import subprocess
import sys
import threading
import warnings
from datetime import datetime, timezone

import pytest
from support import etl
from support import etl_events as events
from support.harness import PATIENCE_S, run, wait_for
from support.paths import BUILD, ROOT
from support.python_package import ENV, PACKAGE, import_etwd, write_lossy
from support.sample_trace import write_large, write_sample
from support.users import User, needs_root, on_demand, rule

pytestmark = [
    pytest.mark.release_only,  # a sanitized library cannot be loaded into Python
    pytest.mark.filterwarnings("ignore:the session is not running"),
]
LEVEL = r"\Device\Game\level.pak"


@pytest.fixture
def etwd():
    return import_etwd()


@pytest.fixture
def game(folder):
    fields = {
        "ms": 16.5,
        "scene": "café",
        "least": -(2**63),
        "most": events.Field(b"\x0a", b"\xff" * 8),
        "ok": True,
        "blob": events.Field(b"\x0e", b"\x03\0a\0\xff"),
        "status": events.Field(b"\x88\x0e", struct.pack("<I", 0xC0000022)),
        "points": events.Field(b"\xd8\x02", struct.pack("<H4I", 2, 1, 2, 3, 4)),
        "x": events.Field(b"\x08", b""),
        "y": events.Field(b"\x08", b""),
    }
    file_read = struct.pack("<4Q3I", 512, 1, 2, 0xF00, 104, 64, 0)
    records = [
        events.process_start(100, "game.exe", command_line="game.exe --fast"),
        events.thread_start(100, 104, "Main"),
        events.image_load(100, r"\Device\Game\game.exe", 0x400000, 0x9000),
        events.cswitch(204, 104, old_state=events.READY),
        events.sample(104, 0x401234),
        events.stack(50, 100, 104, [0x401234, 0x77]),
        events.file_name(0xF00, LEVEL),
        events.disk_read(104, 0xF00, 8192, offset=1 << 33),
        etl.kernel(4, 67, 3, file_read, pid=100, tid=104),
        events.tcp_send(100, 1400),
        etl.kernel(2, 11, 2, etl.pointers(0x7000, 0x401000), pid=100, tid=104),
        events.tracelogging("Studio.Game", "Frame", fields, pid=100, tid=104, keywords=0x30),
    ]
    trace = etl.Trace()
    for number, record in enumerate(records, 1):
        trace.add(10 * number + (number == 12), record, cpu=1)
    return trace.write(folder / "jeu vidéo.etl")


@pytest.fixture
def daemon(serve, game):
    replay = {"file": str(game), "speed": "max"}
    sessions = {name: {"replay": replay, "start": name} for name in ("manual", "on_demand")}
    return serve({"sessions": sessions})


def read(etwd, *paths, **options):
    with etwd.open(*paths, **options) as trace:
        return list(trace)


def test_an_event_says_everything_after_its_trace_has_gone(etwd, game):
    (event,) = read(etwd, game, events="Studio.Game:Frame")
    gc.collect()
    assert event.fields == {
        **{"ms": 16.5, "scene": "café", "least": -(2**63), "most": 2**64 - 1, "ok": True},
        **{"blob": b"a\0\xff", "status": 0xC0000022},
        "points": [{"x": 1, "y": 2}, {"x": 3, "y": 4}],
    }
    assert event.labels == {"status": "STATUS_ACCESS_DENIED"}
    assert (event.provider, event.name, event.process) == ("Studio.Game", "Frame", "game.exe")
    assert (event.pid, event.tid, event.cpu, event.ticks) == (100, 104, 1, 121)
    assert (event.time_ns, event.utc_ns) == (12_100, 1772357400 * 10**9 + 12_100)
    assert event.time == datetime(2026, 3, 1, 9, 30, 0, 12, timezone.utc)
    assert event.header["guid"] == events.provider_guid("Studio.Game")
    assert (event.header["keywords"], event.ticks_per_second) == (0x30, 10**7)
    assert json.loads(event.json())["fields"]["scene"] == "café"
    assert (event.stack, event.is_state, event.is_truncated) == ([], False, False)


def test_a_manifest_gives_a_message(etwd, folder):
    guid = "01234567-89ab-cdef-0123-456789abcdef"
    manifest = folder / "shop.man"
    manifest.write_text(f"""<instrumentationManifest><instrumentation><events>
        <provider name="Shop" guid="{{{guid}}}">
        <events><event value="1" template="t" message="$(string.m)"/></events>
        <templates><template tid="t"><data name="n" inType="win:UInt32"/></template></templates>
        </provider></events></instrumentation><localization><resources culture="en-US">
        <stringTable><string id="m" value="Sold %1"/></stringTable>
        </resources></localization></instrumentationManifest>""")
    path = etl.Trace().add(1, etl.event(guid, 1, b"\7\0\0\0")).write(folder / "shop.etl")
    (event,) = read(etwd, path, events="Shop:*", schemas=manifest)
    assert (event.message, event.fields) == ("Sold 7", {"n": 7})
    assert read(etwd, path)[-1].header["raw"] == b"\7\0\0\0"
    longer = etl.Trace().add(1, etl.event(guid, 1, b"\7\0\0\0more")).write(folder / "more.etl")
    assert read(etwd, longer, schemas=manifest)[-1].header["surplus"] == b"more"
    assert "surplus" not in event.header


FORMS = {
    "ContextSwitch": {"from_pid": None, "from_tid": 204, "to_pid": 100, "wait_reason": None},
    "Process": {"image_name": "game.exe", "command_line": "game.exe --fast", "parent_pid": 4},
    "Thread": {"thread_name": "Main", "action": 1},
    "Image": {"path": r"\Device\Game\game.exe", "base": 0x400000, "size": 0x9000},
    "Sample": {"address": 0x401234, "stack": [(0x401234, "game.exe", 0x400000), (0x77, "", 0)]},
    "DiskIo": {"path": LEVEL, "offset": 1 << 33, "size": 8192, "duration_ns": 100_000},
    "FileIo": {"path": LEVEL, "offset": 512, "size": 64, "action": 5},
    "NetworkIo": {"destination": "192.0.2.10", "destination_port": 443, "size": 1400},
    "PageFault": {"address": 0x7000, "instruction": 0x401000},
}


@pytest.mark.parametrize("name", FORMS)
def test_kernel_events_come_typed(etwd, game, name):
    kind = getattr(etwd, name)
    (event,) = read(etwd, game, events=kind)
    assert type(event) is kind
    assert {member: getattr(event, member) for member in FORMS[name]} == FORMS[name]
    assert None not in [getattr(event, m) for m in vars(kind).keys() - FORMS[name] if m[0] != "_"]


def test_kept_events_do_not_change_as_reading_goes_on(etwd, folder):
    path = write_sample(folder / "sample.etl", 0.5)
    with etwd.open(path) as trace:
        at_once = [(event.json(), event.path) for event in trace]
    assert len(at_once) > 3000
    assert [(event.json(), event.path) for event in read(etwd, path)] == at_once


def test_a_filter_applies_to_classes_and_patterns_alike(etwd, game):
    chosen = read(etwd, game, events=[etwd.DiskIo, etwd.FileIo, "Frame"], where="fields.ms > 1")
    assert [event.name for event in chosen] == ["Frame"]
    assert len(read(etwd, game, events=etwd.DiskIo, where="fields.TransferSize > 4KiB")) == 1


def test_a_gap_is_a_warning_unless_it_is_asked_for(etwd, folder):
    path = write_lossy(folder / "lossy.etl")
    with etwd.open(path, events=etwd.DiskIo) as trace, pytest.warns(etwd.LossWarning) as heard:
        assert (len(list(trace)), trace.lost) == (2, 7)
    (loss,) = [warning for warning in heard if warning.category is etwd.LossWarning]
    assert "lost 7 events" in str(loss.message) and loss.filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error", etwd.LossWarning)
        (gap,) = read(etwd, path, events=etwd.Gap)
    assert (gap.events, gap.stage) == (7, etwd.Stage.SOURCE)
    assert json.loads(gap.json())["gap"]["events"] == 7


@pytest.mark.filterwarnings("ignore:lost")
def test_damage_is_a_warning(etwd, folder):
    path = write_sample(folder / "cut.etl", 0.5)
    path.write_bytes(path.read_bytes()[:-70_000])
    with pytest.warns(etwd.TraceWarning, match="cut.etl"):
        assert read(etwd, path)


def test_mistakes_raise_at_once(etwd, game, folder):
    with pytest.raises(etwd.Error, match="missing.etl") as missing:
        etwd.open(folder / "missing.etl")
    assert pickle.loads(pickle.dumps(missing.value)).status is etwd.Status.NOT_FOUND
    with pytest.raises(etwd.Error) as unparsed:
        etwd.open(game, where="pid ==")
    assert unparsed.value.status is etwd.Status.INVALID_ARGUMENT
    with pytest.raises(ValueError, match="null byte"):
        etwd.open(f"{game}\0.txt")
    with pytest.raises(TypeError, match="patterns and classes"):
        etwd.open(game, events=[7])
    with pytest.raises(etwd.Error) as away:
        etwd.connect(endpoint=folder / "nobody")
    assert away.value.status is etwd.Status.UNAVAILABLE


def test_a_session_gives_every_choice_from_its_first_event(etwd, daemon):
    choices = ["Frame", etwd.DiskIo, etwd.Process]
    with etwd.subscribe("on_demand", events=choices, endpoint=daemon.socket) as trace:
        got = list(trace)
    assert [event.name for event in got] == ["Process/Start", "DiskIo/Read", "Frame"]
    assert got[0].header["session"] == "on_demand"


def test_polling_and_the_control_calls(etwd, daemon):
    control = etwd.connect(endpoint=daemon.socket)
    with control, etwd.subscribe("manual", events="Frame", endpoint=daemon.socket) as trace:
        assert (trace.poll(), trace.poll(0.01)) == (None, None)
        status = control.status()["manual"]
        assert (status.state, status.subscribers[0].pid) == ("stopped", os.getpid())
        with pytest.raises(etwd.Error, match="nothing") as unknown:
            control.stop("nothing")
        assert unknown.value.status is etwd.Status.NOT_FOUND
        control.start("manual")
        while not (event := trace.poll()):
            assert select.select([trace], [], [], PATIENCE_S)[0]
        assert event.name == "Frame"
        with pytest.raises(EOFError):
            trace.poll(PATIENCE_S)
        control.stop("manual")
        assert [status.state for status in control.status("manual").values()] == ["stopped"]


def test_trigger_returns_its_outcome(etwd, serve, folder):
    session = {"replay": "t.etl", "history": "1MiB"}
    etl.Trace().add(3600 * 10**7, events.cswitch(0, 4)).write(folder / "t.etl")
    session.update(snapshots="shots", triggers={"t": {"cooldown": "1h"}})
    daemon = serve({"sessions": {"s": session}})
    daemon.wait_state("s", "running")
    with etwd.connect(endpoint=daemon.socket) as control:
        assert [control.trigger("s", "t"), control.trigger("s", "t")] == ["fired", "resting"]
        with pytest.raises(etwd.Error, match="no trigger"):
            control.trigger("s", "u")


def test_closing_from_another_thread_ends_the_iteration(etwd, daemon):
    with etwd.connect(endpoint=daemon.socket) as control:
        trace = etwd.subscribe("manual", endpoint=daemon.socket)
        got = []
        reader = threading.Thread(target=lambda: got.append(list(trace)))
        reader.start()
        wait_for(trace._reader.handle._lock.locked, "the read")
        trace.close()
        reader.join(PATIENCE_S)
        assert got == [[]]
        wait_for(lambda: not control.status()["manual"].subscribers, "the subscriber to go")


def interrupt(daemon, code, is_inside):
    script = f"import etwd\nprint(flush=True)\n{code}"
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    child = daemon.spawn(sys.executable, "-c", script, env=daemon.env | ENV, preexec_fn=restore)
    child.stdout.readline()
    wait_for(lambda: is_inside(child), "the call")
    child.send_signal(signal.SIGINT)
    assert child.wait(PATIENCE_S) == -signal.SIGINT
    assert "KeyboardInterrupt" in child.stderr.read()


def test_ctrl_c_ends_a_blocked_read(etwd, daemon):
    with etwd.connect(endpoint=daemon.socket) as control:
        has_joined = lambda _: control.status()["manual"].subscribers  # noqa: E731
        interrupt(daemon, "list(etwd.subscribe('manual'))", has_joined)


def test_ctrl_c_ends_a_call_that_the_daemon_does_not_answer(daemon):
    def is_connecting(child):
        """Python has two threads, so a third is the library's. A signal any sooner can crash an
        older Python, if it exits before its new thread has run (CPython's gh-108987)."""
        return len(os.listdir(f"/proc/{child.pid}/task")) > 2

    daemon.process.send_signal(signal.SIGSTOP)
    try:
        interrupt(daemon, "etwd.connect(timeout=1000).status()", is_connecting)
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_a_search_through_a_long_file_can_be_left(etwd, folder):
    write_large(folder / "long.etl", 64 << 20)
    with etwd.open(folder / "long.etl", events=etwd.DiskIo) as trace:
        assert trace.poll() is None
        assert list(trace) == []


def test_the_library_is_found_in_order_or_its_absence_is_explained(folder):
    shutil.copytree(PACKAGE / "etwd", folder / "etwd")
    env = {"PYTHONPATH": str(folder), "ETWD_LIBRARY": str(folder / "none.so")}
    failed = run(sys.executable, "-c", "import etwd", env=env, status=1)
    assert re.search("ImportError: cannot load libetwd: .*none.so.*ETWD_LIBRARY", failed.stderr)
    shutil.copy(BUILD / "lib" / "libetwd.so", folder / "etwd")
    run(sys.executable, "-c", "import etwd, sys; assert 'numpy' not in sys.modules", env=env)


def test_the_structs_and_constants_match_the_headers(etwd):
    c = etwd._structs
    facts = {}
    for name, kind in vars(c).items():
        if name.startswith("etwd_"):
            facts[f"sizeof(struct {name})"] = ctypes.sizeof(kind)
            members = [*kind._fields_, *(c._Form._fields_ if kind is c.etwd_event else ())]
            for member in {member for member, _ in members} - {"_form"}:
                facts[f"offsetof(struct {name}, {member})"] = getattr(kind, member).offset
                facts[f"sizeof(((struct {name} *)0)->{member})"] = getattr(kind, member).size
    renamed = {"UNKNOWN": "UNKNOWN_ERROR", "NONE": "NO_ACTION", "SOURCE": "LOST_AT_SOURCE"}
    renamed |= {"DAEMON": "LOST_IN_DAEMON", "SUBSCRIBER": "LOST_BY_SUBSCRIBER"}
    for constant in (*etwd.Status, *etwd.Action, *etwd.Stage):
        facts[f"ETWD_{renamed.get(constant.name, constant.name)}"] = constant.value
    for kind, number in etwd._typed.TYPES.items():
        facts["ETWD" + re.sub("(?=[A-Z])", "_", kind.__name__).upper()] = number
    for name, value in vars(c).items():
        if name.isupper() and isinstance(value, int):
            facts[f"ETWD_{name.removesuffix('_KIND')}"] = value
    assert len(facts) > 250
    source = '#include "etwd_columns.h"\n#include "etwd_control.h"\n#include "etwd_stats.h"\n'
    source += "".join(f'_Static_assert({a} == {b}ull, "{a}");\n' for a, b in facts.items())
    command = ["cc", "-fsyntax-only", "-I", ROOT / "clients" / "c" / "include", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_the_package_has_the_librarys_version():
    version = re.search(r"project\(etwd VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert f'\nversion = "{version}"\n' in (PACKAGE / "pyproject.toml").read_text()


@needs_root
def test_a_hidden_count_is_none(etwd, serve, game):
    daemon = serve({"sessions": {"s": on_demand(game)}, "access": [rule("s", where="cpu == 0")]})
    with User(daemon).acting(), etwd.connect(endpoint=str(daemon.socket)) as control:
        session = control.status()["s"]
    assert (session.events, session.gaps, session.lost_events, session.lost_buffers) == 4 * (None,)
