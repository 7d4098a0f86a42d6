import logging
from contextlib import suppress
from email.utils import formatdate
from typing import Any

from twisted.internet import defer, error

from twscrape.base.hooks import accepted_names
from twscrape.base.loading import attach, load_setting
from twscrape.base.page import RERUN
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.base.stats import StatsCollector
from twscrape.downloader.cache import RFC2616Policy, entries
from twscrape.downloader.middlewares.base import Middleware
from twscrape.downloader.middlewares.httpcompression import UndecodableBodyError
from twscrape.downloader.middlewares.redirect import is_revisit
from twscrape.exceptions import IgnoreRequest, NotConfigured
from twscrape.http import Headers, Request, Response

logger = logging.getLogger("twscrape.downloadermiddlewares.httpcache")

_INCOMPLETE_FLAGS = frozenset({"dataloss", "download_stopped"})
_FAILED_FIRSTHAND = "twscrape_failed_firsthand"
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE")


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

    @property
    def _is_like_a_browser(self) -> bool:
        """Other policies replay a crawl, or have rules of their own."""
        return isinstance(self.policy, RFC2616Policy)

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
            return self._served(cached, request)
        request.meta["cached_response"] = cached
        return None

    def _look_up(self, request: Request, spider: Spider) -> Response | None:
        # For a URL that a redirect came back to, the cache holds that very redirect.
        cached: Response | None = None if is_revisit(request) else self.storage.retrieve_response(spider, request)
        if cached is not None and not self._is_past_failure(cached, request) and self._fits(cached, request, spider):
            entries.unstamp(cached)
            return cached
        self.stats.inc_value("httpcache/miss")
        if self.ignore_missing:
            self.stats.inc_value("httpcache/ignore")
            raise IgnoreRequest(f"Ignored request not in cache: {request}")
        return None

    def _is_past_failure(self, cached: Response, request: Request) -> bool:
        """A failed page that runs again, or the retry of a failure just now, asks whether the site is back."""
        if cached.status < 400 or self.ignore_missing:
            return False
        return RERUN in request.meta or ("retry_times" in request.meta and _FAILED_FIRSTHAND in request.meta)

    def _fits(self, cached: Response, request: Request, spider: Spider) -> bool:
        def first_sent() -> Headers | None:
            read = getattr(self.storage, "request_headers", None)  # Scrapy's interface lacks it
            return read(spider, request) if read else None

        return not self._is_like_a_browser or entries.fits(cached, request, first_sent)

    def _served(self, cached: Response, request: Request) -> Response:
        if self._is_like_a_browser:
            entries.drop_outdated_cookies(cached, request)
        return cached

    def _take_stale(self, request: Request) -> Response | None:
        stale: Response | None = request.meta.pop("cached_response", None)
        if stale is not None:
            entries.withdraw_validators(request, stale)
        return stale

    def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Response:
        meta = request.meta
        if request.method not in _SAFE_METHODS and response.status < 400 and self._is_like_a_browser:
            self._forget_changed_page(request, response, self._current_spider(spider))
        if meta.get("dont_cache") or meta.pop("_dont_cache", False) or "cached" in response.flags:
            return response
        if response.status >= 400:
            meta[_FAILED_FIRSTHAND] = True
        if b"Date" not in response.headers:
            response.headers[b"Date"] = formatdate(usegmt=True)
        stale = self._take_stale(request)
        if stale is not None and self.policy.is_cached_response_valid(stale, response, request):
            self.stats.inc_value("httpcache/revalidate")
            if response.status != 304 or not self._is_like_a_browser:
                return self._served(stale, request)
            return self._renewed(stale, response, request, self._current_spider(spider))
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
            # A body is stored before it is decoded, and a damaged one would answer every retry and later crawl.
            self._forget(request, self._current_spider(spider))
        stale = self._take_stale(request)
        if stale is None or not isinstance(exception, self.DOWNLOAD_EXCEPTIONS):
            return None
        if self._is_like_a_browser and not self.policy.may_stand_in(stale):
            return None
        self.stats.inc_value("httpcache/errorrecovery")
        return self._served(stale, request)

    def _renewed(self, stale: Response, not_modified: Response, request: Request, spider: Spider) -> Response:
        entries.renew(stale, not_modified)
        if self.policy.should_cache_response(stale, request):
            self._store(spider, request, stale)
        return stale if b"Set-Cookie" in not_modified.headers else self._served(stale, request)

    def _forget_changed_page(self, request: Request, response: Response, spider: Spider) -> None:
        """What a POST, PUT or DELETE has changed is not to be answered from the cache (RFC 9111, 4.4)."""
        if "cached" not in response.flags:
            self._forget(Request(request.url, headers=request.headers, meta=request.meta), spider)

    def _forget(self, request: Request, spider: Spider) -> None:
        if forget := getattr(self.storage, "forget_response", None):  # Scrapy's interface lacks it
            with suppress(OSError):
                forget(spider, request)

    def _cache_response(self, *args: Any) -> None:
        """Takes (response, request), or the old (spider, response, request, cachedresponse)."""
        spider, response, request = args[:3] if len(args) == 4 else (self._current_spider(self._spider), *args)
        # Flags are not stored, so half a page would come back as a whole one.
        if _INCOMPLETE_FLAGS.intersection(response.flags) or not self.policy.should_cache_response(response, request):
            self.stats.inc_value("httpcache/uncacheable")
        elif self._store(spider, request, response):
            self.stats.inc_value("httpcache/store")

    def _store(self, spider: Spider, request: Request, response: Response) -> bool:
        entry = entries.stamped(response, request) if self._is_like_a_browser else response
        try:
            self.storage.store_response(spider, request, entry)
        except OSError as fault:
            logger.error("Could not store %s in the HTTP cache: %s", response, fault, extra={"spider": spider})
            self.stats.inc_value("httpcache/store_error")
            return False
        return True
