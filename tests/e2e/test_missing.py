"""The statement of what is missing: filtered and cut files, gaps, views and undecoded events."""

import json
import re

import pytest
from support import etl, figures
from support import etl_events as ev
from support.browser import open_browser
from support.figures import DAY, GAME, MS, scheduled
from support.flight import play, session
from support.harness import etwctl, wait_for
from support.live import needs_live_kernel
from support.paths import ETWCTL, ROOT
from support.recording import blocks
from support.stats import machine, note
from support.users import BOB, User, needs_root, on_demand, rule

AT_AN_EDGE = "so a thread that was running at an edge may lack some CPU time"
UNKNOWN_PROVIDER = "0a1b2c3d-0000-4000-8000-00000000000"


def missing(*arguments, command="report"):
    return json.loads(etwctl(command, *arguments, "--format", "json").stdout)["missing"]


def texts(*arguments, kind=None):
    return [item["text"] for item in missing(*arguments)["items"] if kind in (None, item["kind"])]


@pytest.fixture
def trace(folder):
    return scheduled(length_ms=300).write(folder / "t.etl")


# ---- Filters ----


def test_a_whole_recording_lacks_nothing(trace, folder):
    etwctl("dump", trace, "--event", "*", "-o", folder / "r.etwd")
    assert texts(folder / "r.etwd") == []
    assert re.search("^Missing +nothing$", etwctl("info", folder / "r.etwd").stdout, re.M)
    assert not etwctl("stats", folder / "r.etwd").stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (
            ["--event", "Process/*", "--event", "Thread/*"],
            "was filtered, and has only the events that match Process/*, Thread/*",
        ),
        (
            ["--where", "event != 'Header/LogFile'"],
            "was filtered, and has only the events where event != 'Header/LogFile'",
        ),
        (
            ["--from", "0.1s", "--until", "0.2s"],
            "was cut to a window, and has only the events from 2026-03-01 09:30:00.100Z until "
            "2026-03-01 09:30:00.200Z, so a thread that was running at an edge may lack some "
            "CPU time",
        ),
        (["--count", "50"], "has only the events up to a --count of 50"),
    ],
)
def test_every_command_says_what_a_dump_left_out_and_so_after_another(trace, folder, options, said):
    etwctl("dump", trace, *options, "-o", folder / "a.etwd")
    etwctl("dump", folder / "a.etwd", "-o", folder / "b.etwd")
    etwctl("dump", folder / "b.etwd", "-o", folder / "c.etwd")
    for name, start in ("a.etwd", "a.etwd"), ("c.etwd", "c.etwd was made from a.etwd, which"):
        path, sentence = folder / name, f"{start} {said}"
        assert texts(path) == [sentence] and missing(path, command="info") == missing(path)
        assert sentence in etwctl("report", path).stdout and sentence in etwctl("info", path).stdout
        assert etwctl("stats", path).stderr == f"etwctl: warning: {sentence}\n"


def test_a_filter_is_known_though_the_switches_that_are_left_match(folder):
    trace = machine().add(1, ev.cswitch(0, 104)).add(2, ev.cswitch(104, 204))
    trace.add(500, ev.cswitch(204, 104)).add(501, ev.cswitch(104, 204))
    trace.add(600, ev.cswitch(204, 0)).add(900, ev.cswitch(0, 204)).add(901, ev.cswitch(204, 104))
    where = 'process == "game.exe" or old_process == "game.exe"'
    etwctl("dump", trace.write(folder / "t.etl"), "--where", where, "-o", folder / "r.etwd")
    cpu = json.loads(etwctl("report", folder / "r.etwd", "--format=json").stdout)["cpu"]
    assert not cpu["unmatched_switches"] and not cpu["rows"] and "busy_percent" not in cpu


def test_a_merged_recording_keeps_the_figures_of_its_whole_trace(folder):
    part = figures.filtered_switches(folder).paths[0]
    other = scheduled(later=DAY).write(folder / "other.etl")
    etwctl("dump", part, other, "-o", folder / "both.etwd")
    got = json.loads(etwctl("report", folder / "both.etwd", "--format=json").stdout)
    assert [one["cpu"].get("busy_percent") for one in got["machines"]] == [None, 50]
    assert texts(folder / "both.etwd", kind="switches")[0].startswith("whole.etl: CPU time cannot")


