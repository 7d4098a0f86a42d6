"""One request and its response. Whatever happens, ``outcome`` fires once."""

import logging
from io import BytesIO
from typing import TYPE_CHECKING

from twisted.internet.defer import CancelledError, Deferred
from twisted.python.failure import Failure
from twisted.web.iweb import UNKNOWN_LENGTH

from twscrape.base.channel import Channel
from twscrape.base.text import hide_password
from twscrape.downloader.awaitable import AwaitableDeferred
from twscrape.downloader.client.connection import Connection
from twscrape.downloader.client.parser import ResponseParser
from twscrape.downloader.client.route import route_to
from twscrape.downloader.client.writer import request_bytes
from twscrape.exceptions import (
    DownloadCancelledError,
    DownloadFailedError,
    DownloadTimeoutError,
    ResponseDataLossError,
    StopDownload,
)
from twscrape.http import Headers, Request, Response
from twscrape.http.request import origin_of
from twscrape.http.responsetypes import responsetypes

if TYPE_CHECKING:
    from twscrape.downloader.client.client import Client

logger = logging.getLogger("twscrape.core.downloader.handlers.http11")

_SAFE_TO_REPEAT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})
# After this long, a kept connection may hold a stray answer that a busy reactor has yet to read.
_SECONDS_UNCHECKED = 0.01


