"""History, snapshots and triggers."""

import json
import re

import pytest
from support.flight import SECOND, SLOW, game, play, session
from support.harness import PATIENCE_S, dump, etwctl, json_lines, wait_for
from support.paths import ETWCTL
from support.sample_trace import write_large, write_sample
from support.users import User, needs_root, rule
from support.wire import Client

pytestmark = pytest.mark.threads


def plain(text):
    return [{k: v for k, v in e.items() if k != "session"} for e in json_lines(text)]


def between(path, first, last):
    return [e for e in dump(path) if first <= e["ticks"] <= last]


def saved(folder, count):
    wait_for(lambda: len(list(folder.glob("shots/*.etwd"))) >= count, "the snapshots")
    return sorted(folder.glob("shots/*.etwd"), key=lambda path: dump(path)[-1]["ticks"])


def test_a_snapshot_is_the_history_and_says_what_it_covers(serve, folder):
    path = write_sample(folder / "t.etl", seconds=0.5)
    daemon = serve({"sessions": {"s": session(path)}})
    assert "covers no time" in daemon.ctl("snapshot", "s").stderr
    play(daemon)
    done = daemon.ctl("snapshot", "s", "-o", folder / "shot.etwd")
    assert re.search(r"covers 50\d(\.\d)?ms, from 2026-03-01T09:30:00.000000000Z", done.stderr)
    assert dump(folder / "shot.etwd") == dump(path)
    assert "warning" not in done.stderr
    assert not etwctl("dump", folder / "shot.etwd", "-o", folder / "copy.etwd").stderr
    for name in ("shot.etwd", "copy.etwd"):
        info, report = (
            etwctl("info", folder / name),
            etwctl("report", folder / name, "--format=json"),
        )
        assert re.search("Snapshot +covers 50", info.stdout) and not info.stderr + report.stderr
        assert not json.loads(report.stdout)["warnings"]["rows"]


