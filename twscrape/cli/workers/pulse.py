"""How a supervisor tells that a worker is frozen: a living one keeps touching its folder.

Its lease in Redis would not do, since that also runs out when it is Redis that has the trouble.
"""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from twisted.internet.task import LoopingCall

from twscrape.base.protocols import Reactor

_INTERVAL = 0.25
# Some file systems keep time in whole seconds.
_MIN_SILENCE = 2
_STARTING_SECONDS = 60


class Pulse:
    """A worker's side. It goes on through a slow callback, until the reactor has stood still for too long."""

    def __init__(self, folder: Path, stall_timeout: float, reactor: Reactor) -> None:
        self._folder = folder
        self._stall_timeout = stall_timeout
        self._stalled = 0.0
        turns = LoopingCall(setattr, self, "_stalled", 0.0)
        turns.clock = reactor
        turns.start(_INTERVAL)
        threading.Thread(target=self._beat, name="twscrape pulse", daemon=True).start()

    def _beat(self) -> None:
        while True:
            if self._stalled < self._stall_timeout:
                with suppress(OSError):
                    os.utime(self._folder)
            time.sleep(_INTERVAL)
            self._stalled += _INTERVAL


class Listener:
    """The supervisor's side, for one process."""

    def __init__(self, folder: Path, lease: float) -> None:
        self._folder = folder
        self._lease = max(lease, _MIN_SILENCE)
        self._touched = self._last_touch()
        self._looked = time.monotonic()
        self._patience = max(lease, _STARTING_SECONDS)
        self.silence = 0.0

    def is_frozen(self) -> bool:
        earlier, self._looked = self._looked, time.monotonic()
        # A long gap is the supervisor's own, as when the whole machine has slept.
        self.silence += min(self._looked - earlier, _MIN_SILENCE / 2)
        if (touched := self._last_touch()) != self._touched:
            self._touched, self.silence, self._patience = touched, 0, self._lease
        return self.silence > self._patience

    def _last_touch(self) -> int | None:
        try:
            return self._folder.stat().st_mtime_ns
        except OSError:
            return None
