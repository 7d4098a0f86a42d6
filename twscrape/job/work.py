"""The unit of work, and what a job asks of the place where its requests are kept."""

import sqlite3
from collections.abc import Callable
from hashlib import blake2b
from typing import NamedTuple, Protocol

from twisted.internet.defer import Deferred

from twscrape.base.account import Share
from twscrape.http import Request

KEY_SIZE = 16
START_LINEAGE = b"start"
_MAX_TALLIED_IN_MEMORY = 50_000


def make_key(text: str, salt: bytes = b"") -> bytes:
    """Jobs store these, so never change it."""
    return blake2b(salt + text.encode("utf-8", "surrogatepass"), digest_size=KEY_SIZE).digest()


def fingerprint_key(fingerprint: object) -> bytes:
    return make_key(str(fingerprint), b"fingerprint")


class Entry(NamedTuple):
    """A stored request. A host's entries leave by lowest ``rank``, and then by lowest ``place``."""

    host: str
    # Twice the negated priority, plus one for a start request.
    rank: int
    # Unique once stored. Until then 1 for first in, first out, or -1 for last in, first out.
    place: int
    # Identifies the request through its redirects and retries, and in every run.
    lineage: bytes
    text: str


class FailedPage(NamedTuple):
    #: Its line in ``FAILED_PAGES``.
    record: str
    #: What to queue in the next run, if it can run again, and what to take from the totals then.
    #: A media file has the place 0, and the frontier gives it one.
    entry: Entry | None = None
    undo: dict[str, int] = {}
    #: It killed the process, so it is tried again only once the job has finished.
    is_fatal: bool = False


class ChildKeys:
    """Gives each output of one parent a key that is the same whenever that parent runs again.

    Equal outputs are told apart by counting them. Past a point the counts go to a temporary file.
    """

    def __init__(self, lineage: bytes) -> None:
        self._lineage = lineage
        self._counts: dict[bytes, int] = {}
        self._older: sqlite3.Connection | None = None

    def key(self, description: str) -> bytes:
        first = make_key(description, self._lineage)
        earlier = self._counts.get(first) or self._older_count(first)
        self._counts[first] = earlier + 1
        if len(self._counts) > _MAX_TALLIED_IN_MEMORY:
            self._spill()
        return make_key(str(earlier), first) if earlier else first

    def close(self) -> None:
        if self._older is not None:
            self._older.close()
            self._older = None

    def _older_count(self, key: bytes) -> int:
        row = self._older and self._older.execute("SELECT count FROM children WHERE key = ?", (key,)).fetchone()
        return int(row[0]) if row else 0

    def _spill(self) -> None:
        if self._older is None:
            self._older = sqlite3.connect("")
            self._older.execute("CREATE TABLE children (key BLOB PRIMARY KEY, count) WITHOUT ROWID")
        with self._older:
            self._older.executemany("REPLACE INTO children VALUES (?, ?)", sorted(self._counts.items()))
        self._counts.clear()


class Lease:
    """A worker's hold on all the work that it has in hand."""

    is_lost = False


class Work:
    """A request that was handed out, or an item of ``start()``, with all that comes of it.

    It is acknowledged once it has run, and every child that exists only in memory has been acknowledged.
    It is confirmed by the next checkpoint. Work that is never confirmed runs again.
    """

    __slots__ = (
        *("_children", "callbacks", "entry", "failures", "is_counted", "is_superseded", "item_keys", "lease"),
        *("lineage", "parent", "share", "strikes", "unfinished"),
    )

    def __init__(self, lineage: bytes, entry: Entry | None = None, parent: "Work | None" = None) -> None:
        self.lineage = lineage
        self.entry = entry
        self.parent = parent
        self.unfinished = 1
        self._children: ChildKeys | None = None
        self.callbacks: list[Callable[[], object]] = []
        self.share = Share(int)
        # Its request's end is in the share, or is left to the successor that took its place.
        self.is_counted = entry is None
        self.failures: list[FailedPage] = []
        self.item_keys: list[bytes] = []
        # How strongly it is suspected of killing the process.
        self.strikes = 0
        # It ended in a redirect or a retry, which takes its place.
        self.is_superseded = False
        self.lease: Lease | None = parent.lease if parent else None

    def on_acknowledge(self, callback: Callable[[], object]) -> None:
        self.callbacks.append(callback)

    def leave_for_next_run(self) -> None:
        """It will never be acknowledged."""
        self.unfinished += 1

    def is_abandoned(self) -> bool:
        """Whether it has been given to another worker."""
        return self.lease is not None and self.lease.is_lost

    def child_key(self, description: str) -> bytes:
        if self._children is None:
            self._children = ChildKeys(self.lineage)
        return self._children.key(description)

    def close(self) -> None:
        if self._children is not None:
            self._children.close()
        self.callbacks.clear()


class Frontier(Protocol):
    """Waiting requests and the set of keys seen, kept outside the process.

    A key stands for a fingerprint, a work's child or an item's key. After a fault that it cannot get over, a
    frontier calls the job's ``fail()``, commits nothing more, and answers as if it were empty.
    """

    #: The job's ledger as of the last commit, by the names in ``accounts``.
    totals: dict[str, int]

    @property
    def identity(self) -> str:
        """The same in all runs and workers of the job, once it is open."""

    def open(self, accused: dict[bytes, int]) -> dict[str, str] | Deferred[dict[str, str]]:
        """Notes the strikes against these lineages, queues the failed pages again, and gives the last record."""

    def __len__(self) -> int: ...

    def has_pending(self) -> bool: ...

    def is_live(self, run: str) -> bool:
        """Whether another run of the job was still going when this one closed."""

    def has_seen(self, key: bytes) -> bool:
        """May miss a key, provided that ``push`` and ``claim`` do not."""

    def push(self, request: Request, entry: Entry, keys: list[bytes], replaces: Work | None) -> None:
        """Stores an entry and its keys, and removes the entry that it replaces, all or nothing.

        One that replaces none is counted in the totals as scheduled.
        """

    def pop(self, has_room: Callable[[str], bool]) -> Work | None: ...

    def claim(self, key: bytes, work: Work, insist: bool = False) -> bool | Deferred[bool]:
        """Whether the key is new. It is forgotten again unless ``work`` is confirmed.

        With ``insist``, a key that another worker has claimed is asked for until that claim is settled.
        """

    def release(self, work: Work) -> None:
        """The work needs its host no longer."""

    def commit(self, works: list[Work], record: dict[str, str]) -> Deferred[None] | None:
        """Confirms works and updates the record, all or nothing."""

    def latest_totals(self) -> dict[str, int] | Deferred[dict[str, int]]: ...

    def failed_pages(self) -> list[str] | Deferred[list[str]]:
        """Their records."""

    def seen_keys(self) -> list[bytes] | Deferred[list[bytes]]: ...

    def close(self) -> Deferred[None] | None: ...
