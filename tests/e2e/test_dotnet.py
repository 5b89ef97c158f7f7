"""The names of .NET frames, from a trace's own method events, and the runtime's stacks."""

import collections
import lzma
import random

import pytest
from support import clr_events as clr
from support import etl
from support import etl_events as events
from support.etl import Trace
from support.harness import dump, etwctl
from support.paths import ROOT

PID, TID, CODE = 100, 104, 0x7FF8_00100000
SAMPLES = ("--event", "Kernel:PerfInfo/SampledProfile")
CLR = "Microsoft-Windows-DotNETRuntime"
THROWS = ("--event", f"{CLR}:Exception/Start")


def functions(event):
    frames = event.get("frames") or [{}] * len(event.get("stack", []))
    return [frame.get("function") for frame in frames]


def sample(trace, ticks, *frames, pid=PID, tid=TID):
    trace.add(ticks, events.sample(tid, frames[0]), events.stack(ticks, pid, tid, frames))


def sampled(trace, folder, *options):
    """The functions of each sample's frames, by its ticks."""
    path = trace.write(folder / "t.etl")
    return {e["ticks"]: functions(e) for e in dump(*SAMPLES, *options, path) if "gap" not in e}


A, B = "App.Orders.Total", "App.Users.Find"
# Method events as (ticks, kind, name, offset, size), and the name at offset 0x20 at ticks 5, 15,
# 25, 35 and 45.
LIVES = {
    "load": ([(10, "load", A, 0, 64)], [None, A, A, A, A]),
    "unload": ([(10, "load", A, 0, 64), (30, "unload", A, 0, 64)], [None, A, A, None, None]),
    "only an unload": ([(30, "unload", A, 0, 64)], [A, A, A, None, None]),
    "opening rundown": ([(10, "dc_start", A, 0, 64)], [A] * 5),
    "closing rundown": ([(50, "dc_end", A, 0, 64)], [A] * 5),
    "load and rundown": ([(10, "load", A, 0, 64), (50, "dc_end", A, 0, 64)], [None, A, A, A, A]),
    "reuse": (
        [(10, "load", A, 0, 64), (20, "unload", A, 0, 64), (30, "load", B, 0, 64)],
        [None, A, None, B, B],
    ),
    "reuse by a rundown's method": (
        [(20, "unload", A, 0, 64), (30, "load", B, 16, 32), (50, "dc_end", B, 16, 32)],
        [A, A, None, B, B],
    ),
    "a rundown after an unload": (
        [(20, "unload", A, 16, 64), (50, "dc_end", B, 0, 64)],
        [A, A, B, B, B],
    ),
    "a load over a part": (
        [(10, "load", A, 0, 64), (30, "load", B, 48, 64)],
        [None, A, A, None, None],
    ),
    "rundowns that disagree": (
        [(10, "dc_start", A, 0, 64), (40, "dc_end", B, 0, 64)],
        [A, None, None, None, B],
    ),
    "a terse load": (
        [(10, "load", None, 0, 64), (50, "dc_end", A, 0, 64)],
        [None, A, A, A, A],
    ),
    "a terse unload": (
        [(10, "load", A, 0, 64), (30, "unload", None, 0, 64)],
        [None, A, A, None, None],
    ),
    "a terse load of another": (
        [(10, "load", A, 0, 64), (30, "load", None, 0, 64)],
        [None, A, A, None, None],
    ),
    "no code": ([(10, "load", A, 0x20, 0)], [None] * 5),
    "too much code": ([(10, "load", A, 0, 0xFFFFFFFF)], [None] * 5),
}


