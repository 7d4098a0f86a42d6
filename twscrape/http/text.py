"""Responses whose body is text: decoding it, selecting from it and following its links."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import parsel
from w3lib.encoding import (
    html_body_declared_encoding,
    html_to_unicode,
    http_content_type_encoding,
    read_bom,
    resolve_encoding,
    to_unicode,
)
from w3lib.html import HTML5_WHITESPACE

from twscrape.http.pages import get_base_url
from twscrape.http.response import LinkSource, Response
from twscrape.http.selector import Selector, SelectorList

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address

    from twisted.internet.ssl import Certificate

    from twscrape.http.headers import HeaderSource
    from twscrape.http.request import Request

_NONE = object()
_EAST_ASIAN = ("gbk", "gb18030", "big5hkscs", "cp932", "euc_jp", "cp949")


class _InvalidSelector(ValueError):
    """The selector does not point at a link."""


class TextResponse(Response):
    """A response that is decoded as a browser would, unless *encoding* says otherwise."""

    attributes = (*Response.attributes, "encoding")

    _markup = "html"
    _encoding: str | None = None
    _cached_benc: str | None = None
    _cached_ubody: str | None = None
    _cached_base_url: str | None = None
    _cached_selector: Selector | None = None
    _cached_decoded_json = _NONE

    def __init__(
        self,
        url: str,
        status: int = 200,
        headers: HeaderSource | None = None,
        body: bytes | str | None = b"",
        flags: Iterable[str] | None = None,
        request: Request | None = None,
        certificate: Certificate | None = None,
        ip_address: IPv4Address | IPv6Address | None = None,
        protocol: str | None = None,
        *,
        encoding: str | None = None,
    ) -> None:
        self._encoding = encoding
        super().__init__(url, status, headers, body, flags, request, certificate, ip_address, protocol)

    def _set_body(self, body: bytes | str | None) -> None:
        if type(body) is bytes:
            self._body = body
        elif not isinstance(body, str):
            super()._set_body(body)
        elif self._encoding is None:
            raise TypeError(f"Cannot convert unicode body - {type(self).__name__} has no encoding")
        else:
            self._body = body.encode(self._encoding)

    def __getstate__(self) -> dict[str, object]:
        # A parsed tree cannot be pickled.
        return {name: value for name, value in vars(self).items() if name != "_cached_selector"}

    @property
    def encoding(self) -> str:
        return self._encoding or self._cached_benc or self._find_encoding()

    def _find_encoding(self) -> str:
        self._cached_benc = self._declared_encoding() or self._body_inferred_encoding()
        return self._cached_benc

    def _declared_encoding(self) -> str | None:
        return self._encoding or self._bom_encoding() or self._headers_encoding() or self._body_declared_encoding()

    def _bom_encoding(self) -> str | None:
        return read_bom(self._body)[0]

    def _headers_encoding(self) -> str | None:
        content_types = dict.get(self.headers, b"Content-Type")
        return _charset_of(content_types[-1]) if content_types else None

    def _body_declared_encoding(self) -> str | None:
        return html_body_declared_encoding(self._body)

    def _body_inferred_encoding(self) -> str:
        # ASCII reads the same in any of them, but the page's links and forms go out in this one.
        if self._body.isascii():
            return "cp1252"
        if self._body.decode(errors="ignore").encode() == self._body:
            return "utf-8"
        # Guesses among single-byte encodings are not trusted: they read "£51.77" as "Ł51.77".
        guess = html_to_unicode(None, self._body)[0]
        return guess if guess in _EAST_ASIAN else "cp1252"

    @property
    def text(self) -> str:
        if self._cached_ubody is None:
            encoding, bom = read_bom(self._body)
            if encoding is None and self._encoding:
                encoding = resolve_encoding(self._encoding)  # As a browser does, read latin-1 as cp1252.
            self._cached_ubody = to_unicode(self._body[len(bom or b"") :], encoding or self.encoding)
        return self._cached_ubody

    def body_as_unicode(self) -> str:
        return self.text

    def json(self) -> Any:
        """The body as JSON, parsed once."""
        if self._cached_decoded_json is _NONE:
            try:
                self._cached_decoded_json = json.loads(self._body)
            except UnicodeDecodeError:
                self._cached_decoded_json = json.loads(self.text)
        return self._cached_decoded_json

    @property
    def selector(self) -> Selector:
        if self._cached_selector is None:
            self._cached_selector = Selector.of_page(self)
        return self._cached_selector

    def css(self, query: str) -> SelectorList:
        return self.selector.css(query)

    def xpath(self, query: str, **kwargs: Any) -> SelectorList:
        return self.selector.xpath(query, **kwargs)

    def jmespath(self, query: str, **kwargs: object) -> SelectorList:
        try:
            document = Selector(root=self.json(), type="json")
        except ValueError:
            document = Selector(root=self.selector.root, type=self.selector.type)
        return document.jmespath(query, **kwargs)

    def _base_url(self) -> str:
        return get_base_url(self)

    def _link_encoding(self) -> str:
        return self.encoding

    def _href(self, target: LinkSource) -> str:
        if isinstance(target, parsel.Selector):
            return _selected_href(target)
        if isinstance(target, parsel.SelectorList):
            raise ValueError("SelectorList is not supported")
        return super()._href(target)

    def follow_all(
        self,
        urls: Iterable[LinkSource] | None = None,
        *args: Any,
        css: str | None = None,
        xpath: str | None = None,
        **kwargs: Any,
    ) -> Iterable[Request]:
        """``follow`` each of *urls*, or each link that *css* or *xpath* selects."""
        if (urls is None) + (css is None) + (xpath is None) != 2:
            raise ValueError("Please supply exactly one of the following arguments: urls, css, xpath")
        if urls is None:
            urls = self.css(css) if css is not None else self.xpath(xpath or "")
        if isinstance(urls, parsel.SelectorList):
            urls = list(_selected_hrefs(urls))
        return super().follow_all(urls, *args, **kwargs)


class HtmlResponse(TextResponse):
    pass


class XmlResponse(TextResponse):
    _markup = "xml"


class JsonResponse(TextResponse):
    pass


@lru_cache(maxsize=256)
def _charset_of(content_type: bytes) -> str | None:
    return http_content_type_encoding(content_type.decode("latin-1"))


def _selected_hrefs(selectors: Iterable[parsel.Selector]) -> Iterator[str]:
    for selector in selectors:
        try:
            yield _selected_href(selector)
        except _InvalidSelector:
            continue


def _selected_href(selector: parsel.Selector) -> str:
    node = selector.root
    if isinstance(node, str):
        return node.strip(HTML5_WHITESPACE)
    if not hasattr(node, "tag"):
        raise _InvalidSelector(f"Unsupported selector: {selector}")
    if node.tag not in ("a", "link"):
        raise _InvalidSelector(f"Only <a> and <link> elements are supported; got <{node.tag}>")
    href: str | None = node.get("href")
    if href is None:
        raise _InvalidSelector(f"<{node.tag}> element has no href attribute: {selector}")
    return href.strip(HTML5_WHITESPACE)
