"""Writes .etl files, so that tests and the demo need no outside file.

    from support import etl_events as events
    from support.etl import Trace

    trace = Trace()  # 4 processors; 10 MHz ticks that count from 0 at 2026-03-01T09:30:00Z
    trace.add(10, events.process_start(100, "game.exe"))
    trace.add(20, events.thread_start(100, 104))
    trace.add(30, events.cswitch(old_tid=0, new_tid=104), cpu=1)
    path = trace.write(folder / "game.etl")

The functions here make a record of each header kind around a payload of bytes, and etl_events
makes common events. A record has no time or processor until it is added, so it can be added many
times. Records may be added in any order. Every file also starts with its logfile header, which a
reader shows as one more event, at `start_ticks`.

To make a damaged or wrapped file, change the list that `Trace.buffers()` returns and join it.
"""

from __future__ import annotations

import struct
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from support import xpress

COUNTER, SYSTEM_TIME, CYCLES = 1, 2, 3  # clocks
EVENTS_LOST, BUFFER_LOST, PROCESSOR_INDEX, COMPRESSED = 0x02, 0x04, 0x20, 0x40  # buffer flags
BUFFER_HEADER_SIZE = 72
UNIX_EPOCH = 116444736000000000  # as a FILETIME
START_TIME = UNIX_EPOCH + 1772357400 * 10**7  # 2026-03-01T09:30:00Z
NO_GUID = "00000000-0000-0000-0000-000000000000"


class Record(NamedTuple):
    """The bytes before and after a timestamp."""

    head: bytes
    tail: bytes
    has_time: bool = True

    def at(self, ticks: int) -> bytes:
        """As it lies in a buffer, padding included."""
        stamp = ticks.to_bytes(8, "little", signed=True) if self.has_time else b""
        return padded(self.head + stamp + self.tail)


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def guid(text: str) -> bytes:
    return uuid.UUID(text).bytes_le


def utf16(text: str) -> bytes:
    return text.encode("utf-16-le", "surrogatepass") + b"\0\0"


def ansi(text: str) -> bytes:
    return text.encode() + b"\0"


def sid(text: str) -> bytes:
    revision, authority, *parts = map(int, text.split("-")[1:])
    head = bytes([revision, len(parts)]) + authority.to_bytes(6, "big")
    return head + struct.pack(f"<{len(parts)}I", *parts)


def pointers(*values: int, pointer_size: int = 8) -> bytes:
    """Each is cut to the pointer size."""
    return b"".join(value.to_bytes(8, "little")[:pointer_size] for value in values)


def kernel(
    group: int,
    opcode: int,
    version: int,
    payload: bytes = b"",
    *,
    header: str = "system",
    pid: int = 0,
    tid: int = 0,
    pointer_size: int = 8,
    counters: Sequence[int] = (),
    pebs_index: int | None = None,
) -> Record:
    """`header` is "system", "compact" or "perfinfo". The last has no ids."""
    kind = {"system": 0x01, "compact": 0x03, "perfinfo": 0x10}[header] + (pointer_size == 8)
    ids = b"" if header == "perfinfo" else struct.pack("<II", tid, pid)
    cpu_times = bytes(8 if header == "system" else 0)
    extras = [*counters] if pebs_index is None else [*counters, pebs_index]
    extras_flags = len(counters) | (0 if pebs_index is None else 0x80)
    tail = cpu_times + pointers(*extras) + payload
    size = 16 + len(ids) + len(tail)
    head = struct.pack("<BBBBHBB", version, extras_flags, kind, 0xC0, size, opcode, group)
    return Record(head + ids, tail)


def classic(
    class_guid: str,
    opcode: int,
    version: int,
    payload: bytes = b"",
    *,
    header: str = "full",
    level: int = 0,
    pid: int = 0,
    tid: int = 0,
    pointer_size: int = 8,
) -> Record:
    """`header` is "full" or "instance"."""
    kind = {"full": 0x0A, "instance": 0x0B}[header] + (0x0A if pointer_size == 8 else 0)
    instance = struct.pack("<II", 2, 1) + guid(class_guid) if header == "instance" else b""
    tail = guid(class_guid) + bytes(8) + instance + payload
    head = struct.pack("<HBBBBHII", 24 + len(tail), kind, 0xC0, opcode, level, version, tid, pid)
    return Record(head, tail)


