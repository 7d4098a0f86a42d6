"""Counts, at close, the crawl objects that are still in memory."""

from __future__ import annotations

import gc
from collections import Counter
from typing import TYPE_CHECKING

from twscrape import signals
from twscrape.base.items import Item
from twscrape.exceptions import NotConfigured
from twscrape.http import Request, Response, Selector

if TYPE_CHECKING:
    from typing_extensions import Self

    from twscrape.base.protocols import Crawler, Spider
    from twscrape.base.stats import StatsCollector


class MemoryDebugger:
    """Asks the garbage collector, so that objects pay nothing for being tracked."""

    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("MEMDEBUG_ENABLED"):
            raise NotConfigured
        extension = cls(crawler.stats)
        crawler.signals.connect(extension.spider_closed, signals.spider_closed)
        return extension

    def spider_closed(self, spider: Spider, reason: str) -> None:
        gc.collect()
        self.stats.set_value("memdebug/gc_garbage_count", len(gc.garbage))
        tracked = {Request, Response, Selector, Item, type(spider)}
        for cls, count in Counter(map(type, gc.get_objects())).items():
            if tracked.intersection(cls.__mro__):
                self.stats.inc_value(f"memdebug/live_refs/{cls.__name__}", count)
