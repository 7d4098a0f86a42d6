"""parsel's selectors, able to take a response and to select from either of its trees."""

import weakref
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import parsel
from lxml import etree
from parsel.csstranslator import GenericTranslator, HTMLTranslator

from twscrape.http.pages import get_base_url
from twscrape.http.trees.document import VALUE_TYPES, Document, Node, Tree
from twscrape.http.trees.lxml_tree import LXML, XML

if TYPE_CHECKING:
    from twscrape.http.text import TextResponse

T = TypeVar("T")

_NAMESPACES = dict(parsel.Selector._default_namespaces)
_NOT_SET = parsel.selector._NOT_SET
# For the elements that parsel parsed, or that a user passed in.
_LOOSE = {"html": Document(LXML, None, None, True), "xml": Document(XML, None, None, True)}
_new = object.__new__


class SelectorList(parsel.SelectorList["Selector"]):
    """The results of a query."""

    def css(self, query: str) -> "SelectorList":
        return type(self)([found for selector in self for found in selector.css(query)])

    def xpath(self, xpath: str, namespaces: Mapping[str, str] | None = None, **kwargs: object) -> "SelectorList":
        results = [selector.xpath(xpath, namespaces=namespaces, **kwargs) for selector in self]
        return type(self)([found for result in results for found in result])

    def getall(self) -> list[str]:
        return [each._node if type(each) is Selector and type(each._node) is str else each.get() for each in self]

    extract = getall
    select = xpath  # its name before Scrapy 1.0

    def remove(self) -> None:  # type: ignore[override]
        for selector in self:
            selector.remove()


class Selector(parsel.Selector):
    """Selects from a response, or from whatever parsel's Selector takes.

    A node of a tree has a document to answer for it. Text, JSON and a subclass's queries are left to parsel.
    """

    __slots__ = ("__dict__", "_document", "_node")

    selectorlist_cls = SelectorList  # type: ignore[assignment]

    _document: Document | None
    _node: Node
    # Defaults on the class cost a query's results nothing.
    _response: "TextResponse | weakref.ref[TextResponse] | None" = None
    _namespaces: dict[str, str] | None = None
    _huge_tree = True
    _text = None

    def __init__(
        self,
        response: "TextResponse | None" = None,
        text: str | None = None,
        type: str | None = None,
        root: object = _NOT_SET,
        **kwargs: Any,
    ) -> None:
        if response is not None and text is not None:
            raise ValueError(f"{self.__class__.__name__}.__init__() received both response and text")
        if response is not None and root is _NOT_SET and _is_usual_html(response, type, kwargs):
            self._document = document = response._view()
            self._node, self._response, self.type, self._expr = document.root, response, "html", None
            if kwargs or self._default_namespaces != _NAMESPACES:
                self._namespaces = {**self._default_namespaces, **(kwargs.get("namespaces") or {})}
            return
        if text is not None:
            response = _blank_page(text, type)
        if response is not None:
            text, type = response.text, type or getattr(response, "_markup", "html")
            kwargs.setdefault("base_url", get_base_url(response))
        self._response = response
        super().__init__(text=text, type=type, root=root, **kwargs)
        if isinstance(getattr(self, "_node", None), etree._Element):
            self._document = _LOOSE[self.type]

    @classmethod
    def of_page(cls, response: "TextResponse") -> "Selector":
        """``Selector(response)`` for the response itself to keep."""
        if response._markup == "html":
            document = response._view()
            selector = _selectors([document.root], document, "html", None)[0]
        else:
            selector = cls(response)
        # A cycle would keep every page's tree in memory until the next garbage collection.
        selector._response = weakref.ref(response)
        return selector

    @property
    def response(self) -> "TextResponse | None":
        held = self._response
        return held() if isinstance(held, weakref.ref) else held

    @response.setter
    def response(self, response: "TextResponse | None") -> None:
        self._response = response

    @property
    def root(self) -> Any:
        """The selected value, or the element as one of lxml's."""
        return self._node if self._document is None else self._document.lxml(self._node)

    @root.setter
    def root(self, root: Any) -> None:
        self._node, self._document = root, None

    @property
    def namespaces(self) -> dict[str, str]:
        if self._namespaces is None:
            self._namespaces = _NAMESPACES.copy()
        return self._namespaces

    @namespaces.setter
    def namespaces(self, namespaces: dict[str, str]) -> None:
        self._namespaces = namespaces

    def css(self, query: str) -> SelectorList:
        document = self._document
        if document is None or type(self) is not Selector or self._namespaces not in (None, _NAMESPACES):
            return super().css(query)  # type: ignore[return-value]
        markup = self.type
        expression = _expression_of(query, markup)
        return _selectors(document.css(self._node, query), document, markup, expression)

    def xpath(self, query: str, namespaces: Mapping[str, str] | None = None, **kwargs: object) -> SelectorList:
        document, own = self._document, self._namespaces
        if document is None or type(self) is not Selector:
            return super().xpath(query, namespaces, **kwargs)  # type: ignore[return-value]
        if own is None or own == _NAMESPACES:
            return _selectors(document.xpath(self._node, query, namespaces, kwargs), document, self.type, query)
        found = document.xpath(self._node, query, {**own, **(namespaces or {})}, kwargs)
        results = _selectors(found, document, self.type, query)
        for result in results:
            result._namespaces = _NAMESPACES | own
        return results

    def jmespath(self, query: str, **kwargs: object) -> SelectorList:
        # A whole page is parsed as HTML even if it is JSON, and parsel would then find nothing.
        if self.type == "html" and (page := self.response) is not None:
            return page.jmespath(query, **kwargs)
        if self.type in ("html", "xml") and isinstance(self._node, str):  # parsel 1.8 would take it for an element.
            return type(self)(root=self._node, type="json").jmespath(query, **kwargs)
        return super().jmespath(query, **kwargs)  # type: ignore[return-value]

    def get(self) -> Any:
        if self._document is not None:
            return self._document.read(self._node, _markup, "the markup")
        root = self._node if type(self) is Selector else self.root
        if type(root) is str:
            return root
        if self.type == "json" and not isinstance(root, (dict, list)):
            # Spiders get JSON's numbers and booleans as they get XPath's: as text, with true as "1".
            return str(int(root) if isinstance(root, bool) else root)
        return super().get()

    extract = get
    select = xpath  # its name before Scrapy 1.0

    def __bool__(self) -> bool:
        return (self._document is not None and type(self) is Selector) or bool(self.get())

    @property
    def attrib(self) -> dict[str, str]:
        return super().attrib if self._document is None else self._document.read(self._node, _attributes, "attrib")

    def drop(self) -> None:
        if self._document is None:
            super().drop()
        else:
            self._document.drop(self._node)

    def remove(self) -> None:
        """The older ``drop()``, which takes the text that follows the element with it."""
        self.root.getparent().remove(self.root)


