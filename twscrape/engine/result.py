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
        """1 if anything was lost or failed to close, or if every page failed.

        ``strict`` adds a failed page that no errback took, errors in the user's code, skipped records, and no items.
        """
        ledger = self.ledger
        has_errors = ledger.errored or ledger.spider_errors or ledger.receiver_errors or ledger.requests.unhandled
        is_sound = ledger.is_whole and not ledger.requests.have_all_failed
        return 0 if is_sound and not (strict and (has_errors or ledger.skipped_records or not ledger.scraped)) else 1

    def strict_complaint(self) -> str:
        """Ends "there were ...", for a crawl that fails only if it is judged strictly."""
        ledger = self.ledger
        if not ledger.scraped:
            return "no items"
        if ledger.errored or ledger.spider_errors or ledger.receiver_errors:
            return "errors"
        return "failed pages" if ledger.requests.unhandled else "skipped records"


@dataclass(frozen=True, repr=False)
class RunResult(CrawlResult):
    items: list[Any]

    def __repr__(self) -> str:
        """A notebook prints a cell's last value, and the stats alone would fill its screen."""
        return f"<RunResult: {self.reason}, status {self.exit_status()}, {self.ledger.scraped:,} items>"
