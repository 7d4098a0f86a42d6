"""Joins finished files of one format into one feed."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError
from twscrape.feeds.exporters import CsvItemExporter
from twscrape.feeds.exporters.records import Existing, RecordExporter
from twscrape.feeds.options import FeedSpec
from twscrape.feeds.outputs import PIECE_SIZE, LocalFile
from twscrape.feeds.slot import UNREADABLE, FeedSlot
from twscrape.feeds.storage import FileFeedStorage, StdoutFeedStorage


def merge_feed_parts(
    parts: Iterable[str | os.PathLike[str]], uri: str, feed_options: Mapping[str, Any], settings: BaseSettings
) -> None:
    """Writes the items of ``parts``, which were written with the same options, to a file or standard output.

    ``uri`` is taken as it is, without parameters. The parts are left in place. Raises ConfigurationError,
    before anything is written if a part is at fault.
    """
    spec = FeedSpec(uri, {**feed_options, "batch_item_count": 0}, settings)
    if not can_merge(spec):
        raise ConfigurationError(f"Cannot merge into {spec.name}: that takes a built-in format, storage and plugins")
    slot = FeedSlot(spec, uri)
    try:
        slot.start_exporting()
        files = [LocalFile(Path(part), spec.packing, overwrite=False) for part in parts]
        found = {file: existing for file in files if (existing := _inspect(file, slot.exporter))}
        slot.prepare()
        if found or slot.store_empty:
            _fill(slot, found)
        if slot.is_beside:
            slot.take_place()
    except UNREADABLE as error:
        raise ConfigurationError(f"Cannot merge into {spec.name}: {error}") from error
    finally:
        slot.release()


def can_merge(spec: FeedSpec) -> bool:
    return (
        spec.storage_class in (FileFeedStorage, StdoutFeedStorage)
        and issubclass(spec.exporter_class, RecordExporter)
        and spec.packing.works_in_pieces
    )


def _inspect(part: LocalFile, exporter: RecordExporter) -> Existing | None:
    try:
        with part.content() as content:
            return exporter._inspect(content)
    except UNREADABLE as error:
        raise ValueError(f"cannot read {part.path}: {error}") from error


def _fill(slot: FeedSlot, parts: dict[LocalFile, Existing]) -> None:
    if isinstance(slot.exporter, CsvItemExporter):
        headers = [existing.state["header"] or () for existing in parts.values()]
        if columns := tuple(dict.fromkeys(name for header in headers for name in header)):
            slot.exporter._lay_out(columns)
    for part, existing in parts.items():
        with part.content() as content:
            for _ in slot.exporter._absorb(content, existing):
                if slot.buffer.tell() >= PIECE_SIZE:
                    slot.flush()
    slot.finish_exporting()
    slot.complete_header()
