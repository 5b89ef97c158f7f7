"""The HTTP API has the rights of the dashboard's user. See also test_access_property.py."""

import contextlib
import json

import pytest
from support.dashboard import dashboard, notes, read_to_the_end, server_sent
from support.harness import json_lines, wait_for
from support.openapi import DescribedApi
from support.users import BOB, User, needs_root, rule

pytestmark = needs_root

RIGHTS = ["subscribe", "status", "control", "inspect", "create", "trigger", "snapshot"]
# Each request, and the right that it needs.
REQUESTS = [
    ("openapi.json", {}, None),
    ("sessions", {"session": "s"}, "status"),
    ("events", {"session": "s"}, "subscribe"),
    ("events", {"session": "s", "format": "sse", "state": "true"}, "subscribe"),
    ("events", {"session": "s", "since": "1s"}, "subscribe"),
    ("stats", {"session": "s"}, "subscribe"),
    ("stats", {"session": "s", "query": "q"}, "subscribe"),
    ("stats", {"session": "s", "since": "1s"}, "subscribe"),
    ("firings", {"session": "s"}, None),  # see test_firings.py
    ("snapshot", {"session": "s"}, "snapshot"),
]


@pytest.fixture
def looping(folder):
    file = notes({"n": 1, "m": 2}).write(folder / "t.etl")
    return {"replay": {"file": str(file), "repeat": "forever"}, "history": "1MiB"}


def outcome(site, route, query, headers=None):
    with site.api(route, query, headers) as response:
        return response.status, "" if response.status == 200 else response.read().decode()


@pytest.mark.parametrize("right", sorted({need for *_, need in REQUESTS if need}))
def test_a_request_needs_its_right(serve, looping, right):
    rules = [rule("s", allow=[other for other in RIGHTS if other != right])]
    rules += [rule("s", who=BOB + 1, allow=[right])]
    daemon = serve({"sessions": {"s": {**looping, "queries": {"q": {}}}}, "access": rules})
    wait_for(lambda: daemon.session("s")["history"]["bytes"], "a history")
    with contextlib.ExitStack() as stack:
        users = [User(daemon), User(daemon, BOB), User(daemon, BOB + 1)]
        lacking, stranger, holder = (stack.enter_context(dashboard(user=u)) for u in users)
        paths = DescribedApi(stranger).description["paths"]
        assert set(paths) == {f"/api/v1/{route}" for route, *_ in REQUESTS}
        for route, query, need in REQUESTS:
            for token in ("", "wrong", lacking.token):
                assert outcome(holder, route, query, {"Authorization": f"Bearer {token}"})[0] == 401
            if need != right:
                continue
            assert outcome(holder, route, query)[0] == 200
            status, message = outcome(lacking, route, query)
            assert status == 403 and f"'{right}'" in message
            status, message = outcome(stranger, route, {**query, "session": "none"})
            assert outcome(stranger, route, query) == (404, message.replace("none", "s"))
            assert status == 404


def test_a_reload_that_shrinks_a_grant_ends_the_streams(serve, looping):
    def config(*fields):
        return {"sessions": {"s": looping}, "access": [rule("s", fields=fields)]}

    def reload(*fields):
        daemon.config.write_text(json.dumps(config(*fields)))
        return json.loads(daemon.ctl("reload", "--format=json").stdout)["streams_denied"]

    daemon = serve(config("n", "m"))
    with dashboard(user=User(daemon)) as site, contextlib.ExitStack() as stack:
        streams = [
            (form, stack.enter_context(site.api(route, {"session": "s", "format": form})))
            for route in ("events", "stats")
            for form in ("json", "sse")
        ]
        assert (reload("n", "m", "more"), reload("n")) == (0, 4)
        for form, response in streams:
            text, is_complete = read_to_the_end(response)
            last = json_lines(server_sent(text)[-2]["data"] if form == "sse" else text)[-1]
            assert is_complete == (form == "sse")
            assert last["error"]["status"] == "PERMISSION_DENIED"
            assert "access rules have changed" in last["error"]["message"]
            DescribedApi(site).check(last, {"$ref": "#/components/schemas/Error"})
        told, event = site.records("events", session="s", event="Note", count=1)
        assert "with no fields but n," in told["notice"] and event["fields"] == {"n": 1}
