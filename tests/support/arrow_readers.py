"""Runs scripts in a Python that has pyarrow, polars and DuckDB."""

import json
import os

import pytest

from support.harness import run
from support.paths import ROOT
from support.python_package import ENV

PYTHON = ROOT / "build/tools/arrow/bin/python"

NEEDS_READERS = [
    pytest.mark.release_only,
    pytest.mark.skipif(
        not PYTHON.exists(), reason="./dev test installs pyarrow, polars and DuckDB with micromamba"
    ),
]


def ask(script, *arguments, env=os.environ):
    """Runs the script, whose `answer` is returned through JSON."""
    whole = f"import etwd, json, sys\n{script}\nprint(json.dumps(answer, default=bytes.hex))"
    done = run(
        PYTHON, "-B", "-W", "error::ResourceWarning", "-c", whole, *arguments, env={**env, **ENV}
    )
    assert done.stderr == ""
    return json.loads(done.stdout.split("\n")[-2])  # DuckDB prints the progress of a slow query
