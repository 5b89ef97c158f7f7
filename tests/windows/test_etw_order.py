"""Whatever order ETW delivers its processors' buffers in, and however slow or unwilling it is."""

import json
import lzma
import random
import re
from collections import Counter

import pytest
from support import etl_events as events
from support.etl import Trace
from support.harness import dump, wait_for
from support.standin_scenes import Tail, in_order

KERNEL = ["process", "thread", "image_load", "profile", "disk_io", "disk_io_init", "hard_fault"]
PATTERNS = ["Process/Start", "Thread/Start", "Image/Load", "PerfInfo/SampledProfile", "DiskIo/*"]
SELECTION = [word for pattern in PATTERNS for word in ("--event", f"Kernel:{pattern}")]


def open_files(path):
    """The files open at the trace's start, which a file's reader finds by looking ahead."""
    first = {}
    for event in dump(path, "--event", "Kernel:FileIo/*"):
        first.setdefault(event["fields"]["FileObject"], event)
    return in_order(
        *(
            events.file_name(int(key, 16), event["fields"]["FileName"])
            for key, event in first.items()
            if event["event"] != "FileIo/FileCreate"
        )
    )


def subject_of(event, start):
    """Wine's drives have other letters than the traced machine's."""
    path = re.sub(r"^(\\Device\\\w+|\w:)", "", event.get("path", "")).lower()
    subject = (event["event"], event.get("pid"), event.get("tid"), event.get("process"), path)
    return (event["ticks"] - start, *subject, json.dumps(event["fields"]))


def test_real_records_shuffled_over_16_processors_are_as_in_the_file(wine, etw, corpus, folder):
    name = "win7-x64-kernel-clr"
    path = folder / "real.etl"
    path.write_bytes(lzma.decompress((corpus / "etl" / f"{name}.etl.xz").read_bytes()))
    origin = dump(path, "--event", "Header/LogFile")[0]["ticks"]
    # Only a file's reader can name a thread before the opening rundown has.
    opening_ticks = dump(path, "--event", "Thread/DCStart")[-1]["ticks"] - origin
    filed = {subject_of(event, origin): event for event in dump(path, *SELECTION)}
    etw.set_processors(16)
    etw.shuffle(7, pause_ms=3)
    etw.exists(open_files(path))
    daemon = wine.serve({"sessions": {"k": {"kernel": KERNEL, "stacks": True, "latency": "5s"}}})
    tail = Tail(daemon, "k", *SELECTION)

    start = etw.play(path, patient=True, spread=True)
    live = tail.events(len(filed))

    assert tail.gaps() == []
    assert len({event["cpu"] for event in live}) == 16
    assert [event["ticks"] for event in live] == sorted(event["ticks"] for event in live)
    counts = Counter(f"{e['guid']}/0/{e['opcode']}/{e['version']}" for e in live)
    by_time = {(e["guid"], e["ticks"] - start + origin): e["fields"] for e in live}
    live = [event for event in live if event["ticks"] - start > opening_ticks]
    later = {subject for subject in filed if subject[0] > opening_ticks}
    assert sorted({subject_of(event, start) for event in live} ^ later, key=str)[:6] == []
    assert sum("path" in event for event in live) > 500
    assert sum("stack" in event for event in live) > 15_000
    # The user half of a stack can come at any time, and a live event does not wait for ever.
    stacks = [(e.get("stack", []), filed[subject_of(e, start)].get("stack", [])) for e in live]
    assert all(got == whole[: len(got)] for got, whole in stacks)
    assert sum(got != whole for got, whole in stacks) < len(stacks) / 1000
    assert daemon.figure("VmHWM") < 100 * 1024

    expected = json.loads((corpus / "expected" / f"{name}.json").read_text())
    assert len(counts) >= 6 and counts == {key: expected["counts"][key] for key in counts}
    compared = 0
    for sample in (s for s in expected["samples"] if s["key"] in counts):
        fields = by_time[sample["key"][:36], sample["ticks"]]
        for key, value in sample["fields"].items():
            compared += 1
            assert str(fields[key]) in (str(value), isinstance(value, int) and hex(value))
    assert compared > 20


def short_processes(draw, first_number, count):
    """Short processes that pass four ids around, each with one sample that its name tells."""
    trace, ticks = Trace(processors=16), 0
    for number in range(first_number, first_number + count):
        pid = 1000 + 8 * (number % 4)
        for record in (
            events.process_start(pid, f"p{number}.exe"),
            events.thread_start(pid, pid + 4),
            events.sample(pid + 4, number),
            events.thread_end(pid, pid + 4),
            events.process_end(pid, f"p{number}.exe"),
        ):
            ticks += draw.randint(1, 4000)
            trace.add(ticks, record, cpu=draw.randrange(16))
    return trace


