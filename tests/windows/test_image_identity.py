"""A live session reads the PDB identity of a module from its file."""

import itertools
import re
import uuid

from support import etl_events as events
from support.etl import Trace
from support.frames import replayed
from support.harness import wait_for
from support.standin_scenes import Tail
from support.wine import windows_path

BASE = 0x7FF6_00400000


def test_the_mapped_file_gives_its_pdb_and_another_file_does_not(wine, etw, folder, library):
    path, facts = library
    size = int(facts["SizeOfImage"])
    session = {"kernel": ["process", "thread", "image_load", "profile"], "stacks": ["profile"]}
    daemon = wine.serve({"sessions": {"s": {**session, "latency": "10ms", "history": "4MiB"}}})
    tail = Tail(daemon, "s", "--event", "PerfInfo/*")
    trace = Trace().add(1, events.process_start(100, "a.exe"), events.thread_start(100, 104))
    trace.add(2, events.image_load(100, r"\SystemRoot\system32\ntdll.dll", 2 * BASE, 4096))
    etw.play(trace.add(3, events.image_load(100, rf"\SystemRoot\{path.name}", BASE, size)))
    counts = itertools.count(1)

    def identified():
        trace = Trace().add(5, events.sample(104, BASE))
        etw.play(trace.add(6, events.stack(5, 100, 104, [2 * BASE + 8, BASE + 8])))
        tail.events(count := next(counts))
        daemon.ctl("snapshot", "s", "-o", windows_path(folder / f"{count}.etwd"))
        modules = replayed(folder / f"{count}.etwd").modules
        return path.name in modules and modules[path.name].debug_id and modules

    modules = wait_for(identified, "the identity")
    module = modules[path.name]
    stored = bytes.fromhex(re.sub("[^0-9A-F]", "", facts["PDBGUID"]))
    is_guid_text = "-" in facts["PDBGUID"]  # as LLVM prints it from version 15 on
    assert module.debug_id == (uuid.UUID(bytes=stored).bytes_le if is_guid_text else stored)
    assert (module.pdb, module.pdb_age) == (r"D:\build\a.pdb", int(facts["PDBAge"]))
    assert module.link_time == int(re.search("0x(.*)[)]", facts["TimeDateStamp"])[1], 16)
    assert not modules["ntdll.dll"].link_time  # the file has another size than was mapped
