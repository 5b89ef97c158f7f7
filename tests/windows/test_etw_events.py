"""Events come through a live session as they come out of a file."""

import json
from collections import Counter

import pytest
from support import etl, standin
from support import etl_events as events
from support.etl import Trace
from support.harness import dump, wait_for
from support.sample_trace import write_sample
from support.standin_scenes import (
    GAME,
    GAME_SESSION,
    REFUNDS,
    RETURNED,
    SALES,
    SHOP,
    SHOP_NAME,
    UNDESCRIBED,
    Tail,
    frames,
    sale,
    shop,
)
from support.wine import program

KERNEL = ["process", "thread", "image_load", "cswitch", "profile", "disk_io", "file_name", "tcpip"]
CLR = "e13c0d23-ccbc-4e12-931b-d9cc2eee27e4"
EBPF = "394f321c-5cf4-404c-aa34-4df1428a7f9c"


def comparable(event, shift=0, without=()):
    """A file's event and a live one differ in their session, their date and their ticks' origin."""
    event = {key: value for key, value in event.items() if key not in ("session", "time", *without)}
    event["ticks"] += shift
    if event.get("path", "").startswith("\\SystemRoot"):  # which only the live machine can resolve
        event["path"] = event["path"].replace("\\SystemRoot", "C:\\windows")
    if "EventTimeStamp" in event["fields"]:
        stamp = event["fields"]["EventTimeStamp"] + shift
        event["fields"] = {**event["fields"], "EventTimeStamp": stamp}
    return event


def assert_same(tails, expected, shift=0, without=()):
    assert expected
    for tail in tails:
        got = tail.events(len(expected))
        for live, filed in zip(got, expected):
            assert comparable(live, 0, without) == comparable(filed, shift, without)
        assert (len(got), tail.gaps()) == (len(expected), [])


def from_file(path, *options):
    return [event for event in dump(path, *options) if not event["event"].startswith("Header/")]


def test_the_service_shares_one_kernel_session(wine, etw, folder):
    path = write_sample(folder / "sample.etl", seconds=0.3)
    # No event waits for its stack beyond the latency, so that is long enough for a loaded machine.
    service = wine.service(f"sessions:\n  k: {{kernel: {KERNEL}, stacks: [profile], latency: 6s}}")
    tails = [Tail(service, "k"), Tail(service, "k")]

    start = etw.play(path)

    assert_same(tails, from_file(path, "--event", "Kernel:*"), start)
    assert len(etw.calls("StartTraceW")) == len(etw.calls("ProcessTrace")) == 1
    assert etw.session()["mode"] & standin.SYSTEM_LOGGER
    assert etw.session()["name"] != "NT Kernel Logger"
    service.stop()
    assert etw.sessions() == []


def test_a_manifest_provider_and_a_tracelogging_one(wine, etw, folder):
    related = [(1, etl.guid(GAME))]
    path = shop(
        sale("atlas", pid=100, tid=104, activity=SHOP, extended=related),
        sale("żółw", RETURNED, pointer_size=4),
        events.tracelogging("Studio.Game", "Tick", {"v": 1}),
        events.tracelogging("Studio.Game", "Tick", {"v": "one"}, level=5, keywords=1 << 63),
    ).write(folder / "shop.etl")
    etw.install(path)
    providers = [{"name": SHOP_NAME}, {"name": "*Studio.Game"}]
    daemon = wine.serve({"sessions": {"s": {"providers": providers}}})
    tails = [Tail(daemon, "s"), Tail(daemon, "s")]

    start = etw.play(path)

    assert_same(tails, from_file(path, "--where", 'provider startswith "Studio"'), start)
    first = tails[0].events()[0]
    assert (first["event"], first["fields"]) == ("Sold", {"Kind": 7, "Item": "atlas"})
    assert (first["labels"], first["message"]) == ({"Kind": "Book"}, "atlas went")
    assert len(etw.calls("StartTraceW")) == 1


