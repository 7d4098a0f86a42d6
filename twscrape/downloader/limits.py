"""Reads from the settings how fast each slot may go."""

from typing import Any

from twscrape.base.protocols import Crawler
from twscrape.downloader.slot import Slot
from twscrape.exceptions import ConfigurationError


class SlotLimits:
    """``DOWNLOAD_SLOTS`` wins over the spider's attributes, and those win over the general settings."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.per_slot = crawler.settings.getdict("DOWNLOAD_SLOTS")
        self._delay = crawler.settings.getfloat("DOWNLOAD_DELAY")
        for key, limits in self.per_slot.items():
            if not isinstance(limits, dict):
                raise ConfigurationError(f"DOWNLOAD_SLOTS[{key!r}] must be a dict such as {{'delay': 2}}: {limits!r}")

    def check(self, concurrency: int) -> None:
        """Refuses a slot that could never start a request."""
        for key in ("", *self.per_slot):
            if self.new_slot(key, concurrency, randomize_delay=False).concurrency < 1:
                source = f"DOWNLOAD_SLOTS[{key!r}]" if key else "CONCURRENT_REQUESTS_PER_DOMAIN"
                raise ConfigurationError(f"{source} must allow at least 1 concurrent request")

    def new_slot(self, key: str, concurrency: int, randomize_delay: bool) -> Slot:
        spider = self._crawler.spider
        own: dict[str, Any] = self.per_slot.get(key, {})
        return Slot(
            int(own.get("concurrency", getattr(spider, "max_concurrent_requests", concurrency))),
            float(own.get("delay", getattr(spider, "download_delay", self._delay)) or 0),
            own.get("randomize_delay", randomize_delay),
        )
