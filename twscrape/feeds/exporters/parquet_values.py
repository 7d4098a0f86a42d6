"""Reduces an item's values to the few types that a Parquet column is chosen from, or says why it cannot."""

import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timezone
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from numbers import Integral
from typing import Any
from uuid import UUID

from twscrape.base.items import ItemAdapter, is_item

MAX_DEPTH = 30
MAX_INT_BITS = 4096


def plain_row(fields: Iterable[tuple[object, object]]) -> dict[str, object]:
    """Raises ValueError, naming the field."""
    row: dict[str, object] = {}
    for name, value in fields:
        try:
            row[_new_key(name, row)] = _plain(value, 0)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"field {name!r:.80}: {error}") from None
    return row


def as_text(value: object) -> str:
    """A plain value, for a column that no other type can hold."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=as_text)


def _plain(value: Any, depth: int) -> object:
    if value is None:
        return None
    if copy := _copier(value.__class__):
        return copy(value)
    if depth >= MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep, or within itself")
    if isinstance(value, Enum):
        return _plain(value.value, depth + 1)
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_plain(member, depth + 1) for member in value]
    if not isinstance(value, Mapping) and not is_item(value):
        raise TypeError(f"Parquet has no type for a {type(value).__name__}")
    fields: dict[str, object] = {}
    for key, member in (value if isinstance(value, Mapping) else ItemAdapter(value)).items():
        fields[_new_key(key, fields)] = _plain(member, depth + 1)
    return fields


def _new_key(key: object, taken: Mapping[str, object]) -> str:
    if not isinstance(key, (str, int)):
        raise TypeError(f"a key must be text or an integer, not a {type(key).__name__}")
    name = _text(key) if isinstance(key, str) else as_text(key)
    if name in taken:
        raise ValueError(f"two keys are both written as {name!r:.80}")
    if "\0" in name:
        raise ValueError("a key holds a NUL character")
    return name


def _text(value: str) -> str:
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValueError("text holds a lone surrogate, which is not a character") from None
    return str.__str__(value)


def _integer(value: Integral) -> int:
    if int(value).bit_length() > MAX_INT_BITS:
        raise ValueError(f"an integer has more than {MAX_INT_BITS:,} bits")
    return int(value)


def _decimal(value: Decimal) -> Decimal:
    if not value.is_finite():
        raise ValueError(f"Parquet has no decimal {value}")
    return Decimal(value)


def _moment(value: datetime) -> datetime:
    if getattr(value, "nanosecond", 0):  # As pandas' subclass has.
        raise ValueError("a time is finer than a microsecond")
    moment = datetime.combine(value.date(), value.timetz())
    return moment.replace(tzinfo=None) if moment.utcoffset() is None else moment.astimezone(timezone.utc)


def _time(value: time) -> time:
    if value.tzinfo is not None:
        raise ValueError("Parquet has no time of day with a zone")
    return time(value.hour, value.minute, value.second, value.microsecond)


# A bool is also an int, and a datetime also a date, so those come first.
_COPIERS: dict[type, Callable[[Any], object]] = {
    str: _text,
    bool: bool,
    Integral: _integer,
    float: float,
    Decimal: _decimal,
    datetime: _moment,
    date: lambda value: date(value.year, value.month, value.day),
    time: _time,
    bytes: bytes,
    bytearray: bytes,
    UUID: str,
}


@lru_cache(maxsize=256)
def _copier(cls: type) -> Callable[[Any], object] | None:
    return next((copy for base, copy in _COPIERS.items() if issubclass(cls, base)), None)
