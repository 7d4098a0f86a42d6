"""``Queries`` for SQLite."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from twscrape.pipelines.database.queries import Column, Queries, Rows, SideTable, quoted
from twscrape.pipelines.database.values import Values

MAX_PARAMETERS = 32766 if sqlite3.sqlite_version_info >= (3, 32) else 999


class SqliteQueries(Queries):
    TYPES = {"serial": "INTEGER PRIMARY KEY", "integer": "INTEGER", "token": "TEXT", "text": "TEXT", "time": "TEXT"}

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def text_of(self, column: Column) -> str:
        name = quoted(column.name)  # A cast would keep only 15 digits of a float.
        rare = f"WHEN 'real' THEN quote({name}) WHEN 'blob' THEN '\\x' || lower(hex({name}))"
        return f"CASE typeof({name}) WHEN 'text' THEN {name} {rare} ELSE CAST({name} AS TEXT) END"

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    def create(self, table: SideTable) -> None:
        self.execute("ROLLBACK")
        self.execute("BEGIN IMMEDIATE")
        self.execute(f"CREATE TABLE IF NOT EXISTS {table.name} ({self._definition(table)})")
        if table.indexed:
            self.execute(f"CREATE INDEX IF NOT EXISTS {table.name}_index ON {table.name} ({table.indexed})")
        self.execute("COMMIT")

    def append(self, table: SideTable, same: Mapping[str, object], each: Mapping[str, Values]) -> None:
        verb = "REPLACE" if table.primary_key else "INSERT"
        head = f"{verb} INTO {table.name} ({', '.join([*same, *each])}) SELECT {'?, ' * len(same)}* FROM"
        for marks, values in _parts(list(zip(*each.values(), strict=True)), MAX_PARAMETERS - len(same)):
            self.execute(f"{head} (VALUES {marks})", [*same.values(), *values])

    def matching(self, key: Sequence[Column], rows: Rows) -> Iterator[tuple[str, Values | None]]:
        names = ", ".join(quoted(column.name) for column in key)
        given = ", ".join(f"+column{at + 1}" for at in range(len(key)))  # With "+", the key's affinity applies.
        for marks, values in _parts(rows, MAX_PARAMETERS):
            yield f"({names}) IN ({marks if len(key) == 1 else f'SELECT {given} FROM (VALUES {marks})'})", values

    def texts(self, expressions: Sequence[str], source: str, parameters: Values | None = None) -> Rows:
        # As one row, since fetching each takes the interpreter lock back, and a busy reactor makes that 5 ms.
        arrays = [f"json_group_array({expression})" for expression in expressions]
        return list(zip(*map(json.loads, super().texts(arrays, source, parameters)[0]), strict=True))


def _parts(rows: Rows, room: int) -> Iterator[tuple[str, Values]]:
    width = len(rows[0]) if rows else 1
    for start in range(0, len(rows), step := room // width):
        part = rows[start : start + step]
        yield ",".join([f"({','.join('?' * width)})"] * len(part)), list(chain.from_iterable(part))
