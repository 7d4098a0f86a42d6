"""Counts log records by level, in the ``log_count/`` stats."""

import logging

from twscrape.base.logformatter import log_level
from twscrape.base.protocols import Crawler, Spider
from twscrape.extensions.wiring import Extension


class LogCounterHandler(logging.Handler):
    def __init__(self, crawler: Crawler, level: int | str = logging.NOTSET) -> None:
        super().__init__(level)
        self.crawler = crawler

    def emit(self, record: logging.LogRecord) -> None:
        # Crawls in one process share the root logger: leave out what names another one.
        owner = getattr(getattr(record, "spider", None), "crawler", self.crawler)
        if owner is self.crawler:
            self.crawler.stats.inc_value(f"log_count/{record.levelname}")


class LogCount(Extension):
    _receivers = ("spider_opened", "spider_closed")

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.handler = LogCounterHandler(crawler, log_level(crawler.settings))

    def spider_opened(self, spider: Spider) -> None:
        # A first handler on the root logger would silence Python's last-resort output.
        if logging.root.handlers:
            logging.root.addHandler(self.handler)

    def spider_closed(self, spider: Spider, reason: str) -> None:
        logging.root.removeHandler(self.handler)
