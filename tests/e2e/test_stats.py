"""`etwctl stats` on files, against what pandas computes from `dump`."""

import collections
import csv
import io
import json
import random

import pandas
import pytest
from support import etl_events as events
from support.etl import EVENTS_LOST, START_TIME
from support.harness import dump, etwctl, run
from support.paths import program
from support.python_package import import_etwd
from support.stats import MS, SECOND, by_key, hog, machine, note, stats

REFERENCE = "etl/win7-x64-kernel-cswitch.etl"


def frame_of(*arguments):
    """The events, with a column for each member and field. Integers stay exact."""
    lines = [line for line in dump(*arguments) if "gap" not in line]
    rows = [{**e, **{f"fields.{k}": v for k, v in e.get("fields", {}).items()}} for e in lines]
    frame = pandas.DataFrame(rows, dtype=object)
    return frame.rename(columns={"duration_ns": "duration"})


# ---- Real traces ----


@pytest.mark.release_only
def test_bytes_by_file_and_the_longest_dpc_by_driver(corpus):
    for pattern, key, function, name in [
        ("DiskIo/*", "path", "sum", "fields.TransferSize"),
        ("PerfInfo/*DPC", "module", "max", "duration"),
    ]:
        chosen = (corpus / REFERENCE, "--event", pattern)
        expected = frame_of(*chosen).dropna(subset=[key, name]).groupby(key)[name].agg(function)
        rows = stats(*chosen, "--by", key, "--value", f"{function}({name})")
        found = {k: v for (k,), (v,) in by_key(rows).items() if k and v is not None}
        assert found == expected.to_dict() and len(found) > 20
    assert rows[0]["by"] == {"module": "ndis.sys"} and round(found["ndis.sys"] / 1000) == 491


@pytest.mark.release_only
def test_cpu_by_process(corpus):
    switches = frame_of(corpus / REFERENCE, "--event", "Thread/CSwitch")
    ticks = switches.ticks.astype("int64")
    slices = (ticks.groupby(switches.cpu).shift(-1).fillna(ticks) - ticks)[switches.tid != 0]
    expected = slices.groupby(switches.process).sum() * 100 / (ticks.max() - ticks.min())
    rows = stats(corpus / REFERENCE, "--by", "process", "--value", "cpu_percent")
    found = {name: share for (name,), (share,) in by_key(rows).items() if name}
    # The trace goes on for 2 ms after the last switch.
    assert found == pytest.approx(expected[expected > 0].to_dict(), rel=1e-3, abs=0.02)
    assert rows[0]["by"] == {"process": "POWERPNT.EXE"}


@pytest.mark.release_only
def test_cpu_from_samples_is_marked(corpus):
    path = corpus / "etl/win8-x64-kernel-clr32-compressed.etl"
    samples = frame_of(path, "--event", "PerfInfo/SampledProfile")
    times = pandas.to_datetime(samples.time)
    span_ms = (times.max() - times.min()).total_seconds() * 1000
    (row,) = stats(path, "--by", "process", "--value", "cpu_percent", "--top", 1)
    count = (samples.process == row["by"]["process"]).sum()  # one each millisecond
    assert row["values"]["cpu_percent"] == pytest.approx(100 * count / span_ms, rel=0.02)
    assert row["approximate"]


def test_the_requests_of_a_web_server(corpus):
    path = corpus / "etl/win7-x64-http-server.etl"
    stops = ["--stop", "*/FastSend", "--stop", "*/SendComplete"]
    frame = frame_of(path).dropna(subset=["fields.RequestId"])
    times = pandas.to_datetime(frame.time).astype("int64").set_axis(frame["fields.RequestId"])
    names = frame.event.str.split("/").str[1].to_numpy()
    took = times[(names == "FastSend") | (names == "SendComplete")] - times[names == "RecvReq"]
    span = ["--start", "*/RecvReq", *stops, "--key", "fields.RequestId"]
    (row,) = stats(path, *span, "--value", "count, max(duration), p50(duration)")
    assert row["values"] == {
        "count": 291,
        "max(duration)": pytest.approx(took.max(), abs=1),
        "p50(duration)": pytest.approx(took.median(), rel=0.01),
    }


# ---- Random queries ----

