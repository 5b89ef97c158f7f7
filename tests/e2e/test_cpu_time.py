"""The report, the dashboard and the Perfetto export give each process the same CPU time."""

import json
from collections import Counter

import pytest
from support import etl_events as ev
from support.dashboard import dashboard
from support.etl import START_TIME, Trace
from support.figures import MS
from support.harness import dump, etwctl, json_lines
from support.perfetto import Export
from support.sample_trace import sample_trace, write_sample
from support.slow_programs import programs
from support.users import on_demand

UNKNOWN_PID = 2**32 - 1
UNKNOWN = "CPU time cannot be known"


def ask_all(path, folder):
    report = json.loads(etwctl("report", path, "--format", "json").stdout)["cpu"]
    with dashboard(path) as site:
        page = {**site.cpu(), **site.poll()}
    scheduling = ("--event", "Thread/*", "--event", "Process/*")  # the rest is slow to parse here
    etwctl("dump", path, *scheduling, "-o", folder / "out.pftrace")
    return report, page, Export(folder / "out.pftrace")


def by_pid(rows, key):
    totals = Counter()
    for row in rows:
        totals[row.get("pid", UNKNOWN_PID)] += row[key]
    return +totals


def check_agreement(path, folder, has_gap=False):
    """Returns the time of each pid. Perfetto also draws the slices that are in a gap."""
    report, page, export = ask_all(path, folder)
    assert report["switches_are_reliable"] and "timeline" in page
    assert not any(UNKNOWN in str(track) for track in export.tracks.values())
    expected = by_pid(report["rows"], "cpu_ns")
    assert len(expected) >= 4 and (
        export.cpu_ns > expected if has_gap else export.cpu_ns == expected
    )
    assert by_pid(page["processes"]["rows"], "cpu_ns") == expected
    assert sum(map(sum, [*page["chart"]["processes"], page["chart"]["others"]])) == expected.total()
    return expected


def test_a_whole_trace(whole, folder):
    running, ticks = {}, Counter()
    for event in dump(whole, "--event", "Thread/CSwitch"):
        if (last := running.get(event["cpu"])) and last["tid"]:
            ticks[last.get("pid", UNKNOWN_PID)] += event["ticks"] - last["ticks"]
        running[event["cpu"]] = event
    (file,) = json.loads(etwctl("info", whole, "--format", "json").stdout)["files"]
    expected = {pid: count * 1e9 / file["clock_frequency"] for pid, count in ticks.items()}
    assert check_agreement(whole, folder) == pytest.approx(expected, rel=1e-4, abs=10)


