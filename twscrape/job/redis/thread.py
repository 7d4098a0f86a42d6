"""The connection to Redis, in a thread of its own.

Calls go one at a time. Between calls the thread renews the worker's leases, so a reactor that is held up by a slow
callback loses none.
"""

import logging
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from twisted.internet.defer import Deferred, fail
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from twscrape.base.protocols import Reactor
from twscrape.base.timers import stop_timer
from twscrape.job.redis.script import Message, RedisFault, Script, redis

logger = logging.getLogger("twscrape.core.scheduler")

_PATIENCE_WHEN_STOPPING = 5

Call = tuple[str, str | None, Deferred[Message]]


class RedisThread:
    def __init__(self, script: Script, stall_timeout: float, reactor: Reactor) -> None:
        self.place = script.place
        #: Added to every message.
        self.identity: Message = {}
        self._script = script
        self._stall_timeout = stall_timeout
        self._reactor = reactor
        self._calls: SimpleQueue[Call | None] = SimpleQueue()
        # When each call was made. The thread that takes one out is the one to answer it.
        self._unanswered: dict[Deferred[Message], float] = {}
        self._impatience = LoopingCall(self._abandon_overdue)
        self._impatience.clock = reactor
        self._is_closed = False
        threading.Thread(target=self._work, name="twscrape redis", daemon=True).start()

    def call(self, kind: str, deadline: str | None = "FRONTIER_OUTAGE_TIMEOUT", **details: object) -> Deferred[Message]:
        """Fires with the script's answer, or fails with RedisFault."""
        if self._is_closed:
            return fail(self._stopped())
        answer: Deferred[Message] = Deferred()
        self._unanswered[answer] = time.monotonic()
        self._calls.put((self._script.message(kind, self.identity | details), deadline, answer))
        return answer

    def hurry(self) -> None:
        """Cuts every wait short. The reactor sees to it, since the thread may be held up by a server that hangs."""
        if not (self._is_closed or self._impatience.running):
            self._impatience.start(_PATIENCE_WHEN_STOPPING / 20, now=False)

    def close(self) -> None:
        self._is_closed = True
        self._calls.put(None)
        stop_timer(self._impatience)

    def _abandon_overdue(self) -> None:
        calls = self._unanswered.copy()
        if any(time.monotonic() - made > _PATIENCE_WHEN_STOPPING for made in calls.values()):
            self.close()
            for answer in calls:
                if self._unanswered.pop(answer, None) is not None:
                    answer.errback(self._stopped())

    def _stopped(self) -> RedisFault:
        return RedisFault(f"The crawl was stopped while waiting for Redis at {self.place}")

    def _work(self) -> None:
        while call := self._next_call():
            message, deadline, answer = call
            try:
                outcome: Message | Failure = self._script.insist(message, deadline, lambda: self._is_closed)
            except RedisFault as fault:
                outcome = Failure(fault)
            except Exception as error:
                outcome = Failure(RedisFault(f"Redis at {self.place}: {error}"))
            if self._unanswered.pop(answer, None) is not None:
                self._reactor.callFromThread(answer.callback, outcome)
        self._script.close()

    def _next_call(self) -> Call | None:
        """A reactor that turns makes several calls a second."""
        began = time.monotonic()
        while time.monotonic() - began < self._stall_timeout:
            with suppress(Empty):
                return self._calls.get(timeout=self._script.lease / 5)
            with suppress(redis.RedisError):
                self._script.send(self._script.message("beat", self.identity))
        message = "This worker has stood still for %g s (FRONTIER_STALL_TIMEOUT), so its requests go to the others"
        logger.error(message, self._stall_timeout)
        return self._calls.get()