def test_an_earlier_releases_file_claims_nothing(folder):
    old = ROOT / "tests/data/version-1.etwd"
    said = "does not say whether it was filtered, since an earlier release of etwd wrote it"
    assert texts(old, kind="unknown") == [f"version-1.etwd {said}"]
    etwctl("dump", old, "-o", folder / "new.etwd")
    assert texts(folder / "new.etwd", kind="unknown")[0].endswith(f"version-1.etwd, which {said}")


def test_the_marks_of_a_stored_file_stay_readable():
    path = ROOT / "tests/data/version-2-filtered.etwd"
    got = missing(path)
    kinds = ["gaps", "filtered", "filtered", "switches"]
    assert [item["kind"] for item in got["items"]] == kinds
    assert "only the events until 2026-03-01 09:30:00.015Z" in got["items"][1]["text"]
    assert got["items"][2]["text"].endswith(
        "from part.etwd, which was filtered, and has only the events that match Thread/* "
        "where pid == 100"
    )
    assert [(gap["file"], gap["events"]) for gap in got["gaps"]["rows"]] == [("t.etl", 3)]


def test_what_the_daemon_writes_or_sends_says_so_too(serve, trace, folder):
    output = {"folder": "out", "events": ["Thread/*"], "where": "pid == 100"}
    kept = {"replay": {"file": str(trace), "speed": "max"}, "history": "8MiB", "outputs": [output]}
    daemon = serve({"sessions": {"kept": kept, "s": on_demand(trace)}})
    daemon.wait_state("kept", "stopped")
    selection = ("--event", "Thread/*", "--where", "pid == 100")
    daemon.ctl("tail", "s", *selection, "-o", folder / "tail.etwd")
    daemon.ctl("snapshot", "kept", *selection, "-o", folder / "snapshot.etwd")
    daemon.stop()
    for path in folder / "tail.etwd", folder / "snapshot.etwd", *(folder / "out").glob("*.etwd"):
        assert texts(path) == [
            f"{path.name} was filtered, and has only the events that match Thread/* "
            "where pid == 100",
            "CPU time cannot be known from the context switches: a filter has removed some of them",
        ]
    assert path.parent.name == "out"


def test_a_snapshot_says_that_its_edges_may_lack_cpu_time(serve, trace, folder):
    daemon = serve({"sessions": {"s": session(trace)}})
    play(daemon)
    daemon.ctl("snapshot", "s", "-o", path := folder / "all.etwd")
    (said,) = texts(path)
    assert "snapshot" in said and said.endswith(AT_AN_EDGE)
    assert missing(path, command="info") == missing(path)
    assert etwctl("stats", path).stderr == f"etwctl: warning: {said}\n"
    daemon.ctl("snapshot", "s", "--event", "PerfInfo/*", "-o", folder / "samples.etwd")
    assert said not in texts(folder / "samples.etwd")


def test_a_replay_does_not_launder_a_filtered_file(serve, folder):
    daemon = serve({"sessions": {"s": on_demand(figures.filtered_samples(folder).paths[0])}})
    daemon.ctl("tail", "s", "-o", folder / "r.etwd")
    assert "a file that was filtered" in texts(folder / "r.etwd", kind="filtered")[0]
    assert "%" not in etwctl("report", folder / "r.etwd").stdout.split("Functions by")[0]


def test_files_with_one_mark_share_a_line(trace, folder):
    paths = [folder / f"{number}.etwd" for number in range(3)]
    for path in paths:
        etwctl("dump", trace, "--event", "Process/*", "-o", path)
    (text,) = texts(*paths, kind="filtered")
    assert text.startswith("0.etwd, like 2 more files, was filtered")


# ---- Loss ----


def five_cut_files(folder):
    """Each has its own day of March."""
    traces = [scheduled(later=day * DAY) for day in range(5)]
    traces[2].finished = False
    contents = [b"".join(traces[0].buffers()[:9]), traces[1].to_bytes()[:400_000]]
    contents.append(traces[2].to_bytes())
    for trace, cut_into_block in (traces[3], 0), (traces[4], 50):
        etwctl("dump", trace.write(folder / "t.etl"), "-o", folder / "t.etwd")
        data = (folder / "t.etwd").read_bytes()
        contents.append(data[: blocks(data)[1].end + cut_into_block])
    paths = [folder / name for name in ("1.etl", "2.etl", "3.etl", "4.etwd", "5.etwd")]
    for path, content in zip(paths, contents):
        path.write_bytes(content)
    return paths


