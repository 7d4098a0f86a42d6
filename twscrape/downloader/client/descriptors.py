"""Keeps connections within the process's limit of open files, with some left over for feeds, jobs and DNS."""

import logging
import os
import sys
from collections import deque
from collections.abc import Callable

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IDelayedCall

from twscrape.base.protocols import Reactor

logger = logging.getLogger("twscrape.core.downloader.handlers.http11")

_MAX_RESERVE = 128
_POLL_SECONDS = 0.02


def socket_budget() -> int:
    """Sockets get the descriptors below this number."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit - min(limit // 4, _MAX_RESERVE)


class DescriptorQueue:
    """Owns the connections that wait for a descriptor, in the order in which they asked."""

    def __init__(self, reactor: Reactor, has_sockets: Callable[[], bool], close_idle: Callable[[], None]) -> None:
        self._reactor = reactor
        self._has_sockets = has_sockets
        self._close_idle = close_idle
        self._waiting: deque[Deferred[None]] = deque()
        self._timer: IDelayedCall | None = None
        self._has_warned = False

    def turn(self) -> Deferred[None]:
        """Fires when a socket may be opened at once."""
        if not self._waiting and self._has_spare():
            return succeed(None)
        if not self._has_warned:
            self._has_warned = True
            logger.warning("Too many files are open, so connections wait for their turn. `ulimit -n` raises the limit")
        self._waiting.append(turn := Deferred[None](self._withdraw))
        self._poll_soon()
        return turn

    def is_short(self) -> bool:
        return bool(self._waiting)

    def _has_spare(self) -> bool:
        # A new descriptor is always the lowest free one, so this also counts what others have open.
        try:
            lowest = os.open(os.devnull, os.O_RDONLY)
        except OSError:
            return False
        os.close(lowest)
        return lowest < socket_budget() or not self._has_sockets()

    def _poll_soon(self) -> None:
        if self._waiting and self._timer is None:
            self._close_idle()
            self._timer = self._reactor.callLater(_POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        self._timer = None
        while self._waiting and self._has_spare():
            self._waiting.popleft().callback(None)
        self._poll_soon()

    def _withdraw(self, turn: Deferred[None]) -> None:
        self._waiting.remove(turn)
        if not self._waiting and self._timer is not None:
            self._timer.cancel()
            self._timer = None
