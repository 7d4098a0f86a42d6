"""The connection to Redis, in a thread of its own.

Calls go one at a time, and each is sent again until it is answered. Between calls the thread renews the
worker's leases, so a reactor that is held up by a slow callback loses none.
"""

import json
import logging
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import urlsplit

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.protocols import Reactor
from twscrape.base.text import hide_password
from twscrape.exceptions import ConfigurationError

try:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ImportError:
    raise ConfigurationError("--workers and FRONTIER_URL need the Redis client: pip install redis") from None

logger = logging.getLogger("twscrape.core.scheduler")

_SCRIPT = Path(__file__).with_name("frontier.lua")
_SOCKET_TIMEOUT = 10
_MAX_PAUSE = 1.0
_REMINDER_SECONDS = 30
# What a server says when it is up but cannot take writes for now.
_PASSING_REFUSALS = ("BUSY", "MISCONF", "NOREPLICAS", "MASTERDOWN", "maxmemory", "read only")

Words = Sequence[object]
Message = dict[str, Any]


class RedisFault(Exception):
    """Waiting will not help."""


class RedisThread:
    def __init__(self, url: str, crawl_name: str, lease: float, reactor: Reactor) -> None:
        self.place = hide_password(url.partition("?")[0])
        #: Added to every message.
        self.identity: Message = {}
        self._client = connect(url, min(lease, _SOCKET_TIMEOUT))
        self._script = self._client.register_script(_SCRIPT.read_text("utf-8"))
        self._prefix = key_prefix(crawl_name)
        self._lease = lease
        self._reactor = reactor
        self._calls: SimpleQueue[tuple[str, float, Deferred[Message]] | None] = SimpleQueue()
        self._is_closed = threading.Event()
        threading.Thread(target=self._work, name="twscrape redis", daemon=True).start()

    def call(self, kind: str, patience: float = math.inf, **details: object) -> Deferred[Message]:
        """Fires with the script's answer, or fails with RedisFault."""
        answer: Deferred[Message] = Deferred()
        self._calls.put((self._message(kind, details), patience, answer))
        return answer

    def close(self) -> None:
        self._is_closed.set()
        self._calls.put(None)

    def _message(self, kind: str, details: Message) -> str:
        return json.dumps({"kind": kind, "lease": self._lease, **self.identity, **details}, separators=(",", ":"))

    def _work(self) -> None:
        while call := self._next_call():
            message, patience, answer = call
            try:
                outcome: Message | Failure = self._insist(message, patience)
            except Exception as error:
                outcome = Failure(RedisFault(f"Redis at {self.place}: {error}"))
            self._reactor.callFromThread(answer.callback, outcome)
        self._client.close()

    def _next_call(self) -> tuple[str, float, Deferred[Message]] | None:
        while True:
            with suppress(Empty):
                return self._calls.get(timeout=self._lease / 5)
            with suppress(redis.RedisError):
                self._send(self._message("beat", {}))

    def _insist(self, message: str, patience: float) -> Message:
        began, pause, reminders = time.monotonic(), 0.05, 0
        while True:
            try:
                answer = self._send(message)
            except redis.RedisError as error:
                waited = time.monotonic() - began
                if not _will_pass(error) or waited >= patience or self._is_closed.wait(pause):
                    raise
                if waited >= reminders * _REMINDER_SECONDS:
                    reminders += 1
                    logger.warning("Waiting for Redis at %s: %s", self.place, error)
                pause = min(2 * pause, _MAX_PAUSE, self._lease / 5)
                continue
            if reminders:
                logger.warning("Redis is back after %.1f s", time.monotonic() - began)
            return answer

    def _send(self, message: str) -> Message:
        return json.loads(self._script(keys=[self._prefix], args=[message]))  # type: ignore[no-any-return]


def key_prefix(crawl_name: str) -> str:
    return f"twscrape:{{{crawl_name}}}:"


def connect(url: str, timeout: float) -> redis.Redis:
    try:
        # The client would read redis://:1234/word@host as port 1234 of this machine.
        if url.count("@") != urlsplit(url).netloc.count("@"):
            raise ValueError
        client = redis.Redis.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=timeout, retry=Retry(NoBackoff(), 0)
        )
        pool = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)  # Refuses an unknown option, and opens nothing.
        return client
    except (TypeError, ValueError):
        # The client's own message may quote a part of the password.
        form = "redis://[:password@]host[:port][/number], or the same with rediss://"
        escapes = "in a password or option write / ? # @ as %2F %3F %23 %40"
        raise ConfigurationError(f"FRONTIER_URL must be {form}; {escapes}") from None


def _will_pass(error: Exception) -> bool:
    if isinstance(error, redis.AuthenticationError) or "CERTIFICATE_VERIFY_FAILED" in str(error):
        return False
    is_unreachable = isinstance(error, (redis.ConnectionError, redis.TimeoutError))
    return is_unreachable or any(refusal in str(error) for refusal in _PASSING_REFUSALS)
