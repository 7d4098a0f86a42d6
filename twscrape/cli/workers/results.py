"""One result from the ``--stats-json`` files of all workers."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from twscrape.base.ledger import Ledger
from twscrape.engine import CrawlResult

_LARGEST_COUNTS = ("max", "memusage/", "elapsed_time")
# Any other reason speaks for the whole crawl, and a crawl that one worker left early may still have been finished.
PLAIN_REASONS = {"finished": 1, "shutdown": 2}


def combined_result(files: list[Path], store_names: dict[str, str]) -> CrawlResult:
    """``store_names`` gives the feed that each part's store belongs to."""
    reports = [report for path in files if path.exists() and (report := _read(path)).get("ledger")]
    ledger = _combined_ledger([report["ledger"] for report in reports], store_names) if reports else Ledger()
    reason = min((report["reason"] for report in reports), key=lambda r: PLAIN_REASONS.get(r, 0), default="shutdown")
    stats = _combined_stats([report["stats"] for report in reports]) | {"finish_reason": reason} | ledger.as_stats()
    return CrawlResult(reason, stats, ledger)


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except ValueError:  # Its worker was killed while writing it.
        return {}


def _combined_ledger(ledgers: list[dict[str, Any]], store_names: dict[str, str]) -> Ledger:
    """Each worker ends with the shared ledger as it stood then, so the last to leave has it all."""
    last = max(ledgers, key=lambda each: (each["received"], each["spider_errors"]))
    ledger = Ledger()
    for name in ("received", "scraped", "dropped", "errored", "in_flight", "spider_errors"):
        setattr(ledger, name, last[name])
    ledger.drops, ledger.errors = _reasons(last["drops"]), _reasons(last["errors"])
    for name, figures in last["stores"].items():
        store = ledger.store(store_names.get(name, name))
        for figure in ("offered", "stored", "rejected", "saved", "buffered"):
            setattr(store, figure, getattr(store, figure) + figures[figure])
    for each in ledgers:
        ledger.failures += [failure for failure in each["failures"] if failure not in ledger.failures]
        for name, figures in each["stores"].items():
            notes = ledger.store(store_names.get(name, name)).notes
            notes += [note for note in figures["notes"] if note not in notes]
    return ledger


def _reasons(nested: dict[str, dict[str, int]]) -> Counter[tuple[str, str]]:
    return Counter({(name, reason): count for name, reasons in nested.items() for reason, count in reasons.items()})


def _combined_stats(all_stats: list[dict[str, Any]]) -> dict[str, Any]:
    stats: dict[str, Any] = {}
    for key, value in (pair for each in all_stats for pair in each.items() if not pair[0].startswith("ledger/")):
        if isinstance(value, (int, float)) and isinstance(stats.get(key), (int, float)):
            is_largest = any(word in key for word in _LARGEST_COUNTS) and not key.endswith("max_reached")
            stats[key] = max(stats[key], value) if is_largest else stats[key] + value
        else:
            stats.setdefault(key, value)
    return stats
