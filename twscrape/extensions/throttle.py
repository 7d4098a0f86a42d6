from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from twscrape import signals
from twscrape.base.protocols import Crawler, Spider
from twscrape.exceptions import NotConfigured
from twscrape.extensions.wiring import Extension
from twscrape.http import Request, Response

if TYPE_CHECKING:
    from twscrape.downloader.slot import Slot

logger = logging.getLogger("twscrape.extensions.throttle")


class AutoThrottle(Extension):
    """Sets each download slot's delay from the latency of its responses."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        if not crawler.settings.getbool("AUTOTHROTTLE_ENABLED"):
            raise NotConfigured
        self.debug = crawler.settings.getbool("AUTOTHROTTLE_DEBUG")
        self.target_concurrency = crawler.settings.getfloat("AUTOTHROTTLE_TARGET_CONCURRENCY")
        if self.target_concurrency <= 0:
            raise NotConfigured(f"AUTOTHROTTLE_TARGET_CONCURRENCY ({self.target_concurrency!r}) must be higher than 0.")
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self._response_downloaded, signals.response_downloaded)

    def _spider_opened(self, spider: Any) -> None:
        self.mindelay = self._min_delay(spider)
        self.maxdelay = self._max_delay(spider)
        spider.download_delay = self._start_delay(spider)

    def _min_delay(self, spider: Spider) -> float:
        return float(getattr(spider, "download_delay", self.crawler.settings.getfloat("DOWNLOAD_DELAY")))

    def _max_delay(self, spider: Spider) -> float:
        return self.crawler.settings.getfloat("AUTOTHROTTLE_MAX_DELAY")

    def _start_delay(self, spider: Spider) -> float:
        return max(self.mindelay, self.crawler.settings.getfloat("AUTOTHROTTLE_START_DELAY"))

    def _response_downloaded(self, response: Response, request: Request, spider: Spider) -> None:
        key, slot = self._get_slot(request, spider)
        latency = request.meta.get("download_latency")
        if slot is None or latency is None or request.meta.get("autothrottle_dont_adjust_delay"):
            return
        before = slot.delay
        self._adjust_delay(slot, latency, response)
        if self.debug:
            logger.info(
                "slot: %(slot)s | conc:%(concurrency)2d | delay:%(delay)5d ms (%(delaydiff)+d) | "
                "latency:%(latency)5d ms | size:%(size)6d bytes",
                {
                    "slot": key,
                    "concurrency": len(slot.transferring),
                    "delay": slot.delay * 1000,
                    "delaydiff": (slot.delay - before) * 1000,
                    "latency": latency * 1000,
                    "size": len(response.body),
                },
                extra={"spider": spider},
            )

    def _get_slot(self, request: Request, spider: Spider) -> tuple[str | None, Slot | None]:
        key = request.meta.get("download_slot")
        return key, None if key is None else self.crawler.engine.downloader.slots.get(key)

    def _adjust_delay(self, slot: Slot, latency: float, response: Response) -> None:
        # Slow down at once, but speed up only halfway at a time.
        ideal = latency / self.target_concurrency
        delay = min(max(ideal, (slot.delay + ideal) / 2, self.mindelay), self.maxdelay)
        # An error page is quick to serve even for a server in trouble.
        if response.status == 200 or delay > slot.delay:
            slot.delay = delay
