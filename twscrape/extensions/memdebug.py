"""Counts, at close, the crawl objects that are still in memory."""

import gc
from collections import Counter

from twscrape.base.items import Item
from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.stats import StatsCollector
from twscrape.exceptions import NotConfigured
from twscrape.http import Request, Response, Selector


class MemoryDebugger:
    """Asks the garbage collector, so that objects pay nothing for being tracked."""

    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "MemoryDebugger":
        if not crawler.settings.getbool("MEMDEBUG_ENABLED"):
            raise NotConfigured
        return attach(cls(crawler.stats), crawler, "spider_closed")

    def spider_closed(self, spider: Spider, reason: str) -> None:
        gc.collect()
        self.stats.set_value("memdebug/gc_garbage_count", len(gc.garbage))
        tracked = {Request, Response, Selector, Item, type(spider)}
        for cls, count in Counter(map(type, gc.get_objects())).items():
            if tracked.intersection(cls.__mro__):
                self.stats.inc_value(f"memdebug/live_refs/{cls.__name__}", count)
