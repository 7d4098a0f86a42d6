import gzip
import random

import pytest
import pytest_twisted
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from twisted.internet.defer import gatherResults, maybeDeferred

from tests.downloader.certificates import Identity
from tests.downloader.servers import running
from tests.downloader.wire import Wire
from tests.support import free_port, make_crawler
from twscrape.downloader import Downloader

PAGES = 60


@pytest.fixture
def serve():
    """Starts a ``Wire``."""
    wires = []

    def start(*args, **options):
        wires.append(Wire(*args, **options))
        return wires[-1]

    yield start
    pytest_twisted.blockon(gatherResults([maybeDeferred(wire.stop) for wire in wires]))


@pytest.fixture
def bare_downloader():
    """Builds a downloader that has none of the built-in middlewares."""
    built = []

    def build(spidercls=None, reactor=None, **settings):
        built.append(Downloader(make_crawler(spidercls, {"DOWNLOADER_MIDDLEWARES_BASE": {}, **settings}, reactor)))
        return built[-1]

    yield build
    pytest_twisted.blockon(gatherResults([downloader.close() for downloader in built]))


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    identity = Identity("Test authority")
    identity.path = tmp_path_factory.mktemp("authority") / "ca.pem"
    identity.path.write_bytes(identity.pem)
    return identity


@pytest.fixture
def downloader(bare_downloader, authority):
    return bare_downloader(DOWNLOAD_CA_CERTIFICATES=authority.path)


@pytest.fixture
def site_identity(authority):
    return Identity("site", ["127.0.0.1", "::1", "localhost", "*.shop.test"], authority)


@pytest.fixture(scope="session")
def tinyproxy(tmp_path_factory):
    """The ``host:port`` of an HTTP proxy that lets in me:secret."""
    port, config = free_port(), tmp_path_factory.mktemp("tinyproxy") / "tinyproxy.conf"
    config.write_text(f"Listen 127.0.0.1\nPort {port}\nBasicAuth me secret\nLogLevel Critical\n")
    with running(port, "tinyproxy", "-d", "-c", config):
        yield f"127.0.0.1:{port}"


@pytest.fixture(scope="session")
def microsocks():
    """The same for SOCKS5."""
    port = free_port()
    with running(port, "microsocks", "-i", "127.0.0.1", "-p", port, "-u", "me", "-P", "secret"):
        yield f"127.0.0.1:{port}"


@pytest.fixture(scope="session")
def served(tmp_path_factory, authority):
    """A folder for real servers, with their certificate."""
    root, identity = tmp_path_factory.mktemp("site"), Identity("site", ["127.0.0.1", "localhost"], authority)
    key = identity.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (root / "site.pem").write_bytes(identity.pem + key)
    for number in range(PAGES):
        (root / f"{number}.gz").write_bytes(gzip.compress(b"<h1>%d</h1>" % number))
    # Larger than an HTTP/2 stream's window, and twice over than the connection's.
    (root / "large").write_bytes(random.Random(1).randbytes(1 << 20) * 9)
    return root


@pytest.fixture(scope="session")
def nghttpd(served):
    port, pem = free_port(), served / "site.pem"
    options = ["--address=127.0.0.1", "--echo-upload", "--max-concurrent-streams=2", "--padding=9", "--trailer=a: b"]
    with running(port, "nghttpd", *options, "-d", served, "--push=/large=/0.gz", port, pem, pem):
        yield f"https://127.0.0.1:{port}"
