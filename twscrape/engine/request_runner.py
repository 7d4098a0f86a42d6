"""Carries each request from the scheduler, through the downloader and the Scraper, to its acknowledgement."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import as_deferred, call_deferred, has_value
from twscrape.base.current import current_request
from twscrape.base.legacy import overrides
from twscrape.base.logformatter import LogFormatter, log_formatted
from twscrape.base.page import Page
from twscrape.exceptions import IgnoreRequest
from twscrape.http import Request, Response

if TYPE_CHECKING:
    from twscrape.engine.crawler import Crawler

logger = logging.getLogger("twscrape.core.engine")


class RequestRunner:
    """Owns the requests that are under way, and the pauses before their retries."""

    def __init__(self, crawler: "Crawler", on_progress: Callable[[], None]) -> None:
        self._crawler = crawler
        self._spider = crawler.spider
        self._reactor = crawler.reactor
        self._scheduler = crawler.engine.scheduler
        self._downloader = crawler.engine.downloader
        self._scraper = crawler.engine.scraper
        self._on_progress = on_progress
        self._pages = crawler.pages
        self._requests = crawler.ledger.requests
        # The requests that the scheduler is known to hold. It may also hand out some that other runs put there.
        self._queued = 0
        self._acknowledge = getattr(self._scheduler, "acknowledge", None)
        self._formatter = crawler.logformatter
        self._always_formats = overrides(self._formatter, LogFormatter, "crawled")
        self._scheduled = crawler.signals.channel(signals.request_scheduled)
        self._dropped = crawler.signals.channel(signals.request_dropped)
        self._received = crawler.signals.channel(signals.response_received)
        self._pauses: set[Deferred[None]] = set()
        self._holds_retries = True
        self._was_running = False
        if hasattr(self._reactor, "callWhenRunning"):
            self._reactor.callWhenRunning(self._note_running)
        # How often each request is under way: the same object can be so more than once.
        self.inprogress: dict[Request, int] = {}

    def schedule(self, request: Request) -> bool:
        """Whether the scheduler took the request."""
        if not self._enqueue(request):
            return False
        self._requests.schedule()
        return True

    def _enqueue(self, request: Request) -> bool:
        if self._scheduled.receivers:
            for _, result in self._scheduled.send(request, self._spider, dont_log=(IgnoreRequest,)):
                if result is not None and isinstance(result, Failure) and result.check(IgnoreRequest):
                    return False
        if self._scheduler.enqueue_request(request):
            self._queued += 1
            return True
        if self._dropped.receivers:
            self._dropped.send(request, self._spider)
        return False

    def start(self, request: Request) -> None:
        """Sets a scheduled request on its way."""
        self.enter(request)
        if self._queued:
            self._queued -= 1
        else:
            self._requests.schedule()
        job = self._crawler.job
        if job is not None and not job.begin(request):
            self._pages.set_aside(request)
            self._finish(None, request, None)
            return
        fetched = call_deferred(self._downloader.fetch, request)
        fetched.addBoth(self._handle_download, request)

    def release_retries(self) -> None:
        """Ends every back-off, so that a closing crawl need not sit them out."""
        self._holds_retries = False
        for pause in list(self._pauses):
            pause.cancel()

    def _handle_download(self, result: object, request: Request) -> None:
        page = None
        try:
            result = self.announce(result, request)
            if isinstance(result, Request):
                handled = as_deferred(self.back_off(result)).addCallback(self._reschedule, result, request)
        except BaseException:
            result = Failure()
        if not isinstance(result, Request):
            page = self._pages.open(request, getattr(result, "status", 0))
            page.is_cut_off = isinstance(result, Failure) and self._is_stopping() and not result.check(IgnoreRequest)
            if page.rerun is not None and "media" in page.rerun:
                handled = self._pages.store_media(result, request, page)
            else:
                handled = self._scraper.enqueue_scrape(result, request)
        if not handled.called:
            # The downloader has room already.
            self._on_progress()
        if has_value(handled):
            self._finish(handled.result, request, page)
        else:
            handled.addBoth(self._finish, request, page)

    def _is_stopping(self) -> bool:
        """A reactor that stops cuts its connections, and Ctrl-C also reaches a browser or proxy that we started."""
        return self._crawler.engine.close_reason == "shutdown" or (self._was_running and not self._reactor.running)

    def announce(self, result: object, request: Request) -> Response | Request | Failure:
        if isinstance(result, Response):
            if result.request is None:
                result.request = request
            if self._always_formats or logger.isEnabledFor(logging.DEBUG):
                log_formatted(logger, self._formatter.crawled(result.request, result, self._spider), self._spider)
            self._received.send(result, result.request, self._spider)
        elif not isinstance(result, (Request, Failure)):
            raise TypeError(f"Incorrect type: expected Response or Request, got {type(result)}: {result!r}")
        return result

    def back_off(self, request: Request) -> Deferred[None] | None:
        seconds = request.meta.pop("twscrape_delay", None)
        if not seconds or not self._holds_retries:
            return None
        pause: Deferred[None] = deferLater(self._reactor, seconds)
        self._pauses.add(pause)
        return pause.addBoth(lambda _: self._pauses.discard(pause))

    def _reschedule(self, _: None, successor: Request, request: Request) -> None:
        if self._crawler.job is not None:
            self._crawler.job.supersede(request)
        outer = current_request.set(request)
        try:
            if not self._enqueue(successor):
                self._pages.count(request, "skipped")
        finally:
            current_request.reset(outer)

    def _finish(self, outcome: object, request: Request, page: Page | None) -> None:
        try:
            if page is not None:
                self._pages.end(request, page)
            if self._acknowledge is not None and not (page is not None and page.is_cut_off):
                self._acknowledge(request)
            if outcome is not None and isinstance(outcome, Failure):
                outcome.raiseException()
        except BaseException:
            logger.exception("Error while handling downloader output for %s", request, extra={"spider": self._spider})
        self.leave(request)

    def _note_running(self) -> None:
        self._was_running = True

    def enter(self, request: Request) -> None:
        self.inprogress[request] = self.inprogress.get(request, 0) + 1

    def leave(self, request: Request) -> None:
        if (count := self.inprogress.pop(request)) > 1:
            self.inprogress[request] = count - 1
        self._on_progress()