def test_events_with_no_schema_keep_their_bytes_and_their_providers_name(wine, etw, folder):
    text = etl.event(SHOP, 0, etl.utf16("only text"), is_string=True)
    path = shop(sale("unknown", UNDESCRIBED), text, sale("atlas")).write(folder / "shop.etl")
    etw.install(path)
    tail = Tail(wine.serve({"sessions": {"s": {"providers": [{"name": SHOP_NAME}]}}}), "s")

    start = etw.play(path)

    assert_same([tail], from_file(path, "--event", f"{SHOP}:*"), start)


def test_an_event_that_a_program_writes_arrives_with_its_stack(wine, etw):
    provider = {"guid": "11111111-0002-0003-0000-000000000000", "level": "info", "stacks": True}
    provider |= {"processes": ["etw_contract.exe"], "user": True}
    tail = Tail(wine.serve({"sessions": {"s": {"providers": [provider]}}}), "s")

    wine.run(wine.place(program("etw_contract")), "write")

    [event] = tail.events(1)
    assert (event["event"], event["fields"]) == ("Hi", {"n": -2, "s": "ok"})
    assert event["stack"]


def test_events_that_etw_delivers_out_of_order_reach_everyone_in_one_order(wine, etw):
    daemon = wine.serve({"sessions": {"k": {"kernel": ["cswitch"]}}})
    tails = [Tail(daemon, "k"), Tail(daemon, "k")]
    trace = Trace()
    for ticks in range(400):
        trace.add(ticks, events.cswitch(0, ticks), cpu=ticks % 4)

    etw.deliver_by_processor()
    etw.play(trace)

    assert tails[0].events(400) == tails[1].events(400)
    for cpu in range(4):
        threads = [e["fields"]["NewThreadId"] for e in tails[0].events() if e["cpu"] == cpu]
        assert threads == list(range(cpu, 400, 4))


def test_a_group_beyond_the_flags_survives_a_change_of_the_enabled_set(wine, etw):
    daemon = wine.serve({"sessions": {"k": {"kernel": ["priority", "dpc"], "start": "on_demand"}}})
    tail = Tail(daemon, "k", "--event", "Kernel:Thread/SetPriority")
    Tail(daemon, "k", "--event", "Kernel:PerfInfo/DPC")

    etw.play(Trace().add(0, etl.kernel(events.THREAD, 48, 3, bytes([104, 0, 0, 0, 8, 9, 0, 0]))))

    assert tail.events(1)[0]["fields"]["NewPriority"] == 9


@pytest.mark.parametrize(
    ("name", "session", "patterns", "without"),
    [
        # Only a file's reader can look ahead, to the names and stacks that end the trace.
        (
            "win8-x64-kernel-clr32-compressed",
            {"kernel": ["process", "thread", "image_load", "disk_io", "hard_fault", "tcpip"]},
            "Process/Start Process/DCStart Thread/* Image/* DiskIo/Read DiskIo/Write "
            "PageFault/HardFault TcpIp/* UdpIp/*",
            ["path", "stack", "frames"],
        ),
        (
            "win7-x64-kernel-cswitch",
            {"kernel": ["cswitch"]},
            "Thread/CSwitch",
            ["stack"],
        ),
        (
            "win8-x64-kernel-clr32-compressed",
            {"providers": [{"name": "Microsoft-Windows-DotNETRuntime", "stacks": True}]},
            f"{CLR}:*",
            ["process", "stack", "frames"],  # these need the kernel, or the closing rundown
        ),
        ("win11-x64-tracelogging-ebpf", {"providers": [{"guid": EBPF}]}, f"{EBPF}:*", []),
    ],
    ids=["kernel", "switches", "manifest", "tracelogging"],
)
def test_real_traces(wine, etw, corpus, name, session, patterns, without):
    path = corpus / "etl" / f"{name}.etl"
    selection = [word for pattern in patterns.split() for word in ("--event", pattern)]
    if name.endswith("cswitch"):  # its first switches are of threads that are not yet announced
        rundown = dump(path, "--event", "Thread/DCStart")
        selection += ["--where", f"ticks > {rundown[-1]['ticks']}"]
    expected = from_file(path, *selection)
    etw.set_uptime(expected[-1]["ticks"] + 3600 * standin.HZ)
    etw.install(path)
    daemon = wine.serve({"sessions": {"s": session}})
    tails = [Tail(daemon, "s", *selection), Tail(daemon, "s", *selection)]

    etw.play_as_recorded(path)

    assert_same(tails, expected, without=without)
    assert len(etw.calls("StartTraceW")) == 1


