"""One entry of FEEDS: fills one slot after another, and keeps its ledger balanced.

An item is buffered from the moment it is offered until its bytes are in the file, or it is rejected.
A fault of one item rejects that item. A fault of the file breaks the feed and stops the crawl.
"""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from secrets import token_hex
from tempfile import gettempdir

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from twscrape.base.awaiting import call_deferred
from twscrape.base.protocols import Crawler
from twscrape.exceptions import ConfigurationError
from twscrape.feeds.handover import Handover
from twscrape.feeds.options import FeedSpec
from twscrape.feeds.outputs import PIECE_SIZE, Vanished
from twscrape.feeds.rejections import Rejection, Rejections
from twscrape.feeds.replacing import Guard, both_named, newer_beside, shown
from twscrape.feeds.slot import FeedSlot, Position
from twscrape.feeds.storage import BlockingFeedStorage
from twscrape.feeds.uris import marked_uri, masked, scrubbed

logger = logging.getLogger("twscrape.extensions.feedexport")

FLUSH_SIZE = 1 << 16
FLUSH_SECONDS = 1
# Each write of a compressed feed is compressed alone, so it pays to wait for more.
COMPRESSED_FLUSH_SECONDS = 10


class Feed:
    """Owns the slot that is being filled, and each record from its writing until it is in the file."""

    def __init__(self, spec: FeedSpec, crawler: Crawler, guard: Guard) -> None:
        self.spec = spec
        self.name = f"feed {spec.name}"
        self.ledger = crawler.ledger.store(self.name)
        self.slot: FeedSlot | None = None
        self.batch_id = 1
        #: In a job, how the names of this feed's files in its folder begin.
        self.job_stem: Path | None = None
        self.only_adds = self.is_closed = False
        self.error: BaseException | None = None
        self.on_open: Callable[[FeedSlot, Position | None], None] = lambda slot, position: None
        self.on_end: Callable[[], None] = lambda: None
        self._crawler = crawler
        self.rejections = Rejections(self.name, self.ledger, crawler)
        self._guard = guard
        self.handover = Handover(self.ledger, self.rejections, guard, crawler)
        self._stored_in_slot = 0
        self._flush_size = PIECE_SIZE if spec.packing.plugins else FLUSH_SIZE
        self.capture: Callable[[object], object] = _as_it_is
        self.recall: Callable[[object], object] = _as_it_is
        self._emit: Callable[[object], object] | None = None
        self._unwritten: list[object] = []
        self._timer: IDelayedCall | None = None

    def uri(self, batch_id: int) -> str:
        return self.spec.uri(self.spec.uri_params(self._crawler.spider, batch_id))

    def new_slot(self, batch_id: int, uri: str | None = None) -> FeedSlot:
        slot = FeedSlot(self.spec, uri or self.uri(batch_id), batch_id, self._crawler, self._crawler.spider)
        slot.on_open, slot.is_in_job = self.on_open, self.job_stem is not None
        if slot.can_resume or slot.is_terminal:
            return slot
        if self.job_stem is not None:
            slot.use_spool(Path(f"{self.job_stem}-{batch_id}.spool"))
        elif slot.target is None and (isinstance(slot.storage, BlockingFeedStorage) or self._may_go_beside(slot)):
            folder = self._crawler.settings["FEED_TEMPDIR"] or gettempdir()
            slot.use_spool(Path(folder, f"feed-{token_hex(8)}.spool").absolute())
        return slot

    def _may_go_beside(self, slot: FeedSlot) -> bool:
        return self._crawler.this_run.has_expectations and slot.replaces is not False

    def add_only(self) -> None:
        self.only_adds, self.spec.options["overwrite"] = True, False

    def open_slot(self) -> None:
        slot = self.new_slot(self.batch_id)
        if self._crawler.this_run.scope == "retry":
            slot = self._sparing_the_first_run(slot)
        try:
            slot.prepare()
        except BaseException:
            slot.release()
            raise
        self.use(slot)

    def _sparing_the_first_run(self, slot: FeedSlot) -> FeedSlot:
        """Retried pages' items are added to the feed where that is known to work, and otherwise go beside it."""
        was_overwriting = self.spec.template in self._crawler.this_run.overwriting_feeds
        if slot.target is not None and slot.can_resume and was_overwriting and (new := newer_beside(slot.target)):
            self.ledger.note(both_named(shown(slot.target), shown(new), "the last run did not replace it"))
            return self.new_slot(slot.batch_id, str(new))
        if slot.target is not None:
            is_safe = slot.can_resume or not slot.target.exists()
        else:
            is_safe = slot.is_terminal or slot.replaces is False or self.spec.is_dated
        if is_safe:
            return slot
        uri = marked_uri(slot.uri, f"retry-{self._crawler.this_run.identity[:8]}")
        if uri is None:
            raise ValueError("--retry might replace what it holds. If its storage adds, set its 'overwrite' to False")
        self.ledger.note(both_named(masked(slot.uri), masked(uri), "it cannot be added to"))
        return self.new_slot(slot.batch_id, uri)

    def use(self, slot: FeedSlot) -> None:
        self.slot, self._stored_in_slot = slot, 0
        self.ledger.may_repeat = not (slot.can_resume and slot.is_in_job)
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

    def write_item(self, item: object) -> None:
        try:
            record = self.capture(item)
        except Exception as error:
            record = self.rejections.refuse(item, error)
        self.write(record)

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

    def settle(self) -> None:
        """The crawl is closing. From here on spiders and pipelines may read a plain feed, or take it away."""
        if self.slot and self.slot.itemcount and not self.spec.packing.plugins:
            self.flush()
        if (slot := self.slot) and self._attempt(slot.output.check):
            slot.output.is_watched = False

    def show_early(self) -> None:
        """So that those readers find this run's items under the feed's name."""
        slot = self.slot
        is_written = slot and slot.itemcount and slot.output.is_immediate and not self._unwritten
        if slot and is_written and slot.is_beside and not self._guard.objection():
            slot.take_place(is_finished=False)

    def _count_written(self, slot: FeedSlot) -> None:
        count = len(self._unwritten)
        if slot.output.is_immediate:
            self.ledger.commit(count)
            self._stored_in_slot += count
        else:
            slot.unconfirmed += count
        if slot.is_spooled_in_job:
            self.ledger.spool(count)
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
        self.error, self._guard.has_failed = error, True
        slot, self.slot, self._emit = self.slot, None, None
        self._crawler.stats.inc_value(f"feedexport/failed_count/{self.spec.storage_class.__name__}")
        self.on_end()
        for record in self._unwritten:
            self._reject(record)
        self._unwritten.clear()
        if slot:
            self._abandon(slot, error)
        uri = slot.uri if slot else self.spec.template
        message = scrubbed(f"Cannot write {self.name}: {error}", uri)
        is_plain = isinstance(error, (OSError, ValueError, ConfigurationError)) or masked(uri) != uri
        logger.error("%s", message, exc_info=None if is_plain else error)
        self._crawler.ledger.fail(message)
        self._stop_crawl()

    def _abandon(self, slot: FeedSlot, error: BaseException) -> None:
        slot.release()
        if slot.is_spooled_in_job:
            return
        if isinstance(error, Vanished):
            self.ledger.commit(-self._stored_in_slot)
            slot.unconfirmed += self._stored_in_slot
        self.rejections.count_lost(slot.unconfirmed)
        if slot.path and slot.path != slot.target and slot.path.exists():
            if not (slot.path.stat().st_size or slot.is_in_job):
                slot.path.unlink()
            elif slot.target:
                self.ledger.note(both_named(shown(slot.target), shown(slot.path), "the run failed"))
            else:
                self.ledger.note(f"What had been written is in {slot.path}")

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
        self.handover.store(slot)

    def close(self) -> Deferred[list[None]]:
        """Fires once every file is stored, or has failed."""
        self.on_end()
        if self.slot and self.slot.is_kept:
            self._close_slot(self.slot)
        elif self.slot:
            self.slot.release()
        self.is_closed = self.error is None
        self.error, self._emit = self.error or OSError("the feed is closed"), None
        self.rejections.flush()
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        return self.handover.close()


def _as_it_is(item: object) -> object:
    return item
