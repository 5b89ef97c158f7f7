"""Cuts a trace down to an .etl, and compares the result with the whole."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from support.harness import etwctl

TIME = re.compile(r'^\{"time":"[^"]*",')


def cut(target: Path, *arguments: Any) -> str:
    """Returns what etwctl says about the file."""
    target.unlink(missing_ok=True)
    return str(etwctl("dump", *arguments, "-o", target).stderr)


def event_lines(*arguments: Any) -> Counter[str]:
    """All of each event but its UTC time, which may differ by 1 ns. It has its ticks. Events of
    different processors that share a time have no order."""
    lines = etwctl("dump", "--format", "json", *arguments).stdout.split("\n")
    return Counter(
        TIME.sub("{", line)
        for line in lines
        if line.startswith('{"time"') and '"event":"Header/LogFile"' not in line
    )


def assert_same_events(found: Counter[str], expected: Counter[str], what: Any = "") -> None:
    missing, extra = (sorted((a - b).elements()) for a, b in [(expected, found), (found, expected)])
    if missing and extra:
        a, b = json.loads(missing[0]), json.loads(extra[0])
        differences = {
            key: (a.get(key), b.get(key)) for key in {*a, *b} if a.get(key) != b.get(key)
        }
        raise AssertionError(f"{what}: {len(missing)}, {len(extra)}: {a['event']} {differences}")
    assert not missing and not extra, (what, len(missing), len(extra), (missing + extra)[0])


def info(path: Path) -> Any:
    return json.loads(etwctl("info", "--format", "json", path).stdout)


def missing_kinds(path: Path) -> list[str]:
    return [item["kind"] for item in info(path)["missing"]["items"]]


def cpu_ms(path: Path) -> dict[str, int]:
    rows = json.loads(etwctl("report", "--format", "json", path).stdout)["cpu"]["rows"]
    return {row["process"]: round(row["cpu_ns"] / 1e6) for row in rows if row.get("cpu_ns")}
