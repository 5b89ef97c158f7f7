"""A live session's snapshots as .etl, and the merging of the files that ETW writes."""

import os
import re

import pytest
from support import etl_events as events
from support import etl_structure
from support.cuts import info, missing_kinds
from support.etl import Trace
from support.flight import SLOW, frame, whole_snapshots
from support.harness import dump, etwctl, wait_for
from support.standin_scenes import GAME_SESSION, SHOP, Tail, frames, in_order, sale, shop
from support.wine import windows_path

pytestmark = pytest.mark.etw_source
MS = 10_000  # ticks
BASE = 0x7FF6_00400000
PROFILE = {"kernel": ["process", "thread", "image_load", "profile"], "stacks": ["profile"]}
PROVIDERS = [{"name": "*Game"}, {"guid": SHOP}]


def recorder(folder, **keys):
    snapshots = {"folder": folder / "shots", "format": "etl"}
    return {"sessions": {"s": {"history": "16MiB", "snapshots": snapshots, **keys}}}


def program(library):
    path, facts = library
    image = events.image_load(100, rf"\SystemRoot\{path.name}", BASE, int(facts["SizeOfImage"]))
    return Trace().add(1, events.process_start(100, "a.exe"), events.thread_start(100, 104), image)


def add_sample(trace, ms):
    trace.add(ms * MS, events.sample(104, BASE + ms), cpu=ms % 4)
    trace.add(ms * MS + 1, events.stack(ms * MS, 100, 104, [BASE + ms, BASE]), cpu=ms % 4)


def assert_merged(path, library):
    """The file is read on Linux, which has neither the library, nor the drives, nor TDH."""
    (pdb,) = {(e["fields"]["PdbName"], e["fields"]["Age"]) for e in dump(path, "--event", "*RSDS")}
    assert pdb == (r"D:\build\a.pdb", int(library[1]["PDBAge"]))
    assert dump(path, "--event", "Image/*")[0]["path"].lower() == rf"c:\windows\{library[0].name}"
    (sold,) = dump(path, "--event", "Sold")
    assert (sold["fields"]["Item"], sold["labels"]) == ("atlas", {"Kind": "Book"})
    etl_structure.check(path)


def test_a_trigger_saves_before_and_after_in_full_and_merged(wine, etw, folder, library):
    etw.install(shop())
    triggers = {"slow": {"when": SLOW, "before": "300ms", "after": "200ms"}}
    daemon = wine.serve(recorder(folder, **PROFILE, providers=PROVIDERS, triggers=triggers))
    daemon.wait_state("s", "running")
    trace = program(library).add(500 * MS + 50, frame(250)).add(450 * MS + 50, sale("atlas"))
    for ms in range(1, 900):
        add_sample(trace, ms)
    etw.play(trace, patient=True)

    (shot,) = whole_snapshots(daemon, 1)
    path = folder / "shots" / shot["file"]
    samples = dump(path, "--event", "*Sample*")
    name = library[0].name
    assert [e["stack"] for e in samples] == [
        [f"{name}+{ms:#x}", f"{name}+0x0"] for ms in range(201, 701)
    ]
    assert {(e["process"], e["cpu"]) for e in samples} == {("a.exe", cpu) for cpu in range(4)}
    assert_merged(path, library)
    assert not missing_kinds(path) and "trigger 'slow' fired" in etwctl("info", path).stdout


def test_a_snapshot_has_the_context_that_the_history_has_evicted(wine, etw, folder, library):
    etw.install(shop())
    keys = {**PROFILE, "providers": [*GAME_SESSION["providers"], {"guid": SHOP}], "history": "1MiB"}
    daemon = wine.serve(recorder(folder, **{**keys, "kernel": [*PROFILE["kernel"], "cswitch"]}))
    tail = Tail(daemon, "s", "--event", "Sold")
    etw.play(program(library).add(2, events.cswitch(0, 104)))
    etw.play(frames(*range(20_000)), patient=True)
    trace = Trace().add(2 * MS, sale("atlas"))
    add_sample(trace, 1)
    etw.play(trace)
    tail.events(1)

    def taken():
        daemon.ctl("snapshot", "s", "-o", windows_path(path := folder / "now.etl"))
        return dump(path, "--event", "Sold") and path

    path = wait_for(taken, "the history to have the last event")
    numbers = [e["fields"]["n"] for e in dump(path, "--event", "Frame")]
    assert numbers == list(range(numbers[0], 20_000)) and 1000 < len(numbers) < 10_000
    (sample,) = dump(path, "--event", "*Sample*")
    assert (sample["process"], sample["stack"][0]) == ("a.exe", f"{library[0].name}+0x1")
    assert_merged(path, library)
    assert [e["process"] for e in dump(path, "--event", "Thread/CSwitch")] == ["a.exe"]
    assert daemon.session("s")["history"]["bytes"] <= 1 << 20


