import logging
import re
from functools import lru_cache

from twscrape import signals
from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.base.stats import StatsCollector
from twscrape.downloader.middlewares.base import Middleware
from twscrape.exceptions import IgnoreRequest, NotConfigured
from twscrape.http import Request
from twscrape.http.domains import ANY_HOST, allowed_hosts, report_offsite
from twscrape.http.request import origin_of

logger = logging.getLogger("twscrape.downloadermiddlewares.offsite")

_BUILT_IN_PATH = re.compile(r"\b(scrapy|twscrape)\..*\.OffsiteMiddleware")


class OffsiteMiddleware(Middleware):
    """Refuses requests for hosts outside the spider's `allowed_domains`."""

    host_regex = ANY_HOST

    def __init__(self, stats: StatsCollector) -> None:
        self.stats = stats
        self.domains_seen: set[str] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "OffsiteMiddleware":
        if cls is OffsiteMiddleware and _is_off_under_its_old_name(crawler.settings):
            raise NotConfigured("SPIDER_MIDDLEWARES switches it off, under its former name")
        if cls is OffsiteMiddleware:
            return attach(cls(crawler.stats), crawler, "spider_opened")
        return attach(cls(crawler.stats), crawler, "spider_opened", "request_scheduled")

    def spider_opened(self, spider: Spider) -> None:
        self.host_regex = self.get_host_regex(spider)
        if self.host_regex is not ANY_HOST and type(self) is OffsiteMiddleware:
            self.crawler.signals.connect(self.request_scheduled, signals.request_scheduled)

    def request_scheduled(self, request: Request, spider: Spider) -> None:
        if type(self) is OffsiteMiddleware:
            self.process_request(request, spider)
        else:
            self._call_override(self.process_request, spider, request=request)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if request.dont_filter or self.should_follow(request, self._current_spider(spider)):
            return
        if not request.meta.get("allow_offsite"):
            report_offsite(request, self._current_spider(spider), self.domains_seen, self.stats, logger)
            raise IgnoreRequest(f"Filtered offsite request to {origin_of(request).host!r}")

    def should_follow(self, request: Request, spider: Spider) -> bool:
        regex = self.host_regex
        return regex is ANY_HOST or _matches(regex, origin_of(request).host)

    def get_host_regex(self, spider: Spider) -> re.Pattern[str]:
        return allowed_hosts(spider, logger)


@lru_cache(maxsize=4096)
def _matches(regex: re.Pattern[str], host: str) -> bool:
    return regex.search(host) is not None


def _is_off_under_its_old_name(settings: BaseSettings) -> bool:
    """Until Scrapy 2.11 this was a spider middleware. A project that names both means each by itself."""

    def numbers(setting: str) -> list[object]:
        table = settings[setting]
        pairs = table.items() if hasattr(table, "items") else ()
        return [number for path, number in pairs if _BUILT_IN_PATH.search(str(path))]

    return None in numbers("SPIDER_MIDDLEWARES") and not numbers("DOWNLOADER_MIDDLEWARES")
