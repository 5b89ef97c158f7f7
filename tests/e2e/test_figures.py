"""The report, `stats` and `top` give the same figures, and those are the true ones."""

import json
import re

import pytest
from support import etl_events as ev
from support import figures
from support.etl import EVENTS_LOST, Trace
from support.figures import CASES, DAY, EDITOR, GAME, GAMING, MS, scheduled
from support.harness import etwctl, wait_for
from support.paths import ETWCTL
from support.recording import blocks
from support.stats import hog, machine, note, stats


def report(*arguments):
    return json.loads(etwctl("report", *arguments, "--format", "json").stdout)


def machines_of(got):
    return got["machines"] if len(got["machines"]) > 1 else [got]


def percents_of_report(*arguments):
    rows = [row for one in machines_of(report(*arguments)) for row in one["cpu"]["rows"]]
    return {(r["file"], r.get("pid")): r["cpu_percent"] for r in rows if "cpu_percent" in r}


def percents_of_stats(*arguments):
    rows = stats(*arguments, "--by", "file,pid", "--value", "cpu_percent")
    return {tuple(r["by"].values()): p for r in rows if (p := r["values"]["cpu_percent"])}


def check_percents(expected, *arguments):
    assert percents_of_report(*arguments) == pytest.approx(expected)
    assert percents_of_stats(*arguments) == pytest.approx(expected)


@pytest.mark.parametrize("name", CASES)
def test_the_report_and_stats_give_the_schedules_figures(folder, name):
    case = CASES[name](folder)
    got = report(*case.paths)
    assert [item["kind"] for item in got["missing"]["items"]] == case.missing
    for one, trace in zip(machines_of(got), case.traces, strict=True):
        cpu, key = one["cpu"], "estimated_ns" if trace.is_estimate else "cpu_ns"
        times = {r["pid"]: ns for r in cpu["rows"] if (ns := r["cpu_ns"] or r.get("estimated_ns"))}
        assert times == trace.cpu_ns and all(key in row for row in cpu["rows"])
        assert cpu["period_ns"] == trace.period_ns
        assert cpu.get("busy_percent") == pytest.approx(trace.busy_percent)
    expected = {(t.file, pid): t.percent(pid) for t in case.traces for pid in t.pids_with_shares}
    check_percents(expected, *case.paths)

    text = etwctl("report", *case.paths).stdout
    shown = re.findall(r"(\d+\.\d)% +(\d+)  \w", text.replace("~", ""))
    assert sorted(shown) == sorted((f"{p:.1f}", str(pid)) for (_, pid), p in expected.items())
    assert text.count("busy") == sum(trace.busy_percent is not None for trace in case.traces)
    assert ("Missing: nothing" in text) == (not case.missing)


@pytest.mark.parametrize("name", ["cut", "filtered", "mixed"])
def test_a_recording_of_the_files_gives_the_same(folder, name):
    case = CASES[name](folder)
    etwctl("dump", *case.paths, "-o", folder / "again.etwd")
    expected = {(t.file, pid): t.percent(pid) for t in case.traces for pid in t.pids_with_shares}
    check_percents(expected, folder / "again.etwd")


def test_a_window_has_the_parts_of_the_slices_that_are_in_it(folder):
    path = scheduled().write(folder / "t.etl")
    times = figures.time_by_pid(GAMING, 1507, 503)
    expected = {("t.etl", pid): 100 * ns / 1004e6 for pid, ns in times.items() if pid}
    check_percents(expected, path, "--from", "503ms", "--until", "1507ms")


def test_a_thread_that_is_never_switched_out_counts_and_a_short_last_slice_does_not(folder):
    trace = hog(2000, None).add(9950 * MS, ev.cswitch(0, 204), cpu=2)
    period_ms = 10_000 - 1 / MS
    check_percents({("t.etl", GAME): 100 * 8000 / period_ms}, trace.write(folder / "t.etl"))


