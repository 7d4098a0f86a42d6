"""Runs crawls for programs that have no reactor of their own: plain scripts, threads, notebooks and asyncio.

A reactor can start only once. So it starts on first use, in a thread, and runs until the program exits.
"""

import asyncio
import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import Context
from typing import cast

from twisted.python import threadable
from twisted.python.failure import Failure

from twscrape.base.awaiting import call_deferred
from twscrape.base.private_api import loop_of
from twscrape.base.protocols import Reactor
from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.engine.crawler import Crawler
from twscrape.engine.reactors import reactor_for
from twscrape.engine.result import CrawlResult


class BackgroundCrawl:
    """One crawl on the reactor's thread, as any other thread sees it."""

    def __init__(self, settings: Settings, make_crawler: Callable[[], Crawler], arguments: dict[str, object]) -> None:
        self.reactor = _THREAD.reactor(settings)
        self.finished: Future[CrawlResult] = Future()
        self.is_stopping = False
        self._crawler: Crawler | None = None
        _THREAD.crawls[self] = ours(settings).getfloat("SHUTDOWN_TIMEOUT")
        self.call(lambda: call_deferred(self._crawl, make_crawler, arguments).addBoth(self._finish))

    def call(self, function: Callable[..., object], *args: object) -> None:
        """On the reactor's thread, and free of the caller's context variables."""
        self.reactor.callFromThread(Context().run, function, *args)

    def stop(self, reason: str) -> None:
        self.is_stopping = True
        self.call(self._stop, reason)

    def abandon(self) -> None:
        """The program's exit need not wait for it."""
        _THREAD.crawls.pop(self, None)

    def _crawl(self, make_crawler: Callable[[], Crawler], arguments: dict[str, object]) -> object:
        crawler = self._crawler = make_crawler()
        return crawler.crawl(**arguments).addCallback(lambda _: crawler.result)

    def _stop(self, reason: str) -> None:
        if self._crawler is not None and self._crawler.crawling:
            self._crawler.engine.close_spider(reason=reason)

    def _finish(self, outcome: CrawlResult | Failure) -> None:
        self.abandon()
        if isinstance(outcome, Failure):
            self.finished.set_exception(outcome.value)
        else:
            self.finished.set_result(outcome)


class _ReactorThread:
    """Owns the thread, if the program does not run the reactor itself, and the crawls that its exit waits for."""

    def __init__(self) -> None:
        self.crawls: dict[BackgroundCrawl, float] = {}
        self._lock = threading.Lock()
        self._process: int | None = None

    def reactor(self, settings: Settings) -> Reactor:
        with self._lock:
            if self._process not in (None, os.getpid()):
                raise RuntimeError("A forked process cannot crawl once its parent has: use the start method 'spawn'")
            installed = sys.modules.get("twisted.internet.reactor")
            if getattr(installed, "running", False):
                return cast(Reactor, installed)
            started: Future[Reactor] = Future()
            threading.Thread(target=self._run, args=(settings, started), name="twscrape reactor", daemon=True).start()
            reactor, self._process = started.result(), os.getpid()
            atexit.register(self._close_crawls)
            return reactor

    @staticmethod
    def _run(settings: Settings, started: "Future[Reactor]") -> None:
        try:
            reactor = reactor_for(settings)
            asyncio.set_event_loop(loop_of(reactor))
            reactor.suggestThreadPoolSize(settings.getint("REACTOR_THREADPOOL_MAXSIZE"))
            reactor.callWhenRunning(started.set_result, reactor)
            reactor.run(installSignalHandlers=False)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(RuntimeError(f"Twisted's reactor cannot be started in this process: {error!r}"))

    def _close_crawls(self) -> None:
        """So that their stores are flushed."""
        crawls = dict(self.crawls)
        for crawl in crawls:
            crawl.stop("shutdown")
        wait([crawl.finished for crawl in crawls], timeout=max(crawls.values(), default=0))


_THREAD = _ReactorThread()


def is_reactors_thread() -> bool:
    return getattr(sys.modules.get("twisted.internet.reactor"), "running", False) and threadable.isInIOThread()
