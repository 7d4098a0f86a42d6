"""Idle connections, kept for the next request on the same route."""

from twscrape.downloader.client.connection import Connection
from twscrape.downloader.client.route import Route

# Routers forget a silent connection without telling either end.
_MAX_IDLE_SECONDS = 120.0


class Pool:
    """Holds at most ``size`` connections, and closes the one that has been idle longest to make room."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._by_route: dict[Route, list[Connection]] = {}
        self._by_age: dict[Connection, None] = {}

    def take(self, route: Route, now: float) -> Connection | None:
        idle = self._by_route.get(route)
        if idle is None:
            return None
        connection = idle.pop()
        if not idle:
            del self._by_route[route]
        del self._by_age[connection]
        if now - connection.idle_since < _MAX_IDLE_SECONDS:
            return connection
        connection.close()
        return None

    def put(self, connection: Connection, now: float) -> None:
        connection.listener = self
        connection.idle_since = now
        self._by_route.setdefault(connection.route, []).append(connection)
        self._by_age[connection] = None
        if len(self._by_age) > self._size:
            self._discard(next(iter(self._by_age)))

    def close(self) -> None:
        for connection in list(self._by_age):
            self._discard(connection)

    def received(self, connection: Connection, data: bytes) -> None:
        if data:
            self._discard(connection)

    def lost(self, connection: Connection, error: BaseException | None) -> None:
        del self._by_age[connection]
        idle = self._by_route[connection.route]
        idle.remove(connection)
        if not idle:
            del self._by_route[connection.route]

    def _discard(self, connection: Connection) -> None:
        self.lost(connection, None)
        connection.close()
