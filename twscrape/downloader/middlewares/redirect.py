import logging
import re
from collections import OrderedDict
from functools import cached_property
from typing import Any

from w3lib.url import canonicalize_url, safe_url_string

from twscrape.base.hooks import accepted_names
from twscrape.base.loading import attach
from twscrape.base.page import given_up
from twscrape.base.protocols import Crawler, Engine, Spider
from twscrape.base.settings import BaseSettings
from twscrape.downloader.middlewares.base import Middleware
from twscrape.exceptions import IgnoreRequest, NotConfigured
from twscrape.http import HtmlResponse, Request, Response
from twscrape.http.pages import get_meta_refresh
from twscrape.http.proxies import forget_environment_proxy
from twscrape.http.request import origin_of
from twscrape.http.urls import join_url, parse_origin

logger = logging.getLogger("twscrape.downloadermiddlewares.redirect")

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
_MAX_REMEMBERED_HOPS = 10_000
_WEB_SCHEMES = ("http", "https")
_BODY_HEADERS = (
    b"Content-Type",
    b"Content-Length",
    b"Content-Encoding",
    b"Content-Language",
    b"Content-Location",
)
_REFRESH_ATTRIBUTE = re.compile(rb"""-(?i:equiv\s*=\s*["']?\s*refresh)""")


def is_revisit(request: Request) -> bool:
    """Did a chain of redirects come back to this URL?"""
    return bool(request.meta.get("_redirect_revisit") == request.url)


class BaseRedirectMiddleware(Middleware):
    enabled_setting = "REDIRECT_ENABLED"

    def __init__(self, settings: BaseSettings) -> None:
        if not settings.getbool(self.enabled_setting):
            raise NotConfigured
        self.max_redirect_times = settings.getint("REDIRECT_MAX_TIMES")
        self.priority_adjust = settings.getint("REDIRECT_PRIORITY_ADJUST")

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "BaseRedirectMiddleware":
        return attach(cls(crawler.settings), crawler)

    @cached_property
    def _recent_hops(self) -> "_RecentHops":
        return _RecentHops()

    def handle_referer(self, request: Request, response: Response) -> None:
        """Let the Referer spider middleware, if it is on, set the header by its policy."""
        request.headers.pop(b"Referer", None)
        engine: Engine | None = getattr(getattr(self, "crawler", None), "engine", None)
        for middleware in engine.scraper.spidermw.middlewares if engine else ():
            if any(base.__name__ == "RefererMiddleware" for base in type(middleware).__mro__):
                middleware.get_processed_request(request, response)

    def _follow(self, redirected: Request, request: Request, spider: Spider | None, reason: int | str) -> Request:
        """Call `_redirect`, which a subclass may have overridden in either shape."""
        if accepted_names(self._redirect, ["spider"]):
            return self._redirect(redirected, request, self._current_spider(spider), reason)
        return self._redirect(redirected, request, reason)

    def _redirect(self, redirected: Request, request: Request, spider: Any = None, reason: object = None) -> Request:
        if reason is None:  # the new shape: (redirected, request, reason)
            spider, reason = None, spider
        spider, meta = self._current_spider(spider), request.meta
        hops_left = meta.setdefault("redirect_ttl", self.max_redirect_times)
        hops = meta.get("redirect_times", 0) + 1
        if not hops_left or hops > self.max_redirect_times:
            raise _too_many_hops(request, spider)
        redirected.meta.update(
            redirect_times=hops,
            redirect_ttl=hops_left - 1,
            redirect_urls=[*meta.get("redirect_urls", ()), request.url],
            redirect_reasons=[*meta.get("redirect_reasons", ()), reason],
        )
        redirected.priority = request.priority + self.priority_adjust
        in_loop = self._recent_hops.closes_loop(request.url, redirected.url, self.max_redirect_times)
        _exempt_revisit_from_filter(redirected, request, in_loop)
        logger.debug(
            "Redirecting (%(reason)s) to %(redirected)s from %(request)s",
            {"reason": reason, "redirected": redirected, "request": request},
            extra={"spider": spider},
        )
        return redirected

    def _build_redirect_request(
        self, source_request: Request, response: Response | None, *, url: str, **kwargs: object
    ) -> Request:
        redirected = source_request.replace(url=url, cls=None, cookies=None, **kwargs)
        _drop_credentials(redirected, source_request)
        _leave_slot_of_old_host(redirected, source_request, response)
        if response is not None:
            self.handle_referer(redirected, response)
        return redirected

    def _redirect_request_using_get(self, request: Request, response: Any, redirect_url: str | None = None) -> Request:
        if redirect_url is None:  # the old shape: (request, redirect_url)
            response, redirect_url = None, response
        redirected = self._build_redirect_request(request, response, url=redirect_url, method="GET", body=b"")
        for name in _BODY_HEADERS:
            redirected.headers.pop(name, None)
        return redirected

    def _as_get(self, request: Request, response: Response, url: str) -> Request:
        if accepted_names(self._redirect_request_using_get, ["response"]):
            return self._redirect_request_using_get(request, response, url)
        return self._redirect_request_using_get(request, url)


