"""What tables on a server share: receipts, and typed columns that are widened.

If the connection is lost during COMMIT, the batch may or may not be in. Writing it again is
harmless when every row has a key. Otherwise the transaction also puts the batch's number into
a small table of receipts, which the next connection consults.

The types of our own columns are guesses from the first rows. When a later value does not fit,
the column is widened, always to a type that also holds whatever the old one could.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, ClassVar, cast
from uuid import uuid4

from twscrape.base.values import Row
from twscrape.pipelines.database.destination import Rejected
from twscrape.pipelines.database.errors import BadRow, DatabaseError, Unavailable
from twscrape.pipelines.database.queries import Column
from twscrape.pipelines.database.table import Block, Table
from twscrape.pipelines.database.target import ServerAddress, Target
from twscrape.pipelines.database.values import Values

RECEIPTS = "_twscrape_receipts"
LOCK_WAIT = 2
#: The type of one of our columns that has held only NULL, and can still become anything.
UNDECIDED = "undecided"
#: The comment by which such a column is known.
NO_VALUE_YET = "No value yet: twscrape sets the type when one comes"

_RESPELT_AS_TEXT = ("decimal", "numeric", "double", "datetime", "timestamp")


def longest_silence(outage_timeout: float) -> float:
    """How long a server may take to answer before the connection counts as lost."""
    return max(outage_timeout / 2, 3 * LOCK_WAIT)


class ServerTable(Table):
    """A table on a server, and the receipts of its batches."""

    #: The type that holds anything.
    _TEXT: ClassVar[str]
    #: What follows an INSERT into the receipts, to make it an upsert.
    _ON_SECOND_RECEIPT: ClassVar[str]

    def __init__(self, target: Target, warn: Callable[[str], None]) -> None:
        super().__init__(target, warn)
        self._address = cast("ServerAddress", target.address)
        self._writer = uuid4().hex
        self._batch = 0
        self._needs_receipt = False
        self._has_receipts: bool | None = None
        self._unconfirmed: Rejected | None = None

    @abstractmethod
    def _execute(self, sql: str) -> Sequence[Sequence[Any]]: ...

    @abstractmethod
    def _create_receipts(self) -> None:
        """Unless the table exists. Its columns are ``writer`` and ``batch``."""

    @abstractmethod
    def _changing_alone(self) -> AbstractContextManager[None]:
        """Keeps other writers from changing the table, and reads the schema again, since one may have."""

    @abstractmethod
    def _type_to_hold(self, column: Column, values: Values) -> str:
        """The type that one of our columns needs. One that the user has changed stays as it is."""

    @abstractmethod
    def _apply(self, changes: list[Column]) -> None:
        """Create the table with these columns, or add and widen them."""

    def typed_key(self) -> list[Column]:
        return [self.schema.columns.get(name.lower(), Column(name, UNDECIDED)) for name in self.key]

    def close(self) -> None:
        if self.is_connected and self._has_receipts:
            with suppress(DatabaseError):
                self._execute(f"DELETE FROM {RECEIPTS} WHERE writer = '{self._writer}'")
                self._execute("COMMIT")
        super().close()

    def write(self, rows: list[Row], before_commit: Callable[[], object]) -> Rejected:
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
            self._has_receipts = self._begin_receipts()
        return blocks

    def _begin_receipts(self) -> bool:
        try:
            self._create_receipts()
            self._write_receipt()
            self._execute("COMMIT")  # So that there is always a row to lock.
            self._last_receipt()
        except Unavailable:
            raise
        except DatabaseError as error:
            self._execute("ROLLBACK")
            self.warn(f"Rows without a key may be doubled if a connection is lost during a commit: {error}")
            return False
        return True

    def _write_receipt(self) -> None:
        self._batch += 1
        self._execute(f"INSERT INTO {RECEIPTS} VALUES ('{self._writer}', {self._batch}) {self._ON_SECOND_RECEIPT}")

    def _last_receipt(self) -> int | None:
        # Locking the row waits for a commit that is still under way.
        found = self._execute(f"SELECT batch FROM {RECEIPTS} WHERE writer = '{self._writer}' FOR UPDATE")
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
            before = self.schema.columns
            if self.schema.is_ours and (changes := self._changes(columns)):
                self._apply(changes)
                self.schema = self._describe()
                self._tell_of_widening(before, changes)

    def _changes(self, columns: dict[str, Values]) -> list[Column]:
        changes = []
        if not self.schema.columns:
            columns = columns | {name: () for name in self.key if name.lower() not in map(str.lower, columns)}
        for name, values in columns.items():
            column = self.schema.columns.get(name.lower()) or Column(name, UNDECIDED)
            needed = self._type_to_hold(column, values)
            if needed == self._TEXT and name.lower() in self._key_columns and column.type.startswith(_RESPELT_AS_TEXT):
                # As text, the stored key 1 would read "1.00", and a rerun would add its row again.
                raise BadRow(f"{column.name}: the value does not fit this {column.type} key column")
            if needed != column.type or name.lower() not in self.schema.columns:
                changes.append(Column(column.name, needed))
        return changes

    def _tell_of_widening(self, before: dict[str, Column], changes: list[Column]) -> None:
        for new in changes:
            old = before.get(new.name.lower())
            if old and old.type != UNDECIDED and old.type.partition("(")[0] != new.type.partition("(")[0]:
                self.warn(f"The column {new.name!r} was widened from {old.type} to {new.type}, to hold a new value.")
