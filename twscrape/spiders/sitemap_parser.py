"""Reads sitemaps in each form that the protocol allows, and the sitemap lines of robots.txt."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from lxml import etree

from twscrape.base.text import to_unicode
from twscrape.http.urls import join_url
from twscrape.spiders.source import Source
from twscrape.spiders.xml_input import XmlInput, local_name

logger = logging.getLogger("twscrape.utils.sitemap")

Entry = dict[str, Any]

#: The types whose entries are pages.
PAGE_LISTS = ("urlset", "rss", "RDF", "feed", "text")

_MARKUP = re.compile(r"\s*<")
_URL_LINE = re.compile(r"https?://\S.*", re.I)
_BETWEEN_URLS = re.compile(r"[,;]?\s(?=https?://)", re.I)
_LINE_END = re.compile(r"\r\n|\r|\n")
_LEADING_HOST = re.compile(r"(?:www\.)?([\w.-]+)(?::\d+)?(?:[/?#]|$)", re.I)
_FEED_ENTRIES = {"rss": "item", "RDF": "item", "feed": "entry"}


class Sitemap:
    """Iterates over entries, each a dict of its tags' texts, plus ``alternate`` for its links.

    ``type`` is the root's name, such as "urlset" or "rss"; "text" for a list of URLs; and "" for anything else.
    Every entry has a ``loc``, and that of a feed has its date as ``lastmod``.
    """

    def __init__(self, xmltext: str | bytes, url: str = "the sitemap") -> None:
        # The protocol says UTF-8, so a charset that the server adds to every file is not asked for.
        self._source = Source(xmltext, url, logger)
        self._url = url
        text = self._source.text()
        self._lines = [] if _MARKUP.match(text) else [line.strip() for line in _LINE_END.split(text)]
        self._xml = XmlInput(self._source, "" if self._lines else text, is_forgiving=True)
        self.type = "text" if any(map(_URL_LINE.fullmatch, self._lines)) else ""
        with suppress(etree.XMLSyntaxError):
            self.type = self.type or next((local_name(root) for _, root in self._xml.events(["start"])), "")

    def __iter__(self) -> Iterator[Entry]:
        if self.type:
            yield from self._listed() if self._lines else self._marked_up()

    def _listed(self) -> Iterator[Entry]:
        for number, line in enumerate(self._lines, 1):
            if _URL_LINE.fullmatch(line):
                yield from ({"loc": url.strip()} for url in _BETWEEN_URLS.split(line))
            elif line and not line.startswith("#"):
                self._source.skip("a bad URL", number, f"ignoring {line!r:.200}, which is not a whole URL")

    def _marked_up(self) -> Iterator[Entry]:
        events = self._xml.events(["end"], keep_comments=False)
        for _, element in events:
            if self._is_entry(element):
                entry = _feed_entry(element) if self.type in _FEED_ENTRIES else self._entry(element)
                if entry.get("loc") or ("loc" in entry and "alternate" in entry):
                    yield self._with_schemes(entry)
                else:
                    message = f"ignoring <{local_name(element)}>, which gives no URL"
                    self._source.skip("an entry with no URL", element.sourceline, message)
                element.clear()
        self._xml.report_damage(events, "sitemap")

    def _with_schemes(self, entry: Entry) -> Entry:
        entry["loc"] = with_scheme(entry["loc"], self._url)
        if isinstance(entry.get("alternate"), list):
            entry["alternate"] = [with_scheme(url, self._url) for url in entry["alternate"]]
        return entry

    def _is_entry(self, element: etree.Element) -> bool:
        parent = element.getparent()
        if parent is None:
            return False
        if self.type in _FEED_ENTRIES:
            is_at_the_top = parent.getparent() is None or local_name(parent) == "channel"
            return is_at_the_top and local_name(element) == _FEED_ENTRIES[self.type]
        if parent.getparent() is None:
            return local_name(element).lower() in ("url", "sitemap", "loc") or _has_loc(element)
        # One that was left open holds all those after it.
        return local_name(element) in ("url", "sitemap") and _has_loc(element)

    def _entry(self, element: etree.Element) -> Entry:
        entry: Entry = {}
        for child in element.iterchildren("*"):
            name, text = local_name(child), (child.text or "").strip()
            if name == "link":
                if child.get("href"):
                    entry.setdefault("alternate", []).append(child.get("href"))
            elif name not in entry or child.prefix == element.prefix:  # An image's loc is not the page's.
                if name == "loc" and entry.get(name, text) != text:
                    message = f"ignoring {entry[name]!r:.200}, because its entry has another <loc>"
                    self._source.skip("an entry with two URLs", child.sourceline, message)
                entry[name] = text
        return entry


def with_scheme(url: str, listed_at: str) -> str:
    """A URL that starts with the host of the file that lists it has lost its scheme, and is no relative path."""
    if not (leading := _LEADING_HOST.match(url)):
        return url
    home = urlsplit(listed_at)
    return f"{home.scheme}://{url}" if leading[1].lower() == (home.hostname or "").removeprefix("www.") else url


def _has_loc(element: etree.Element) -> bool:
    return element.find("{*}loc") is not None


def _feed_entry(element: etree.Element) -> Entry:
    """An item of RSS, or an entry of Atom."""
    entry: Entry = {local_name(child): (child.text or "").strip() for child in element.iterchildren("*", reversed=True)}
    links = [link for link in element.iterchildren("{*}link") if link.get("rel", "alternate") == "alternate"]
    urls = [(link.text or "").strip() or _href(link) for link in links]
    guid = element.find("guid")
    if guid is not None and guid.get("isPermaLink") != "false" and _URL_LINE.fullmatch(entry["guid"]):
        urls.append(entry["guid"])
    entry["loc"] = next(filter(None, urls), "")
    if others := [_href(link) for link in links if link.get("hreflang") and _href(link) != entry["loc"]]:
        entry["alternate"] = others
    if (
        date := entry.get("updated")
        or entry.get("modified")
        or entry.get("date")
        or _iso_date(entry.get("pubDate", ""))
    ):
        entry["lastmod"] = date
    return entry


def _href(link: etree.Element) -> str:
    href: str = link.get("href", "").strip()
    with suppress(ValueError):
        return join_url(link.base or "", href) if href else ""
    return href


def _iso_date(date: str) -> str:
    with suppress(ValueError):
        return parsedate_to_datetime(date).isoformat()
    return date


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
            yield join_url(base_url, value.strip()) if base_url else value.strip()
