"""Looks up what a table holds under the keys of a batch. Values are compared as the text that the database gives."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import compress, count, repeat
from operator import itemgetter, not_
from types import NoneType
from typing import Any

from twscrape.pipelines.database.queries import GAP, NULL, Column, Rows, Texts, as_lines, from_lines
from twscrape.pipelines.database.sqlite_queries import SqliteQueries
from twscrape.pipelines.database.table import Block, Table
from twscrape.pipelines.database.values import Values, as_text

#: The text of each of a key's columns. One that holds None belongs to no row.
Key = tuple[Any, ...]

_SPELT_BY_STR = frozenset({str, int, float, Decimal})


class StoredRows:
    """The rows that one batch is about to write over."""

    def __init__(self, table: Table, blocks: Sequence[Block]) -> None:
        self._table = table
        self._columns = table.typed_key()
        #: For each block, the keys of its rows.
        self.keys: list[list[Key]] = []
        self._given: list[list[Values]] = []
        for block in blocks:
            given = [block.by_name()[column.name] for column in self._columns]
            self.keys.append(list(zip(*map(texts_of, given), strict=True)))
            self._given.append(given)

    @cached_property
    def _values(self) -> dict[Key, Sequence[object]]:
        found: dict[Key, Sequence[object]] = {}
        for keys, given in zip(self.keys, self._given, strict=True):
            found.update(zip(keys, zip(*given, strict=True), strict=True))
        has_keyless = any(None in values for given in self._given for values in given)
        return {key: values for key, values in found.items() if None not in key} if has_keyless else found

    def read(self, expressions: Sequence[str], keys: Sequence[Key] | None = None) -> Mapping[Key, Sequence[Any]]:
        """For each key that is stored, its own texts and then those of the expressions. By default, all keys."""
        wanted = self._values if keys is None else {key: self._values[key] for key in keys}
        return self._by_key(self._select(expressions, list(wanted.values())), expressions, wanted)

    def by_key(self, rows: Rows, expressions: Sequence[str]) -> Mapping[Key, Sequence[Any]]:
        """As ``read``, for rows that ``narrowed`` has read already."""
        return self._by_key(rows, expressions, self._values) if rows else {}

    def update(self, assignment: str, keys: Sequence[Key] | None = None, only_if: str = "1 = 1") -> None:
        queries = self._table.queries
        if values := list(self._values.values()) if keys is None else [self._values[key] for key in keys]:
            head = f"UPDATE {self._table.searched()} SET {assignment} WHERE {only_if}"
            for condition, parameters in self._table.matching(list(zip(*values, strict=True))):
                queries.execute(f"{head} AND {condition}", parameters)

    def without(self, blocks: Sequence[Block], left_out: set[Key]) -> Iterator[Block]:
        for block, keys in zip(blocks, self.keys, strict=True):
            if kept := [at for at, key in enumerate(keys) if key not in left_out]:
                yield block.picked(kept)

    def _by_key(
        self, rows: Rows, expressions: Sequence[str], wanted: Mapping[Key, Sequence[object]]
    ) -> Mapping[Key, Sequence[Any]]:
        found = dict(zip(map(itemgetter(slice(len(self._columns))), rows), rows, strict=True))
        if not found.keys() <= wanted.keys():  # The database spells some key in its own way, as 7.50 for 7.5.
            for key in wanted.keys() - found.keys():
                for row in self._select(expressions, [wanted[key]]):
                    if _trimmed(row[: len(key)]) != _trimmed(key):  # MySQL would take "a " for "a".
                        found[key] = row
        return found

    def _select(self, expressions: Sequence[str], values: Rows) -> Rows:
        selected = [*map(self._table.queries.text_of, self._columns), *expressions]
        return from_lines(_lines(self._table, selected, list(zip(*values, strict=True)))) if values else []


def narrowed(table: Table, block: Block, compared: Sequence[Column], selected: Sequence[str]) -> tuple[Block, Rows]:
    """Leaves out rows that are surely stored as they are, and returns what ``selected`` gives for the others.

    ``selected`` has the texts of the key and the compared columns. Two more follow: the first is NULL unless the row
    is wanted in any case, and the second is not compared. Most rows of most runs are left out.
    """
    columns, key = block.by_name(), table.typed_key()
    given = [columns[column.name] for column in (*key, *compared)]
    if isinstance(queries := table.queries, SqliteQueries):  # Which compares values faster than it spells them.
        places, lines = queries.unlike(table.target.table, key, compared, given, selected)
        return block.picked(places), from_lines(lines)
    stored = _lines(table, selected, given[: len(key)])
    if not stored or len(set(given[0] if len(key) == 1 else zip(*given[: len(key)], strict=True))) < len(block.rows):
        return block, from_lines(stored)
    lines = as_lines([*map(texts_of, given), [NULL] * len(block.rows)])
    unmatched = dict(zip(map(itemgetter(0), map(str.rpartition, stored, repeat(GAP))), stored, strict=True))
    places = list(compress(count(), map(not_, map(unmatched.pop, lines, repeat(None)))))
    return block.picked(places), from_lines(unmatched.values())


def _lines(table: Table, selected: Sequence[str], key: Sequence[Values]) -> list[str]:
    queries, lines = table.queries, []
    for condition, parameters in table.matching(key):
        lines += queries.lines(selected, f"{table.searched()} WHERE {condition}", parameters)
    return lines


def texts_of(values: Values) -> Texts:
    """Usually as the database will give them back."""
    kinds = set(map(type, values))
    if all(issubclass(kind, (str, NoneType)) for kind in kinds):
        return values
    return list(map(str if kinds <= _SPELT_BY_STR else _text, values))


def _text(value: object) -> str | None:
    if value is None:
        return None
    return "\\x" + value.hex() if type(value) is bytes else as_text(value)


def _trimmed(key: Sequence[str]) -> list[str]:
    return [part.rstrip(" ") for part in key]