KEYS = ["process", "pid", "event", "cpu", "fields.word", "fields.small", "fields.flag"]
NUMBERS = ["fields.small", "fields.wide", "fields.real", "duration"]
FILTERS = {
    None: lambda frame: frame,
    "fields.small >= 0": lambda frame: frame[frame["fields.small"].astype(float) >= 0],
    'process == "game.exe"': lambda frame: frame[frame.process == "game.exe"],
}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    rng, trace = random.Random(1), machine()
    for ticks in rng.sample(range(1, 3 * SECOND), 1500):
        fields = {
            "word": rng.choice(["red", "green", 'é,"\n', ""]),
            "small": rng.randint(-3, 40),
            "wide": int(rng.lognormvariate(20, 6)) % 2**62,
            "real": rng.lognormvariate(0, 5),
            "flag": rng.random() < 0.5,
        }
        fields = {name: value for name, value in fields.items() if rng.random() < 0.85}
        record = note(rng.choice("AB"), fields, pid=rng.choice([100, 200, 300]))
        if rng.random() < 0.2:
            record = events.disk_read(104, 1, response_ticks=int(rng.lognormvariate(9, 2)) + 1)
        trace.add(ticks, record, cpu=rng.randrange(4))
    path = trace.write(tmp_path_factory.mktemp("stats") / "mixed.etl")
    return path, frame_of(path)


def expected_value(function, name, group):
    if not name:
        return len(group)
    values = group[name].dropna()
    if function in ("count", "distinct"):
        return len(values) if function == "count" else values.nunique()
    if values.empty:
        return None
    if function == "histogram":
        return sorted(values)
    if function[0] == "p":
        exact = values.astype(float).quantile(float(function[1:]) / 100)
        return pytest.approx(exact, rel=0.01, abs=1e-9)
    exact = {"sum": sum, "min": min, "max": max, "avg": lambda v: sum(v) / len(v)}[function](values)
    return exact if isinstance(exact, int) and exact < 2**64 else pytest.approx(exact, rel=1e-9)


def random_value(rng):
    function = rng.choice(
        ["count", "distinct", "sum", "min", "max", "avg", "p50", "p90", "p99.9", "histogram"]
    )
    names = NUMBERS + (KEYS if function in ("count", "distinct") else [])
    return function, rng.choice([*names, ""] if function == "count" else names)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.release_only) for n in range(1, 4))]
)
def test_random_queries_agree_with_pandas(mixed, seed):
    path, everything = mixed
    rng = random.Random(seed)
    for _ in range(12):
        keys, where = rng.sample(KEYS, rng.randint(0, 2)), rng.choice([*FILTERS])
        values = list(dict.fromkeys(random_value(rng) for _ in range(4)))
        texts = [f"{function}({name})" if name else function for function, name in values]
        every = rng.choice([None, "1s", "700ms"])
        options = [("--by", ",".join(keys)), ("--where", where), ("--every", every)]
        given = [part for option in options if option[1] for part in option]
        rows = stats(path, *given, "--value", ",".join(texts))

        frame = FILTERS[where](everything)
        starts = pandas.to_datetime(frame.time).dt.floor(every) if every else [None] * len(frame)
        groups = collections.defaultdict(list)
        for index, start, *key in zip(frame.index, starts, *(frame[name] for name in keys)):
            groups[(start, *(None if pandas.isna(part) else part for part in key))].append(index)
        found = {(pandas.to_datetime(r.get("from")), *r["by"].values()): r["values"] for r in rows}
        assert len(found) == len(rows) and found.keys() >= groups.keys(), given
        assert not keys or found.keys() == groups.keys()
        for key, indexes in groups.items():
            for text, (function, name) in zip(texts, values):
                got, expected = found[key][text], expected_value(function, name, frame.loc[indexes])
                if function == "histogram" and expected:
                    for bucket in got:
                        low, count = bucket["above"], bucket["count"]
                        inside, expected = expected[:count], expected[count:]
                        assert (low is None or low < inside[0]) and inside[-1] <= bucket["at_most"]
                    got = []
                assert got == expected, (given, key, text)
        if not every and values[0][0] != "histogram":
            first = [row["values"][texts[0]] for row in rows]
            known = [value for value in first if value is not None]
            assert first[: len(known)] == sorted(known, reverse=True)


# ---- Time ----


def cpu_by_second(path, *options):
    rows = stats(path, "--value", "cpu_percent", "--every", "1s", *options)
    return [(row["values"]["cpu_percent"], "incomplete" in row) for row in rows]


def test_a_thread_that_is_never_switched_out_counts(folder):
    path = hog(1500, None, end_ms=3500).write(folder / "t.etl")
    assert cpu_by_second(path) == [(0, False), (50, False), (100, False), (100, False)]
    assert cpu_by_second(path, "--where", "pid == 200") == [(0, False)] * 4
    rows = stats(path, "--by", "process", "--value", "cpu_percent", "--from", "1s", "--until", "3s")
    assert by_key(rows) == {("game.exe",): (pytest.approx(75),)}


