"""Accounts for every page and item: how each request ended, and what became of an item in the pipelines and stores."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from twscrape.base.account import Books, ItemAccount, Key, RequestLedger, Share, StoreLedger, Term
from twscrape.base.text import hide_password, one_line

# Messages often quote the item, which would make every reason unique.
_MAX_REASONS = 200
_MAX_REASON_LENGTH = 80
_QUOTED_DETAIL = re.compile(r"(?::\s|[\n{<\[(]|https?://).*", re.DOTALL)
_REASONS_FIELDS = {"dropped": "drops", "errored": "errors"}
# Groups of the tallies.
_SKIPPED_RECORDS, _DOUBTS, _UNREPEATABLE = "skipped_records", "doubts", "unrepeatable"

Reasons = Counter[tuple[str, str]]


class Ledger(ItemAccount):
    """Owns a crawl's figures and failures. Its own sum is that of the items, and the rest have theirs."""

    spider_errors, requests_left = Term("spider_errors"), Term("requests_left")

    def __init__(self) -> None:
        super().__init__(("items",))
        self.requests = RequestLedger()
        self._receiver_errors = 0
        self._page_failures: Reasons = Counter()
        #: A sentence for each expectation that the run missed.
        self.missed: list[str] = []
        self._tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.stores: dict[str, StoreLedger] = {}
        self.failures: list[str] = []
        self._reasons: dict[str, Reasons] = {term: Counter() for term in _REASONS_FIELDS}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Ledger":
        """Reads what ``as_dict`` gave. Whatever is left out is empty."""
        ledger = cls()
        ledger.carry(data)
        ledger.requests.carry({**data.get("requests", {}), "unhandled": data.get("unhandled_failures", 0)})
        ledger._receiver_errors = data.get("receiver_errors", 0)
        ledger._page_failures = _flat(data.get("failed_pages", {}))
        ledger.missed += data.get("missed_expectations", ())
        ledger._tallies.update({group: Counter(counts) for group, counts in data.get("tallies", {}).items()})
        ledger.failures += data.get("failures", ())
        for term, field in _REASONS_FIELDS.items():
            ledger._reasons[term] = _flat(data.get(field, {}))
        for name, figures in data.get("stores", {}).items():
            ledger.store(name).carry(figures)
            ledger.store(name).notes += figures.get("notes", ())
        return ledger

    @property
    def receiver_errors(self) -> int:
        """Of this run alone, since no work would run again to put them right."""
        return self._receiver_errors

    @property
    def unrepeatable_pages(self) -> int:
        """The failed pages that only a new crawl can fetch."""
        return self.tallies(_UNREPEATABLE).total()

    @property
    def drops(self) -> Reasons:
        return self._reasons["dropped"].copy()

    @property
    def errors(self) -> Reasons:
        return self._reasons["errored"].copy()

    @property
    def failed_pages(self) -> Reasons:
        """By kind of failure and host."""
        return +self._page_failures

    @property
    def skipped_records(self) -> Counter[str]:
        """The rows and entries of files that spiders could not read, by reason."""
        return self.tallies(_SKIPPED_RECORDS)

    @property
    def doubts(self) -> Counter[str]:
        """The pages and files that were read by a guess, by reason."""
        return self.tallies(_DOUBTS)

    def store(self, name: str) -> StoreLedger:
        if name not in self.stores:
            self.stores[name] = StoreLedger(name, self._books)
        return self.stores[name]

    def keep_books(self, books: Books | None) -> None:
        """From now on every count is also posted to a job."""
        self._books = books
        for account in (self.requests, *self.stores.values()):
            account.keep_books(books)

    def current_share(self) -> Share | None:
        """That of the request whose outputs are being handled. None outside a job."""
        return None if self._books is None else self._books.current_share()

    def count_drop(self, pipeline: str, exception: BaseException, share: Share | None = None) -> None:
        reason = getattr(exception, "reason", None) or _gist(exception) or "no reason given"
        self._refuse("dropped", pipeline, str(reason), share)

    def count_error(self, pipeline: str, exception: BaseException, share: Share | None = None) -> None:
        self._refuse("errored", pipeline, f"{type(exception).__name__}: {_gist(exception)}".rstrip(": "), share)

    def count_failed_page(self, kind: str, host: str, is_handled: bool, share: Share | None) -> list[Key]:
        """Returns the keys of the counts, for a job to take them back when it tries the page again."""
        if (kind, host) not in self._page_failures and len(self._page_failures) >= _MAX_REASONS:
            host = "other hosts"
        self._page_failures[kind, host] += 1
        self.requests.end("failed", share)
        keys = [("reason", "failed_pages", kind, host), ("requests", "failed")]
        if self._books is not None:
            self._books.post(keys[0], 1, share)
        if is_handled:
            return keys
        self.requests.count("unhandled", share)
        return [*keys, ("requests", "unhandled")]

    def count_unrepeatable(self, share: Share | None = None) -> None:
        self.tally(_UNREPEATABLE, ["pages"], share)

    def count_receiver_error(self) -> None:
        self._receiver_errors += 1

    def count_spider_error(self) -> None:
        self._count("spider_errors", 1, self.current_share())

    def skip_record(self, reason: str) -> None:
        self.tally(_SKIPPED_RECORDS, [reason], self.current_share())

    def doubt(self, reason: str) -> None:
        self.tally(_DOUBTS, [reason], self.current_share())

    def tally(self, group: str, names: Sequence[str], share: Share | None = None) -> None:
        """Counts one for each name. A tally is no term of a sum, but a job has it whole like them."""
        self._tallies[group].update(names)
        if self._books is not None:
            for name in names:
                self._books.post(("reason", "tallies", group, name), 1, share)

    def tallies(self, group: str) -> Counter[str]:
        return +self._tallies.get(group, Counter())

    def miss(self, sentences: Sequence[str]) -> None:
        """A later verdict replaces an earlier one."""
        self.missed = [hide_password(sentence) for sentence in sentences]

    def leave_requests(self, count: int) -> None:
        self._count("requests_left", count, None)

    def fail(self, message: str) -> None:
        """Records something that makes the whole crawl a failure."""
        self.failures.append(hide_password(message))

    def add(self, other: "Ledger") -> None:
        self.carry(other._all_figures())
        self.requests.carry(other.requests._all_figures())
        self._receiver_errors += other.receiver_errors
        self._page_failures.update(other._page_failures)
        self.missed = self.missed or list(other.missed)
        for group, counts in other._tallies.items():
            self._tallies[group].update(counts)
        self.failures += [failure for failure in other.failures if failure not in self.failures]
        for term, reasons in other._reasons.items():
            self._reasons[term].update(reasons)
        for name, store in other.stores.items():
            self.store(name).carry(store._all_figures())
            for note in store.notes:
                self.store(name).note(note)

    def restate(self, whole: "Ledger") -> None:
        """Puts a whole job's figures in the place of those of one part of it, whose failures and notes stay."""
        for account in (self, self.requests, *self.stores.values()):
            account.clear()
        self._page_failures.clear()
        self._tallies.clear()
        self._reasons = {term: Counter() for term in self._reasons}
        self.add(whole)

    def audit(self) -> list[str]:
        """Names each sum that does not add up, and fails the crawl for it."""
        accounts = {"the pages": self.requests, "the items": self, **self.stores}
        wrong = [
            f"The ledger does not add up for {name}: {each}" for name, each in accounts.items() if not each.adds_up
        ]
        self.failures += [message for message in wrong if message not in self.failures]
        return wrong

    @property
    def is_whole(self) -> bool:
        """Whether nothing failed or was missed, the sums add up, and every store holds all that it was given."""
        adds_up = self.adds_up and self.requests.adds_up
        return (
            adds_up and not self.failures and not self.missed and all(store.is_whole for store in self.stores.values())
        )

    def __str__(self) -> str:
        return (
            f"{self.received:,} received = {self.scraped:,} scraped + {self.dropped:,} dropped"
            f" + {self.errored:,} errored + {self.in_flight:,} in flight"
        )

    def lines(self, top: int = 5) -> list[str]:
        lines = [f"Pages: {self.requests}"] if self.requests.scheduled else []
        lines += [f"  {count:,} failed at {host}: {kind}" for (kind, host), count in self.failed_pages.most_common(top)]
        lines.append(f"Items: {self}")
        for term, reasons in self._reasons.items():
            lines += [
                f"  {count:,} {term} in {name}: {one_line(reason)}"
                for (name, reason), count in reasons.most_common(top)
            ]
        for name, store in self.stores.items():
            lines += [f"{name}: {store}", *(f"  {note}" for note in store.notes)]
        for heading, counts in (("Records skipped", self.skipped_records), ("Doubts about pages", self.doubts)):
            if counts:
                lines.append(f"{heading}: {counts.total():,}")
                lines += [f"  {count:,} for {reason}" for reason, count in counts.most_common(top)]
        if self.spider_errors:
            lines.append(f"Errors in the spider: {self.spider_errors:,}")
        if self.receiver_errors:
            lines.append(f"Errors in signal receivers: {self.receiver_errors:,}")
        if self.requests_left:
            lines.append(f"Requests left in the scheduler: {self.requests_left:,}")
        lines += [f"Missed: {sentence}" for sentence in self.missed]
        return lines + [f"Failed: {message}" for message in self.failures]

    def as_dict(self) -> dict[str, Any]:
        return {
            **self.figures(),
            **{field: _nested(self._reasons[term]) for term, field in _REASONS_FIELDS.items()},
            "stores": {name: {**store.figures(), "notes": list(store.notes)} for name, store in self.stores.items()},
            "requests": self.requests.figures(),
            "failed_pages": _nested(self.failed_pages),
            "unhandled_failures": self.requests.unhandled,
            "skipped_records": self.skipped_records.total(),
            "spider_errors": self.spider_errors,
            "receiver_errors": self.receiver_errors,
            "requests_left": self.requests_left,
            "failures": list(self.failures),
            "missed_expectations": list(self.missed),
            "tallies": {group: dict(counts) for group, counts in self._tallies.items()},
        }

    def as_stats(self) -> dict[str, int]:
        figures = self.figures() | {f"requests/{term}": count for term, count in self.requests.figures().items()}
        if self.requests_left:
            figures["requests_left"] = self.requests_left
        for term, reasons in self._reasons.items():
            figures |= {f"{term}/{name}/{reason}": count for (name, reason), count in reasons.items()}
        for group in (_SKIPPED_RECORDS, _DOUBTS):
            figures |= {f"{group}/{reason}": count for reason, count in self.tallies(group).items()}
        for name, store in self.stores.items():
            figures |= {f"stores/{name}/{term}": count for term, count in store.figures().items()}
        return {f"ledger/{key}": count for key, count in figures.items()}

    def _refuse(self, term: str, pipeline: str, reason: str, share: Share | None) -> None:
        reasons = self._reasons[term]
        if (pipeline, reason) not in reasons and len(reasons) >= _MAX_REASONS:
            reason = "other reasons"
        reasons[pipeline, reason] += 1
        self._end(term, 1, share)
        if self._books is not None:
            self._books.post(("reason", _REASONS_FIELDS[term], pipeline, reason), 1, share)


def _gist(exception: BaseException) -> str:
    try:
        message = str(exception)[: _MAX_REASON_LENGTH * 2]
    except Exception:
        return "unprintable"
    return _QUOTED_DETAIL.sub("", message).strip()[:_MAX_REASON_LENGTH]


def _flat(nested: Mapping[str, Mapping[str, int]]) -> Reasons:
    return Counter({(outer, inner): count for outer, counts in nested.items() for inner, count in counts.items()})


def _nested(reasons: Reasons) -> dict[str, dict[str, int]]:
    by_pipeline: dict[str, dict[str, int]] = {}
    for (pipeline, reason), count in reasons.most_common():
        by_pipeline.setdefault(pipeline, {})[reason] = count
    return by_pipeline
