"""Counts log records by level, in the ``log_count/`` stats."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from twscrape import signals
from twscrape.base.logformatter import log_level

if TYPE_CHECKING:
    from typing_extensions import Self

    from twscrape.base.protocols import Crawler, Spider


class LogCounterHandler(logging.Handler):
    def __init__(self, crawler: Crawler, level: int | str = logging.NOTSET) -> None:
        super().__init__(level)
        self.crawler = crawler

    def emit(self, record: logging.LogRecord) -> None:
        # Crawls in one process share the root logger: leave out what names another one.
        owner = getattr(getattr(record, "spider", None), "crawler", self.crawler)
        if owner is self.crawler:
            self.crawler.stats.inc_value(f"log_count/{record.levelname}")


class LogCount:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.handler = LogCounterHandler(crawler, log_level(crawler.settings))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        extension = cls(crawler)
        crawler.signals.connect(extension.spider_opened, signals.spider_opened)
        crawler.signals.connect(extension.spider_closed, signals.spider_closed)
        return extension

    def spider_opened(self, spider: Spider) -> None:
        # A first handler on the root logger would silence Python's last-resort output.
        if logging.root.handlers:
            logging.root.addHandler(self.handler)

    def spider_closed(self, spider: Spider, reason: str) -> None:
        logging.root.removeHandler(self.handler)
