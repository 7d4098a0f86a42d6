"""A spider that does something, such as logging in, before its start requests."""

from collections.abc import Iterable
from typing import Any

from twscrape.base.items import arg_to_iter
from twscrape.http import Response
from twscrape.spiders.spider import Spider


class InitSpider(Spider):
    """Override ``init_request()``, and end its chain of callbacks with ``initialized()``."""

    def start_requests(self) -> Iterable[object]:
        return arg_to_iter(self.init_request())

    def init_request(self) -> Any:
        return self.initialized()

    def initialized(self, response: Response | None = None) -> Iterable[object]:
        return super().start_requests()
