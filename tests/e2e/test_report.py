"""etwctl report: its figures, its limits and its page."""

import json
import re
import resource
import struct
import subprocess
from collections import Counter
from datetime import datetime
from itertools import groupby

import pytest
from support import etl
from support import etl_events as ev
from support.browser import open_browser
from support.harness import etwctl, wait_for
from support.paths import ETWCTL

REAL_TRACES = ["win7-x64-kernel-cswitch.etl", "win8-x64-kernel-clr32-compressed.etl"]
HOSTILE = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


def report(*paths):
    return json.loads(etwctl("report", *paths, "--format", "json").stdout)


def show(browser, folder, *paths):
    page = folder / "report.html"
    etwctl("report", *paths, "-o", page)
    browser.open(page.as_uri())
    browser.find("main")
    return page


def programs(*names, **options):
    """Processes 100, 200 and so on, with threads 104, 204 and so on."""
    trace = etl.Trace(**options)
    for index, name in enumerate(names, 1):
        pid = 100 * index
        trace.add(1, ev.process_rundown(pid, name), ev.thread_rundown(pid, pid + 4))
    return trace


def column(section, *keys):
    return [tuple(row.get(key) for key in keys) for row in section["rows"]]


def stacks_of(flame):
    """The samples under each path from a process."""
    paths = []
    for frame in flame["frames"]:
        paths.append((*(paths[frame["parent"]] if "parent" in frame else ()), frame["name"]))
    return {path: frame["samples"] for path, frame in zip(paths, flame["frames"])}


def nanoseconds(time):
    return int(datetime.fromisoformat(time[:19] + "+00:00").timestamp()) * 10**9 + int(time[20:29])


