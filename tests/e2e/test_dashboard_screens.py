"""The dashboard's CPU, Events and Flame graph screens and their selection, in headless Chromium."""

import json
import re
import struct
from urllib.parse import parse_qs, urlsplit

import pytest
from support import etl, pdbs, profiles
from support import etl_events as events
from support.dashboard import MS, dashboard, notes, two_programs
from support.harness import etwctl, wait_for
from support.live import kernel_config, needs_live_kernel
from support.sample_trace import sample_trace, write_long_sample, write_sample
from support.slow_programs import programs
from support.users import User, needs_root, rule

pytestmark = pytest.mark.release_only

ROWS = ".events [role=rowgroup] [role=row]"
SELECTED = f"{ROWS}[aria-selected=true]"
COUNT, AMOUNTS = ".caption strong", ".processes .amount"
ENTER, TAB, END, HOME = "\ue007", "\ue004", "\ue010", "\ue011"
SCREENS = "CPU", "Events", "Flame graph"
NOTE = events.tracelogging("Studio.Game", "Note", {"side": "left"}, pid=100, tid=104)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with dashboard(path := write_sample(tmp_path_factory.mktemp("sample") / "t.etl", 1)) as site:
        site.read()
        yield path, site


@pytest.fixture
def looping(folder):
    """Ten times a second, the switches of two_programs() and a note."""
    file = two_programs().add(10 * MS, NOTE).write(folder / "t.etl")
    return {"replay": {"file": str(file), "repeat": "forever"}}


@pytest.fixture
def quiet(folder):
    """The same once, and then nothing for an hour, so that no row scrolls out of sight."""
    file = two_programs().add(10 * MS, NOTE).add(3_600_000 * MS, NOTE).write(folder / "t.etl")
    return {"replay": str(file), "start": "manual"}


def start_when_watched(daemon):
    daemon.wait_subscribers("s", 1)
    daemon.ctl("start", "s")


def at(ms):
    return f"2026-03-01T09:30:{ms / 1000:012.9f}Z"


def in_url(page):
    return {
        name: value
        for name, [value] in parse_qs(urlsplit(page.driver.current_url).fragment).items()
    }


def wait_texts(page, selector, expected):
    wait_for(lambda: page.texts(selector) == expected, f"{expected} in {selector}")


def wait_gap_drawn(page):
    page.find(".pictures canvas[aria-label*=' gap']")


def wait_final_layout(page):
    page.wait_text(" events", COUNT)
    wait_for(lambda: not page.texts("[aria-busy=true]"), "the layout to be final")


def mouse(page, canvas, *steps):
    """Each step is the type of an event, and a place as shares of the canvas's width and height."""
    script = """arguments[0].scrollIntoView({block: "nearest"});
        return arguments[0].getBoundingClientRect().toJSON()"""
    wait_final_layout(page)
    box = page.driver.execute_script(script, page.find(canvas))
    for kind, x, y in steps:
        place = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
        button = "left" if len(steps) > 1 else "none"
        event = {"type": f"mouse{kind}", "button": button, "clickCount": 1, **place}
        page.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)


# ---- One selection ----


def test_a_drag_moves_every_screen_and_stays_through_a_reload_until_it_is_undone(page, sample):
    path, site = sample
    page.open(site.url)
    whole = wait_for(lambda: page.texts(AMOUNTS))
    mouse(
        page, ".pictures canvas", ("Pressed", 0.4, 0.5), ("Moved", 0.5, 0.5), ("Released", 0.5, 0.5)
    )
    part = wait_for(lambda: "from" in (url := in_url(page)) and url, "a range")
    options = "--from", part["from"], "--until", part["until"], "--format", "json"
    report = json.loads(etwctl("report", path, *options).stdout)
    shares = [f"{row['cpu_percent']:.1f}%" for row in report["cpu"]["rows"]]
    for _ in range(2):
        wait_texts(page, ".processes .share-of-one", shares)
        page.wait_text(f"{report['events']:,} of", COUNT)
        page.driver.refresh()
    page.press("Flame graph")
    page.wait_text(f"{report['functions']['samples']:,} samples", ".pointed")
    page.press("Events")
    assert part["from"][11:24] <= wait_for(lambda: page.texts(ROWS))[0][11:26] < part["until"][11:]
    page.press("CPU")
    page.press("Show all")
    wait_texts(page, AMOUNTS, whole)
    page.driver.back()
    wait_texts(page, ".processes .share-of-one", shares)


