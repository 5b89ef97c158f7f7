import contextlib
import signal
import tempfile
from pathlib import Path

import pytest
from support.browser import open_browser
from support.harness import Daemon, run
from support.paths import CORPUS
from support.sample_trace import sample_trace

# A shell starts a background job with SIGINT ignored, which every child would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def corpus():
    """The folder of real traces, which is not part of the project."""
    if not (CORPUS / "etl").is_dir():
        pytest.skip(f"no corpus of real traces in {CORPUS}; set ETWD_CORPUS")
    return CORPUS


@pytest.fixture
def folder():
    """A scratch folder that other users may enter, with a path short enough for sockets."""
    with tempfile.TemporaryDirectory(prefix="etwd-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def serve(folder):
    """Starts a daemon in `folder` from YAML text or a dict, and stops it after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda config: stack.enter_context(Daemon(folder, config))


@pytest.fixture(scope="session")
def chromium():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    yield chromium
    errors = chromium.errors()
    chromium.open("about:blank")
    assert errors == []


@pytest.fixture
def small_disk(folder):
    """A folder named disk, with room for 1 MiB."""
    disk = folder / "disk"
    disk.mkdir()
    if run("mount", "-t", "tmpfs", "-o", "size=1m,mode=755", "none", disk, status=None).returncode:
        pytest.skip("mounting a small tmpfs is not allowed here")
    yield disk
    run("umount", "--lazy", disk)


@pytest.fixture(params=["generated", pytest.param("real", marks=pytest.mark.release_only)])
def whole(request, folder):
    """A whole trace with context switches."""
    if request.param == "real":
        return request.getfixturevalue("corpus") / "etl/win7-x64-kernel-cswitch.etl"
    trace = sample_trace(1)
    trace.buffer_size = 8192
    return trace.write(folder / "whole.etl")
