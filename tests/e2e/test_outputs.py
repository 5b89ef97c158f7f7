"""Outputs: rotation, crashes, full disks and retention."""

import csv
import functools
import json
import os
import random
import resource
import shutil
import stat

import pytest
from support import etl_events as events
from support import recording
from support.etl import Trace
from support.harness import PATIENCE_S, Daemon, dump, etwctl, json_lines, run, wait_for
from support.live import kernel_config, needs_live_kernel
from support.sample_trace import COMPILER, RESIDENT, write_large, write_sample

pytestmark = pytest.mark.threads


def session(path, *outputs, start="always", **options):
    replay = {"file": str(path), "speed": "max", **options}
    return {"replay": replay, "start": start, **({"outputs": list(outputs)} if outputs else {})}


def one_session(*arguments, **options):
    return {"sessions": {"s": session(*arguments, **options)}}


def status(daemon, index=0):
    output = daemon.session("s")["outputs"][index]
    assert output["matched"] == output["delivered"] + output["dropped"] + output["queued"]
    return output


def has_run(daemon, name):
    about = daemon.session(name)
    return about["events"] and about["state"] == "stopped"


def run_to_end(folder, config):
    with Daemon(folder, config) as daemon:
        for name in config["sessions"]:
            wait_for(functools.partial(has_run, daemon, name), f"the end of {name}")
    return daemon


def files(folder):
    return sorted(folder.iterdir()) if folder.is_dir() else []


def text(*arguments):
    return etwctl("dump", "--format", "json", *arguments).stdout


def tally(lines):
    """The events, and those that gaps count."""
    gaps = [line["gap"] for line in lines if "gap" in line]
    assert {gap["stage"] for gap in gaps} <= {"subscriber"}
    return len(lines) - len(gaps), sum(gap["events"] for gap in gaps)


@pytest.fixture
def sample(folder):
    return write_sample(folder / "sample.etl", seconds=0.4)


def noisy_trace(folder, count, ticks_apart):
    """Numbered events that do not compress."""
    trace, noise = Trace(), random.Random(1)
    for i in range(count):
        fields = {"n": i, "noise": noise.randbytes(200).hex()}
        trace.add(10 + i * ticks_apart, events.tracelogging("P", "Tick", fields))
    return trace.write(folder / "noisy.etl")


def test_no_event_is_lost_or_doubled_in_100_rotations(folder, serve):
    source = noisy_trace(folder, 18000, ticks_apart=0)  # so only the files' order can sort them
    outputs = [{"folder": "a", "rotate": {"size": "4KiB", "every": "10ms"}}]
    outputs.append({"folder": "b", "format": "json", "rotate": {"size": "4KiB"}})
    daemon = serve(one_session(source, *outputs))
    expected = text(source)
    total = expected.count("\n")
    wait_for(lambda: [status(daemon, i)["delivered"] for i in range(2)] == [total, total])
    assert status(daemon)["matched"] == total
    daemon.stop()
    assert min(len(files(folder / name)) for name in "ab") > 100
    lines = "".join(path.read_text() for path in files(folder / "b"))
    assert lines.replace('"session":"s",', "") == expected
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (32, 32))
    done = etwctl("dump", "--format", "json", *reversed(files(folder / "a")), preexec_fn=limit)
    assert (done.stdout, done.stderr) == (expected, "")


def test_each_recording_begins_with_the_state_even_when_filtered(folder, sample):
    output = {"folder": "out", "events": ["Thread/CSwitch"], "rotate": {"every": "60ms"}}
    run_to_end(
        folder, {"sessions": {"s": {**session(sample, output, speed=0.5), "latency": "2ms"}}}
    )
    written = files(folder / "out")
    assert dump(*written) == dump(sample, "--event", "Thread/CSwitch")
    for path in written:
        lines = dump("--state", path)
        names = {e["process"] for e in lines if e.get("state") and e["event"] == "Process/DCStart"}
        assert (
            names - {COMPILER.name} == {program.name for program in RESIDENT} or path == written[0]
        )
        assert lines[0].get("state") or path == written[0]


def test_text_outputs_in_a_foreign_folder_are_private_and_filtered(folder, sample):
    out = folder / "Spur ü 漢字 🙂" / "deep"
    chosen = {"events": ["DiskIo/*", "Frame"], "where": "pid == 4200", "rotate": {"size": "4KiB"}}
    outputs = [{"folder": str(out), "format": format, **chosen} for format in ("json", "csv")]
    config = json.dumps(one_session(sample, *outputs), ensure_ascii=False)
    with Daemon(folder, config) as daemon:
        wait_for(lambda: all(status(daemon, i)["delivered"] for i in range(2)))
        daemon.wait_state("s", "stopped")
    expected = dump(sample, "--event", "DiskIo/*", "--event", "Frame", "--where", "pid == 4200")
    lines = [
        line for path in sorted(out.glob("s-*.jsonl")) for line in json_lines(path.read_text())
    ]
    assert lines == [{**event, "session": "s"} for event in expected]
    rows = [
        row
        for path in sorted(out.glob("s-*.csv"))
        for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())
    ]
    assert [row["time"] for row in rows] == [event["time"] for event in expected]
    assert not any(
        path.stat().st_mode & (stat.S_IRWXO | stat.S_IWGRP) for path in [out, *files(out)]
    )


