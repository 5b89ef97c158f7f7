"""`etwctl dump -o FILE.etl`, on generated traces."""

import json
import random
import re
import signal
import subprocess
from collections import Counter

import pytest
from support import clr_events, etl, etl_structure
from support import etl_events as events
from support.cuts import assert_same_events, cpu_ms, cut, event_lines, info, missing_kinds
from support.etl import Trace, utf16
from support.figures import GAME, GAMING, scheduled, time_by_pid
from support.harness import dump, etwctl, json_lines, wait_for
from support.paths import ETWCTL, program
from support.sample_trace import sample_trace, write_large, write_sample

MS = 10_000  # ticks
WINDOW = ["--from", "2026-03-01T09:30:00.100Z", "--until", "2026-03-01T09:30:00.200Z"]


def mark(pid=100, **fields):
    return events.tracelogging("P", "Mark", fields, pid=pid, tid=pid + 4)


def two_programs(**options):
    trace = Trace(**options)
    for pid, name in [(100, "game.exe"), (200, "secret.exe")]:
        trace.add(1, events.process_start(pid, name, command_line=f"{name} --key={pid}"))
        trace.add(2, events.thread_start(pid, pid + 4, "Main"))
        trace.add(3, events.image_load(pid, rf"\Device\Disk\{name}", 0x400000, 0x1000))
    return trace


def names(path):
    return [line["event"] for line in dump(path) if "event" in line]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.etl"


@pytest.mark.parametrize("pointer_size", [4, 8])
@pytest.mark.parametrize("clock", [etl.COUNTER, etl.SYSTEM_TIME, etl.CYCLES])
@pytest.mark.parametrize("compressed", [False, True])
def test_records_keep_their_bytes_processors_and_clock(
    tmp_path, out, pointer_size, clock, compressed
):
    start = etl.START_TIME if clock == etl.SYSTEM_TIME else 12345
    trace = Trace(pointer_size=pointer_size, clock=clock, frequency=3_579_545, start_ticks=start)
    trace.compressed = compressed
    provider, size = events.provider_guid("P"), {"pointer_size": pointer_size}
    kinds = [
        *(
            etl.kernel(0x7F, 1, 2, b"odd", header=h, **size)
            for h in ("system", "compact", "perfinfo")
        ),
        etl.kernel(0x7F, 1, 2, b"x", counters=[1, 2], pebs_index=3, **size),
        *(etl.classic(provider, 1, 2, b"12345", header=h, **size) for h in ("full", "instance")),
        etl.event(provider, 7, b"abc", extended=[(1, bytes(range(16))), (99, b"?")], **size),
        etl.event(provider, 8, random.Random(1).randbytes(50_000), **size),
    ]
    added = [(start + 1000 * n, n % 4, record) for n, record in enumerate(kinds * 3, 1)]
    for ticks, cpu, record in added:
        trace.add(ticks, record, cpu=cpu)
    source = trace.write(tmp_path / "t.etl")
    for options in ([], ["--from", "0s"]):
        cut(out, source, *options)
        stored = etl_structure.check(out).records[1:]
        assert Counter((r.ticks, r.cpu, etl.padded(r.data)) for r in stored) == Counter(
            (ticks, cpu, record.at(ticks)) for ticks, cpu, record in added
        )
        assert dump(out)[1:] == dump(source)[1:]


def test_an_event_of_a_random_window_is_as_in_the_whole_trace(tmp_path, out):
    source, pick = write_sample(tmp_path / "t.etl", 1), random.Random(1)
    for choice in [[], ["--event", "*Sample*"], ["--where", 'process == "compiler.exe"']] * 4:
        times = sorted(f"2026-03-01T09:30:00.{ms:03}Z" for ms in pick.sample(range(1000), 2))
        options = ["--from", times[0], "--until", times[1], *choice]
        cut(out, source, *options)
        assert_same_events(event_lines(out, *options), event_lines(source, *options), options)


