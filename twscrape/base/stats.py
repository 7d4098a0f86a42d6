"""A crawl's named counters. The ``spider`` arguments are there for old callers, and unused."""

import logging
import pprint
from typing import Any

from twscrape.base.hooks import adapt_hook
from twscrape.base.protocols import Crawler

logger = logging.getLogger("twscrape.statscollectors")

Stats = dict[str, Any]


class StatsCollector:
    """Owns a crawl's stats."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._dump: bool = crawler.settings.getbool("STATS_DUMP")
        self._stats: Stats = {}

    def get_value(self, key: str, default: object = None, spider: object = None) -> Any:
        return self._stats.get(key, default)

    def get_stats(self, spider: object = None) -> Stats:
        return self._stats

    def set_value(self, key: str, value: object, spider: object = None) -> None:
        self._stats[key] = value

    def set_stats(self, stats: Stats, spider: object = None) -> None:
        self._stats = stats

    def inc_value(self, key: str, count: float = 1, start: float = 0, spider: object = None) -> None:
        self._stats[key] = self._stats.get(key, start) + count

    def max_value(self, key: str, value: object, spider: object = None) -> None:
        if key not in self._stats or value > self._stats[key]:
            self._stats[key] = value

    def min_value(self, key: str, value: object, spider: object = None) -> None:
        if key not in self._stats or value < self._stats[key]:
            self._stats[key] = value

    def clear_stats(self, spider: object = None) -> None:
        self._stats.clear()

    def open_spider(self, spider: object = None) -> None:
        """For subclasses."""

    def close_spider(self, spider: object = None, reason: str | None = None) -> None:
        if self._dump and logger.isEnabledFor(logging.INFO):
            logger.info("Dumping Scrapy stats:\n%s", pprint.pformat(self._stats), extra={"spider": spider})
        adapt_hook(self._persist_stats, ("stats",), self._crawler.spider)(self._stats)

    def _persist_stats(self, stats: Stats, spider: object = None) -> None:
        """For subclasses."""


class MemoryStatsCollector(StatsCollector):
    """Also keeps the final figures, by spider name."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.spider_stats: dict[str, Stats] = {}

    def _persist_stats(self, stats: Stats, spider: object = None) -> None:
        if self._crawler.spider is not None:
            self.spider_stats[self._crawler.spider.name] = stats


class DummyStatsCollector(StatsCollector):
    """Forgets whatever it is told."""

    def _forget(self, *args: object, **kwargs: object) -> None:
        pass

    set_value = set_stats = inc_value = max_value = min_value = _forget
    get_value = StatsCollector.get_value  # As in Scrapy, it hides a mixin's.
