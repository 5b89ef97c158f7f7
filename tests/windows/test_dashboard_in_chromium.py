"""The page that `etwctl.exe dashboard` serves under Wine, in the host's Chromium."""

from support import etl_events as events
from support.dashboard import Site
from support.flight import whole_snapshots
from support.harness import wait_for
from support.standin_scenes import SHOP, SHOP_NAME, in_order, sale, shop

MISSING = "[aria-label='What is missing']"
EVENT_ROWS = ".events [role=row]"
RESULTS = "[aria-label=Results] tbody tr"


def test_a_restricted_token_sees_what_is_granted_of_live_providers(wine, etw, page):
    etw.install(shop())
    recorder = {
        "providers": ["*Studio.Game"],
        "history": "1MiB",
        "snapshots": "shots",
        "triggers": {"slow": {"when": "fields.ms > 100"}},
    }
    sessions = {
        "shop": {"providers": [SHOP_NAME]},
        "game": recorder,
        "secret": {"kernel": ["process"]},
    }
    rule = {"who": "everyone", "scope": "all"}
    access = [
        {**rule, "sessions": "shop", "allow": ["subscribe", "status"], "fields": ["Kind"]},
        {**rule, "sessions": "game", "allow": ["subscribe", "status", "snapshot"]},
    ]
    daemon = wine.serve({"sessions": sessions, "access": access})
    site = Site(daemon.spawn(wine.etwctl, "dashboard", "--port", "0", restricted=True))

    page.open(site.url)
    page.wait_text("2 of 2", ".figures")
    page.wait_text("Those need 'inspect'", MISSING)
    assert not page.texts("[aria-label^=Stop]") and "secret" not in page.texts("main")[0]

    page.press("Providers")
    page.press(SHOP_NAME)
    page.wait_text(SHOP, ".yaml")
    page.wait_text("Returned", "td")
    assert "Linux" not in page.texts("main")[0]

    page.press("Sessions")
    page.press("Events of shop")
    page.wait_text("Hidden", MISSING)
    daemon.wait_subscribers("shop", 1)
    assert daemon.session("shop")["subscribers"][0]["program"] == "etwctl.exe"
    etw.play(shop(sale("hunter2"), sale("hunter2")))
    page.wait_text("Book", EVENT_ROWS)
    assert "hunter2" not in page.driver.page_source

    page.open(f"{site.url}#screen=statistics&source=session:shop&by=labels.Kind&where=id+==+1")
    daemon.wait_subscribers("shop", 2)
    etw.play(shop(sale("hunter2"), sale("hunter2"), sale("hunter2")))
    wait_for(lambda: [row.split()[:2] for row in page.texts(RESULTS)] == [["Book", "3"]], "a row")
    page.wait_text("PowerShell", ".copy")
    page.wait_text("etwctl stats --session shop --by labels.Kind --value count --where 'id == 1'")

    frames = (events.tracelogging("Studio.Game", "Frame", {"ms": ms}, pid=100) for ms in (9, 250))
    etw.play(in_order(*frames))
    (snapshot,) = whole_snapshots(daemon, 1, "game")
    page.press("Triggers")
    page.wait_text("Studio.Game:Frame, ms = 250", "[aria-label='Firings of game']")
    page.press(f"Open {snapshot['file']}")
    page.wait_text("ms=250", EVENT_ROWS)
