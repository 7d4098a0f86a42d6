"""The engine: opens a crawl, keeps requests flowing while there is room, and closes it in order."""

import logging
from collections.abc import Generator, KeysView, Sized
from types import SimpleNamespace
from typing import Any

from twisted.internet.defer import Deferred, inlineCallbacks
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import call_deferred, maybe_deferred_to_future
from twscrape.base.hooks import adapt_hook
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.timeslice import TimeSlice
from twscrape.engine.closing import Closing, Steps
from twscrape.engine.request_runner import RequestRunner
from twscrape.engine.start import StartReader
from twscrape.exceptions import CloseSpider, ConfigurationError, DontCloseSpider
from twscrape.http import Request, Response
from twscrape.scraper import Scraper

logger = logging.getLogger("twscrape.core.engine")

# How often an idle crawl that was kept open looks for work, and sends spider_idle, again.
_HEARTBEAT_SECONDS = 5.0
_SCHEDULER_METHODS = ("has_pending_requests", "enqueue_request", "next_request")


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
        self._heartbeat = LoopingCall(self.wake)
        self._heartbeat.clock = crawler.reactor
        self._close_if_idle = True
        self._is_awake = self._is_dispatching = self._is_opening = False
        self._closing = Closing(self)
        if spider_closed_callback is not None:
            self._closing.when_over().addCallback(lambda _: call_deferred(spider_closed_callback, crawler.spider))

    @inlineCallbacks
    def open_spider(self, spider: Any = None, start_requests: Any = (), close_if_idle: bool = True) -> Steps:
        """Fires once the scheduler and the pipelines are open and ``spider_opened`` is handled."""
        self._is_opening = True
        try:
            with self._closing.awaiting_hooks():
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
        yield self._closing.when_over()

    def close_spider(self, spider: Any = None, reason: str = "cancelled") -> Deferred[None]:
        """Takes no more requests from the scheduler, and fires once all that is under way has finished.

        So a callback, or a pipeline with an item in hand, must not wait for it.
        """
        if self.close_reason is None:
            self.close_reason = reason
            if not self._is_opening:
                self._close()
        return self._closing.for_caller()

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
            self._time.call_next_turn(self._work)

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
            inprogress=_LiveSet(self._traffic.inprogress),
            heartbeat=self._heartbeat,
            closing=None if self.close_reason is None else self._closing.when_over(),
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
        self._traffic = RequestRunner(self.crawler, self.scheduler, self._on_progress)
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
        if self._closing.quiet is not None:
            self._closing.check_if_quiet()

    def _work(self) -> None:
        self._is_awake = False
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

    def _close(self) -> None:
        self.running = False
        if self._heartbeat.running:
            self._heartbeat.stop()
        self._closing.run(str(self.close_reason))


class _LiveSet(KeysView[Request]):
    def copy(self) -> set[Request]:
        return set(self)


def _build_scheduler(crawler: Any) -> Any:
    scheduler = load_object(crawler.settings["SCHEDULER"])
    if missing := [name for name in _SCHEDULER_METHODS if not hasattr(scheduler, name)]:
        raise ConfigurationError(f"The SCHEDULER {scheduler.__name__} lacks {', '.join(missing)}")
    return build_from_crawler(scheduler, crawler)
