"""The engine: opens a crawl, keeps requests flowing while there is room, and closes it in order."""

import logging
from collections.abc import Generator, Sized
from types import SimpleNamespace
from typing import Any

from twisted.internet.defer import Deferred, inlineCallbacks, succeed
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import call_deferred, maybe_deferred_to_future
from twscrape.base.hooks import accepted_names, adapt_hook
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.timeslice import TimeSlice
from twscrape.engine.start import StartReader
from twscrape.engine.traffic import Traffic
from twscrape.exceptions import CloseSpider, ConfigurationError, DontCloseSpider
from twscrape.http import Request, Response
from twscrape.scraper import Scraper

logger = logging.getLogger("twscrape.core.engine")

# How often an idle crawl that was kept open looks for work, and sends spider_idle, again.
_HEARTBEAT_SECONDS = 5.0
_SCHEDULER_METHODS = ("has_pending_requests", "enqueue_request", "next_request")

Steps = Generator[Any, Any, None]


class ExecutionEngine:
    def __init__(self, crawler: Any, spider_closed_callback: Any = None) -> None:
        self.crawler = crawler
        self.settings = crawler.settings
        self.signals = crawler.signals
        self.logformatter = crawler.logformatter
        self.spider: Any = None
        self.scheduler: Any = None
        self.running = False
        self.paused = False
        self.start_time: float | None = None
        self.close_reason: str | None = None
        self.downloader = load_object(self.settings["DOWNLOADER"])(crawler)
        self.scraper = Scraper(crawler)
        self._time: TimeSlice = self.scraper._time
        self._scheduler_empty = self.signals.channel(signals.scheduler_empty)
        self._heartbeat = LoopingCall(self._work)
        self._heartbeat.clock = crawler.reactor
        self._close_if_idle = True
        self._is_awake = self._is_dispatching = self._is_opening = self._is_closed = False
        self._quiet: Deferred[None] | None = None
        self._close_waiters: list[Deferred[None]] = []

    @inlineCallbacks
    def open_spider(self, spider: Any = None, start_requests: Any = (), close_if_idle: bool = True) -> Steps:
        """Fires once the scheduler and the pipelines are open and ``spider_opened`` is handled."""
        self._is_opening = True
        try:
            yield from self._open(close_if_idle)
        finally:
            self._is_opening = False
            if self.close_reason is not None:
                self._close()

    @inlineCallbacks
    def start(self, _start_request_processing: bool = True) -> Steps:
        """Lets requests flow. Fires when the crawl has closed."""
        if self.close_reason is None:
            self.start_time = self.crawler.reactor.seconds()
            yield self.signals.send_catch_log_deferred(signals.engine_started)
        if self.close_reason is None:
            self.running = True
            self._heartbeat.start(_HEARTBEAT_SECONDS, now=False)
            self._start.begin() if _start_request_processing else self._start.stop()
            self.wake()
        yield self._when_closed()

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> Deferred[None]:
        """Takes no more requests from the scheduler, and fires once all that is under way has finished."""
        if self.close_reason is None:
            self.close_reason = reason
            if not self._is_opening:
                self._close()
        return self._when_closed()

    def stop(self) -> Deferred[None]:
        return self.close_spider(reason="shutdown")

    close = stop

    def crawl(self, request: Request, spider: Any = None) -> None:
        """Queues a request. Nothing is downloaded before this returns."""
        if self.spider is None:
            raise RuntimeError(f"No open spider to crawl: {request}")
        if self._traffic.schedule(request) and not self._is_awake:
            self.wake()

    def download(self, request: Request, spider: Any = None) -> Deferred[Response]:
        """Fetches a request past the scheduler and the spider middlewares, whatever the back-pressure."""
        if self.spider is None:
            raise RuntimeError(f"No open spider to crawl: {request}")
        return self._download(request)

    def pause(self) -> None:
        self.paused = True

    def unpause(self) -> None:
        self.paused = False
        self.wake()

    def wake(self) -> None:
        """Looks for work on the reactor's next turn."""
        if not self._is_awake and self.running:
            self._is_awake = True
            self._time.call_next_turn(self._work_on_waking)

    def needs_backout(self) -> bool:
        return not self.running or self.downloader.needs_backout() or self.scraper.needs_backout()

    def spider_is_idle(self) -> bool:
        if self._traffic.inprogress or not self._start.is_done or not self.scraper.is_idle():
            return False
        return not self.downloader.active and not self.scheduler.has_pending_requests()

    @property
    def slot(self) -> Any:
        """The engine's state in the shape that older code reads it."""
        if self.spider is None:
            return None
        return SimpleNamespace(
            scheduler=self.scheduler,
            inprogress=self._traffic.inprogress.keys(),
            closing=None if self.close_reason is None else self._when_closed(),
            close_if_idle=self._close_if_idle,
            nextcall=SimpleNamespace(schedule=lambda delay=0: self.wake()),
        )

    _slot = slot

    async def open_spider_async(self, *, close_if_idle: bool = True) -> None:
        await maybe_deferred_to_future(self.open_spider(close_if_idle=close_if_idle))

    async def start_async(self, *, _start_request_processing: bool = True) -> None:
        await maybe_deferred_to_future(self.start(_start_request_processing))

    async def close_spider_async(self, *, reason: str = "cancelled") -> None:
        await maybe_deferred_to_future(self.close_spider(reason=reason))

    async def stop_async(self) -> None:
        await maybe_deferred_to_future(self.stop())

    close_async = stop_async

    async def download_async(self, request: Request) -> Response:
        return await maybe_deferred_to_future(self.download(request))  # type: ignore[no-any-return]

    @inlineCallbacks
    def _download(self, first: Request) -> Generator[Any, Any, Response]:
        result: Any = first
        self._traffic.enter(first)
        try:
            while isinstance(request := result, Request):
                yield self._traffic.back_off(request)
                result = self._traffic.noted((yield call_deferred(self.downloader.fetch, request)), request)
            return result  # type: ignore[no-any-return]
        finally:
            self._traffic.leave(first)

    def _open(self, close_if_idle: bool) -> Steps:
        spider = self.crawler.spider
        logger.info("Spider opened", extra={"spider": spider})
        self.scheduler = _build_scheduler(self.crawler)
        self._traffic = Traffic(self.crawler, self.scheduler, self._on_progress)
        self._start = StartReader(self.crawler, self.scheduler)
        self._close_if_idle = close_if_idle
        self._start.prepare()
        if hasattr(self.scheduler, "open"):
            yield call_deferred(self.scheduler.open, spider)
        yield self._open_job()
        self.spider = spider
        yield self.scraper.open_spider()
        adapt_hook(self.crawler.stats.open_spider, (), spider)()
        yield self.signals.send_catch_log_deferred(signals.spider_opened, spider=spider)

    def _open_job(self) -> Any:
        if self.crawler.job is not None:
            return self.crawler.job.open()
        complaint = f"needs twscrape's Scheduler or a subclass of it, which {type(self.scheduler).__name__} is not"
        if self.settings["FRONTIER_URL"]:
            raise ConfigurationError(f"FRONTIER_URL {complaint}")
        if self.settings["JOBDIR"]:
            logger.warning("Resuming after a crash %s", complaint)
        return None

    def _on_progress(self) -> None:
        # Not at once: a turn's responses, and then its requests, are cheaper handled together than alternately.
        if not self._is_awake:
            self.wake()
        if self._quiet is not None:
            self._check_if_quiet()

    def _work_on_waking(self) -> None:
        self._is_awake = False
        self._work()

    def _work(self) -> None:
        if self._dispatch():
            if self._start.room is not None:
                self._start.resume_if_room()
            if not self._traffic.inprogress and self._close_if_idle and self.spider_is_idle():
                self._on_idle()

    def _dispatch(self) -> bool:
        """Starts requests while there is room. False if that has to be left for later."""
        if self._is_dispatching or self.paused:
            return False
        self._is_dispatching = True
        try:
            while not self.needs_backout() and not self.paused:
                if self._time.is_spent():
                    self.wake()
                    return False
                request = self.scheduler.next_request()
                if request is None:
                    self._announce_if_empty()
                    break
                self._traffic.start(request)
        except Exception:
            logger.exception("Error while taking a request from the scheduler", extra={"spider": self.spider})
        finally:
            self._is_dispatching = False
        return self.running

    def _announce_if_empty(self) -> None:
        if self._scheduler_empty.receivers and not (isinstance(self.scheduler, Sized) and len(self.scheduler)):
            self._scheduler_empty.send()

    def _on_idle(self) -> None:
        results = self.signals.channel(signals.spider_idle).send(self.spider, dont_log=(DontCloseSpider, CloseSpider))
        raised = [result.value for _, result in results if isinstance(result, Failure)]
        if not any(isinstance(error, DontCloseSpider) for error in raised) and self.spider_is_idle():
            reasons = (error.reason for error in raised if isinstance(error, CloseSpider))
            self.close_spider(reason=next(reasons, "finished"))

    def _when_closed(self) -> Deferred[None]:
        if self._is_closed:
            return succeed(None)
        self._close_waiters.append(Deferred())
        return self._close_waiters[-1]

    def _check_if_quiet(self) -> None:
        if self._quiet is not None and not self._traffic.inprogress:
            quiet, self._quiet = self._quiet, None
            quiet.callback(None)

    @inlineCallbacks
    def _close(self) -> Steps:
        self.running = False
        if self._heartbeat.running:
            self._heartbeat.stop()
        try:
            if self.spider is not None:
                yield from self._close_spider(self.spider, str(self.close_reason))
            yield from self._attempt("Downloader close failure", self.downloader.close)
            if self.start_time is not None:
                yield self.signals.send_catch_log_deferred(signals.engine_stopped)
        finally:
            self.spider, self._is_closed = None, True
            self._time.close()
            while self._close_waiters:
                self._close_waiters.pop(0).callback(None)

    def _close_spider(self, spider: Any, reason: str) -> Steps:
        stats = self.crawler.stats
        logger.info("Closing spider (%(reason)s)", {"reason": reason}, extra={"spider": spider})
        yield from self._finish_work_in_hand()
        yield from self._attempt("Scheduler close failure", getattr(self.scheduler, "settle", None), reason)
        yield from self._attempt("Scraper close failure", self.scraper.close_spider)
        yield from self._attempt("Scheduler close failure", getattr(self.scheduler, "close", None), reason)
        yield self.signals.send_catch_log_deferred(signals.spider_closed, spider=spider, reason=reason)
        yield from self._attempt("Job close failure", getattr(self.crawler.job, "close", None), reason)
        for key, count in self.crawler.ledger.as_stats().items():
            stats.set_value(key, count)
        yield from self._attempt("Stats close failure", _stats_closer(stats, spider), reason)
        logger.info("Spider closed (%(reason)s)", {"reason": reason}, extra={"spider": spider})

    def _finish_work_in_hand(self) -> Steps:
        # Whoever asked for the close may be in the middle of an item, or of start().
        yield self._time.next_turn()
        self._start.stop()
        self._traffic.release_retries()
        quiet = self._quiet = Deferred()
        self._check_if_quiet()
        yield quiet
        yield self.scraper._drain()

    def _attempt(self, complaint: str, step: Any, *args: Any) -> Steps:
        """One step of closing. If it fails so does the crawl, but the other steps still run."""
        try:
            yield step and call_deferred(step, *args)
        except Exception as error:
            self.crawler.ledger.fail(f"{complaint}: {error!r}")
            logger.exception(complaint, extra={"spider": self.crawler.spider})


def _build_scheduler(crawler: Any) -> Any:
    scheduler = load_object(crawler.settings["SCHEDULER"])
    if missing := [name for name in _SCHEDULER_METHODS if not hasattr(scheduler, name)]:
        raise ConfigurationError(f"The SCHEDULER {scheduler.__name__} lacks {', '.join(missing)}")
    return build_from_crawler(scheduler, crawler)


def _stats_closer(stats: Any, spider: Any) -> Any:
    offered = accepted_names(stats.close_spider, ["spider", "reason"])
    return lambda reason: stats.close_spider(**{name: spider if name == "spider" else reason for name in offered})
