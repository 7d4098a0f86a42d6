"""Keeps a job in its journal.

The reactor's thread works in one open transaction, which each checkpoint commits to the write-ahead log.
Another thread then copies the log into the file and waits for the disk. Most requests are handed out and
confirmed between two commits, so only the rest are written to ``running``, and their keys to ``claims``.
"""

import json
import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from typing import TypeVar, cast

from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThreadPool

from twscrape.base.protocols import hosts_of
from twscrape.http import Request
from twscrape.job.accounts import ANSWERED, SCHEDULED, WAITING
from twscrape.job.in_hand import SUSPECT
from twscrape.job.job import Job
from twscrape.job.journal.backlog import Backlog
from twscrape.job.journal.folder import JobFolder, explaining
from twscrape.job.journal.seen import SeenTable
from twscrape.job.work import KEY_SIZE, Entry, Work

logger = logging.getLogger("twscrape.core.scheduler")

Method = TypeVar("Method", bound=Callable[..., object])

_ADVICE = "Once that is put right, the same command goes on from the last checkpoint"
_SETUP = """
PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 16000;
BEGIN;
CREATE TABLE IF NOT EXISTS waiting (host, rank, place, lineage, text, PRIMARY KEY (host, rank, place)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS running (host, rank, place, lineage, text);
CREATE TABLE IF NOT EXISTS seen (key PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS claims (work, keys);
CREATE TABLE IF NOT EXISTS cookies (name PRIMARY KEY, text);
CREATE TABLE IF NOT EXISTS failed (host, rank, place, lineage, text, record, undo, is_fatal);
CREATE TABLE IF NOT EXISTS suspects (lineage PRIMARY KEY, strikes);
CREATE TABLE IF NOT EXISTS answered (host PRIMARY KEY, url);
CREATE INDEX IF NOT EXISTS claims_of_work ON claims (work);
"""
_GOOD_PAGES = "SELECT url FROM answered ORDER BY rowid DESC LIMIT ?"
_MAX_HOSTS_RECALLED = 10_000
_ACCUSE = (
    "INSERT INTO suspects VALUES (?, ?) ON CONFLICT (lineage) DO UPDATE SET strikes = max(strikes, excluded.strikes)"
)


