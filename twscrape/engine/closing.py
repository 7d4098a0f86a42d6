"""The end of a crawl: the work in hand is finished, and then everything is closed in order."""

import logging
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred, inlineCallbacks, succeed

from twscrape import signals
from twscrape.base.awaiting import Steps, as_deferred, call_deferred
from twscrape.base.legacy import call_with_accepted
from twscrape.base.protocols import Scheduler, Spider
from twscrape.base.waits import Abandoned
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
    def run(self, reason: str, finish_work_in_hand: Callable[[], object], on_end: Callable[[], None]) -> Steps[None]:
        engine = self._engine
        try:
            if engine.spider is not None:
                logger.info("Closing spider (%(reason)s)", {"reason": reason}, extra={"spider": engine.spider})
                if not (yield from self.attempt("Engine close failure", "the work in hand", finish_work_in_hand)):
                    engine.scraper.abandon_work()
            with self.awaiting_hooks():
                yield from self._close_parts(reason)
        finally:
            engine.spider, self._is_over = None, True
            on_end()
            self._crawler.time_slice.close()
            waiters, self._waiters = self._waiters, []
            for waiter in waiters:
                waiter.callback(None)

    def _close_parts(self, reason: str) -> Steps[None]:
        engine = self._engine
        if engine.spider is not None:
            yield from self._close_spider(engine.spider, reason)
        yield from self.attempt("Downloader close failure", "the downloader to close", engine.downloader.close)
        if engine.start_time is not None:
            stopped = partial(engine.signals.send_catch_log_deferred, signals.engine_stopped)
            yield from self.attempt("Engine close failure", "engine_stopped", stopped)

    def _close_spider(self, spider: Spider, reason: str) -> Steps[None]:
        crawler, scheduler = self._crawler, self._engine.scheduler
        feeds = crawler.get_extension(FeedExporter)
        closed = partial(crawler.signals.send_catch_log_deferred, signals.spider_closed, spider=spider, reason=reason)
        attempt = self.attempt
        yield from attempt("Scheduler close failure", "the scheduler", self._count_requests_left, scheduler, reason)
        yield from attempt("Scheduler close failure", "the last checkpoint", getattr(scheduler, "settle", None), reason)
        yield from attempt("Judging failure", "the ledger of the job", self._judge_whole, reason)
        yield from attempt("Feed flush failure", "the feeds to flush", feeds.flush if feeds else None)
        yield from attempt("Scraper close failure", "the pipelines to close", self._engine.scraper.close_spider)
        yield from attempt("Failed pages close failure", "the file of failed pages", crawler.pages.close, reason)
        yield from attempt(
            "Scheduler close failure", "the scheduler to close", getattr(scheduler, "close", None), reason
        )
        yield from attempt("Spider close failure", "spider_closed", closed)
        yield from attempt("Job close failure", "the job to close", getattr(crawler.job, "close", None), reason)
        yield from attempt("Run history failure", "the run history and alerts", self._judge.report, reason)
        yield from attempt("Stats close failure", "the stats to close", self._close_stats, spider, reason)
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

    def attempt(self, complaint: str, what: str, step: Callable[..., object] | None, *args: object) -> Steps[bool]:
        """Whether one step succeeded. If it fails so does the crawl, but the other steps still run."""
        try:
            yield step and self._crawler.waits.step(call_deferred(step, *args), what)
            return True
        except GeneratorExit:
            raise
        except Abandoned as problem:
            self._give_up(str(problem))
        except BaseException as error:
            self._crawler.ledger.fail(f"{complaint}: {error!r}")
            logger.exception(complaint, extra={"spider": self._crawler.spider})
        return False

    def _give_up(self, problem: str) -> None:
        job = self._crawler.job
        if job is not None and not job.has_failed:
            # What was abandoned may yet finish, after the stores have closed. It must not be confirmed.
            job.fail(problem)
        else:
            self._crawler.ledger.fail(problem)
            logger.error("%s", problem, extra={"spider": self._crawler.spider})
