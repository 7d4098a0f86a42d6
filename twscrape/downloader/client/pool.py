"""Idle connections, kept for the next request on the same route."""

from collections.abc import Hashable

from twscrape.downloader.client.connection import Connection, Listener

# Routers forget a silent connection without telling either end.
_MAX_IDLE_SECONDS = 120.0
# After this long, a kept connection may hold a stray answer that a busy reactor has yet to read.
_SECONDS_UNCHECKED = 0.01


class Pool:
    """Holds at most ``size`` connections, and closes the one that has been idle longest to make room."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_key: dict[Hashable, list[Connection]] = {}
        self._by_age: dict[Connection, None] = {}

    def take(self, key: Hashable, now: float, may_repeat: bool) -> Connection | None:
        """``may_repeat`` says that the request can be sent again if the connection turns out to be closed."""
        idle = self._by_key.get(key)
        if idle is None:
            return None
        connection = idle.pop()
        if not idle:
            del self._by_key[key]
        del self._by_age[connection]
        age = now - connection.idle_since
        if (may_repeat and age < _SECONDS_UNCHECKED) or (age < _MAX_IDLE_SECONDS and connection.is_quiet()):
            return connection
        connection.close()
        return None

    def put(self, connection: Connection, now: float, listener: Listener | None = None) -> None:
        """A ``listener`` goes on hearing the connection, and has to call ``forget`` when it is lost."""
        connection.listener = self if listener is None else listener
        connection.idle_since = now
        self._by_key.setdefault(connection.pool_key, []).append(connection)
        self._by_age[connection] = None
        if len(self._by_age) > self._size:
            self._discard(next(iter(self._by_age)))

    def forget(self, connection: Connection) -> None:
        if connection in self._by_age:
            self.lost(connection, None)

    def close(self) -> None:
        for connection in list(self._by_age):
            self._discard(connection)

    def received(self, connection: Connection, data: bytes) -> None:
        if data:
            self._discard(connection)

    def lost(self, connection: Connection, error: BaseException | None) -> None:
        del self._by_age[connection]
        idle = self._by_key[connection.pool_key]
        idle.remove(connection)
        if not idle:
            del self._by_key[connection.pool_key]

    def _discard(self, connection: Connection) -> None:
        self.lost(connection, None)
        connection.close()
