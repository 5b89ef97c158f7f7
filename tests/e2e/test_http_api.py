"""/api/v1 of `etwctl dashboard`. Every reply is also checked against the API's description."""

import contextlib
import functools
import http.server
import json
import socket
import threading

import pytest
from support import etl_events as events
from support.browser import open_browser
from support.dashboard import dashboard, notes, read_to_the_end, server_sent, two_programs
from support.harness import PATIENCE_S, dump, etwctl, json_lines, wait_for
from support.openapi import DescribedApi
from support.paths import ROOT, SANITIZED
from support.sample_trace import write_sample
from support.users import on_demand

pytestmark = pytest.mark.threads

SSE = {"Accept": "text/event-stream"}
TEXT = "<b>a</b>\n\ndata: forged\r\u2028"


@pytest.fixture
def file(folder):
    big = events.Field(b"\x0a", b"\xff" * 8)
    return notes({"n": 1, "big": big}, {"n": 2, "text": TEXT}, {"n": 3}).write(folder / "t.etl")


@pytest.fixture
def daemon(serve, file):
    looping = {"replay": {"file": str(file), "repeat": "forever"}, "start": "manual"}
    looping |= {"history": "1MiB", "queries": {"q": {"by": ["event"], "every": "100ms"}}}
    return serve({"sessions": {"once": on_demand(file), "looping": looping}})


@pytest.fixture
def site(daemon):
    with dashboard(daemon=daemon) as site:
        yield site


@pytest.fixture
def api(site):
    return DescribedApi(site)


def options(query):
    lists = {name: v if isinstance(v, list) else [v] for name, v in query.items()}
    return [f"--{name.replace('_', '-')}={v}" for name, values in lists.items() for v in values]


def test_sessions_are_those_of_status(api, daemon):
    status = json.loads(daemon.ctl("status", "--format=json").stdout)["sessions"]
    assert api.get("sessions") == [{"sessions": status}]
    assert api.get("sessions", {"session": "once"}) == [{"sessions": [daemon.session("once")]}]


def test_a_sessions_events_come_exactly_as_lines_or_server_sent(api, file):
    expected = [{**event, "session": "once"} for event in dump(file, "--event", "Note")]
    assert [expected[0]["fields"]["big"], expected[1]["fields"]["text"]] == [2**64 - 1, TEXT]
    query = {"session": "once", "event": "Note"}
    assert api.get("events", query) == api.get("events", query, SSE) == expected
    assert api.get("events", {**query, "format": "sse", "where": "fields.n > 1"}) == expected[1:]


def test_files_give_what_dump_and_stats_do(folder):
    file = write_sample(folder / "t.etl", 0.2)
    with dashboard(file) as site:
        api = DescribedApi(site)
        for query in [{}, {"event": ["DiskIo/*", "Process/*"], "where": "pid > 4"}, {"count": 7}]:
            assert api.get("events", query) == dump(file, *options(query)) != []
        span = {"start": "Thread/CSwitch", "stop": "Thread/CSwitch", "key": "cpu", "timeout": "1s"}
        for query in [
            {"by": ["process", "event"], "value": ["count", "histogram(duration)"], "top": 3},
            {"value": "cpu_percent", "every": "50ms"},
            {**span, "stop_key": "cpu", "value": "count,max(duration)"},
        ]:
            rows = json_lines(etwctl("stats", file, "--format=json", *options(query)).stdout)
            tables = [record for record in api.get("stats", query) if "notice" not in record]
            assert [row for table in tables for row in table["rows"]] == rows != []
        values = "count,sum(fields.TransferSize),p99(duration),cpu_percent,min(time)"
        query = {"by": "pid", "value": values, "columns": "true"}
        columns = next(r["columns"] for r in api.get("stats", query) if "rows" in r)
        assert columns["by"] == [{"name": "pid", "unit": "number"}]
        assert [(c["function"], c["unit"]) for c in columns["values"]] == [
            ("count", "number"),
            ("sum", "bytes"),
            ("p99", "nanoseconds"),
            ("cpu_percent", "percent"),
            ("min", "time"),
        ]
        assert "is for sessions" in api.get("events", {"session": "s"}, status=400)[0]
        api.get("events", {}, {**SSE, "Last-Event-ID": "1"}, status=400)
        api.get("sessions", status=404)


