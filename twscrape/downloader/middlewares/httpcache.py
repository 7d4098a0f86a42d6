import logging
from contextlib import suppress
from email.utils import formatdate
from typing import Any

from twisted.internet import defer, error

from twscrape.base.hooks import accepted_names
from twscrape.base.loading import attach, load_setting
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.base.stats import StatsCollector
from twscrape.downloader.middlewares.base import Middleware
from twscrape.downloader.middlewares.httpcompression import UndecodableBodyError
from twscrape.downloader.middlewares.redirect import is_revisit
from twscrape.exceptions import IgnoreRequest, NotConfigured
from twscrape.http import Request, Response

logger = logging.getLogger("twscrape.downloadermiddlewares.httpcache")

_INCOMPLETE_FLAGS = frozenset({"dataloss", "download_stopped"})


class HttpCacheMiddleware(Middleware):
    """Answers from HTTPCACHE_STORAGE whatever HTTPCACHE_POLICY allows it to."""

    _spider: Spider | None = None
    # Our own download errors are all subclasses of these.
    DOWNLOAD_EXCEPTIONS: tuple[type[Exception], ...] = (
        defer.TimeoutError,
        error.ConnectError,
        error.ConnectionDone,
        error.ConnectionLost,
        OSError,
    )

    def __init__(self, settings: BaseSettings, stats: StatsCollector) -> None:
        if not settings.getbool("HTTPCACHE_ENABLED"):
            raise NotConfigured
        self.policy = load_setting(settings, "HTTPCACHE_POLICY")(settings)
        self.storage = load_setting(settings, "HTTPCACHE_STORAGE")(settings)
        self.ignore_missing = settings.getbool("HTTPCACHE_IGNORE_MISSING")
        self.stats = stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "HttpCacheMiddleware":
        return attach(cls(crawler.settings, crawler.stats), crawler, "spider_opened", "spider_closed")

    def spider_opened(self, spider: Spider) -> None:
        self._spider = spider
        self.storage.open_spider(spider)

    def spider_closed(self, spider: Spider) -> None:
        self.storage.close_spider(spider)

    def process_request(self, request: Request, spider: Spider | None = None) -> Response | None:
        if request.meta.get("dont_cache"):
            return None
        if not self.policy.should_cache_request(request):
            request.meta["_dont_cache"] = True
            return None
        cached = self._look_up(request, self._current_spider(spider))
        if cached is None:
            return None
        cached.flags.append("cached")
        if self.policy.is_cached_response_fresh(cached, request):
            self.stats.inc_value("httpcache/hit")
            return cached
        request.meta["cached_response"] = cached
        return None

    def _look_up(self, request: Request, spider: Spider) -> Response | None:
        # For a URL that a redirect came back to, the cache holds that very redirect.
        cached: Response | None = None if is_revisit(request) else self.storage.retrieve_response(spider, request)
        if cached is None:
            self.stats.inc_value("httpcache/miss")
            if self.ignore_missing:
                self.stats.inc_value("httpcache/ignore")
                raise IgnoreRequest(f"Ignored request not in cache: {request}")
        return cached

    def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Response:
        meta = request.meta
        if meta.get("dont_cache") or meta.pop("_dont_cache", False) or "cached" in response.flags:
            return response
        if b"Date" not in response.headers:
            response.headers[b"Date"] = formatdate(usegmt=True)
        stale: Response | None = meta.pop("cached_response", None)
        if stale is not None and self.policy.is_cached_response_valid(stale, response, request):
            self.stats.inc_value("httpcache/revalidate")
            return stale
        self.stats.inc_value("httpcache/firsthand" if stale is None else "httpcache/invalidate")
        if accepted_names(self._cache_response, ["cachedresponse"]):
            self._cache_response(self._current_spider(spider), response, request, stale)
        else:
            self._cache_response(response, request)
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Response | None:
        if isinstance(exception, UndecodableBodyError) and not request.meta.get("dont_cache"):
            self._forget(request, self._current_spider(spider))
        stale: Response | None = request.meta.pop("cached_response", None)
        if stale is None or not isinstance(exception, self.DOWNLOAD_EXCEPTIONS):
            return None
        self.stats.inc_value("httpcache/errorrecovery")
        return stale

    def _forget(self, request: Request, spider: Spider) -> None:
        """A body is stored before it is decoded, and a damaged one would answer every retry and later crawl."""
        if forget := getattr(self.storage, "forget_response", None):  # Scrapy's interface lacks it
            with suppress(OSError):
                forget(spider, request)

    def _cache_response(self, *args: Any) -> None:
        """Takes (response, request), or the old (spider, response, request, cachedresponse)."""
        spider, response, request = args[:3] if len(args) == 4 else (self._current_spider(self._spider), *args)
        # Flags are not stored, so half a page would come back as a whole one.
        if _INCOMPLETE_FLAGS.intersection(response.flags) or not self.policy.should_cache_response(response, request):
            self.stats.inc_value("httpcache/uncacheable")
            return
        try:
            self.storage.store_response(spider, request, response)
        except OSError as fault:
            logger.error("Could not store %s in the HTTP cache: %s", response, fault, extra={"spider": spider})
            self.stats.inc_value("httpcache/store_error")
        else:
            self.stats.inc_value("httpcache/store")
