"""Makes acknowledged work permanent, about once a second.

At one instant a checkpoint takes the acknowledged works, the spider's state and the feeds' positions. It then
waits until the pipelines have flushed and the feeds are on the disk, and commits all three together.
"""

import json
import logging
import time
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredList, DeferredLock, inlineCallbacks, succeed
from twisted.internet.interfaces import IDelayedCall

from twscrape.base.account import Key
from twscrape.base.awaiting import Steps, as_deferred, call_deferred
from twscrape.base.hooks import adapt_hook
from twscrape.base.legacy import is_built_in
from twscrape.base.protocols import Checkpointing
from twscrape.base.shared_settings import ours
from twscrape.base.timers import cancel_timer
from twscrape.exceptions import ConfigurationError
from twscrape.feeds import FeedExporter
from twscrape.feeds.uris import masked
from twscrape.job.accounts import EXPOSED
from twscrape.job.values import Unserializable
from twscrape.job.work import Work

if TYPE_CHECKING:
    from twscrape.job.job import Job

logger = logging.getLogger("twscrape.core.scheduler")

# However large the spider's state grows, writing it down takes at most this share of the time.
_MAX_SHARE = 0.1
_FAILED = "A checkpoint failed: {}. Once that is put right, the same command goes on from the last one"
_UNSAFE = "A crash would lose any items held back until close_spider() by %s. Flush them in a checkpoint() method"


