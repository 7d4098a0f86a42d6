"""What the built-in handlers share, and what a new one may inherit."""

from collections.abc import Awaitable

from twscrape.base.legacy import construct_handler
from twscrape.base.protocols import Crawler
from twscrape.downloader.awaitable import AwaitableDeferred


class BaseDownloadHandler:
    """Subclasses add ``download_request(request)``, as a coroutine or returning a Deferred."""

    lazy = False

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "BaseDownloadHandler":
        return construct_handler(cls, crawler)

    def close(self) -> Awaitable[object]:
        return AwaitableDeferred.of(None)
