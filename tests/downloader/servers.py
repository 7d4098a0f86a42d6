"""Real servers and proxies, on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support import require


@contextmanager
def running(port, name, *arguments):
    """The program, once it listens on that port."""
    program = require(shutil.which(name) or shutil.which(name, path="/usr/sbin"), name)
    with subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.DEVNULL) as process:
        try:
            while not _is_listening(port):
                assert process.poll() is None
                time.sleep(0.01)
            yield
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))