def late_records_logged(daemon):
    counts = re.findall(r"too late to be sorted: ([\d,]+);", daemon.log())
    return sum(int(count.replace(",", "")) for count in counts)


def test_late_records_are_counted_in_the_status_and_logged_when_the_run_ends(wine, etw):
    def late_records():
        etw.play(short_processes(random.Random(1), 1, 20), patient=True)
        tables = daemon.session("k")["tables"]
        return sum(table["overflows"] for table in tables if table["name"] == "etw_sort_ms")

    etw.set_processors(16)
    etw.shuffle(1, pause_ms=20)
    daemon = wine.serve({"sessions": {"k": {"kernel": ["process", "profile"], "latency": "10ms"}}})
    Tail(daemon, "k", "--event", "PerfInfo/SampledProfile")
    counted = wait_for(late_records, "a late record")
    daemon.stop()
    assert late_records_logged(daemon) >= counted


CALLS = ["StartTraceW", "ControlTraceW/query", "ControlTraceW/flush", "ControlTraceW/update"]
CALLS += ["TraceSetInformation", "EnableTraceEx2", "OpenTraceW", "ProcessTrace", "CloseTrace"]


@pytest.mark.parametrize("seed", range(6))
def test_a_random_windows(wine, etw, seed):
    draw = random.Random(seed)
    etw.set_processors(16)
    etw.shuffle(seed, pause_ms=draw.choice([0, 2]), straggler=draw.random() < 0.3)
    etw.add_counters(draw.choice([0, 2]))
    etw.slow_closing_rundowns(draw.choice([0, 300]))
    for behaviour in (etw.use_future_versions, etw.deliver_final_rundown):
        if draw.random() < 0.4:
            behaviour()
    for call in draw.sample(CALLS, 3):
        etw.slow(call, draw.choice([5, 60]), percent=30)
    session = {"kernel": ["process", "profile", "registry"], "latency": "1s"}
    daemon = wine.serve({"sessions": {"k": session}})
    tail = Tail(daemon, "k", "--event", "PerfInfo/SampledProfile")

    def samples():
        return [line for line in tail.lines() if "event" in line]

    def number_of(sample):
        return int(sample["fields"]["InstructionPointer"], 16)

    def await_attribution(number):
        wait_for(
            lambda: (
                etw.play(short_processes(draw, number, 1))
                and any(number_of(s) == number and "process" in s for s in samples())
            ),
            "a sample with its process",
        )

    await_attribution(0)
    for call in draw.sample(CALLS[:-1], 2):
        etw.fail(call, draw.choice([5, 8, 87, 1450]), times=draw.randint(1, 2), percent=50)
    etw.stop(etw.session()["name"])
    await_attribution(1)
    gaps_before, lost = len(tail.gaps()), set()
    for first in range(100, 1100, 100):
        fate = draw.choice(["played"] * 3 + ["lost", "stopped"])
        if fate == "lost":
            etw.lose(
                short_processes(draw, first, 100),
                as_buffer=draw.random() < 0.5,
                tell=draw.random() < 0.5,
            )
            lost.update(range(first, first + 100))
        else:
            etw.play(short_processes(draw, first, 100), patient=True)
        if fate == "stopped":
            etw.stop(etw.session()["name"])
            await_attribution(first // 100 + 1)
    await_attribution(99)

    def numbers():
        return sorted(number_of(sample) for sample in samples() if number_of(sample) >= 100)

    wait_for(lambda: len(numbers()) >= 1000 - len(lost), "every sample")
    assert numbers() == sorted(set(range(100, 1100)) - lost)
    assert not lost or len(tail.gaps()) > gaps_before
    named = [sample for sample in samples() if "process" in sample]
    wrong = [(number_of(s), s["process"]) for s in named if s["process"] != f"p{number_of(s)}.exe"]
    assert len(named) > len(numbers()) / 2
    daemon.stop()
    # Only a machine that stalls for a fifth of the latency has late records.
    assert len(wrong) <= late_records_logged(daemon), wrong
    assert etw.sessions() == [] or etw.calls("ControlTraceW/query", injected=True)


@pytest.mark.etw_source
def test_a_stop_delivers_the_last_events_though_the_closing_rundown_outlasts_it(wine, etw):
    daemon = wine.serve({"sessions": {"k": {"kernel": ["cswitch"], "latency": "1h"}}})
    tail = Tail(daemon, "k", "--event", "Thread/CSwitch")
    etw.slow_closing_rundowns(3_600_000)
    etw.play(in_order(events.cswitch(0, 104)))

    daemon.ctl("stop", "k")

    assert tail.events(1)[0]["fields"]["NewThreadId"] == 104
