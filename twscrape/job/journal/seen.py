"""The keys that a journal has seen, in a fixed amount of memory."""

import sqlite3

_MAX_UNWRITTEN = 20_000
_FILTER_BYTES = 1 << 22


class SeenTable:
    def __init__(self, db: sqlite3.Connection, is_empty: bool) -> None:
        self._db = db
        self._unwritten: set[bytes] = set()
        # A key whose bit is clear is new, with no need to ask the disk. Any bit may belong to an earlier run.
        self._bits = bytearray(b"\x00" if is_empty else b"\xff") * _FILTER_BYTES

    def __contains__(self, key: bytes) -> bool:
        if not self._bits[hash(key) % _FILTER_BYTES] & 1 << key[0] % 8:
            return False
        return key in self._unwritten or bool(self._db.execute("SELECT 1 FROM seen WHERE key = ?", (key,)).fetchone())

    def add(self, key: bytes) -> None:
        self._bits[hash(key) % _FILTER_BYTES] |= 1 << key[0] % 8
        self._unwritten.add(key)
        if len(self._unwritten) > _MAX_UNWRITTEN:
            self.write()

    def write(self) -> None:
        self._db.executemany("INSERT OR IGNORE INTO seen VALUES (?)", zip(sorted(self._unwritten)))
        self._unwritten.clear()