class Exchange:
    """Owns one request's use of a connection, and the response as it arrives."""

    __slots__ = (
        "_body", "_client", "_connection", "_dialing", "_headers", "_maxsize", "_may_repeat", "_parser",
        "_payload", "_request", "_route", "_size", "_warnsize", "outcome", "started", "timeout",
    )  # fmt: skip

    def __init__(self, client: "Client", request: Request) -> None:
        meta = request.meta
        proxy = meta.get("proxy")
        bind_address = meta.get("bindaddress") or client.bind_address
        self._client = client
        self._request = request
        self._route = route_to(
            origin_of(request),
            proxy,
            request.headers.get(b"Proxy-Authorization") if proxy else None,
            tuple(bind_address) if type(bind_address) is list else bind_address,
        )
        self._payload = request_bytes(request, self._route)
        self._maxsize = int(meta["download_maxsize"] or 0) if "download_maxsize" in meta else client.maxsize
        self._warnsize = int(meta["download_warnsize"] or 0) if "download_warnsize" in meta else client.warnsize
        self._connection: Connection | None = None
        self._dialing: Deferred[Connection] | None = None
        self._may_repeat = False
        self._headers: Headers | None = None
        # One piece is kept as it came; more go to a buffer, whose size does not depend on how many they are.
        self._body: bytes | BytesIO = b""
        self._size = 0
        self.started: float = client.now()
        self.timeout = float(meta.get("download_timeout") or client.timeout)
        self.outcome: AwaitableDeferred[Response] = AwaitableDeferred(self._cancel)

    def start(self) -> None:
        if self.outcome.called:
            return
        try:
            connection = self._kept_connection()
            if connection is None:
                self._dial()
            else:
                self._send(connection)
        except Exception:
            self.fail(Failure())

    def received(self, connection: Connection, data: bytes) -> None:
        parser = self._parser
        piece = parser.feed(data)
        if self._headers is None and parser.headers is not None and not self._accept_head(parser.headers):
            return
        if piece and not self._accept_piece(piece):
            return
        if parser.done:
            self._succeed(None)
        elif parser.error is not None:
            self._broken(parser.error)

    def lost(self, connection: Connection, error: BaseException | None) -> None:
        parser = self._parser
        flags = ["partial"] if parser.ends_at_close else None
        if error is None:
            parser.feed_eof()
        if parser.done:
            self._succeed(flags)
        else:
            self._broken(f"the connection was lost: {error}" if error else "the server closed the connection")

    def time_out(self) -> None:
        self.fail(DownloadTimeoutError(f"Getting {self._shown_url()} took longer than {self.timeout} seconds."))

    def fail(self, error: BaseException | Failure) -> None:
        if self._client.deadlines.pop(self, None) is not None:
            self._hang_up()
            # A Failure's frames may keep the exchange alive, and the body should not wait for the garbage collector.
            self._body = b""
            self.outcome.errback(error)

    def _cancel(self, outcome: object) -> None:
        self.fail(CancelledError())

    def _kept_connection(self) -> Connection | None:
        connection = self._client.pool.take(self._route, self.started)
        self._may_repeat = self._request.method in _SAFE_TO_REPEAT
        if connection is None:
            return None
        if (self._may_repeat and self.started - connection.idle_since < _SECONDS_UNCHECKED) or connection.is_quiet():
            return connection
        connection.close()
        return None

    def _dial(self) -> None:
        self._may_repeat = False
        self._dialing = self._client.dialer.dial(self._route)
        self._dialing.addCallback(self._send).addErrback(self.fail)

    def _send(self, connection: Connection) -> None:
        self._dialing = None
        self._parser = ResponseParser(self._request.method == "HEAD")
        self._connection = connection
        connection.listener = self
        connection.send(self._payload)

    def _hang_up(self) -> None:
        if self._dialing is not None:
            self._dialing.cancel()
        elif self._connection is not None:
            self._connection.abort()

    def _accept_head(self, fields: dict[bytes, list[bytes]]) -> bool:
        """False if the head has ended the exchange."""
        client, length = self._client, self._parser.length
        self._headers = headers = Headers.from_normalized(fields)
        self._request.meta["download_latency"] = client.now() - self.started
        channel = client.headers_received
        if channel.receivers and self._is_stopped_by(channel, headers, UNKNOWN_LENGTH if length is None else length):
            return False
        if length and 0 < self._maxsize < length:
            self.fail(DownloadCancelledError(self._warn_of_size("Expected to receive", length, "max", self._maxsize)))
            return False
        if length and 0 < self._warnsize < length:
            self._warn_of_size("Expected to receive", length, "warn", self._warnsize)
        return True

    def _accept_piece(self, piece: bytes) -> bool:
        """False if this piece of the body has ended the exchange."""
        self._body = _appended(self._body, piece) if self._size else piece
        self._size = size = self._size + len(piece)
        channel = self._client.bytes_received
        if channel.receivers and self._is_stopped_by(channel, piece):
            return False
        if 0 < self._maxsize < size:
            self.fail(DownloadCancelledError(self._warn_of_size("Received", size, "max", self._maxsize)))
            return False
        if 0 < self._warnsize < size:
            self._warn_of_size("Received", size, "warn", self._warnsize)
            self._warnsize = 0
        return True

    def _is_stopped_by(self, channel: Channel, *arguments: object) -> bool:
        for receiver, result in channel.send(*arguments, self._request, self._client.crawler.spider):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                name = getattr(receiver, "__qualname__", receiver)
                logger.debug("Download stopped for %s from signal handler %s", self._request, name)
                self._stop(result.value)
                break
        return self not in self._client.deadlines

    def _stop(self, stop: StopDownload) -> None:
        if stop.fail:
            stop.response = self._response(["download_stopped"])
            self.fail(stop)
        else:
            self._succeed(["download_stopped"])

    def _broken(self, cause: str) -> None:
        if self._headers is not None:
            self._lose_data(cause)
        elif self._may_repeat and not self._parser.status:
            # A server may close an idle connection at any moment, or leave the end of its last answer in it.
            self._hang_up()
            self._dial()
        else:
            self.fail(DownloadFailedError(f"No valid response from {self._shown_url()}: {cause}"))

    def _lose_data(self, cause: str) -> None:
        client = self._client
        if not self._request.meta.get("download_fail_on_dataloss", client.fail_on_dataloss):
            self._succeed(["dataloss"])
            return
        if not client.warned_of_dataloss:
            client.warned_of_dataloss = True
            logger.warning(
                "Got data loss in %s. If you want to process broken responses set the setting"
                " DOWNLOAD_FAIL_ON_DATALOSS = False -- This message won't be shown in further requests",
                self._shown_url(),
            )
        self.fail(ResponseDataLossError(f"The body of {self._shown_url()} broke off after {self._size} bytes: {cause}"))

    def _succeed(self, flags: list[str] | None) -> None:
        client, connection = self._client, self._connection
        assert connection is not None
        try:
            response = self._response(flags)
        except Exception:
            self.fail(Failure())
            return
        del client.deadlines[self]
        if not self._parser.done:
            connection.abort()
        elif self._parser.reusable and connection.reusable and not client.dialer.descriptors.is_short():
            client.pool.put(connection, client.now())
        else:
            connection.close()
        client.batch.deliver(self.outcome, response, not client.deadlines)

    def _response(self, flags: list[str] | None) -> Response:
        connection, parser, headers, url = self._connection, self._parser, self._headers, self._request.url
        assert connection is not None
        body = self._body if isinstance(self._body, bytes) else self._body.getvalue()
        if "#" in url:
            url = url.partition("#")[0]
        response = responsetypes.from_args(headers, url, None, body)(
            url, parser.status, None, body, flags, None, connection.certificate, connection.ip_address, parser.protocol
        )
        # The constructor would copy them.
        response.headers = headers
        return response

    def _warn_of_size(self, verb: str, size: int, kind: str, limit: int) -> str:
        text = f"{verb} {size} bytes which is larger than download {kind} size ({limit}) in request {self._request}."
        logger.warning(text, extra={"spider": self._client.crawler.spider})
        return text

    def _shown_url(self) -> str:
        return hide_password(self._request.url)


def _appended(body: bytes | BytesIO, piece: bytes) -> BytesIO:
    if isinstance(body, bytes):
        body = BytesIO(body)
        body.seek(0, 2)
    body.write(piece)
    return body
