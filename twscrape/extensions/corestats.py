"""The stats that every crawl has: its times, its finish reason, its item and page counts."""

import time
from datetime import datetime, timezone

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.stats import StatsCollector


class CoreStats:
    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats
        self.start_time: datetime | None = None
        self._began = time.monotonic()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "CoreStats":
        heard = ("spider_opened", "spider_closed", "item_scraped", "item_dropped", "response_received")
        return attach(cls(crawler.stats), crawler, *heard)

    def spider_opened(self, spider: Spider) -> None:
        self._began = time.monotonic()
        self.start_time = datetime.now(timezone.utc)
        self.stats.set_value("start_time", self.start_time)

    def spider_closed(self, spider: Spider, reason: str) -> None:
        self.stats.set_value("elapsed_time_seconds", time.monotonic() - self._began)
        self.stats.set_value("finish_time", datetime.now(timezone.utc))
        self.stats.set_value("finish_reason", reason)

    def item_scraped(self, item: object, spider: Spider) -> None:
        self.stats.inc_value("item_scraped_count")

    def item_dropped(self, item: object, spider: Spider, exception: BaseException) -> None:
        self.stats.inc_value("item_dropped_count")
        self.stats.inc_value(f"item_dropped_reasons_count/{type(exception).__name__}")

    def response_received(self, spider: Spider) -> None:
        self.stats.inc_value("response_received_count")
