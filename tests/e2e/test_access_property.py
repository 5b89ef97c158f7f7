"""Two traces that differ only in what is hidden look alike, whatever the rules and the filter."""

import random
import re
from typing import NamedTuple

import pytest
from google.protobuf.json_format import MessageToDict
from support import etl_events as events
from support import wire
from support.dashboard import dashboard, read_to_the_end
from support.etl import Trace, utf16
from support.grpc_stock import as_dumped, assert_same
from support.grpc_wire import free_port
from support.harness import json_lines
from support.users import User, needs_root, on_demand, rule

pytestmark = needs_root

MARKER = "m4rk3r"
OWNERS = {100: "game.exe", 200: "tool.exe"}
FORGED = "0ddba115-0000-4000-8000-000000000001"
KINDS = [("Kernel", "Process/Start"), ("A", "Open"), ("A", "Close"), ("B", "Open")]
NUMBERS, TEXTS = ["n", "m", "ExitStatus"], ["text", "CommandLine"]
WORDS = ["red", "green", "blue"]


class Event(NamedTuple):
    provider: str
    name: str
    pid: int
    fields: dict
    is_forged: bool = False
    surplus: bytes = b""

    def record(self):
        if self.provider == "Kernel":
            line, status = self.fields["CommandLine"], self.fields["ExitStatus"]
            return events.process_start(self.pid, "new.exe", command_line=line, exit_status=status)
        guid = FORGED if self.is_forged else None
        fields = dict(self.fields)
        if self.surplus:  # a byte, and more than its metadata describes
            fields[f"{MARKER}last"] = events.Field(b"\x04", b"\0" + self.surplus)
        return events.tracelogging(self.provider, self.name, fields, guid=guid, pid=self.pid)


class Rule(NamedTuple):
    kinds: list
    bound: tuple  # a field, and what it must be less than; or nothing
    fields: list  # or None, for all

    def keys(self):
        star = {"Kernel": ""}
        keys = {"events": [f"{star.get(p, '*')}{p}:{name}" for p, name in self.kinds]}
        terms = ["(provider != 'Kernel' or pid >= 1000)"]  # not the owners' own starts
        terms += ["fields.{} < {}".format(*self.bound)] if self.bound else []
        keys["where"] = " and ".join(terms)
        return keys if self.fields is None else {**keys, "fields": self.fields}

    def matches(self, event):
        if event.is_forged or (event.provider, event.name) not in self.kinds:
            return False
        return not self.bound or event.fields.get(self.bound[0], 99) < self.bound[1]


def shown(rules, event):
    """The fields that the rules show of it, or None if it is hidden."""
    matching = [rule for rule in rules if rule.matches(event)]
    if not matching:
        return None
    return {
        name: value
        for name, value in event.fields.items()
        if any(rule.fields is None or name in rule.fields for rule in matching)
    }


def random_rule(rng):
    bound = rng.choice([(), (rng.choice(NUMBERS), rng.randint(1, 3))])
    fields = rng.sample([*NUMBERS, *TEXTS, "process"], rng.randint(0, 4))
    return Rule(rng.sample(KINDS, rng.randint(1, 3)), bound, None if rng.random() < 0.2 else fields)


def random_value(rng, name, suffix=""):
    return rng.randrange(4) if name in NUMBERS else rng.choice(WORDS) + suffix


def random_event(rng, suffix=""):
    provider, name = rng.choice(KINDS)
    if provider == "Kernel":
        names, pid = ["ExitStatus", "CommandLine"], rng.randrange(1000, 1 << 20)
    else:
        names, pid = [n for n in ("n", "text", "m") if rng.random() < 0.8], rng.choice([*OWNERS])
    fields = {name: random_value(rng, name, suffix) for name in names}
    return Event(provider, name, pid, fields, provider != "Kernel" and rng.random() < 0.1)


def twin_of(rng, rules, event):
    """The event with other hidden values, and perhaps other hidden fields; or None."""
    visible = shown(rules, event)
    if visible is None:
        return None
    fields = {
        name: visible[name] if name in visible else random_value(rng, name, MARKER)
        for name in event.fields
        if name in visible or event.provider == "Kernel" or rng.random() < 0.7
    }
    if event.provider != "Kernel":
        fields = {f"{MARKER}{rng.randrange(3)}": MARKER, **fields}
    twin = event._replace(fields=fields, surplus=MARKER.encode() + utf16(MARKER))
    same_rules = all(rule.matches(twin) == rule.matches(event) for rule in rules)
    return twin if same_rules and shown(rules, twin) == visible else event


