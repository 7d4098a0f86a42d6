"""The base of the built-in exporters, which write an item in two steps.

``_capture`` turns an item into a record. It writes nothing and raises if the item cannot be written, so a
bad item never damages the file. ``_emit`` writes a record, perhaps much later. The other private methods
let a feed go on with a file that is already there. Private state has class-level defaults, because many
subclasses never call ``__init__``.
"""

import codecs
import io
from collections.abc import Callable, Iterator
from functools import cache
from typing import IO, Any, NamedTuple, TypedDict

from twscrape.base.legacy import overrides
from twscrape.feeds.exporters.base import BaseItemExporter

CHUNK_SIZE = 1 << 16

Steps = tuple[Callable[[object], object], Callable[..., object]]


class State(TypedDict, total=False):
    """What an exporter needs to go on with a file. JSON has the first key, and CSV the others."""

    first_item: bool
    header: list[str] | None
    columns: list[str] | None
    rows: int
    adopted: int
    delimiter: str
    line_end: str


class Existing(NamedTuple):
    """What was found in a file: where its items lie, and the exporter's state after the last one."""

    start: int
    end: int
    state: State
    missing: bytes = b""


class TextStream(io.TextIOBase):
    """A text file that hands what is written to a function."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self.target = write

    def write(self, text: str) -> int:
        self.target(text)
        return len(text)

    def detach(self) -> Any:
        pass


class RecordExporter(BaseItemExporter):
    """Owns the encoding of one file, and its byte order mark."""

    file: IO[bytes]
    _errors = "strict"
    _at_start = True

    def export_item(self, item: Any) -> None:
        self._emit(self._capture(item))

    def _capture(self, item: object) -> object:
        raise NotImplementedError

    def _emit(self, record: Any) -> None:
        self._write(record)

    def _recall(self, record: Any) -> object:
        """The item of a record, as nearly as it can be told."""
        return record.decode(self._codec)

    def _steps(self) -> Steps | None:
        """``_capture`` and ``_emit`` at their fastest, or None if a subclass exports in its own way."""
        return None if overrides(self, RecordExporter, "export_item") else (self._capture, self._emit)

    def _footer(self) -> bytes:
        return b""

    def _state(self) -> State:
        return {}

    def _resume(self, state: State) -> None:
        self._at_start = False

    def _inspect(self, content: IO[bytes]) -> Existing | None:
        """None for a file with nothing in it. Raises ValueError if adding to it would damage it."""
        size = content.seek(0, io.SEEK_END)
        return Existing(0, size, {}) if size else None

    def _absorb(self, content: IO[bytes], found: Existing) -> Iterator[None]:
        """Writes the items of another file in this format, yielding as it goes."""
        content.seek(found.start)
        for offset in range(found.start, found.end, CHUNK_SIZE):
            write: Callable[[bytes], None] = self._emit if offset == found.start else self._write
            write(content.read(min(CHUNK_SIZE, found.end - offset)))
            yield
        self._write(found.missing)

    @property
    def _codec(self) -> str:
        return self.encoding or "utf-8"

    @property
    def _mark(self) -> bytes:
        return byte_order_mark(self._codec)

    def _encode(self, text: str) -> bytes:
        return text.encode(self._codec, self._errors)[len(self._mark) :]

    def _write(self, data: bytes) -> None:
        if self._at_start:
            self._at_start = False
            if self._mark and not (self.file.seekable() and self.file.tell()):
                self.file.write(self._mark)
        self.file.write(data)

    def _write_text(self, text: str) -> None:
        self._write(self._encode(text))

    def _ends(self, content: IO[bytes]) -> tuple[str, bytes, int]:
        """A text file's beginning, its last bytes, and its size."""
        start = content.read(CHUNK_SIZE)
        if start and self._mark != codecs.BOM_UTF8 and not start.startswith(self._mark):
            raise ValueError(f"it does not begin as a file in {self._codec} does")
        head = codecs.getincrementaldecoder(self._codec)().decode(start)
        size = content.seek(0, io.SEEK_END)
        content.seek(max(size - CHUNK_SIZE, 0))
        return head, content.read(), size

    def _without_space(self, data: bytes) -> bytes:
        spaces = [self._encode(space) for space in " \t\r\n"]
        while data.endswith(tuple(spaces)):
            data = data[: -len(spaces[0])]
        return data

    def _missing_newline(self, tail: bytes) -> bytes:
        return b"" if tail.endswith((self._encode("\n"), self._encode("\r"))) else self._encode("\n")

    def _offset_after(self, head: str) -> int:
        return len(head.encode(self._codec))


@cache
def byte_order_mark(encoding: str) -> bytes:
    return "".encode(encoding)


def leading_space(text: str) -> int:
    return len(text) - len(text.lstrip("\ufeff \t\r\n"))
