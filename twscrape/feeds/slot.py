"""One file of a feed: its exporter, its buffer and its storage."""

import io
import lzma
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from twscrape.base.protocols import Crawler, Spider
from twscrape.feeds.claims import Claim, stand_in_for
from twscrape.feeds.exporters import CsvItemExporter
from twscrape.feeds.exporters.records import RecordExporter, State, Steps
from twscrape.feeds.options import FeedSpec
from twscrape.feeds.outputs import PIECE_SIZE, LocalFile, StorageStream, check_writable, is_terminal, local_path
from twscrape.feeds.postprocessing import Packing
from twscrape.feeds.replacing import has_content, move_over, new_file_beside
from twscrape.feeds.spool import ItemSpoolExporter
from twscrape.feeds.storage import FileFeedStorage
from twscrape.feeds.tail import checksum_before
from twscrape.feeds.uris import masked

# What reading a file that is not what it should be may raise.
UNREADABLE = (OSError, EOFError, LookupError, ValueError, lzma.LZMAError, zlib.error)


class Position(TypedDict):
    """Where a file stood at a checkpoint. Jobs store it as JSON."""

    path: str
    offset: int
    checksum: int
    items: int
    exporter: State


class FeedSlot:
    """Owns one file of a feed, with its exporter and storage.

    The built-in exporters and their subclasses write into ``buffer``. Any other gets the output's own file.
    ``target`` is the local file that the feed names, and ``path`` the one that is being written: the same, one
    beside it while an old file is in the way, or a spool. No file is made until there is something to write.
    """

    def __init__(
        self, spec: FeedSpec, uri: str, batch_id: int = 1, crawler: Crawler | None = None, spider: Spider | None = None
    ) -> None:
        self.uri, self.batch_id, self.crawler, self.spider = uri, batch_id, crawler, spider
        self.uri_template, self.format, self.filter = spec.template, spec.format, spec.filter
        self.feed_options, self.store_empty = spec.options, spec.options["store_empty"]
        self.spec, self.packing = spec, spec.packing
        self.storage = spec.storage(uri, crawler)
        self.target = self.path = local_path(self.storage)
        self.is_terminal = is_terminal(self.storage)
        self.buffer = io.BytesIO()
        self.buffer.name = str(self.path or uri)
        self.itemcount = 0
        #: How many of the written items are safe only once the storage has the file.
        self.unconfirmed = 0
        self.spool: Path | None = None
        self.is_spooled_in_job = self.spools_items = self.is_in_job = False
        #: Where an earlier run of the job, or this one, has sent the spool.
        self.delivered_to: str | None = None
        self.on_open: Callable[[FeedSlot, Position | None], None] = lambda slot, position: None
        self._is_buffered = isinstance(spec.exporter_class, type) and issubclass(spec.exporter_class, RecordExporter)
        self._claim: Claim | None = None
        self.exporter: Any = None
        self.output = self._choose_output(self.storage)

    def _choose_output(self, storage: Any) -> LocalFile | StorageStream:
        if self.path and self._is_buffered and self.packing.works_in_pieces:
            return LocalFile(self.path, self.packing, overwrite="w" in storage.write_mode)
        stream = StorageStream(storage, self.spider, self.packing.plugins, self.feed_options)
        stream.is_immediate &= self._is_buffered or self.path is not None
        return stream

    def use_spool(self, path: Path) -> None:
        """Call it before anything is written."""
        self.spool = self.path = path
        self.is_spooled_in_job = self.is_in_job
        self.spools_items = self.is_in_job and not self._is_buffered
        self._is_buffered |= self.spools_items
        self.packing = Packing({})
        self.output = self._choose_output(FileFeedStorage(str(path), feed_options={"overwrite": True}))
        self.output.is_immediate = False

    @property
    def file(self) -> Any:
        return self.output.file

    @property
    def can_resume(self) -> bool:
        return isinstance(self.output, LocalFile)

    @property
    def replaces(self) -> bool | None:
        """Whether the storage replaces what it had, or adds to it. None if nothing says."""
        if self.target is not None and not getattr(self.spec.exporter_class, "can_append", True):
            return True
        said = getattr(self.storage, "replaces", self.feed_options.get("overwrite"))
        return None if said is None else bool(said)

    @property
    def is_beside(self) -> bool:
        return self.spool is None and self.path != self.target

    @property
    def would_replace(self) -> bool:
        """Whether storing the file may destroy an old one."""
        if self.spool is None:
            return self.is_beside
        return self.replaces is not False and (has_content(self.target) if self.target else not self.spec.is_dated)

    @property
    def is_full(self) -> bool:
        return 0 < self.spec.batch_size <= self.itemcount

    @property
    def is_kept(self) -> bool:
        return bool(self.itemcount or self.file is not None or (self.store_empty and self.batch_id == 1))

    @property
    def is_behind(self) -> bool:
        """A checkpoint needs the file even before it has an item."""
        return self.can_resume and self.is_kept and (self.file is None or self.buffer.tell() > 0)

    @property
    def left_out(self) -> list[str]:
        """The fields that came too late to get a CSV column."""
        return getattr(self.exporter, "_left_out", [])

    def prepare(self) -> None:
        """Finds out whether the file can be written, and takes over what is in one that is appended to."""
        for path in filter(None, {self.target, self.path}):
            check_writable(path)
        if self._is_buffered:
            self.start_exporting()
        self.claim()
        if self.target and "a" in self.storage.write_mode and has_content(self.target):
            if self.replaces:
                raise ValueError(f"a {self.format} file cannot be added to. Overwrite it (-O), or name a new one")
            try:
                self.append()
            except UNREADABLE as error:
                advice = "Repair it, set the feed's options to match it, or overwrite it (-O)"
                raise ValueError(f"cannot append to this file: {error}. {advice}") from error

    def claim(self) -> None:
        """Raises ValueError if another crawl has the file."""
        output = self.output
        if self._claim is not None:
            return
        if self.target is not None:
            if isinstance(output, LocalFile) and not (self.is_in_job or self.replaces or self.spec.batch_size):
                output.is_shared = not (self.footer() or isinstance(self.exporter, CsvItemExporter))
            self._claim = Claim(self.target, output.is_shared)
        elif self.replaces and not self.is_terminal:
            self._claim = Claim(stand_in_for(masked(self.uri)))

    def claim_no_more(self) -> None:
        if self._claim is not None:
            self._claim.release()
            self._claim = None

    def release(self) -> None:
        """Lets go of all that is open."""
        self.output.close()
        self.claim_no_more()

    def discard_spool(self) -> None:
        if self.spool is not None:
            self.spool.unlink(missing_ok=True)

    def start_exporting(self) -> None:
        if self.exporter is not None:
            return
        file = self.buffer
        if isinstance(self.output, StorageStream) and not self._is_buffered:
            self.open()
            file = self.output.target
        self.exporter = ItemSpoolExporter(file) if self.spools_items else self.spec.exporter(file, self.crawler)
        self.exporter.start_exporting()
        if isinstance(self.exporter, CsvItemExporter):
            self.exporter._can_widen = self.can_resume

    def export(self, item: object) -> None:
        """Writes through an ``export_item`` of the user's, taking back what it wrote if it fails."""
        is_watched = not self._is_buffered and self.output.is_immediate
        size = self.file.tell() if is_watched else None
        mark, state = self.buffer.tell(), vars(self.exporter).copy()
        try:
            self.exporter.export_item(item)
        except Exception:
            if self.buffer.tell() != mark:
                self.buffer.truncate(self.buffer.seek(mark))
                self.exporter.__dict__ = state
            raise
        if is_watched and self.file.tell() == size:  # The exporter keeps items until it is finished.
            self.output.is_immediate = False

    def steps(self) -> Steps | None:
        return self.exporter._steps() if self._is_buffered else None

    def recall(self, record: object) -> object:
        return self.exporter._recall(record)

    def footer(self) -> bytes:
        return self.exporter._footer() if self._is_buffered else b""

    def append(self) -> None:
        """Goes on after the items that are in the file."""
        output = self.output
        if self.spool is not None or not isinstance(output, LocalFile):
            if self.footer():
                raise ValueError("what a custom postprocessing plugin wrote cannot be read back")
            return
        with output.content() as content:
            found = self.exporter._inspect(content)
        if found is None:
            output.overwrite = not output.is_shared
            return
        output.keep_content(found.end, self.footer())
        self.continue_from(found.state)
        self.on_open(self, self.position())
        self.buffer.write(found.missing)

    def continue_from(self, state: State) -> None:
        self._take_buffer()
        self.exporter._resume(state)

    def open(self) -> None:
        if self.file is not None:
            return
        if self.spool is not None:
            self.spool.touch(0o600)
        elif self.target and self.replaces and self.spec.spares_old_file and has_content(self.target):
            self.move_to(new_file_beside(self.target))
        if isinstance(self.output, LocalFile):
            self.on_open(self, None)
            self.output.open(keep=not self.output.overwrite)
        else:
            self.output.open(self.path)

    def move_to(self, path: Path) -> None:
        """The file is, or will be, under this name."""
        self.path = self.output.path = path
        if self.spool is None:
            self.storage.path = str(path)

    def take_place(self, *, is_finished: bool = True) -> None:
        """Replaces the old file. One that is not finished stays open, so it can only be renamed."""
        assert self.path is not None and self.target is not None
        try:
            if not self.file.closed:
                os.fsync(self.file.fileno())
            self.path.replace(self.target.resolve())
        except OSError:
            if not is_finished:
                return
            self.output.close()
            move_over(self.path, self.target)
        self.move_to(self.target)
        with suppress(AttributeError):  # For a subclass's store().
            getattr(self.file, "raw", self.file).name = str(self.target)

    def flush(self) -> None:
        self.open()
        self.output.write(self._take_buffer(), self.footer())

    def complete_small_header(self) -> None:
        if isinstance(self.output, LocalFile) and self.output.offset < PIECE_SIZE:
            self.complete_header()

    def _take_buffer(self) -> bytes:
        data = self.buffer.getvalue()
        self.buffer.seek(0)
        self.buffer.truncate()
        return data

    def finish_exporting(self) -> None:
        self.start_exporting()
        self.open()
        self.exporter.finish_exporting()
        self.output.finish(self._take_buffer())

    def complete_header(self) -> None:
        """Rewrites a CSV file that gained columns. A large one is left until it is finished."""
        if isinstance(self.exporter, CsvItemExporter) and self.can_resume:
            state = self.exporter._state()
            if state["header"] is not None and state["header"] != state["columns"]:
                self.rewrite_table(state, None)
                self.exporter._header = state["columns"]

    def rewrite_table(self, state: State, rows: int | None) -> None:
        assert isinstance(self.output, LocalFile)
        with self.output.content() as content:
            self.output.replace(self.exporter._widened(content, state, rows))

    def newer_header(self, state: State) -> list[str] | None:
        """The header of a CSV file that has been rewritten since this state."""
        if (known := state.get("header")) is None or not isinstance(self.output, LocalFile):
            return None
        with self.output.content() as content:
            try:
                header = self.exporter._table(content, state["delimiter"]).header_starting_with(known)
            except UNREADABLE:  # A rewritten file is whole, so this is the old one with a torn end.
                return None
        return None if header == known else header

    def position(self) -> Position | None:
        """Where the file stands after a flush, or None if there is no file to come back to."""
        if not isinstance(self.output, LocalFile) or self.file is None:
            return None
        return {
            "path": str(self.path),
            "offset": self.output.offset,
            "checksum": checksum_before(self.output.offset, self.file),
            "items": self.itemcount,
            "exporter": self.exporter._state(),
        }

    def reopen(self, position: Position) -> LocalFile:
        """Opens the file of a position as it is now."""
        if not isinstance(self.output, LocalFile):
            raise ValueError("its exporter, storage or postprocessing is no longer the same")
        if self.spool is None:
            self.move_to(Path(position["path"]))
        if not self.output.path.is_file():
            raise ValueError("it is missing")
        self.start_exporting()
        self.claim()
        self.output.overwrite = False
        self.output.draft.unlink(missing_ok=True)
        self.output.open(keep=True)
        self.itemcount = position["items"]
        return self.output
