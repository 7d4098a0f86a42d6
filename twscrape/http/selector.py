"""parsel's selectors, able to take a response and quicker on the common queries."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import parsel
from lxml import etree, html

from twscrape.http.pages import get_base_url

if TYPE_CHECKING:
    from twscrape.http.text import TextResponse

_NAMESPACES = dict(parsel.Selector._default_namespaces)
_HTML_PARSER = html.HTMLParser(recover=True, encoding="utf-8", huge_tree=True)
_CSS_TRANSLATORS = {
    "html": parsel.csstranslator.HTMLTranslator(),
    "xml": parsel.csstranslator.GenericTranslator(),
}


class SelectorList(parsel.SelectorList["Selector"]):
    """The results of a query."""

    def css(self, query: str) -> SelectorList:
        return type(self)([found for selector in self for found in selector.css(query)])

    def xpath(self, xpath: str, namespaces: Mapping[str, str] | None = None, **kwargs: Any) -> SelectorList:
        results = [selector.xpath(xpath, namespaces=namespaces, **kwargs) for selector in self]
        return type(self)([found for result in results for found in result])


class Selector(parsel.Selector):
    """Selects from a response, or from whatever parsel's Selector takes."""

    selectorlist_cls = SelectorList

    # Defaults on the class cost a query's results nothing.
    _response: Any = None
    _huge_tree = True
    _text = None

    def __init__(
        self,
        response: TextResponse | None = None,
        text: str | None = None,
        type: str | None = None,
        root: Any = parsel.selector._NOT_SET,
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
        if root is None:
            selector = cls(response)
        else:
            selector = _adopt(root, "html", None)
        # A cycle would keep every page's tree in memory until the next garbage collection.
        selector._response = weakref.ref(response)
        return selector

    @property
    def response(self) -> Any:
        held = self._response
        return held() if isinstance(held, weakref.ref) else held

    @response.setter
    def response(self, response: Any) -> None:
        self._response = response

    def css(self, query: str) -> SelectorList:
        if self.type not in _CSS_TRANSLATORS or type(self) is not Selector:
            return super().css(query)  # type: ignore[return-value]
        return self.xpath(_css_to_xpath(query, self.type))

    def xpath(self, query: str, namespaces: Mapping[str, str] | None = None, **kwargs: Any) -> SelectorList:
        if namespaces is None and self._is_plain() and (evaluate := _compile(query)) is not None:
            try:
                found = evaluate(self.root, **kwargs)
            except etree.XPathError as error:
                raise ValueError(f"XPath error: {error} in {query}") from None
            results = SelectorList()
            for node in found if type(found) is list else (found,):
                results.append(_adopt(node, self.type, query))
            return results
        return super().xpath(query, namespaces, **kwargs)  # type: ignore[return-value]

    def _is_plain(self) -> bool:
        return type(self) is Selector and isinstance(self.root, etree._Element) and self.namespaces == _NAMESPACES

    def get(self) -> Any:
        root = self.root
        return root if type(root) is str else super().get()

    extract = get

    def select(self, query: str) -> SelectorList:
        """The old name of ``xpath``."""
        return self.xpath(query)


def _adopt(node: Any, markup: str, query: str | None) -> Selector:
    selector = object.__new__(Selector)
    selector.root = node
    selector.type = markup
    selector.namespaces = _NAMESPACES.copy()
    selector._expr = query
    return selector


def _blank_page(text: str, markup: str | None) -> TextResponse:
    from twscrape.http.text import HtmlResponse, XmlResponse  # they import this module

    if not isinstance(text, str):
        raise TypeError(f"text argument should be of type str, got {type(text)}")
    page_class = XmlResponse if markup == "xml" else HtmlResponse
    return page_class("about:blank", body=text, encoding="utf-8")


def _parse_html(response: TextResponse) -> Any:
    """The page's tree, or None if it has no elements. parsel would set up a parser each time."""
    source = response.text.strip().replace("\x00", "").encode()
    return etree.fromstring(source, _HTML_PARSER, base_url=get_base_url(response)) if source else None


@lru_cache(maxsize=2048)
def _css_to_xpath(query: str, markup: str) -> str:
    return _CSS_TRANSLATORS[markup].css_to_xpath(query)


@lru_cache(maxsize=2048)
def _compile(query: str) -> etree.XPath | None:
    """The compiled query, or None to leave it to parsel: it uses EXSLT, or it is invalid."""
    if not isinstance(query, str) or "re:" in query or "set:" in query:
        return None
    try:
        return etree.XPath(query, regexp=False, smart_strings=False)
    except etree.XPathError:
        return None
