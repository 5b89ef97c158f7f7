"""Ctrl-C while etwctl waits for the daemon, or writes a file."""

import json
import os
import signal
import socket
import subprocess

import pytest
from support.harness import PATIENCE_S, etwctl, wait_for
from support.paths import ETWCTL
from support.sample_trace import write_sample


@pytest.mark.parametrize(
    "command",
    [["tail", "s"], ["top"], ["forward", "s", "--nats", "nats://127.0.0.1:1"]],
    ids=lambda words: words[0],
)
def test_before_the_daemon_answers(folder, command):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(folder / "s"))
        silent.listen()
        silent.settimeout(PATIENCE_S)
        words = [ETWCTL, *command, "--socket", folder / "s"]
        with subprocess.Popen(words, stderr=subprocess.PIPE) as process, silent.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert (process.wait(PATIENCE_S), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize(
    ("command", "kind"), [("dump", "json"), ("dump", "etwd"), ("snapshot", "json")]
)
def test_a_file_is_finished_and_said_to_be_partial(folder, serve, command, kind):
    source = [write_sample(folder / "t.etl", 6)]  # even compressed, it fills a pipe many times
    total = json.loads(etwctl("info", "--format", "json", *source).stdout)["events"]
    if command == "snapshot":
        replay = {"file": str(source[0]), "speed": "max"}
        daemon = serve({"sessions": {"s": {"replay": replay, "history": "64MiB"}}})
        wait_for(lambda: daemon.session("s")["events"] >= total, "the whole replay")
        source = ["s", "--socket", daemon.socket]
    os.mkfifo(folder / "fifo")  # which holds the command back until the signal has come
    words = [ETWCTL, command, *source, "--format", kind, "-o", folder / "fifo"]
    with (
        subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process,
        open(folder / "fifo", "rb") as fifo,
    ):
        data = fifo.read(1)
        process.send_signal(signal.SIGINT)
        data += fifo.read()
        assert process.wait(PATIENCE_S) == -signal.SIGINT
        assert "interrupted" in process.stderr.read()

    if kind == "etwd":
        (folder / "part.etwd").write_bytes(data)
        done = etwctl("dump", "--format", "json", folder / "part.etwd")
        assert done.stderr.count("\n") == 1
        assert "interrupted; events may be missing from 2026-03-01 09:30:0" in done.stderr
        data = done.stdout.encode()
    assert data.endswith(b"\n") and json.loads(data.splitlines()[-1])
    assert data.count(b"\n") < total
