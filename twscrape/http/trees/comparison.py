"""``HTML_PARSER = "compare"``: lxml answers every query, and what html5 would answer differently is noted."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from lxml.html import HtmlElement

from twscrape.base.frames import is_users_file
from twscrape.base.text import hide_password
from twscrape.http.trees import MAX_DIFFERENCES, parser_named
from twscrape.http.trees.document import VALUE_TYPES, Document, Namespaces, Node, Tree, Variables
from twscrape.http.trees.html5_tree import HTML5
from twscrape.http.trees.lxml_tree import LXML

if TYPE_CHECKING:
    from twscrape.http.text import TextResponse

T = TypeVar("T")

_EXCERPT = 80


@dataclass
class Difference:
    """How a query's answers differed the first time, and how often they have."""

    url: str
    lxml: str
    html5: str
    times: int = 0


class TreeComparison:
    """Owns what one crawl has found out."""

    def __init__(self) -> None:
        self.answers = self.different_answers = 0
        #: By the line that asked, and the query.
        self.differences: dict[tuple[str, str], Difference] = {}

    def __deepcopy__(self, memo: object) -> "TreeComparison":
        return self

    def __reduce__(self) -> tuple[object, tuple[str]]:
        """Another process could report to nobody."""
        return parser_named, ("lxml",)

    def parse(self, response: "TextResponse") -> Document:
        return _ComparedDocument(self, response.url, LXML.parse(response), HTML5.parse(response))

    def agree(self, query: str, url: str, lxml: object, html5: object) -> bool:
        self.answers += 1
        if lxml == html5:
            return True
        self.different_answers += 1
        key = (_asking_line(), query)
        if key not in self.differences and len(self.differences) < MAX_DIFFERENCES:
            self.differences[key] = Difference(hide_password(url), *_excerpts(lxml, html5))
        if key in self.differences:
            self.differences[key].times += 1
        return False


class _Pair(NamedTuple):
    """A node in both trees. Where a query's answers differ, its results have no html5 side, and are not compared."""

    lxml: Node
    html5: Node | None
    query: str


class _ComparedDocument(Document):
    def __init__(self, comparison: TreeComparison, url: str, lxml: Document, html5: Document) -> None:
        self.root = _Pair(lxml.root, html5.root, "")
        self._comparison, self._url, self._lxml, self._html5 = comparison, url, lxml, html5

    def css(self, node: _Pair, query: str) -> list[Node]:
        return self._select(node, f"css({query!r})", lambda document, at: document.css(at, query))

    def xpath(self, node: _Pair, query: str, namespaces: Namespaces, variables: Variables) -> list[Node]:
        return self._select(
            node, f"xpath({query!r})", lambda document, at: document.xpath(at, query, namespaces, variables)
        )

    def read(self, node: _Pair, reader: Callable[[Tree, Node], T], purpose: str) -> T:
        answer = self._lxml.read(node.lxml, reader, purpose)
        if node.html5 is not None:
            other = _outcome(lambda: self._html5.read(node.html5, reader, purpose))
            self._comparison.agree(f"{purpose} of {node.query}" if node.query else purpose, self._url, answer, other)
        return answer

    def lxml(self, node: _Pair) -> HtmlElement:
        # What is then done with the element cannot be seen, so all that is under it is compared.
        self.read(node, _contents, "root")
        return self._lxml.lxml(node.lxml)

    def drop(self, node: _Pair) -> None:
        self._lxml.drop(node.lxml)
        if node.html5 is not None:
            _outcome(lambda: self._html5.drop(node.html5))

    def share(self) -> None:
        return None

    def _select(self, node: _Pair, query: str, ask: Callable[[Document, Node], list[Node]]) -> list[Node]:
        found = ask(self._lxml, node.lxml)
        twins: list[Node] = [None] * len(found)
        if node.html5 is not None:
            others = _outcome(lambda: ask(self._html5, node.html5))
            outline = _outline(self._html5, others) if isinstance(others, list) else others
            if self._comparison.agree(query, self._url, _outline(self._lxml, found), outline):
                twins = others  # type: ignore[assignment]
        pairs = zip(found, twins, strict=True)
        return [one if type(one) in VALUE_TYPES else _Pair(one, twin, query) for one, twin in pairs]


def _outcome(ask: Callable[[], T]) -> T | Exception:
    """A failure on the html5 side is an answer to report, and must not reach the crawl."""
    try:
        return ask()
    except Exception as error:
        return error


def _outline(document: Document, found: list[Node]) -> list[str]:
    """Elements count by their tags. What is in them is compared when it is asked for."""
    return [str(node) if type(node) in VALUE_TYPES else document.read(node, _start_tag, "") for node in found]


def _start_tag(tree: Tree, node: Node) -> str:
    tag = tree.tag(node)
    return f"<{tag.lower()}>" if isinstance(tag, str) else "<!-- -->"


def _contents(tree: Tree, node: Node) -> list[object]:
    elements = list(tree.elements(node, None))
    return [*((tree.tag(each), dict(tree.attributes(each))) for each in elements), tree.text(node) if elements else ""]


def _asking_line() -> str:
    frame = inspect.currentframe()
    # Beyond the reactor is only the script that started it.
    while frame and not frame.f_globals.get("__name__", "").startswith("twisted.internet."):
        if is_users_file(frame.f_code.co_filename):
            return f"{frame.f_code.co_filename}:{frame.f_lineno}"
        frame = frame.f_back
    return "the spider's rules"


def _excerpts(lxml: object, html5: object) -> tuple[str, str]:
    """Both answers, from about where they part."""
    if isinstance(lxml, list) and isinstance(html5, list):
        if len(lxml) != len(html5):
            return f"{len(lxml)} results", f"{len(html5)} results"
        lxml, html5 = next(pair for pair in zip(lxml, html5, strict=True) if pair[0] != pair[1])
    texts = [repr(lxml), repr(html5)]
    parting = next((at for at, (one, other) in enumerate(zip(*texts, strict=False)) if one != other), 0)
    start = max(0, parting - _EXCERPT // 2)
    first, second = (hide_password(("..." if start else "") + text[start : start + _EXCERPT]) for text in texts)
    return first, second