def test_a_thin_slice_can_be_pointed_at_and_leads_to_its_switch(page, folder):
    trace = programs("long.exe", "brief.exe")
    for ticks, old, new in (
        (2, 0, 104),
        (400 * MS, 104, 0),
        (500 * MS, 0, 204),
        (500 * MS + 30, 204, 0),
        (1000 * MS, 0, 104),
    ):
        trace.add(ticks, events.cswitch(old, new))
    with dashboard(trace.write(folder / "t.etl")) as site:
        page.open(f"{site.url}#from={at(450)}&until={at(550)}")
        wait_texts(page, ".threads tbody th", ["204 brief.exe"])
        width = page.find(".timeline canvas").size["width"]
        place = 0.5 + 28 / width, 0.7  # the labels take 52 pixels
        mouse(page, ".timeline canvas", ("Moved", *place))
        page.wait_text("brief.exe 200, thread 204, ran for 3 µs", ".tip")
        mouse(page, ".timeline canvas", ("Pressed", *place), ("Released", *place))
        page.wait_text("NewThreadId=204", SELECTED)


def test_a_bar_leads_to_its_events_and_a_slow_operation_to_its_neighbours(page, sample):
    page.open(sample[1].url)
    page.press("Events of editor.exe")
    wait_for(lambda: (rows := page.texts(ROWS)) and all("editor.exe" in row for row in rows))
    page.press("CPU")
    page.wait_text("notes.txt", ".slowest")
    slowest = page.find(".slowest tbody a")
    took = slowest.text
    slowest.click()
    page.wait_text(took, SELECTED)
    page.wait_text("notes.txt", ".detail")
    wait_for(lambda: page.texts(ROWS).index(page.texts(SELECTED)[0]) > 2, "earlier rows")
    page.wait_text("game.exe", ROWS)


def test_a_ranking_holds_still_under_a_pressed_mouse(page, folder):
    trace = programs("early.exe", "late.exe").add(2, events.cswitch(0, 104))
    trace.add(60 * MS, events.cswitch(104, 204)).add(90 * MS, events.cswitch(204, 0))
    with dashboard(trace.write(folder / "t.etl")) as site:
        site.read()
        page.open(f"{site.url}#screen=cpu")
        wait_texts(page, AMOUNTS, ["60 ms", "30 ms"])
        wait_final_layout(page)
        place = page.middle_of(".processes tbody th a")
        page.mouse(place, "Pressed")
        page.run(f"location.hash = 'screen=cpu&from={at(50)}&until={at(90)}'")
        page.wait_text(" of ", COUNT)
        wait_final_layout(page)
        page.mouse(place, "Released")
        assert wait_for(lambda: in_url(page).get("pid"), "a process") == "100"


def test_a_double_click_does_not_reach_what_its_first_click_brought(page, sample):
    page.open(sample[1].url)
    page.find(AMOUNTS)
    wait_final_layout(page)
    place = page.middle_of(".processes tr:nth-child(2) .track a")
    page.mouse(place, "Pressed", "Released")
    page.find(ROWS)
    wait_final_layout(page)
    page.mouse(place, "Pressed", "Released", clicks=2)
    assert "at" not in in_url(page) and not page.texts(SELECTED)
    page.mouse({**place, "y": place["y"] + 30}, "Pressed", "Released", clicks=2)
    page.find(SELECTED)


def test_a_filter_is_completed_and_is_in_the_url(page, sample):
    page.open(f"{sample[1].url}#screen=events")
    box = page.find("[name=filter]")
    box.send_keys("fields.sc")
    wait_texts(page, "[role=option]", ["fields.scene"])
    box.send_keys(TAB, '== "harbour" and event == "Fr')
    wait_texts(page, "[role=option]", ['"Frame"'])
    box.send_keys(TAB, ENTER)
    assert in_url(page)["filter"] == 'fields.scene == "harbour" and event == "Frame"'
    page.driver.refresh()
    wait_for(lambda: (rows := page.texts(ROWS)) and all("scene=harbour" in row for row in rows))
    page.driver.back()
    page.wait_text("Process/", ROWS)
    assert page.find("[name=filter]").get_attribute("value") == ""


# ---- Figures ----


