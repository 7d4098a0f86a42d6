"""``Queries`` for SQLite."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from twscrape.pipelines.database.queries import END, GAP, NULL, Column, Queries, SideTable, quoted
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
        for marks, values in _parts(list(each.values()), MAX_PARAMETERS - len(same)):
            self.execute(f"{head} (VALUES {marks})", [*same.values(), *values])

    def matching(self, key: Sequence[Column], by_column: Sequence[Values]) -> Iterator[tuple[str, Values | None]]:
        names = ", ".join(quoted(column.name) for column in key)
        given = ", ".join(f"+column{at + 1}" for at in range(len(key)))  # With "+", the key's affinity applies.
        for marks, values in _parts(by_column, MAX_PARAMETERS):
            yield f"({names}) IN ({marks if len(key) == 1 else f'SELECT {given} FROM (VALUES {marks})'})", values

    def unlike(
        self,
        table: str,
        key: Sequence[Column],
        compared: Sequence[Column],
        given: Sequence[Values],
        selected: Sequence[str],
    ) -> tuple[list[int], list[str]]:
        """The places of the given rows that are not stored as they are, and the lines of what is stored for them."""
        places, lines = list[int](), list[str]()
        for start in range(0, len(given[0]), step := max(MAX_PARAMETERS // len(given), 1)):
            part = [values[start : start + step] for values in given]
            sql = _comparing(table, tuple(key), tuple(compared), tuple(selected), len(part[0]))
            ((numbers, text),) = self.execute(sql, interleaved(part))
            places += map(start.__add__, json.loads(f"[{numbers or ''}]"))
            lines += text.split(END) if text else ()
        return sorted(places), lines

    def _joined(self, expressions: Sequence[str]) -> str:
        return f"group_concat({_concatenated(expressions)}, '{END}')"


@lru_cache(maxsize=16)
def _comparing(
    table: str, key: tuple[Column, ...], compared: tuple[Column, ...], selected: tuple[str, ...], count: int
) -> str:
    names = [quoted(column.name) for column in (*key, *compared)]
    given = [f"_twscrape_{at}" for at in range(len(names))]
    rows = ",".join(f"({at}{',?' * len(names)})" for at in range(count))
    same_key = " AND ".join(f"{name} = +{value}" for name, value in zip(names[: len(key)], given, strict=False))
    exactly = ", ".join(f"+{value} COLLATE BINARY" for value in given)
    return (
        f"WITH _twscrape_given (_twscrape_at, {', '.join(given)}) AS (VALUES {rows}) SELECT group_concat(_twscrape_at),"
        f" group_concat(CASE WHEN {names[0]} IS NOT NULL THEN {_concatenated(selected)} END, '{END}')"
        f" FROM _twscrape_given LEFT JOIN {quoted(table)} ON {same_key}"
        f" WHERE ({', '.join(names)}) IS NOT ({exactly}) OR {selected[-2]} IS NOT NULL"
    )


def _concatenated(expressions: Sequence[str]) -> str:
    """In halves, since an expression may be only 1,000 deep."""
    if not (half := len(expressions) // 2):
        return f"ifnull({expressions[0]}, '{NULL}')"
    return f"({_concatenated(expressions[:half])} || '{GAP}' || {_concatenated(expressions[half:])})"


def interleaved(columns: Sequence[Values]) -> list[object]:
    """The values row after row."""
    flat: list[object] = [None] * (len(columns) * len(columns[0]))
    for at, values in enumerate(columns):
        flat[at :: len(columns)] = values
    return flat


def _parts(by_column: Sequence[Values], room: int) -> Iterator[tuple[str, Values]]:
    width, flat = len(by_column), interleaved(by_column)
    for start in range(0, len(flat), step := room // width * width):
        part = flat[start : start + step]
        yield ",".join([f"({','.join('?' * width)})"] * (len(part) // width)), part
