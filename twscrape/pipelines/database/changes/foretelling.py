"""How our own tables will spell a value, where that is certain. It spares reading a changed row back."""

import re
from decimal import Decimal

from twscrape.pipelines.database.queries import Column
from twscrape.pipelines.database.values import Values

_KEEP_TEXT = ("", "text", "longtext")
_KEEP_INTEGERS = ("", "bigint")
_PLAIN_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(\.[0-9]+)?")
_FIXED_POINT = re.compile(r"decimal\(\d+,(\d+)\)")


class Uncertain(Exception):
    pass


def foretold(column: Column, value: object) -> str | None:
    """``value`` is as the driver is given it."""
    if value is None or (type(value) is str and column.type in _KEEP_TEXT):
        return value
    if type(value) is int and column.type in _KEEP_INTEGERS:
        return str(value)
    if type(value) is str and _PLAIN_NUMBER.fullmatch(value):
        if column.type == "numeric":
            return value
        if fixed := _FIXED_POINT.fullmatch(column.type):
            return f"{Decimal(value):.{fixed[1]}f}"
    raise Uncertain


def are_distinct(key: list[Column], by_column: list[Values]) -> bool:
    """Whether the database surely takes no two of these keys for one."""
    for column, values in zip(key, by_column, strict=True):
        kinds = set(map(type, values))
        if not ((kinds == {str} and column.type in _KEEP_TEXT) or (kinds == {int} and column.type in _KEEP_INTEGERS)):
            return False
    return len(set(by_column[0] if len(key) == 1 else zip(*by_column, strict=True))) == len(by_column[0])
