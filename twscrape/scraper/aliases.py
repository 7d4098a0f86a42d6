"""Scrapy's other names for the Scraper's methods: the old ones, and the ``_async`` twins. The core calls none."""

from collections.abc import Callable
from typing import Any

from twisted.internet.defer import Deferred

from twscrape.base.awaiting import maybe_deferred_to_future
from twscrape.http import Request
from twscrape.scraper.slot import Result
from twscrape.scraper.streams import Stream


class ScraperAliases:
    """Mixed in whether or not the ``scrapy`` alias is on, since users' code reaches these through the engine."""

    open_spider: Callable[[], Deferred[None]]
    close_spider: Callable[[], Deferred[None]]
    start_itemproc: Callable[..., Deferred[None]]
    call_spider_async: Callable[[Result, Request], Deferred[Stream]]
    handle_spider_output_async: Callable[[Stream, Request, Result], Deferred[None]]

    async def open_spider_async(self) -> None:
        await maybe_deferred_to_future(self.open_spider())

    async def close_spider_async(self) -> None:
        await maybe_deferred_to_future(self.close_spider())

    async def start_itemproc_async(self, item: object, *, response: Result | None) -> None:
        await maybe_deferred_to_future(self.start_itemproc(item, response=response))

    def call_spider(self, result: Result, request: Request, spider: object = None) -> Deferred[Stream]:
        return self.call_spider_async(result, request)

    def handle_spider_output(
        self, result: Stream | None, request: Request, response: Result, spider: object = None
    ) -> Deferred[None]:
        return self.handle_spider_output_async(result or (), request, response)

    def _process_spidermw_output(self, output: object, *context: Any) -> Deferred[None]:
        """How older code adds an output. ``context`` is the response, or the request, response and spider."""
        response = context[0] if len(context) == 1 else context[1]
        request: Any = getattr(response, "request", None)
        return self.handle_spider_output([output], request, response)
