"""One entry of FEEDS: fills one slot after another, and keeps its ledger balanced.

An item is buffered from the moment it is offered until its bytes are in the file, or it is rejected.
A fault of one item rejects that item. A fault of the file breaks the feed and stops the crawl.
"""

import logging
from collections.abc import Callable
from functools import partial

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from twscrape.base.awaiting import call_deferred
from twscrape.base.protocols import Crawler
from twscrape.base.text import hide_password
from twscrape.feeds.handover import Handover
from twscrape.feeds.options import FeedSpec
from twscrape.feeds.outputs import PIECE_SIZE
from twscrape.feeds.rejections import Rejection, Rejections
from twscrape.feeds.slot import FeedSlot, Position

logger = logging.getLogger("twscrape.extensions.feedexport")

FLUSH_SIZE = 1 << 16
FLUSH_SECONDS = 1
# Each write of a compressed feed is compressed alone, so it pays to wait for more.
COMPRESSED_FLUSH_SECONDS = 10


class Feed:
    """Owns the slot that is being filled, and each record from its writing until it is in the file."""

    def __init__(self, spec: FeedSpec, crawler: Crawler) -> None:
        self.spec = spec
        self.name = f"feed {spec.name}"
        self.ledger = crawler.ledger.store(self.name)
        self.slot: FeedSlot | None = None
        self.batch_id = 1
        self.error: BaseException | None = None
        self.on_open: Callable[[FeedSlot, Position | None], None] = lambda slot, position: None
        self.on_end: Callable[[], None] = lambda: None
        self._crawler = crawler
        self.rejections = Rejections(self.name, self.ledger, crawler)
        self._handover = Handover(self.ledger, self.rejections, crawler)
        self._flush_size = PIECE_SIZE if spec.packing.plugins else FLUSH_SIZE
        self.capture: Callable[[object], object] = _as_it_is
        self.recall: Callable[[object], object] = _as_it_is
        self._emit: Callable[[object], object] | None = None
        self._unwritten: list[object] = []
        self._timer: IDelayedCall | None = None

    def new_slot(self, batch_id: int, uri: str | None = None) -> FeedSlot:
        spider = self._crawler.spider
        uri = uri or self.spec.uri(self.spec.uri_params(spider, batch_id))
        slot = FeedSlot(self.spec, uri, batch_id, self._crawler, spider)
        slot.on_open = self.on_open
        return slot

    def open_slot(self) -> None:
        slot = self.new_slot(self.batch_id)
        slot.prepare()
        self.use(slot)

    def use(self, slot: FeedSlot) -> None:
        self.slot = slot
        self.ledger.may_repeat = not (slot.can_resume and self._crawler.settings["JOBDIR"])
        self._buffered_bytes = slot.buffer.tell
        if steps := slot.steps():
            self.capture, self._emit = steps
            self.recall = slot.recall
        else:
            self.capture = self.recall = _as_it_is
            self._emit = partial(self._export, slot)

    def write(self, record: object) -> None:
        emit, slot = self._emit, self.slot
        if emit is None or slot is None or type(record) is Rejection:
            self._write_unusual(record)
            return
        try:
            emit(record)
        except Exception as error:
            self.not_written(record, error)
            return
        slot.itemcount = count = slot.itemcount + 1
        self._unwritten.append(record)
        if count == self.spec.batch_size:
            self._close_slot(slot)
        elif self._buffered_bytes() >= self._flush_size:
            self.flush()
        elif self._timer is None:
            self._flush_later()

    def _write_unusual(self, record: object) -> None:
        """A rejection, the first record of a batch, or one that came after the feed broke."""
        if type(record) is not Rejection and self.error is None and self._attempt(self.open_slot):
            self.write(record)
        else:
            self._reject(record)

    def _reject(self, record: object) -> None:
        if not isinstance(record, Rejection):
            assert self.error is not None
            record = self.rejections.describe(self.recall(record), self.error)
        self.rejections.add(record)
        if self._timer is None:
            self._flush_later()

    def _export(self, slot: FeedSlot, item: object) -> None:
        if slot.exporter is None and not self._attempt(slot.start_exporting):
            raise OSError(self.error)
        slot.export(item)

    def not_written(self, record: object, error: Exception) -> None:
        if isinstance(error, OSError):
            self.fail(error)
            self._reject(record)
        else:
            self._reject(self.rejections.refuse(self.recall(record), error))

    def _flush_later(self) -> None:
        delay = COMPRESSED_FLUSH_SECONDS if self.spec.packing.plugins else FLUSH_SECONDS
        self._timer = self._crawler.reactor.callLater(delay, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self.flush()

    def flush(self) -> None:
        slot = self.slot
        if slot and (self._unwritten or slot.is_behind) and self._attempt(slot.flush):
            self._count_written(slot)
            self._attempt(slot.complete_small_header)
        self.rejections.flush()

    def _count_written(self, slot: FeedSlot) -> None:
        if slot.output.is_immediate:
            self.ledger.commit(len(self._unwritten))
        else:
            slot.unconfirmed += len(self._unwritten)
        self._unwritten.clear()

    def _attempt(self, action: Callable[[], None]) -> bool:
        try:
            action()
        except Exception as error:
            self.fail(error)
            return False
        return True

    def fail(self, error: BaseException) -> None:
        """Gives the feed up: what it has not written, and whatever still comes, is rejected."""
        if self.error is not None:
            return
        self.error = error
        slot, self.slot, self._emit = self.slot, None, None
        if slot:
            slot.output.close()
        self._crawler.stats.inc_value(f"feedexport/failed_count/{self.spec.storage_class.__name__}")
        self.on_end()
        for record in self._unwritten:
            self._reject(record)
        self._unwritten.clear()
        self.rejections.count_lost(slot.unconfirmed if slot else 0)
        message = hide_password(f"Cannot write {self.name}: {error}")
        logger.error("%s", message, exc_info=None if isinstance(error, (OSError, ValueError)) else error)
        self._crawler.ledger.fail(message)
        self._stop_crawl()

    def _stop_crawl(self) -> None:
        if self._crawler.engine is not None:
            closing = call_deferred(self._crawler.engine.close_spider, self._crawler.spider, "feed_error")
            closing.addErrback(lambda failure: failure.trap(RuntimeError))  # It is closed already.

    def _close_slot(self, slot: FeedSlot) -> None:
        if not self._attempt(slot.finish_exporting):
            return
        self._count_written(slot)
        if not self._attempt(slot.complete_header):
            return
        if left_out := slot.left_out:
            self._crawler.ledger.fail(f"{self.name} lacks the fields {left_out}, which came too late to get a column")
        self.slot = self._emit = None
        self.batch_id += 1
        self._handover.store(slot)

    def close(self) -> Deferred[list[object]]:
        """Fires once every file is stored, or has failed."""
        self.on_end()
        if self.slot and self.slot.is_kept:
            self._close_slot(self.slot)
        self.error, self._emit = self.error or OSError("the feed is closed"), None
        self.rejections.flush()
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        return self._handover.all_stored()


def _as_it_is(item: object) -> object:
    return item
