"""Gathers a worker's operations into exchanges with Redis, one under way at a time."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure

from twscrape.base.protocols import Reactor
from twscrape.job.redis.script import Message, Words
from twscrape.job.redis.session import RedisSession

if TYPE_CHECKING:
    from twscrape.job.redis.frontier import SharedFrontier

_MAX_OPERATIONS = 1000
_MIN_POLL = 0.01
_MAX_POLL = 0.25


class Operation(NamedTuple):
    # Asked for each time it is sent, because leases may have been lost in between.
    words: Callable[[], Words]
    # Gets the script's result, or None if the crawl has failed.
    on_result: Callable[[int | None], object] | None = None


class Outbox:
    def __init__(self, session: RedisSession, reactor: Reactor, frontier: "SharedFrontier") -> None:
        self._session = session
        self._reactor = reactor
        self._frontier = frontier
        self._unsent: deque[Operation] = deque()
        self._sent: list[Operation] | None = None
        self._timer: IDelayedCall | None = None
        self._is_soon = False
        self._poll = _MIN_POLL
        self._is_started = self._is_stopped = False

    def start(self) -> None:
        self._is_started = True
        self.soon()

    def add(self, operation: Operation) -> None:
        self._unsent.append(operation)
        if self._is_stopped:
            self.stop()
        self.soon()

    def soon(self) -> None:
        """On the reactor's next turn, by when the responses of this one have added their operations."""
        if self._is_started and not (self._is_soon or self._is_stopped) and self._sent is None:
            self._is_soon = True
            self._send_in(0)

    def stop(self) -> None:
        self._is_stopped = True
        self._cancel_timer()
        unanswered, self._sent = [*(self._sent or ()), *self._unsent], None
        self._unsent.clear()
        for operation in unanswered:
            if operation.on_result is not None:
                operation.on_result(None)

    def _cancel_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _send_in(self, seconds: float) -> None:
        self._cancel_timer()
        self._timer = self._reactor.callLater(seconds, self._send)

    def _send(self) -> None:
        self._timer, self._is_soon = None, False
        self._sent = [self._unsent.popleft() for _ in range(min(len(self._unsent), _MAX_OPERATIONS))]
        answer = self._session.exchange([operation.words() for operation in self._sent], self._frontier.wanted())
        answer.addCallback(self._on_answer).addErrback(self._on_fault)

    def _on_answer(self, answer: Message) -> Deferred[None] | None:
        if self._sent is None:
            return None
        if "fault" in answer:
            self._unsent.extendleft(reversed([*self._frontier.lose_leases(answer.get("number")), *self._sent]))
            self._sent = []
            return self._session.rejoin().addCallback(self._go_on)
        self._frontier.take_answer(answer)
        sent, self._sent = self._sent, []
        for operation, result in zip(sent, answer["results"], strict=True):
            if operation.on_result is not None:
                operation.on_result(result)
        self._poll = _MIN_POLL if sent or answer["leases"] else min(2 * self._poll, _MAX_POLL)
        self._go_on(answer)
        return None

    def _go_on(self, answer: Message) -> None:
        self._sent = None
        if self._unsent:
            self.soon()
        elif not self._is_stopped:
            self._send_in(max(min(self._poll, answer.get("rested_in", _MAX_POLL)), 0))
        self._frontier.after_exchange()

    def _on_fault(self, failure: Failure) -> None:
        if not self._is_stopped:
            self._frontier.fail(str(failure.value))
            self.stop()
