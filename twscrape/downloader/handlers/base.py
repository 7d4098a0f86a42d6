"""What the built-in handlers share, and what a new one may inherit."""

import inspect
from typing import Any

from twscrape.base.protocols import Crawler
from twscrape.downloader.outcome import Outcome


class BaseDownloadHandler:
    """Subclasses add ``download_request(request)``, as a coroutine or returning a Deferred."""

    lazy = False

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Any:
        return construct_handler(cls, crawler)

    def close(self) -> Any:
        return Outcome.of(None)


def construct_handler(cls: Any, crawler: Crawler) -> Any:
    """Calls a constructor that takes nothing, ``(settings)``, ``(settings, crawler)`` or ``(crawler)``."""
    names = list(inspect.signature(cls).parameters)
    if not names:
        return cls()
    if names[0] in ("crawler", "args"):
        return cls(crawler)
    return cls(crawler.settings, crawler=crawler) if "crawler" in names else cls(crawler.settings)
