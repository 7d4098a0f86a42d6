"""The end of a crawl: the work in hand is finished, and then everything is closed in order."""

import logging
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred, inlineCallbacks, succeed

from twscrape import signals
from twscrape.base.awaiting import Steps, as_deferred, call_deferred
from twscrape.base.legacy import call_with_accepted
from twscrape.base.protocols import Scheduler, Spider
from twscrape.feeds import FeedExporter
from twscrape.quality.judge import Judge

if TYPE_CHECKING:
    from twscrape.engine.crawler import Crawler
    from twscrape.engine.execution import ExecutionEngine

logger = logging.getLogger("twscrape.core.engine")

# Further callers share a Deferred: a close may be asked for again at each of a million items.
_MOST_WAITERS = 1000

# Inherited by the opening or closing hooks that an engine is waiting for.
_hooks_of_caller: ContextVar[object] = ContextVar("hooks_of_caller", default=None)


class Closing:
    """Owns the order in which the parts close, and those who wait for the end."""

    def __init__(self, crawler: "Crawler", engine: "ExecutionEngine", judge: Judge) -> None:
        self._judge = judge
        self._engine = engine
        self._crawler = crawler
        self._awaited_hooks: object = None
        self._waiters: list[Deferred[None]] = []
        self._is_over = False

    def when_over(self) -> Deferred[None]:
        if self._is_over:
            return succeed(None)
        if len(self._waiters) < _MOST_WAITERS:
            self._waiters.append(Deferred())
        return self._waiters[-1]

    def for_caller(self) -> Deferred[None]:
        """``when_over``, except for a hook that the close is waiting for, which would otherwise wait for itself."""
        is_awaited = self._awaited_hooks is not None and _hooks_of_caller.get() is self._awaited_hooks
        return succeed(None) if is_awaited else self.when_over()

    @contextmanager
    def awaiting_hooks(self) -> Iterator[None]:
        """For use within ``inlineCallbacks``, which keeps the variable from its caller."""
        self._awaited_hooks = object()
        _hooks_of_caller.set(self._awaited_hooks)
        try:
            yield
        finally:
            self._awaited_hooks = None

    @inlineCallbacks
    def run(self, reason: str, finish_work_in_hand: Callable[[], Steps[None]]) -> Steps[None]:
        engine = self._engine
        try:
            if engine.spider is not None:
                logger.info("Closing spider (%(reason)s)", {"reason": reason}, extra={"spider": engine.spider})
                yield from finish_work_in_hand()
            with self.awaiting_hooks():
                yield from self._close_parts(reason)
        finally:
            engine.spider, self._is_over = None, True
            self._crawler.time_slice.close()
            waiters, self._waiters = self._waiters, []
            for waiter in waiters:
                waiter.callback(None)

    def _close_parts(self, reason: str) -> Steps[None]:
        engine = self._engine
        if engine.spider is not None:
            yield from self._close_spider(engine.spider, reason)
        yield from self._attempt("Downloader close failure", engine.downloader.close)
        if engine.start_time is not None:
            yield engine.signals.send_catch_log_deferred(signals.engine_stopped)

    def _close_spider(self, spider: Spider, reason: str) -> Steps[None]:
        crawler, scheduler = self._crawler, self._engine.scheduler
        feeds = crawler.get_extension(FeedExporter)
        yield from self._attempt("Scheduler close failure", self._count_requests_left, scheduler, reason)
        yield from self._attempt("Scheduler close failure", getattr(scheduler, "settle", None), reason)
        yield from self._attempt("Judging failure", self._judge_whole, reason)
        yield from self._attempt("Feed flush failure", feeds.flush if feeds else None)
        yield from self._attempt("Scraper close failure", self._engine.scraper.close_spider)
        yield from self._attempt("Failed pages close failure", crawler.pages.close, reason)
        yield from self._attempt("Scheduler close failure", getattr(scheduler, "close", None), reason)
        yield crawler.signals.send_catch_log_deferred(signals.spider_closed, spider=spider, reason=reason)
        yield from self._attempt("Job close failure", None if crawler.job is None else crawler.job.close, reason)
        yield from self._attempt("Run history failure", self._judge.report, reason)
        yield from self._attempt("Stats close failure", self._close_stats, spider, reason)
        logger.info("Spider closed (%(reason)s)", {"reason": reason}, extra={"spider": spider})

    def _judge_whole(self, reason: str) -> Deferred[object]:
        job = self._crawler.job
        whole = as_deferred(self._crawler.ledger if job is None or job.has_failed else job.whole_ledger())
        return whole.addCallback(lambda ledger: self._judge.judge(reason, ledger))

    def _count_requests_left(self, scheduler: Scheduler, reason: str) -> None:
        """A job keeps its own for the next run."""
        if self._crawler.job is None and isinstance(scheduler, Sized):
            self._crawler.ledger.leave_requests(len(scheduler))
        requests = self._crawler.ledger.requests
        if reason == "finished" and not scheduler.has_pending_requests():
            # The scheduler took these, and then dropped them or gave them to another process.
            requests.carry({"skipped": requests.waiting, "waiting": -requests.waiting})

    def _close_stats(self, spider: Spider, reason: str) -> object:
        ledger, stats = self._crawler.ledger, self._crawler.stats
        for complaint in ledger.audit():
            logger.error("%s", complaint, extra={"spider": spider})
        for key, count in ledger.as_stats().items():
            stats.set_value(key, count)
        return call_with_accepted(stats.close_spider, spider=spider, reason=reason)

    def _attempt(self, complaint: str, step: Callable[..., object] | None, *args: object) -> Steps[None]:
        """One step of closing. If it fails so does the crawl, but the other steps still run."""
        try:
            yield step and call_deferred(step, *args)
        except GeneratorExit:
            raise
        except BaseException as error:
            self._crawler.ledger.fail(f"{complaint}: {error!r}")
            logger.exception(complaint, extra={"spider": self._crawler.spider})
