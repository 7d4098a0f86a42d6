"""A feed or sitemap on its way from bytes to text: unzipped, decoded, and with a URL for its messages."""

import logging
import re

from w3lib.encoding import read_bom, resolve_encoding, to_unicode

from twscrape.base.flaws import Flaw, report
from twscrape.base.settings import Settings
from twscrape.base.text import hide_password
from twscrape.http import Response, TextResponse
from twscrape.http.compression import DamagedStream, DecompressionMaxSizeExceeded, gunzip, gzip_magic_number
from twscrape.http.encoding import decoding_flaw, guess_encoding, guess_flaw
from twscrape.http.text import stated_encoding

# One that says UTF-16 or UTF-32, and can be read as ASCII, is false.
_XML_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["'](?!utf-?(?:16|32)|ucs|unicode)([\w.:-]+)""", re.I)
_ARCHIVES = {b"PK\x03\x04": "a zip archive or an Excel workbook", b"\xd0\xcf\x11\xe0": "an Excel workbook"}


class Source:
    """Unlike a page, such a file is not searched for a ``<meta>``: that would be the text of some record."""

    def __init__(self, content: str | bytes, url: str, logger: logging.Logger, encoding: str | None = None) -> None:
        self.url = url
        self._content = content
        self._logger = logger
        self._encoding = encoding

    @classmethod
    def of_feed(
        cls, feed: "Feed", logger: logging.Logger, encoding: str | None = None, spider: object = None
    ) -> "Source":
        """``encoding`` gives way only to a byte order mark, and to the one that a text response states."""
        if isinstance(feed, Source):
            return feed
        if isinstance(feed, (str, bytes)):
            return cls(feed, "the feed", logger, encoding)
        if not isinstance(feed, Response):
            raise TypeError(f"Object {feed!r} must be Response, str or bytes, not {type(feed).__name__}")
        stated = stated_encoding(feed)
        encoding = (stated or encoding) if isinstance(feed, TextResponse) else (encoding or stated)
        return cls(_feed_body(feed, spider), feed.url, logger, encoding)

    def text(self) -> str:
        if isinstance(self._content, str):
            return self._content.removeprefix("\ufeff")
        marked, bom = read_bom(self._content)
        body = self._content[len(bom or b"") :]
        encoding = marked or self._encoding or _xml_encoding(body)
        if not marked and encoding != "utf-8" and _is_utf8_as_declared(body):
            message = f"it is read as {encoding}, which came with the response, though it declares UTF-8 and is that"
            self.doubt("two encodings", 1, message + '. Use response.replace(encoding="utf-8") in adapt_response()')
        if encoding is None:
            encoding = guess_encoding(body)
            self._report(guess_flaw(encoding, self.url))
        text = to_unicode(body, encoding)
        if "\ufffd" in text:
            self._report(decoding_flaw(body, encoding, self.url))
        return text.lstrip("\ufeff")  # A file that was saved twice may have two.

    def skip(self, reason: str, line: int | None, message: str) -> None:
        self._report(Flaw("skipped", reason, self.url, f"{self.place(line)}: {message}"))

    def doubt(self, reason: str, line: int | None, message: str) -> None:
        self._report(Flaw("doubt", reason, self.url, f"{self.place(line)}: {message}"))

    def place(self, line: int | None) -> str:
        return hide_password(self.url) + (f", line {line}" if line else "")

    def _report(self, flaw: Flaw | None) -> None:
        if flaw is not None:
            report(flaw, self._logger)


Feed = Response | str | bytes | Source


def size_limit(name: str, response: Response, spider: object) -> int:
    """The request's meta decides, then the spider's attribute, then the setting."""
    settings = getattr(spider, "settings", None) or Settings()
    meta = response.request.meta if response.request else {}
    return int(meta.get(name, getattr(spider, name, settings.getint(name.upper()))))


def _feed_body(response: Response, spider: object) -> bytes:
    body, url = response.body, hide_password(response.url)
    if gzip_magic_number(response):
        try:
            body = gunzip(body, max_size=size_limit("download_maxsize", response, spider))
        except (DamagedStream, DecompressionMaxSizeExceeded) as error:
            raise ValueError(f"Cannot decompress the feed {url}: {error}") from None
    if archive := _ARCHIVES.get(body[:4]):
        raise ValueError(f"The feed {url} is {archive}. Unpack or convert it in adapt_response()")
    return body


def _xml_encoding(body: bytes) -> str | None:
    declared = _XML_ENCODING.match(body)
    return resolve_encoding(declared[1].decode()) if declared else None


def _is_utf8_as_declared(body: bytes) -> bool:
    return _xml_encoding(body) == "utf-8" and not body.isascii() and decoding_flaw(body, "utf-8", "") is None
