"""Queries that the daemon runs for a client."""

import contextlib
import itertools
import json
import os
import pty
import signal

import pytest
from support import wire
from support.etl import EVENTS_LOST
from support.harness import json_lines, wait_for
from support.live import kernel_config, needs_live_kernel, start_load
from support.paths import ETWCTL
from support.python_package import import_etwd
from support.sample_trace import write_sample
from support.stats import MS, hog, machine, note, stats
from support.users import User, needs_root, on_demand, outcome, rule

pytestmark = pytest.mark.threads


def session_stats(client, *options):
    return json_lines(client.ctl("stats", "--format=json", "--session", "s", *options).stdout)


def for_ever(folder, **keys):
    replay = {"file": str(write_sample(folder / "t.etl", seconds=0.2)), "repeat": "forever"}
    return {"replay": replay, "latency": "5ms", **keys}


def test_a_session_gives_what_its_file_does(serve, folder):
    trace = hog(300, 2500, end_ms=3400).flush(1500 * MS).flush(1600 * MS, flags=EVENTS_LOST)
    path = trace.write(folder / "t.etl")
    named = {"by": ["process"], "values": ["cpu_percent", "count"], "every": "1s"}
    daemon = serve({"sessions": {"s": {**on_demand(path), "queries": {"cpu": named}}}})
    for options in (
        ["--by", "event,cpu"],
        ["--by=process", "--value=cpu_percent,count", "--every=1s"],
    ):
        assert session_stats(daemon, *options) == stats(path, *options)
    assert session_stats(daemon, "--query", "cpu") == stats(path, *options)
    refusal = daemon.ctl("stats", "--session=s", "--query=cpus", status=1).stderr
    assert "no query 'cpus'; the nearest is 'cpu'" in refusal
    warning = daemon.ctl("stats", "--session=s", "--value=sum(fields.OldThread)").stderr
    assert "the nearest field is 'OldThreadId'" in warning


def test_totals_are_printed_once_at_the_end(serve, folder):
    daemon = serve({"sessions": {"s": for_ever(folder, history="8MiB")}})
    (row,) = session_stats(daemon, "--for", "300ms", "--since", "1h")
    assert row["values"]["count"] > 0
    client = daemon.spawn(ETWCTL, "stats", "--session=s", "--format=json")
    wait_for(lambda: sum(s["delivered"] for s in daemon.session("s")["subscribers"]) > 1)
    client.send_signal(signal.SIGINT)
    assert len(json_lines(client.communicate()[0])) == 1 and client.returncode == 0


def test_a_terminal_is_redrawn_in_place(serve, folder):
    daemon = serve({"sessions": {"s": for_ever(folder)}})
    screen, terminal = pty.openpty()
    asked = ["stats", "--session=s", "--by=process", "--every=100ms"]
    client = daemon.spawn(ETWCTL, *asked, stdout=terminal, env={**daemon.env, "TERM": "xterm"})
    os.close(terminal)
    shown = b""
    while shown.count(b"\x1b[J") < 2:
        shown += os.read(screen, 4096)
    client.send_signal(signal.SIGINT)
    with contextlib.suppress(OSError):
        while os.read(screen, 4096):
            continue
    os.close(screen)
    first, second = shown.split(b"\r\x1b[")[:2]
    assert second.startswith(b"%dA\x1b[J" % first.count(b"\n")) and client.wait() == 0


def test_a_restart_of_the_daemon_is_an_incomplete_row(serve, folder):
    daemon = serve({"sessions": {"s": for_ever(folder)}})
    client = daemon.spawn(ETWCTL, "stats", "--session=s", "--every=100ms", "--format=json")
    client.stdout.readline()
    daemon.kill()
    daemon.start()
    rows = (json_lines(line)[0] for line in client.stdout)
    assert next(row for row in rows if "incomplete" in row)["values"] == {"count": None}
    assert "incomplete" in next(rows) and "incomplete" not in next(rows)


