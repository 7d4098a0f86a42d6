"""The ledger of a whole job. Only confirmed work counts, so a request that runs twice counts once.

A count is named by the JSON of a list: ``["scraped"]``, ``["dropped", pipeline, reason]``, ``["offered", store]``.
"""

import json
from collections import Counter
from collections.abc import Iterable

from twscrape.base.ledger import Ledger
from twscrape.job.work import Work


def named_counts(works: Iterable[Work]) -> dict[str, int]:
    totals: dict[tuple[str, ...], int] = {}
    for work in works:
        for key, count in work.counts.items():
            totals[key] = totals.get(key, 0) + count
    return {json.dumps(key): count for key, count in totals.items()}


def unattributed_counts(ledger: Ledger) -> Counter[tuple[str, ...]]:
    """What a run counts without knowing which work it belongs to."""
    counts = Counter[tuple[str, ...]]({("rejected", name): store.rejected for name, store in ledger.stores.items()})
    counts[("spider_errors",)] = ledger.spider_errors
    return counts


def apply_totals(totals: dict[str, int], ledger: Ledger) -> Ledger:
    """Puts the job's figures in the place of a run's."""
    ledger.scraped = ledger.spider_errors = 0
    reasons = {"dropped": ledger.drops, "errored": ledger.errors}
    for counter in reasons.values():
        counter.clear()
    for store in ledger.stores.values():
        store.offered = store.rejected = 0
    for name, count in sorted(totals.items()):
        kind, *details = json.loads(name)
        if kind in reasons:
            reasons[kind][tuple(details)] = count
        elif kind in ("offered", "rejected"):
            setattr(ledger.store(*details), kind, count)
        elif kind in ("scraped", "spider_errors"):
            setattr(ledger, kind, count)
    _balance(ledger)
    return ledger


def stored_counts(totals: dict[str, int]) -> Counter[str]:
    return +Counter({name: store.stored for name, store in apply_totals(totals, Ledger()).stores.items()})


def _balance(ledger: Ledger) -> None:
    ledger.dropped, ledger.errored = ledger.drops.total(), ledger.errors.total()
    ledger.received = ledger.scraped + ledger.dropped + ledger.errored + ledger.in_flight
    for store in ledger.stores.values():
        # A row is rejected again if its request runs again.
        lost = store.rejected + store.saved + store.buffered
        store.offered = max(store.offered, lost)
        store.stored = store.offered - lost
