"""The answers behind the dashboard's screens, without a browser."""

import json
from collections import Counter

import pytest
from support import etl_events as events
from support.dashboard import MS, dashboard, notes, two_programs
from support.etl import Trace
from support.harness import dump, etwctl, json_lines, wait_for
from support.paths import SANITIZED
from support.sample_trace import sample_trace, write_long_sample, write_sample
from support.slow_programs import programs
from support.users import on_demand

pytestmark = pytest.mark.threads

NS = 10**6  # in a millisecond


def at(ms):
    return f"2026-03-01T09:30:{ms / 1000:012.9f}Z"


def between(from_ms, until_ms):
    return {"from": at(from_ms), "until": at(until_ms)}


def answer(*arguments):
    return json.loads(etwctl(*arguments, "--format", "json").stdout)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """Some thousands of events, with a buffer lost in the middle."""
    trace = sample_trace(0.8)
    trace.buffer_size = 8192
    buffers = trace.buffers()
    buffers[len(buffers) // 2] = bytes(8192)
    path = tmp_path_factory.mktemp("views") / "t.etl"
    path.write_bytes(b"".join(buffers))
    with dashboard(path) as site:
        site.read()
        yield path, site


@pytest.mark.parametrize(
    "query, options",
    [
        ({}, []),
        ({"where": "duration > 1ms"}, ["--where", "duration > 1ms"]),
        (
            {"where": ["pid == 4200", 'text contains "pak"']},
            ["--where", 'pid == 4200 and text contains "pak"'],
        ),
        (between(200, 500), ["--from", at(200), "--until", at(500)]),
    ],
)
def test_pages_in_both_directions_and_the_count_are_what_dump_gives(sample, query, options):
    path, site = sample
    expected = dump(path, *options)
    assert any("gap" in record for record in expected) and len(expected) > 5
    assert site.listed(count=777, **query) == expected
    assert site.listed(count=777, back=True, **query) == expected[::-1]
    overview = site.view("overview", columns=2, **query)
    assert overview["selected"] == sum("gap" not in record for record in expected)
    assert sum(overview["all"]) == answer("info", path)["events"] and len(overview["gaps"]) == 1


def test_a_time_leads_to_its_first_event_and_a_row_of_another_time_is_ignored(sample):
    path, site = sample
    first, last = dump(path, "--from", at(700))[0], dump(path, "--until", at(700))[-1]
    page = site.view("rows", at=at(700), count=1)
    assert page["rows"] == [{"row": page["start"], "file": "t.etl", "record": first}]
    assert site.view("rows", at=at(700), count=1, back="true")["rows"][0]["record"] == last
    assert (
        site.view("rows", at=at(700), row=page["start"] + 3, count=1)["start"] == page["start"] + 3
    )
    assert site.view("rows", at=at(700), row=0, count=1)["start"] == page["start"]
    assert site.view("rows", at=at(9000))["rows"] == []


def test_the_slowest_operations_and_the_flame_graph_are_the_reports(sample):
    def stacks(flame):
        paths = []
        for frame in flame["frames"]:
            paths.append((*(paths[frame["parent"]] if "parent" in frame else ()), frame["name"]))
        return dict(zip(paths, (frame["samples"] for frame in flame["frames"])))

    path, site = sample
    for query, options in [
        ({}, []),
        (
            {"where": "pid == 4200", **between(100, 700)},
            ["--process", 4200, "--from", at(100), "--until", at(700)],
        ),
    ]:
        report, page = answer("report", path, *options), site.view("flame", **query)
        slowest = [row["record"] for row in site.view("slowest", **query)["rows"]]
        assert [(event["time"], event["duration_ns"]) for event in slowest] == [
            (row["time"], row["duration_ns"]) for row in report["disk_io"]["rows"]
        ]
        assert len(slowest) > 10 and page["functions"]["samples"] > 100
        for detail, flame in report["flame"].items():
            assert stacks(page["flame"][detail]) == stacks(flame)
        assert (page["functions"], page["missing_symbols"]) == (
            report["functions"],
            report["missing_symbols"],
        )


def test_names_are_listed_and_a_misspelt_one_is_pointed_out(sample):
    _, site = sample
    names = site.view("names")
    assert {"duration", "fields.TransferSize", "labels.OldThreadWaitReason"} <= set(names["names"])
    assert "DiskIo/Read" in names["event"] and "game.exe" in names["process"]
    assert (
        "the nearest is fields.TransferSize"
        in site.view("overview", where="fields.TransferSise > 1")["warning"]
    )
    assert "warning" not in site.view("overview", where="fields.TransferSize > 1")
    refusal = site.request("GET", "/api/rows?source=machine:1&where=pid+==")
    assert refusal.status == 400 and b"filter, column" in refusal.body
    assert site.request("GET", "/metrics").status == 404


def test_recordings_whose_events_alternate_keep_their_own_clocks(folder):
    paths = []
    for number, frequency in enumerate([10**7, 2 * 10**7]):
        trace = Trace(frequency=frequency)
        for n in range(3000):
            note = events.tracelogging("Studio.Game", "Note", {"n": n}, pid=100 + number)
            trace.add((2 * n + number) * frequency // 1000, note)
        paths.append(folder / f"{number}.etwd")
        etwctl("dump", trace.write(folder / f"{number}.etl"), "-o", paths[-1])
    with dashboard(*paths) as site:
        site.read()
        assert site.listed() == dump(*paths)


def test_the_chart_and_the_timeline_follow_the_switches(folder):
    with dashboard(two_programs().write(folder / "t.etl")) as site:
        cpu = site.cpu(columns=10, **between(1, 101))
        merged = site.view("cpu", columns=1, pid=200, **between(1, 101))
        zoomed = site.view("cpu", columns=10, **between(36, 46))
    assert [
        (row["process"], row["cpu_ns"], row["cpu_percent"]) for row in cpu["processes"]["rows"]
    ] == [
        ("game.exe", 80 * NS, 80),
        ("editor.exe", 20 * NS, 20),
    ]
    assert cpu["chart"]["processes"][1] == [0] * 3 + [10 * NS] * 2 + [0] * 5
    assert cpu["chart"]["unknown"] == [10 * NS] * 10  # one processor is known at a time
    game, editor = (thread["owner"] for thread in cpu["timeline"]["threads"])
    assert [thread.get("thread") for thread in cpu["timeline"]["threads"]] == ["Render", None]
    assert cpu["timeline"]["tracks"][0]["bars"] == [
        [0, 30 * NS, 30 * NS, 30 * NS, 0, 1, game, 0],
        [30 * NS, 50 * NS, 20 * NS, 20 * NS, 0, 1, editor, 30 * NS],
        [50 * NS, 100 * NS, 0, 0, 50 * NS, 0, 0, 0],
    ]
    assert merged["timeline"]["tracks"][0]["bars"] == [
        [0, 100 * NS, 50 * NS, 20 * NS, 50 * NS, 2, editor, 30 * NS]
    ]
    assert [row["tid"] for row in merged["threads"]["rows"]] == [204]
    assert [(row["tid"], row["cpu_ns"]) for row in zoomed["threads"]["rows"]] == [(204, 10 * NS)]


def test_irregular_samples_are_counted_and_given_no_time(folder):
    trace = Trace().add(1, events.process_start(100, "game.exe"), events.thread_start(100, 104))
    for ms in (1, 300, 310, 2000):
        trace.add(ms * MS, events.sample(104, 0x1000))
    with dashboard(trace.write(folder / "t.etl")) as site:
        cpu = site.cpu()
    [row] = cpu["processes"]["rows"]
    assert (cpu["unit"], row["samples"], row["cpu_ns"]) == ("samples", 4, 0)
    assert not {"cpu_percent", "estimated_ns"} & set(row) and "timeline" not in cpu


# ---- The page, the report and stats give the same figures ----


def check_figures(site, source, paths, **part):
    """Compares one machine of a dashboard with the commands on that machine's files."""
    options = [word for name, time in part.items() for word in (f"--{name}", time)]
    page, report = site.cpu(source, **part), answer("report", *paths, *options)

    def figures(rows):
        names = ("pid", "process", "cpu_ns", "estimated_ns", "samples", "cpu_percent")
        return Counter(tuple(row.get(name) for name in names) for row in rows)

    rows = page.get("processes", {"rows": []})["rows"]
    assert figures(rows) == figures(report["cpu"]["rows"])
    assert site.view("overview", source, **part)["selected"] == report["events"]
    if not part:
        assert site.poll(source)["missing"] == report["missing"]

    query = ["--by", "pid", "--value", "cpu_percent", "--format", "json"]
    stats = json_lines(etwctl("stats", *paths, *options, *query).stdout)
    [*_, table] = (
        r
        for r in site.records("stats", source=source, by="pid", value="cpu_percent", **part)
        if "rows" in r
    )
    assert table["rows"] == stats
    shares = Counter()
    for row in rows:
        shares[row.get("pid")] += row.get("cpu_percent", 0)
    known = {row["by"]["pid"]: row["values"]["cpu_percent"] for row in stats}
    assert +shares == pytest.approx({pid: share for pid, share in known.items() if share})
    return rows


@pytest.mark.parametrize("kind", ["whole", "cut", "holed", "one process", "only samples"])
def test_the_page_the_report_and_stats_agree(whole, folder, kind):
    path, data = folder / "t.etl", whole.read_bytes()
    middle = len(data) // 2 // 65536 * 65536
    if kind in ("whole", "cut", "holed"):
        hole = data[:middle] + bytes(65536) + data[middle + 65536 :]
        path.write_bytes({"whole": data, "cut": data[: len(data) * 4 // 9], "holed": hole}[kind])
    else:
        busiest = answer("report", whole)["cpu"]["rows"][0]["process"]
        choice = (
            ["--where", f'process == "{busiest}"']
            if kind == "one process"
            else ["--event", "PerfInfo/*"]
        )
        etwctl("dump", whole, *choice, "-o", path := folder / "t.etwd")
    with dashboard(path) as site:
        rows = check_figures(site, "machine:1", [path])
        samples = site.view("rows", where='event == "PerfInfo/SampledProfile"', count=5000)["rows"]
        times = [row["record"]["time"] for row in samples if "gap" not in row["record"]]
        part = check_figures(
            site, "machine:1", [path], **{"from": times[len(times) // 3], "until": times[-9]}
        )
    assert rows and part and part != rows
    assert any(row["cpu_ns"] for row in rows) == (kind in ("whole", "cut", "holed"))


@pytest.mark.parametrize("suffix", ["etwd", "etl"])
def test_files_that_overlap_are_named_by_the_page_the_report_and_stats(folder, suffix):
    whole = notes(*({"n": n} for n in range(100))).write(folder / "t.etl")
    a, b, c = (folder / f"{name}.{suffix}" for name in "abc")
    for path, start, end in (a, 10, 50), (b, 30, 70), (c, 70, 90):
        etwctl("dump", whole, "--from", at(start), "--until", at(end), "-o", path)

    def overlaps(told):
        return [item["text"] for item in told["missing"]["items"] if item["kind"] == "overlap"]

    [said] = overlaps(answer("report", a, b, c))
    times = "from 2026-03-01 09:30:00.030Z to 2026-03-01 09:30:00.049Z"
    assert said.startswith(f"{a.name} and {b.name} overlap {times}")
    assert said in etwctl("stats", a, b, c).stderr
    with dashboard(a, b, c) as site:
        assert overlaps(site.read()) == [said]
    assert not overlaps(answer("report", a, b, "--from", at(55)))
    etwctl("dump", a, b, "-o", folder / "merged.etwd")
    assert len(overlaps(answer("info", folder / "merged.etwd"))) == 1


def test_files_that_follow_each_other_share_their_tracks_and_have_their_own_rows(folder):
    whole, paths = write_sample(folder / "t.etl", 0.3), [folder / "a.etwd", folder / "b.etwd"]
    etwctl("dump", whole, "--until", at(100), "-o", paths[0])
    etwctl("dump", whole, "--from", at(200), "-o", paths[1])
    with dashboard(*paths) as site:
        cpu = site.cpu()
    assert sorted(track["cpu"] for track in cpu["timeline"]["tracks"]) == [0, 1, 2, 3]
    apart = [row for path in paths for row in answer("report", path)["cpu"]["rows"]]
    for rows in cpu["processes"]["rows"], answer("report", *paths)["cpu"]["rows"]:
        assert {row["file"] for row in rows} == {"a.etwd", "b.etwd"}
        assert sorted((row["cpu_ns"], row["period_ns"]) for row in rows) == sorted(
            (row["cpu_ns"], row["period_ns"]) for row in apart
        )
    assert "game.exe in b.etwd" in etwctl("report", *paths).stdout


def test_machines_are_apart_in_files_and_in_a_recording_that_merges_them(folder):
    other = sample_trace(0.5)
    other.boot_time -= 10**12
    paths = [write_sample(folder / "a.etl", 0.3), other.write(folder / "b.etl")]
    with dashboard(*paths) as site:
        apart = [check_figures(site, f"machine:{n}", [path]) for n, path in enumerate(paths, 1)]
    etwctl("dump", *paths, "-o", folder / "both.etwd")
    with dashboard(folder / "both.etwd") as site:
        site.read()
        listed = json.loads(site.request("GET", "/api/sources").body)
        merged = [site.cpu(machine["name"])["processes"]["rows"] for machine in listed]
    assert apart[0] != apart[1] and merged in (apart, apart[::-1])


@pytest.mark.release_only
def test_two_real_traces_with_switches_are_opened_together(corpus, folder):
    """The corpus has one. The other is its first half, as if from a boot one day earlier."""
    first = corpus / "etl/win7-x64-kernel-cswitch.etl"
    data = bytearray(first.read_bytes()[: 256 * 65536])
    boot = slice(72 + 32 + 248, 72 + 32 + 256)  # in the header's record
    data[boot] = (int.from_bytes(data[boot], "little") - 864 * 10**9).to_bytes(8, "little")
    (second := folder / "other.etl").write_bytes(data)
    third = corpus / "etl/win8-x64-kernel-clr32-compressed.etl"
    with dashboard(first, second, third) as site:
        rows = [
            check_figures(site, f"machine:{n}", [path])
            for n, path in enumerate([first, second, third], 1)
        ]
        tracks = [
            site.view("cpu", f"machine:{n}").get("timeline", {}).get("tracks") for n in (1, 2, 3)
        ]
    assert [{row["file"] for row in own} for own in rows] == [
        {p.name} for p in (first, second, third)
    ]
    assert rows[0][0]["cpu_ns"] > rows[1][0]["cpu_ns"] > 0 and rows[2][0]["estimated_ns"]
    assert len(tracks[0]) == len(tracks[1]) and not tracks[2]


def test_a_long_search_reports_progress_and_stops_when_the_page_leaves(folder):
    terms = 16 if SANITIZED else 128  # a stop waits for the chunk that is being searched
    slow = " or ".join(f'stack contains "nowhere{n}"' for n in range(terms))
    with dashboard(write_long_sample(folder / "t.etl", 12, 1)) as site:
        site.read()
        with site.api("/api/overview", {"source": "machine:1", "where": slow}) as response:
            assert 0 < json.loads(response.readline())["progress"] < 1
        assert site.view("rows", count=1)["rows"]


# ---- Sessions ----


def test_pages_share_a_subscription_which_ends_when_they_have_left(serve, folder):
    manual = {"replay": {"file": str(notes({"n": 1}).write(folder / "t.etl"))}, "start": "manual"}
    daemon = serve({"sessions": {f"s{n}": manual for n in range(9)}})
    with dashboard(daemon=daemon) as site:
        for name in ["s0", *(f"s{n}" for n in range(8))]:
            site.poll(f"session:{name}", hidden=json.dumps(name != "s0"))
        assert site.request("POST", "/api/source?source=session:s8").status == 429
        daemon.wait_subscribers("s0", 1)
        daemon.wait_subscribers("s0", 0)
        assert site.poll("session:s8")["end_row"] == 0
        assert len(daemon.session("s7")["subscribers"]) == 1


def test_a_session_has_its_history_and_a_gap_between_runs(serve, folder):
    file = notes({"n": 1}, {"n": 2}).write(folder / "t.etl")
    session = {"replay": {"file": str(file), "speed": "max"}, "start": "manual", "history": "1MiB"}
    daemon = serve({"sessions": {"s": session}})
    daemon.ctl("start", "s")
    daemon.wait_state("s", "stopped")
    with dashboard(daemon=daemon) as site:

        def has_rows(count):
            state = site.poll("session:s", history="true", outlast="true")
            return state["end_row"] >= count and state

        wait_for(lambda: has_rows(5), "the history")
        daemon.wait_subscribers("s", 1)
        daemon.ctl("start", "s")
        assert "later than they were recorded" in wait_for(lambda: has_rows(11), "a run")["notice"]
        rows = site.listed("session:s")
    assert [
        row.get("fields", {}).get("n", "gap" in row)
        for row in rows
        if "gap" in row or row["event"] == "Note"
    ] == [1, 2, True, 1, 2]
    times = [row["time"] if "time" in row else row["gap"]["until"] for row in rows]
    assert times == sorted(times)


@pytest.mark.release_only
def test_the_history_fills_the_time_that_no_page_watched_if_it_can(serve, folder):
    file = notes(*({"n": n // 2} for n in range(10))).write(folder / "t.etl")
    replay = {"file": str(file), "repeat": "forever", "speed": 0.2}
    sessions = {name: {"replay": replay, "history": "4MiB"} for name in ("kept", "restarted")}
    sessions["bare"] = {"replay": replay}
    daemon = serve({"sessions": sessions})
    with dashboard(daemon=daemon) as site:

        def poll(name):
            return site.poll(f"session:{name}", history="true", outlast="true")

        wait_for(lambda: all([poll(name)["end_row"] for name in sessions]), "events")
        for name in sessions:
            daemon.wait_subscribers(name, 0)
        daemon.ctl("stop", "restarted")
        daemon.ctl("start", "restarted")
        before = {name: poll(name)["end_row"] for name in sessions}
        wait_for(lambda: all([poll(name)["end_row"] > before[name] + 30 for name in sessions]))
        said = {
            name: [item["text"] for item in poll(name)["missing"]["items"]] for name in sessions
        }
        rows = site.listed("session:kept")
    numbers = [row["fields"]["n"] for row in rows if row["event"] == "Note"]
    assert numbers == [n % 10 // 2 for n in range(len(numbers))] and said["kept"] == []
    times = [row["time"] for row in rows if row["event"] == "Note"]
    assert times == sorted(set(times))
    for name in "bare", "restarted":
        assert said[name][0].startswith("no page was showing the session, in 1 gap from")


def test_what_runs_now_is_charted_beside_what_ran_for_longer(serve, folder):
    trace = programs(*(f"p{n}.exe" for n in range(10)))
    tids = [0, *(100 * n + 4 for n in range(1, 11)), 0]
    for n, ms in enumerate([*range(1, 30_000, 3000), 28_000]):
        trace.add(ms * MS, events.cswitch(tids[n], tids[n + 1]))
    daemon = serve({"sessions": {"s": on_demand(trace.write(folder / "t.etl"))}})
    with dashboard(daemon=daemon) as site:
        charted = site.cpu("session:s", recent="true")["charted"]
    assert [one["process"] for one in charted] == [f"p{n}.exe" for n in (0, 1, 2, 3, 4, 5, 8, 9)]


def test_a_sessions_present_ranks_what_runs_now_first_and_marks_what_has_ended(serve, folder):
    trace = two_programs().add(2000 * MS, events.cswitch(0, 104), cpu=0)
    trace.add(90_000 * MS, events.cswitch(104, 0), events.process_end(100, "game.exe"), cpu=0)
    trace.add(118_000 * MS, events.cswitch(0, 204), cpu=0).add(
        120_000 * MS, events.cswitch(204, 0), cpu=0
    )
    daemon = serve({"sessions": {"s": on_demand(trace.write(folder / "t.etl"))}})
    with dashboard(daemon=daemon) as site:
        editor, game = site.cpu("session:s", last="60s", recent="true")["processes"]["rows"]
    assert (editor["process"], editor["recent_percent"]) == ("editor.exe", pytest.approx(100))
    assert (game["cpu_ns"], game["recent_percent"]) == (pytest.approx(30e9), 0)
    assert "end" in game and "end" not in editor


@pytest.mark.release_only
def test_a_session_drops_its_oldest_events_and_says_so(serve, folder):
    trace = notes(*({"text": f"{n}".ljust(30_000, "x")} for n in range(100)))
    replay = {"file": str(trace.write(folder / "t.etl")), "repeat": "forever", "speed": 20}
    daemon = serve({"sessions": {"s": {"replay": replay}}})
    with dashboard(daemon=daemon) as site:
        wait_for(lambda: site.poll("session:s")["first_row"], "a full source")
        daemon.ctl("stop", "s")
        state = site.read("session:s")
        assert site.view("rows", "session:s", count=1)["rows"][0]["row"] == state["first_row"]
        assert "no longer kept" in site.records("stats", source="session:s")[0]["notice"]
        assert 30_000 * (state["end_row"] - state["first_row"]) > 100 * 2**20
