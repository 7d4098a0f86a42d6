"""Request fingerprints, byte for byte those of Scrapy 2.7 and later, so stored ones stay valid."""

import json
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha1
from typing import Protocol

from typing_extensions import Self
from w3lib.url import canonicalize_url

from twscrape.base.protocols import Crawler
from twscrape.base.text import to_bytes
from twscrape.http.request import Request, is_verbatim, url_of
from twscrape.http.shortcuts import canonical_url

_quote = json.encoder.encode_basestring_ascii


class RequestFingerprinterProtocol(Protocol):
    def fingerprint(self, request: Request) -> bytes: ...


def fingerprint(
    request: Request,
    *,
    include_headers: Iterable[bytes | str] | None = None,
    keep_fragments: bool = False,
) -> bytes:
    """20 bytes that are equal for requests with the same method, canonical URL and body."""
    if include_headers or keep_fragments:
        return _digest(request, _headers_as_json(request, include_headers or ()), keep_fragments)
    return _usual_fingerprint(request)


def _usual_fingerprint(request: Request) -> bytes:
    if request._fingerprint is None:
        page = url_of(request).partition("#")[0]
        # canonicalize_url strips the end of a URL, and so tells "a #b" from "a ".
        is_link = request.method == "GET" and not request.body and len(page) < 512 and page[-1:] > " "
        if is_link and not is_verbatim(request):
            request._fingerprint = _digest_of_link(page)
        else:
            request._fingerprint = _digest(request, "{}", False)
    return request._fingerprint


@lru_cache(maxsize=4096)
def _digest_of_link(url: str) -> bytes:
    """Most of a page's links were on the pages before it."""
    return _hash("", "{}", "GET", canonical_url(url))


def _digest(request: Request, headers: str, keep_fragments: bool) -> bytes:
    url = request.url
    if not request._url_is_verbatim():
        url = canonicalize_url(url, keep_fragments=True) if keep_fragments else canonical_url(url)
    return _hash(request.body.hex(), headers, request.method, url)


def _hash(body: str, headers: str, method: str, url: str) -> bytes:
    document = f'{{"body": "{body}", "headers": {headers}, "method": {_quote(method)}, "url": {_quote(url)}}}'
    return sha1(document.encode()).digest()


def _headers_as_json(request: Request, names: Iterable[bytes | str]) -> str:
    present = [to_bytes(name.lower()) for name in names if name in request.headers]
    values = {name.hex(): [v.hex() for v in request.headers.getlist(name)] for name in present}
    return json.dumps(values, sort_keys=True)


class RequestFingerprinter:
    """The default ``REQUEST_FINGERPRINTER_CLASS``."""

    def __init__(self, crawler: Crawler | None = None) -> None:
        self._fingerprint = fingerprint

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def fingerprint(self, request: Request) -> bytes:
        return self._fingerprint(request)
