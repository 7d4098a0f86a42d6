"""One result from the ``--stats-json`` files of all workers."""

import json
from pathlib import Path
from typing import Any

from twscrape.base.ledger import Ledger
from twscrape.engine import CrawlResult

_LARGEST_COUNTS = ("max", "memusage/", "elapsed_time", "changes/")
# Any other reason speaks for the whole crawl, and a crawl that one worker left early may still have been finished.
PLAIN_REASONS = {"finished": 1, "shutdown": 2}


def combined_result(files: list[Path], store_names: dict[str, str], whole: Ledger) -> CrawlResult:
    """``store_names`` gives the feed that each part's store belongs to, and ``whole`` is the job's ledger."""
    reports = [report for path in files if path.exists() and (report := _read(path)).get("ledger")]
    ledger = Ledger()
    for report in reports:
        stores = {store_names.get(name, name): figures for name, figures in report["ledger"]["stores"].items()}
        ledger.add(Ledger.from_dict(report["ledger"] | {"stores": stores}))
    # Each worker has reported the job's figures as they stood when it left.
    ledger.restate(whole)
    ledger.audit()
    reason = min((report["reason"] for report in reports), key=lambda r: PLAIN_REASONS.get(r, 0), default="shutdown")
    stats = _combined_stats([report["stats"] for report in reports]) | {"finish_reason": reason} | ledger.as_stats()
    return CrawlResult(reason, stats, ledger)


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except ValueError:  # Its worker was killed while writing it.
        return {}


def _combined_stats(all_stats: list[dict[str, Any]]) -> dict[str, Any]:
    stats: dict[str, Any] = {}
    for key, value in (pair for each in all_stats for pair in each.items() if not pair[0].startswith("ledger/")):
        if isinstance(value, (int, float)) and isinstance(stats.get(key), (int, float)):
            is_largest = any(word in key for word in _LARGEST_COUNTS) and not key.endswith("max_reached")
            stats[key] = max(stats[key], value) if is_largest else stats[key] + value
        else:
            stats.setdefault(key, value)
    return stats
