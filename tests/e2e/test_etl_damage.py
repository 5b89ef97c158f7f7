"""A cut-off or damaged trace gives every record that is left, with a warning and a gap."""

import itertools
import random
import struct

import pytest
from support import etl
from support.etl import BUFFER_HEADER_SIZE, Trace
from support.harness import etwctl, json_lines, run
from support.paths import program

GUID = "11111111-2222-3333-4444-555555555555"
BUFFER_SIZE, RECORD_SIZE, PER_BUFFER, RECORDS = 576, 88, 5, 30
ALL = list(range(1, RECORDS + 1))
THIRD = [11, 13, 15, 17, 19]  # the ticks in the third buffer after the header's
SIZE_AT, FILLED_AT = 0, 48
HEADER = "Header/LogFile"


def buffers(**options):
    trace = Trace(buffer_size=BUFFER_SIZE, processors=2, **options)
    for ticks in ALL:
        trace.add(ticks, etl.event(GUID, ticks, b"8 bytes."), cpu=ticks % 2)
    return trace.buffers()


def damaged(at, patch, **options):
    """A file with `patch` written `at` bytes into its third buffer, and that buffer's offset."""
    parts = buffers(**options)
    offset = sum(map(len, parts[:3]))
    data = bytearray(b"".join(parts))
    data[offset + at : offset + at + len(patch)] = patch
    return data, offset


def without(lost):
    return [ticks for ticks in ALL if ticks not in lost]


@pytest.fixture
def read(tmp_path):
    """The ticks after the logfile header, the gaps and the warnings."""

    def read(data):
        (tmp_path / "bad.etl").write_bytes(data)
        done = etwctl("dump", "--format", "json", tmp_path / "bad.etl")
        found = json_lines(done.stdout)
        assert str(tmp_path / "bad.etl") in done.stderr
        records = [e for e in found if "gap" not in e][1:]
        assert all(e["id"] == e["ticks"] and e["cpu"] == e["ticks"] % 2 for e in records)
        gaps = [e["gap"] for e in found if "gap" in e]
        assert all(gap["stage"] == "source" and gap["events"] is None for gap in gaps)
        return [e["ticks"] for e in records], gaps, done.stderr

    return read


def covers(gap, lost):
    start, end = (int(gap[key][-10:-1]) // 100 for key in ("from", "until"))
    return all(start <= ticks <= end for ticks in lost)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "the file is empty"),
        (b"sessions: {}\n" * 99, "not an .etl trace"),
        (bytes(70_000), "not an .etl trace"),
        (random.Random(1).randbytes(70_000), "not an .etl trace"),
        (b"".join(buffers()[1:]), "does not start with a logfile header"),
        (buffers()[0][:200], "cut off at offset 200"),
    ],
    ids=["empty", "text", "zeros", "noise", "headless", "cut"],
)
def test_what_is_not_a_trace_is_refused_by_name(tmp_path, content, reason):
    (tmp_path / "odd.etl").write_bytes(content)
    done = etwctl("dump", Trace().write(tmp_path / "good.etl"), tmp_path / "odd.etl", status=1)
    assert "odd.etl" in done.stderr and reason in done.stderr and not done.stdout


@pytest.mark.parametrize("compressed", [False, True])
def test_every_truncation(tmp_path, compressed):
    parts = buffers(compressed=compressed)
    (tmp_path / "whole").write_bytes(b"".join(parts))
    lines = run(program("etl_prefixes"), tmp_path / "whole", tmp_path / "part").stdout.splitlines()
    starts = list(itertools.accumulate(map(len, parts)))
    header_end = BUFFER_HEADER_SIZE + struct.unpack_from("<H", parts[0], 76)[0]
    names_start = BUFFER_HEADER_SIZE + 32 + 280
    ends = [header_end] + [
        start + BUFFER_HEADER_SIZE + RECORD_SIZE * (n + 1)
        for start in starts[:-1]
        for n in range(PER_BUFFER)
    ]
    assert len(lines) == starts[-1] + 1
    assert all(line.endswith("refused") for line in lines[:names_start])
    counts = []
    for line in lines[names_start:]:
        size, records, gaps = map(int, line.split())
        counts.append(records)
        assert gaps == (size < starts[-1]), line
        if not compressed:
            assert records == sum(end <= size for end in ends), line
    assert counts == sorted(counts) and set(counts) == set(range(RECORDS + 2))


@pytest.mark.parametrize(
    ("size", "kept"),
    [(3 * BUFFER_SIZE, []), (3 * BUFFER_SIZE + 72 + 2 * RECORD_SIZE + 5, [11, 13])],
)
def test_cut_off_file(read, size, kept):
    ticks, gaps, warnings = read(b"".join(buffers())[:size])
    assert ticks == ALL[:10] + kept and f"cut off at offset {size}" in warnings
    assert len(gaps) == 1 and covers(gaps[0], without(ticks))


