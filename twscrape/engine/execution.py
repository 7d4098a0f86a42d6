"""The engine: opens a crawl's parts, starts the flow between them, and closes them."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from twisted.internet.defer import Deferred, inlineCallbacks

from twscrape import signals
from twscrape.base import protocols
from twscrape.base.awaiting import Steps, call_deferred
from twscrape.base.hooks import adapt_hook
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.protocols import UNBUILT
from twscrape.base.shared_settings import ours
from twscrape.engine.closing import Closing
from twscrape.engine.downloads import download
from twscrape.engine.other_names import EngineOtherNames
from twscrape.engine.pump import Pump
from twscrape.engine.reminders import Reminders
from twscrape.exceptions import ConfigurationError
from twscrape.feeds import FeedExporter
from twscrape.http import Request, Response
from twscrape.quality.judge import Judge
from twscrape.scheduler import Scheduler
from twscrape.scraper import Scraper

if TYPE_CHECKING:
    from twscrape.engine.crawler import Crawler
    from twscrape.job.job import Job

logger = logging.getLogger("twscrape.core.engine")

_SCHEDULER_METHODS = ("has_pending_requests", "enqueue_request", "next_request")


class ExecutionEngine(EngineOtherNames):
    """Owns the scheduler, the downloader and the Scraper, and knows whether the crawl is open, running or closing."""

    def __init__(self, crawler: "Crawler", spider_closed_callback: Callable[..., object] | None = None) -> None:
        self.crawler = crawler
        self.settings = crawler.settings
        self.signals = crawler.signals
        self.logformatter = crawler.logformatter
        self.spider: protocols.Spider | None = None
        self.scheduler: protocols.Scheduler = UNBUILT
        self.running = False
        self.paused = False
        self.start_time: float | None = None
        self.close_reason: str | None = None
        self.downloader: protocols.Downloader = load_object(self.settings["DOWNLOADER"])(crawler)
        self._judge = Judge(crawler)  # The pipelines ask whether the run has expectations.
        self.scraper: Scraper = Scraper(crawler)
        self._pump: Pump = UNBUILT
        self._is_opening = False
        self._closing = Closing(crawler, self, self._judge)
        self._reminders = Reminders(crawler)
        if spider_closed_callback is not None:
            self._closing.when_over().addCallback(lambda _: call_deferred(spider_closed_callback, crawler.spider))

    @inlineCallbacks
    def open_spider(
        self, spider: object = None, start_requests: object = (), close_if_idle: bool = True
    ) -> Steps[None]:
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
    def start(self, _start_request_processing: bool = True) -> Steps[None]:
        """Lets requests flow. Fires when the crawl has closed."""
        if self.close_reason is None:
            self.start_time = self.crawler.reactor.seconds()
            started = partial(self.signals.send_catch_log_deferred, signals.engine_started)
            yield from self._closing.attempt("Engine start failure", "engine_started", started)
        if self.close_reason is None:
            self.running = True
            self._pump.begin(_start_request_processing)
        yield self._closing.when_over()

    def close_spider(self, spider: object = None, reason: str = "cancelled") -> Deferred[None]:
        """Takes no more requests from the scheduler, and fires once all that is under way has finished.

        So a callback, or a pipeline with an item in hand, must not wait for it.
        """
        if reason == "shutdown":
            self.crawler.waits.stop()
        if self.close_reason is None:
            self.close_reason = reason
            if not self._is_opening:
                self._close()
        return self._closing.for_caller()

    def stop(self) -> Deferred[None]:
        return self.close_spider(reason="shutdown")

    close = stop

    def crawl(self, request: Request, spider: object = None) -> None:
        """Queues a request. Nothing is downloaded before this returns."""
        if self.spider is None:
            raise RuntimeError(f"No open spider to crawl: {request}")
        if self._pump.runner.schedule(request) and not self._pump.is_awake:
            self._pump.wake()

    def download(self, request: Request, spider: object = None) -> Deferred[Response]:
        """Fetches a request past the scheduler and the spider middlewares, whatever the back-pressure."""
        if self.spider is None:
            raise RuntimeError(f"No open spider to crawl: {request}")
        return download(self.crawler, self._pump.runner, request)

    def pause(self) -> None:
        self.paused = True

    def unpause(self) -> None:
        self.paused = False
        self.wake()

    def wake(self) -> None:
        """Looks for work on the reactor's next turn."""
        if self.running:
            self._pump.wake()

    def needs_backout(self) -> bool:
        return not self.running or self.downloader.needs_backout() or self.scraper.needs_backout()

    def spider_is_idle(self) -> bool:
        return self._pump.is_idle()

    def waiting_for(self) -> str | None:
        """What the crawl has stood still for lately."""
        return self._reminders.waiting_for()

    def make_job(self, scheduler: Scheduler) -> "Job":
        """For the scheduler that will keep its requests there, as it opens."""
        from twscrape.job.job import Job  # A crawl in memory loads neither SQLite nor Redis.

        # A user's own DOWNLOADER or ITEM_PROCESSOR need not have any components.
        pipelines = getattr(self.scraper.itemproc, "middlewares", ())
        middlewares = getattr(getattr(self.downloader, "middleware", None), "middlewares", ())
        cookies = next((each for each in middlewares if isinstance(each, protocols.KeepsCookies)), None)
        file = self.crawler.pages.file if ours(self.settings)["FAILED_PAGES"] else None
        job = self.crawler.job = Job(
            self.crawler, scheduler, pipelines, self.crawler.get_extension(FeedExporter), cookies, file
        )
        return job

    def _open(self, close_if_idle: bool) -> Steps[None]:
        spider = self.crawler.spider
        logger.info("Spider opened", extra={"spider": spider})
        self.scheduler = _build_scheduler(self.crawler)
        self._pump = Pump(self.crawler, close_if_idle)
        self._reminders.start(self._pump)
        self._pump.start.prepare()
        step = self.crawler.waits.step
        if hasattr(self.scheduler, "open"):
            yield step(call_deferred(self.scheduler.open, spider), "the scheduler to open")
        yield self._open_job()
        self.spider = spider
        self._judge.begin()
        self._judge.watch()
        yield step(call_deferred(self.scraper.open_spider), "the pipelines to open")
        adapt_hook(self.crawler.stats.open_spider, (), spider)()
        yield step(self.signals.send_catch_log_deferred(signals.spider_opened, spider=spider), "spider_opened")

    def _open_job(self) -> Deferred[None] | None:
        if self.crawler.job is not None:
            return self.crawler.job.open()
        complaint = f"needs twscrape's Scheduler or a subclass of it, which {type(self.scheduler).__name__} is not"
        if ours(self.settings)["FRONTIER_URL"]:
            raise ConfigurationError(f"FRONTIER_URL {complaint}")
        if self.settings["JOBDIR"]:
            logger.warning("Resuming after a crash %s", complaint)
        return None

    def _close(self) -> None:
        self.running = False
        if self.crawler.job is not None:
            self.crawler.job.suspects.stop_watching()
        self._closing.run(str(self.close_reason), lambda: self._pump.finish_work_in_hand(), self._reminders.stop)


def _build_scheduler(crawler: "Crawler") -> protocols.Scheduler:
    scheduler = load_object(crawler.settings["SCHEDULER"])
    if missing := [name for name in _SCHEDULER_METHODS if not hasattr(scheduler, name)]:
        raise ConfigurationError(f"The SCHEDULER {scheduler.__name__} lacks {', '.join(missing)}")
    return cast(protocols.Scheduler, build_from_crawler(scheduler, crawler))
