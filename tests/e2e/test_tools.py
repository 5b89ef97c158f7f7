"""etwctl providers, doctor, selftest and temporary sessions, on Linux."""

import json
import os
import platform
import resource
import shutil
import signal
from pathlib import Path

import pytest
from support.etl_events import provider_guid
from support.findings import findings
from support.harness import Daemon, etwctl, run, wait_for
from support.live import (
    CAP_IPC_LOCK,
    drop_perf_rights,
    dropping,
    needs_live_kernel,
    start_cat,
    start_load,
    wait_probes,
)
from support.paths import ETWCTL
from support.sample_trace import write_sample

JSON = ("--format", "json")
WATCHER, MAKER, READER, STRANGER = 61001, 61002, 61003, 61004
GAME, TOOLS = "a0000000-0000-4000-8000-000000000001", "b0000000-0000-4000-8000-000000000002"
ODD_NAME = 'Odd: "a" #\u009b'
MANIFEST = f"""<instrumentationManifest xmlns="http://schemas.microsoft.com/win/2004/08/events">
<instrumentation><events>
<provider name="Studio-Game-Tools" guid="{{{TOOLS}}}"/>
<provider name='{ODD_NAME}' guid="{{c0000000-0000-4000-8000-000000000003}}"/>
<provider name="Studio-Game" guid="{{{GAME}}}">
  <keywords><keyword name="Render" mask="0x800000000001"/></keywords>
  <tasks><task name="Frame" value="1"/></tasks>
  <templates><template tid="t"><data name="Ms" inType="win:UInt32"/></template></templates>
  <events><event value="7" version="2" task="Frame" level="win:Warning" keywords="Render"
                 template="t"/></events>
</provider></events></instrumentation></instrumentationManifest>"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing user needs root")


@pytest.fixture
def daemon(serve, folder):
    (folder / "studio.man").write_text(MANIFEST, encoding="utf-8")
    replay = {"file": str(write_sample(folder / "t.etl", seconds=0.1)), "repeat": "forever"}
    idle = {"replay": replay, "start": "on_demand"}
    return serve(
        {
            "schemas": ["studio.man"],
            "sessions": {"open": idle, "secret": {**idle, "replay": {**replay, "speed": "max"}}},
            "access": [
                {"who": [f"user:{WATCHER}"], "sessions": ["open"], "allow": ["status"]},
                {"who": [f"user:{MAKER}"], "allow": ["create"], "scope": "self"},
                {
                    "who": [f"user:{READER}"],
                    "sessions": ["open"],
                    "allow": ["subscribe"],
                    "scope": "all",
                },
            ],
        }
    )


def ctl_as(daemon, user, *arguments, status=0):
    copy = shutil.copy(ETWCTL, daemon.folder)  # the build may be where others cannot go
    return run(
        copy, *arguments, env=daemon.env, status=status, user=user, group=user, extra_groups=[]
    )


NO_DAEMON = {**os.environ, "ETWD_SOCKET": "/nonexistent/s"}


def providers(daemon, *text):
    return json.loads(daemon.ctl("providers", *JSON, *text).stdout)


def temporaries(daemon):
    sessions = json.loads(daemon.ctl("status", *JSON).stdout)["sessions"]
    return [session for session in sessions if session["name"].startswith("temporary")]


def test_providers_match_by_name_or_guid(daemon):
    for text, names in {
        "GAME": ["Studio-Game", "Studio-Game-Tools"],
        "studio-game": ["Studio-Game"],
        "{" + TOOLS.upper() + "}": ["Studio-Game-Tools"],
        "b000": ["Studio-Game-Tools"],
        "4000": [],
    }.items():
        assert [p["name"] for p in providers(daemon, text)["providers"]] == names, text
    groups = ["process", "thread", "image_load", "cswitch", "profile"]
    assert (
        providers(daemon)["kernel_groups"] == providers(daemon, "kernel")["kernel_groups"] == groups
    )
    (derived,) = providers(daemon, "*My.Source")["providers"]
    assert derived["guid"] == provider_guid("My.Source")
    assert "Nothing matches. On Linux" in daemon.ctl("providers", "disk_io").stdout
    assert "256 bytes" in daemon.ctl("providers", "x" * 257, status=1).stderr


def test_a_single_provider_has_keywords_and_events(daemon):
    (game,) = providers(daemon, GAME)["providers"]
    assert game["keywords"] == [{"name": "Render", "mask": "0x800000000001"}]
    assert game["events"] == [
        {
            "id": 7,
            "version": 2,
            "name": "Frame",
            "level": 3,
            "keywords": "0x800000000001",
            "fields": ["Ms"],
        }
    ]


@pytest.mark.parametrize("text", ["Studio-Game", "odd", "cswitch", "*My.Source"])
def test_the_printed_configuration_is_valid(daemon, folder, text):
    printed = daemon.ctl("providers", text).stdout
    assert "\u009b" not in printed
    snippet = printed[printed.index("# To collect") :].replace("# keywords", "keywords")
    (folder / "copied.yaml").write_text(snippet, encoding="utf-8")
    etwctl("check", folder / "copied.yaml")


def test_a_reply_is_bounded_and_counts_the_rest(serve, folder):
    fields = "".join(f'<data name="{"x" * 500}{n}" inType="win:UInt8"/>' for n in range(100))
    events = "".join(f'<event value="{n}" template="t"/>' for n in range(400))
    body = f'<templates><template tid="t">{fields}</template></templates><events>{events}</events>'
    many = "".join(
        f'<provider name="P{n}" guid="{{{n + 1:08x}{GAME[8:]}}}">{"" if n else body}</provider>'
        for n in range(4100)
    )
    head, tail = MANIFEST[: MANIFEST.index("<provider ")], MANIFEST.rpartition("</provider>")[2]
    (folder / "many.man").write_text(head + many + tail)
    daemon = serve({"schemas": ["many.man"], "sessions": {}})

    built_in = json.loads(etwctl("providers", *JSON, env=NO_DAEMON).stdout)["providers"]
    listed = providers(daemon)
    assert (len(listed["providers"]), listed["omitted"]) == (4096, 4 + len(built_in))
    (large,) = providers(daemon, "P0")["providers"]
    assert 0 < large["omitted_events"] == 400 - len(large["events"]) < 400


@needs_root
def test_providers_need_status_or_create(daemon):
    for user in (WATCHER, MAKER):
        assert "Studio-Game" in ctl_as(daemon, user, "providers").stdout
    for user in (READER, STRANGER):
        assert "'create', or 'status'" in ctl_as(daemon, user, "providers", status=1).stderr


@pytest.mark.parametrize("command", ["doctor", "selftest"])
def test_no_daemon_is_a_problem(folder, command):
    done = etwctl(command, *JSON, "--socket", folder / "none", status=1)
    assert findings(done, "problem").keys() == {"daemon"}
    assert (str(folder) in done.stdout) == (command == "doctor")


@needs_root
def test_doctor_warns_of_a_slow_subscriber_only_those_who_may_see_it(daemon):
    frozen = daemon.tail("secret", "--queue", "256KiB")  # nothing reads its pipe
    daemon.wait_subscribers("secret", 1)
    wait_for(lambda: daemon.session("secret")["subscribers"][0]["dropped"], "its queue to fill")

    warning = findings(daemon.ctl("doctor", *JSON), "warning")["subscribers"]

    assert f"'secret': process {frozen.pid}" in warning and "256KiB (--queue)" in warning
    for user in (WATCHER, READER):
        shown = ctl_as(daemon, user, "doctor").stdout
        assert "PASSED" in shown and "secret" not in shown and "paranoid" not in shown
    problems = findings(ctl_as(daemon, STRANGER, "doctor", *JSON, status=1), "problem")
    assert f"user:{STRANGER}" in problems["rights"]


def test_doctor_reports_a_failed_session(serve, folder):
    path = write_sample(folder / "t.etl", seconds=0.1)
    daemon = serve({"sessions": {"gone": {"replay": {"file": str(path)}, "start": "manual"}}})
    assert findings(daemon.ctl("doctor", *JSON), "problem") == {}
    path.unlink()
    daemon.ctl("start", "gone", status=1)

    problem = findings(daemon.ctl("doctor", *JSON, status=1), "problem")["sessions"]

    assert (
        problem.startswith("session 'gone' failed: ")
        and problem.count("failed") == 1
        and "t.etl" in problem
    )


def test_doctor_finds_a_missing_privilege_before_any_session_fails(folder):
    needs_live_kernel()
    daemon = Daemon(folder, {"sessions": {"k": {"kernel": ["process"], "start": "on_demand"}}})
    daemon.start(preexec_fn=drop_perf_rights())
    try:
        problems = findings(daemon.ctl("doctor", *JSON, status=1), "problem")
        failures = findings(daemon.ctl("selftest", *JSON, status=1), "problem")
    finally:
        daemon.stop()
    assert problems.keys() == {"privilege"} and "CAP_PERFMON" in problems["privilege"]
    assert "session failed" in failures["switches"]


def test_doctor_warns_of_little_locked_memory(folder):
    needs_live_kernel(as_root=True)
    settings = Path("/proc/sys/kernel")
    spare_kib = int((settings / "perf_event_mlock_kb").read_text()) * os.cpu_count()
    if int((settings / "perf_event_paranoid").read_text()) < 0 or spare_kib > 15 * 1024:
        pytest.skip("this kernel lets anyone lock enough")
    drop = dropping(CAP_IPC_LOCK)
    daemon = Daemon(folder, {"sessions": {}})
    daemon.start(preexec_fn=lambda: (resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)), drop()))
    try:
        assert "CAP_IPC_LOCK" in findings(daemon.ctl("doctor", *JSON), "warning")["memory"]
    finally:
        daemon.stop()


@needs_root
def test_the_selftest_finds_its_own_switches(daemon):
    needs_live_kernel()
    for done in (daemon.ctl("selftest", *JSON), ctl_as(daemon, MAKER, "selftest", *JSON)):
        assert "of 50 sleeps" in findings(done, "ok")["switches"]
        assert "for Windows" in findings(done, "note")["events"]
        assert f"Linux {platform.release().split('.')[0]}." in findings(done, "ok")["system"]
    refused = ctl_as(daemon, READER, "selftest", status=1)
    assert str(READER) in refused.stderr and str(READER) not in refused.stdout


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_temporary_session_ends_with_its_client(daemon, ending):
    needs_live_kernel()
    where = f"fields.ParentId == {os.getpid()}"
    tail = daemon.tail("--kernel", "process, thread", "--kernel", "process", "--where", where)
    wait_for(lambda: any(session["subscribers"] for session in temporaries(daemon)), "it to attach")
    child = start_cat(daemon, "cat")

    event = next(e for e in map(json.loads, tail.stdout) if e.get("pid") == child.pid)
    assert event["event"] == "Process/Start"
    tail.send_signal(ending)

    wait_for(lambda: not temporaries(daemon), "the session to end")
    wait_probes(daemon, 0)


def test_a_temporary_session_is_made_again_after_a_restart(daemon):
    needs_live_kernel()
    busy = start_load(daemon, "spin")
    busy.stdin.close()
    tail = daemon.tail("--stacks", "profile", "--where", f"pid == {busy.pid}")
    wait_for(lambda: any(session["subscribers"] for session in temporaries(daemon)), "it to attach")
    daemon.stop()
    daemon.start()

    assert any("gap" in json.loads(line) for line in tail.stdout)
    assert any(json.loads(line).get("stack") for line in tail.stdout)


@needs_root
def test_a_temporary_session_needs_the_right(daemon):
    assert "'create'" in ctl_as(daemon, READER, "tail", "--kernel", "process", status=1).stderr
    assert "temporary" not in daemon.log()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["open", "--kernel", "process"], 2, "name none"),
        (["--provider", ":info"], 2, "name before ':'"),
        (["--kernel", ","], 2, "no group"),
        (["--kernel", "proces"], 1, "did you mean 'process'"),
        (["--kernel", "disk_io"], 1, "Linux has no kernel group 'disk_io'"),
        (["--provider", "*A:verbos"], 1, "did you mean 'verbose'"),
        (["--provider", "*A::0x1,0x1ffffffffffffffff"], 1, "0x1ffffffffffffffff"),
        (["--provider", "*A"], 1, "needs ETW"),
    ],
)
def test_a_wrong_temporary_session_is_explained(daemon, arguments, status, message):
    assert message in daemon.ctl("tail", *arguments, status=status).stderr
