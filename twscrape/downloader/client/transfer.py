"""One request and its response, whatever protocol carries them. Whatever happens, ``outcome`` fires once."""

import logging
from io import BytesIO
from typing import TYPE_CHECKING, Protocol

from twisted.internet.defer import CancelledError
from twisted.python.failure import Failure
from twisted.web.iweb import UNKNOWN_LENGTH

from twscrape.base.channel import Channel
from twscrape.base.text import hide_password
from twscrape.downloader.awaitable import AwaitableDeferred
from twscrape.downloader.client.connection import Connection
from twscrape.downloader.client.route import route_to
from twscrape.exceptions import (
    DownloadCancelledError,
    DownloadFailedError,
    DownloadTimeoutError,
    ResponseDataLossError,
    StopDownload,
)
from twscrape.http import Headers, Request, Response
from twscrape.http.request import meta_of, origin_of, url_of
from twscrape.http.responsetypes import responsetypes

if TYPE_CHECKING:
    from twscrape.downloader.client.client import Client

logger = logging.getLogger("twscrape.core.downloader.handlers.http11")

SAFE_TO_REPEAT = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"})


class Carrier(Protocol):
    """Takes a transfer over the wire. It hears one of ``release`` and ``abandon`` before the outcome fires."""

    def start(self) -> None: ...

    def release(self) -> None:
        """The response is in hand, though the server may not have sent all of it."""

    def abandon(self, error: object) -> None: ...


