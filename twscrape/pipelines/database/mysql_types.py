"""Which MySQL column holds a value unchanged.

The types of our own columns are guesses from the first rows. When a later value does not fit,
the column is widened, always to a type that also holds whatever the old one could.
"""

import re
from contextlib import suppress
from datetime import date, datetime, time, timezone
from decimal import Decimal, InvalidOperation

from twscrape.pipelines.database.errors import BadRow
from twscrape.pipelines.database.table import Column
from twscrape.pipelines.database.values import PlainValues, Values, is_long_int, refuse_lost_digits

#: The type of one of our columns that has held only NULL, and can still become anything.
UNDECIDED = "undecided"
TEXT = "longtext"

_MAX_SCALE = 30
_MAX_WHOLE_DIGITS = 65 - _MAX_SCALE
_OUR_DECIMAL = re.compile(r"decimal\(65,(\d+)\)")
_FIXED_SCALE = re.compile(r"(?:tiny|small|medium|big)?int\b|(?:decimal|double|float)\(\d+,(\d+)\)")
_ONE_DIGIT = str.maketrans("123456789", "0" * 9)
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
    """The type that one of our columns needs. One that the user has changed stays as it is."""
    decimal = _OUR_DECIMAL.fullmatch(current)
    candidates = _WIDER.get("decimal" if decimal else current)
    if not candidates or not (present := [value for value in values if value is not None]):
        return current
    kinds = set(map(type, present))
    if decimal and kinds == {Decimal} and _plainly_fit(present, int(decimal[1])):
        return current
    for candidate in candidates:
        if candidate != "decimal":
            if _holds(candidate, kinds, present):
                return candidate
        elif kinds <= _NUMBERS and (scale := _scale_to_hold(present)) is not None:
            return f"decimal(65,{max(scale, int(decimal[1]) if decimal else 2)})"
    return TEXT


def refuse_respelling(key: Column, needed: str) -> None:
    """As text, the stored key 1 would read "1.00", and a rerun would add its row again."""
    if needed == TEXT and key.type.startswith(("decimal", "double", "datetime")):
        raise BadRow(f"{key.name}: the value does not fit this {key.type} key column")


def _plainly_fit(values: Values, scale: int) -> bool:
    """One look at a whole column, which usually spares a look at each value."""
    text = " ".join(map(str, values)).replace("None", "").translate(_ONE_DIGIT)
    return not ("e" in text or "E" in text or "." + "0" * (scale + 1) in text or "0" * _MAX_WHOLE_DIGITS in text)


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
    if max(map(Decimal.adjusted, exact)) >= _MAX_WHOLE_DIGITS:
        return None
    scale = max(_places(number) for number in exact)
    return scale if scale <= _MAX_SCALE else None


def _places(number: Decimal) -> int:
    digits = str(number)
    return -int(number.as_tuple().exponent) if "E" in digits else len(digits.partition(".")[2])


def refuse_rounding(column_type: str, values: Values) -> None:
    """Even in strict mode, the server rounds away extra decimal places without an error."""
    fixed = _FIXED_SCALE.match(column_type)
    if fixed and not _plainly_fit(values, scale := int(fixed[1] or 0)):
        for value in values:
            if type(value) in (Decimal, float, str) and _is_rounded(value, scale):
                raise BadRow(f"{value} would be rounded in a {column_type} column")
    if column_type.startswith(("float", "double")):
        for value in values:
            refuse_lost_digits(value, column_type, is_single=column_type.startswith("float"))


def _is_rounded(value: Decimal | float | str, scale: int) -> bool:
    with suppress(InvalidOperation):  # Text that is no number is for the server to refuse.
        number = Decimal(f"{value:.15g}" if type(value) is float else value)  # 0.1 + 0.2 means 0.3.
        excess = _places(number) - scale if number.is_finite() else 0
        return excess > 0 and any(number.as_tuple().digits[-excess:])
    return False


def for_driver(column_type: str, values: Values) -> Values:
    if isinstance(values, PlainValues):
        return values
    is_temporal = column_type.startswith(("date", "timestamp"))
    return [_native(value, is_temporal) for value in values]


def _native(value: object, is_temporal: bool) -> object:
    if type(value) is Decimal or is_long_int(value):
        return str(value)  # The server reads a long literal as a float, but text exactly.
    if type(value) is datetime and is_temporal:
        return value.astimezone(timezone.utc) if value.tzinfo else value
    return value.isoformat() if isinstance(value, (date, time)) else value
