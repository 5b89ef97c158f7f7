"""Why a program is slow, by etwctl report: its functions, its waits, .NET and drivers."""

import json
import lzma
import re
import signal
import struct
import subprocess
import sys
from collections import Counter, defaultdict

import pytest
from support import etl, pdbs
from support import etl_events as ev
from support import slow_programs as slow
from support.browser import open_browser
from support.harness import dump, etwctl, wait_for
from support.live import needs_live_kernel
from support.paths import ETWCTL
from support.slow_programs import APP, JITTED, MS, STORE, add_sample, programs
from support.users import User, needs_root, on_demand, rule

NS = 100  # in a tick
HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[31m"
GC_CLASS = "044973cd-251f-4dff-a3e9-9d6307286b05"
IMAGE_ID = "b3e675d7-2554-4f18-830b-2762732560de"


@pytest.fixture
def report(folder):
    def run(trace, *options):
        path = trace.write(folder / "t.etl") if isinstance(trace, etl.Trace) else trace
        return json.loads(etwctl("report", path, "--format", "json", *options).stdout)

    return run


def column(section, *keys):
    return [tuple(row.get(key) for key in keys) for row in section["rows"]]


def names(stack):
    return [frame.get("function") or frame.get("module") for frame in stack]


def window(from_ms, until_ms):
    at = "2026-03-01T09:30:00.{:03}Z".format
    return "--from", at(from_ms), "--until", at(until_ms)


def utc_ns(event):
    hours, minutes, seconds, ns = map(int, re.findall(r"\d+", event["time"][11:]))
    return ((hours * 60 + minutes) * 60 + seconds) * 10**9 + ns


def events_of(path, *patterns):
    return dump(path, *(word for pattern in patterns for word in ("--event", pattern)))


# ---- Functions ----


def with_methods(*methods):
    """A trace of app.exe, and an address in each of the methods."""
    trace = programs("app.exe")
    for index, name in enumerate(methods):
        trace.add(2, slow.method_load(JITTED + 256 * index, name))
    return trace, [JITTED + 256 * index + 8 for index in range(len(methods))]


def test_a_recursive_function_counts_once_and_unnamed_frames_are_their_module(report):
    trace, (main, walk) = with_methods("A.Main", "A.Walk")
    for ticks in 10, 20, 30:
        add_sample(trace, ticks, [walk, walk + 4, walk, main, APP + 8])
    add_sample(trace, 40, [STORE + 1, STORE + 99, walk, main, APP + 16])
    add_sample(trace, 50, [0x1234, main, APP + 8])
    got = report(trace.add(60, ev.sample(104, STORE + 5)))
    assert column(got["functions"], "function", "module", "own_samples", "total_samples") == [
        ("A.Walk", None, 3, 4),
        (None, "store.dll", 2, 2),
        (None, None, 1, 1),
        ("A.Main", None, 0, 5),
        (None, "app.exe", 0, 5),
    ]
    missing = column(got["missing_symbols"], "module", "own_samples", "total_samples")
    assert missing == [("store.dll", 2, 2), (None, 1, 1), ("app.exe", 0, 5)]
    frames = got["flame"]["functions"]["frames"]
    assert [(frame["name"], frame.get("parent"), frame["samples"]) for frame in frames] == [
        ("app.exe (100)", None, 6),
        ("app.exe", 0, 5),
        ("A.Main", 1, 5),
        ("A.Walk", 2, 4),
        ("A.Walk", 3, 3),
        ("A.Walk", 4, 3),
        ("store.dll", 3, 1),
        ("(no module)", 2, 1),
        ("(no stack)", 0, 1),
        ("store.dll", 8, 1),
    ]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A trace with a sample in an export and one in the function after it, beside its symbols."""
    folder = tmp_path_factory.mktemp("library")
    source = (
        "__declspec(dllexport) int shown(int a) { return a; }\nint hidden(int a) { return -a; }"
    )
    image = pdbs.build(folder, "lib", source)
    base = 0x10000000
    info = struct.pack("<2Q2I", base, image.size, 100, image.link_time) + etl.utf16("lib.dll")
    rsds = struct.pack("<QI", base, 100) + image.guid.bytes_le + struct.pack("<I", image.age)
    trace = programs("app.exe").add(
        2,
        etl.classic(IMAGE_ID, 0, 2, info),
        etl.classic(IMAGE_ID, 36, 2, rsds + etl.ansi("lib.pdb")),
        ev.image_load(100, "C:\\lib.dll", base, image.size),
    )
    add_sample(trace, 10, [base + image.rva("hidden") + 1, APP + 8])
    add_sample(trace, 20, [base + image.rva("shown") + 1, APP + 8])
    (folder / "exports").mkdir()
    (folder / "exports/lib.dll").write_bytes(image.dll.read_bytes())
    return trace.write(folder / "t.etl")


@pdbs.needs_llvm
def test_names_come_from_symbols_and_those_from_exports_are_marked(report, library):
    got = report(library, "--symbols", library.parent)
    named = [("hidden", "symbols"), ("shown", "symbols"), (None, None)]
    assert column(got["functions"], "function", "source") == named
    assert column(got["missing_symbols"], "module") == [("app.exe",)]

    options = "--symbols", library.parent / "exports"
    got = report(library, *options)
    assert ("shown", "exports") in column(got["functions"], "function", "source")
    assert column(got["missing_symbols"], "module", "total_samples")[0] == ("lib.dll", 2)
    assert "lib.dll!shown (export)" in etwctl("report", library, *options).stdout


@pytest.mark.release_only
def test_functions_beyond_the_limit_count_under_their_module(report):
    many = 131_072 + 100
    trace = programs("app.exe")
    for index in range(many):
        trace.add(2, slow.method_load(JITTED + 256 * index, f"A.M{index}"))
    for first in range(0, many, 150):
        add_sample(trace, 10 + first, [JITTED + 256 * n + 8 for n in range(first, many)[:150]])
    got = report(trace)["functions"]
    assert got["overflowed"] and (got["frames"], got["named_frames"]) == (many, 131_072)


# ---- Waits ----


def waits_of(got, tid):
    """The reason, count, blocked and ready milliseconds, and waker of each of a thread's causes."""
    causes = [c for row in got["waits"]["rows"] if row["tid"] == tid for c in row["causes"]["rows"]]
    return [
        (
            cause["reason"],
            cause["waits"],
            cause["blocked_ns"] / 1e6,
            cause["ready_ns"] / 1e6,
            cause["waker"]["tid"] if "waker" in cause else cause.get("woken_by"),
        )
        for cause in causes
    ]


def test_a_wait_has_its_reason_stack_and_waker(report):
    got = report(slow.waiting_app())
    assert waits_of(got, 104) == [("WrResource", 10, 150, 10, 204)]
    first = got["waits"]["rows"][0]
    assert (first["process"], first["cpu_ns"], first["longest_ns"]) == ("app.exe", 40e6, 16e6)
    (cause,) = first["causes"]["rows"]
    assert names(cause["stack"]) == ["store.dll", "app.exe"]
    assert (cause["waker"]["process"], names(cause["waker"]["stack"])) == ("db.exe", ["db.exe"])
    assert waits_of(got, 204) == [("WrQueue", 9, 36, 0, None)]
    assert (got["waits"]["unsplit_waits"], got["waits"]["unknown_waits"]) == (9, 0)


def test_waits_follow_the_window_and_the_process(report):
    got = report(slow.waiting_app(), *window(10, 41), "--process", "app")
    assert column(got["waits"], "tid", "cpu_ns") == [(104, 4e6)]
    assert waits_of(got, 104) == [("WrResource", 2, 10 + 15, 2, 204)]
    assert report(slow.waiting_app(), *window(21, 25), "--process", "app")["waits"]["rows"] == []


def test_a_wake_from_a_dpc_is_not_the_interrupted_threads(report):
    trace = programs("app.exe", "bystander.exe")
    trace.add(MS, ev.cswitch(104, 204))
    trace.add(3 * MS, ev.ready_thread(104, from_dpc=True, pid=200, tid=204))
    trace.add(4 * MS, ev.ready_thread(104, pid=200, tid=204))  # once its stack is paged in
    trace.add(8 * MS, ev.cswitch(204, 104, old_state=ev.READY))
    trace.add(9 * MS, ev.cswitch(104, 204, old_state=4))  # it exits
    got = report(trace.add(20 * MS, ev.cswitch(204, 0)))
    assert waits_of(got, 104) == [("UserRequest", 1, 2, 5, "dpc")]
    assert waits_of(got, 204) == [("Preempted", 1, 0, 1, None)]


def test_sleepers_do_not_bury_a_thread_that_hangs(report):
    trace = programs(*(f"service{n}.exe" for n in range(150)), "app.exe")
    reasons = slow.SLEEP, slow.USER_REQUEST, slow.QUEUE
    for start in 10, 9000 * MS:
        for n in range(150):
            trace.add(start + 20 * n, ev.cswitch(0, 104 + 100 * n))
            trace.add(start + 20 * n + 10, ev.cswitch(104 + 100 * n, 0, wait_reason=reasons[n % 3]))
    trace.add(8000 * MS, ev.cswitch(0, 15104)).add(8005 * MS, ev.cswitch(15104, 0))
    got = report(trace.add(9005 * MS, ev.cswitch(0, 108)))
    assert column(got["waits"], "process")[0] == ("app.exe",)
    assert waits_of(got, 15104) == [("UserRequest", 1, 1000, 0, "nobody")]
    assert got["waits"]["left_out"] == 51


def test_a_reused_thread_id_does_not_wait_between_its_lives(report):
    trace = programs("a.exe", "b.exe").add(MS, ev.cswitch(104, 0))
    trace.add(5 * MS, ev.thread_start(200, 104)).add(9 * MS, ev.cswitch(0, 104))
    got = report(trace)
    assert (got["waits"]["rows"], got["waits"]["unknown_waits"]) == ([], 1)


@pytest.mark.parametrize("loss", ["gap", "switch"])
def test_a_wait_in_which_events_are_missing_is_left_out(report, folder, loss):
    trace = programs("a.exe", "b.exe", processors=2)
    trace.add(MS, ev.cswitch(104, 0)).add(2 * MS, ev.cswitch(0, 204), cpu=1)
    if loss == "gap":  # in which 104 may have run on the other processor
        trace.flush(3 * MS, cpu=1).add(5 * MS, ev.cswitch(204, 0), cpu=1)
        trace.flush(6 * MS, cpu=1, flags=etl.EVENTS_LOST)
    else:
        trace.add(5 * MS, ev.cswitch(208, 0, old_state=4), cpu=1)
    trace.add(10 * MS, ev.cswitch(0, 104)).add(11 * MS, ev.cswitch(104, 0))
    got = report(trace.add(13 * MS, ev.cswitch(0, 104)), "--process", "a")
    assert waits_of(got, 104) == [("UserRequest", 1, 2, 0, None)]
    assert got["waits"]["unknown_waits"] == got["waits"]["rows"][0]["unknown_waits"] == 1
    assert "Left out: 1 wait " in etwctl("report", folder / "t.etl", "--process", "a").stdout


def test_a_filtered_trace_gives_no_waits_or_says_what_it_lacks(report, folder):
    whole = slow.waiting_app().write(folder / "whole.etl")
    etwctl("dump", whole, "--where", 'process == "app.exe"', "-o", folder / "app.etwd")
    assert report(folder / "app.etwd")["waits"]["rows"] == []
    assert "Waits: cannot be known" in etwctl("report", folder / "app.etwd").stdout

    trace = programs("a.exe", processors=2)
    for ms, cpu in (1, 0), (3, 1), (5, 0):
        trace.add(ms * MS, ev.cswitch(0, 104), cpu=cpu)
        trace.add((ms + 1) * MS, ev.cswitch(104, 0), cpu=cpu)
    assert not report(trace)["waits"]["lacks_processors"]
    etwctl("dump", folder / "t.etl", "--where", "cpu == 0", "-o", folder / "one.etwd")
    assert "Waits: cannot be known" in etwctl("report", folder / "one.etwd").stdout
    trace.processors = 3
    assert report(trace)["waits"]["lacks_processors"]
    assert "Some processors have no" in etwctl("report", folder / "t.etl").stdout


@needs_root
def test_a_view_gives_its_own_waits_and_no_hidden_waker(report, serve, folder):
    sessions = {"s": on_demand(slow.waiting_app().write(folder / "t.etl"))}
    access = [rule("s", where="process == 'app.exe'")]
    (folder / "out").mkdir()
    (folder / "out").chmod(0o777)
    user = User(serve({"sessions": sessions, "access": access}))
    user.ctl("tail", "s", "-o", folder / "out/view.etwd")
    got = report(folder / "out/view.etwd")
    assert column(got["waits"], "tid") == [(104,)]
    assert waits_of(got, 104) == [("WrResource", 10, 150, 10, None)]


def test_a_linux_processs_waits_are_within_its_life(report, serve, folder):
    """Its last switch looks like a wait, which must not last until the trace ends."""
    needs_live_kernel()
    daemon = serve({"sessions": {"s": {"kernel": ["process", "thread", "cswitch"]}}})
    tail = daemon.spawn(ETWCTL, "tail", "s", "--state", "-o", folder / "t.etwd")
    daemon.wait_subscribers("s", 1)
    with subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(0.1)"]) as sleeper:
        pass

    def has_ended():
        done = etwctl("dump", folder / "t.etwd", "--event", "Process/End", status=None)
        return f"ProcessId={sleeper.pid} " in done.stdout

    wait_for(has_ended, "the process's end")
    tail.send_signal(signal.SIGINT)
    tail.wait()
    got = report(folder / "t.etwd", "--process", sleeper.pid)
    causes = [cause for row in got["waits"]["rows"] for cause in row["causes"]["rows"]]
    assert not any("woken_by" in cause for cause in causes)
    longest = [cause["longest_ns"] for cause in causes if cause["reason"] == "Waiting"]
    # A machine that loses events or switches may leave the sleep out, but must say so.
    is_reliable = got["cpu"]["switches_are_reliable"]
    assert max(longest, default=0) > 90e6 or got["waits"]["unknown_waits"] or not is_reliable


@pytest.mark.release_only
def test_a_real_traces_waits_and_drivers_equal_those_of_dump(report, corpus):
    path = corpus / "etl/win7-x64-kernel-cswitch.etl"
    waiting, blocked, ready, drivers = {}, Counter(), Counter(), defaultdict(list)

    def end_wait(tid, ns):
        since, state = waiting.pop(tid)
        (blocked if state == 5 else ready)[tid] += ns - since

    for event in events_of(path, "Thread/CSwitch", "PerfInfo/*DPC", "PerfInfo/ISR-MSI"):
        fields = event["fields"]
        if event["event"] != "Thread/CSwitch":
            kind = "dpc" if event["event"].endswith("DPC") else "interrupt"
            drivers[event.get("module"), kind].append(event["duration_ns"])
            continue
        last_ns = utc_ns(event)
        if fields["OldThreadId"] and fields["OldThreadState"] != 4:
            waiting[fields["OldThreadId"]] = last_ns, fields["OldThreadState"]
        if fields["NewThreadId"] in waiting:
            end_wait(fields["NewThreadId"], last_ns)
    for tid in list(waiting):
        end_wait(tid, last_ns)

    got = report(path)
    threads = column(got["waits"], "tid", "blocked_ns", "ready_ns")
    assert len(threads) == 100 and got["waits"]["unknown_waits"] == 0
    assert threads == [(tid, blocked[tid], ready[tid]) for tid, _, _ in threads]
    rows = column(got["drivers"], "module", "kind", "count", "total_ns", "longest_ns")
    want = {(*key, len(times), sum(times), max(times)) for key, times in drivers.items()}
    dpcs = {row for row in rows if row[1] == "dpc"}
    assert dpcs == {row for row in want if row[1] == "dpc"}
    module, *_, longest_ns = max(dpcs, key=lambda row: row[4])
    assert (module, longest_ns // 1000) == ("ndis.sys", 491)


# ---- Drivers ----


def test_dpcs_and_interrupts_are_summed_by_driver(report):
    net = 0xFFFFF800_00100000
    trace = programs("a.exe").add(1, ev.image_rundown(0, "C:\\net.sys", net, 0x1000))
    trace.add(MS, ev.dpc(MS - 30, net + 8)).add(2 * MS, ev.dpc(2 * MS - 50, net + 16))
    trace.add(3 * MS, ev.interrupt(3 * MS - 7, net + 8)).add(4 * MS, ev.dpc(4 * MS - 1, net - 8))
    keys = "module", "kind", "count", "total_ns", "longest_ns"
    assert column(report(trace)["drivers"], *keys) == [
        ("net.sys", "dpc", 2, 80 * NS, 50 * NS),
        ("net.sys", "interrupt", 1, 7 * NS, 7 * NS),
        (None, "dpc", 1, NS, NS),
    ]
    part = report(trace, *window(2, 3), "--process", "a")
    assert column(part["drivers"], *keys) == [("net.sys", "dpc", 1, 50 * NS, 50 * NS)]


# ---- .NET ----


def test_a_pause_is_from_suspension_to_restart(report):
    trace = programs("app.exe")
    trace.add(1 * MS, slow.suspend(), *slow.gc_start(1, 0)).add(3 * MS, slow.restart())
    trace.add(10 * MS, slow.suspend(slow.SUSPEND_FOR_DEBUGGER)).add(19 * MS, slow.restart())
    # A background collection lasts 80 ms, and pauses as it begins and as it ends.
    trace.add(20 * MS, slow.suspend(), *slow.gc_start(2, 2, background=True))
    trace.add(21 * MS, slow.restart())
    trace.add(96 * MS, slow.suspend(slow.SUSPEND_FOR_GC_PREP, tid=108))
    trace.add(97 * MS, slow.suspend()).add(100 * MS, slow.restart(tid=108))
    trace.add(101 * MS, *slow.gc_start(3, 1, tid=112)).add(103 * MS, slow.restart())
    trace.add(110 * MS, slow.suspend())
    (got,) = report(trace)["dotnet"]["rows"]
    assert got["collections"] == {"count": 3, "background": 1, "by_generation": [1, 1, 1]}
    assert column(got["pauses"], "duration_ns", "generation", "is_background") == [
        (4e6, None, True),
        (3e6, 1, False),
        (2e6, 0, False),
        (1e6, 2, True),
    ]
    assert (got["pauses"]["total_ns"], got["pauses"]["unknown"]) == (10e6, 1)
    (part,) = report(trace, *window(2, 21))["dotnet"]["rows"]
    assert (part["pauses"]["total_ns"], part["collections"]["count"]) == (2e6, 1)


def test_a_pause_across_a_gap_is_unknown(report):
    trace = programs("app.exe").add(MS, slow.suspend()).flush(2 * MS)
    trace.add(50 * MS, slow.restart()).flush(51 * MS, flags=etl.EVENTS_LOST)
    trace.add(60 * MS, slow.suspend()).add(61 * MS, slow.restart())
    pauses = report(trace)["dotnet"]["rows"][0]["pauses"]
    assert (pauses["count"], pauses["total_ns"], pauses["unknown"]) == (1, 1e6, 1)


def test_a_nested_compilation_counts_once(report):
    trace = programs("app.exe").add(MS, slow.jit_start(JITTED, "A.Outer"))
    trace.add(2 * MS, slow.jit_start(JITTED + 256, "A..cctor"))
    trace.add(3 * MS, slow.method_load(JITTED + 512, "A.Precompiled"))
    trace.add(5 * MS, slow.method_load(JITTED + 256, "A..cctor"))
    trace.add(9 * MS, slow.method_load(JITTED, "A.Outer"))
    jit = report(trace)["dotnet"]["rows"][0]["jit"]
    assert column(jit, "method", "duration_ns") == [("A.Outer", 5e6), ("A..cctor", 3e6)]
    assert jit["total_ns"] == 8e6


def test_a_classic_runtimes_events_count_too(report):
    def gc(opcode, payload=b""):
        return etl.classic(GC_CLASS, opcode, 0, payload, pid=100, tid=104)

    trace = programs("app.exe").add(MS, gc(10, struct.pack("<H", 1)), gc(1, bytes(8)))
    (got,) = report(trace.add(3 * MS, gc(132)))["dotnet"]["rows"]
    assert column(got["pauses"], "duration_ns", "generation") == [(2e6, None)]
    assert got["collections"] == {"count": 1, "background": 0, "by_generation": [0, 0, 0]}


def test_allocations_and_exceptions_have_types_and_stacks(report):
    trace = slow.slow_dotnet_app().add(300 * MS, slow.allocation("System.Byte[]", 5 << 30))
    trace.add(301 * MS, slow.exception("Other", "", pid=200, tid=204))
    assert column(report(trace)["dotnet"], "pid") == [(100,), (200,)]
    (got,) = report(trace, "--process", "app")["dotnet"]["rows"]
    assert column(got["allocations"], "type", "samples", "bytes") == [
        ("System.Byte[]", 1, 5 << 30),
        ("System.String", 150, 15_000_000),
    ]
    assert column(got["exceptions"], "type", "message", "count") == [
        ("System.FormatException", "Not a date.", 10)
    ]
    for kind, count in ("allocations", 150), ("exceptions", 10):
        (stack,) = got[kind]["rows"][-1]["stacks"]["rows"]
        assert names(stack["stack"]) == ["Shop.Orders.Parse", "Shop.Program.Main", "app.exe"]
        assert stack.get("count", stack.get("samples")) == count


@pytest.mark.release_only
@pytest.mark.parametrize(
    ("name", "collections"),
    [("win8-x64-kernel-clr32-compressed.etl", 80), ("win7-x64-kernel-clr.etl.xz", 1050)],
)
def test_a_real_traces_dotnet_figures_equal_those_of_dump(
    report, corpus, folder, name, collections
):
    path = corpus / "etl" / name
    if path.suffix == ".xz":
        (folder / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
        path = folder / path.stem
    starts, paused, jit, allocated = {}, Counter(), Counter(), Counter()
    wanted = "GCSuspendEEBegin GCRestartEEEnd GCAllocationTick MethodJittingStarted"
    for event in events_of(path, *(f"*/{one}" for one in [*wanted.split(), "MethodLoadVerbose"])):
        pid, fields = event["pid"], event["fields"]
        key = pid, event["tid"], fields.get("MethodID")
        if event["id"] == 10:
            allocated[pid, fields["TypeName"]] += int(fields["AllocationAmount64"], 16)
        elif event["id"] == 145 or (event["id"] == 9 and fields["Reason"] in (1, 6)):
            starts[key] = utc_ns(event)
        elif key in starts:
            ns = utc_ns(event) - starts.pop(key)
            if event["id"] == 3:
                paused[pid] += ns
            elif not any(outer[:2] == key[:2] and outer[2] for outer in starts):
                jit[pid] += ns

    rows = report(path)["dotnet"]["rows"]
    assert sum(row["collections"]["count"] for row in rows) == collections
    assert +Counter({row["pid"]: row["pauses"]["total_ns"] for row in rows}) == paused
    assert +Counter({row["pid"]: row["jit"]["total_ns"] for row in rows}) == jit
    types = {
        (row["pid"], t["type"]): t["bytes"] for row in rows for t in row["allocations"]["rows"]
    }
    assert types == allocated


# ---- The page ----


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


@pytest.fixture
def show(browser, folder):
    def run(trace, *options):
        path = trace.write(folder / "t.etl") if isinstance(trace, etl.Trace) else trace
        etwctl("report", path, "-o", folder / "t.html", *options)
        browser.open((folder / "t.html").as_uri())
        browser.find("main")

    yield run
    assert not re.search("NaN|undefined", browser.texts("main")[0]) and not browser.errors()


def wait_frames(browser, *want, selector=".flame button"):
    wait_for(lambda: browser.texts(selector) == list(want), f"the frames {want}")


def press(browser, *keys):
    from selenium.webdriver import ActionChains, Keys

    ActionChains(browser.driver).send_keys(*(getattr(Keys, key) for key in keys)).perform()


def test_the_flame_graph_searches_and_zooms_by_keyboard(browser, show):
    trace, (main, load, parse) = with_methods("A.Main", "A.Load", "A.Parse")
    stacks = 5 * [[parse, parse, load, main]] + 2 * [[parse, main]] + [[main]]
    for ticks, frames in enumerate(stacks, 10):
        add_sample(trace, ticks, frames)
    show(trace)
    top = "All processes", "app.exe (100)", "A.Main"
    whole = *top, "A.Load", "A.Parse", "A.Parse", "A.Parse"
    wait_frames(browser, *whole)

    browser.find('[aria-label="Search frames"]').send_keys("PARSE")
    browser.wait_text("Matches are in 7 samples, 87.5%")
    wait_frames(browser, *3 * ["A.Parse"], selector=".flame .match")
    press(browser, "ENTER")
    wait_frames(browser, *top, "A.Load", "A.Parse", "A.Parse")
    press(browser, "ENTER")
    wait_frames(browser, *top, "A.Parse")
    browser.find('[aria-label="Search frames"]').send_keys("x")
    browser.wait_text("No frame matches")

    press(browser, "TAB", "TAB", "ESCAPE")
    wait_frames(browser, *whole)
    press(browser, "LEFT")
    browser.wait_text("A.Load", ".pointed")
    press(browser, "ENTER")
    wait_frames(browser, *top, "A.Load", "A.Parse", "A.Parse")
    press(browser, "DOWN", "DOWN", "UP", "UP", "UP")
    browser.wait_text("8 samples, 100.0%", ".pointed")


def test_a_deep_stacks_match_comes_into_view_and_long_names_keep_their_ends(browser, show):
    long = "Some.Very.Long.Namespace." * 12 + "Needle"
    trace, (walk, needle) = with_methods("A.Walk", long)
    add_sample(trace, 10, [needle] + 190 * [walk])
    show(trace)
    browser.find('[aria-label="Search frames"]').send_keys("needle\n")
    script = """const [a, b] = ['.flame .match', '.flame'].map(
        s => document.querySelector(s).getBoundingClientRect());
        return a.top >= b.top && a.bottom <= b.bottom + 1"""
    wait_for(lambda: browser.driver.execute_script(script), "the match to be in view")
    assert re.fullmatch("[A-Za-z.]{100,180}Needle", browser.texts(".flame .match")[0])
    assert browser.driver.execute_script("return document.body.scrollWidth <= innerWidth")


@pdbs.needs_llvm
def test_the_page_marks_exports(browser, show, library):
    show(library, "--symbols", library.parent / "exports")
    assert "≈shown" in browser.texts(".flame button")
    assert browser.texts("#functions .tag") == ["export"]


def test_the_page_shows_a_wait_with_its_stacks(browser, show):
    show(slow.waiting_app())
    browser.wait_text("woken by db.exe", "#waits summary")
    assert browser.texts("#waits .calls li bdi") == ["store.dll", "app.exe", "db.exe"]
    assert browser.texts("#waits summary .cell")[:5] == ["40 ms", "150 ms", "10 ms", "10", "16 ms"]


def test_dotnets_text_stays_text(browser, show, folder):
    trace = slow.slow_dotnet_app()
    trace.add(300 * MS, slow.jit_start(JITTED + 512, HOSTILE))
    trace.add(301 * MS, slow.method_load(JITTED + 512, HOSTILE))
    for _ in range(11):
        trace.add(302 * MS, slow.exception(HOSTILE, HOSTILE), slow.clr_stack([JITTED + 520]))
    show(trace)
    assert browser.texts("#dotnet strong") == ["40 ms", "1.02 ms", "14.3 MiB", "21"]
    browser.find('[aria-label="Exceptions"] summary').click()
    browser.wait_text(HOSTILE[:30], "#dotnet .calls")
    assert not browser.texts("img")
    assert "\x1b" not in etwctl("report", folder / "t.etl").stdout
