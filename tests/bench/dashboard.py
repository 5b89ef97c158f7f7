"""etwctl dashboard on a generated trace of 10 million events, in headless Chromium"""

import random
import statistics
import time
from pathlib import Path

import pytest
from support.browser import open_browser
from support.dashboard import dashboard
from support.sample_trace import write_long_sample

from bench.tools import scratch, show

ROUNDS, ROUND_S = 365, 4
TRIALS = 7

# Runs `act`, and gives the milliseconds until the frame after `isDone` holds.
TIMED = """
const finish = arguments[arguments.length - 1], start = performance.now();
const one = (selector) => document.querySelector(selector), text = (s) => one(s)?.textContent ?? "";
const before = text(%(watched)r), list = one(".events");
const isDone = () => %(done)s;
const observer = new MutationObserver(check);
function check() {
  if (!isDone()) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => finish(performance.now() - start)));
}
const changes = {subtree: true, childList: true, attributes: true, characterData: true};
observer.observe(document.body, changes);
%(act)s;
check();
"""
CHANGED = "text(%r) !== before && !one('[aria-busy=true]')"


def timed(page, act, done, watched="body"):
    return page.driver.execute_async_script(TIMED % {"act": act, "done": done, "watched": watched})


def go(page, watched, **parameters):
    fragment = "&".join(f"{name}={value}" for name, value in parameters.items())
    act = f"location.hash = {fragment + '&source=machine:1'!r}"
    return timed(page, act, f"one({watched!r}) && {CHANGED % watched}", watched)


def utc(seconds):
    return f"2026-03-01T09:{30 + int(seconds // 60):02}:{seconds % 60:09.6f}Z"


def show_slowest(label, times_ms):
    figure = f"{statistics.median(times_ms):.0f} ms, {max(times_ms):.0f} ms"
    show(f"{label}: median, slowest", figure, "300 ms", max(times_ms) <= 300)


def first_screen(page, site, started):
    """Until the whole trace has been read, counted and ranked."""
    page.driver.get(site.url)
    timed(page, "", "one('.ranking tbody tr')")
    show("something on the first screen", f"{time.perf_counter() - started:.2f} s")
    count = f"{site.read()['end_row']:,} events"
    busiest = site.view("cpu")["processes"]["rows"][0]["cpu_ns"] / 1e9
    whole = f"{round(busiest) // 60} min {round(busiest) % 60} s"
    timed(
        page, "", f"text('.caption strong') === {count!r} && text('.ranking .amount') === {whole!r}"
    )
    seconds = time.perf_counter() - started
    show(
        f"all of it, for {count}",
        f"{seconds:.2f} s",
        "5 s",
        seconds <= 5,
    )


def moves(page):
    pick, length = random.Random(1), ROUNDS * ROUND_S
    zooms = []
    for share in (0.95, 0.5, 0.1, 1e-2, 1e-3, 1e-4, 1e-5):
        start = pick.uniform(0, length * (1 - share))
        ends = {"from": utc(start), "until": utc(start + length * share)}
        zooms.append(go(page, ".rankings", screen="cpu", **ends))
    show_slowest("a zoom", zooms)
    places = [utc(pick.uniform(0, length)) for _ in range(TRIALS)]
    show_slowest("a jump to a time", [go(page, ".events", screen="events", at=at) for at in places])
    more = "list.lastChild.offsetHeight !== height"
    scroll = "var height = list.lastChild.offsetHeight; list.scrollTop = %s"
    show_slowest("a page", [timed(page, scroll % end, more) for end in ["0", "1e9"] * 3])
    show("the flame graph of all of it", f"{go(page, '.flame', screen='flame'):.0f} ms")
    searched = go(page, ".view .empty", screen="events", search="nowhere")
    searched += timed(page, "", "text('.view .empty').startsWith('No event')")
    show("a search of every event that finds nothing", f"{searched / 1000:.2f} s")


def run():
    try:
        with scratch() as folder, open_browser() as page:
            page.driver.set_script_timeout(120)
            path = write_long_sample(folder / "long.etl", ROUNDS, ROUND_S)
            started = time.perf_counter()
            with dashboard(path) as site:
                first_screen(page, site, started)
                moves(page)
                status = Path(f"/proc/{site.process.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
                show("etwctl's peak memory", f"{peak:.0f} MiB", "under 500 MiB", peak < 500)
    except pytest.skip.Exception as skipped:
        print(f"  not run: it {skipped}")
