"""Keeps unsuccessful responses away from callbacks that did not ask for them."""

import logging
from collections.abc import Container, Iterable

from typing_extensions import Self

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError, IgnoreRequest
from twscrape.http import Response

logger = logging.getLogger("twscrape.spidermiddlewares.httperror")


class HttpError(IgnoreRequest):
    """A response's status is outside 200-299 and was not allowed."""

    def __init__(self, response: Response, *args: object) -> None:
        super().__init__(*args)
        self.response = response


class HttpErrorMiddleware:
    """The request's meta decides what is allowed, then the spider, then the settings."""

    crawler: Crawler | None = None

    def __init__(self, settings: BaseSettings) -> None:
        self.handle_httpstatus_all = settings.getbool("HTTPERROR_ALLOW_ALL")
        self.handle_httpstatus_list = _allowed_codes(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return attach(cls(crawler.settings), crawler)

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        if not 200 <= response.status < 300 and not self._is_allowed(response, spider):
            raise HttpError(response, "Ignoring non-200 response")

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> Iterable[object] | None:
        if not isinstance(exception, HttpError):
            return None
        crawler = self.crawler or getattr(spider, "crawler", None)
        if crawler:
            crawler.stats.inc_value("httperror/response_ignored_count")
            crawler.stats.inc_value(f"httperror/response_ignored_status_count/{response.status}")
        logger.info(
            "Ignoring response %(response)r: HTTP status code is not handled or not allowed",
            {"response": response},
            extra={"spider": self._spider(spider)},
        )
        return ()

    def _is_allowed(self, response: Response, spider: Spider | None) -> bool:
        meta = response.meta
        if meta.get("handle_httpstatus_all"):
            return True
        if "handle_httpstatus_list" in meta:
            return response.status in meta["handle_httpstatus_list"]
        codes: Container[int] = getattr(self._spider(spider), "handle_httpstatus_list", self.handle_httpstatus_list)
        return self.handle_httpstatus_all or response.status in codes

    def _spider(self, given: Spider | None) -> Spider | None:
        return self.crawler.spider if given is None and self.crawler else given


def _allowed_codes(settings: BaseSettings) -> list[int]:
    value = settings.get("HTTPERROR_ALLOWED_CODES") or ()
    if isinstance(value, (int, str)):
        value = str(value).strip("[]() ").replace(",", " ").split()
    try:
        return [int(code) for code in value]
    except (TypeError, ValueError):
        raise ConfigurationError(
            f"HTTPERROR_ALLOWED_CODES takes status codes, such as 404,500; got {value!r}"
        ) from None
