"""Counts which fields each item has, and remembers a page for each thing that goes wrong."""

from collections.abc import Iterable, Sized

from twscrape import signals
from twscrape.base.items import ItemAdapter, is_item
from twscrape.base.protocols import Crawler
from twscrape.base.text import hide_password
from twscrape.quality.expectations import DROPPED_AT, FILLED, MEASURED, empty_at, is_duplicate

# Some spiders use scraped text as the names of fields.
MAX_FIELDS = 1000
_MAX_URL_LENGTH = 300


class FieldCounter:
    """Owns the fields that are being counted. The counts are the ledger's, so that a job has them whole."""

    def __init__(self, crawler: Crawler, watched: Iterable[str]) -> None:
        self._ledger = crawler.ledger
        self._known = set(watched)
        self._without_example = set(self._known)
        self._has_drop_example = False
        crawler.signals.connect(self._on_scraped, signals.item_scraped)
        crawler.signals.connect(self._on_dropped, signals.item_dropped)

    def _on_scraped(self, item: object, response: object) -> None:
        fields = item if type(item) is dict else ItemAdapter(item) if is_item(item) else {}
        filled = [str(name) for name, value in fields.items() if is_filled(value)]
        if not self._known.issuperset(filled):
            new = [name for name in filled if name not in self._known]
            self._known.update(new[: max(MAX_FIELDS - len(self._known), 0)])
            filled = [name for name in filled if name in self._known]
        share = self._ledger.current_share()
        self._ledger.tally(MEASURED, ["items"], share)
        self._ledger.tally(FILLED, filled, share)
        if not self._without_example.issubset(filled):
            for name in self._without_example.difference(filled):
                if self._note_example(empty_at(name), response):
                    self._without_example.remove(name)

    def _on_dropped(self, response: object, exception: Exception) -> None:
        if not self._has_drop_example and not is_duplicate(str(getattr(exception, "reason", None) or exception)):
            self._has_drop_example = self._note_example(DROPPED_AT, response)

    def _note_example(self, group: str, response: object) -> bool:
        if url := getattr(response, "url", None):
            self._ledger.tally(group, [hide_password(url)[:_MAX_URL_LENGTH]])
        return bool(url)


def is_filled(value: object) -> bool:
    """Zero and False are values."""
    if isinstance(value, str):
        return bool(value) and not value.isspace()
    return value is not None and not (isinstance(value, Sized) and not len(value))
