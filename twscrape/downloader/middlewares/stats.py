from __future__ import annotations

from functools import lru_cache

from twisted.web.http import RESPONSES

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.stats import StatsCollector
from twscrape.downloader.middlewares.base import Middleware, name_in_stats
from twscrape.exceptions import NotConfigured
from twscrape.http import Request, Response
from twscrape.http.request import headers_of, origin_of, target_of

_REQUEST_FRAMING = len("  HTTP/1.1\r\nHost: \r\n\r\n")


def get_header_size(headers: dict[bytes, list[bytes]]) -> int:
    size = -2
    for name, values in dict.items(headers):
        size += 2
        for value in values:
            size += len(name) + 2 + len(value)
    return size


def get_status_size(response_status: int) -> int:
    return len(b"HTTP/1.1 200 \r\n") + len(RESPONSES.get(response_status, b""))


def _request_size(request: Request) -> int:
    size = _REQUEST_FRAMING + len(request.method) + len(target_of(request)) + len(origin_of(request).host)
    for name, values in dict.items(headers_of(request)):
        for value in values:
            size += len(name) + 4 + len(value)
    return size + len(request.body)


@lru_cache(maxsize=1024)
def _status_key_and_framing(status: int) -> tuple[str, int]:
    return f"downloader/response_status_count/{status}", get_status_size(status) + 4


class DownloaderStats(Middleware):
    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> DownloaderStats:
        if not crawler.settings.getbool("DOWNLOADER_STATS"):
            raise NotConfigured
        return attach(cls(crawler.stats), crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        count = self.stats.inc_value
        count("downloader/request_count")
        count("downloader/request_method_count/" + request.method)
        count("downloader/request_bytes", _request_size(request))

    def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Response:
        key, size = _status_key_and_framing(response.status)
        size += get_header_size(response.headers) + len(response.body)
        count = self.stats.inc_value
        count("downloader/response_count")
        count(key)
        count("downloader/response_bytes", size)
        return response

    def process_exception(self, request: Request, exception: Exception, spider: Spider | None = None) -> None:
        name = name_in_stats(type(exception))
        self.stats.inc_value("downloader/exception_count")
        self.stats.inc_value(f"downloader/exception_type_count/{name}")