def test_samples_name_a_thread_that_was_running_before_the_trace(folder):
    trace = machine().add(1, events.cswitch(204, 0))
    for ms in range(2000):
        trace.add(1 + ms * MS, events.sample(104, 0x1000), cpu=1)
    assert cpu_by_second(trace.write(folder / "t.etl")) == [
        (pytest.approx(100, abs=1), False),
        (100, False),
    ]


def test_cpu_is_not_known_from_a_filtered_trace_or_one_with_no_switches(folder):
    filtered = machine()
    for ms in range(1, 100):
        filtered.add(ms * MS, events.cswitch(0, 104))
    for trace, why in ((filtered, "a switch is missing"), (machine(), "needs context switches")):
        done = etwctl(
            "stats", trace.write(folder / "t.etl"), "--value=cpu_percent", "--format=json"
        )
        assert json.loads(done.stdout)["values"] == {"cpu_percent": None} and why in done.stderr


def test_missing_switches_spoil_only_their_own_window(folder):
    trace = hog(1, None, end_ms=3950)
    for ms in range(1000, 3000, 10):
        trace.add(ms * MS, events.cswitch(0, 204))
        if ms >= 2000 and ms % 100:
            trace.add(ms * MS + 1, events.cswitch(204, 0))
    rows = cpu_by_second(trace.write(folder / "t.etl"), "--where", "pid == 100")
    assert rows[1:] == [(None, True), (100, True), (100, False)]


@pytest.mark.parametrize("seconds_apart", [3600, 4])
def test_each_trace_has_its_own_time(folder, seconds_apart):
    later = machine(start_time=START_TIME + seconds_apart * SECOND, boot_time=START_TIME)
    paths = hog(2000, None).write(folder / "a.etl"), hog(6000, None, later).write(folder / "b.etl")
    assert stats(*paths, "--value=cpu_percent")[0]["values"]["cpu_percent"] == pytest.approx(60)
    rows = stats(*paths, "--value=cpu_percent", "--every=1s")
    shares = [row["values"]["cpu_percent"] for row in rows]
    assert max(filter(None, shares)) == pytest.approx(100)
    if seconds_apart == 3600:
        assert sum(filter(None, shares)) == pytest.approx(1200) and None in shares


