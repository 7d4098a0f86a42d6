"""The ``crawler_process`` of commands."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.awaiting import deferred_to_future
from twscrape.base.settings import Settings
from twscrape.downloader.awaitable import AwaitableDeferred
from twscrape.engine import AsyncCrawlerProcess, Crawler, CrawlerProcess
from twscrape.engine.reactors import ASYNCIO_REACTOR


def process_for(settings: Settings) -> CommandProcess:
    """Of the class that Scrapy 2.17 would choose, which is the one that projects' tests patch to stay offline."""
    is_async = settings["TWISTED_REACTOR"] == ASYNCIO_REACTOR and not settings.getbool("FORCE_CRAWLER_PROCESS")
    return AsyncCommandProcess(settings) if is_async else CommandProcess(settings)


def _is_news(record: logging.LogRecord) -> bool:
    """asyncio names its selector before a spider's own LOG_LEVEL is in force."""
    return not str(record.msg).startswith("Using selector")


class CommandProcess(CrawlerProcess):
    """Remembers a failed crawl, so that a custom command which never looks at results does not exit 0."""

    worst_status = 0

    def __init__(self, settings: Settings) -> None:
        logging.getLogger("asyncio").addFilter(_is_news)
        super().__init__(settings)

    def _crawl(self, crawler: Crawler, *args: object, **kwargs: object) -> Deferred[None]:
        def note(outcome: Failure | None) -> Failure | None:
            self.worst_status = max(self.worst_status, crawler.result.exit_status() if crawler.result else 1)
            return outcome

        return super()._crawl(crawler, *args, **kwargs).addBoth(note)


class AsyncCommandProcess(AsyncCrawlerProcess, CommandProcess):  # type: ignore[misc]
    """Both kinds at once, since older commands add callbacks to what newer ones await."""

    def stop(self) -> _Outcome:  # type: ignore[override]
        return self._for_caller(self._stop_all())

    def join(self) -> _Outcome:  # type: ignore[override]
        return self._for_caller(self._join_all())

    def _for_caller(self, finished: Deferred[Any]) -> _Outcome:
        outcome = _Outcome(lambda _: finished.cancel())
        finished.chainDeferred(outcome)
        return outcome


class _Outcome(AwaitableDeferred[Any]):
    """A Deferred with the methods of a Task, but for ``result()``, whose name a Deferred uses itself."""

    @cached_property
    def _future(self) -> asyncio.Future[Any]:
        twin: Deferred[Any] = Deferred()

        def copy(outcome: object) -> object:
            twin.callback(outcome)
            return outcome

        self.addBoth(copy)
        return deferred_to_future(twin)

    def add_done_callback(self, fn: Callable[[asyncio.Future[Any]], object]) -> None:
        self._future.add_done_callback(fn)

    def done(self) -> bool:
        return self._future.done()

    def cancelled(self) -> bool:
        return self._future.cancelled()

    def exception(self) -> BaseException | None:
        return self._future.exception()