def test_what_existed_becomes_a_rundown_and_what_had_ended_is_left_out(tmp_path, out):
    trace = two_programs().add(50 * MS, events.thread_end(200, 204))
    trace.add(50 * MS, events.process_end(200, "secret.exe"))
    trace.add(150 * MS, mark()).add(250 * MS, events.process_start(300, "later.exe"))
    said = cut(out, trace.write(tmp_path / "t.etl"), *WINDOW)
    assert names(out) == [
        "Header/LogFile",
        "Process/DCStart",
        "Thread/DCStart",
        "Image/DCStart",
        "Mark",
    ]
    assert dump(out)[1]["fields"]["CommandLine"] == "game.exe --key=100"
    assert "has 1 event, and 3 more to make it readable" in said
    assert "1  for processes, with their command lines" in said
    etl_structure.check(out)
    facts = info(out)["files"][0]
    assert "2026-03-01T09:30:00.0999" <= facts["start"] <= "2026-03-01T09:30:00.1"
    assert facts["end"] == "2026-03-01T09:30:00.200000000Z"


def test_a_filter_keeps_nothing_of_other_processes_and_not_its_own_text(tmp_path, out):
    trace = two_programs().add(4, events.file_name(0x50, r"\secret.txt"))
    trace.add(5, events.file_name(0x60, r"\level.pak"))
    trace.add(10, events.disk_read(104, 0x60), events.disk_read(204, 0x50), mark(200))
    cut(out, trace.write(tmp_path / "t.etl"), "--where", 'process != "secret.exe" and pid > 0')
    assert b"secret" not in out.read_bytes() and utf16("secret")[:-2] not in out.read_bytes()
    (read,) = dump(out, "--event", "DiskIo/Read")
    assert (read["process"], read["path"]) == ("game.exe", r"\level.pak")
    assert missing_kinds(out) == ["filtered"]


def test_a_closing_rundown_still_names_what_the_window_has(tmp_path, out):
    trace = Trace().add(150 * MS, events.sample(104, 0x400010))
    trace.add(160 * MS, events.disk_read(104, 0x60))
    trace.add(150 * MS + 1, events.stack(150 * MS, 100, 104, [0x400010, 0x900008]))
    trace.add(900 * MS, events.process_closing_rundown(100, "game.exe"))
    trace.add(900 * MS, events.thread_closing_rundown(100, 104))
    trace.add(900 * MS, events.image_closing_rundown(100, r"\game.exe", 0x400000, 0x1000))
    trace.add(901 * MS, events.file_name(0x60, r"\level.pak", opcode=36))
    trace.add(902 * MS, clr_events.method("dc_end", 100, "Game.World.Update", 0x900000, 0x100))
    cut(out, trace.write(tmp_path / "t.etl"), *WINDOW, "--event", "*Sample*", "--event", "DiskIo/*")
    sample, read = dump(out, "--event", "*Sample*", "--event", "DiskIo/*")
    assert sample["process"] == "game.exe" and read["path"] == r"\level.pak"
    assert sample["stack"][0] == "game.exe+0x10"
    assert sample["frames"][1]["function"] == "Game.World.Update"
    assert info(out)["files"][0]["end"] < "2026-03-01T09:30:00.201"


def test_a_request_keeps_its_start_and_so_its_duration(tmp_path, out):
    trace = two_programs().add(4, events.file_name(0x60, r"\level.pak"))
    trace.add(70 * MS, events.file_read(1, 0x60, 100)).add(71 * MS, events.file_read(2, 0x60, 100))
    trace.add(72 * MS, events.operation_end(2)).add(150 * MS, events.operation_end(1))
    said = cut(out, trace.add(300 * MS, mark()).write(tmp_path / "t.etl"), *WINDOW)
    (end,) = dump(out, "--event", "FileIo/OperationEnd")
    assert (end["duration_ns"], end["path"]) == (80_000_000, r"\level.pak")
    assert "It starts 30ms before the window" in said
    etl_structure.check(out)


