"""The first built-in pipeline: repair the form of values, and never invent one."""

import copy
from typing import Any

from twscrape.base.items import ItemAdapter
from twscrape.base.protocols import Spider
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.base import BuiltInPipeline, PipelineSettings, is_blank, load_callable
from twscrape.pipelines.clean_kinds import KINDS, Cleaner, decimal_separator
from twscrape.pipelines.cleaning.text import Unreadable

_HINTS = {
    "ambiguous": " If the doubt is between 1.234 and 1234, set CLEAN_DECIMAL_SEPARATOR.",
    "not_money": " It has no currency that is known here; a callable in CLEAN_FIELDS can read it.",
    "not_a_price": " It is a saving or a threshold; the kind 'money' reads those.",
    "ambiguous_date": " State the order of day, month and year: set CLEAN_DATE_ORDER to DMY, MDY or YMD.",
    "not_a_date": " There is no such day, or it contradicts CLEAN_DATE_ORDER.",
    "no_whole_date": " It needs a day, a month and a year, and no other number.",
    "no_time": " The kind 'date' reads a day alone.",
    "no_time_zone": " Set CLEAN_TIMEZONE to the site's zone, such as Europe/Berlin or UTC.",
    "unknown_time_zone": " An abbreviation such as CST is read only if it belongs to CLEAN_TIMEZONE.",
    "clock_change": " In CLEAN_TIMEZONE the clocks skip or repeat that time.",
    "relative_url": " Use response.urljoin(), or set CLEAN_BASE_URL.",
    "unknown_phrase": " Extend CLEAN_IN_STOCK_PHRASES or CLEAN_OUT_OF_STOCK_PHRASES.",
}


class CleanPipeline(BuiltInPipeline):
    """Cleans ``CLEAN_FIELDS``. What is missing or unreadable becomes None, and is counted."""

    def _configure(self, options: PipelineSettings) -> None:
        decimal_separator(options)  # A wrong one is refused even if no field needs it.
        fields = options.mapping("CLEAN_FIELDS")
        self._currency_fields = options.mapping("CLEAN_CURRENCY_FIELDS")
        self._prices = {field for field, kind in fields.items() if kind in ("price", "money")}
        self._cleaners = [(field, _cleaner(field, kind, options)) for field, kind in fields.items()]
        if stray := self._currency_fields.keys() - self._prices:
            raise ConfigurationError(
                f"CLEAN_CURRENCY_FIELDS names {min(stray)!r}, which is not a price in CLEAN_FIELDS"
            )

    def process_item(self, item: Any, spider: Spider | None = None) -> Any:
        if type(item) is dict:
            self._clean(item, self._cleaners)
            return item
        adapter = ItemAdapter(item)
        declared = None if isinstance(item, dict) else adapter.field_names()
        cleaners = [pair for pair in self._cleaners if declared is None or pair[0] in declared]
        values = {
            field: adapter.get(field)
            for field in (*dict(cleaners), *self._currency_fields.values())
            if field in adapter
        }
        self._clean(values, cleaners)
        for field in values.keys() - declared if declared else ():
            if values.pop(field) is not None:
                self._note(f"clean/{field}/undeclared", "%s has no field %r for a currency.", type(item), field)
        return _updated(adapter, values)

    def _clean(self, values: dict[str, object], cleaners: list[tuple[str, Cleaner]]) -> None:
        for field, clean in cleaners:
            raw = values.get(field)
            try:
                if raw is None:
                    raise Unreadable("missing")
                value = clean(raw)
            except Unreadable as error:
                values[field] = None
                self._count(field, raw, str(error))
                if field in self._currency_fields:
                    values.setdefault(self._currency_fields[field], None)
                continue
            if field in self._prices:
                value, currency = value
                # A currency that the spider supplied is likely to be the more precise.
                if (target := self._currency_fields.get(field)) and not values.get(target):
                    values[target] = currency
            values[field] = value

    def _count(self, field: str, raw: object, reason: str) -> None:
        stat = f"clean/{field}/{reason}"
        if reason == "missing":
            self.crawler.stats.inc_value(stat)
        else:
            message = "Field %r became None: %.200r is unreadable (%s).%s"
            self._note(stat, message, field, raw, reason, _HINTS.get(reason, ""))


def _unwrapping(clean: Cleaner) -> Cleaner:
    """Item loaders wrap every value in a list."""

    def clean_one(value: object) -> object:
        if type(value) is not str and isinstance(value, (list, tuple)):
            parts = [part for part in value if not is_blank(part)] or [""]
            value = parts[0] if len(parts) == 1 else parts
        return clean(value)

    return clean_one


def _cleaner(field: str, kind: object, options: PipelineSettings) -> Cleaner:
    if isinstance(kind, str) and kind in KINDS:
        built_in = KINDS[kind](options)
        return built_in if kind == "text" else _unwrapping(built_in)
    function = load_callable(kind, f"CLEAN_FIELDS[{field!r}]", f"{', '.join(KINDS)} or a callable")

    def clean(value: object) -> object:
        try:
            cleaned = function(value)
        except (ValueError, ArithmeticError):
            cleaned = None
        if cleaned is None:
            raise Unreadable("missing" if is_blank(value) else "unreadable")
        return cleaned

    return clean


def _updated(adapter: ItemAdapter, values: dict[str, object]) -> object:
    try:
        adapter.update(values)
    except (AttributeError, TypeError, ValueError):  # Frozen, or it validates assignments.
        item = copy.copy(adapter.item)
        for field, value in values.items():
            object.__setattr__(item, field, value)
        return item
    return adapter.item
