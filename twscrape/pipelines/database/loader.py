"""Gives every row of a batch a home: the store, the rejects file or the saved-rows file. Blocking."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from twscrape.base.account import Share, StoreLedger
from twscrape.base.protocols import Spider
from twscrape.base.rejects import RejectsFile, encode_record
from twscrape.base.text import hide_password
from twscrape.base.values import Row
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.database.destination import Destination, Rejected
from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable, Unreachable

logger = logging.getLogger("twscrape.pipelines.database")

_FIRST_DELAY = 0.05
_MAX_DELAY = 2.0
# Someone kept waiting longer than this kills the process, and the pending rows with it.
_PATIENCE_WHEN_STOPPING = 3.0
_MAX_WARNINGS = 1000
_NOTED_WARNINGS = 10
_LOGGED_REJECTS = 10

T = TypeVar("T")


@dataclass
class LoadReport:
    """What became of a batch. A row that it does not name was stored."""

    #: The ids of the rows that are in the rejects file, of those in the saved-rows file, and of those in neither.
    rejected: Set[int] = frozenset()
    saved: Set[int] = frozenset()
    unkept: Set[int] = frozenset()
    #: Why the database has been given up on.
    failure: str | None = None
    notes: list[str] = field(default_factory=list)
    #: How many rows have gone to each file that were counted as stored while they were held.
    saved_late: int = 0
    rejected_late: int = 0
    #: The same for the whole job, as the store has it: a name, and the two counts.
    receipts: Sequence[tuple[str, int, int]] = ()

    def book(self, ledger: StoreLedger, rows: Sequence[Row], shares: Sequence[Share | None] = ()) -> None:
        """``shares`` has each row's share in a job."""
        for note in self.notes:
            ledger.note(note)
        if self.saved_late or self.rejected_late:
            ledger.count_moved(self.saved_late, self.rejected_late)
        for receipt in self.receipts:
            ledger.post_receipt(*receipt)
        if not (shares or self.rejected or self.saved or self.unkept):
            ledger.commit(len(rows))
            return
        for row, share in zip_longest(rows, shares):
            if id(row) in self.rejected:
                ledger.reject(1, share)
            elif id(row) in self.saved:
                ledger.save(1, share)
            elif id(row) not in self.unkept:
                ledger.commit(1, share)


