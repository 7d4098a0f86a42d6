"""Writing one batch in one transaction, with its bad rows set aside. Blocking.

A batch is first tried whole. If it is refused, it is rolled back and each row is tried alone
to learn which are bad; that too is rolled back, since some errors undo more than their own
statement, and the rest are then written.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from numbers import Number
from operator import itemgetter
from typing import NamedTuple, Protocol, TypeVar

from twscrape.base.values import Row
from twscrape.pipelines.base import is_blank
from twscrape.pipelines.database.destination import Rejected
from twscrape.pipelines.database.errors import BadRow, DatabaseError
from twscrape.pipelines.database.exactness import is_respelt_as_number, spells_number
from twscrape.pipelines.database.queries import Column, Queries
from twscrape.pipelines.database.target import Target
from twscrape.pipelines.database.values import Values, to_scalars

FORMAT = 1
OWNER_MARK = f"Created by twscrape, format {FORMAT}"
_ANY_OWNER_MARK = re.compile(r"Created by twscrape, format (\d+)")
NUMERIC_TYPE = re.compile(
    r"(unsigned )?(tiny|small|medium|big ?)?int(eger|\d)?\b|dec|num|real|double|float", re.IGNORECASE
)

T = TypeVar("T")


class _Closable(Protocol):
    def close(self) -> None: ...


@dataclass
class Schema:
    """What the table is like now. Columns are found by their lower-cased names."""

    columns: dict[str, Column] = field(default_factory=dict)
    is_ours: bool = True
    has_unique_key: bool = True
    #: The columns of the unique key that we gave the table, if we did.
    own_key: Sequence[str] = ()
    #: What the unique key takes for equal that is not, such as "url (COLLATE NOCASE)".
    loose_key_parts: list[str] = field(default_factory=list)
    is_transactional: bool = True


class Block(NamedTuple):
    """Neighbouring rows that have the same fields, ready for one statement."""

    rows: list[Row]
    columns: tuple[str, ...]
    by_column: list[Values]
    #: Further columns, each with one value for all the rows.
    same: Mapping[str, str | None] = {}

    def by_name(self) -> dict[str, Values]:
        return dict(zip(self.columns, self.by_column, strict=True))

    def singles(self) -> list[Block]:
        return [self.part(at, at + 1) for at in range(len(self.rows))]

    def picked(self, places: Sequence[int]) -> Block:
        if len(places) == len(self.rows):
            return self
        rows, *by_column = ([*map(each.__getitem__, places)] for each in (self.rows, *self.by_column))
        return Block(rows, self.columns, [*by_column], self.same)

    def part(self, start: int, stop: int) -> Block:
        return Block(self.rows[start:stop], self.columns, [each[start:stop] for each in self.by_column], self.same)


class Watcher(Protocol):
    """Takes part in each batch's transaction. A batch that is tried again begins with ``before_insert`` again."""

    def before_insert(self, blocks: list[Block]) -> list[Block]:
        """Returns what to insert. It may only read, since the transaction may yet be rolled back."""

    def before_commit(self, rejected: Rejected) -> None: ...


