from collections.abc import Callable
from functools import cached_property, lru_cache
from urllib.parse import unquote, unquote_to_bytes
from urllib.request import getproxies, proxy_bypass

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.credentials import basic_auth
from twscrape.downloader.middlewares.base import Middleware
from twscrape.exceptions import NotConfigured
from twscrape.http import Request
from twscrape.http.request import origin_of

_HEADER = b"Proxy-Authorization"
_BASIC = b"Basic "


class HttpProxyMiddleware(Middleware):
    """Picks a request's proxy, and moves its credentials from the URL to a header.

    `meta["_auth_proxy"]` remembers whose credentials the header holds, so that a retry or redirect
    through another proxy, or through none, does not carry them along.
    """

    def __init__(self, auth_encoding: str | None = "latin-1") -> None:
        self.auth_encoding = auth_encoding
        self.proxies = {scheme: self._get_proxy(url, scheme) for scheme, url in getproxies().items()}
        if "all" in self.proxies:
            self.proxies = dict.fromkeys(("http", "https"), self.proxies["all"]) | self.proxies

    @cached_property
    def _bypasses(self) -> Callable[[str], object]:
        return lru_cache(maxsize=4096)(proxy_bypass)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "HttpProxyMiddleware":
        if not crawler.settings.getbool("HTTPPROXY_ENABLED"):
            raise NotConfigured
        return attach(cls(crawler.settings["HTTPPROXY_AUTH_ENCODING"]), crawler)

    def _basic_auth_header(self, username: str, password: str) -> bytes:
        try:
            return basic_auth(unquote(username), unquote(password), self.auth_encoding or "utf-8").removeprefix(_BASIC)
        except UnicodeEncodeError:
            pass  # Raised from out here, the error below does not carry the password with it.
        raise ValueError(f"Proxy credentials do not fit HTTPPROXY_AUTH_ENCODING ({self.auth_encoding})")

    def _get_proxy(self, url: str, orig_type: str) -> tuple[bytes | None, str]:
        scheme, _, rest = url.strip().partition("://") if "://" in url else ("http", "", url.strip())
        userinfo, _, address = rest.rpartition("@")
        user, _, password = userinfo.partition(":")
        encode = _socks_credentials if scheme.lower().startswith("socks") else self._basic_auth_header
        return encode(user, password) if user else None, f"{scheme.lower()}://{address.partition('/')[0]}"

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        meta = request.meta
        if "proxy" in meta:
            credentials, url = self._get_proxy(meta["proxy"], "") if meta["proxy"] else (None, None)
            self._set_proxy_and_creds(request, url, credentials, None)
        elif self.proxies and self._environment_applies(request):
            credentials, url = self.proxies[origin_of(request).scheme]
            self._set_proxy_and_creds(request, url, credentials, origin_of(request).scheme)
        elif dict.__contains__(request.headers, _HEADER):
            self._set_proxy_and_creds(request, None, None, None)

    def _environment_applies(self, request: Request) -> bool:
        origin = origin_of(request)
        return origin.scheme in self.proxies and not (
            self._bypasses(origin.host) or self._bypasses(f"{origin.host}:{origin.port}")
        )

    def _set_proxy_and_creds(
        self, request: Request, proxy_url: str | None, creds: bytes | None, scheme: str | None
    ) -> None:
        meta, headers = request.meta, request.headers
        if scheme:
            meta["_scheme_proxy"] = proxy_url
        if proxy_url or "proxy" in meta:
            meta["proxy"] = proxy_url
        owner = meta.pop("_auth_proxy", proxy_url)
        if creds:
            headers[_HEADER] = _BASIC + creds
        elif not proxy_url or owner != proxy_url:
            headers.pop(_HEADER, None)
        if _HEADER in headers:
            meta["_auth_proxy"] = proxy_url


def _socks_credentials(username: str, password: str) -> bytes:
    """SOCKS has no encoding of its own, so the proxy gets the bytes that the URL spells."""
    return basic_auth(unquote_to_bytes(username), unquote_to_bytes(password)).removeprefix(_BASIC)
