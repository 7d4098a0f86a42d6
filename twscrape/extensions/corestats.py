"""The stats that every crawl has: its times, its finish reason, its item and page counts."""

from __future__ import annotations

import time
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from twscrape import signals

if TYPE_CHECKING:
    from typing_extensions import Self

    from twscrape.base.protocols import Crawler, Spider
    from twscrape.base.stats import StatsCollector


class CoreStats:
    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats
        self.start_time: datetime | None = None
        self._began = time.monotonic()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension = cls(crawler.stats)
        connect = crawler.signals.connect
        connect(extension.spider_opened, signals.spider_opened)
        connect(extension.spider_closed, signals.spider_closed)
        connect(extension.item_scraped, signals.item_scraped)
        connect(extension.item_dropped, signals.item_dropped)
        connect(extension.response_received, signals.response_received)
        return extension

    def spider_opened(self, spider: Spider) -> None:
        self._began = time.monotonic()
        self.start_time = datetime.now(timezone.utc)
        self.stats.set_value("start_time", self.start_time)

    def spider_closed(self, spider: Spider, reason: str) -> None:
        self.stats.set_value("elapsed_time_seconds", time.monotonic() - self._began)
        self.stats.set_value("finish_time", datetime.now(timezone.utc))
        self.stats.set_value("finish_reason", reason)

    def item_scraped(self, item: Any, spider: Spider) -> None:
        self.stats.inc_value("item_scraped_count")

    def item_dropped(self, item: Any, spider: Spider, exception: BaseException) -> None:
        self.stats.inc_value("item_dropped_count")
        self.stats.inc_value(f"item_dropped_reasons_count/{type(exception).__name__}")

    def response_received(self, spider: Spider) -> None:
        self.stats.inc_value("response_received_count")
