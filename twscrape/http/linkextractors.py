"""The LinkExtractor, which picks the links of a page that are worth following."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import urlparse

from parsel import css2xpath

from twscrape.base.items import arg_to_iter
from twscrape.base.legacy import has_methods, methods_of
from twscrape.http.link import Link
from twscrape.http.linkparser import LxmlParserLinkExtractor, NameSet, can_filter_early
from twscrape.http.pages import get_base_url
from twscrape.http.shortcuts import canonical_url
from twscrape.http.text import TextResponse
from twscrape.http.urls import as_host, netloc_is_in

__all__ = ["IGNORED_EXTENSIONS", "LinkExtractor", "LxmlLinkExtractor", "LxmlParserLinkExtractor"]

_NOT_PAGES = """
    3gp 7z 7zip aac ai aiff apk asf asx au avi bat bin bmp bz2 cdr cpl css dmg doc docb docm docx dotm dotx drw dxf
    eps exe flv gif hta ico iso jar jpeg jpg js m4a m4v mid mng mov mp3 mp4 mpg msi msp odg odp ods odt ogg pct pdf
    png potm potx pps ppt pptm pptx ps psp pst py qt ra rar rb rm rss sh svg swf tar tar.gz tif tiff wav webm webp
    wma wmv xls xlsm xlsx xltm xltx xz zip
"""
IGNORED_EXTENSIONS = _NOT_PAGES.split()

_SCHEMES = ("http://", "https://", "file://", "ftp://")

_Names = str | Iterable[str]
_Patterns = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]


class LxmlLinkExtractor:
    """Each argument that is left empty lets every link through. ``deny`` wins over ``allow``."""

    def __init__(
        self,
        allow: _Patterns = (),
        deny: _Patterns = (),
        allow_domains: _Names = (),
        deny_domains: _Names = (),
        restrict_xpaths: _Names = (),
        tags: _Names = ("a", "area"),
        attrs: _Names = ("href",),
        canonicalize: bool = False,
        unique: bool = True,
        process_value: Callable[[str], str | None] | None = None,
        deny_extensions: _Names | None = None,
        restrict_css: _Names = (),
        strip: bool = True,
        restrict_text: _Patterns | None = None,
        deny_tags: _Names = (),
        deny_attrs: _Names = (),
    ) -> None:
        self.link_extractor = LxmlParserLinkExtractor(
            tag=NameSet(arg_to_iter(tags), arg_to_iter(deny_tags)),
            attr=NameSet(arg_to_iter(attrs), arg_to_iter(deny_attrs)),
            process=process_value,
            unique=unique,
            strip=strip,
            canonicalized=not canonicalize,
        )
        self.allow_res = self._compile_regexes(allow)
        self.deny_res = self._compile_regexes(deny)
        self.restrict_text = self._compile_regexes(restrict_text)
        self.allow_domains = set(map(as_host, arg_to_iter(allow_domains)))
        self.deny_domains = set(map(as_host, arg_to_iter(deny_domains)))
        self.restrict_xpaths = (*arg_to_iter(restrict_xpaths), *map(css2xpath, arg_to_iter(restrict_css)))
        self.canonicalize = canonicalize
        extensions = IGNORED_EXTENSIONS if deny_extensions is None else arg_to_iter(deny_extensions)
        self.deny_extensions = {f".{extension}" for extension in extensions}

    @staticmethod
    def _compile_regexes(value: _Patterns | None) -> list[re.Pattern[str]]:
        return [re.compile(pattern) for pattern in arg_to_iter(value)]

    def extract_links(self, response: TextResponse) -> list[Link]:
        """The page's links that pass, in document order for each region."""
        regions = [region for query in self.restrict_xpaths for region in response.xpath(query)]
        parser, links = self.link_extractor, []
        filters_early = (self.allow_res or self.deny_res) and has_methods(self, _STEPS) and can_filter_early(parser)
        for region in regions if self.restrict_xpaths else [response.selector]:
            page = (region, response.url, response.encoding, get_base_url(response))
            found = parser._extract_wanted(*page, self._fits_patterns) if filters_early else self._extract_links(*page)
            links += self._process_links(found)
        return self.link_extractor._deduplicate_if_needed(links) if len(regions) > 1 else links

    def matches(self, url: str) -> bool:
        """Whether *url* passes the patterns and the domains."""
        if not self._fits_patterns(url):
            return False
        return not (self.allow_domains or self.deny_domains) or self._domain_allowed(_netloc_and_suffixes(url)[0])

    def _fits_patterns(self, url: str) -> bool:
        if self.allow_res and not _any_match(self.allow_res, url):
            return False
        return not (self.deny_res and _any_match(self.deny_res, url))

    def _domain_allowed(self, netloc: str) -> bool:
        if self.allow_domains and not netloc_is_in(netloc, self.allow_domains):
            return False
        return not (self.deny_domains and netloc_is_in(netloc, self.deny_domains))

    def _extract_links(self, *args: Any, **kwargs: Any) -> list[Link]:
        return self.link_extractor._extract_links(*args, **kwargs)

    def _process_links(self, links: list[Link]) -> list[Link]:
        links = list(filter(self._link_allowed, links))
        if self.canonicalize:
            for link in links:
                link.url = canonical_url(link.url)
        return self.link_extractor._process_links(links)

    def _link_allowed(self, link: Link) -> bool:
        url = link.url
        return (
            url.startswith(_SCHEMES)
            # Not self.matches: overriding that does not change what is extracted.
            and LxmlLinkExtractor.matches(self, url)
            and self.deny_extensions.isdisjoint(_netloc_and_suffixes(url)[1])
            and (not self.restrict_text or _any_match(self.restrict_text, link.text))
        )


LinkExtractor = LxmlLinkExtractor
_STEPS = methods_of(LxmlLinkExtractor, "matches", "_extract_links", "_process_links", "_link_allowed")


def _any_match(patterns: list[re.Pattern[str]], text: str) -> bool:
    for pattern in patterns:  # noqa: SIM110  # a generator would cost more than the search
        if pattern.search(text):
            return True
    return False


def _netloc_and_suffixes(url: str) -> tuple[str, tuple[str, ...]]:
    return _split_document_url(url.partition("#")[0])


@lru_cache(maxsize=4096)
def _split_document_url(url: str) -> tuple[str, tuple[str, ...]]:
    """The netloc, and all that could be the extension: ``.tar.gz`` and ``.gz``."""
    parts = urlparse(url)
    name = parts.path.rpartition("/")[2].lower()[-64:]
    return parts.netloc, tuple(name[dot.start() :] for dot in re.finditer(r"\.", name))
