"""Who may call what. Clients run as real unprivileged users."""

import grp
import os
import pwd
import re

import pytest
from support import wire
from support.grpc_wire import free_port
from support.harness import etwctl, run
from support.paths import ETWD, ROOT
from support.sample_trace import write_sample
from support.users import ALICE, BOB, TEAM, User, needs_root, outcome, rule

pytestmark = needs_root

RIGHTS = ["subscribe", "status", "control", "inspect", "create", "trigger", "snapshot"]
SESSION, STREAM = {"session": "s"}, {"subscription": 0}  # the 0 becomes another user's id

# For each method of the service: a request, and what it needs. That is a right, several with
# spaces between if any of them will do, or one of these:
NOTHING, ANY_RIGHT, OWN_STREAM, ADMINISTRATOR = "nothing", "any right", "own stream", "root"
METHODS = {
    "Hello": ({}, NOTHING),
    "WhoAmI": ({}, NOTHING),
    "Explain": (SESSION, ANY_RIGHT),
    "Token": ({}, NOTHING),
    "Watch": (SESSION, "subscribe"),
    "Query": (SESSION, "subscribe"),
    "Subscribe": (SESSION, "subscribe"),
    "SubscribeTemporary": ({"kernel": ["process"]}, "create"),
    "Select": ({**STREAM, "selectors": [{"pattern": "*"}]}, OWN_STREAM),
    "SelectQuery": (STREAM, OWN_STREAM),
    "Metrics": ({**SESSION, "query": "q"}, "subscribe"),
    "Credit": (STREAM, OWN_STREAM),
    "Status": (SESSION, "status"),
    "Start": (SESSION, "control"),
    "Stop": (SESSION, "control"),
    "Providers": ({}, "status create"),
    "Diagnose": ({}, ADMINISTRATOR),
    "Snapshot": (SESSION, "snapshot"),
    "Trigger": ({**SESSION, "trigger": "t"}, "trigger"),
    "Firings": (SESSION, "status trigger snapshot"),
    "ReadSnapshot": ({**SESSION, "id": "none"}, "snapshot"),
    "TakeSnapshot": (SESSION, "snapshot"),
    "Reload": ({}, ADMINISTRATOR),
    "Plan": ({}, ADMINISTRATOR),
}


@pytest.fixture
def looping(folder):
    path = write_sample(folder / "t.etl", seconds=0.1)
    return {"replay": {"file": str(path), "repeat": "forever"}}


def test_every_method_has_a_row():
    service = wire.definitions("service").DESCRIPTOR.services_by_name["Etwd"]
    assert set(service.methods_by_name) == set(METHODS)


@pytest.mark.parametrize("method", METHODS)
def test_a_method_needs_its_right(serve, looping, method):
    request, need = METHODS[method]
    needed = set(need.split()) & set(RIGHTS)
    holders = {BOB + 1 + number: right for number, right in enumerate(sorted(needed))}
    rules = [rule("s", allow=[right for right in RIGHTS if right not in needed])]
    rules += [rule("s", who=uid, allow=[right]) for uid, right in holders.items()]
    recording = {**looping, "history": "1MiB", "triggers": {"t": {"run": "other", "for": "1s"}}}
    sessions = {"s": {**recording, "queries": {"q": {}}}, "other": {**looping, "start": "manual"}}
    daemon = serve({"sessions": sessions, "access": rules, "grpc": {"port": free_port()}})
    # Only gRPC has streams, and a token cannot make another.
    left_out = {"Watch": "nng", "Query": "nng", "Token": "token"}.get(method)

    def check(transport):
        def call(uid):
            with User(daemon, uid).client(transport) as client:
                return outcome(client, method, **request)

        stranger, (status, message) = call(BOB)[0], call(ALICE)
        if need == NOTHING:
            assert stranger == "OK"
        else:
            is_secret = need == OWN_STREAM or "session" in request
            assert stranger == ("NOT_FOUND" if is_secret else "PERMISSION_DENIED")
        expected = {NOTHING: "OK", ANY_RIGHT: "OK", OWN_STREAM: "NOT_FOUND"}
        assert status == expected.get(need, "PERMISSION_DENIED")
        for uid, right in holders.items():
            assert f"'{right}'" in message
            assert call(uid)[0] not in ("PERMISSION_DENIED", "NOT_FOUND", "INTERNAL")
        assert call(0)[0] not in ("PERMISSION_DENIED", "INTERNAL", "UNIMPLEMENTED")

    with wire.Client(daemon.socket) as root, root.subscribe("s") as stream:
        if need == OWN_STREAM:
            request = {**request, "subscription": stream.id}
        for transport in ("nng", "grpc", "token"):
            if transport != left_out:
                check(transport)
        assert outcome(root, method, **request)[0] not in ("PERMISSION_DENIED", "INTERNAL")


@pytest.fixture
def daemon(serve, looping):
    rules = [rule("open"), rule("open", who=f"group:{TEAM}")]
    return serve({"sessions": {"open": looping, "secret": looping}, "access": rules})


def test_a_primary_or_supplementary_group_grants(daemon):
    assert User(daemon, BOB, groups=[5, TEAM]).tail("open", "--count", 1)
    assert User(daemon, TEAM).tail("open", "--count", 1)
    User(daemon, BOB, groups=[5, ALICE]).refusal("tail", "open")  # a gid is not a uid
    User(daemon, BOB, groups=[0]).refusal("tail", "open")  # nor is root's group root


