"""Reads a running crawl's figures. Nothing here runs per page or per item."""

from collections import deque
from collections.abc import Sized
from dataclasses import dataclass
from pathlib import Path
from time import thread_time
from typing import NamedTuple

from twscrape.base.ledger import Ledger
from twscrape.base.protocols import Crawler
from twscrape.base.shared_settings import ours
from twscrape.extensions.progress.bottleneck import held_back_by, shared_delay
from twscrape.extensions.progress.watchdog import Watchdog

_SCHEDULER_STATISTICS = Path("/proc/thread-self/schedstat")


@dataclass(frozen=True)
class Snapshot:
    """A crawl's figures at one moment."""

    spider: str
    seconds: float
    pages: int
    page_rate: float
    item_rate: float
    queued: int | None  # None if the scheduler has no length
    downloading: int
    slot_fill: float
    download_errors: int
    ledger: Ledger
    held_back_by: str | None
    waiting_for: str | None = None

    def __str__(self) -> str:
        """The log line, which adds to LogStats' counts of pages and items."""
        ledger = self.ledger
        queue = "" if self.queued is None else f"{self.queued:,} requests queued, "
        holdup = f"; held back by {self.held_back_by}" if self.held_back_by else ""
        return (
            f"{queue}{self.downloading:,} downloading, Slot {self.slot_fill:.0%} full; items: {ledger.dropped:,}"
            f" dropped, {ledger.errored:,} errored, {ledger.in_flight:,} in flight{holdup}"
        )


class _Totals(NamedTuple):
    seconds: float
    cpu_seconds: float
    waiting_seconds: float
    pages: int
    items: int


def _time_waiting_for_a_core() -> float:
    """The seconds in which this thread had work and another had the core. Only Linux tells."""
    try:
        return int(_SCHEDULER_STATISTICS.read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0


class Meter:
    """Takes snapshots, with rates averaged over about the last ``window`` seconds."""

    def __init__(self, crawler: Crawler, watchdog: Watchdog, window: float) -> None:
        self._crawler = crawler
        self._watchdog = watchdog
        self._window = window
        self._first = self._totals()
        self._recent = deque([self._first])

    def read(self) -> Snapshot:
        crawler, engine, now = self._crawler, self._crawler.engine, self._totals()
        cpu_share, waiting_share, page_rate, item_rate = self._rates(now)
        scheduler, slot = engine.scheduler, engine.scraper.slot
        queued = len(scheduler) if isinstance(scheduler, Sized) else None
        holdup = held_back_by(engine, self._watchdog.busiest_hook(), cpu_share, waiting_share)
        if holdup is None and queued and ours(crawler.settings)["FRONTIER_URL"]:
            holdup = shared_delay(engine)
        return Snapshot(
            spider=crawler.spider.name,
            seconds=now.seconds - self._first.seconds,
            pages=now.pages,
            page_rate=page_rate,
            item_rate=item_rate,
            queued=queued,
            downloading=len(engine.downloader.active),
            slot_fill=slot.active_size / max(slot.max_active_size, 1) if slot else 0.0,
            download_errors=crawler.stats.get_value("downloader/exception_count", 0),
            ledger=crawler.ledger,
            held_back_by=holdup,
            waiting_for=engine.waiting_for(),
        )

    def _totals(self) -> _Totals:
        crawler = self._crawler
        pages = crawler.stats.get_value("response_received_count", 0)
        return _Totals(
            crawler.reactor.seconds(), thread_time(), _time_waiting_for_a_core(), pages, crawler.ledger.scraped
        )

    def _rates(self, now: _Totals) -> list[float]:
        while len(self._recent) > 1 and now.seconds - self._recent[1].seconds >= self._window:
            self._recent.popleft()
        then = self._recent[0]
        self._recent.append(now)
        span = now.seconds - then.seconds
        return [(new - old) / span if span > 0 else 0.0 for new, old in zip(now[1:], then[1:], strict=True)]
