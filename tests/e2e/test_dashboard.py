"""The server of `etwctl dashboard`, without a browser."""

import contextlib
import os
import re
import shutil
import socket

import pytest
from support.dashboard import dashboard, notes, two_programs
from support.harness import PATIENCE_S, dump, etwctl, run, wait_for
from support.paths import ROOT
from support.users import User, needs_root, on_demand, rule

pytestmark = pytest.mark.threads

GETS = ["/", "/metrics", "/api/status", "/api/whoami", "/api/providers", "/api/sources"]
GETS += ["/api/v1/sessions", "/api/v1/openapi.json"]
STREAMS = ["/api/v1/events", "/api/v1/stats", "/api/v1/firings", "/api/v1/snapshot"]
STREAMS += [f"/api/{view}" for view in ("overview", "rows", "slowest", "cpu", "flame", "names")]
POSTS = [f"/api/{name}" for name in ("start", "stop", "trigger", "source")]


@pytest.fixture
def daemon(serve, folder):
    file = str(notes({"n": 1}, {"n": 2}).write(folder / "t.etl"))
    kept = {"replay": {"file": file, "repeat": "forever"}, "start": "manual", "history": "4MiB"}
    return serve({"sessions": {"secret": kept}})


@pytest.fixture
def site(daemon):
    with dashboard(daemon=daemon) as site:
        yield site


def connect(site):
    return socket.create_connection(("127.0.0.1", site.port), timeout=PATIENCE_S)


def test_it_listens_on_loopback_with_a_new_token_each_time(site):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{48}", site.url)
    with open("/proc/net/tcp") as table:
        listening = [row[1] for row in map(str.split, table) if row[3] == "0A"]
    assert [a for a in listening if a.endswith(f":{site.port:04X}")] == [
        f"0100007F:{site.port:04X}"
    ]
    with dashboard() as other:
        assert other.token != site.token


def test_nothing_is_served_without_the_token(site, daemon):
    almost = site.token[:-1] + "x"
    for method, path in [
        *(("GET", p) for p in [*GETS, *STREAMS, "/none"]),
        *(("POST", p) for p in POSTS),
    ]:
        for token in ("", almost, site.token[:-1], site.token + "0"):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            response = site.request(method, f"{path}?session=secret&token={token}", headers)
            assert response.status == 401, path
            assert b"secret" not in response.body and site.token.encode() not in response.body
    assert daemon.session("secret")["state"] == "stopped"
    for path in GETS:
        assert site.request("GET", path).status == 200
        assert site.request("GET", f"{path}?token={site.token}", {}).status == 200


def test_host_and_origin_admit_a_tunnel_and_no_other_site(site):
    for host, origin, status in [
        ("localhost:9999", None, 200),
        ("LocalHost:9999", "http://localhost:9999", 200),
        ("[::1]:1", "http://[::1]:1", 200),
        ("127.0.0.1", "http://127.0.0.1", 200),
        ("example.test", None, 403),
        ("localhost.example.test:9999", None, 403),
        ("127.0.0.1:80@example.test", None, 403),
        ("", None, 403),
        ("localhost:9999", "http://example.test", 403),
        ("localhost:9999", "http://localhost:9998", 403),
        ("localhost:9999", "null", 403),
    ]:
        headers = {**site.bearer, "Host": host, **({"Origin": origin} if origin else {})}
        assert site.request("GET", "/api/status", headers).status == status, (host, origin)


def test_only_post_changes_anything(site, daemon):
    for path in POSTS:
        response = site.request("GET", f"{path}?session=secret")
        assert (response.status, response.getheader("Allow")) == (405, "POST")
    assert daemon.session("secret")["state"] == "stopped"
    site.post("start", session="secret")
    assert daemon.session("secret")["state"] == "running"
    wait_for(lambda: b"\netwd_table_entries{" in site.request("GET", "/metrics").body, "tables")


def test_the_page_may_load_nothing_and_may_not_be_framed(site):
    policy = site.request("GET", "/").getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert not re.search(r"unsafe|\*|https?:", policy)


def test_bad_requests_are_refused_and_silent_ones_make_way(site):
    for request, status in [
        (b"hello\r\n\r\n", b"400"),
        (b"GET /?token=%0 HTTP/1.1\r\nHost: localhost\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nHost: localhost\r\nHost: other\r\n\r\n", b"400"),
        (b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n", b"400"),
        (b"POST / HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nHost : localhost\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nHost: localhost\r\n folded\r\nOrigin: null\r\n\r\n", b"400"),
        (b"GET /?" + b"a=1&" * 33 + b" HTTP/1.1\r\nHost: localhost\r\n\r\n", b"400"),
        (b"GET / HTTP/1.1\r\nHost: localhost\r\n" + b"A: b\r\n" * 70 + b"\r\n", b"431"),
        (b"GET / HTTP/1.0\r\n\r\n", b"403"),
        (b"GET /".ljust(32 * 1024, b"a"), b"431"),
    ]:
        with connect(site) as connection, connection.makefile("rb") as reply:
            connection.sendall(request)
            assert reply.readline().split()[1] == status, request[:60]
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(connect(site)) for _ in range(80)]
        assert site.request("GET", "/api/status").status == 200
        assert silent[0].recv(1) == b""


def test_only_a_client_with_the_token_keeps_its_connection(site):
    def request(token):
        return f"GET /api/whoami?token={token} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()

    with connect(site) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"".join(map(request, [site.token, site.token, "", site.token])))
        assert re.findall(rb"HTTP/1.1 (\d+)", replies.read()) == [b"200", b"200", b"401"]


