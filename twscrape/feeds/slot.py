"""One file of a feed: its exporter, its buffer and its storage."""

import io
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict

from twscrape.base.protocols import Crawler, Spider
from twscrape.feeds.exporters import CsvItemExporter
from twscrape.feeds.exporters.records import RecordExporter, State, Steps
from twscrape.feeds.options import FeedSpec
from twscrape.feeds.outputs import PIECE_SIZE, LocalFile, Stream, check_writable, has_content, local_path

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

    The built-in exporters and their subclasses write into ``buffer``. Any other gets the storage's own file.
    A file is created or emptied only when there is something to write, so a spider can read its last output.
    """

    def __init__(
        self, spec: FeedSpec, uri: str, batch_id: int = 1, crawler: Crawler | None = None, spider: Spider | None = None
    ) -> None:
        self.uri, self.batch_id, self.crawler, self.spider = uri, batch_id, crawler, spider
        self.uri_template, self.format, self.filter = spec.template, spec.format, spec.filter
        self.feed_options, self.store_empty = spec.options, spec.options["store_empty"]
        self.storage = spec.storage(uri, crawler)
        self.path = local_path(self.storage)
        self.buffer = io.BytesIO()
        self.buffer.name = str(self.path or uri)
        self.itemcount = 0
        #: How many of the written items are safe only once the storage has the file.
        self.unconfirmed = 0
        self.on_open: Callable[[FeedSlot, Position | None], None] = lambda slot, position: None
        self._spec = spec
        self._is_buffered = isinstance(spec.exporter_class, type) and issubclass(spec.exporter_class, RecordExporter)
        self.exporter: Any = None
        self.output = self._choose_output()

    def _choose_output(self) -> LocalFile | Stream:
        if self.path and self._is_buffered and self._spec.packing.works_in_pieces:
            return LocalFile(self.path, self._spec.packing, overwrite="w" in self.storage.write_mode)
        stream = Stream(self.storage, self.spider, self._spec.packing.plugins, self.feed_options)
        stream.is_immediate &= self._is_buffered or self.path is not None
        return stream

    @property
    def file(self) -> Any:
        return self.output.file

    @property
    def can_resume(self) -> bool:
        return isinstance(self.output, LocalFile)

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
        if self.path:
            check_writable(self.path)
            is_added_to = "a" in self.storage.write_mode and has_content(self.path)
            if is_added_to and not getattr(self._spec.exporter_class, "can_append", True):
                raise ValueError(f"a {self.format} file cannot be added to. Overwrite it (-O), or name a new one")
        if not self._is_buffered:
            return
        self.start_exporting()
        if self.path and "a" in self.storage.write_mode and has_content(self.path):
            try:
                self._append()
            except UNREADABLE as error:
                advice = "Repair it, set the feed's options to match it, or overwrite it (-O)"
                raise ValueError(f"cannot append to this file: {error}. {advice}") from error

    def start_exporting(self) -> None:
        if self.exporter is not None:
            return
        file = self.buffer
        if isinstance(self.output, Stream) and not self._is_buffered:
            self.open()
            file = self.output.target
        self.exporter = self._spec.exporter(file, self.crawler)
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

    def _append(self) -> None:
        if not isinstance(self.output, LocalFile):
            if self.exporter._footer():
                raise ValueError("what a custom postprocessing plugin wrote cannot be read back")
            return
        with self.output.content() as content:
            found = self.exporter._inspect(content)
        if found is None:
            self.output.overwrite = True
            return
        self.output.keep_content(found.end, self.exporter._footer())
        self._continue_from(found.state)
        self.on_open(self, self.position())
        self.buffer.write(found.missing)

    def _continue_from(self, state: State) -> None:
        self._take_buffer()
        self.exporter._resume(state)

    def open(self) -> None:
        if self.file is not None:
            return
        if isinstance(self.output, LocalFile):
            self.on_open(self, None)
            self.output.open(keep=not self.output.overwrite)
        else:
            self.output.open()

    def flush(self) -> None:
        self.open()
        self.output.write(self._take_buffer(), self.exporter._footer() if self._is_buffered else b"")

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
                self._rewrite_table(state, None)
                self.exporter._header = state["columns"]

    def _rewrite_table(self, state: State, rows: int | None) -> None:
        assert isinstance(self.output, LocalFile)
        with self.output.content() as content:
            self.output.replace(self.exporter._widened(content, state, rows))

    def position(self) -> Position | None:
        """Where the file stands after a flush, or None if there is no file to come back to."""
        if not isinstance(self.output, LocalFile) or self.file is None:
            return None
        return {
            "path": str(self.path),
            "offset": self.output.offset,
            "checksum": self.output.checksum(self.output.offset),
            "items": self.itemcount,
            "exporter": self.exporter._state(),
        }

    def restore(self, position: Position) -> None:
        """Cuts the file back to a position. Doing so again changes nothing."""
        self.path = Path(position["path"])
        self.output = LocalFile(self.path, self._spec.packing, overwrite=False)
        if not self.path.is_file():
            raise ValueError("it is missing")
        self.output.draft.unlink(missing_ok=True)
        self.output.open(keep=True)
        self.start_exporting()
        self.itemcount = position["items"]
        state = self._cut_back(self.output, position)
        if self.output.offset:
            self._continue_from(state)
        self.flush()

    def _cut_back(self, output: LocalFile, position: Position) -> State:
        state = position["exporter"]
        if header := self._newer_header(output, state):
            # The rewrite moved every row, so they are counted instead.
            state = state | {"header": header, "columns": header}
            self._rewrite_table(state, state["rows"])
        elif output.offset < position["offset"]:
            raise ValueError(f"it has {output.offset:,} bytes, and the job had written {position['offset']:,}")
        elif output.checksum(position["offset"]) != position["checksum"]:
            raise ValueError("it has been changed since the job wrote it")
        else:
            output.cut(position["offset"])
        return state

    def _newer_header(self, output: LocalFile, state: State) -> list[str] | None:
        if state.get("header") is None:
            return None
        with output.content() as content:
            try:
                header = self.exporter._table(content, state["delimiter"]).header_starting_with(state["header"])
            except UNREADABLE:  # A rewritten file is whole, so this is the old one with a torn end.
                return None
        return None if header == state["header"] else header
