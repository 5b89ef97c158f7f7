"""A game's trace, and a flight recorder that replays it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from support import etl_events as events
from support.etl import Trace
from support.harness import Daemon, wait_for

SECOND = 10_000_000  # ticks
SLOW = 'event == "Frame" and fields.ms > 100'


def frame(ms: int) -> Any:
    return events.tracelogging("Game", "Frame", {"ms": ms}, pid=100, tid=104)


def game(path: Path, seconds: int, hitches: Iterable[int] = ()) -> Any:
    """100 frames a second, from a process that starts before any of them."""
    trace = Trace().add(1, events.process_start(100, "game.exe"), events.thread_start(100, 104))
    for number in range(1, seconds * 100 + 1):
        trace.add(number * SECOND // 100, frame(10))
    for ticks in hitches:
        trace.add(ticks, frame(250))
    return trace.write(path)


def session(
    path: Path,
    start: str = "manual",
    history: str = "16MiB",
    speed: str | float = "max",
    repeat: str | int = 1,
    **keys: Any,
) -> dict[str, Any]:
    replay = {"file": str(path), "speed": speed, "repeat": repeat}
    return {"replay": replay, "start": start, "history": history, **keys}


def play(daemon: Daemon, name: str = "s") -> None:
    daemon.ctl("start", name)
    daemon.wait_state(name, "stopped")


def whole_snapshots(daemon: Daemon, count: int, name: str = "s") -> Any:
    """Waits until that many have been saved, and gives them as `etwctl firings` does."""

    def listed() -> list[Any]:
        firings = json.loads(daemon.ctl("firings", name, "--format", "json").stdout)["firings"]
        whole = [s for firing in firings for s in firing["snapshots"] if not s["unfinished"]]
        return whole if len(whole) == count else []

    return wait_for(listed, f"{count} snapshots")