def _guarded(otherwise: bool | None) -> Callable[[Method], Method]:
    """After an error SQLite may have rolled back, so the first one ends the run."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def guarded(journal: "Journal", *args: object, **kwargs: object) -> object:
            if journal.job.has_failed or journal.is_closed:
                return otherwise
            try:
                return method(journal, *args, **kwargs)
            except (sqlite3.Error, UnicodeError) as error:
                journal.job.fail(f"Cannot write to JOBDIR {journal.folder.path}: {error}. {_ADVICE}")
                return otherwise

        return cast(Method, guarded)

    return decorate


class Journal:
    """The frontier of a job on one machine."""

    def __init__(self, job: Job) -> None:
        self.job = job
        renew = job.crawler.settings.getbool("JOBDIR_RENEW")
        self.folder = JobFolder(job.crawler.settings["JOBDIR"], job.crawler.spider.name, "job", renew)
        self._db = self.folder.db
        self._execute = self._db.cursor().execute
        record = self.folder.record
        self.totals = Counter[str](json.loads(record.get("ledger", "{}")))
        self.identity = record.get("identity", job.crawler.this_run.identity)
        self._figures = Counter(json.loads(record.get("figures", "{}")))
        self._waiting, self._serial = self._figures["waiting"], self._figures["serial"]
        self._backlog = Backlog(self._db)
        self._seen = SeenTable(self._db, is_empty=not self._figures["runs"])
        self._out: dict[int, Entry] = {}
        self._claims: dict[Work, bytearray] = {}
        self._claims_on_disk: set[Work] = set()
        self._strikes: dict[bytes, int] = {}
        self.is_closed = False
        try:
            with explaining(self.folder.path):
                self._recover()
        except Exception:
            self.close()
            raise

    def open(self, accused: dict[bytes, int]) -> dict[str, str]:
        with explaining(self.folder.path):
            self._db.executemany(_ACCUSE, accused.items())
            self._recall_hosts()
            self._queue_failed_pages()
            self._strikes = dict(self._db.execute("SELECT * FROM suspects"))
            self._write({"identity": self.identity})
        record, extra = self.folder.record, {"spider": self.job.crawler.spider}
        if self._waiting:
            logger.info("Resuming crawl (%(queuesize)d requests scheduled)", {"queuesize": self._waiting}, extra=extra)
        elif record.get("reason") == "finished":
            message = "The job in %s has finished, so only new start requests run. To crawl again, set JOBDIR_RENEW"
            logger.warning(message, self.folder.path, extra=extra)
        if "start" in record and record.get("reason") != "finished":
            self.job.expect_no_new_start_requests()
        return record

    def __len__(self) -> int:
        return self._waiting

    def has_pending(self) -> bool:
        return self._waiting > 0

    def is_live(self, run: str) -> bool:
        return False

    @_guarded(otherwise=False)
    def has_seen(self, key: bytes) -> bool:
        return key in self._seen

    @_guarded(otherwise=None)
    def push(self, request: Request, entry: Entry, keys: list[bytes], replaces: Work | None) -> None:
        host, rank, step, lineage, text = entry
        for key in keys:
            self._seen.add(key)
        self._serial += 1
        self._backlog.push(Entry(host, rank, step * self._serial, lineage, text))
        self._waiting += 1
        if replaces is None or replaces.entry is None or not self._out.pop(replaces.entry.place, None):
            self.totals[SCHEDULED] += 1

    def pop(self, has_room: Callable[[str], bool]) -> Work | None:
        return self._pop(has_room) if self._waiting else None

    @_guarded(otherwise=True)
    def claim(self, key: bytes, work: Work, insist: bool = False) -> bool:
        if key in self._seen:
            return False
        self._seen.add(key)
        self._claims.setdefault(work, bytearray()).extend(key)
        return True

    def release(self, work: Work) -> None:
        """The downloader's own slots are all the limit that one process needs."""

    @_guarded(otherwise=None)
    def commit(self, works: list[Work], record: dict[str, str]) -> Deferred[None]:
        for work in works:
            self._confirm(work)
        self._backlog.write()
        self._seen.write()
        self._write_unconfirmed()
        self._db.executemany("REPLACE INTO cookies VALUES (?, ?)", self.job.cookies.take_changes().items())
        self.totals.update(self.job.books.totals_of(works))
        self._write(record)
        reactor = self.job.crawler.reactor
        return deferToThreadPool(reactor, reactor.getThreadPool(), self._sync)

    def latest_totals(self) -> dict[str, int]:
        return self.totals

    def failed_pages(self) -> list[str]:
        return [record for (record,) in self._db.execute("SELECT record FROM failed")]

    def seen_keys(self) -> list[bytes]:
        return [key for (key,) in self._db.execute("SELECT key FROM seen")]

    def close(self) -> None:
        self.is_closed = True
        self.folder.close()

    def _recover(self) -> None:
        """One transaction, so a kill in the middle of it changes nothing."""
        self._db.executescript(_SETUP)
        self._waiting += self._execute("INSERT INTO waiting SELECT * FROM running").rowcount
        for (keys,) in self._db.execute("SELECT keys FROM claims"):
            unclaimed = [(keys[at : at + KEY_SIZE],) for at in range(0, len(keys), KEY_SIZE)]
            self._db.executemany("DELETE FROM seen WHERE key = ?", unclaimed)
        self._execute("DELETE FROM running")
        self._execute("DELETE FROM claims")
        self.job.cookies.adopt(self._db.execute("SELECT name, text FROM cookies"))
        self._figures["runs"] += 1
        if SCHEDULED not in self.totals:  # Format 1 knew only how many requests were done.
            self.totals.update({SCHEDULED: self._figures["done"] + self._waiting, ANSWERED: self._figures["done"]})
        self._write({})

    def _recall_hosts(self) -> None:
        """A run that starts during an outage would otherwise take the host for one that never answered."""
        if hosts := hosts_of(self.job.crawler.engine):
            hosts.on_first_answer = self._note_answer
            for (url,) in self._db.execute(_GOOD_PAGES, (_MAX_HOSTS_RECALLED,)):
                hosts.trust(url)

    @_guarded(otherwise=None)
    def _note_answer(self, host: str, url: str) -> None:
        self._execute("REPLACE INTO answered VALUES (?, ?)", (str(host), url))

    def _queue_failed_pages(self) -> None:
        which = f"FROM failed WHERE text IS NOT NULL AND is_fatal <= {self.folder.record.get('reason') == 'finished':d}"
        for (undo,) in self._db.execute(f"SELECT undo {which}"):
            self.totals.subtract(json.loads(undo))
        self._execute(f"REPLACE INTO suspects SELECT lineage, {SUSPECT} {which} AND is_fatal")
        if count := self._execute(f"INSERT INTO waiting SELECT host, rank, place, lineage, text {which}").rowcount:
            logger.info("Trying %s failed pages again", f"{count:,}", extra={"spider": self.job.crawler.spider})
        self._execute(f"DELETE {which}")
        self._waiting += count
        self._figures["done"] -= count

    @_guarded(otherwise=None)
    def _pop(self, has_room: Callable[[str], bool]) -> Work | None:
        entry = self._backlog.pop(has_room)
        if entry is None:
            return None
        self._waiting -= 1
        self._out[entry.place] = entry
        work = Work(entry.lineage, entry)
        work.strikes = self._strikes.get(entry.lineage, 0)
        return work

    def _confirm(self, work: Work) -> None:
        if work.entry is not None and work.entry.place in self._out:
            del self._out[work.entry.place]
            self._figures["done"] += 1
        for record, entry, undo, is_fatal in work.failures:
            if entry is not None and not entry.place:
                self._serial += 1
                entry = entry._replace(place=self._serial)
            row = (*(entry or [None] * len(Entry._fields)), record, json.dumps(undo), is_fatal)
            self._execute("INSERT INTO failed VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
        self._claims.pop(work, None)
        if work in self._claims_on_disk:
            self._claims_on_disk.remove(work)
            self._execute("DELETE FROM claims WHERE work = ?", (id(work),))

    def _write_unconfirmed(self) -> None:
        self._execute("DELETE FROM running")
        self._db.executemany("INSERT INTO running VALUES (?, ?, ?, ?, ?)", self._out.values())
        self._db.executemany("INSERT INTO claims VALUES (?, ?)", [(id(w), keys) for w, keys in self._claims.items()])
        self._claims_on_disk.update(self._claims)
        self._claims.clear()

    def _write(self, record: dict[str, str]) -> None:
        now = {"waiting": self._waiting, "running": len(self._out), "serial": self._serial, "time": int(time.time())}
        figures = json.dumps({**self._figures, **now})
        self.totals[WAITING] = self._waiting + len(self._out)
        totals = json.dumps({name: count for name, count in self.totals.items() if count})
        self.folder.write(record | {"figures": figures, "ledger": totals})
        # Reading outside a transaction would lock and unlock the file for every statement.
        self._execute("BEGIN")

    def _sync(self) -> None:
        with closing(sqlite3.connect(self.folder.journal)) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")
