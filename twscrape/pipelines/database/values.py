"""From an item's plain values to a database's, a column at a time."""

import json
import math
from collections.abc import Sequence
from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Any

from twscrape.base.values import Unstorable
from twscrape.pipelines.database.errors import BadRow

Values = Sequence[Any]

_PLAIN = frozenset({str, bool, bytes, type(None)})
_MAX_INT_BITS = 4096


class PlainValues(tuple[Any, ...]):
    """A column that every driver takes as it is."""


class Json(str):
    """A list or dict as JSON."""


class Decimals(tuple[Decimal, ...]):
    """A column of finite Decimals."""


def to_scalars(values: Values) -> Values:
    """One column made of scalars. Its class says if it is of a usual kind, so that nobody has to look again."""
    kinds = set(map(type, values))
    if kinds <= _PLAIN or (kinds == {int} and not is_long_int(min(values)) and not is_long_int(max(values))):
        return PlainValues(values)
    if kinds == {Decimal} and all(map(Decimal.is_finite, values)):
        return Decimals(values)
    return list(map(to_scalar, values))


def to_scalar(value: Any) -> Any:
    """Turn nested values into JSON, and refuse what would be stored as something else."""
    kind = type(value)
    if kind is list or kind is dict:
        try:
            return Json(json.dumps(value, ensure_ascii=False, allow_nan=False, default=_json_text))
        except ValueError as error:
            raise BadRow(str(error)) from None
    if (kind is float and not math.isfinite(value)) or (kind is Decimal and not value.is_finite()):
        raise BadRow(f"{value} is not a number that a database can hold")
    if kind is int and value.bit_length() > _MAX_INT_BITS:
        raise BadRow(f"the integer has over {_MAX_INT_BITS} bits")
    if kind is Unstorable:
        raise BadRow(value.problem)
    return value


def _json_text(value: object) -> str:
    scalar = to_scalar(value)
    if type(scalar) is bytes:
        return scalar.decode()
    return str(scalar) if type(scalar) is Decimal else str(scalar.isoformat())


def is_long_int(value: object) -> bool:
    return type(value) is int and not -(2**63) <= value < 2**63


def as_text(value: object) -> str:
    """What a server's text column is given for a scalar."""
    if type(value) is bytes:
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise BadRow("the bytes are not UTF-8, as this column needs") from None
    if isinstance(value, (date, time)):
        return value.isoformat()
    return str(int(value) if type(value) is bool else value)


def in_utc(moment: date | None) -> date | None:
    """One with no time zone stays as it is."""
    try:
        return moment.astimezone(timezone.utc) if type(moment) is datetime and moment.tzinfo else moment
    except OverflowError:
        raise BadRow(f"{moment} has no date in UTC") from None


def as_utc(stored: datetime | str) -> datetime:
    """One of our own times, as a driver gives it back."""
    moment = datetime.fromisoformat(stored) if isinstance(stored, str) else stored
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
