"""Refuses the values that a database would take without complaint, and store as something else."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any

from twscrape.pipelines.database.errors import BadRow
from twscrape.pipelines.database.values import Values

#: The digits before the point that ``plainly_fit`` allows, which is what our widest MySQL decimal has room for.
MAX_WHOLE_DIGITS = 35

_ONE_DIGIT = str.maketrans("123456789", "0" * 9)
_NUMBER = re.compile(r"\s*[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,17})?\s*", re.ASCII)
_USUAL_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?", re.ASCII)
_CLOCK = re.compile(r"\s*-?\d{1,3}:\d\d(?::\d\d(?:\.\d+)?)?\s*", re.ASCII)
_MOMENT = re.compile(
    r"(?P<year>\d{4})(?:[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)|(?<=(?:19|20)\d\d)(?P<packed>\d{4}))"
    r"(?:[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d+))?)?"
    r" ?(?P<zone>Z|[+-]\d\d:?\d\d)?)?",
    re.ASCII,
)


def spells_number(value: object) -> bool:
    return type(value) is str and _NUMBER.fullmatch(value) is not None


def is_respelt_as_number(value: Any) -> bool:
    """Whether this is text such as "007" or "1e3", which a number would no longer tell from "7" or "1000"."""
    return spells_number(value) and not _USUAL_NUMBER.fullmatch(value)


def plainly_fit(values: Values, scale: int) -> bool:
    """One look at a whole column, which usually spares a look at each value."""
    text = " ".join(map(str, values)).replace("None", "").translate(_ONE_DIGIT)
    return not ("e" in text or "E" in text or "." + "0" * (scale + 1) in text or "0" * MAX_WHOLE_DIGITS in text)


def decimal_places(number: Decimal) -> int:
    digits = str(number)
    return -int(number.as_tuple().exponent) if "E" in digits else len(digits.partition(".")[2])


def refuse_extra_places(values: Values, scale: int, column_type: str) -> None:
    """For an integer or decimal column, where a server rounds them away without an error."""
    if scale < 0 or not plainly_fit(values, scale):
        for value in values:
            if type(value) in (Decimal, float, str, int) and _is_rounded(value, scale):
                raise BadRow(f"{value} would be rounded in a {column_type} column")


def _is_rounded(value: Decimal | float | str, scale: int) -> bool:
    with suppress(InvalidOperation):  # Text that is no number is for the server to refuse.
        number = Decimal(f"{value:.15g}" if type(value) is float else value)  # 0.1 + 0.2 means 0.3.
        excess = decimal_places(number) - scale if number.is_finite() else 0
        return excess > 0 and any(number.as_tuple().digits[-excess:])
    return False


def refuse_lost_digits(value: Any, column_type: str, *, is_single: bool = False) -> None:
    """For a floating-point column, which also takes integers and text that spells a number."""
    if type(value) in (Decimal, int) or spells_number(value):
        kept = f"{float(str(value)):.6g}" if is_single else repr(float(str(value)))
        if Decimal(kept) != Decimal(value):
            raise BadRow(f"{value!s:.80} would be rounded in a {column_type} column")


def refuse_lost_spaces(values: Values, column_type: str) -> None:
    """A CHAR column forgets trailing spaces, and a VARCHAR column those that it has no room for."""
    sized = re.fullmatch(r"(?:(varchar|character varying)|char|character)\((\d+)\)", column_type)
    if not sized:
        return
    room = int(sized[2]) if sized[1] else 0
    for value in values:
        if type(value) is str and (value[room:] if room else value[-1:]).isspace():
            raise BadRow(f"{value!r:.80} would lose its trailing spaces in a {column_type} column")


def as_moment(value: object, column_type: str) -> date | None:
    """For a date or timestamp column. Servers guess at anything else: "12.05.24" becomes 2012-05-24."""
    if value is None or isinstance(value, date):
        return value
    if found := _MOMENT.fullmatch(str(value).strip()):
        with suppress(ValueError):
            return _moment(found)
    raise BadRow(f"{value!r:.80} is not a date like 2024-12-31 or 2024-12-31T23:59, as a {column_type} column needs")


def _moment(found: re.Match[str]) -> datetime:
    month, day = divmod(int(found["packed"]), 100) if found["packed"] else (int(found["month"]), int(found["day"]))
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    microsecond = int((found["fraction"] or "").ljust(6, "0")[:6])
    zone = datetime.strptime(found["zone"], "%z").tzinfo if found["zone"] else None
    return datetime(int(found["year"]), month, day, hour, minute, second, microsecond, zone)


def as_clock(value: object, column_type: str) -> str | None:
    """For a time column, which would drop a date or a time zone, or read 1230 as 00:12:30."""
    if value is None:
        return None
    if type(value) in (str, time) and _CLOCK.fullmatch(str(value)):
        return str(value)
    raise BadRow(f"{value!s:.80} is not a time like 23:59 or 23:59:00, as a {column_type} column needs")
