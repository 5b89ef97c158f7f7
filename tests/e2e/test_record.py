"""`etwctl record` on the Linux kernel: with a daemon, without one, and without privileges."""

import os
import pty
import resource
import select
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from support.harness import PATIENCE_S, Daemon, dump, etwctl, run, wait_for
from support.live import kernel_config, needs_live_kernel
from support.paths import ETWCTL, ETWD
from support.profiles import folded_counts, samples_in
from support.users import ALICE, User, needs_root, rule

Serve = Callable[..., Daemon]

# It goes by its own CPU time, so other load on the machine changes nothing. The parts alternate, so
# that a spell in which a virtual machine samples too often or too seldom affects both alike.
SOURCE = """
#include <time.h>
static volatile unsigned long sink;
static double used(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}
#define SPIN(name) void name(double until) \\
    { while (used() < until) for (int i = 0; i < 50000; i++) sink++; }
SPIN(three_parts)
SPIN(one_part)
int main(void)
{
    double start = used(), part = 0.0053;
    for (int round = 0; round < 64; round++) {
        three_parts(start + (4 * round + 3) * part);
        one_part(start + (4 * round + 4) * part);
    }
}
"""
AS_ALICE = {"user": ALICE, "group": ALICE, "extra_groups": []}


@pytest.fixture(autouse=True)
def place(folder: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """No daemon answers unless the test starts one. Nothing may be left in the temporary folder."""
    needs_live_kernel()
    for name in "work", "tmp":
        (folder / name).mkdir()
        (folder / name).chmod(0o1777)
    monkeypatch.chdir(folder / "work")
    monkeypatch.setenv("ETWD_SOCKET", str(folder / "s"))
    monkeypatch.setenv("TMPDIR", str(folder / "tmp"))
    yield
    assert not list((folder / "tmp").iterdir())


def build(*options: str) -> str:
    Path("app.c").write_text(SOURCE)
    run("cc", "-g", "-O0", *options, "app.c", "-o", "app")
    return "./app"


def check_three_to_one(folded: str) -> None:
    counts = folded_counts(folded)
    heavy, light = samples_in(counts, "three_parts"), samples_in(counts, "one_part")
    print(f"{heavy}:{light}")
    assert light and heavy / light == pytest.approx(3, rel=0.1), counts
    assert heavy + light > 0.95 * samples_in(counts, "app")


def spawn(*arguments: str, **options: Any) -> subprocess.Popen[str]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([ETWCTL, "record", *arguments], text=True, **{**pipes, **options})


def started(path: str = "profile.etwd") -> list[str]:
    return [event["process"] for event in dump(path, "--event", "Process/Start")]


@pytest.mark.parametrize("options", [("-fPIE", "-pie"), ("-fno-PIE", "-no-pie")], ids=["pie", "no"])
def test_three_parts_to_one(options: tuple[str, ...]) -> None:
    check_three_to_one(etwctl("record", "--format", "folded", "--", build(*options)).stdout)


@needs_root
def test_an_ordinary_user_needs_no_daemon(folder: Path) -> None:
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs perf_event_paranoid at 2")
    shutil.copy(ETWD, folder)
    record = (shutil.copy(ETWCTL, folder), "record")
    done = run(*record, "-o", "a.folded", "sh", "-c", f"{build()}; true", **AS_ALICE)
    check_three_to_one(Path("a.folded").read_text())
    assert "time in the kernel is not sampled" in done.stderr
    refusal = run(*record, "--kernel", "cswitch", "true", status=1, **AS_ALICE).stderr
    assert "'cswitch' needs the right to trace the whole machine" in refusal


@needs_root
def test_a_denial_gives_a_rule_that_works(serve: Serve) -> None:
    own = rule("kernel", scope="self", stacks=True)
    daemon = serve({**kernel_config(), "access": [own]})
    alice = User(daemon)
    refusal = alice.refusal("record", "--", "touch", "ran")
    assert os.listdir() == []
    (advice,) = [line.strip() for line in refusal.splitlines() if "allow: [create]" in line]
    daemon.config.write_text(f"sessions: {{}}\naccess:\n{advice}\n")
    daemon.ctl("reload")
    check_three_to_one(alice.ctl("record", "--format", "folded", build()).stdout)


@needs_root
@pytest.mark.parametrize(
    ("granted", "status"),
    [
        (rule("kernel", scope="user", stacks=True), 0),
        (rule("kernel", scope="user"), 1),
        (rule("*", allow=["create"], scope="self", stacks=True), 1),
    ],
    ids=["the kernel session", "no stacks", "only itself"],
)
def test_the_rules_must_show_children_and_stacks(serve: Serve, granted: Any, status: int) -> None:
    alice = User(serve({**kernel_config(), "access": [granted]}))
    done = alice.ctl("record", "touch", "ran", status=status)
    assert Path("ran").exists() == (status == 0)
    assert ("add this rule" in done.stderr) == (status == 1)


@needs_root
def test_it_warns_that_a_rule_may_hide_short_lived_children(serve: Serve) -> None:
    granted = rule("*", allow=["create"], scope="user", stacks=True)
    alice = User(serve({"sessions": {}, "access": [granted]}))
    script = f"{build()}; for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done"
    warning = alice.ctl("record", "--", "sh", "-c", script).stderr
    assert "short-lived children may be hidden" in warning and "--no-daemon" in warning


def test_it_follows_descendants_and_no_namesake(serve: Serve) -> None:
    serve({"sessions": {}})
    # The subshell ends before its child runs `head`.
    script = "echo ready; read a; (sh -c 'read b <&3; exec head -c0' &) 3<&0; echo orphan; read c"
    with spawn("--kernel", "cswitch", "sh", "-c", f"{{ {script}; }} | cat") as record:
        assert record.stdin and record.stdout and record.stdout.readline() == "ready\n"
        with subprocess.Popen(["sh", "-c", "head -c0"]) as stranger:
            pass
        print("a", file=record.stdin, flush=True)
        assert record.stdout.readline() == "orphan\n"
        record.communicate("b\nc\n", PATIENCE_S)
    assert record.returncode == 0
    events = dump("profile.etwd")
    assert events[0]["event"] == "Process/Start" and events[0]["process"] == "sh"
    assert (events[0]["pid"], "Process/End") in {(e.get("pid"), e["event"]) for e in events}
    assert started().count("head") == started().count("cat") == 1
    assert {e["process"] for e in events if e["event"] != "Thread/CSwitch"} == {"sh", "head", "cat"}
    assert stranger.pid not in {e["pid"] for e in events if e["event"] != "Thread/CSwitch"}
    assert any(event["event"] == "Thread/CSwitch" for event in events)


def test_the_program_has_its_own_streams_arguments_limits_and_status() -> None:
    script = (
        'cat; echo "[$0] [$1]" >&2; ulimit -Sn; ls /proc/$$/fd; grep SigIgn /proc/$$/status; exit 7'
    )
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    options = {
        "input": "in\n",
        "status": 7,
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, hard)),
    }
    command = ("sh", "-c", script, "", "-o")
    done = etwctl("record", *command, **options)
    assert done.stdout == run(*command, **options).stdout
    assert done.stderr.startswith("[] [-o]\netwctl: ")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_and_the_recording_is_whole(number: int) -> None:
    with spawn("sh", "-c", "echo ready; read a") as record:
        assert record.stdout and record.stdout.readline() == "ready\n"
        record.send_signal(number)
        assert record.wait(PATIENCE_S) == -number
    done = etwctl("dump", "profile.etwd", "--event", "Process/End")
    assert "Process/End" in done.stdout and not done.stderr


