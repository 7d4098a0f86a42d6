"""A table whose writes are held or tracked, and what is done about that when the run ends."""

from collections.abc import Callable, Mapping
from functools import partial
from secrets import token_hex
from typing import Any, Literal, NamedTuple, TypeVar

from twscrape.base.run import Run
from twscrape.base.values import Row
from twscrape.pipelines.database.changes.tracker import Tracker, Tracking
from twscrape.pipelines.database.destination import Rejected
from twscrape.pipelines.database.errors import BadRow, DatabaseError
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
        self._is_job = self.has_lost_drops = False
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

    def note_drops(self, keys: list[Row], loader: Loader) -> LoadReport:
        """Items with these keys were found, and then dropped. Never raises."""
        with loader.giving_up():
            self._note_found(keys, loader)
        report = loader.report()
        self.has_lost_drops |= bool(report.failure)
        return report

    def _note_found(self, keys: list[Row], loader: Loader) -> None:
        assert self._tracker is not None
        try:
            self._patiently(loader, partial(self._tracker.note_found, keys))
        except BadRow:  # No row can have a key that does not fit its column.
            for part in (keys[: len(keys) // 2], keys[len(keys) // 2 :]) if len(keys) > 1 else ():
                self._note_found(part, loader)

    def settle(self, loader: Loader, ending: Ending, is_job: bool) -> LoadReport:
        """Deals with the held rows, and then counts the changes. Never raises."""
        settlement, self._is_job = LoadReport(), is_job
        with loader.giving_up():
            if self._held is not None:
                self._settle_held(self._held, loader, ending, settlement)
                settlement.receipts = self._patiently(loader, self._held.receipts) if self._is_job else ()
            if any(saved for _, saved, _ in settlement.receipts):
                loader.keep_doubted(self._run.identity, [])  # For its note, if an earlier run of the job saved them.
            doubt = ending.doubt or ("rows were rejected" if loader.has_rejected or settlement.receipts else None)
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
                settlement.saved_late += self._take(held, loader, rows, dict.fromkeys(rows, _MISSED), is_saving=True)
            else:
                reasons = {id(row): reason for row, reason in loader.write(list(rows.values()))}
                refused = {slot: reasons[id(row)] for slot, row in rows.items() if id(row) in reasons}
                settlement.rejected_late += self._take(held, loader, rows, refused, is_saving=False)

    def _take(
        self, held: HeldRows, loader: Loader, rows: Mapping[str, Row], reasons: dict[str, str], *, is_saving: bool
    ) -> int:
        """Ends the holding of the rows. Those with a reason go to a file first, and their number is returned."""
        count, name = len(reasons), token_hex(8)
        file = partial(loader.keep_doubted, self._run.identity) if is_saving else loader.keep_rejected

        def keep(slots: list[str]) -> None:
            # Popped, since a lost connection brings us here again.
            if (pairs := [(rows[slot], reasons.pop(slot)) for slot in slots if slot in reasons]) and not file(pairs):
                raise DatabaseError("held rows could not be moved to a file")
            if self._is_job and (moved := count - len(reasons)):
                held.write_receipt(name, *((moved, 0) if is_saving else (0, moved)))

        self._patiently(loader, lambda: held.take(list(rows), keep))
        return count - len(reasons)

    def _patiently(self, loader: Loader, work: Callable[[], T]) -> T:
        return loader.patiently(lambda: self._table.transaction(work))
