"""Chooses each column's type from all of its values.

pyarrow drops or changes, without a word, a value that does not suit the type it is given.
So a type is chosen only if it holds every value exactly, and the column is otherwise text.
"""

from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any

import pyarrow as pa

from twscrape.feeds.exporters.parquet_values import as_text

MAX_STRUCT_KEYS = 256
# Parquet has longer decimals, but DuckDB reads them as floats, and Spark not at all.
MAX_DIGITS = 38

_LARGEST_EXACT_FLOAT = 2**53


class _Instant:
    """The kind of a datetime that has a zone."""


_SIMPLE_TYPES = {
    str: pa.string(),
    bytes: pa.binary(),
    bool: pa.bool_(),
    date: pa.date32(),
    time: pa.time64("us"),
    datetime: pa.timestamp("us"),
    _Instant: pa.timestamp("us", "UTC"),
}


class ColumnSummary:
    """Sums up the values of a field, of a list's members or of a dict's key. Ask for its type after the last."""

    def __init__(self) -> None:
        self._kinds: set[type] = set()
        self._least = self._most = 0
        self._whole_digits = self._places = 0
        self._members: ColumnSummary | None = None
        self._keys: dict[str, ColumnSummary] = {}
        self._has_too_many_keys = False

    def add(self, value: Any) -> None:
        if value is None:
            return
        kind = type(value)
        self._kinds.add(_Instant if kind is datetime and value.tzinfo else kind)
        if kind is int:
            self._least, self._most = min(self._least, value), max(self._most, value)
        elif kind is Decimal:
            self._whole_digits = max(self._whole_digits, value.adjusted() + 1)
            self._places = max(self._places, -value.as_tuple().exponent)
        elif kind is list:
            self._members = self._members or ColumnSummary()
            for member in value:
                self._members.add(member)
        elif kind is dict and not self._has_too_many_keys:
            add_fields(self._keys, value)
            if len(self._keys) > MAX_STRUCT_KEYS:
                self._keys, self._has_too_many_keys = {}, True

    @property
    def arrow_type(self) -> pa.DataType:
        return pa.string() if self._exact_type is None else self._exact_type

    @cached_property
    def _exact_type(self) -> pa.DataType | None:
        if not self._kinds:
            return pa.string()
        if self._kinds <= {int, float, Decimal}:
            return self._number_type()
        if len(self._kinds) > 1:
            return None
        if self._members is not None:
            return pa.list_(self._members.arrow_type)
        if self._keys:
            return pa.struct({key: column.arrow_type for key, column in self._keys.items()})
        return _SIMPLE_TYPES.get(*self._kinds)

    def _number_type(self) -> pa.DataType | None:
        largest = max(-self._least, self._most)
        if float in self._kinds:
            return pa.float64() if Decimal not in self._kinds and largest <= _LARGEST_EXACT_FLOAT else None
        if Decimal not in self._kinds and self._least >= -(2**63) and self._most < 2**63:
            return pa.int64()
        digits = max(self._whole_digits, len(str(largest))) + self._places
        return pa.decimal128(MAX_DIGITS, self._places) if digits <= MAX_DIGITS else None

    def _parts(self) -> dict[str, "ColumnSummary"]:
        if self._exact_type is None:
            return {}
        return {"[]": self._members} if self._members else {f".{key}": part for key, part in self._keys.items()}

    def width(self) -> int:
        """How many columns it takes in the file."""
        return sum(part.width() for part in self._parts().values()) or 1

    def widenings(self, path: str) -> Iterator[tuple[str, str]]:
        """The path of each column in this one that became text, with the reason."""
        if self._exact_type is None:
            yield path, self._why_text()
        for step, part in self._parts().items():
            yield from part.widenings(path + step)

    def _why_text(self) -> str:
        if self._kinds == {dict}:
            return f"its dicts have {f'more than {MAX_STRUCT_KEYS}' if self._has_too_many_keys else 'no'} keys"
        if self._kinds <= {int, Decimal}:
            return f"its numbers need more than {MAX_DIGITS} digits"
        names = sorted("datetime with a zone" if kind is _Instant else kind.__name__ for kind in self._kinds)
        return f"no other type holds its values, which are {' and '.join(names)}"

    @cached_property
    def _takes_values_as_they_are(self) -> bool:
        return next(self.widenings(""), None) is None

    def fitted(self, value: Any) -> object:
        """One of the values that were added, as the column's type takes it."""
        if value is None or self._takes_values_as_they_are:
            return value
        if self._exact_type is None:
            return as_text(value)
        if self._members is not None:
            return [self._members.fitted(member) for member in value]
        return {key: self._keys[key].fitted(member) for key, member in value.items()}


def add_fields(columns: dict[str, ColumnSummary], fields: dict[str, object]) -> None:
    for name, value in fields.items():
        if name not in columns:
            columns[name] = ColumnSummary()
        columns[name].add(value)