def test_compact_switches_are_cut_to_the_window(tmp_path, out):
    trace = two_programs()
    threads = [(104, 8), (204, 8)]
    for base in range(10 * MS, 300 * MS, 40 * MS):
        packets = [events.full_packet(10 * MS, n % 2, 6, 8, 0) for n in range(4)]
        trace.add(base + 40 * MS, events.switch_batch(base, threads, packets), cpu=1)
    source = trace.write(tmp_path / "t.etl")
    cut(out, source, *WINDOW)
    expected = event_lines(source, *WINDOW)
    assert len(expected) == 10
    assert_same_events(event_lines(out, *WINDOW), expected)
    ticks = [e["ticks"] for e in dump(out, "--event", "Thread/CSwitch")]
    assert (len(ticks), ticks[0], ticks[-1]) == (12, 100 * MS - 1, 200 * MS)  # and one at each edge
    assert "5  for other context switches, which were logged in batches" in cut(
        out, source, *WINDOW, "--event", "Thread/CSwitch", "--where", "pid == 100"
    )
    cut(out, source, "--event", "Process/*")
    assert "Thread/CSwitch" not in names(out)


@pytest.mark.parametrize("compact", [False, True])
def test_a_thread_that_runs_across_the_windows_edges_has_its_time(tmp_path, out, compact):
    trace = two_programs()
    # game.exe runs right through the window. secret.exe runs for its first 30 ms and its last 10.
    for cpu, tid, times in [(0, 104, [10, 900]), (1, 204, [20, 130, 190, 800])]:
        for number, (last, ms) in enumerate(zip([5, *times], times)):
            old, new = (tid, 0) if number % 2 else (0, tid)
            packet = events.full_packet((ms - last) * MS, 0, 6, 8, 0)
            packet = packet if old else events.idle_packet((ms - last) * MS)
            batch = events.switch_batch(last * MS, [(tid, 8)], [packet])
            trace.add(ms * MS, batch if compact else events.cswitch(old, new), cpu=cpu)
    cut(out, trace.write(tmp_path / "t.etl"), *WINDOW)
    assert cpu_ms(out) == {"game.exe": 100, "secret.exe": 40}
    etl_structure.check(out)


@pytest.mark.parametrize("compact", [False, True])
def test_a_thread_that_was_preempted_before_the_window_is_not_ready_in_it(tmp_path, out, compact):
    trace = two_programs()
    # game.exe is preempted at 20 ms on one processor, and goes to sleep at 40 ms on the other.
    for cpu, switches in [
        (0, [(10, 0, 104), (20, 104, 204), (150, 204, 104), (160, 104, 0), (900, 0, 204)]),
        (1, [(30, 0, 104), (40, 104, 0), (50, 0, 208), (60, 208, 0), (190, 0, 104), (950, 104, 0)]),
    ]:
        for ms, old, new in switches:
            state, code = (1, 40) if ms == 20 else (events.WAITING, 6)
            packet = events.full_packet(MS, 0, code, 8, 0) if old else events.idle_packet(MS)
            batch = events.switch_batch((ms - 1) * MS, [(old, 8)], [packet])
            switch = events.cswitch(old, new, old_state=state)
            trace.add(ms * MS, batch if compact else switch, cpu=cpu)
    cut(out, trace.write(tmp_path / "t.etl"), *WINDOW)
    waits = json.loads(etwctl("report", out, "--format", "json").stdout)["waits"]
    (game,) = (row for row in waits["rows"] if row["tid"] == 104)
    assert (game["waits"], game["blocked_ns"], game["ready_ns"]) == (1, 30_000_000, 0)
    assert waits["unknown_waits"] == 0


def test_an_earlier_process_with_the_same_pid_is_left_out(tmp_path, out):
    trace = two_programs().add(
        5, events.thread_end(200, 204), events.process_end(200, "secret.exe")
    )
    trace.add(
        150 * MS, events.process_start(200, "tool.exe"), events.thread_start(200, 204), mark(200)
    )
    source = trace.add(160 * MS, events.cswitch(104, 204)).write(tmp_path / "t.etl")
    for window in ([], WINDOW[:2]):
        said = cut(out, source, "--where", 'process == "tool.exe"', *window)
        assert b"secret" not in out.read_bytes() and utf16("secret")[:-2] not in out.read_bytes()
        assert "with their command lines and users: game.exe\n" in said


def test_the_time_between_joined_files_is_a_gap(tmp_path, out):
    source = write_sample(tmp_path / "t.etl", 0.5)
    cut(first := tmp_path / "1.etl", source, *WINDOW)
    cut(second := tmp_path / "2.etl", source, "--from", "2026-03-01T09:30:00.400Z")
    cut(out, first, second)
    (gap,) = info(out)["missing"]["gaps"]["rows"]
    assert (gap["from"][17:22], round(float(gap["until"][17:-1]), 2)) in [
        ("00.19", 0.4),
        ("00.20", 0.4),
    ]