def test_every_cut_file_is_named_with_the_time_of_its_loss(folder):
    paths = five_cut_files(folder)
    got = missing(*paths)
    cuts = [item for item in got["items"] if item["kind"] == "cut"]
    assert [item["file"] for item in cuts] == [path.name for path in paths]
    assert cuts[0]["text"].endswith("events may be missing from 2026-03-01 09:30:00.399Z on")
    warnings = etwctl("stats", *paths).stderr
    for day, item in enumerate(cuts, 1):
        assert re.fullmatch(rf"{day}\.et\w+: .* from 2026-03-0{day} 09:30:0\S+Z on", item["text"])
        assert item["text"] in warnings
    assert [gap["file"] for gap in got["gaps"]["rows"]] == ["1.etl", "2.etl", "5.etwd"]


def test_the_cut_is_named_after_any_amount_of_other_damage(folder):
    buffers = scheduled().buffers()
    for index in range(2, len(buffers), 2):
        buffers[index] = bytes(72) + buffers[index][72:]
    (folder / "t.etl").write_bytes(b"".join(buffers)[:-70_000])
    assert len(texts(folder / "t.etl", kind="warning")) == 16
    assert len(texts(folder / "t.etl", kind="cut")) == 1


@pytest.mark.parametrize("length_ms", [200, 2000], ids=["small", "read on threads"])
def test_a_gap_names_its_own_file_among_those_recorded_together(folder, length_ms):
    user = etl.Trace().add(20 * MS, note("A")).flush(20 * MS).flush(30 * MS, flags=etl.EVENTS_LOST)
    kernel = scheduled(length_ms=length_ms).flush(150 * MS + 1, cpu=1, flags=etl.EVENTS_LOST)
    paths = kernel.write(folder / "kernel.etl"), user.write(folder / "user.etl")
    etwctl("dump", *paths, "-o", folder / "both.etwd")
    for files in paths, [folder / "both.etwd"]:
        rows = missing(*files)["gaps"]["rows"]
        assert [gap["file"] for gap in rows] == ["user.etl", "kernel.etl"]
    assert re.search(
        r"09:30:00.030Z +source +unknown +0 +user.etl", etwctl("report", *paths).stdout
    )


def test_many_gaps_are_counted_and_a_window_has_its_own(folder):
    trace = etl.Trace(buffer_size=1024)
    for ms in range(1, 151):
        trace.add(ms * MS, note("A")).flush(ms * MS, flags=etl.EVENTS_LOST)
    got = missing(trace.write(folder / "t.etl"))
    assert (len(got["gaps"]["rows"]), got["gaps"]["left_out"]) == (100, 50)
    assert "in 150 gaps between" in got["items"][0]["text"]
    assert "in 3 gaps of t.etl" in texts(folder / "t.etl", "--from=9.5ms", "--until=11.5ms")[0]


def undecoded_trace(folder):
    trace = etl.Trace().add(1, *(etl.event(f"{UNKNOWN_PROVIDER}{n}", 1, b"ab") for n in range(5)))
    return trace.add(2, etl.kernel(5, 200, 2, b"ab")).write(folder / "undecoded.etl")


def test_undecoded_events_come_with_the_reason_and_what_to_do(folder):
    path = undecoded_trace(folder)
    of_providers, of_kernel = missing(path)["items"]
    assert of_providers["text"].startswith(
        "5 events are not decoded, since no schema describes them; they come from "
    )
    assert f"{UNKNOWN_PROVIDER}2 and other providers" in of_providers["text"]
    assert "--schemas" in of_providers["advice"] and "advice" not in of_kernel
    assert of_kernel["text"].startswith("1 of the kernel's events is not decoded")
    etwctl("dump", path, "-o", folder / "r.etwd")
    assert "make it again" in missing(folder / "r.etwd")["items"][0]["advice"]


# ---- Views ----


