"""Drops requests whose URL is longer than ``URLLENGTH_LIMIT``."""

import logging

from typing_extensions import Self

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler
from twscrape.base.text import hide_password
from twscrape.exceptions import NotConfigured
from twscrape.http import Request, Response
from twscrape.spiders.middlewares.base import BaseSpiderMiddleware

logger = logging.getLogger("twscrape.spidermiddlewares.urllength")


class UrlLengthMiddleware(BaseSpiderMiddleware):
    def __init__(self, maxlength: int) -> None:
        self.maxlength = maxlength

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        limit = crawler.settings.getint("URLLENGTH_LIMIT")
        if not limit:
            raise NotConfigured
        return attach(cls(limit), crawler)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if len(request.url) <= self.maxlength:
            return request
        self.crawler.stats.inc_value("urllength/request_ignored_count")
        logger.info(
            "Ignoring link (url length > %(maxlength)d): %(url)s ",
            {"maxlength": self.maxlength, "url": hide_password(request.url)},
            extra={"spider": self.crawler.spider},
        )
        return None
