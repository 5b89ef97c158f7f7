"""--from, --until and `report --process`: the figures of a part of a trace are true."""

import json

import pytest
from support import etl
from support import etl_events as events
from support.dashboard import MS, dashboard
from support.etl import Trace
from support.harness import dump, etwctl

NS = 10**6  # in a millisecond


def programs():
    """On processor 0, game.exe runs from 10 to 40 ms and editor.exe until 60. On processor 1,
    game.exe runs from 20 to 100 ms. Both are idle until 120 ms."""
    trace = Trace(processors=2)
    trace.add(1, events.process_start(100, "game.exe", command_line="game -x"))
    trace.add(2, events.thread_start(100, 104, "Render"), events.thread_start(100, 108))
    trace.add(3, events.process_start(200, "editor.exe"), events.thread_start(200, 204))
    trace.add(4, events.process_start(300, "early.exe"), events.process_end(300, "early.exe"))
    trace.add(5, events.file_name(0x1000, r"C:\a.pak"))
    switches = {
        0: [(10, 104), (40, 204), (60, 0), (120, 204)],
        1: [(20, 108), (100, 0), (120, 108)],
    }
    for cpu, incoming in switches.items():
        for (ms, new), (_, old) in zip(incoming, [(0, 0), *incoming]):
            trace.add(ms * MS, events.cswitch(old, new), cpu=cpu)
    for ms, tid in [(15, 104), (35, 104), (45, 204), (70, 104)]:
        trace.add(ms * MS, events.disk_read(tid, 0x1000, ms), events.sample(tid, 0x5000))
    return trace.add(110 * MS, events.process_start(400, "late.exe"))


@pytest.fixture
def trace(folder):
    return programs().write(folder / "t.etl")


def answer(command, *arguments):
    return json.loads(etwctl(command, "--format", "json", *arguments).stdout)


def cpu_ms(report):
    return {row["process"]: row["cpu_ns"] / NS for row in report["cpu"]["rows"]}


@pytest.mark.parametrize(
    "window",
    [
        ("--from", "35ms", "--until", "60ms"),
        ("--from", "2026-03-01T09:30:00.035Z", "--until=2026-03-01 10:30:00.06+01:00"),
    ],
)
def test_a_window_has_its_start_and_not_its_end(trace, window):
    lines = dump(trace, *window)
    assert lines == [line for line in dump(trace) if 35 * MS <= line["ticks"] < 60 * MS]
    assert (lines[0]["process"], lines[0]["path"]) == ("game.exe", r"C:\a.pak")
    info = answer("info", trace, *window)
    assert (info["events"], info["span_ns"]) == (5, 10 * NS)
    assert info["window"]["until"] == "2026-03-01T09:30:00.060000000Z"


@pytest.mark.parametrize("command", ["dump", "info", "report"])
def test_a_window_outside_the_trace_gets_a_warning_with_the_span(trace, folder, command):
    span = "runs from 2026-03-01T09:30:00.000000000Z to 2026-03-01T09:30:00.120000000Z"
    etwctl("dump", trace, "-o", folder / "t.etwd")
    for path in (trace, folder / "t.etwd"):
        for window in (("--from", "1h"), ("--until", "2026-03-01T09:30:00Z")):
            assert etwctl(command, path, *window).stderr.count(span) == 1
        assert "outside" not in etwctl(command, path, "--from", "120ms").stderr


def test_an_offset_counts_from_the_first_event_of_all_files(trace, folder):
    later = Trace(start_ticks=50 * MS, start_time=etl.START_TIME + 50 * MS)
    etwctl("dump", later.write(folder / "later.etl"), "-o", folder / "later.etwd")
    for other in ("later.etl", "later.etwd"):
        lines = dump(folder / other, trace, "--from", "50ms", "--until", "51ms")
        assert [line["ticks"] for line in lines] == [50 * MS]