def serve_with_rules(serve, trace, *rules):
    """Each rule has a line of its own, from line 4 on. Bob's is on line 3."""
    looping = {"replay": {"file": str(trace), "speed": 1, "repeat": "forever"}, "latency": "5ms"}
    bobs = rule("s", who=BOB, where='process == "secret.exe"')
    lines = [f"sessions: {json.dumps({'s': looping | {'history': '1MiB'}})}", "access:"]
    return serve("\n".join(lines + [f"  - {json.dumps(one)}" for one in (bobs, *rules)]))


def said_of_rules(statement):
    """Switches do not match where the replay starts again, which a slow machine sees more of."""
    items = [(i["kind"], i["text"]) for i in statement["items"] if i["kind"] != "switches"]
    return [(kind, text) for kind, text in items if not text.endswith(AT_AN_EDGE)]


def frame_with_cpu(user):
    top = user.daemon.spawn(
        user.reachable(ETWCTL), "top", "-n200", "--interval=100ms", "--format=json", **user.account
    )
    return next(f for f in map(json.loads, top.stdout) if f.get("cpu", {}).get("rows"))


@needs_root
@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            {"events": ["Kernel:Thread/*"]},
            "only the events that match Kernel:Thread/* (the rule at etwd.yaml:4, events)",
        ),
        (
            {"fields": ["*ThreadId", "process"]},
            "every event, with no fields but *ThreadId, process, without stacks (the rule at "
            "etwd.yaml:4, fields)",
        ),
        (
            {"where": "pid == 100"},
            "only the events where pid == 100 (the rule at etwd.yaml:4, where)",
        ),
    ],
    ids=["events", "fields", "where"],
)
def test_a_client_is_told_what_its_rule_hides_and_nothing_of_others(serve, trace, keys, said):
    allow = ["subscribe", "status", "snapshot"]
    user = User(serve_with_rules(serve, trace, rule("s", allow=allow, **keys)))
    sentence = f"access rules hide part of session 's': you see {said}"
    assert user.ctl("tail", "s", "--count=1").stderr == f"etwctl: note: {sentence}\n"
    assert user.ctl("stats", "--session=s", "--for=50ms").stderr.count(sentence) == 1
    assert sentence in user.ctl("top", "--interval=50ms").stdout
    frame = frame_with_cpu(user)
    assert said_of_rules(frame["missing"]) == [("hidden", sentence)]
    assert ("busy_percent" in frame["cpu"]) == ("where" not in keys)

    path = trace.with_name("r.etwd")
    for command in ["tail", "s", "--count=200"], ["snapshot", "s"]:
        path.write_bytes(user.ctl(*command, "--format=etwd", encoding=None).stdout)
        recorded = f"r.etwd was recorded under access rules, which showed {said}"
        assert said_of_rules(missing(path)) == [("hidden", recorded)]
    assert not user.daemon.ctl("tail", "s", "--count=1").stderr


def test_the_default_configuration_tells_an_ordinary_user_why_the_machine_looks_idle(serve):
    needs_live_kernel(as_root=True)
    text = (ROOT / "config/default.yaml").read_text()
    line = text.split("\n").index("  - who: [everyone]") + 1
    user = User(serve(text))
    sentence = (
        "access rules hide part of session 'kernel': you see only the events of the process that "
        f"subscribed, without kernel addresses (the rule at etwd.yaml:{line}, scope: self)"
    )
    assert sentence in user.ctl("tail", "kernel", "--for=1ms").stderr
    assert sentence in user.ctl("top", "--interval=50ms").stdout
    assert sentence in user.ctl("stats", "--session=kernel", "--for=50ms").stderr
    assert "busy_percent" not in frame_with_cpu(user)["cpu"]


@needs_root
def test_a_stream_over_grpc_begins_by_saying_what_is_hidden(serve, trace):
    user = User(
        serve({"sessions": {"s": on_demand(trace)}, "access": [rule("s", where="pid == 4")]})
    )
    with user.client("grpc") as client:
        first, *rest = client.call("Watch", session="s")
    assert "you see only the events where pid == 4" in first.notice
    assert {event.pid for reply in rest for event in reply.events} == {4, -2}


@needs_root
def test_rules_add_up_and_one_that_shows_all_says_nothing(serve, trace):
    some = [rule("s", events=[f"Kernel:{name}/*"]) for name in ("Thread", "Process")]
    daemon = serve_with_rules(serve, trace, *some, rule("s", who=BOB))
    told = User(daemon).ctl("tail", "s", "--count=1").stderr
    assert re.search(r"Thread/\* \(.*:4, events\); and only .*Process/\* \(.*:5, events\)", told)
    assert not User(daemon, BOB).ctl("tail", "s", "--count=1").stderr


