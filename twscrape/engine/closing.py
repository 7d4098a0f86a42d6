"""The end of a crawl: the work in hand is finished, and then everything is closed in order."""

import logging
from collections.abc import Generator, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from twisted.internet.defer import Deferred, inlineCallbacks, succeed

from twscrape import signals
from twscrape.base.awaiting import call_deferred
from twscrape.base.hooks import accepted_names
from twscrape.feeds import FeedExporter

logger = logging.getLogger("twscrape.core.engine")

Steps = Generator[Any, Any, None]

# Further callers share a Deferred: a close may be asked for again at each of a million items.
_MOST_WAITERS = 1000

# Inherited by the opening or closing hooks that an engine is waiting for.
_hooks_of_caller: ContextVar[object] = ContextVar("hooks_of_caller", default=None)


class Closing:
    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self._crawler = engine.crawler
        self._awaited_hooks: object = None
        self._waiters: list[Deferred[None]] = []
        self._is_over = False
        self.quiet: Deferred[None] | None = None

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

    def check_if_quiet(self) -> None:
        if self.quiet is not None and not self._engine._traffic.inprogress:
            quiet, self.quiet = self.quiet, None
            quiet.callback(None)

    @inlineCallbacks
    def run(self, reason: str) -> Steps:
        engine = self._engine
        try:
            if engine.spider is not None:
                logger.info("Closing spider (%(reason)s)", {"reason": reason}, extra={"spider": engine.spider})
                yield from self._finish_work_in_hand()
            with self.awaiting_hooks():
                yield from self._close_parts(reason)
        finally:
            engine.spider, self._is_over = None, True
            engine._time.close()
            waiters, self._waiters = self._waiters, []
            for waiter in waiters:
                waiter.callback(None)

    def _finish_work_in_hand(self) -> Steps:
        # Whoever asked for the close may be in the middle of an item, or of start().
        yield self._engine._time.next_turn()
        self._engine._start.stop()
        self._engine._traffic.release_retries()
        quiet = self.quiet = Deferred()
        self.check_if_quiet()
        yield quiet
        yield self._engine.scraper.drain()

    def _close_parts(self, reason: str) -> Steps:
        engine = self._engine
        if engine.spider is not None:
            yield from self._close_spider(engine.spider, reason)
        yield from self._attempt("Downloader close failure", engine.downloader.close)
        if engine.start_time is not None:
            yield engine.signals.send_catch_log_deferred(signals.engine_stopped)

    def _close_spider(self, spider: Any, reason: str) -> Steps:
        crawler, scheduler = self._crawler, self._engine.scheduler
        yield from self._attempt("Scheduler close failure", self._count_requests_left, scheduler)
        yield from self._attempt("Scheduler close failure", getattr(scheduler, "settle", None), reason)
        yield from self._attempt("Feed flush failure", getattr(crawler.get_extension(FeedExporter), "flush", None))
        yield from self._attempt("Scraper close failure", self._engine.scraper.close_spider)
        yield from self._attempt("Scheduler close failure", getattr(scheduler, "close", None), reason)
        yield crawler.signals.send_catch_log_deferred(signals.spider_closed, spider=spider, reason=reason)
        yield from self._attempt("Job close failure", getattr(crawler.job, "close", None), reason)
        yield from self._attempt("Stats close failure", self._close_stats, spider, reason)
        logger.info("Spider closed (%(reason)s)", {"reason": reason}, extra={"spider": spider})

    def _count_requests_left(self, scheduler: Any) -> None:
        """A job keeps its own for the next run."""
        if self._crawler.job is None and isinstance(scheduler, Sized):
            self._crawler.ledger.requests_left = len(scheduler)

    def _close_stats(self, spider: Any, reason: str) -> Any:
        stats, offered = self._crawler.stats, {"spider": spider, "reason": reason}
        for key, count in self._crawler.ledger.as_stats().items():
            stats.set_value(key, count)
        return stats.close_spider(**{name: offered[name] for name in accepted_names(stats.close_spider, list(offered))})

    def _attempt(self, complaint: str, step: Any, *args: Any) -> Steps:
        """One step of closing. If it fails so does the crawl, but the other steps still run."""
        try:
            yield step and call_deferred(step, *args)
        except GeneratorExit:
            raise
        except BaseException as error:
            self._crawler.ledger.fail(f"{complaint}: {error!r}")
            logger.exception(complaint, extra={"spider": self._crawler.spider})
