"""The dashboard's Sessions, Triggers, Providers and Files screens, in headless Chromium."""

import json
import re
import signal
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import pytest
from support import etl_events as events
from support.dashboard import dashboard, notes
from support.etl import Trace
from support.flight import SECOND, SLOW, game, play, session, whole_snapshots
from support.harness import dump, etwctl, json_lines, wait_for
from support.paths import ETWCTL
from support.sample_trace import write_sample
from support.users import BOB, User, needs_root, rule

pytestmark = pytest.mark.release_only

MARKUP = "<img src=x onerror=alert(1)>"
MISSING = "[aria-label='What is missing']"
FIRINGS = "[aria-label='Firings of s'] li"
EVENT_ROWS = ".events [role=row]"
SELECTED = ".events [aria-selected=true]"
CAUSE = "Game:Frame, process = game.exe, ms = 250"


def looping(folder: Path, **keys: Any) -> dict[str, Any]:
    path = notes(*[{"n": n} for n in range(100)]).write(folder / "loop.etl")
    return {"replay": {"file": str(path), "repeat": "forever"}, **keys}


def recorder(folder: Path, **keys: Any) -> dict[str, Any]:
    trigger = {"when": SLOW, "before": "8s", "after": "8s"}
    path = game(folder / "t.etl", 20, [10 * SECOND])
    return session(path, **{"triggers": {"slow": trigger}, "snapshots": "shots", **keys})


def figures(page: Any) -> dict[str, list[str]]:
    cards = [text.split("\n") for text in page.texts(".figures > div")]
    return {label: rest for label, *rest in cards}


def downloaded(folder: Path, pattern: str) -> Path:
    files: list[Path] = wait_for(lambda: [f for f in folder.glob(pattern) if f.stat().st_size])
    return files[0]


# ---- Sessions ----


@needs_root
def test_totals_are_marked_as_partial_for_a_user_with_status_on_some_sessions(page, serve, folder):
    sessions = {name: looping(folder) for name in ("seen", "narrow", "unseen")}
    access = [
        rule("seen"),
        rule("narrow", where="fields.n < 5"),
        rule("unseen", allow=["subscribe"]),
        rule("narrow", who=BOB, where="fields.n < 5"),
    ]
    daemon = serve({"sessions": sessions, "access": access})
    with dashboard(user=User(daemon)) as site:
        page.open(site.url)
        page.wait_text("leave out session unseen", MISSING)
        page.wait_text("the events and losses of session narrow", MISSING)
        assert figures(page)["Sessions running"] == ["2 of 2", "Partial: 1 more hidden"]
        assert figures(page)["Events a second"][0] != "0"  # before there is a rate, or after
        assert figures(page)["Events a second"][1] == "Partial: 1 of 3 sessions"
        assert "Partial" in figures(page)["Subscribers"][1]
    with dashboard(user=User(daemon, BOB)) as site:
        page.open(site.url)
        page.wait_text("session narrow", MISSING)
        assert figures(page)["Events a second"] == ["\N{EN DASH}", "Hidden"]
    with dashboard(daemon=daemon) as site:
        page.open(site.url)
        page.wait_text("3 of 3", ".figures")
        assert not page.texts(f"{MISSING}, .figures .note")


def test_a_frozen_subscriber_is_warned_of_by_its_programs_name(page, serve, folder):
    daemon = serve({"sessions": {"game": looping(folder, latency="1ms")}})
    (folder / "my-reader").symlink_to(ETWCTL)
    reader = daemon.spawn(folder / "my-reader", "tail", "game", "--queue", "256KiB")
    daemon.wait_subscribers("game", 1)
    reader.send_signal(signal.SIGSTOP)
    with dashboard(daemon=daemon) as site:
        page.open(site.url)
        page.wait_text("my-reader is not keeping up with session game", ".notice.warn")
        assert f"pid {reader.pid}" in page.texts(".notice.warn")[0]
        assert page.find(".notice.warn").rect["y"] < page.find(".figures").rect["y"]
        reader.kill()
        wait_for(lambda: not page.texts(".notice.warn"), "the warning to go")


def test_a_second_click_on_start_or_stop_does_not_undo_the_first(page, serve, folder):
    daemon = serve({"sessions": {"game": looping(folder, start="manual")}, "audit": "audit"})
    with dashboard(daemon=daemon) as site:
        page.open(site.url)
        for label, state in [("Start game", "running"), ("Stop game", "stopped")] * 2:
            place = page.middle_of(f"[aria-label='{label}'][aria-disabled=false]")
            for clicks in (1, 2, 1):  # a double click that the page is quicker than; another click
                page.mouse(place, "Pressed", "Released", clicks=clicks)
                page.wait_text(state, ".sessions .badge")
    daemon.stop()
    actions = [entry["action"] for entry in json_lines((folder / "audit").read_text())]
    assert actions == ["Start", "Stop"] * 2


