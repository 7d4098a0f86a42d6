"""The handler for ``http:`` and ``https:`` URLs."""

from typing import Any, cast

from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.base.signalmanager import SignalManager
from twscrape.downloader.awaitable import AwaitableDeferred
from twscrape.downloader.client.client import Client
from twscrape.downloader.handlers.base import BaseDownloadHandler
from twscrape.downloader.resolver import build_address_book
from twscrape.http import Request, Response


class HTTP11DownloadHandler(BaseDownloadHandler):
    """Takes ``(crawler)`` or ``(settings, crawler=None)``. Its methods return Deferreds that may also be awaited."""

    def __init__(self, settings: Any = None, crawler: Any = None) -> None:
        if crawler is None:
            crawler = _Standalone(settings) if isinstance(settings, BaseSettings) else settings
        super().__init__(crawler)
        self._crawler = crawler
        self._client = self._build_client(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "HTTP11DownloadHandler":
        handler = cast("HTTP11DownloadHandler", super().from_crawler(crawler))
        if isinstance(getattr(handler, "_crawler", None), _Standalone):
            # An old constructor passed on the settings alone.
            HTTP11DownloadHandler.__init__(handler, crawler)
        return handler

    def download_request(self, request: Request, spider: Spider | None = None) -> AwaitableDeferred[Response]:
        return self._client.download(request)

    def close(self) -> AwaitableDeferred[list[None]]:
        return AwaitableDeferred.following(self._client.close())

    def _build_client(self, crawler: Crawler) -> Client:
        return Client(crawler)


class _Standalone:
    """Stands for the crawler of a handler that was built from settings alone."""

    def __init__(self, settings: BaseSettings) -> None:
        from twisted.internet import reactor

        self.reactor = reactor
        self.settings = settings
        self.signals = SignalManager()
        self.spider = None
        self.address_book = build_address_book(cast(Crawler, self))


HTTPDownloadHandler = HTTP11DownloadHandler
