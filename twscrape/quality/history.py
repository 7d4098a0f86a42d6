"""The SQLite file that ``RUN_HISTORY`` names: one row for each run, or for each job with all its runs."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from twscrape.base.ledger import Ledger
from twscrape.base.run import MISSED_REASON
from twscrape.exceptions import ConfigurationError
from twscrape.quality.expectations import FILLED, Usual, measured_items

VERSION = 1
MAX_RUNS = 400
BASELINE_RUNS = 5

_APPLICATION_ID = 0x74777368
_LOCK_PATIENCE = 10
_SETUP = f"""
CREATE TABLE IF NOT EXISTS runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, identity TEXT UNIQUE, crawl TEXT, spider TEXT, arguments TEXT,
    started REAL, ended REAL, reason TEXT, outcome TEXT, is_accepted INTEGER DEFAULT 0, ledger TEXT
);
CREATE INDEX IF NOT EXISTS runs_of_crawl ON runs (crawl, number);
PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {VERSION};
"""


class PastRun(NamedTuple):
    number: int
    #: The same in every process of a job.
    identity: str
    #: Stands for the spider with its arguments. Runs are compared only within one crawl.
    crawl: str
    spider: str
    arguments: str
    started: float
    ended: float | None
    reason: str | None
    #: "good", "missed", "failed", "stopped", "retry", or "unfinished" while it runs and after a kill.
    outcome: str
    is_accepted: bool
    ledger: Ledger


class RunHistory:
    """Holds nothing open, so any number of crawls may share the file. Raises ConfigurationError."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()

    def check(self) -> None:
        with self._open() as db:
            db.execute("BEGIN IMMEDIATE")

    def begin(self, identity: str, crawl: str, spider: str, arguments: str, started: float) -> None:
        with self._open() as db:
            columns = "identity, crawl, spider, arguments, started, outcome, ledger"
            row = (identity, crawl, spider, arguments, started, "unfinished", "{}")
            if not db.execute("SELECT 1 FROM runs WHERE identity = ?", (identity,)).fetchone():
                db.execute(f"INSERT OR IGNORE INTO runs ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            kept = [run.number for run in self._baseline(db, crawl, identity)]
            old = "SELECT number FROM runs WHERE crawl = ? ORDER BY number DESC LIMIT -1 OFFSET ?"
            stale = [row for row in db.execute(old, (crawl, MAX_RUNS)) if row[0] not in kept]
            db.executemany("DELETE FROM runs WHERE number = ?", stale)

    def end(self, identity: str, reason: str, outcome: str, ledger: Ledger) -> None:
        with self._open() as db:
            values = (time.time(), reason, outcome, json.dumps(ledger.as_dict()), identity)
            db.execute("UPDATE runs SET ended = ?, reason = ?, outcome = ?, ledger = ? WHERE identity = ?", values)

    def usual(self, crawl: str, identity: str = "") -> Usual | None:
        """Leaves out the run ``identity``, which is the one being judged."""
        with self._open() as db:
            runs = [run for run in self._baseline(db, crawl, identity) if run.ledger.scraped]
            # An accepted run that was cut short has the new shares, but no count.
            whole = "crawl = :crawl AND reason = 'finished' AND (is_accepted OR outcome = 'good' AND identity != :own)"
            counted = [run for run in runs if run.reason == "finished"] or _select(
                db, f"{whole} ORDER BY number DESC LIMIT 1", crawl=crawl, own=identity
            )
        if not (ledgers := [run.ledger for run in runs]):
            return None
        fills = [(ledger.tallies(FILLED), items) for ledger in ledgers if (items := measured_items(ledger))]
        names = dict.fromkeys(name for filled, _ in fills for name in filled)
        shares = {name: min(median(filled[name] / items for filled, items in fills), 1) for name in names}
        return Usual(median([run.ledger.scraped for run in counted] or [0]), shares)

    def runs(self, spider: str | None = None, limit: int = MAX_RUNS) -> list[PastRun]:
        """The newest first."""
        with self._open() as db:
            return _select(
                db, ":spider IS NULL OR spider = :spider ORDER BY number DESC LIMIT :most", spider=spider, most=limit
            )

    def runs_of(self, crawl: str, limit: int) -> list[PastRun]:
        """The same for one spider with its arguments."""
        with self._open() as db:
            return _select(db, "crawl = :crawl ORDER BY number DESC LIMIT :most", crawl=crawl, most=limit)

    def run(self, number: int) -> PastRun:
        with self._open() as db:
            if not (found := _select(db, "number = :number", number=number)):
                raise ConfigurationError(f"{self.path} has no run {number}")
            return found[0]

    def accept(self, run: PastRun) -> None:
        """Later runs are compared with this one, and with none before it."""
        if run.reason not in ("finished", MISSED_REASON) or run.outcome == "retry":
            raise ConfigurationError(f"Run {run.number} did not crawl everything, so it cannot be the new normal")
        with self._open() as db:
            db.execute("UPDATE runs SET is_accepted = 1 WHERE number = ?", (run.number,))

    @staticmethod
    def _baseline(db: sqlite3.Connection, crawl: str, identity: str) -> list[PastRun]:
        since = "(SELECT coalesce(max(number), 0) FROM runs WHERE crawl = :crawl AND is_accepted)"
        which = f"crawl = :crawl AND number >= {since} AND (is_accepted OR outcome = 'good' AND identity != :own)"
        return _select(db, f"{which} ORDER BY number DESC LIMIT {BASELINE_RUNS}", crawl=crawl, own=identity)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_LOCK_PATIENCE)) as db, db:
                self._check_format(db)
                yield db
        except (OSError, sqlite3.Error) as error:
            raise ConfigurationError(f"Cannot use RUN_HISTORY {self.path}: {error}") from error

    def _check_format(self, db: sqlite3.Connection) -> None:
        version, application, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if not tables:
            db.executescript(f"BEGIN IMMEDIATE; {_SETUP} COMMIT")
        elif application != _APPLICATION_ID:
            raise ConfigurationError(f"RUN_HISTORY {self.path} is some other database: give it a file of its own")
        elif version > VERSION:
            raise ConfigurationError(f"RUN_HISTORY {self.path} was written by a newer twscrape (format {version})")


def _select(db: sqlite3.Connection, condition: str, **values: object) -> list[PastRun]:
    rows = db.execute(f"SELECT * FROM runs WHERE {condition}", values)
    return [PastRun._make([*row, Ledger.from_dict(json.loads(ledger))]) for *row, ledger in rows]
