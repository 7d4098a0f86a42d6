"""Remembers which requests were already scheduled."""

import inspect
import logging
from functools import cached_property
from typing import Any

from twscrape.base.logformatter import referer_of
from twscrape.base.protocols import Crawler
from twscrape.http import Request
from twscrape.http.fingerprint import RequestFingerprinter


class BaseDupeFilter:
    """Lets every request through."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Any:
        return cls.from_settings(crawler.settings)

    @classmethod
    def from_settings(cls, settings: Any) -> Any:
        return cls()

    def request_seen(self, request: Request) -> bool:
        return False

    def open(self) -> Any:
        """May return a Deferred."""

    def close(self, reason: str) -> Any:
        """May return a Deferred."""

    def log(self, request: Request, spider: Any) -> None:
        spider.crawler.stats.inc_value("dupefilter/filtered")


class RFPDupeFilter(BaseDupeFilter):
    """Filters by request fingerprint. ``path`` is accepted for subclasses; a job's journal does the storing."""

    # Class-level, for old subclasses whose constructors do not call this one.
    debug = False
    logdupes = True
    file = None
    logger = logging.getLogger("twscrape.dupefilters")
    fingerprinter: Any = RequestFingerprinter()

    def __init__(self, path: str | None = None, debug: bool = False, *, fingerprinter: Any = None) -> None:
        self.debug = debug
        if fingerprinter is not None:
            self.fingerprinter = fingerprinter

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Any:
        dupefilter = cls.from_settings(crawler.settings)
        vars(dupefilter).setdefault("fingerprinter", crawler.request_fingerprinter)
        return dupefilter

    @classmethod
    def from_settings(cls, settings: Any) -> Any:
        offered = {"path": settings["JOBDIR"], "debug": settings.getbool("DUPEFILTER_DEBUG")}
        parameters = list(inspect.signature(cls).parameters.values())
        takes_all = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
        positional = [parameter for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
        return cls(*list(offered.values())[: None if takes_all else len(positional)])

    @cached_property
    def fingerprints(self) -> set[str]:
        return set()

    def request_seen(self, request: Request) -> bool:
        seen = self.fingerprints
        fingerprint = self.request_fingerprint(request)
        if fingerprint in seen:
            return True
        seen.add(fingerprint)
        return False

    def request_fingerprint(self, request: Request) -> str:
        return self.fingerprinter.fingerprint(request).hex()  # type: ignore[no-any-return]

    def log(self, request: Request, spider: Any) -> None:
        super().log(request, spider)
        if self.debug:
            message = "Filtered duplicate request: %(request)s (referer: %(referer)s)"
            self.logger.debug(message, {"request": request, "referer": referer_of(request)}, extra={"spider": spider})
        elif self.logdupes:
            self.logdupes = False
            message = (
                "Filtered duplicate request: %(request)s - no more duplicates will be shown"
                " (see DUPEFILTER_DEBUG to show all duplicates)"
            )
            self.logger.debug(message, {"request": request}, extra={"spider": spider})