def extended_items(items: Sequence[tuple[int, bytes]]) -> bytes:
    chain = b""
    for number, (kind, data) in enumerate(items, 1):
        body = padded(data)
        chain += struct.pack("<4H", 8 + len(body), kind, number < len(items), len(data)) + body
    return chain


def event(
    provider: str,
    id: int,
    payload: bytes = b"",
    *,
    version: int = 0,
    channel: int = 0,
    level: int = 4,
    opcode: int = 0,
    task: int = 0,
    keywords: int = 0,
    activity: str = NO_GUID,
    extended: Sequence[tuple[int, bytes]] = (),
    is_string: bool = False,
    pid: int = 0,
    tid: int = 0,
    pointer_size: int = 8,
) -> Record:
    """A manifest provider's event. `provider` is a GUID, and `extended` lists (type, data)."""
    descriptor = struct.pack("<HBBBBHQ", id, version, channel, level, opcode, task, keywords)
    items = extended_items(extended)
    tail = guid(provider) + descriptor + bytes(8) + guid(activity) + items + payload
    flags = (0x01 if extended else 0) | (0x04 if is_string else 0)
    kind = 0x12 + (pointer_size == 8)
    return Record(struct.pack("<HBBHHII", 24 + len(tail), kind, 0xC0, flags, 0, tid, pid), tail)


def message(
    source: str | int,
    number: int,
    payload: bytes = b"",
    *,
    sequence: int | None = None,
    has_time: bool = True,
    has_ids: bool = True,
    pid: int = 0,
    tid: int = 0,
    pointer_size: int = 8,
) -> Record:
    """A WPP message. `source` is the message's GUID, or a component id."""
    by_guid = isinstance(source, str)
    flags = (0x80 if pointer_size == 8 else 0x40) | (0x02 if by_guid else 0x04)
    flags |= (sequence is not None) | has_time * 0x08 | has_ids * 0x20
    head = b"" if sequence is None else struct.pack("<I", sequence)
    head += guid(source) if isinstance(source, str) else struct.pack("<I", source)
    tail = (struct.pack("<II", tid, pid) if has_ids else b"") + payload
    size = 8 + len(head) + 8 * has_time + len(tail)
    return Record(struct.pack("<HBBHH", size, 0, 0x90, number, flags) + head, tail, has_time)


