"""Whole, cut, filtered and mixed traces of one known schedule, with the CPU figures that the
report, `stats` and the dashboard must all give. The figures come from the schedule, not from etwd.

    case = CASES["cut"](folder)
    for trace in case.traces:
        trace.cpu_ns[GAME], trace.percent(GAME)
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from support import etl_events as events
from support.etl import START_TIME, Trace
from support.harness import etwctl

MS = 10_000  # ticks
NS_PER_TICK = 100
DAY = 86_400_000 * MS
IDLE, SYSTEM, GAME, EDITOR = 0, 4, 100, 200
NAMES = {SYSTEM: "System", GAME: "game.exe", EDITOR: "editor.exe"}
BUFFER_MS = 100

# For each processor, what it does over and over: (pid, milliseconds).
Turns = list[list[tuple[int, int]]]
GAMING: Turns = [
    [(GAME, 6), (EDITOR, 2), (IDLE, 2)],
    [(GAME, 1), (IDLE, 3), (SYSTEM, 1), (IDLE, 5)],
]
EDITING: Turns = [[(EDITOR, 7), (SYSTEM, 2), (IDLE, 1)], [(IDLE, 10)]]


class Figures(NamedTuple):
    """Of one trace."""

    file: str  # as its events name it
    period_ns: int  # what the percentages are of; 0 if that cannot be known
    cpu_ns: dict[int, int]  # by pid; empty if it cannot be known
    is_estimate: bool = False  # from samples
    busy_percent: float | None = None  # of all processors; None if it cannot be known

    def percent(self, pid: int) -> float:
        """100 is one processor."""
        return 100 * self.cpu_ns[pid] / self.period_ns

    @property
    def pids_with_shares(self) -> list[int]:
        return list(self.cpu_ns) if self.period_ns else []


class Case(NamedTuple):
    paths: list[Path]
    traces: list[Figures]  # one for each machine, the earliest first
    missing: list[str]  # the kinds of the statement's items


def slices(turns: Turns, length_ms: int) -> Iterator[tuple[int, int, int, int]]:
    """The processor, the pid, the start and the end."""
    for cpu, round_of_turns in enumerate(turns):
        now = 0
        while now < length_ms:
            for pid, ms in round_of_turns:
                yield cpu, pid, now, now + ms
                now += ms


def thread_of(pid: int, cpu: int) -> int:
    return pid and pid + 4 * (cpu + 1)


def scheduled(
    turns: Turns = GAMING, length_ms: int = 2000, has_switches: bool = True, later: int = 0
) -> Trace:
    """There is a sample in the middle of each millisecond. A `later` trace is of another boot."""
    start = START_TIME + later
    trace = Trace(processors=len(turns), start_time=start, boot_time=start - 3_600_000 * MS)
    for pid, name in NAMES.items():
        trace.add(0, events.process_rundown(pid, name))
        trace.add(0, *(events.thread_rundown(pid, thread_of(pid, n)) for n in range(len(turns))))
    running = dict.fromkeys(range(len(turns)), 0)
    for cpu, pid, start, end in slices(turns, length_ms):
        if start and not start % BUFFER_MS:
            trace.flush(start * MS - 1, cpu=cpu)
        if has_switches:
            trace.add(start * MS, events.cswitch(running[cpu], thread_of(pid, cpu)), cpu=cpu)
        running[cpu] = thread_of(pid, cpu)
        for ms in range(start, end):
            trace.add(ms * MS + MS // 2, events.sample(running[cpu], 0x1000), cpu=cpu)
    for cpu, tid in running.items() if has_switches else ():
        trace.add(length_ms * MS, events.cswitch(tid, thread_of(SYSTEM, cpu)), cpu=cpu)
    return trace


def time_by_pid(turns: Turns, until_ms: float, from_ms: float = 0) -> dict[int, int]:
    """In nanoseconds, with idle time."""
    totals: Counter[int] = Counter()
    for _, pid, start, end in slices(turns, int(until_ms) + 1):
        totals[pid] += round(max(min(end, until_ms) - max(start, from_ms), 0) * 10**6)
    return dict(+totals)


def figures_of(file: str, period_ms: float, times: dict[int, int], **rest: bool) -> Figures:
    busy = {pid: ns for pid, ns in times.items() if pid != IDLE}
    share = 100 * sum(busy.values()) / sum(times.values())
    return Figures(file, round(period_ms * 10**6), busy, busy_percent=share, **rest)


def whole(folder: Path) -> Case:
    path = scheduled().write(folder / "whole.etl")
    return Case([path], [figures_of(path.name, 2000, time_by_pid(GAMING, 2000))], [])


def cut(folder: Path) -> Case:
    """The first processor's events go on to 1.3 s, but the second's end with a sample at 1,199.5
    ms, where the gap begins. The idle slices that it interrupts are left out."""
    path = folder / "cut.etl"
    path.write_bytes(b"".join(scheduled().buffers()[: 1 + 2 * 12 + 1]))
    times = time_by_pid(GAMING, 1200)
    times[IDLE] -= (2 + 5) * 10**6
    return Case([path], [figures_of(path.name, 1199.5, times)], ["gaps", "cut"])


def dumped(folder: Path, *options: str) -> Path:
    etwctl("dump", scheduled().write(folder / "whole.etl"), *options, "-o", folder / "part.etwd")
    return folder / "part.etwd"


def filtered(folder: Path) -> Case:
    """The switches out of the game are gone, but all its samples are left."""
    path = dumped(folder, "--where", 'process == "game.exe"')
    game = {GAME: time_by_pid(GAMING, 2000)[GAME]}
    return Case([path], [Figures("whole.etl", 0, game, True)], ["filtered", "switches"])


def filtered_switches(folder: Path) -> Case:
    path = dumped(folder, "--event", "Thread/CSwitch", "--where", 'process == "game.exe"')
    return Case([path], [Figures("whole.etl", 0, {})], ["filtered", "switches"])


def filtered_samples(folder: Path) -> Case:
    """Half of the machine's samples would pass for all of them."""
    path = dumped(folder, "--event", "PerfInfo/SampledProfile", "--where", "cpu == 0")
    return Case([path], [Figures("whole.etl", 0, {})], ["filtered"])


def all_switches(folder: Path) -> Case:
    """A filter that spares every switch changes no figure."""
    path = dumped(folder, "--where", 'event == "Thread/CSwitch" or pid == 100')
    return Case([path], whole(folder).traces, ["filtered"])


def mixed(folder: Path) -> Case:
    """The second machine has the same pids, a day later, and only samples."""
    first = whole(folder)
    other = scheduled(EDITING, 1000, has_switches=False, later=DAY).write(folder / "other.etl")
    sampled = figures_of(other.name, 999, time_by_pid(EDITING, 1000), is_estimate=True)
    return Case([*first.paths, other], [*first.traces, sampled], [])


CASES: dict[str, Callable[[Path], Case]] = {
    case.__name__: case
    for case in (whole, cut, filtered, filtered_switches, filtered_samples, all_switches, mixed)
}
