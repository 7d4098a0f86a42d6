"""One entry of FEEDS: takes items, fills one slot after another, and keeps its ledger balanced.

An item is buffered from the moment it is offered until its bytes are in the file, or it is rejected.
A fault of one item rejects that item. A fault of the file breaks the feed and stops the crawl.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from twisted.internet.defer import Deferred, gatherResults
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import call_deferred
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.protocols import Crawler, Work
from twscrape.base.text import hide_password
from twscrape.feeds.exporters.base import overrides
from twscrape.feeds.options import FeedSpec, ItemFilter
from twscrape.feeds.outputs import PIECE_SIZE
from twscrape.feeds.rejections import Rejections, reason_for
from twscrape.feeds.slot import FeedSlot, Position
from twscrape.feeds.staging import HeldRecords, Rejection

logger = logging.getLogger("twscrape.extensions.feedexport")

FLUSH_SIZE = 1 << 16
FLUSH_SECONDS = 1
# Each write of a compressed feed is compressed alone, so it pays to wait for more.
COMPRESSED_FLUSH_SECONDS = 10


class Feed:
    def __init__(self, spec: FeedSpec, crawler: Crawler) -> None:
        self.spec = spec
        self.name = f"feed {spec.name}"
        self.ledger = crawler.ledger.store(self.name)
        self.slot: FeedSlot | None = None
        self.batch_id = 1
        self.error: BaseException | None = None
        self.on_open: Callable[[FeedSlot, Position | None], None] = lambda slot, position: None
        self._crawler = crawler
        self._rejections = Rejections(self.name, self.ledger, crawler.settings["FEED_REJECTS"])
        takes_all = not overrides(spec.filter, ItemFilter, "accepts") and not spec.filter.item_classes
        self._accepts = None if takes_all else spec.filter.accepts
        self._flush_size = PIECE_SIZE if spec.packing.plugins else FLUSH_SIZE
        self._capture: Callable[[Any], Any] = _as_it_is
        self._recall: Callable[[Any], Any] = _as_it_is
        self._emit: Callable[[Any], Any] | None = None
        self._unwritten: list[Any] = []
        self._unconfirmed = 0
        self._held: dict[Work, HeldRecords] = {}
        self._timer: Any = None
        self._storing: list[Deferred[Any]] = []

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
            self._capture, self._emit = steps
            self._recall = slot.exporter._recall
        else:
            self._capture = self._recall = _as_it_is
            self._emit = self._export

    def offer(self, item: Any, work: Work | None) -> None:
        try:
            if self._accepts is not None and not self._accepts(item):
                return
            record = self._capture(item)
        except Exception as error:
            record = self._refuse(item, error)
        if work is None or self.error is not None:
            self.ledger.offer()
            self._write(record)
        else:
            self.ledger.offer(1, work.share)
            self._hold(record, work)

    def _refuse(self, item: Any, error: Exception) -> Rejection:
        message = "Rejected an item that cannot be written to %s: %r"
        logger.error(message, self.name, reason_for(error), extra={"spider": self._crawler.spider})
        return self._rejections.describe(item, error)

    def _write(self, record: Any) -> None:
        emit = self._emit
        if emit is None or type(record) is Rejection:
            self._write_unusual(record)
            return
        try:
            emit(record)
        except Exception as error:
            self._not_emitted(record, error)
            return
        slot: Any = self.slot
        slot.itemcount = count = slot.itemcount + 1
        self._unwritten.append(record)
        if count == self.spec.batch_size:
            self._close_slot(slot)
        elif self._buffered_bytes() >= self._flush_size:
            self.flush()
        elif self._timer is None:
            self._flush_later()

    def _write_unusual(self, record: Any) -> None:
        """A rejection, the first record of a batch, or one that came after the feed broke."""
        if type(record) is not Rejection and self.error is None and self._attempt(self.open_slot):
            self._write(record)
        else:
            self._reject(record)

    def _reject(self, record: Any) -> None:
        if type(record) is not Rejection:
            assert self.error is not None
            record = self._rejections.describe(self._recall(record), self.error)
        self._rejections.add(record)
        if self._timer is None:
            self._flush_later()

    def _export(self, item: Any) -> None:
        """Writes through an ``export_item`` of the user's, taking back what it wrote if it fails."""
        slot: Any = self.slot
        if slot.exporter is None and not self._attempt(slot.start_exporting):
            raise OSError(self.error)
        mark, state = slot.buffer.tell(), vars(slot.exporter).copy()
        try:
            slot.export(item)
        except Exception:
            if slot.buffer.tell() != mark:
                slot.buffer.truncate(slot.buffer.seek(mark))
                slot.exporter.__dict__ = state
            raise

    def _not_emitted(self, record: Any, error: Exception) -> None:
        if isinstance(error, OSError):
            self.fail(error)
            self._reject(record)
        else:
            self._reject(self._refuse(self._recall(record), error))

    def _hold(self, record: Any, work: Work) -> None:
        held = self._held.get(work)
        if held is None:
            held = self._held[work] = HeldRecords(self._crawler.settings["FEED_TEMPDIR"])
            work.on_acknowledge(partial(self._release, work))
        try:
            held.add(record)
        except OSError as error:
            self._detach(1, work)
            self._not_emitted(record, error)
        except Exception as error:
            self._hold(self._refuse(self._recall(record), error), work)

    def _release(self, work: Work) -> None:
        if held := self._held.pop(work, None):
            self._detach(held.count, work)
            self._attempt(partial(self._write_all, held))
            held.close()

    def _detach(self, count: int, work: Work) -> None:
        """From here on the items' fate goes with the file's position, and no longer with their work."""
        self.ledger.withdraw(count, work.share)
        self.ledger.offer(count)

    def _write_all(self, held: HeldRecords) -> None:
        for record in held:
            self._write(record)

    def _flush_later(self) -> None:
        delay = COMPRESSED_FLUSH_SECONDS if self.spec.packing.plugins else FLUSH_SECONDS
        self._timer = self._crawler.reactor.callLater(delay, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self.flush()

    def flush(self) -> None:
        slot = self.slot
        if slot and self._needs_flush(slot) and self._attempt(slot.flush):
            self._count_written(slot)
            self._attempt(slot.complete_small_header)
        self._rejections.flush()

    def _needs_flush(self, slot: FeedSlot) -> bool:
        """A checkpoint needs the file even before it has an item."""
        is_behind = slot.can_resume and self._is_kept(slot) and (slot.file is None or slot.buffer.tell() > 0)
        return bool(self._unwritten) or is_behind

    def _count_written(self, slot: FeedSlot) -> None:
        if slot.output.is_immediate:
            self.ledger.commit(len(self._unwritten))
        else:
            self._unconfirmed += len(self._unwritten)
        self._unwritten.clear()

    def _count_lost(self, count: int) -> None:
        if count:
            self.ledger.reject(count)
            self.ledger.notes.append(f"{count:,} items were in a file that could not be finished or stored")

    def _is_kept(self, slot: FeedSlot) -> bool:
        return bool(slot.itemcount or slot.file is not None or (slot.store_empty and slot.batch_id == 1))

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
        self._discard_held()
        for record in self._unwritten:
            self._reject(record)
        self._unwritten.clear()
        self._count_lost(self._unconfirmed)
        self._unconfirmed = 0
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
        if left_out := getattr(slot.exporter, "_left_out", None):
            self._crawler.ledger.fail(f"{self.name} lacks the fields {left_out}, which came too late to get a column")
        unconfirmed, self._unconfirmed = self._unconfirmed, 0
        self.slot = self._emit = None
        self.batch_id += 1
        storing = call_deferred(slot.storage.store, slot.file).addBoth(self._report_storing, slot, unconfirmed)
        self._storing.append(storing)
        storing.addCallback(lambda _: self._storing.remove(storing))

    def _report_storing(self, result: Any, slot: FeedSlot, unconfirmed: int) -> Deferred[Any]:
        what = f"{slot.format} feed ({slot.itemcount} items) in: {hide_password(slot.uri)}"
        extra = {"spider": slot.spider}
        if isinstance(result, Failure):
            logger.error("Error storing %s", what, exc_info=failure_to_exc_info(result), extra=extra)
            self._crawler.ledger.fail(f"Error storing {what}: {result.value}")
            self._count_lost(unconfirmed)
        else:
            logger.info("Stored %s", what, extra=extra)
            self.ledger.commit(unconfirmed)
        outcome = "failed" if isinstance(result, Failure) else "success"
        self._crawler.stats.inc_value(f"feedexport/{outcome}_count/{type(slot.storage).__name__}")
        return self._crawler.signals.send_catch_log_deferred(signals.feed_slot_closed, slot=slot)

    def close(self) -> Deferred[Any]:
        """Fires once every file is stored, or has failed."""
        self._discard_held()
        if self.slot and self._is_kept(self.slot):
            self._close_slot(self.slot)
        self.error, self._emit = self.error or OSError("the feed is closed"), None
        self._rejections.flush()
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        return gatherResults(list(self._storing))

    def _discard_held(self) -> None:
        """Their requests will run again."""
        for work, held in self._held.items():
            self.ledger.withdraw(held.count, work.share)
            held.close()
        self._held.clear()


def _as_it_is(item: Any) -> Any:
    return item
