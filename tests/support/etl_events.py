"""Common events, as records for `etl.Trace.add`.

Kernel events have the layouts of Windows 10 and 11. Further keyword arguments go to the header:
see `etl.kernel` and `etl.event`. For a manifest provider's event, call `etl.event` itself, which
is also here as `manifest_event`.
"""

from __future__ import annotations

import hashlib
import ipaddress
import struct
import uuid
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from support.etl import Record, ansi, event, kernel, pointers, sid, utf16

DISK_IO, PROCESS, FILE_IO, THREAD, TCP_IP, PERF_INFO, IMAGE, STACK_WALK = 1, 3, 4, 5, 6, 15, 20, 24
START, END, DC_START, DC_END, LOAD = 1, 2, 3, 4, 10  # opcodes
SYSTEM_SID = "S-1-5-18"
USER_SID = "S-1-5-21-1-2-3-1001"
READY, RUNNING, WAITING = 1, 2, 5  # thread states

manifest_event = event


def _record(
    group: int, opcode: int, version: int, *parts: bytes | int, pointer_size: int = 8, **header: Any
) -> Record:
    """An integer among the parts is a pointer."""
    packed = (p if isinstance(p, bytes) else pointers(p, pointer_size=pointer_size) for p in parts)
    return kernel(group, opcode, version, b"".join(packed), pointer_size=pointer_size, **header)


_perfinfo = partial(_record, header="perfinfo")


def _u32(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *values)


def process(
    opcode: int,
    pid: int,
    name: str,
    *,
    parent: int = 4,
    user: str = USER_SID,
    command_line: str | None = None,
    exit_status: int = 0,
    code_page: str = "utf-8",
    **header: Any,
) -> Record:
    """As in Windows, the header's ids are not the subject's: they are the parent's."""
    key = 0xFFFFA000_80000000 + pid * 0x100
    ids = struct.pack("<IIIi", pid, parent, 1, exit_status)
    names = name.encode(code_page, "replace") + b"\0"
    names += utf16(name if command_line is None else command_line) + 2 * utf16("")
    parts = (key, ids, 0x1AB000, _u32(0), key + 0x80, 0, sid(user), names)
    return _record(PROCESS, opcode, 4, *parts, pid=parent, **header)


process_start = partial(process, START)
process_end = partial(process, END)
process_rundown = partial(process, DC_START)
process_closing_rundown = partial(process, DC_END)


def thread(opcode: int, pid: int, tid: int, name: str = "", **header: Any) -> Record:
    stacks = (0xFFFFB000_90006000, 0xFFFFB000_90000000, 0x200000, 0x1F0000)
    rest = (0xF, 0x7FF6_00401000, 0x300000, struct.pack("<I4B", 0, 8, 5, 2, 0), utf16(name))
    return _record(THREAD, opcode, 3, _u32(pid, tid), *stacks, *rest, **header)


thread_start = partial(thread, START)
thread_end = partial(thread, END)
thread_rundown = partial(thread, DC_START)
thread_closing_rundown = partial(thread, DC_END)


def image(opcode: int, pid: int, path: str, base: int, size: int, **header: Any) -> Record:
    """The kernel logs a load under the process group, and the other opcodes under its own."""
    parts = (base, size, _u32(pid, 0, 0, 0), base, bytes(16), utf16(path))
    return _record(PROCESS if opcode == LOAD else IMAGE, opcode, 3, *parts, **header)


image_load = partial(image, LOAD)
image_unload = partial(image, END)
image_rundown = partial(image, DC_START)
image_closing_rundown = partial(image, DC_END)


def cswitch(
    old_tid: int,
    new_tid: int,
    *,
    old_state: int = WAITING,
    wait_reason: int = 6,
    old_priority: int = 8,
    new_priority: int = 8,
    wait_time: int = 0,
    version: int = 2,
    **header: Any,
) -> Record:
    details = bytes([new_priority, old_priority, 0, 0, wait_reason, 1, old_state, 0])
    parts = (_u32(new_tid, old_tid), details, _u32(wait_time, 0))
    return _perfinfo(THREAD, 36, version, *parts, **header)


def switch_batch(
    base_ticks: int, threads: Sequence[tuple[int, int]], packets: Sequence[bytes], **header: Any
) -> Record:
    """Compact context switches. `threads` lists (tid, base priority) for the packets to index."""
    tids = _u32(*(tid for tid, _ in threads)).ljust(64, b"\0")
    priorities = bytes(priority for _, priority in threads).ljust(16, b"\0")
    return _perfinfo(
        THREAD, 37, 2, struct.pack("<q", base_ticks), tids, priorities, *packets, **header
    )


def idle_packet(delta: int) -> bytes:
    return struct.pack("<H", delta << 2) if delta < 1 << 14 else _u32(delta << 2 | 1)


def lite_packet(delta: int, thread: int, state_or_reason: int, boost: int = 0) -> bytes:
    return _u32(2 | thread << 2 | boost << 6 | state_or_reason << 9 | delta << 15)


def full_packet(delta: int, thread: int, state_or_reason: int, priority: int, wait: int) -> bytes:
    return _u32(3 | delta << 2, thread | state_or_reason << 4 | priority << 10 | wait << 15)


