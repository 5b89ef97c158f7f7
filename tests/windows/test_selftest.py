"""etwctl selftest: it passes against the stand-in, and fails when that does."""

import json
import re

import pytest
from support import standin
from support.findings import findings
from support.harness import wait_for
from support.paths import ROOT
from support.standin_scenes import schema
from support.wine import PREFIX

JSON = ("--format", "json")
IDLE = {"sessions": {"k": {"kernel": ["process"], "start": "on_demand"}}}
KERNEL_PROCESS = "22fb2cd6-0e7b-422b-a0c7-2fad1fd0e716"


@pytest.fixture
def active(etw):
    etw.log_activity()
    name = "Microsoft-Windows-Kernel-Process"
    etw.install(schema(KERNEL_PROCESS, name, "ProcessStart", "ProcessID", id=1, opcode=1))
    return etw


def test_it_passes_and_has_every_line_that_the_manual_cites(wine, active):
    active.set_processors(8)
    active.shuffle(3)
    active.speak_german()
    daemon = wine.serve(IDLE)

    done = daemon.ctl("selftest", *JSON, timeout=600)

    passed = findings(done, "ok")
    assert "35 of 35 have the values that were written" in passed["events"]
    assert "32 of 32" in passed["tdh"]
    assert "50 of 50 sleeps" in passed["switches"]
    assert re.search(r" (\d+) of \1 files", passed["etl.opens"])
    assert "(Wine)" in passed["system"]
    assert "1000 of 1000" in findings(done, "note")["subscriptions"]  # Wine counts no handles
    assert len(active.calls("TdhFormatProperty")) > 2 * 32
    topics = {finding["topic"] for finding in json.loads(done.stdout)["findings"]}
    for page in ("selftest", "unconfirmed"):
        rows = re.findall(r"^\|.*", (ROOT / f"docs/{page}.md").read_text(), re.M)
        cells = " ".join(row.split("|")[1 if page == "selftest" else -2] for row in rows)
        cited = set(re.findall(r"`([a-z_.]+)`", cells))
        assert cited == topics if page == "selftest" else cited <= topics
    wait_for(lambda: not active.sessions(), "its sessions to end")


@pytest.mark.parametrize(
    ("check", "call", "topic"),
    [
        ("loss", "EnableTraceEx2/rundown", "loss.recovery"),
        ("names", "EnableTraceEx2/rundown", "names.keys"),
        ("etl", "ControlTraceW/update", "etl.rotation"),
        ("default", "TraceSetInformation/stacks", "default.samples"),
    ],
)
def test_it_finds_a_call_that_does_not_work(wine, active, check, call, topic):
    daemon = wine.serve(IDLE)
    active.fail(call, 50)

    done = daemon.ctl("selftest", *JSON, "--only", check, "--timeout", "5s", status=1)

    assert topic in findings(done, "problem")
    assert "0 of its ETW sessions are left" in findings(done, "ok")["cleanup"]


def test_it_leaves_nothing_behind_even_if_it_is_killed(wine, active):
    daemon = wine.serve(IDLE)
    active.fail("EnableTraceEx2/rundown", 50)  # so that it is still waiting
    process = daemon.spawn(wine.etwctl, "selftest", "--only", "names", "--timeout", "1h")
    wait_for(lambda: active.calls("EnableTraceEx2/rundown"), "its session")
    folders = set(PREFIX.glob("drive_c/windows/[Tt]emp/etwd-selftest-*/already-open.txt"))

    process.kill()

    wait_for(lambda: not active.sessions(), "its session to end")
    wait_for(lambda: any(not file.parent.exists() for file in folders), "its folder to go")


def test_it_fails_by_name_and_keeps_strangers_out_of_its_result(wine, etw):
    for number in range(6):
        etw.start(f"Private{number}", mode=standin.REAL_TIME | standin.SYSTEM_LOGGER)
    daemon = wine.serve(IDLE)
    etw.fail("TdhFormatProperty", 15005, times=1)

    done = daemon.ctl("selftest", *JSON, "--only", "events", "--only", "switches", status=1)

    problems = findings(done, "problem")
    assert problems.keys() == {"tdh", "switches"}
    assert "Int8: TDH failed with error 15005" in problems["tdh"]
    assert "session failed" in problems["switches"]
    assert "Private" in done.stderr
    assert "Private" not in done.stdout


def test_without_elevation_it_needs_only_the_create_right(wine, active):
    rule = {"who": ["everyone"], "allow": ["create"], "scope": "all"}
    daemon = wine.serve({**IDLE, "access": [rule]})

    done = daemon.ctl("selftest", *JSON, restricted=True)

    assert findings(done, "problem") == {}
    assert "needs an elevated prompt" in findings(done, "note")["loss"]