def test_the_focus_stays_with_its_session_when_another_is_listed_above(page, serve, folder):
    game_only = {"game": looping(folder, start="manual")}
    daemon = serve({"sessions": game_only})
    with dashboard(daemon=daemon) as site:
        page.open(site.url)
        page.press("Start game")
        daemon.config.write_text(json.dumps({"sessions": {"audio": looping(folder), **game_only}}))
        daemon.ctl("reload")
        page.wait_text("audio", ".sessions tbody tr:first-child")
        assert page.focused() == "Start game"


@needs_root
def test_a_start_says_once_why_it_failed_or_that_it_worked(page, serve, folder):
    broken = {"replay": str(folder / "absent.etl"), "start": "manual"}
    sessions = {"broken": broken, "game": looping(folder, start="manual")}
    daemon = serve({"sessions": sessions, "access": [rule("game", allow=["control"])]})
    with dashboard(daemon=daemon) as site:
        page.open(site.url)
        page.press("Start broken")
        page.wait_text("failed", ".badge")
        page.wait_text("Start broken: ", "[role=alert]")
        assert page.texts("main")[0].count("absent.etl") == 1
        page.press("Dismiss")
        wait_for(lambda: [t[:8] for t in page.texts("[role=alert]")] == ["broken: "], "its state")
    with dashboard(user=User(daemon)) as site:
        page.open(site.url)
        page.press("Start game")
        page.wait_text("Session game has started", "[role=status]")
    assert daemon.session("game")["state"] == "running"