def test_a_filtered_trace_gives_no_time_that_cannot_be_known(page, sample, folder):
    choice = 'process == "game.exe" and event == "Thread/CSwitch"'
    etwctl("dump", sample[0], "--where", choice, "-o", folder / "p.etwd")
    with dashboard(folder / "p.etwd") as site:
        page.open(f"{site.url}#screen=cpu")
        page.wait_text("CPU time cannot be known")
        page.wait_text("Filtered", ".missing")
        assert "%" not in page.texts(".view")[0] and not page.texts(".pictures")


def test_a_cut_of_one_process_has_its_time_and_no_share(page, sample, folder):
    etwctl("dump", sample[0], "--where", 'process == "game.exe"', "-o", folder / "p.etl")
    with dashboard(folder / "p.etl") as site:
        page.open(f"{site.url}#screen=cpu")
        page.wait_text("only some processes", ".pictures header")
        assert "≈" in page.texts(".processes .amount")[0]
        assert page.texts(".processes .share-of-one") == ["–"]


def test_loss_is_on_every_screen_and_the_gap_is_drawn_and_listed(page, folder):
    trace = sample_trace(0.5)
    trace.buffer_size = 8192
    data = b"".join(trace.buffers())
    (path := folder / "cut.etl").write_bytes(data[: len(data) // 2 + 100])
    report = json.loads(etwctl("report", path, "--format", "json").stdout)
    with dashboard(path) as site:
        page.open(site.url)
        wait_gap_drawn(page)
        wait_texts(
            page,
            ".processes .share-of-one",
            [f"{row['cpu_percent']:.1f}%" for row in report["cpu"]["rows"]],
        )
        counted = re.search(r"processor for the ([\d.]+) ms", page.texts(".pictures header")[0])
        assert float(counted[1]) == pytest.approx(report["cpu"]["period_ns"] / 1e6, rel=0.01)
        for screen in "Files", *SCREENS:
            page.press(screen)
            page.wait_text(screen, "nav [aria-current=page]")
            page.wait_text(report["missing"]["items"][0]["text"][1:], ".missing")
        page.open(f"{site.url}#screen=events&at={report['missing']['gaps']['rows'][0]['from']}")
        page.wait_text("Gap of", ROWS)


def test_machines_are_apart_and_rows_have_dates_and_files(page, folder):
    other = programs("other.exe", boot_time=etl.START_TIME - 10**13)
    other.add(MS, events.cswitch(0, 104)).add(8 * MS, events.cswitch(104, 0))
    paths = [two_programs().write(folder / "a.etl"), notes({"n": 1}).write(folder / "b.etl")]
    with dashboard(*paths, other.write(folder / "c.etl")) as site:
        page.open(site.url)
        page.wait_text("Machine 1 of 2: a.etl, b.etl", "option")
        wait_texts(page, AMOUNTS, ["80 ms", "20 ms"])
        page.press("Events")
        page.wait_text("b.etl", ROWS)
        assert {tuple(row.split()[:3:2]) for row in page.texts(ROWS)} == {
            ("2026-03-01", "a.etl"),
            ("2026-03-01", "b.etl"),
        }
        page.press("CPU")
        page.find("option[value='machine:2']").click()
        wait_texts(page, AMOUNTS, ["7 ms"])


def test_each_row_has_its_pid_its_file_and_the_period_of_its_share(page, folder):
    trace = programs(f"{'long' * 20}.exe")
    for ms, old, new in (1, 0, 104), (21, 104, 0), (41, 0, 104), (201, 104, 0), (221, 0, 104):
        trace.add(ms * MS, events.cswitch(old, new))
    path = trace.add(231 * MS, events.cswitch(104, 0)).write(folder / "t.etl")
    etwctl("dump", path, "--until", at(42), "-o", folder / "a.etwd")
    etwctl("dump", path, "--from", at(200), "-o", folder / "b.etwd")
    with dashboard(folder / "a.etwd", folder / "b.etwd") as site:
        page.open(site.url)
        wait_texts(page, ".processes .origin", ["of 40 ms in a.etwd", "of 30 ms in b.etwd"])
        assert page.texts(".processes .share-of-one") == ["50.0%", "33.3%"]
        pid, link = page.find(".processes .id").rect, page.find(".processes th a").rect
        assert pid["x"] + pid["width"] <= link["x"] + link["width"] + 1


def test_the_time_shown_is_that_of_the_events_and_not_of_an_old_header(page, folder):
    trace, hours = etl.Trace(), 8 * 3600_000 * MS
    trace.add(hours, events.process_start(100, "game.exe"), events.thread_start(100, 104))
    trace.add(hours, events.cswitch(0, 104)).add(hours + 4200 * MS, events.cswitch(104, 0))
    with dashboard(trace.write(folder / "t.etl")) as site:
        page.open(site.url)
        page.wait_text("4.2 s; 100% is one processor")


def test_what_runs_now_is_first_and_what_has_ended_is_marked(page, serve, folder):
    trace = programs("old.exe", "new.exe").add(2, events.cswitch(0, 104))
    trace.add(20_000 * MS, events.cswitch(104, 0), events.process_end(100, "old.exe"))
    trace.add(50_000 * MS, events.cswitch(0, 204)).add(53_000 * MS, events.cswitch(204, 0))
    replay = {"file": str(trace.write(folder / "t.etl")), "speed": "max"}
    daemon = serve({"sessions": {"s": {"replay": replay, "start": "manual"}}})
    with dashboard(daemon=daemon) as site:
        page.open(f"{site.url}#screen=cpu")
        start_when_watched(daemon)
        wait_texts(page, AMOUNTS, ["3 s", "20 s"])
        assert ["ended" in row for row in page.texts(".processes tbody th")] == [False, True]


@pdbs.needs_llvm
def test_the_flame_graph_and_a_stack_have_the_names_from_symbols(page, folder):
    image = pdbs.build(folder, "app", "int hidden(int a) { return -a; }")
    path = profiles.write_samples(folder / "t.etl", [[image.rva("hidden") + 1]], image)
    with dashboard(path, "--symbols", folder) as site:
        page.open(f"{site.url}#screen=flame")
        page.wait_text("hidden", ".flame button")
        page.open(f"{site.url}#screen=events&at={at(0.001)}")
        page.wait_text("hidden", ".frames li")


# ---- Events ----


def test_a_trace_without_cpu_data_opens_on_events_which_are_searched_and_paged(page, folder):
    def numbers():
        return [int(n) for row in page.texts(ROWS) for n in re.findall(r"\bn=(\d+)", row)]

    def scroll_past(number, step):
        """No scroll may go further than it was sent, as pages come and go."""
        script = "arguments[0].scrollTop += arguments[1] * 26"
        while (number - (before := numbers())[0]) * step > 0:
            wait_for(
                lambda: (
                    page.driver.execute_script(script, page.find(".events"), step)
                    or numbers()[0] != before[0]
                )
            )
            assert (after := numbers()) == list(range(after[0], after[-1] + 1))
            assert 0 < (after[0] - before[0]) / step <= 3

    fields = [{"n": n, "say": "a Needle" if n == 5432 else "hay"} for n in range(1, 6001)]
    with dashboard(notes(*fields).write(folder / "t.etl")) as site:
        page.open(site.url)
        page.wait_text("n=1 ", ROWS)
        page.find("[name=search]").send_keys("needle game")
        wait_for(lambda: numbers() == [5432], "the one match")
        assert page.texts("mark") == ["game", "Game", "Needle"]
        page.find(ROWS).click()
        page.press("Its neighbours")
        wait_for(lambda: {5431, 5432, 5433} < set(numbers()), "its neighbours")

        page.find("[name=time]").send_keys("09:30:03", ENTER)
        page.wait_text("n=3000 ", SELECTED)
        page.press("Close")
        scroll_past(5100, 190)
        scroll_past(2800, -190)
        page.find(".events").send_keys(END)
        page.wait_text("n=6000 ", SELECTED)
        page.find(".events").send_keys(HOME)
        page.wait_text("n=1 ", ROWS)


def test_a_long_search_shows_its_progress_and_a_new_one_replaces_it(page, folder):
    slow = " or ".join(f'stack contains "nowhere{n}"' for n in range(128))
    with dashboard(write_long_sample(folder / "t.etl", 40, 1)) as site:
        site.read()
        page.open(f"{site.url}#screen=events&filter={slow}")
        page.find("progress[aria-label=Searching]")
        page.run("location.hash = 'screen=events&search=harbour'")
        page.wait_text("scene=harbour", ROWS)


def test_nested_fields_are_a_tree_and_an_undecoded_payload_shows_its_text(page, folder):
    point = events.Field(b"\x98\x02" + b"x\0\x07" + b"y\0\x07", struct.pack("<2i", 3, 4))
    unknown = etl.event(
        "5ca1ab1e-0000-4000-8000-000000000001", 7, b"\1\2" + etl.utf16("C:\\lost.txt")
    )
    with dashboard(notes({"place": point}).add(2 * MS, unknown).write(folder / "t.etl")) as site:
        page.open(f"{site.url}#screen=events&at={at(1)}")
        wait_texts(page, ".detail details .value", ["3", "4"])
        page.wait_text("Not decoded", ".missing")
        page.wait_text("C:\\lost.txt", ROWS)
        page.find(".events").send_keys(END)
        wait_texts(page, ".texts li", ["C:\\lost.txt"])


def test_a_narrow_window_keeps_the_controls_and_does_not_scroll_sideways(page, sample):
    size = {"width": 420, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        for screen, part in ("cpu", ".slowest td"), ("events", ".detail"), ("flame", ".flame"):
            page.open(f"{sample[1].url}#screen={screen}&pid=4200&at={at(500)}")
            page.find(part)
            assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 420
            for name in "filter", "search":
                assert page.find(f"[name={name}]").size["width"] > 120
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


# ---- Sessions, and servers that go ----


def test_a_sessions_history_is_listed_and_narrowed(page, serve, folder):
    replay = {"file": str(notes({"n": 1}, {"n": 2}).write(folder / "t.etl")), "speed": "max"}
    daemon = serve({"sessions": {"s": {"replay": replay, "history": "1MiB"}}})
    daemon.wait_state("s", "stopped")
    with dashboard(daemon=daemon) as site:
        page.open(f"{site.url}#screen=events")
        page.wait_text("n=1", ROWS)
        page.find("[name=filter]").send_keys("fields.n == 2", ENTER)
        wait_for(lambda: [row[-3:] for row in page.texts(ROWS)] == ["n=2"], "one row")


def test_a_range_outside_a_trace_has_no_zero_and_a_bad_one_is_named(page, folder):
    with dashboard(notes({"n": 1}).write(folder / "t.etl")) as site:
        site.read()
        page.open(
            f"{site.url}#screen=statistics&value=count&from=2012-01-01T00:00&until=2012-01-02T00:00"
        )
        page.wait_text("has this trace only from 2026-03-01", ".missing")
        page.wait_text("incomplete", ".results td")
        assert "0" not in page.texts(".results td")
        page.run("location.hash = 'screen=statistics&from=junk'")
        page.wait_text("range is ignored", "main")


@needs_root
def test_a_restricted_user_gets_the_history_its_totals_and_no_zero_for_other_times(
    page, serve, folder
):
    replay = {"file": str(notes({"n": 1}, {"n": 2}).write(folder / "t.etl")), "speed": "max"}
    access = [rule("s", allow=["subscribe", "status"], fields=[])]
    daemon = serve({"sessions": {"s": {"replay": replay, "history": "1MiB"}}, "access": access})
    daemon.wait_state("s", "stopped")
    with dashboard(user=User(daemon)) as site:
        page.open(f"{site.url}#screen=statistics&event=Note&value=count")
        page.wait_text("of the events kept", ".results header")
        assert "2" in page.texts(".results td")
        page.run("location.hash += '&from=2026-03-01T09:00&until=2026-03-01T09:01'")
        page.wait_text("only from 2026-03-01 09:30:00", ".missing")
        page.wait_text("incomplete", ".results td")
        assert "0" not in page.texts(".results td")
        page.press("Events")
        page.wait_text("Nothing is known of this range", ".view")


def test_live_statistics_have_the_times_of_the_events_after_a_replay_restarts(page, serve, looping):
    daemon = serve({"sessions": {"s": looping}})
    with dashboard(daemon=daemon) as site:
        page.open(f"{site.url}#screen=events")
        page.wait_text("side=left", ROWS)
        daemon.ctl("stop", "s")
        start_when_watched(daemon)
        page.wait_text("later than they were recorded")
        [gap] = site.poll("session:s", outlast="true")["missing"]["gaps"]["rows"]
        page.run("location.hash = 'screen=statistics&event=Note&by=event&every=100ms'")
        page.press("Events of Note")
        page.wait_text("side=left", ROWS)
        assert in_url(page)["until"] > gap["until"]


def test_a_stop_of_the_session_or_the_daemon_leaves_the_rows_and_a_gap(page, serve, quiet):
    def wait_gap(cause):
        pattern = rf"(?s)side=left.*Gap of [\d.]+ m?s: {cause}.*side=left"
        wait_for(lambda: re.search(pattern, "".join(page.texts(ROWS))), cause)

    daemon = serve({"sessions": {"s": quiet}})
    with dashboard(daemon=daemon) as site:
        page.open(f"{site.url}#screen=events&search=left")
        page.wait_text("not running")
        start_when_watched(daemon)
        page.wait_text("side=left", ROWS)
        wait_for(lambda: "not running" not in page.texts("main")[0], "the notice to go")
        daemon.ctl("stop", "s")
        start_when_watched(daemon)
        wait_gap("the session was not running")

        daemon.kill()
        page.wait_text("daemon does not answer", ".missing")
        page.wait_text("The session was not running", ".missing")
        assert "lost" not in page.texts(".missing")[0].lower()
        page.wait_text("side=left", ROWS)
        daemon.start()
        start_when_watched(daemon)
        wait_gap("the daemon was away")
        page.press("CPU")
        page.find(".pictures canvas[aria-label*='2 gaps']")
        wait_for(lambda: "does not answer" not in page.texts("main")[0], "the message to go")


def test_a_sessions_zoom_stays_and_its_flame_graph_is_live(page, serve, folder):
    replay = {"file": str(write_sample(folder / "t.etl", 0.2)), "repeat": "forever"}
    with dashboard(daemon=serve({"sessions": {"s": {"replay": replay}}})) as site:
        page.open(f"{site.url}#screen=flame")
        first = wait_for(lambda: page.texts(".pointed"))
        wait_for(lambda: page.texts(".pointed") != first, "more samples")
        page.press("CPU")
        page.press("Zoom in")
        url, count = wait_for(lambda: "from" in (now := in_url(page)) and now), page.texts(COUNT)
        wait_for(lambda: page.texts(COUNT) not in (count, [""]), "more events")
        assert in_url(page) == url
        page.press("Follow")
        assert "from" not in in_url(page)


def test_the_rows_outlast_a_restart_of_the_dashboard(page, serve, folder):
    slow = two_programs().add(1000 * MS, NOTE).write(folder / "t.etl")  # the rows stay in sight
    session = {"replay": {"file": str(slow), "repeat": "forever"}}
    daemon, options = serve({"sessions": {"s": session}}), ("--token-file", folder / "token")
    with dashboard(*options, daemon=daemon) as site:
        token = (folder / "token").read_text().strip()
        page.open(f"{site.url}?token={token}#screen=events&search=left")
        first = wait_for(lambda: page.texts(ROWS))[0]
    page.wait_text("etwctl dashboard has ended", ".missing")
    with dashboard(*options, daemon=daemon, port=site.port):
        page.wait_text("the dashboard was not reading the session", ROWS)
        assert page.texts(ROWS)[0] == first


def test_a_dashboard_of_files_that_has_ended_says_so_on_every_screen(page, folder):
    with dashboard(two_programs().write(folder / "t.etl")) as site:
        page.open(site.url)
        page.find(AMOUNTS)
    page.wait_text("etwctl dashboard has ended", ".missing")
    assert page.texts(AMOUNTS) == ["80 ms", "20 ms"]
    for screen in SCREENS[1:]:
        page.press(screen)
        page.wait_text("etwctl dashboard has ended", ".missing")


@needs_root
def test_a_user_who_sees_only_their_own_process_is_told_so(page, serve):
    needs_live_kernel()
    daemon = serve({**kernel_config(), "access": [rule("kernel", scope="self")]})
    with dashboard(user=User(daemon)) as site:
        page.open(f"{site.url}#screen=cpu")
        page.wait_text("you see only", ".missing")
        page.wait_text("scope: self", ".missing")


@needs_root
def test_a_link_to_no_session_or_a_lost_grant_shows_no_other_session(page, serve, looping):
    sessions = {"a": looping, "b": looping}
    daemon = serve({"sessions": sessions, "access": [rule("a"), rule("b")]})
    with dashboard(user=User(daemon)) as site:
        page.open(f"{site.url}#screen=events&source=session:none")
        page.wait_text("none", "[role=alert]")
        assert not page.texts(ROWS)
        page.open(f"{site.url}#screen=events&source=session:b")
        page.wait_text("side=left", ROWS)
        daemon.config.write_text(json.dumps({"sessions": sessions, "access": [rule("a")]}))
        daemon.ctl("reload")
        page.wait_text("Try again", "[role=alert]")
        assert in_url(page)["source"] == "session:b"
        daemon.wait_subscribers("a", 0)
