"""The first built-in pipeline: repair the form of values, and never invent one."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from twscrape.base.items import ItemAdapter
from twscrape.base.protocols import Spider
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.base import BuiltInPipeline, PipelineSettings, is_blank, load_callable
from twscrape.pipelines.cleaning.availability import AvailabilityReader
from twscrape.pipelines.cleaning.prices import parse_int, parse_price
from twscrape.pipelines.cleaning.text import Unreadable, clean_text, clean_url

Cleaner = Callable[[Any], Any]

_HINTS = {
    "ambiguous": " If the doubt is between 1.234 and 1234, set CLEAN_DECIMAL_SEPARATOR.",
    "not_money": " It has no currency that is known here; a callable in CLEAN_FIELDS can read it.",
    "relative_url": " Use response.urljoin(), or set CLEAN_BASE_URL.",
    "unknown_phrase": " Extend CLEAN_IN_STOCK_PHRASES or CLEAN_OUT_OF_STOCK_PHRASES.",
}


class CleanPipeline(BuiltInPipeline):
    """Cleans ``CLEAN_FIELDS``. What is missing or unreadable becomes None, and is counted."""

    def _configure(self, options: PipelineSettings) -> None:
        kinds = _built_in_kinds(options)
        fields = options.mapping("CLEAN_FIELDS")
        self._currency_fields = options.mapping("CLEAN_CURRENCY_FIELDS")
        self._prices = {field for field, kind in fields.items() if kind == "price"}
        self._cleaners = [(field, _cleaner(field, kind, kinds)) for field, kind in fields.items()]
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


def _built_in_kinds(options: PipelineSettings) -> dict[str, Cleaner]:
    separator = options["CLEAN_DECIMAL_SEPARATOR"] or None
    if separator not in (None, ".", ","):
        raise options.refusal("CLEAN_DECIMAL_SEPARATOR", "'.' or ','")
    kinds: dict[str, Cleaner] = {
        "price": partial(parse_price, decimal_separator=separator) if separator else parse_price,
        "int": partial(parse_int, decimal_separator=separator),
        "url": partial(clean_url, base=options["CLEAN_BASE_URL"]),
        "availability": AvailabilityReader(
            filter(str.strip, options.names("CLEAN_IN_STOCK_PHRASES")),
            filter(str.strip, options.names("CLEAN_OUT_OF_STOCK_PHRASES")),
        ),
    }
    return {"text": clean_text} | {name: _unwrapping(clean) for name, clean in kinds.items()}


def _unwrapping(clean: Cleaner) -> Cleaner:
    """Item loaders wrap every value in a list."""

    def clean_one(value: object) -> object:
        if type(value) is not str and isinstance(value, (list, tuple)):
            parts = [part for part in value if not is_blank(part)] or [""]
            value = parts[0] if len(parts) == 1 else parts
        return clean(value)

    return clean_one


def _cleaner(field: str, kind: object, kinds: dict[str, Cleaner]) -> Cleaner:
    if isinstance(kind, str) and kind in kinds:
        return kinds[kind]
    function = load_callable(kind, f"CLEAN_FIELDS[{field!r}]", f"{', '.join(kinds)} or a callable")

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