def at(ms):
    return f"2026-03-01T09:30:{ms / 1000:06.3f}Z"


def seconds(time):
    return float(time[17:23])


def cpu_by_window(*arguments):
    query = ["--value", "cpu_percent", "--every", "100ms", "--format", "json"]
    return json_lines(etwctl("stats", *arguments, *query).stdout)


@pytest.mark.parametrize("has_other_session", [False, True])
def test_parts_opened_together_have_a_gap_between_them_and_true_figures(
    tmp_path, has_other_session
):
    source = scheduled(length_ms=1000).write(tmp_path / "t.etl")
    cut(first := tmp_path / "1.etl", source, "--until", at(300))
    cut(second := tmp_path / "2.etl", source, "--from", at(700))
    other = Trace(session="other").add(5, mark()).add(1000 * MS, mark())
    files = [second, first, *([other.write(tmp_path / "o.etl")] * has_other_session)]
    report = json.loads(etwctl("report", *files, "--format", "json").stdout)
    (gap,) = report["missing"]["gaps"]["rows"]
    assert (gap["from"][:23], gap["until"][:23]) == (at(300)[:23], at(700)[:23])
    (row,) = [row for row in report["cpu"]["rows"] if row["pid"] == GAME]
    expected_ns = time_by_pid(GAMING, 300)[GAME] + time_by_pid(GAMING, 1000, 700)[GAME]
    assert row["cpu_ns"] == pytest.approx(expected_ns, rel=0.001)
    assert row["cpu_percent"] == pytest.approx(expected_ns / 600e6 * 100, rel=0.001)
    assert (row["file"], row["in_more_files"]) == ("1.etl", True)
    assert "game.exe in 1.etl and more" in etwctl("report", *files).stdout
    between = [
        row for row in cpu_by_window(*files) if row["from"][:21] in (at(400)[:21], at(500)[:21])
    ]
    assert [(row["values"], row["incomplete"]) for row in between] == [
        ({"cpu_percent": None}, True)
    ] * 2


def test_the_edges_of_distant_cuts_give_no_figure_to_the_windows_beyond(tmp_path):
    source = scheduled(length_ms=11_000).write(tmp_path / "t.etl")
    cut(first := tmp_path / "1.etl", source, "--until", at(200))
    cut(second := tmp_path / "2.etl", source, "--from", at(10_800))
    whole = {row["from"]: row["values"]["cpu_percent"] for row in cpu_by_window(source)}
    given = {row["from"]: row["values"]["cpu_percent"] for row in cpu_by_window(first, second)}
    given = {start: percent for start, percent in given.items() if percent is not None}
    assert [start[17:21] for start in given] == ["00.0", "00.1", "10.8", "10.9"]
    assert given == pytest.approx({start: whole[start] for start in given}, rel=0.01)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["--until", at(300)], ["--from", at(200)], []),
        (["--event", "DiskIo/*"], ["--event", "DiskIo/Read"], ["--event", "DiskIo/*"]),
        (["--event", "Process/*"], [], []),
    ],
    ids=["windows", "filters", "whole"],
)
def test_a_join_keeps_shared_events_once(tmp_path, out, first, second, expected):
    def counts(path, *options):
        events = [line["event"] for line in dump(path, *options) if "event" in line]
        return Counter(name for name in events if not re.search("DC|Rundown|^Header|Name$", name))

    source = write_sample(tmp_path / "t.etl", 0.5)
    cut(tmp_path / "1.etl", source, *first)
    cut(tmp_path / "2.etl", source, *second)
    assert "are kept once" in cut(out, tmp_path / "1.etl", tmp_path / "2.etl")
    assert counts(out, *expected) == counts(source, *expected) != {}
    assert not info(out)["gaps"] and (expected or cpu_ms(out) == cpu_ms(source))
    etl_structure.check(out)