def quiet_trace(folder):
    trace = Trace()
    trace.add(10, events.tracelogging("P", "Early", {}))
    trace.add(3600 * 10_000_000, events.tracelogging("P", "Late", {}))
    return trace.write(folder / "quiet.etl")


def test_a_quiet_session_is_flushed_and_rotated(folder, serve):
    outputs = [{"folder": "open"}, {"folder": "closed", "rotate": {"every": "100ms"}}]
    serve(one_session(quiet_trace(folder), *outputs, speed=1))
    wait_for(lambda: files(folder / "open") and "Early" in text(*files(folder / "open")))
    path = wait_for(lambda: files(folder / "closed"))[0]
    wait_for(lambda: [b.kind for b in recording.blocks(path.read_bytes())][-1:] == [recording.END])


def test_a_live_recording_names_its_machine_and_replays(folder, serve):
    needs_live_kernel()
    output = {"folder": "out", "where": "process == 'true'", "events": ["Process/*"]}
    config = kernel_config(kernel=["process"], stacks=False, start="always", outputs=[output])
    daemon = serve(config)
    daemon.wait_state("kernel", "running")
    child = daemon.spawn("true")
    child.wait()
    wait_for(
        lambda: files(folder / "out") and f'"pid":{child.pid},' in text(*files(folder / "out"))
    )
    daemon.stop()
    (path,) = files(folder / "out")
    (facts,) = json.loads(etwctl("info", "--format", "json", path).stdout)["files"]
    assert (facts["os"], facts["session"], facts["closed"]) == ("linux", "kernel", True)
    assert os.getpid() in {event["pid"] for event in dump("--state", path) if event.get("state")}
    replayed = serve(one_session(path, start="on_demand")).ctl("tail", "s", "--format", "json")
    assert json_lines(replayed.stdout) == [{**event, "session": "s"} for event in dump(path)]


def test_after_sigkill_every_file_gives_its_whole_blocks(folder):
    source = noisy_trace(folder, 2000, ticks_apart=1000)
    lines = text(source).split("\n")
    config = one_session(source, {"folder": "out", "rotate": {"size": "100KiB"}}, speed=1)
    for moment in range(12):
        shutil.rmtree(folder / "out", ignore_errors=True)
        daemon = Daemon(folder, config).start()
        wait_for(lambda: len(files(folder / "out")) > moment // 4)  # noqa: B023
        for _ in range(moment % 4):
            status(daemon)
        daemon.kill()
        written = files(folder / "out")
        got = [line for line in text(*written).split("\n") if line.startswith('{"time"')]
        assert got == lines[: len(got)]
        whole = [recording.blocks(path.read_bytes()) for path in written]
        assert len(got) >= sum(blocks[-1].events_before for blocks in whole if blocks)


def fill(path):
    with open(path, "wb", buffering=0) as file, pytest.raises(OSError):
        while True:
            file.write(bytes(4096))


@pytest.mark.release_only
@pytest.mark.parametrize("format", ["etwd", "json"])
def test_a_full_disk_is_the_outputs_own_gap(small_disk, folder, serve, format):
    source = folder / "large.etl"
    total = write_large(source, 6 << 20)
    fill(small_disk / "ballast")
    output = {"folder": "disk", "format": format, "queue": "256KiB", "keep": {"free": 0}}
    daemon = serve(one_session(source, output, start="manual"))
    tail = daemon.tail("s", "--queue", "64MiB", "-o", folder / "all")
    daemon.wait_subscribers("s", 1)
    daemon.ctl("start", "s")
    assert tail.wait(PATIENCE_S) == 0
    assert (folder / "all").read_bytes().count(b'{"time"') == total
    wait_for(lambda: "No space left" in (status(daemon)["error"] or ""))

    run("mount", "-o", "remount,size=100m", small_disk)
    wait_for(lambda: not status(daemon)["queued"])
    counts = status(daemon)
    daemon.stop()
    written = sorted(small_disk.glob("s-*"))
    lines = (
        dump(*written) if format == "etwd" else json_lines("".join(f.read_text() for f in written))
    )
    assert tally(lines) == (counts["delivered"], counts["dropped"])
    assert counts["matched"] == total and counts["dropped"] and not counts["error"]
    assert daemon.log().count("No space left") == 1


def test_files_that_cannot_grow_keep_whole_lines_and_count_the_rest(folder, sample):
    daemon = Daemon(folder, one_session(sample, {"folder": "out", "format": "json"}))
    daemon.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000)))
    try:
        wait_for(lambda: (s := status(daemon))["dropped"] and not s["queued"])
        counts = status(daemon)
    finally:
        daemon.stop()
    lines = json_lines("".join(path.read_text() for path in files(folder / "out")))
    assert tally(lines) == (counts["delivered"], counts["dropped"])
    assert counts["matched"] == len(dump(sample))


