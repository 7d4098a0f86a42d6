"""Accounts for every item: what became of it in the pipelines, and then in each store."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from twscrape.base.text import hide_password

# Messages often quote the item, which would make every reason unique.
_MAX_REASONS = 200
_MAX_REASON_LENGTH = 80
_QUOTED_DETAIL = re.compile(r"(?::\s|[\n{<\[(]|https?://).*", re.DOTALL)

Reasons = Counter[tuple[str, str]]


@dataclass
class StoreLedger:
    """``offered = stored + rejected + saved + buffered``; a row is stored once it is committed."""

    offered: int = 0
    stored: int = 0
    rejected: int = 0
    saved: int = 0
    buffered: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return self.stored == self.offered

    def __str__(self) -> str:
        return (
            f"{self.offered:,} offered = {self.stored:,} stored + {self.rejected:,} rejected"
            f" + {self.saved:,} saved for replay + {self.buffered:,} buffered"
        )


class Ledger:
    """``received = scraped + dropped + errored + in_flight``, each counted on its own."""

    def __init__(self) -> None:
        self.received = 0
        self.scraped = 0
        self.dropped = 0
        self.errored = 0
        self.in_flight = 0
        self.drops: Reasons = Counter()
        self.errors: Reasons = Counter()
        self.stores: dict[str, StoreLedger] = {}
        self.spider_errors = 0
        self.requests_left = 0
        self.failures: list[str] = []
        # A job listens here, to learn which of its requests each count belongs to.
        self.witness: Callable[..., None] = _ignore

    def store(self, name: str) -> StoreLedger:
        return self.stores.setdefault(name, StoreLedger())

    def fail(self, message: str) -> None:
        """Records something that makes the whole crawl a failure."""
        self.failures.append(hide_password(message))

    def count_drop(self, pipeline: str, exception: BaseException) -> None:
        self.dropped += 1
        reason = getattr(exception, "reason", None) or _gist(exception) or "no reason given"
        self.witness("dropped", *_count(self.drops, pipeline, reason))

    def count_error(self, pipeline: str, exception: BaseException) -> None:
        self.errored += 1
        reason = f"{type(exception).__name__}: {_gist(exception)}".rstrip(": ")
        self.witness("errored", *_count(self.errors, pipeline, reason))

    @property
    def is_whole(self) -> bool:
        """Whether nothing failed and every store holds all that it was given."""
        return not self.failures and all(store.is_whole for store in self.stores.values())

    def lines(self, top: int = 5) -> list[str]:
        lines = [
            f"Items: {self.received:,} received = {self.scraped:,} scraped + {self.dropped:,} dropped"
            f" + {self.errored:,} errored + {self.in_flight:,} in flight"
        ]
        for verb, reasons in (("dropped", self.drops), ("errored", self.errors)):
            lines += [f"  {count:,} {verb} in {name}: {reason}" for (name, reason), count in reasons.most_common(top)]
        for name, store in self.stores.items():
            lines += [f"{name}: {store}", *(f"  {note}" for note in store.notes)]
        if self.spider_errors:
            lines.append(f"Errors in the spider: {self.spider_errors:,}")
        if self.requests_left:
            lines.append(f"Requests left in the scheduler: {self.requests_left:,}")
        return lines + [f"Failed: {message}" for message in self.failures]

    def as_dict(self) -> dict[str, Any]:
        return {
            **self._totals(),
            "drops": _nested(self.drops),
            "errors": _nested(self.errors),
            "stores": {name: asdict(store) for name, store in self.stores.items()},
            "spider_errors": self.spider_errors,
            "requests_left": self.requests_left,
            "failures": list(self.failures),
        }

    def as_stats(self) -> dict[str, int]:
        figures = self._totals()
        if self.requests_left:
            figures["requests_left"] = self.requests_left
        for kind, reasons in (("dropped", self.drops), ("errored", self.errors)):
            figures |= {f"{kind}/{name}/{reason}": count for (name, reason), count in reasons.items()}
        for name, store in self.stores.items():
            figures |= {f"stores/{name}/{key}": count for key, count in asdict(store).items() if key != "notes"}
        return {f"ledger/{key}": count for key, count in figures.items()}

    def _totals(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("received", "scraped", "dropped", "errored", "in_flight")}


def _gist(exception: BaseException) -> str:
    try:
        message = str(exception)[: _MAX_REASON_LENGTH * 2]
    except Exception:
        return "unprintable"
    return _QUOTED_DETAIL.sub("", message).strip()[:_MAX_REASON_LENGTH]


def _count(reasons: Reasons, pipeline: str, reason: object) -> tuple[str, str]:
    key = (pipeline, str(reason))
    if key not in reasons and len(reasons) >= _MAX_REASONS:
        key = (pipeline, "other reasons")
    reasons[key] += 1
    return key


def _ignore(*key: str) -> None:
    pass


def _nested(reasons: Reasons) -> dict[str, dict[str, int]]:
    by_pipeline: dict[str, dict[str, int]] = {}
    for (pipeline, reason), count in reasons.most_common():
        by_pipeline.setdefault(pipeline, {})[reason] = count
    return by_pipeline