def taking_turns(path, is_compact):
    """For 30 s, game.exe runs for 30 ms and secret.exe for 10. Returns the file."""
    trace = two_programs(processors=2)
    for start in range(0, 30_000, 200):
        if is_compact:
            turns = [events.full_packet(ms * MS, n, 6, 8, 0) for n, ms in [(0, 30), (1, 10)] * 5]
            batch = events.switch_batch((start + 5) * MS, [(104, 8), (204, 8)], turns)
            trace.add((start + 205) * MS, batch, cpu=1)
        for ms in range(start, start + 200, 40) if not is_compact else ():
            trace.add((ms + 35) * MS, events.cswitch(104, 204))
            trace.add((ms + 45) * MS, events.cswitch(204, 104))
    return trace.write(path)


@pytest.mark.parametrize("is_compact", [False, True], ids=["plain", "compact"])
@pytest.mark.parametrize("pause_ms", [0, 20, 2000, 20_000])
def test_two_cuts_have_their_own_cpu_time_whether_joined_or_not(
    tmp_path, out, is_compact, pause_ms
):
    source = taking_turns(tmp_path / "t.etl", is_compact)
    files = [tmp_path / "1.etl", tmp_path / "2.etl"]
    for path, start in zip(files, (1000, 2000 + pause_ms)):
        cut(path, source, "--from", at(start), "--until", at(start + 1000))
    cut(out, *files)
    for paths in files, [out]:
        report = json.loads(etwctl("report", *paths, "--format", "json").stdout)
        gaps = [(gap["from"][:23], gap["until"][:23]) for gap in report["missing"]["gaps"]["rows"]]
        assert [seconds(start) for gap in gaps for start in gap] == pytest.approx(
            [2, 2 + pause_ms / 1000] if pause_ms else [], abs=0.04 if is_compact else 0.002
        )
        rows = {row["process"]: row for row in report["cpu"]["rows"]}
        assert rows["game.exe"]["cpu_ns"] == pytest.approx(1.5e9, rel=0.02 if is_compact else 0.001)
        assert rows["secret.exe"]["cpu_percent"] == pytest.approx(25, rel=0.03)
        assert "switches" not in [item["kind"] for item in report["missing"]["items"]]


@pytest.mark.parametrize("is_compact", [False, True], ids=["plain", "compact"])
def test_a_cut_that_begins_in_a_gap_has_shares_of_the_rest(tmp_path, out, is_compact):
    source = taking_turns(tmp_path / "t.etl", is_compact)
    cut(first := tmp_path / "1.etl", source, "--until", at(1000))
    cut(second := tmp_path / "2.etl", source, "--from", at(5000))
    cut(out, first, second, "--from", at(3000), "--until", at(7000))
    rows = json.loads(etwctl("report", out, "--format", "json").stdout)["cpu"]["rows"]
    assert [row["cpu_percent"] for row in rows] == pytest.approx([75, 25], rel=0.03)


def test_overlapping_compact_switches_are_not_joined(tmp_path, out):
    source = taking_turns(tmp_path / "t.etl", is_compact=True)
    cut(later := tmp_path / "1.etl", source, "--from", at(200))
    said = etwctl("dump", source, later, "-o", out, status=1).stderr
    assert f"both have compact context switches from {at(200)[:23]}" in said and not out.exists()


def test_a_cuts_last_threads_do_not_run_on_beside_a_longer_file(tmp_path, out):
    source = taking_turns(tmp_path / "t.etl", is_compact=False)
    cut(part := tmp_path / "1.etl", source, "--from", at(1000), "--until", at(2000))
    other = Trace(session="other").add(5, mark()).add(9000 * MS, mark()).write(tmp_path / "o.etl")
    cut(out, part, other)
    for paths in [part, other], [out]:
        rows = json.loads(etwctl("report", *paths, "--format", "json").stdout)["cpu"]["rows"]
        assert [round(row["cpu_ns"] / 1e6) for row in rows] == [750, 250]
        assert not [
            r
            for r in cpu_by_window(*paths)
            if seconds(r["from"]) > 2 and r["values"]["cpu_percent"]
        ]


