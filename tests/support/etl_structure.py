"""Reads the buffers and records of an .etl file without etwd, and checks what other tools rely on.

The rules come from the source of TraceEvent, the library under PerfView, and from the files that
Windows and `xperf -merge` write. test_cut_corpus.py holds those files to the same rules.
"""

from __future__ import annotations

import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from support import xpress
from support.etl import BUFFER_HEADER_SIZE, COMPRESSED, CYCLES, SYSTEM_TIME, guid

SYSTEM_HEADERS, PERFINFO_HEADERS = (1, 2, 3, 4), (0x10, 0x11)
IMAGE_ID = guid("b3e675d7-2554-4f18-830b-2762732560de")
PROCESS, IMAGE, STACK_WALK = 0x03, 0x14, 0x18  # groups
LOAD, STACK = 10, 32  # opcodes
STACK_KEY_DEFINITIONS, STACK_KEY_REFERENCES = (34, 35, 36), (37, 38)


class StoredRecord(NamedTuple):
    ticks: int
    cpu: int
    data: bytes

    @property
    def is_kernel(self) -> bool:
        return self.data[3] == 0xC0 and self.data[2] in SYSTEM_HEADERS + PERFINFO_HEADERS

    @property
    def hook(self) -> tuple[int, int] | None:
        """The group and the opcode of a kernel record."""
        return (self.data[7], self.data[6]) if self.is_kernel else None

    @property
    def payload(self) -> bytes:
        """Of a kernel record that has no counters."""
        return self.data[{1: 32, 2: 32, 3: 24, 4: 24}.get(self.data[2], 16) :]


@dataclass
class StoredTrace:
    buffer_size: int
    processors: int
    end_time: int
    buffers_written: int
    pointer_size: int
    events_lost: int
    frequency: int
    start_time: int
    buffers_lost: int
    buffer_count: int
    beside_header: int  # how many records share its buffer
    records: list[StoredRecord]  # in the file's order; the logfile header first


def _ticks(data: bytes) -> int:
    if data[3] & 0x10:  # a WPP message, whose sequence number and GUID come first
        flags = data[6]
        at = 8 + 4 * (flags & 1) + (16 if flags & 2 else 4 if flags & 4 else 0)
    else:
        at = 8 if data[2] in PERFINFO_HEADERS else 16
    return int(struct.unpack_from("<q", data, at)[0])


def _records(body: bytes, cpu: int) -> list[StoredRecord]:
    records, at = [], 0
    while at < len(body) and body[at : at + 4] != b"\xff" * 4:
        assert body[at + 3] & 0x80, "a record has the marker of a trace header"
        is_kernel = body[at + 3] == 0xC0 and body[at + 2] in SYSTEM_HEADERS + PERFINFO_HEADERS
        (size,) = struct.unpack_from("<H", body, at + 4 * is_kernel)
        assert size >= 16 and at + size <= len(body), "a record lies within its buffer"
        records.append(StoredRecord(_ticks(body[at : at + size]), cpu, body[at : at + size]))
        at += -(-size // 8) * 8
    return records


def read(path: Path) -> StoredTrace:
    """Also checks that the buffers are whole, and of the size that the header gives."""
    data = Path(path).read_bytes()
    fields = BUFFER_HEADER_SIZE + 32
    size, processors, end, written, pointer, lost = struct.unpack_from(
        "<I8xIq12xI4xII", data, fields
    )
    (mhz,) = struct.unpack_from("<I", data, fields + 52)
    hz, start, clock, lost_buffers = struct.unpack_from("<qqII", data, fields + 240 + 2 * pointer)
    times = {SYSTEM_TIME: 10**7, CYCLES: mhz * 10**6}.get(clock, hz), start, lost_buffers
    trace = StoredTrace(size, processors, end, written, pointer, lost, *times, 0, 0, [])
    is_compressed = struct.unpack_from("<I", data, fields + 32)[0] & 0x04000000
    at = 0
    while at < len(data):
        size, saved, cpu, filled, flags = struct.unpack_from("<II32xB7xIH", data, at)
        assert at + size <= len(data) and (is_compressed or size == trace.buffer_size)
        body = data[at + BUFFER_HEADER_SIZE : at + size]
        body = xpress.decompress(body) if flags & COMPRESSED else body
        assert filled <= min(trace.buffer_size, BUFFER_HEADER_SIZE + len(body))
        assert saved == filled or not at
        trace.records += _records(body[: filled - BUFFER_HEADER_SIZE], cpu)
        trace.beside_header = trace.beside_header if at else len(trace.records) - 1
        trace.buffer_count += 1
        at += size
    return trace


def _stack_faults(trace: StoredTrace, records: list[StoredRecord]) -> Counter[str]:
    faults: Counter[str] = Counter()
    times = {r.ticks for r in records if not r.hook or r.hook[0] != STACK_WALK}
    size = trace.pointer_size
    stacks = [(r.hook[1], r.payload) for r in records if r.hook and r.hook[0] == STACK_WALK]
    defined = {payload[:size] for opcode, payload in stacks if opcode in STACK_KEY_DEFINITIONS}
    for opcode, payload in stacks:
        if opcode == STACK or opcode in STACK_KEY_REFERENCES:
            faults["a stack has no event"] += struct.unpack_from("<q", payload)[0] not in times
        if opcode in STACK_KEY_REFERENCES:
            faults["a stack key has no frames"] += payload[16 : 16 + size] not in defined
    return faults


def faults(trace: StoredTrace) -> Counter[str]:
    """Counts what breaks the rules for a finished file."""
    header, *rest = trace.records
    records = sorted(rest, key=lambda record: record.ticks)
    end_ticks = header.ticks + (trace.end_time - trace.start_time + 1) * trace.frequency // 10**7
    found = _stack_faults(trace, records)
    found["the logfile header is not first"] += header.hook != (0, 0)
    found["the count of buffers is wrong"] += trace.buffers_written != trace.buffer_count
    found["the header has no end, or no clock"] += not trace.end_time or not trace.frequency
    latest: dict[int, int] = {}
    for record in rest:
        found["a record is from before the header"] += record.ticks < header.ticks
        found["a record is from after the end"] += record.ticks > end_ticks
        found["a record's processor does not exist"] += record.cpu >= trace.processors
        found["a processor's time goes back"] += record.ticks < latest.get(record.cpu, 0)
        latest[record.cpu] = record.ticks

    # TraceEvent takes an image's identity from the latest such record, if it has the same time.
    waiting = None
    for record in records:
        if not record.is_kernel and record.data[24:40] == IMAGE_ID and record.data[4] == 0:
            found["an identity has no image"] += waiting is not None
            waiting = record.ticks
        elif record.hook and (record.hook[0] == IMAGE or record.hook == (PROCESS, LOAD)):
            waiting = None if waiting == record.ticks else waiting
    found["an identity has no image"] += waiting is not None
    return +found


def check(path: Path) -> StoredTrace:
    trace = read(path)
    found = faults(trace)
    assert not found, found
    return trace
