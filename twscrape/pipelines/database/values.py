"""From an item's plain values to a database's, a column at a time."""

import json
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from twscrape.base.values import Unstorable
from twscrape.pipelines.database.errors import BadRow

Values = Sequence[Any]

_PLAIN = frozenset({str, bool, bytes, type(None)})
_MAX_INT_BITS = 4096
_NUMBER = re.compile(r"\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,17})?\s*", re.ASCII)


class PlainValues(tuple[Any, ...]):
    """A column that every driver takes as it is."""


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
            return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_json_text)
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


def refuse_lost_digits(value: Any, column_type: str, *, is_single: bool = False) -> None:
    """For a floating-point column, which also takes integers and text that spells a number."""
    if type(value) in (Decimal, int) or (type(value) is str and _NUMBER.fullmatch(value)):
        kept = f"{float(str(value)):.6g}" if is_single else repr(float(str(value)))
        if Decimal(kept) != Decimal(value):
            raise BadRow(f"{value!s:.80} would be rounded in a {column_type} column")
