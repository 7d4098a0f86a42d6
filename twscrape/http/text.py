"""Responses whose body is text: decoding it, selecting from it and following its links."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import parsel
from w3lib.encoding import html_body_declared_encoding, read_bom, resolve_encoding, to_unicode
from w3lib.html import HTML5_WHITESPACE

from twscrape.base.flaws import Flaw, current_flaws, report
from twscrape.base.mixins import unless_mixed_in
from twscrape.http.encoding import charset_of, decoding_flaw, guess_encoding, guess_flaw
from twscrape.http.pages import get_base_url
from twscrape.http.response import LinkSource, Response
from twscrape.http.selector import Selector, SelectorList, read_node
from twscrape.http.trees.document import Document, Node, Tree

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address

    from twisted.internet.ssl import Certificate

    from twscrape.http.headers import HeaderSource
    from twscrape.http.request import Request

logger = logging.getLogger("twscrape.http.response.text")

_NONE = object()
_OF_THE_TREE = ("_cached_selector", "_first_view")


class _InvalidSelector(ValueError):
    """The selector does not point at a link."""


class _NoLink(NamedTuple):
    tag: object


class TextResponse(Response):
    """A response that is decoded as a browser would, unless *encoding* says otherwise."""

    attributes = (*Response.attributes, "encoding")

    _markup = "html"
    _encoding: str | None = None
    _cached_benc: str | None = None
    _cached_ubody: str | None = None
    _cached_base_url: str | None = None
    _cached_selector: Selector | None = None
    _first_view: tuple[str, Document] | None = None
    _cached_decoded_json = _NONE
    _held_flaws: tuple[Flaw, ...] = ()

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
        return {name: value for name, value in vars(self).items() if name not in _OF_THE_TREE}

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
        return charset_of(content_types[-1]) if content_types else None

    def _body_declared_encoding(self) -> str | None:
        if type(self) is TextResponse and b"csv" in (self.headers.get(b"Content-Type") or b"").lower():
            return None  # A <meta> in it is the text of a cell.
        return html_body_declared_encoding(self._body)

    def _body_inferred_encoding(self) -> str:
        # ASCII reads the same in any of them, but the page's links and forms go out in this one.
        if self._body.isascii():
            return "cp1252"
        encoding = guess_encoding(self._body)
        self._note(guess_flaw(encoding, self.url))
        return encoding

    def _note(self, flaw: Flaw | None) -> None:
        if flaw is not None and current_flaws.get() is not None:
            report(flaw, logger)
        elif flaw is not None:
            self._held_flaws += (flaw,)

    @property
    def text(self) -> str:
        if self._cached_ubody is None:
            encoding, bom = read_bom(self._body)
            if encoding is None and self._encoding:
                encoding = resolve_encoding(self._encoding)  # As a browser does, read latin-1 as cp1252.
            body, encoding = self._body[len(bom or b"") :], encoding or self.encoding
            self._cached_ubody = to_unicode(body, encoding)
            if "\ufffd" in self._cached_ubody:
                self._note(decoding_flaw(body, encoding, self.url))
        return self._cached_ubody

    urljoin = Response.urljoin  # As in Scrapy, it hides a mixin's.

    @unless_mixed_in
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

    def _view(self) -> Document:
        """The page as it came, for a holder whose edits no other may see. It is parsed again only if it has to be."""
        first, text = self._first_view, self.text
        view = first[1].share() if first is not None and first[0] is text else None
        if view is None:
            view = self._parser.parse(self)
            self._first_view = (text, view)
        return view

    def _body_if_utf8(self) -> bytes:
        """The body if that is what encoding the text would give, and otherwise nothing."""
        is_same = self.encoding == "utf-8" and type(self).text is TextResponse.text and "\ufffd" not in self.text
        return self._body if is_same else b""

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
    _is_html = True


class XmlResponse(TextResponse):
    _markup = "xml"


class JsonResponse(TextResponse):
    pass


def report_held_flaws(response: object) -> None:
    """Those found before the response came to the Scraper, as when a downloader middleware read its text."""
    for flaw in getattr(response, "_held_flaws", ()):
        report(flaw, logger)


def stated_encoding(response: Response) -> str | None:
    """The one that the response was made with, or else that of its Content-Type. The body has no say."""
    given = getattr(response, "_encoding", None)
    return (resolve_encoding(given) or given) if given else charset_of(response.headers.get(b"Content-Type") or b"")


def _selected_hrefs(selectors: Iterable[parsel.Selector]) -> Iterator[str]:
    for selector in selectors:
        try:
            yield _selected_href(selector)
        except _InvalidSelector:
            continue


def _selected_href(selector: parsel.Selector) -> str:
    try:
        href = read_node(selector, _href_of, "the link")
    except AttributeError:
        raise _InvalidSelector(f"Unsupported selector: {selector}") from None
    if isinstance(href, str):
        return href.strip(HTML5_WHITESPACE)
    if href.tag not in ("a", "link"):
        raise _InvalidSelector(f"Only <a> and <link> elements are supported; got <{href.tag}>")
    raise _InvalidSelector(f"<{href.tag}> element has no href attribute: {selector}")


def _href_of(tree: Tree, node: Node) -> str | _NoLink:
    if isinstance(node, str):
        return node
    tag = tree.tag(node)
    href = tree.attribute(node, "href") if tag in ("a", "link") else None
    return _NoLink(tag) if href is None else href
