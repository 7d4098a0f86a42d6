"""Runs crawls for programs that have no reactor of their own: plain scripts, threads, notebooks and asyncio.

A reactor can start only once. So it starts on first use, in a thread, and runs until the program exits.
"""

import asyncio
import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from contextvars import Context
from functools import partial
from importlib import import_module
from typing import Any, cast

from twisted.internet.defer import Deferred, gatherResults
from twisted.python import threadable
from twisted.python.failure import Failure

from twscrape.base.awaiting import call_deferred
from twscrape.base.private_api import call_before_joining_threads, loop_of, running_loop
from twscrape.base.protocols import Reactor
from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.engine.crawler import Crawler
from twscrape.engine.reactors import reactor_for
from twscrape.engine.result import CrawlResult

_STOPPED = "The reactor was stopped before the crawl ended"


class BackgroundCrawl:
    """One crawl on the reactor's thread, as any other thread sees it. *loop* is the caller's, if it waits on one."""

    def __init__(self, settings: Settings, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.reactor = _THREAD.reactor(settings)
        self.patience = ours(settings).getfloat("SHUTDOWN_TIMEOUT")
        self.finished: Future[CrawlResult] = Future()
        self.is_stopping = False
        self._loop = loop
        self._crawler: Crawler | None = None

    def start(self, make_crawler: Callable[[], Crawler], arguments: dict[str, object]) -> None:
        _THREAD.crawls.add(self)
        if self.reactor.running:
            self.call(lambda: call_deferred(self._crawl, make_crawler, arguments).addBoth(self.finish))
        else:
            self.finish(Failure(RuntimeError(_STOPPED)))

    def call(self, function: Callable[..., object], *args: object) -> None:
        """On the reactor's thread, and free of the caller's context variables."""
        self.reactor.callFromThread(Context().run, function, *args)

    def stop(self, reason: str) -> None:
        self.is_stopping = True
        if not self.finished.done():
            self.call(self.close, reason)

    def abandon(self) -> None:
        """The program's exit need not wait for it."""
        _THREAD.crawls.discard(self)

    def is_orphaned(self) -> bool:
        """Whether the caller's loop will never run again."""
        loop = self._loop
        return loop is not None and (loop.is_closed() or (_THREAD.is_exiting and not loop.is_running()))

    # The rest runs on the reactor's thread.

    def close(self, reason: str) -> None:
        if self._crawler is not None and self._crawler.crawling:
            self._crawler.engine.close_spider(reason=reason)

    def shut_down(self) -> Deferred[None]:
        over: Deferred[None] = Deferred()
        self.finished.add_done_callback(lambda _: over.callback(None))
        self.stop("shutdown")
        return over

    def finish(self, outcome: CrawlResult | Failure) -> None:
        self.abandon()
        with suppress(InvalidStateError):  # The reactor's end came first.
            if isinstance(outcome, Failure):
                self.finished.set_exception(outcome.value)
            else:
                self.finished.set_result(outcome)

    def _crawl(self, make_crawler: Callable[[], Crawler], arguments: dict[str, object]) -> object:
        crawler = self._crawler = make_crawler()
        return crawler.crawl(**arguments).addCallback(lambda _: crawler.result)


class _ReactorThread:
    """Owns the thread, if the program does not run the reactor itself, and the crawls that its exit waits for."""

    def __init__(self) -> None:
        self.crawls: set[BackgroundCrawl] = set()
        self.is_exiting = False
        #: The program installed the reactor on a loop of its own, and runs only the loop.
        self.is_on_programs_loop = False
        self._lock = threading.Lock()
        self._process: int | None = None

    def reactor(self, settings: Settings) -> Reactor:
        with self._lock:
            if self._process not in (None, os.getpid()):
                raise RuntimeError("A forked process cannot crawl once its parent has: use the start method 'spawn'")
            reactor = cast(Reactor, sys.modules.get("twisted.internet.reactor"))
            loop = loop_of(reactor)
            if loop is not None and (loop.is_closed() or (self.is_on_programs_loop and not loop.is_running())):
                raise RuntimeError("The reactor is on an event loop that has ended: leave it to twscrape to install")
            if not getattr(reactor, "running", False):
                reactor = self._start(settings, loop)
            if self._process is None:
                self._process = os.getpid()
                self._watch_for_the_end(reactor)
            return reactor

    def _start(self, settings: Settings, loop: asyncio.AbstractEventLoop | None) -> Reactor:
        started: Future[Reactor] = Future()
        if loop is None or not loop.is_running():
            launch = partial(_launch, self._run, settings, started)
            threading.Thread(target=launch, name="twscrape reactor", daemon=True).start()
        elif loop is running_loop():
            _launch(self._join_loop, settings, started)
        else:
            loop.call_soon_threadsafe(_launch, self._join_loop, settings, started)
        return started.result()

    def _join_loop(self, reactor: Any) -> None:
        self.is_on_programs_loop = True
        # Nothing will stop this reactor, so the exit must not wait for its threads.
        reactor.getThreadPool().threadFactory = partial(threading.Thread, daemon=True)
        reactor.startRunning(installSignalHandlers=False)

    def _run(self, reactor: Reactor) -> None:
        loop = loop_of(reactor)
        asyncio.set_event_loop(loop)
        run: Callable[[], object] = partial(reactor.run, installSignalHandlers=False)
        try:
            while _is_left_by_exit(run) and loop is not None:
                for crawl in self.crawls.copy():
                    crawl.stop("shutdown")
                run = loop.run_forever
        finally:
            self._fail_crawls()

    def _watch_for_the_end(self, reactor: Reactor) -> None:
        reactor.callFromThread(reactor.addSystemEventTrigger, "before", "shutdown", self._close_before_reactor)
        reactor.callFromThread(reactor.addSystemEventTrigger, "after", "shutdown", self._fail_crawls)
        # Exit hooks run last to first, and after that of this module asyncio.to_thread is refused.
        with suppress(RuntimeError):  # The exit has begun.
            import_module("concurrent.futures.thread")
        call_before_joining_threads(partial(self._close_at_exit, BackgroundCrawl.is_orphaned))
        atexit.register(self._close_at_exit, lambda _: True)

    def _close_before_reactor(self) -> Deferred[list[None]]:
        return gatherResults([crawl.shut_down() for crawl in self.crawls.copy()])

    def _fail_crawls(self) -> None:
        for crawl in self.crawls.copy():
            crawl.finish(Failure(RuntimeError(_STOPPED)))

    def _close_at_exit(self, is_due: Callable[[BackgroundCrawl], bool]) -> None:
        """So that their stores are flushed. Other threads may still be waiting for the rest."""
        self.is_exiting = True
        if self._process != os.getpid() or self.is_on_programs_loop:
            return
        crawls = list(filter(is_due, self.crawls.copy()))
        for crawl in crawls:
            crawl.call(crawl.close, "cancelled" if crawl.is_orphaned() else "shutdown")
            crawl.abandon()
        wait([crawl.finished for crawl in crawls], timeout=max((crawl.patience for crawl in crawls), default=0))


_THREAD = _ReactorThread()


def _launch(run: Callable[[Any], None], settings: Settings, started: "Future[Reactor]") -> None:
    try:
        reactor = reactor_for(settings)
        reactor.suggestThreadPoolSize(settings.getint("REACTOR_THREADPOOL_MAXSIZE"))
        reactor.callWhenRunning(started.set_result, reactor)
        run(reactor)
    except Exception as error:
        if started.done():
            raise
        started.set_exception(RuntimeError(f"Twisted's reactor cannot be started in this process: {error!r}"))


def _is_left_by_exit(run: Callable[[], object]) -> bool:
    """asyncio lets these two out of any task of the user's, and stops its loop with the crawls still open."""
    try:
        run()
    except (SystemExit, KeyboardInterrupt):
        return True
    return False


def foreign_loop() -> asyncio.AbstractEventLoop | None:
    """The loop that is running in this thread, unless it runs as the reactor."""
    reactor, loop = sys.modules.get("twisted.internet.reactor"), running_loop()
    is_reactors = loop is loop_of(reactor) and getattr(reactor, "running", False) and not _THREAD.is_on_programs_loop
    return None if is_reactors else loop


def is_reactors_thread() -> bool:
    reactor = sys.modules.get("twisted.internet.reactor")
    if (loop := loop_of(reactor)) is not None:
        return loop is running_loop()
    return getattr(reactor, "running", False) and threadable.isInIOThread()
