"""Blocking calls to a crawl's script in Redis, each sent again until it is answered or its time is up."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from twscrape.base.extras import how_to_install
from twscrape.base.settings import Settings
from twscrape.base.text import hide_password
from twscrape.exceptions import ConfigurationError

try:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ImportError:
    raise ConfigurationError(f"--workers and FRONTIER_URL need the Redis client: {how_to_install('redis')}") from None

logger = logging.getLogger("twscrape.core.scheduler")

_SOURCE = Path(__file__).with_name("frontier.lua")
_MIN_LEASE = 0.5
_SOCKET_TIMEOUT = 10
_MAX_PAUSE = 1.0
_REMINDER_SECONDS = 30
# What a server says when it is up but cannot take writes for now. The client strips the codes that it has a class for.
_PASSING_CODES = ("BUSY", "MISCONF", "NOREPLICAS", "MASTERDOWN", "READONLY", "OOM ")
_PASSING_ERRORS = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.exceptions.MasterDownError,
    redis.exceptions.OutOfMemoryError,
)

Words = Sequence[object]
Message = dict[str, Any]


class RedisFault(Exception):
    """Waiting will not help, or has not."""


class Script:
    """``deadline`` is always the name of the setting that limits a wait."""

    def __init__(self, url: str, crawl_name: str, settings: Settings) -> None:
        self.lease = lease = settings.getfloat("FRONTIER_LEASE")
        if not _MIN_LEASE <= lease <= 86_400:
            raise ConfigurationError(f"FRONTIER_LEASE must be from {_MIN_LEASE} seconds to a day, not {lease}")
        self._deadlines = {
            name: settings.getfloat(name) for name in ("FRONTIER_CONNECT_TIMEOUT", "FRONTIER_OUTAGE_TIMEOUT")
        }
        self.place = hide_password(url.partition("?")[0])
        self._client = connect(url, min(lease, _SOCKET_TIMEOUT))
        self._script = self._client.register_script(_SOURCE.read_text("utf-8"))
        self._prefix = key_prefix(crawl_name)

    def message(self, kind: str, details: Message) -> str:
        return json.dumps({"kind": kind, "lease": self.lease, **details}, separators=(",", ":"))

    def send(self, message: str) -> Message:
        try:
            return json.loads(self._script(keys=[self._prefix], args=[message]))  # type: ignore[no-any-return]
        except redis.RedisError:
            # After a failover the same address leads elsewhere, but only for a new connection.
            self._client.connection_pool.disconnect()
            raise

    def insist(self, message: str, deadline: str | None, is_unwanted: Callable[[], bool]) -> Message:
        """Without a deadline it tries once. Raises RedisFault."""
        patience = self._deadlines[deadline] if deadline else 0
        began, pause, reminders = time.monotonic(), 0.05, 0
        while True:
            try:
                answer = self.send(message)
            except redis.RedisError as error:
                waited, problem = time.monotonic() - began, f"Redis at {self.place}: {_cause(error)}"
                if not _will_pass(error) or is_unwanted():
                    raise RedisFault(problem) from None
                if not waited < patience:
                    raise RedisFault(f"{problem}; gave up after {patience:g} s ({deadline})") from None
                if waited >= reminders * _REMINDER_SECONDS:
                    reminders += 1
                    logger.warning("Waiting for %s. Giving up in %.0f s", problem, patience - waited)
                time.sleep(pause)
                pause = min(2 * pause, _MAX_PAUSE, self.lease / 5)
                continue
            if reminders:
                logger.warning("Redis is back after %.1f s", time.monotonic() - began)
            return answer

    def close(self) -> None:
        self._client.close()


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


def _cause(error: Exception) -> str:
    """Without the script's hash and line, which Redis adds."""
    return str(error).partition(" script: ")[0].rstrip(".")


def _will_pass(error: Exception) -> bool:
    if isinstance(error, redis.AuthenticationError) or "CERTIFICATE_VERIFY_FAILED" in str(error):
        return False
    return isinstance(error, _PASSING_ERRORS) or any(code in str(error) for code in _PASSING_CODES)
