"""The daemon's startup and shutdown, and clients that misbehave."""

import contextlib
import os
import random
import re
import socket
import struct

import pytest
from support.harness import PATIENCE_S, dump, run, wait_for
from support.paths import BUILD, ETWD, SANITIZED
from support.sample_trace import write_sample
from support.wire import Client, Refused, Stream

pytestmark = pytest.mark.threads


@pytest.fixture
def daemon(serve, folder):
    path = str(write_sample(folder / "t.etl", seconds=0.2))
    sessions = {
        "live": {"replay": {"file": path, "repeat": "forever"}},
        "flood": {"replay": {"file": path, "repeat": "forever", "speed": "max"}, "start": "manual"},
        "once": {"replay": {"file": path, "speed": "max"}, "start": "on_demand"},
    }
    return serve({"sessions": sessions})


def assert_serves(daemon):
    with Client(daemon.socket) as client, client.subscribe("live") as stream:
        assert any(frame.events.schemas for frame in stream.frames())


def refusal(client, body):
    client.send_body(body)
    with pytest.raises(Refused) as caught:
        client.answer()
    return caught.value


def test_a_client_with_only_nng_and_protobuf_reads_a_stream(daemon, folder):
    no_leak_check = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # it keeps its schemas
    out = run(
        BUILD / "examples" / "protocol_client", daemon.socket, "once", "Kernel:*", env=no_leak_check
    ).stdout

    def line(e):
        head = [e["ticks"], e["event"], e.get("pid", 2**32 - 1), e.get("process", "")]
        values = [v for f in e["fields"].values() for v in (f if isinstance(f, list) else [f])]
        return "\t".join(map(str, [*head, len(e.get("stack", [])), *values]))

    expected = [line(e) for e in dump(folder / "t.etl", "--event", "Kernel:*")]
    assert len(expected) > 1000 and out.splitlines()[1:] == expected[1:]  # not the file's header


def churn(daemon, cycles):
    for cycle in range(cycles):
        with socket.socket(socket.AF_UNIX) as bare:
            bare.connect(str(daemon.socket))
        with Client(daemon.socket) as client:
            if cycle % 4 == 0:
                client.call("Subscribe", session="live")  # and never dials
            elif cycle % 4 == 1:
                client.send_body(client.encode("Subscribe", session="live"))  # and leaves at once
            else:
                with client.subscribe("flood" if cycle % 4 == 2 else "live") as stream:
                    if cycle % 40 == 2:
                        stream.read(100)  # leaves in the middle of a frame


def test_thousands_of_comings_and_goings_leave_nothing_behind(daemon):
    def settle():
        wait_for(lambda: not os.listdir(f"{daemon.socket}.d"), "the streams to close")
        wait_for(lambda: daemon.descriptors() <= descriptors, "descriptors to close")

    daemon.ctl("start", "flood")
    daemon.wait_state("live", "running")
    descriptors, threads = daemon.descriptors(), daemon.figure("Threads")
    churn(daemon, 200)
    settle()
    memory = daemon.figure("VmRSS")

    churn(daemon, 100 if SANITIZED else 3000)
    for _ in range(10 if SANITIZED else 100):
        tail = daemon.tail("flood")
        tail.stdout.readline()
        tail.kill()
        tail.communicate()
    settle()
    assert daemon.figure("Threads") == threads
    assert SANITIZED or daemon.figure("VmRSS") < memory + 32 * 1024
    assert_serves(daemon)


def test_a_stream_that_closes_during_handshakes_leaves_no_socket_open(daemon):
    daemon.wait_state("live", "running")
    descriptors = daemon.descriptors()
    for _ in range(100):
        with contextlib.ExitStack() as peers, Client(daemon.socket) as client:
            path = client.call("Subscribe", session="live").endpoint.removeprefix("ipc://")
            for _ in range(30):
                peers.enter_context(socket.socket(socket.AF_UNIX)).connect(path)
            client.socket.close()
            wait_for(lambda path=path: not os.path.exists(path), "the stream to close")
    wait_for(lambda: daemon.descriptors() <= descriptors, "descriptors to close")


def test_an_oversized_message_costs_only_its_sender(daemon):
    with Client(daemon.socket) as client, client.subscribe("live") as stream:
        for pipe in (stream, client):
            with contextlib.suppress(ConnectionError):
                pipe.socket.sendall(struct.pack(">BQ", 1, 2**34))
            with pytest.raises(ConnectionError):
                while True:
                    pipe.receive()
    assert SANITIZED or daemon.figure("VmPeak") < 2**33 / 1024
    assert_serves(daemon)


