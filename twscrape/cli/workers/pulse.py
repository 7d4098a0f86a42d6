"""How a supervisor tells that a worker is frozen: a living one keeps writing to a pipe.

Its lease in Redis would not do, since that also runs out when it is Redis that has the trouble.
"""

import math
import os
import threading
import time
from contextlib import suppress
from functools import cache

from twisted.internet.task import LoopingCall

from twscrape import signals
from twscrape.base.protocols import Crawler
from twscrape.cli.running import PULSE_VARIABLE

_INTERVAL = 0.25
_MIN_SILENCE = 2
# Importing a large library can keep every thread from running.
_LOADING_SECONDS = 60
_LOADING, _RUNNING = b".", b"+"


class Pulse:
    """A worker's side. It goes on through a slow callback, until the reactor has stood still for too long."""

    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._sign = _LOADING
        self._stall_timeout = math.inf
        self._stalled = 0.0
        threading.Thread(target=self._beat, name="twscrape pulse", daemon=True).start()

    def follow(self, crawler: Crawler, stall_timeout: float) -> None:
        def note_turn() -> None:
            self._stalled, self._stall_timeout, self._sign = 0.0, stall_timeout, _RUNNING

        def note_start() -> None:
            """The first callback may block, or the process freeze, before the first interval is over."""
            note_turn()
            self._write_sign()

        turns = LoopingCall(note_turn)
        turns.clock = crawler.reactor
        turns.start(_INTERVAL, now=False)
        crawler.signals.connect(note_start, signals.engine_started)

    def _beat(self) -> None:
        while True:
            if self._stalled < self._stall_timeout:
                self._write_sign()
            time.sleep(_INTERVAL)
            self._stalled += _INTERVAL

    def _write_sign(self) -> None:
        with suppress(OSError):
            os.write(self._pipe, self._sign)


@cache
def own_pulse() -> Pulse | None:
    """Starts it, if a supervisor is listening."""
    if (pipe := os.environ.pop(PULSE_VARIABLE, None)) is None:
        return None
    os.set_inheritable(int(pipe), False)
    return Pulse(int(pipe))


class PulseListener:
    """The supervisor's side, for one process. That is to inherit ``workers_end``."""

    def __init__(self, lease: float) -> None:
        self._pipe, self.workers_end = os.pipe()
        os.set_blocking(self._pipe, False)
        self._lease = max(lease, _MIN_SILENCE)
        self._looked = time.monotonic()
        self._patience = max(lease, _LOADING_SECONDS)
        self.silence = 0.0

    def is_frozen(self) -> bool:
        earlier, self._looked = self._looked, time.monotonic()
        # A long gap is the supervisor's own, as when the whole machine has slept.
        self.silence += min(self._looked - earlier, _MIN_SILENCE / 2)
        with suppress(BlockingIOError):
            signs = os.read(self._pipe, 1 << 16)
            self.silence = 0
            if _RUNNING in signs:
                self._patience = self._lease
        return self.silence > self._patience

    def close(self) -> None:
        os.close(self._pipe)
        os.close(self.workers_end)