@pytest.mark.parametrize("case", LIVES)
def test_a_frame_has_the_method_of_its_time(folder, case):
    logged, expected = LIVES[case]
    trace = Trace()
    for ticks, kind, name, offset, size in logged:
        trace.add(ticks, clr.method(kind, PID, name, CODE + offset, size), cpu=ticks // 10 % 4)
    for ticks in range(5, 50, 10):
        sample(trace, ticks, CODE + 0x20)
    assert [names[0] for names in sampled(trace, folder).values()] == expected


def test_a_method_names_only_its_own_process(folder):
    trace = Trace()
    trace.add(10, events.process_start(PID, "one.exe"), clr.method("load", PID, A, CODE, 64))
    trace.add(30, events.process_end(PID, "one.exe"))
    trace.add(40, events.process_start(PID, "two.exe"))
    trace.add(60, clr.method("dc_end", PID, B, CODE + 64, 64))
    sample(trace, 20, CODE, CODE + 70)
    sample(trace, 21, CODE, CODE + 70, pid=200, tid=204)
    sample(trace, 50, CODE, CODE + 70)
    assert sampled(trace, folder) == {20: [A, None], 21: [None, None], 50: [None, B]}


def test_a_return_address_is_in_the_method_that_called(folder):
    trace = Trace()
    trace.add(1, clr.method("load", PID, A, CODE, 64), clr.method("load", PID, B, CODE + 64, 64))
    sample(trace, 10, CODE + 64, CODE + 64, CODE + 128, CODE + 129)
    sample(trace, 20, 0xFFFFF800_00001000, CODE + 64)  # interrupted at its first instruction
    assert sampled(trace, folder) == {10: [B, A, B, None], 20: [None, B]}


def test_a_precompiled_method_keeps_its_module(folder):
    trace = Trace().add(1, events.image_load(PID, "C:\\App.ni.dll", CODE, 0x10000))
    trace.add(90, clr.method("dc_end", PID, A, CODE + 0x100, 64, flags=0))
    sample(trace, 10, CODE + 0x110, CODE + 0x500)
    (event,) = dump(*SAMPLES, trace.write(folder / "t.etl"))
    assert event["stack"] == ["App.ni.dll+0x110", "App.ni.dll+0x500"]
    assert event["frames"][0] == {"module": "App.ni.dll", "offset": "0x110", "function": A}


def test_names_are_text_of_a_bounded_size(folder):
    names = ["Main", "App.Größe\x1b.Zähle", "App.\ud800.F", "App." + "é" * 5000 + ".F"]
    trace = Trace()
    for n, name in enumerate(names):
        trace.add(1, clr.method("load", PID, name, CODE + n * 64, 64))
    cut_off = clr.method_payload(A, CODE + 256, 64)[:50]
    trace.add(1, etl.event(clr.RUNTIME, 143, cut_off, pid=PID))
    trace.add(1, etl.event(clr.RUNTIME, 143, cut_off[:30], pid=PID))
    sample(trace, 10, *(CODE + n * 64 + 8 for n in range(5)))
    expected = [*names[:2], "App.\ufffd.F", "App." + "é" * 2044 + "...", None]
    assert sampled(trace, folder) == {10: expected}


def test_classic_records_name_methods_too(folder):
    payload = clr.method_payload(A, CODE, 64)
    trace = Trace().add(
        1, etl.classic("3044f61a-99b0-4c21-b203-d39423c73b00", 37, 1, payload, pid=PID)
    )
    sample(trace, 10, CODE)
    assert sampled(trace, folder) == {10: [A]}


def test_names_and_stacks_do_not_depend_on_the_schema(folder):
    (folder / "other.man").write_text(f"""
        <instrumentationManifest><instrumentation><events>
        <provider name="Microsoft-Windows-DotNETRuntime" guid="{{{clr.RUNTIME}}}"><events>
        <event value="143" version="1" symbol="Loaded" template="t"/>
        <event value="82" symbol="Walked" template="t"/>
        </events><templates><template tid="t"><data name="X" inType="win:UInt8"/></template>
        </templates></provider></events></instrumentation></instrumentationManifest>""")
    trace = Trace().add(1, clr.method("load", PID, A, CODE, 64))
    trace.add(2, clr.exception(PID, TID), clr.stack(PID, TID, [CODE, 8, 9]))
    _, load, throw, walk = dump("--schemas", folder / "other.man", trace.write(folder / "t.etl"))
    assert list(load["fields"]) == list(walk["fields"]) == ["X"]
    assert functions(throw) == [A, None, None]


def churn(seed, count):
    """A trace in which two processes' code comes and goes, and what each sample should show."""
    draw = random.Random(seed)
    trace, expected = Trace(), {}
    live = {pid: {CODE + n * 512: (f"Old.M{n}", 100) for n in range(8)} for pid in (PID, 200)}
    for ticks in range(10, 10 + count):
        pid = draw.choice(list(live))
        code, start, size = live[pid], CODE + draw.randrange(4096), draw.randrange(1, 200)
        chance = draw.random()
        if chance < 0.1 and code:
            start = draw.choice(list(code))
            name, size = code.pop(start)
            trace.add(ticks, clr.method("unload", pid, name, start, size), cpu=draw.randrange(4))
        elif chance < 0.4:
            if not any(start < at + n and at < start + size for at, (_, n) in code.items()):
                code[start] = (name := f"dynamicClass.F{ticks}", size)
                trace.add(ticks, clr.method("load", pid, name, start, size), cpu=draw.randrange(4))
        else:
            address = CODE + start % 4096 // 64 * 64  # so that stacks recur
            sample(trace, ticks, address, pid=pid, tid=pid + 4)
            found = [name for at, (name, n) in code.items() if at <= address < at + n]
            expected[ticks] = found or [None]
    for pid, code in live.items():
        for start, (name, size) in code.items():
            trace.add(10 + count, clr.method("dc_end", pid, name, start, size))
    return trace, expected


@pytest.mark.threads
def test_names_follow_code_that_comes_and_goes_into_a_recording(folder):
    trace, expected = churn(1, 20_000)
    assert sampled(trace, folder) == expected
    assert (folder / "t.etl").stat().st_size > 1 << 20  # so it is read on several threads
    etwctl("dump", *SAMPLES, folder / "t.etl", "-o", folder / "t.etwd")
    assert {e["ticks"]: functions(e) for e in dump(folder / "t.etwd")} == expected


def test_a_stored_recording_keeps_its_names():
    (event,) = dump(ROOT / "tests" / "data" / "version-2-dotnet.etwd")
    assert event["stack"] == ["0x7ff800100010", "0x10", "App.ni.dll+0x110"]
    assert functions(event) == [A, None, B]


def thrown(trace, folder):
    path = trace.write(folder / "t.etl")
    return [event.get("stack") for event in dump(*THROWS, path) if "gap" not in event]


@pytest.mark.parametrize("pointer_size", [4, 8])
def test_the_runtimes_stack_joins_its_threads_last_event(folder, pointer_size):
    trace = Trace()
    trace.add(10, clr.exception(PID, TID), clr.exception(PID, TID), clr.exception(PID, 108))
    trace.add(11, events.ready_thread(108, pid=PID, tid=TID))
    trace.add(12, clr.stack(PID, TID, [0x10, 0x80000020], pointer_size), cpu=1)
    trace.add(13, clr.stack(PID, TID, [0x30], pointer_size), cpu=1)  # of an event that is missing
    assert thrown(trace, folder) == [None, ["0x10", "0x80000020"], None]


def test_an_event_keeps_its_first_stack(folder):
    trace = Trace()
    trace.add(10, clr.exception(PID, TID, extended=[(6, etl.pointers(0, 0x11, 0x12))]))
    trace.add(11, clr.stack(PID, TID, [0x19]))
    trace.add(20, clr.exception(PID, TID), events.stack(20, PID, TID, [0x21]))
    trace.add(21, clr.stack(PID, TID, [0x29]))
    trace.add(30, clr.exception(PID, TID), clr.stack(PID, TID, [0x39]))
    trace.add(31, events.stack(30, PID, TID, [0x31]))
    assert thrown(trace, folder) == [["0x11", "0x12"], ["0x21"], ["0x39"]]


def test_the_runtimes_stack_does_not_cross_a_gap(folder):
    trace = Trace().add(10, clr.exception(PID, TID)).flush(15)
    trace.add(20, events.ready_thread(108)).flush(25, flags=etl.EVENTS_LOST)
    trace.add(30, clr.stack(PID, TID, [0x10]))
    assert thrown(trace, folder) == [None]


# Counted by another reader: the frames of the kernel's stacks that are in no module, those of them
# that are in the range of a method event, and those in one method. It missed the 16 of a hard fault
# whose kernel half was logged after that of a sample which interrupted it.
REAL = [
    (["win8-x64-kernel-clr32-compressed.etl"], 41947 + 16, 41451, "Test.Program.Main", 4813),
    (["win7-x64-kernel-clr.etl.xz"], 4617, 4175, "Test.Main", 2279),
    (
        ["win10-x64-user-diaghub.etl", "win10-x64-kernel-diaghub.etl"],
        *(2153, 2153, "EFTestApp.Program.Main", 203),
    ),
    (["win11-x64-kernel-tracelogging.etl.xz"], 70, 70, "Test.Main", 0),
]


@pytest.mark.release_only
@pytest.mark.parametrize(("names", "outside", "named", "function", "count"), REAL)
def test_real_traces_have_their_methods(corpus, folder, names, outside, named, function, count):
    paths = [corpus / "etl" / name for name in names]
    if paths[0].suffix == ".xz":
        (folder / "t.etl").write_bytes(lzma.decompress(paths[0].read_bytes()))
        paths = [folder / "t.etl"]
    found = collections.Counter()
    for event in dump("--where", f'stack exists and not provider startswith "{CLR}"', *paths):
        pairs = zip(event.get("stack", []), functions(event), strict=True)
        found.update(name for frame, name in pairs if "+" not in frame)
    assert found.total() == outside
    assert outside - found[None] >= named
    assert found[function] == count


@pytest.mark.release_only
def test_each_real_stack_of_the_runtime_finds_its_event(corpus):
    path = corpus / "etl" / REAL[0][0][0]
    joined = dump("--event", f"{CLR}*:*", "--where", "stack exists", path)
    walks = dump("--event", f"{CLR}*:CLRStack*", path)
    assert len(walks) == 5206
    assert sorted((e["tid"], len(e["stack"])) for e in joined if "stack" in e) == sorted(
        (e["tid"], e["fields"]["FrameCount"]) for e in walks
    )
