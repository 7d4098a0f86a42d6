"""The requests that wait in a journal.

A statement for each request would cost as much as the rest of its crawl. So new entries gather in memory and
are written together, unless they have left by then, and those on the disk are read back in batches.
"""

import sqlite3
from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any

from twscrape.job.work import Entry
from twscrape.scheduler.queues import HostLine

# Further hosts wait on the disk until half of these are done.
MAX_HOSTS_IN_LINE = 20_000
_MAX_BYTES_IN_MEMORY = 8 << 20
_ENTRY_BYTES = 300
_MAX_BATCH = 64

_FIRST_ROWS = "SELECT * FROM waiting WHERE host = ? ORDER BY rank, place LIMIT ?"
_DELETE_UP_TO = "DELETE FROM waiting WHERE host = ? AND (rank, place) <= (?, ?)"
_NEXT_HOST = "SELECT host, rank FROM waiting WHERE host > ? ORDER BY host, rank LIMIT 1"


class _Host:
    __slots__ = ("batch", "best_on_disk", "entries")

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        # Compares like an entry. None if the disk has none, and less than any until the disk has been asked.
        self.best_on_disk: tuple[Any, ...] | None = ()
        self.batch = 1


class Backlog:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._line = HostLine()
        # What is in memory is not in the table.
        self._hosts: dict[str, _Host] = {}
        self._size = 0
        # The last host that was brought into the line, while more may wait outside it. Any text is more than 0.
        self._overflow: str | int | None = 0

    def push(self, entry: Entry) -> None:
        name = entry.host
        heappush((self._hosts.get(name) or self._add_host(name)).entries, entry)
        if len(self._line.places) < MAX_HOSTS_IN_LINE or name in self._line.places:
            self._line.offer(name, entry.rank >> 1)
        elif self._overflow is None:
            self._overflow = 0
        self._size += len(entry.text) + _ENTRY_BYTES
        if self._size > _MAX_BYTES_IN_MEMORY:
            self.write()

    def pop(self, has_room: Callable[[str], bool]) -> Entry | None:
        if self._overflow is not None and len(self._line.places) <= MAX_HOSTS_IN_LINE // 2:
            self._fill_line()
        name = self._line.take(has_room)
        if name is None:
            return None
        host = self._hosts.get(name) or self._add_host(name)
        if host.best_on_disk is not None and (not host.entries or host.best_on_disk < host.entries[0]):
            self._read(name, host)
        entry = heappop(host.entries)
        if host.entries:
            self._line.offer(name, host.entries[0].rank >> 1)
        if host.best_on_disk:
            self._line.offer(name, host.best_on_disk[1] >> 1)
        if self._size > _MAX_BYTES_IN_MEMORY:
            self.write()
        return entry

    def write(self) -> None:
        """Puts every entry into the table."""
        entries = sorted(entry for host in self._hosts.values() for entry in host.entries)
        self._db.executemany("INSERT INTO waiting VALUES (?, ?, ?, ?, ?)", entries)
        self._hosts.clear()
        self._size = 0

    def _add_host(self, name: str) -> _Host:
        host = self._hosts[name] = _Host()
        return host

    def _read(self, name: str, host: _Host) -> None:
        rows = self._db.execute(_FIRST_ROWS, (name, host.batch + 1)).fetchall()
        host.best_on_disk = rows.pop()[:3] if len(rows) > host.batch else None
        size = sum(len(row[-1]) + _ENTRY_BYTES for row in rows)
        if size < _MAX_BYTES_IN_MEMORY // _MAX_BATCH:
            host.batch = min(2 * host.batch, _MAX_BATCH)
        self._size += size
        for row in rows:
            heappush(host.entries, Entry._make(row))
        if rows:
            self._db.execute(_DELETE_UP_TO, rows[-1][:3])

    def _fill_line(self) -> None:
        """Goes round the hosts on the disk, from where it last stopped."""
        self.write()
        is_whole_round = self._overflow == 0
        while len(self._line.places) < MAX_HOSTS_IN_LINE:
            if row := self._db.execute(_NEXT_HOST, (self._overflow,)).fetchone():
                self._overflow = row[0]
                self._line.offer(row[0], row[1] >> 1)
            elif is_whole_round:
                self._overflow = None
                return
            else:
                self._overflow, is_whole_round = 0, True
