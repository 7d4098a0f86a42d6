"""A lenient parser for one HTTP/1 response. It does no I/O, and how its input is split changes nothing.

It reads what browsers read, which the strict parsers refuse. It gives up only where the end of the body
would be a guess, or where memory would grow without bound.
"""

import re
from typing import TypeVar

from twscrape.http.headers import normalize_name

T = TypeVar("T")

MAX_HEAD_SIZE = 1024 * 1024
MAX_CHUNK_LINE_SIZE = 64 * 1024

_MAX_LENGTH_DIGITS = 18
_MAX_CHUNK_SIZE_DIGITS = 15
_MAX_CACHED_LINES = 4096
_MAX_CACHED_LINE_SIZE = 512
_ENDLESS_HEADERS = f"the headers are longer than {MAX_HEAD_SIZE} bytes"

_HEAD, _SIZED_BODY, _BODY_UNTIL_CLOSE, _CHUNK_SIZE, _CHUNK_DATA, _CHUNK_END, _TRAILERS, _OVER = range(8)

_find_end_of_head = re.compile(rb"\n\r?\n").search
_match_padding = re.compile(rb"[\r\n \t\0\xef\xbb\xbf]*").match
_match_status = re.compile(rb"(?i)HTTP(?:/(\d)(?:\.(\d))?)?[ \t]+(\d{3})(?!\d)[ \t]*([^\r]*)").match
_match_chunk_size = re.compile(rb"[ \t]*([0-9a-fA-F]+)[ \t\r]*(?:;|$)").match
_unfold = re.compile(rb"\r?\n[ \t]+").sub

_CONTROLS_TO_SPACES = bytes.maketrans(b"\r\0", b"  ")
_HOP_BY_HOP = frozenset({b"Keep-Alive", b"Proxy-Connection", b"Te", b"Trailers", b"Upgrade"})

# A site sends nearly the same lines with every page.
_status_lines: dict[bytes, tuple[str, int, bytes]] = {}
_header_lines: dict[bytes, tuple[bytes, bytes]] = {}


class _Malformed(Exception):
    pass