@pytest.mark.release_only
def test_a_replay_of_a_real_trace_is_what_dump_gives(serve, corpus):
    traces = [path for path in (corpus / "etl").glob("*.etl") if path.stat().st_size < 1 << 20]
    file = max(traces, key=lambda path: (path.stat().st_size, path.name))
    with dashboard(daemon=serve({"sessions": {"s": on_demand(file)}})) as site:
        records = DescribedApi(site).get("events", {"session": "s"})
    assert [r for r in records if "notice" not in r] == [{**e, "session": "s"} for e in dump(file)]


def test_a_session_gives_totals_windows_and_its_past(api, daemon):
    totals = api.get("stats", {"session": "once", "event": "Note", "value": "sum(fields.n)"})
    assert totals[-1] == {"rows": [{"by": {}, "values": {"sum(fields.n)": 6}}]}
    daemon.ctl("start", "looping")
    windows = api.get("stats", {"session": "looping", "query": "q", "for": "200ms"}, SSE)
    assert [w["from"] for w in windows[1:]] == [w["until"] for w in windows[:-1]]
    assert {"event": "Note"} in [row["by"] for window in windows for row in window["rows"]]
    query = {"session": "looping", "event": "Note", "count": 1}
    first, again = (api.get("events", {**query, "since": "1h"}) for _ in range(2))
    assert first == again != api.get("events", query)
    [state] = api.get("events", {**query, "event": "Process/*", "state": "true"})
    assert state["state"] and state["process"] == "game.exe"
    assert api.get("events", {"session": "looping", "where": "pid == 1", "for": "10ms"}) == []


def test_a_part_of_the_files_or_of_one_machine_is_what_dump_and_stats_give(folder):
    one, other = write_sample(folder / "one.etl", 0.3), two_programs()
    other.boot_time -= 10**12
    part = {"from": "50ms", "until": "2026-03-01T09:30:00.2Z"}
    options = ["--from", part["from"], "--until", part["until"]]
    query = {"by": "process", "value": ["cpu_percent", "count"], **part}
    values = ["--by", "process", "--value", "cpu_percent", "--value", "count"]
    rows = json_lines(etwctl("stats", one, *values, *options, "--format", "json").stdout)
    assert len(rows) > 3
    with dashboard(one) as site:
        assert site.records("events", **part) == dump(one, *options)
        assert site.records("stats", **query) == [{"rows": rows}]
    with dashboard(other.write(folder / "other.etl"), one) as site:
        api = DescribedApi(site)
        assert api.get("stats", {"source": "machine:2", **query}) == [{"rows": rows}]
        assert "no source 'machine:3'" in api.get("stats", {"source": "machine:3"}, status=404)[0]
        assert "not after" in api.get("events", {"from": "2s", "until": "1s"}, status=400)[0]
        assert "neither a UTC time" in api.get("stats", {"from": "noon"}, status=400)[0]


def test_mistakes_are_refused_and_named(api):
    for route, query, status, words in [
        ("events", {"session": ""}, 400, "needs a 'session'"),
        ("events", {"session": "none"}, 404, "none"),
        ("events", {"wher": "pid == 4"}, 400, "no parameter 'wher'"),
        ("events", {"where": "pdi == 4"}, 400, "'pid'"),
        ("events", {"count": 0}, 400, "count: it must be at least 1"),
        ("events", {"state": "yes"}, 400, "neither true nor false"),
        ("events", {"for": "soon"}, 400, "for: "),
        ("events", {"format": "xml"}, 400, "use json or sse"),
        ("stats", {"value": "sum(process)"}, 400, "sum"),
        ("stats", {"start": "Note"}, 400, "stop"),
        ("stats", {"session": "looping", "query": "q", "by": "pid"}, 400, "query"),
        ("sessions", {"session": "none"}, 404, "none"),
    ]:
        assert words in api.get(route, {"session": "once", **query}, status=status)[0], query
    api.get("sessions", headers={"Authorization": "Bearer wrong"}, status=401)


