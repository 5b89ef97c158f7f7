import contextlib
import re

import pytest
from support.harness import run
from support.standin import Etw
from support.wine import PREFIX, Machine, running_prefix


@pytest.fixture(scope="session")
def prefix():
    with running_prefix():
        yield


@pytest.fixture
def wine(prefix, folder):
    """The Windows executables, with the stand-in beside them: see support.wine.Machine."""
    with contextlib.ExitStack() as stack:
        yield Machine(folder, stack)


@pytest.fixture
def etw(wine):
    """That machine's ETW. After the daemon has stopped, it asserts that no rule was broken."""
    return wine.stack.enter_context(Etw(wine))


@pytest.fixture
def library(prefix, folder):
    """A DLL under C:\\windows that LLVM has linked, and what LLVM says of it."""
    path = PREFIX / "drive_c/windows" / f"{folder.name}.dll"
    (folder / "a.c").write_text("int one(void) { return 1; }")
    run("clang", "--target=x86_64-windows-msvc", "-c", "a.c", "-o", "a.obj", cwd=folder)
    options = ["/dll", "/noentry", "/debug", "/pdb:a.pdb", r"/pdbaltpath:D:\build\a.pdb"]
    run("lld-link", *options, "a.obj", f"/out:{path}", cwd=folder)
    facts = run("llvm-readobj", "--file-headers", "--coff-debug-directory", path).stdout
    yield path, dict(re.findall(r"(\w+): (.*)", facts))
    path.unlink()
