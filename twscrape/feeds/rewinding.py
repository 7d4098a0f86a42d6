"""Takes a feed's file back to a checkpoint, cutting only what is provably the job's own."""

import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from twscrape.feeds.exporters.records import State
from twscrape.feeds.outputs import PIECE_SIZE
from twscrape.feeds.replacing import new_file_beside, write_anew
from twscrape.feeds.slot import UNREADABLE, FeedSlot, Position
from twscrape.feeds.tail import Extent, Tail, Write, checksum_before, extent_of

logger = logging.getLogger("twscrape.extensions.feedexport")


class Rewinder:
    """Works on one slot. Doing so again changes nothing. Raises one of ``UNREADABLE``.

    ``lacks_proof`` says that the job may have written more than its tail shows: the machine has restarted, or the
    job is from before there were tails. What follows the position is then cut, but kept in the job's folder.
    """

    def __init__(self, slot: FeedSlot, tail: Tail | None, lacks_proof: bool, was_closed: bool) -> None:
        self._slot = slot
        self._tail = tail
        self._lacks_proof = lacks_proof
        self._was_closed = was_closed

    def rewind(self, position: Position) -> None:
        slot = self._slot
        self._output = output = slot.reopen(position)
        output.tail = self._tail
        state = position["exporter"]
        if header := slot.newer_header(state):
            state = self._cut_rows(state | {"header": header, "columns": header})
        elif not self._cut_bytes(position):
            logger.warning("%s was added to since this job wrote it. The job goes on at its end", output.path)
            self._disown()
            slot.append()
            return
        if output.offset:
            slot.continue_from(state)
        slot.flush()

    def _cut_bytes(self, position: Position) -> bool:
        """False if someone else's items are left at the end."""
        output, offset = self._output, position["offset"]
        if output.offset < offset:
            raise ValueError(f"it has {output.offset:,} bytes, and the job had written {offset:,}")
        if checksum_before(offset, output.file) != position["checksum"]:
            raise ValueError("it has been changed since the job wrote it")
        footer = self._slot.footer()
        at_position = Write(offset, position["checksum"], b"", output.pack(footer))
        extents = [self._extent(), extent_of(at_position, output.file)]
        end = max(extent.end for extent in extents if extent)
        if any(extent.is_all for extent in extents if extent) or self._holds_only(offset, footer):
            output.cut(offset)
        elif not self._was_closed and (self._lacks_proof or self._is_fragment(end)):
            self._keep_from(offset)
            output.cut(offset)
        elif end > offset and footer:
            raise ValueError("someone has added to it after the job was killed, and their items cannot be told apart")
        else:
            self._take_out(offset, end)
            return False
        return True

    def _holds_only(self, offset: int, footer: bytes) -> bool:
        """A compressed footer differs from one writing to the next."""
        file = self._output.file
        file.seek(offset)
        try:
            return self._slot.packing.unpacked(file).read(len(footer) + 1) == footer
        except UNREADABLE:
            return False

    def _is_fragment(self, start: int) -> bool:
        """Less than a line is nobody's item."""
        self._output.file.seek(start)
        return not self._slot.packing.plugins and b"\n" not in self._output.file.read(PIECE_SIZE)

    def _cut_rows(self, state: State) -> State:
        """A rewrite for a new column has moved every row, so they are counted instead."""
        extent = self._extent()
        if not (extent and extent.is_all):
            if not self._lacks_proof:
                raise ValueError("it has been changed since the job wrote it")
            self._keep_from(0)
        self._slot.rewrite_table(state, state["rows"])
        return state

    def _extent(self) -> Extent | None:
        if self._slot.spool is not None:
            return Extent(0, is_all=True)
        return self._tail.extent_in(self._output.file) if self._tail else None

    def _keep_from(self, offset: int) -> None:
        if self._tail is not None:
            keep_end_of(self._output.path, offset, self._tail.path.parent)

    def _take_out(self, start: int, end: int) -> None:
        def fill(draft: Path) -> None:
            with draft.open("wb") as file:
                file.writelines(self._bytes(0, start))
                file.writelines(self._bytes(end, self._output.offset))

        if end > start:
            write_anew(self._output.path, fill)
            self._output.open(keep=True)

    def _bytes(self, start: int, end: int) -> Iterator[bytes]:
        self._output.file.seek(start)
        return (self._output.file.read(min(PIECE_SIZE, end - at)) for at in range(start, end, PIECE_SIZE))

    def _disown(self) -> None:
        """Until the next checkpoint a tail would claim the others' items, which lie between it and the position."""
        self._output.tail = None
        if self._tail is not None:
            self._tail.path.unlink(missing_ok=True)


def remove_if_ours(path: Path, tail: Tail, lacks_proof: bool) -> None:
    """For a file that the job began after its last checkpoint. Raises ValueError."""
    if not path.exists():
        return
    with path.open("rb") as file:
        extent = tail.extent_in(file)
    if path.stat().st_size and not (extent and extent.is_all):
        if not lacks_proof:
            raise ValueError("it has been changed since the job wrote it. Move it away")
        keep_end_of(path, 0, tail.path.parent)
    path.unlink()


def keep_end_of(path: Path, offset: int, folder: Path) -> None:
    kept = new_file_beside(folder / path.name, "cut")
    with path.open("rb") as source, kept.open("wb") as copy:
        source.seek(offset)
        shutil.copyfileobj(source, copy)
    logger.warning("The end of %s is cut off as this job's unfinished work. A copy is in %s", path, kept)
