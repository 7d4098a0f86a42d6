"""Finding the links in a parsed page."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter

from lxml.html import HtmlElement
from w3lib.html import HTML5_WHITESPACE

from twscrape.base.legacy import function_of, has_methods, methods_of
from twscrape.base.text import hide_password
from twscrape.http.link import Link
from twscrape.http.pages import get_base_url
from twscrape.http.selector import Selector, read_node
from twscrape.http.shortcuts import UrlJoiner, canonical_url, is_ordinary, safe_url
from twscrape.http.text import TextResponse
from twscrape.http.trees.document import Document, Node, Tree
from twscrape.http.trees.lxml_tree import LXML, XHTML_PREFIX
from twscrape.http.urls import join_url

logger = logging.getLogger("twscrape.linkextractors.lxmlhtml")

_url_key = attrgetter("url")

# An attribute's value, with its element's text and rel.
_Found = tuple[str, str, str | None]


class NameSet:
    """Accepts the tag or attribute names that are listed and not denied. Listing ``*`` lists them all."""

    def __init__(self, names: Iterable[str], denied: Iterable[str] = ()) -> None:
        self.denied = set(denied) - {"*"}
        self.names = set(names) - self.denied

    def __call__(self, name: str) -> bool:
        return name in self.names or ("*" in self.names and name not in self.denied)


def _listed_names(accepts: Callable[[str], bool]) -> set[str] | None:
    """All that *accepts* accepts, if that can be known, so that it need not be asked about each name."""
    return accepts.names if isinstance(accepts, NameSet) and "*" not in accepts.names else None


class LxmlParserLinkExtractor:
    """Makes a Link of every attribute *attr* of every element *tag*. Each is a name or a predicate."""

    def __init__(
        self,
        tag: str | Callable[[str], bool] = "a",
        attr: str | Callable[[str], bool] = "href",
        process: Callable[[str], str | None] | None = None,
        unique: bool = False,
        strip: bool = True,
        canonicalized: bool = False,
    ) -> None:
        self.scan_tag = tag if callable(tag) else NameSet([tag])
        self.scan_attr = attr if callable(attr) else NameSet([attr])
        self.process_attr = process if callable(process) else _unchanged
        self.unique = unique
        self.strip = strip
        self.link_key: Callable[[Link], object] = _url_key if canonicalized else _canonical_key

    def extract_links(self, response: TextResponse) -> list[Link]:
        return self._extract_links(response.selector, response.url, response.encoding, get_base_url(response))

    def _extract_links(
        self, selector: Selector, response_url: str, response_encoding: str, base_url: str
    ) -> list[Link]:
        if function_of(self._iter_links) is _ITER_LINKS:
            found = read_node(selector, self._find, "the links")
        else:
            found = self._describe(LXML, self._iter_links(selector.root))
        joiner = UrlJoiner(base_url)
        links = []
        for value, text, rel in found:
            url = _resolved(value, joiner, self.strip, self.process_attr, response_url, response_encoding)
            if url is not None:
                links.append(Link(url, text, "", rel is not None and rel_has_nofollow(rel)))
        return self._deduplicate_if_needed(links)

    def _extract_wanted(
        self, selector: Selector, page_url: str, encoding: str, base_url: str, is_wanted: Callable[[str], bool]
    ) -> list[Link]:
        """Those of ``_extract_links`` whose URL is wanted, if ``can_filter_early``. The rest cost no text or Link."""
        # A comparison of the trees is of all the links.
        if type(getattr(selector, "_document", None)) is not Document:
            return self._extract_links(selector, page_url, encoding, base_url)
        find = partial(self._find_wanted, UrlJoiner(base_url), page_url, encoding, is_wanted)
        return self._deduplicate_if_needed(read_node(selector, find, "the links"))

    def _find_wanted(
        self, joiner: UrlJoiner, page_url: str, encoding: str, is_wanted: Callable[[str], bool], tree: Tree, node: Node
    ) -> list[Link]:
        skip_repeats, strip = self.unique, self.strip
        seen: set[str] = set()
        links = []
        for element, _, value in self._scan(tree, node):
            if value in seen:
                continue
            if skip_repeats:
                seen.add(value)
            url = _resolved(value, joiner, strip, _unchanged, page_url, encoding)
            if url is not None and is_wanted(url):
                links.append(Link(url, tree.text(element), "", rel_has_nofollow(tree.attribute(element, "rel"))))
        return links

    def _iter_links(self, document: HtmlElement) -> Iterator[tuple[HtmlElement, str, str]]:
        """For subclasses, which know lxml's elements."""
        return self._scan(LXML, document)

    def _find(self, tree: Tree, node: Node) -> list[_Found]:
        return self._describe(tree, self._scan(tree, node))

    def _describe(self, tree: Tree, scanned: Iterable[tuple[Node, str, str]]) -> list[_Found]:
        # A repeated value is then sure to give a link that would be dropped as a duplicate.
        skip_repeats = self.unique and self.process_attr is _unchanged and self.link_key in (_url_key, _canonical_key)
        seen: set[str] = set()
        found = []
        for element, _, value in scanned:
            if value not in seen:
                found.append((value, tree.text(element), tree.attribute(element, "rel")))
                if skip_repeats:
                    seen.add(value)
        return found

    def _scan(self, tree: Tree, node: Node) -> Iterator[tuple[Node, str, str]]:
        tags, names = _listed_names(self.scan_tag), _listed_names(self.scan_attr)
        if tags and all(tag.isalnum() for tag in tags):
            elements = tree.elements(node, tags)
        else:
            everything = tree.elements(node, None)
            elements = [each for each in everything if self.scan_tag(str(tree.tag(each)).removeprefix(XHTML_PREFIX))]
        if names is not None and len(names) == 1 and (only := min(names)).isalnum() and only.islower():
            attribute = tree.attribute
            for element in elements:
                if (value := attribute(element, only)) is not None:
                    yield element, only, value
            return
        for element in elements:
            for name, value in tree.attributes(element):
                if self.scan_attr(name):
                    yield element, name, value

    def _process_links(self, links: list[Link]) -> list[Link]:
        return self._deduplicate_if_needed(links)

    def _deduplicate_if_needed(self, links: list[Link]) -> list[Link]:
        if not self.unique:
            return links
        first: dict[object, Link] = {}
        for link in links:
            first.setdefault(self.link_key(link), link)
        return list(first.values())