def read_node(selector: parsel.Selector, reader: Callable[[Tree, Node], T], purpose: str) -> T:
    """What *reader* makes of the selector's node, in the tree that holds it."""
    document: Document | None = getattr(selector, "_document", None)
    if document is None:
        return reader(LXML, selector.root)
    return document.read(selector._node, reader, purpose)  # type: ignore[attr-defined]


@lru_cache(maxsize=2048)
def _expression_of(query: str, markup: str) -> str:
    return (GenericTranslator() if markup == "xml" else HTMLTranslator()).css_to_xpath(query)


def _markup(tree: Tree, node: Node) -> str:
    return tree.markup(node)


def _attributes(tree: Tree, node: Node) -> dict[str, str]:
    return dict(tree.attributes(node))


def _selectors(nodes: list[Node], document: Document, markup: str, query: str | None) -> SelectorList:
    results = SelectorList()
    for node in nodes:
        selector = _new(Selector)
        selector._node = node
        selector._document = None if type(node) in VALUE_TYPES else document
        selector.type = markup
        selector._expr = query
        results.append(selector)
    return results


def _is_usual_html(response: object, markup: str | None, options: Mapping[str, object]) -> bool:
    is_html = getattr(response, "_markup", None) == "html" and markup in (None, "html")
    return is_html and options.keys() <= {"namespaces"}


def _blank_page(text: str | bytes, markup: str | None) -> "TextResponse":
    from twscrape.http.text import HtmlResponse, XmlResponse  # they import this module

    if not isinstance(text, str | bytes):
        raise TypeError(f"text argument should be of type str, got {type(text)}")
    page_class = XmlResponse if markup == "xml" else HtmlResponse
    return page_class("about:blank", body=text, encoding="utf-8")