def test_etw_itself_applies_levels_keywords_and_filters(wine, etw):
    etw.install(shop())
    provider = {"name": SHOP_NAME, "level": "info", "keywords": ["Sales", "Refunds"]}
    provider |= {"events": [1, 2], "pids": [100]}
    tail = Tail(wine.serve({"sessions": {"s": {"providers": [provider]}}}), "s")

    etw.play(
        shop(
            sale("too verbose", pid=100, level=5),
            sale("another keyword", pid=100, keywords=1),
            sale("another id", UNDESCRIBED, pid=100),
            sale("another process", pid=200),
            sale("sold", pid=100),
            sale("returned", RETURNED, pid=100),
        )
    )

    assert [event["fields"]["Item"] for event in tail.events(2)] == ["sold", "returned"]
    enabled = etw.session()["providers"][SHOP]
    assert (enabled["level"], enabled["any"]) == (4, SALES | REFUNDS)
    assert (enabled["ids"], enabled["pids"]) == ([1, 2], [100])


def test_what_already_exists_is_known(wine, etw):
    state = shop(sale("in stock"), events.process_rundown(100, "game.exe"))
    etw.install(state)
    etw.exists(state)
    session = {"kernel": ["process"], "providers": [{"guid": SHOP, "capture_state": True}]}
    daemon = wine.serve({"sessions": {"s": {**session, "start": "manual"}}})
    tail = Tail(daemon, "s")

    daemon.ctl("start", "s")
    assert sorted(event["event"] for event in tail.events(2)) == ["Process/DCStart", "Sold"]
    etw.play(shop(sale("later", pid=100)))
    assert tail.events(3)[2]["process"] == "game.exe"


def test_tdh_is_asked_once_for_each_schema_even_a_missing_one(wine, etw):
    trace = shop(*[sale("x"), sale("y", RETURNED), sale("z", UNDESCRIBED)] * 200)
    etw.install(trace)
    providers = [{"guid": SHOP}, {"name": "*Studio.Game"}]
    tail = Tail(wine.serve({"sessions": {"s": {"providers": providers}}}), "s")

    for count in (601, 1202):
        etw.play(trace)
        etw.play(frames(1))
        tail.events(count)

    asked = etw.calls("TdhGetEventInformation") + etw.calls("TdhGetManifestEventInformation")
    answers = Counter((call["id"], call["status"]) for call in asked if call["status"] != 122)
    assert answers == {(1, 0): 1, (2, 0): 1, (3, 1168): 1}
    assert len(etw.calls("TdhGetEventMapInformation", status=0)) <= 2
    assert etw.calls(in_callback=True) == []


def test_on_demand_enables_only_what_is_subscribed_to(wine, etw):
    etw.install(shop())
    session = {
        "kernel": ["cswitch", "profile"],
        "providers": [{"guid": SHOP}, {"name": "*Studio.Game"}],
        "start": "on_demand",
    }
    daemon = wine.serve({"sessions": {"s": session}})
    assert etw.calls("StartTraceW") == []

    def enabled():
        now = etw.session()
        return now["flags"] & (standin.CSWITCH | standin.PROFILE), list(now["providers"])

    switches = Tail(daemon, "s", "--event", "Kernel:Thread/CSwitch")
    assert enabled() == (standin.CSWITCH, [])
    samples = Tail(daemon, "s", "--event", "Kernel:PerfInfo/*", "--event", "Studio.Game:*")
    assert enabled() == (standin.CSWITCH | standin.PROFILE, [GAME])
    samples.leave()
    wait_for(lambda: enabled() == (standin.CSWITCH, []), "the samples to be turned off")
    etw.play(Trace().add(0, events.cswitch(0, 104)))
    assert switches.events(1)[0]["fields"]["NewThreadId"] == 104
    switches.leave()
    wait_for(lambda: not etw.sessions(), "the session to stop")
    assert len(etw.calls("StartTraceW")) == 1


