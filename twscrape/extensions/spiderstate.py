"""Gives a resumable job's spider its ``state`` dict, which the job's journal keeps."""

from typing import Any

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler
from twscrape.exceptions import NotConfigured


class SpiderState:
    def __init__(self, jobdir: str | None = None) -> None:
        self.jobdir = jobdir

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "SpiderState":
        if not crawler.settings["JOBDIR"]:
            raise NotConfigured
        return attach(cls(crawler.settings["JOBDIR"]), crawler, "spider_opened")

    def spider_opened(self, spider: Any) -> None:
        if not hasattr(spider, "state"):
            spider.state = {}