def test_the_description_has_each_parameter_and_says_which_repeat(api):
    routes = ["sessions", "events", "stats", "firings", "snapshot"]
    names = {name for route in routes for name in api.parameters(route)}
    for route in routes:
        for name in names:
            with api.site.api(route, {"session": "none", name: ["x", "y"]}) as response:
                refusal = response.read().decode()
            schema = api.parameters(route).get(name)
            assert ("has no parameter" in refusal) == (schema is None), (route, name)
            assert ("more than once" in refusal) == bool(schema and schema["type"] != "array")


def test_a_client_that_reconnects_gets_a_gap_and_after_the_end_is_told_to_stop(api, site):
    query = {"session": "once", "event": "Note"}
    with site.api("events", query, SSE) as response:
        _, first, *_, end = server_sent(response.read().decode())
    gap = api.get("events", query, {**SSE, "Last-Event-ID": first["id"]})[0]["gap"]
    assert (gap["events"], gap["from"]) == (None, json.loads(first["data"])["time"])
    with site.api("events", query, {**SSE, "Last-Event-ID": end["id"]}) as response:
        assert response.status == 204


def test_a_restart_of_the_daemon_is_a_gap_and_a_stop_of_the_dashboard_is_no_end(daemon):
    with contextlib.ExitStack() as stack:
        with dashboard(daemon=daemon) as site:
            response = stack.enter_context(site.api("events", {"session": "looping"}))
            daemon.kill()
            daemon.start()
            daemon.ctl("start", "looping")
            while "gap" not in (record := json.loads(response.readline())):
                assert "notice" in record
            assert record["gap"]["events"] is None
        assert not read_to_the_end(response)[1]


