"""The MySQL and MariaDB table.

If the connection is lost during COMMIT, the batch may or may not be in. Writing it again is
harmless when every row has a key. Otherwise the transaction also puts the batch's number into
a small table of receipts, which the next connection consults.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any, cast
from uuid import uuid4

from twscrape.base.values import Row
from twscrape.pipelines.database import mysql_schema
from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable
from twscrape.pipelines.database.mysql_connection import LOCK_WAIT, MySqlConnection, ServerRefusal
from twscrape.pipelines.database.mysql_schema import quoted
from twscrape.pipelines.database.mysql_types import (
    UNDECIDED,
    for_driver,
    refuse_respelling,
    refuse_rounding,
    type_to_hold,
)
from twscrape.pipelines.database.table import OWNER_MARK, Block, Column, Rejected, Schema, Table
from twscrape.pipelines.database.target import MySqlAddress, Target
from twscrape.pipelines.database.values import Values

_RECEIPTS = "_twscrape_receipts"
_STATEMENT_SIZE = 1_000_000
_PACKET_OVERHEAD = 16
_SUBQUERY_HAS_MANY_ROWS = 1242
_FAIL = "(SELECT 1 UNION ALL SELECT 2)"


class MySqlTable(Table):
    """A table on a server, and the receipts of its batches."""

    _connection: MySqlConnection | None

    def __init__(self, target: Target, warn: Callable[[str], None]) -> None:
        super().__init__(target, warn)
        self._address = cast("MySqlAddress", target.address)
        self._writer = uuid4().hex
        self._batch = 0
        self._needs_receipt = False
        self._has_receipts: bool | None = None
        self._unconfirmed: Rejected | None = None

    @property
    def _server(self) -> MySqlConnection:
        assert self._connection
        return self._connection

    def _connect(self) -> None:
        self._connection = MySqlConnection(self._address, self.target.outage_timeout)
        # The server may not know that our last connection is dead, and would keep its locks.
        if abandoned := self._execute("SELECT IS_USED_LOCK(%s)", [self._writer])[0][0]:
            with suppress(BadRow):
                self._execute("KILL %s", [abandoned])
        self._execute("DO GET_LOCK(%s, %s)", [self._writer, LOCK_WAIT])

    def close(self) -> None:
        if self.is_connected and self._has_receipts:
            with suppress(DatabaseError):
                self._execute(f"DELETE FROM {_RECEIPTS} WHERE writer = %s", [self._writer])
                self._execute("COMMIT")
        super().close()

    def _execute(self, sql: str | bytes, parameters: Values | None = None) -> Sequence[Sequence[Any]]:
        return self._server.query(sql, parameters)

    def _describe(self) -> Schema:
        schema = mysql_schema.describe(self._server, self.target.table, self.key)
        self._execute("ROLLBACK")
        return schema

    def write(self, rows: list[Row], before_commit: Callable[[], object] = lambda: None) -> Rejected:
        self._reconnect()
        if self._unconfirmed is not None and self._last_receipt() == self._batch:
            rejected, self._unconfirmed = self._unconfirmed, None
            return rejected
        self._unconfirmed = None
        self._needs_receipt = not self.key or not self.schema.has_unique_key
        return super().write(rows, before_commit)

    def _has_keyless(self, columns: dict[str, Values]) -> bool:
        has_keyless = super()._has_keyless(columns)
        self._needs_receipt |= has_keyless
        return has_keyless

    def _prepare_all(self, rows: list[Row], rejected: Rejected) -> list[Block]:
        blocks = super()._prepare_all(rows, rejected)
        if self._needs_receipt and self._has_receipts is None:
            self._has_receipts = self._create_receipts()
        return blocks

    def _create_receipts(self) -> bool:
        columns = "writer CHAR(32) CHARSET ascii PRIMARY KEY, batch BIGINT NOT NULL"
        try:
            self._execute(f"CREATE TABLE IF NOT EXISTS {_RECEIPTS} ({columns}) ENGINE=InnoDB COMMENT '{OWNER_MARK}'")
            self._write_receipt()
            self._last_receipt()
        except Unavailable:
            raise
        except DatabaseError as error:
            self.warn(f"Rows without a key may be doubled if a connection is lost during a commit: {error}")
            return False
        return True

    def _write_receipt(self) -> None:
        self._batch += 1
        sql = f"INSERT INTO {_RECEIPTS} VALUES (%s, %s) ON DUPLICATE KEY UPDATE batch = VALUES(batch)"
        self._execute(sql, [self._writer, self._batch])

    def _last_receipt(self) -> int | None:
        # Locking the row waits for a commit that is still under way.
        found = self._execute(f"SELECT batch FROM {_RECEIPTS} WHERE writer = %s FOR UPDATE", [self._writer])
        self._execute("ROLLBACK")
        return found[0][0] if found else None

    def _commit(self, rejected: Rejected) -> None:
        if self._needs_receipt and self._has_receipts:
            self._write_receipt()
            self._unconfirmed = rejected
        super()._commit(rejected)
        self._unconfirmed = None

    def _make_room(self, columns: dict[str, Values]) -> None:
        if not self._changes(columns):
            return
        with self._changing_alone():
            if self.schema.is_ours and (changes := self._changes(columns)):
                self._apply(changes)
                self.schema = self._describe()

    def _add_key(self) -> None:
        with self._changing_alone():
            if self._lacks_own_key():
                self._execute(mysql_schema.keying(self.target.table, self.key, self.schema, self._server))
                self.schema = self._describe()

    def _changes(self, columns: dict[str, Values]) -> list[Column]:
        changes = []
        if not self.schema.columns:
            columns = columns | {name: () for name in self.key if name.lower() not in map(str.lower, columns)}
        for name, values in columns.items():
            column = self.schema.columns.get(name.lower())
            needed = type_to_hold(column.type if column else UNDECIDED, values)
            if column and name.lower() in self._key_columns:
                refuse_respelling(column, needed)
            if not column or needed != column.type:
                changes.append(Column(column.name if column else name, needed))
        return changes

    def _apply(self, changes: list[Column]) -> None:
        if not self.schema.columns:
            self._execute(mysql_schema.creation(self.target.table, changes, self.key, self._server))
            return
        self._execute(mysql_schema.alteration(self.target.table, changes, self.key, self.schema))
        for name, new_type in changes:
            old = self.schema.columns.get(name.lower())
            if old and old.type != UNDECIDED and old.type.partition("(")[0] != new_type.partition("(")[0]:
                self.warn(f"The column {name!r} was widened from {old.type} to {new_type}, to hold a new value.")

    @contextmanager
    def _changing_alone(self) -> Iterator[None]:
        lock = sha256(f"twscrape {self._address.database} {self.target.table}".encode()).hexdigest()
        if not self._execute("SELECT GET_LOCK(%s, %s)", [lock, LOCK_WAIT])[0][0]:
            raise Unavailable("another writer is changing the table")
        try:
            self.schema = self._describe()  # Another process may have been here first.
            yield
        finally:
            with suppress(Unavailable):
                self._execute("DO RELEASE_LOCK(%s)", [lock])

    def _adapt(self, column: Column, values: Values) -> Values:
        refuse_rounding(column.type, values)
        return for_driver(column.type, values)

    def _insert(self, block: Block) -> None:
        try:
            for statement in self._statements(block):
                self._execute(statement)
        except UnicodeEncodeError as error:
            raise BadRow(str(error)) from None
        except ServerRefusal as error:
            if error.code != _SUBQUERY_HAS_MANY_ROWS:
                raise
            raise BadRow("Duplicate entry: a row with a different ITEM_KEY has the same unique key") from None

    def _statements(self, block: Block) -> Iterator[bytes]:
        # Not executemany: a row over the packet limit would cut the connection, like an outage.
        head = f"INSERT INTO {quoted(self.target.table)} ({','.join(map(quoted, block.columns))}) VALUES ".encode()
        tail = self._on_duplicate(block).encode()
        room = self._server.max_packet - len(head) - len(tail) - _PACKET_OVERHEAD
        tuples = self._server.tuples(list(zip(*block.by_column, strict=True)))
        for rows in _chunks(list(map(str.encode, tuples)), room):
            yield head + b",".join(rows) + tail

    def _on_duplicate(self, block: Block) -> str:
        """Any unique key sets this clause off, so it fails unless the row met has our very key."""
        if not self.key or not all(name.lower() in self.schema.columns for name in self.key):
            return ""
        key = list(map(quoted, self.key))
        same = " AND ".join(f"CAST({name} AS BINARY) = CAST(VALUES({name}) AS BINARY)" for name in key)
        updates = [f"{name} = VALUES({name})" for name in map(quoted, self._updated_columns(block))]
        guard = f"{key[0]} = IF(IF({same}, 1, {_FAIL}), {key[0]}, NULL)"
        return f" ON DUPLICATE KEY UPDATE {', '.join([guard, *updates])}"


def _chunks(rows: list[bytes], room: int) -> Iterator[list[bytes]]:
    longest = max(map(len, rows))
    if longest > room:
        raise BadRow(f"the row takes {longest:,} bytes, and the server's max_allowed_packet leaves room for {room:,}")
    step = max(min(room, _STATEMENT_SIZE) // (longest + 1), 1)
    for start in range(0, len(rows), step):
        yield rows[start : start + step]
