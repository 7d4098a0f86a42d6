"""Counts, logs and keeps the items that a feed could not write."""

import logging

from twscrape.base.account import StoreLedger
from twscrape.base.protocols import Crawler
from twscrape.base.rejects import RejectsFile, encode_record

logger = logging.getLogger("twscrape.extensions.feedexport")

_MAX_BYTES_IN_MEMORY = 1 << 20
_MAX_REASON_LENGTH = 300


class Rejection(bytes):
    """A line for the rejects file, held like a record so that a request that runs again is not counted twice."""


class Rejections:
    """Owns a feed's lines for the rejects file until they are in it."""

    def __init__(self, store: str, ledger: StoreLedger, crawler: Crawler) -> None:
        self._crawler = crawler
        self._store = store
        self._ledger = ledger
        self._file = RejectsFile(path) if (path := crawler.settings["FEED_REJECTS"]) else None
        self._lines: list[bytes] = []
        self._size = 0

    def describe(self, item: object, error: BaseException) -> Rejection:
        return Rejection(encode_record(self._store, _reason_for(error), item))

    def refuse(self, item: object, error: Exception) -> Rejection:
        """For a fault of the item itself, which is logged."""
        message = "Rejected an item that cannot be written to %s: %r"
        logger.error(message, self._store, _reason_for(error), extra={"spider": self._crawler.spider})
        return self.describe(item, error)

    def count_lost(self, count: int) -> None:
        if count:
            self._ledger.reject(count)
            self._ledger.notes.append(f"{count:,} items were in a file that could not be finished or stored")

    def add(self, line: bytes) -> None:
        """Takes an item that was counted as buffered."""
        self._ledger.reject()
        self._lines.append(line)
        self._size += len(line)
        if self._size > _MAX_BYTES_IN_MEMORY:
            self.flush()

    def flush(self) -> None:
        lines, self._lines, self._size = self._lines, [], 0
        if not lines or self._file is None:
            return
        try:
            self._file.extend(lines)
        except OSError as error:
            logger.error("Could not keep %d rejected items in %s: %s", len(lines), self._file.path, error)
            self._ledger.note(f"some rejected items could not be written to {self._file.path}")
        else:
            self._ledger.note(f"rejected items are in {self._file.path}")


def _reason_for(error: BaseException) -> str:
    if isinstance(error, RecursionError):
        return "RecursionError: it is nested too deeply, or within itself"
    return f"{type(error).__name__}: {error}"[:_MAX_REASON_LENGTH]
