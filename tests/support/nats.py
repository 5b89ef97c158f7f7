"""A nats-server of the test's own on loopback, and just enough of a client to look inside it."""

import base64
import binascii
import contextlib
import json
import os
import re
import shutil
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from support.harness import PATIENCE_S, run, wait_for
from support.paths import ROOT

NEW_ECDSA = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
# For a chain that Wine judges. Wine 8 refuses an ECDSA signature whose r or s begins with a zero
# byte, as one in 128 does.
NEW_RSA = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
PLACES = [os.environ["PATH"], "/usr/sbin", str(ROOT / "build/nats-server/usr/sbin")]
NATS_SERVER = shutil.which("nats-server", path=os.pathsep.join(PLACES))


def free_port():
    """Below the ports that the OS hands out, so that none takes it while a server is down."""
    while True:
        port = 20000 + int.from_bytes(os.urandom(2), "big") % 12000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Server:
    def __init__(self, folder, config="", jetstream=True):
        assert NATS_SERVER, "there is no nats-server; ./dev test unpacks one"
        self.folder = Path(folder)
        self.folder.mkdir()
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        store = f'jetstream {{store_dir: "{self.folder}"}}' if jetstream else ""
        self.config = f"listen: 127.0.0.1:{self.port}\n{store}\n{config}\n"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self.folder / "log"
        (self.folder / "config").write_text(self.config)
        with open(log, "w") as out:
            self.process = subprocess.Popen([NATS_SERVER, "-c", self.folder / "config"], stderr=out)
        wait_for(lambda: "is ready" in log.read_text() or self.process.poll() is not None, "NATS")
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def request(self, subject, body=b"", headers=b"", patience_s=PATIENCE_S, **login):
        """The JSON that answers one message."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        sizes = f"{len(headers)} {len(headers) + len(body)}" if headers else len(body)
        hello = json.dumps({"verbose": False, "headers": True, **login})
        verb = "HPUB" if headers else "PUB"
        start = f"CONNECT {hello}\r\nSUB _INBOX.t 1\r\n{verb} {subject} _INBOX.t {sizes}\r\n"
        with socket.create_connection(("127.0.0.1", self.port), patience_s) as peer:
            peer.sendall(start.encode() + headers + body + b"\r\n")
            with peer.makefile("rb") as lines:
                line = next(line for line in lines if line.startswith((b"MSG", b"-ERR")))
                return json.loads(lines.read(int(line.split()[-1])))

    def add_stream(self, verb="CREATE", login=None, **config):
        stream = {"name": "ETWD", "subjects": ["etwd.>"], **config}
        answer = self.request(f"$JS.API.STREAM.{verb}.ETWD", stream, **(login or {}))
        assert "error" not in answer, answer

    def info(self):
        return self.request("$JS.API.STREAM.INFO.ETWD")

    def messages(self):
        """Each stored message, as (subject, headers, body)."""
        state = self.info()["state"]
        for number in range(max(state["first_seq"], 1), state["last_seq"] + 1):
            found = self.request("$JS.API.STREAM.MSG.GET.ETWD", {"seq": number})["message"]
            yield found["subject"], *(base64.b64decode(found.get(k, "")) for k in ("hdrs", "data"))


class Cluster:
    """Three servers with one stream, which each of them holds."""

    def __init__(self, folder, stack):
        ports = set()
        while len(ports) < 3:
            ports.add(free_port())
        routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports)
        self.servers = {}
        for port in ports:
            config = f"server_name: n{port}\nlame_duck_duration: 30s\n"
            config += f"cluster {{name: c, listen: 127.0.0.1:{port}, routes: [{routes}]}}"
            self.servers[f"n{port}"] = stack.enter_context(Server(folder / f"n{port}", config))
        stream = {"name": "ETWD", "subjects": ["etwd.>"], "num_replicas": 3}
        self.ask("$JS.API.STREAM.CREATE.ETWD", stream)

    def ask(self, subject, body=b""):
        """Asks until an election is over."""

        def attempt():
            server = next(s for s in self.servers.values() if s.process.poll() is None)
            with contextlib.suppress(OSError, StopIteration):
                answer = server.request(subject, body, patience_s=1)
                return "error" not in answer and answer
            return None

        return wait_for(attempt, subject)

    def leader(self, whole=False):
        """With `whole`, once both replicas have caught up."""

        def find():
            cluster = self.ask("$JS.API.STREAM.INFO.ETWD")["cluster"]
            current = [r for r in cluster.get("replicas", []) if r["current"]]
            return (not whole or len(current) == 2) and self.servers.get(cluster.get("leader"))

        return wait_for(find, "a leader")


class Proxy(socketserver.ThreadingTCPServer):
    """Stands before a server, and swallows the messages for which `swallows(number)` is true."""

    daemon_threads = True

    def __init__(self, server, swallows):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.swallows = server, swallows
        self.url = f"nats://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        def pass_answers():
            with contextlib.suppress(OSError):
                while data := peer.recv(65536):
                    request.sendall(data)

        peer = socket.create_connection(("127.0.0.1", self.target.port))
        with peer, request.makefile("rb") as lines, contextlib.suppress(OSError):
            threading.Thread(target=pass_answers, daemon=True).start()
            for line in lines:
                is_message = line.startswith((b"PUB", b"HPUB"))
                body = lines.read(int(line.split()[-1]) + 2) if is_message else b""
                number = re.search(rb"Etwd-Number: (\d+)", body)
                if not (number and self.swallows(int(number[1]))):
                    peer.sendall(line + body)


class Key:
    """An nkey. `kind` is O for an operator, A for an account or U for a user."""

    def __init__(self, kind):
        number = ord(kind) - ord("A")
        secret = os.urandom(32)
        self.key = Ed25519PrivateKey.from_private_bytes(secret)
        public = self.key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        self.public = self._encode(bytes([number << 3]) + public)
        self.seed = self._encode(bytes([18 << 3 | number >> 2, (number & 3) << 6]) + secret)

    @staticmethod
    def _encode(raw):
        checked = raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")
        return base64.b32encode(checked).decode().rstrip("=")

    def issue(self, subject, kind, **claims):
        """A JWT about another key."""

        def encode(raw):
            return base64.urlsafe_b64encode(raw).decode().rstrip("=")

        nats = {"type": kind, "version": 2, **claims}
        body = {"jti": "1", "iat": 1, "iss": self.public, "sub": subject.public, "nats": nats}
        parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
        signed = ".".join(encode(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{encode(self.key.sign(signed.encode()))}"


def certificates(folder, names, more="", new=NEW_ECDSA):
    """Writes ca.pem, cert.pem and key.pem, and returns the configuration of a server with them."""
    run(*new.split(), "-subj", "/CN=test", "-keyout", "ca.key", "-out", "ca.pem", cwd=folder)
    leaf = f"-CA ca.pem -CAkey ca.key -subj /CN=leaf -addext subjectAltName={names}".split()
    run(*new.split(), *leaf, "-keyout", "key.pem", "-out", "cert.pem", cwd=folder)
    files = ", ".join(f'{kind}_file: "{folder}/{kind}.pem"' for kind in ("cert", "key", "ca"))
    return f"tls {{{files}, timeout: 60\n{more}}}"