class Expected:
    """The figures, worked out from `etwctl dump` alone."""

    def __init__(self, path):
        self.counts, self.cpu, self.samples, self.traffic = (Counter() for _ in range(4))
        self.flames = {"modules": Counter(), "addresses": Counter()}
        self.running, self.disk, self.parents, self.sampled = {}, [], {}, {}
        command = [ETWCTL, "dump", "--format", "json", path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as dump:
            for line in dump.stdout:
                kind = re.search('"provider":"(.*?)","event":"(.*?)"', line).groups()
                self.counts[kind] += 1
                if re.match("Thread/CSw|PerfInfo/Sam|DiskIo|TcpIp|UdpIp|Process/", kind[1]):
                    self.add(json.loads(line))
        assert dump.returncode == 0

    def add(self, event):
        name, fields, pid = event["event"], event["fields"], event.get("pid")
        if name == "Thread/CSwitch":
            now = nanoseconds(event["time"])
            if before := self.running.get(event["cpu"]):
                self.cpu[before[0]] += now - before[1]
            self.running[event["cpu"]] = (pid, now)
        elif name == "PerfInfo/SampledProfile":
            self.samples[pid] += 1
            if self.running and event["cpu"] not in self.running:
                tids = self.sampled.setdefault(event["cpu"], [])
                tids.append(event["tid"])
                if tids[-8:] == 8 * [event["tid"]]:
                    self.running[event["cpu"]] = (pid, nanoseconds(event["time"]))
            if pid != 0:
                self.add_stack(event)
        elif "HighResResponseTime" in fields:
            self.disk.append((fields["HighResResponseTime"], fields.get("TransferSize", 0), event))
        elif "/Send" in name or "/Recv" in name:
            self.traffic[pid, "/Send" in name] += fields["size"]
        elif "ParentId" in fields and name != "Process/Defunct":
            self.parents[pid] = fields["ParentId"]

    def add_stack(self, event):
        root = event.get("process", "(unknown)") + (f" ({event['pid']})" if "pid" in event else "")
        frames = event.get("stack", [])[::-1]
        modules = (frame.rpartition("+")[0] or "(no module)" for frame in frames)
        for kind, path in ("addresses", frames), ("modules", [m for m, _ in groupby(modules)]):
            path = (root, *(path or ["(no stack)"]))
            self.flames[kind].update(path[:depth] for depth in range(1, len(path) + 1))


@pytest.mark.release_only
@pytest.mark.parametrize("name", REAL_TRACES)
def test_a_real_traces_figures_equal_those_of_dump(corpus, name):
    path = corpus / "etl" / name
    got, want = report(path), Expected(path)
    assert got["events"] == want.counts.total()
    assert {
        (p, e): n for p, e, n in column(got["counts"], "provider", "event", "events")
    } == want.counts

    cpu = got["cpu"]
    assert cpu["source"] == ("switches" if want.cpu else "samples")
    # Processors that stay idle to the end count until then: 2 ms after the last switch.
    end = max((since for _, since in want.running.values()), default=0)
    last = [(pid, end - since) for pid, since in want.running.values() if end - since >= 10**8]
    assert {pid for pid, _ in last} <= {0}
    assert cpu["idle_ns"] - want.cpu[0] == pytest.approx(sum(ns for _, ns in last), abs=8 * 3e6)
    want.cpu[0] = cpu["idle_ns"]
    for key, idle, sums in (
        ("cpu_ns", "idle_ns", want.cpu),
        ("samples", "idle_samples", want.samples),
    ):
        assert +Counter({0: cpu[idle], **dict(column(cpu, "pid", key))}) == +sums
        assert cpu[key] == sums.total()

    for kind, paths in want.flames.items():
        stacks = stacks_of(got["flame"][kind])
        narrowest = min(stacks.values())
        assert stacks == {path: n for path, n in paths.items() if n >= narrowest}
        assert got["flame"][kind]["left_out"] == len(paths) - len(stacks)

    hertz = json.loads(etwctl("info", path, "--format", "json").stdout)["files"][0][
        "clock_frequency"
    ]
    slowest = sorted(want.disk, key=lambda io: -io[0])[:50]
    assert column(got["disk_io"], "duration_ns", "bytes", "time", "pid", "path") == [
        (ticks * 10**9 // hertz, size, e["time"], e.get("pid"), e.get("path", ""))
        for ticks, size, e in slowest
    ]
    assert got["disk_io"]["bytes"] == sum(size for _, size, _ in want.disk)

    traffic = Counter()
    for pid, sent, received in column(got["connections"], "pid", "sent_bytes", "received_bytes"):
        traffic.update({(pid, True): sent, (pid, False): received})
    assert +traffic == +want.traffic
    parents = dict(column(got["processes"], "pid", "parent_pid"))
    assert {pid: parent for pid, parent in parents.items() if parent is not None} == want.parents


@pytest.mark.release_only
@pytest.mark.parametrize("name", REAL_TRACES)
def test_a_real_traces_page_is_quick_small_and_whole(corpus, folder, browser, name):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    page = show(browser, folder, corpus / "etl" / name)
    assert sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before < 2
    assert page.stat().st_size < 10**7
    got = report(corpus / "etl" / name)
    assert f"{got['events']:,}" in browser.texts(".figures dd")
    assert browser.texts(".bars .label bdi") == [row["process"] for row in got["cpu"]["rows"][:10]]
    assert len(browser.texts(".flame button")) > 20
    assert browser.driver.execute_script("return performance.getEntriesByType('resource')") == []
    assert not browser.errors()


def test_time_is_not_counted_across_a_gap_or_a_missing_switch(folder):
    trace = programs("a.exe", "b.exe").add(10, ev.cswitch(0, 104)).add(30, ev.cswitch(104, 204))
    trace.flush(40).add(1000, ev.cswitch(204, 104)).flush(1001, flags=etl.EVENTS_LOST)
    trace.add(1005, ev.cswitch(104, 204)).add(2000, ev.cswitch(104, 0))
    path = trace.add(2007, ev.cswitch(0, 104)).write(folder / "t.etl")
    got = report(path)
    assert column(got["cpu"], "process", "cpu_ns") == [("a.exe", 2400)]  # the gap ends at 1001
    assert (got["cpu"]["idle_ns"], got["cpu"]["unmatched_switches"]) == (700, 1)
    assert column(got["gaps"], "stage") == [("source",)]
    assert etwctl("report", path).stdout.count("were lost, in 1 gap of t.etl from") == 1


def test_each_instance_of_a_pid_has_its_own_time_and_children(folder):
    trace = programs("old.exe").add(2, ev.process_rundown(300, "orphan.exe", parent=500))
    trace.add(10, ev.cswitch(0, 104)).add(20, ev.cswitch(104, 0))
    trace.add(25, ev.process_start(200, "child.exe", parent=100))
    trace.add(30, ev.thread_end(100, 104), ev.process_end(100, "old.exe", exit_status=3))
    trace.add(40, ev.process_start(100, "new.exe", parent=200), ev.thread_start(100, 104))
    trace.add(45, ev.process_start(500, "stranger.exe"))
    trace.add(46, ev.process_rundown(600, "hen.exe", parent=700))
    trace.add(47, ev.process_rundown(700, "egg.exe", parent=600))
    got = report(trace.add(50, ev.cswitch(0, 104)).add(80, ev.cswitch(104, 0)).write(folder / "t"))
    assert column(got["cpu"], "process", "cpu_ns") == [("new.exe", 3000), ("old.exe", 1000)]
    rows = got["processes"]["rows"]
    parents = {row["process"]: rows[row["parent"]]["process"] for row in rows if "parent" in row}
    assert parents == {"child.exe": "old.exe", "new.exe": "child.exe", "hen.exe": "egg.exe"}
    assert rows[0]["exit_status"] == 3


def test_traces_of_two_machines_combine_without_mixing(folder):
    paths = []
    for index, name in enumerate(["a.exe", "b.exe"]):
        trace = programs(name, boot_time=etl.START_TIME - (index + 1) * 10**12)
        trace.add(10 + index, ev.cswitch(0, 104)).add(30 + 10 * index, ev.cswitch(104, 0))
        paths.append(trace.write(folder / f"{index}.etl"))
    got = report(*paths)
    assert column(got["cpu"], "process", "cpu_ns") == [("b.exe", 2900), ("a.exe", 2000)]
    assert column(got["files"], "name") == [("0.etl",), ("1.etl",)]


def test_file_operations_are_timed_by_their_ends(folder):
    trace = programs("a.exe").add(2, ev.file_name(0x50, r"\Device\Disk\level.pak"))
    trace.add(10, ev.file_read(1, 0x50, 100)).add(20, ev.file_read(2, 0x50, 200))
    trace.add(25, ev.operation_end(1), ev.operation_end(9)).add(90, ev.operation_end(2))
    got = report(trace.add(95, ev.file_read(1, 0x50, 400)).write(folder / "t.etl"))["file_io"]
    assert (got["operations"], got["timed"], got["bytes"]) == (3, 2, 700)
    assert column(got, "duration_ns", "bytes", "process", "operation", "path") == [
        (7000, 200, "a.exe", "Read", r"\Device\Disk\level.pak"),
        (1500, 100, "a.exe", "Read", r"\Device\Disk\level.pak"),
    ]


def test_the_slowest_operation_outlives_a_flood_of_pending_ones(folder):
    trace = programs("a.exe").add(10, ev.file_read(1, 0x50, 111))
    for irp in range(2, 40_000):
        trace.add(10 + irp, ev.file_read(irp, 0x50, 1))
    trace.add(50_000, ev.file_read(50_000, 0x50, 222)).add(50_010, ev.operation_end(50_000))
    got = report(trace.add(60_010, ev.operation_end(1)).write(folder / "t.etl"))["file_io"]
    assert column(got, "duration_ns", "bytes") == [(6_000_000, 111), (1000, 222)]


def test_both_directions_of_a_connection_are_one_row(folder):
    def udp(opcode, size, to, source):
        ends = bytes([192, 0, 2, to, 192, 0, 2, source]) + struct.pack(">HH", to, source)
        payload = struct.pack("<II", 100, size) + ends + bytes(12)
        return etl.kernel(8, opcode, 2, payload, header="perfinfo")

    trace = programs("a.exe").add(10, ev.tcp_send(100, 30), ev.tcp_receive(100, 500))
    trace.add(20, ev.tcp(14, 100, 30), udp(10, 7, 53, 1), udp(11, 9, 1, 53))
    got = report(trace.write(folder / "t.etl"))["connections"]
    assert column(got, "protocol", "remote", "sent_bytes", "received_bytes", "retransmits") == [
        ("tcp", "192.0.2.10:443", 30, 500, 1),
        ("udp", "192.0.2.53:53", 7, 9, 0),
    ]


@pytest.mark.release_only
def test_what_passes_a_limit_is_counted_and_said(folder, browser):
    trace, many = programs("a.exe"), 33000
    for i in range(many):
        trace.add(10 + i, ev.process_start(1000 + 4 * i, "p.exe", parent=996 + 4 * i))
        trace.add(10 + i, ev.tcp_send(100, 1, local=("192.0.2.1", i)), ev.sample(104, 1))
        trace.add(10 + i, ev.stack(10 + i, 100, 104, [0x1000 + i] * 9))
    path = trace.write(folder / "t.etl")
    got = report(path)
    network, flame = got["connections"], got["flame"]["addresses"]
    assert len(network["rows"]) + network["left_out"] + network["unplaced_events"] == many
    under_processes = sum(frame["samples"] for frame in flame["frames"] if "parent" not in frame)
    assert network["sent_bytes"] == flame["samples"] == under_processes == many
    assert flame["shortened"] and got["processes"]["overflowed"]
    assert show(browser, folder, path).stat().st_size < 2 * 10**6
    browser.find('option[value="addresses"]').click()
    for words in "quieter connections", "later processes", "narrow frames", "cut short":
        browser.wait_text(words, ".footnote")
    assert not browser.errors()


def hostile_trace(folder):
    trace = programs(HOSTILE, session=HOSTILE, events_lost=7)
    trace.add(2, ev.file_name(0x50, HOSTILE), ev.image_rundown(100, "x\x1b[2J.dll", 0x1000, 0x1000))
    trace.add(10, ev.disk_read(104, 0x50, offset=2**64 - 1), ev.sample(104, 0x1010))
    trace.add(10, ev.stack(10, 100, 104, [0x1010, 0x9000]))
    trace.add(20, ev.tracelogging(HOSTILE, "\x1b[2J" + HOSTILE))
    return trace.write(folder / "<b>.etl")


def test_event_text_stays_text_and_numbers_stay_exact(folder, browser):
    path = hostile_trace(folder)
    page = show(browser, folder, path)
    assert "default-src 'none'" in page.read_text() and "unsafe-" not in page.read_text()
    for section in (
        "Trace files",
        "CPU by process",
        "Flame graph",
        "Slowest disk I/O",
        "Counts by event",
    ):
        browser.wait_text(HOSTILE, f'section[aria-label="{section}"]')
    browser.wait_text("18,446,744,073,709,551,615", "td")
    assert browser.texts("h1") == ["<b>.etl"] and not browser.texts("img, b")
    assert "7 events were lost" in browser.texts("main > *")[0]
    assert not browser.errors()
    assert "\x1b" not in etwctl("report", path).stdout


def test_the_flame_graph_zooms_and_the_tree_filters(folder, browser):
    trace = programs("a.exe", "b.exe").add(2, ev.process_start(300, "child.exe", parent=200))
    trace.add(10, ev.sample(104, 1)).add(11, ev.sample(104, 1)).add(12, ev.sample(204, 1))
    show(browser, folder, trace.write(folder / "t.etl"))
    browser.find('.flame [aria-label="b.exe (200), 1 sample"]').click()
    zoomed = ["All processes", "b.exe (200)", "(no stack)"]
    wait_for(lambda: browser.texts(".flame button") == zoomed, "the zoom")
    browser.find('[aria-label="Filter processes"]').send_keys("CHILD")
    wait_for(lambda: browser.texts("#processes bdi") == ["b.exe", "child.exe"], "the filter")


def test_a_trace_without_kernel_events_says_what_to_record(folder, browser):
    show(browser, folder, etl.Trace().write(folder / "t.etl"))
    for groups in "cswitch", "profile", "disk_io", "file_io", "tcpip", "process":
        browser.wait_text(f"[{groups}]", "code")
    assert not re.search("NaN|undefined", browser.texts("main")[0]) and not browser.errors()


def test_a_mistake_destroys_no_file(folder):
    path = programs("a.exe").write(folder / "t.etl")
    content = path.read_bytes()
    assert "would overwrite the input" in etwctl("report", path, "-o", path, status=None).stderr
    page = folder / "old.html"
    page.write_text("old")
    assert "missing.etl" in etwctl("report", folder / "missing.etl", "-o", page, status=1).stderr
    assert (path.read_bytes(), page.read_text()) == (content, "old")
    assert "text, json or html" in etwctl("report", path, "--format", "csv", status=2).stderr
    etwctl("report", path, "-o", folder / "r.json")
    assert json.loads((folder / "r.json").read_text()) == report(path)