@pytest.mark.parametrize("command", ["tail", "explain", "stop"])
def test_a_hidden_session_is_like_one_that_does_not_exist(daemon, command):
    hidden, missing = (User(daemon).refusal(command, name) for name in ("secret", "secrat"))
    assert hidden.replace("secret", "secrat") == missing


def test_status_shows_neither_hidden_sessions_nor_other_users(daemon):
    daemon.tail("open", "-o", os.devnull)
    daemon.wait_subscribers("open", 1)
    (session,) = User(daemon).report("status")["sessions"]
    assert (session["name"], session["subscribers"]) == ("open", [])
    assert "'status'" in User(daemon, BOB).refusal("status")


def test_inspect_shows_other_clients_and_their_grants(serve, looping):
    rules = [rule("s"), rule("s", who=BOB, allow=["status", "inspect"])]
    daemon = serve({"sessions": {"s": looping}, "access": rules})
    alice, bob = User(daemon), User(daemon, BOB)
    with alice.client() as client, alice.subscribe(client, "s"):
        (session,) = bob.report("status")["sessions"]
    assert [row["user"] for row in session["subscribers"]] == [str(ALICE)]
    assert bob.report("explain", "--as", ALICE, "s")["allow"] == ["subscribe", "status"]
    assert "'inspect'" in alice.refusal("explain", "--as", BOB, "s")


def test_a_streams_endpoint_and_id_are_of_no_use_to_another_user(daemon):
    alice, bob = User(daemon), User(daemon, BOB, groups=[TEAM])

    def intrude(reply):
        path = reply.endpoint.removeprefix("ipc://")
        shut_out = pytest.raises((PermissionError, ConnectionError))
        with shut_out, bob.acting(), wire.Pipe(path, wire.SUB) as pipe:
            pipe.receive()
        for method in ("Select", "Credit"):
            known, unknown = (
                outcome(intruder, method, subscription=reply.subscription ^ bit) for bit in (0, 1)
            )
            assert known == unknown and known[0] == "NOT_FOUND"

    with alice.client() as client, bob.client() as intruder:
        reply = client.call("Subscribe", session="open")
        intrude(reply)  # before its owner has dialled, and after
        with alice.acting():
            stream = wire.Stream(client, reply)
        with stream:
            stream.select("*")
            intrude(reply)
            frames = [frame for _, frame in zip(range(5), stream.frames())]
    assert [frame.sequence for frame in frames] == [1, 2, 3, 4, 5]
    assert not any(frame.HasField("gap") or frame.HasField("end") for frame in frames)


def test_whoami_and_explain_name_accounts_and_lines(serve, looping):
    nobody = pwd.getpwnam("nobody")
    group = grp.getgrgid(nobody.pw_gid).gr_name
    daemon = serve(f"""
sessions:
  s: {looping}
access:
  - {{who: "user:{BOB}", sessions: s, allow: control}}
  - who: group:{group}
    sessions: s
    allow: subscribe
    scope: all
    events: ["Kernel:Process/*"]
    fields: [ProcessId]
""")
    user = User(daemon, nobody.pw_uid, groups=[nobody.pw_gid])
    caller = user.report("whoami")
    assert (caller["user"], caller["administrator"]) == ("nobody", False)
    assert caller["groups"].count(group) == 1
    assert caller["sessions"] == [{"session": "s", "allow": ["subscribe"]}]

    told = user.ctl("explain", "s").stdout
    assert told == daemon.ctl("explain", "--as", "nobody", "s").stdout
    assert re.findall(r"etwd.yaml:(\d+)", told) == ["6"]
    assert re.search(r"events +Kernel:Process/\*\n +fields +ProcessId\n", told)
    assert "no-such-user" in daemon.ctl("explain", "--as", "no-such-user", "s", status=1).stderr


@pytest.mark.parametrize(
    ("session", "keys", "reason"),
    [
        ("replay: t.etl", "scope: self", "the processes in a replay are not this machine's"),
        ("providers: ['*A']", "scope: user", "cannot tell which user caused an event"),
        ("replay: t.etl", "fields: [a]", "must state a scope"),
        ("replay: t.etl", "scope: all, events: Frame", "has no provider"),
        ("replay: t.etl", "scope: all, events: 'Studio.*:Frame'", "cannot hold a '*'"),
        ("replay: t.etl", "scope: all, where: 'pid =='", "where"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused_at_load(folder, session, keys, reason):
    path = folder / "c.yaml"
    common = "who: everyone, sessions: s, allow: subscribe"
    path.write_text(f"sessions: {{s: {{{session}}}}}\naccess:\n- {{{common}, {keys}}}\n")
    for done in (
        run(ETWD, "--config", path, "--socket", folder / "s", status=1),
        etwctl("check", path, status=1),
    ):
        assert "c.yaml:3:" in done.stderr and reason in done.stderr


def test_the_manuals_examples_are_valid(folder):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/access.md").read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        known = "" if "sessions:\n" in block else "sessions: {kernel: {kernel: [process]}}\n"
        (folder / "c.yaml").write_text(known + block)
        etwctl("check", folder / "c.yaml")
