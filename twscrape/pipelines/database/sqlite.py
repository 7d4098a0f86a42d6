"""The SQLite table.

Our own columns declare no type, so SQLite converts nothing: "007" stays text, and a Decimal
is kept as its digits.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from typing import Any, cast
from uuid import uuid4

from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable
from twscrape.pipelines.database.exactness import refuse_lost_digits, spells_number
from twscrape.pipelines.database.queries import Column, quoted
from twscrape.pipelines.database.sqlite_queries import MAX_PARAMETERS, SqliteQueries, interleaved
from twscrape.pipelines.database.table import (
    NUMERIC_TYPE,
    OWNER_MARK,
    Block,
    Schema,
    Table,
    has_owner_mark,
)
from twscrape.pipelines.database.target import SqliteAddress
from twscrape.pipelines.database.values import Decimals, PlainValues, Values, is_long_int

_LOCK_WAIT = 2.0
_ADDED_INDEX = "_twscrape_key_"
_OWN_INDEXES = ("sqlite_autoindex_", _ADDED_INDEX)
_KEEPS_TEXT = re.compile(r"(?!.*int)(.*(char|clob|text|blob).*)?", re.IGNORECASE)
_MAKES_TEXT = re.compile(r"(?!.*int).*(char|clob|text)", re.IGNORECASE)
_STRICT = re.compile(r"\bSTRICT\b[^)]*$", re.IGNORECASE)
_ONLY_FLOATS = re.compile(r"(?!.*int).*(real|floa|doub)", re.IGNORECASE)
_INTEGER = re.compile(r"\s*[+-]?\d{1,19}\s*", re.ASCII)
# Python 3.10 gives no error codes.
_PASSING = re.compile("is locked|is busy|disk is full|disk I/O error|no such table|has no column named")
_TOO_MUCH = re.compile("too many (columns|SQL variables)|malformed JSON|integer overflow")


class SqliteTable(Table):
    """A table in a file, which other processes may write to as well."""

    _connection: sqlite3.Connection | None

    def connect_to_read(self) -> None:
        path = cast("SqliteAddress", self.target.address).path
        with _translated():
            path.parent.mkdir(parents=True, exist_ok=True)
            wait = min(_LOCK_WAIT, self.target.outage_timeout)
            self._connection = sqlite3.connect(path, timeout=wait, isolation_level="IMMEDIATE")
        self.queries = SqliteQueries(self._execute)

    def _connect(self) -> None:
        self.connect_to_read()
        if not self._execute("SELECT 1 FROM sqlite_master LIMIT 1"):
            self._execute("PRAGMA journal_mode = WAL")  # Readers then never hold up the crawl.
        # SQLite opens a read-only file without complaint, so try a write that changes nothing.
        self._execute("BEGIN IMMEDIATE")
        self._execute(f"PRAGMA user_version = {self._execute('PRAGMA user_version')[0][0]}")
        self._execute("ROLLBACK")

    def _execute(self, sql: str, parameters: Values | None = None) -> list[Any]:
        assert self._connection
        if sql in ("COMMIT", "ROLLBACK") and not self._connection.in_transaction:
            return []
        with _translated():
            return self._connection.execute(sql, parameters or ()).fetchall()

    def _describe(self) -> Schema:
        table = [self.target.table]
        definition = self._execute("SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE", table)
        if not definition:
            return Schema()
        described = self._execute("SELECT name, type, pk FROM pragma_table_info(?)", table)
        indexes = self._execute('SELECT name FROM pragma_index_list(?) WHERE "unique" AND NOT partial', table)
        by_index = {
            i: dict(self._execute("SELECT name, coll FROM pragma_index_xinfo(?) WHERE key", i)) for i in indexes
        }
        keys = [*by_index.values(), {name: "BINARY" for name, _, is_primary in described if is_primary}]
        keys = [key for key in keys if key and None not in key and self._is_key(list(key))]
        return Schema(
            columns={column.name.lower(): column for column in self._columns(described, definition[0][0])},
            is_ours=has_owner_mark(definition[0][0]),
            has_unique_key=bool(keys),
            own_key=next((list(key) for (name,), key in by_index.items() if name.startswith(_OWN_INDEXES)), ()),
            loose_key_parts=[f"{n} (COLLATE {c})" for key in keys for n, c in key.items() if c.upper() != "BINARY"],
        )

    def _columns(self, described: list[Any], definition: str) -> Iterator[Column]:
        # A primary key that needs no index is the row's own number.
        is_rowid = not self._execute("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", [self.target.table])
        for name, kind, is_primary in described:
            is_untyped = kind.upper() == "ANY" and _STRICT.search(definition)
            yield Column(name, "" if is_untyped else kind, bool(is_primary) and is_rowid)

    def _make_room(self, columns: dict[str, Values]) -> None:
        if self._missing(columns):
            self._change(lambda: self._changes(columns))

    def _add_key(self) -> None:
        # A table that was renamed keeps its index's name.
        index, table = f"{_ADDED_INDEX}{uuid4().hex}", quoted(self.target.table)
        creation = f"CREATE UNIQUE INDEX {index} ON {table} ({_listed(self.key)})"
        self._change(lambda: [*self._changes(self.key), creation] if self._lacks_own_key() else [])

    def _change(self, statements: Callable[[], list[str]]) -> None:
        self._execute("BEGIN IMMEDIATE")
        try:
            self.schema = self._describe()  # Another process may have been here first.
            for statement in statements():
                self._execute(statement)
            self._execute("COMMIT")
        finally:
            self._execute("ROLLBACK")
        self.schema = self._describe()

    def _missing(self, names: Iterable[str]) -> list[str]:
        return list({name.lower(): name for name in names if name.lower() not in self.schema.columns}.values())

    def _changes(self, columns: Iterable[str]) -> list[str]:
        table = quoted(self.target.table)
        if self.schema.columns:
            missing = self._missing(columns) if self.schema.is_ours else []
            return [f"ALTER TABLE {table} ADD COLUMN {quoted(name)}" for name in missing]
        unique = f", UNIQUE ({_listed(self.key)})" if self.key else ""
        return [f"CREATE TABLE {table} (/* {OWNER_MARK} */ {_listed(self._missing([*columns, *self.key]))}{unique})"]

    def _adapt(self, column: Column, values: Values) -> Values:
        if not _KEEPS_TEXT.fullmatch(column.type):
            _refuse_rounding(column.type, values)
            if not NUMERIC_TYPE.match(column.type):
                _refuse_respelling(column.type, values)
        if isinstance(values, PlainValues):
            return values
        if _MAKES_TEXT.match(column.type) and float in map(type, values):
            values = [repr(value) if type(value) is float else value for value in values]  # SQLite keeps 15 digits.
        return list(map(str if isinstance(values, Decimals) else _native, values))

    def _insert(self, block: Block) -> None:
        # Not executemany: it takes the interpreter lock back for every row, and a busy reactor
        # makes it wait 5 ms each time.
        assert self._connection
        head = f"INSERT OR ABORT INTO {quoted(self.target.table)} ({_listed([*block.same, *block.columns])})"
        row, tail = f"({','.join('?' * len(block.columns))})", self._on_conflict(block)
        if same := list(block.same.values()):
            head, tail = f"{head} SELECT {'?, ' * len(same)}* FROM (", f") WHERE 1{tail}"
        step = max((MAX_PARAMETERS - len(same)) // len(block.columns), 1)
        for start in range(0, len(block.rows), step):
            part = block.part(start, start + step)
            with _translated():
                sql = f"{head} VALUES {','.join([row] * len(part.rows))}{tail}"
                written = self._connection.execute(sql, same + interleaved(part.by_column)).rowcount
            if self.schema.loose_key_parts and written < len(part.rows):
                raise BadRow("the table's collation takes its key for that of a different row")

    def _on_conflict(self, block: Block) -> str:
        if not self.key or not self.schema.has_unique_key:
            return ""
        updated = self._updated_columns(block) or self.key
        updates = ", ".join(f"{name} = excluded.{name}" for name in map(quoted, updated))
        same_key = " AND ".join(f"{name} = excluded.{name} COLLATE BINARY" for name in map(quoted, self.key))
        return f" ON CONFLICT ({_listed(self.key)}) DO UPDATE SET {updates} WHERE {same_key}"


def _refuse_rounding(column_type: str, values: Values) -> None:
    """A numeric column makes a float of whatever it cannot keep as a 64-bit integer."""
    keeps_integers = not _ONLY_FLOATS.match(column_type)
    if keeps_integers and isinstance(values, PlainValues) and type(values[0]) is int:
        return
    for value in values:
        if not (keeps_integers and _INTEGER.fullmatch(text := str(value)) and not is_long_int(int(text))):
            refuse_lost_digits(value, column_type)


def _refuse_respelling(column_type: str, values: Values) -> None:
    """SQLite takes any type that it does not know, such as STRING or DATE, for a numeric one."""
    for text in filter(spells_number, values):
        number = Decimal(text)
        if text != (str(int(number)) if number == int(number) and not is_long_int(int(number)) else repr(float(text))):
            raise BadRow(f"SQLite would make a number of {text!r:.80} in a {column_type} column; declare it as TEXT")


def _native(value: object) -> object:
    if isinstance(value, (date, time)):
        return value.isoformat()
    return str(value) if type(value) is Decimal or is_long_int(value) else value


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.DataError, UnicodeEncodeError, OverflowError) as error:
        raise BadRow(str(error)) from None
    except (sqlite3.Error, OSError) as error:
        message = str(error)
        kind = Unavailable if _PASSING.search(message) else BadRow if _TOO_MUCH.search(message) else DatabaseError
        raise kind(message) from None
