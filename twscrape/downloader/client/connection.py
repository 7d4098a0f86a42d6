"""One socket, with any TLS on top, that reports to whoever is using it at the moment."""

from collections.abc import Callable, Hashable, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address
from socket import MSG_PEEK
from typing import Any, Protocol

from twisted.internet import protocol
from twisted.internet.defer import Deferred
from twisted.internet.error import ConnectionDone, ConnectionLost
from twisted.internet.ssl import Certificate
from twisted.python.failure import Failure

from twscrape.downloader.client.route import Route
from twscrape.downloader.client.tls import TlsLayer


class Listener(Protocol):
    def received(self, connection: "Connection", data: bytes) -> None: ...

    def lost(self, connection: "Connection", error: BaseException | None) -> None:
        """``error`` is None if the peer closed in an orderly way."""


class Connection(protocol.Protocol):
    """Owns a socket and its TLS layers."""

    transport: Any

    def __init__(self, route: Route, on_connected: Callable[["Connection"], None]) -> None:
        self.route = route
        self.pool_key: Hashable = route
        self._on_connected = on_connected
        self.listener: Listener | None = None
        self.send: Callable[[bytes], None] = self._write
        self.reusable = True
        self.is_writable = True
        #: What ALPN agreed on, and what the site sent along with the end of its handshake.
        self.application_protocol = b""
        self.early_data = b""
        self.idle_since = 0.0
        self.ip_address: IPv4Address | IPv6Address | None = None
        self.certificate: Certificate | None = None
        self.closed: Deferred[None] = Deferred()
        self._layers: list[TlsLayer] = []
        self._backlogged = False

    def connectionMade(self) -> None:
        self.transport.setTcpNoDelay(True)
        self._socket = self.transport.getHandle()
        self.ip_address = ip_address(self.transport.getPeer().host)
        self._on_connected(self)

    def dataReceived(self, data: bytes) -> None:
        if self._layers:
            self._decrypt(data)
        elif self.listener is not None:
            self.listener.received(self, data)

    def connectionLost(self, reason: Failure = protocol.connectionDone) -> None:
        error = None if isinstance(reason.value, ConnectionDone) else reason.value
        if error is None and any(layer.is_inside_record() for layer in self._layers):
            error = ConnectionLost("it ended inside a TLS record")
        # OpenSSL's buffers are large, and the garbage collector cannot see that.
        while self._layers:
            self._layers.pop().session.set_app_data(None)
        self.send = self._write
        self._report_loss(error)
        self.closed.callback(None)

    def start_tls(self, creator: object, protocols: Sequence[bytes]) -> TlsLayer:
        layer = TlsLayer(creator, self.send)
        if protocols:
            layer.session.set_alpn_protos(list(protocols))
        self._layers.append(layer)
        self.send = layer.send
        layer.decrypt(b"")
        return layer

    def is_quiet(self) -> bool:
        """False if the peer has closed or written, and the reactor has yet to tell."""
        try:
            self._socket.recv(1, MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        self.listener, self.is_writable = None, False
        for layer in reversed(self._layers):
            layer.say_goodbye()
        if self._backlogged:
            self.abort()
        else:
            self.transport.loseConnection()

    def abort(self) -> None:
        self.listener, self.is_writable = None, False
        self.transport.abortConnection()

    def _write(self, data: bytes) -> None:
        """Tries the socket at once, which spares the reactor a turn and a pair of system calls."""
        if not self._backlogged:
            try:
                sent = self._socket.send(data)
            except OSError:
                # The transport meets the same condition, and waits or reports it.
                sent = 0
            if sent == len(data):
                return
            data = data[sent:]
            # An answer may now come before the request is out, and the rest would spoil the next one.
            self._backlogged = True
            self.reusable = False
        self.transport.write(data)

    def _decrypt(self, data: bytes) -> None:
        ended = None
        for layer in self._layers:
            data = layer.decrypt(data)
            if layer.ended:
                ended = layer
                self.reusable = self.is_writable = False
        if self.listener is not None:
            self.listener.received(self, data)
        if ended is not None and self.listener is not None:
            self._report_loss(ended.error)
            self.abort()

    def _report_loss(self, error: BaseException | None) -> None:
        listener, self.listener = self.listener, None
        self.reusable = self.is_writable = False
        if listener is not None:
            listener.lost(self, error)


class NextBytes:
    """Listens to a connection for one read."""

    def __init__(self, connection: Connection) -> None:
        self.arrived: Deferred[bytes] = Deferred()
        connection.listener = self

    def received(self, connection: Connection, data: bytes) -> None:
        self.arrived.callback(data)

    def lost(self, connection: Connection, error: BaseException | None) -> None:
        self.arrived.errback(ConnectionLost(str(error)) if error else ConnectionDone())


def cause_of_loss(error: BaseException | None) -> str:
    return f"the connection was lost: {error}" if error else "the server closed the connection"
