"""The list of a session's firings, and the snapshots that they saved."""

import ctypes
import json
import os
import re
from pathlib import Path
from typing import Any

import pytest
from support.dashboard import dashboard
from support.flight import SECOND, SLOW, game, play, session, whole_snapshots
from support.harness import Daemon, dump, wait_for
from support.openapi import DescribedApi
from support.paths import ETWCTL
from support.users import ALICE, User, needs_root, outcome, rule
from support.wire import Client

pytestmark = pytest.mark.threads

HITCHES = [2 * SECOND + 11, 12 * SECOND + 11]
TIMES = ["2026-03-01T09:30:12.000001100Z", "2026-03-01T09:30:02.000001100Z"]
SLOW_FRAME = {"when": SLOW, "before": "1s", "after": "500ms", "cooldown": "5s"}


def recorder(folder: Path, **keys: Any) -> dict[str, Any]:
    keys = {"triggers": {"slow-frame": SLOW_FRAME}, "snapshots": "shots", **keys}
    return session(game(folder / "t.etl", 15, HITCHES), **keys)


def firings(daemon: Daemon) -> Any:
    return json.loads(daemon.ctl("firings", "s", "--format", "json").stdout)


def test_each_firing_has_its_time_its_cause_and_its_own_snapshot(serve, folder):
    daemon = serve({"sessions": {"s": recorder(folder)}})
    assert firings(daemon)["firings"] == []
    for runs in (1, 2):  # a replay fires at the same times again
        play(daemon)
        whole_snapshots(daemon, 2 * runs)
    reply = firings(daemon)
    assert reply["triggers"] == [
        {
            "name": "slow-frame",
            "condition": f"an event where {SLOW}",
            "action": "saves 1s before and 500ms after; cooldown 5s",
            "saves_snapshot": True,
            "fired": 4,
            "suppressed": 0,
        }
    ]
    assert [firing["time"] for firing in reply["firings"]] == TIMES * 2
    for firing in reply["firings"]:
        assert firing["cause"] == "Game:Frame, process = game.exe, ms = 250"
        (snapshot,) = firing["snapshots"]
        copy = folder / "copy.etwd"
        daemon.ctl("snapshot", "s", "--saved", snapshot["id"], "-o", copy)
        assert copy.read_bytes() == (folder / "shots" / snapshot["file"]).read_bytes()
        assert snapshot["bytes"] == copy.stat().st_size
        assert [e["time"] for e in dump(copy, "--where", SLOW)] == [firing["time"]]
    text = daemon.ctl("firings", "s").stdout
    assert re.search(f"{TIMES[1]} +slow-frame +{snapshot['id']} .* ms = 250", text)


def test_snapshots_outlast_the_daemon_and_other_files_are_not_listed(serve, folder):
    daemon = serve({"sessions": {"s": recorder(folder)}})
    play(daemon)
    latest = whole_snapshots(daemon, 2)[0]
    daemon.stop()
    shot = folder / "shots" / latest["file"]
    (folder / "shots" / shot.name.replace("slow-frame", "renamed")).write_bytes(shot.read_bytes())
    daemon.start()
    listed = firings(daemon)["firings"]
    assert sorted((f["time"], f["trigger"], f["cause"]) for f in listed) == [
        ("2026-03-01T09:30:02.000001000Z", "slow-frame", ""),
        ("2026-03-01T09:30:12.000001000Z", "slow-frame", ""),
    ]
    fetch = ["snapshot", "s", "--saved", latest["id"]]
    assert daemon.ctl(*fetch, cwd=folder).stdout == f"{shot.name}\n"
    assert (folder / shot.name).read_bytes() == shot.read_bytes()
    assert "exists" in daemon.ctl(*fetch, cwd=folder, status=1).stderr
    assert "is a .etwd file" in daemon.ctl(*fetch, "-o", folder / "a.csv", status=1).stderr
    assert "--where does not go" in daemon.ctl(*fetch, "--where", "pid == 1", status=2).stderr


def test_a_snapshot_of_the_first_release_is_listed_without_its_time(serve, folder):
    (folder / "shots").mkdir()
    name = "s-20261231T034238.624470Z-slow-frame-c814616b.etwd"  # as release 0.1 named it
    (folder / "shots" / name).write_bytes(b"events")
    (firing,) = firings(serve({"sessions": {"s": recorder(folder)}}))["firings"]
    assert (firing["trigger"], firing["time"]) == ("slow-frame", "")
    assert [(s["file"], s["bytes"]) for s in firing["snapshots"]] == [(name, 6)]


def snapshot_name(stem: str) -> str:
    """With the checksum that session 's' gives it in the folder 'shots'."""

    def mix(total: int, text: str) -> int:
        checksum: int = ctypes.CDLL("libxxhash.so.0").XXH32(text.encode(), len(text), 0)
        return ((total ^ checksum % 2**32) * 0x9E3779B97F4A7C15 + 1) % 2**64

    identity = mix(mix(mix(0, "shots"), ".etwd") + 1, "s") - 1
    return f"{stem}-{mix(identity, stem) >> 32:08x}.etwd"


