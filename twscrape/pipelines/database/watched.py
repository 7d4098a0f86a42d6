"""A table whose writes are held or tracked, and what is done about that when the run ends."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

from twscrape.base.run import Run
from twscrape.base.values import Row
from twscrape.pipelines.database.changes.tracker import Tracker, Tracking
from twscrape.pipelines.database.destination import Rejected
from twscrape.pipelines.database.errors import DatabaseError
from twscrape.pipelines.database.holding import HELD, HeldRows
from twscrape.pipelines.database.loader import Loader, LoadReport
from twscrape.pipelines.database.target import Target
from twscrape.pipelines.database.values import as_utc

T = TypeVar("T")

_MISSED = "it would empty a stored value, and its run missed its expectations"


class Ending(NamedTuple):
    """What the run's verdict means for a table."""

    held_rows: Literal["store", "save", "leave"]
    #: Why an item that the run did not find may still exist. None if the run was complete and good.
    doubt: str | None


class WatchedTable:
    """Both the loader's destination and its one session. It looks at ``run`` only when it opens."""

    def __init__(self, target: Target, run: Run, tracking: Tracking | None) -> None:
        self._target, self._run, self._tracking = target, run, tracking
        self.outage_timeout = target.outage_timeout
        self._held: HeldRows | None = None
        self._tracker: Tracker | None = None
        #: By kind, once ``settle`` has counted them.
        self.changes: Mapping[str, int] = {}

    @classmethod
    def for_replay(cls, target: Target, recorded: Mapping[str, Any]) -> "WatchedTable":
        """``recorded`` is from ``place``."""
        run = Run()
        run.identity, run.crawl = recorded["run"], recorded["crawl"]
        untracked, started = tuple(recorded["untracked"]), as_utc(recorded["started"])
        return cls(target, run, Tracking(recorded["spider"], untracked, started, is_replay=True))

    def __str__(self) -> str:
        return str(self._target)

    def session(self, warn: Callable[[str], None]) -> "WatchedTable":
        self._table = self._target.session(warn)
        return self

    def place(self) -> tuple[str, Mapping[str, object]]:
        store, place = self._target.place()
        if (tracking := self._tracking) is None:
            return store, place
        run = {"run": self._run.identity, "crawl": self._run.crawl, "spider": tracking.spider}
        recorded = run | {"started": tracking.started.isoformat(), "untracked": list(tracking.untracked)}
        return store, {**place, "tracking": recorded}

    def open(self, rows_of_job: int) -> None:
        table = self._table
        table.open(rows_of_job)
        self._held = HeldRows(table, self._run) if self._run.has_expectations else None
        self._tracker = Tracker(table, self._run, self._tracking) if self._tracking else None
        table.watchers = [watcher for watcher in (self._held, self._tracker) if watcher is not None]
        if self._tracker is not None:
            table.transaction(self._tracker.open)

    def write(self, rows: list[Row], before_commit: Callable[[], object]) -> Rejected:
        return self._table.write(rows, before_commit)

    def disconnect(self) -> None:
        self._table.disconnect()

    def close(self) -> None:
        self._table.close()

    @property
    def left_out(self) -> int:
        """By a replay, as out of date."""
        return len(self._tracker.outdated) if self._tracker else 0

    def settle(self, loader: Loader, ending: Ending) -> LoadReport:
        """Deals with the held rows, and then counts the changes. Never raises."""
        settlement = LoadReport()
        with loader.giving_up():
            if self._held is not None:
                self._settle_held(self._held, loader, ending, settlement)
            doubt = ending.doubt or ("rows were rejected" if loader.has_rejected else None)
            if self._held is not None and not doubt:
                self._patiently(loader, self._held.forget_earlier_runs)
            if (tracker := self._tracker) is not None:
                self.changes = self._patiently(loader, lambda: tracker.conclude(finds_vanished=not doubt))
                # Workers that are stopped each have a count of their own, and the summary would list them all.
                if not self._run.is_supervised or (self._run.verdict and self._run.verdict.is_complete):
                    counts = ", ".join(f"{count:,} {kind}" for kind, count in self.changes.items())
                    remark = f" (nothing vanishes, as {doubt})" if doubt else ""
                    settlement.notes.append(f"Changes: {counts}{remark}")
        report = loader.report()
        if report.failure and self._held is not None and self._held.has_held:
            settlement.notes.append(f"Rows that would empty a stored value may be left in {HELD.name}, unwritten.")
        settlement.failure, settlement.notes = report.failure, settlement.notes + report.notes
        return settlement

    def _settle_held(self, held: HeldRows, loader: Loader, ending: Ending, settlement: LoadReport) -> None:
        if ending.held_rows == "leave":
            if self._patiently(loader, held.any):
                settlement.notes.append(f"Rows that would empty a stored value wait in {HELD.name} for the job's end.")
            return
        self._table.watchers.remove(held)
        while rows := self._patiently(loader, held.some):
            if ending.held_rows == "save":
                keep = partial(loader.keep_doubted, self._run.identity)
                settlement.saved_late += self._take(held, loader, rows, dict.fromkeys(rows, _MISSED), keep)
            else:
                reasons = {id(row): reason for row, reason in loader.write(list(rows.values()))}
                refused = {slot: reasons[id(row)] for slot, row in rows.items() if id(row) in reasons}
                settlement.rejected_late += self._take(held, loader, rows, refused, loader.keep_rejected)

    def _take(
        self,
        held: HeldRows,
        loader: Loader,
        rows: Mapping[str, Row],
        reasons: dict[str, str],
        file: Callable[[Rejected], bool],
    ) -> int:
        """Ends the holding of the rows. Those with a reason go to the file first, and their number is returned."""
        count = len(reasons)

        def keep(slots: list[str]) -> None:
            # Popped, since a lost connection brings us here again.
            if (pairs := [(rows[slot], reasons.pop(slot)) for slot in slots if slot in reasons]) and not file(pairs):
                raise DatabaseError("held rows could not be moved to a file")

        self._patiently(loader, lambda: held.take(list(rows), keep))
        return count - len(reasons)

    def _patiently(self, loader: Loader, work: Callable[[], T]) -> T:
        return loader.patiently(lambda: self._table.transaction(work))