class Table(ABC):
    """Owns the connection to one table, and what is known of its schema. One thread may use it."""

    _connection: _Closable | None = None
    #: Of the present connection.
    queries: Queries

    def __init__(self, target: Target, warn: Callable[[str], None]) -> None:
        self.target = target
        self.warn = warn
        self.key = tuple(self.column_for(name) or name for name in target.key)
        self._key_columns = frozenset(map(str.lower, self.key))
        self.schema = Schema()
        self.is_connected = False
        self.watchers: list[Watcher] = []
        #: The lower-cased names of the columns that an update leaves alone.
        self.insert_only = frozenset[str]()

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _describe(self) -> Schema: ...

    @abstractmethod
    def _make_room(self, columns: dict[str, Values]) -> None:
        """Create or extend our own table until it can hold these values."""

    @abstractmethod
    def _add_key(self) -> None:
        """Make the key unique in our own table, unless another process has. Raises BadRow if rows repeat it."""

    @abstractmethod
    def _adapt(self, column: Column, values: Values) -> Values:
        """Convert one column's values for the driver. Raises BadRow if one would be changed."""

    @abstractmethod
    def _insert(self, block: Block) -> None:
        """Every row is written here, in the open transaction, which may yet be rolled back and tried again."""

    @abstractmethod
    def _execute(self, sql: str) -> object: ...

    def _try_row(self, single: Block) -> None:
        """Insert one row, and leave the transaction usable if it is refused."""
        self._insert(single)

    def column_for(self, field_name: str) -> str | None:
        return self.target.column_for(field_name)

    def open(self, rows_of_job: int) -> None:
        self._reconnect()
        if rows_of_job and not self.schema.columns:
            raise DatabaseError(
                f"the table is gone, and with it the {rows_of_job:,} rows that this job has stored."
                " Put it back, or crawl afresh with another JOBDIR"
            )
        if self._lacks_own_key():
            self._adopt_key()
        for problem in self._problems():
            self.warn(problem)

    def connect_to_read(self) -> None:
        """For ``queries`` alone."""
        self._connect()

    def transaction(self, work: Callable[[], T]) -> T:
        self._reconnect()
        with self._undoing():
            result = work()
            self._execute("COMMIT")
        return result

    def typed_key(self) -> list[Column]:
        return [self.schema.columns[name.lower()] for name in self.key]

    def searched(self) -> str:
        """The table, as a statement with a condition from ``matching`` names it."""
        return self.queries.quoted(self.target.table)

    def matching(self, by_column: Sequence[Values]) -> Iterator[tuple[str, Values | None]]:
        """``Queries.matching``, for this table."""
        return self.queries.matching(self.typed_key(), by_column)

    def key_block(self, keys: list[Row]) -> Block:
        """For searching by the fields of ``ITEM_KEY``. It changes nothing, and raises BadRow if one does not fit."""
        key = self.typed_key()
        given = [to_scalars([row[name] for row in keys]) for name in self.target.key]
        for column, values in zip(key, given, strict=True):
            if NUMERIC_TYPE.match(column.type) and not all(isinstance(v, Number) or spells_number(v) for v in values):
                raise BadRow(f"{column.name}: MySQL would take the text for 0")
        return Block(keys, tuple(column.name for column in key), list(map(self._adapt, key, given)))

    def describe_again(self) -> None:
        self.schema = self._describe()

    def add_columns(self, samples: dict[str, Values]) -> None:
        if self.schema.is_ours:
            self._make_room(samples)

    def close(self) -> None:
        self.disconnect()

    def disconnect(self) -> None:
        """Drop the connection, and any open transaction with it."""
        self.is_connected = False
        if self._connection:
            self._connection.close()
            self._connection = None

    def _reconnect(self) -> None:
        if not self.is_connected:
            self._connect()
            self.schema = self._describe()
            self.is_connected = True

    def _lacks_own_key(self) -> bool:
        return bool(self.key) and self.schema.is_ours and not self.schema.has_unique_key

    def _adopt_key(self) -> None:
        """People often set ITEM_KEY only after a first crawl has made the table."""
        key, advice = ", ".join(self.key), "drop the table, or set another DATABASE_TABLE"
        if old_key := ", ".join(self.schema.own_key):
            raise DatabaseError(f"the table's key is ({old_key}), but ITEM_KEY is ({key}). Change it back, {advice}")
        try:
            self._add_key()
        except BadRow as error:
            raise DatabaseError(
                f"ITEM_KEY ({key}) cannot become the table's key: {error}. Delete the rows that repeat it, {advice}"
            ) from None

    def _problems(self) -> list[str]:
        key, problems = ", ".join(self.key), []
        if not self.key:
            problems.append("ITEM_KEY is not set, so running the crawl again adds its rows again.")
        elif not self.schema.has_unique_key:
            problems.append(f"The table has no unique key on ITEM_KEY ({key}), so a rerun can add its rows again.")
        if parts := ", ".join(self.schema.loose_key_parts):
            problems.append(
                f"The unique key would merge different keys, by the collation or prefix of {parts}."
                " A row whose key clashes with a different one will be rejected."
            )
        if not self.schema.is_transactional:
            problems.append("The table's engine has no transactions, so rows are written one at a time.")
        return problems

    def write(self, rows: list[Row], before_commit: Callable[[], object]) -> Rejected:
        """Commit the good rows and return the others, each with its reason."""
        self._reconnect()
        rejected: Rejected = []
        blocks = self._prepare_all(rows, rejected)
        with self._undoing():
            for watcher in self.watchers:
                blocks = watcher.before_insert(blocks)
            self._insert_good(blocks, rejected)
            for watcher in self.watchers:
                watcher.before_commit(rejected)
            before_commit()
            self._commit(rejected)
        return rejected

    @contextmanager
    def _undoing(self) -> Iterator[None]:
        """After any other error the connection is dropped."""
        try:
            yield
        except BadRow:  # As from a deferred constraint.
            self._execute("ROLLBACK")
            raise

    def _insert_good(self, blocks: list[Block], rejected: Rejected) -> None:
        if not self.schema.is_transactional:
            self._sift([single for block in blocks for single in block.singles()], rejected)
        elif not self._insert_all(blocks):
            singles = [single for block in blocks for single in block.singles()]
            while len(accepted := self._sift(singles, rejected)) < len(singles):
                self._execute("ROLLBACK")
                singles = accepted

    def _commit(self, rejected: Rejected) -> None:
        self._execute("COMMIT")

    def _insert_all(self, blocks: list[Block]) -> bool:
        try:
            for block in blocks:
                self._insert(block)
        except BadRow:
            self._execute("ROLLBACK")
            return False
        return True

    def _sift(self, singles: list[Block], rejected: Rejected) -> list[Block]:
        accepted = []
        for single in singles:
            try:
                self._try_row(single)
                accepted.append(single)
            except BadRow as error:
                rejected.append((single.rows[0], str(error)))
        return accepted

    def _prepare_all(self, rows: list[Row], rejected: Rejected) -> list[Block]:
        """This comes before any insert, because changing a table ends the transaction."""
        are_alike = len(set[str]().union(*rows)) == min(map(len, rows), default=-1)
        runs = [rows] if are_alike else [list(run) for _, run in groupby(rows, tuple)]
        return [block for run in runs for block in self._prepare_run(run, rejected)]

    def _prepare_run(self, rows: list[Row], rejected: Rejected) -> list[Block]:
        try:
            return [self._prepare(rows)]
        except BadRow as error:
            if len(rows) == 1:
                rejected.append((rows[0], str(error)))
                return []
        half = len(rows) // 2
        return self._prepare_run(rows[:half], rejected) + self._prepare_run(rows[half:], rejected)

    def _prepare(self, rows: list[Row]) -> Block:
        wanted = self._by_column(rows)
        if wanted and self.schema.is_ours:
            self._make_room(wanted)
        columns = {}
        for name, values in wanted.items():
            if column := self.schema.columns.get(name.lower()):
                if name.lower() in self._key_columns:
                    self._refuse_respelt_key(column, values)
                columns[column.name] = _blaming(name, self._adapt, column, values)
            else:
                self.warn(f"The table has no column {name!r}, so that field is not stored. See DATABASE_COLUMNS.")
        if not columns:
            raise BadRow("none of the item's fields has a column")
        self._guard_key(columns, len(rows))
        return Block(rows, tuple(columns), list(columns.values()))

    def _guard_key(self, columns: dict[str, Values], count: int) -> None:
        """A column's default, or its numbering, can make one key of two."""
        for column in filter(None, (self.schema.columns.get(name.lower()) for name in self.key)):
            values = columns.setdefault(column.name, [None] * count)
            if column.is_numbered and None in values:
                raise BadRow(f"{column.name}: the key is missing, and the number given instead may be a later item's")

    def _refuse_respelt_key(self, column: Column, values: Values) -> None:
        if NUMERIC_TYPE.match(column.type) and any(map(is_respelt_as_number, values)):
            self.warn(f"The key column {column.name!r} holds numbers, so '007' would share a row with '7'.")
            raise BadRow(f"{column.name}: the key would be spelt differently in a {column.type} column")

    def _by_column(self, rows: list[Row]) -> dict[str, Values]:
        columns: dict[str, Values] = {}
        taken = set()
        for name in rows[0]:
            if not isinstance(name, str) or not name or "\0" in name:
                raise BadRow(f"{name!r} cannot be the name of a column")
            if column := self.column_for(name):
                if column.lower() in taken:
                    raise BadRow(f"two fields go to the column {column!r}; rename one in DATABASE_COLUMNS")
                taken.add(column.lower())
                is_key, values = column.lower() in self._key_columns, tuple(map(itemgetter(name), rows))
                columns[column] = _blaming(name, to_scalars, _key_values(values) if is_key else values)
        if self.key and self._has_keyless(columns):
            self.warn("Some items have no ITEM_KEY. They are stored, but running the crawl again adds them again.")
        return columns

    def _has_keyless(self, columns: dict[str, Values]) -> bool:
        key = [values for name, values in columns.items() if name.lower() in self._key_columns]
        return len(key) < len(self._key_columns) or any(None in values for values in key)

    def _is_key(self, columns: Sequence[str]) -> bool:
        return {name.lower() for name in columns} == self._key_columns

    def _updated_columns(self, block: Block) -> list[str]:
        kept = self._key_columns | self.insert_only
        return [name for name in (*block.columns, *block.same) if name.lower() not in kept]


def has_owner_mark(text: str) -> bool:
    mark = _ANY_OWNER_MARK.search(text)
    if mark and int(mark[1]) > FORMAT:
        raise DatabaseError(f"the table has format {mark[1]}, from a newer twscrape; this one writes format {FORMAT}")
    return mark is not None


def _key_values(values: Values) -> Values:
    """Blank keys become NULL, or the items that have them would overwrite one another."""
    with suppress(TypeError):
        if all(map(str.strip, values)):
            return values
    return [None if is_blank(value) else value for value in values]


def _blaming(name: str, convert: Callable[..., Values], *arguments: object) -> Values:
    try:
        return convert(*arguments)
    except BadRow as error:
        raise BadRow(f"{name}: {error}") from None