def test_a_pid_that_is_reused_between_two_cuts_has_both_names(tmp_path):
    trace = two_programs().add(100 * MS, mark(200))
    trace.add(9000 * MS, events.thread_end(200, 204), events.process_end(200, "secret.exe"))
    trace.add(9001 * MS, events.process_start(200, "tool.exe"), events.thread_start(200, 204))
    source = trace.add(20_100 * MS, mark(200)).write(tmp_path / "t.etl")
    cut(first := tmp_path / "1.etl", source, "--until", at(200))
    cut(second := tmp_path / "2.etl", source, "--from", at(20_000))
    marks = dump(first, second, "--event", "Mark")
    assert [e.get("process", "a gap") for e in marks] == ["secret.exe", "a gap", "tool.exe"]


def test_a_processor_whose_records_are_cut_off_is_not_taken_to_be_busy(tmp_path):
    trace = (
        two_programs(processors=3).add(10 * MS, events.cswitch(0, 104), cpu=1).flush(11 * MS, cpu=1)
    )
    trace.add(10 * MS, events.cswitch(0, 0)).add(950 * MS, events.cswitch(0, 0)).flush(951 * MS)
    buffers = trace.add(2000 * MS, mark(), cpu=2).buffers()
    (source := tmp_path / "t.etl").write_bytes(b"".join(buffers[:-1]))
    later = [row for row in cpu_by_window(source) if seconds(row["from"]) >= 0.1]
    assert later and all(row["incomplete"] and not row["values"]["cpu_percent"] for row in later)


def test_no_time_is_charged_after_a_processors_records_end_in_an_unfinished_file(tmp_path, out):
    trace = two_programs(finished=False, processors=2).add(MS, events.cswitch(0, 104), cpu=1)
    trace.add(20 * MS, events.cswitch(104, 204), cpu=1).add(MS, events.cswitch(0, 0))
    source = trace.add(500 * MS, events.cswitch(0, 0)).write(tmp_path / "t.etl")
    cut(out, source, "--from", "1ms")
    assert cpu_ms(source) == {"game.exe": 19}
    for path in source, out:
        assert "secret.exe" not in cpu_ms(path)
        assert min(gap["from"] for gap in info(path)["missing"]["gaps"]["rows"])[:23] <= at(20)[:23]


@pytest.mark.release_only  # a sanitizer's runtime must be loaded first
@pytest.mark.parametrize("options", [[], ["--from", "1ms"]], ids=["copied", "cut"])
def test_an_interrupted_cut_says_so_and_opens(tmp_path, out, options):
    write_large(source := tmp_path / "t.etl", 4 << 20)
    (tmp_path / "hung").touch()
    env = {"LD_PRELOAD": str(program("libhung_disk.so")), "ETWD_HUNG_FOLDER": str(tmp_path)}
    command = [ETWCTL, "dump", source, *options, "-o", out]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as child:
        try:
            wait_for(out.exists, "the file")
            child.terminate()
        finally:
            (tmp_path / "hung").unlink()
        assert "interrupted; the file has only its first" in child.stderr.read()
    assert child.returncode == -signal.SIGTERM and "cut" in missing_kinds(out)


def lossy_trace(path):
    trace = Trace(events_lost=7, buffers_lost=2)
    for ms in (10, 110, 190, 290):
        trace.add(ms * MS, mark()).flush(ms * MS, flags=etl.EVENTS_LOST if ms == 190 else 0)
    return trace.write(path)


def test_loss_is_kept_where_it_was(tmp_path, out):
    source = lossy_trace(tmp_path / "t.etl")
    assert "counts 7 lost events and 2 lost buffers\n" in cut(out, source, "--event", "Mark")
    assert [e for e in dump(out) if "gap" in e] == [e for e in dump(source) if "gap" in e]
    assert "those of the whole trace" in cut(out, source, *WINDOW)
    rows = info(out)["missing"]["gaps"]
    assert not rows["lost_events"] and len(rows["rows"]) == 2


def test_a_damaged_or_unfinished_trace_stays_marked(tmp_path, out):
    buffers = sample_trace(0.5).buffers()
    buffers[3] = bytes(len(buffers[3]))
    (source := tmp_path / "damaged.etl").write_bytes(b"".join(buffers))
    assert "offset" in cut(out, source)
    assert_same_events(event_lines(out), event_lines(source))
    assert info(out)["gaps"]
    source = Trace(finished=False).add(5, mark()).write(tmp_path / "open.etl")
    cut(out, source)
    assert "gaps" in missing_kinds(out) and names(out)[-1] == "Mark"
    source.write_bytes(b"".join(sample_trace(0.5).buffers()[:3]))
    cut(out, source)
    assert "gaps" in missing_kinds(out) and etl_structure.check(out)


