"""Crawls inside someone else's program. Nothing here touches logging or signal handlers."""

import atexit
import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from typing import Any

from twisted.internet.defer import Deferred, inlineCallbacks
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.account import Share
from twscrape.base.awaiting import Steps, call_deferred, maybe_deferred_to_future
from twscrape.engine.asyncio_bridge import BridgedCrawl, LoopEnded, OnItem, Unread
from twscrape.engine.background import BackgroundCrawl, foreign_loop, is_reactors_thread
from twscrape.engine.crawler import Crawler, SettingsLike
from twscrape.engine.reactors import installed_reactor
from twscrape.engine.result import CrawlResult, RunResult
from twscrape.engine.runner import Crawlable, CrawlerRunner
from twscrape.extensions.logcount import LogCount
from twscrape.http import Request
from twscrape.job.work import Work
from twscrape.scraper import Scraper

logger = logging.getLogger("twscrape.crawler")

# A wait without a timeout cannot be interrupted on Windows.
_SECONDS_BETWEEN_LOOKS = 0.2
_END = object()
_NEVER_RUN: set[Crawler] = set()


def run(
    spider: Crawlable, settings: SettingsLike = None, *, on_item: OnItem | None = None, **arguments: object
) -> RunResult:
    """Crawls to the end, and returns the result with its ``items``, which are kept only if there is no ``on_item``.

    The spider runs in another thread. Ctrl-C stops the crawl gracefully, and the result then has the reason "shutdown".
    """
    if is_reactors_thread():
        raise RuntimeError("twscrape.run() would block the reactor that it needs: use await twscrape.crawl() here")
    items: list[object] = []
    crawler = CrawlerRunner(settings).create_crawler(spider)
    if on_item is None:
        crawler.signals.connect(lambda item: items.append(item), signals.item_scraped)
    background = BackgroundCrawl(crawler.settings)
    background.start(partial(_embed, crawler, on_item), arguments)
    while not background.finished.done():
        try:
            wait([background.finished], _SECONDS_BETWEEN_LOOKS)
        except KeyboardInterrupt:
            if background.is_stopping:
                background.abandon()
                raise
            logger.warning("Stopping the crawl gracefully. Interrupt again to leave it")
            background.stop("shutdown")
    result = background.finished.result()
    return RunResult(result.reason, result.stats, result.ledger, items)


def crawl(
    spider: Crawlable, settings: SettingsLike = None, *, on_item: OnItem | None = None, **arguments: object
) -> Deferred[CrawlResult]:
    """Runs a spider, given by class or by name, with ``arguments`` for its constructor.

    ``on_item`` gets each scraped item, and slows the crawl by returning a Deferred or being a coroutine.
    Cancelling stops the crawl gracefully, after which the Deferred fires as usual, with the reason "cancelled".
    """
    # It copies the settings, which the caller may change as soon as this returns.
    crawler = CrawlerRunner(settings).create_crawler(spider)
    if (loop := foreign_loop()) is not None:
        return BridgedCrawl(loop, crawler.settings, partial(_embed, crawler), on_item, arguments)
    _embed(crawler, on_item)
    if not crawler.reactor.running:
        _NEVER_RUN.add(crawler)
        crawler.reactor.callLater(0, _NEVER_RUN.discard, crawler)
    finished: _StopsWhenCancelled = _StopsWhenCancelled()
    finished.crawler = crawler
    crawler.crawl(**arguments).addCallback(lambda _: crawler.result).chainDeferred(finished)
    return finished


def iter_items(spider: Crawlable, settings: SettingsLike = None, **arguments: Any) -> "_ItemIterator":
    """The items of a crawl, which goes no faster than they are read. Closing or dropping the iterator stops it."""
    return _ItemIterator(partial(crawl, spider, settings, **arguments))


@inlineCallbacks
def open_scraper(
    spider: Crawlable,
    settings: SettingsLike = None,
    *,
    on_request: Callable[[Request], object],
    on_item: OnItem | None = None,
    **arguments: object,
) -> Steps[Scraper]:
    """Fires with an open Scraper for a program that fetches for itself. ``scraper.crawler.stop()`` closes it."""
    crawler = _embed(CrawlerRunner(settings).create_crawler(spider), on_item)
    yield crawler._open((), arguments, close_if_idle=False)
    crawler.engine.scraper.on_request = on_request
    crawler._run(read_start=False)
    return crawler.engine.scraper