def test_the_latest_snapshots_are_listed_and_the_rest_counted(serve, folder):
    ids = [f"20260301T093000.{number:06}Z" for number in range(1234)]
    (folder / "shots").mkdir()
    for id in ids:
        (folder / "shots" / snapshot_name(f"s-{id}-slow-frame-{id}")).write_text(id)
    daemon = serve({"sessions": {"s": recorder(folder)}})
    reply = firings(daemon)
    assert [firing["snapshots"][0]["id"] for firing in reply["firings"]] == ids[::-1][:500]
    assert reply["omitted_snapshots"] == 734
    daemon.ctl("snapshot", "s", "--saved", ids[0], "-o", folder / "oldest.etwd")
    assert (folder / "oldest.etwd").read_text() == ids[0]


def test_the_http_api_lists_firings_and_gives_snapshots_but_no_empty_one(serve, folder):
    daemon = serve({"sessions": {"s": recorder(folder)}})
    with dashboard(daemon=daemon) as site:
        api = DescribedApi(site)
        assert (
            "empty: session 's' has not run" in api.get("snapshot", {"session": "s"}, status=400)[0]
        )
        play(daemon)
        latest, _ = whole_snapshots(daemon, 2)
        assert api.get("firings", {"session": "s"}) == [firings(daemon)]
        with site.api("snapshot", {"session": "s", "id": latest["id"]}) as response:
            assert response.read() == (folder / "shots" / latest["file"]).read_bytes()
        api.get("snapshot", {"session": "s", "id": latest["file"]}, status=404)
        with site.api("snapshot", {"session": "s"}) as response:
            (folder / "now.etwd").write_bytes(response.read())
    assert dump(folder / "now.etwd") == dump(folder / "t.etl")


def test_the_dashboard_opens_a_snapshot_as_a_source_and_leaves_no_file(serve, folder):
    daemon = serve({"sessions": {"s": recorder(folder)}})
    play(daemon)
    latest, _ = whole_snapshots(daemon, 2)
    (scratch := folder / "scratch").mkdir()
    with dashboard(daemon=daemon, env={**daemon.env, "TMPDIR": str(scratch)}) as site:
        for saved, frames in [(latest["id"], 151), ("", 1502)]:
            source = site.post("open-snapshot", session="s", id=saved)
            (table,) = site.records("stats", source=source, event="Frame")
            assert table["rows"][0]["values"] == {"count": frames}
        assert not list(scratch.iterdir())


def test_an_id_is_never_a_path_and_a_link_is_not_followed(serve, folder):
    daemon = serve({"sessions": {"s": recorder(folder)}})
    play(daemon)
    latest, _ = whole_snapshots(daemon, 2)
    shot = folder / "shots" / latest["file"]
    with Client(daemon.socket) as client:
        for wrong in ("", "s", shot.name, str(shot), "../etwd.yaml", latest["id"][:-1]):
            assert outcome(client, "ReadSnapshot", session="s", id=wrong)[0] == "NOT_FOUND"
        assert not client.call("ReadSnapshot", session="s", id=latest["id"], offset=2**64 - 1).data
        shot.unlink()
        shot.symlink_to(daemon.config)
        assert outcome(client, "ReadSnapshot", session="s", id=latest["id"])[0] == "NOT_FOUND"


def test_a_rare_trigger_keeps_its_firings_beside_a_frequent_one(serve, folder):
    run = {"run": "other", "for": "1ms", "cooldown": "0"}
    triggers = {"often": {"when": "fields.ms == 10", **run}, "rare": {"when": SLOW, **run}}
    path = game(folder / "t.etl", 80, [SECOND + 1])
    daemon = serve({"sessions": {"s": session(path, triggers=triggers), "other": session(path)}})
    play(daemon)
    reply = firings(daemon)
    assert [trigger["fired"] for trigger in reply["triggers"]] == [80, 1]
    assert [firing["trigger"] for firing in reply["firings"]] == ["often"] * 50 + ["rare"]
    assert reply["firings"][0]["time"] == "2026-03-01T09:31:19.010000000Z"


def test_a_firing_on_request_has_the_sessions_time_and_is_unfinished_at_first(serve, folder):
    keys = {"start": "always", "speed": 1, "triggers": {"now": {"after": "1h"}}}
    daemon = serve({"sessions": {"s": recorder(folder, **keys)}})
    wait_for(lambda: daemon.session("s")["events"] > 3)
    daemon.ctl("trigger", "s", "now")
    (snapshot,) = wait_for(lambda: firings(daemon)["firings"][0]["snapshots"])
    (firing,) = firings(daemon)["firings"]
    assert firing["cause"] == "request" and firing["time"].startswith("2026-03-01T09:30:")
    assert snapshot["unfinished"]
    refusal = daemon.ctl("snapshot", "s", "--saved", snapshot["id"], cwd=folder, status=1)
    assert "still being written" in refusal.stderr and not list(folder.glob("*.etwd"))


