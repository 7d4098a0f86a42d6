"""A base for spider middlewares that look at one output at a time."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any

from typing_extensions import Self

from twscrape.base.hooks import Hook
from twscrape.base.legacy import replacement_of
from twscrape.base.protocols import Crawler, OutputFilter, Spider
from twscrape.http import Request, Response

_OUTPUT_HOOKS = (
    "process_start",
    "process_spider_output",
    "process_spider_output_async",
    "_get_processed",
)


class BaseSpiderMiddleware:
    """Override ``get_processed_request`` or ``get_processed_item``; return None to drop.

    Their ``response`` is None for the outputs of the spider's ``start()``.
    """

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        return request

    def get_processed_item(self, item: Any, response: Response | None) -> Any:
        return item

    async def process_start(self, start: AsyncIterable[object]) -> AsyncIterator[object]:
        async for output in start:
            if (kept := self._get_processed(output, None)) is not None:
                yield kept

    def process_spider_output(
        self, response: Response, result: Iterable[object], spider: Spider | None = None
    ) -> Iterator[object]:
        self._begin_output(response)
        for output in result:
            if (kept := self._get_processed(output, response)) is not None:
                yield kept

    async def process_spider_output_async(
        self, response: Response, result: AsyncIterable[object], spider: Spider | None = None
    ) -> AsyncIterator[object]:
        self._begin_output(response)
        async for output in result:
            if (kept := self._get_processed(output, response)) is not None:
                yield kept

    def as_output_filter(self) -> OutputFilter | None:
        """The same work as plain calls, or None if an overridden hook has to run itself."""
        if any(map(self._override, _OUTPUT_HOOKS)):
            return None
        return OutputFilter(
            self._override("_begin_output"),
            self._override("get_processed_request"),
            self._override("get_processed_item"),
        )

    def _begin_output(self, response: Response) -> None:
        """Runs before a response's first output is asked for."""

    def _get_processed(self, o: object, response: Response | None) -> object:
        if isinstance(o, Request):
            return self.get_processed_request(o, response)
        return None if o is None else self.get_processed_item(o, response)

    def _override(self, name: str) -> Hook | None:
        return replacement_of(self, name, _ORIGINALS)


_ORIGINALS = dict(vars(BaseSpiderMiddleware))
