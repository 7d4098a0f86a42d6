"""Remembers which requests were already scheduled."""

import inspect
import logging
from functools import cached_property
from pathlib import Path
from typing import Any

from twscrape.base.hooks import accepted_names
from twscrape.base.logformatter import referer_str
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
    """Filters by request fingerprint. Outside a job, a file in the folder ``path`` keeps them between runs."""

    # Class-level, for old subclasses whose constructors do not call this one.
    debug = False
    logdupes = True
    file: Any = None
    _seen_file: Path | None = None
    _is_in_job = False  # A job stores the fingerprints itself, in step with its requests.
    logger = logging.getLogger("twscrape.dupefilters")
    fingerprinter: Any = RequestFingerprinter()

    def __init__(self, path: str | None = None, debug: bool = False, *, fingerprinter: Any = None) -> None:
        self.debug = debug
        self._seen_file = Path(path, "requests.seen") if path else None
        if fingerprinter is not None:
            self.fingerprinter = fingerprinter

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Any:
        offered = dict.fromkeys(accepted_names(cls.from_settings, ["fingerprinter"]), crawler.request_fingerprinter)
        dupefilter = cls.from_settings(crawler.settings, **offered)
        vars(dupefilter).setdefault("fingerprinter", crawler.request_fingerprinter)
        return dupefilter

    @classmethod
    def from_settings(cls, settings: Any, *, fingerprinter: Any = None) -> Any:
        offered = [settings["JOBDIR"], settings.getbool("DUPEFILTER_DEBUG")]
        parameters = list(inspect.signature(cls).parameters.values())
        takes_all = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
        positional = [parameter for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
        named = {parameter.name: fingerprinter for parameter in parameters if parameter.name == "fingerprinter"}
        return cls(*offered[: None if takes_all else sum(each.name not in named for each in positional)], **named)

    @cached_property
    def fingerprints(self) -> set[str]:
        file = self._seen_file
        return set(file.read_text("utf-8").splitlines() if file and file.exists() else ())

    def open(self) -> Any:
        if self._seen_file and not self._is_in_job:
            self.file = self._seen_file.open("a", encoding="utf-8")

    def close(self, reason: str) -> Any:
        if self.file:
            self.file.close()

    def request_seen(self, request: Request) -> bool:
        seen = self.fingerprints
        fingerprint = self.request_fingerprint(request)
        if fingerprint in seen:
            return True
        seen.add(fingerprint)
        if self.file and not self._is_in_job:
            self.file.write(f"{fingerprint}\n")
        return False

    def request_fingerprint(self, request: Request) -> str:
        return self.fingerprinter.fingerprint(request).hex()  # type: ignore[no-any-return]

    def log(self, request: Request, spider: Any) -> None:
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
