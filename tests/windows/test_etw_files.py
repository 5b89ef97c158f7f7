"""The .etl files that ETW writes for a session: private, rotated, and deleted when old."""

import os
import re

import pytest
from support import etl_events as events
from support import standin
from support.etl import Trace
from support.harness import dump, wait_for
from support.standin_scenes import GAME_SESSION, Tail, frames, in_order

pytestmark = pytest.mark.etw_source
MIB = 1 << 20
GAME = (events.process_rundown(100, "game.exe"), events.file_name(0x1000, r"\save.dat"))


def numbered(folder, pattern="*.etl"):
    return sorted(folder.glob(pattern), key=lambda file: int(file.stem.rpartition("-")[2]))


def is_private(path):
    """Wine keeps an access list as a Unix mode, in which Everyone is the others."""
    return not path.stat().st_mode & 0o004


def play_until(etw, condition):
    """Plays numbered frames, some 150 KiB at a time. Returns how many."""
    count = 0

    def play_more():
        nonlocal count
        etw.play(frames(*range(count, count + 1000)))
        count += 1000
        return condition()

    wait_for(play_more, "enough files")
    return count


def frame_numbers(*files):
    return [event["fields"]["n"] for event in dump(*files, "--event", "Frame")]


@pytest.mark.parametrize("groups", [[], ["process", "disk_io"], ["process", "disk_io", "priority"]])
def test_numbered_files_lose_nothing_and_each_stands_alone(wine, etw, folder, groups):
    etw.exists(in_order(*GAME))
    output = {"folder": folder / "new/traces", "format": "etl", "rotate": {"size": "1MiB"}}
    session = {**GAME_SESSION, "outputs": [output], **({"kernel": groups} if groups else {})}
    daemon = wine.serve({"sessions": {"s": session}})
    tail = Tail(daemon, "s", "--event", "Frame", "--event", "Thread/SetPriority")

    count = play_until(etw, lambda: len(numbered(folder / "new/traces")) >= 3)
    wait_for(lambda: sum("event" in line for line in tail.lines()) == count, "every frame")
    assert etw.session()["flags"] & standin.DISK_IO == standin.DISK_IO * bool(groups)
    assert bool(tail.gaps()) == ("priority" in groups)  # that group is off for a moment
    daemon.stop()

    files = numbered(folder / "new/traces")
    assert all(re.fullmatch(rf"s-\d{{8}}T\d{{6}}Z-{n}.etl", f.name) for n, f in enumerate(files, 1))
    assert all(file.stat().st_size >= MIB / 2 for file in files[:-1])  # merging packs them
    assert [n for file in files for n in frame_numbers(file)] == list(range(count))
    assert all(map(is_private, files))
    for file in files if groups else []:
        assert dump(file, "--event", "Process/DCStart")[0]["process"] == "game.exe"
        assert dump(file, "--event", "FileIo/FileRundown")[0]["path"] == r"\save.dat"
    assert len(etw.calls("StartTraceW")) == 1


def test_retention_deletes_the_oldest_of_the_sessions_own_files(wine, etw, folder):
    others = ["s-notes.etl", "s-20200101T000000Z-1.etl.bak", "t-20200101T000000Z-1.etl"]
    earlier = [f"s-20200101T000000Z-{number}.etl" for number in (9, 10)]
    for name in others + earlier:
        (folder / name).write_bytes(bytes(MIB))
    kept = {"file": folder / "s.etl", "size": "1MiB", "mode": "numbered", "keep": {"total": "2MiB"}}
    wine.serve({"sessions": {"s": {**GAME_SESSION, "etl": kept}}})

    wait_for(lambda: not (folder / earlier[0]).exists(), "the oldest to go")
    assert (folder / earlier[1]).exists()
    play_until(etw, lambda: list(folder.glob("s-*Z-4.etl")) and not list(folder.glob("s-*Z-1.etl")))
    assert not (folder / earlier[1]).exists()
    assert all((folder / name).exists() for name in others)


def test_files_rotate_by_time_and_go_by_age(wine, etw, folder):
    output = {
        "folder": folder / "t",
        "format": "etl",
        "rotate": {"every": "1h"},
        "keep": {"age": "1d"},
    }
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "outputs": [output]}}})
    daemon.wait_state("s", "running")
    [first] = numbered(folder / "t")

    etw.skip(3600)
    wait_for(lambda: "merged" in daemon.log(), "the first file to close")
    assert first.exists()
    os.utime(first, (0, 0))
    etw.skip(10)
    wait_for(lambda: not first.exists(), "the first file to go")


