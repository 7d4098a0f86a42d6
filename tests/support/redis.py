import shutil
import subprocess
import tempfile
import time
from itertools import count

import pytest
import redis

from tests.support.processes import free_port, require

PASSWORD = "open-sesame"


class RedisServer:
    """A throwaway server with a password and an append-only file, so that it survives ``kill()`` and ``start()``."""

    def __init__(self, *options):
        self._program = require(shutil.which("redis-server") or shutil.which("valkey-server"), "redis-server")
        self._options = options
        self._process = None
        self._numbers = count()
        self.folder = tempfile.mkdtemp(prefix="twscrape-redis-")
        self.socket = f"{self.folder}/socket"
        self.port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True, retry=None)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.client.close()
        shutil.rmtree(self.folder)

    def start(self, *options):
        command = [self._program, "--bind", "127.0.0.1", "--port", self.port, "--dir", self.folder, "--save", ""]
        command += ["--unixsocket", self.socket, "--requirepass", PASSWORD, "--appendonly", "yes"]
        command += [*self._options, *options]
        self._process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + 60
        while not self._answers():
            assert self._process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)

    def kill(self):
        """As ``kill -9``."""
        self._process.kill()
        self._process.wait()

    def new_crawl(self):
        """The settings of a crawl that shares nothing with earlier ones."""
        return {"FRONTIER_URL": self.url, "FRONTIER_NAME": f"crawl-{next(self._numbers)}"}

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


@pytest.fixture(scope="session")
def redis_server():
    with RedisServer() as server:
        yield server