def write_twins(rng, rules, paths):
    """Returns what should be shown of both."""
    traces, expected = (Trace(), Trace()), []
    for trace in traces:
        for pid, name in OWNERS.items():
            trace.add(1, events.process_start(pid, name, command_line=MARKER))
    for ticks in range(10, 610, 10):
        event = random_event(rng)
        traces[0].add(ticks, event.record())
        if twin := twin_of(rng, rules, event):
            traces[1].add(ticks, twin.record())
            expected.append((ticks, event.pid, shown(rules, event)))
        extra = random_event(rng, MARKER)
        if shown(rules, extra) is None:
            traces[1].add(ticks + 5, extra.record())
    for trace, path in zip(traces, paths):
        trace.write(path)
    return expected


def random_filter(rng, depth=2):
    if depth and rng.random() < 0.5:
        left, right = random_filter(rng, depth - 1), random_filter(rng, depth - 1)
        return rng.choice([f"({left} and {right})", f"({left} or {right})", f"not {left}"])
    number, text = rng.choice(NUMBERS), rng.choice(TEXTS)
    word = rng.choice([*WORDS, MARKER])
    return rng.choice(
        [
            f"fields.{number} {rng.choice(['<', '==', '!=', '>='])} {rng.randrange(4)}",
            f"fields.{text} contains '{rng.choice([*WORDS, MARKER[:3]])}'",
            rng.choice(["process == 'game.exe'", "pid > 150", "message contains 'e'"]),
            f"text {rng.choice(['contains', 'not contains', 'endswith'])} '{word}'",
            rng.choice(
                ["text == 'red'", "raw exists", f"surplus contains '{MARKER.encode().hex()}'"]
            ),
            rng.choice(["file == 'first.etl'", "time > '2026-03-01T09:30:00.00003Z'"]),
        ]
    )


DICTIONARIES = ("processes", "modules", "methods", "stacks", "stack_methods", "pointer_arrays")


def experience(user, session, pattern, where, blocks=False):
    """All that a client can learn with one selector, but for how it is cut into frames."""
    done = user.ctl(
        "tail", session, "--format=json", "--event", pattern, "--where", where, status=None
    )
    printed = [text.replace(session, "") for text in (done.stdout, done.stderr)]
    with user.client() as client:
        try:
            stream = user.subscribe(client, session, pattern, where, blocks=blocks)
        except wire.Refused as refused:
            return printed, refused.args
        with stream:
            frames = [stream.frame()]
            while not frames[-1].HasField("end"):
                frames.append(stream.frame())
            (status,) = client.call("Status", session=session).sessions
    assert MARKER.encode() not in stream.received + client.received
    return (
        printed,
        [schema for frame in frames for schema in frame.schemas],
        [(f.notice, f.gap, f.end) for f in frames if f.notice or f.gap.stage or f.HasField("end")],
        {frame.watermark_ticks for frame in frames},
        sum(len(frame.events.schemas) for frame in frames),
        [[entry for frame in frames for entry in getattr(frame, name)] for name in DICTIONARIES],
        (status.events, list(status.busiest), list(status.tables)),
    )


def over_grpc(user, transport, session, method, **fields):
    """The replies, but for how events are grouped in them, and for provisional tables."""
    with user.client(transport) as client:
        try:
            replies = [MessageToDict(r) for r in client.call(method, session=session, **fields)]
        except wire.Refused as refused:
            return refused.args
    assert MARKER.encode() not in client.received
    tables = [r["table"] for r in replies if "table" in r and "provisional" not in r["table"]]
    notices = {r["notice"].replace(f"'{session}'", "") for r in replies if "notice" in r}
    return as_dumped(replies), tables, notices


def random_query(rng):
    names = [f"fields.{name}" for name in NUMBERS + TEXTS] + ["process", "event", "pid", "surplus"]
    number = rng.choice(NUMBERS)
    values = ["count", f"sum(fields.{number})", f"distinct({rng.choice(names)})", "max(time)"]
    span = ["--start=Open", "--stop=Close", "--key=pid", "--timeout=3us"]
    return [
        *("--by", rng.choice(names), "--value", ",".join(rng.sample(values, 2))),
        *rng.choice([[], span, ["--every=1s"], ["--where", random_filter(rng)]]),
    ]


def results_of(user, session, query):
    done = user.ctl("stats", "--session", session, "--format=json", *query, status=None)
    return [text.replace(session, "") for text in (done.stdout, done.stderr)]


def over_http(site, session, route, query):
    """The reply, but for the totals so far, which depend on when they are sent."""
    with site.api(route, {"session": session, **query}) as response:
        text, is_complete = read_to_the_end(response)
    lines = [line for line in text.split("\n") if not line.endswith('"provisional":true}')]
    return response.status, is_complete, "\n".join(lines).replace(session, "")


