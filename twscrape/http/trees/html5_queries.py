"""Queries compiled for turbohtml, with the meaning that they have in parsel."""

import re
from functools import lru_cache
from types import SimpleNamespace

import cssselect
import turbohtml
from cssselect.parser import Attrib, Class, CombinedSelector, Element, Hash
from cssselect.parser import Tree as CssTree
from parsel.csstranslator import HTMLTranslator
from turbohtml import XPath

from twscrape.http.trees.document import Node

_is_name = re.compile(r"[a-zA-Z][a-zA-Z0-9_-]*").fullmatch
_is_word = re.compile(r"[\w./:#?=&-]+").fullmatch
_words = re.compile(r"[^ \t\n\r\f]+").findall


@lru_cache(maxsize=2048)
def compile_xpath(query: str) -> XPath:
    return XPath(query, extensions={(None, "has-class"): _has_class} if "has-class" in query else None)


def _has_class(context: SimpleNamespace, *names: object) -> bool:
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError("has-class takes strings")
    classes = f" {' '.join(_words(context.context_node.attr('class') or ''))} "
    return all(f" {name} " in classes for name in names)


class _Translator(HTMLTranslator):
    """parsel's, but for SVG and MathML, whose names keep capitals in a browser's tree."""

    def __init__(self) -> None:
        super().__init__()
        self.lower_case_element_names = self.lower_case_attribute_names = False

    def xpath_element(self, selector: Element) -> Node:
        return super().xpath_element(Element(selector.namespace, selector.element and _tag_name(selector.element)))

    def xpath_attrib(self, selector: Attrib) -> Node:
        selector.attrib = _attribute_name(selector.attrib)
        return super().xpath_attrib(selector)

    def xpath_attr_functional_pseudo_element(self, xpath: Node, function: Node) -> Node:
        found = super().xpath_attr_functional_pseudo_element(xpath, function)
        if found.attribute and found.attribute.islower():
            found.attribute = _attribute_name(found.attribute)
        return found


def _tag_name(name: str) -> str:
    parsed = turbohtml.parse_fragment(f"<svg><{name}>").iter_elements() if _is_name(name) else ()
    return next((element.tag for element in parsed if element.tag.lower() == name.lower()), name.lower())


def _attribute_name(name: str) -> str:
    parsed = turbohtml.parse_fragment(f"<svg {name}/><math {name}/>").iter_elements() if _is_name(name) else ()
    # Capitals sort first.
    return min((spelling for element in parsed for spelling in element.attrs), default=name.lower())


_TRANSLATOR = _Translator()
translate = _TRANSLATOR.css_to_xpath


class CssQuery:
    """turbohtml's CSS engine has an index, so it is given the query's first steps, and XPath goes on from there.

    Those steps are the ones of tags, classes, ids and attributes, on which CSS engines agree.
    """

    def __init__(self, query: str) -> None:
        expression = translate(query)
        self._whole = compile_xpath(expression)
        first, *others = cssselect.parse(query)
        splits = [] if others else _splits(first.parsed_tree, expression)
        self._in_page = splits[-1] if splits else None
        # A second step could match by way of an ancestor outside the element.
        self._in_element = splits[0] if splits else None

    def select(self, node: Node) -> list[Node]:
        parent = node.parent
        is_root = type(parent) is turbohtml.Document and type(node) is turbohtml.Element
        split = self._in_page if is_root else self._in_element
        if split is None or type(node) is not turbohtml.Element:
            return self._whole(node)  # type: ignore[return-value]
        start, rest = split
        found: list[Node] = node.select(start)
        if node.matches(start):
            found.insert(0, node)
        return rest(node, found=found) if found and rest is not None else found  # type: ignore[return-value]


compile_css = lru_cache(maxsize=2048)(CssQuery)


def _splits(tree: CssTree, expression: str) -> list[tuple[str, XPath | None]]:
    """Each way to part a query into CSS and the XPath that follows it, from the shortest CSS up."""
    splits = _splits(tree.selector, expression) if isinstance(tree, CombinedSelector) else []
    start = _plain_css(tree)
    if start is None:
        return splits
    before, is_found, rest = expression.partition(f"descendant-or-self::{_TRANSLATOR.xpath(tree)}")
    if before or not is_found or rest[:1] not in ("", "/"):
        return splits
    return [*splits, (start, XPath(f"$found{rest}") if rest else None)]


def _plain_css(tree: CssTree) -> str | None:
    if isinstance(tree, Element):
        is_plain = not tree.namespace and (tree.element is None or _is_name(tree.element))
        return (_tag_name(tree.element) if tree.element else "*") if is_plain else None
    last = _last_part(tree)
    start = last and _plain_css(tree.selector)
    return start and f"{start}{last}"


def _last_part(tree: CssTree) -> str | None:
    if isinstance(tree, CombinedSelector):
        following = _plain_css(tree.subselector)
        return following and f" {tree.combinator} {following}"
    if isinstance(tree, Class):
        return _attribute_test("class", "~=", tree.class_name)
    if isinstance(tree, Hash):
        return _attribute_test("id", "=", tree.id)
    if isinstance(tree, Attrib) and not tree.namespace and tree.value and not getattr(tree, "flag", None):
        return _attribute_test(_attribute_name(tree.attrib), tree.operator, tree.value.value or "")
    return None


def _attribute_test(name: str, operator: str, value: str) -> str | None:
    is_plain = _is_name(name) and name.islower() and operator in ("=", "~=", "^=", "$=", "*=") and _is_word(value)
    # Without the "s", case would not count in some attributes, nor in the classes of a page with no doctype.
    return f'[{name}{operator}"{value}" s]' if is_plain else None
