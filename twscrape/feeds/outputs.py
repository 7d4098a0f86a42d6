"""The two places that a feed's bytes can go: a local file, which can be read back and cut, or a stream."""

import io
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from twscrape.base.legacy import overrides
from twscrape.base.protocols import Spider
from twscrape.feeds.postprocessing import Packing, PostProcessingManager
from twscrape.feeds.storage import FeedStorageProtocol, FileFeedStorage, StdoutFeedStorage

PIECE_SIZE = 1 << 20
_CHECKED_BYTES = 256


class LocalFile:
    """Items fill the file up to ``offset``. The format's footer always follows, so that it is valid at all times."""

    is_immediate = True

    def __init__(self, path: Path, packing: Packing, overwrite: bool) -> None:
        self.path = path
        self.file: Any = None
        self.offset = 0
        self.overwrite = overwrite
        self._packing = packing
        self._footer = b""

    def open(self, *, keep: bool) -> None:
        self.close()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.file = self.path.open("a+b", buffering=0)
        self.offset = self.file.seek(0, os.SEEK_END)
        if not keep:
            self.cut(0)

    def cut(self, offset: int) -> None:
        self.file.truncate(offset)
        self.offset = offset

    def write(self, data: bytes, footer: bytes = b"") -> None:
        """Writes all of ``data`` or, raising OSError, none."""
        data, footer = self._pack(data), self._pack(footer)
        if self._footer:
            self.cut(self.offset)
        # Another process may be appending lines to the same file.
        self.offset = self.file.seek(0, os.SEEK_END)
        try:
            _write_all(self.file, data + footer)
        except OSError:
            with suppress(OSError):
                self.cut(self.offset)
                _write_all(self.file, self._footer)
            raise
        self.offset += len(data)
        self._footer = footer

    def finish(self, data: bytes) -> None:
        self.write(data)
        if not self.offset:
            _write_all(self.file, self._packing.pack(b"", self.path.name))

    def close(self) -> None:
        if self.file is not None:
            self.file.close()

    def _pack(self, data: bytes) -> bytes:
        return data and self._packing.pack(data, self.path.name)

    def checksum(self, offset: int) -> int:
        """Tells the file that a position was taken in from another of the same name."""
        self.file.seek(max(offset - _CHECKED_BYTES, 0))
        return zlib.crc32(self.file.read(min(offset, _CHECKED_BYTES)))

    @contextmanager
    def content(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file:
            yield self._packing.unpacked(file)

    def keep_content(self, size: int, footer: bytes) -> None:
        """Opens the file with the first ``size`` bytes of its content and the footer."""
        self.open(keep=True)
        if footer and self._packing.plugins:
            with self.content() as content:
                self.replace((content.read(min(PIECE_SIZE, size - at)) for at in range(0, size, PIECE_SIZE)), footer)
        elif footer:
            self.cut(size)
            self.write(b"", footer)

    @property
    def draft(self) -> Path:
        target = self.path.resolve()
        return target.with_name(f".{target.name}.new")

    def replace(self, content: Iterable[bytes], footer: bytes = b"") -> None:
        """Gives the file new content in one step, so that a crash leaves the old or the new."""
        target, draft = self.path.resolve(), self.draft
        footer = self._pack(footer)
        try:
            with draft.open("wb") as file:
                file.writelines(map(self._pack, _in_pieces(content)))
                file.write(footer)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        self.open(keep=True)
        self.offset -= len(footer)
        self._footer = footer


class Stream:
    """Whatever a storage opens. Nothing written can be taken back."""

    def __init__(
        self, storage: FeedStorageProtocol, spider: Spider | None, plugins: list[object], options: dict[str, Any]
    ) -> None:
        self.file: Any = None
        self.target: Any = None
        self._storage, self._spider, self._plugins, self._options = storage, spider, plugins, options
        # Otherwise the items are safe only once the plugins have closed and the storage has stored the file.
        self.is_immediate = type(storage) in (FileFeedStorage, StdoutFeedStorage) and not plugins

    def open(self) -> None:
        self.file = self._storage.open(cast("Spider", self._spider))  # A merge has none, and its storages need none.
        if isinstance(self._storage, StdoutFeedStorage) and isinstance(self.file, io.BufferedWriter):
            # Bytes for a closed pipe, left in Python's own buffer, would fail again at exit and change the status.
            self.file.flush()
            self.file = open(self.file.fileno(), "wb", closefd=False)  # noqa: SIM115
        self.target = self.file
        if self._plugins:
            self.target = PostProcessingManager(self._plugins, self.file, self._options)

    def write(self, data: bytes, footer: bytes = b"") -> None:
        if data:
            self.target.write(data)
        self._flush()

    def finish(self, data: bytes) -> None:
        self.write(data)
        if self._plugins:
            self.target.close()
            self._flush()

    def close(self) -> None:
        """Lets go of a file that has failed."""
        if self.file is not getattr(self._storage, "_stdout", None):
            with suppress(OSError, AttributeError):
                self.file.close()

    def _flush(self) -> None:
        if hasattr(self.file, "flush") and not getattr(self.file, "closed", False):
            self.file.flush()


def local_path(storage: object) -> Path | None:
    """The path of an ordinary file that the storage would open in the ordinary way."""
    if not isinstance(storage, FileFeedStorage) or overrides(storage, FileFeedStorage, "open"):
        return None
    path = Path(storage.path).absolute()
    is_special = path.parent in (Path("/dev"), Path("/dev/fd")) or (path.exists() and not path.is_file())
    return None if is_special and not path.is_dir() else path


def check_writable(path: Path) -> None:
    """Raises OSError as writing would, but leaves a file, or its absence, as it is."""
    path = path.resolve()
    existed = path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.open("ab").close()
    if not existed:
        path.unlink()


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _write_all(file: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]


def _in_pieces(content: Iterable[bytes]) -> Iterator[bytes]:
    piece = bytearray()
    for data in content:
        piece += data
        if len(piece) >= PIECE_SIZE:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)