def test_ctrl_c_is_the_programs_to_handle() -> None:
    main, side = pty.openpty()
    script = "trap 'echo caught' INT; echo ready; read a; read b; exec true"
    terminal = {"stdin": side, "preexec_fn": lambda: os.close(os.open(os.ttyname(0), os.O_RDWR))}
    with spawn("sh", "-c", script, start_new_session=True, **terminal) as record:
        assert record.stdout and record.stdout.readline() == "ready\n"
        os.write(main, b"\x03")
        assert select.select([record.stdout], [], [], PATIENCE_S)[0]
        os.write(main, b"\n\n")
        assert record.communicate(timeout=PATIENCE_S)[0] == "caught\n"
    os.close(main), os.close(side)
    assert record.returncode == 0 and started() == ["sh", "true"]


def test_the_program_outlives_the_daemon(serve: Serve) -> None:
    daemon = serve({"sessions": {}})
    with spawn("sh", "-c", "echo ready; read a; echo done", stderr=subprocess.PIPE) as record:
        assert record.stdout and record.stdout.readline() == "ready\n"
        daemon.stop()
        out, errors = record.communicate("\n", PATIENCE_S)
    assert (record.returncode, out) == (1, "done\n") and "error: " in errors


def test_its_own_daemon_ends_with_it(folder: Path) -> None:
    with spawn("sh", "-c", "echo ready; read a") as record:
        assert record.stdout and record.stdout.readline() == "ready\n"
        (scratch,) = (folder / "tmp").iterdir()
        record.kill()
    wait_for(
        lambda: not {"s", "s.d"} & set(os.listdir(scratch)), "the daemon to remove its sockets"
    )
    shutil.rmtree(scratch)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.html", b"<!doctype html"), ("a.json", b'{"time"'), ("a.pprof", b"\x1f\x8b")],
)
def test_the_extension_chooses_the_format(name: str, start: bytes) -> None:
    assert f"in {name}" in etwctl("record", "-o", name, "true").stderr
    assert Path(name).read_bytes().lower().startswith(start) and os.listdir() == [name]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["./missing"], 127, "cannot run ./missing"),
        (["/"], 126, "cannot run /"),
        (["-o", "no/a.etwd", "touch", "ran"], 1, "no/a.etwd"),
        (["-o", "a.svg", "touch", "ran"], 1, "writes no .svg files"),
        (["--kernel", "disk_io", "touch", "ran"], 1, "Linux has no kernel group"),
        (["--socket", "none", "touch", "ran"], 1, "none"),
        (["--format", "svg", "touch", "ran"], 2, "html"),
        ([], 2, "needs -- COMMAND"),
    ],
)
def test_a_failure_to_start_changes_no_file(
    arguments: list[str], status: int, message: str
) -> None:
    Path("profile.etwd").write_text("earlier")
    assert message in etwctl("record", *arguments, status=status).stderr
    assert os.listdir() == ["profile.etwd"] and Path("profile.etwd").read_text() == "earlier"
