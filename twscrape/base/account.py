"""One sum of the ledger: all that entered equals what reached each end, plus what is still in hand."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NoReturn, Protocol

#: The account's name, and then one of its terms: ``("store", "on_item", "offered")``.
Key = tuple[str, ...]


class Share(defaultdict[Key, int]):
    """The counts of one piece of a job's work. They join the job's totals when that work is confirmed."""

    is_sealed = False

    def schedule_request(self) -> None:
        """For a request that the frontier never held, and so has not counted."""
        self["requests", "scheduled"] += 1

    def skip_request(self) -> None:
        """For a request that left the frontier, and that the engine never saw end."""
        self["requests", "skipped"] += 1


class Books(Protocol):
    """A job's side of the ledger."""

    def current_share(self) -> Share: ...

    def post(self, key: Key, count: int, share: Share | None) -> None: ...


class Figure:
    """A count. Compiled, it is a C integer, and an account keeps those that every item changes at hand."""

    __slots__ = ("count", "key")

    def __init__(self, key: Key, count: int = 0) -> None:
        self.key = key
        self.count = count

    def __reduce__(self) -> tuple[object, ...]:
        return Figure, (self.key, self.count)


class Term:
    """A figure that anyone may read, and only its account's verbs change."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, account: "Account", owner: type) -> int:
        return self if account is None else account._figures[self._name].count

    def __set__(self, account: "Account", value: NoReturn) -> None:
        raise AttributeError(f"The ledger's {self._name} is read-only")


class Account:
    #: The whole, then each end with the usual one first, and last what is in hand.
    SUM = tuple[str, ...]()  # Cython would take an annotation here for a field.

    def __init__(self, name: Key, books: Books | None = None) -> None:
        self._name = name
        self._books = books
        members = [member for base in type(self).__mro__ for member in vars(base).items()]
        self._figures = {term: Figure((*name, term)) for term, member in members if isinstance(member, Term)}
        self._whole, self._usual_end, *_, self._in_hand = [self._figures[term] for term in self.SUM]

    def __reduce__(self) -> tuple[object, ...]:
        """Compiled, these fields are not among the ``vars``."""
        fields = ("_books", "_figures", "_in_hand", "_name", "_usual_end", "_whole")
        return _blank, (type(self),), (vars(self), {name: getattr(self, name) for name in fields})

    def figures(self) -> dict[str, int]:
        """The terms of the sum, in order."""
        return {term: self._figures[term].count for term in self.SUM}

    def _all_figures(self) -> dict[str, int]:
        """With those that are no term of the sum."""
        return {term: figure.count for term, figure in self._figures.items()}

    @property
    def adds_up(self) -> bool:
        whole, *parts = self.figures().values()
        return whole == sum(parts) and min(parts) >= 0

    def keep_books(self, books: Books | None) -> None:
        self._books = books

    def _count(self, term: str, count: int, share: Share | None) -> None:
        self._add(self._figures[term], count, share)

    def _add(self, figure: Figure, count: int, share: Share | None) -> None:
        figure.count += count
        if self._books is not None:
            self._books.post(figure.key, count, share)

    def _enter(self, count: int, share: Share | None) -> None:
        self._whole.count += count
        self._in_hand.count += count
        if self._books is not None:
            self._books.post(self._whole.key, count, share)
            self._books.post(self._in_hand.key, count, share)

    def _end(self, term: str, count: int, share: Share | None) -> None:
        self._count(term, count, share)
        self._add(self._in_hand, -count, share)

    def carry(self, figures: Mapping[str, int]) -> None:
        """Adds figures that were counted elsewhere, and that the job therefore knows already."""
        for term in self._figures:
            self._figures[term].count += figures.get(term, 0)

    def clear(self) -> None:
        for figure in self._figures.values():
            figure.count = 0


def _blank(cls: type[Account]) -> Account:
    return cls.__new__(cls)


class RequestLedger(Account):
    """What became of the requests. A retry or redirect takes the place of its request, so this counts pages.

    A job's frontier counts what it holds, as it stores it. So only a count with a ``share`` is posted to the job.
    """

    SUM = ("scheduled", "answered", "gone", "failed", "skipped", "waiting")
    scheduled, answered, gone, failed, skipped, waiting = map(Term, SUM)
    #: The failed pages that no errback took.
    unhandled = Term("unhandled")

    def __init__(self) -> None:
        super().__init__(("requests",))

    def schedule(self, share: Share | None = None) -> None:
        self._in_hand.count += 1
        self.count("scheduled", share)

    def end(self, term: str, share: Share | None = None) -> None:
        self._in_hand.count -= 1
        self.count(term, share)

    def withdraw(self, share: Share | None) -> None:
        """Another request, which was scheduled as well, takes this one's place."""
        self._in_hand.count -= 1
        self.count("scheduled", share, -1)

    def count(self, term: str, share: Share | None, count: int = 1) -> None:
        figure = self._figures[term]
        figure.count += count
        if share is not None and self._books is not None:
            self._books.post(figure.key, count, share)

    @property
    def have_all_failed(self) -> bool:
        return self.unhandled > 0 and self.unhandled == self.failed + self.answered + self.gone

    def __str__(self) -> str:
        whole, *parts = (f"{count:,} {term}" for term, count in self.figures().items())
        return f"{whole} = {' + '.join(parts)}"


