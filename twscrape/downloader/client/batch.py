"""Groups the work of one reactor turn by kind: all the reads, then all the callbacks, then all the writes.

Taking each page through all three in a row costs a quarter more CPU, because the system calls between
one page and the next empty the processor's caches.
"""

from collections.abc import Callable

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from twscrape.base.protocols import Reactor
from twscrape.http import Response

# Slow callbacks must not keep the network idle.
_MAX_SECONDS_UNSENT = 0.003


class Batch:
    """Holds the responses and requests that wait for the end of this reactor turn."""

    def __init__(self, reactor: Reactor) -> None:
        self._reactor = reactor
        self._finished: list[tuple[Deferred[Response], Response]] = []
        self._unsent: list[Callable[[], None]] = []
        self._send_by = 0.0
        self._call: IDelayedCall | None = None

    def deliver(self, outcome: Deferred[Response], response: Response, alone: bool) -> None:
        """``alone`` says that no other download is under way, so there is nothing to wait for."""
        if self._call is None:
            if alone:
                outcome.callback(response)
                return
            self._call = self._reactor.callLater(0, self.flush)
        self._finished.append((outcome, response))

    def send(self, start: Callable[[], None], now: float, alone: bool) -> None:
        if self._call is None:
            if alone:
                start()
                return
            self._call = self._reactor.callLater(0, self.flush)
        if not self._unsent:
            self._send_by = now + _MAX_SECONDS_UNSENT
        self._unsent.append(start)
        if now > self._send_by:
            self._send_all()

    def flush(self) -> None:
        finished, self._finished = self._finished, []
        finished.reverse()
        while finished:
            # Each is let go before the next, whose tree then reuses memory that is still in the processor's cache.
            outcome, response = finished.pop()
            # It may have been cancelled meanwhile.
            if not outcome.called:
                outcome.callback(response)
        if self._call is not None and self._call.active():
            self._call.cancel()
        self._call = None
        self._send_all()

    def _send_all(self) -> None:
        unsent, self._unsent = self._unsent, []
        for start in unsent:
            start()
