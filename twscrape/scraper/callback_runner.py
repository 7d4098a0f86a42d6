"""A result's two routes: a Response through the onion to its callback, a Failure straight to its errback."""

import logging
from collections.abc import Callable
from contextvars import copy_context
from types import CoroutineType, GeneratorType
from typing import Any

from twisted.internet.defer import Deferred, fail
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import as_deferred, is_pending, then
from twscrape.base.current import current_request
from twscrape.base.failures import failure_to_exc_info, stop_if_exit
from twscrape.base.hooks import can_suspend, run_to_end
from twscrape.base.logformatter import log_formatted
from twscrape.base.page import GIVEN_BEFORE, Page
from twscrape.base.protocols import Crawler, default_callback
from twscrape.exceptions import CloseSpider, ConfigurationError, IgnoreRequest
from twscrape.http import Request, Response
from twscrape.http.request import has_cb_kwargs
from twscrape.scraper.chain import MutableAsyncChain
from twscrape.scraper.hints import Hints
from twscrape.scraper.item_flow import ItemFlow
from twscrape.scraper.onion import SpiderMiddlewareManager
from twscrape.scraper.output_reader import OutputReader
from twscrape.scraper.slot import Result
from twscrape.scraper.streams import Stream, as_stream

logger = logging.getLogger("twscrape.core.scraper")


class CallbackRunner:
    """Owns the calls to the spider and their errors. It is the half of the Scraper that can be compiled."""

    _items: ItemFlow

    def __init__(self, crawler: Crawler, on_request: Callable[[Request], object] | None) -> None:
        self.crawler = crawler
        self.on_request = on_request
        self.signals = crawler.signals
        self.logformatter = crawler.logformatter
        self.concurrent_items = crawler.settings.getint("CONCURRENT_ITEMS")
        if self.concurrent_items < 1:
            raise ConfigurationError(f"CONCURRENT_ITEMS must be at least 1, not {self.concurrent_items}")
        self.spidermw = SpiderMiddlewareManager.from_crawler(crawler)
        self._time = crawler.time_slice
        self._hints = Hints(crawler.settings.getbool("WARN_ON_GENERATOR_RETURN_VALUE"))

    def _scrape(self, result: Result, request: Request) -> Deferred[None]:
        if isinstance(result, Response):
            result.request = result.request or request
            outputs = self.spidermw.pass_through(self.call_spider_async, result, request)
        elif isinstance(result, Failure):
            outputs = as_deferred(self.call_spider_async(result, request))
        else:
            raise TypeError(f"Incorrect type: expected Response or Failure, got {type(result)}: {result!r}")
        return as_deferred(then(outputs, self._deliver, request, result))

    def call_spider_async(self, result: Result, request: Request) -> Deferred[Stream]:
        """Fires with the outputs of a Response's callback, or of a Failure's errback."""
        try:
            output = self._call_spider(result, request)
            if type(output) is CoroutineType and not can_suspend(output.cr_code):
                output = run_to_end(output)
            if is_pending(output):
                return _resumed_here(as_deferred(output)).addCallback(self._as_outputs)
            return as_deferred(self._as_outputs(output))
        except BaseException:
            return fail()

    def handle_spider_output_async(self, result: Stream, request: Request, response: Result) -> Deferred[None]:
        """Fires once the outputs are read, their requests passed on and their items finished."""
        outputs = result if isinstance(result, MutableAsyncChain) else MutableAsyncChain(result)
        return as_deferred(OutputReader(self, self._items, self._time, outputs, request, response).start())

    def handle_spider_error(self, _failure: Failure, request: Request, response: Result, spider: object = None) -> None:
        crawler, error = self.crawler, _failure.value
        if isinstance(error, CloseSpider) and crawler.engine is not None:
            crawler.engine.close_spider(crawler.spider, error.reason or "cancelled")
            return
        stop_if_exit(crawler, error)
        self._count_error(error, request)
        line = self.logformatter.spider_error(_failure, request, response, crawler.spider)
        log_formatted(logger, line, crawler.spider, _failure)
        self.signals.channel(signals.spider_error).send(_failure, response, crawler.spider)
        for key in ("count", type(error).__name__):
            crawler.stats.inc_value(f"spider_exceptions/{key}")

    def _call_spider(self, result: Result, request: Request) -> Any:
        if isinstance(result, Failure):
            return self._call_errback(result, request)
        request = result.request = result.request or request
        callback = request.callback or default_callback(self.crawler.spider)
        return callback(result, **request.cb_kwargs) if has_cb_kwargs(request) else callback(result)

    def _call_errback(self, failure: Failure, request: Request) -> object:
        failure.request = request  # type: ignore[attr-defined]
        page = self.crawler.pages.in_hand.get(request) or Page(0, None, None)
        page.refusal = failure.value
        output = request.errback(failure) if request.errback else failure
        page.is_handled = not isinstance(output, Failure) and not getattr(failure, "is_discarded", False)
        return output

    def _count_error(self, error: BaseException | None, request: Request) -> None:
        self.crawler.ledger.count_spider_error()
        if page := self.crawler.pages.in_hand.get(request):
            page.spider_error = page.spider_error or error

    def _as_outputs(self, output: object) -> Any:
        if type(output) is GeneratorType:
            self._hints.check_generator(output.gi_code, self.crawler.spider)
            return output
        return output if isinstance(output, Failure) else as_stream(output)

    def _deliver(self, outputs: Stream | Failure, request: Request, result: Result) -> Deferred[None] | None:
        if not isinstance(outputs, Failure):
            return as_deferred(self.handle_spider_output_async(outputs, request, result))
        if isinstance(result, Failure):
            self._download_failed(result, request)
        if not isinstance(result, Failure) or outputs.value is not result.value:
            self.handle_spider_error(outputs, request, result)
        return None

    def _download_failed(self, failure: Failure, request: Request) -> None:
        if not failure.check(IgnoreRequest):
            stop_if_exit(self.crawler, failure.value)
            line = self.logformatter.download_error(failure, request, self.crawler.spider)
            log_formatted(logger, line, self.crawler.spider, failure)
            self._hints.download_failed(self.spidermw.layers)

    def send_request(self, request: Request) -> None:
        if request.dont_filter and (page := self.crawler.pages.in_hand.get(source := current_request.get())):
            if page.refusal is not None and isinstance(source, Request) and _target(source) == _target(request):
                page.is_replaced = True
            # No duplicate filter would stop this one when its page runs again. A job has its own keys for that.
            elif self.crawler.job is None and page.admit(_target(request)) == GIVEN_BEFORE:
                return
        (self.on_request or self.crawler.engine.crawl)(request)

    def log_bug(self, failure: Failure, request: Request) -> None:
        stop_if_exit(self.crawler, failure.value)
        self._count_error(failure.value, request)
        details = {"exc_info": failure_to_exc_info(failure), "extra": {"spider": self.crawler.spider}}
        logger.error("Scraper bug processing %(request)s", {"request": request}, **details)


def _resumed_here(pending: Deferred[object]) -> Deferred[object]:
    """The same outcome, delivered in the current context, so that later outputs keep their origin."""
    context = copy_context()
    resumed: Deferred[object] = Deferred()
    pending.addBoth(lambda outcome: context.run(resumed.callback, outcome))
    return resumed


def _target(request: Request) -> tuple[str, str, bytes]:
    return request.method, request.url, request.body