def test_since_starts_in_the_past_and_goes_on_without_a_seam(serve, folder):
    daemon = serve({"sessions": {"s": session(game(folder / "t.etl", 600), "always", speed=20)}})
    wait_for(lambda: daemon.session("s")["events"] > 1500)
    before = daemon.session("s")["events"] - 3  # frames, each 10 ms after the last
    tail = daemon.tail("s", "--since", "5s", "--count", 1500)
    daemon.wait_subscribers("s", 1)
    after = daemon.session("s")["events"]
    numbers = [e["ticks"] * 100 // SECOND for e in json_lines(tail.communicate()[0])]
    assert before - 500 <= numbers[0] <= after - 400
    assert numbers == list(range(numbers[0], numbers[0] + 1500))


def test_since_misses_nothing_of_a_replay_that_begins_again(serve, folder):
    path = game(folder / "t.etl", 10)
    daemon = serve({"sessions": {"s": session(path)}})
    play(daemon)
    tail = daemon.tail("s", "--since", "1s")
    daemon.wait_subscribers("s", 1)
    play(daemon)
    assert plain(tail.communicate(timeout=PATIENCE_S)[0])[-len(dump(path)) :] == dump(path)


@pytest.mark.release_only
def test_a_snapshot_that_is_cut_is_not_taken_again(serve, folder):
    write_large(folder / "t.etl", 48 << 20)  # more than can be on its way at once
    daemon = serve({"sessions": {"s": session(folder / "t.etl", history="64MiB")}})
    play(daemon)
    snapshot = daemon.spawn(ETWCTL, "snapshot", "s")
    wait_for(lambda: any(reader["queued"] for reader in daemon.session("s")["subscribers"]))
    daemon.kill()
    snapshot.stdout.buffer.read()
    assert snapshot.wait(PATIENCE_S) == 1 and "lost the daemon" in snapshot.stderr.read()


def test_a_past_far_larger_than_the_queue_arrives_whole(serve, folder):
    total = write_large(folder / "t.etl", 8 << 20)
    daemon = serve({"sessions": {"s": session(folder / "t.etl", history="64MiB")}})
    play(daemon)
    options = {"since_ms": 10**6, "queue_bytes": 2**18}
    with Client(daemon.socket) as client, client.subscribe("s", **options) as stream:
        wait_for(lambda: daemon.session("s")["subscribers"][0]["queued"])
        for frame in stream.frames():
            assert not frame.HasField("gap")
            if not (total := total - len(frame.events.schemas)):
                break


def test_history_is_bounded_and_admits_what_it_has_lost(serve, folder):
    total = write_large(folder / "t.etl", 12 << 20)
    daemon = serve({"sessions": {"s": session(folder / "t.etl", history="1MiB")}})
    play(daemon)
    history = daemon.session("s")["history"]
    assert 0.9 * 2**20 < history["bytes"] <= history["limit_bytes"] == 2**20
    gap, *rest = json_lines(daemon.ctl("snapshot", "s", "--since", "1h", "--format=json").stdout)
    assert (gap["gap"]["stage"], gap["gap"]["events"]) == ("daemon", None)
    assert gap["gap"]["until"] <= rest[0]["time"] and 10_000 < len(rest) < total / 2
    assert {event["process"] for event in rest} == {"game.exe", "Idle"}


def test_without_a_history_the_past_is_refused(serve, folder):
    daemon = serve({"sessions": {"s": {"replay": str(game(folder / "t.etl", 1))}}})
    for command in (["snapshot", "s"], ["tail", "s", "--since", "1s"]):
        assert "keeps no history" in daemon.ctl(*command, status=1).stderr


def test_a_thousand_firings_in_a_second_make_one_whole_snapshot(serve, folder):
    first = 500 * SECOND + 7
    path = game(folder / "t.etl", 900, [first + n * SECOND // 1000 for n in range(1000)])
    trigger = {"when": SLOW, "before": "30s", "after": "5s", "cooldown": "2m"}
    keys = {"triggers": {"slow_frame": trigger}, "snapshots": {"folder": "shots"}}
    daemon = serve({"sessions": {"s": session(path, history="1MiB", **keys)}})
    tail = daemon.tail("s", "-o", folder / "all.json")
    daemon.wait_subscribers("s", 1)
    play(daemon)

    (shot,) = saved(folder, 1)
    assert "slow_frame" in shot.name
    assert dump(shot) == between(path, first - 30 * SECOND, first + 5 * SECOND)
    assert {event["process"] for event in dump(shot)} == {"game.exe"}
    assert [e["process"] for e in dump(shot, "--state") if e.get("state")] == ["game.exe"] * 2
    assert "covers 35s" in etwctl("info", shot).stdout
    assert daemon.session("s")["triggers"] == [
        {"name": "slow_frame", "fired": 1, "suppressed": 999}
    ]
    assert tail.wait(PATIENCE_S) == 0
    assert plain((folder / "all.json").read_text()) == dump(path)


def test_a_trigger_rearms_and_check_foretells_it(serve, folder):
    path = game(folder / "t.etl", 60, [s * SECOND + 1 for s in (2, 9, 12, 21, 59)])
    trigger = {"when": SLOW, "before": "3s", "after": "2s", "cooldown": "10s"}
    daemon = serve({"sessions": {"s": session(path, triggers={"t": trigger}, snapshots="shots")}})
    play(daemon)
    windows = [(s * SECOND + 1 - 3 * SECOND, s * SECOND + 1 + 2 * SECOND) for s in (2, 12, 59)]
    shots = saved(folder, 3)
    assert [dump(shot) for shot in shots] == [between(path, *window) for window in windows]
    covered = [re.search(r"covers (\S+),", etwctl("info", shot).stdout)[1] for shot in shots]
    assert covered == ["4s", "5s", "4s"]  # the trace's own ends cut two short

    check = ["check", daemon.config, "--replay", path]
    foretold = json.loads(etwctl(*check, "--format", "json").stdout)
    assert [f["time"][17:19] for f in foretold["firings"]] == ["02", "12", "59"]
    assert foretold["triggers"] == [{"session": "s", "trigger": "t", "fired": 3, "suppressed": 2}]
    assert "2026-03-01T09:30:12.000000100Z" in etwctl(*check).stdout


def test_check_points_at_a_field_that_never_occurs(folder):
    keys = {"triggers": {"t": {"when": "fields.mss > 100"}}, "snapshots": "shots"}
    path = game(folder / "t.etl", 1)
    (folder / "c.yaml").write_text(json.dumps({"sessions": {"s": session(path, **keys)}}))
    warning = etwctl("check", folder / "c.yaml", "--replay", path).stderr
    assert "c.yaml:1:" in warning and "mss" in warning


@needs_root
def test_a_user_may_trigger_without_being_allowed_to_read(serve, folder):
    recorder = session(game(folder / "t.etl", 600), "always", speed=1, snapshots="shots")
    sessions = {"s": {**recorder, "triggers": {"now": {"after": "50ms"}}}}
    daemon = serve({"sessions": sessions, "access": [rule("s", allow=["trigger"])]})
    wait_for(lambda: daemon.session("s")["events"] > 10)
    user = User(daemon)
    assert user.report("trigger", "s", "now") == {"outcome": "accepted"}
    assert "cooldown" in daemon.ctl("trigger", "s", "now").stdout
    assert "the nearest is 'now'" in user.refusal("trigger", "s", "nwo")
    assert "'snapshot'" in user.refusal("snapshot", "s")
    (shot,) = saved(folder, 1)
    assert len(dump(shot)) > 10 and "denied" in user.refusal("dump", shot)


def test_a_trigger_runs_another_session_for_a_while(serve, folder):
    path = game(folder / "t.etl", 2, [SECOND])
    sessions = {
        "s": session(path, triggers={"more": {"when": SLOW, "run": "deep", "for": "200ms"}}),
        "deep": session(path, speed=1, repeat="forever"),
    }
    daemon = serve({"sessions": sessions})
    tail = daemon.tail("deep")
    daemon.wait_subscribers("deep", 1)
    play(daemon)
    tail.communicate(timeout=PATIENCE_S)
    assert tail.returncode == 0 and "session 'deep' stopped: its time is up" in daemon.log()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("triggers: {t: {when: 'pid == 1'}}", "needs a history"),
        ("history: 1MiB, triggers: {t: {}}", "snapshots: {folder"),
        ("triggers: {t: {run: 'rm -rf /', for: 1s}}", "never a command"),
        ("triggers: {t: {run: s, for: 1s}}", "running already"),
        ("history: 1MiB, snapshots: x, triggers: {'../t': {}}", "cannot name a trigger"),
        ("history: 1MiB, snapshots: x, triggers: {t: {when: 'pid >'}}", "when"),
    ],
)
def test_a_trigger_that_cannot_work_is_refused(folder, keys, cause):
    (folder / "c.yaml").write_text(f"sessions:\n  s: {{replay: t.etl, {keys}}}\n")
    error = etwctl("check", folder / "c.yaml", status=1).stderr
    assert "c.yaml:2:" in error and cause in error
