"""Generated kernel traces that look like a small machine at work. The same arguments always give
the same bytes, and the session's name says that the trace is generated."""

from __future__ import annotations

import heapq
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from support import etl_events as events
from support.etl import Trace

SESSION = "Generated sample (not a real machine)"
PROVIDER = "Studio.Game"
PROCESSORS = 4
MS = 10_000  # ticks
START = MS // 10  # the opening rundown comes before this
VOLUME = "\\Device\\HarddiskVolume3"
KERNEL_BASE, NTDLL_BASE, PROGRAM_BASE = 0xFFFFF800_10000000, 0x7FFC_20000000, 0x7FF6_00400000
IMAGE_SIZE = 0x200000


class Program(NamedTuple):
    pid: int
    name: str
    threads: tuple[str, ...]
    busyness: int  # its share of the processors, against the others'
    files: tuple[str, ...] = ()
    remote: tuple[str, int] | None = None
    user: str = events.USER_SID

    def tid(self, index: int) -> int:
        return self.pid + 4 * (index + 1)

    def path(self, file: str) -> str:
        return f"{VOLUME}\\Programs\\{self.name.removesuffix('.exe')}\\{file}"


SYSTEM = Program(4, "System", ("", ""), 1, user=events.SYSTEM_SID)
GAME = Program(
    4200,
    "game.exe",
    ("Main", "Render", "Loader"),
    8,
    ("level.pak", "music.ogg"),
    ("192.0.2.10", 7777),
)
BROWSER = Program(5100, "browser.exe", ("Main", "Network"), 3, ("cache.db",), ("198.51.100.7", 443))
EDITOR = Program(6300, "editor.exe", ("Main",), 1, ("notes.txt",))
COMPILER = Program(7400, "compiler.exe", ("Main", "Worker"), 9, ("main.c", "main.obj"))
RESIDENT = (SYSTEM, GAME, BROWSER, EDITOR)


