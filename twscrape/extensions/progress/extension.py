"""Puts the watchdog, the periodic log line and the live display on a crawl's clock."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack

from twisted.internet.interfaces import IReactorThreads

from twscrape.base.protocols import Crawler
from twscrape.base.settings import BaseSettings
from twscrape.base.timers import stop_timer
from twscrape.extensions.progress.snapshot import Meter
from twscrape.extensions.progress.watchdog import HEARTBEAT_SECONDS, Watchdog
from twscrape.extensions.wiring import Extension, start_timer

logger = logging.getLogger("twscrape.extensions.progress")

REDRAW_SECONDS = 0.25
_RATE_WINDOW_SECONDS = 5.0


class Progress(Extension):
    """Owns the watchdog, the timers and the live display, from a spider's opening to its close."""

    _receivers = ("spider_opened", "spider_closed")

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.watchdog = Watchdog(crawler.settings.getfloat("BLOCKED_REACTOR_WARNING_SECONDS"))
        self._cleanup = ExitStack()

    def spider_opened(self) -> None:
        # A fake clock stands still without being blocked.
        if self.watchdog.patience > 0 and IReactorThreads.providedBy(self.crawler.reactor):
            self._cleanup.enter_context(self.watchdog.watching())
            self._every(HEARTBEAT_SECONDS, self.watchdog.beat)
        interval = self.crawler.settings.getfloat("LOGSTATS_INTERVAL")
        if interval > 0:
            meter = Meter(self.crawler, self.watchdog, interval)
            self._every(interval, lambda: logger.info("%s", meter.read(), extra={"spider": self.crawler.spider}))
        if wants_display(self.crawler.settings):
            self._open_display()

    def spider_closed(self) -> None:
        self._cleanup.close()

    def _every(self, seconds: float, call: Callable[[], object]) -> None:
        self._cleanup.callback(stop_timer, start_timer(self.crawler, seconds, call, now=False))

    def _open_display(self) -> None:
        from twscrape.extensions.progress.footer import Footer
        from twscrape.extensions.progress.view import Screen

        meter, screen, footer = meter_of(self.crawler), Screen(sys.stderr), Footer(sys.stderr)
        self._cleanup.enter_context(footer.below_other_output())
        self._every(REDRAW_SECONDS, lambda: footer.show(screen.draw(meter.read())))


def meter_of(crawler: Crawler) -> Meter:
    """For rates that follow an open crawl closely. It also works with the extension switched off."""
    progress = next((each for each in crawler.extensions.middlewares if isinstance(each, Progress)), None)
    return Meter(crawler, progress.watchdog if progress else Watchdog(0), _RATE_WINDOW_SECONDS)


def wants_display(settings: BaseSettings) -> bool:
    if not (settings.getbool("LIVE_DISPLAY") and settings.getbool("LOG_ENABLED")):
        return False
    # A feed's bytes go straight to the screen, where a redraw would wipe them.
    feed_on_screen = any(str(uri).startswith("stdout:") for uri in settings.getdict("FEEDS")) and os.isatty(1)
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not feed_on_screen
