"""One transfer over HTTP/2. Its heads go through HTTP/1.1's writer and parser, so both keep the same rules."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from twscrape.downloader.client.connection import Connection
from twscrape.downloader.client.parser import ResponseParser
from twscrape.downloader.client.transfer import SAFE_TO_REPEAT, Transfer
from twscrape.downloader.client.writer import request_bytes
from twscrape.exceptions import DownloadTimeoutError

if TYPE_CHECKING:
    from twscrape.downloader.client.http2.lanes import Lanes
    from twscrape.downloader.client.http2.session import Http2Session

PROTOCOL = "h2"
MAX_REPEATS = 3

Field = tuple[bytes, bytes]


class Http2Stream:
    """Owns one transfer's place in a lane or a session."""

    def __init__(self, lanes: "Lanes", transfer: Transfer, is_alone: bool) -> None:
        self._lanes = lanes
        self.is_alone = is_alone
        self.transfer = transfer
        self.fields = _request_fields(transfer)
        self.is_safe = transfer.request.method in SAFE_TO_REPEAT
        self.session: Http2Session | None = None
        self.id = 0
        self._length: int | None = None
        self._repeats = 0

    def start(self) -> None:
        if self.transfer.carrier is not None:
            self._lanes.queue(self)

    def release(self) -> None:
        if self.session is not None:
            self.session.drop(self)

    def abandon(self, error: object) -> None:
        # The connection may be dead without a sign, so the retry must not use it.
        has_timed_out = isinstance(error, DownloadTimeoutError)
        if self.session is None:
            self._lanes.withdraw(self, has_timed_out)
            return
        if has_timed_out:
            self.session.retire()
        self.release()

    def head(self, connection: Connection, fields: Iterable[Field]) -> None:
        transfer = self.transfer
        parser = ResponseParser(transfer.request.method == "HEAD")
        parser.feed(_as_http1(fields))
        if parser.headers is None:
            transfer.break_off(parser.error or "it has no final status")
            return
        self._length = parser.length
        is_wanted = transfer.head(connection, PROTOCOL, parser.status, parser.headers, parser.length)
        if is_wanted and (transfer.request.method == "HEAD" or parser.status in (204, 205, 304)):
            transfer.end(None)

    def end(self) -> None:
        if self._length in (None, self.transfer.size):
            self.transfer.end(None)
        else:
            self.transfer.break_off(f"its Content-Length is {self._length}")

    def cut(self, cause: str, may_repeat: bool = False, is_counted: bool = True) -> None:
        """The session has let go of it before its end."""
        transfer = self.transfer
        if transfer.carrier is not self:
            return
        if transfer.headers is None and may_repeat and self._repeats + is_counted <= MAX_REPEATS:
            self._repeats += is_counted
            self._lanes.queue(self, first=True)
        elif self._length == transfer.size:
            transfer.end(None)
        else:
            transfer.break_off(cause)

    def lose_connection(self, cause: str, may_repeat: bool) -> None:
        self._lanes.retry_alone(self.transfer)
        self.cut(cause, may_repeat)

    def fall_back(self, cause: str) -> None:
        if self.transfer.carrier is self and self.transfer.headers is None:
            self._lanes.fall_back(self.transfer)
        else:
            self.cut(cause)


def _request_fields(transfer: Transfer) -> list[Field]:
    """h2 lowers the names, and drops those that are about the connection, except ``TE``."""
    request_line, *lines = request_bytes(transfer.request, transfer.route).partition(b"\r\n\r\n")[0].split(b"\r\n")
    method, target, _ = request_line.split(b" ")
    (_, host), *headers = (line.partition(b": ")[::2] for line in lines)
    allowed = [(name, value) for name, value in headers if name.lower() != b"te" or value == b"trailers"]
    return [(b":method", method), (b":authority", host), (b":scheme", b"https"), (b":path", target), *allowed]


def _as_http1(fields: Iterable[Field]) -> bytes:
    status, lines = b"", []
    for name, value in fields:
        if name == b":status":
            status = value
        else:
            lines.append(b"%b: %b" % (name.strip(), value))
    return b"\r\n".join(line.replace(b"\n", b" ") for line in (b"HTTP/2 " + status, *lines)) + b"\r\n\r\n"
