"""What may be cached, and for how long it may be used."""

import math
import time

from twscrape.base.settings import BaseSettings
from twscrape.base.text import to_bytes
from twscrape.downloader.cache.entries import VALIDATORS, varies_on
from twscrape.http import Request, Response
from twscrape.http.headers import rfc1123_to_epoch
from twscrape.http.request import origin_of

Directives = dict[bytes, bytes | None]

_PERMANENT_STATUSES = (300, 301, 308)


def parse_cachecontrol(header: bytes) -> Directives:
    parts = (directive.strip().partition(b"=") for directive in header.split(b","))
    return {name.lower(): value if equals else None for name, equals, value in parts if name}


def _seconds(value: bytes | None) -> int | None:
    try:
        return max(0, int((value or b"").strip(b'"')))
    except ValueError:
        return None


class DummyPolicy:
    """Caches everything and never asks the server again, so that a crawl can be replayed."""

    def __init__(self, settings: BaseSettings) -> None:
        self.ignore_schemes = settings.getlist("HTTPCACHE_IGNORE_SCHEMES")
        self.ignore_http_codes = [int(code) for code in settings.getlist("HTTPCACHE_IGNORE_HTTP_CODES")]

    def should_cache_request(self, request: Request) -> bool:
        return origin_of(request).scheme not in self.ignore_schemes

    def should_cache_response(self, response: Response, request: Request) -> bool:
        return response.status not in self.ignore_http_codes

    def is_cached_response_fresh(self, cachedresponse: Response, request: Request) -> bool:
        return True

    def is_cached_response_valid(self, cachedresponse: Response, response: Response, request: Request) -> bool:
        return True


class RFC2616Policy:
    """Behaves as a browser's private cache does (RFC 9111)."""

    MAXAGE = 365 * 24 * 3600

    def __init__(self, settings: BaseSettings) -> None:
        self.always_store = settings.getbool("HTTPCACHE_ALWAYS_STORE")
        self.ignore_schemes = settings.getlist("HTTPCACHE_IGNORE_SCHEMES")
        self.ignore_response_cache_controls = [
            to_bytes(name) for name in settings.getlist("HTTPCACHE_IGNORE_RESPONSE_CACHE_CONTROLS")
        ]

    def _parse_cachecontrol(self, r: Request | Response) -> Directives:
        directives = parse_cachecontrol(b",".join(r.headers.getlist(b"Cache-Control")))
        ignored = self.ignore_response_cache_controls if hasattr(r, "status") else ()
        return {name: value for name, value in directives.items() if name not in ignored}

    def should_cache_request(self, request: Request) -> bool:
        if origin_of(request).scheme in self.ignore_schemes or b"Range" in request.headers:
            return False
        is_storable = request.method in ("GET", "HEAD") or self.always_store
        return is_storable and b"no-store" not in self._parse_cachecontrol(request)

    def should_cache_response(self, response: Response, request: Request) -> bool:
        directives, headers = self._parse_cachecontrol(response), response.headers
        if b"no-store" in directives or response.status in (206, 304) or b"*" in varies_on(headers):
            return False
        has_lifetime = b"max-age" in directives or b"Expires" in headers or response.status in _PERMANENT_STATUSES
        has_validator = response.status in (200, 203, 401) and any(name in headers for name in VALIDATORS)
        return self.always_store or has_lifetime or has_validator

    def is_cached_response_fresh(self, cachedresponse: Response, request: Request) -> bool:
        given, asked = self._parse_cachecontrol(cachedresponse), self._parse_cachecontrol(request)
        if b"no-cache" in given or b"no-cache" in asked:
            self._set_conditional_validators(request, cachedresponse)
            return False
        now = time.time()
        lifetime = self._compute_freshness_lifetime(cachedresponse, request, now)
        if (wanted := self._get_max_age(asked)) is not None:
            lifetime = min(lifetime, wanted)
        if b"max-stale" in asked and b"must-revalidate" not in given:
            lifetime += math.inf if asked[b"max-stale"] is None else _seconds(asked[b"max-stale"]) or 0
        lifetime -= _seconds(asked.get(b"min-fresh")) or 0
        if self._compute_current_age(cachedresponse, request, now) < lifetime:
            return True
        self._set_conditional_validators(request, cachedresponse)
        return False

    def is_cached_response_valid(self, cachedresponse: Response, response: Response, request: Request) -> bool:
        if response.status >= 500:
            return self.may_stand_in(cachedresponse)
        return response.status == 304

    def may_stand_in(self, cachedresponse: Response) -> bool:
        """Whether a stale response may be used while its server fails."""
        given = self._parse_cachecontrol(cachedresponse)
        return b"must-revalidate" not in given and b"no-cache" not in given

    def _set_conditional_validators(self, request: Request, cachedresponse: Response) -> None:
        for validator, condition in VALIDATORS.items():
            if validator in cachedresponse.headers:
                request.headers[condition] = cachedresponse.headers[validator]

    def _get_max_age(self, cc: Directives) -> int | None:
        return _seconds(cc.get(b"max-age"))

    def _compute_freshness_lifetime(self, response: Response, request: Request, now: float) -> float:
        headers = response.headers
        given = self._parse_cachecontrol(response)
        if (max_age := self._get_max_age(given)) is not None:
            return max_age
        # Without a readable date, the time of arrival stands in for it.
        sent = rfc1123_to_epoch(headers.get(b"Date")) or now - (_seconds(headers.get(b"Age")) or 0)
        if b"Expires" in headers:
            return max(0, (rfc1123_to_epoch(headers[b"Expires"]) or 0) - sent)
        if b"max-age" in given:
            return 0  # The server meant to give a lifetime, so none is guessed (RFC 9111, 4.2.1).
        modified = rfc1123_to_epoch(headers.get(b"Last-Modified"))
        if modified and modified <= sent:
            return (sent - modified) / 10  # the share that RFC 2616, 13.2.4, suggests
        return self.MAXAGE if response.status in _PERMANENT_STATUSES else 0

    def _compute_current_age(self, response: Response, request: Request, now: float) -> float:
        sent = rfc1123_to_epoch(response.headers.get(b"Date")) or now
        return max(now - sent, _seconds(response.headers.get(b"Age")) or 0)
