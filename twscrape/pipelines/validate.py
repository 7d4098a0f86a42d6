"""The second built-in pipeline: drop items that are not fit to keep."""

import re
from collections.abc import Callable
from typing import Any

from twscrape.base.items import ItemAdapter
from twscrape.base.protocols import Spider
from twscrape.exceptions import DropItem
from twscrape.pipelines.base import BuiltInPipeline, PipelineSettings, is_blank, load_callable

_NEVER_BLANK = frozenset({int, float, bool})


class ValidatePipeline(BuiltInPipeline):
    """Drops an item that lacks one of ``REQUIRED_FIELDS`` or fails ``VALIDATE_FIELDS``."""

    def _configure(self, options: PipelineSettings) -> None:
        self._required = options.names("REQUIRED_FIELDS")
        self._checks = [
            (field, _predicate(field, check))
            for field, checks in options.mapping("VALIDATE_FIELDS").items()
            for check in (checks if isinstance(checks, list) else [checks])
        ]

    def process_item(self, item: Any, spider: Spider | None = None) -> Any:
        get = item.get if type(item) is dict else ItemAdapter(item).get
        for field in self._required:
            value = get(field)
            if type(value) is str:
                if value.strip():
                    continue
            elif type(value) in _NEVER_BLANK or not is_blank(value):
                continue
            raise DropItem(f"Missing required field {field!r}", reason=f"missing {field}")
        for field, passes in self._checks:
            if (value := get(field)) is not None:
                _check(field, value, passes)
        return item


def _predicate(field: str, check: object) -> Callable[..., object]:
    if isinstance(check, re.Pattern):
        return check.fullmatch
    if not isinstance(check, tuple):
        expected = "a callable, a type or a compiled pattern"
        check = load_callable(check, f"VALIDATE_FIELDS[{field!r}]", expected)
    return (lambda value: isinstance(value, check)) if isinstance(check, (type, tuple)) else check


def _check(field: str, value: object, passes: Callable[[object], object]) -> None:
    detail = ""
    try:
        if passes(value):
            return
    except (ValueError, TypeError, ArithmeticError) as error:
        detail = f" ({error})"
    raise DropItem(f"Invalid field {field!r}: {value!r:.200}{detail}", reason=f"invalid {field}")