def test_a_gap_is_in_no_slice_and_not_in_the_period(folder):
    """The game runs throughout, and the editor only while another processor's events are lost."""
    trace = machine().add(0, ev.cswitch(0, 104), cpu=1).add(1000 * MS, note("Last"))
    trace.flush(1000 * MS).flush(3000 * MS, flags=EVENTS_LOST)
    trace.add(1500 * MS, ev.cswitch(0, 204), cpu=2).add(1600 * MS, ev.cswitch(204, 0), cpu=2)
    trace.add(2000 * MS, ev.cswitch(0, 104), cpu=1).add(4000 * MS, ev.cswitch(104, 0), cpu=1)
    check_percents({("t.etl", GAME): 100}, trace.write(folder / "t.etl"))
    assert report(folder / "t.etl")["cpu"]["period_ns"] == 2 * 10**9


def test_a_count_of_losses_in_a_header_leaves_the_figures(folder):
    trace = scheduled()
    trace.events_lost = 3
    beside = Trace(events_lost=3, start_ticks=9 * MS, start_time=trace.start_time + 9 * MS)
    paths = trace.write(folder / "t.etl"), beside.add(1900 * MS, note("A")).write(folder / "u.etl")
    etwctl("dump", *paths, "-o", folder / "both.etwd")
    (whole,) = figures.whole(folder).traces
    for files in paths, [folder / "both.etwd"]:
        assert percents_of_report(*files) == pytest.approx(percents_of_stats(*files))
        assert percents_of_report(*files)["t.etl", GAME] == pytest.approx(whole.percent(GAME))


def test_a_cut_recording_takes_nothing_from_the_trace_beside_it(folder):
    other = scheduled()
    other.boot_time -= DAY
    etwctl("dump", other.write(folder / "other.etl"), "-o", folder / "other.etwd")
    data = (folder / "other.etwd").read_bytes()
    (folder / "other.etwd").write_bytes(data[: blocks(data)[2].end + 50])
    whole = figures.whole(folder)
    for percents in percents_of_report, percents_of_stats:
        got = percents(*whole.paths, folder / "other.etwd")
        assert got["whole.etl", GAME] == pytest.approx(whole.traces[0].percent(GAME))
        assert got["other.etl", GAME] == pytest.approx(70, abs=2)


def test_the_time_of_a_rotated_file_that_is_left_out_is_in_no_period(serve, folder):
    replay = {"file": str(scheduled().write(folder / "t.etl")), "repeat": "forever"}
    output = {"folder": "out", "rotate": {"every": "300ms"}}
    daemon = serve(
        {
            "sessions": {
                "s": {"replay": replay | {"speed": 1}, "latency": "5ms", "outputs": [output]}
            }
        }
    )
    wait_for(lambda: len(list(folder.glob("out/*.etwd"))) >= 4, "three whole files")
    daemon.stop()
    first, _, third, *_ = sorted(folder.glob("out/*.etwd"))
    game = next(row for row in report(first, third)["cpu"]["rows"] if row["pid"] == GAME)
    # Each of the files' four edges may cut a turn of 6 ms.
    assert game["cpu_percent"] == pytest.approx(70, abs=100 * 4 * 6e6 / game["period_ns"])


def test_stats_says_when_it_averages_separate_traces(folder):
    case = figures.mixed(folder)
    done = etwctl("stats", *case.paths, "--by=pid", "--value=cpu_percent", "--format=json")
    rows = {r["by"]["pid"]: r["values"] for r in map(json.loads, done.stdout.splitlines())}
    assert rows[GAME]["cpu_percent"] == pytest.approx(70)
    assert rows[EDITOR]["cpu_percent"] == pytest.approx(100 * (400 + 700) / (2000 + 999))
    assert "group by 'file'" in done.stderr
    assert not etwctl("stats", *case.paths, "--by=file", "--value=cpu_percent").stderr