class _RecentHops:
    """Shows a loop that was entered at several points, where the duplicate filter would end every chain."""

    def __init__(self) -> None:
        self._targets: OrderedDict[int, int] = OrderedDict()

    def closes_loop(self, source: str, target: str, longest: int) -> bool:
        """Notes a hop. True if earlier ones lead from its target back to its source."""
        targets, start = self._targets, hash(source)
        step = targets[start] = hash(target)
        if len(targets) > _MAX_REMEMBERED_HOPS:
            targets.popitem(last=False)
        for _ in range(longest):
            if step not in targets:
                break
            if (step := targets[step]) == start:
                # The target is about to be asked again, and may answer otherwise.
                del targets[hash(target)]
                return True
        return False


def _too_many_hops(request: Request, spider: Spider) -> IgnoreRequest:
    logger.debug("Discarding %(request)s: max redirections reached", {"request": request}, extra={"spider": spider})
    if hasattr(spider, "crawler"):
        spider.crawler.stats.inc_value("redirect/max_reached")
    return given_up("max redirections reached")


def _exempt_revisit_from_filter(redirected: Request, request: Request, in_loop: bool) -> None:
    """Keep the duplicate filter from ending a chain that returns to one of its own URLs.

    Such a chain has either collected a cookie, or is a loop that should reach the errback. The
    exemption lasts one hop, as a retry's does, because `dont_filter` would also let later hops go offsite.
    """
    meta = redirected.meta
    was_forced = meta.pop("_redirect_forced", False) and is_revisit(request)
    was_forced |= meta.pop("_retry_forced", None) == request.url
    redirected.dont_filter = request.dont_filter and not was_forced
    meta.pop("_redirect_revisit", None)
    if in_loop or _same_page(redirected.url, *meta["redirect_urls"]):
        meta.update(_redirect_revisit=redirected.url, _redirect_forced=not redirected.dont_filter)
        redirected.dont_filter = True


def _same_page(url: str, *others: str) -> bool:
    return url in others or canonicalize_url(url) in map(canonicalize_url, others)


def _leave_slot_of_old_host(redirected: Request, source: Request, response: Response | None) -> None:
    """A new host has limits of its own. A slot that the user chose is kept."""
    old_host = origin_of(source).host
    old_address = str(response.ip_address) if response is not None else old_host
    if origin_of(redirected).host != old_host and redirected.meta.get("download_slot") in (old_host, old_address):
        del redirected.meta["download_slot"]


def _drop_credentials(redirected: Request, source: Request) -> None:
    old, new, headers = origin_of(source), origin_of(redirected), redirected.headers
    if (old.scheme, old.host, old.port) == (new.scheme, new.host, new.port):
        return
    headers.pop(b"Authorization", None)
    # Cookies belong to a host, whatever the port, but must not go from TLS to plain text.
    if old.host != new.host or new.scheme not in (old.scheme, "https"):
        headers.pop(b"Cookie", None)
    # The environment chooses a proxy by scheme and host, so it has to choose again.
    forget_environment_proxy(redirected)