def test_a_trace_that_was_cut(whole, folder):
    data = whole.read_bytes()
    (folder / "cut.etl").write_bytes(data[: len(data) * 3 // 5])
    check_agreement(folder / "cut.etl", folder, has_gap=True)


def test_a_trace_with_a_hole(whole, folder):
    data = bytearray(whole.read_bytes())
    middle = len(data) // 2 // 65536 * 65536
    data[middle : middle + 65536] = bytes(65536)
    (folder / "hole.etl").write_bytes(data)
    check_agreement(folder / "hole.etl", folder, has_gap=True)


def test_a_filter_that_keeps_every_switch(whole, folder):
    etwctl("dump", whole, "--where", 'event != "Thread/ReadyThread"', "-o", folder / "some.etwd")
    check_agreement(folder / "some.etwd", folder)


@pytest.mark.parametrize("where", ["pid != 0", "cpu == 1"])
def test_a_filter_that_drops_switches(whole, folder, where):
    etwctl("dump", whole, "--where", where, "-o", folder / "some.etwd")
    report, page, export = ask_all(folder / "some.etwd", folder)
    assert not report["switches_are_reliable"] and report["source"] != "switches"
    assert not any(row.get("cpu_ns") for row in report["rows"])
    assert "timeline" not in page and UNKNOWN in str(page["missing"])
    assert any(UNKNOWN in str(track) for track in export.tracks.values())
    assert UNKNOWN in etwctl("report", folder / "some.etwd").stdout


def test_a_whole_trace_does_not_cover_for_a_filtered_one(folder):
    other = sample_trace(5)
    other.boot_time -= 10**12
    etwctl(
        "dump",
        write_sample(folder / "a.etl", 0.1),
        "--where",
        "pid == 4200",
        "-o",
        folder / "a.etwd",
    )
    etwctl("dump", folder / "a.etwd", other.write(folder / "b.etl"), "-o", folder / "both.etwd")
    report, page, export = ask_all(folder / "both.etwd", folder)
    assert report["unmatched_switches"] * 100 < report["switches"]
    assert not report["switches_are_reliable"] and UNKNOWN in str(page["missing"])
    assert any(UNKNOWN in str(track) for track in export.tracks.values())


def test_a_slice_across_a_lost_buffer_is_charged_to_nobody(folder):
    """Thread 104 comes before the lost buffer and leaves after it, but ran for 1 tick in 100."""
    trace = Trace(processors=1, buffer_size=8192)
    trace.add(1, ev.process_start(100, "game.exe"), ev.thread_start(100, 104))
    for number in range(1, 601):
        trace.add(100 * number, ev.cswitch(0, 104))
        if number % 50 == 0:
            trace.flush(100 * number)
        trace.add(100 * number + 1, ev.cswitch(104, 0))
    buffers = trace.buffers()
    buffers[6] = bytes(72) + buffers[6][72:]
    (folder / "t.etl").write_bytes(b"".join(buffers))
    report, page, export = ask_all(folder / "t.etl", folder)
    (row,) = report["rows"]
    assert row["cpu_ns"] == 500 * 100  # the gap lasts until the next buffer's end
    assert page["processes"]["rows"][0]["cpu_ns"] == row["cpu_ns"]
    assert 540 * 100 < export.cpu_ns[100] <= 550 * 100


def test_a_trace_beside_its_own_recording_is_listed_twice_and_not_doubled(folder):
    def game(*paths):
        report = json.loads(etwctl("report", *paths, "--format", "json").stdout)
        return [row["cpu_ns"] for row in report["cpu"]["rows"] if row["process"] == "game.exe"]

    etwctl("dump", path := write_sample(folder / "t.etl", 0.2), "-o", folder / "t.etwd")
    assert game(path, folder / "t.etwd") == 2 * game(path) != []


def test_samples_without_idle_ones_give_no_share_of_the_machine(folder):
    path = write_sample(folder / "t.etl", 0.2)
    etwctl("dump", path, "--event", "PerfInfo/*", "-o", folder / "t.etwd")
    text = etwctl("report", folder / "t.etwd").stdout
    assert "from samples" in text and "busy" not in text


def brief_game(folder, name="t.etl", **options):
    """A second of samples, in which game.exe runs from 400 to 500 ms and from 700 to 800 ms."""
    trace = programs("game.exe", "other.exe", **options)
    for ms in range(1, 1001):
        trace.add(ms * MS, ev.sample(104 if ms // 100 in (4, 7) else 204, 0x1000))
    return trace.write(folder / name)


def game_shares(*arguments):
    query = "--by", "process", "--value", "cpu_percent", "--format", "json"
    result = etwctl("stats", *arguments, *query, "--where", 'process == "game.exe"')
    shares = [row["values"]["cpu_percent"] for row in json_lines(result.stdout)]
    return [round(share) for share in shares if share is not None], result.stderr


@pytest.mark.parametrize("suffix", ["etl", "etwd"])
def test_a_file_of_one_process_has_a_share_only_where_its_period_is_known(folder, suffix):
    whole, path = brief_game(folder), folder / f"game.{suffix}"
    etwctl("dump", whole, "--where", 'process == "game.exe"', "-o", path)
    assert game_shares(whole)[0] == [20]
    with dashboard(path) as site:
        for start, end, expected in [
            (None, None, None),
            (300, 750, None),
            (450, 900, None),
            (450, 750, 33),
        ]:
            ends = {"from": start, "until": end}
            part = {name: f"2026-03-01T09:30:00.{ms}Z" for name, ms in ends.items() if ms}
            options = [word for name, time in part.items() for word in (f"--{name}", time)]
            report = json.loads(etwctl("report", path, *options, "--format", "json").stdout)
            for [row] in report["cpu"]["rows"], site.cpu(**part)["processes"]["rows"]:
                assert row["estimated_ns"] == row["samples"] * 1_000_000
                assert row.get("cpu_percent") == pytest.approx(expected, abs=0.5)
            shares, said = game_shares(path, *options)
            assert shares == ([expected] if expected else [])
            assert ("only some processes" in said) == (not expected)
    assert "only some processes" in etwctl("report", path).stdout
    assert "game.exe" in etwctl("stats", path, "--by", "process", "--value", "cpu_percent").stdout


def test_a_replay_of_one_process_has_no_share_of_its_whole_run(serve, folder):
    etwctl("dump", brief_game(folder), "--where", "pid == 100", "-o", path := folder / "game.etl")
    daemon = serve({"sessions": {"s": on_demand(path)}})
    query = "--session", "s", "--by", "pid", "--value", "cpu_percent", "--format", "json"
    result = daemon.ctl("stats", *query)
    assert json_lines(result.stdout)[-1]["values"]["cpu_percent"] is None
    assert "only some processes" in result.stderr


def test_one_cut_gives_no_period_to_the_process_of_another(folder):
    whole, game, other = brief_game(folder), folder / "game.etl", folder / "other.etl"
    etwctl("dump", whole, "--where", "pid == 100", "--until", "600ms", "-o", game)
    etwctl("dump", whole, "--where", "pid == 200", "-o", other)
    etwctl("dump", game, other, "-o", joined := folder / "joined.etl")
    window = "--from", "2026-03-01T09:30:00.350Z", "--until", "2026-03-01T09:30:00.850Z"
    assert game_shares(whole, *window)[0] == [40]
    assert game_shares(game, other, *window)[0] == game_shares(joined, *window)[0] == []


def test_a_window_that_a_file_of_one_process_only_partly_fills_has_no_share(folder):
    paths = [folder / "a.etwd", folder / "b.etwd"]
    for index, path in enumerate(paths):
        whole = brief_game(folder, f"{index}.etl", boot_time=START_TIME - (index + 1) * 10**13)
        etwctl("dump", whole, "--where", 'process == "game.exe"', "-o", path)
    for files in paths[:1], paths:
        assert game_shares(*files, "--every", "200ms")[0] == [50]
