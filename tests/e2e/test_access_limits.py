"""The limits on each user, the audit log, and the files that a privileged daemon trusts."""

import contextlib
import json
import os
import struct

import pytest
from support.harness import json_lines, run, wait_for
from support.paths import ETWD
from support.sample_trace import write_sample
from support.users import ALICE, BOB, User, needs_root, outcome, rule

pytestmark = needs_root

EXHAUSTED = "RESOURCE_EXHAUSTED"
HOSTILE = 'x"}\n{"action":"Stop"}\x1b[2J\u2028'


@pytest.fixture
def start(serve, folder):
    def start_with(**limits):
        replay = {"file": str(write_sample(folder / "t.etl", seconds=0.1)), "repeat": "forever"}
        config = {
            "sessions": {"s": {"replay": replay, "latency": "1ms"}},
            "access": [rule("s", who="everyone")],
            "audit": "audit.jsonl",
        }
        return User(serve({**config, "limits": limits} if limits else config))

    return start_with


def entries(daemon):
    """The audit log, once the daemon has written it all."""
    daemon.stop()
    return json_lines((daemon.folder / "audit.jsonl").read_text())


def check_limit(user, key, result):
    """The result names the limit, another user is served, and the log tells of it."""
    assert result[0] == EXHAUSTED and f"'limits: {key}'" in result[1]
    assert User(user.daemon, BOB).tail("s", "--count", 1, "--queue", "1MiB")
    refused = [entry for entry in entries(user.daemon) if entry.get("status") == EXHAUSTED]
    assert (refused[0]["user"], refused[0]["message"]) == (str(ALICE), result[1])


def first_refusal(client, method, **request):
    results = (outcome(client, method, **request) for _ in range(10_000))
    return next(result for result in results if result[0] == EXHAUSTED)


def test_connections(start):
    user = start(connections=2)
    with contextlib.ExitStack() as stack:
        *served, result = (outcome(stack.enter_context(user.client()), "Hello") for _ in range(3))
    assert served == 2 * [("OK", "")]
    wait_for(lambda: not user.ctl("whoami", status=None).returncode, "room to come back")
    check_limit(user, "connections", result)


@pytest.mark.parametrize(("key", "value"), [("subscriptions", 2), ("queue", "40MiB")])
def test_subscriptions_and_their_queues(start, key, value):
    user = start(**{key: value})
    with user.client() as client, user.client() as second, user.subscribe(client, "s"):
        with user.subscribe(client, "s"):
            result = outcome(second, "Subscribe", session="s")
        wait_for(lambda: outcome(second, "Subscribe", session="s")[0] == "OK", "room to come back")
    check_limit(user, key, result)


@pytest.mark.parametrize("method", ["Hello", "Credit"])
def test_requests_and_credits_that_credit_nothing(start, method):
    def refusal_that_outlasts_its_connection():
        """The allowance comes back if the machine stalls between the calls."""
        with user.client() as client:
            result = first_refusal(client, method)
        with user.client() as client:
            return EXHAUSTED in [outcome(client, method)[0] for _ in range(9)] and result

    user = start(requests=5)
    check_limit(user, "requests", wait_for(refusal_that_outlasts_its_connection))


def test_a_stream_flows_while_its_user_is_over_the_rate(start):
    user = start(requests=5)
    with user.client() as client, user.subscribe(client, "s") as stream:
        for sequence in range(1, 21):
            first_refusal(client, "Hello")
            frame = stream.frame()
            stream.credit(frame)
            assert frame.sequence == sequence


def test_the_log_has_subscriptions_denials_and_control(start):
    user = start()
    user.tail("s", "--count", 1, "--event", "Thread/*")
    user.daemon.wait_subscribers("s", 0)
    user.ctl("status")
    user.refusal("stop", "s")
    user.refusal("tail", "absent")
    user.daemon.ctl("stop", "s")
    found = entries(user.daemon)
    assert [(e["action"], int(e["user"]), e.get("status")) for e in found] == [
        ("Subscribe", ALICE, "OK"),
        ("Select", ALICE, "OK"),
        ("Unsubscribe", ALICE, None),
        ("Stop", ALICE, "PERMISSION_DENIED"),
        ("Subscribe", ALICE, "NOT_FOUND"),
        ("Stop", 0, "OK"),
    ]
    assert found[1]["request"]["selectors"][0]["pattern"] == "Thread/*"
    assert found[2]["delivered"] and found[2]["session"] == "s"
    assert not (user.daemon.folder / "audit.jsonl").stat().st_mode & 0o007


