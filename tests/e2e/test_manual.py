"""The README and docs/: their links lead somewhere, and their YAML, commands and code work."""

import itertools
import json
import re
import shlex
import shutil
import sys

import pytest
import yaml
from support import manual, slow_programs
from support.harness import dump, etwctl, json_lines, run, wait_for
from support.live import needs_live_kernel
from support.nats import Server
from support.newcomer import Newcomer
from support.paths import BUILD, ETWD, ROOT, program
from support.python_package import ENV
from support.sample_trace import write_sample

pytestmark = pytest.mark.release_only


def pages_with(language):
    pages = [page for page in manual.PAGES if not language or manual.code(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


every_page = pages_with(None)


# ---- Links ----


@every_page
def test_links_and_anchors_resolve(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in manual.anchors(target))

    local = [link for link in manual.links(page) if not link.startswith("https://")]
    assert [link for link in local if not resolves(link)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in manual.links(manual.PAGES[0])}
    assert set(manual.PAGES[1:]) - linked == set()


def test_the_map_of_the_code_names_only_what_exists():
    tops = "proto|config|daemon|clients|examples|packaging|tests"
    for name in ("architecture", "threads", "developing"):
        paths = [span for span in manual.spans(manual.page(name)) if re.match(f"({tops})/", span)]
        assert [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []


def test_the_list_of_kernel_events_is_up_to_date(folder):
    run(BUILD / "install/describe_etwctl", "kernel", folder / "made")
    text = manual.page("kernel-events").read_text()
    assert (folder / "made").read_text() == text, "run ./dev reference"
    assert "| `Read`, `Write` | 2 | `DiskNumber`, " in text and "`TransferSize` (bytes)" in text


# ---- YAML ----


@pages_with("yaml")
def test_yaml_is_valid(page, folder):
    """A block with no sessions is a fragment, and is checked beside the default configuration."""
    for text in manual.code(page, "yaml"):
        if text.startswith("scrape_configs:"):  # Prometheus's
            assert yaml.safe_load(text)
            continue
        shutil.copy(ROOT / "config/default.yaml", folder)
        is_whole = re.search("^sessions:", text, re.MULTILINE)
        (folder / "page.yaml").write_text(text)
        etwctl("check", folder / "page.yaml" if is_whole else folder)


@pytest.mark.parametrize(
    ("name", "keys", "whole"),
    [
        ("other-tools", "buffers|clock|etl|outputs|schedule|history", "sessions: {t: {%s, %s}}"),
        (
            "grant-access",
            "allow",
            "sessions: {t: {%s}}\naccess: [{who: everyone, sessions: t, %s}]",
        ),
    ],
    ids=["session", "rule"],
)
def test_yaml_in_tables_is_valid(name, keys, whole, folder):
    fragments = [span for span in manual.spans(manual.page(name)) if re.match(f"({keys}): ", span)]
    assert len(fragments) >= 4
    for fragment in fragments:
        (folder / "page.yaml").write_text(whole % ("kernel: [process]", fragment))
        etwctl("check", folder / "page.yaml")


# ---- Command lines ----

PLACEHOLDERS = {
    "COMMAND": "tail",
    "N": "1",
    "DURATION": "1s",
    "SIZE": "1MiB",
    "EXPR": "cpu == 0",
    "SUBJECT": "etwd.>",
}
SERVICE_COMMANDS = re.findall(
    r'^    \{"(\w+)", "', (ROOT / "daemon/server/main/commands_windows.c").read_text(), re.MULTILINE
)


def usage_error(command):
    """What the program's own parser says against the line, without running it; or ""."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|>&")
    lexer.whitespace_split = True
    name, *words = itertools.takewhile(lambda word: word not in ("|", ">", "&"), lexer)
    words = [word if " " in word else word.strip("[]") for word in words]
    words = [PLACEHOLDERS.get(word, word) for word in words]
    if name == "etwctl":
        return run(program("parse_etwctl"), *words, status=None).stdout
    # It reads its options in order, and stops at --version.
    options = [word for word in words if word not in SERVICE_COMMANDS]
    return run(ETWD, *options, "--version", status=None).stderr


def test_the_check_of_usage_finds_mistakes():
    for command in ("etwctl tail k --form json", "etwctl dump", "etwd --conf x", "etwd restart"):
        assert usage_error(command)


@every_page
def test_command_lines_parse(page):
    typed = [line for text in manual.code(page, "sh") for line in manual.lines(text)]
    errors = {line: usage_error(line) for line in filter(None, map(manual.command_of, typed))}
    for span in set(filter(None, map(manual.command_of, manual.spans(page)))):
        error = usage_error(span)
        # A sentence may name a command or an option and no more.
        errors[span] = "" if re.search("needs|no command was given", error) else error
    assert {line: error for line, error in errors.items() if error} == {}


def options_in(help_text):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", help_text, re.MULTILINE))


def is_named(option, pages):
    return any(re.search(rf"{option}(?![\w-])", page.read_text()) for page in pages)


def test_every_command_and_option_of_etwctl_is_documented():
    reference = manual.page("etwctl")
    rows = [line for line in reference.read_text().splitlines() if line.startswith("| `etwctl ")]
    missing = []
    for command in re.findall(r"^  (\w+)", etwctl("--help").stdout, re.MULTILINE):
        row = next((row for row in rows if re.search(f"`(etwctl )?{command}[ `]", row)), "")
        pages = [reference, *map(manual.page, re.findall(r"\]\(([\w-]+)\.md", row))]
        options = options_in(etwctl(command, "--help").stdout)
        assert "--help" in options
        missing += [] if row else [command]
        missing += [f"{command} {option}" for option in options if not is_named(option, pages)]
    assert missing == []


def test_every_option_of_etwd_and_command_of_dev_is_documented():
    options = options_in(run(ETWD, "--help").stdout)
    assert options and all(is_named(option, [manual.page("etwd")]) for option in options)
    scripts = "".join(path.read_text() for path in (ROOT / "packaging/dev").glob("*.sh"))
    commands = set(re.findall(r"^command_(\w+)\(", scripts, re.MULTILINE))
    assert set(re.findall(r"\./dev (\w+)", manual.page("developing").read_text())) == commands
    for page in manual.PAGES:
        assert set(re.findall(r"\./dev (\w+)", page.read_text())) <= commands, page.name


# ---- The pages that are steps to follow ----


def events_in(path):
    return {line["event"] for line in dump(path) if "event" in line}


def test_the_quick_start_for_linux(folder):
    needs_live_kernel()
    with Newcomer(folder) as newcomer:
        newcomer.follow("quick-start-linux")
    assert "Process/DCStart" in newcomer.output("--state")
    switches = [line for line in json_lines(newcomer.output("--count 5")) if "gap" not in line]
    assert [line["event"] for line in switches] == 5 * ["Thread/CSwitch"]
    assert "kernel" in newcomer.output("etwctl top")
    assert "busy.etwd" in (folder / "busy.html").read_text()
    assert "PASSED" in newcomer.output("doctor")


def test_sharing_a_kernel_session(folder):
    needs_live_kernel()
    with Newcomer(folder) as newcomer:
        newcomer.install()
        newcomer.follow("share-a-kernel-session")
    assert re.search(
        r"MATCHED +DELIVERED +DROPPED +QUEUED.*(\nkernel .*){3}", newcomer.output("status")
    )
    assert "replace" in newcomer.output("plan")


def test_granting_access(folder):
    needs_live_kernel(as_root=True)
    with Newcomer(folder) as newcomer:
        newcomer.install()
        newcomer.follow("grant-access")
    assert "monitor.yaml:3" in newcomer.output("explain")
    assert re.search("administrator +no", newcomer.output("whoami"))
    others = [line for line in newcomer.output("tail").splitlines() if " etwctl " not in line]
    assert "ImageFileName=" in "".join(others) and "CommandLine" not in "".join(others)


def test_opening_a_trace(folder):
    with Newcomer(folder) as newcomer:
        newcomer.install()
        newcomer.follow("open-a-trace")
    assert "game.exe" in newcomer.output("64KiB")
    assert "DiskIo/Read" in (folder / "disk.csv").read_text()
    assert json_lines((folder / "slow.jsonl").read_text()) == dump(folder / "slow.etl")
    assert {line["process"] for line in dump(folder / "game.etwd")} == {"game.exe"}
    assert newcomer.output("tail yesterday").count("Thread/CSwitch") == 5


def test_running_a_flight_recorder(folder):
    with Newcomer(folder) as newcomer:
        newcomer.install()
        newcomer.follow("flight-recorder")
    assert re.search(
        "slow_frame +Studio.Game:Frame, process = game.exe", newcomer.output("--replay")
    )
    assert "slow_frame" in newcomer.output("status")
    assert "Thread/CSwitch" in events_in(folder / "now.etwd")
    assert list(folder.glob("snapshots/hitch-*-slow_frame-*.etwd"))


def test_finding_why_a_dotnet_program_is_slow(folder):
    with Newcomer(folder) as newcomer:
        slow_programs.slow_dotnet_app().write(folder / "slow.etl")
        newcomer.install()
        newcomer.follow("dotnet-performance")
    summary = newcomer.printed["etwctl report app.etwd --process app.exe"]
    assert re.search(r"100.0% +Shop.Orders.Parse\n", summary)
    assert re.search(r" 4ms +at \S+, generation 2", summary)
    assert re.search(r"System.String\n +in Shop.Orders.Parse", summary)
    assert "System.FormatException" in (folder / "app.html").read_text()


def test_finding_what_a_program_waits_for(folder):
    with Newcomer(folder) as newcomer:
        slow_programs.waiting_app().write(folder / "slow.etl")
        newcomer.install()
        newcomer.follow("waits")
    summary = newcomer.printed["etwctl report app.etwd --process app.exe"]
    assert re.search(
        r"16ms +WrResource, woken by db.exe \(200\) thread 204\n +in store.dll", summary
    )
    assert "WrQueue" in newcomer.output("db.exe")
    assert "WrResource" in (folder / "app.html").read_text()


def test_forwarding_a_fleet(folder):
    """A small server of the test's own stands for the one on `hub`."""
    needs_live_kernel()
    _, *commands = manual.lines(manual.code(manual.page("forward-a-fleet"), "sh")[0])
    with Server(folder / "nats") as server, Newcomer(folder) as newcomer:
        newcomer.install()
        for line in commands:
            assert "--nats nats://hub " in line
            newcomer.type(line.replace("nats://hub", server.url).replace("10GiB", "256MiB"))
            wait_for(lambda: "error" not in server.info(), "the forwarder to create the stream")
    assert "Process/Start" in newcomer.output("etwctl tail")


def test_the_readmes_taste(folder):
    needs_live_kernel()
    config, script = manual.code(manual.PAGES[0], "yaml")[0], manual.code(manual.PAGES[0], "sh")[1]
    (folder / "etwd.yaml").write_text(config)
    with Newcomer(folder) as newcomer:
        for line in ["etwd --config etwd.yaml", *manual.lines(script)]:
            newcomer.type(line)
    assert "game.exe" in (folder / "slow.html").read_text()


# ---- Code ----

# What the fragments of C take for granted. Each goes in a block inside the one before.
C_FRAME = """\
#include <etwd.h>
#include <etwd_control.h>
#include <stdio.h>
static const uint32_t my_tid = 4204;
static void render(void) {}
static void mark_unknown(int64_t from_ns, int64_t until_ns) {}
static void mark_off_cpu(int64_t time_ns, int is_preempted) {}
static void mark_on_cpu(int64_t time_ns) {}
int main(void)
{
    etwd_trace *trace = etwd_begin_file("slow.etl");
    etwd_add(trace, ETWD_DISK_IO);
    etwd_event e[1];
    if (etwd_read(trace, e, 1, ETWD_FOREVER) != 1)
        return 1;
    %s
}
"""
# Some of what the page's code must print.
C_OUTPUT = {
    "README": ["cpu 0 now runs thread "],
    "c-api": ["cpu 0: 0 -> ", "TransferSize", "kernel is ", " bytes of disk I/O"],
}
PYTHON_OUTPUT = {"python": [" -> ", "game.exe", "kernel "]}


@pytest.fixture
def replayed(serve, folder):
    """Options to run code with: `kernel` plays slow.etl to each subscriber."""
    write_sample(folder / "slow.etl", 0.3)
    daemon = serve({"sessions": {"kernel": {"replay": "slow.etl", "start": "on_demand"}}})
    return {"cwd": folder, "env": {**daemon.env, **ENV, "LD_LIBRARY_PATH": str(BUILD / "lib")}}


def c_programs(page):
    texts = manual.code(page, "c")
    fragments = [re.sub("#include.*", "", text) for text in texts if "int main" not in text]
    joined = C_FRAME % ("".join("{\n" + text for text in fragments) + "}" * len(fragments))
    return [text for text in texts if "int main" in text] + [joined]


@pages_with("c")
def test_c_compiles_and_runs(page, folder, replayed):
    printed = ""
    for text in c_programs(page):
        (folder / "page.c").write_text(text)
        flags = ["-std=c99", "-Wall", "-Werror", "-Wno-unused", f"-I{ROOT}/clients/c/include"]
        run("cc", *flags, "page.c", f"-L{BUILD}/lib", "-letwd", cwd=folder)
        done = run(folder / "a.out", **replayed)
        assert done.stderr == ""
        printed += done.stdout
    assert all(part in printed for part in C_OUTPUT.get(page.stem, []))


@pages_with("python")
def test_python_runs(page, replayed):
    done = run(sys.executable, "-c", "\n".join(manual.code(page, "python")), **replayed)
    assert done.stderr == ""
    assert all(part in done.stdout for part in PYTHON_OUTPUT[page.stem])


@pages_with("json")
def test_json_parses(page):
    for text in manual.code(page, "json"):
        assert json_lines(text) if text.startswith('{"') else json.loads(text)
