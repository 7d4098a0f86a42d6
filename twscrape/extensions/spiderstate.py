"""Gives a resumable job's spider its ``state`` dict, which the job's journal keeps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from twscrape import signals
from twscrape.exceptions import NotConfigured

if TYPE_CHECKING:
    from typing_extensions import Self

    from twscrape.base.protocols import Crawler


class SpiderState:
    def __init__(self, jobdir: str | None = None) -> None:
        self.jobdir = jobdir

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings["JOBDIR"]:
            raise NotConfigured
        extension = cls(crawler.settings["JOBDIR"])
        crawler.signals.connect(extension.spider_opened, signals.spider_opened)
        return extension

    def spider_opened(self, spider: Any) -> None:
        if not hasattr(spider, "state"):
            spider.state = {}