def test_windows_stay_in_order_across_a_reload(serve, folder):
    daemon = serve({"sessions": {"s": for_ever(folder)}})
    client = daemon.spawn(ETWCTL, "stats", "--session=s", "--every=100ms", "--format=json")
    client.stdout.readline()
    changed = {"s": for_ever(folder, history="8MiB")}
    daemon.config.write_text(json.dumps({"sessions": changed}))
    daemon.ctl("reload")
    rows = (json_lines(line)[0] for line in client.stdout)
    before, lost = next(pair for pair in itertools.pairwise(rows) if "incomplete" in pair[1])
    assert "partial" in before and lost["from"] == before["from"]


def test_the_open_window_is_printed_at_the_end(serve, folder):
    daemon = serve({"sessions": {"s": for_ever(folder, history="8MiB")}})
    client = daemon.spawn(ETWCTL, "stats", "--session=s", "--every=24h", "--format=json")
    wait_for(lambda: sum(s["delivered"] for s in daemon.session("s")["subscribers"]) > 1)
    client.send_signal(signal.SIGINT)
    (row,) = json_lines(client.communicate()[0])
    assert row["partial"] and row["values"]["count"] > 0


def test_a_query_has_a_subscription_to_itself(serve, folder):
    daemon = serve({"sessions": {"s": for_ever(folder)}})
    with wire.Client(daemon.socket) as client:
        with client.subscribe("s") as stream:
            assert (
                outcome(client, "SelectQuery", subscription=stream.id)[0] == "FAILED_PRECONDITION"
            )
        with wire.Stream(client, client.call("Subscribe", session="s")) as stream:
            asked = {"subscription": stream.id, "query": {"every_ns": 10**6}}
            assert "at least 100ms" in outcome(client, "SelectQuery", **asked)[1]
            client.call("SelectQuery", subscription=stream.id, query={"by": ["event"]})
            frame = next(frame for frame in stream.frames() if frame.result)
            table = client.service.QueryResult.FromString(frame.result).table
            assert table.provisional and [column.name for column in table.values] == ["count"]
            assert outcome(client, "Select", subscription=stream.id)[0] == "FAILED_PRECONDITION"


@needs_root
def test_a_query_is_charged_to_its_user(serve, folder):
    limits = {"memory": "32MiB"}
    daemon = serve({"sessions": {"s": for_ever(folder)}, "access": [rule("s")], "limits": limits})
    user = User(daemon)
    first = daemon.spawn(user.reachable(ETWCTL), "stats", "--session=s", **user.account)
    daemon.wait_subscribers("s", 1)
    assert user.report("status")["users"][0]["memory_bytes"] > 16 << 20
    assert "this query" in user.refusal("stats", "--session=s")
    first.kill()
    wait_for(lambda: user.report("status")["users"][0]["memory_bytes"] < 1 << 20)


@needs_root
def test_a_restricted_client_is_told(serve, folder):
    path = machine().add(1, note("A", {"n": 1, "secret": 5}), note("B")).write(folder / "t.etl")
    access = [rule("s", events=["*Studio.Game:A"], fields=["n"])]
    user = User(serve({"sessions": {"s": on_demand(path)}, "access": access}))
    done = user.ctl("stats", "--session=s", "--by=event", "--format=json")
    assert [row["by"] for row in json_lines(done.stdout)] == [{"event": "A"}]
    assert "you see only the events that match *Studio.Game:A" in done.stderr
    for option in "--value=sum(fields.secret)", "--by=process", "--value=cpu_percent", "--event=B":
        assert "no access rule grants you" in user.refusal("stats", "--session=s", option)


@pytest.mark.release_only
def test_python_watches_a_live_hog(serve):
    needs_live_kernel()
    etwd, daemon = import_etwd(), serve(kernel_config())
    spinner = start_load(daemon, "spin")
    print(file=spinner.stdin, flush=True)
    asked = {"by": "pid", "values": "cpu_percent", "where": f"pid == {spinner.pid}", "every": 0.2}
    with etwd.watch_stats("kernel", endpoint=daemon.socket, **asked) as tables:
        (row,) = next(table.rows for table in tables if table.rows and table.rows[0].by)
    assert row.by == {"pid": spinner.pid} and 0 < row.values["cpu_percent"] <= 100.5
