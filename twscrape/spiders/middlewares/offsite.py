"""The spider-side offsite filter, which older projects enable or extend. It is off by default."""

import logging
import re

from typing_extensions import Self

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.stats import StatsCollector
from twscrape.http import Request, Response
from twscrape.http.domains import allowed_hosts, report_offsite
from twscrape.http.request import origin_of
from twscrape.spiders.middlewares.base import BaseSpiderMiddleware

logger = logging.getLogger("twscrape.spidermiddlewares.offsite")


class OffsiteMiddleware(BaseSpiderMiddleware):
    """Drops a callback's requests to hosts outside the spider's ``allowed_domains``."""

    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return attach(cls(crawler.stats), crawler, "spider_opened")

    def spider_opened(self, spider: Spider) -> None:
        self.host_regex = self.get_host_regex(spider)
        self.domains_seen: set[str] = set()

    def get_host_regex(self, spider: Spider) -> re.Pattern[str]:
        return allowed_hosts(spider, logger)

    def should_follow(self, request: Request, spider: Spider) -> bool:
        return self.host_regex.match(origin_of(request).host) is not None

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        is_exempt = response is None or request.dont_filter or request.meta.get("allow_offsite")
        if is_exempt or self.should_follow(request, self.crawler.spider):
            return request
        report_offsite(request, self.crawler.spider, self.domains_seen, self.stats, logger)
        return None
