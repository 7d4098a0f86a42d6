"""Runs crawls in a process of their own: its logging, its reactor and its signals."""

import gc
import logging
import signal
from contextlib import suppress
from contextvars import Context
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.error import ReactorNotRunning

from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.engine.crawler import SettingsLike
from twscrape.engine.exiting import ExitWatch
from twscrape.engine.logs import configure_logging, log_versions
from twscrape.engine.reactors import install_on_import, reactor_for
from twscrape.engine.runner import AsyncCrawlerRunner, CrawlerRunner, CrawlerRunnerBase

logger = logging.getLogger("twscrape.crawler")

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
# How many new objects start a garbage collection, before Python 3.13 and since.
_OLD_GC_THRESHOLD, _GC_THRESHOLD = 700, 2000


class CrawlerProcessBase(CrawlerRunnerBase):
    def __init__(self, settings: SettingsLike = None, install_root_handler: bool = True) -> None:
        settings = settings if isinstance(settings, Settings) else Settings(settings)
        install_on_import(settings)
        super().__init__(settings)
        configure_logging(self.settings, install_root_handler)
        log_versions(self.settings)
        self._stop_was_signalled = self._has_returned = False

    @property
    def has_run(self) -> bool:
        """Whether ``start()`` has run the reactor to its end."""
        return self._has_returned

    def start(self, stop_after_crawl: bool = True, install_signal_handlers: bool = True) -> None:
        """Runs the reactor, by default until every crawl has finished."""
        if stop_after_crawl and not self.crawlers:
            return
        _collect_less_often()
        reactor = reactor_for(self.settings)
        self._exit_watch = ExitWatch(self.settings, reactor)
        if stop_after_crawl:
            reactor.callLater(0, lambda: self._join_all().addBoth(self._stop_reactor))
        if install_signal_handlers:
            reactor.addSystemEventTrigger("after", "startup", self._install_signal_handlers)
        reactor.suggestThreadPoolSize(self.settings.getint("REACTOR_THREADPOOL_MAXSIZE"))
        reactor.addSystemEventTrigger("before", "shutdown", self._before_shutdown)
        try:
            reactor.run(installSignalHandlers=install_signal_handlers)
        finally:
            self._has_returned = True
            self._exit_watch.note_return()

    def _install_signal_handlers(self) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, self._signal_shutdown)

    def _signal_shutdown(self, number: int, frame: object) -> None:
        name = signal.Signals(number).name
        if self._stop_was_signalled:
            logger.info("Received %(signame)s twice, forcing unclean shutdown", {"signame": name})
            # At once, even if the reactor is stuck in someone's code.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        self._stop_was_signalled = True
        reactor = reactor_for(self.settings)
        # Whoever pressed Ctrl-C is there to press it again.
        if number == signal.SIGTERM and (seconds := ours(self.settings).getfloat("SHUTDOWN_TIMEOUT")) > 0:
            reactor.callFromThread(self._limit_steps, seconds)
            self._exit_watch.note_sigterm()
        reactor.callFromThread(self._stop_gracefully, name)

    def _limit_steps(self, seconds: float) -> None:
        for crawler in self.crawlers:
            crawler.waits.limit_steps(seconds, crawler.reactor)

    def _stop_gracefully(self, name: str) -> None:
        logger.info("Received %(signame)s, shutting down gracefully. Send again to force ", {"signame": name})
        self._stop_from_outside().addBoth(self._stop_reactor)

    def _before_shutdown(self) -> Deferred[None]:
        return self._stop_from_outside().addCallback(lambda _: self._exit_watch.note_stopping())

    def _stop_from_outside(self) -> Deferred[Any]:
        """An asyncio timer can inherit a closing hook's context, in which a stop does not wait."""
        return Context().run(self._stop_all)

    def _stop_reactor(self, _: object = None) -> None:
        with suppress(ReactorNotRunning):
            reactor_for(self.settings).stop()


class CrawlerProcess(CrawlerProcessBase, CrawlerRunner):
    """A ``CrawlerRunner`` that also sets up logging, runs the reactor and stops on Ctrl-C."""


class AsyncCrawlerProcess(CrawlerProcessBase, AsyncCrawlerRunner):
    """The same for ``AsyncCrawlerRunner``."""


def _collect_less_often() -> None:
    """One query can make hundreds of selectors. A still higher threshold would let trees in cycles pile up."""
    if gc.get_threshold()[0] == _OLD_GC_THRESHOLD:
        gc.set_threshold(_GC_THRESHOLD)
