"""Puts the watchdog, the periodic log line and the live display on a crawl's clock."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from twisted.internet.interfaces import IReactorThreads

from twscrape import signals
from twscrape.extensions import _timers
from twscrape.extensions.progress.snapshot import Meter
from twscrape.extensions.progress.watchdog import HEARTBEAT_SECONDS, Watchdog

if TYPE_CHECKING:
    from twscrape.base.protocols import Crawler

logger = logging.getLogger("twscrape.extensions.progress")

_REDRAW_SECONDS = 0.25
_RATE_WINDOW_SECONDS = 5.0


class Progress:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._watchdog = Watchdog(crawler.settings.getfloat("BLOCKED_REACTOR_WARNING_SECONDS"))
        self._cleanup = ExitStack()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Progress:
        extension = cls(crawler)
        crawler.signals.connect(extension.spider_opened, signals.spider_opened)
        crawler.signals.connect(extension.spider_closed, signals.spider_closed)
        return extension

    def spider_opened(self) -> None:
        # A fake clock stands still without being blocked.
        if self._watchdog.patience > 0 and IReactorThreads.providedBy(self._crawler.reactor):
            self._cleanup.enter_context(self._watchdog.watching())
            self._every(HEARTBEAT_SECONDS, self._watchdog.beat)
        interval = self._crawler.settings.getfloat("LOGSTATS_INTERVAL")
        if interval > 0:
            meter = Meter(self._crawler, self._watchdog, interval)
            self._every(interval, lambda: logger.info("%s", meter.read(), extra={"spider": self._crawler.spider}))
        if self._wants_display():
            self._open_display()

    def spider_closed(self) -> None:
        self._cleanup.close()

    def _every(self, seconds: float, call: Callable[[], object]) -> None:
        self._cleanup.callback(_timers.stop, _timers.repeat(self._crawler.reactor, seconds, call, now=False))

    def _wants_display(self) -> bool:
        settings = self._crawler.settings
        if not (settings.getbool("LIVE_DISPLAY") and settings.getbool("LOG_ENABLED")):
            return False
        # A feed's bytes go straight to the screen, where a redraw would wipe them.
        feed_on_screen = any(str(uri).startswith("stdout:") for uri in settings.getdict("FEEDS")) and os.isatty(1)
        return sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not feed_on_screen

    def _open_display(self) -> None:
        from twscrape.extensions.progress.footer import Footer
        from twscrape.extensions.progress.view import Screen

        meter = Meter(self._crawler, self._watchdog, _RATE_WINDOW_SECONDS)
        screen, footer = Screen(sys.stderr), Footer(sys.stderr)
        self._cleanup.enter_context(footer.below_other_output())
        self._every(_REDRAW_SECONDS, lambda: footer.show(screen.draw(meter.read())))
