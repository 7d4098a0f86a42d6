"""Logs the page and item counts every ``LOGSTATS_INTERVAL`` seconds."""

import logging

from twisted.internet.task import LoopingCall

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.stats import StatsCollector
from twscrape.base.timers import stop_timer
from twscrape.exceptions import NotConfigured
from twscrape.extensions.wiring import start_timer

logger = logging.getLogger("twscrape.extensions.logstats")


class LogStats:
    def __init__(self, stats: StatsCollector, interval: float = 60.0) -> None:
        self.stats = stats
        self.interval = interval
        self.multiplier = 60.0 / interval
        self.task: LoopingCall | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "LogStats":
        interval = crawler.settings.getfloat("LOGSTATS_INTERVAL")
        if interval <= 0:
            raise NotConfigured
        return attach(cls(crawler.stats, interval), crawler, "spider_opened", "spider_closed")

    def spider_opened(self, spider: Spider) -> None:
        self.pagesprev, self.itemsprev = self._totals()
        self.task = start_timer(spider.crawler, self.interval, lambda: self.log(spider), now=True)

    def log(self, spider: Spider) -> None:
        self.calculate_stats()
        logger.info(
            "Crawled %(pages)d pages (at %(pagerate)d pages/min), scraped %(items)d items (at %(itemrate)d items/min)",
            {"pages": self.pages, "pagerate": self.prate, "items": self.items, "itemrate": self.irate},
            extra={"spider": spider},
        )

    def calculate_stats(self) -> None:
        self.pages, self.items = self._totals()
        self.prate = self.multiplier * (self.pages - self.pagesprev)
        self.irate = self.multiplier * (self.items - self.itemsprev)
        self.pagesprev, self.itemsprev = self.pages, self.items

    def spider_closed(self, spider: Spider, reason: str) -> None:
        stop_timer(self.task)
        page_rate, item_rate = self.calculate_final_stats(spider)
        self.stats.set_value("responses_per_minute", page_rate)
        self.stats.set_value("items_per_minute", item_rate)

    def calculate_final_stats(self, spider: Spider) -> tuple[float, float] | tuple[None, None]:
        """Pages and items a minute, or None for a crawl shorter than a second."""
        began, ended = map(self.stats.get_value, ("start_time", "finish_time"))
        seconds = int((ended - began).total_seconds()) if began and ended else 0
        if seconds <= 0:
            return None, None
        pages, items = self._totals()
        return pages * 60 / seconds, items * 60 / seconds

    def _totals(self) -> tuple[int, int]:
        get = self.stats.get_value
        return get("response_received_count", 0), get("item_scraped_count", 0)
