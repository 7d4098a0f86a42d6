"""What a selector asks of a parsed page, whichever library holds the tree."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from lxml.html import HtmlElement

if TYPE_CHECKING:
    from twscrape.http.text import TextResponse

T = TypeVar("T")
#: An element or comment of either library. A query also gives values: text, numbers and booleans.
Node = Any
Namespaces = Mapping[str, str] | None
Variables = Mapping[str, object]

#: The tuples are namespace declarations.
VALUE_TYPES = frozenset({str, float, bool, tuple})


class NeedsLxml(Exception):
    """The query is beyond this tree's library, or is invalid. lxml is to answer it, or to say what is wrong."""


class Tree(Protocol):
    """One library's operations on its nodes."""

    def css(self, node: Node, query: str) -> list[Node]: ...
    def xpath(self, node: Node, query: str, namespaces: Namespaces, variables: Variables) -> list[Node]: ...
    def markup(self, node: Node) -> str: ...
    def tag(self, node: Node) -> object: ...
    def text(self, node: Node) -> str: ...
    def attribute(self, node: Node, name: str) -> str | None: ...
    def attributes(self, node: Node) -> Iterable[tuple[str, str]]: ...
    def drop(self, node: Node) -> None: ...

    def elements(self, node: Node, tags: Collection[str] | None) -> Iterable[Node]:
        """The node and those under it, if they have one of these tags. None stands for all."""

    def copy(self, roots: list[Node]) -> "tuple[Tree, dict[Node, HtmlElement]]":
        """Copies of these trees in lxml: the operations for them, and each node's counterpart."""


class Document:
    """One holder's view of a parsed page.

    It moves to an lxml copy, once and for good, when its tree cannot serve: lxml's own elements are asked for,
    or another holder would see an edit. Nodes that were handed out before then lead to their counterparts.
    """

    __slots__ = ("_base_url", "_dropped", "_is_lxml", "_is_shared", "_may_be_edited", "_moved", "_tree", "root")

    def __init__(self, tree: Tree, root: Node, base_url: Callable[[], str] | None, is_lxml: bool) -> None:
        self.root = root
        self._tree = tree
        self._base_url = base_url
        self._is_lxml = is_lxml
        self._is_shared = self._may_be_edited = False
        self._moved: dict[Node, HtmlElement] | None = None
        self._dropped: list[Node] = []

    def css(self, node: Node, query: str) -> list[Node]:
        try:
            return self._tree.css(self._current(node), query)
        except NeedsLxml:
            self._move()
        return self._tree.css(self._current(node), query)

    def xpath(self, node: Node, query: str, namespaces: Namespaces, variables: Variables) -> list[Node]:
        try:
            return self._tree.xpath(self._current(node), query, namespaces, variables)
        except NeedsLxml:
            self._move()
        return self._tree.xpath(self._current(node), query, namespaces, variables)

    def read(self, node: Node, reader: Callable[[Tree, Node], T], purpose: str) -> T:
        """What *reader* makes of the node. *purpose* names that in a comparison."""
        return reader(self._tree, self._current(node))

    def lxml(self, node: Node) -> HtmlElement:
        if self._is_shared or not self._is_lxml:
            self._move()
        if self._base_url is not None:
            self._current(self.root).getroottree().docinfo.URL = self._base_url()
            self._base_url = None
        self._may_be_edited = True
        return self._current(node)

    def drop(self, node: Node) -> None:
        if self._is_shared:
            self._move()
        self._may_be_edited = True
        self._tree.drop(self._current(node))
        if not self._is_lxml:
            self._dropped.append(node)

    def share(self) -> "Document | None":
        """Another view of the same tree, unless that may no longer be as it was parsed."""
        if self._may_be_edited or self._moved is not None:
            return None
        other = Document(self._tree, self.root, self._base_url, self._is_lxml)
        self._is_shared = other._is_shared = True
        return other

    def _current(self, node: Node) -> Node:
        return node if self._moved is None else self._moved.get(node, node)

    def _move(self) -> None:
        self._tree, self._moved = self._tree.copy([self.root, *self._dropped])
        self._is_lxml, self._is_shared = True, False


class Parser(Protocol):
    """What ``HTML_PARSER`` chooses."""

    def parse(self, response: "TextResponse") -> Document: ...