def test_files_of_one_boot_become_one(tmp_path, out):
    kernel = two_programs(events_lost=1).add(300 * MS, mark()).write(tmp_path / "kernel.etl")
    user = Trace(events_lost=2).add(150 * MS, mark(n=1), cpu=3).write(tmp_path / "user.etl")
    later = Trace(start_ticks=10**10, start_time=etl.START_TIME + 10**10)
    later = later.add(10**10 + 5, mark(n=2)).write(tmp_path / "later.etl")
    cut(out, later, user, kernel)
    marks = dump(out, "--event", "Mark", "--where", "fields.n > 0")
    assert [(e["time"], e["cpu"]) for e in marks if "gap" not in e] == [
        ("2026-03-01T09:30:00.150000000Z", 3),
        ("2026-03-01T09:46:40.000000500Z", 0),
    ]
    assert etl_structure.check(out).events_lost == 3
    cut(out, user, kernel, *WINDOW)
    assert dump(out, "--event", "Mark")[-1]["process"] == "game.exe"
    other = Trace(boot_time=10**17).add(5, mark()).write(tmp_path / "other.etl")
    assert "different boots" in etwctl("dump", kernel, other, "-o", out, status=1).stderr


def test_count_ends_the_window_and_a_cut_can_be_cut_again(tmp_path, out):
    source = write_sample(tmp_path / "t.etl", 0.5)
    options = ["--event", "DiskIo/*", "--count", 3]
    cut(out, source, *options)
    assert_same_events(event_lines(out, *options[:2]), event_lines(source, *options))
    cut(out, source, "--from", "2026-03-01T09:30:00.050Z")
    cut(again := tmp_path / "again.etl", out, *WINDOW)
    assert_same_events(event_lines(again, *WINDOW), event_lines(source, *WINDOW))
    (item,) = info(again)["missing"]["items"]
    assert "from 2026-03-01 09:30:00.100Z until 2026-03-01 09:30:00.200Z" in item["text"]


def test_cpu_time_is_not_given_where_a_filter_took_its_switches(tmp_path, out):
    cut(out, write_sample(tmp_path / "t.etl", 0.5), "--where", "cpu == 0")
    report = json.loads(etwctl("report", out, "--format", "json").stdout)
    assert {"filtered", "switches"} <= {item["kind"] for item in report["missing"]["items"]}


def test_what_cannot_become_an_etl_is_refused_and_nothing_is_lost(tmp_path, out):
    source = write_sample(tmp_path / "t.etl", 0.1)
    etwctl("dump", source, "-o", recording := tmp_path / "t.etwd")
    precious = write_sample(tmp_path / "precious.etl", 0.1)
    before = precious.read_bytes()
    for arguments, cause in [
        ([recording, "-o", out], "is a recording"),
        ([source, "--format", "etl"], "give -o FILE"),
        ([source, "-o", source], "would overwrite the input"),
        ([source, "-o", precious], "would overwrite an existing .etl"),
        ([source, "-o", out, "--from", "1h"], "window"),
        ([source, "-o", out, "--state"], "does not go with an .etl"),
        ([source, "-o", out, "--where", "fields.Nonsense > 1"], "Nonsense"),
        ([source, "-o", out, "--start", "A", "--stop", "B"], "does not go with an .etl"),
    ]:
        assert cause in etwctl("dump", *arguments, status=1).stderr
    assert not out.exists() and precious.read_bytes() == before
    for _ in range(2):  # a cut is replaced
        etwctl("dump", source, "--from", "10ms", "-o", out)


def test_a_full_disk_leaves_a_file_that_opens(small_disk, folder):
    write_large(source := folder / "large.etl", 4 << 20)
    target = small_disk / "out.etl"
    said = etwctl("dump", source, "--from", "0s", "-o", target, status=1).stderr
    assert "No space left" in said and "has only its first" in said
    assert info(target)["events"] > 10_000
    assert "cut" in missing_kinds(target)
