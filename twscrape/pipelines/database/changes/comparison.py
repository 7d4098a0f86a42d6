"""Finds what one batch changes, and writes that into the history in the batch's own transaction.

The stored rows are read before the insert. The few that seem to differ are read again after it, unless it is certain
what they then hold. So a value that the database rounds, pads or respells is no change on every run.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import compress, count, repeat
from operator import is_not, itemgetter, ne
from typing import Any, NamedTuple

from twscrape.base.values import Row
from twscrape.pipelines.database.changes.foretelling import Uncertain, are_distinct, foretold
from twscrape.pipelines.database.changes.format import (
    CHANGES,
    FIRST_SEEN,
    LAST_CHANGED,
    LAST_SEEN,
    RUN,
    STAMPS,
    VANISHED,
    key_texts,
)
from twscrape.pipelines.database.destination import Rejected
from twscrape.pipelines.database.stored import Key, StoredRows, narrowed, texts_of
from twscrape.pipelines.database.table import NUMERIC_TYPE, Block, Table

# What may have happened to a stored row before this batch.
_ADDED_BY_THIS_RUN, _CHANGED_BY_THIS_RUN, _HAS_VANISHED, _IS_NEWER = "a", "c", "v", "n"
# What follows the values of a row that is read before the insert. The second is its last change.
_STATE, _SINCE = -2, -1


class Moment(NamedTuple):
    """Times are as ``Queries.moment`` gives them."""

    run: str
    started: str
    now: str
    is_replay: bool


class _Difference(NamedTuple):
    item_key: str
    field: str
    old_value: str | None
    new_value: str | None
    unchanged_since: str | None


class Layout:
    """What is read of a stored row, for one set of columns. It lasts as long as the table's schema does."""

    def __init__(self, table: Table, columns: tuple[str, ...], untracked: frozenset[str], moment: Moment) -> None:
        self.schema, self.columns = table.schema, columns
        left_out = {*untracked, *STAMPS, *map(str.lower, table.key)}
        self.compared = compared = [
            table.schema.columns[name.lower()] for name in columns if name.lower() not in left_out
        ]
        #: Where each compared column is in a row that has been read.
        self.places = {column.name: at for at, column in enumerate(compared, len(table.key))}
        self.numeric = {column.name for column in compared if NUMERIC_TYPE.match(column.type)}
        self.after = list(map(table.queries.text_of, compared))
        state = _state(table.queries.literal(moment.run), f"'{moment.started}'", moment.is_replay)
        self.before = [*self.after, state, table.queries.text_of(table.schema.columns[LAST_CHANGED])]
        self.key = list(map(table.queries.text_of, table.typed_key()))


