"""The programs and files of release 0.1, built from git's history, work with today's."""

import ast
import json
import os
import struct
import sys

import pytest
from support import etl, forwarding, nats
from support import etl_events as ev
from support.frames import replayed
from support.harness import Daemon, etwctl, json_lines, run, wait_for
from support.paths import BUILD, ETWCTL, ETWD, ROOT
from support.sample_trace import sample_trace
from support.users import on_demand

OLD = ROOT / "build/first-release"
OLD_ETWCTL, OLD_ETWD = OLD / "bin/etwctl", OLD / "bin/etwd"

pytestmark = [
    pytest.mark.release_only,
    pytest.mark.skipif(
        not (OLD / "ready").exists(),
        reason="./dev test release builds release 0.1 only on Debian 12, and from git's history",
    ),
]


@pytest.fixture
def trace(folder):
    trace = sample_trace(0.3)
    read = struct.pack("<4Q4I", 512, 0x900, 0x77, 0x50, 4204, 4096, 0, 0)
    trace.add(2000, etl.kernel(ev.FILE_IO, 67, 3, read, pid=4200, tid=4204))
    trace.add(2025, etl.kernel(ev.FILE_IO, 76, 3, struct.pack("<2QI", 0x900, 0, 0)))
    trace.add(3000, ev.process_start(60, "a.exe"), ev.process_end(60, "a.exe"))
    return trace.add(3100, ev.process_start(60, "a.exe")).write(folder / "t.etl")


