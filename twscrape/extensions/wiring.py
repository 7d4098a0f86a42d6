"""Ties an extension to its crawl's signals and clock."""

from collections.abc import Callable
from typing import TypeVar

from twisted.internet.task import LoopingCall

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler

E = TypeVar("E", bound="Extension")


class Extension:
    """Is built from the crawler alone. The methods named in ``_receivers`` get the signals of the same names."""

    _receivers: tuple[str, ...] = ()

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls: type[E], crawler: Crawler) -> E:
        return attach(cls(crawler), crawler, *cls._receivers)


def start_timer(crawler: Crawler, seconds: float, call: Callable[[], object], *, now: bool) -> LoopingCall:
    loop = LoopingCall(call)
    loop.clock = crawler.reactor
    loop.start(seconds, now=now)
    return loop
