"""The page of `etwctl dashboard`, in headless Chromium."""

import pytest
from support import etl_events as events
from support.dashboard import MS, dashboard, notes, two_programs
from support.etl import Trace
from support.harness import dump, wait_for
from support.paths import ROOT
from support.users import BOB, User, needs_root, rule

pytestmark = pytest.mark.release_only

ROWS = ".events [role=rowgroup] [role=row]"
SELECTED = ".events [aria-selected=true]"
ENTER, END, DOWN, ESCAPE = "\ue007", "\ue010", "\ue015", "\ue00c"
MARKUP = "</script><img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture
def looping(folder):
    trace = notes(*[{"side": "left", "key": "hunter2"}, {"side": "right", "key": "hunter2"}] * 50)
    return {"replay": {"file": str(trace.write(folder / "t.etl")), "repeat": "forever"}}


def wait_rows_all_have(page, text):
    def all_have():
        rows = page.texts(ROWS)
        return len(rows) > 10 and all(text in row for row in rows)

    wait_for(all_have, f"only rows with {text}")


def wait_more_selected(page, more):
    def count():
        return int(page.texts(".caption strong")[0].split()[0].replace(",", ""))

    before = count()
    wait_for(lambda: count() > before + more, "the count to go on")


HOLD_A_PAGE = """const usual = window.fetch;
    window.fetch = async (url, options) => {
        if (`${url}`.includes("rows?") && !window.release)
            await new Promise(resolve => window.release = resolve);
        return usual(url, options);
    }"""


def test_it_shows_a_live_session_and_filters_and_pauses_it(page, serve, looping):
    daemon = serve({"sessions": {"game": looping}})
    with dashboard(daemon=daemon) as site:
        page.open(site.url)
        page.press("Events of game")
        page.wait_text("side=left", ROWS)
        page.find("[name=filter]").send_keys('fields.side == "right"', ENTER)
        wait_rows_all_have(page, "side=right")
        daemon.wait_subscribers("game", 1)

        wait_for(lambda: " of " in page.texts(".caption strong")[0], "the filter's count")
        page.run(HOLD_A_PAGE)
        wait_for(lambda: page.run("return !!window.release"), "a request for the latest rows")
        page.press("Pause")
        page.wait_text("paused")
        rows = page.texts(ROWS)
        wait_more_selected(page, 200)  # than a page has
        page.run("window.release()")
        wait_more_selected(page, 1)
        assert page.texts(ROWS)[0] == rows[0]
        page.press("Follow")
        wait_for(lambda: page.texts(ROWS)[0] != rows[0], "new rows")

        page.find("[name=filter]").send_keys(" and (", ENTER)
        page.wait_text("filter, column", "[role=alert]")


def test_it_starts_snapshots_and_stops_a_session(page, serve, looping, folder):
    daemon = serve({"sessions": {"game": {**looping, "start": "manual", "history": "4MiB"}}})
    downloads = {"behavior": "allow", "downloadPath": str(folder)}
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    with dashboard(daemon=daemon) as site:
        page.open(f"{site.url}#screen=events")
        page.wait_text("not running")
        page.press("Sessions")
        page.press("Start game")
        page.wait_text("running", ".badge")
        wait_for(lambda: daemon.session("game")["events"] > 10, "events")
        page.press("Download a snapshot of game")
        [file] = wait_for(lambda: [f for f in folder.glob("game-*.etwd") if f.stat().st_size])
        assert dump(file, "--event", "Note")[0]["fields"]["side"] == "left"
        wait_for(lambda: not page.texts("[aria-busy=true]"), "the buttons")
        page.press("Stop game")
        page.wait_text("stopped", ".badge")
        assert daemon.session("game")["state"] == "stopped"


