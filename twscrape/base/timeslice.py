"""Shares the reactor by time: synchronous work runs for a few milliseconds, then queues for the next turn."""

import logging
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from twscrape.base.protocols import Reactor

logger = logging.getLogger("twscrape.core.engine")

SECONDS = 0.008


class TimeSlice:
    """Owns the deadline of the reactor's current turn, and the work that waits for the next."""

    def __init__(self, reactor: Reactor) -> None:
        self._reactor = reactor
        self.now: Callable[[], float] = reactor.seconds
        self._deadline = 0.0
        # Fires on the reactor's next turn, which is how a slice learns that it is over.
        self._renewal: IDelayedCall | None = None
        self._waiting: deque[tuple[Context, Callable[[], object]]] = deque()

    def is_spent(self) -> bool:
        if self._renewal is None:
            self._begin()
        return self.now() > self._deadline

    def deadline_for_task(self) -> float:
        """Work that begins within a slice may take one of its own, so that short work is never split."""
        return self.now() + SECONDS

    def call_next_turn(self, work: Callable[[], object]) -> None:
        self._waiting.append((copy_context(), work))
        if self._renewal is None:
            self._begin()

    def next_turn(self) -> Deferred[None]:
        turn: Deferred[None] = Deferred()
        self.call_next_turn(lambda: turn.callback(None))
        return turn

    def close(self) -> None:
        if self._renewal is not None and not self._waiting:
            self._renewal.cancel()
            self._renewal = None

    def _begin(self) -> None:
        self._deadline = self.now() + SECONDS
        self._renewal = self._reactor.callLater(0, self._renew)

    def _renew(self) -> None:
        self._renewal = None
        if not self._waiting:
            return
        self._begin()
        for _ in range(len(self._waiting)):
            context, work = self._waiting.popleft()
            try:
                context.run(work)
            except BaseException:
                logger.exception("Engine bug in %r", work)
            if self.now() > self._deadline:
                break