@pytest.mark.parametrize("has_switches", [True, False], ids=["switches", "samples"])
def test_top_gives_shares_of_one_processor_too(serve, folder, has_switches):
    path = scheduled(has_switches=has_switches).write(folder / "t.etl")
    replay = {"file": str(path), "speed": 1, "repeat": "forever"}
    daemon = serve({"sessions": {"s": {"replay": replay, "latency": "5ms"}}})
    top = daemon.spawn(ETWCTL, "top", "-n", 200, "--interval=300ms", "--format=json")
    frames = (frame["cpu"] for frame in map(json.loads, top.stdout) if "cpu" in frame)
    cpu = next(cpu for cpu in frames if cpu["period_ns"] > 250e6)
    assert cpu["rows"][0]["pid"] == GAME
    assert cpu["rows"][0]["cpu_percent"] == pytest.approx(70, abs=4)


def test_the_span_is_that_of_the_events(folder):
    hours = 8 * 3_600_000 * MS
    trace = Trace().add(hours, note("First")).add(hours + 4200 * MS, note("Last"))
    path = trace.write(folder / "t.etl")
    for command in "report", "info":
        got = json.loads(etwctl(command, path, "--format=json").stdout)
        assert (got["span_ns"], got["from"]) == (4_200_000_000, "2026-03-01T17:30:00.000000000Z")
        assert " 4.2s, from 2026-03-01" in etwctl(command, path).stdout


def test_machines_are_apart_and_each_row_names_its_file(folder):
    paths = []
    for name, later in ("a.etl", 0), ("b.etl", DAY), ("c.etl", DAY + 60_000 * MS):
        trace = scheduled(length_ms=100, later=later).add(5 * MS, ev.disk_read(104, 0x50))
        trace.boot_time -= later % DAY  # the last two are of one boot
        paths.append(trace.write(folder / name))
    got = report(*paths)
    first, second = got["machines"]
    assert (first["traces"], second["traces"]) == (["a.etl"], ["b.etl", "c.etl"])
    assert [one["span_ns"] for one in (first, second, got)] == [10**8, 2 * 10**8, 3 * 10**8]
    assert [one["functions"]["samples"] for one in (first, second)] == [100, 200]
    assert "busy_percent" not in got["cpu"]
    for section in "cpu", "disk_io", "processes", "waits":
        assert {row["file"] for row in first[section]["rows"]} == {"a.etl"}
        assert {row["file"] for row in second[section]["rows"]} == {"b.etl", "c.etl"}
    text = etwctl("report", *paths).stdout
    assert "Machine 2 of 2: b.etl, c.etl" in text and "in 200ms, in 2 parts" in text
    assert re.search(r"2026-03-02T09:31:00.005Z .* Read .* game.exe in c.etl", text)


@pytest.mark.release_only
def test_real_traces_together_have_the_figures_that_each_has_alone(corpus, folder):
    names = ["win7-x64-kernel-cswitch.etl", "win8-x64-kernel-clr32-compressed.etl"]
    paths = [corpus / "etl" / name for name in names]
    alone = percents_of_report(paths[0]) | percents_of_report(paths[1])
    assert len(alone) > 70
    check_percents(alone, *paths)
    (folder / "cut.etl").write_bytes(paths[0].read_bytes()[:15_000_000])
    assert percents_of_stats(folder / "cut.etl") == pytest.approx(
        percents_of_report(folder / "cut.etl")
    )


@pytest.mark.release_only
def test_a_real_programs_time_survives_a_filter(corpus, folder):
    path = corpus / "etl/win7-x64-kernel-cswitch.etl"
    etwctl("dump", path, "--where", 'process == "POWERPNT.EXE"', "-o", folder / "p.etwd")
    (row,) = report(folder / "p.etwd")["cpu"]["rows"]
    assert not row["cpu_ns"] and row["estimated_ns"] == pytest.approx(8.75e9, rel=0.005)