class ResponseParser:
    """``headers`` is None until the head is whole. The response ends with ``done`` or with ``error``."""

    __slots__ = (
        "_bodiless", "_budget", "_pending", "_remaining", "_state",
        "done", "error", "headers", "length", "protocol", "reason", "reusable", "status",
    )  # fmt: skip

    def __init__(self, bodiless: bool = False) -> None:
        self._bodiless = bodiless
        self._state = _HEAD
        self._pending = b""
        # Shared by interim answers, the head and the trailers, so that none of them can be endless.
        self._budget = MAX_HEAD_SIZE
        self._remaining = 0
        self.status = 0
        self.protocol = ""
        self.reason = b""
        self.headers: dict[bytes, list[bytes]] | None = None
        self.length: int | None = None
        self.reusable = False
        self.done = False
        self.error: str | None = None

    def feed(self, data: bytes) -> bytes:
        """Takes the next bytes from the wire, and returns the body bytes among them."""
        if self._state == _HEAD:
            try:
                data = self._read_head(data)
            except _Malformed as fault:
                self._give_up(str(fault))
                return b""
        state = self._state
        if state == _SIZED_BODY:
            return self._read_sized_body(data)
        if state == _BODY_UNTIL_CLOSE:
            return data
        if state == _OVER:
            self.reusable = self.reusable and not data
        elif state != _HEAD:
            return self._read_chunks(data)
        return b""

    def feed_eof(self) -> None:
        """The server closed the connection in an orderly way."""
        self.reusable = False
        if self._state in (_BODY_UNTIL_CLOSE, _TRAILERS):
            self._end()

    @property
    def ends_at_close(self) -> bool:
        return self._state == _BODY_UNTIL_CLOSE

    def _end(self) -> None:
        self._state = _OVER
        self.done = True

    def _give_up(self, error: str) -> None:
        self._state = _OVER
        self.reusable = False
        self.error = error

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise _Malformed(_ENDLESS_HEADERS)

    def _read_head(self, data: bytes) -> bytes:
        """Returns what follows the head."""
        searched = start = 0
        if self._pending:
            searched = len(self._pending) - 2
            data = self._pending + data
            self._pending = b""
        while self._state == _HEAD:
            if not data.startswith(b"HTTP", start):
                start = self._skip_padding(data, start)
            end = _find_end_of_head(data, searched if searched > start else start)
            if end is None:
                self._pending = data[start:]
                if len(self._pending) > self._budget + len(b"HTTP"):
                    raise _Malformed(_ENDLESS_HEADERS)
                return b""
            stop, after = end.span()
            self._spend(after - start)
            self._parse_head(data[start:stop])
            start = after
        return data[start:]

    def _skip_padding(self, data: bytes, start: int) -> int:
        padding = _match_padding(data, start)
        after = padding.end() if padding else start
        self._spend(after - start)
        if not b"HTTP".startswith(data[after : after + 4].upper()):
            raise _Malformed("the answer is not HTTP")
        return after

    def _parse_head(self, head: bytes) -> None:
        status_line, _, fields = head.partition(b"\n")
        protocol, status, reason = _status_lines.get(status_line) or _parse_status_line(status_line)
        if 100 <= status < 200 and status != 101:
            return
        self.protocol, self.status, self.reason = protocol, status, reason
        headers = _parse_fields(fields)
        connection = headers.pop(b"Connection", None)
        self.reusable = protocol == "HTTP/1.1" if connection is None else _keeps_alive(protocol, connection)
        self._choose_framing(headers)
        self.headers = headers

    def _choose_framing(self, headers: dict[bytes, list[bytes]]) -> None:
        codings = headers.pop(b"Transfer-Encoding", None)
        if self._bodiless or self.status in (101, 204, 205, 304):
            self.length = 0
            self.reusable = self.reusable and self.status != 101
        elif codings is not None and _adopt_codings(codings, headers):
            self._state = _CHUNK_SIZE
            return
        else:
            self.length = _content_length(headers.get(b"Content-Length"))
        if self.length is None:
            self._state = _BODY_UNTIL_CLOSE
            self.reusable = False
        elif self.length:
            self._state = _SIZED_BODY
            self._remaining = self.length
        else:
            self._end()

    def _read_sized_body(self, data: bytes) -> bytes:
        remaining = self._remaining
        if len(data) < remaining:
            self._remaining = remaining - len(data)
            return data
        self._end()
        if len(data) == remaining:
            return data
        self.reusable = False
        return data[:remaining]

    def _read_chunks(self, data: bytes) -> bytes:
        data, self._pending = self._pending + data, b""
        pieces = []
        position = 0
        try:
            while position < len(data) and self._state != _OVER:
                if self._state == _CHUNK_DATA:
                    piece = data[position : position + self._remaining]
                    pieces.append(piece)
                    position += len(piece)
                    self._remaining -= len(piece)
                    if not self._remaining:
                        self._state = _CHUNK_END
                else:
                    position = self._read_chunk_line(data, position)
        except _Malformed as fault:
            self._give_up(str(fault))
        self.reusable = self.reusable and position == len(data)
        return b"".join(pieces)

    def _read_chunk_line(self, data: bytes, start: int) -> int:
        """Returns the position after the line, or after the part of it that is kept for later."""
        stop = data.find(b"\n", start)
        line = data[start:stop] if stop >= 0 else data[start:]
        if self._state == _CHUNK_END and line[:MAX_CHUNK_LINE_SIZE].strip():
            raise _Malformed("a chunk is longer than its declared size")
        if len(line) > MAX_CHUNK_LINE_SIZE:
            raise _Malformed(f"a line of the chunked body is longer than {MAX_CHUNK_LINE_SIZE} bytes")
        if stop < 0:
            self._pending = line
            return len(data)
        if self._state == _CHUNK_END:
            self._state = _CHUNK_SIZE
        elif self._state == _CHUNK_SIZE:
            self._remaining = _chunk_size(line)
            self._state = _CHUNK_DATA if self._remaining else _TRAILERS
        elif line.strip():
            self._spend(len(line))
        else:
            self._end()
        return stop + 1


