"""The ``EXPECT_*`` settings, and the sentence that says how a run missed each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from twscrape.base.ledger import Ledger
from twscrape.base.settings import BaseSettings
from twscrape.base.shared_settings import ours
from twscrape.exceptions import ConfigurationError

#: Groups of the ledger's tallies: how many items have each field, and a page for each thing that went wrong.
FILLED, DROPPED_AT = "filled", "dropped at"
#: Counts the items whose fields were looked at. A job's earlier runs may have had no expectations.
MEASURED = "measured"

# A share that differs by fewer standard deviations than this may be chance.
_DEVIATIONS = 3
# A crawl is stopped only if it could not recover even by growing this much, and after this many bad items.
_ROOM_TO_GROW, _ROOM_TO_GROW_UNSEEN = 2, 10
_FEWEST_TO_STOP, _FEWEST_TO_STOP_UNSEEN = 50, 500


def measured_items(ledger: Ledger) -> int:
    return ledger.tallies(MEASURED)["items"]


def empty_at(name: str) -> str:
    return f"{name} empty at"


@dataclass(frozen=True)
class Usual:
    """The medians of recent good runs."""

    items: float
    shares: dict[str, float] = field(default_factory=dict)


class Limit(NamedTuple):
    """``bad`` of ``total`` went wrong, where the share ``allowed`` may."""

    bad: int
    total: int
    allowed: float
    sentence: str
    #: A share that is known to be healthy, if the limit is only drawn from one.
    usual: float | None = None
    is_of_items: bool = True

    def is_broken(self, is_sample: bool) -> bool:
        if self.bad <= self.allowed * self.total + 1e-9:
            return False
        reference = self.allowed if is_sample else self.usual
        if reference is None:
            return True
        deviation = math.sqrt(self.total * reference * (1 - reference))
        return self.bad - reference * self.total > _DEVIATIONS * deviation


class Expectations:
    def __init__(self, settings: BaseSettings) -> None:
        self.items = ours(settings).getint("EXPECT_ITEMS")
        fields = ours(settings).getdict("EXPECT_FIELDS")
        self.fields = {str(name): _share(f"EXPECT_FIELDS[{name!r}]", share) for name, share in fields.items()}
        self.max_failed, self.max_dropped, self.max_fall = (
            None if settings[name] in (None, "") else _share(name, settings[name])
            for name in ("EXPECT_MAX_FAILED", "EXPECT_MAX_DROPPED", "EXPECT_MAX_FALL")
        )

    def __bool__(self) -> bool:
        shares = (self.max_failed, self.max_dropped, self.max_fall)
        return bool(self.items or self.fields) or any(share is not None for share in shares)

    def missed(self, ledger: Ledger, usual: Usual | None, is_complete: bool) -> list[str]:
        """A run that is not complete is only a sample: its counts say nothing, and its shares less."""
        shares = [limit.sentence for limit in self._limits(ledger, usual) if limit.is_broken(not is_complete)]
        return list(dict.fromkeys([*(self.missed_counts(ledger, usual) if is_complete else ()), *shares]))

    def beyond_recovery(self, ledger: Ledger, usual: Usual | None, earlier_items: int) -> list[str]:
        """Those that are missed however well the rest of the crawl goes."""
        pages = ledger.requests
        to_come = pages.waiting * max(ledger.received / max(pages.answered, 1), 1)
        most = _ROOM_TO_GROW * max(usual.items if usual else 0, earlier_items + ledger.received + to_come)
        if usual is None:  # Pages that are not yet known may be most of the crawl.
            most = max(most, _ROOM_TO_GROW_UNSEEN * ledger.received)
        fewest = _FEWEST_TO_STOP if usual else _FEWEST_TO_STOP_UNSEEN
        # Failed pages can be run again, but only if the crawl has gone on to find them all.
        limits = [limit for limit in self._limits(ledger, usual) if limit.is_of_items]
        return list(dict.fromkeys(each.sentence for each in limits if each.bad > max(each.allowed * most, fewest)))

    def missed_counts(self, ledger: Ledger, usual: Usual | None) -> Iterator[str]:
        found = f"items: {ledger.scraped:,} scraped"
        if usual and self.max_fall is not None and ledger.scraped < (1 - self.max_fall) * usual.items - 1e-9:
            yield f"{found}, usually {usual.items:,.0f}{_why_few(ledger)}"
        elif ledger.scraped < self.items:
            yield f"{found}, expected at least {self.items:,}{_why_few(ledger)}"

    def _limits(self, ledger: Ledger, usual: Usual | None) -> Iterator[Limit]:
        yield from self._field_limits(ledger, usual.shares if usual else {})
        if self.max_dropped is not None:
            drops = {cause: count for cause, count in ledger.drops.items() if not is_duplicate(cause[1])}
            if dropped := sum(drops.values()):
                total = ledger.scraped + ledger.errored + dropped
                pipeline, reason = max(drops, key=drops.__getitem__)
                found = f"dropped: {dropped:,} of {total:,} items, expected at most {_percent(self.max_dropped)}"
                cause = f"mostly in {pipeline}: {reason}{_example(ledger, DROPPED_AT)}"
                yield Limit(dropped, total, self.max_dropped, f"{found}; {cause}")
        pages = ledger.requests
        if self.max_failed is not None and pages.failed:
            total = pages.answered + pages.gone + pages.failed
            found = f"failed: {pages.failed:,} of {total:,} pages, expected at most {_percent(self.max_failed)}"
            causes = [f"; mostly at {host}: {kind}" for (kind, host), _ in ledger.failed_pages.most_common(1)]
            yield Limit(pages.failed, total, self.max_failed, found + "".join(causes), is_of_items=False)

    def _field_limits(self, ledger: Ledger, usual: dict[str, float]) -> Iterator[Limit]:
        filled, total = ledger.tallies(FILLED), measured_items(ledger)
        for name in dict.fromkeys([*self.fields, *usual]) if total else ():
            norm = (
                f"usually {_percent(usual[name])}"
                if usual.get(name)
                else f"expected {_percent(self.fields.get(name, 0))}"
            )
            found = f"{name}: filled in {_percent(filled[name] / total)} of items"
            sentence = f"{found}, {norm}{_example(ledger, empty_at(name))}"
            if name in self.fields:
                yield Limit(total - filled[name], total, 1 - self.fields[name], sentence)
            if name in usual and self.max_fall is not None:
                yield Limit(
                    total - filled[name], total, 1 - (1 - self.max_fall) * usual[name], sentence, 1 - usual[name]
                )


def is_duplicate(reason: str) -> bool:
    return "duplicate" in reason.lower()


def _why_few(ledger: Ledger) -> str:
    pages = ledger.requests
    figures = {"answered": pages.answered, "gone": pages.gone, "failed": pages.failed, "skipped": pages.skipped}
    return "; pages: " + (", ".join(f"{count:,} {term}" for term, count in figures.items() if count) or "none")


def _example(ledger: Ledger, group: str) -> str:
    return next((f"; for example at {url}" for url in ledger.tallies(group)), "")


def _percent(share: float) -> str:
    """Never rounds to all or nothing."""
    return f"{share:.0%}" if share in (0, 1) or 0.01 <= share <= 0.99 else f"{min(max(share, 0.0001), 0.9999):.2%}"


def _share(name: str, value: object) -> float:
    try:
        if 0 <= (share := float(str(value))) <= 1:
            return share
    except ValueError:
        pass
    raise ConfigurationError(f"{name} must be a share from 0 to 1, such as 0.95 for 95%; got {value!r}")
