"""The server of `etwctl dashboard`, under Wine."""

import contextlib
import signal
import socket

from support.dashboard import Site, two_programs
from support.harness import PATIENCE_S


def test_it_serves_a_session_and_stops_at_ctrl_c(wine):
    replay = {"file": two_programs().write(wine.folder / "t.etl"), "speed": "max"}
    starts = {"s": "on_demand", "idle": "manual"}
    sessions = {name: {"replay": replay, "start": start} for name, start in starts.items()}
    daemon = wine.serve({"sessions": sessions})
    site = Site(daemon.spawn(wine.etwctl, "dashboard", "--port", "0"))
    assert site.request("GET", "/metrics", {}).status == 401
    assert b"\netwd_up 1\n" in site.request("GET", "/metrics").body
    assert site.request("GET", "/").body.endswith(b"</html>\n")

    rows = site.cpu("session:s")["processes"]["rows"]
    assert [row["cpu_ns"] for row in rows] == [80_000_000, 20_000_000]
    assert len(site.records("events", session="s", event="Thread/CSwitch")) == 5
    with site.api("events", {"session": "idle"}):
        daemon.wait_subscribers("idle", 1)
    daemon.wait_subscribers("idle", 0)
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", site.port)
        silent = [stack.enter_context(socket.create_connection(address, PATIENCE_S))]
        assert site.request("GET", "/").status == 200
        silent += [stack.enter_context(socket.create_connection(address)) for _ in range(80)]
        assert silent[0].recv(1) == b""
        assert site.request("GET", "/").status == 200  # so the silent one has been accepted
        site.process.send_signal(signal.SIGINT)
        assert site.process.wait(PATIENCE_S) == 0


def test_a_token_file_is_read_again_and_a_taken_port_is_refused(wine):
    file = wine.folder / "token"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for _ in range(2):
            done = wine.run(
                wine.etwctl, "dashboard", "--token-file", file, "--port", port, status=1
            )
            assert f"cannot listen on port {port}" in done.stderr
    assert len(file.read_text().strip()) == 48