def test_the_floor_of_free_space_deletes_old_files_first(small_disk, folder, sample):
    keep = {"rotate": {"size": "64KiB"}, "keep": {"free": "512KiB"}}
    (small_disk / "mine.jsonl").write_text("mine")
    run_to_end(folder, one_session(sample, {"folder": "disk", "format": "json", **keep}, repeat=2))
    lines = json_lines("".join(path.read_text() for path in sorted(small_disk.glob("s-*"))))
    assert tally(lines)[1] == 0 and lines[-1]["event"] == dump(sample)[-1]["event"]
    assert shutil.disk_usage(small_disk).free >= 512 << 10
    assert (small_disk / "mine.jsonl").exists()


def test_a_floor_that_cannot_be_reached_deletes_nothing(folder, serve, sample):
    output = {"folder": "out", "format": "json", "rotate": {"size": "64KiB"}}
    run_to_end(folder, one_session(sample, output))
    before = files(folder / "out")
    daemon = serve(one_session(sample, {**output, "keep": {"free": "1000000GiB"}}))
    wait_for(lambda: "keep: free" in (status(daemon)["error"] or ""))
    daemon.stop()
    assert files(folder / "out") == before


@pytest.mark.parametrize("keep", [{"total": "200KiB"}, {"age": "1d"}])
def test_retention_deletes_only_what_this_output_wrote(folder, sample, keep):
    out = folder / "out"
    ours = {"folder": "out", "format": "json", "rotate": {"size": "64KiB"}}
    run_to_end(folder, one_session(sample, ours))
    old = files(out)
    neighbours = {"s": session(sample, {**ours, "where": "cpu == 1"}), "s-2": session(sample, ours)}
    run_to_end(folder, {"sessions": neighbours})
    for name in (
        f"{old[0].stem} - Copy.jsonl",
        f"{old[0].name}.bak",
        old[0].name.replace("s-2", "s-1"),
        "s-20200101T000000.000000Z-00000000.jsonl",
    ):
        shutil.copy(old[0], out / name)
    for path in files(out):
        os.utime(path, (1e9, 1e9))
    others = set(files(out)) - set(old)

    run_to_end(folder, one_session(sample, {**ours, "keep": keep}))
    assert others <= set(files(out)) and not set(old) & set(files(out))
    new = sorted(set(files(out)) - others)
    kept = [line for path in new for line in json_lines(path.read_text())]
    written = [{**line, "session": "s"} for line in dump(sample)]
    if "total" in keep:
        assert kept == written[-len(kept) :]
        assert 100 << 10 < sum(path.stat().st_size for path in new) <= 200 << 10
    else:
        assert kept == written


@pytest.mark.skipif(os.geteuid() != 0, reason="only a privileged daemon checks its folders")
def test_a_folder_that_others_can_write_is_refused_until_it_is_mended(folder, serve, sample):
    (folder / "out").mkdir()
    (folder / "out").chmod(0o777)
    daemon = serve(one_session(sample, "out"))
    wait_for(lambda: "others can write" in (status(daemon)["error"] or ""))
    assert not files(folder / "out")
    (folder / "out").chmod(0o755)
    expected = dump(sample)
    wait_for(lambda: status(daemon)["delivered"] == len(expected))
    assert dump(*files(folder / "out")) == expected


def test_a_snapshot_that_a_crash_cut_short_is_renamed_at_the_next_start(folder):
    triggers = {"early": {"when": 'event == "Early"', "before": "1s", "after": "30m"}}
    replay = {"replay": {"file": str(quiet_trace(folder))}}
    config = {
        "sessions": {"s": {**replay, "history": "8MiB", "triggers": triggers, "snapshots": "out"}}
    }
    daemon = Daemon(folder, config).start()
    try:
        (part,) = wait_for(lambda: files(folder / "out"))
        wait_for(lambda: "Early" in text(part))
    finally:
        daemon.kill()
    assert part.name.endswith(".etwd.part") and "-early-" in part.name
    (folder / "out" / "mine.etwd.part").touch()
    config["sessions"]["s"]["start"] = "manual"
    with Daemon(folder, config):
        wait_for(part.with_suffix("").exists)
    assert files(folder / "out") == [folder / "out" / "mine.etwd.part", part.with_suffix("")]


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        ({"rotate": {"size": "64MiB"}}, None),
        ({"rotate": {"every": "1h"}}, None),
        ({"where": "pid == 4"}, "cannot filter"),
        ({"keep": {"age": "1d"}}, None),
    ],
)
def test_an_etl_output_is_what_etw_can_do(folder, more, complaint):
    output = {"folder": "out", "format": "etl", **more}
    (folder / "c.yaml").write_text(
        json.dumps({"sessions": {"s": {"kernel": ["process"], "outputs": [output]}}})
    )
    done = etwctl("check", folder / "c.yaml", status=1 if complaint else 0)
    assert not complaint or (complaint in done.stderr and "c.yaml:1:" in done.stderr)