def test_a_users_text_stays_text(start):
    user = start()
    with user.client() as client:
        outcome(client, "Stop", session=HOSTILE)
        client.send_body(client.encode("Stop", session="????").replace(b"????", b'\xff\xc3"\\'))
        with pytest.raises(Exception, match="NOT_FOUND"):
            client.answer()
    assert [e["request"]["session"] for e in entries(user.daemon)] == [HOSTILE, '\ufffd\ufffd"\\']
    assert not {"\x1b", "\u2028"} & set((user.daemon.folder / "audit.jsonl").read_text())


def test_no_one_can_flood_the_log(start):
    user = start(requests=5)
    with user.client() as client:
        for _ in range(200):
            outcome(client, "Stop", session="x" * 60_000)
    found = entries(user.daemon)
    assert found[0]["status"] == "NOT_FOUND" and len(found) < 100
    assert {entry["status"] for entry in found[1:]} == {EXHAUSTED}


@pytest.mark.parametrize("writes_again", [True, False])
def test_a_full_disk_stops_nothing_and_the_loss_is_counted(start, folder, writes_again):
    user, log = start(), folder / "audit.jsonl"
    log.unlink()
    log.symlink_to("/dev/full")
    user.refusal("stop", "s")
    wait_for(lambda: "audit log:" in user.daemon.log(), "the error")
    assert user.report("status")

    log.unlink()
    log.write_text('{"time":"20')  # as a write that half fitted leaves it
    if writes_again:
        user.refusal("start", "s")
    user.daemon.stop()
    _, *lines = log.read_text().splitlines()
    told = [entry.get("lost") or entry["action"] for entry in map(json.loads, lines)]
    assert told == (["Start", 1] if writes_again else [1])


def test_the_log_may_be_moved_and_moves_itself_when_large(start, folder):
    user, log = start(), folder / "audit.jsonl"
    log.rename(folder / "moved")
    user.refusal("stop", "s")
    wait_for(lambda: log.exists() and log.read_text(), "a new file")
    os.truncate(log, 64 << 20)
    user.refusal("stop", "s")
    wait_for((folder / "audit.jsonl.1").exists, "the rotation")
    user.refusal("start", "s")
    assert entries(user.daemon)[-1]["action"] == "Start"
    assert log.stat().st_size < 1000 < (folder / "audit.jsonl.1").stat().st_size


def let_bob_write(path):
    """With an access list, as setfacl would."""
    acl = [(1, 7, -1), (2, 7, BOB), (4, 5, -1), (0x10, 7, -1), (0x20, 5, -1)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in acl)
    try:
        os.setxattr(path, "system.posix_acl_access", value)
    except OSError:
        pytest.skip("this file system has no access lists")


SPOILERS = {
    "writable": lambda path: path.chmod(0o777),
    "owned": lambda path: os.chown(path, BOB, 0),
    "group": lambda path: (os.chown(path, 0, BOB), path.chmod(0o775)),
    "listed": let_bob_write,
}


@pytest.mark.parametrize(
    ("spoilt", "how"),
    [
        *(("etc/conf", how) for how in SPOILERS),
        *((path, "writable") for path in ("etc", "etc/conf/a.yaml", "logs", "hop", "schemas")),
    ],
)
def test_root_refuses_what_others_can_change(folder, spoilt, how):
    for name in ("etc/conf", "logs", "hop", "schemas"):
        (folder / name).mkdir(parents=True)
    (folder / "link").symlink_to("hop/link")
    (folder / "hop/link").symlink_to("../logs")
    config = {"audit": str(folder / "link/audit.jsonl"), "schemas": [str(folder / "schemas")]}
    (folder / "etc/conf/a.yaml").write_text(json.dumps(config))
    SPOILERS[how](folder / spoilt)
    command = [ETWD, "--config", folder / "etc/conf", "--socket", folder / "s"]
    assert f"/{spoilt}" in run(*command, status=1, timeout=20).stderr.partition("run: ch")[2]