def _parse_status_line(line: bytes) -> tuple[str, int, bytes]:
    match = _match_status(line)
    if match is None:
        raise _Malformed(f"the status line is not HTTP: {line[:80]!r}")
    major, minor, status, reason = match.groups()
    parsed = f"HTTP/{int(major or 1)}.{int(minor or 0)}", int(status), reason.strip()
    _remember(_status_lines, line, parsed)
    return parsed


def _parse_fields(fields: bytes) -> dict[bytes, list[bytes]]:
    headers: dict[bytes, list[bytes]] = {}
    for line in fields.split(b"\n"):
        field = _header_lines.get(line)
        if field is None:
            if line.startswith((b" ", b"\t")):
                return _parse_fields(_unfold(b" ", fields).lstrip(b" \t"))
            field = _parse_field(line)
        name, value = field
        if name in headers:
            headers[name].append(value)
        elif name:
            headers[name] = [value]
    return headers


def _parse_field(line: bytes) -> tuple[bytes, bytes]:
    """The name is empty if the line is to be skipped."""
    name, colon, value = line.translate(_CONTROLS_TO_SPACES).partition(b":")
    name = normalize_name(name.strip(b" \t")) if colon else b""
    field = b"" if name in _HOP_BY_HOP else name, value.strip(b" \t")
    _remember(_header_lines, line, field)
    return field


def _remember(cache: dict[bytes, T], line: bytes, parsed: T) -> None:
    if len(line) <= _MAX_CACHED_LINE_SIZE:
        if len(cache) >= _MAX_CACHED_LINES:
            cache.clear()
        cache[line] = parsed


def _tokens(values: list[bytes]) -> list[bytes]:
    return [token.strip() for token in b",".join(values).lower().split(b",")]


def _keeps_alive(protocol: str, connection: list[bytes]) -> bool:
    if connection == [b"keep-alive"]:
        return True
    tokens = _tokens(connection)
    return b"close" not in tokens and (protocol == "HTTP/1.1" or b"keep-alive" in tokens)


def _adopt_codings(codings: list[bytes], headers: dict[bytes, list[bytes]]) -> bool:
    """Whether the body is chunked. Compression applied in transit is left to be undone like any other."""
    tokens = codings if codings == [b"chunked"] else _tokens(codings)
    compressions = [token for token in tokens if token in (b"gzip", b"x-gzip", b"deflate")]
    if compressions:
        headers.setdefault(b"Content-Encoding", []).extend(compressions)
    if b"chunked" in tokens:
        headers.pop(b"Content-Length", None)
    return b"chunked" in tokens


def _content_length(values: list[bytes] | None) -> int | None:
    """None if no length is declared that can be read."""
    if values is None:
        return None
    if len(values) == 1 and values[0].isdigit() and len(values[0]) <= _MAX_LENGTH_DIGITS:
        return int(values[0])
    numbers = {token.lstrip(b"+0") or b"0" for token in _tokens(values) if token.removeprefix(b"+").isdigit()}
    if len(numbers) > 1:
        raise _Malformed("the Content-Length headers disagree")
    if any(len(number) > _MAX_LENGTH_DIGITS for number in numbers):
        raise _Malformed("the Content-Length is impossibly large")
    return int(numbers.pop()) if numbers else None


def _chunk_size(line: bytes) -> int:
    match = _match_chunk_size(line)
    if match is None or len(match[1].lstrip(b"0")) > _MAX_CHUNK_SIZE_DIGITS:
        raise _Malformed(f"a chunk size cannot be read: {line[:80]!r}")
    return int(match[1], 16)