def test_a_snapshot_is_a_recording_of_the_history(site, daemon, folder):
    site.post("start", session="secret")
    wait_for(lambda: daemon.session("secret")["events"] > 10, "events")
    (folder / "s.etwd").write_bytes(site.request("GET", "/api/v1/snapshot?session=secret").body)
    assert [e["fields"]["n"] for e in dump(folder / "s.etwd", "--event", "Note")][:3] == [1, 2, 1]


@needs_root
def test_it_has_its_users_rights_and_no_more(serve, folder):
    session = {**on_demand(two_programs().write(folder / "t.etl")), "history": "4MiB"}
    access = [rule("open", events=["Kernel:Thread/CSwitch"])]
    daemon = serve({"sessions": {"open": session, "secret": session}, "access": access})
    with dashboard(user=User(daemon)) as site:
        for path in GETS:
            assert b"secret" not in site.request("GET", path).body
        assert b"etwd_session_events_total{" not in site.request("GET", "/metrics").body
        assert site.read("session:secret")["failure"]["status"] == "NOT_FOUND"
        for route in ("start", "stop", "trigger"):
            assert site.request("POST", f"/api/{route}?session=open").status == 403
        assert site.cpu("session:open")["processes"]["rows"][0]["cpu_ns"] == 80 * 10**6


@pytest.fixture
def metrics(serve, folder):
    """Of a session that has played five events, and has two subscribers in one process."""
    file = str(notes({"n": 1}, {"n": 2}).write(folder / "t.etl"))
    session = {
        "replay": {"file": file, "speed": "max"},
        "start": "manual",
        "history": "4MiB",
        "triggers": {"second": {"when": "fields.n == 2", "before": "1s"}},
        "snapshots": {"folder": 'sn"aps'},
    }
    daemon = serve({"sessions": {"s": session}})
    with dashboard(daemon=daemon) as site:
        with site.api("events", {"session": "s"}) as stream:
            site.post("start", session="s")
            assert stream.read().count(b'{"time"') == len(dump(file)) == 5
        daemon.wait_subscribers("s", 0)
        with site.api("events", {"session": "s"}), site.api("events", {"session": "s"}):
            yield site.request("GET", "/metrics").body.decode()
        daemon.kill()
        assert site.request("GET", "/metrics").body.endswith(b"\netwd_up 0\n")


def test_metrics_give_the_status_and_are_all_documented(metrics):
    samples = [line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#")]
    values = dict(samples)
    assert len(values) == len(samples)
    assert values["etwd_up"] == values['etwd_session_state{session="s",state="stopped"}'] == "1"
    assert values['etwd_session_events_total{session="s"}'] == "5"
    assert values['etwd_session_subscribers{session="s"}'] == "2"
    assert values['etwd_trigger_fired_total{session="s",trigger="second"}'] == "1"
    assert 'sn\\"aps' in metrics
    documented = re.findall(r"`(etwd_\w+)`", (ROOT / "docs/dashboard.md").read_text())
    assert set(documented) == set(re.findall(r"# TYPE (\w+)", metrics))


def test_promtool_accepts_the_metrics(metrics):
    promtool = shutil.which("promtool") or shutil.which("promtool", path=ROOT / "build/tools")
    if not promtool:
        pytest.skip("needs promtool, which ./dev test fetches")
    done = run(promtool, "check", "metrics", input=metrics)
    assert done.stdout + done.stderr == ""


def test_the_token_can_be_fixed_but_not_made_weak():
    with dashboard(env={**os.environ, "ETWD_DASHBOARD_TOKEN": "sixteen-letters_"}) as site:
        assert site.token == "sixteen-letters_" and site.request("GET", "/").status == 200
    done = etwctl("dashboard", env={**os.environ, "ETWD_DASHBOARD_TOKEN": "short"}, status=1)
    assert "ETWD_DASHBOARD_TOKEN must be 16 to 256" in done.stderr


def test_a_token_file_lasts_across_restarts_and_stays_out_of_logs(folder):
    file, tokens = folder / "token", set()
    for _ in range(2):
        with dashboard("--token-file", file) as site:
            tokens.add(token := file.read_text().strip())
            assert site.url == f"http://127.0.0.1:{site.port}/"
            assert site.request("GET", f"/?token={token}", {}).status == 200
            assert site.request("GET", "/?token=", {}).status == 401
    assert [len(token) for token in tokens] == [48] and file.stat().st_mode & 0o777 == 0o600
    for text, mode, words in [(token, 0o644, "anyone can read"), ("", 0o600, "must be 16 to 256")]:
        file.write_text(text)
        file.chmod(mode)
        done = etwctl("dashboard", "--token-file", file, status=1)
        assert words in done.stderr and str(file) in done.stderr


def test_mistakes_are_named_before_any_url(site, folder):
    for arguments, status, words in [
        (["--port", site.port], 1, f"cannot listen on port {site.port}: Address already"),
        (["--allow-origin", "*"], 2, "is not an origin"),
        (["--allow-origin", "http://localhost/page"], 2, "is not an origin"),
        (["--port", 65536], 2, "at most 65535"),
        ([folder / "none.etl"], 1, "none.etl"),
    ]:
        done = etwctl("dashboard", *arguments, status=status)
        assert words in done.stderr and not done.stdout
