"""The two places that a feed's bytes can go: a local file, which can be read back and cut, or a stream."""

import io
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, cast

from twscrape.base.files import replacing
from twscrape.base.legacy import overrides
from twscrape.base.protocols import Spider
from twscrape.feeds.claims import taking_turns
from twscrape.feeds.postprocessing import Packing, PostProcessingManager
from twscrape.feeds.replacing import new_file_beside, shown
from twscrape.feeds.storage import FeedStorageProtocol, FileFeedStorage, StdoutFeedStorage
from twscrape.feeds.tail import Tail, Write, checksum_before, last_bytes

PIECE_SIZE = 1 << 20


class Vanished(OSError):
    """What was written is gone."""


class LocalFile:
    """Items fill the file up to ``offset``. The format's footer always follows, so that it is valid at all times."""

    def __init__(self, path: Path, packing: Packing, overwrite: bool) -> None:
        self.path = path
        self.file: Any = None
        self.offset = 0
        self.overwrite = overwrite
        self.is_immediate = self.is_watched = True
        #: Other crawls may be adding lines to the same file.
        self.is_shared = False
        self.tail: Tail | None = None
        self._name = path.name
        self._packing = packing
        self._footer = b""

    def open(self, *, keep: bool) -> None:
        self.close()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.file = self.path.open("a+b", buffering=0)
        with self._turn(self.file):
            self.offset = self.file.seek(0, os.SEEK_END)
        self.is_watched &= _is_at(self.file, self.path)
        if not keep:
            self.cut(0)

    def _turn(self, file: IO[bytes]) -> AbstractContextManager[None]:
        return taking_turns(file) if self.is_shared else nullcontext()

    def cut(self, offset: int) -> None:
        self.file.truncate(offset)
        self.offset = offset

    def check(self) -> None:
        """Raises OSError if someone else has taken the file away, or changed it where that would cost items."""
        if not self.is_watched or self.file is None:
            return
        size, expected = os.fstat(self.file.fileno()).st_size, self.offset + len(self._footer)
        if size < expected:
            raise Vanished("it was emptied or cut short during the crawl")
        if size > expected and (self._footer or self.tail):
            raise OSError("someone else has written to it during the crawl")
        if _is_removed(self.file, self.path):
            raise OSError(f"it was removed or replaced during the crawl. What it held is in {self._rescue()}")

    def _rescue(self) -> Path:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            rescued = new_file_beside(self.path, "rescued")
            with rescued.open("wb") as copy:
                self.file.seek(0)
                shutil.copyfileobj(self.file, copy)
        except OSError as error:
            raise Vanished(f"it was removed or replaced during the crawl, and cannot be rescued: {error}") from None
        return shown(rescued)

    def write(self, data: bytes, footer: bytes = b"") -> None:
        """Writes all of ``data`` or, raising OSError, none."""
        data, footer = self.pack(data), self.pack(footer)
        with self._turn(self.file):
            self.check()
            if self._footer:
                self.cut(self.offset)
            self.offset = self.file.seek(0, os.SEEK_END)
            try:
                self._write_noted(data, footer)
            except OSError:
                with suppress(OSError):
                    self.cut(self.offset)
                    _write_all(self.file, self._footer)
                    self._note(b"", self._footer)
                raise
        self.offset += len(data)
        self._footer = footer

    def _write_noted(self, data: bytes, footer: bytes) -> None:
        self._note(data, footer)
        _write_all(self.file, data + footer)

    def _note(self, data: bytes, footer: bytes) -> None:
        if self.tail is not None:
            self.tail.note(Write(self.offset, checksum_before(self.offset, self.file), data, footer))

    def finish(self, data: bytes) -> None:
        """``data`` ends with the footer."""
        self.write(data)
        if not self.offset:
            self._write_noted(b"", self._packing.pack(b"", self._name))

    def close(self) -> None:
        if self.file is not None:
            self.file.close()

    def pack(self, data: bytes) -> bytes:
        return data and self._packing.pack(data, self._name)

    @contextmanager
    def content(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file, self._turn(file):
            # The readers of bzip2 and xz take an empty file for a damaged one.
            yield self._packing.unpacked(file) if os.fstat(file.fileno()).st_size else file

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
        footer = self.pack(footer)
        with replacing(target, draft):
            with draft.open("w+b") as file:
                file.writelines(map(self.pack, _in_pieces(content)))
                file.write(footer)
                file.flush()
                os.fsync(file.fileno())
                if self.tail is not None:
                    self.tail.note(last_bytes(self.file, self._footer), last_bytes(file, footer))
            shutil.copymode(target, draft)
        self.open(keep=True)
        self.offset -= len(footer)
        self._footer = footer


class StorageStream:
    """Whatever a storage opens. Nothing written can be taken back."""

    def __init__(
        self, storage: FeedStorageProtocol, spider: Spider | None, plugins: list[object], options: dict[str, Any]
    ) -> None:
        self.file: Any = None
        self.target: Any = None
        self.path: Path | None = None
        self.is_watched, self.is_shared = True, False
        self._storage, self._spider, self._plugins, self._options = storage, spider, plugins, options
        # Otherwise the items are safe only once the plugins have closed and the storage has stored the file.
        self.is_immediate = type(storage) in (FileFeedStorage, StdoutFeedStorage) and not plugins

    def open(self, path: Path | None) -> None:
        self.path = path
        self.file = self._storage.open(cast("Spider", self._spider))  # A merge has none, and its storages need none.
        if isinstance(self._storage, StdoutFeedStorage) and isinstance(self.file, io.BufferedWriter):
            # Bytes for a closed pipe, left in Python's own buffer, would fail again at exit and change the status.
            self.file.flush()
            self.file = open(self.file.fileno(), "wb", closefd=False)  # noqa: SIM115
        self.is_watched = path is not None and _is_at(self.file, path)
        self.target = self.file
        if self._plugins:
            self.target = PostProcessingManager(self._plugins, self.file, self._options)

    def check(self) -> None:
        is_open = self.file is not None and not getattr(self.file, "closed", False)
        if self.is_watched and self.path and is_open and _is_removed(self.file, self.path):
            raise Vanished("it was removed or replaced during the crawl")

    def write(self, data: bytes, footer: bytes = b"") -> None:
        self.check()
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


def _is_at(file: IO[bytes], path: Path) -> bool:
    """On some network file systems it never is, so there a file cannot be watched."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def _is_removed(file: IO[bytes], path: Path) -> bool:
    """Whether no name leads to an open file any more. Raises OSError if another does."""
    if _is_at(file, path):
        return False
    if os.fstat(file.fileno()).st_nlink:
        raise OSError("it was moved during the crawl, with the items written so far")
    return True


def is_terminal(storage: object) -> bool:
    """Whether it is standard output, a pipe or a device, whose reader expects the items as they come."""
    if isinstance(storage, FileFeedStorage):
        return not overrides(storage, FileFeedStorage, "open") and local_path(storage) is None
    return isinstance(storage, StdoutFeedStorage)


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
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        path.open("ab").close()
    else:  # Not under its own name, which another crawl may be opening.
        TemporaryFile(dir=path.parent).close()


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