@pytest.mark.etw_source
def test_attach_changes_nothing(wine, etw):
    etw.start("Theirs")
    etw.enable("Theirs", GAME)
    before = etw.sessions(strangers=True)
    daemon = wine.serve({"sessions": {"s": {"attach": "Theirs"}}})
    tail = Tail(daemon, "s")

    etw.play(frames(1, 2))
    assert tail.numbers(2) == [1, 2]
    daemon.stop()

    assert etw.sessions(strangers=True) == before
    harmless = {"ControlTraceW/query", "QueryAllTracesW", "OpenTraceW", "CloseTrace"}
    assert {call["call"] for call in etw.calls()} - harmless <= {
        "ProcessTrace",
        "return from ProcessTrace",
        "TraceQueryInformation",
    }


def test_one_session_streams_and_keeps_an_etl_too(wine, etw, folder):
    kept = folder / "kept.etl"
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "kernel": ["cswitch"], "etl": kept}}})
    tail = Tail(daemon, "s")

    start = etw.play(frames(1, 2, 3).add(9, events.cswitch(0, 104), cpu=2))
    assert [event["ticks"] - start for event in tail.events(4)] == [0, 1, 2, 9]
    daemon.stop()

    logged = [event for event in from_file(kept) if not event["event"].startswith("SysConfig/")]
    assert list(map(comparable, logged)) == list(map(comparable, tail.events()))  # but for merging
    assert len(etw.calls("StartTraceW")) == 1


def test_a_restart_does_not_overwrite_the_kept_etl(wine, etw, folder):
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "etl": folder / "kept.etl"}}})
    tail = Tail(daemon, "s")
    etw.play(frames(1))

    etw.stop(etw.session()["name"])
    wait_for(
        lambda: len(etw.calls("ProcessTrace")) == 2 and etw.session()["providers"], "a restart"
    )
    etw.play(frames(2))
    assert tail.numbers(2) == [1, 2]
    daemon.stop()

    kept = dump(*folder.glob("kept*.etl"), "--event", "Frame")
    assert [event["fields"]["n"] for event in kept if "gap" not in event] == [1, 2]


def test_starts_that_fail_do_not_destroy_the_kept_etl(wine, etw, folder):
    daemon = wine.serve({"sessions": {"s": {**GAME_SESSION, "etl": folder / "kept.etl"}}})
    tail = Tail(daemon, "s")
    etw.play(frames(1))

    etw.fail("EnableTraceEx2", 1450, times=2)
    etw.stop(etw.session()["name"])
    wait_for(lambda: len(etw.calls("EnableTraceEx2/enable", status=0)) == 2, "a restart")
    assert tail.numbers(1) == [1]
    daemon.stop()

    kept = dump(*folder.glob("kept*.etl"), "--event", "Frame")
    assert [event["fields"]["n"] for event in kept if "gap" not in event] == [1]


def test_four_calls_read_a_programs_own_switches(wine, etw):
    etw.log_activity()
    daemon = wine.serve({"sessions": {"kernel": {"kernel": ["cswitch"], "start": "on_demand"}}})
    reader = daemon.spawn(wine.place(program("own_switches_standin")), "kernel", 200)

    # It reads until a switch that is later than its sleeps.
    idle = Trace().add(0, events.cswitch(0, 0), cpu=3)
    wait_for(lambda: etw.play(idle) and reader.poll() is not None, "the program to end")

    out, err = reader.communicate()
    assert reader.returncode == 0, err
    found = json.loads(out)
    assert (found["seen"], found["waits"], found["stray"], found["gaps"]) == (200, 200, 0, 0)
