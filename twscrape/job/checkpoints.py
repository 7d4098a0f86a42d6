"""Makes acknowledged work permanent, about once a second.

At one instant a checkpoint takes the acknowledged works, the spider's state and the feeds' positions. It then
waits until the pipelines have flushed and the feeds are on the disk, and commits all three together.
"""

import json
import logging
import time
from collections import Counter
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from twisted.internet.defer import Deferred, DeferredList, DeferredLock, inlineCallbacks

from twscrape.base.awaiting import call_deferred
from twscrape.base.hooks import adapt_hook
from twscrape.exceptions import ConfigurationError
from twscrape.job.accounts import unattributed_counts
from twscrape.job.values import Unserializable
from twscrape.job.work import Steps, Work

if TYPE_CHECKING:
    from twscrape.job.job import Job

logger = logging.getLogger("twscrape.core.scheduler")

# However large the spider's state grows, writing it down takes at most this share of the time.
_MAX_SHARE = 0.1
_FAILED = "A checkpoint failed: {}. Once that is put right, the same command goes on from the last one"
_UNSAFE = "A crash would lose any items held back until close_spider() by %s. Flush them in a checkpoint() method"


class Checkpoints:
    def __init__(self, job: "Job") -> None:
        self._job = job
        self._crawler = crawler = job.crawler
        self._interval = crawler.settings.getfloat("CHECKPOINT_INTERVAL")
        if not self._interval > 0:
            raise ConfigurationError(f"CHECKPOINT_INTERVAL must be more than 0 seconds, not {self._interval}")
        pipelines = [pipeline for pipeline in job.pipelines if callable(getattr(pipeline, "checkpoint", None))]
        self._hooks = [(type(each).__name__, adapt_hook(each.checkpoint, (), crawler.spider)) for each in pipelines]
        self._feeds = job.feeds
        self._turns = DeferredLock()
        self._timer: Any = None
        self._cost = 0.0
        self._committed: dict[str, str] = {}
        self._unattributed: Counter[tuple[str, ...]] = Counter()
        self._unsaved: set[str] = set()
        self._is_running = self._has_begun = self._had_reactor = False

    def restore(self, record: dict[str, str]) -> None:
        spider = self._crawler.spider
        if "state" in record:
            try:
                spider.state = self._job.values.loads(record["state"])
            except Exception as error:
                raise ConfigurationError(f"Cannot read the job's spider.state: {error}") from error
        elif not hasattr(spider, "state"):
            spider.state = {}
        if "feeds" in record:
            self._restore_feeds(json.loads(record["feeds"]))
        elif self._feeds is not None and self._job.frontier.totals:
            self._protect_feeds()

    def begin(self) -> Deferred[None]:
        """The first checkpoint marks where the feeds start, so nothing may be written before it."""
        self._is_running = self._has_begun = True
        if names := [type(each).__name__ for each in self._job.pipelines if _may_buffer_unsafely(each)]:
            logger.warning(_UNSAFE, ", ".join(names), extra={"spider": self._crawler.spider})
        self._crawler.reactor.callWhenRunning(setattr, self, "_had_reactor", True)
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
    def add_last_words(self, reason: str) -> Generator[Any, Any, bool]:
        """Commits what changed while the spider and the stores closed. False if the job's figures are not final."""
        if self._has_begun and not self._job.has_failed:
            yield self._commit([], self._spider_state() | {"reason": reason})
        return self._has_begun and not self._job.has_failed

    def _protect_feeds(self) -> None:
        """A worker without a record cannot go on in a file, and must not overwrite items that will not come again."""
        for store, path in self._feeds.files_to_overwrite().items():
            if json.dumps(["offered", store]) in self._job.frontier.totals:
                raise ConfigurationError(
                    f"{path} holds items of this crawl, which would be overwritten. Give each worker a file of its "
                    "own, or append to it (-o); for a new crawl, set another FRONTIER_NAME"
                )

    def _restore_feeds(self, state: dict[str, Any]) -> None:
        if self._feeds is None:
            raise ConfigurationError(f"This job was writing to {', '.join(state['feeds'])}: name the same feeds")
        self._feeds.restore(state)

    @inlineCallbacks
    def _take(self) -> Steps:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()
        self._timer = None
        if self._job.has_failed:
            return
        began = time.thread_time()
        works, record = self._job.take_acknowledged(), self._spider_state()
        self._cost = time.thread_time() - began
        if self._job.has_read_start:
            record["start"] = "read"
        feeds = yield self._flush_stores()
        if feeds is not None:
            record["feeds"] = json.dumps(feeds)
        yield self._commit(works, record | {"reason": ""})
        if self._is_running:
            self._timer = self._crawler.reactor.callLater(max(self._interval, self._cost / _MAX_SHARE), self.take_now)
            self._job.hurry_if_idle()

    @inlineCallbacks
    def _flush_stores(self) -> Generator[Any, Any, Any]:
        """Fires with the feeds' state."""
        hooks = [("the feeds", self._feeds.checkpoint if self._feeds else lambda: None), *self._hooks]
        outcomes = yield DeferredList([call_deferred(hook) for _, hook in hooks], consumeErrors=True)
        for (name, _), (succeeded, outcome) in zip(hooks, outcomes, strict=True):
            if not succeeded:
                raise OSError(f"{name} could not flush: {outcome.value!r}")
        for name, store in self._crawler.ledger.stores.items():
            if store.saved:
                raise OSError(f"{name} could not take its rows")
        return outcomes[0][1]

    def _commit(self, works: list[Work], record: dict[str, str]) -> Any:
        # A reactor that stops cuts its connections, and the requests that fail by that are not done.
        if self._job.has_failed or (self._had_reactor and not self._crawler.reactor.running):
            return None
        counts, rest = unattributed_counts(self._crawler.ledger), Work(b"")
        rest.counts, self._unattributed = counts - self._unattributed, counts
        changes = {name: text for name, text in record.items() if self._committed.get(name) != text}
        self._committed |= changes
        return self._job.frontier.commit([*works, rest], changes)

    def _spider_state(self) -> dict[str, str]:
        state = getattr(self._crawler.spider, "state", {})
        try:
            return {"state": self._job.values.dumps(state)}
        except Unserializable:
            pairs = state.items() if isinstance(state, dict) else [("", state)]
            return {"state": self._job.values.dumps(dict(filter(self._can_save, pairs)))}

    def _can_save(self, pair: tuple[Any, Any]) -> bool:
        try:
            self._job.values.plain([list(pair)])
        except Unserializable as error:
            if (name := repr(pair[0])) not in self._unsaved:
                self._unsaved.add(name)
                logger.error("spider.state[%s] is not saved, because it holds %s", name, error)
            return False
        return True


def _may_buffer_unsafely(pipeline: Any) -> bool:
    closer = getattr(pipeline, "close_spider", None)
    is_built_in = str(getattr(closer, "__module__", "")).startswith("twscrape.")
    return closer is not None and not is_built_in and not hasattr(pipeline, "checkpoint")
