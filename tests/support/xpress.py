"""A greedy compressor, and a decompressor, for the plain LZ77 "Xpress" format of MS-XCA."""

from __future__ import annotations

import struct
from collections.abc import Iterator

WINDOW = 8192
SHORTEST_MATCH = 3


def _items(data: bytes) -> Iterator[tuple[int, int]]:
    """(0, byte) for a literal, and (distance, length) for a match."""
    last_seen: dict[bytes, int] = {}
    at = 0
    while at < len(data):
        key = data[at : at + SHORTEST_MATCH]
        earlier, last_seen[key] = last_seen.get(key), at
        if earlier is None or at - earlier > WINDOW:
            yield 0, data[at]
            at += 1
            continue
        length = SHORTEST_MATCH
        while at + length < len(data) and data[earlier + length] == data[at + length]:
            length += 1
        yield at - earlier, length
        at += length


def _long_length(extra: int) -> bytes:
    """What follows a nibble of 15."""
    if extra - 22 < 255:
        return bytes([extra - 22])
    return struct.pack("<BH", 255, extra) if extra < 65536 else struct.pack("<BHI", 255, 0, extra)


def compress(data: bytes) -> bytes:
    out = bytearray(4)
    flags = count = flags_at = nibble_at = 0
    for distance, value in _items(data):
        if distance:
            extra = value - SHORTEST_MATCH
            out += struct.pack("<H", (distance - 1) << 3 | min(extra, 7))
            if extra >= 7 and nibble_at:
                out[nibble_at] |= min(extra - 7, 15) << 4
                nibble_at = 0
            elif extra >= 7:
                nibble_at = len(out)
                out.append(min(extra - 7, 15))
            if extra >= 22:
                out += _long_length(extra)
        else:
            out.append(value)
        flags, count = flags << 1 | bool(distance), count + 1
        if count == 32:
            struct.pack_into("<I", out, flags_at, flags)
            flags, count, flags_at = 0, 0, len(out)
            out += bytes(4)
    struct.pack_into("<I", out, flags_at, (flags + 1 << 32 - count) - 1)  # ones mark the end
    return bytes(out)


def decompress(data: bytes) -> bytes:
    out = bytearray()
    at = flags = flag_count = 0
    shared_nibble = None

    def take(size: int) -> int:
        nonlocal at
        at += size
        return int.from_bytes(data[at - size : at], "little")

    while at < len(data):
        if not flag_count:
            flags, flag_count = take(4), 32
            continue
        flag_count -= 1
        if not flags >> flag_count & 1:
            out.append(take(1))
            continue
        distance, length = divmod(take(2), 8)
        if length == 7:
            if shared_nibble is None:
                shared_nibble, more = divmod(take(1), 16)
            else:
                shared_nibble, more = None, shared_nibble
            length += more
            if more == 15:
                length += (byte := take(1))
                if byte == 255:
                    length = take(2) or take(4)
        length += SHORTEST_MATCH
        pattern = out[len(out) - distance - 1 :][:length]
        out += (pattern * (length // len(pattern) + 1))[:length]
    return bytes(out)
