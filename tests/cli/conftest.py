import json
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest

from twscrape.demo.shop import Shop


class Folder:
    """A working folder, in which ``run`` runs twscrape as a process."""

    def __init__(self, forkserver, path, streams):
        self.path, self._forkserver, self._streams = path, forkserver, streams

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        # Python takes a module of the same size, rewritten within the second, for unchanged.
        for cached in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
            cached.unlink()

    def read(self, name):
        return (self.path / name).read_text()

    def run(self, *args, cwd=".", env=None, input=""):
        streams = [self._streams / name for name in ("stdin", "stdout", "stderr")]
        for path, text in zip(streams, (input, "", ""), strict=True):
            path.write_text(text)
        job = {"args": [str(arg) for arg in args], "cwd": self.path / cwd, "env": env or {}, "streams": streams}
        print(json.dumps(job, default=str), file=self._forkserver.stdin, flush=True)
        status = int(self._forkserver.stdout.readline())
        return subprocess.CompletedProcess(args, status, streams[1].read_text(), streams[2].read_text())


@pytest.fixture(scope="session")
def forkserver():
    command = [sys.executable, Path(__file__).with_name("forkserver.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server


@pytest.fixture
def folder(forkserver, tmp_path, tmp_path_factory):
    return Folder(forkserver, tmp_path, tmp_path_factory.mktemp("streams"))


@pytest.fixture
def project(folder):
    """A bare project: its spiders go in ``proj/spiders.py``."""
    folder.write("scrapy.cfg", "[settings]\ndefault = proj.settings\n")
    folder.write("proj/__init__.py", "")
    folder.write("proj/settings.py", "BOT_NAME = 'proj'\nSPIDER_MODULES = ['proj.spiders']\nLOG_LEVEL = 'WARNING'\n")
    folder.write("proj/spiders.py", "")
    return folder


@pytest.fixture
def shop():
    with Shop() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