@pytest.mark.parametrize(
    "start, end, expected, idle",
    [
        (30, 50, {"game.exe": 10 + 20, "editor.exe": 10}, 0),
        (41, 44, {"game.exe": 3, "editor.exe": 3}, 0),  # which has no event at all
        (90, 110, {"game.exe": 10}, 20 + 10),
        (200, 300, {}, 0),
    ],
)
def test_cpu_time_is_cut_at_the_edges(trace, start, end, expected, idle):
    window = ("--from", f"{start}ms", "--until", f"{end}ms")
    report = answer("report", trace, *window)
    assert (cpu_ms(report), report["cpu"]["idle_ns"]) == (expected, idle * NS)
    assert report["span_ns"] == (end - start) * NS * bool(expected)
    with dashboard(trace, *window) as site:
        page, listed = site.cpu(), site.listed()
    assert cpu_ms({"cpu": page.get("processes", {"rows": []})}) == expected
    assert len(listed) == report["events"]
    if start == 30:
        assert page["from"] == "2026-03-01T09:30:00.030000000Z"
        assert page["timeline"]["threads"][0]["thread"] == "Render"


def test_a_report_knows_the_processes_that_lived_in_its_window(trace):
    report = answer("report", trace, "--from", "30ms", "--until", "50ms")
    rows = report["processes"]["rows"]
    assert [(row["process"], row["command_line"], "start" in row) for row in rows] == [
        ("game.exe", "game -x", False),
        ("editor.exe", "editor.exe", False),
    ]
    assert (report["disk_io"]["bytes"], report["cpu"]["samples"]) == (35 + 45, 2)
    assert report["cpu"]["switches"] == 1


def test_a_recording_of_a_window_begins_with_its_state(trace, folder):
    etwctl("dump", trace, "--from", "30ms", "-o", first := folder / "first.etwd")
    etwctl("dump", first, "--from", "76ms", "-o", second := folder / "second.etwd")
    for path, names in ((first, ["game", "editor"]), (second, ["game", "editor", "late"])):
        state = dump(path, "--state", "--event", "Process/*", "--where", "state")
        assert [line["process"] for line in state] == [f"{name}.exe" for name in names]


def test_a_loss_counts_only_if_it_was_in_the_window(folder):
    trace = programs()
    trace.events_lost = 9  # at some time in the whole trace
    path = trace.write(folder / "lossy.etl")
    for command in ("info", "report"):
        assert answer(command, path, "--until", "1s")["lost_events"] == 9
        assert answer(command, path, "--from", "30ms")["lost_events"] == 0
    assert answer("info", path, "--from", "30ms")["gaps"] == 1
    assert answer("info", path, "--from", "1s")["gaps"] == 0


@pytest.mark.parametrize("process", ["game.exe", "GAME", "g*", "100"])
def test_a_process_has_the_figures_that_it_has_in_the_whole_report(trace, process):
    report = answer("report", trace, "--process", process)
    assert cpu_ms(report) == {"game.exe": 30 + 80}
    assert report["cpu"]["cpu_ns"] == (110 + 100) * NS
    assert report["disk_io"]["bytes"] == 15 + 35 + 70
    assert report["flame"]["modules"]["samples"] == 3
    assert [row["pid"] for row in report["processes"]["rows"]] == [100]
    assert report["only_processes"] == [process]


def test_text_says_what_it_is_of(trace):
    text = etwctl("report", trace, "--from", "30ms", "--process", "editor").stdout
    assert text.startswith("Window: from 2026-03-01T09:30:00.030000000Z\n\nOnly: editor;")
    assert "game.exe" not in text


@pytest.mark.parametrize(
    "arguments, status, error",
    [
        (("dump", "--from", "2.5"), 2, "neither a UTC time"),
        (("info", "--until", "09:30"), 2, "neither a UTC time"),
        (("dump", "--from", "2s", "--until", "1s"), 1, "--until 1s is not after --from 2s"),
        (
            ("report", "--process", "gane.exe"),
            1,
            "no process 'gane.exe'; the nearest is 'game.exe'",
        ),
    ],
)
def test_mistakes(trace, arguments, status, error):
    assert error in etwctl(*arguments, trace, status=status).stderr


def test_a_field_that_comes_only_after_the_window_is_no_misspelling(folder):
    trace = Trace()
    for ticks in range(1, 5000):
        trace.add(
            ticks, events.tracelogging("Studio", "Tick", {"late" if ticks > 4990 else "n": 1})
        )
    path = trace.write(folder / "t.etl")
    assert not dump(path, "--until", "1us", "--where", "fields.late == 1")
    etwctl("dump", path, "--until", "1us", "--where", "fields.lote == 1", status=1)
