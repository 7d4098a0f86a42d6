"""The kinds of CLEAN_FIELDS. Each imports its reader, whose patterns take time to compile, only if a field has it."""

from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from importlib.util import find_spec
from typing import Any

from twscrape.base.extras import how_to_install
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.base import PipelineSettings
from twscrape.pipelines.cleaning.text import clean_text, clean_url

Cleaner = Callable[[Any], Any]


def decimal_separator(options: PipelineSettings) -> str | None:
    separator = options["CLEAN_DECIMAL_SEPARATOR"] or None
    if separator not in (None, ".", ","):
        raise options.refusal("CLEAN_DECIMAL_SEPARATOR", "'.' or ','")
    return separator


def _price(options: PipelineSettings) -> Cleaner:
    from twscrape.pipelines.cleaning.prices import parse_price

    separator = decimal_separator(options)
    return partial(parse_price, decimal_separator=separator) if separator else parse_price


def _money(options: PipelineSettings) -> Cleaner:
    from twscrape.pipelines.cleaning.prices import parse_price

    return partial(parse_price, decimal_separator=decimal_separator(options), any_sum=True)


def _int(options: PipelineSettings) -> Cleaner:
    from twscrape.pipelines.cleaning.prices import parse_int

    return partial(parse_int, decimal_separator=decimal_separator(options))


def _availability(options: PipelineSettings) -> Cleaner:
    from twscrape.pipelines.cleaning.availability import AvailabilityReader

    return AvailabilityReader(
        filter(str.strip, options.names("CLEAN_IN_STOCK_PHRASES")),
        filter(str.strip, options.names("CLEAN_OUT_OF_STOCK_PHRASES")),
    )


def _date(options: PipelineSettings) -> Cleaner:
    _require_babel()
    from twscrape.pipelines.cleaning.dates import parse_date

    return partial(parse_date, order=_date_order(options))


def _datetime(options: PipelineSettings) -> Cleaner:
    _require_babel()
    from twscrape.pipelines.cleaning.dates import parse_datetime

    return partial(parse_datetime, order=_date_order(options), zone=_time_zone(options))


def _require_babel() -> None:
    if find_spec("babel") is None:
        raise ConfigurationError(f"The kinds date and datetime need Babel: {how_to_install('dates')}")


def _date_order(options: PipelineSettings) -> str | None:
    order = str(options["CLEAN_DATE_ORDER"] or "").upper()
    if order not in ("", "DMY", "MDY", "YMD"):
        raise options.refusal("CLEAN_DATE_ORDER", "DMY, MDY or YMD")
    return order or None


def _time_zone(options: PipelineSettings) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    name = options["CLEAN_TIMEZONE"]
    try:
        return ZoneInfo(str(name)) if name else None
    except (KeyError, ValueError, OSError):
        raise options.refusal("CLEAN_TIMEZONE", "the name of a zone, such as Europe/Berlin or UTC") from None


KINDS: dict[str, Callable[[PipelineSettings], Cleaner]] = {
    "text": lambda options: clean_text,
    "price": _price,
    "money": _money,
    "int": _int,
    "url": lambda options: partial(clean_url, base=options["CLEAN_BASE_URL"]),
    "availability": _availability,
    "date": _date,
    "datetime": _datetime,
}
