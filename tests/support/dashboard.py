"""Runs `etwctl dashboard`, and asks it what its page would."""

import contextlib
import http.client
import json
import re
import subprocess
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

from support import etl_events as events
from support.etl import Trace
from support.harness import PATIENCE_S, json_lines, wait_for
from support.paths import ETWCTL

MS = 10_000  # ticks


@contextlib.contextmanager
def dashboard(*arguments, daemon=None, user=None, port=0, **options):
    """Leaving the block stops it, and a sanitizer's finding fails the test there."""
    program = user.reachable(ETWCTL) if user else ETWCTL
    if daemon := daemon or (user and user.daemon):
        options = {"env": daemon.env, **(user.account if user else {}), **options}
    command = [str(part) for part in (program, "dashboard", "--port", port, *arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", **options) as process:
        try:
            yield Site(process)
            process.terminate()
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


class Site:
    def __init__(self, process):
        self.process = process
        self.url = process.stdout.readline().strip()
        assert self.url, "the dashboard did not start"
        parts = urlsplit(self.url)
        self.port, self.token = parts.port, parse_qs(parts.query).get("token", [""])[0]
        self.bearer = {"Authorization": f"Bearer {self.token}"}

    def request(self, method, path, headers=None):
        """The response, with `body`. It is sent with the token unless `headers` are given."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        with contextlib.closing(connection):
            connection.request(method, path, headers=self.bearer if headers is None else headers)
            response = connection.getresponse()
            response.body = response.read()
        return response

    @contextlib.contextmanager
    def api(self, route, query=None, headers=None):
        """The unread response of /api/v1/ROUTE, or of a path. A list in `query` repeats a name."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        with contextlib.closing(connection):
            path = f"{urljoin('/api/v1/', route)}?{urlencode(query or {}, doseq=True)}"
            connection.request("GET", path, headers={**self.bearer, **(headers or {})})
            with connection.getresponse() as response:
                yield response

    def records(self, route, **query):
        """Every record of a stream that ends well."""
        with self.api(route, query) as response:
            assert response.status == 200, response.read()
            return json_lines(response.read().decode())

    def post(self, route, **query):
        response = self.request("POST", f"/api/{route}?{urlencode(query)}")
        assert response.status == 200, response.body
        return json.loads(response.body)

    def poll(self, source="machine:1", **query):
        """The source's state. As for a page, this keeps a session subscribed for a few seconds."""
        return self.post("source", source=source, **query)["answer"]

    def read(self, source="machine:1"):
        """The state of a source that has been read to its end."""
        return wait_for(lambda: not (state := self.poll(source))["is_reading"] and state, source)

    def view(self, route, source="machine:1", **query):
        """The answer, with the `rows` that came before it."""
        query = urlencode({"source": source, **query}, doseq=True)
        response = self.request("GET", f"/api/{route}?{query}")
        assert response.status == 200, response.body
        *records, last = json_lines(response.body.decode())
        return {**last["answer"], "rows": [record for record in records if "row" in record]}

    def listed(self, source="machine:1", *, back=False, count=1000, **query):
        """Every event and gap of the list, read a page at a time."""
        records, page = [], {"next": "", "is_last": False}
        while not page["is_last"]:
            direction = "true" if back else "false"
            page = self.view("rows", source, row=page["next"], back=direction, count=count, **query)
            records += [row["record"] for row in page["rows"]]
        return records

    def cpu(self, source="machine:1", **query):
        self.read(source)
        return self.view("cpu", source, **query)


def read_to_the_end(response):
    """The text, and whether the reply was complete."""
    try:
        return response.read().decode(), True
    except http.client.IncompleteRead as cut:
        return cut.partial.decode(), False


def server_sent(text):
    """The messages of an event stream, each as a dict of its fields."""
    blocks = text.split("\n\n")
    assert blocks.pop() == ""
    return [dict(line.split(": ", 1) for line in b.split("\n")) for b in blocks if b != ":"]


def notes(*fields):
    """A trace with one Studio.Game:Note event a millisecond, one for each set of fields."""
    trace = Trace().add(1, events.process_start(100, "game.exe"), events.thread_start(100, 104))
    for number, one in enumerate(fields, 1):
        trace.add(number * MS, events.tracelogging("Studio.Game", "Note", one, pid=100, tid=104))
    return trace


def two_programs():
    """In 100 ms on two processors, game.exe runs for 30 + 50 ms and editor.exe for 20."""
    trace = Trace(processors=2)
    trace.add(1, events.process_start(100, "game.exe"), events.thread_start(100, 104, "Render"))
    trace.add(2, events.process_start(200, "editor.exe"), events.thread_start(200, 204))
    for ms, cpu, old, new in [
        (0, 0, 0, 104),
        (30, 0, 104, 204),
        (50, 0, 204, 0),
        (50, 1, 0, 104),
        (100, 1, 104, 0),
    ]:
        trace.add((1 + ms) * MS, events.cswitch(old, new), cpu=cpu)
    return trace


def read_metrics(log: str, token: str) -> str:
    """/metrics of the dashboard whose address is the last one in a service's log."""
    port = int(re.findall(r"http://127\.0\.0\.1:(\d+)", log)[-1])
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"})
        return connection.getresponse().read().decode()
