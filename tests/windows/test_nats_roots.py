"""Without --tls-ca, etwctl.exe leaves it to Windows to build and judge the server's chain."""

from support.forwarding import nats  # noqa: F401
from support.harness import run
from support.nats import NEW_RSA, certificates
from support.wine import in_store

# ruff: noqa: F811

ACCEPTED = "no stream takes the subject"  # which is learnt only after the login


def issue(folder, name, issuer, *extensions):
    files = f"-CA {issuer}.pem -CAkey {issuer}.key -keyout {name}.key -out {name}.pem"
    options = [word for extension in extensions for word in ("-addext", extension)]
    run(*NEW_RSA.split(), *files.split(), "-subj", f"/CN={name}", *options, cwd=folder)
    return (folder / f"{name}.pem").read_text()


def test_windows_completes_and_judges_the_chain(wine, nats, folder):
    server = nats(certificates(folder, "IP:127.0.0.1", new=NEW_RSA))
    middle = issue(folder, "middle", "ca", "keyUsage=keyCertSign")

    def verdict(*extensions, name="IP:127.0.0.1", chain=""):
        own = ("basicConstraints=CA:false", f"subjectAltName={name}", *extensions)
        (folder / "cert.pem").write_text(issue(folder, "leaf", "middle", *own) + chain)
        (folder / "leaf.key").replace(folder / "key.pem")
        server.kill()
        server.start()
        return wine.ctl("tail", "etwd.>", "--nats", server.url, status=1).stderr

    assert "name its authority with --tls-ca" in verdict(chain=middle)
    with in_store(wine, "Root", (folder / "ca.pem").read_text()):
        assert ACCEPTED in verdict(chain=middle)
        assert "does not match" in verdict(name="DNS:other.example", chain=middle)
        assert "certificate is refused" in verdict("extendedKeyUsage=clientAuth", chain=middle)
        assert "certificate is refused" in verdict()
        # Like a root that is fetched on demand, it is neither sent nor among the stored roots.
        with in_store(wine, "CA", middle):
            assert ACCEPTED in verdict()