@needs_root
def test_a_restricted_user_sees_only_what_is_granted(page, serve, looping):
    access = [
        rule("game", events=["*Studio.Game:Note"], where='fields.side == "left"', fields=["side"])
    ]
    daemon = serve({"sessions": {"game": looping, "secret": looping}, "access": access})
    with dashboard(user=User(daemon)) as site:
        page.open(site.url)
        page.wait_text("running", ".badge")
        assert not page.texts("td button")
        page.press("Events of game")
        wait_rows_all_have(page, "side=left")
        page.find(".events").send_keys(END)
        page.wait_text("left", ".detail")
        assert not any(word in page.driver.page_source for word in ("secret", "hunter2"))
        for screen in "CPU", "Flame graph", "Events":
            page.press(screen)
            page.wait_text("Hidden", ".missing")
        page.open(f"{site.url}#screen=statistics&by=fields.side&search=side%3Dleft")
        page.wait_text("left", "[aria-label=Results]")  # though the rule hides process names
    with dashboard(user=User(daemon, BOB)) as site:
        page.open(site.url)
        page.wait_text("No session is granted to you")


def test_markup_stays_text_and_large_numbers_stay_exact(page, folder):
    trace = Trace().add(1, events.process_start(100, MARKUP), events.thread_start(100, 104, MARKUP))
    trace.add(MS, events.cswitch(0, 104)).add(2 * MS, events.cswitch(104, 0))
    fields = {MARKUP: MARKUP, "large": 2**63 - 1, "quoted": '"9007199254740993"'}
    trace.add(3 * MS, events.tracelogging(MARKUP, MARKUP, fields, pid=100, tid=104))
    (folder / "<").mkdir()
    with dashboard(trace.write(folder / "<" / "script><b>.etl")) as site:
        page.open(site.url)
        page.wait_text(MARKUP, ".ranking")
        page.wait_text(MARKUP, ".legend")
        page.press("Files")
        page.wait_text("</script><b>.etl", "td")
        page.press("Events")
        page.find(".events").send_keys(END)
        page.wait_text(MARKUP, ".detail .name")
        values = page.texts(".detail .value")
        assert values[:3] == [MARKUP, "9223372036854775807", '"9007199254740993"']
        assert not page.texts("img, b")


def test_the_timeline_and_a_stack_by_keyboard_in_both_themes(page, folder):
    trace = two_programs().add(200 * MS, events.sample(104, 0x1234))
    trace.add(200 * MS + 1, events.stack(200 * MS, 100, 104, [0x1234, 0x5678]))
    with dashboard(trace.write(folder / "t.etl")) as site:
        page.open(site.url)
        page.wait_text("200 ms; 100% is one processor")
        assert page.texts(".processes .amount") == ["80 ms", "20 ms"]
        page.open(f"{site.url}#from=2026-03-01T09:30:00Z&until=2026-03-01T09:30:00.08Z")
        canvas = page.find(".timeline canvas")
        canvas.send_keys("+")
        page.wait_text("40 ms; 100% is one processor")
        canvas.send_keys(DOWN)
        page.wait_text("CPU 0: editor.exe 200, thread 204, ran for 20 ms")

        light = page.find("body").value_of_css_property("background-color")
        page.press("Use the dark theme")
        assert page.find("body").value_of_css_property("background-color") != light
        canvas.send_keys("0")
        page.driver.refresh()
        page.press("Use the light theme")

        page.press("Events")
        page.find("[name=filter]").send_keys('event startswith "PerfInfo"', ENTER)
        wait_for(lambda: len(page.texts(ROWS)) == 1, "the sample alone")
        page.find(".events").send_keys(DOWN)
        wait_for(lambda: page.texts(".frames li") == ["0x1234", "0x5678"], "the stack")
        page.find(".events").send_keys(ESCAPE)
        wait_for(lambda: not page.texts(".detail"), "the pane to close")


