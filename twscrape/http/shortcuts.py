"""Escaping, joining and canonicalising URLs, without parsing the ordinary ones.

Each function gives what w3lib or urllib gives. The patterns admit only spellings that those
libraries leave alone, and everything else is passed on to them.
"""

import codecs
import re
from functools import lru_cache

from w3lib.url import canonicalize_url, safe_url_string

from twscrape.http.urls import join_url

# A host that ends in a number is an IPv4 address, which has many spellings and one normal form.
_OCTET = r"(?:1[0-9][0-9]|2[0-4][0-9]|25[0-5]|[1-9][0-9]|[0-9])"
_HOST = rf"(?:{_OCTET}\.{_OCTET}\.{_OCTET}\.{_OCTET}|(?:[a-z0-9-]+\.)*[a-z][a-z0-9-]*)"
_PORT = r"(?:[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|[1-9][0-9]{0,3})"
_ROOT = rf"https?://{_HOST}(?::{_PORT}|)"
_UNRESERVED = r"A-Za-z0-9._~\-"
_PATH = rf"{_UNRESERVED}/!$&()*+,=@"
_TRAILER = rf"[{_PATH}:;%?]+"
_QUERY_AND_FRAGMENT = rf"(?:\?{_TRAILER}|)(?:#{_TRAILER}|)"
_PAIR = rf"[{_UNRESERVED}]+=[{_UNRESERVED}]*"

_is_escaped = re.compile(rf"{_ROOT}/[{_PATH}:%]*{_QUERY_AND_FRAGMENT}").fullmatch
_match_canonical = re.compile(rf"({_ROOT}/[{_PATH}:]*)(?:\?({_PAIR}(?:&{_PAIR})*)|)(?:#{_TRAILER}|)").fullmatch
_match_reference = re.compile(rf"(/|(?:\.\./)*)(?![/.])([{_PATH}%]*(?:\?{_TRAILER}|))").fullmatch
_is_escaped_fragment = re.compile(_TRAILER).fullmatch

# Made of ordinary parts, and most likely the next URL to be asked about.
_just_joined: str | None = None


def is_ordinary(url: str) -> bool:
    """Whether *url* is HTTP(S), has no credentials and is already as it would be sent."""
    return url is _just_joined or (_is_escaped(url) is not None and "/." not in url and "/%2" not in url)


def safe_url(url: str, encoding: str = "utf-8") -> str:
    """Escape *url* for sending. *encoding* applies to its query and fragment."""
    return url if is_ordinary(url) else safe_url_string(url, query_encoding(encoding))


def query_encoding(page_encoding: str) -> str:
    """Browsers send UTF-8 from UTF-16 pages; anything else would garble even an ASCII query."""
    is_wide = codecs.lookup(page_encoding).name.startswith(("utf-16", "utf-32", "utf-8-sig"))
    return "utf-8" if is_wide else page_encoding


def canonical_url(url: str) -> str:
    """The one spelling of *url* by which duplicates are found: sorted query, no fragment."""
    match = _match_canonical(url)
    if match is None or "/." in url:
        return _canonicalize_unusual(url)
    page, query = match.groups()
    if query is None:
        return page
    if "&" in query:
        query = "&".join(sorted(query.split("&"), key=_name_and_value))
    return f"{page}?{query}"


def _name_and_value(pair: str) -> list[str]:
    return pair.split("=")


def _canonicalize_unusual(url: str) -> str:
    return _canonicalize_cached(url) if len(url) < 512 else canonicalize_url(url)


# A site's navigation links come again on every page.
_canonicalize_cached = lru_cache(maxsize=2048)(canonicalize_url)


class UrlJoiner:
    """Resolves references against one base URL, as ``join_url`` does."""

    __slots__ = ("_directory", "_document", "_page", "_pages", "_root", "base")

    def __init__(self, base: str) -> None:
        self.base = base
        self._pages: dict[str, str] = {}
        self._root = self._directory = self._page = self._document = ""
        if is_ordinary(base):
            self._document = base.partition("#")[0]
            page = self._page = self._document.partition("?")[0]
            if page.find("//", 8) < 0:
                self._root = page[: page.index("/", 8)]
                self._directory = page[: page.rindex("/") + 1]

    def __reduce__(self) -> tuple[type["UrlJoiner"], tuple[str]]:
        """A response keeps its joiner, which when compiled could not be pickled or copied without this."""
        return UrlJoiner, (self.base,)

    def join(self, reference: str) -> str:
        global _just_joined
        if self._root and type(reference) is str and reference:
            url = self._join_with_fragment(reference) if "#" in reference else self._join_plainly(reference)
            if url:
                _just_joined = url
                return url
        return join_url(self.base, reference)

    def _join_with_fragment(self, reference: str) -> str:
        """A table of contents or an index has many links into each page."""
        page, _, fragment = reference.partition("#")
        url = self._pages.get(page)
        if url is None:
            url = self._pages[page] = self._join_plainly(page) if page else self._document
        if not url or _is_escaped_fragment(fragment) is None:
            return ""
        return "" if "/" in fragment and ("/." in fragment or "/%2" in fragment) else f"{url}#{fragment}"

    def _join_plainly(self, reference: str) -> str:
        """The URL if it is sure to be ordinary, and otherwise nothing."""
        match = _match_reference(reference)
        if match is None:
            return reference if is_ordinary(reference) else ""
        start, rest = match.groups()
        if "/" in rest and ("/." in rest or "//" in rest):
            return ""
        url = self._prefix(start, rest) + rest
        return "" if "%" in rest and "/%2" in url else url

    def _prefix(self, start: str, rest: str) -> str:
        """The part of the base that stays, for a reference that begins with *start*."""
        if not start:
            return self._page if rest[0] == "?" else self._directory
        if start == "/":
            return self._root + "/"
        path = self._directory[len(self._root) :]
        return self._root + path.rsplit("/", len(start) // 3 + 1)[0] + "/"
