"""Ends a crawl when one of the ``CLOSESPIDER_*`` conditions is met."""

import logging
from collections import Counter

from twisted.internet.base import DelayedCall
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.current import current_request
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.base.timers import cancel_timer, stop_timer
from twscrape.exceptions import ConfigurationError, NotConfigured
from twscrape.extensions.wiring import Extension, start_timer
from twscrape.http import Request, Response

logger = logging.getLogger("twscrape.extensions.closespider")

# Each condition, with the receivers that watch it and their signals.
_WATCHERS = {
    "timeout": {"spider_opened": signals.spider_opened},
    "itemcount": {"item_scraped": signals.item_scraped},
    "pagecount": {"page_count": signals.response_received},
    "errorcount": {"error_count": signals.spider_error},
    "timeout_no_item": {
        "spider_opened_no_item": signals.spider_opened,
        "item_scraped_no_item": signals.item_scraped,
    },
    "pagecount_no_item": {
        "page_count": signals.response_received,
        "item_scraped": signals.item_scraped,
    },
}


class CloseSpider(Extension):
    """The finish reason is the setting's name in lower case, such as ``closespider_timeout``."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.close_on = {name: _limit(crawler.settings, name) for name in _WATCHERS}
        if not any(self.close_on.values()):
            raise NotConfigured
        self.counter: Counter[str] = Counter()
        self.items_in_period = 0
        self.task: DelayedCall | None = None
        self.task_no_item: LoopingCall | None = None
        self._connect()

    def _connect(self) -> None:
        receivers = {"spider_closed": signals.spider_closed}
        for condition, limit in self.close_on.items():
            if limit:
                receivers.update(_WATCHERS[condition])
        for name, signal in receivers.items():
            self.crawler.signals.connect(getattr(self, name), signal)

    def error_count(self, failure: Failure, response: Response, spider: Spider) -> None:
        # An earlier run has counted it. A page that always fails would otherwise stop every run of its job.
        page = self.crawler.pages.in_hand.get(current_request.get())
        if page is None or page.rerun is None:
            self._count("errorcount")

    def page_count(self, response: Response, request: Request, spider: Spider) -> None:
        self._count("pagecount")
        self._count("pagecount_no_item")

    def item_scraped(self, item: object, spider: Spider) -> None:
        self.counter["pagecount_no_item"] = 0
        self._count("itemcount")

    def item_scraped_no_item(self, item: object, spider: Spider) -> None:
        self.items_in_period += 1

    def spider_opened(self, spider: Spider) -> None:
        self.task = self.crawler.reactor.callLater(self.close_on["timeout"], self._close_spider, "closespider_timeout")

    def spider_opened_no_item(self, spider: Spider) -> None:
        seconds = self.close_on["timeout_no_item"]
        self.task_no_item = start_timer(self.crawler, seconds, self._count_items_produced, now=False)
        logger.info("Spider will stop when no items are produced after %g seconds.", seconds)

    def spider_closed(self, spider: Spider) -> None:
        cancel_timer(self.task)
        stop_timer(self.task_no_item)

    def _count(self, condition: str) -> None:
        self.counter[condition] += 1
        if 0 < self.close_on[condition] <= self.counter[condition]:
            self._close_spider(f"closespider_{condition}")

    def _count_items_produced(self) -> None:
        produced, self.items_in_period = self.items_in_period, 0
        if not produced:
            seconds = self.close_on["timeout_no_item"]
            logger.info("Closing spider since no items were produced in the last %g seconds.", seconds)
            stop_timer(self.task_no_item)
            self._close_spider("closespider_timeout_no_item")

    def _close_spider(self, reason: str) -> None:
        self.crawler.engine.close_spider(self.crawler.spider, reason)


def _limit(settings: BaseSettings, condition: str) -> float:
    name = f"CLOSESPIDER_{condition.upper()}"
    limit = settings.getfloat(name)
    if limit < 0:
        raise ConfigurationError(f"{name} must be positive, or 0 for no limit; got {limit:g}")
    return limit
