"""libxml2's tree, which is parsel's."""

import logging
from collections.abc import Callable, Collection, Iterable
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING

import parsel
from cssselect.parser import Class
from cssselect.xpath import XPathExpr
from lxml import etree, html
from lxml.html import HtmlElement
from parsel.csstranslator import GenericTranslator, HTMLTranslator

from twscrape.http.pages import base_url_later
from twscrape.http.trees.document import Document, Namespaces, Node, Tree, Variables

if TYPE_CHECKING:
    from twscrape.http.text import TextResponse

logger = logging.getLogger("twscrape.selector")

XHTML_NAMESPACE = "http://www.w3.org/1999/xhtml"
XHTML_PREFIX = f"{{{XHTML_NAMESPACE}}}"

_SHORTEST_TOO_DEEP = 2000 * len("<b>")


def _element_classes() -> etree.ElementClassLookup:
    """The choices of lxml.html, without its call into Python for each element with a usual tag."""
    lookup = etree.ElementNamespaceClassLookup(html.HtmlElementClassLookup())
    lookup.get_namespace(None).update({tag: type(html.Element(tag)) for tag in html.defs.tags})
    return lookup


# parsel would set one up for each page.
_HTML_PARSER = html.HTMLParser(recover=True, encoding="utf-8", huge_tree=True)
_HTML_PARSER.set_element_class_lookup(_element_classes())


class _Translator(HTMLTranslator):
    def xpath_class(self, class_selector: Class) -> XPathExpr:
        """cssselect first asks whether there is a class at all, which is a quarter of such a query's time."""
        name, element = class_selector.class_name, self.xpath(class_selector.selector)
        if not name.isprintable() or " " in name:
            return super().xpath_class(class_selector)
        within = f"contains(@class, {self.xpath_literal(name)})"
        as_word = f"contains(concat(' ', normalize-space(@class), ' '), {self.xpath_literal(f' {name} ')})"
        return element.add_condition(f"{within} and {as_word}")


class LxmlTree:
    def __init__(self, markup: str, translate: Callable[[str], str]) -> None:
        self._markup = markup
        self._translate = lru_cache(maxsize=2048)(translate)

    def parse(self, response: "TextResponse") -> Document:
        source = _source_of(response)
        root = etree.fromstring(source or b"<html/>", _HTML_PARSER)
        if len(source) > _SHORTEST_TOO_DEEP:
            _warn_if_cut(response)
        if root is None:
            root = etree.fromstring(b"<html/>", _HTML_PARSER)
        return Document(self, root, base_url_later(response), True)

    def css(self, node: HtmlElement, query: str) -> list[Node]:
        return self.xpath(node, self._translate(query), None, {})

    def xpath(self, node: HtmlElement, query: str, namespaces: Namespaces, variables: Variables) -> list[Node]:
        evaluate = _compiled(query) if namespaces is None else None
        if evaluate is None:
            selected = parsel.Selector(root=node, type=self._markup).xpath(query, namespaces, **variables)
            return [each.root for each in selected]
        try:
            found = evaluate(node, **variables)
        except etree.XPathError as error:
            raise ValueError(f"XPath error: {error} in {query}") from None
        return found if type(found) is list else [found]

    def markup(self, node: HtmlElement) -> str:
        markup: str = etree.tostring(node, method=self._markup, encoding="unicode", with_tail=False)
        return markup

    def tag(self, node: HtmlElement) -> object:
        return node.tag

    def text(self, node: HtmlElement) -> str:
        if not len(node):
            return node.text or ""
        text: str = etree.tostring(node, method="text", encoding="unicode", with_tail=False)
        return text

    attribute = staticmethod(HtmlElement.get)

    def attributes(self, node: HtmlElement) -> Iterable[tuple[str, str]]:
        pairs: list[tuple[str, str]] = node.items()
        return pairs

    def elements(self, node: HtmlElement, tags: Collection[str] | None) -> Iterable[HtmlElement]:
        names = ["*"] if tags is None else [*tags, *[XHTML_PREFIX + tag for tag in tags]]
        found: Iterable[HtmlElement] = node.iter(*names)
        return found

    def drop(self, node: HtmlElement) -> None:
        parsel.Selector(root=node, type=self._markup).drop()

    def copy(self, roots: list[HtmlElement]) -> tuple[Tree, dict[Node, HtmlElement]]:
        counterparts: dict[Node, HtmlElement] = {}
        for root in roots:
            copy = deepcopy(root.getroottree()).getroot()
            counterparts.update(zip(_all_nodes(root), _all_nodes(copy), strict=False))
        return self, counterparts


LXML = LxmlTree("html", _Translator().css_to_xpath)
XML = LxmlTree("xml", GenericTranslator().css_to_xpath)


def _all_nodes(root: HtmlElement) -> list[HtmlElement]:
    tops = [root, *root.itersiblings(preceding=True), *root.itersiblings()]
    return [node for top in tops for node in top.iter()]


@lru_cache(maxsize=2048)
def _compiled(query: str) -> etree.XPath | None:
    """None leaves the query to parsel: it uses EXSLT, or it is invalid."""
    if not isinstance(query, str) or "re:" in query or "set:" in query:
        return None
    try:
        return etree.XPath(query, regexp=False, smart_strings=False)
    except etree.XPathError:
        return None


def _source_of(response: "TextResponse") -> bytes:
    """The page as parsel gives it to lxml: stripped, without NULs, in UTF-8."""
    body = response._body_if_utf8().strip()
    # Text has more kinds of space than bytes have.
    if body[:1] == b"<" and body[-1:] == b">" and 0 not in body:
        return body
    return response.text.strip().encode().replace(b"\x00", b"")


def _warn_if_cut(response: "TextResponse") -> None:
    last = _HTML_PARSER.error_log.last_error
    if last is not None and last.message.startswith("Excessive depth"):
        logger.warning("%s is nested too deeply at line %d: selectors find nothing after that", response, last.line)
