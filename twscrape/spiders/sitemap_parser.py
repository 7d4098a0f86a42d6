"""Reads sitemaps, sitemap indexes and the sitemap lines of robots.txt."""

import logging
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any
from urllib.parse import urljoin

from lxml import etree

from twscrape.base.text import to_bytes, to_unicode

logger = logging.getLogger("twscrape.utils.sitemap")

_CDATA_OR_AMPERSAND = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(amp|apos|gt|lt|quot);|&(?!#?\w+;|\x00)", re.DOTALL)
_BY_NUMBER = {b"amp": b"&#38;", b"apos": b"&#39;", b"gt": b"&#62;", b"lt": b"&#60;", b"quot": b"&#34;"}


class Sitemap:
    """Iterates over entries, each a dict of its tags' texts, plus ``alternate`` for its links.

    ``type`` is the root's name, such as "urlset" or "sitemapindex", and "" for what is not XML.
    Entities are never expanded or fetched.
    """

    def __init__(self, xmltext: str | bytes) -> None:
        # Recovery would cut out a query's bare &, and after any damage it drops &amp; too. References by number last.
        xml = to_bytes(xmltext).removeprefix(BOM_UTF8).lstrip()
        self._xml = _CDATA_OR_AMPERSAND.sub(lambda m: m[1] or _BY_NUMBER[m[2] or b"amp"], xml)
        try:
            self.type = next((_local_name(root) for _, root in self._events("start")), "")
        except etree.XMLSyntaxError:
            self.type = ""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if not self.type:
            return
        events = self._events("end")
        for _, element in events:
            parent = element.getparent()
            if parent is not None and parent.getparent() is None:
                entry = _entry(element) if _local_name(element) in ("url", "sitemap") else {}
                element.clear()
                if "loc" in entry:
                    yield entry
        if damage := events.error_log.filter_from_fatals():
            logger.warning(
                "The sitemap is damaged at line %d, so entries may be missing: %s", damage[0].line, damage[0].message
            )

    def _events(self, kind: str) -> etree.iterparse:
        return etree.iterparse(BytesIO(self._xml), (kind,), recover=True, remove_comments=True, resolve_entities=False)


def _entry(element: etree.Element) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    for child in element.iterchildren("*"):
        name = _local_name(child)
        if name != "link":
            entry[name] = (child.text or "").strip()
        elif child.get("href"):
            entry.setdefault("alternate", []).append(child.get("href"))
    return entry


def _local_name(element: etree.Element) -> str:
    return str(element.tag).rpartition("}")[2]


def iterloc(it: Iterable[dict[str, Any]], alt: bool = False) -> Iterator[str]:
    """The entries' URLs, with those of their other languages if ``alt`` is set."""
    for entry in it:
        if entry["loc"]:
            yield entry["loc"]
        if alt:
            yield from entry.get("alternate", ())


def sitemap_urls_from_robots(robots_text: str | bytes, base_url: str | None = None) -> Iterator[str]:
    for line in to_unicode(robots_text, "utf-8-sig", "replace").splitlines():
        field, _, value = re.split(r"\s#", line)[0].partition(":")
        if field.strip().lower() == "sitemap" and value.strip():
            yield urljoin(base_url or "", value.strip())
