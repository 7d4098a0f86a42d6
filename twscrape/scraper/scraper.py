"""The Scraper: books each download's result, runs its callback or errback, and sees its outputs through."""

import logging
from collections.abc import Callable, Generator
from contextvars import copy_context
from types import CoroutineType, GeneratorType
from typing import Any

from twisted.internet.defer import Deferred, fail, inlineCallbacks, succeed
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import as_deferred, call_deferred, is_pending, maybe_deferred_to_future
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.hooks import can_suspend, run_to_end
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.logformatter import log_formatted
from twscrape.base.origin import origin
from twscrape.base.protocols import Crawler
from twscrape.base.timeslice import TimeSlice
from twscrape.exceptions import CloseSpider, ConfigurationError, IgnoreRequest
from twscrape.http import Request, Response
from twscrape.scraper.chain import MutableAsyncChain
from twscrape.scraper.dispatch import Dispatch
from twscrape.scraper.hints import Hints
from twscrape.scraper.onion import SpiderMiddlewareManager
from twscrape.scraper.outcomes import ItemFlow
from twscrape.scraper.pipeline_manager import processor_hook
from twscrape.scraper.slot import Slot
from twscrape.scraper.stages import Stages
from twscrape.scraper.streams import Stream, as_stream

logger = logging.getLogger("twscrape.core.scraper")

Result = Response | Failure


