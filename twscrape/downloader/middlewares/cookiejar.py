"""A cookie jar for our requests and responses.

The standard library parses and stores the cookies. Choosing which to send is done here, because
its way visits every domain in the jar and parses the URL again for each cookie.
"""

from __future__ import annotations

import http.cookiejar
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from email.utils import formatdate
from functools import cache, lru_cache
from http.cookiejar import Cookie, CookiePolicy, DefaultCookiePolicy
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_from_bytes

from twscrape.http import Request, Response
from twscrape.http.headers import rfc1123_to_epoch
from twscrape.http.request import origin_of, target_of
from twscrape.http.urls import as_host

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

# Any bytes that a server sets go back to it unchanged.
_CODEC = ("utf-8", "surrogateescape")
_RAW_PATH = re.compile(rb";\s*(?i:path)\s*=[^;\x80-\xff]*[\x80-\xff][^;]*")
_EXPIRES = re.compile(rb";\s*expires\s*=([^;]*)", re.IGNORECASE)
# Browsers ignore such an attribute (RFC 6265, 5.2), where the standard library refuses its cookie.
_UNUSABLE = re.compile(
    rb""";\s*(?: max-age (?:\s*=(?!\s*-?\d+\s*(?:;|$))[^;]*)?
              | domain (?:\s*=\s*\.?)?
              | path (?:\s*=(?!\s*/)[^;]*)?
              | version (?:\s*=(?!\s*"?[01]"?\s*(?:;|$))[^;]*)?
             )\s*(?=;|$)""",
    re.IGNORECASE | re.VERBOSE,
)
_RAW_DOMAIN = re.compile(rb"(;\s*(?i:domain)\s*=\s*\.?)([^;\x80-\xff]*[\x80-\xff][^;]*)")
_SHORT_YEAR = re.compile(r"[a-z]{3}[- ]\d\d(?:\s|$)", re.IGNORECASE)
_END_OF_9999 = 253_402_300_799

# By domain, path and name.
Stored = dict[str, dict[str, dict[str, Cookie]]]


class CookieJar:
    """Holds one session's cookies. Only this module uses the private parts of ``http.cookiejar``."""

    def __init__(self, policy: CookiePolicy | None = None, check_expired_frequency: int = 10000) -> None:
        # Nobody else holds this one, so what it would allow is known without asking it.
        self._untouched_policy = None if policy else DefaultCookiePolicy()
        self.jar: Any = _Store(policy or self._untouched_policy)
        self.check_expired_frequency = check_expired_frequency
        self.processed = 0
        self._last_offer: object = None
        self._last_taken: list[tuple[Cookie, dict[str, object]]] = []

    @property
    def policy(self) -> Any:
        self._untouched_policy = None
        return self.jar._policy

    @policy.setter
    def policy(self, policy: CookiePolicy) -> None:
        self.set_policy(policy)

    @property
    def _cookies(self) -> Stored:
        return cookies_by_domain(self)

    def __iter__(self) -> Iterator[Cookie]:
        return iter(self.jar)

    def __len__(self) -> int:
        return len(self.jar)

    def set_policy(self, pol: CookiePolicy) -> None:
        self.jar.set_policy(pol)

    def clear(self, domain: str | None = None, path: str | None = None, name: str | None = None) -> None:
        self.jar.clear(domain, path, name)

    def clear_session_cookies(self) -> None:
        self.jar.clear_session_cookies()

    def set_cookie(self, cookie: Cookie) -> None:
        self.jar.set_cookie(cookie)

    def set_cookie_if_ok(self, cookie: Cookie, request: Request) -> None:
        self.jar.set_cookie_if_ok(cookie, WrappedRequest(request))

    def make_cookies(self, response: Response, request: Request) -> list[Cookie]:
        return list(self.jar.make_cookies(WrappedResponse(response), WrappedRequest(request)))

    def extract_cookies(self, response: Response, request: Request) -> None:
        self.jar.extract_cookies(WrappedResponse(response), WrappedRequest(request))

    def remember(self, offer: object, cookies: list[Cookie]) -> None:
        """Note the cookies made from `offer`, if making them again would give the same ones."""
        timeless = all(cookie.expires is None and cookie.path_specified for cookie in cookies)
        self._last_offer = offer if timeless else None
        self._last_taken = [(cookie, dict(vars(cookie))) for cookie in cookies]

    def already_holds(self, offer: object) -> bool:
        """Many sites repeat their session cookie on every page, and parsing it is slow."""
        if offer != self._last_offer or self.jar._policy is not self._untouched_policy:
            return False
        stored = self.jar._cookies
        return all(
            stored.get(cookie.domain, {}).get(cookie.path, {}).get(cookie.name) is cookie and vars(cookie) == state
            for cookie, state in self._last_taken
        )

    def add_cookie_header(self, request: Request) -> None:
        cookies = self._in_scope(request)
        if self.jar._policy is not self._untouched_policy:
            cookies = self._allowed_by_policy(cookies, request)
        if cookies:
            pairs = [c.name if c.value is None else f"{c.name}={c.value}" for c in cookies]
            dict.setdefault(request.headers, b"Cookie", ["; ".join(pairs).encode(*_CODEC)])
        self.processed += 1
        if self.processed % self.check_expired_frequency == 0:
            self.jar.clear_expired_cookies()

    def _in_scope(self, request: Request) -> list[Cookie]:
        """The cookies whose domain, path, port, scheme and age fit the request, longest path first."""
        stored, origin, now = self.jar._cookies, origin_of(request), time.time()
        found: list[Cookie] = []
        for domain in domains_for(origin.host) if stored else ():
            for path, by_name in stored[domain].items() if domain in stored else ():
                if path == "/" or _path_matches(path, target_of(request)):
                    found += by_name.values()
        found.sort(key=lambda cookie: len(cookie.path), reverse=True)
        return [
            cookie
            for cookie in found
            if (cookie.expires is None or cookie.expires > now)
            and (not cookie.secure or origin.scheme in ("https", "wss"))
            and (not cookie.port or str(origin.port) in cookie.port.split(","))
        ]

    def _allowed_by_policy(self, cookies: Iterable[Cookie], request: Request) -> list[Cookie]:
        policy, wrapped = self.jar._policy, WrappedRequest(request)
        policy._now = int(time.time())
        return [c for c in cookies if policy.domain_return_ok(c.domain, wrapped) and policy.return_ok(c, wrapped)]


