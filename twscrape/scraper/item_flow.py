"""Takes an item through the pipelines to one of its three ends: scraped, dropped or error."""

import logging
from collections.abc import Callable
from logging import DEBUG
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.account import Share
from twscrape.base.current import current_request
from twscrape.base.failures import stop_if_exit
from twscrape.base.legacy import overrides
from twscrape.base.logformatter import LogFormatter, log_formatted
from twscrape.base.page import GIVEN_BEFORE, Page
from twscrape.base.protocols import Crawler
from twscrape.exceptions import DropItem
from twscrape.scraper.hints import Hints
from twscrape.scraper.pipeline_chain import PipelineChain, Refusal
from twscrape.scraper.slot import Result, Slot

logger = logging.getLogger("twscrape.core.scraper")

_ODD_KINDS = frozenset({Deferred, GeneratorType, AsyncGeneratorType, list})

# An item's share of a job's ledger, its page, and its place among that page's outputs.
Source = tuple[Share | None, Page | None, int]


class ItemFlow:
    """Owns each item from its entry in the ledger to the signal of its end."""

    def __init__(self, crawler: Crawler, slot: Slot, chain: PipelineChain, on_progress: Callable[[], None]) -> None:
        self._slot = slot
        self._chain = chain
        self._on_progress = on_progress
        self._crawler = crawler
        self._spider = crawler.spider
        self._ledger = crawler.ledger
        self._pages = crawler.pages.in_hand
        self._formatter = crawler.logformatter
        # A formatter of the user's may raise the level of this DEBUG line.
        self._always_formats = overrides(self._formatter, LogFormatter, "scraped")
        self._logs_items = self._always_formats or logger.isEnabledFor(DEBUG)
        self._scraped = crawler.signals.channel(signals.item_scraped)
        self._dropped = crawler.signals.channel(signals.item_dropped)
        self._errored = crawler.signals.channel(signals.item_error)
        self._hints = Hints()

    def current_page(self) -> Page | None:
        return self._pages.get(current_request.get())

    def process(self, item: object, response: Result | None, page: Page | None) -> Deferred[object] | None:
        """Returns a Deferred only if a pipeline or a signal handler has to wait."""
        place = 0 if page is None else page.admit(item)
        if place == GIVEN_BEFORE:
            return None
        if place == 0:  # Once a page is soon enough to notice a new log level.
            self._logs_items = self._always_formats or logger.isEnabledFor(DEBUG)
        self._slot.itemproc_size += 1
        source = (self._ledger.receive(), page, place)
        if type(item) is not dict and type(item) in _ODD_KINDS:
            result = self._run_odd(item)
        else:
            result = self._chain.run(item, 0)
        pending: Deferred[Any] | None
        if type(result) is Deferred:
            context = (item, response, source)
            pending = result.addCallbacks(self._conclude, self._item_failed, context, {}, context)
        else:
            pending = self._conclude(result, item, response, source)
        if pending is None:
            self._slot.itemproc_size -= 1
            return None
        return pending.addBoth(self._leave)

    def _run_odd(self, output: object) -> object:
        if type(output) is not Deferred:
            self._hints.yielded_collection(type(output))
        elif not output.called and getattr(self._crawler.engine, "close_reason", None) is not None:
            # As after "yield self.crawler.stop()": the close would wait for itself.
            error = TypeError("A Deferred that is yielded while the crawl closes is not waited for")
            return Refusal(type(self._spider).__name__, error, None)
        return self._chain.run(output, 0)

    def _leave(self, result: object) -> object:
        self._slot.itemproc_size -= 1
        self._on_progress()
        return result

    def _conclude(self, result: object, item: object, response: Result | None, source: Source) -> Deferred[Any] | None:
        if type(result) is Refusal:
            return self._refused(result, item, response, source)
        self._ledger.count_scraped(source[0])
        if self._logs_items:
            self._log("scraped", None, result, response)
        return self._scraped.send_and_wait(result, response, self._spider)

    def _item_failed(
        self, failure: Failure, item: object, response: Result | None, source: Source
    ) -> Deferred[Any] | None:
        """No pipeline's Deferred fails here: this is one that the spider yielded as an item."""
        return self._conclude(Refusal(type(self._spider).__name__, failure.value, failure), item, response, source)

    def _refused(self, refusal: Refusal, item: object, response: Result | None, source: Source) -> Deferred[Any] | None:
        error, (share, page, place) = refusal.error, source
        if isinstance(error, DropItem):
            self._ledger.count_drop(refusal.pipeline, error, share)
            self._log("dropped", None, item, error, response)
            return self._dropped.send_and_wait(item, response, error, self._spider)
        failure = refusal.as_failure()
        self._ledger.count_error(refusal.pipeline, error, share)
        if page is not None:
            page.lose_item(place, refusal.pipeline, error)
        self._log("item_error", failure, item, error, response)
        self._hints.pipeline_raised(refusal.pipeline, error)
        stop_if_exit(self._crawler, error)
        return self._errored.send_and_wait(item, response, self._spider, failure)

    def _log(self, event: str, failure: Failure | None, *args: object) -> None:
        try:
            log_formatted(logger, getattr(self._formatter, event)(*args, self._spider), self._spider, failure)
        except Exception:
            logger.exception("The log formatter failed in %s()", event, extra={"spider": self._spider})
