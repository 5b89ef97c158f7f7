"""etwctl.exe forward --otlp, which goes through WinHTTP."""

from support.forwarding import finish, numbered
from support.nats import NEW_RSA, certificates
from support.otlp import own_environment, receive, tally  # noqa: F401
from support.wine import in_store

# ruff: noqa: F811


def serve_switches(wine, count):
    replay = {"file": numbered(wine.folder / "n.etl", count), "speed": "max"}
    session = {"replay": replay, "start": "on_demand", "queries": {"all": {"values": ["count"]}}}
    return wine.serve({"sessions": {"s": session}})


def forward(wine, daemon, url, *arguments, **variables):
    command = [wine.etwctl, "forward", "s", "--event", "Thread/CSwitch", "--otlp", url]
    return daemon.spawn(*command, *arguments, env=own_environment(wine.env, **variables))


def test_it_outlasts_a_restart_pauses_when_asked_and_counts_what_is_rejected(wine, receive):
    receiver = receive(logs=[{"die": True}])
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": "X-Key=a%20b"}
    forwarder = forward(wine, serve_switches(wine, 100), f"{receiver.url}?a=%2F", **headers)
    assert "retrying" in forwarder.stderr.readline()
    receiver.kill()
    receiver.file.write_text("")
    receiver.start(logs=[{"status": 429, "headers": {"Retry-After": 2}}, {"rejected": 3}])
    finish(forwarder)

    first, second, *_ = receiver.requests()
    assert tally(receiver.records()) == (97, 3)
    assert second["at"] - first["at"] >= 2
    assert (first["path"], first["headers"]["X-Key"]) == ("/v1/logs?a=%2F", "a b")
    assert first["resource"]["os.type"] == "windows"


def test_windows_judges_the_certificate(wine, receive, folder):
    certificates(folder, "DNS:localhost", new=NEW_RSA)
    receiver, daemon = receive(tls=True), serve_switches(wine, 3)
    url = f"https://localhost:{receiver.port}"
    assert "certificate is refused" in finish(forward(wine, daemon, url), 1)[1]
    assert "store" in finish(forward(wine, daemon, url, "--tls-ca", folder / "ca.pem"), 2)[1]
    with in_store(wine, "Root", (folder / "ca.pem").read_text()):
        assert "certificate is refused" in finish(forward(wine, daemon, receiver.url), 1)[1]
        assert receiver.requests() == []
        daemon.wait_subscribers("s", 0)
        finish(forward(wine, daemon, url))
    assert tally(receiver.records()) == (3, 0)
    assert "etwd_query_all_events_total" in {point["name"] for point in receiver.kept("metrics")}