def test_loss_and_a_restart_are_gaps_in_the_snapshot(wine, etw, folder):
    daemon = wine.serve(recorder(folder, **GAME_SESSION))
    tail = Tail(daemon, "s")
    etw.play(frames(1))
    etw.lose(frames(2, 3))
    etw.play(frames(4))
    tail.events(2), tail.gaps(1)
    etw.stop(etw.session()["name"])
    tail.gaps(2)
    etw.play(frames(5))
    tail.events(3)

    def taken():
        daemon.ctl("snapshot", "s", "-o", windows_path(folder / "now.etl"))
        return [
            e["fields"]["n"] for e in dump(folder / "now.etl", "--event", "Frame") if "event" in e
        ]

    wait_for(lambda: taken() == [1, 4, 5], "the history to have the last event")
    found = info(folder / "now.etl")
    assert found["files"][0]["lost_events"] == 2 and found["gaps"] >= 2


def test_a_crash_leaves_a_snapshot_that_opens(wine, etw, folder):
    triggers = {"slow": {"when": SLOW, "before": "1s", "after": "30m"}}
    daemon = wine.serve(recorder(folder, providers=PROVIDERS[:1], triggers=triggers))
    daemon.wait_state("s", "running")
    etw.play(in_order(frame(250)))
    (part,) = wait_for(lambda: list((folder / "shots").glob("*.etl.part")), "a snapshot")
    wait_for(lambda: "Frame" in etwctl("dump", part, status=None).stdout, "its event")
    daemon.kill()
    daemon.start()
    wait_for(part.with_suffix("").exists, "its name")
    assert len([e for e in dump(part.with_suffix(""), "--event", "Frame") if "event" in e]) == 1
    assert "cut" in missing_kinds(part.with_suffix(""))


def test_a_full_disk_leaves_a_snapshot_that_opens(small_disk, wine, etw, folder):
    triggers = {"first": {"when": "fields.n == 0", "after": "30m"}}
    snapshots = {"folder": small_disk / "shots", "format": "etl", "keep": {"free": 0}}
    daemon = wine.serve(recorder(folder, **GAME_SESSION, triggers=triggers, snapshots=snapshots))
    daemon.wait_state("s", "running")
    etw.play(frames(*range(15_000)), patient=True)
    (shot,) = whole_snapshots(daemon, 1)
    path = small_disk / "shots" / shot["file"]
    numbers = [e["fields"]["n"] for e in dump(path, "--event", "Frame") if "event" in e]
    assert numbers == list(range(len(numbers))) and 1000 < len(numbers) < 15_000
    assert "cut" in missing_kinds(path) and "(error 112)" in daemon.log()


@pytest.mark.parametrize("mode", ["circular", "numbered"])
def test_a_file_that_etw_wrote_is_merged_when_it_closes(wine, etw, folder, library, mode):
    etw.install(shop())
    kept = {"file": folder / "t/s.etl", "size": "1MiB", "mode": mode}
    daemon = wine.serve({"sessions": {"s": {**PROFILE, "providers": PROVIDERS, "etl": kept}}})
    tail = Tail(daemon, "s", "--event", "Sold")
    etw.play(program(library).add(5, sale("atlas")))
    tail.events(1)
    daemon.stop()
    (path,) = (folder / "t").iterdir()
    assert re.search(r"merged .*\.etl", daemon.log()) and "warning" not in daemon.log()
    assert_merged(path, library)


def test_retention_spares_a_slow_merge_and_removes_what_a_crash_left(wine, etw, folder):
    etw.install(shop())
    (folder / "t").mkdir()
    (folder / "t/s-20200101T000000Z-1.etl.tmp").touch()
    output = {"folder": folder / "t", "format": "etl", "rotate": {"every": "1h"}}
    session = {"providers": PROVIDERS, "outputs": [{**output, "keep": {"age": "1d"}}]}
    daemon = wine.serve({"sessions": {"s": session}})
    tail = Tail(daemon, "s", "--event", "Sold")
    etw.play(in_order(sale("atlas")))
    tail.events(1)
    etw.hang("TdhGetEventInformation")
    etw.skip(3600)
    wait_for(lambda: list(folder.glob("t/s-2*Z-2.etl")), "a second file")
    # That file's hour starts when the rotation has ended, which only a later sweep shows.
    (old := folder / "t/s-20200101T000000Z-9.etl").touch()
    os.utime(old, (0, 0))
    wait_for(lambda: etw.skip(10) or not old.exists(), "a sweep")
    etw.skip(3600)
    wait_for(lambda: list(folder.glob("t/s-2*Z-3.etl")), "a third file")
    etw.release("TdhGetEventInformation")
    wait_for(lambda: daemon.log().count("merged") == 2, "both merges")
    assert "warning" not in daemon.log() and not list(folder.glob("t/*.tmp"))


def test_a_stop_does_not_wait_for_a_slow_merge_which_then_goes_on(wine, etw, folder):
    etw.install(shop())
    daemon = wine.serve({"sessions": {"s": {"providers": PROVIDERS, "etl": folder / "s.etl"}}})
    tail = Tail(daemon, "s", "--event", "Sold")
    etw.play(in_order(sale("atlas")))
    tail.events(1)
    etw.hang("TdhGetEventInformation")
    daemon.ctl("stop", "s")
    (unmerged,) = dump(folder / "s.etl", "--where", f'guid == "{SHOP}"')
    assert "raw" in unmerged
    etw.release("TdhGetEventInformation")
    wait_for(lambda: "merged" in daemon.log(), "the merge")
    assert dump(folder / "s.etl", "--event", "Sold")[0]["fields"]["Item"] == "atlas"
