"""Which MySQL column holds a value unchanged."""

import re
from datetime import date, datetime, time
from decimal import Decimal

from twscrape.pipelines.database.errors import BadRow
from twscrape.pipelines.database.exactness import (
    MAX_WHOLE_DIGITS,
    as_clock,
    as_moment,
    decimal_places,
    plainly_fit,
    refuse_extra_places,
    refuse_lost_digits,
    refuse_lost_spaces,
)
from twscrape.pipelines.database.server import UNDECIDED
from twscrape.pipelines.database.values import PlainValues, Values, as_text, in_utc, is_long_int

TEXT = "longtext"
#: What the names of columns and an ENUM's definition cannot hold, such as emoji.
WIDE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")

_MAX_SCALE = 65 - MAX_WHOLE_DIGITS
_OUR_DECIMAL = re.compile(r"decimal\(65,(\d+)\)")
_FIXED_SCALE = re.compile(r"(?:tiny|small|medium|big)?int\b|(?:decimal|double|float)\(\d+,(\d+)\)")
_MEMBER = re.compile(r"'((?:[^']|'')*)'")
_ESCAPES = {"''": "'", "\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\0": "\0"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_NUMBERS = frozenset({bool, int, float, Decimal})
_ONLY = {"tinyint(1)": bool, "date": date, "datetime(6)": datetime}
_WIDER = {
    UNDECIDED: ("tinyint(1)", "bigint", "double", "decimal", "date", "datetime(6)", "longblob"),
    "tinyint(1)": ("tinyint(1)", "bigint", "double", "decimal"),
    "bigint": ("bigint", "decimal"),
    "double": ("double",),
    "decimal": ("decimal",),
    "date": ("date",),
    "datetime(6)": ("datetime(6)",),
}


def type_to_hold(current: str, values: Values) -> str:
    decimal = _OUR_DECIMAL.fullmatch(current)
    candidates = _WIDER.get("decimal" if decimal else current)
    if not candidates or not (present := [value for value in values if value is not None]):
        return current
    kinds = set(map(type, present))
    if decimal and kinds == {Decimal} and plainly_fit(present, int(decimal[1])):
        return current
    for candidate in candidates:
        if candidate != "decimal":
            if _holds(candidate, kinds, present):
                return candidate
        elif kinds <= _NUMBERS and (scale := _scale_to_hold(present)) is not None:
            return f"decimal(65,{max(scale, int(decimal[1]) if decimal else 2)})"
    return TEXT


def _holds(column_type: str, kinds: set[type], values: Values) -> bool:
    if column_type == "bigint":
        return kinds <= {bool, int} and not is_long_int(min(values)) and not is_long_int(max(values))
    if column_type == "double":
        return kinds <= {bool, int, float} and all(type(v) is float or abs(v) <= 2**53 for v in values)
    if column_type == "longblob":
        return bytes in kinds
    return kinds == {_ONLY[column_type]}


def _scale_to_hold(numbers: Values) -> int | None:
    exact = [number if type(number) is Decimal else Decimal(str(+number)) for number in numbers]
    if max(map(Decimal.adjusted, exact)) >= MAX_WHOLE_DIGITS:
        return None
    scale = max(decimal_places(number) for number in exact)
    return scale if scale <= _MAX_SCALE else None


def refuse_rounding(column_type: str, values: Values) -> None:
    if fixed := _FIXED_SCALE.match(column_type):
        refuse_extra_places(values, int(fixed[1] or 0), column_type)
    if column_type.startswith(("float", "double")):
        for value in values:
            refuse_lost_digits(value, column_type, is_single=column_type.startswith("float"))


def for_driver(column_type: str, values: Values) -> Values:
    """Raises BadRow for what the server would change, even in strict mode."""
    refuse_rounding(column_type, values)
    refuse_lost_spaces(values, column_type)
    family = column_type.partition("(")[0].partition(" ")[0]
    if family in ("date", "datetime", "timestamp"):
        return [in_utc(as_moment(value, column_type)) for value in values]
    if family == "time":
        return [as_clock(value, column_type) for value in values]
    if family in ("enum", "set"):
        members = {_ESCAPE.sub(lambda found: _ESCAPES[found[0]], member) for member in _MEMBER.findall(column_type)}
        return [None if value is None else _member(value, members, is_set=family == "set") for value in values]
    if family in ("char", "varchar", "varbinary") and not isinstance(values, PlainValues):
        # Given a float, the server drops digits until it fits. Otherwise this is how it spells one.
        values = [repr(v).removesuffix(".0").replace("e+", "e") if type(v) is float else v for v in values]
    if family in ("year", "bit", "binary"):
        for value in values:
            if value is not None and not _is_kept(value, column_type):
                raise BadRow(f"{value!r:.80} would be stored as something else in a {column_type} column")
    return values if isinstance(values, PlainValues) else list(map(_native, values))


def _member(value: object, members: set[str], *, is_set: bool) -> str:
    """The server takes a number, and text that spells one, for a position in the list."""
    text = as_text(value)
    named = filter(None, text.split(",")) if is_set else [text]
    if not all(name in members or WIDE_CHARACTER.sub("?", name) in members for name in named):
        raise BadRow(f"{value!r:.80} is not among the column's values")
    return text


def _is_kept(value: object, column_type: str) -> bool:
    """YEAR makes 2024 of 24, BIT makes 49 of "1", and BINARY pads."""
    if column_type.startswith("year"):
        return re.fullmatch(r"\d{4}", str(value)) is not None
    if column_type.startswith("bit"):
        return type(value) in (bool, int, bytes)
    data = value if type(value) is bytes else as_text(value).encode(errors="replace")
    return column_type == f"binary({len(data)})"


def _native(value: object) -> object:
    if type(value) is Decimal or is_long_int(value):
        return str(value)  # The server reads a long literal as a float, but text exactly.
    return value.isoformat() if isinstance(value, (date, time)) else value
