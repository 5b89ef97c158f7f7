"""Cutting a generated 1 GiB down to an .etl, beside `info` on it"""

import json

from support.harness import etwctl
from support.sample_trace import write_large

from bench.files import measure
from bench.tools import medians, scratch, show


def run():
    with scratch() as folder:
        source, target = folder / "large.etl", folder / "small.etl"
        write_large(source, 1 << 30)
        span_ns = json.loads(etwctl("info", "--format", "json", source).stdout)["span_ns"]

        def tenth(number):
            return [
                "--from",
                f"{span_ns * number // 10}ns",
                "--until",
                f"{span_ns * (number + 1) // 10}ns",
            ]

        cuts = {
            "a tenth, from the middle": tenth(5),
            "the last tenth": tenth(9),
            "one processor's events": ["--where", "cpu == 0"],
            "all of it": [],
        }

        def cut(options):
            target.unlink(missing_ok=True)
            return measure("dump", source, *options, "-o", target, cores=2)

        baseline, *times = medians(
            lambda: measure("info", source, cores=2)[0],
            *(lambda options=options: cut(options)[0] for options in cuts.values()),
            runs=3,
        )
        show("info, on two cores", f"{baseline:.2f} s")
        for (name, options), seconds in zip(cuts.items(), times):
            ratio, memory = seconds / baseline, cut(options)[1]
            show(f"keeping {name} / info", f"{ratio:.2f}", "1.5 or less", ratio <= 1.5)
            show("  its peak memory", f"{memory:.0f} MiB", "under 200 MiB", memory < 200)