def test_a_gap_marks_its_windows_and_is_never_zero(folder):
    trace = machine().add(SECOND // 2, note("A")).add(SECOND + 1, note("A")).flush(SECOND + 2)
    trace.flush(3 * SECOND + MS, flags=EVENTS_LOST).add(5 * SECOND, note("A"))
    path = trace.write(folder / "t.etl")
    rows = stats(path, "--event", "A", "--every", "1s")
    assert [(row["values"]["count"], "incomplete" in row) for row in rows] == [
        (1, False),
        (1, True),
        (None, True),
        (None, True),
        (0, False),
        (1, False),
    ]
    assert ["partial" in row for row in rows] == [False] * 5 + [True]
    grouped = stats(path, "--event", "A", "--every", "1s", "--by", "pid")
    assert [row["by"] for row in grouped if "incomplete" in row] == [{"pid": 100}, {}, {}]
    assert "incomplete" in stats(path)[0] and "incomplete" not in stats(path, "--from", "4s")[0]
    assert "incomplete" in etwctl("stats", path).stdout


def test_a_hog_is_not_calm_after_a_gap(folder):
    trace = hog(100, None, end_ms=3500).flush(1200 * MS).flush(1300 * MS, flags=EVENTS_LOST)
    assert cpu_by_second(trace.write(folder / "t.etl"))[2:] == [(None, True)] * 2


def test_a_long_silence_is_one_window(folder):
    path = machine().add(10**5 * SECOND, note("A")).write(folder / "t.etl")
    rows = stats(path, "--event", "A", "--every", "1s")
    assert [row["values"]["count"] for row in rows] == [0, 0, 1]
    assert rows[1]["from"] == rows[0]["until"] and rows[1]["until"] == rows[2]["from"]


# ---- Limits ----


@pytest.mark.release_only
def test_other_keeps_the_totals_exact(folder):
    trace, count = machine(), 150_000
    record = events.cswitch(0, 104)
    for ticks in range(1, count + 1):
        trace.add(ticks, record)
    chosen = (trace.write(folder / "t.etl"), "--event", "Thread/CSwitch")
    for top, size in ([], 100_001), (["--top", 3], 4):
        rows = stats(*chosen, "--by", "ticks", "--value", "count,sum(ticks)", *top)
        assert len(rows) == size and [row["by"] for row in rows if "other" in row] == [{}]
        totals = [sum(column) for column in zip(*(row["values"].values() for row in rows))]
        assert totals == [count, count * (count + 1) // 2]
    (row,) = stats(*chosen, "--value", "distinct(ticks),distinct(time),distinct(pid)")
    assert list(row["values"].values()) == pytest.approx([count, count, 1], rel=0.02)
    assert row["approximate"]


# ---- What is printed ----


def test_text_stays_text(folder):
    words = ["=1+1", "a\x1b[2Jb", 'x,"y"']
    trace = machine()
    for ticks, word in enumerate(words, 1):
        trace.add(ticks, note("A", {"word": word}))
    asked = (trace.write(folder / "t.etl"), "--event", "A", "--by", "fields.word")
    assert "\x1b" not in etwctl("stats", *asked).stdout
    etwctl("stats", *asked, "-o", folder / "s.csv")
    rows = csv.DictReader(io.StringIO((folder / "s.csv").read_text("utf-8-sig")))
    assert [row["fields.word"] for row in rows] == ["'=1+1", "a\\x1b[2Jb", words[2]]


def test_the_table_has_units_and_bars(folder):
    trace = machine().add(1, events.file_name(1, "C:\\a.pak"), events.file_name(2, "C:\\b.pak"))
    trace.add(2, events.disk_read(104, 1, 2 << 20, response_ticks=3 * MS))
    trace.add(3, events.disk_read(104, 2, 1 << 20), events.disk_read(104, 3, 1))
    values = "sum(fields.TransferSize),max(duration)"
    asked = ["--event", "DiskIo/*", "--by", "path", "--value", values, "--top", 2]
    lines = etwctl("stats", trace.write(folder / "t.etl"), *asked).stdout.splitlines()
    assert [line.split() for line in lines[1:]] == [
        ["2MiB", "|" * 20, "3ms", "C:\\a.pak"],
        ["1MiB", "|" * 10, "100us", "C:\\b.pak"],
        ["and", "1", "more"],
    ]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--value sum(process)", 2, "'sum(process)', column 5, at 'process': process is text"),
        ("--value count,summ(pid)", 2, "column 7, at 'summ': unknown function; did you mean 'sum'"),
        ("--value p101(pid)", 2, "from p0 to p100"),
        ("--value max", 2, "expected a name in parentheses"),
        ("--value cpu", 2, "did you mean 'cpu_percent'"),
        ("--by proces", 2, "did you mean 'process'"),
        ("--by count", 2, "a value to compute"),
        ("--by pid,pid", 2, "given twice"),
        ("--start A", 2, "both --start and --stop"),
        ("--start A --stop B --key pid,tid --stop-key pid", 2, "as many names"),
        ("--query q", 2, "--query needs --session"),
        ("--value sum(fields.word)", 0, "fields.word is not a number"),
        ("--value max(fields.smal)", 0, "has fields.smal; the nearest field is 'small'"),
        ("--event A --by path", 0, "no selected event has path"),
        ("--event Z", 0, "no event matches 'Z'"),
        ("--where fields.wrd==1", 0, "the nearest is fields.word"),
        ("--start A --stop B", 0, "the span's key: no start event has activity"),
    ],
)
def test_a_query_that_cannot_work_says_why(mixed, options, status, message):
    assert message in etwctl("stats", mixed[0], *options.split(), status=status).stderr


# ---- The libraries ----

VALUES = "count,avg(fields.real),min(fields.small),histogram(duration)"


def test_the_c_api_gives_the_same(mixed):
    lines = run(program("api_stats"), mixed[0], "process", VALUES).stdout.splitlines()
    rows = stats(mixed[0], "--by", "process", "--value", VALUES)
    assert [json.loads(line) for line in lines[::2]] == rows
    for line, row in zip(lines[1::2], rows):
        *cells, histogram = [*row["by"].values(), *row["values"].values()]
        assert json.loads(line) == [*cells, sum(bucket["count"] for bucket in histogram or [])]


@pytest.mark.release_only
def test_python_gives_the_same(mixed):
    etwd = import_etwd()
    rows = etwd.stats(mixed[0], by=["process", "cpu"], values=VALUES, every=1, top=2)
    printed = stats(mixed[0], "--by=process,cpu", "--value", VALUES, "--every=1s", "--top=2")
    assert [(r.by, r.values, r.since, r.partial) for r in rows] == [
        (r["by"], r["values"], pandas.to_datetime(r["from"]), "partial" in r) for r in printed
    ]
    with pytest.warns(etwd.TraceWarning, match="had not stopped"):
        (row,) = etwd.stats(mixed[0], span=etwd.Span("A", "A", key="pid"))
    assert row.values == {"count": (mixed[1].event == "A").sum() - 3}
    with pytest.raises(etwd.Error, match="unknown function"):
        etwd.stats(mixed[0], values="summ(pid)")