def ready_thread(thread_id: int, *, from_dpc: bool = False, **header: Any) -> Record:
    return _record(THREAD, 50, 2, _u32(thread_id), bytes([0, 0, from_dpc, 0]), **header)


def dpc(start_ticks: int, routine: int, **header: Any) -> Record:
    """It is logged when it ends."""
    return _perfinfo(PERF_INFO, 68, 2, struct.pack("<q", start_ticks), routine, **header)


def interrupt(start_ticks: int, routine: int, **header: Any) -> Record:
    return _perfinfo(PERF_INFO, 67, 2, struct.pack("<q", start_ticks), routine, _u32(1), **header)


def sample(tid: int, address: int, **header: Any) -> Record:
    return _perfinfo(PERF_INFO, 46, 2, address, _u32(tid, 1), **header)


def stack(event_ticks: int, pid: int, tid: int, frames: Sequence[int], **header: Any) -> Record:
    """The stack of the event at `event_ticks`, innermost frame first."""
    owner = struct.pack("<qII", event_ticks, pid, tid)
    return _perfinfo(STACK_WALK, 32, 2, owner, *frames, **header)


def disk_io(
    opcode: int,
    tid: int,
    file_object: int,
    size: int = 4096,
    *,
    offset: int = 0,
    irp: int = 0xFFFFC000_80001000,
    response_ticks: int = 1000,
    **header: Any,
) -> Record:
    place = struct.pack("<4IQ", 0, 0x43, size, 0, offset)
    outcome = struct.pack("<QI", response_ticks, tid)
    return _perfinfo(DISK_IO, opcode, 3, place, file_object, irp, outcome, **header)


disk_read = partial(disk_io, 10)
disk_write = partial(disk_io, 11)


def file_name(file_object: int, path: str, *, opcode: int = 0, **header: Any) -> Record:
    """Opcode 32 is a create, 35 a delete and 36 the closing rundown."""
    return _perfinfo(FILE_IO, opcode, 2, file_object, utf16(path), **header)


def file_read(irp: int, key: int, size: int, *, pid: int = 100, tid: int = 104) -> Record:
    payload = struct.pack("<4Q4I", 512, irp, 0x77, key, tid, size, 0, 0)
    return kernel(FILE_IO, 67, 3, payload, pid=pid, tid=tid)


def operation_end(irp: int, *, pid: int = 100, tid: int = 104) -> Record:
    return kernel(FILE_IO, 76, 3, struct.pack("<2QI", irp, 0, 0), pid=pid, tid=tid)


def tcp(
    opcode: int,
    pid: int,
    size: int,
    *,
    remote: tuple[str, int] = ("192.0.2.10", 443),
    local: tuple[str, int] = ("192.0.2.1", 50000),
    **header: Any,
) -> Record:
    addresses = b"".join(ipaddress.IPv4Address(end[0]).packed for end in (remote, local))
    ports = struct.pack(">HH", remote[1], local[1])
    counters = bytes(12 if opcode == 10 else 4)
    return _perfinfo(TCP_IP, opcode, 2, _u32(pid, size), addresses, ports, counters, 0, **header)


tcp_send = partial(tcp, 10)
tcp_receive = partial(tcp, 11)


def provider_guid(name: str) -> str:
    """The GUID that TraceLogging and EventSource derive from a provider's name."""
    namespace = bytes.fromhex("482c2db2c39047c887f81a15bfc130fb")
    digest = bytearray(hashlib.sha1(namespace + name.upper().encode("utf-16-be")).digest()[:16])
    digest[7] = digest[7] & 0x0F | 0x50
    return str(uuid.UUID(bytes_le=bytes(digest)))


class Field(NamedTuple):
    """Any TraceLogging field: the metadata bytes after its name, and its payload."""

    types: bytes
    payload: bytes


def _field(value: Field | bool | int | float | str) -> Field:
    if isinstance(value, Field):
        return value
    if isinstance(value, bool):
        return Field(b"\x0d", _u32(value))
    if isinstance(value, int):
        return Field(b"\x09", struct.pack("<q", value))
    if isinstance(value, float):
        return Field(b"\x0c", struct.pack("<d", value))
    return Field(b"\x01", utf16(value))


def _sized(data: bytes) -> bytes:
    return struct.pack("<H", 2 + len(data)) + data


def tracelogging(
    provider: str,
    name: str,
    fields: Mapping[str, Field | bool | int | float | str] | None = None,
    *,
    guid: str | None = None,
    extended: Sequence[tuple[int, bytes]] = (),
    **header: Any,
) -> Record:
    """For example tracelogging("Studio.Game", "Frame", {"ms": 16.7}, pid=100, tid=104)."""
    typed = {key: _field(value) for key, value in (fields or {}).items()}
    schema = b"\0" + ansi(name) + b"".join(ansi(key) + f.types for key, f in typed.items())
    items = [*extended, (12, _sized(ansi(provider))), (11, _sized(schema))]
    payload = b"".join(f.payload for f in typed.values())
    return event(guid or provider_guid(provider), 0, payload, channel=11, extended=items, **header)
