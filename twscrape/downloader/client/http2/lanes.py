"""Gives the transfers of each route one connection to share, or leaves them to HTTP/1.1."""

from collections import OrderedDict
from dataclasses import dataclass, field, replace

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.downloader.client.client import Client
from twscrape.downloader.client.connection import Connection
from twscrape.downloader.client.http1 import Http1
from twscrape.downloader.client.http2.session import Http2Session
from twscrape.downloader.client.http2.stream import PROTOCOL, Http2Stream
from twscrape.downloader.client.route import Route
from twscrape.downloader.client.transfer import Carrier, Transfer

_OFFERED = (PROTOCOL.encode(), b"http/1.1")
_MAX_REMEMBERED = 10_000


@dataclass
class _Lane:
    """A route that has work. At most one of ``session`` and ``dialing`` is set."""

    is_shared: bool
    waiting: OrderedDict[Http2Stream, None] = field(default_factory=OrderedDict)
    session: Http2Session | None = None
    dialing: Deferred[Connection] | None = None
    # A dial has no timeout but this stream's. Without one, the retries would join a hung dial for ever.
    dialed_for: Http2Stream | None = None


class Lanes:
    """Owns the streams that wait for a connection, or for room on it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lanes: dict[Route, _Lane] = {}
        self._http1_routes: set[Route] = set()
        self._cut_urls: set[str] = set()

    def carrier_for(self, transfer: Transfer) -> Carrier:
        if not transfer.route.site.tls or transfer.route in self._http1_routes:
            return Http1(transfer)
        is_alone = transfer.request.url in self._cut_urls
        if is_alone:
            self._cut_urls.remove(transfer.request.url)
            transfer.route = replace(transfer.route)  # An equal route is another lane.
        return Http2Stream(self, transfer, is_alone)

    def retry_alone(self, transfer: Transfer) -> None:
        """A server may end the connection over one request, whose retries would cut the same neighbours again."""
        if len(self._cut_urls) >= _MAX_REMEMBERED:
            self._cut_urls.clear()
        self._cut_urls.add(transfer.request.url)

    def queue(self, stream: Http2Stream, first: bool = False) -> None:
        route = stream.transfer.route
        lane = self._lanes.get(route) or self._lanes.setdefault(route, _Lane(is_shared=not stream.is_alone))
        lane.waiting[stream] = None
        lane.waiting.move_to_end(stream, last=not first)
        self._advance(route)

    def withdraw(self, stream: Http2Stream, has_timed_out: bool) -> None:
        """The stream has failed without a connection."""
        lane = self._lanes.get(stream.transfer.route)
        if lane is None or stream not in lane.waiting:
            return
        del lane.waiting[stream]
        if lane.dialing is not None and lane.dialed_for is stream:
            dialing, lane.dialing = lane.dialing, None
            dialing.cancel()
        if lane.session is not None and has_timed_out:
            lane.session.retire()
        self._advance(stream.transfer.route)

    def fall_back(self, transfer: Transfer, connection: Connection | None = None) -> None:
        """Sends this transfer, and the route's later ones, over HTTP/1.1."""
        if len(self._http1_routes) >= _MAX_REMEMBERED:
            self._http1_routes.clear()
        self._http1_routes.add(transfer.route)
        try:
            carrier = transfer.carrier = Http1(transfer)
            if connection is None:
                carrier.start()
            else:
                carrier.send(connection)
        except Exception:
            transfer.fail(Failure())

    def _advance(self, route: Route) -> None:
        """Called after every change, and calls no code of the user's unless a dial fails at once."""
        lane = self._lanes.get(route)
        if lane is None or lane.dialing is not None:
            return
        if lane.session is None or lane.session.is_retired:
            lane.session = self._idle_session(route) if lane.waiting else None
        session = lane.session
        while lane.waiting and session is not None and session.has_room():
            session.open(lane.waiting.popitem(last=False)[0])
        if lane.waiting and session is None:
            self._dial(route, lane)
        elif not lane.waiting and (session is None or session.is_idle):
            del self._lanes[route]
            if session is not None:
                self._rest(session, lane)

    def _idle_session(self, route: Route) -> Http2Session | None:
        connection = self._client.pool.take((route, PROTOCOL), self._client.now(), may_repeat=False)
        return connection.listener if connection and isinstance(connection.listener, Http2Session) else None

    def _rest(self, session: Http2Session, lane: _Lane) -> None:
        client = self._client
        if lane.is_shared and session.connection.reusable and not client.dialer.descriptors.is_short():
            client.pool.put(session.connection, client.now(), session)
        else:
            session.retire()

    def _review(self, session: Http2Session) -> None:
        if session.is_retired:
            self._client.pool.forget(session.connection)
        self._advance(session.connection.route)

    def _dial(self, route: Route, lane: _Lane) -> None:
        lane.dialed_for = next(iter(lane.waiting))
        dialing = lane.dialing = self._client.dialer.dial(route, _OFFERED)
        dialing.addCallbacks(self._connected, self._not_connected, (lane,), errbackArgs=(route, dialing))

    def _connected(self, connection: Connection, lane: _Lane) -> None:
        lane.dialing = None
        first, _ = lane.waiting.popitem(last=False)
        if connection.application_protocol == PROTOCOL.encode():
            connection.pool_key = (connection.route, PROTOCOL)
            lane.session = Http2Session(connection, self._review)
            # Before the server is heard, so that a server which dismisses every connection uses up someone's tries.
            lane.session.open(first)
            lane.session.received(connection, connection.early_data)
            return
        del self._lanes[connection.route]
        self.fall_back(first.transfer, connection)
        for stream in lane.waiting:
            if stream.transfer.carrier is stream:
                self.fall_back(stream.transfer)

    def _not_connected(self, failure: Failure, route: Route, dialing: Deferred[Connection]) -> None:
        lane = self._lanes.get(route)
        if lane is not None and lane.dialing is dialing:  # Otherwise it was cancelled.
            del self._lanes[route]
            for stream in lane.waiting:
                stream.transfer.fail(failure)
