"""What someone new to etwctl tries first gets an answer that says what to do instead."""

import bz2
import gzip
import lzma
import os
import time

import pytest
from support import etl_events as events
from support.etl import Trace
from support.harness import dump, etwctl, run
from support.paths import ETWD, ROOT
from support.users import on_demand


@pytest.fixture
def trace(folder):
    """A process starts at once, and ends an hour later."""
    trace = Trace().add(10, events.process_start(100, "game.exe"))
    return trace.add(3600 * 10**7, events.process_end(100, "game.exe")).write(folder / "t.etl")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["slow.ETL"], "'etwctl dump FILE'"),
        (["list"], "'etwctl status'"),
        (["capture", "kernel"], "'etwctl tail SESSION -o FILE.etwd'"),
        (["dump", "x", "--pid=4"], "--where 'pid == 4'"),
        (["tail", "x", "--duration", "5"], "--for 30s"),
    ],
)
def test_another_tools_word_leads_to_ours(arguments, advice):
    assert advice in etwctl(*arguments, status=2).stderr


@pytest.mark.parametrize(("name", "module"), [("gzip", gzip), ("bzip2", bz2), ("xz", lzma)])
def test_a_compressed_trace_is_named_as_one(trace, name, module):
    trace.write_bytes(module.compress(trace.read_bytes()))
    assert f"compressed with {name}; unpack it" in etwctl("dump", trace, status=1).stderr


def test_a_file_is_not_a_session(trace, serve):
    assert "'etwctl dump FILE'" in serve({}).ctl("tail", trace, status=1).stderr


@pytest.mark.parametrize(
    ("name", "advice"),
    [("o.HTML", "etwctl report"), ("z.xlsx", "pandas"), ("a.svg", "flame")],
)
def test_text_is_not_written_under_another_formats_name(trace, folder, name, advice):
    assert advice in etwctl("dump", trace, "-o", folder / name, status=1).stderr
    assert not (folder / name).exists()
    etwctl("dump", trace, "-o", folder / name, "--format", "text")
    assert "game.exe" in (folder / name).read_text()


def test_nor_is_a_report_or_a_configuration(trace, folder):
    profile = ROOT / "tests/fuzz/seeds/import/game.wprp"
    for command, source, name in (("report", trace, "o.csv"), ("import", profile, "o.json")):
        error = etwctl(command, source, "-o", folder / name, status=1).stderr
        assert f"'{command}' writes no {name[1:]} files" in error and not (folder / name).exists()
    etwctl("dump", trace, "-o", folder / "o.log")  # which promises nothing


def test_a_short_option_may_touch_its_value(trace, folder):
    assert etwctl("-n2", "dump", trace).stdout.count("\n") == 2
    etwctl("dump", "-n1", trace, f"-o{folder}/a=b.json")
    assert (folder / "a=b.json").read_text().count("\n") == 1
    assert "did you mean '--output'" in etwctl("dump", trace, "-output", "x", status=2).stderr


@pytest.mark.parametrize(
    ("where", "warning"),
    [
        (
            "event == 'Proces/Start'",
            "no event is called 'Proces/Start'; the nearest is 'Process/Start'",
        ),
        ("event in ['process/end', 'Proces/Start']", "no event is called 'Proces/Start'"),
        ("provider != 'Kernal'", "no provider is called 'Kernal'; the nearest is 'Kernel'"),
        ("event == 'Process/Start' and provider == 'kernel'", None),
    ],
)
def test_a_misspelt_name_in_a_filter_gets_a_warning(trace, serve, where, warning):
    session = {**on_demand(trace), "history": "1MiB", "snapshots": "shots"}
    daemon = serve({"sessions": {"s": {**session, "triggers": {"t": {"when": where}}}}})
    for done in (
        etwctl("check", daemon.config, "--replay", trace),
        etwctl("dump", trace, "--where", where),
        daemon.ctl("tail", "s", "--where", where),
    ):
        assert warning in done.stderr if warning else not done.stderr


def test_tail_of_a_group_that_a_replay_lacks(trace, serve):
    daemon = serve({"sessions": {"s": on_demand(trace)}})
    assert "without their kernel group" in daemon.ctl("tail", "s", "--event", "DiskIo/*").stderr
    assert not daemon.ctl("tail", "s", "--event", "DiskIo/*", "--event", "Process/*").stderr


@pytest.mark.parametrize("pattern", ["Thread/CSwitch", "Kernel:*Switch"])
def test_tail_of_a_group_that_a_live_session_lacks(serve, pattern):
    daemon = serve({"sessions": {"s": {"kernel": ["process"], "start": "manual"}}})
    tail = daemon.tail("s", "--event", "Process/*", "--event", "Thread/Start", "--event", pattern)
    daemon.wait_subscribers("s", 1)
    daemon.stop()  # which gives a further warning, so that reading cannot wait for ever
    line = next(line for line in tail.stderr if "not running" not in line)
    assert f"'{pattern}' needs the kernel group cswitch, which this session does not have" in line


def test_tail_records_for_a_time_and_finishes_its_file(trace, serve, folder):
    daemon = serve({"sessions": {"s": {"replay": trace.name, "start": "manual"}}})
    started = time.monotonic()
    done = daemon.ctl("tail", "s", "--for", "300ms", "-o", folder / "o.etwd")
    assert time.monotonic() - started >= 0.3, done.stderr
    assert dump(folder / "o.etwd") == []
    warnings = etwctl("dump", folder / "o.etwd").stderr.splitlines()
    assert len(warnings) == 1 and "waiting for it" in warnings[0]  # none of being cut off


def test_tail_stops_in_time_under_a_flood(trace, serve):
    replay = {"file": trace.name, "speed": "max", "repeat": "forever"}
    daemon = serve({"sessions": {"s": {"replay": replay, "start": "on_demand"}}})
    daemon.ctl("tail", "s", "--for", "100ms", "-o", "/dev/null")


@pytest.mark.skipif(os.path.lexists("/etc/etwd"), reason="this machine has a configuration")
def test_the_daemon_alone_asks_for_a_configuration(folder):
    assert "--config FILE" in run(ETWD, "--socket", folder / "s", status=1).stderr
