"""An item's plain form, which is what stores and rejects files are given.

It is made of dicts with text keys, lists, the ``IMMUTABLE`` types, and ``Unstorable`` for whatever has no such form.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from numbers import Integral
from typing import Any

from twscrape.base.items import fields_of

Row = dict[str, Any]

MAX_NESTING = 100
IMMUTABLE = frozenset({str, int, float, bool, type(None), Decimal, bytes, datetime, date, time})


@dataclass(frozen=True, repr=False)
class Unstorable:
    """Stands in for a value, so that its row reaches the rejects file by the usual way."""

    problem: str
    #: What a person is shown of the value.
    text: str

    def __repr__(self) -> str:
        return f"<{self.text}>"


_TOO_DEEP = Unstorable(
    f"it contains itself, or is nested over {MAX_NESTING} deep", "nested too deeply, or within itself"
)


def snapshot(fields: Mapping[str, object]) -> Row:
    """A plain copy that shares nothing mutable with the item."""
    return {name: value if type(value) in IMMUTABLE else plain(value) for name, value in fields.items()}


def plain(value: object, parents: tuple[int, ...] = ()) -> Any:
    """Never raises."""
    if type(value) in IMMUTABLE or type(value) is Unstorable:
        return value
    if id(value) in parents or len(parents) >= MAX_NESTING:
        return _TOO_DEEP
    try:
        return _converted(value, (*parents, id(value)))
    except Exception as error:
        text = f"unreadable {type(value).__name__}: {type(error).__name__}"
        return Unstorable(text, text)


def problem_in(value: object) -> str | None:
    """Why a plain value cannot be stored, if any part of it is ``Unstorable``."""
    if type(value) is dict:
        value = list(value.values())
    if type(value) is list:
        return next(filter(None, map(problem_in, value)), None)
    return value.problem if type(value) is Unstorable else None


def _converted(value: object, parents: tuple[int, ...]) -> object:
    if isinstance(value, Enum):
        return plain(value.value, parents)
    if isinstance(value, (list, tuple)):
        return [plain(member, parents) for member in value]
    if isinstance(value, (set, frozenset)):
        return sorted((plain(member, parents) for member in value), key=repr)
    if (fields := fields_of(value)) is None:
        return _scalar(value)
    copy = {key if type(key) is str else str(key): plain(member, parents) for key, member in fields.items()}
    return copy if len(copy) == len(fields) else Unstorable("two of its keys are the same as text", repr(value))


def _scalar(value: object) -> object:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if type(value).__str__ is object.__str__:
        return Unstorable(f"a {type(value).__name__} has no form in a database", repr(value).strip("<>"))
    return str.__str__(str(value))
