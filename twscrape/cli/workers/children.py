"""The processes that a supervisor starts: workers, and perhaps a Redis of their own."""

import ctypes
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from twscrape.cli.mistakes import CommandError
from twscrape.cli.running import PULSE_VARIABLE
from twscrape.cli.workers.pulse import PulseListener
from twscrape.job.in_hand import InHandFile

logger = logging.getLogger("twscrape.crawler")

_MAX_RESTARTS = 5
_EXIT_SECONDS = 5
_PR_SET_PDEATHSIG = 1

#: The descriptors for standard output and standard error. None is the supervisor's own.
Streams = tuple[int | None, int | None]


class Child:
    def __init__(self, name: str, command: list[str], streams: Streams = (None, None)) -> None:
        self.name = name
        self._streams = streams
        self._command = command
        self._restarts = 0
        self.process = self._start()

    def keep_running(self) -> bool:
        """Restarts it if it has crashed. One that has said why it ended would only do so again."""
        if self.process.poll() is not None and self._has_crashed() and self._restarts < _MAX_RESTARTS:
            self._restarts += 1
            self.process = self._start()
            logger.warning("%s was killed, and starts again as process %d", self.name, self.process.pid)
        return self.process.returncode is None

    def end(self, number: int) -> None:
        for each in (number, signal.SIGKILL):
            self.process.send_signal(each)
            try:
                self.process.wait(_EXIT_SECONDS)
                return
            except subprocess.TimeoutExpired:
                logger.warning("%s has not obeyed %s in %d s", self.name, signal.Signals(each).name, _EXIT_SECONDS)

    def _has_crashed(self) -> bool:
        return self.process.returncode < 0

    def _start(self) -> "subprocess.Popen[bytes]":
        return self._spawn()

    def _spawn(self, pipes: Sequence[int] = (), **variables: str) -> "subprocess.Popen[bytes]":
        # In a session of its own, so that a Ctrl-C reaches it only through the supervisor, and so only once.
        return subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=self._streams[0],
            stderr=self._streams[1],
            pass_fds=pipes,
            env=os.environ | variables,
            start_new_session=True,
            preexec_fn=_die_with_parent if sys.platform == "linux" else None,
        )


class Worker(Child):
    def __init__(self, name: str, command: list[str], folder: Path, lease: float, streams: Streams) -> None:
        self._folder = folder
        self._lease = lease
        self._pulse: PulseListener
        super().__init__(name, command, streams)

    def kill_if_frozen(self) -> None:
        """Were it to wake, it would write items that the others have written since."""
        if self.process.poll() is None and self._pulse.is_frozen():
            logger.error("%s has given no sign of life for %.0f s, and is killed", self.name, self._pulse.silence)
            self._pulse.silence = 0
            self.process.kill()

    def _has_crashed(self) -> bool:
        """Also by a library that calls ``exit()`` in the middle of a page."""
        return super()._has_crashed() or bool(InHandFile.in_folder(self._folder).strikes())

    def _start(self) -> "subprocess.Popen[bytes]":
        if self._restarts:
            self._pulse.close()
        self._pulse = PulseListener(self._lease)
        return self._spawn([self._pulse.workers_end], **{PULSE_VARIABLE: str(self._pulse.workers_end)})


class PrivateRedis(Child):
    """Listens on a socket that only this user can reach, and keeps its data in ``folder``."""

    def __init__(self, folder: Path) -> None:
        program = find_redis()
        folder.mkdir(exist_ok=True)
        self.log = folder / "log"
        # Not in the folder or in TMPDIR, because the path of a socket has to be short.
        self._sockets = tempfile.mkdtemp(prefix="twscrape-", dir="/tmp")
        self._socket = socket = Path(self._sockets, "redis")
        self.url = f"unix://{socket}"
        options = {"port": 0, "unixsocket": socket, "dir": folder, "logfile": self.log, "save": "", "appendonly": "yes"}
        super().__init__("Redis", [program, *(word for name, v in options.items() for word in (f"--{name}", str(v)))])

    def is_listening(self) -> bool:
        return self._socket.exists()

    def last_words(self) -> str:
        return "".join(self.log.read_text(errors="replace").splitlines()[-1:]) if self.log.exists() else ""

    def end(self, number: int = signal.SIGTERM) -> None:
        super().end(number)
        shutil.rmtree(self._sockets, ignore_errors=True)


def find_redis() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise CommandError(
            "--workers needs Redis or Valkey. Install one (apt install redis-server, or brew install redis), "
            "or name a running one with -s FRONTIER_URL=redis://host"
        )
    return program


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