class Checkpoints:
    """Owns the timer, and the record of all that a job keeps besides its requests."""

    def __init__(self, job: "Job") -> None:
        self._job = job
        self._crawler = crawler = job.crawler
        self._interval = ours(crawler.settings).getfloat("CHECKPOINT_INTERVAL")
        if not self._interval > 0:
            raise ConfigurationError(f"CHECKPOINT_INTERVAL must be more than 0 seconds, not {self._interval}")
        pipelines = [each for each in job.pipelines if isinstance(each, Checkpointing) and callable(each.checkpoint)]
        self._hooks = [(type(each).__name__, adapt_hook(each.checkpoint, (), crawler.spider)) for each in pipelines]
        self._feeds = job.feeds
        self._turns = DeferredLock()
        self._timer: IDelayedCall | None = None
        self._cost = 0.0
        self._committed: dict[str, str] = {}
        self._exposed: list[Key] = []
        self._unsaved: set[str] = set()
        self._is_running = self._has_begun = self._had_reactor = False

    def restore(self, record: dict[str, str]) -> None:
        spider: Any = self._crawler.spider
        if "state" in record:
            try:
                spider.state = self._job.values.loads(record["state"])
            except Exception as error:
                raise ConfigurationError(f"Cannot read the job's spider.state: {error}") from error
        elif not hasattr(spider, "state"):
            spider.state = {}
        if "feeds" in record:
            self._restore_feeds(json.loads(record["feeds"]), was_closed=bool(record.get("reason")))
        elif self._feeds is not None and self._job.stored_before:
            self._protect_feeds(self._feeds, float(record.get("renewed", 0)))

    def begin(self) -> Deferred[None]:
        """The first checkpoint marks where the feeds start, so nothing may be written before it."""
        self._is_running = self._has_begun = True
        if names := [type(each).__name__ for each in self._job.pipelines if _may_buffer_unsafely(each)]:
            logger.warning(_UNSAFE, ", ".join(names), extra={"spider": self._crawler.spider})
        self._crawler.reactor.callWhenRunning(setattr, self, "_had_reactor", True)
        stores = self._crawler.ledger.stores
        self._exposed = [("store", name, EXPOSED) for name, store in stores.items() if store.may_repeat]
        self._count_exposure(1)
        return self.take_now()

    def take_now(self) -> Deferred[None]:
        taken = self._turns.run(self._take)
        return taken.addErrback(lambda failure: self._job.fail(_FAILED.format(failure.value)))

    def hurry(self) -> None:
        if self._timer is not None:
            self._timer.reset(0)

    def end(self) -> Deferred[None] | None:
        self._is_running = False
        return self.take_now() if self._has_begun else None

    @inlineCallbacks
    def commit_ending(self, reason: str) -> Steps[bool]:
        """Commits what changed while the spider and the stores closed. False if the job's figures are not final."""
        if self._has_begun and not self._job.has_failed:
            if not self._job.works.will_repeat_items():
                self._count_exposure(-1)
            record = self._spider_state() | {"reason": reason}
            if self._feeds is not None:
                record["feeds"] = json.dumps(self._feeds.ending())
                if self._feeds.has_failed_delivery:  # So that JOBDIR_RENEW leaves it.
                    record["reason"] = "feed_error"
            yield self._commit([self._job.books.take_loose()], record)
        return self._has_begun and not self._job.has_failed

    def _count_exposure(self, count: int) -> None:
        for key in self._exposed:
            self._job.books.post(key, count, None)

    def _protect_feeds(self, feeds: FeedExporter, renewed: float) -> None:
        """A worker without a record cannot go on in a file, and must not overwrite items that will not come again."""
        for store, path in feeds.files_to_overwrite().items():
            if self._job.stored_before.get(store) and path.stat().st_mtime >= renewed:
                raise ConfigurationError(
                    f"{path} holds items of this crawl, which would be overwritten. Give each worker a file of its "
                    "own, or append to it (-o); for a new crawl, set another FRONTIER_NAME"
                )

    def _restore_feeds(self, state: dict[str, Any], was_closed: bool) -> None:
        if self._feeds is None:
            names = ", ".join(map(masked, state["feeds"]))
            raise ConfigurationError(f"This job was writing to {names}: name the same feeds")
        self._feeds.restore(state, was_closed)

    @inlineCallbacks
    def _take(self) -> Steps[None]:
        cancel_timer(self._timer)
        self._timer = None
        if self._job.has_failed:
            return
        began = time.thread_time()
        works, record = self._job.take_acknowledged(), self._spider_state()
        self._cost = time.thread_time() - began
        if self._job.has_read_start:
            record["start"] = "read"
        feeds = self._feeds.checkpoint() if self._feeds else succeed(None)
        # Only now have the feeds counted all that their positions cover.
        works.append(self._job.books.take_loose())
        positions = yield from self._flush_stores(feeds)
        if positions is not None:
            record["feeds"] = json.dumps(positions)
        yield self._commit(works, record | {"reason": ""})
        if self._is_running:
            self._timer = self._crawler.reactor.callLater(max(self._interval, self._cost / _MAX_SHARE), self.take_now)
            self._job.hurry_if_idle()

    def _flush_stores(self, feeds: Awaitable[object]) -> Steps[object]:
        """Returns the feeds' positions."""
        named = self._crawler.waits.name
        flushes = [("the feeds", named(as_deferred(feeds), "the feeds to reach the disk"))]
        flushes += [(name, named(call_deferred(hook), f"{name}.checkpoint")) for name, hook in self._hooks]
        outcomes = yield DeferredList([flushed for _, flushed in flushes], consumeErrors=True)
        for (name, _), (succeeded, outcome) in zip(flushes, outcomes, strict=True):
            if not succeeded:
                raise OSError(f"{name} could not flush: {outcome.value!r}")
        for name, store in self._crawler.ledger.stores.items():
            if store.saved:
                raise OSError(f"{name} could not take its rows")
        return outcomes[0][1]

    def _commit(self, works: list[Work], record: dict[str, str]) -> Deferred[None] | None:
        # A reactor that stops cuts its connections, and the requests that fail by that are not done.
        if self._job.has_failed or (self._had_reactor and not self._crawler.reactor.running):
            return None
        for work in works:
            work.share.is_sealed = True
        changes = {name: text for name, text in record.items() if self._committed.get(name) != text}
        self._committed |= changes
        return as_deferred(self._job.frontier.commit(works, changes)).addCallback(self._confirm_feeds)

    def _confirm_feeds(self, _: object) -> None:
        if self._feeds is not None and not self._job.has_failed:
            self._feeds.confirm()

    def _spider_state(self) -> dict[str, str]:
        state = getattr(self._crawler.spider, "state", {})
        try:
            return {"state": self._job.values.dumps(state)}
        except Unserializable:
            pairs = state.items() if isinstance(state, dict) else [("", state)]
            return {"state": self._job.values.dumps(dict(filter(self._can_save, pairs)))}

    def _can_save(self, pair: tuple[object, object]) -> bool:
        try:
            self._job.values.plain([list(pair)])
        except Unserializable as error:
            if (name := repr(pair[0])) not in self._unsaved:
                self._unsaved.add(name)
                logger.error("spider.state[%s] is not saved, because it holds %s", name, error)
            return False
        return True


def _may_buffer_unsafely(pipeline: object) -> bool:
    closer = getattr(pipeline, "close_spider", None)
    return closer is not None and not is_built_in(closer) and not isinstance(pipeline, Checkpointing)