def test_malformed_calls_are_answered_with_their_cause(daemon):
    with Client(daemon.socket) as client:

        def call(**fields):
            return client.service.Call(**fields).SerializeToString()

        status = "/etwd.v1.Etwd/Status"
        for body, code, cause in [
            (b"\xff\xff\xff", "INVALID_ARGUMENT", "not an etwd.v1.Call"),
            (call(version=9, method=status), "FAILED_PRECONDITION", "version 9"),
            (call(version=1, method="/etwd.v1.Etwd/Launch"), "UNIMPLEMENTED", "Launch"),
            (call(version=1, method=status, request=b"\x0a\x7f"), "INVALID_ARGUMENT", "Request"),
            (call(version=1, method=status, request=b"\x0a\1\xff"), "NOT_FOUND", "\ufffd"),
            (client.encode("Subscribe", session="lvie"), "NOT_FOUND", "did you mean 'live'"),
            (
                client.encode("Subscribe", session="live", queue_bytes=9),
                "INVALID_ARGUMENT",
                "256KiB",
            ),
            (client.encode("Credit", subscription=7), "NOT_FOUND", "no such subscription"),
        ]:
            error = refusal(client, body)
            assert (error.status, cause in error.message) == (code, True), error.message
        noise = random.Random(1)
        for _ in range(300):
            refusal(client, noise.randbytes(noise.randrange(1, 60)))

        client.send_body(call(version=9, method="/etwd.v1.Etwd/Hello"))
        assert client.service.HelloReply.FromString(client.answer()).newest_version == 1
        with client.subscribe("live") as stream:
            early = client.encode("Credit", subscription=stream.id, sequence=10**9)
            assert refusal(client, early).status == "OUT_OF_RANGE"


def test_a_call_that_cannot_finish_meets_its_deadline(daemon):
    with Client(daemon.socket) as client:
        reply = client.call("Subscribe", session="live")
        select = client.encode("Select", timeout_ms=20, subscription=reply.subscription)
        assert refusal(client, select).status == "DEADLINE_EXCEEDED"
        with Stream(client, reply):
            client.call("Status")


def test_a_client_that_never_reads_its_replies_starves_no_one(daemon):
    with Client(daemon.socket) as deaf:
        body = deaf.encode("Status")
        for _ in range(3000):  # far more replies than the socket and nng hold
            deaf.send_body(body)
        assert_serves(daemon)
        assert daemon.session("live")["state"] == "running"


def test_a_second_daemon_exits_and_the_first_goes_on(daemon):
    second = run(ETWD, "--config", daemon.config, env=daemon.env, status=1)
    assert f"another etwd is already running at {daemon.socket}" in second.stderr
    assert_serves(daemon)


def test_a_restart_after_sigkill_just_works(daemon):
    with Client(daemon.socket) as client, client.subscribe("live"):
        daemon.kill()
    daemon.start()
    assert not os.listdir(f"{daemon.socket}.d")
    assert_serves(daemon)


def test_sigterm_ends_every_stream_with_a_final_frame(daemon):
    with Client(daemon.socket) as client, contextlib.ExitStack() as stack:
        streams = [stack.enter_context(client.subscribe(s)) for s in ("live", "live", "flood")]
        stalled = stack.enter_context(client.subscribe("live", "Frame"))
        while stalled.frame().sequence < stalled.window // 8:
            pass
        daemon.process.terminate()
        for stream in [*streams, stalled]:  # none gives credit
            while not (frame := stream.frame()).HasField("end"):
                pass
            assert (frame.end.status, frame.end.message) == (14, "the daemon is stopping")
    assert daemon.process.wait(PATIENCE_S) == 0
    assert sorted(os.listdir(daemon.folder)) == ["etwd.yaml", "log", "t.etl"]


def test_a_file_at_the_endpoint_is_not_deleted(folder):
    (folder / "etwd.yaml").write_text("sessions: {}\n")
    done = run(ETWD, "--config", "etwd.yaml", "--socket", "etwd.yaml", cwd=folder, status=1)
    assert "is not a socket" in done.stderr and (folder / "etwd.yaml").exists()


def test_a_bad_configuration_or_option_is_refused(folder):
    (folder / "c.yaml").write_text("sessions:\n  a:\n    replya: x.etl\n")
    done = run(ETWD, "--config", "c.yaml", "--socket=s", cwd=folder, status=1)
    assert "c.yaml:3:5" in done.stderr and "'replay'" in done.stderr
    assert "--confg" in run(ETWD, "--confg", "c.yaml", status=2).stderr


def test_a_temporary_session_that_cannot_start_names_no_place(daemon):
    error = daemon.ctl("tail", "--kernel", "registry", status=1).stderr
    assert "registry" in error and not re.search(r":\d+:\d+", error)
