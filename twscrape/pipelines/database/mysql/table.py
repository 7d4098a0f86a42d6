"""The MySQL and MariaDB table."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from hashlib import sha256
from itertools import compress
from typing import Any

from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable
from twscrape.pipelines.database.mysql.connection import MySqlConnection, ServerRefusal, Sql
from twscrape.pipelines.database.mysql.queries import KEYS_AT_ONCE, MySqlQueries
from twscrape.pipelines.database.mysql.schema import (
    LOOKUP_CHARACTERS_OF_ONE,
    OVERFLOW,
    MySqlSchema,
    alteration,
    creation,
    describe,
    hashed_key_in,
    indexing,
    keying,
    quoted,
    slot_of,
)
from twscrape.pipelines.database.mysql.types import TEXT, WIDE_CHARACTER, for_driver, type_to_hold
from twscrape.pipelines.database.queries import Column
from twscrape.pipelines.database.server import LOCK_WAIT, RECEIPTS, ServerTable
from twscrape.pipelines.database.table import OWNER_MARK, Block
from twscrape.pipelines.database.values import Values, as_text

_SUBQUERY_HAS_MANY_ROWS = 1242
_FAIL = "(SELECT 1 UNION ALL SELECT 2)"


class MySqlTable(ServerTable):
    _TEXT = TEXT
    _ON_SECOND_RECEIPT = "ON DUPLICATE KEY UPDATE batch = VALUES(batch)"
    _connection: MySqlConnection | None
    schema: MySqlSchema

    @property
    def _server(self) -> MySqlConnection:
        assert self._connection
        return self._connection

    def _connect(self) -> None:
        self._connection = MySqlConnection(self._address, self.target.outage_timeout)
        self.queries = MySqlQueries(self._connection)
        # The server may not know that our last connection is dead, and would keep its locks.
        if abandoned := self._execute("SELECT IS_USED_LOCK(%s)", [self._writer])[0][0]:
            with suppress(BadRow):
                self._execute("KILL %s", [abandoned])
        self._execute("DO GET_LOCK(%s, %s)", [self._writer, LOCK_WAIT])

    def open(self, rows_of_job: int) -> None:
        if WIDE_CHARACTER.search(self.target.table):
            raise DatabaseError("MySQL allows no emoji or other four-byte character in DATABASE_TABLE")
        super().open(rows_of_job)
        if self._lacks_lookup():
            self._add_lookup()

    def _lacks_lookup(self) -> bool:
        return bool(self.key and self.schema.own_key) and self.schema.is_ours and not self.schema.lookups

    def _add_lookup(self) -> None:
        """Storing works without it, so a busy table or a missing right does not keep the crawl from starting."""
        statement = indexing(self.target.table, self.key, self.schema)
        try:
            with self._changing_alone():
                if self._lacks_lookup():
                    self._execute(statement)
        except DatabaseError as error:
            self.warn(f"Joins on the key are slow, since its index could not be added: {error}. Run: {statement}")
        self.disconnect()  # The next connection reads the schema again.

    def column_for(self, field_name: str) -> str | None:
        wanted = super().column_for(field_name)
        name = wanted and WIDE_CHARACTER.sub(lambda found: f"u{ord(found[0]):x}", wanted)
        if name != wanted:
            self.warn(f"MySQL cannot name a column {wanted!r}, so it is called {name!r}. See DATABASE_COLUMNS.")
        return name

    def searched(self) -> str:
        """With statistics from before the last crawl, the optimiser would scan the table for every batch."""
        hint = f" FORCE INDEX ({', '.join(self.schema.own_indexes)})" if self.schema.own_indexes else ""
        return quoted(self.target.table) + hint

    def matching(self, by_column: Sequence[Values]) -> Iterator[tuple[str, Values | None]]:
        """The index for joins is the quickest, but it reads only the start of a key, and ignores trailing spaces."""
        texts, is_hashed = by_column[0], self.schema.own_key == [name.lower() for name in self.key]
        if not (is_hashed and [c.type for c in self.typed_key()] == [TEXT] and set(map(type, texts)) == {str}):
            yield from super().matching(by_column)
            return
        is_plain = max(map(len, texts)) <= LOOKUP_CHARACTERS_OF_ONE and " \0" not in "\0".join([*texts, ""])
        name = quoted(self.key[0])
        for part in (texts[start : start + KEYS_AT_ONCE] for start in range(0, len(texts), KEYS_AT_ONCE)):
            if is_plain and self.schema.own_indexes:
                yield f"{name} IN ({self._server.listed(part)}) AND {name} NOT LIKE '% '", None
            else:
                yield hashed_key_in(part, self._server), None

    def _execute(self, sql: str | bytes, parameters: Values | None = None) -> Sequence[Sequence[Any]]:
        return self._server.query(sql, parameters)

    def _describe(self) -> MySqlSchema:
        schema = describe(self._server, self.target.table, self.key)
        self._execute("ROLLBACK")
        return schema

    def _create_receipts(self) -> None:
        columns = "writer CHAR(32) CHARSET ascii PRIMARY KEY, batch BIGINT NOT NULL"
        self._execute(f"CREATE TABLE IF NOT EXISTS {RECEIPTS} ({columns}) ENGINE=InnoDB COMMENT '{OWNER_MARK}'")

    def _add_key(self) -> None:
        with self._changing_alone():
            if self._lacks_own_key():
                self._execute(keying(self.target.table, self.key, self.schema, self._server))
                self.schema = self._describe()

    def _type_to_hold(self, column: Column, values: Values) -> str:
        return type_to_hold(column.type, values)

    def _apply(self, changes: list[Column]) -> None:
        if self.schema.columns:
            self._execute(alteration(self.target.table, changes, self.key, self.schema))
        else:
            self._execute(creation(self.target.table, changes, self.key, self._server))

    @contextmanager
    def _changing_alone(self) -> Iterator[None]:
        lock = sha256(f"twscrape {self._address.database} {self.target.table}".encode()).hexdigest()
        if not self._execute("SELECT GET_LOCK(%s, %s)", [lock, LOCK_WAIT])[0][0]:
            raise Unavailable("another writer is changing the table")
        try:
            self.schema = self._describe()
            yield
        finally:
            with suppress(Unavailable):
                self._execute("DO RELEASE_LOCK(%s)", [lock])

    def _adapt(self, column: Column, values: Values) -> Values:
        if column.name.lower() in self.schema.overflowed:
            self.warn("The table is wider than a MySQL row, so its last columns hold text, and are read-only.")
            return [None if value is None else as_text(value) for value in values]
        return for_driver(column.type, values)

    def _insert(self, block: Block) -> None:
        stamps = [self.schema.columns[name.lower()].type.startswith("timestamp") for name in block.columns]
        if not any(_has_zone(value) for values in compress(block.by_column, stamps) for value in values):
            self._send(block)
            return
        # The server reads a TIMESTAMP in the session's zone, where an hour may come twice. We change that only
        # when we must, since it also decides what NOW() gives to a default or a trigger.
        columns = [
            list(map(_for_utc, v)) if is_stamp else v for v, is_stamp in zip(block.by_column, stamps, strict=True)
        ]
        self._execute("SET time_zone = '+00:00'")
        try:
            self._send(block._replace(by_column=columns))
        finally:
            with suppress(Unavailable):
                self._execute("SET time_zone = DEFAULT")

    def _send(self, block: Block) -> None:
        try:
            for statement in self._statements(self._folded(block) if self.schema.overflowed else block):
                self._execute(statement)
        except ServerRefusal as error:
            if error.code != _SUBQUERY_HAS_MANY_ROWS:
                raise
            raise BadRow("Duplicate entry: a row with a different ITEM_KEY has the same unique key") from None

    def _folded(self, block: Block) -> Block:
        """The block with its overflowed columns as one patch a row, in which null removes a value."""
        columns = block.by_name()
        slots = {slot_of(name): columns.pop(name) for name in block.columns if name.lower() in self.schema.overflowed}
        if not slots:
            return block
        patches = [dict(zip(slots, row, strict=True)) for row in zip(*slots.values(), strict=True)]
        columns[OVERFLOW] = [json.dumps(patch, ensure_ascii=False) for patch in patches]
        return Block(block.rows, tuple(columns), list(columns.values()), block.same)

    def _statements(self, block: Block) -> Iterator[bytes]:
        names = ",".join(map(quoted, [*block.same, *block.columns]))
        head = f"INSERT INTO {quoted(self.target.table)} ({names}) VALUES "
        tuples = self._server.tuples(block.by_column, block.same.values())
        return self._server.statements(head, tuples, self._on_duplicate(block))

    def _on_duplicate(self, block: Block) -> str:
        """Any unique key sets this clause off, so it fails unless the row met has our very key."""
        if not self.key or not all(name.lower() in self.schema.columns for name in self.key):
            return ""
        key = list(map(quoted, self.key))
        same = " AND ".join(f"CAST({name} AS BINARY) = CAST(VALUES({name}) AS BINARY)" for name in key)
        updates = [f"{quoted(name)} = {_new_value(name)}" for name in self._updated_columns(block)]
        guard = f"{key[0]} = IF(IF({same}, 1, {_FAIL}), {key[0]}, NULL)"
        return f" ON DUPLICATE KEY UPDATE {', '.join([guard, *updates])}"


def _new_value(column: str) -> str:
    given = f"VALUES({quoted(column)})"
    return f"JSON_MERGE_PATCH(IFNULL({OVERFLOW}, '{{}}'), {given})" if column == OVERFLOW else given


def _has_zone(value: object) -> bool:
    return type(value) is datetime and value.tzinfo is not None


def _for_utc(value: object) -> object:
    """A time with no zone of its own is in the server's."""
    return value if value is None or _has_zone(value) else Sql(f"CONVERT_TZ('{value}', @@global.time_zone, '+00:00')")
