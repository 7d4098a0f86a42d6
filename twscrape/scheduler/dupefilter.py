"""Remembers which requests were already scheduled."""

import logging
from pathlib import Path
from typing import TextIO

from typing_extensions import Self

from twscrape.base.legacy import call_with_accepted, construct, replacement_of
from twscrape.base.logformatter import referer_str
from twscrape.base.protocols import Crawler, Fingerprinter, Spider
from twscrape.base.settings import BaseSettings
from twscrape.http import Request
from twscrape.http.fingerprint import RequestFingerprinter


class BaseDupeFilter:
    """Lets every request through."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls.from_settings(crawler.settings)

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        return cls()

    def request_seen(self, request: Request) -> bool:
        return False

    def open(self) -> object:
        """May return a Deferred."""

    def close(self, reason: str) -> object:
        """May return a Deferred."""

    def log(self, request: Request, spider: Spider) -> None:
        spider.crawler.stats.inc_value("dupefilter/filtered")


class RFPDupeFilter(BaseDupeFilter):
    """Filters by request fingerprint. Outside a job, a file in the folder ``path`` keeps them between runs."""

    # Class-level, for old subclasses whose constructors do not call this one.
    debug = False
    logdupes = True
    file: TextIO | None = None
    _seen_file: Path | None = None
    _as_text: set[str] | None = None
    # Until someone asks for the text, this holds the very bytes that the waiting requests hold.
    _as_bytes: set[bytes] | None = None
    is_in_job = False  # A job stores the fingerprints itself, in step with its requests.
    logger = logging.getLogger("twscrape.dupefilters")
    fingerprinter: Fingerprinter = RequestFingerprinter()

    def __init__(
        self, path: str | None = None, debug: bool = False, *, fingerprinter: Fingerprinter | None = None
    ) -> None:
        self.debug = debug
        self._seen_file = Path(path, "requests.seen") if path else None
        if fingerprinter is not None:
            self.fingerprinter = fingerprinter

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        dupefilter = call_with_accepted(
            cls.from_settings, crawler.settings, fingerprinter=crawler.request_fingerprinter
        )
        vars(dupefilter).setdefault("fingerprinter", crawler.request_fingerprinter)
        return dupefilter

    @classmethod
    def from_settings(cls, settings: BaseSettings, *, fingerprinter: Fingerprinter | None = None) -> Self:
        return construct(cls, settings["JOBDIR"], settings.getbool("DUPEFILTER_DEBUG"), fingerprinter=fingerprinter)

    @property
    def fingerprints(self) -> set[str]:
        if self._as_text is None:
            file = self._seen_file
            stored = file.read_text("utf-8").splitlines() if file and file.exists() else []
            self._as_text, self._as_bytes = {*stored, *map(bytes.hex, self._as_bytes or ())}, None
        return self._as_text

    @fingerprints.setter
    def fingerprints(self, fingerprints: set[str]) -> None:
        self._as_text, self._as_bytes = fingerprints, None

    def open(self) -> object:
        if self._seen_file and not self.is_in_job:
            self.file = self._seen_file.open("a", encoding="utf-8")
        elif self._as_text is None and self._as_bytes is None and not self.is_in_job and self._is_stock():
            self._as_bytes = set()
        return super().open()

    def _is_stock(self) -> bool:
        is_ours = type(self) is RFPDupeFilter and type(self.fingerprinter) is RequestFingerprinter
        return is_ours and replacement_of(self, "request_fingerprint", _ORIGINALS) is None

    def close(self, reason: str) -> None:
        if self.file:
            self.file.close()

    def request_seen(self, request: Request) -> bool:
        if (digests := self._as_bytes) is not None:
            digest = self.fingerprinter.fingerprint(request)
            if digest in digests:
                return True
            digests.add(digest)
            return False
        seen = self.fingerprints
        fingerprint = self.request_fingerprint(request)
        if fingerprint in seen:
            return True
        seen.add(fingerprint)
        if self.file and not self.is_in_job:
            self.file.write(f"{fingerprint}\n")
        return False

    def request_fingerprint(self, request: Request) -> str:
        return self.fingerprinter.fingerprint(request).hex()

    def log(self, request: Request, spider: Spider) -> None:
        super().log(request, spider)
        if self.debug:
            message = "Filtered duplicate request: %(request)s (referer: %(referer)s)"
            self.logger.debug(message, {"request": request, "referer": referer_str(request)}, extra={"spider": spider})
        elif self.logdupes:
            self.logdupes = False
            message = (
                "Filtered duplicate request: %(request)s - no more duplicates will be shown"
                " (see DUPEFILTER_DEBUG to show all duplicates)"
            )
            self.logger.debug(message, {"request": request}, extra={"spider": spider})


_ORIGINALS = dict(vars(RFPDupeFilter))
