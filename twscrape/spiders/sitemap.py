"""A spider that takes its URLs from sitemaps."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from twscrape.base.settings import Settings
from twscrape.base.text import hide_password
from twscrape.http import Request, Response, XmlResponse
from twscrape.http.compression import DamagedStream, DecompressionMaxSizeExceeded, gunzip, gzip_magic_number
from twscrape.http.request import Callback
from twscrape.spiders.sitemap_parser import Sitemap, iterloc, sitemap_urls_from_robots
from twscrape.spiders.spider import Spider, as_url_list

logger = logging.getLogger("twscrape.spiders.sitemap")

Pattern = str | re.Pattern[str]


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
                self.__warn("Ignoring the URL %r in %s: %s", hide_password(url), response, error)
            else:
                yield request

    def __sitemap_targets(self, response: Response) -> Iterable[tuple[str, Callback]]:
        if response.url.endswith("/robots.txt"):
            return [(url, self._parse_sitemap) for url in sitemap_urls_from_robots(response.body)]
        sitemap = Sitemap(self._get_sitemap_body(response) or b"")
        if sitemap.type == "urlset":
            return self._get_urls_and_callbacks_from_urlset(self.sitemap_filter(sitemap))
        if sitemap.type == "sitemapindex":
            urls = self._get_urls_from_sitemapindex(self.sitemap_filter(sitemap))
            return ((url, self._parse_sitemap) for url in urls)
        self.__warn("Ignoring invalid sitemap: %(response)s", {"response": response})
        return ()

    def _get_urls_from_sitemapindex(self, it: Iterable[dict[str, Any]]) -> Iterator[str]:
        urls = iterloc(it, self.sitemap_alternate_links)
        return (url for url in urls if any(pattern.search(url) for pattern in self._follow))

    def _get_urls_and_callbacks_from_urlset(self, it: Iterable[dict[str, Any]]) -> Iterator[tuple[str, Callback]]:
        for url in iterloc(it, self.sitemap_alternate_links):
            callback = next((callback for pattern, callback in self._cbs if pattern.search(url)), None)
            if callback:
                yield url, callback

    def _get_sitemap_body(self, response: Response) -> bytes | None:
        """The XML in a response, or None if it is not a sitemap."""
        if gzip_magic_number(response):
            return self.__unzipped(response)
        is_xml = isinstance(response, XmlResponse) or response.url.endswith((".xml", ".xml.gz"))
        return response.body if is_xml else None

    def __unzipped(self, response: Response) -> bytes | None:
        try:
            body = gunzip(response.body, max_size=self.__size_limit(response, "download_maxsize"))
        except (DamagedStream, DecompressionMaxSizeExceeded) as error:
            self.__warn("Could not decompress all of the sitemap %s: %s", response, error)
            return error.partial if isinstance(error, DamagedStream) else None
        warning_size = self.__size_limit(response, "download_warnsize")
        if len(response.body) < warning_size <= len(body):
            message = "%s body size after decompression (%d B) is larger than the download warning size (%d B)."
            self.__warn(message, response, len(body), warning_size)
        return body

    def __size_limit(self, response: Response, name: str) -> int:
        """The request's meta decides, then the spider's attribute, then the setting."""
        settings = self.settings if hasattr(self, "settings") else Settings()
        meta = response.request.meta if response.request else {}
        return int(meta.get(name, getattr(self, name, settings.getint(name.upper()))))

    def __warn(self, message: str, *args: object) -> None:
        logger.warning(message, *args, extra={"spider": self})


def regex(x: Pattern) -> re.Pattern[str]:
    return re.compile(x) if isinstance(x, str) else x