def test_a_snapshot_by_hand_opens_and_downloads_unless_it_is_empty(page, serve, folder):
    daemon = serve({"sessions": {"s": session(game(folder / "t.etl", 1, [SECOND // 2 + 1]))}})
    page.download_to(folder)
    with dashboard(daemon=daemon) as site:
        page.open(site.url)
        for verb in ("Open", "Download"):
            page.press(f"{verb} a snapshot of s")
            refusal = "the snapshot would be empty: session 's' has not run"
            page.wait_text(f"{verb} a snapshot of s: {refusal}", "[role=alert]")
        play(daemon)
        page.press("Download a snapshot of s")
        assert dump(downloaded(folder, "s-*.etwd")) == dump(folder / "t.etl")
        page.press("Open a snapshot of s")
        page.wait_text("Frame", EVENT_ROWS)
        assert "source=snapshot:s-" in page.driver.current_url


# ---- Triggers ----


@pytest.mark.parametrize("extension", ["etwd", "etl"])
def test_a_firings_snapshot_downloads_and_opens_at_its_cause(page, serve, folder, extension):
    snapshots = {"folder": "shots", "format": extension}
    daemon = serve({"sessions": {"s": recorder(folder, snapshots=snapshots)}})
    page.download_to(folder)
    with dashboard(daemon=daemon) as site:
        page.open(f"{site.url}#screen=triggers")
        page.wait_text(f"an event where {SLOW}", "[aria-label='Triggers of s']")
        page.wait_text("none yet")
        play(daemon)
        (snapshot,) = whole_snapshots(daemon, 1)
        page.wait_text(CAUSE, FIRINGS)
        assert "2026-03-01 09:30:10.000" in page.texts(FIRINGS)[0]
        page.press(f"Download {snapshot['file']}")
        saved = folder / "shots" / snapshot["file"]
        assert saved.suffix == f".{extension}"
        assert downloaded(folder, saved.name).read_bytes() == saved.read_bytes()

        daemon.stop()
        daemon.start()
        page.wait_text("Open its snapshot to see the cause", FIRINGS)
        page.wait_text("0 firings\nsince the last restart", "[aria-label='Triggers of s']")
        page.press(f"Open {snapshot['file']}")
        page.wait_text("ms=250", SELECTED)  # which is not the first of its time
        page.wait_text(f"slow of session s fired at 2026-03-01 09:30:10.000 on {CAUSE}", ".notice")
        assert page.texts("[aria-label=Source] :checked") == ["slow at 09:30:10.000, s"]
        link = urlsplit(page.driver.current_url).fragment
        assert parse_qs(link)["source"] == [f"snapshot:{snapshot['file']}"]
        page.press("Triggers")
        page.wait_text(CAUSE, FIRINGS)
    with dashboard(daemon=daemon) as site:  # which has not opened it
        page.open(f"{site.url}#{link}")
        page.wait_text("ms=250", SELECTED)
        page.run("location.hash = location.hash.replace(/s-2/, 's-1')")
        page.wait_text("has no saved snapshot", ".empty")
        page.run(f"location.hash = '{link}&event=Frame'.replace('=events', '=statistics')")
        page.wait_text("1,602", "[aria-label=Results]")


def test_a_narrow_window_shows_every_tab_and_overprints_nothing(page, serve, folder):
    daemon = serve({"sessions": {"s": recorder(folder)}})
    play(daemon)
    whole_snapshots(daemon, 1)
    with dashboard(daemon=daemon) as site, page.narrow():
        page.open(f"{site.url}#screen=triggers")
        page.wait_text("KiB", FIRINGS)
        time, buttons = (page.find(f"{FIRINGS} {part}").rect for part in ("time", ".end"))
        assert time["y"] + time["height"] <= buttons["y"]
        tabs = [tab.rect for tab in page.driver.find_elements("css selector", "nav a")]
        assert len(tabs) == 7 and all(tab["x"] + tab["width"] <= 400 for tab in tabs)
        page.press("Sessions")
        wait_for(lambda: page.texts(".empty strong") == ["No subscribers"], "no word of rights")


def test_a_trigger_fires_by_hand_and_a_cause_stays_text(page, serve, folder):
    path = notes({"text": MARKUP}).write(folder / "t.etl")
    triggers = {"now": {}, "markup": {"when": f"fields.text == '{MARKUP}'"}}
    keys = {"speed": 1, "repeat": "forever", "triggers": triggers, "snapshots": "shots"}
    with dashboard(daemon=serve({"sessions": {"s": session(path, "always", **keys)}})) as site:
        page.open(f"{site.url}#screen=triggers")
        page.wait_text(MARKUP, FIRINGS)
        assert not page.texts("main img")
        page.press("Fire now of s")
        page.wait_text("now on request", FIRINGS)
        page.press("Fire now of s")
        page.wait_text("cooldown is not over", "[role=alert]")


COUNT_POLLS = """const usual = window.fetch;
    window.polls = 0;
    window.fetch = (url, options) => {
        window.polls += `${url}`.includes("firings");
        return usual(url, options);
    }"""


def test_a_new_firing_does_not_move_the_button_under_a_pressed_mouse(page, serve, folder):
    daemon = serve({"sessions": {"s": recorder(folder)}})
    play(daemon)
    [saved] = whole_snapshots(daemon, 1)
    with dashboard(daemon=daemon) as site:
        page.open(f"{site.url}#screen=triggers")
        place = page.middle_of(f"[aria-label='Open {saved['file']}']")
        page.mouse(place, "Pressed")
        play(daemon)
        whole_snapshots(daemon, 2)
        page.run(COUNT_POLLS)
        wait_for(lambda: page.run("return window.polls") >= 2, "the page to have the firing")
        page.mouse(place, "Released")
        page.wait_text("ms=250", SELECTED)
        source = parse_qs(urlsplit(page.driver.current_url).fragment)["source"]
        assert source == [f"snapshot:{saved['file']}"]


@needs_root
def test_hidden_firings_and_causes_are_said_to_be_with_the_grant(page, serve, folder):
    access = [rule("s"), rule("s", who=BOB, allow=["snapshot"], where="fields.ms < 100")]
    daemon = serve({"sessions": {"s": recorder(folder)}, "access": access})
    play(daemon)
    whole_snapshots(daemon, 1)
    for user, firings in [(User(daemon), 1), (User(daemon, BOB), 0)]:
        with dashboard(user=user) as site:
            page.open(f"{site.url}#screen=triggers")
            page.wait_text("'snapshot' on session 's' with nothing hidden", MISSING)
            assert len(page.texts(FIRINGS)) == firings and not page.texts(".triggers button")
            assert not re.search(r"ms (=|>|&gt;) \d", page.texts("main")[0])


# ---- Providers and Files ----


def test_providers_on_linux_gives_no_advice_for_windows(page, serve, folder):
    with dashboard(daemon=serve({"sessions": {"game": looping(folder)}})) as site:
        page.open(f"{site.url}#screen=providers")
        page.wait_text("Linux cannot trace these", "[aria-label=Providers]")
        search = page.find("main [type=search]")
        search.send_keys("cswitch")
        page.wait_text("add this to the daemon's", "[aria-label=Configuration]")
        assert not page.texts(".empty")
        search.send_keys("zzz")
        page.wait_text("On Linux etwd traces only its kernel groups", ".empty")
        assert "TraceLogging" not in page.texts("main")[0]


def test_files_does_not_say_that_a_cut_file_lost_nothing(page, folder):
    whole = write_sample(folder / "whole.etl", 0.5)
    (folder / "cut.etl").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2 + 100])
    etwctl("dump", whole, "-o", folder / "all.etwd")
    (folder / "cut.etwd").write_bytes((folder / "all.etwd").read_bytes()[:-2000])
    lossy = Trace(events_lost=7).add(1, events.process_start(100, "a.exe")).write(folder / "l.etl")
    with dashboard(whole, folder / "cut.etl", folder / "cut.etwd", lossy) as site:
        page.open(f"{site.url}#screen=files")

        def losses() -> list[str]:
            return [text.strip() for text in page.texts("[aria-label=Files] td:nth-child(2)")]

        wait_for(lambda: losses()[:1] == ["nothing"], "the files to be read")
        assert losses()[1].startswith("cut off") and losses()[2].startswith("cut off")
        assert losses()[3].startswith("7 events")
        page.wait_text("cut.etl", MISSING)
        page.wait_text("cut.etwd", MISSING)