class _Handovers:
    """Each item waits here until the reader takes it."""

    def __init__(self, start: Callable[..., Deferred[CrawlResult]]) -> None:
        self._waiting: deque[tuple[object, Deferred[None]]] = deque()
        self._readers: list[Deferred[None]] = []
        self._is_read, self._is_over = True, False
        self.finished = start(on_item=self._offer).addBoth(self._announce_end)
        if isinstance(self.finished, BridgedCrawl):
            self.finished.may_be_left = True

    async def take(self) -> object:
        """An item leaves only as this returns, so a reader that is cancelled meanwhile loses none."""
        while not self._waiting and not self._is_over:
            self._readers.append(Deferred())
            await maybe_deferred_to_future(self._readers[-1])
        if not self._waiting:
            return _END
        item, taken = self._waiting.popleft()
        taken.callback(None)
        return item

    def abandon(self) -> None:
        if self._is_read:
            self._is_read = False
            self.finished.cancel()
            while self._waiting:
                self._waiting.popleft()[1].errback(Unread())

    def _offer(self, item: object) -> Deferred[None]:
        if not self._is_read:
            raise Unread
        taken: Deferred[None] = Deferred()
        self._waiting.append((item, taken))
        self._wake_readers()
        return taken

    def _announce_end(self, outcome: CrawlResult | Failure) -> CrawlResult | Failure:
        self._is_over = True
        self._wake_readers()
        return outcome

    def _wake_readers(self) -> None:
        readers, self._readers = self._readers, []
        for woken in readers:
            if not woken.called:
                woken.callback(None)


class _ItemIterator:
    """Not an async generator, which outside asyncio cannot clean up after a ``break``."""

    def __init__(self, start: Callable[..., Deferred[CrawlResult]]) -> None:
        self._start = start
        self._handovers: _Handovers | None = None
        self._is_closed = False

    def __aiter__(self) -> "_ItemIterator":
        return self

    async def __anext__(self) -> Any:
        if not self._is_closed:
            handovers = self._handovers = self._handovers or _Handovers(self._start)
            if (item := await handovers.take()) is not _END:
                return item
            await self.aclose()
        raise StopAsyncIteration

    async def aclose(self) -> None:
        """Stops the crawl, and waits until it has closed."""
        handovers, self._handovers, self._is_closed = self._handovers, None, True
        if handovers is not None:
            handovers.abandon()
            await maybe_deferred_to_future(handovers.finished)

    def __del__(self) -> None:
        if self._handovers is not None:
            self._handovers.abandon()


class _StopsWhenCancelled(Deferred[CrawlResult]):
    """An ordinary canceller could not wait: its Deferred would fail at once, before the stores were flushed."""

    crawler: Crawler

    def cancel(self) -> None:
        if self.called:
            super().cancel()
        else:
            self.crawler.engine.close_spider(reason="cancelled")


@atexit.register
def _name_crawls_that_never_ran() -> None:
    for name in sorted(str(crawler.spidercls.name) for crawler in _NEVER_RUN if crawler.crawling):
        logger.error("The crawl of %s never ran, because no reactor did. In a plain script, use twscrape.run()", name)


def _embed(crawler: Crawler, on_item: OnItem | None) -> Crawler:
    crawler._reactor = crawler._reactor or installed_reactor()
    # Counting log lines takes a handler on the root logger.
    crawler.settings["EXTENSIONS_BASE"].set(LogCount, None)
    if on_item is not None:
        crawler.signals.connect(_counting_failures(on_item, crawler), signals.item_scraped)
    return crawler


def _counting_failures(on_item: OnItem, crawler: Crawler) -> Callable[[object], Deferred[object]]:
    """``on_item`` is the program's store, so an item that it refuses must not pass for a success."""
    store = crawler.ledger.store("on_item")
    store.may_repeat = True

    def settle(outcome: object, share: Share | None, work: Work | None) -> object:
        if isinstance(outcome, Failure) and isinstance(outcome.value, Unread):
            if work is not None:
                work.leave_for_next_run()
            if not isinstance(outcome.value, LoopEnded):
                outcome = None
        (store.reject if isinstance(outcome, Failure) else store.commit)(1, share)
        return outcome

    def deliver(item: object) -> Deferred[object]:
        share = crawler.ledger.current_share()
        store.offer(1, share)
        work = None if crawler.job is None else crawler.job.current_work()
        return call_deferred(on_item, item).addBoth(settle, share, work)

    return deliver