_ITER_LINKS = vars(LxmlParserLinkExtractor)["_iter_links"]
_STEPS = methods_of(LxmlParserLinkExtractor, "_extract_links", "_iter_links", "_deduplicate_if_needed")


def can_filter_early(parser: LxmlParserLinkExtractor) -> bool:
    """Whether no code of the user's sees the unwanted links, and none of them can be a wanted one's duplicate."""
    return has_methods(parser, _STEPS) and parser.process_attr is _unchanged and parser.link_key is _url_key


def _resolved(
    value: str, joiner: UrlJoiner, strip: bool, process: Callable[[str], str | None], page_url: str, encoding: str
) -> str | None:
    """The escaped, absolute URL for an attribute's value, or None to leave it out."""
    try:
        joined = joiner.join(value.strip(HTML5_WHITESPACE) if strip else value)
    except ValueError:
        return None
    url = joined if process is _unchanged else process(joined)
    if url is None or is_ordinary(url):
        return url
    try:
        return join_url(page_url, safe_url(url, encoding))
    except ValueError:
        logger.debug("Skipping extraction of link with bad URL %r", hide_password(url))
        return None


def _unchanged(url: str) -> str:
    return url


def _canonical_key(link: Link) -> tuple[str, str]:
    return canonical_url(link.url), link.url.partition("#")[2]


def rel_has_nofollow(rel: str | None) -> bool:
    return rel is not None and "nofollow" in rel.lower().replace(",", " ").split()
