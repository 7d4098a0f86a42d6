"""A job's folder: whose it is, whether it is in use, and its SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from twscrape.base.run import FINAL_REASONS
from twscrape.exceptions import ConfigurationError

VERSION = 2
_APPLICATION_ID = 0x74777363
_JOURNAL = "journal.sqlite"
_LOCK = "lock"
# Long enough to sit out the look that "twscrape jobs" takes at the lock.
_LOCK_PATIENCE = 0.5
_OWNERS = {"job": "a crawl of its own", "worker": "a worker with FRONTIER_URL", "workers": "a crawl with --workers"}


class JobFolder:
    """Holds the folder until ``close()``. Raises ConfigurationError, having changed nothing that was there."""

    def __init__(self, path: str | Path, spider: str, kind: str, renew: bool = False) -> None:
        self.path = Path(path)
        self.journal = self.path / _JOURNAL
        with ExitStack() as opened, explaining(self.path):
            _refuse_scrapys(self.path)
            self.path.mkdir(parents=True, exist_ok=True)
            opened.enter_context(closing(self._lock()))
            self.db = opened.enter_context(closing(sqlite3.connect(self.journal)))
            self.record = read_record(self.db, self.path) or self._create(spider, kind)
            self._check_owner(spider, kind)
            self.db.execute(f"PRAGMA user_version = {VERSION}")
            if renew and self.record.get("reason") in FINAL_REASONS:
                self.empty()
            self.close = opened.pop_all().close

    def write(self, changes: dict[str, str]) -> None:
        """Commits these changes to the record, with whatever else the connection has done."""
        self.db.executemany("REPLACE INTO record VALUES (?, ?)", changes.items())
        self.db.commit()
        self.record |= changes

    def empty(self) -> None:
        """One transaction, so a kill leaves either the finished job or a new one."""
        for (table,) in self.db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            self.db.execute(f'DELETE FROM "{table}"')
        self.record = {name: self.record[name] for name in ("spider", "kind")}
        self.write(self.record)

    def _lock(self) -> sqlite3.Connection:
        lock = try_lock(self.path / _LOCK, _LOCK_PATIENCE)
        if lock is None:
            raise ConfigurationError(f"JOBDIR {self.path} is in use by another process, and each needs its own")
        return lock

    def _create(self, spider: str, kind: str) -> dict[str, str]:
        self.record = {"spider": spider, "kind": kind}
        self.db.executescript(
            f"""PRAGMA journal_mode = WAL; BEGIN;
            PRAGMA application_id = {_APPLICATION_ID};
            CREATE TABLE record (name TEXT PRIMARY KEY, value TEXT)"""
        )
        self.write(self.record)
        return self.record

    def _check_owner(self, spider: str, kind: str) -> None:
        if (owner := self.record["spider"]) != spider:
            raise ConfigurationError(f"JOBDIR {self.path} belongs to the spider {owner!r}: give {spider!r} its own")
        if (owner := self.record["kind"]) != kind:
            raise ConfigurationError(f"JOBDIR {self.path} belongs to {_OWNERS[owner]}, not to {_OWNERS[kind]}")


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise ConfigurationError(f"Cannot use JOBDIR {folder}: {error}") from error


def read_record(db: sqlite3.Connection, folder: Path) -> dict[str, str]:
    """Empty for a journal that was never begun."""
    version, application, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if not tables:
        return {}
    if application != _APPLICATION_ID:
        raise ConfigurationError(f"{folder / _JOURNAL} is not the journal of a twscrape job")
    if version > VERSION:
        raise ConfigurationError(f"JOBDIR {folder} was written by a newer twscrape (format {version}): upgrade it")
    return dict(db.execute("SELECT name, value FROM record"))


def inspect_folder(folder: Path) -> tuple[dict[str, str], bool]:
    """A job's record, and whether it is running. Changes nothing."""
    with explaining(folder):
        _refuse_scrapys(folder)
        if not (record := _record_in(folder)):
            raise ConfigurationError(f"There is no job in {folder}")
        lock = try_lock(folder / _LOCK, 0)
        if lock is not None:
            lock.close()
        return record, lock is None


def owner_of(folder: Path) -> str | None:
    """The spider whose job is in the folder, if there is one."""
    with explaining(folder):
        return _record_in(folder).get("spider")


def _record_in(folder: Path) -> dict[str, str]:
    if not (journal := folder / _JOURNAL).is_file():
        return {}
    with closing(sqlite3.connect(f"{journal.resolve().as_uri()}?mode=ro", uri=True)) as db:
        return read_record(db, folder)


def try_lock(file: Path, patience: float) -> sqlite3.Connection | None:
    """SQLite's lock works on every system, also between crawls of one process, and ends with its process."""
    lock = sqlite3.connect(file, timeout=patience)
    try:
        lock.executescript("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if "locked" in str(error):
            return None
        raise
    return lock


def _refuse_scrapys(folder: Path) -> None:
    # Not requests.seen, which a user's own duplicate filter may have begun by now.
    is_scrapys = any((folder / name).exists() for name in ("requests.queue", "spider.state"))
    if is_scrapys and not (folder / _JOURNAL).exists():
        raise ConfigurationError(
            f"JOBDIR {folder} was written by Scrapy, whose pickles twscrape does not read: "
            "finish that job with Scrapy, or name another folder"
        )
