"""The SQL that differs between dialects, for reading stored rows and for twscrape's own side tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import repeat
from secrets import token_urlsafe
from typing import Any, ClassVar, Literal, NamedTuple

from twscrape.pipelines.database.errors import DatabaseError
from twscrape.pipelines.database.values import Values

#: A column's values as text. Bytes are ``\x`` and their hex digits, and a boolean is 1 or 0.
Texts = Sequence[str | None]
Rows = Sequence[Sequence[Any]]
#: A "token" has at most 64 ASCII characters. A "serial" numbers the rows, and is their primary key.
Kind = Literal["serial", "integer", "token", "text", "time"]

# A line is a row's texts in one. These marks differ in each process, so no page can hold them.
_MARK = token_urlsafe(4)[:5]
GAP, END, NULL = (sign + _MARK for sign in "\x1f\x1e\x1d")
_NONE: dict[str, str | None] = {NULL: None}


class Column(NamedTuple):
    name: str
    type: str
    #: The database puts its next number in place of a missing value.
    is_numbered: bool = False


class SideTable(NamedTuple):
    """A table of fixed shape, which all crawls into one database share."""

    name: str
    columns: Mapping[str, Kind]
    primary_key: tuple[str, ...] = ()
    indexed: str | None = None


class Queries(ABC):
    """Blocking. Statements join the connection's open transaction."""

    TYPES: ClassVar[Mapping[Kind, str]]

    def __init__(self, execute: Callable[[str, Any], Rows]) -> None:
        self._execute = execute

    def execute(self, sql: str, parameters: Values | None = None) -> Rows:
        return self._execute(sql, parameters)

    def quoted(self, name: str) -> str:
        return quoted(name)

    @abstractmethod
    def literal(self, text: str) -> str: ...

    def moment(self, utc: datetime) -> str:
        """What a "time" column is given."""
        return utc.isoformat(timespec="microseconds")

    @abstractmethod
    def text_of(self, column: Column) -> str:
        """An expression that gives the column as ``Texts``."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def create(self, table: SideTable) -> None:
        """Unless another writer just has. It commits."""

    @abstractmethod
    def append(self, table: SideTable, same: Mapping[str, object], each: Mapping[str, Values]) -> None:
        """Adds rows that share the values in ``same``. Each replaces the row that has its primary key."""

    @abstractmethod
    def matching(self, key: Sequence[Column], by_column: Sequence[Values]) -> Iterator[tuple[str, Values | None]]:
        """Conditions, each with its parameters, that together find the rows with these keys by an index."""

    def texts(self, expressions: Sequence[str], source: str, parameters: Values | None = None) -> Rows:
        """The rows of a query whose expressions give text. ``source`` is what follows FROM."""
        return from_lines(self.lines(expressions, source, parameters))

    def lines(self, expressions: Sequence[str], source: str, parameters: Values | None = None) -> list[str]:
        """The same, fetched as one value, since a driver takes longer to read a row than to write one."""
        ((text,),) = self.execute(f"SELECT {self._joined(expressions)} AS text FROM {source}", parameters)
        return [] if text is None else text.split(END)

    @abstractmethod
    def _joined(self, expressions: Sequence[str]) -> str:
        """An aggregate that gives the lines, with ``END`` between them."""

    def column(self, table: SideTable, name: str) -> Column:
        return Column(name, self.TYPES[table.columns[name]])

    def refuse_newer(self, table: SideTable, known: int) -> None:
        if (found := self.execute(f"SELECT max(format) FROM {table.name}")[0][0] or 0) > known:
            raise DatabaseError(f"{table.name} has format {found}, from a newer twscrape; this one knows {known}")

    def lock(self, table: SideTable, condition: str, parameters: Values | None = None) -> None:
        """Begins a transaction, and in it waits for any other writer that has locked these rows."""
        self.execute("ROLLBACK")
        self.execute(f"UPDATE {table.name} SET format = format WHERE {condition}", parameters)

    def _definition(self, table: SideTable) -> str:
        parts = [f"{name} {self.TYPES[kind]}" for name, kind in table.columns.items()]
        return ", ".join(parts + [f"PRIMARY KEY ({', '.join(table.primary_key)})"] * bool(table.primary_key))


def as_lines(by_column: Iterable[Texts]) -> list[str]:
    return list(map(GAP.join, zip(*map(_without_none, by_column), strict=True)))


def _without_none(texts: Texts) -> Sequence[Any]:
    return texts if all(texts) else [NULL if text is None else text for text in texts]


def from_lines(lines: Iterable[str]) -> Rows:
    return [tuple(map(_NONE.get, texts, texts)) for texts in map(str.split, lines, repeat(GAP))]


def quoted(name: str) -> str:
    """As standard SQL has it."""
    return '"' + name.replace('"', '""') + '"'
