from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.middlewares.base import Middleware
from twscrape.http import Request


class DownloadTimeoutMiddleware(Middleware):
    def __init__(self, timeout: float = 180) -> None:
        self._timeout = timeout

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "DownloadTimeoutMiddleware":
        return attach(cls(crawler.settings.getfloat("DOWNLOAD_TIMEOUT")), crawler, "spider_opened")

    def spider_opened(self, spider: Spider) -> None:
        self._timeout = getattr(spider, "download_timeout", self._timeout)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if self._timeout:
            request.meta.setdefault("download_timeout", self._timeout)
