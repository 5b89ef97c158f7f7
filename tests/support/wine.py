"""Runs the Windows build under Wine, as harness.py runs the native one.

Each test gets a `Machine`: a folder of its own with copies of the executables and, beside them,
the stand-in tdh.dll. All share one Wine prefix, which is made once.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import shutil
import signal
import ssl
import struct
import subprocess
import uuid
from pathlib import Path

from support.harness import PATIENCE_S, Daemon, run, wait_for
from support.paths import ROOT

BUILD = ROOT / "build" / "windows"
COUNTED = "ETWD_COUNTED" in os.environ  # see tests/windows/reach.py
PREFIX = BUILD / "wine"
PROGRAM_DATA = PREFIX / "drive_c" / "ProgramData" / "etwd"
CERT_CERT_PROP_ID = 32
ENV = {
    **{name: value for name, value in os.environ.items() if "DISPLAY" not in name},
    "LC_ALL": "C.UTF-8",
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # No debugger, so that a crash ends the process; and nothing that a desktop would want.
    "WINEDLLOVERRIDES": "winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d;tdh=n,b",
}


@functools.cache
def launcher():
    """With a randomized heap, about one Wine process in 3,000 dies at its start, because the heap
    is where Windows' shared user data must go. Its children inherit the setting. A container may
    forbid it."""
    fixed = ["setarch", "--addr-no-randomize"]
    is_allowed = subprocess.run([*fixed, "true"], capture_output=True).returncode == 0
    return [*fixed, "wine"] if is_allowed else ["wine"]


def windows_path(path):
    path, drive_c = Path(path).absolute(), PREFIX / "drive_c"
    if path.is_relative_to(drive_c):
        return "C:\\" + "\\".join(path.relative_to(drive_c).parts)
    return "Z:" + str(path).replace("/", "\\")


def program(name):
    """A program built from tests/windows/programs."""
    return BUILD / "tests" / f"{name}.exe"


def command_line(*command):
    """What runs a Windows command. Each Path in it becomes a Windows path."""
    return [*launcher(), *(windows_path(p) if isinstance(p, Path) else str(p) for p in command)]


@contextlib.contextmanager
def locked(name, kind=fcntl.LOCK_EX):
    """Holds a lock that the test processes share."""
    with open(BUILD / f"{name}.lock", "w") as file:
        fcntl.flock(file, kind)
        yield file


def _quietly(*command, check=True):
    # Wine's own processes outlive the command, and would hold a pipe open.
    null = subprocess.DEVNULL
    subprocess.run(command, env=ENV, stdin=null, stdout=null, stderr=null, check=check)


def _shut_down():
    _quietly("wineserver", "-k", check=False)  # which reaches only this prefix
    _quietly("wineserver", "-w")


def _boot():
    if not (PREFIX / "ready").exists():
        _quietly(*launcher(), "wineboot", "--init")
    _shut_down()  # services do not start in the server that made the prefix
    (PREFIX / "ready").touch()
    with open(BUILD / "wineserver.log", "a") as log:  # if it dies, every running test fails
        subprocess.run(["wineserver", "-p"], env=ENV, stdout=log, stderr=log, check=True)
    _quietly(*launcher(), "sc", "query", "etwd", check=False)


def _is_only_user(users):
    try:
        fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def running_prefix():
    """The first test process to come starts Wine, and the last to leave ends it."""
    assert (BUILD / "bin" / "etwd.exe").exists(), "run ./dev windows first"
    with open(BUILD / "users.lock", "w") as users:
        with locked("boot"):
            if _is_only_user(users):
                _boot()
            fcntl.flock(users, fcntl.LOCK_SH)
        try:
            yield
        finally:
            with locked("boot"):
                if _is_only_user(users):
                    _shut_down()
                fcntl.flock(users, fcntl.LOCK_UN)


@contextlib.contextmanager
def in_store(wine, store, pem):
    """Puts a certificate in one of the user's stores, as the registry holds them."""
    der = ssl.PEM_cert_to_DER_cert(pem)
    key = rf"HKCU\Software\Microsoft\SystemCertificates\{store}\Certificates"
    key += "\\" + hashlib.sha1(der).hexdigest().upper()
    blob = struct.pack("<III", CERT_CERT_PROP_ID, 1, len(der)) + der
    wine.run("reg", "add", key, "/v", "Blob", "/t", "REG_BINARY", "/d", blob.hex(), "/f")
    try:
        yield
    finally:
        wine.run("reg", "delete", key, "/f")


