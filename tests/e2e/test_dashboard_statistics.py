"""The dashboard's Statistics screen, in headless Chromium."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
import yaml
from support import etl_events as events
from support.dashboard import MS, dashboard, notes, two_programs
from support.etl import EVENTS_LOST, Trace
from support.flight import game, play, session
from support.harness import dump, etwctl, json_lines, run, wait_for
from support.paths import ETWCTL
from support.sample_trace import write_sample
from support.stats import machine, note, stats
from support.users import User, needs_root, rule

pytestmark = pytest.mark.release_only

ENTER = "\ue007"
EVENT_ROWS = ".events [role=row]"
AWKWARD = [
    'it\'s "quoted" # no: comment, {a} [b] &c *d !e %f @g `h` $(touch pwned) $HOME',
    "C:\\new\\\\table\\",
    "two\nlines\tand \x1b[31m \x7f \x85 \u2028 \ufeff \u202e \U0001f600 é",
    "<b>null</b>",
]


def url(site: Any, **own: Any) -> str:
    return f"{site.url}#{urlencode({'screen': 'statistics', **own}, doseq=True)}"


def place(page: Any) -> dict[str, list[str]]:
    return parse_qs(urlsplit(page.driver.current_url).fragment)


def rows(page: Any) -> list[list[str]]:
    script = """return [...document.querySelectorAll("[aria-label=Results] tbody tr")]
        .map(row => [...row.cells].map(cell => cell.textContent))"""
    return [row[:-1] if row[-1] in ("Events", "Stops") else row for row in page.run(script)]


def wait_rows(page: Any, expected: list[list[str]]) -> None:
    wait_for(lambda: rows(page) == expected, f"the rows {expected}")


def fill(page: Any, **settings: str) -> None:
    for name, text in settings.items():
        box = page.find(f".query [name={name}]")
        box.clear()
        box.send_keys(text)
    box.send_keys(ENTER)


def copied(page: Any, form: str) -> str:
    page.press(form)
    page.press("Copy the command" if form == "Command" else "Copy as YAML")
    page.wait_text("Copied")
    text: str = page.clipboard()
    return text


def disks() -> Trace:
    """In each of two seconds game.exe reads a.pak; in the second, editor.exe also reads b.pak."""
    trace = machine().add(1, events.file_name(1, "C:\\a.pak"), events.file_name(2, "C:\\b.pak"))
    for ms, tid, file, size in [(500, 104, 1, 1), (1200, 104, 1, 2), (1700, 204, 2, 1)]:
        trace.add(ms * MS, events.disk_read(tid, file, size << 20, response_ticks=size * MS))
    return trace.add(2000 * MS, note("End"))


def test_a_query_follows_the_selection_and_lives_in_the_url(page, folder):
    both = [["C:\\a.pak", "3 MiB", "2", "1.99 ms"], ["C:\\b.pak", "1 MiB", "1", "1 ms"]]
    with dashboard(disks().write(folder / "t.etl")) as site:
        page.open(url(site))
        page.wait_text("DiskIo/Read", "[aria-label=Results]")
        page.press("Disk by file")
        wait_for(lambda: [row[:3] for row in rows(page)] == [row[:3] for row in both], "the files")
        assert page.texts(".results-chart .bars .value") == ["3 MiB", "1 MiB"]
        fill(page, by="process", value="count, max(duration)")
        by_process = [["game.exe", "2", "2 ms"], ["editor.exe", "1", "1 ms"]]
        wait_rows(page, by_process)
        page.driver.refresh()
        wait_rows(page, by_process)
        page.driver.back()
        page.wait_text("b.pak", "[aria-label=Results]")
        assert page.find(".query [name=by]").get_attribute("value") == "path"

        reads = {"event": "DiskIo/*", "by": "process", "value": "count"}
        page.open(url(site, **reads, pid=200))
        wait_rows(page, [["editor.exe", "1"]])
        first_second = {"from": "2026-03-01T09:30:00Z", "until": "2026-03-01T09:30:01Z"}
        page.open(url(site, **reads, **first_second))
        wait_rows(page, [["game.exe", "1"]])
        fill(page, value="sum(process)")
        page.wait_text("sum", "[role=alert]")
        assert not rows(page)


def test_windows_are_charted_and_a_row_leads_to_exactly_its_events(page, folder):
    with dashboard(disks().write(folder / "t.etl")) as site:
        page.open(url(site, event="Kernel:Disk*/R*d", by="process,path", value="count", every="1s"))
        page.wait_text("editor.exe, C:\\b.pak", ".results-chart .legend")
        page.wait_text("09:30:00 to 09:30:01", ".results header")
        wait_rows(page, [["game.exe", "C:\\a.pak", "1"]])
        page.press("Later window")
        page.press("Events of editor.exe, C:\\b.pak")
        page.wait_text("b.pak", EVENT_ROWS)
        assert place(page)["from"] == ["2026-03-01T09:30:01.000000000Z"]
        assert "a.pak" not in str(page.texts(EVENT_ROWS))


def test_cpu_is_the_same_as_in_stats_and_spans_are_timed(page, folder):
    trace = two_programs()
    for ms, name in [(10, "Begin"), (40, "End"), (50, "Begin"), (60, "End")]:
        trace.add(ms * MS, note(name), cpu=1)
    with dashboard(path := trace.write(folder / "t.etl")) as site:
        page.open(url(site, by="process", value="cpu_percent"))
        wait_rows(page, [["game.exe", "80.0%"], ["editor.exe", "20.0%"]])
        assert [
            row["values"]["cpu_percent"]
            for row in stats(path, "--by", "process", "--value", "cpu_percent")
        ] == pytest.approx([80, 20], abs=0.05)
        page.wait_text("100% is one processor", ".results-chart")
        page.find(".query summary").click()
        fill(page, value="histogram(duration), sum(duration)", start="Begin", stop="End", key="tid")
        wait_rows(page, [["game.exe", "", "40 ms"]])
        assert page.texts(".bars .label") == ["7 ms to 10 ms", "20 ms to 30 ms"]


def test_incomplete_rows_other_groups_and_omitted_groups_are_marked(page, folder):
    lossy = machine(events_lost=3)
    for ms in (500, 1200, 1800, 2500, 3500):
        lossy.add(ms * MS, note("Tick"))
    lossy.flush(1300 * MS).flush(1900 * MS, flags=EVENTS_LOST)
    with dashboard(lossy.write(folder / "lossy.etl")) as site:
        page.open(url(site, event="Tick", by="event", value="count"))
        wait_rows(page, [["Tick", "5", "incomplete"]])
        page.wait_text("gap", "[aria-label='What is missing']")
        fill(page, by="ticks", top="2")
        page.wait_text("3 more groups not listed", ".results header")
        fill(page, every="1s")
        page.wait_text("Hatched windows are incomplete", ".results-chart")

    many, ready = Trace(), events.ready_thread(4)
    for ticks in range(100_007):  # more groups than a table holds
        many.add(ticks, ready)
    with dashboard(many.write(folder / "many.etl")) as site:
        page.open(url(site, event="*/ReadyThread", by="ticks", value="count", top=2))
        page.wait_text("the groups did not all fit", ".notice")
        assert rows(page)[2:] == [["Other groups", "100,005", "other", ""]]


def test_awkward_text_survives_a_rows_link_the_yaml_and_the_command(page, folder):
    trace = notes(*[{"te xt": text} for text in [*AWKWARD, "plain"]]).write(folder / "it's a.etl")
    name = 'fields."te xt"'
    with dashboard(trace) as site:
        page.open(url(site, event="Note", by=name, value="count"))
        wait_for(lambda: len(rows(page)) == 5, "the rows")
        assert sorted(row[0] for row in rows(page)) == sorted([*AWKWARD, "plain"])
        links = page.run("return [...document.querySelectorAll('.results td a')].map(a => a.hash)")
        filters = [parse_qs(link[1:])["filter"][0] for link in links]
        for (text, _), where in zip(rows(page), filters, strict=True):
            assert [e["fields"]["te xt"] for e in dump(trace, "--where", where)] == [text]

        where = " or ".join(f"({one})" for one in filters if "plain" not in one)
        value = ["count", f"distinct({name})"]
        page.open(url(site, event=["*:Note", "yes", "a: b, c"], by=name, value=value, filter=where))
        wait_for(lambda: len(rows(page)) == 4, "the rows")
        for form in ("Metric", "Trigger"):
            text = f'sessions:\n  s:\n    replay: "{trace}"\n{copied(page, form)}'
            (config := folder / f"{form}.yaml").write_text(text)
            assert "is valid" in etwctl("check", config).stdout
            query = yaml.safe_load(text)["sessions"]["s"]["queries"]["my_query"]
            assert (query["where"], query["by"], query["values"]) == (where, [name], value)
            assert query["events"] == ["*:Note", "yes", "a: b, c"]
        page.find(".copy [name=when]").send_keys("count >= 1")
        config.write_text(f'sessions:\n  s:\n    replay: "{trace}"\n{copied(page, "Trigger")}')
        assert "my_query" in etwctl("check", config, "--replay", trace).stdout

        command = copied(page, "Command")
    assert "\x1b" not in command
    path = f"{ETWCTL.parent}:{os.environ['PATH']}"
    done = run("sh", "-c", f"{command} --format json", cwd=folder, env={"PATH": path})
    assert sorted(row["by"][name] for row in json_lines(done.stdout)) == sorted(AWKWARD)
    assert not (folder / "pwned").exists()


def test_every_ready_made_query_runs_and_makes_a_valid_metric_and_trigger(page, folder):
    trace = write_sample(folder / "t.etl", 0.2)
    sessions = ""
    with dashboard(trace) as site:
        page.open(url(site))
        page.find(".results")
        for number, title in enumerate(page.texts("[aria-label='Start from'] a")):
            page.press(title)
            page.wait_text(title, "[aria-current=true]")
            wait_for(lambda: page.texts(".answer[aria-busy=false] .results"), title)
            assert not page.texts("[role=alert]"), title
            for form in ("Metric", "Trigger"):
                page.press(form)
                page.wait_text(form, "[aria-pressed=true]")
                sessions += f"  {form}{number}:\n    replay: t.etl\n{page.texts('.copy pre')[0]}"
    (folder / "all.yaml").write_text(f"sessions:\n{sessions}")
    assert "14 sessions" in etwctl("check", folder / "all.yaml").stdout


def test_a_groups_link_stays_in_focus_and_under_a_pressed_mouse_as_the_table_changes(page, folder):
    def step(direction):
        page.run(f"""document.querySelector("[aria-label='{direction} window']").click()""")

    early = [["a", "5"], ["b", "3"], ["c", "1"]]
    late = [["c", "3", "partial"], ["b", "2", "partial"], ["a", "1", "partial"]]
    fields = [{"side": side} for side, count, *_ in early + late for _ in range(int(count))]
    with dashboard(notes(*fields).write(folder / "t.etl")) as site:
        page.open(url(site, event="Note", by="fields.side", value="count", every="10ms"))
        page.wait_text(" events", ".caption strong")
        wait_rows(page, early)
        for side in "abc":
            page.run(f"""document.querySelector("[aria-label='Events of {side}']").focus()""")
            for direction, expected in [("Later", late), ("Earlier", early)]:
                step(direction)
                wait_rows(page, expected)
                assert page.focused() == f"Events of {side}"
        link = page.middle_of("[aria-label='Events of c']")
        page.mouse(link, "Pressed")
        step("Later")
        page.wait_text("09:30:00.01 to", ".results header")
        page.mouse(link, "Released")
        page.wait_text("side=c", EVENT_ROWS)


def sides(folder: Path) -> dict[str, Any]:
    path = notes(*[{"side": "left", "key": "hunter2"}, {"side": "right"}] * 50).write(
        folder / "t.etl"
    )
    query = {"where": "fields.side != 'secret'", "by": ["fields.side"], "every": "100ms"}
    return {"replay": {"file": str(path), "repeat": "forever"}, "queries": {"sides": query}}


def test_a_sessions_named_query_runs_live_and_again_after_the_session_restarts(page, serve, folder):
    daemon = serve({"sessions": {"game": sides(folder)}})
    with dashboard(daemon=daemon) as site:
        page.open(site.url)
        page.press("Statistics of game")
        page.press("sides")
        page.wait_text("right", ".results-chart .legend")
        assert place(page)["where"] == ["fields.side != 'secret'"]
        assert copied(page, "Command").startswith("etwctl stats --session game --by fields.side")
        daemon.ctl("stop", "game")
        page.wait_text("has stopped", ".results header")
        assert rows(page)
        daemon.ctl("start", "game")
        page.wait_text("live", ".results header")


def test_a_sessions_range_is_counted_from_its_history(page, serve, folder):
    daemon = serve({"sessions": {"s": session(game(folder / "t.etl", 3))}})
    play(daemon)
    half = {"from": "2026-03-01T09:30:01Z", "until": "2026-03-01T09:30:01.5Z"}
    with dashboard(daemon=daemon) as site:
        page.open(url(site, source="session:s", by="event", value="count", **half))
        wait_rows(page, [["Frame", "50"]])
        page.wait_text("and not the range", ".copy header")


@needs_root
def test_a_restricted_user_counts_only_what_is_granted(page, serve, folder):
    access = [rule("game", where='fields.side == "left"', fields=["side"])]
    with dashboard(
        user=User(serve({"sessions": {"game": sides(folder)}, "access": access}))
    ) as site:
        page.open(url(site))
        page.press("sides")
        wait_for(lambda: [row[0] for row in rows(page)] == ["left"], "only one side")
        page.wait_text("Hidden", "[aria-label='What is missing']")
        assert "secret" not in json.dumps([page.texts("main"), place(page)])
        fill(page, by="fields.key")
        page.wait_text("no access rule grants you that", "[role=alert]")