@pytest.mark.parametrize("tail", [b"", bytes(5000)], ids=["plain", "zeros"])
def test_unfinished_file(read, tail):
    ticks, gaps, warnings = read(b"".join(buffers(finished=False)) + tail)
    assert ticks == ALL and "never finished" in warnings
    assert len(gaps) == 1 and covers(gaps[0], ALL[-2:])  # from where the first processor's end


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("filler", [b"\x00", b"\xff", b"\x5a"])
def test_reading_resumes_after_a_destroyed_buffer_header(read, filler, compressed):
    data, offset = damaged(0, filler * BUFFER_HEADER_SIZE, compressed=compressed)
    ticks, gaps, warnings = read(data)
    assert ticks == without(THIRD) and f"offset {offset}" in warnings
    assert len(gaps) == 1 and covers(gaps[0], THIRD)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("at", "value"),
    [(SIZE_AT, 0), (SIZE_AT, 2**32 - 1), (SIZE_AT, 2 * BUFFER_SIZE), (SIZE_AT, 1 << 20)]
    + [(FILLED_AT, 0), (FILLED_AT, 160), (FILLED_AT, 2**31)],
)
def test_one_wrong_size_in_a_buffer_header_loses_nothing(read, at, value, compressed):
    data, offset = damaged(at, struct.pack("<I", value), compressed=compressed)
    ticks, _, warnings = read(data)
    assert ticks == ALL and f"offset {offset}" in warnings


def test_damaged_first_buffer_header(read):
    ticks, _, warnings = read(bytes(BUFFER_HEADER_SIZE) + b"".join(buffers())[BUFFER_HEADER_SIZE:])
    assert ticks == ALL and "offset 0" in warnings


def test_junk_between_buffers(read):
    parts = buffers()
    ticks, _, warnings = read(b"".join([*parts[:3], b"junk!" * 2001, *parts[3:]]))
    assert ticks == ALL and f"10005 damaged bytes at offset {3 * BUFFER_SIZE}" in warnings


@pytest.mark.parametrize(
    "patch",
    [b"\0\0", b"\xf0\xff", b"\x58\0\x77", b"\xff" * 8, b"\x58\0\x13\xc0\x01"],
    ids=["size 0", "size too large", "unknown kind", "padding", "extended items"],
)
def test_damaged_record_costs_only_itself(read, patch):
    at = BUFFER_HEADER_SIZE + RECORD_SIZE
    data, offset = damaged(at, patch)
    ticks, gaps, warnings = read(data)
    assert ticks == without([13]) and f"offset {offset + at}" in warnings
    assert len(gaps) == 1 and covers(gaps[0], [13])


START, SECOND = 10**12, 10**7


def dump_times(tmp_path, times, flushed):
    """Reads a buffer with these times, and one of another processor. Records number from 0."""
    trace = Trace(start_ticks=START, processors=2)
    records = [etl.event(GUID, n).at(ticks) for n, ticks in enumerate(times)]
    other = trace.buffer([etl.event(GUID, 99).at(START + 50)], cpu=1, ticks=START + 50)
    data = trace.header_buffer(3, flushed) + trace.buffer(records, ticks=flushed) + other
    (tmp_path / "times.etl").write_bytes(data)
    done = etwctl("dump", "--format", "json", tmp_path / "times.etl")
    return [(e["id"], e["ticks"]) for e in json_lines(done.stdout) if e["event"] != HEADER], done


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("bad", [0, -1, -(2**63), 2**63 - 1, START + 5 * SECOND])
def test_a_damaged_timestamp_is_told_and_reorders_nothing(tmp_path, place, bad):
    times = [START + 10, START + 20, START + 30]
    mended = [*times[:place], times[place - 1] if place else START, *times[place + 1 :]]
    times[place] = bad
    found, done = dump_times(tmp_path, times, START + 40)
    assert found == [*enumerate(mended), (99, START + 50)]
    assert "timestamp in the buffer at offset 65536 is damaged" in done.stderr


@pytest.mark.parametrize(
    "seconds",
    [(1, 4000, 4001, 4001), (1, 2, 4000, 9000), (90, 91, 5, 6, 7), (-500, 1, 2, 3)],
    ids=["a pause", "a late last record", "a clock set back", "buffered before the start"],
)
def test_honest_leaps_in_time_are_kept(tmp_path, seconds):
    *times, flushed = [START + n * SECOND for n in seconds]
    found, done = dump_times(tmp_path, times, flushed)
    assert sorted(found)[:-1] == list(enumerate(times)) and not done.stderr


def test_damaged_compressed_stream(read):
    data, offset = damaged(BUFFER_HEADER_SIZE, b"\xff" * 8, compressed=True)
    ticks, gaps, warnings = read(data)
    assert ticks == without(THIRD) and f"compressed buffer at offset {offset}" in warnings
    assert covers(gaps[0], THIRD)


def test_endless_damage_gives_few_warnings(read):
    header, first, *_ = buffers()
    broken = first[:BUFFER_HEADER_SIZE].ljust(BUFFER_SIZE, b"\x5a")
    _, gaps, warnings = read(header + broken * 3000)
    assert 0 < len(gaps) <= 1024 and warnings.count("bad.etl") == 16


def test_header_without_a_clock_frequency(read):
    ticks, _, warnings = read(b"".join(buffers(frequency=0)))
    assert ticks == ALL and "no clock frequency" in warnings