def parameters_of(options):
    words = [
        word
        for option in options
        for word in re.sub(r"^--(\w+)=?", r"\1\n", option).split("\n")
        if word
    ]
    return dict(zip(words[::2], words[1::2]))


def past(user, session, pattern, where):
    """A snapshot as it is printed, and the schemas in it. Its span is not hidden."""
    options = ["--format=json", "--event", pattern, "--where", where]
    done = user.ctl("snapshot", session, *options, status=None)
    if done.returncode:
        return done.stderr.replace(session, ""), []
    with user.client() as client:
        with user.acting():
            stream = wire.Stream(client, client.call("Snapshot", session=session))
        with stream:
            stream.select(pattern, where)
            frames = [stream.frame()]
            while not frames[-1].HasField("end"):
                frames.append(stream.frame())
    assert MARKER.encode() not in stream.received
    return done.stdout.replace(session, ""), [s for frame in frames for s in frame.schemas]


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.release_only) for n in range(2, 16))]
)
def test_what_is_hidden_makes_no_difference(serve, folder, seed):
    rng = random.Random(seed)
    rules = [random_rule(rng) for _ in range(rng.randint(1, 4))]
    paths = {name: folder / f"{name}.etl" for name in ("first", "second")}
    expected = write_twins(rng, rules, paths.values())
    sessions = {name: {**on_demand(path), "history": "1MiB"} for name, path in paths.items()}
    allow = ["subscribe", "status", "snapshot"]
    access = [rule("*", allow=allow, **r.keys()) for r in rules]
    user = User(serve({"sessions": sessions, "access": access, "grpc": {"port": free_port()}}))

    selectors = [("*", "pid > 0"), ("*", f"text contains ['{MARKER}', '{rng.choice(WORDS)}']")]
    selectors += [("*", f"anywhere contains ['{MARKER}', '.exe', '=1']")]
    selectors += [(rng.choice(["*", "Open", "A:*", "Opem"]), random_filter(rng)) for _ in range(3)]
    results = [[experience(user, name, *selector) for name in paths] for selector in selectors]
    for selector, (first, second) in zip(selectors, results):
        assert first == second, selector

    first, second = (experience(user, name, "*", "", blocks=True) for name in paths)
    assert first == second

    for pattern, where in selectors[:3]:  # the history is of the runs above
        first, second = (past(user, name, pattern, where) for name in paths)
        assert first == second, (pattern, where)
    assert past(user, "first", *selectors[0])[0] == results[0][0][0][0]

    for query in [["--by=event"], *(random_query(rng) for _ in range(4))]:
        first, second = (results_of(user, name, query) for name in paths)
        assert first == second, query
    assert json_lines(results_of(user, "second", [])[0])[0]["values"] == {"count": len(expected)}

    with dashboard(user=user) as site:
        requests = [("events", {"event": pattern, "where": where}) for pattern, where in selectors]
        requests += [("stats", parameters_of(random_query(rng))) for _ in range(3)]
        replies = [[over_http(site, name, *request) for name in paths] for request in requests]
        listed = site.request("GET", "/api/v1/sessions").body.decode()
    for request, (first, second) in zip(requests, replies):
        assert first == second, request
    assert MARKER not in listed + replies[0][1][2]
    assert not any("events" in session for session in json_lines(listed)[0]["sessions"])
    assert [r for r in json_lines(replies[0][1][2]) if "notice" not in r] == json_lines(
        results[0][0][0][0]
    )

    for number, (pattern, where) in enumerate(selectors[:4]):
        transport = ("grpc", "token")[(seed + number) % 2]
        query = {"events": [pattern], "where": where, "by": [f"fields.{rng.choice(TEXTS)}"]}
        asked = {"Query": {"query": query}}
        asked["Watch"] = {"selectors": [{"pattern": pattern, "filter": where}]}
        for method, fields in asked.items():
            first, second = (over_grpc(user, transport, name, method, **fields) for name in paths)
            assert first == second, (method, pattern, where)
        if printed := json_lines(results[number][0][0][0]):
            assert_same(first[0], printed)

    def modelled(fields):
        return {name: value for name, value in fields.items() if name in NUMBERS + TEXTS}

    word = selectors[1][1].split("'")[3]
    found = [e["ticks"] for e in json_lines(results[1][1][0][0])]
    assert found == [ticks for ticks, _, fields in expected if word in fields.values()]

    lines = json_lines(results[0][0][0][0])
    assert [(e["ticks"], e["pid"], modelled(e["fields"])) for e in lines] == expected
