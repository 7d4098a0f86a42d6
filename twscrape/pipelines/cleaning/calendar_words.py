"""The names of months and weekdays, from the Unicode CLDR by way of Babel."""

from collections import defaultdict

from babel import Locale

from twscrape.pipelines.cleaning.text import folded

_LANGUAGES = "en en_GB de de_AT fr es it pt nl pl cs sk sv da nb fi ru uk bg ro hu el tr".split()  # noqa: SIM905


def _names(table: str) -> dict[str, set[int]]:
    """Each name with every number that it has, in case two languages disagree."""
    names = defaultdict(set)
    for language in _LANGUAGES:
        contexts = getattr(Locale.parse(language), table)
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in contexts[context][width].items():
                    names[folded(name).rstrip(".")].add(number)
    return dict(names)


MONTHS = {name: numbers for name, numbers in _names("months").items() if name.isalpha()}
WEEKDAYS = frozenset(_names("days"))