# A rule; whether it shows the firings, and whether their causes and snapshots.
GRANTS = [
    ({"allow": ["snapshot"]}, True, True),
    ({"allow": ["status", "subscribe", "inspect"]}, True, False),
    ({"allow": ["snapshot"], "fields": ["other"], "stacks": True}, True, False),
    ({"allow": ["snapshot"], "kernel_addresses": False}, True, False),
    ({"allow": ["snapshot", "status"], "stacks": False}, False, False),
    ({"allow": ["snapshot", "status"], "where": "fields.ms < 100"}, False, False),
    ({"allow": ["snapshot", "status"], "events": ["Kernel:Process/*"]}, False, False),
    ({"allow": ["trigger"]}, False, False),
]


@needs_root
def test_what_a_rule_hides_is_in_no_firing_and_the_denial_names_the_grant(serve, folder):
    rules = [rule("s", who=ALICE + n, **keys) for n, (keys, *_) in enumerate(GRANTS)]
    daemon = serve({"sessions": {"s": recorder(folder)}, "access": rules, "audit": "audit"})
    play(daemon)
    latest, _ = whole_snapshots(daemon, 2)
    for number, (keys, has_firings, has_causes) in enumerate(GRANTS):
        user = User(daemon, ALICE + number)
        reply = user.report("firings", "s")
        assert [trigger["name"] for trigger in reply["triggers"]] == ["slow-frame"]
        assert [firing["time"] for firing in reply["firings"]] == TIMES * has_firings, keys
        assert ("fired" in reply["triggers"][0]) == has_firings
        assert ("'status'" in reply["firings_denied"]) != has_firings
        assert ("'snapshot'" in reply["causes_denied"]) != has_causes
        for secret in ("ms = 250", "fields.ms", latest["id"]):
            assert (secret in json.dumps(reply)) == has_causes, keys
        with user.client() as client:
            status, message = outcome(client, "ReadSnapshot", session="s", id=latest["id"])
            guessed = outcome(client, "ReadSnapshot", session="s", id="none")
        if has_causes:
            assert status == "OK"
        else:
            assert (status, message) == guessed
            assert status == "PERMISSION_DENIED" and "'snapshot'" in message
    assert "firings are hidden: no access rule" in user.ctl("firings", "s").stderr
    wait_for(lambda: (folder / "audit").read_text().count("ReadSnapshot") == 2 * len(GRANTS))


@needs_root
def test_a_large_snapshot_comes_whole_within_its_users_limit_of_calls(serve, folder):
    config = {"sessions": {"s": recorder(folder)}, "access": [rule("s", allow=["snapshot"])]}
    daemon = serve({**config, "limits": {"requests": 5}})
    play(daemon)
    latest, _ = whole_snapshots(daemon, 2)
    content = os.urandom((11 << 20) + 1)  # more parts than the limit's burst
    (folder / "shots" / latest["file"]).write_bytes(content)
    (folder / "mine").mkdir()
    os.chown(folder / "mine", ALICE, ALICE)
    User(daemon).ctl("snapshot", "s", "--saved", latest["id"], cwd=folder / "mine")
    assert (folder / "mine" / latest["file"]).read_bytes() == content


@needs_root
def test_a_folder_that_others_can_write_is_not_read(serve, folder):
    daemon = serve({"sessions": {"s": recorder(folder)}})
    play(daemon)
    latest, _ = whole_snapshots(daemon, 2)
    (folder / "shots").chmod(0o777)
    reply = firings(daemon)
    assert "others can write" in reply["snapshots_error"] and len(reply["firings"]) == 2
    done = daemon.ctl("snapshot", "s", "--saved", latest["id"], cwd=folder, status=1)
    assert "others can write" in done.stderr


@needs_root
def test_status_names_a_subscribers_program_and_hides_a_querys_settings(serve, folder):
    queries = {"q": {"where": "fields.ms > 5", "by": ["pid"], "every": "1s"}}
    rules = [rule("s", fields=["other"])]
    daemon = serve({"sessions": {"s": recorder(folder, queries=queries)}, "access": rules})
    (folder / "my-reader").symlink_to(ETWCTL)
    daemon.spawn(folder / "my-reader", "tail", "s")
    daemon.wait_subscribers("s", 1)
    status = daemon.session("s")
    assert status["subscribers"][0]["program"] == "my-reader"
    (settings,) = status["query_settings"]
    assert (settings["where"], settings["by"]) == ("fields.ms > 5", ["pid"])
    (own,) = User(daemon).report("status")["sessions"]
    assert (own["queries"], own["query_settings"]) == (["q"], [])
