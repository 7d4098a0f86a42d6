"""How a crawl ended."""

from dataclasses import dataclass
from typing import Any

from twscrape.base.ledger import Ledger


@dataclass(frozen=True)
class CrawlResult:
    reason: str
    stats: dict[str, Any]
    ledger: Ledger

    def exit_status(self, strict: bool = False) -> int:
        """1 if anything was lost or failed to close. ``strict`` adds errors in the user's code, and no items."""
        ledger = self.ledger
        is_clean = ledger.scraped > 0 and not ledger.errored and not ledger.spider_errors
        return 0 if ledger.is_whole and (is_clean or not strict) else 1
