"""A spider that takes its URLs from sitemaps."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from twscrape.base.flaws import Flaw, report
from twscrape.http import Request, Response, XmlResponse
from twscrape.http.compression import DamagedStream, DecompressionMaxSizeExceeded, gunzip, gzip_magic_number
from twscrape.http.request import Callback
from twscrape.spiders.sitemap_parser import PAGE_LISTS, Sitemap, iterloc, sitemap_urls_from_robots, with_scheme
from twscrape.spiders.source import Source, size_limit
from twscrape.spiders.spider import Spider, as_url_list

logger = logging.getLogger("twscrape.spiders.sitemap")

Pattern = str | re.Pattern[str]

_SIGN_OF_SITEMAP = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex|rss|RDF|feed)[\s/>]|\A[^<]*?https?://", re.I)


class SitemapSpider(Spider):
    """``sitemap_urls`` may name sitemaps, sitemap indexes and robots.txt files, gzipped or not."""

    sitemap_urls: Sequence[str] = ()
    sitemap_rules: Sequence[tuple[Pattern, str | Callback]] = [("", "parse")]
    sitemap_follow: Sequence[Pattern] = [""]
    sitemap_alternate_links = False

    def __init__(self, *a: Any, **kw: Any) -> None:
        super().__init__(*a, **kw)
        self._cbs = [
            (regex(pattern), getattr(self, callback) if isinstance(callback, str) else callback)
            for pattern, callback in self.sitemap_rules
        ]
        self._follow = [regex(pattern) for pattern in self.sitemap_follow]

    start = Spider.start

    def start_requests(self) -> Iterable[object]:
        return self._default_start_requests()

    def sitemap_filter(self, entries: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
        """Override to choose among the entries, for instance by ``lastmod``."""
        return entries

    def _default_start_requests(self) -> Iterator[Request]:
        for url in as_url_list(self.sitemap_urls):
            yield Request(url, self._parse_sitemap)

    def _parse_sitemap(self, response: Response) -> Iterator[Request]:
        for url, callback in self.__sitemap_targets(response):
            try:
                request = Request(response.urljoin(url), callback)
            except ValueError as error:
                _skip("a bad URL", response, f"Ignoring the URL {url!r} in {response}: {error}")
            else:
                yield request

    def __sitemap_targets(self, response: Response) -> Iterable[tuple[str, Callback]]:
        if response.url.partition("?")[0].endswith("/robots.txt"):
            return self.__named_in_robots(response)
        body = self._get_sitemap_body(response)
        sitemap = Sitemap(body or b"", response.url)
        if sitemap.type in PAGE_LISTS:
            return self._get_urls_and_callbacks_from_urlset(self.sitemap_filter(sitemap))
        if sitemap.type == "sitemapindex":
            urls = self._get_urls_from_sitemapindex(self.sitemap_filter(sitemap))
            return ((url, self._parse_sitemap) for url in urls)
        if not sitemap.type and any(sitemap_urls_from_robots(response.body)):  # It was redirected to another name.
            return self.__named_in_robots(response)
        cause = f"its root is <{sitemap.type}>" if sitemap.type else "it has no sitemap's XML, and no list of URLs"
        _skip("a file that is no sitemap", response, f"Ignoring invalid sitemap: {response}: {cause}")
        return ()

    def __named_in_robots(self, response: Response) -> list[tuple[str, Callback]]:
        source = Source(response.body, response.url, logger)
        urls = list(sitemap_urls_from_robots(source.text()))
        if not urls:
            source.doubt("no records", None, "no line names a sitemap")
        return [(with_scheme(url, response.url), self._parse_sitemap) for url in urls]

    def _get_urls_from_sitemapindex(self, it: Iterable[dict[str, Any]]) -> Iterator[str]:
        urls = iterloc(it, self.sitemap_alternate_links)
        return (url for url in urls if any(pattern.search(url) for pattern in self._follow))

    def _get_urls_and_callbacks_from_urlset(self, it: Iterable[dict[str, Any]]) -> Iterator[tuple[str, Callback]]:
        for url in iterloc(it, self.sitemap_alternate_links):
            callback = next((callback for pattern, callback in self._cbs if pattern.search(url)), None)
            if callback:
                yield url, callback

    def _get_sitemap_body(self, response: Response) -> bytes | None:
        """The sitemap in a response, whatever its type or name, or None if there is no sign of one."""
        if gzip_magic_number(response):
            return self.__unzipped(response)
        is_xml = isinstance(response, XmlResponse) or response.url.endswith((".xml", ".xml.gz"))
        # Without its zeros, UTF-16 reads as ASCII.
        return response.body if is_xml or _SIGN_OF_SITEMAP.search(response.body.replace(b"\0", b"")) else None

    def __unzipped(self, response: Response) -> bytes | None:
        try:
            body = gunzip(response.body, max_size=size_limit("download_maxsize", response, self))
        except (DamagedStream, DecompressionMaxSizeExceeded) as error:
            _skip(
                "gzip that is damaged or too large",
                response,
                f"Could not decompress all of the sitemap {response}: {error}",
            )
            return _without_cut_url(error.partial) if isinstance(error, DamagedStream) else None
        warning_size = size_limit("download_warnsize", response, self)
        if len(response.body) < warning_size <= len(body):
            message = "%s body size after decompression (%d B) is larger than the download warning size (%d B)."
            logger.warning(message, response, len(body), warning_size, extra={"spider": self})
        return body


def _without_cut_url(partial: bytes) -> bytes:
    return partial[: max(partial.rfind(b"\n"), partial.rfind(b">")) + 1]


def _skip(reason: str, response: Response, message: str) -> None:
    report(Flaw("skipped", reason, response.url, message), logger)


def regex(x: Pattern) -> re.Pattern[str]:
    return re.compile(x) if isinstance(x, str) else x