@dataclass
class Trace:
    session: str = "Generated"
    pointer_size: int = 8  # of the logfile header; each record has its own
    processors: int = 4
    clock: int = COUNTER
    frequency: int = 10_000_000  # of the counter
    cpu_mhz: int = 3000
    start_ticks: int = 0
    start_time: int = START_TIME
    boot_time: int = START_TIME - 3600 * 10**7
    os_version: tuple[int, int, int] = (10, 0, 22631)
    buffer_size: int = 64 * 1024
    events_lost: int = 0
    buffers_lost: int = 0
    compressed: bool = False
    circular: bool = False
    shared_buffers: bool = False  # EVENT_TRACE_NO_PER_PROCESSOR_BUFFERING
    beside_header: Sequence[
        tuple[int, Record]
    ] = ()  # further records of its buffer, with their ticks
    finished: bool = True  # otherwise the header has no end time and a stale count of buffers
    _added: dict[int, list[tuple[int, Record | int]]] = field(default_factory=dict, repr=False)

    def add(self, ticks: int, *records: Record, cpu: int = 0) -> Trace:
        """Records of equal ticks on one processor keep the order in which they were added."""
        self._added.setdefault(cpu, []).extend((ticks, record) for record in records)
        return self

    def flush(self, ticks: int, *, cpu: int = 0, flags: int = 0) -> Trace:
        """Ends a processor's buffer at `ticks`, with flags such as EVENTS_LOST."""
        self._added.setdefault(cpu, []).append((ticks, flags))
        return self

    def ticks_per_second(self) -> int:
        return {SYSTEM_TIME: 10**7, CYCLES: self.cpu_mhz * 10**6}.get(self.clock, self.frequency)

    def write(self, path: Path | str) -> Path:
        Path(path).write_bytes(self.to_bytes())
        return Path(path)

    def to_bytes(self) -> bytes:
        return b"".join(self.buffers())

    def buffers(self) -> list[bytes]:
        """The header's buffer, then the others in the order in which they filled."""
        filled = self.filled()
        end_ticks = filled[-1][0] if filled else self.start_ticks
        return [self.header_buffer(1 + len(filled), end_ticks)] + [
            self.buffer(records, cpu=cpu, ticks=ticks, sequence=sequence, flags=flags)
            for sequence, (ticks, cpu, flags, records) in enumerate(filled, 1)
        ]

    def filled(self) -> list[tuple[int, int, int, list[bytes]]]:
        """The time, processor, flags and records of each buffer but the header's."""
        buffers = [buffer for cpu in self._added for buffer in self._fill(cpu)]
        return sorted(buffers, key=lambda buffer: buffer[:2])

    def _fill(self, cpu: int) -> Iterator[tuple[int, int, int, list[bytes]]]:
        records: list[bytes] = []
        used, latest = BUFFER_HEADER_SIZE, self.start_ticks
        for ticks, item in sorted(self._added[cpu], key=lambda added: added[0]):
            if isinstance(item, int):
                yield ticks, cpu, item, records
                records, used = [], BUFFER_HEADER_SIZE
                continue
            data = item.at(ticks)
            if used + len(data) > self.buffer_size:
                yield latest, cpu, 0, records
                records, used = [], BUFFER_HEADER_SIZE
            records.append(data)
            used, latest = used + len(data), ticks
        if records:
            yield latest, cpu, 0, records

    def buffer(
        self,
        records: Iterable[bytes],
        *,
        cpu: int = 0,
        ticks: int = 0,
        sequence: int = 0,
        flags: int = 0,
        is_header: bool = False,
    ) -> bytes:
        """One buffer of records as `Record.at` gives them, flushed at `ticks`."""
        body = b"".join(records)
        filled = BUFFER_HEADER_SIZE + len(body)
        if filled > self.buffer_size:
            raise ValueError(f"{filled} bytes do not fit a buffer of {self.buffer_size}")
        if self.compressed and not is_header:
            body, flags = xpress.compress(body), flags | COMPRESSED
        elif not self.compressed:
            body = body.ljust(self.buffer_size - BUFFER_HEADER_SIZE, b"\xff")
        size = BUFFER_HEADER_SIZE + len(body)
        head = struct.pack("<IIIiqqQ", size, filled, filled, 0, ticks, sequence, 0)
        head += struct.pack("<HHIIHH", cpu, 1, 0, filled, flags | PROCESSOR_INDEX, 4 * is_header)
        return head + bytes(16) + body

    def header_buffer(self, buffer_count: int, end_ticks: int) -> bytes:
        span = (end_ticks - self.start_ticks) * 10**7 // max(self.ticks_per_second(), 1)
        end_time, count = (self.start_time + span, buffer_count) if self.finished else (0, 1)
        major, minor, build = self.os_version
        layout = (2, 0) if self.compressed else (1, 5)
        mode = (0x2 if self.circular else 0x1) | (0x04000000 if self.compressed else 0)
        mode |= 0x10000000 if self.shared_buffers else 0
        payload = struct.pack("<I4BI", self.buffer_size, major, minor, *layout, build)
        payload += struct.pack("<IqIIIII", self.processors, end_time, 156250, 0, mode, count, 1)
        payload += struct.pack("<III", self.pointer_size, self.events_lost, self.cpu_mhz)
        payload += bytes(2 * self.pointer_size + 176)  # two unused slots and the time zone
        payload += struct.pack("<qqq", self.boot_time, self.frequency, self.start_time)
        payload += struct.pack("<II", self.clock, self.buffers_lost)
        payload += utf16(self.session) + utf16("generated.etl")
        record = kernel(0, 0, 2, payload, pointer_size=self.pointer_size)
        records = [(self.start_ticks, record), *self.beside_header]
        return self.buffer([record.at(ticks) for ticks, record in records], is_header=True)
