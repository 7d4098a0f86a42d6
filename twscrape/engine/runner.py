"""Runs crawls on a reactor that somebody else starts and stops."""

import asyncio
from typing import Any

from twisted.internet.defer import Deferred, DeferredList, inlineCallbacks
from twisted.python.failure import Failure

from twscrape.base.awaiting import Steps, deferred_to_future, maybe_deferred_to_future
from twscrape.base.coroutines import event_loop
from twscrape.base.settings import Settings
from twscrape.engine.addons import AddonManager
from twscrape.engine.crawler import Crawler, SettingsLike
from twscrape.spiders import Spider, get_spider_loader

Crawlable = Crawler | type[Spider] | str


class CrawlerRunnerBase:
    """Owns a set of crawls that share their settings and spiders."""

    def __init__(self, settings: SettingsLike = None) -> None:
        self.settings: Settings = settings if isinstance(settings, Settings) else Settings(settings)
        AddonManager.load_pre_crawler_settings(self.settings)
        self.spider_loader = get_spider_loader(self.settings)
        self.bootstrap_failed = False
        self._crawlers: set[Crawler] = set()
        self._joiners: list[Deferred[None]] = []

    @property
    def crawlers(self) -> set[Crawler]:
        """Those that are running."""
        return self._crawlers

    @property
    def spiders(self) -> object:
        return self.spider_loader

    def create_crawler(self, crawler_or_spidercls: Crawlable) -> Crawler:
        """A Crawler for a spider's class or name. A Crawler is returned as it is."""
        if isinstance(crawler_or_spidercls, Crawler):
            return crawler_or_spidercls
        return self._create_crawler(crawler_or_spidercls)

    def _create_crawler(self, spidercls: type[Spider] | str) -> Crawler:
        return Crawler(self.spider_loader.load(spidercls) if isinstance(spidercls, str) else spidercls, self.settings)

    def _crawl(self, crawler: Crawler, *args: object, **kwargs: object) -> Deferred[None]:
        def forget(outcome: Failure | None) -> Failure | None:
            self._crawlers.discard(crawler)
            self.bootstrap_failed |= outcome is not None
            if self._joiners:
                # Later, so that whoever waits for this crawl can start another before the joiners look.
                crawler.reactor.callLater(0, self._release_joiners)
            return outcome

        self._crawlers.add(crawler)
        return crawler.crawl(*args, **kwargs).addBoth(forget)

    def _stop_all(self) -> Deferred[Any]:
        return DeferredList([crawler.stop() for crawler in list(self._crawlers)])

    @inlineCallbacks
    def _join_all(self) -> Steps[None]:
        while self._crawlers:
            self._joiners.append(Deferred())
            yield self._joiners[-1]

    def _release_joiners(self) -> None:
        joiners, self._joiners = self._joiners, []
        for joiner in joiners:
            joiner.callback(None)


class CrawlerRunner(CrawlerRunnerBase):
    def crawl(self, crawler_or_spidercls: Crawlable, *args: object, **kwargs: object) -> Deferred[None]:
        """Fires when that crawl has finished."""
        return self._crawl(self.create_crawler(crawler_or_spidercls), *args, **kwargs)

    def stop(self) -> Deferred[Any]:
        return self._stop_all()

    def join(self) -> Deferred[None]:
        """Fires once no crawl is running."""
        return self._join_all()


class AsyncCrawlerRunner(CrawlerRunnerBase):
    def crawl(
        self, crawler_or_spidercls: Crawlable, *args: object, **kwargs: object
    ) -> "asyncio.Future[None] | Deferred[None]":
        """Something to await for the end of that crawl: a Future under asyncio, and a Deferred elsewhere."""
        return self._for_caller(self._crawl(self.create_crawler(crawler_or_spidercls), *args, **kwargs))

    async def stop(self) -> None:
        await maybe_deferred_to_future(self._stop_all())

    async def join(self) -> None:
        await maybe_deferred_to_future(self._join_all())

    def _for_caller(self, finished: Deferred[None]) -> "asyncio.Future[None] | Deferred[None]":
        return finished if event_loop() is None else deferred_to_future(finished)
