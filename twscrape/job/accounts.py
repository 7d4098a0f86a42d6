"""The ledger of a whole job. Only confirmed work counts, so a request that runs twice counts once.

A total is named by the JSON of its key: ``["items", "scraped"]``, ``["store", name, "offered"]`` or
``["reason", "drops", pipeline, reason]``. What dies with a run has that run's name added.
``["moved", store, receipt, saved, rejected]`` counts once, whatever its total.
"""

import json
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from twscrape.base.account import Key, Share
from twscrape.base.ledger import Ledger
from twscrape.job.work import Work

# Counted for a store that cannot take items back, from the start of a run until its clean end.
EXPOSED = "exposed"
_OF_ONE_RUN = ("in_flight", "buffered", EXPOSED)
SCHEDULED, ANSWERED, WAITING = (json.dumps(["requests", term]) for term in ("scheduled", "answered", "waiting"))


class Books:
    """Posts each count of this run to the share of the work that it belongs to."""

    def __init__(self, current_work: Callable[[], Work | None]) -> None:
        self._current_work = current_work
        self.run = secrets.token_hex(8)
        #: Takes the keys and counts that belong to no work, until the next checkpoint.
        self.loose = Work(b"")

    def current_share(self) -> Share:
        return (self._current_work() or self.loose).share

    def post(self, key: Key, count: int, share: Share | None) -> None:
        if share is None or share.is_sealed:
            share = self.loose.share
        share[key] = share.get(key, 0) + count  # Most keys are new, and a default is slow to make.

    def take_loose(self) -> Work:
        loose, self.loose = self.loose, Work(b"")
        return loose

    def totals_of(self, works: Iterable[Work]) -> dict[str, int]:
        totals = Share(int)
        for work in works:
            for key, count in work.share.items():
                totals[key] += count
        return self.named(totals)

    def named(self, counts: Mapping[Key, int]) -> dict[str, int]:
        return {json.dumps(self._stored_key(key)): count for key, count in counts.items() if count}

    def _stored_key(self, key: Key) -> Key:
        return (*key, self.run) if key[0] != "reason" and key[-1] in _OF_ONE_RUN else key


def ledger_of(totals: Mapping[str, int], is_live: Callable[[str], bool] = lambda run: False) -> Ledger:
    """What a dead run had in hand is lost, and the ledger says so. What a live one has is left out for now."""
    counts = {tuple(json.loads(name)): count for name, count in sorted(totals.items()) if count}
    ledger = Ledger()
    for key, count in [*counts.items(), *_from_version_1(counts).items()]:
        match key:
            case ("requests", term):
                ledger.requests.carry({term: count})
            case ("items", term):
                ledger.carry({term: count})
            case ("items", "in_flight", run) if is_live(run):
                ledger.carry({"received": -count})
            case ("items", "in_flight", _):
                lost = {"the pipelines": {"lost when its run ended": count}}
                ledger.add(Ledger.from_dict({"errored": count, "errors": lost}))
            case ("reason", field, pipeline, reason):
                ledger.add(Ledger.from_dict({field: {pipeline: {reason: count}}}))
            case ("moved", name, _, saved, rejected):
                ledger.store(name).count_moved(int(saved), int(rejected))
            case ("store", name, "spooled"):
                ledger.store(name).carry({"spooled": count, "buffered": count})
            case ("store", name, term):
                ledger.store(name).carry({term: count})
            case ("store", name, "buffered", run) if is_live(run):
                ledger.store(name).carry({"offered": -count})
            case ("store", name, "buffered", _):
                ledger.store(name).carry({"rejected": count})
                ledger.store(name).note(f"{count:,} items are lost: their run ended before it had stored them")
            case ("store", name, _, run) if not is_live(run):
                ledger.store(name).note("A run was cut off, so some items may have arrived twice. Each counts once")
    return ledger


def _from_version_1(counts: Mapping[Key, int]) -> Counter[Key]:
    """That format has no count of what was received or stored, so for its runs alone both are inferred."""
    converted = Counter[Key]()
    for (kind, *details), count in counts.items():
        if kind in ("scraped", "dropped", "errored"):
            converted.update({("items", "received"): count, ("items", kind): count})
        if kind in ("dropped", "errored"):
            converted[("reason", "drops" if kind == "dropped" else "errors", *details)] = count
        elif kind == "spider_errors":
            converted["items", kind] = count
        elif kind in ("offered", "rejected"):
            # It counted a rejection again when its request ran again.
            rejected = counts.get(("rejected", *details), 0)
            offered = max(counts.get(("offered", *details), 0), rejected)
            for term, figure in {"offered": offered, "stored": offered - rejected, "rejected": rejected}.items():
                converted[("store", *details, term)] = figure
    return converted
