"""Says in the log what a crawl has long been waiting for. It looks now and then, so a page costs nothing."""

import logging
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from twisted.internet.interfaces import IReactorThreads
from twisted.internet.task import LoopingCall

from twscrape.base.protocols import hosts_of
from twscrape.base.timers import stop_timer
from twscrape.exceptions import ConfigurationError
from twscrape.extensions.progress.watchdog import blocker_of
from twscrape.http import Request

if TYPE_CHECKING:
    from twscrape.engine.crawler import Crawler
    from twscrape.engine.pump import Pump

logger = logging.getLogger("twscrape.core.engine")

_LOOKS_PER_REMINDER = 6
_MAX_NAMES = 5


class _Wait(NamedTuple):
    """Equal at two looks if nothing has moved in between."""

    name: str
    mark: object = None
    level: int = logging.WARNING


class Reminders:
    """Owns the timer that looks, and a thread for when the reactor is too blocked to run it."""

    def __init__(self, crawler: "Crawler") -> None:
        self._crawler = crawler
        self._interval = crawler.settings.getfloat("WAIT_WARNING_SECONDS") / _LOOKS_PER_REMINDER
        if not 0 <= self._interval < threading.TIMEOUT_MAX:
            raise ConfigurationError("WAIT_WARNING_SECONDS must be a number of seconds, or 0 for no warnings")
        self._timer = LoopingCall(self._look)
        self._ages: dict[_Wait, int] = {}
        self._looks = self._missed_looks = 0
        self._is_over = threading.Event()

    def start(self, pump: "Pump") -> None:
        self._pump = pump
        self._timer.clock = reactor = self._crawler.reactor
        if self._interval:
            self._timer.start(self._interval, now=False)
            # A fake clock stands still without being blocked.
            if IReactorThreads.providedBy(reactor):
                thread = threading.get_ident()
                threading.Thread(target=self._watch, args=(thread,), name="twscrape waits", daemon=True).start()

    def stop(self) -> None:
        self._is_over.set()
        stop_timer(self._timer)

    def waiting_for(self) -> str | None:
        """What has not moved between the last two looks."""
        return _listed([wait for wait, age in self._ages.items() if age]) or None

    def _look(self) -> None:
        self._looks, self._missed_looks = self._looks + 1, 0
        self._ages = {wait: self._ages.get(wait, -1) + 1 for wait in self._waits()}
        # Whoever has stopped the crawl wants to know at once why it goes on.
        patience = 0 if self._crawler.waits.is_stopping else _LOOKS_PER_REMINDER
        overdue = [wait for wait, age in self._ages.items() if age >= patience]
        if overdue and self._looks >= patience:
            self._looks = 0
            seconds = max(self._ages[wait] for wait in overdue) * self._interval
            level, extra = max(wait.level for wait in overdue), {"spider": self._crawler.spider}
            since = f" after {seconds:g} s" if seconds else ""
            logger.log(level, "Still waiting%s for %s", since, _listed(overdue), extra=extra)

    def _waits(self) -> list[_Wait]:
        waits = self._crawler.waits
        found = [_Wait(name, token) for token, name in waits.hooks.items()]
        found += [*self._in_scraper(), *self._in_downloader()]
        return found or [_Wait(what, step) for step, what in waits.steps.items()] or list(self._in_engine())

    def _in_scraper(self) -> Iterator[_Wait]:
        scraper, ledger = self._crawler.engine.scraper, self._crawler.ledger
        for pipeline, count in getattr(scraper.itemproc, "waiting", {}).items():
            if count:
                yield _Wait(f"{pipeline}.process_item", ledger.scraped + ledger.dropped + ledger.errored)
        # The Slot loses a request whose callback waits for a Deferred that the garbage collector has taken.
        for request in {*(scraper.slot.active if scraper.slot else ()), *self._crawler.pages.in_hand}:
            yield _Wait(f"{self._callback_of(request)} or its items, on {request}", request)

    def _callback_of(self, request: Request) -> str:
        return getattr(request.callback, "__qualname__", f"{type(self._crawler.spider).__name__}.parse")

    def _in_downloader(self) -> Iterator[_Wait]:
        engine = self._crawler.engine
        slots = getattr(engine.downloader, "slots", {})
        in_slots = {request for slot in slots.values() for request in slot.active}
        hosts = hosts_of(engine)
        for request in engine.downloader.active:
            if hosts is not None and hosts.is_paused(request):
                continue  # The pause speaks for itself.
            if request not in in_slots:
                yield _Wait(f"the downloader middlewares, on {request}", request)
            else:
                level = logging.INFO if engine.running else logging.WARNING
                yield _Wait(f"the download of {request}", request, level)

    def _in_engine(self) -> Iterator[_Wait]:
        """With nothing in hand. Most of these are waits that the program has asked for."""
        engine, pump = self._crawler.engine, self._pump
        if not engine.running or pump.runner.inprogress or ((hosts := hosts_of(engine)) and hosts.waited_for()):
            return
        progress = (self._crawler.ledger.requests.scheduled, self._crawler.ledger.requests.waiting)
        if engine.paused:
            yield _Wait("engine.unpause()", progress, logging.INFO)
        elif not pump.start.is_done and pump.start.room is None:
            yield _Wait(f"{type(self._crawler.spider).__name__}.start", (progress, self._crawler.ledger.received))
        elif pump.kept_open_by:
            yield _Wait(f"{pump.kept_open_by}, which keeps the crawl open", progress, logging.INFO)
        elif pump.close_if_idle:
            yield _Wait("the scheduler, whose requests are not due or are with other workers", progress, logging.INFO)

    def _watch(self, thread: int) -> None:
        while not self._is_over.wait(self._interval):
            self._missed_looks = missed = self._missed_looks + 1
            if not missed % _LOOKS_PER_REMINDER and self._crawler.reactor.running and (blocker := blocker_of(thread)):
                logger.warning(
                    "Still waiting after %g s for %s, which blocks the reactor", missed * self._interval, blocker
                )


def _listed(waits: list[_Wait]) -> str:
    names = list(dict.fromkeys(wait.name for wait in waits))
    more = f"; and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return "; ".join(names[:_MAX_NAMES]) + more
