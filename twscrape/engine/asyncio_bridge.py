"""Lets an asyncio program, whose loop is not the reactor's, await a crawl and take its items on its own loop."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.awaiting import call_deferred
from twscrape.base.settings import Settings
from twscrape.engine.background import BackgroundCrawl
from twscrape.engine.crawler import Crawler
from twscrape.engine.result import CrawlResult

OnItem = Callable[[Any], object]

# A loop gives no notice of closing, and drops whatever it has not yet run.
_SECONDS_BETWEEN_LOOKS = 0.1


class Unread(Exception):
    """The item's reader has left the crawl."""


class LoopEnded(Unread):
    """The reader has left without saying so."""


class BridgedCrawl(Deferred[CrawlResult]):
    """Fires on the caller's loop. Cancelling it, or the task that awaits it, stops the crawl gracefully."""

    #: Its items are read at will, so the loop's end is one more way to stop reading.
    may_be_left = False

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        settings: Settings,
        make_crawler: Callable[[OnItem | None], Crawler],
        on_item: OnItem | None,
        arguments: dict[str, object],
    ) -> None:
        super().__init__()
        self._loop, self._on_item = loop, on_item
        self._undelivered: set[Deferred[None]] = set()
        self._crawl = BackgroundCrawl(settings, loop)
        self._crawl.start(lambda: self._make_crawler(make_crawler), arguments)
        self._crawl.finished.add_done_callback(lambda finished: self._on_loop(self._fire, finished))

    def cancel(self) -> None:
        if self.called:
            super().cancel()
        else:
            self._crawl.stop("cancelled")

    def __await__(self) -> Generator[Any, None, CrawlResult]:
        return self._wait().__await__()

    # With these three it is a coroutine, which is all that ``create_task`` and a ``TaskGroup`` take.

    def send(self, value: None) -> object:
        return self._as_coroutine.send(value)

    def throw(self, error: BaseException) -> object:
        self.cancel()  # A task that is cancelled before its first step never reaches the handler in _wait.
        return self._as_coroutine.throw(error)

    def close(self) -> None:
        self._as_coroutine.close()

    @cached_property
    def _as_coroutine(self) -> Coroutine[object, None, CrawlResult]:
        return self._wait()

    async def _wait(self) -> CrawlResult:
        closed = self.asFuture(self._loop)
        try:
            return await asyncio.shield(closed)
        except asyncio.CancelledError:
            self.cancel()
            await closed
            raise

    def _fire(self, finished: "Future[CrawlResult]") -> None:
        if (error := finished.exception()) is None:
            self.callback(finished.result())
        else:
            self.errback(Failure(error))

    def _deliver(self, on_item: OnItem, item: object, delivered: Deferred[None]) -> None:
        call_deferred(on_item, item).addBoth(lambda outcome: self._crawl.call(self._settle, delivered, outcome))

    # The rest runs on the reactor's thread.

    def _make_crawler(self, make_crawler: Callable[[OnItem | None], Crawler]) -> Crawler:
        self._watch_loop()
        return make_crawler(None if self._on_item is None else self._hand_over)

    def _hand_over(self, item: object) -> Deferred[None]:
        delivered: Deferred[None] = Deferred()
        self._undelivered.add(delivered)
        self._on_loop(self._deliver, self._on_item, item, delivered)
        return delivered

    def _settle(self, delivered: Deferred[None], outcome: object) -> None:
        if delivered in self._undelivered:
            self._undelivered.remove(delivered)
            delivered.callback(outcome if isinstance(outcome, Failure) else None)

    def _on_loop(self, function: Callable[..., object], *args: object) -> None:
        with suppress(RuntimeError):  # It has closed, which _watch_loop deals with.
            self._loop.call_soon_threadsafe(function, *args)

    def _watch_loop(self, is_unwanted: bool | None = None) -> None:
        if self._crawl.is_orphaned():
            if is_unwanted is None:
                is_unwanted = self.may_be_left or self._crawl.is_stopping
                self._crawl.stop("cancelled")
            for delivered in list(self._undelivered):
                self._settle(delivered, Failure(Unread() if is_unwanted else LoopEnded("The event loop has closed")))
        if not self._crawl.finished.done():
            self._crawl.reactor.callLater(_SECONDS_BETWEEN_LOOKS, self._watch_loop, is_unwanted)
