"""A browser's tree, rebuilt from lxml's elements.

Parsing its markup again would give another shape, and turbohtml's own copy leaves out comments and templates.
"""

import re
from contextlib import suppress

import turbohtml
from lxml import etree, html
from lxml.html import HtmlElement
from turbohtml import Comment, Doctype, DocumentFragment, Element, Text

from twscrape.http.trees.document import Node

# What lxml refuses to be given.
_replace_in_text = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]").sub
_replace_in_name = re.compile("[&<>/\"'{]").sub


def copy_to_lxml(roots: list[Node]) -> dict[Node, HtmlElement]:
    """The counterpart of each node in these trees, apart from text."""
    copies: dict[Node, HtmlElement] = {}
    for root in roots:
        copies[root] = _bare_copy(root, None)
        _fill(root, copies)
    page = roots[0]
    for node in reversed(list(page.previous_siblings)):
        if not isinstance(node, Doctype):
            copies[page].addprevious(copies.setdefault(node, _bare_copy(node, None)))
    for node in reversed(list(page.next_siblings)):
        copies[page].addnext(copies.setdefault(node, _bare_copy(node, None)))
    return copies


def _fill(root: turbohtml.Node, copies: dict[Node, HtmlElement]) -> None:
    waiting = [root]
    while waiting:
        source = waiting.pop()
        parent, last = copies[source], None
        for node in source.children:
            if isinstance(node, Text) and last is None:
                parent.text = (parent.text or "") + _allowed(node.data)
            elif isinstance(node, Text) and last is not None:
                last.tail = (last.tail or "") + _allowed(node.data)
            else:
                # A fragment holds a template's content.
                last = copies[node] = parent if isinstance(node, DocumentFragment) else _bare_copy(node, parent)
                waiting.append(node)


def _bare_copy(node: turbohtml.Node, parent: HtmlElement | None) -> HtmlElement:
    if not isinstance(node, Element):
        comment = html.HtmlComment("")
        comment.text = _allowed(node.data if isinstance(node, Comment) else node.html[1:-1])
        if parent is not None:
            parent.append(comment)
        return comment
    tag = node.tag if node.tag.isalnum() else _replace_in_name("_", _allowed(node.tag))
    element = html.html_parser.makeelement(tag) if parent is None else etree.SubElement(parent, tag)
    for name in node.attrs:
        with suppress(ValueError):  # A name such as {x, which lxml takes for a namespace.
            element.set(name, _allowed(node.attr(name) or ""))
    return element


def _allowed(text: str) -> str:
    return _replace_in_text(lambda match: " " if match[0].isspace() else "\ufffd", text)
