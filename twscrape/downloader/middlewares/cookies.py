import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http.cookiejar import Cookie
from typing import Any

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.middlewares.base import Middleware
from twscrape.downloader.middlewares.cookiejar import CookieJar, cookies_by_domain, domains_for, is_public_suffix
from twscrape.exceptions import NotConfigured
from twscrape.http import Request, Response
from twscrape.http.request import origin_of

logger = logging.getLogger("twscrape.downloadermiddlewares.cookies")

_BREAKS_A_HEADER = re.compile("[\r\n\0]")


class CookiesMiddleware(Middleware):
    """Keeps one cookie jar for each value of `meta["cookiejar"]`."""

    # Given by a job, which stores the cookies of these jars and domains.
    _touched: set[tuple[object, str]] | None = None

    def __init__(self, debug: bool = False) -> None:
        self.jars: defaultdict[object, CookieJar] = defaultdict(CookieJar)
        self.debug = debug

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "CookiesMiddleware":
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        return attach(cls(crawler.settings.getbool("COOKIES_DEBUG")), crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        meta = request.meta
        if meta.get("dont_merge_cookies"):
            return
        jar = self.jars[meta.get("cookiejar")]
        if request.cookies or type(self) is not CookiesMiddleware:
            self._process_cookies(self._get_request_cookies(jar, request), jar=jar, request=request)
            if request.cookies:
                self._note_change(request)
        dict.pop(request.headers, b"Cookie", None)
        if type(jar) is not CookieJar or cookies_by_domain(jar):
            jar.add_cookie_header(request)
        if self.debug:
            self._call_override(self._debug_cookie, spider, request=request)

    def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Response:
        if dict.__contains__(response.headers, b"Set-Cookie") and not request.meta.get("dont_merge_cookies"):
            self._take_cookies(self.jars[request.meta.get("cookiejar")], request, response)
            if self.debug:
                self._call_override(self._debug_set_cookie, spider, response=response)
        return response

    def report_cookie_changes(self, changed: set[tuple[object, str]]) -> None:
        self._touched = changed

    def cookies_in(self, jar: object, domain: str) -> list[Cookie]:
        paths = cookies_by_domain(self.jars[jar]).get(domain, {})
        return [cookie for by_name in paths.values() for cookie in by_name.values()]

    def put_cookie(self, jar: object, cookie: Cookie) -> None:
        self.jars[jar].set_cookie(cookie)

    def remove_cookie(self, jar: object, domain: str, path: str, name: str) -> None:
        with suppress(KeyError):
            self.jars[jar].clear(domain, path, name)

    def _take_cookies(self, jar: CookieJar, request: Request, response: Response) -> None:
        ordinary = type(jar) is CookieJar and type(self) is CookiesMiddleware
        lines = response.headers.getlist(b"Set-Cookie")
        offer = (origin_of(request), *lines)
        if ordinary and jar.already_holds(offer):
            return
        cookies = jar.make_cookies(response, request)
        self._process_cookies(cookies, jar=jar, request=request)
        self._note_change(request)
        if ordinary and len(cookies) == len(lines):  # a line that deletes a cookie makes none
            jar.remember(offer, cookies)

    def _note_change(self, request: Request) -> None:
        if self._touched is not None:
            jar = request.meta.get("cookiejar")
            self._touched.update((jar, domain) for domain in domains_for(origin_of(request).host))

    def _process_cookies(self, cookies: Iterable[Cookie], *, jar: CookieJar, request: Request) -> None:
        for cookie in cookies:
            domain = cookie.domain.lstrip(".")
            if "." not in domain and domain == origin_of(request).host:
                # Python 3.10 refuses Domain=localhost, but takes the same cookie without a domain.
                cookie.domain, cookie.domain_specified = f"{domain}.local", False
            for_strangers = cookie.domain_specified and domain != origin_of(request).host and is_public_suffix(domain)
            if not for_strangers and not _BREAKS_A_HEADER.search(f"{cookie.name}{cookie.value}"):
                jar.set_cookie_if_ok(cookie, request)

    def _get_request_cookies(self, jar: CookieJar, request: Request) -> list[Cookie]:
        given: Any = request.cookies or ()
        if isinstance(given, Mapping):
            given = [{"name": name, "value": value} for name, value in given.items()]
        secure = origin_of(request).scheme == "https"
        lines = [self._format_cookie({"secure": secure, **cookie}, request) for cookie in given]
        response = Response(request.url, headers={b"Set-Cookie": [line for line in lines if line]})
        return jar.make_cookies(response, request)

    def _format_cookie(self, cookie: Mapping[str, object], request: Request) -> str | None:
        """The Set-Cookie line that would set a request's own cookie, or None if it cannot be sent."""
        keys = ("name", "value", "path", "domain")
        parts = {key: _as_text(cookie[key], request) for key in keys if cookie.get(key) is not None}
        if fault := _fault_in(parts):
            # Only the name is shown: the value is often a secret.
            logger.warning("Invalid cookie found in request %s: %r (%s)", request, cookie.get("name"), fault)
            return None
        pairs = [f"{parts.pop('name')}={parts.pop('value')}", *(f"{key}={part}" for key, part in parts.items())]
        return "; ".join([*pairs, "Secure"] if cookie.get("secure") else pairs)

    def _debug_cookie(self, request: Request, spider: Spider | None = None) -> None:
        self._log_header(f"Sending cookies to: {request}", "Cookie", request, spider)

    def _debug_set_cookie(self, response: Response, spider: Spider | None = None) -> None:
        self._log_header(f"Received cookies from: {response}", "Set-Cookie", response, spider)

    def _log_header(self, title: str, name: str, message: Request | Response, spider: Spider | None) -> None:
        if lines := [f"{name}: {value.decode(errors='replace')}\n" for value in message.headers.getlist(name)]:
            logger.debug("\n".join([title, *lines]), extra={"spider": self._current_spider(spider)})


def _fault_in(parts: dict[str, str]) -> str | None:
    for key in ("name", "value"):
        if key not in parts:
            return f"'{key}' is missing"
    return "it holds a line break or NUL" if _BREAKS_A_HEADER.search("".join(parts.values())) else None


def _as_text(value: object, request: Request) -> str:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        logger.warning("Non UTF-8 encoded cookie found in request %s", request)
        return value.decode("latin-1")