@pytest.mark.parametrize("cause", ["ETW", "the folder"])
def test_a_rotation_that_fails_is_told_once_and_tried_again(wine, etw, folder, cause):
    kept = {"file": folder / "t/s.etl", "size": "1MiB", "mode": "numbered"}
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "etl": kept}}})
    daemon.wait_state("s", "running")
    [first] = numbered(folder / "t")
    obstacles = [first.with_name(first.name.replace("-1.", f"-{n}.")) for n in range(2, 1002)]
    if cause == "ETW":
        etw.fail("ControlTraceW/update", 112)
    else:
        for obstacle in obstacles:
            obstacle.mkdir()

    count = play_until(etw, lambda: "warning" in daemon.log())
    if cause == "ETW":
        wait_for(lambda: etw.skip(5) or len(etw.calls("ControlTraceW/update")) > 1, "another try")
        assert "cannot begin the next file" in daemon.log()
    etw.heal()
    for obstacle in obstacles if cause != "ETW" else []:
        obstacle.rmdir()
    wait_for(lambda: etw.skip(5) or etw.calls("ControlTraceW/update", status=0), "a second file")
    daemon.stop()

    assert daemon.log().count("warning") == 1
    assert len(numbered(folder / "t")) == 2
    assert frame_numbers(first) == list(range(count))


def test_no_file_of_a_session_is_open_to_other_users_even_after_an_upgrade(wine, etw, folder):
    earlier = ["a.etl", "b-20200101T000000Z-1.etl", "c.previous.etl"]
    for name in [*earlier, "mine.etl"]:
        (folder / name).write_bytes(b"secret")
        (folder / name).chmod(0o644)
    sessions = {
        "a": {"etl": "a.etl", "outputs": ["out"]},
        "b": {"etl": {"file": "b.etl", "size": "1MiB", "mode": "numbered"}},
        "c": {"etl": {"file": "c.etl", "size": "1MiB"}},
    }
    daemon = wine.serve({"sessions": {n: {**GAME_SESSION, **s} for n, s in sessions.items()}})
    tails = [Tail(daemon, name) for name in sessions]
    etw.play(frames(1))
    assert all(tail.numbers(1) == [1] for tail in tails)
    daemon.stop()

    written = [*folder.glob("*.etl"), *folder.glob("out/*")]
    assert len(written) == 8
    assert [file.name for file in written if not is_private(file)] == ["mine.etl"]


@pytest.mark.parametrize("when", ["at the start", "at a rotation"])
def test_a_windows_that_replaces_the_file_does_not_get_to_fill_it(wine, etw, folder, when):
    kept = {"file": folder / "s.etl", "size": "1MiB", "mode": "numbered"}
    if when == "at the start":
        etw.replace_files()
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "etl": kept}}})
    if when == "at a rotation":
        daemon.wait_state("s", "running")
        etw.replace_files()
    play_until(etw, lambda: "only administrators can read" in daemon.log())
    daemon.stop()

    assert "icacls" in daemon.log()
    assert all(map(is_private, folder.glob("*.etl")))


def test_a_session_with_a_file_is_flushed_rarely(wine, etw, folder):
    etw.set_processors(16)
    kept = {"file": folder / "s.etl", "size": "256MiB"}
    daemon = wine.serve({"sessions": {"s": {"kernel": ["cswitch"], "etl": kept}}})
    tail = Tail(daemon, "s", "--event", "Thread/CSwitch")
    trace = Trace(processors=16)
    for step in range(16 * 200):  # each processor logs a little, for two seconds
        trace.add(step * standin.HZ // 1600, events.cswitch(0, 0), cpu=step % 16)

    begun = etw.play(trace)
    tail.events(16 * 200)
    seconds = (etw.now()[0] - begun) / standin.HZ
    daemon.stop()

    assert (folder / "s.etl").stat().st_size < (seconds + 2) * 16 * 64 * 1024


def test_a_circular_file_has_a_size(wine, etw, folder):
    kept = {"file": folder / "kept.etl", "size": "1MiB"}
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "etl": kept}}})
    tail = Tail(daemon, "s")

    etw.play(frames(*range(20_000)))  # more than 2 MiB
    tail.events(20_000)
    daemon.stop()

    assert (folder / "kept.etl").stat().st_size <= 1.1 * MIB  # merging adds a little
    numbers = [
        e["fields"]["n"] for e in dump(folder / "kept.etl", "--event", "Frame") if "gap" not in e
    ]
    assert numbers[0] > 0 and numbers == list(range(numbers[0], 20_000))


def test_a_second_session_with_the_same_file_fails_and_destroys_nothing(wine, etw, folder):
    (folder / "x.etl").write_text("from before a crash")
    second = {**GAME_SESSION, "etl": folder / "X.etl", "start": "manual"}
    daemon = wine.serve({"sessions": {"a": {**GAME_SESSION, "etl": folder / "x.etl"}, "b": second}})
    daemon.wait_state("a", "running")

    assert "already writes" in daemon.ctl("start", "b", status=1).stderr
    assert (folder / "x.previous.etl").read_text() == "from before a crash"

    daemon.ctl("stop", "a")
    daemon.ctl("start", "b")


def test_an_earlier_file_is_closed_whatever_its_letter_case(wine, etw, folder):
    (folder / "Apps.etl").write_text("earlier")
    (folder / "Apps.etl").chmod(0o644)
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "etl": folder / "apps.etl"}}})
    daemon.wait_state("s", "running")
    assert is_private(folder / "apps.previous.etl")


def test_a_folder_is_no_etl_file(wine, etw):
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "etl": "traces/", "start": "manual"}}})
    assert "'etl' names a file" in daemon.ctl("start", "s", status=1).stderr