class Loader:
    """Owns the session and the two files, and decides how long to wait for a database that is down."""

    def __init__(
        self,
        target: Destination,
        rejects: Path,
        saved: Path,
        spider: Spider | None = None,
        is_stopping: Callable[[], bool] = lambda: False,
        rows_of_job: Callable[[], int] = lambda: 0,
    ) -> None:
        self._rows_of_job = rows_of_job
        self.target = target
        self._is_stopping = is_stopping
        self.stop_waiting = threading.Event()
        self._rejects = RejectsFile(rejects)
        self._saved = RejectsFile(saved)
        self._log = logging.LoggerAdapter(logger, {"spider": spider})
        self._notes: dict[str, None] = {}
        self._warned: set[str] = set()
        self._failure: str | None = None
        self._reject_count = 0
        self._session = target.session(self._warn)

    def open(self) -> LoadReport:
        try:
            self.patiently(lambda: self._session.open(self._rows_of_job()), give_up_on=(Unreachable,))
        except DatabaseError as error:
            self._session.disconnect()
            raise ConfigurationError(f"Cannot use the database {self.target}: {error}") from None
        return self.report()

    def close(self) -> None:
        self._session.close()

    def load(self, rows: list[Row], before_commit: Callable[[], object] = lambda: None) -> LoadReport:
        """Never raises."""
        parts, rejected = [rows], Rejected()
        with self.giving_up():
            while parts:
                self._write_last(parts, rejected, before_commit)
        ids = {id(row) for row, _ in rejected}
        kept, unkept = (ids, set[int]()) if self.keep_rejected(rejected) else (set[int](), ids)
        left = [row for part in reversed(parts) for row in part]
        report = self.save(left, self._failure or "") if left else self.report()
        return replace(report, rejected=kept, unkept=unkept | report.unkept)

    def write(self, rows: list[Row]) -> Rejected:
        """For rows that have a home already: it keeps none, and raises if the database fails."""
        parts, rejected = [rows], Rejected()
        while parts:
            self._write_last(parts, rejected, lambda: None)
        return rejected

    @contextmanager
    def giving_up(self) -> Iterator[None]:
        """An error becomes the failure of every later report."""
        try:
            yield
        except Exception as error:
            if not self._failure:
                self._give_up(error)

    @property
    def has_rejected(self) -> bool:
        return self._reject_count > 0

    def _write_last(self, parts: list[list[Row]], rejected: Rejected, before_commit: Callable[[], object]) -> None:
        """Takes the last part off once it is dealt with. One that is refused as a whole is halved."""
        part = parts[-1]
        try:
            rejected += self.patiently(lambda: self._session.write(part, before_commit))
        except BadRow as error:
            if half := len(part) // 2:
                parts[-1:] = [part[half:], part[:half]]
                return
            rejected.append((part[0], str(error)))
        parts.pop()

    def save(self, rows: Sequence[Row], reason: str) -> LoadReport:
        """Any thread may call this."""
        is_kept, ids = self.keep_saved([(row, reason) for row in rows]), set(map(id, rows))
        return self.report(saved=ids) if is_kept else self.report(unkept=ids)

    def keep_saved(self, rows: Rejected) -> bool:
        note = f"Saved rows are in {self._saved.path}. Load them with: twscrape replay {self._saved.path}"
        return self._keep(self._saved, rows, note)

    def keep_doubted(self, run: str, rows: Rejected) -> bool:
        """Each bad run has its own file, so that no replay of other rows brings these along."""
        path = self._saved.path.with_stem(f"{self._saved.path.stem}.missed-{run[-8:]}")
        note = (
            f"The run missed its expectations, so rows that would empty a stored value were saved in {path}."
            f" Only if those values are really gone, load them with: twscrape replay {path}"
        )
        return self._keep(RejectsFile(path), rows, note)

    def patiently(self, attempt: Callable[[], T], give_up_on: tuple[type[Exception], ...] = ()) -> T:
        if self._failure:
            raise DatabaseError(self._failure)
        delay, since = _FIRST_DELAY, None
        while True:
            try:
                result = attempt()
            except BadRow:
                raise
            except Exception as error:
                self._session.disconnect()
                if not isinstance(error, Unavailable) or isinstance(error, give_up_on):
                    raise
                since = since or time.monotonic()
                self._wait(error, delay, time.monotonic() - since)
                delay = min(delay * 2, _MAX_DELAY)
            else:
                if since:
                    self._log.info("The database %s is available again", self.target)
                return result

    def _wait(self, error: Exception, delay: float, waited: float) -> None:
        timeout = self.target.outage_timeout
        if (remaining := timeout - waited) <= 0:
            raise DatabaseError(f"{error}; gave up after {timeout:g} s (DATABASE_OUTAGE_TIMEOUT)")
        delay = min(delay, remaining)
        message = "Waiting for the database %s: %s. Retrying in %.2f s, giving up in %.0f s."
        self._log.warning(message, self.target, str(error), delay, remaining)
        if (waited >= _PATIENCE_WHEN_STOPPING and self._is_stopping()) or self.stop_waiting.wait(delay):
            raise DatabaseError(f"{error}; the crawl was stopped while waiting")

    def _give_up(self, error: Exception) -> None:
        is_expected = isinstance(error, DatabaseError)
        cause = hide_password(str(error) if is_expected else repr(error))
        self._failure = f"Cannot write to the database {self.target}: {cause}"
        self._log.error("%s. Saving rows to %s.", self._failure, self._saved.path, exc_info=not is_expected)

    def keep_rejected(self, rejected: Rejected) -> bool:
        for _, reason in rejected:
            self._reject_count += 1
            level = logging.ERROR if self._reject_count <= _LOGGED_REJECTS else logging.DEBUG
            self._log.log(level, "%s rejected a row, kept in %s: %r", self.target, self._rejects.path, reason)
        note = f"Rejected rows are in {self._rejects.path}. Repair them, then: twscrape replay {self._rejects.path}"
        return not rejected or self._keep(self._rejects, rejected, note)

    def _keep(self, file: RejectsFile, rows: Rejected, note: str) -> bool:
        store, place = self.target.place()
        records = [encode_record(store, reason, row, **place) for row, reason in rows]
        try:
            file.extend(records)
        except OSError as error:
            self._failure = self._failure or f"Cannot write to {file.path}: {error}"
            lines = b"".join(records).decode()
            self._log.error("Cannot write to %s: %s. These rows are now only here:\n%s", file.path, error, lines)
            return False
        self._notes[note] = None
        return True

    def _warn(self, message: str) -> None:
        if message in self._warned or len(self._warned) >= _MAX_WARNINGS:
            return
        self._warned.add(message)
        self._log.warning("%s: %s", self.target, message)
        self._notes[message if len(self._warned) <= _NOTED_WARNINGS else "The log has more warnings."] = None

    def report(self, saved: Set[int] = frozenset(), unkept: Set[int] = frozenset()) -> LoadReport:
        return LoadReport(saved=saved, unkept=unkept, failure=self._failure, notes=list(self._notes))
