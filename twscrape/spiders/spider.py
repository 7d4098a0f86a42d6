"""The class that every spider extends."""

import inspect
import logging
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, MutableMapping
from typing import Any

from typing_extensions import Self

from twscrape import signals
from twscrape.base.coroutines import as_async_iterator
from twscrape.base.hooks import Hook
from twscrape.base.legacy import may_give_async_outputs, start_overrides
from twscrape.base.mixins import unless_mixed_in
from twscrape.base.protocols import Crawler
from twscrape.base.settings import BaseSettings
from twscrape.http import Request, Response
from twscrape.http.urls import url_is_from_spider

Outputs = Iterable[object] | AsyncIterable[object]


class SpiderLoggerAdapter(logging.LoggerAdapter):  # type: ignore[type-arg]
    """Adds the spider to each record, beside any ``extra`` of the caller's."""

    def process(self, msg: object, kwargs: MutableMapping[str, Any]) -> tuple[object, MutableMapping[str, Any]]:
        kwargs["extra"] = {**(kwargs.get("extra") or {}), **(self.extra or {})}
        return msg, kwargs


class Spider:
    """Says where a crawl starts and turns its responses into items and requests."""

    # Here and in the other spider classes, helpers have mangled names, which users' own attributes cannot hide.

    name: str
    start_urls: list[str]
    custom_settings: dict[str, Any] | None = None

    def __init__(self, name: str | None = None, **kwargs: object) -> None:
        if name is not None:
            self.name = name
        if not getattr(self, "name", None):
            raise ValueError(f"{type(self).__name__} must have a name")
        vars(self).update(kwargs)
        if not hasattr(self, "start_urls"):
            self.start_urls = []

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} at {id(self):#x}>"

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = cls(*args, **kwargs)
        spider._set_crawler(crawler)
        return spider

    def _set_crawler(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.settings = crawler.settings
        crawler.signals.connect(self.close, signals.spider_closed)

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        settings.setdict(cls.custom_settings or {}, priority="spider")

    @classmethod
    def handles_request(cls, request: Request) -> bool:
        return url_is_from_spider(request.url, cls)

    @property
    def logger(self) -> SpiderLoggerAdapter:
        return SpiderLoggerAdapter(logging.getLogger(self.name), {"spider": self})

    def log(self, message: object, level: int = logging.DEBUG, **kw: Any) -> None:
        self.logger.log(level, message, **kw)

    async def start(self) -> AsyncIterator[object]:
        """Yield the first requests and items: by default, a request for each start URL."""
        async for output in as_async_iterator(self.__inherited_start_outputs()):
            yield output

    @unless_mixed_in
    def start_requests(self) -> Iterable[object]:
        """The synchronous form of ``start()``. A spider may override either."""
        return self._default_start_requests()

    @unless_mixed_in
    def make_requests_from_url(self, url: str) -> Request:
        return Request(url, dont_filter=True)

    def parse(self, response: Response, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__}.parse callback is not defined")

    def _parse(self, response: Response, **kwargs: object) -> object:
        return self.parse(response, **kwargs)

    @staticmethod
    def close(spider: "Spider", reason: str) -> object:
        """Call the spider's ``closed(reason)``, if it has one."""
        closed = getattr(spider, "closed", None)
        return closed(reason) if callable(closed) else None

    def _default_start_requests(self) -> Iterator[Request]:
        if not getattr(self, "start_urls", None) and hasattr(self, "start_url"):
            raise AttributeError(f"{type(self).__name__} has 'start_url' but no 'start_urls': add the final 's'")
        for url in as_url_list(getattr(self, "start_urls", ())):
            yield self.make_requests_from_url(url)

    def _start_outputs(self) -> tuple[Outputs, bool]:
        """What the crawl starts with, and whether it comes from ``start_requests()``."""
        overrides = list(self.__start_overrides())
        has_start_requests = any(start_requests for _, start_requests in overrides)
        for start, start_requests in overrides:
            if start and (inspect.isasyncgenfunction(inspect.unwrap(start)) or not has_start_requests):
                return self.__outputs_of(start), False
            if start_requests:
                return start_requests() or (), True
        return self._default_start_requests(), False

    def __start_overrides(self) -> Iterator[list[Hook | None]]:
        """A class of ours with a start of its own, as SitemapSpider is, hides that of any later base class."""
        return start_overrides(self, next(cls for cls in type(self).__mro__ if "_default_start_requests" in vars(cls)))

    def __outputs_of(self, start: Callable[[], Outputs]) -> Outputs:
        """Before Scrapy 2.13 the name was free, so beside ``start_urls`` a synchronous ``start()`` is a helper."""
        if not getattr(self, "start_urls", None):
            return start()
        if may_give_async_outputs(start) and isinstance(outputs := start(), AsyncIterable):
            return outputs
        self.logger.warning("start() is no async generator, so the crawl begins with start_urls instead")
        return self._default_start_requests()

    def __inherited_start_outputs(self) -> Iterable[object]:
        # A class with both methods says the same thing twice, so running its
        # start_requests() under its start() would apply its changes twice.
        for start, start_requests in self.__start_overrides():
            if start_requests and not start:
                return start_requests() or ()
        return self._default_start_requests()


def as_url_list(urls: str | Iterable[str]) -> Iterable[str]:
    """A lone string, as ``-a start_urls=URL`` gives, is one URL."""
    return [urls] if isinstance(urls, str) else urls


def start_outputs(spider: Spider) -> tuple[Outputs, bool]:
    """What the crawl starts with, and whether it comes from ``start_requests()``."""
    return spider._start_outputs()


def replace_start(spider: Spider, requests: Iterable[Request]) -> None:
    vars(spider)["_start_outputs"] = lambda: (requests, False)
