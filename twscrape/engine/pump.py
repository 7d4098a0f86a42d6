"""Keeps requests flowing while there is room, and notices when there are none left."""

import logging
from collections.abc import Sized
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.private_api import loop_of
from twscrape.base.protocols import hosts_of
from twscrape.base.timers import stop_timer
from twscrape.engine.request_runner import RequestRunner
from twscrape.engine.start import StartReader
from twscrape.exceptions import CloseSpider, DontCloseSpider

if TYPE_CHECKING:
    from twscrape.engine.crawler import Crawler

logger = logging.getLogger("twscrape.core.engine")

# How often an idle crawl that was kept open looks for work, and sends spider_idle, again.
_HEARTBEAT_SECONDS = 5.0


class Pump:
    """Owns the flow of an open crawl: the reading of ``start()``, and the requests that are under way."""

    def __init__(self, crawler: "Crawler", close_if_idle: bool) -> None:
        self._engine = crawler.engine
        self._scheduler = crawler.engine.scheduler
        self._spider = crawler.spider
        self._time = crawler.time_slice
        self._loop = loop_of(crawler.reactor)
        self._empty = crawler.signals.channel(signals.scheduler_empty)
        self._idle = crawler.signals.channel(signals.spider_idle)
        self.close_if_idle = close_if_idle
        self.kept_open_by = ""
        self.runner = RequestRunner(crawler, self._on_progress)
        self.start = StartReader(crawler, self._dispatch)
        self.heartbeat = LoopingCall(self.wake)
        self.heartbeat.clock = crawler.reactor
        self.is_awake = self._is_dispatching = self._is_about_to_close = False
        self._quiet: Deferred[None] | None = None

    def begin(self, read_start: bool) -> None:
        self.heartbeat.start(_HEARTBEAT_SECONDS, now=False)
        if read_start:
            self.start.begin()
        else:
            self.start.stop()
        self.wake()

    def wake(self) -> None:
        """Looks for work on the reactor's next turn."""
        if not self.is_awake and self._engine.running:
            self.is_awake = True
            self._time.call_next_turn(self._work)

    def is_idle(self) -> bool:
        if self.runner.inprogress or not self.start.is_done or not self._engine.scraper.is_idle():
            return False
        return not self._engine.downloader.active and not self._scheduler.has_pending_requests()

    def finish_work_in_hand(self) -> Deferred[None]:
        stop_timer(self.heartbeat)
        # Whoever asked for the close may be in the middle of an item, or of start().
        return self._time.next_turn().addCallback(self._wind_down).addCallback(lambda _: self._engine.scraper.drain())

    def _wind_down(self, _: None) -> Deferred[None] | None:
        self.start.stop()
        self.runner.release_retries()
        if hosts := hosts_of(self._engine):
            hosts.stop()
        self._quiet = Deferred() if self.runner.inprogress else None
        return self._quiet

    def _on_progress(self) -> None:
        # Not at once: a turn's responses, and then its requests, are cheaper handled together than alternately.
        if not self.is_awake:
            self.wake()
        if self._quiet is not None and not self.runner.inprogress:
            quiet, self._quiet = self._quiet, None
            quiet.callback(None)

    def _work(self) -> None:
        self.is_awake = False
        if self._dispatch():
            if self.start.room is not None:
                self.start.resume_if_room()
            if not self.runner.inprogress and self.close_if_idle and self._engine.spider_is_idle():
                self._on_idle()

    def _dispatch(self) -> bool:
        """Starts requests while there is room. False if that has to be left for later."""
        engine = self._engine
        if self._is_dispatching or engine.paused:
            return False
        self._is_dispatching = True
        try:
            while not engine.needs_backout() and not engine.paused:
                if self._time.is_spent():
                    self.wake()
                    return False
                request = engine.scheduler.next_request()
                if request is None:
                    self._announce_if_empty()
                    break
                self.runner.start(request)
        except Exception:
            logger.exception("Error while taking a request from the scheduler", extra={"spider": self._spider})
        finally:
            self._is_dispatching = False
        return engine.running

    def _announce_if_empty(self) -> None:
        if self._empty.receivers and not (isinstance(self._scheduler, Sized) and len(self._scheduler)):
            self._empty.send()

    def _on_idle(self) -> None:
        if self._is_about_to_close:
            return
        results = self._idle.send(self._spider, dont_log=(DontCloseSpider, CloseSpider))
        raised = [(receiver, result.value) for receiver, result in results if isinstance(result, Failure)]
        keepers = [receiver for receiver, error in raised if isinstance(error, DontCloseSpider)]
        self.kept_open_by = ", ".join(getattr(each, "__qualname__", type(each).__name__) for each in keepers)
        if not keepers and self._engine.spider_is_idle():
            reasons = (error.reason for _, error in raised if isinstance(error, CloseSpider))
            self._close_idle(next(reasons, "finished"))

    def _close_idle(self, reason: str) -> None:
        """Under asyncio it waits behind the tasks that are ready, of which one may close for a reason of its own."""

        def close() -> None:
            self._is_about_to_close = False
            if self._engine.running and self._engine.spider_is_idle():
                self._engine.close_spider(reason=reason)

        if self._loop is None:
            close()
        else:
            self._is_about_to_close = True
            self._loop.call_soon(close)