class ItemAccount(Account):
    """What became of the items in the pipelines."""

    SUM = ("received", "scraped", "dropped", "errored", "in_flight")
    received, scraped, dropped, errored, in_flight = map(Term, SUM)

    def receive(self) -> Share | None:
        """An item enters the pipelines. Its end has to be counted under the share that this returns."""
        share = None if self._books is None else self._books.current_share()
        self._enter(1, share)
        return share

    def count_scraped(self, share: Share | None = None) -> None:
        if self._books is None:
            self._usual_end.count += 1
            self._in_hand.count -= 1
        else:
            self._end("scraped", 1, share)


class StoreLedger(Account):
    """What became of the items that one database, feed or ``on_item`` was given.

    Each verb takes the ``share`` that the items were offered under, which says what work of a job they belong to.
    Without one, the counts go with the job's next checkpoint.
    """

    SUM = ("offered", "stored", "rejected", "saved", "buffered")
    offered, stored, rejected, saved, buffered = map(Term, SUM)
    #: Those of the buffered items that wait in a job's folder, and so outlast their run.
    spooled = Term("spooled")

    def __init__(self, name: str = "", books: Books | None = None) -> None:
        super().__init__(("store", name), books)
        self.notes: list[str] = []
        #: What was written before a crash stays, so a request that runs again writes its items again.
        self.may_repeat = False

    def offer(self, count: int = 1, share: Share | None = None) -> None:
        self._enter(count, share)

    def commit(self, count: int = 1, share: Share | None = None) -> None:
        """The items can be read back, even if the process dies now."""
        self._end("stored", count, share)

    def reject(self, count: int = 1, share: Share | None = None) -> None:
        self._end("rejected", count, share)

    def save(self, count: int = 1, share: Share | None = None) -> None:
        """The items are in a file for ``twscrape replay``."""
        self._end("saved", count, share)

    def count_moved(self, saved: int, rejected: int) -> None:
        """Rows that counted as stored have gone to a file. A job learns of that from ``post_receipt``."""
        self.carry({"stored": -saved - rejected, "saved": saved, "rejected": rejected})

    def post_receipt(self, name: str, saved: int, rejected: int) -> None:
        """Any run of a job may post the same receipt, and its rows count as moved once."""
        if self._books is not None:
            self._books.post(("moved", self._name[1], name, str(saved), str(rejected)), 1, None)

    def spool(self, count: int) -> None:
        """Buffered items are now in the job's folder. A negative count takes them in hand again."""
        self._count("spooled", count, None)
        if self._books is not None:
            self._books.post((*self._name, "buffered"), -count, None)

    def withdraw(self, count: int = 1, share: Share | None = None) -> None:
        """Takes an offer back, because it will be made again."""
        self.offer(-count, share)

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    @property
    def is_whole(self) -> bool:
        return self.adds_up and self.stored + self.spooled == self.offered

    def __str__(self) -> str:
        return (
            f"{self.offered:,} offered = {self.stored:,} stored + {self.rejected:,} rejected"
            f" + {self.saved:,} saved for replay + {self.buffered:,} buffered"
        )