class Scraper:
    """Follow-up requests go to ``on_request`` if that is set, and otherwise to the crawler's engine."""

    def __init__(self, crawler: Crawler, on_request: Callable[[Request], object] | None = None) -> None:
        settings = crawler.settings
        self.crawler = crawler
        self.on_request = on_request
        self.slot: Slot | None = None
        self.signals = crawler.signals
        self.logformatter = crawler.logformatter
        self.concurrent_items = settings.getint("CONCURRENT_ITEMS")
        if self.concurrent_items < 1:
            raise ConfigurationError(f"CONCURRENT_ITEMS must be at least 1, not {self.concurrent_items}")
        self.spidermw = SpiderMiddlewareManager.from_crawler(crawler)
        self.itemproc = build_from_crawler(load_object(settings["ITEM_PROCESSOR"]), crawler)
        self._max_items = settings.getint("SCRAPER_MAX_ITEMS_IN_FLIGHT")
        self._time = TimeSlice(crawler.reactor)
        self._hints = Hints(settings.getbool("WARN_ON_GENERATOR_RETURN_VALUE"))
        self._is_emptying_queue = False
        self._waiting_for_room: list[Deferred[None]] = []

    def open_spider(self, spider: Any = None) -> Deferred[Any]:
        """Opens the slot, and fires once the pipelines are open."""
        self.slot = Slot(self.crawler.settings.getfloat("SCRAPER_SLOT_MAX_ACTIVE_SIZE"))
        custom = processor_hook(self.itemproc, "process_item", ("item",), self.crawler.spider)
        stages = Stages([(type(self.itemproc).__name__, custom)]) if custom else self.itemproc.stages
        self._items = ItemFlow(self.crawler, self.slot, stages, self._note_progress)
        return self._call_itemproc("open_spider")

    def close_spider(self, spider: Any = None) -> Deferred[Any]:
        """Waits for all work in hand, and fires once the pipelines are closed."""
        return self._drain().addCallback(lambda _: self._call_itemproc("close_spider"))

    async def open_spider_async(self) -> None:
        await maybe_deferred_to_future(self.open_spider())

    async def close_spider_async(self) -> None:
        await maybe_deferred_to_future(self.close_spider())

    def is_idle(self) -> bool:
        return self.slot is None or (self.slot.is_idle() and not self.slot.itemproc_size)

    def needs_backout(self) -> bool:
        """Whether too many bytes or items are in hand to take on more."""
        slot = self.slot
        return slot is not None and (slot.needs_backout() or 0 < self._max_items < slot.itemproc_size)

    def wait_for_room(self) -> Deferred[None]:
        """Fires as soon as ``needs_backout()`` is false."""
        if not self.needs_backout():
            return succeed(None)
        self._waiting_for_room.append(Deferred())
        return self._waiting_for_room[-1]

    @inlineCallbacks
    def enqueue_scrape(self, result: Result, request: Request, spider: Any = None) -> Generator[Any, Any, None]:
        """Fires, with None, once every output of this result has been dealt with."""
        slot = self._open_slot()
        processed = slot.add_response_request(result, request)
        try:
            self._scrape_next()
            yield processed
        except Exception:
            self._log_bug(Failure(), request)
        finally:
            slot.finish_response(result, request)
            self._note_progress()
            self._scrape_next()

    def _scrape_next(self) -> None:
        slot = self._open_slot()
        if self._is_emptying_queue or not slot.queue:
            return
        self._is_emptying_queue = True
        try:
            while slot.queue:
                self._wait_for_processing(*slot.next_response_request_deferred())
        finally:
            self._is_emptying_queue = False

    def _wait_for_processing(self, result: Result, request: Request, queue_dfd: Deferred[None]) -> None:
        outer = origin.set(request)
        call_deferred(self._scrape, result, request).addBoth(queue_dfd.callback)
        origin.reset(outer)

    def _scrape(self, result: Result, request: Request) -> Deferred[None]:
        if isinstance(result, Response):
            result.request = result.request or request
            outputs: Deferred[Any] = self.spidermw.scrape_response(self.call_spider_async, result, request)
            on_failure: Callable[..., None] = self.handle_spider_error
        elif isinstance(result, Failure):
            outputs, on_failure = as_deferred(self.call_spider_async(result, request)), self._download_failed
        else:
            raise TypeError(f"Incorrect type: expected Response or Failure, got {type(result)}: {result!r}")
        given = (request, result)
        return outputs.addCallbacks(self.handle_spider_output_async, on_failure, callbackArgs=given, errbackArgs=given)

    def call_spider_async(self, result: Result, request: Request) -> Deferred[Stream]:
        """Fires with the outputs of a Response's callback, or of a Failure's errback."""
        try:
            output = self._call_spider(result, request)
            if type(output) is CoroutineType and not can_suspend(output.cr_code):
                output = run_to_end(output)
            if is_pending(output):
                return _resumed_here(as_deferred(output)).addCallback(self._as_outputs)
            return as_deferred(self._as_outputs(output))
        except Exception:
            return fail()

    def handle_spider_output_async(self, result: Stream, request: Request, response: Result) -> Deferred[None]:
        """Fires once the outputs are read, their requests passed on and their items finished."""
        outputs = result if isinstance(result, MutableAsyncChain) else MutableAsyncChain(result)
        dispatch = Dispatch(self, outputs, request, response)
        dispatch.read()
        return dispatch.done

    def handle_spider_error(self, _failure: Failure, request: Request, response: Result, spider: Any = None) -> None:
        crawler, error = self.crawler, _failure.value
        if isinstance(error, CloseSpider) and crawler.engine is not None:
            crawler.engine.close_spider(crawler.spider, error.reason or "cancelled")
            return
        crawler.ledger.spider_errors += 1
        line = self.logformatter.spider_error(_failure, request, response, crawler.spider)
        log_formatted(logger, line, crawler.spider, failure_to_exc_info(_failure))
        self.signals.channel(signals.spider_error).send(_failure, response, crawler.spider)
        for key in ("count", type(error).__name__):
            crawler.stats.inc_value(f"spider_exceptions/{key}")

    def start_itemproc(self, item: Any, *, response: Result | None) -> Deferred[None]:
        """Fires once the item is scraped, dropped or in error, and its signal's handlers have finished."""
        self._open_slot()
        return as_deferred(self._items.process(item, response))

    async def start_itemproc_async(self, item: Any, *, response: Result | None) -> None:
        await maybe_deferred_to_future(self.start_itemproc(item, response=response))

    def _call_spider(self, result: Any, request: Request) -> Any:
        if isinstance(result, Failure):
            result.request = request  # type: ignore[attr-defined]
            return request.errback(result) if request.errback else result
        request = result.request = result.request or request
        return (request.callback or self.crawler.spider._parse)(result, **request.cb_kwargs)

    def _as_outputs(self, output: Any) -> Any:
        if type(output) is GeneratorType:
            self._hints.check_generator(output.gi_code, self.crawler.spider)
        elif isinstance(output, Failure):
            return output
        return as_stream(output)

    def _download_failed(self, raised: Failure, request: Request, original: Any) -> None:
        if not original.check(IgnoreRequest):
            line = self.logformatter.download_error(original, request, self.crawler.spider)
            log_formatted(logger, line, self.crawler.spider, failure_to_exc_info(original))
            self._hints.download_failed(self.spidermw.layers)
        if raised.value is not original.value:
            self.handle_spider_error(raised, request, original)

    def _follow(self, request: Request) -> None:
        (self.on_request or self.crawler.engine.crawl)(request)

    def _log_bug(self, failure: Failure, request: Request) -> None:
        self.crawler.ledger.spider_errors += 1
        details = {"exc_info": failure_to_exc_info(failure), "extra": {"spider": self.crawler.spider}}
        logger.error("Scraper bug processing %(request)s", {"request": request}, **details)

    def _open_slot(self) -> Slot:
        if self.slot is None:
            raise RuntimeError("Scraper slot not assigned")
        return self.slot

    def _call_itemproc(self, operation: str) -> Deferred[Any]:
        custom = processor_hook(self.itemproc, operation, (), self.crawler.spider)
        return call_deferred(custom or getattr(self.itemproc, operation, lambda: None))

    def _drain(self) -> Deferred[None]:
        if self.slot is None:
            return fail(RuntimeError("Scraper slot not assigned"))
        closing = self.slot.closing = Deferred()
        self._check_if_closing()
        return closing

    def _note_progress(self) -> None:
        while self._waiting_for_room and not self.needs_backout():
            self._waiting_for_room.pop(0).callback(None)
        self._check_if_closing()

    def _check_if_closing(self) -> None:
        closing = self._open_slot().closing
        if closing is not None and not closing.called and self.is_idle():
            closing.callback(None)


def _resumed_here(pending: Deferred[Any]) -> Deferred[Any]:
    """The same outcome, delivered in the current context, so that later outputs keep their origin."""
    context = copy_context()
    resumed: Deferred[Any] = Deferred()
    pending.addBoth(lambda outcome: context.run(resumed.callback, outcome))
    return resumed
