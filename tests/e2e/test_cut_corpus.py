"""Real traces, rewritten and cut as .etl."""

import json
import lzma
import os
import random
import re
from collections import Counter

import pytest
from support import etl_structure
from support.cuts import assert_same_events, cut, event_lines, info
from support.harness import etwctl
from support.paths import CORPUS

NAMES = sorted(path.name.split(".")[0] for path in (CORPUS / "etl").glob("*")) or ["none"]
MERGED = [
    "win10-x64-kernel-diaghub",
    "win11-x64-kernel-tracelogging",
    "win7-x64-kernel-clr",
    "win7-x64-kernel-cswitch",
    "win8-x64-kernel-clr32-compressed",
]
WINDOWED = [*MERGED, "win10-x64-user-diaghub", "win7-x64-kernel-network-manifest"]
SEED = 1
ROUNDS = int(os.environ.get("ETWD_CUT_ROUNDS", "1"))  # of random windows, with each filter
FILTERS = [
    [],
    ["--event", "PerfInfo/Sample*", "--event", "DiskIo/*", "--event", "FileIo/*"],
    ["--where", "cpu == 1"],
    ["--where", 'provider != "Kernel"'],
]


def real_trace(corpus, name, folder):
    path = corpus / "etl" / f"{name}.etl"
    if not path.exists():
        packed, path = path.with_suffix(".etl.xz"), folder / path.name
        path.write_bytes(lzma.decompress(packed.read_bytes()))
    return path


@pytest.mark.release_only
@pytest.mark.parametrize("name", NAMES)
def test_a_whole_trace_has_the_same_events_and_the_same_bytes(corpus, tmp_path, name):
    source, target = real_trace(corpus, name, tmp_path), tmp_path / "out.etl"
    expected, facts = event_lines(source), info(source)["files"][0]
    for options in ([], ["--from", "0s"]):  # buffer by buffer, and then record by record
        cut(target, source, *options)
        assert_same_events(event_lines(target), expected, options)
        written = info(target)["files"][0]
        for key in facts.keys() - {"path", "bytes", "end", "start"}:
            assert written[key] == facts[key], key
    if source.stat().st_size < 4 << 20:  # Python is slow
        before, after = etl_structure.read(source), etl_structure.read(target)
        assert not etl_structure.faults(after) - etl_structure.faults(before)
        assert after.beside_header >= before.beside_header
        assert Counter(after.records[1:]) == Counter(before.records[1:])


def random_windows(source, seed):
    """Each is from one event to a later one, so that a quiet trace's windows are not empty."""
    times = re.findall(r"^\d{4}-[^,]*", etwctl("dump", "--format", "csv", source).stdout, re.M)
    pick = random.Random(seed)
    while True:
        count = min(pick.choice([100, 3000, 20000]), len(times) // 2)
        first = pick.randrange(len(times) - count)
        if times[first] < times[first + count]:
            yield ["--from", times[first], "--until", times[first + count]]


@pytest.mark.parametrize("name", WINDOWED)
def test_an_event_of_a_random_window_is_as_in_the_whole_trace(corpus, tmp_path, name):
    source, target = real_trace(corpus, name, tmp_path), tmp_path / "out.etl"
    for window, choice in zip(random_windows(source, SEED), FILTERS * ROUNDS):
        options = [*window, *choice]
        cut(target, source, *options)
        expected = event_lines(source, *options)
        assert expected or choice
        assert_same_events(event_lines(target, *options), expected, options)


@pytest.mark.release_only
@pytest.mark.parametrize("name", WINDOWED)
def test_two_overlapping_cuts_join_to_the_events_of_the_whole_trace(corpus, tmp_path, name):
    def heads(lines):
        return {line.partition(',"guid"')[0] for line in lines}

    source, target = real_trace(corpus, name, tmp_path), tmp_path / "out.etl"
    first, second = tmp_path / "1.etl", tmp_path / "2.etl"
    for window, _ in zip(random_windows(source, SEED), range(ROUNDS)):
        rows = etwctl("dump", "--format", "csv", source, *window).stdout
        times = re.findall(r"^\d{4}-[^,]*", rows, re.M)
        start, end = times[len(times) // 3], times[len(times) * 2 // 3]
        cut(first, source, *window[:2], "--until", end)
        cut(second, source, "--from", start, *window[2:])
        cut(target, first, second)
        found, expected = event_lines(target, *window), event_lines(source, *window)
        # Each cut has context at its edges, and two of those are now in the middle.
        moved = heads(event_lines(first, "--from", end) + event_lines(second, "--until", start))
        # The second's rundown may come between an event and its stack.
        stackless = [line for line in expected - found if '"stack"' in line]
        assert len(expected - found) == len(stackless) <= 1 and heads(stackless) <= heads(found)
        assert heads(found - expected) <= moved | heads(stackless), window
        assert not [line for line in found - expected if "Thread/CSwitch" in line]


@pytest.mark.release_only
@pytest.mark.parametrize("name", MERGED)
def test_a_cut_has_the_structure_of_the_merged_trace(corpus, tmp_path, name):
    source, target = real_trace(corpus, name, tmp_path), tmp_path / "out.etl"
    beside_header = 0
    if name in MERGED[:3]:  # Python is too slow for the others
        whole = etl_structure.read(source)
        found, beside_header = etl_structure.faults(whole), whole.beside_header
        assert found.keys() <= {"a record is from after the end"}  # merging adds some
    for window, choice in zip(random_windows(source, SEED), FILTERS[:2]):
        cut(target, source, *window, *choice)
        written = etl_structure.read(target)
        assert written.beside_header >= beside_header
        found = etl_structure.faults(written)
        # The window can begin between an event and its stack.
        assert found.pop("a stack has no event", 0) <= written.processors and not found

    def description(path):
        kinds = re.findall(r"(?:SystemConfig|SysConfig|Header)/\w+", etwctl("info", path).stdout)
        return set(kinds)

    assert description(target) == description(source) != set()


@pytest.mark.release_only
def test_the_closing_rundown_is_not_part_of_a_short_cuts_period(corpus, tmp_path):
    source, target = real_trace(corpus, "win7-x64-kernel-cswitch", tmp_path), tmp_path / "out.etl"
    cut(target, source, "--from", "2011-08-30T04:57:03Z", "--until", "2011-08-30T04:57:03.02Z")
    cpu = json.loads(etwctl("report", target, "--format", "json").stdout)["cpu"]
    assert cpu["period_ns"] == pytest.approx(20e6, rel=0.001)


@pytest.mark.release_only
def test_no_thread_waits_longer_in_a_cut_than_in_the_whole_trace(corpus, tmp_path):
    def waits(*arguments):
        return json.loads(etwctl("report", *arguments, "--format", "json").stdout)["waits"]

    source, target = real_trace(corpus, "win7-x64-kernel-cswitch", tmp_path), tmp_path / "out.etl"
    window = "--from", "2011-08-30T04:57:03Z", "--until", "2011-08-30T04:57:05Z"
    cut(target, source, *window)
    whole = {row["tid"]: row for row in waits(source, *window, "--process", "System")["rows"]}
    part = waits(target, "--process", "System")
    assert part["unknown_waits"] == 0 and len(part["rows"]) > 5
    for row in part["rows"]:
        for key in ("ready_ns", "blocked_ns"):
            # The switches at the end are a few ticks beyond the window.
            assert row[key] <= whole[row["tid"]][key] + 10_000, row["tid"]
