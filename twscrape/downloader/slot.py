"""The share of the downloader that one host gets."""

import math
import random
from collections import deque

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from twscrape.base.protocols import Crawler
from twscrape.exceptions import ConfigurationError
from twscrape.http import Request


class Slot:
    """Owns one host's queue and transfers. Its ``concurrency``, ``delay`` and ``randomize_delay`` may be changed."""

    def __init__(self, concurrency: int, delay: float, randomize_delay: bool) -> None:
        self.concurrency = concurrency
        self.delay = delay
        self.randomize_delay = randomize_delay
        # What robots.txt asks for.
        self.least_delay = 0.0
        self.queue: deque[tuple[Request, Deferred[Request]]] = deque()
        # A list, because one Request object may be downloading twice.
        self.transferring: list[Request] = []
        # Requests bound for this slot that a middleware is still holding.
        self.approaching = 0
        self.last_approach = -math.inf
        # The last of them was answered by the middleware, which may be doing the downloads itself.
        self.is_bypassed = False
        self.lastseen = -math.inf
        self.latercall: IDelayedCall | None = None
        self.draining = False

    @property
    def active(self) -> set[Request]:
        return {*self.transferring, *(request for request, _ in self.queue)}

    def free_transfer_slots(self) -> int:
        return self.concurrency - len(self.transferring)

    def download_delay(self) -> float:
        return max(self.delay * random.uniform(0.5, 1.5) if self.randomize_delay else self.delay, self.least_delay)

    def has_room(self) -> bool:
        if self.queue or (self.delay and self.approaching):
            return False
        return len(self.transferring) + self.approaching < self.concurrency

    def admits_another_approach(self, share: int) -> bool:
        """For a slot whose requests are all held by a middleware, which may be waiting for a later one."""
        return self.is_bypassed or self.approaching < max(self.concurrency, share)

    def is_delayed(self, now: float) -> bool:
        """A full slot has no timer, but may have to sit out its delay all the same."""
        return self.latercall is not None or (self.free_transfer_slots() <= 0 and now < self.lastseen + self.delay)

    def is_unused_since(self, moment: float) -> bool:
        return not (self.transferring or self.queue or self.approaching) and self.lastseen + self.delay * 1.5 < moment

    def close(self) -> None:
        if self.latercall is not None:
            self.latercall.cancel()
            self.latercall = None

    def __repr__(self) -> str:
        return f"Slot(concurrency={self.concurrency}, delay={self.delay:.2f}, randomize_delay={self.randomize_delay})"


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
        own = self.per_slot.get(key, {})
        return Slot(
            int(own.get("concurrency", getattr(spider, "max_concurrent_requests", concurrency))),
            float(own.get("delay", getattr(spider, "download_delay", self._delay)) or 0),
            own.get("randomize_delay", randomize_delay),
        )