def test_a_search_finds_what_a_row_shows_and_back_returns_to_the_row(page, folder):
    fields = [{"n": n, "say": ["Case", "case", "hay"][n % 3]} for n in range(1, 1501)]
    fields[999] = {"n": 1000, "TransferSize": 987654}

    def wait_place(first):
        wait_for(lambda: page.texts(ROWS)[:1] == [first], f"{first} at the top")
        wait_for(lambda: page.texts(".detail .value")[:1] == ["5"], "the selected row")

    with dashboard(notes(*fields).write(folder / "t.etl")) as site:
        page.open(f"{site.url}#screen=events")
        for search in "987654", "transfersize", "n%3D1000":
            page.run("location.hash = 'screen=events&search=nowhere'")
            page.wait_text("Clear the search", ".empty")
            page.run(f"location.hash = 'screen=events&search={search}'")
            wait_for(lambda: ["n=1000 " in row for row in page.texts(ROWS)] == [True], search)

        page.run("location.hash = 'screen=events&search=hay'")
        page.wait_text("n=5 ", ROWS)
        first = page.texts(ROWS)[0]
        page.find(f"{ROWS}:nth-child(2)").click()
        page.press("Its neighbours")
        page.wait_text("n=4 ", ROWS)
        page.driver.back()
        wait_place(first)
        assert "n=5 " in page.texts(SELECTED)[0]

        url = page.driver.current_url
        page.run("document.querySelector('.events').scrollTop = 150 * 26")
        wait_for(lambda: page.driver.current_url != url, "the place in the URL")
        first = page.texts(ROWS)[0]
        assert "n=452 " in first
        page.driver.refresh()
        wait_place(first)

        page.run("location.hash = 'screen=statistics&by=fields.say'")
        links = ["Events", "Events", "Events, in any letter case", "Events, in any letter case"]
        wait_for(lambda: sorted(page.texts("[aria-label=Results] a")) == links, "the rows' links")


def test_the_flame_graph_keeps_its_view_and_says_what_leaves_it_empty(page, folder):
    trace = two_programs().add(200 * MS, events.sample(104, 0x1234))
    trace.add(200 * MS + 1, events.stack(200 * MS, 100, 104, [0x1234, 0x5678]))
    with dashboard(trace.write(folder / "t.etl")) as site:
        page.open(f"{site.url}#screen=flame&search=CSwitch")
        page.wait_text("The search leaves none", ".empty")
        page.press("Clear the search")
        page.find("[aria-label=Detail]").send_keys("By address")
        page.find("[aria-label='Search frames']").send_keys("0x56", ENTER)
        page.wait_text("Reset zoom")
        page.driver.refresh()
        page.wait_text("0x5678", ".pointed")
        assert page.texts(".flame .match") == ["0x5678"]
        assert page.texts("[aria-label=Detail] :checked") == ["By address"]


def test_a_long_provider_does_not_cut_the_title_of_the_details(page, folder):
    trace = Trace().add(1, events.tracelogging("Provider" * 20, "Message10"))
    with dashboard(trace.write(folder / "t.etl")) as site:
        page.open(f"{site.url}#screen=events&search=Message10&at=2026-03-01")
        title = page.find(".detail h2")
        assert title.get_property("scrollWidth") == title.get_property("clientWidth")


def test_a_provider_is_found_and_copied_as_yaml(page, serve, looping, folder):
    (folder / "a.man").write_bytes((ROOT / "tests/fuzz/seeds/manifest/studio.man").read_bytes())
    daemon = serve({"schemas": ["a.man"], "sessions": {"game": looping}})
    page.driver.execute_cdp_cmd(
        "Browser.grantPermissions",
        {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]},
    )
    with dashboard(daemon=daemon) as site:
        page.open(f"{site.url}#screen=providers")
        page.press("Studio-Assets")
        page.wait_text("Load/Start", "td")
        page.press("Copy as YAML")
        page.wait_text("Copied")
        copied = page.driver.execute_script("return navigator.clipboard.readText()")
    assert "guid: 5ca1ab1e-0000-4000-8000-00000000a55e" in copied
    (folder / "copied.yaml").write_text(copied)
    daemon.ctl("check", folder / "copied.yaml")
