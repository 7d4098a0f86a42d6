"""The third built-in pipeline: drop repeats of a business key."""

from typing import Any

from twscrape.base.awaiting import as_deferred, is_pending
from twscrape.base.items import ItemAdapter
from twscrape.base.legacy import overrides
from twscrape.base.protocols import KeyStore, Spider
from twscrape.exceptions import ConfigurationError, DropItem
from twscrape.pipelines.base import BuiltInPipeline, PipelineSettings, is_blank
from twscrape.pipelines.keys import SeenKeys, key_digest, text_digest


class DedupPipeline(BuiltInPipeline):
    """Drops an item whose ``ITEM_KEY`` was seen before. Items without the key all pass."""

    seen: KeyStore

    def _configure(self, options: PipelineSettings) -> None:
        self._fields = options.names("ITEM_KEY")
        self.seen = SeenKeys()
        if not self._fields and not overrides(type(self), DedupPipeline, "item_key"):
            raise ConfigurationError(f"{type(self).__name__} needs ITEM_KEY: the field or fields that identify an item")

    def keep_keys_in(self, store: KeyStore) -> None:
        """A job offers a store that outlasts the process. A subclass's own store stays."""
        if type(self.seen) is SeenKeys:
            self.seen = store

    def item_key(self, item: Any, spider: Spider | None = None) -> Any:
        """Return what identifies the item, or None if it lacks any part of its key."""
        get = item.get if type(item) is dict else ItemAdapter(item).get
        if len(self._fields) == 1:
            return get(self._fields[0])
        key = tuple(map(get, self._fields))
        return None if any(map(is_blank, key)) else key

    def process_item(self, item: Any, spider: Spider | None = None) -> Any:
        key = self.item_key(item, spider)
        if type(key) is str and key.strip():
            digest = text_digest(f"{len(key)}:{key}")
        elif is_blank(key):
            self._note("dedup/keyless", "An item lacks its ITEM_KEY, so its repeats cannot be dropped.")
            return item
        else:
            digest = key_digest([key])
        is_new = self.seen.add(digest)
        if is_new is True:
            return item
        if is_pending(is_new):
            return as_deferred(is_new).addCallback(_pass_if_new, item, key)
        return _pass_if_new(is_new, item, key)


def _pass_if_new(is_new: object, item: object, key: object) -> object:
    if not is_new:
        raise DropItem(f"Duplicate key {key!r:.200}", reason="duplicate")
    return item
