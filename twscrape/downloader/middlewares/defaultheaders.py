from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.middlewares.base import Middleware
from twscrape.http import Headers, Request
from twscrape.http.headers import HeaderSource


class DefaultHeadersMiddleware(Middleware):
    def __init__(self, headers: HeaderSource) -> None:
        self._headers = list(dict.items(Headers(headers)))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "DefaultHeadersMiddleware":
        headers = crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")
        return attach(cls([pair for pair in headers.items() if pair[1] is not None]), crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        headers = request.headers
        for name, values in self._headers:
            dict.setdefault(headers, name, [*values])
