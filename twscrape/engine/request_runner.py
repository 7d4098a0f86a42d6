"""Carries each request from the scheduler, through the downloader and the Scraper, to its acknowledgement."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import as_deferred, call_deferred, then
from twscrape.base.current import current_request
from twscrape.base.legacy import overrides
from twscrape.base.logformatter import LogFormatter, log_formatted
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
        self._acknowledge = getattr(self._scheduler, "acknowledge", None)
        self._formatter = crawler.logformatter
        self._always_formats = overrides(self._formatter, LogFormatter, "crawled")
        self._scheduled = crawler.signals.channel(signals.request_scheduled)
        self._dropped = crawler.signals.channel(signals.request_dropped)
        self._received = crawler.signals.channel(signals.response_received)
        self._pauses: set[Deferred[None]] = set()
        self._holds_retries = True
        # How often each request is under way: the same object can be so more than once.
        self.inprogress: dict[Request, int] = {}

    def schedule(self, request: Request) -> bool:
        """Whether the scheduler took the request."""
        for _, result in self._scheduled.send(request, self._spider, dont_log=(IgnoreRequest,)):
            if result is not None and isinstance(result, Failure) and result.check(IgnoreRequest):
                return False
        if self._scheduler.enqueue_request(request):
            return True
        self._dropped.send(request, self._spider)
        return False

    def start(self, request: Request) -> None:
        """Sets a scheduled request on its way."""
        self.enter(request)
        if self._crawler.job is not None:
            self._crawler.job.begin(request)
        fetched = call_deferred(self._downloader.fetch, request)
        fetched.addBoth(self._handle_download, request)

    def release_retries(self) -> None:
        """Ends every back-off, so that a closing crawl need not sit them out."""
        self._holds_retries = False
        for pause in list(self._pauses):
            pause.cancel()

    def _handle_download(self, result: object, request: Request) -> None:
        try:
            result = self.announce(result, request)
            if isinstance(result, Request):
                handled = as_deferred(self.back_off(result)).addCallback(self._reschedule, result, request)
        except BaseException:
            result = Failure()
        if not isinstance(result, Request):
            handled = self._scraper.enqueue_scrape(result, request)
        if not handled.called:
            # The downloader has room already.
            self._on_progress()
        then(handled, self._finish, request)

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
            self.schedule(successor)
        finally:
            current_request.reset(outer)

    def _finish(self, outcome: object, request: Request) -> None:
        try:
            if self._acknowledge is not None:
                self._acknowledge(request)
            if outcome is not None and isinstance(outcome, Failure):
                outcome.raiseException()
        except BaseException:
            logger.exception("Error while handling downloader output for %s", request, extra={"spider": self._spider})
        self.leave(request)

    def enter(self, request: Request) -> None:
        self.inprogress[request] = self.inprogress.get(request, 0) + 1

    def leave(self, request: Request) -> None:
        if (count := self.inprogress.pop(request)) > 1:
            self.inprogress[request] = count - 1
        self._on_progress()
