"""The tree that a browser builds, as turbohtml builds it."""

import logging
from collections.abc import Collection, Iterable
from itertools import islice
from typing import TYPE_CHECKING

import turbohtml
from lxml.html import HtmlElement
from parsel.selector import CannotDropElementWithoutParent
from turbohtml import Element, Text

from twscrape.http.pages import base_url_later
from twscrape.http.trees import MAX_HTML5_DEPTH, parser_named
from twscrape.http.trees.document import Document, Namespaces, NeedsLxml, Node, Tree, Variables
from twscrape.http.trees.html5_queries import compile_css, compile_xpath, translate
from twscrape.http.trees.lxml_copy import copy_to_lxml
from twscrape.http.trees.lxml_tree import LxmlTree

if TYPE_CHECKING:
    from twscrape.http.text import TextResponse

logger = logging.getLogger("twscrape.selector")

_UNUSUAL_DEPTH = 64
_unusually_deep = turbohtml.XPath(f"ancestor-or-self::*[{_UNUSUAL_DEPTH}]")
_too_deep = turbohtml.XPath("/*" * (MAX_HTML5_DEPTH + 1))


class Html5Tree:
    def __reduce__(self) -> tuple[object, tuple[str]]:
        return parser_named, ("html5",)

    def parse(self, response: "TextResponse") -> Document:
        # Selectors could not see into a shadow root.
        page = turbohtml.parse(response.text, positions=False, allow_declarative_shadow_roots=False)
        if _may_be_too_deep(page) and _too_deep(page):
            logger.warning("%s is nested too deeply: some of its elements stand beside their contents", response)
        return Document(self, page.root, base_url_later(response), False)

    def css(self, node: Node, query: str) -> list[Node]:
        try:
            return compile_css(query).select(node)
        except (ValueError, TypeError, RecursionError):
            raise NeedsLxml from None

    def xpath(self, node: Node, query: str, namespaces: Namespaces, variables: Variables) -> list[Node]:
        if namespaces is not None and any(f"{prefix}:" in query for prefix in namespaces):
            raise NeedsLxml
        try:
            found = compile_xpath(query)(node, **variables)  # type: ignore[arg-type]
        except (ValueError, TypeError):
            raise NeedsLxml from None
        if not isinstance(found, list):
            return [found]
        # lxml has no node above <html>.
        return found[1:] if found and type(found[0]) is turbohtml.Document else found

    def markup(self, node: turbohtml.Node) -> str:
        return node.html

    def tag(self, node: turbohtml.Node) -> object:
        return node.tag if isinstance(node, Element) else None

    def text(self, node: turbohtml.Node) -> str:
        return node.text

    attribute = staticmethod(Element.attr)

    def attributes(self, node: turbohtml.Node) -> Iterable[tuple[str, str]]:
        # The values in attrs are split into words where HTML has a list.
        return [(name, node.attr(name) or "") for name in node.attrs] if isinstance(node, Element) else []

    def elements(self, node: turbohtml.Node, tags: Collection[str] | None) -> Iterable[Element]:
        return node.iter_elements(tags, include_self=True)

    def drop(self, node: turbohtml.Node) -> None:
        if node.parent is None or type(node.parent) is turbohtml.Document:
            raise CannotDropElementWithoutParent("The node to drop has no parent. Is it the root element?")
        before, after = node.previous_sibling, node.next_sibling
        node.extract()
        if isinstance(before, Text) and isinstance(after, Text):
            before.data += after.data
            after.extract()

    def copy(self, roots: list[Node]) -> tuple[Tree, dict[Node, HtmlElement]]:
        return _COPIED, copy_to_lxml(roots)


def _may_be_too_deep(page: turbohtml.Document) -> bool:
    """Such a page has a long row of unusually deep elements, so a look at every so many cannot miss it."""
    return any(map(_unusually_deep, islice(page.iter_elements(), 0, None, MAX_HTML5_DEPTH - _UNUSUAL_DEPTH)))


HTML5 = Html5Tree()
# The browser's tree in lxml's elements, where SVG's names still have their capitals.
_COPIED = LxmlTree("html", translate)