class _Store(http.cookiejar.CookieJar):
    """The standard jar, except that it does not let one site expire the cookies of another."""

    _deletable: list[str] | None = None

    def __init__(self, policy: CookiePolicy | None) -> None:
        super().__init__(policy)
        self._cookies_lock = _DummyLock()

    def make_cookies(self, response: Any, request: Any) -> Sequence[Cookie]:
        self._deletable = domains_for(request.origin_req_host)
        try:
            return super().make_cookies(response, request)
        finally:
            self._deletable = None

    def clear(self, domain: str | None = None, path: str | None = None, name: str | None = None) -> None:
        if self._deletable is None or domain in self._deletable:
            super().clear(domain, path, name)


class _DummyLock:
    """A real lock would keep people from pickling their jars."""

    def acquire(self) -> None:
        pass

    release = acquire


def cookies_by_domain(jar: CookieJar) -> Stored:
    stored: Stored = jar.jar._cookies
    return stored


def _path_matches(cookie_path: str, target: str) -> bool:
    path = http.cookiejar.escape_path(target.partition("?")[0])  # type: ignore[attr-defined]
    return bool(path == cookie_path or path.startswith(cookie_path.removesuffix("/") + "/"))


@lru_cache(maxsize=4096)
def domains_for(host: str) -> list[str]:
    if ":" in host:
        host = f"[{host}]"
    # The standard library files the cookies of a dotless host under "host.local".
    return potential_domain_matches(host) + ([] if "." in host else [f"{host}.local", f".{host}.local"])


def potential_domain_matches(domain: str) -> list[str]:
    """The keys under which a jar may hold cookies for the host `domain`."""
    names, parent = [domain], domain.partition(".")[2]
    while "." in parent and not parent[-1].isdigit() and not is_public_suffix(parent):
        names.append(parent)
        parent = parent.partition(".")[2]
    return names + [f".{name}" for name in names]


def is_public_suffix(domain: str) -> bool:
    return "." not in domain or bool(_public_suffixes().is_public(domain))


@cache
def _public_suffixes() -> PublicSuffixList:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


class WrappedRequest:
    """A request as `http.cookiejar` expects to see one."""

    def __init__(self, request: Request) -> None:
        origin = origin_of(request)
        self.request = request
        self.type, self.host, self.origin_req_host = origin.scheme, origin.netloc, origin.host
        # Without the user and password, which the standard library would take for part of the host.
        self.full_url = f"{origin.scheme}://{origin.netloc}{target_of(request)}"
        self.unverifiable = request.meta.get("is_unverifiable", False)

    def get_full_url(self) -> str:
        return self.full_url

    def has_header(self, name: str) -> bool:
        return name in self.request.headers

    def get_header(self, name: str, default: str | None = None) -> str | None:
        value = self.request.headers.get(name)
        return default if value is None else value.decode(*_CODEC)

    def add_unredirected_header(self, name: str, value: str) -> None:
        self.request.headers.appendlist(name, value.encode(*_CODEC))


class WrappedResponse:
    """A response as `http.cookiejar` expects to see one."""

    def __init__(self, response: Response) -> None:
        self.response = response

    def info(self) -> WrappedResponse:
        return self

    def get_all(self, name: str, default: object = None) -> list[str]:
        return [_mended(line).decode(*_CODEC) for line in self.response.headers.getlist(name)]


def _mended(line: bytes) -> bytes:
    """One path that is not UTF-8, or one unknown month, would make the standard library drop every cookie."""
    line = _UNUSABLE.sub(b"", line)
    if not line.isascii():
        line = _RAW_DOMAIN.sub(_ascii_domain, _RAW_PATH.sub(_escaped, line))
    return _EXPIRES.sub(_readable_expiry, line)


def _ascii_domain(match: re.Match[bytes]) -> bytes:
    return match[1] + as_host(match[2].decode(*_CODEC).strip()).encode(*_CODEC)


def _readable_expiry(match: re.Match[bytes]) -> bytes:
    date = match[1].decode("latin-1").strip().strip('"')
    with suppress(ValueError):
        # It takes the year 70 for 2070, and would keep a cookie that the site deletes.
        if not _SHORT_YEAR.search(date) and http.cookiejar.http2time(date) is not None:  # type: ignore[attr-defined]
            return match[0]
    # Among the dates that it cannot read are those before 1970, with which sites delete cookies.
    seconds = rfc1123_to_epoch(date)
    if seconds is None:
        return b""
    return b"; expires=" + formatdate(min(max(seconds, 0), _END_OF_9999), usegmt=True).encode()


def _escaped(match: re.Match[bytes]) -> bytes:
    return quote_from_bytes(match[0], safe=bytes(range(128))).encode()