class Comparison:
    """One batch, from before its insert until its commit."""

    def __init__(self, table: Table, blocks: list[Block], layout: Layout, moment: Moment) -> None:
        self._table, self._queries, self._moment = table, table.queries, moment
        self._blocks, self._layout, self._places = blocks, layout, layout.places
        self._narrowed: Block | None = None
        if len(blocks) == 1 and not moment.is_replay:
            self._narrowed, rows = narrowed(table, blocks[0], layout.compared, [*layout.key, *layout.before])
            blocks = [self._narrowed]
            self._stored = StoredRows(table, blocks)
            self._old = self._stored.by_key(rows, layout.before)
        else:
            self._stored = StoredRows(table, blocks)
            self._old = self._stored.read(layout.before)
        self._differing: list[tuple[Key, Row]] = []
        for block, keys in zip(blocks, self._stored.keys, strict=True):
            self._differing += self._seemingly_different(block, keys)
        #: The keys whose stored rows are from a later run than the one that is being replayed.
        self.outdated = (
            {key for key, row in self._old.items() if row[_STATE] == _IS_NEWER} if moment.is_replay else set()
        )

    def blocks_to_write(self) -> list[Block]:
        blocks = self._stored.without(self._blocks, self.outdated) if self.outdated else self._blocks
        return list(map(self._stamped, blocks))

    def record(self, rejected: Rejected) -> None:
        moment, old, pairs = self._moment, self._old, self._differing
        if rejected:
            refused = {id(row) for row, _ in rejected}
            pairs = [(key, row) for key, row in pairs if id(row) not in refused]
        fresh = {key: None for key, _ in pairs if key not in old and None not in key}
        suspects: dict[Key, list[Row]] = defaultdict(list)
        for key, row in pairs if old else ():
            if key in old and old[key][_STATE] not in (_ADDED_BY_THIS_RUN, _IS_NEWER):
                suspects[key].append(row)
        returned = [key for key in suspects if old[key][_STATE] == _HAS_VANISHED]
        if fresh or returned:
            self._append("new", {"item_key": key_texts([*fresh, *returned])})
        changed = self._record_differences(suspects) if suspects else []
        self._stored.update(f"{LAST_CHANGED} = '{moment.now}'", [*returned, *changed])

    def _stamped(self, block: Block) -> Block:
        values = dict.fromkeys(STAMPS, self._moment.now) | {VANISHED: None, RUN: self._moment.run}
        stamps = {self._table.schema.columns[name].name: value for name, value in values.items()}
        columns = {name: each for name, each in block.by_name().items() if name not in stamps}
        return Block(block.rows, tuple(columns), list(columns.values()), stamps)

    def _seemingly_different(self, block: Block, keys: list[Key]) -> Iterator[tuple[Key, Row]]:
        pairs = zip(keys, block.rows, strict=True)
        if not self._old:
            return pairs
        absent = [""] * (len(self._table.key) + len(self._places) + 2)
        old = list(map(self._old.get, keys, repeat(absent)))
        verdicts: list[Iterator[bool]] = [map(is_not, map(itemgetter(_STATE), old), repeat(None))]
        for name, values in block.by_name().items():
            if name in self._places:
                differ = _are_other_numbers if name in self._layout.numeric else ne
                verdicts.append(map(differ, map(itemgetter(self._places[name]), old), texts_of(values)))
        return compress(pairs, map(any, zip(*verdicts, strict=True)))

    def _record_differences(self, suspects: Mapping[Key, list[Row]]) -> list[Key]:
        """A run has one entry for a field, from its value before the run to its latest. Returns the changed keys."""
        after = self._foretold(suspects) or self._stored.read(self._layout.after, list(suspects))
        names = {key: key_texts([after[key][: len(key)]])[0] for key in suspects if key in after}
        names = {key: name for key, name in names.items() if self._old[key][:_STATE] != after[key]}
        again = [name for key, name in names.items() if self._old[key][_STATE] == _CHANGED_BY_THIS_RUN]
        earlier = self._take_back(again)
        differences, changed = [], []
        for key, name in names.items():
            entries = self._merged(name, earlier.get(name, {}), self._old[key], after[key], suspects[key])
            differences += entries
            if entries:
                changed.append(key)
            elif name in earlier:  # It is as it was before the run.
                since = next(iter(earlier[name].values())).unchanged_since
                self._stored.update(f"{LAST_CHANGED} = {self._queries.literal(since) if since else 'NULL'}", [key])
        if differences:
            self._append("changed", dict(zip(_Difference._fields, zip(*differences, strict=True), strict=True)))
        return changed

    def _foretold(self, keys: Iterable[Key]) -> Mapping[Key, Sequence[Any]] | None:
        """What reading these rows back would give, if that is certain. A user's table may change any value."""
        table, block, given = self._table, self._narrowed, self._blocks[0].by_name()
        key = table.typed_key()
        if not (block and table.schema.is_ours and are_distinct(key, [given[column.name] for column in key])):
            return None
        places, columns = dict(zip(self._stored.keys[0], count())), block.by_name()
        compared = [(column, columns[column.name]) for column in self._layout.compared]
        try:
            return {k: (*k, *[foretold(column, values[places[k]]) for column, values in compared]) for k in keys}
        except Uncertain:
            return None

    def _merged(
        self, name: str, earlier: Mapping[str, _Difference], old: Sequence[str], new: Sequence[str], rows: list[Row]
    ) -> list[_Difference]:
        entries = dict(earlier)
        since = next(iter(earlier.values())).unchanged_since if earlier else old[_SINCE]
        for field, at in self._places.items():
            if old[at] != new[at]:
                first = entries.pop(field).old_value if field in entries else old[at]
                if first != new[at] and not self._is_respelt(field, first, new[at], rows):
                    entries[field] = _Difference(name, field, first, new[at], since)
        return list(entries.values())

    def _is_respelt(self, column: str, old: str | None, new: str | None, rows: list[Row]) -> bool:
        """7.5 is the number 7.50, and a dict has no order. Text is compared exactly."""
        if old is None or new is None or _meaning(old) != _meaning(new):
            return False
        column_for = self._table.column_for
        given = [v for row in rows for name, v in row.items() if (column_for(name) or "").lower() == column.lower()]
        return bool(given) and type(given[-1]) is not str

    def _take_back(self, item_keys: list[str]) -> dict[str, dict[str, _Difference]]:
        """Deletes this run's entries for these items, and returns them by item and field."""
        if not item_keys:
            return {}
        queries, found = self._queries, defaultdict[str, dict[str, _Difference]](dict)
        table, run = queries.literal(self._table.target.table), queries.literal(self._moment.run)
        selected = [queries.text_of(queries.column(CHANGES, name)) for name in ("id", *_Difference._fields)]
        ids = []
        for condition, parameters in queries.matching([queries.column(CHANGES, "item_key")], [item_keys]):
            source = f"{CHANGES.name} WHERE run = {run} AND table_name = {table} AND kind = 'changed' AND {condition}"
            for number, *entry in queries.texts(selected, source, parameters):
                if entry[0] in item_keys:
                    found[entry[0]][entry[1]] = _Difference(*entry)
                    ids.append(number)
        if ids:
            queries.execute(f"DELETE FROM {CHANGES.name} WHERE id IN ({', '.join(ids)})")
        return dict(found)

    def _append(self, kind: str, each: Mapping[str, Sequence[object]]) -> None:
        same = {"run": self._moment.run, "table_name": self._table.target.table, "noticed": self._moment.now}
        self._queries.append(CHANGES, same | {"kind": kind}, each)


def _state(run: str, started: str, is_replay: bool) -> str:
    newer = f"WHEN ({RUN} <> {run} AND {LAST_SEEN} > {started}) OR {VANISHED} > {started} THEN '{_IS_NEWER}'"
    return (
        f"CASE {newer * is_replay} WHEN {VANISHED} IS NOT NULL THEN '{_HAS_VANISHED}' WHEN {RUN} = {run} THEN CASE"
        f" WHEN {FIRST_SEEN} >= {started} THEN '{_ADDED_BY_THIS_RUN}'"
        f" WHEN {LAST_CHANGED} >= {started} THEN '{_CHANGED_BY_THIS_RUN}' END END"
    )


def _are_other_numbers(old: str | None, new: str | None) -> bool:
    try:
        return old != new and (not old or not new or Decimal(old) != Decimal(new))
    except ArithmeticError:
        return True


def _meaning(text: str) -> object:
    with suppress(ValueError, ArithmeticError, RecursionError):
        if text.startswith(("[", "{")):  # With the keys sorted. Comparing the values would take true for 1.
            return json.dumps(json.loads(text), sort_keys=True)
        if (number := Decimal(text)).is_finite():
            return number
    return text
