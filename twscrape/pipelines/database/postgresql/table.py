"""The PostgreSQL table. A block is one statement, with each column's values in one JSON array."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable
from twscrape.pipelines.database.postgresql.connection import PostgreSqlConnection
from twscrape.pipelines.database.postgresql.queries import PostgreSqlQueries, encode_column, given_rows
from twscrape.pipelines.database.postgresql.schema import (
    MAX_NAME_BYTES,
    PostgreSqlSchema,
    changing,
    describe,
    digesting,
    key_parts,
    keying,
)
from twscrape.pipelines.database.postgresql.types import TEXT, for_driver, type_to_hold
from twscrape.pipelines.database.queries import Column, quoted
from twscrape.pipelines.database.server import RECEIPTS, ServerTable
from twscrape.pipelines.database.table import OWNER_MARK, Block
from twscrape.pipelines.database.values import Values

# A message of 1 GiB would cut the connection, like an outage.
MAX_STATEMENT_CHARACTERS = 100_000_000

_KEY_BYTES = 2400


class PostgreSqlTable(ServerTable):
    _TEXT = TEXT
    _ON_SECOND_RECEIPT = "ON CONFLICT (writer) DO UPDATE SET batch = excluded.batch"
    _connection: PostgreSqlConnection | None
    schema: PostgreSqlSchema

    @property
    def _server(self) -> PostgreSqlConnection:
        assert self._connection
        return self._connection

    def _connect(self) -> None:
        if len(self.target.table.encode()) > MAX_NAME_BYTES:
            raise DatabaseError(f"PostgreSQL allows {MAX_NAME_BYTES} bytes in DATABASE_TABLE")
        self._connection = PostgreSqlConnection(self._address, self.target.outage_timeout, self._writer)
        self.queries = PostgreSqlQueries(self._connection.query)
        self._connection.end_abandoned()

    def _execute(self, sql: str, parameters: Values | None = None) -> Sequence[Sequence[Any]]:
        return self._server.query(sql, parameters)

    def _execute_all(self, statements: Iterable[str]) -> None:
        for statement in statements:
            self._execute(statement)

    def _describe(self) -> PostgreSqlSchema:
        """It also commits a change to the table, whose result it has then seen before any other writer."""
        schema = describe(self._server, self.target.table, self.key)
        self._execute("COMMIT")
        return schema

    def _lock(self, table: str) -> None:
        """Until the transaction ends. The table need not exist."""
        self._execute("SELECT pg_advisory_xact_lock(hashtext('twscrape'), hashtext($1))", [table])

    @contextmanager
    def _changing_alone(self) -> Iterator[None]:
        try:
            self._lock(self.target.table)
            self.schema = describe(self._server, self.target.table, self.key)
            yield
        finally:
            with suppress(Unavailable):
                self._execute("ROLLBACK")

    def _create_receipts(self) -> None:
        self._lock(RECEIPTS)
        # IF NOT EXISTS needs the right to create a table even when there is one.
        if not self._execute("SELECT to_regclass($1)", [RECEIPTS])[0][0]:
            self._execute(f"CREATE TABLE IF NOT EXISTS {RECEIPTS} (writer text PRIMARY KEY, batch bigint NOT NULL)")
            self._execute(f"COMMENT ON TABLE {RECEIPTS} IS '{OWNER_MARK}'")

    def _add_key(self) -> None:
        with self._changing_alone():
            if not self._lacks_own_key():
                return
            key = self.typed_key()
            if missing := [column for column in key if column.name.lower() not in self.schema.columns]:
                self._execute_all(changing(self.target.table, missing, self.schema))
            long = {column.name.lower() for column in key if self._holds_long_keys(column)}
            self._execute_all(digesting(self.target.table, key, long, self.schema))
            self.schema = self._describe()

    def _holds_long_keys(self, column: Column) -> bool:
        sql = f"SELECT 1 FROM {quoted(self.target.table)} WHERE octet_length({quoted(column.name)}) > $1 LIMIT 1"
        return column.type in (TEXT, "bytea") and bool(self._execute(sql, [_KEY_BYTES // len(self.key)]))

    def _type_to_hold(self, column: Column, values: Values) -> str:
        needed = type_to_hold(column.type, values)
        return TEXT if needed == "jsonb" != column.type and column.name.lower() in self._key_columns else needed

    def _apply(self, changes: list[Column]) -> None:
        self._execute_all(changing(self.target.table, changes, self.schema))
        if self.key and not self.schema.columns:
            by_name = {column.name.lower(): column for column in changes}
            self._execute(keying(self.target.table, [by_name[name.lower()] for name in self.key], set()))

    def _make_room(self, columns: dict[str, Values]) -> None:
        super()._make_room(columns)
        if self._outgrown(columns):
            with self._changing_alone():
                if names := self._outgrown(columns):
                    self._execute_all(digesting(self.target.table, self.typed_key(), names, self.schema))
                    self.schema = self._describe()

    def _outgrown(self, columns: dict[str, Values]) -> set[str]:
        """The key's columns that are about to get a value too long for our index."""
        if not self.schema.own_index:
            return set()
        texts = {column.name.lower() for column in self.typed_key() if column.type in (TEXT, "bytea")}
        return {
            name.lower()
            for name, values in columns.items()
            if name.lower() in texts - self.schema.digested and _has_long(values, _KEY_BYTES // len(self.key))
        }

    def _adapt(self, column: Column, values: Values) -> Values:
        return for_driver(column.type, values)

    def _try_row(self, single: Block) -> None:
        """Any error spoils the rest of a transaction, back to its last savepoint."""
        self._execute("SAVEPOINT one_row")
        try:
            self._insert(single)
        except BadRow:
            self._execute("ROLLBACK TO one_row; RELEASE one_row")
            raise
        self._execute("RELEASE one_row")

    def _insert(self, block: Block) -> None:
        statement = self._statement(block)
        for part in self._without_repeats(block) if self._upserts() else [block]:
            self._send(statement, part)

    def _upserts(self) -> bool:
        return bool(self.key) and self.schema.has_unique_key

    def _without_repeats(self, block: Block) -> Iterator[Block]:
        """One statement may not meet the same key twice."""
        columns = [
            v for name, v in zip(block.columns, block.by_column, strict=True) if name.lower() in self._key_columns
        ]
        keys = list(zip(*columns, strict=True))
        start, seen = 0, set[tuple[object, ...]]()
        if len(set(keys)) < len(keys):
            for at, key in enumerate(keys):
                if key in seen and None not in key:
                    yield block.part(start, at)
                    start, seen = at, set()
                seen.add(key)
        yield block.part(start, len(keys)) if start else block

    def _send(self, statement: str, block: Block) -> None:
        arrays, count = list(map(encode_column, block.by_column)), len(block.rows)
        if sum(map(len, arrays)) > MAX_STATEMENT_CHARACTERS:
            if count == 1:
                raise BadRow(f"the row has over {MAX_STATEMENT_CHARACTERS:,} characters")
            self._send(statement, block.part(0, count // 2))
            self._send(statement, block.part(count // 2, count))
            return
        self._execute(statement, arrays)
        if self.schema.loose_key_parts and self._server.rows_written < count:
            raise BadRow("the table takes its key for that of a different row")

    def _statement(self, block: Block) -> str:
        same = "".join(f", {'NULL' if text is None else self.queries.literal(text)}" for text in block.same.values())
        given = given_rows([self.schema.columns[name.lower()].type for name in block.columns], same)
        into = f"{quoted(self.target.table)} AS stored ({', '.join(map(quoted, [*block.columns, *block.same]))})"
        return f"INSERT INTO {into} {given}{self._on_conflict(block) if self._upserts() else ''}"

    def _on_conflict(self, block: Block) -> str:
        key = self.typed_key()
        names = [quoted(column.name) for column in key]
        updated = list(map(quoted, self._updated_columns(block))) or names
        clause = f" ON CONFLICT ({key_parts(key, self.schema.digested)}) DO UPDATE SET "
        clause += ", ".join(f"{name} = excluded.{name}" for name in updated)
        if self.schema.loose_key_parts:
            clause += " WHERE " + " AND ".join(f'stored.{n}::text = excluded.{n}::text COLLATE "C"' for n in names)
        return clause


def _has_long(values: Values, size: int) -> bool:
    texts = list(map(str, values))  # That of bytes is no shorter than they are.
    return max(map(len, texts)) > size // 4 and any(len(text.encode(errors="replace")) > size for text in texts)
