"""HTTP/1.1: a transfer has a connection to itself, and leaves it for the next if it can."""

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.downloader.client.connection import Connection, cause_of_loss
from twscrape.downloader.client.parser import ResponseParser
from twscrape.downloader.client.transfer import SAFE_TO_REPEAT, Transfer
from twscrape.downloader.client.writer import request_bytes


class Http1:
    """Owns one transfer's use of a connection."""

    __slots__ = ("_connection", "_dialing", "_may_repeat", "_parser", "_payload", "_transfer")

    def __init__(self, transfer: Transfer) -> None:
        self._transfer = transfer
        self._payload = request_bytes(transfer.request, transfer.route)
        self._connection: Connection | None = None
        self._dialing: Deferred[Connection] | None = None
        self._may_repeat = False

    def start(self) -> None:
        transfer = self._transfer
        if transfer.carrier is None:
            return
        try:
            self._may_repeat = transfer.request.method in SAFE_TO_REPEAT
            connection = transfer.client.pool.take(transfer.route, transfer.started, self._may_repeat)
            if connection is None:
                self._dial()
            else:
                self.send(connection)
        except Exception:
            transfer.fail(Failure())

    def send(self, connection: Connection) -> None:
        self._dialing = None
        self._parser = ResponseParser(self._transfer.request.method == "HEAD")
        self._connection = connection
        connection.listener = self
        connection.send(self._payload)

    def received(self, connection: Connection, data: bytes) -> None:
        parser, transfer = self._parser, self._transfer
        piece = parser.feed(data)
        if transfer.headers is None and parser.headers is not None:
            is_wanted = transfer.head(connection, parser.protocol, parser.status, parser.headers, parser.length)
            if not is_wanted:
                return
        if piece and not transfer.piece(piece):
            return
        if parser.done:
            transfer.end(None)
        elif parser.error is not None:
            self._broken(parser.error)

    def lost(self, connection: Connection, error: BaseException | None) -> None:
        parser = self._parser
        flags = ["partial"] if parser.ends_at_close else None
        if error is None:
            parser.feed_eof()
        if parser.done:
            self._transfer.end(flags)
        else:
            self._broken(cause_of_loss(error))

    def release(self) -> None:
        client, connection = self._transfer.client, self._connection
        assert connection is not None
        if not self._parser.done:
            connection.abort()
        elif self._parser.reusable and connection.reusable and not client.dialer.descriptors.is_short():
            client.pool.put(connection, client.now())
        else:
            connection.close()

    def abandon(self, error: object) -> None:
        if self._dialing is not None:
            self._dialing.cancel()
        elif self._connection is not None:
            self._connection.abort()

    def _dial(self) -> None:
        transfer = self._transfer
        self._may_repeat = False
        self._dialing = transfer.client.dialer.dial(transfer.route)
        self._dialing.addCallback(self.send).addErrback(transfer.fail)

    def _broken(self, cause: str) -> None:
        if self._may_repeat and not self._parser.status:
            # A server may close an idle connection at any moment, or leave the end of its last answer in it.
            self.abandon(cause)
            self._dial()
        else:
            self._transfer.break_off(cause)