class Machine:
    """The executables in `folder`, and an endpoint that no other test has."""

    def __init__(self, folder, stack):
        self.folder = Path(folder)
        self.stack = stack
        self.socket = f"etwd-test-{uuid.uuid4().hex[:12]}"
        self.env = {**ENV, "ETWD_SOCKET": self.socket}
        self.bin = self.folder / "bin"
        self.bin.mkdir()
        self.etwd = self.place(BUILD / "bin" / "etwd.exe")
        if COUNTED:
            shutil.copy(program("etwd_counted"), self.etwd)
        self.etwctl = self.place(BUILD / "bin" / "etwctl.exe")
        self.place(BUILD / "tests" / "standin" / "tdh.dll")

    def place(self, file):
        """Copies a file beside the executables, where a program finds the stand-in too."""
        return Path(shutil.copy(file, self.bin))

    def run(self, *command, restricted=False, **options):
        """Like harness.run. `restricted` takes the Administrators group and all privileges away."""
        before = [program("restricted")] if restricted else []
        return run(*command_line(*before, *command), **{"env": self.env, **options})

    def ctl(self, *arguments, **options):
        return self.run(self.etwctl, *arguments, **options)

    def serve(self, config):
        """Starts etwd.exe as from a console, and stops it after the test."""
        return self.stack.enter_context(ConsoleDaemon(self, config))

    def service(self, config, start=True):
        """Installs the service, and removes it after the test. Tests take turns at this."""
        self.stack.enter_context(locked("service"))
        service = Service(self, config)
        self.stack.callback(service.remove)
        service.install()
        return service.start() if start else service


class WineDaemon(Daemon):
    """The clients of a daemon. A Path in a dict of configuration becomes a Windows path."""

    def __init__(self, machine, config):
        text = config if isinstance(config, str) else json.dumps(config, default=windows_path)
        super().__init__(machine.folder, text)
        self.machine, self.socket, self.env = machine, machine.socket, machine.env

    def ctl(self, *arguments, **options):
        return self.machine.ctl(*arguments, **options)

    def spawn(self, *command, restricted=False, **options):
        before = [program("restricted")] if restricted else []
        return super().spawn(*command_line(*before, *command), **options)

    def tail(self, *arguments, **options):
        return self.spawn(self.machine.etwctl, "tail", "--format", "json", *arguments, **options)


class ConsoleDaemon(WineDaemon):
    def start(self, **options):
        with open(self.folder / "log", "w") as log:
            command = command_line(self.machine.etwd, "--config", self.config)
            self.process = subprocess.Popen(command, env=self.env, stderr=log, **options)
        wait_for(lambda: "listening on" in self.log() or self.process.poll() is not None, "etwd")
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        """Stops it with Ctrl-C, which is what Wine makes of SIGINT."""
        self.process.send_signal(signal.SIGINT)
        try:
            assert self.process.wait(PATIENCE_S) == 0, self.log()
        finally:
            self.kill()


class Service(WineDaemon):
    LOG = PROGRAM_DATA / "logs" / "etwd.log"

    def install(self):
        self.machine.run(self.machine.etwd, "uninstall", status=None)  # left by an aborted run
        shutil.rmtree(PROGRAM_DATA, ignore_errors=True)
        self.machine.run(
            self.machine.etwd, "install", "--config", self.config, "--socket", self.socket
        )

    def remove(self):
        self.end_children()
        self.machine.run(self.machine.etwd, "uninstall", status=None)

    def end_children(self):
        for child in self.children:
            child.kill()
            child.communicate()

    def status(self):
        """The numbers that the service manager holds, by name; None if there is no service."""
        done = self.machine.run(program("service_facts"), status=None)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def start(self):
        self.machine.run(self.machine.etwd, "start")
        return self

    def stop(self):
        self.machine.run(self.machine.etwd, "stop")
        assert self.status()["exit_code"] == 0, self.log()

    def kill(self):
        """Ends it as a crash would. Wine goes on calling it running, but can start it again."""
        self.machine.run(program("service_facts"), "kill")

    def log(self):
        return self.LOG.read_text() if self.LOG.exists() else ""


class ClientService:
    """`etwctl dashboard` or `etwctl forward` as a service. Leaving the block removes it."""

    def __init__(self, machine, command):
        self.machine, self.command = machine, command
        self.folder = PROGRAM_DATA.with_name(f"etwd-{command}")

    def __enter__(self):
        self.__exit__()  # what an aborted run left
        return self

    def __exit__(self, *_):
        if self.status():
            self.act("uninstall", status=None)
        shutil.rmtree(self.folder, ignore_errors=True)

    def act(self, action, *arguments, **options):
        return self.machine.ctl("service", action, self.command, "--", *arguments, **options)

    def status(self):
        env = {**self.machine.env, "SERVICE": f"etwd-{self.command}"}
        done = self.machine.run(program("service_facts"), status=None, env=env)
        return json.loads(done.stdout) if done.returncode == 0 else None

    def log(self):
        path = self.folder / "data" / "etwctl.log"
        return path.read_text() if path.exists() else ""