class Transfer:
    """Owns the response as it arrives, with the limits, signals and rules of data loss that apply to it."""

    __slots__ = (
        "_body", "_connection", "_maxsize", "_protocol", "_status", "_warnsize",
        "carrier", "client", "headers", "outcome", "request", "route", "size", "started", "timeout",
    )  # fmt: skip

    def __init__(self, client: "Client", request: Request) -> None:
        meta = meta_of(request)
        proxy = meta.get("proxy")
        bind_address = meta.get("bindaddress") or client.bind_address
        self.client = client
        self.request = request
        self.route = route_to(
            origin_of(request),
            proxy,
            request.headers.get(b"Proxy-Authorization") if proxy else None,
            tuple(bind_address) if type(bind_address) is list else bind_address,
        )
        self._maxsize = int(meta["download_maxsize"] or 0) if "download_maxsize" in meta else client.maxsize
        self._warnsize = int(meta["download_warnsize"] or 0) if "download_warnsize" in meta else client.warnsize
        #: None once the transfer is over.
        self.carrier: Carrier | None = None
        self.headers: Headers | None = None
        # One piece is kept as it came; more go to a buffer, whose size does not depend on how many they are.
        self._body: bytes | BytesIO = b""
        self.size = 0
        self.started: float = client.now()
        self.timeout = float(meta.get("download_timeout") or client.timeout)
        self.outcome: AwaitableDeferred[Response] = AwaitableDeferred(self._cancel)

    def head(
        self, connection: Connection, protocol: str, status: int, fields: dict[bytes, list[bytes]], length: int | None
    ) -> bool:
        """False if the head has ended the transfer."""
        client = self.client
        self._connection, self._protocol, self._status = connection, protocol, status
        self.headers = headers = Headers.from_normalized(fields)
        meta_of(self.request)["download_latency"] = client.now() - self.started
        channel = client.headers_received
        if channel.receivers and self._is_stopped_by(channel, headers, UNKNOWN_LENGTH if length is None else length):
            return False
        if length and 0 < self._maxsize < length:
            self.fail(DownloadCancelledError(self._warn_of_size("Expected to receive", length, "max", self._maxsize)))
            return False
        if length and 0 < self._warnsize < length:
            self._warn_of_size("Expected to receive", length, "warn", self._warnsize)
        return True

    def piece(self, piece: bytes) -> bool:
        """False if this piece of the body has ended the transfer."""
        self._body = _appended(self._body, piece) if self.size else piece
        self.size = size = self.size + len(piece)
        channel = self.client.bytes_received
        if channel.receivers and self._is_stopped_by(channel, piece):
            return False
        if 0 < self._maxsize < size:
            self.fail(DownloadCancelledError(self._warn_of_size("Received", size, "max", self._maxsize)))
            return False
        if 0 < self._warnsize < size:
            self._warn_of_size("Received", size, "warn", self._warnsize)
            self._warnsize = 0
        return True

    def end(self, flags: list[str] | None) -> None:
        client, carrier = self.client, self.carrier
        if carrier is None:
            return
        try:
            response = self._response(flags)
        except Exception:
            self.fail(Failure())
            return
        self.carrier = None
        del client.deadlines[self]
        carrier.release()
        client.batch.deliver(self.outcome, response, not client.deadlines)

    def break_off(self, cause: str) -> None:
        """No more of the response will come."""
        if self.headers is None:
            self.fail(DownloadFailedError(f"No valid response from {self._shown_url()}: {cause}"))
        elif self.request.meta.get("download_fail_on_dataloss", self.client.fail_on_dataloss):
            self._lose_data(cause)
        else:
            self.end(["dataloss"])

    def time_out(self) -> None:
        self.fail(DownloadTimeoutError(f"Getting {self._shown_url()} took longer than {self.timeout} seconds."))

    def fail(self, error: BaseException | Failure) -> None:
        carrier, self.carrier = self.carrier, None
        if carrier is not None:
            del self.client.deadlines[self]
            carrier.abandon(error)
            # A Failure's frames may keep the transfer alive, and the body should not wait for the garbage collector.
            self._body = b""
            self.outcome.errback(error)

    def _cancel(self, outcome: object) -> None:
        self.fail(CancelledError())

    def _is_stopped_by(self, channel: Channel, *arguments: object) -> bool:
        for receiver, result in channel.send(*arguments, self.request, self.client.crawler.spider):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                name = getattr(receiver, "__qualname__", receiver)
                logger.debug("Download stopped for %s from signal handler %s", self.request, name)
                self._stop(result.value)
                break
        return self.carrier is None

    def _stop(self, stop: StopDownload) -> None:
        if stop.fail:
            stop.response = self._response(["download_stopped"])
            self.fail(stop)
        else:
            self.end(["download_stopped"])

    def _lose_data(self, cause: str) -> None:
        if not self.client.warned_of_dataloss:
            self.client.warned_of_dataloss = True
            logger.warning(
                "Got data loss in %s. If you want to process broken responses set the setting"
                " DOWNLOAD_FAIL_ON_DATALOSS = False -- This message won't be shown in further requests",
                self._shown_url(),
            )
        self.fail(ResponseDataLossError(f"The body of {self._shown_url()} broke off after {self.size} bytes: {cause}"))

    def _response(self, flags: list[str] | None) -> Response:
        connection, headers, url = self._connection, self.headers, url_of(self.request)
        body = self._body if isinstance(self._body, bytes) else self._body.getvalue()
        if "#" in url:
            url = url.partition("#")[0]
        response = responsetypes.from_args(headers, url, None, body)(
            url, self._status, None, body, flags, None, connection.certificate, connection.ip_address, self._protocol
        )
        # The constructor would copy them.
        response.headers = headers
        return response

    def _warn_of_size(self, verb: str, size: int, kind: str, limit: int) -> str:
        text = f"{verb} {size} bytes which is larger than download {kind} size ({limit}) in request {self.request}."
        logger.warning(text, extra={"spider": self.client.crawler.spider})
        return text

    def _shown_url(self) -> str:
        return hide_password(self.request.url)


def _appended(body: bytes | BytesIO, piece: bytes) -> BytesIO:
    if isinstance(body, bytes):
        body = BytesIO(body)
        body.seek(0, 2)
    body.write(piece)
    return body