def test_an_http_1_0_client_gets_no_chunks(site):
    path = f"/api/v1/events?session=once&event=Note&token={site.token}"
    with socket.create_connection(("127.0.0.1", site.port), PATIENCE_S) as connection:
        connection.sendall(f"GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
        with connection.makefile("rb") as reply:
            body = reply.read().split(b"\r\n\r\n")[1].decode()
    assert [event["fields"]["n"] for event in json_lines(body)] == [1, 2, 3]


def test_streams_are_limited_and_a_quiet_one_ends_with_its_client(api, site, daemon):
    query = {"session": "looping"}
    with contextlib.ExitStack() as stack:
        for route in ["events"] * 30 + ["stats"]:
            assert stack.enter_context(site.api(route, query)).status == 200
        with site.api("events", query) as last:
            assert last.status == 200
            for route in ("events", "stats"):
                assert "32 streams" in api.get(route, query, status=429)[0]
            assert len(api.get("sessions", query)[0]["sessions"][0]["subscribers"]) == 32
        daemon.wait_subscribers("looping", 31)
    daemon.wait_subscribers("looping", 0)
    assert len(api.get("events", {"session": "once"})) == 6


def peak_mib(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def test_clients_that_do_not_read_cost_only_themselves_and_get_their_gaps(serve, folder):
    trace = notes(*({"text": f"{n}".ljust(20_000, "x")} for n in range(100)))
    replay = {"file": str(trace.write(folder / "t.etl")), "repeat": "forever"}
    replay["speed"], clients = (0.1, 1) if SANITIZED else (0.5, 3)  # the daemon itself must keep up
    daemon = serve({"sessions": {"s": {"replay": replay, "start": "manual"}}})
    with dashboard(daemon=daemon) as site, contextlib.ExitStack() as stack:
        stalled = [
            stack.enter_context(site.api("events", {"session": "s"})) for _ in range(clients)
        ]
        quick = stack.enter_context(site.api("events", {"session": "s", "event": "Process/*"}))
        daemon.ctl("start", "s")

        def all_drop():
            assert "gap" not in json.loads(quick.readline())
            return sum(s["dropped"] > 0 for s in daemon.session("s")["subscribers"]) == clients

        wait_for(all_drop, "the stalled clients' queues to fill")
        assert SANITIZED or peak_mib(site.process) < 16 + clients * 8
        daemon.ctl("stop", "s")
        assert all("gap" not in record for record in json_lines(quick.read().decode()))
        records = json_lines(stalled[0].read().decode())
    gaps = [record["gap"] for record in records if "gap" in record]
    assert gaps and {gap["stage"] for gap in gaps} == {"subscriber"}
    delivered = sum("event" in record for record in records)
    assert delivered + sum(gap["events"] for gap in gaps) == daemon.session("s")["events"]


def test_an_allowed_origin_may_call_the_public_api_alone_and_needs_the_token(daemon):
    allowed = ["--allow-origin=http://LocalHost:3000/", "--allow-origin=https://a.test:443"]
    with dashboard(*allowed, daemon=daemon) as site:
        page = "http://localhost:3000"
        for method, path, origin, headers, status in [
            ("GET", "/api/v1/sessions", page, site.bearer, 200),
            ("GET", "/api/v1/sessions", "https://a.test", site.bearer, 200),
            ("GET", "/api/v1/sessions", page, {}, 401),
            ("OPTIONS", "/api/v1/events", page, {}, 204),
            ("OPTIONS", "/api/v1/events", "http://localhost:3001", {}, 403),
            ("GET", "/api/v1/sessions", "http://a.test", site.bearer, 403),
            ("GET", "/api/v1/sessions", "https://a.test.example", site.bearer, 403),
            ("GET", "/api/v1/sessions", "null", site.bearer, 403),
            ("GET", "/", page, site.bearer, 403),
            ("POST", "/api/start?session=looping", page, site.bearer, 403),
        ]:
            response = site.request(method, path, {**headers, "Origin": origin})
            shared = response.getheader("Access-Control-Allow-Origin")
            assert (response.status, shared) == (status, None if status == 403 else origin), origin
        headers = {**site.bearer, "Origin": page}
        assert site.request("GET", "/api/v1/sessions", {**headers, "Host": "a.test"}).status == 403
        assert site.request("POST", "/api/v1/../start?session=looping", headers).status == 404


@pytest.fixture
def examples():
    """The origin of a server of the examples."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=ROOT / "examples")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.release_only
def test_the_example_page_in_a_browser(daemon, examples, folder):
    def watch(url, session):
        browser.open(f"{examples}/live_events.html")
        browser.find("[name=url]").send_keys(url)
        browser.find("[name=session]").send_keys(session + "\n")

    allowing = ["--allow-origin", examples, "--token-file", folder / "token"]
    with open_browser() as browser:
        with dashboard(daemon=daemon) as site:
            watch(site.url, "once")
            browser.wait_text("Refused.")
        with dashboard(*allowing, daemon=daemon) as site:
            token = (folder / "token").read_text().strip()
            watch(f"{site.url}?token={token}", "once")
            browser.wait_text("The stream has ended.")
            shown = [text for text in browser.texts("li") if "game.exe Note" in text]
            assert len(shown) == 3 and "<b>a</b>" in shown[1] and not browser.texts("li b")
            assert browser.errors() == []

            fetch = """const [url, token, done] = arguments;
                fetch(url + "api/v1/sessions", {headers: {Authorization: "Bearer " + token}})
                    .then((reply) => reply.json()).then(done, (error) => done(String(error)));"""
            assert len(browser.driver.execute_async_script(fetch, site.url, token)["sessions"]) == 2

            watch(f"{site.url}?token={token}", "looping")
            daemon.wait_subscribers("looping", 1)
        with dashboard(*allowing, port=site.port, daemon=daemon):
            browser.wait_text('{"gap":{"stage":"subscriber","events":null')