class Machine:
    """The compiler starts a quarter of the way in, and ends at three quarters."""

    def __init__(self, seconds: float, delay: int = 0) -> None:
        self.trace = Trace(session=SESSION, processors=PROCESSORS)
        self.random = random.Random(1)
        end = START + round(seconds * 1000 * MS)
        self.start, self.end = START + delay, end + delay
        self.compiling = range(self.start + end // 4, end * 3 // 4 + delay)
        self.running: list[tuple[Program, int] | None] = [None] * PROCESSORS
        self.next_frame = self.start

    def describe(self, ticks: int, program: Program, opcode: int) -> None:
        """The process, its threads and its images; the process is the first in and the last out."""
        pid = program.pid
        images = [(program.path(program.name), PROGRAM_BASE)]
        images.append((f"{VOLUME}\\Windows\\System32\\ntdll.dll", NTDLL_BASE))
        if program is SYSTEM:
            images = [("\\SystemRoot\\system32\\ntoskrnl.exe", KERNEL_BASE)]
        image_opcode = events.LOAD if opcode == events.START else opcode
        image_pid, parent = (0, 0) if program is SYSTEM else (pid, SYSTEM.pid)
        parent = EDITOR.pid if program is COMPILER else parent
        records = [events.process(opcode, pid, program.name, parent=parent, user=program.user)]
        records += [
            events.thread(opcode, pid, program.tid(index), name)
            for index, name in enumerate(program.threads)
        ]
        records += [events.image(image_opcode, image_pid, *image, IMAGE_SIZE) for image in images]
        self.trace.add(ticks, *(reversed(records) if opcode == events.END else records))
        if opcode != events.END:
            for index, file in enumerate(program.files):
                self.trace.add(
                    ticks, events.file_name(file_key(program, index), program.path(file))
                )

    def choose_thread(self, ticks: int, cpu: int) -> tuple[Program, int] | None:
        """One that is not on a processor, or the idle thread."""
        can_compile = ticks in self.compiling and ticks + 10 * MS in self.compiling
        programs = (*RESIDENT, COMPILER) if can_compile else RESIDENT
        threads = [(p, p.tid(i)) for p in programs for i in range(len(p.threads))]
        free = [thread for thread in threads if thread not in self.running]
        weights = [program.busyness for program, _ in free]
        idleness = 30 if self.running[cpu] else 0
        return self.random.choices([*free, None], [*weights, idleness])[0]

    def switch(self, ticks: int, cpu: int) -> int:
        """Runs the next thread, and returns the time at which it leaves the processor."""
        old, new = self.running[cpu], self.choose_thread(ticks, cpu)
        self.running[cpu] = new
        state = events.READY if self.random.random() < 0.3 else events.WAITING
        switch = events.cswitch(
            old[1] if old else 0,
            new[1] if new else 0,
            old_state=state if old else events.RUNNING,
            wait_reason=self.random.choice((4, 6, 15)),
            old_priority=8 if old else 0,
            new_priority=8 if new else 0,
        )
        self.trace.add(ticks, switch, cpu=cpu)
        until = min(ticks + self.random.randrange(MS // 5, 5 * MS), self.end)
        if new:
            self.work(range(ticks + 1, until - 2), cpu, *new)
        return until

    def work(self, period: range, cpu: int, program: Program, tid: int) -> None:
        pick = self.random
        for ticks in period[(cpu * 7 - period.start) % MS :: MS]:
            frames = self.call_stack(program)
            self.trace.add(ticks, events.sample(tid, frames[0]), cpu=cpu)
            self.trace.add(ticks + 1, events.stack(ticks, program.pid, tid, frames), cpu=cpu)
        if not period:
            return
        if program.files and pick.random() < 0.12:
            key = file_key(program, pick.randrange(len(program.files)))
            operation = events.disk_read if pick.random() < 0.8 else events.disk_write
            size, offset = 4096 << pick.randrange(7), 4096 * pick.randrange(1 << 20)
            wait = pick.randrange(MS // 10, 2 * MS)
            record = operation(tid, key, size, offset=offset, response_ticks=wait)
            self.trace.add(pick.choice(period), record, cpu=cpu)
        if program.remote and pick.random() < 0.1:
            transfer = pick.choice((events.tcp_send, events.tcp_receive))
            record = transfer(program.pid, pick.randrange(60, 1460), remote=program.remote)
            self.trace.add(pick.choice(period), record, cpu=cpu)
        if tid == GAME.tid(0) and period.start >= self.next_frame:
            self.frame(period.start, cpu)

    def frame(self, ticks: int, cpu: int) -> None:
        """One frame in fifty is a hitch."""
        is_hitch = self.random.random() < 0.02
        ms = round(self.random.uniform(110, 140) if is_hitch else self.random.uniform(15, 18), 1)
        fields = {"ms": ms, "scene": "harbour"}
        record = events.tracelogging(PROVIDER, "Frame", fields, pid=GAME.pid, tid=GAME.tid(0))
        self.trace.add(ticks, record, cpu=cpu)
        self.next_frame = ticks + 12 * MS

    def call_stack(self, program: Program) -> list[int]:
        """Each function calls one of three others, the first most often."""
        base = KERNEL_BASE if program is SYSTEM else PROGRAM_BASE
        frames = [] if program is SYSTEM else [NTDLL_BASE + 0x5AA58]
        function = 1
        for _ in range(self.random.randrange(2, 6)):
            frames.append(base + 0x1000 + function * 0x1A0)
            function = function * 3 + self.random.choices((0, 1, 2), (6, 3, 1))[0]
        if self.random.random() < 0.15:
            frames.append(KERNEL_BASE + 0xF040)
        return frames[::-1]

    def play(self) -> None:
        if self.compiling:
            self.describe(self.compiling.start - 1, COMPILER, events.START)
            self.describe(self.compiling.stop, COMPILER, events.END)
        switches = [(self.start + cpu, cpu) for cpu in range(PROCESSORS)]
        while switches[0][0] < self.end:
            ticks, cpu = switches[0]
            heapq.heapreplace(switches, (self.switch(ticks, cpu), cpu))

    def run(self) -> Trace:
        for program in RESIDENT:
            self.describe(1, program, events.DC_START)
        self.play()
        for program in RESIDENT:
            self.describe(self.end, program, events.DC_END)
        return self.trace


def file_key(program: Program, index: int) -> int:
    return 0xFFFFD000_00000000 + program.pid * 0x1000 + index * 0x100


def sample_trace(seconds: float = 2) -> Trace:
    return Machine(seconds).run()


def write_sample(path: Path | str, seconds: float = 2) -> Path:
    """About 6,500 events for each second."""
    return sample_trace(seconds).write(path)


def _round_buffers(seconds: int, number: int) -> list[tuple[int, int, bytes]]:
    """The time, processor and records of each buffer of one round, which ends with all idle."""
    machine = Machine(seconds - 0.001, number * seconds * 1000 * MS)
    machine.play()
    for cpu, running in enumerate(machine.running):
        if running:
            machine.trace.add(machine.end, events.cswitch(running[1], 0), cpu=cpu)
    return [(ticks, cpu, b"".join(records)) for ticks, cpu, _, records in machine.trace.filled()]


def write_long_sample(path: Path | str, rounds: int, seconds: int = 4) -> Path:
    """The same few seconds over and over, at about 6,500 events a second. Two rounds differ only in
    their times, so each further one is made by arithmetic on whole buffers."""
    opening = Machine(0)
    for program in RESIDENT:
        opening.describe(1, program, events.DC_START)
    trace, period = opening.trace, seconds * 1000 * MS
    steps = []
    for (ticks, cpu, body), (*_, later) in zip(*(_round_buffers(seconds, n) for n in (0, 1))):
        first = int.from_bytes(body, "little")
        steps.append((ticks, cpu, len(body), first, int.from_bytes(later, "little") - first))
    with open(path, "wb") as file:
        file.write(trace.header_buffer(2 + rounds * len(steps), rounds * period))
        file.write(trace.buffers()[1])
        for number in range(rounds):
            for sequence, (ticks, cpu, size, first, step) in enumerate(
                steps, 2 + number * len(steps)
            ):
                body = (first + number * step).to_bytes(size, "little")
                file.write(
                    trace.buffer([body], cpu=cpu, ticks=ticks + number * period, sequence=sequence)
                )
    return Path(path)


def _switch_buffers(trace: Trace, count: int, per_buffer: int) -> Iterator[bytes]:
    """Each is a copy of the first with other timestamps, set a whole column at a time."""
    pair = events.cswitch(0, GAME.tid(0)).at(0) + events.cswitch(GAME.tid(0), 0).at(0)
    body = bytearray(pair * (per_buffer // 2))
    stamps = memoryview(body).cast("Q")[1 :: len(pair) // 16]
    ones = int.from_bytes(struct.pack("<Q", 1) * per_buffer, "little")
    step = trace.processors
    ramp = struct.pack(f"<{per_buffer}Q", *range(0, per_buffer * step, step))
    for number in range(count):
        turn, cpu = divmod(number, step)
        first = START + turn * per_buffer * step + cpu
        column = int.from_bytes(ramp, "little") + first * ones
        stamps[:] = memoryview(column.to_bytes(len(ramp), "little")).cast("Q")
        yield trace.buffer([body], cpu=cpu, ticks=stamps[-1], sequence=number + 2)


def write_large(
    path: Path | str, size: int, *, processors: int = PROCESSORS, buffer_size: int = 1 << 20
) -> int:
    """Writes about `size` bytes of context switches, whose processors take turns record by record,
    at some hundreds of MiB a second. Returns the number of records in the file."""
    trace = Trace(session=SESSION, processors=processors, buffer_size=buffer_size)
    rundown = [events.process_rundown(GAME.pid, GAME.name)]
    rundown.append(events.thread_rundown(GAME.pid, GAME.tid(0)))
    count = max(size // buffer_size - 2, 1)
    per_buffer = (buffer_size - 72) // 80 * 2
    with open(path, "wb") as file:
        file.write(trace.header_buffer(count + 2, START + (count + processors) * per_buffer))
        file.write(trace.buffer([record.at(1) for record in rundown], ticks=1, sequence=1))
        file.writelines(_switch_buffers(trace, count, per_buffer))
    return 1 + len(rundown) + count * per_buffer


if __name__ == "__main__":  # for the demo: python -m support.sample_trace FILE SECONDS
    write_sample(sys.argv[1], float(sys.argv[2]))
