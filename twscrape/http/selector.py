"""parsel's selectors, able to take a response and quicker on the common queries."""

from __future__ import annotations

import logging
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import parsel
from lxml import etree, html

from twscrape.http.pages import get_base_url
from twscrape.http.queries import SMALL_PAGE, compile_css, compile_xpath

if TYPE_CHECKING:
    from twscrape.http.text import TextResponse

logger = logging.getLogger("twscrape.selector")

_SHORTEST_TOO_DEEP = 2000 * len("<b>")
_NAMESPACES = dict(parsel.Selector._default_namespaces)
_HTML_PARSER = html.HTMLParser(recover=True, encoding="utf-8", huge_tree=True)


class SelectorList(parsel.SelectorList["Selector"]):
    """The results of a query."""

    def css(self, query: str) -> SelectorList:
        return type(self)([found for selector in self for found in selector.css(query)])

    def xpath(self, xpath: str, namespaces: Mapping[str, str] | None = None, **kwargs: object) -> SelectorList:
        results = [selector.xpath(xpath, namespaces=namespaces, **kwargs) for selector in self]
        return type(self)([found for result in results for found in result])

    select = xpath  # its name before Scrapy 1.0

    def remove(self) -> None:  # type: ignore[override]
        for selector in self:
            selector.remove()


class Selector(parsel.Selector):
    """Selects from a response, or from whatever parsel's Selector takes."""

    selectorlist_cls = SelectorList  # type: ignore[assignment]

    # Defaults on the class cost a query's results nothing.
    _response: TextResponse | weakref.ref[TextResponse] | None = None
    _huge_tree = True
    _text = None
    _is_small_page = False

    def __init__(
        self,
        response: TextResponse | None = None,
        text: str | None = None,
        type: str | None = None,
        root: object = parsel.selector._NOT_SET,
        **kwargs: Any,
    ) -> None:
        if response is not None and text is not None:
            raise ValueError(f"{self.__class__.__name__}.__init__() received both response and text")
        if text is not None:
            response = _blank_page(text, type)
        if response is not None:
            text, type = response.text, type or getattr(response, "_markup", "html")
            kwargs.setdefault("base_url", get_base_url(response))
        self._response = response
        super().__init__(text=text, type=type, root=root, **kwargs)

    @classmethod
    def of_page(cls, response: TextResponse) -> Selector:
        """``Selector(response)`` for the response itself to keep."""
        root = _parse_html(response) if response._markup == "html" else None
        selector = cls(response) if root is None else _adopt(root, "html", None)
        selector._is_small_page = len(response.body) <= SMALL_PAGE
        # A cycle would keep every page's tree in memory until the next garbage collection.
        selector._response = weakref.ref(response)
        return selector

    @property
    def response(self) -> TextResponse | None:
        held = self._response
        return held() if isinstance(held, weakref.ref) else held

    @response.setter
    def response(self, response: TextResponse | None) -> None:
        self._response = response

    def css(self, query: str) -> SelectorList:
        if self._is_plain():
            expression, evaluate = compile_css(query, self.type, self._is_small_page)
            if evaluate is not None:
                return self._select(evaluate, expression, {})
        return super().css(query)  # type: ignore[return-value]

    def xpath(self, query: str, namespaces: Mapping[str, str] | None = None, **kwargs: object) -> SelectorList:
        if namespaces is None and self._is_plain() and (evaluate := compile_xpath(query)) is not None:
            return self._select(evaluate, query, kwargs)
        return super().xpath(query, namespaces, **kwargs)  # type: ignore[return-value]

    def jmespath(self, query: str, **kwargs: object) -> SelectorList:
        # A whole page is parsed as HTML even if it is JSON, and parsel would then find nothing.
        if self.type == "html" and (page := self.response) is not None:
            return page.jmespath(query, **kwargs)
        return super().jmespath(query, **kwargs)  # type: ignore[return-value]

    def _is_plain(self) -> bool:
        return type(self) is Selector and isinstance(self.root, etree._Element) and self.namespaces == _NAMESPACES

    def _select(self, evaluate: etree.XPath, expression: str, variables: dict[str, object]) -> SelectorList:
        try:
            found = evaluate(self.root, **variables)
        except etree.XPathError as error:
            raise ValueError(f"XPath error: {error} in {expression}") from None
        results = SelectorList()
        for node in found if type(found) is list else (found,):
            results.append(_adopt(node, self.type, expression))
        return results

    def get(self) -> Any:
        root = self.root
        if type(root) is str:
            return root
        if self.type == "json" and not isinstance(root, (dict, list)):
            # Spiders get JSON's numbers and booleans as they get XPath's: as text, with true as "1".
            return str(int(root) if isinstance(root, bool) else root)
        return super().get()

    extract = get
    select = xpath  # its name before Scrapy 1.0

    def remove(self) -> None:
        """The older ``drop()``, which takes the text that follows the element with it."""
        self.root.getparent().remove(self.root)


def _adopt(node: object, markup: str, query: str | None) -> Selector:
    selector = object.__new__(Selector)
    selector.root = node
    selector.type = markup
    selector.namespaces = _NAMESPACES.copy()
    selector._expr = query
    return selector


def _blank_page(text: str | bytes, markup: str | None) -> TextResponse:
    from twscrape.http.text import HtmlResponse, XmlResponse  # they import this module

    if not isinstance(text, str | bytes):
        raise TypeError(f"text argument should be of type str, got {type(text)}")
    page_class = XmlResponse if markup == "xml" else HtmlResponse
    return page_class("about:blank", body=text, encoding="utf-8")


def _parse_html(response: TextResponse) -> html.HtmlElement | None:
    """The page's tree, or None if it has no elements. parsel would set up a parser each time."""
    text = response.text.strip()
    # The search is many times quicker than a replace() that finds nothing.
    source = (text.replace("\x00", "") if "\x00" in text else text).encode()
    if not source:
        return None
    root = etree.fromstring(source, _HTML_PARSER, base_url=get_base_url(response))
    if len(source) > _SHORTEST_TOO_DEEP:
        _warn_if_cut(response)
    return root


def _warn_if_cut(response: TextResponse) -> None:
    last = _HTML_PARSER.error_log.last_error
    if last is not None and last.message.startswith("Excessive depth"):
        logger.warning("%s is nested too deeply at line %d: selectors find nothing after that", response, last.line)