class RedirectMiddleware(BaseRedirectMiddleware):
    """Follows the Location of a 3xx response."""

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        status = response.status
        if status not in REDIRECT_STATUSES or self._wanted_by_spider(request, status, spider):
            return response
        url = redirect_target(request, response)
        if url is None:
            return response
        if _becomes_get(request.method, status):
            redirected = self._as_get(request, response, url)
        else:
            redirected = self._build_redirect_request(request, response, url=url)
        return self._follow(redirected, request, spider, status)

    def _wanted_by_spider(self, request: Request, status: int, spider: Spider | None) -> bool:
        meta = request.meta
        return bool(
            meta.get("dont_redirect")
            or meta.get("handle_httpstatus_all")
            or status in meta.get("handle_httpstatus_list", ())
            or status in getattr(self._current_spider(spider), "handle_httpstatus_list", ())
        )


def _becomes_get(method: str, status: int) -> bool:
    if status == 303:
        return method not in ("GET", "HEAD")
    return method == "POST" and status in (301, 302)


def redirect_target(request: Request, response: Response) -> str | None:
    """Where Location leads, or None if that is nowhere on the web."""
    location = response.headers.get(b"Location")
    if location is None:
        return None
    if location.startswith(b"//"):
        location = b"//" + location.lstrip(b"/")
    try:
        url = join_url(request.url, safe_url_string(location))
    except ValueError:
        return None
    fragment = request.url.partition("#")[2]
    if fragment and not url.partition("#")[2]:
        url = f"{url.rstrip('#')}#{fragment}"
    return url if _is_on_the_web(url) else None


def _is_on_the_web(url: str) -> bool:
    try:
        origin = parse_origin(url)
    except ValueError:
        return False
    return origin.scheme in _WEB_SCHEMES and origin.host != ""


class MetaRefreshMiddleware(BaseRedirectMiddleware):
    """Follows `<meta http-equiv="refresh">`."""

    enabled_setting = "METAREFRESH_ENABLED"

    def __init__(self, settings: BaseSettings) -> None:
        super().__init__(settings)
        self._ignore_tags = settings.getlist("METAREFRESH_IGNORE_TAGS")
        self._maxdelay = settings.getint("METAREFRESH_MAXDELAY")

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        if not (isinstance(response, HtmlResponse) and _may_refresh(response.body)):
            return response
        if (
            request.meta.get("dont_redirect")
            or request.method == "HEAD"
            or origin_of(request).scheme not in _WEB_SCHEMES
        ):
            return response
        url = self._refresh_target(request, response)
        if url is None:
            return response
        return self._follow(self._as_get(request, response, url), request, spider, "meta refresh")

    def _refresh_target(self, request: Request, response: HtmlResponse) -> str | None:
        try:
            delay, url = get_meta_refresh(response, ignore_tags=self._ignore_tags)
        except ValueError:
            return None
        if not url or delay is None or delay >= self._maxdelay or not _is_on_the_web(url):
            return None
        return None if delay and _only_reloads(request, response, url) else url


def _may_refresh(body: bytes) -> bool:
    """False for nearly every page without a refresh, and with no need to decode it."""
    # Only the first 4,096 characters count. In UTF-16, bytes say nothing: there a NUL shows early.
    return _REFRESH_ATTRIBUTE.search(body, 0, 4 * 4096) is not None or 0 in body[:64]


def _only_reloads(request: Request, response: Response, url: str) -> bool:
    """Is this a page that renews itself now and then, rather than a step on the way to one?"""
    first_cookie = b"Set-Cookie" in response.headers and not is_revisit(request)
    return request.method == "GET" and _same_page(url, request.url) and not first_cookie