@needs_root
def test_a_view_of_one_process_has_its_true_time_and_no_share_of_the_machine(serve, folder):
    case = figures.whole(folder)
    access = [rule("s", where='process == "game.exe"')]
    user = User(serve({"sessions": {"s": on_demand(*case.paths)}, "access": access}))
    (folder / "r.etwd").write_bytes(user.ctl("tail", "s", "--format=etwd", encoding=None).stdout)
    cpu = json.loads(etwctl("report", folder / "r.etwd", "--format=json").stdout)["cpu"]
    assert [(row["pid"], row["cpu_ns"]) for row in cpu["rows"] if row["cpu_ns"]] == [
        (GAME, case.traces[0].cpu_ns[GAME])
    ]
    assert "busy_percent" not in cpu and "cpu_percent" not in cpu["rows"][0]


# ---- The report's page ----


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


def show(browser, *paths):
    page = paths[0].with_name("report.html")
    etwctl("report", *paths, "-o", page)
    browser.open(page.as_uri())
    browser.find("main")


def figure(browser, label):
    (text,) = [text for text in browser.texts(".figures > div") if text.startswith(label)]
    return text.split("\n")[1:]


def check_cpu(browser, trace):
    pids = sorted(trace.pids_with_shares, key=trace.percent, reverse=True)
    assert browser.texts("#cpu .value .muted") == [f"{trace.percent(p):.1f}%" for p in pids]
    assert ("≈" in browser.texts("#cpu")[0]) == trace.is_estimate
    assert ("100% is one processor" in browser.texts("#cpu")[0]) == bool(pids)
    assert ("only some processes" in browser.texts("#cpu")[0]) == bool(trace.cpu_ns and not pids)
    busy = trace.busy_percent
    expected = ["–", "cannot be known"] if busy is None else [f"{busy:.1f}%", "of 2 processors"]
    assert figure(browser, "CPU busy") == expected


@pytest.mark.release_only
def test_the_page(browser, folder):
    for name, make in figures.CASES.items():
        case = make(folder)
        show(browser, *case.paths)
        said = [text.lower() + "." for text in texts(*case.paths)]
        assert [text.lower() for text in browser.texts(".missing li bdi")] == said, name
        assert (browser.texts("main > .notice") == ["Nothing is missing."]) == (not case.missing)
        check_cpu(browser, case.traces[0])
        assert not re.search("NaN|undefined", browser.texts("main")[0]) and not browser.errors()

    assert figure(browser, "Span")[0] == "2 s"
    browser.find(".machines label:nth-child(2)").click()
    wait_for(lambda: figure(browser, "Span")[1] == "from 2026-03-02 09:30:00 UTC", "the other")
    check_cpu(browser, case.traces[1])
    assert set(browser.texts("#processes .file")) == {"other.etl"}

    late = etl.Trace().add(DAY // 2, ev.process_start(8, "a.exe"), ev.disk_read(8, 0x50))
    show(browser, late.add(DAY, ev.process_end(8, "a.exe")).write(folder / "late.etl"))
    assert figure(browser, "Span")[0] == "12 h 0 min"
    assert browser.texts("#disk time") == ["2026-03-01 21:30:00.000"]

    paths = five_cut_files(folder)
    show(browser, *paths, undecoded_trace(folder))
    cuts = browser.texts('.missing [data-kind="cut"] bdi')
    assert [text.split(":")[0] for text in cuts] == [path.name for path in paths]
    assert "--schemas" in browser.texts('.missing [data-kind="undecoded"] > div')[0]
    browser.find(".missing summary").click()
    browser.wait_text("2026-03-01 09:30:00.399\t2026-03-01 09:30:02.000\t1.6 s\t1.etl", "tr")

    hostile = "<img src=x onerror=alert(1)>"
    etwctl("dump", paths[0], "--where", f"process != '{hostile}'", "-o", folder / "<b>.etwd")
    show(browser, folder / "<b>.etwd")
    browser.wait_text(f"<b>.etwd was filtered, and has only the events where process != '{hostile}")
    assert not browser.texts("img, b") and not browser.errors()
