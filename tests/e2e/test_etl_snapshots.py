"""Snapshots as .etl, from replays. tests/windows has those of live sessions."""

import json

import pytest
from support import etl_events as events
from support import etl_structure
from support.cuts import assert_same_events, cpu_ms, event_lines, info, missing_kinds
from support.etl import Trace
from support.flight import SECOND, SLOW, frame, game, play, session, whole_snapshots
from support.harness import Daemon, dump, etwctl, run, wait_for
from support.sample_trace import START, write_large, write_sample
from support.users import ALICE, User, needs_root, outcome, rule
from support.wire import Client

pytestmark = pytest.mark.threads

AS_ETL = {"folder": "shots", "format": "etl"}
SLOW_FRAME = {"slow": {"when": SLOW, "before": "1s", "after": "500ms", "cooldown": "1s"}}


def recorder(path, **keys):
    return {"sessions": {"s": session(path, **{"snapshots": AS_ETL, **keys})}}


def frames(path):
    return [(e["ticks"], e["process"]) for e in dump(path, "--event", "Frame") if "gap" not in e]


@pytest.mark.parametrize("repeat", [1, 3])
def test_a_trigger_saves_before_and_after_in_full(serve, folder, repeat):
    source = game(folder / "t.etl", 5, [2 * SECOND + 11])
    daemon = serve(recorder(source, triggers=SLOW_FRAME, repeat=repeat))
    tail = daemon.tail("s", "--event", "Frame", "--queue", "64MiB")
    daemon.wait_subscribers("s", 1)
    daemon.ctl("start", "s")
    seen = [json.loads(line) for line in tail.stdout]
    hitches = [e["ticks"] for e in seen if e["fields"]["ms"] > 100]
    shots = whole_snapshots(daemon, repeat)
    for hitch, shot in zip(hitches, reversed(shots)):
        path = folder / "shots" / shot["file"]
        assert path.suffix == ".etl" and path.stat().st_size == shot["bytes"]
        wanted = [e["ticks"] for e in seen if -SECOND <= e["ticks"] - hitch <= SECOND // 2]
        assert frames(path) == [(ticks, "game.exe") for ticks in wanted] and len(wanted) == 151
        etl_structure.check(path)
        said = etwctl("info", path).stdout
        assert "covers 1.5s" in said and "trigger 'slow' fired on Game:Frame" in said
        assert not missing_kinds(path)
    assert len(list((folder / "shots").iterdir())) == repeat
    daemon.ctl("snapshot", "s", "--saved", shot["id"], "-o", folder / "copy.etl")
    assert (folder / "copy.etl").read_bytes() == path.read_bytes()


def test_a_snapshot_has_the_time_and_the_requests_that_began_before_it(serve, folder):
    trace = Trace().add(1, events.process_start(100, "game.exe"), events.thread_start(100, 104))
    trace.add(10, events.cswitch(0, 104)).add(3 * SECOND, events.cswitch(104, 0))
    trace.add(20, events.file_read(1, 0x60, 1))
    trace.add(2 * SECOND, events.operation_end(1), frame(250))
    daemon = serve(recorder(trace.write(folder / "t.etl"), triggers=SLOW_FRAME))
    play(daemon)
    path = folder / "shots" / whole_snapshots(daemon, 1)[0]["file"]
    assert cpu_ms(path) == {"game.exe": 1500}
    assert dump(path, "--event", "FileIo/OperationEnd")[0]["duration_ns"] == 2 * 10**9 - 2000
    assert "would overwrite" in etwctl("dump", folder / "t.etl", "-o", path, status=1).stderr


@pytest.mark.parametrize("format", ["etl", "etwd"])
def test_a_reload_lets_the_old_session_finish_its_snapshot(serve, folder, format):
    keys = {"start": "always", "speed": 1, "triggers": {"t": {"before": "1s", "after": "30m"}}}
    config = recorder(game(folder / "t.etl", 60), snapshots={**AS_ETL, "format": format}, **keys)
    daemon = serve(config)
    for count in range(1, 6):
        wait_for(lambda: daemon.session("s")["history"]["span_ms"], "a history")
        daemon.ctl("trigger", "s", "t")
        wait_for(lambda: list((folder / "shots").glob("*.part")), "a snapshot")
        config["sessions"]["s"]["history"] = f"{count}MiB"
        daemon.config.write_text(json.dumps(config))
        daemon.ctl("reload")
        shots = whole_snapshots(daemon, count)
    assert all("Cause" in etwctl("info", folder / "shots" / s["file"]).stdout for s in shots)
    assert "rename" not in daemon.log() and "warning" not in daemon.log()


def test_a_snapshot_on_request_has_the_events_of_the_history(serve, folder):
    source, target = write_sample(folder / "t.etl", 1), folder / "now.etl"
    daemon = serve(recorder(source))
    assert "has not run" in daemon.ctl("snapshot", "s", "-o", target, status=1).stderr
    play(daemon)
    assert "the snapshot covers 1s" in daemon.ctl("snapshot", "s", "-o", target).stderr
    assert_same_events(event_lines(target), event_lines(source))
    choice = ["--event", "*Sample*", "--where", 'process == "game.exe"']
    daemon.ctl("snapshot", "s", "--since", "300ms", *choice, "-o", target)
    daemon.ctl("snapshot", "s", "--since", "300ms", *choice, "-o", folder / "now.etwd")
    assert dump(target, *choice) == dump(folder / "now.etwd", *choice) != []
    assert b"browser.exe" not in target.read_bytes()
    assert not list((folder / "shots").iterdir())


def test_a_before_that_the_history_has_lost_is_a_gap(serve, folder):
    total = write_large(source := folder / "t.etl", 32 << 20)
    late = f"ticks > {START + total * 9 // 10}"
    triggers = {"late": {"when": late, "before": "1h", "after": "0s", "cooldown": "1h"}}
    daemon = serve(recorder(source, triggers=triggers, history="1MiB"))
    play(daemon)
    (shot,) = whole_snapshots(daemon, 1)
    path = folder / "shots" / shot["file"]
    assert missing_kinds(path)[0] == "gaps" and 1000 < info(path)["events"] < total // 2
    assert (
        dump(path, "--where", "pid > 4", "--event", "*/CSwitch", "-n", 1)[-1]["process"]
        == "game.exe"
    )


def test_a_crash_leaves_a_snapshot_that_opens(folder):
    trace = Trace().add(1, events.process_start(100, "game.exe")).add(10, frame(250))
    source = trace.add(3600 * SECOND, frame(10)).write(folder / "t.etl")
    config = recorder(
        source, start="always", speed=1, triggers={"slow": {"when": SLOW, "after": "30m"}}
    )
    daemon = Daemon(folder, config).start()
    try:
        (part,) = wait_for(lambda: list((folder / "shots").glob("*.etl.part")))
        wait_for(lambda: "Frame" in etwctl("dump", part, status=None).stdout)
    finally:
        daemon.kill()
    config["sessions"]["s"]["start"] = "manual"
    with Daemon(folder, config):
        wait_for(part.with_suffix("").exists)
    assert frames(part.with_suffix("")) == [(10, "game.exe")]
    assert "cut" in missing_kinds(part.with_suffix(""))


def test_a_full_disk_leaves_a_snapshot_that_opens(small_disk, serve, folder):
    write_large(source := folder / "large.etl", 4 << 20)
    triggers = {"any": {"when": 'event == "Thread/CSwitch"', "after": "1h", "cooldown": "1h"}}
    snapshots = {"folder": "disk", "format": "etl", "keep": {"free": 0}}
    daemon = serve(recorder(source, triggers=triggers, snapshots=snapshots))
    play(daemon)
    wait_for(lambda: "No space left" in daemon.log())
    (shot,) = whole_snapshots(daemon, 1)
    path = small_disk / shot["file"]
    assert info(path)["events"] > 10_000 and "cut" in missing_kinds(path)
    assert "No space left" in daemon.ctl("snapshot", "s", "-o", folder / "x.etl", status=1).stderr
    assert not (folder / "x.etl").exists()


@needs_root
def test_only_a_client_that_may_see_everything_gets_an_etl(serve, folder):
    everything = {"allow": ["snapshot"], "kernel_addresses": True}
    narrower = [{"stacks": False}, {"kernel_addresses": False}]
    narrower += [{"where": "pid == 100"}, {"events": ["Game:*"]}, {"allow": ["subscribe"]}]
    rules = [rule("s", who=ALICE + n, **{**everything, **k}) for n, k in enumerate([{}, *narrower])]
    daemon = serve({**recorder(game(folder / "t.etl", 1)), "access": rules})
    play(daemon)
    (shared := folder / "shared").mkdir()
    shared.chmod(0o777)
    for number in range(1, len(rules)):
        said = User(daemon, ALICE + number).refusal("snapshot", "s", "-o", shared / "now.etl")
        assert "no access rule allows" in said and "'snapshot'" in said
    assert not list(shared.iterdir())
    alice = User(daemon, ALICE)
    alice.ctl("snapshot", "s", "-o", shared / "now.etl")
    assert len(frames(shared / "now.etl")) == 100

    with alice.client() as first, alice.client() as second, alice.client() as third:
        taken = first.call("TakeSnapshot", session="s")
        assert outcome(second, "ReadSnapshot", session="s", id=taken.id)[0] == "NOT_FOUND"
        for _ in range(3):  # each takes the place of the last
            second.call("TakeSnapshot", session="s")
        assert outcome(third, "TakeSnapshot", session="s")[0] == "RESOURCE_EXHAUSTED"
        assert len(first.call("ReadSnapshot", session="s", id=taken.id).data) == taken.bytes
        assert outcome(third, "TakeSnapshot", session="s")[0] == "OK"


def test_a_snapshot_that_is_never_read_is_deleted(serve, folder):
    daemon = serve(recorder(game(folder / "t.etl", 1)))
    play(daemon)

    def open_snapshots():
        return run("ls", "-l", f"/proc/{daemon.process.pid}/fd", status=None).stdout.count(
            "/shots/"
        )

    with Client(daemon.socket) as client:
        client.call("TakeSnapshot", session="s")
        assert open_snapshots() == 1
    wait_for(lambda: not open_snapshots())


def test_a_session_without_raw_records_is_refused(serve, folder):
    source = game(folder / "t.etl", 1)
    etwctl("dump", source, "-o", folder / "t.etwd")
    for keys, cause in [
        ("replay: {file: t.etwd}, history: 1MiB", "a replay of a recording has none"),
        ("kernel: [process], history: 1MiB", "the perf source has none"),
        ("replay: {file: t.etl}", "needs a history"),
    ]:
        text = f"sessions:\n  s: {{{keys},\n      snapshots: {{folder: x, format: etl}}}}\n"
        (folder / "c.yaml").write_text(text)
        said = etwctl("check", folder / "c.yaml", status=1).stderr
        assert cause in said and "c.yaml:3:" in said
    daemon = serve(recorder(source, snapshots="shots"))
    play(daemon)
    assert "'format: etl'" in daemon.ctl("snapshot", "s", "-o", folder / "x.etl", status=1).stderr
