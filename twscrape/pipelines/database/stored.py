"""Looks up what a table holds under the keys of a batch. Values are compared as the text that the database gives."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from operator import itemgetter
from typing import Any

from twscrape.pipelines.database.queries import Rows, Texts
from twscrape.pipelines.database.table import Block, Table
from twscrape.pipelines.database.values import Values, as_text

#: The text of each of a key's columns. One that holds None belongs to no row.
Key = tuple[Any, ...]


class StoredRows:
    """The rows that one batch is about to write over."""

    def __init__(self, table: Table, blocks: Sequence[Block]) -> None:
        self._queries, self._matching = table.queries, table.matching
        self._table = table.queries.quoted(table.target.table)
        self._columns = table.typed_key()
        #: For each block, the keys of its rows.
        self.keys: list[list[Key]] = []
        self._values: dict[Key, Sequence[object]] = {}
        for block in blocks:
            given = [block.by_name()[column.name] for column in self._columns]
            self.keys.append(keys := list(zip(*map(texts_of, given), strict=True)))
            self._values.update(zip(keys, zip(*given, strict=True), strict=True))
            if any(None in values for values in given):
                self._values = {key: values for key, values in self._values.items() if None not in key}

    def read(self, expressions: Sequence[str], keys: Sequence[Key] | None = None) -> Mapping[Key, Sequence[Any]]:
        """For each key that is stored, its own texts and then those of the expressions. By default, all keys."""
        wanted = self._values if keys is None else {key: self._values[key] for key in keys}
        rows = self._select(expressions, list(wanted.values()))
        found = dict(zip(map(itemgetter(slice(len(self._columns))), rows), rows, strict=True))
        if not found.keys() <= wanted.keys():  # The database spells some key in its own way, as 7.50 for 7.5.
            for key in wanted.keys() - found.keys():
                for row in self._select(expressions, [wanted[key]]):
                    if _trimmed(row[: len(key)]) != _trimmed(key):  # MySQL would take "a " for "a".
                        found[key] = row
        return found

    def update(self, assignment: str, keys: Sequence[Key]) -> None:
        for condition, parameters in self._matching([self._values[key] for key in keys]):
            self._queries.execute(f"UPDATE {self._table} SET {assignment} WHERE {condition}", parameters)

    def without(self, blocks: Sequence[Block], left_out: set[Key]) -> Iterator[Block]:
        for block, keys in zip(blocks, self.keys, strict=True):
            if any(kept := [key not in left_out for key in keys]):
                by_column: list[Values] = [list(compress(values, kept)) for values in block.by_column]
                yield Block(list(compress(block.rows, kept)), block.columns, by_column)

    def _select(self, expressions: Sequence[str], values: Rows) -> Rows:
        queries = self._queries
        selected = [*map(queries.text_of, self._columns), *expressions]
        rows: list[Sequence[Any]] = []
        for condition, parameters in self._matching(values):
            rows += queries.texts(selected, f"{self._table} WHERE {condition}", parameters)
        return rows


def texts_of(values: Values) -> Texts:
    """Usually as the database will give them back."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return values
    return list(map(str, values)) if kinds == {int} else list(map(_text, values))


def _text(value: object) -> str | None:
    if value is None:
        return None
    return "\\x" + value.hex() if type(value) is bytes else as_text(value)


def _trimmed(key: Sequence[str]) -> list[str]:
    return [part.rstrip(" ") for part in key]
