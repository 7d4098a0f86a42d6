"""Opens connections: DNS, TCP, the proxy's tunnel, TLS."""

import logging
from collections.abc import Callable, Sequence
from typing import cast

from OpenSSL import SSL
from twisted.internet import error, protocol
from twisted.internet.defer import Deferred, gatherResults
from twisted.internet.interfaces import IConnector
from twisted.internet.ssl import Certificate
from twisted.python.failure import Failure

from twscrape.base.loading import build_from_crawler, load_setting
from twscrape.base.private_api import skip_log_context
from twscrape.base.protocols import Crawler
from twscrape.downloader.client.connection import Connection, NextBytes
from twscrape.downloader.client.descriptors import DescriptorQueue
from twscrape.downloader.client.parser import ResponseParser
from twscrape.downloader.client.route import Hop, Route
from twscrape.downloader.client.socks import open_socks_tunnel
from twscrape.downloader.client.writer import connect_bytes
from twscrape.exceptions import DownloadConnectionRefusedError, DownloadFailedError, DownloadTimeoutError, TunnelError

logger = logging.getLogger("twscrape.core.downloader.tls")

_SECONDS_BEFORE_NEXT_ADDRESS = 5.0
_PLAIN_PROXY_HINT = "; if the proxy speaks plain HTTP, write it as http://"


class Dialer:
    """Opens connections, and knows which are still open."""

    def __init__(self, crawler: Crawler, close_idle: Callable[[], None]) -> None:
        self._reactor = crawler.reactor
        self._addresses = crawler.address_book
        self._tls = build_from_crawler(load_setting(crawler.settings, "DOWNLOADER_CLIENTCONTEXTFACTORY"), crawler)
        self._logs_tls = crawler.settings.getbool("DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING")
        self._open: set[Connection] = set()
        self._connecting = 0
        self.descriptors = DescriptorQueue(self._reactor, lambda: bool(self._open or self._connecting), close_idle)

    def dial(self, route: Route, protocols: Sequence[bytes] = ()) -> Deferred[Connection]:
        """Fires with a connection that is ready for a request. Cancelling leaves no socket behind.

        ``protocols`` are offered to the site by ALPN, and never to a proxy.
        """
        return Deferred.fromCoroutine(self._dial(route, protocols))

    def all_closed(self) -> Deferred[list[None]]:
        return gatherResults([connection.closed for connection in self._open])

    async def _dial(self, route: Route, protocols: Sequence[bytes]) -> Connection:
        connection = await self._connect_to_any(route)
        try:
            if route.proxy and route.proxy.tls:
                await self._secure(connection, route.proxy, hint=_PLAIN_PROXY_HINT)
            if route.proxy and route.proxy.is_socks:
                await open_socks_tunnel(connection)
            elif route.proxy and route.site.tls:
                await _open_connect_tunnel(connection)
            if route.site.tls:
                connection.certificate = await self._secure(connection, route.site, protocols)
        except BaseException:
            connection.abort()
            raise
        return connection

    async def _connect_to_any(self, route: Route) -> Connection:
        hop = route.proxy or route.site
        if self._addresses.known(hop.host) is None:
            await self.descriptors.turn()  # A look-up that lacks a descriptor says that the name has no address.
        addresses = await self._addresses.look_up(hop.host)
        for address in addresses[:-1]:
            try:
                return await self._connect(route, address, hop.port, _SECONDS_BEFORE_NEXT_ADDRESS)
            except error.ConnectError:
                continue
        return await self._connect(route, addresses[-1], hop.port, None)

    async def _connect(self, route: Route, address: str, port: int, timeout: float | None) -> Connection:
        await self.descriptors.turn()
        attempt = _Attempt(route)
        # Twisted takes None for no timeout, though its annotation leaves that out.
        attempt.connector = self._reactor.connectTCP(address, port, attempt, cast(float, timeout), route.bind_address)
        self._connecting += 1
        try:
            return await attempt.connected.addCallback(self._track)
        finally:
            self._connecting -= 1

    def _track(self, connection: Connection) -> Connection:
        skip_log_context(self._reactor, connection.transport)
        self._open.add(connection)
        connection.closed.addCallback(lambda _: self._open.discard(connection))
        return connection

    async def _secure(
        self, connection: Connection, hop: Hop, protocols: Sequence[bytes] = (), hint: str = ""
    ) -> Certificate | None:
        layer = connection.start_tls(self._tls.creatorForNetloc(hop.host.encode(), hop.port), protocols)
        try:
            while not layer.established and not layer.ended:
                connection.early_data = await NextBytes(connection).arrived
        except error.ConnectionClosed as closed:
            layer.error = closed
        if isinstance(layer.error, DownloadFailedError):
            raise layer.error
        if not layer.established:
            raise DownloadFailedError(f"The TLS handshake with {hop} failed: {layer.error}{hint}") from layer.error
        connection.application_protocol = layer.session.get_alpn_proto_negotiated()
        presented = layer.session.get_peer_certificate()
        if self._logs_tls:
            _log_session(hop, layer.session)
        return Certificate(presented) if presented else None


class _Attempt(protocol.ClientFactory):
    """One try at a TCP connection."""

    noisy = False
    connector: IConnector

    def __init__(self, route: Route) -> None:
        self._route = route
        self._cancelled = False
        self.connected: Deferred[Connection] = Deferred(self._cancel)

    def buildProtocol(self, addr: object) -> Connection:
        return Connection(self._route, self.connected.callback)

    def clientConnectionFailed(self, connector: object, reason: Failure) -> None:
        if self._cancelled:
            return
        if reason.check(error.ConnectionRefusedError):
            reason = Failure(DownloadConnectionRefusedError(str(reason.value)))
        elif reason.check(error.TimeoutError, error.TCPTimedOutError):
            reason = Failure(DownloadTimeoutError(str(reason.value)))
        self.connected.errback(reason)

    def _cancel(self, _: object) -> None:
        self._cancelled = True
        self.connector.stopConnecting()


async def _open_connect_tunnel(connection: Connection) -> None:
    refusal = f"Could not open CONNECT tunnel with proxy {connection.route.proxy}"
    parser = ResponseParser(bodiless=True)
    connection.send(connect_bytes(connection.route))
    try:
        while not parser.done and parser.error is None:
            parser.feed(await NextBytes(connection).arrived)
    except error.ConnectionClosed as closed:
        raise TunnelError(f"{refusal} [{closed}]") from closed
    if not 200 <= parser.status < 300:
        answer = parser.error or {"status": parser.status, "reason": parser.reason[:1000]}
        raise TunnelError(f"{refusal} [{answer}]")


def _log_session(hop: Hop, session: SSL.Connection) -> None:
    protocol, cipher = session.get_protocol_version_name(), session.get_cipher_name()
    logger.debug("SSL connection to %s using protocol %s, cipher %s", hop.host, protocol, cipher)
    if presented := session.get_peer_certificate():
        certificate = presented.to_cryptography()
        issuer, subject = certificate.issuer.rfc4514_string(), certificate.subject.rfc4514_string()
        logger.debug('SSL connection certificate: issuer "%s", subject "%s"', issuer, subject)