def assert_keeps(new, old, place=""):
    """`new` has all that `old` has. Only objects may have gained members."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), place
        for key in old:
            assert_keeps(new[key], old[key], f"{place}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), place
        for number, pair in enumerate(zip(new, old)):
            assert_keeps(*pair, f"{place}[{number}]")
    elif place.endswith("].json"):  # the text that etwd_json gives
        assert_keeps(json.loads(new), json.loads(old), place)
    else:
        assert new == old, place


def lines(program, *arguments, **options):
    got = json_lines(run(program, *arguments, "--format", "json", **options).stdout)
    assert got
    return got


def unnamed(events):
    return [{key: value for key, value in event.items() if key != "session"} for event in events]


@pytest.mark.parametrize("command", ["dump", "info", "report"])
def test_json_has_only_grown(trace, command):
    assert_keeps(lines(ETWCTL, command, trace), lines(OLD_ETWCTL, command, trace))


@pytest.mark.parametrize(
    ("client", "server"), [(OLD_ETWCTL, ETWD), (ETWCTL, OLD_ETWD)], ids=["old client", "old daemon"]
)
def test_etwctl_and_the_daemon(trace, folder, client, server):
    kept = {"replay": {"file": str(trace), "speed": "max"}, "history": "8MiB"}
    expected = lines(OLD_ETWCTL, "dump", trace)
    with Daemon(folder, {"sessions": {"s": on_demand(trace), "h": kept}}, server) as daemon:
        assert_keeps(unnamed(lines(client, "tail", "s", env=daemon.env)), expected)

        def counted():
            sessions = lines(client, "status", env=daemon.env)[0]["sessions"]
            return {session["name"]: session["events"] for session in sessions}

        wait_for(lambda: counted()["h"] == len(expected), "the replay")
        run(client, "snapshot", "h", "-o", folder / "h.etwd", env=daemon.env)
        assert_keeps(unnamed(lines(client, "dump", folder / "h.etwd")), expected)
        for command in (["reload"], ["stop", "h"], ["start", "h"], ["explain", "s"]):
            run(client, *command, env=daemon.env)


def test_an_old_recording_opens_and_a_new_one_is_no_larger(trace, folder):
    old, new = folder / "old.etwd", folder / "new.etwd"
    run(OLD_ETWCTL, "dump", trace, "-o", old)
    assert_keeps(lines(ETWCTL, "dump", old), lines(OLD_ETWCTL, "dump", trace))
    etwctl("dump", trace, "-o", new)
    assert new.stat().st_size <= old.stat().st_size
    assert "use a later etwd" in run(OLD_ETWCTL, "dump", new, status=1).stderr
    (folder / "both.etwd").write_bytes(new.read_bytes() + old.read_bytes())
    assert len(lines(ETWCTL, "dump", folder / "both.etwd")) == 2 * len(lines(ETWCTL, "dump", old))


def test_an_old_reader_gets_what_is_forwarded(trace, serve, folder):
    daemon = serve({"sessions": {"s": on_demand(trace)}})
    with nats.Server(folder / "nats") as server:
        forwarding.finish(forwarding.forward(daemon, server, "--create-stream", "64MiB"))
        got = lines(OLD_ETWCTL, "tail", "--nats", server.url, "etwd.>", "--all", "--no-follow")
    assert [e["ticks"] for e in got] == [e["ticks"] for e in lines(OLD_ETWCTL, "dump", trace)]


def test_an_old_recording_gets_instances_and_durations(trace, folder):
    run(OLD_ETWCTL, "dump", trace, "-o", folder / "r.etwd")
    (old,), (new,) = (lines(ETWCTL, "report", path) for path in (folder / "r.etwd", trace))
    for section in ("cpu", "disk_io", "file_io", "processes"):
        assert {row.pop("file") for row in old[section]["rows"]} == {"r.etwd"}
        assert {row.pop("file") for row in new[section]["rows"]} == {"t.etl"}
        assert old[section] == new[section]
    starts = replayed(folder / "r.etwd", "Process/Start").events
    assert len({event.subject.instance for event in starts if event.subject.pid == 60}) == 2


def test_what_an_old_release_filtered_or_hid_is_not_taken_for_the_whole(trace, folder):
    def report(*options):
        run(OLD_ETWCTL, "dump", trace, *options, "-o", folder / "r.etwd")
        (got,) = lines(ETWCTL, "report", folder / "r.etwd")
        return [item["kind"] for item in got["missing"]["items"]], got["cpu"]

    game = ("--where", 'process == "game.exe"')
    for options in game, (*game, "--event", "Thread/CSwitch", "--count", "5"):
        kinds, cpu = report(*options)
        assert kinds == ["switches", "unknown"] and not cpu["cpu_ns"] and "busy_percent" not in cpu
    kinds, cpu = report(*game, "--event", "PerfInfo/*")
    assert kinds == ["unknown"] and "busy_percent" not in cpu

    with Daemon(folder, {"sessions": {"s": on_demand(trace)}}, OLD_ETWD) as daemon:
        daemon.ctl("tail", "s", "-o", folder / "r.etwd")
    assert "a daemon of an earlier release" in etwctl("info", folder / "r.etwd").stdout


def test_an_old_c_program_with_the_new_library(trace, folder):
    def events(library, *arguments, env=os.environ):
        env = {**env, "LD_LIBRARY_PATH": str(library)}
        assert str(library / "libetwd") in run("ldd", folder / "api_print", env=env).stdout
        printed = run(folder / "api_print", "-p", "*", *arguments, env=env).stdout
        found = [ast.literal_eval(line) for line in printed.splitlines()]
        return [e | {"json": json.loads(e["json"])} if "json" in e else e for e in found]

    sources = OLD / "source"
    program, headers = sources / "tests/e2e/programs/api_print.c", sources / "clients/c/include"
    run("cc", program, "-I", headers, "-L", OLD / "lib", "-letwd", "-o", folder / "api_print")
    expected = events(OLD / "lib", trace)
    assert len(expected) > 1000
    assert_keeps(events(BUILD / "lib", trace), expected)
    with Daemon(folder, {"sessions": {"s": on_demand(trace)}}) as daemon:
        old, new = (events(at / "lib", "-s", "s", env=daemon.env) for at in (OLD, BUILD))
    assert len(old) == len(expected)
    assert_keeps(new, old)


def test_an_old_python_program_with_the_new_package(trace):
    def output(package, build):
        env = {"PYTHONPATH": str(package / "clients/python")}
        env["ETWD_LIBRARY"] = str(build / "lib/libetwd.so")
        script = OLD / "source/examples/rank_disk_io.py"
        return run(sys.executable, "-B", script, trace, env=env).stdout

    expected = output(OLD / "source", OLD)
    assert "game.exe" in expected
    assert output(ROOT, BUILD) == output(OLD / "source", BUILD) == expected


def test_old_configurations_are_still_valid():
    examples = sorted((OLD / "source/config").rglob("*.yaml"))
    assert len(examples) > 5
    for path in examples:
        assert etwctl("check", path, status=None).returncode == 0, path
