"""Which PostgreSQL column holds a value unchanged, and the text that it is sent as."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal

from twscrape.pipelines.database.errors import BadRow
from twscrape.pipelines.database.exactness import (
    as_clock,
    as_moment,
    decimal_places,
    plainly_fit,
    refuse_extra_places,
    refuse_lost_digits,
    refuse_lost_spaces,
    spells_number,
)
from twscrape.pipelines.database.server import UNDECIDED
from twscrape.pipelines.database.values import (
    Decimals,
    Json,
    PlainValues,
    Values,
    as_text,
    in_utc,
    is_long_int,
    to_scalars,
)

TEXT = "text"

_DOUBLE = "double precision"
_LOCAL, _ZONED = "timestamp without time zone", "timestamp with time zone"
_MAX_DIGITS = 16_000  # On either side of the point.
INTEGERS = ("smallint", "integer", "bigint")
_FLOATS = ("real", _DOUBLE)
_SIZE = re.compile(r"\(\d+(?:,(-?\d+))?\)")
_UNSIZED = {"character": "bpchar", "bit": "varbit"}  # Without a size, these mean a size of 1.
_ONLY = {"boolean": bool, "date": date, "jsonb": Json}
#: For types that would cut text short, wrap a number round, take it for seconds, or read "now".
_TAKES_ONLY: dict[str, Callable[[str], object]] = {
    "name": lambda text: len(text.encode(errors="replace")) <= 63,
    '"char"': lambda text: len(text) <= 1 and text.isascii(),
    "oid": str.isdigit,
    "interval": re.compile("[:A-Za-z]").search,
    "time with time zone": re.compile(r"\s*\d\d?:\d\d").match,
}
_WIDER = {
    UNDECIDED: ("boolean", "bigint", _DOUBLE, "numeric", "date", _LOCAL, _ZONED, "jsonb", "bytea"),
    "boolean": ("boolean", "bigint", _DOUBLE, "numeric"),
    "bigint": ("bigint", "numeric"),
    _DOUBLE: (_DOUBLE, "numeric"),
    **{name: (name,) for name in ("numeric", "date", _LOCAL, _ZONED, "jsonb")},
}


def type_to_hold(current: str, values: Values) -> str:
    candidates = _WIDER.get(current)
    if not candidates or not (present := [value for value in values if value is not None]):
        return current
    kinds = set(map(type, present))
    return next((candidate for candidate in candidates if _holds(candidate, kinds, present)), TEXT)


def _holds(column_type: str, kinds: set[type], values: Values) -> bool:
    if column_type == "bigint":
        return kinds <= {bool, int} and not is_long_int(min(values)) and not is_long_int(max(values))
    if column_type == _DOUBLE:
        return kinds <= {bool, int, float} and all(type(v) is float or abs(v) <= 2**53 for v in values)
    if column_type == "numeric":
        return kinds <= {bool, int, float, Decimal} and (plainly_fit(values, 30) or all(map(_fits_numeric, values)))
    if column_type in (_LOCAL, _ZONED):
        return kinds == {datetime} and all(bool(value.tzinfo) == (column_type == _ZONED) for value in values)
    return bytes in kinds if column_type == "bytea" else kinds == {_ONLY[column_type]}


def _fits_numeric(number: object) -> bool:
    return type(number) is not Decimal or max(number.adjusted(), decimal_places(number)) < _MAX_DIGITS


def cast_for(column_type: str) -> str:
    """The type to read a value's text as. A cast to a size cuts in silence, while assigning to one refuses."""
    unsized = TEXT if column_type == UNDECIDED else _SIZE.sub("", column_type)
    element = unsized.removesuffix("[]")
    # "2.00" is no integer to PostgreSQL, and a sum of money is read by the locale.
    cast = "numeric" if element in (*INTEGERS, "money") else _UNSIZED.get(element, element)
    return cast + unsized.removeprefix(element)


def for_driver(column_type: str, values: Values) -> Values:
    """Text, integers and None. Raises BadRow for what the server would change."""
    family = _SIZE.sub("", column_type)
    if family.endswith("[]"):
        return [_array(column_type.removesuffix("[]"), value) for value in values]
    if family in (*INTEGERS, *_FLOATS, "numeric", "money"):
        if isinstance(values, PlainValues) and type(values[0]) is int and family in INTEGERS:
            return values
        _refuse_rounding(column_type, family, values)
    elif family in ("date", _LOCAL, _ZONED):
        values = [in_utc(as_moment(value, column_type)) for value in values]
    elif family == "time without time zone":
        return [as_clock(value, column_type) for value in values]
    elif family in _TAKES_ONLY:
        for text in (as_text(value) for value in values if value is not None):
            if not _TAKES_ONLY[family](text):
                raise BadRow(f"{text!r:.80} would be stored as something else in a {column_type} column")
    elif family == "bytea":
        return [None if value is None else "\\x" + _as_bytes(value).hex() for value in values]
    elif family in ("json", "jsonb"):
        values = [json.dumps(value) if type(value) is bool else value for value in values]
    refuse_lost_spaces(values, column_type)
    if isinstance(values, Decimals):
        return list(map(str, values))
    return values if set(map(type, values)) == {str} else [None if v is None else as_text(v) for v in values]


def _refuse_rounding(column_type: str, family: str, values: Values) -> None:
    if not isinstance(values, Decimals):
        for value in values:
            if type(value) is str and not spells_number(value):  # The server would take "nan" and "inf".
                raise BadRow(f"{value!r:.80} is not a number, as a {column_type} column needs")
    if family in _FLOATS:
        for value in values:
            refuse_lost_digits(value, column_type, is_single=family == "real")
    elif size := _SIZE.search(column_type):
        refuse_extra_places(values, int(size[1] or 0), column_type)
    elif family != "numeric":
        refuse_extra_places(values, 2 if family == "money" else 0, column_type)


def _as_bytes(value: object) -> bytes:
    try:
        return value if type(value) is bytes else as_text(value).encode()
    except UnicodeEncodeError as error:
        raise BadRow(str(error)) from None


def _array(element_type: str, value: object) -> str | None:
    if value is None:
        return None
    if type(value) is not Json or not value.startswith("["):
        raise BadRow(f"{value!r:.80} is not a list, as a {element_type}[] column needs")
    members = json.loads(value)
    texts = for_driver(element_type, to_scalars(members)) if members else ()
    return "{" + ",".join("NULL" if text is None else _element(str(text)) for text in texts) + "}"


def _element(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
