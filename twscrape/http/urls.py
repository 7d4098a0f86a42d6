"""Questions about URLs: their origin, domain, extension and scheme."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, Protocol
from urllib.parse import ParseResult, urljoin, urlparse, urlsplit

from w3lib.url import any_to_uri, parse_url, safe_url_string

DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}

_match_root = re.compile(r"[a-z]+://[^/?#]*").match
_has_scheme = re.compile(r"\w+://").match
_is_file_path = re.compile(r"(?:~|\.\.?|\.[^/.]+)?/.|[a-zA-Z]:\\|\\\\").match


class Origin(NamedTuple):
    """Where a URL points."""

    scheme: str
    host: str  # lower case, no brackets, "" if there is none
    port: int | None  # the scheme's default if the URL gives none
    netloc: str  # as written, without userinfo
    userinfo: str | None


# A page's links mostly lead to one site.
_latest = ("http://localhost/", Origin("http", "localhost", 80, "localhost", None))


class _HasUrl(Protocol):
    @property
    def url(self) -> str: ...


def parse_origin(url: str) -> Origin:
    """The origin of *url*, shared among its site's URLs. A bad port raises ValueError."""
    global _latest
    start, origin = _latest
    if url.startswith(start):
        return origin
    root = _match_root(url)
    if root is None:
        return _parse_origin.__wrapped__(url)
    origin = _parse_origin(root[0])
    _latest = (root[0] + "/", origin)
    return origin


@lru_cache(maxsize=4096)
def _parse_origin(url: str) -> Origin:
    parts = urlsplit(url)
    userinfo, at, netloc = parts.netloc.rpartition("@")
    port = DEFAULT_PORTS.get(parts.scheme) if parts.port is None else parts.port
    return Origin(parts.scheme, parts.hostname or "", port, netloc, userinfo if at else None)


def request_target(url: str) -> str:
    """The path and query of *url*, as they stand in a request line."""
    start = _latest[0]
    if url.startswith(start):
        target = url[len(start) - 1 :].partition("#")[0]
    elif root := _match_root(url):
        target = url[root.end() :].partition("#")[0]
    else:
        target = urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()
    return target if target[:1] == "/" else "/" + target


def join_url(base: str, reference: str) -> str:
    """``urljoin``, except that ``//`` inside a path stays, as in RFC 3986 and in browsers."""
    if base and reference and ("//" in reference or base.count("//") > 1):
        link = urlsplit(reference)
        if not link.netloc and link.path[:1] not in ("", "/"):
            page = urlsplit(base)
            if page.scheme in DEFAULT_PORTS and link.scheme in ("", page.scheme):
                # urljoin keeps the empty segments of a path from the root. The dot keeps it from looking like a host.
                path = f"/.{page.path.rpartition('/')[0]}/{link.path}"
                reference = link._replace(scheme="", path=path).geturl()
    return urljoin(base, reference)


def as_host(domain: str) -> str:
    """*domain* as a request's URL would spell it: in lower-case ASCII."""
    if not domain.isascii():
        with suppress(ValueError):
            domain = urlsplit(safe_url_string(f"http://{domain}/")).netloc
    return domain.lower()


def urlparse_cached(request_or_response: _HasUrl) -> ParseResult:
    """``urlparse`` of the object's URL. The standard library caches the splitting."""
    return urlparse(request_or_response.url)


def url_is_from_any_domain(url: str | bytes | ParseResult, domains: Iterable[str]) -> bool:
    return netloc_is_in(as_host(parse_url(url).netloc), map(as_host, domains))


def netloc_is_in(netloc: str, domains: Iterable[str]) -> bool:
    """Whether *netloc*, port included, is one of *domains* or lies under one."""
    dotted = "." + netloc.lower()
    return bool(netloc) and any(dotted.endswith("." + domain.lower()) for domain in domains)


def url_is_from_spider(url: str | bytes | ParseResult, spider: Any) -> bool:
    domains = getattr(spider, "allowed_domains", None)
    # On a spider class, a property cannot be evaluated.
    listed = domains if isinstance(domains, Iterable) else ()
    return url_is_from_any_domain(url, [spider.name, *listed])


def url_has_any_extension(url: str | bytes | ParseResult, extensions: Iterable[str]) -> bool:
    return parse_url(url).path.lower().endswith(tuple(extensions))


def add_http_if_no_scheme(url: str) -> str:
    if _has_scheme(url):
        return url
    return f"http:{url}" if urlsplit(url).netloc else f"http://{url}"


def guess_scheme(url: str) -> str:
    """Complete what a user typed: ``file://`` for a path, otherwise ``http://``."""
    return any_to_uri(url) if _is_file_path(url) else add_http_if_no_scheme(url)


def strip_url(
    url: str,
    strip_credentials: bool = True,
    strip_default_port: bool = True,
    origin_only: bool = False,
    strip_fragment: bool = True,
) -> str:
    """Remove parts of *url*. *origin_only* removes credentials, path, query and fragment."""
    parts = urlparse(url)
    netloc = parts.netloc
    if (strip_credentials or origin_only) and (parts.username or parts.password):
        netloc = netloc.rpartition("@")[2]
    if strip_default_port and parts.port and parts.port == DEFAULT_PORTS.get(parts.scheme):
        netloc = netloc.removesuffix(f":{parts.port}")
    if origin_only:
        parts = parts._replace(path="/", params="", query="")
    return parts._replace(netloc=netloc, fragment="" if strip_fragment else parts.fragment).geturl()
