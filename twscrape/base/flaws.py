"""Reports what is wrong with a page or file to the crawl that is reading it, which readers have no other way to."""

import logging
from contextvars import ContextVar
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from twscrape.base.current import current_request
from twscrape.base.page import GIVEN_BEFORE, Page
from twscrape.base.protocols import Crawler
from twscrape.base.text import hide_password


class Flaw(NamedTuple):
    #: A record was left out; something was read by a guess; or the same, of a kind that a whole site tends to share.
    kind: Literal["skipped", "doubt", "encoding"]
    #: Flaws are counted by this, so it quotes nothing.
    reason: str
    url: str
    message: str


class Flaws:
    """Owns the counting of one crawl's flaws, and knows which have been logged."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._logged: set[str] = set()
        self._doubts: WeakKeyDictionary[Page, set[tuple[str, str]]] = WeakKeyDictionary()

    def add(self, flaw: Flaw, logger: logging.Logger) -> None:
        if self._is_new(flaw):
            ledger = self._crawler.ledger
            (ledger.skip_record if flaw.kind == "skipped" else ledger.doubt)(flaw.reason)
        level, message = logging.WARNING, hide_password(flaw.message)
        if flaw.kind == "encoding" and flaw.reason in self._logged:
            level = logging.DEBUG
        elif flaw.kind == "encoding":
            self._logged.add(flaw.reason)
            message += ". Further such pages are counted, and logged at level DEBUG"
        logger.log(level, "%s", message, extra={"spider": self._crawler.spider})

    def _is_new(self, flaw: Flaw) -> bool:
        """A page has each doubt once, and one that failed and runs again has had its flaws counted."""
        page = self._crawler.pages.in_hand.get(current_request.get())
        if page is None:
            return True
        if flaw.kind != "skipped":
            doubts = self._doubts.setdefault(page, set())
            if (flaw.url, flaw.reason) in doubts:
                return False
            doubts.add((flaw.url, flaw.reason))
        return page.admit(("flaw", flaw.reason)) != GIVEN_BEFORE


#: Set while the Scraper handles a page.
current_flaws: ContextVar[Flaws | None] = ContextVar("current_flaws", default=None)


def report(flaw: Flaw, logger: logging.Logger) -> None:
    """Outside a crawl it is only logged."""
    if flaws := current_flaws.get():
        flaws.add(flaw, logger)
    else:
        logger.warning("%s", hide_password(flaw.message))
