"""Each worker writes its own part of every feed, and the supervisor joins the parts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

from twscrape.base.account import StoreLedger
from twscrape.base.protocols import Crawler
from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError
from twscrape.feeds.claims import Claim
from twscrape.feeds.merge import can_merge, merge_feed_parts
from twscrape.feeds.options import FeedSpec, configured_feeds
from twscrape.feeds.replacing import CHANGED, WAITING, Guard, Rewritten, both_named, changed_file, has_content, shown
from twscrape.feeds.slot import FeedSlot
from twscrape.feeds.spool import ItemSpoolExporter
from twscrape.feeds.uris import masked, scrubbed
from twscrape.job.journal.folder import JobFolder

_ITEMS = "spooled-items"
_AS_ITEMS = {"format": _ITEMS, "postprocessing": [], "batch_item_count": 0, "item_export_kwargs": {}}


def part_of(template: str, folder: Path) -> Path:
    return folder / f"part-{sha256(template.encode(errors='replace')).hexdigest()[:12]}"


def is_merged(spec: FeedSpec) -> bool:
    """Whether its parts are in its own format. Otherwise they hold items, which the supervisor exports."""
    return can_merge(spec) and not spec.batch_size


def as_parts(settings: Settings, folder: Path) -> dict[str, Any]:
    """The feed settings of the worker that has this folder."""
    specs = [FeedSpec(template, options, settings) for template, options in configured_feeds(settings).items()]
    feeds = {
        str(part_of(spec.template, folder)): spec.options | {"overwrite": True} | ({} if is_merged(spec) else _AS_ITEMS)
        for spec in specs
    }
    exporters = settings.getdict("FEED_EXPORTERS") | {_ITEMS: ItemSpoolExporter}
    return {"FEEDS": feeds, "FEED_URI": None, "FEED_EXPORTERS": exporters}


@contextmanager
def refusing(spec: FeedSpec) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ConfigurationError(scrubbed(f"Cannot write feed {spec.name}: {error}", spec.template)) from None


def refuse_to_overwrite(slot: FeedSlot, renewed: float) -> None:
    """For a crawl that is under way, of which no parts were kept."""
    if slot.target is None:
        is_at_risk = slot.would_replace
    else:
        is_at_risk = bool(slot.replaces) and has_content(slot.target) and slot.target.stat().st_mtime >= renewed
    if is_at_risk:
        raise ConfigurationError(
            f"{slot.target or masked(slot.uri)} may hold items of this crawl, which would be overwritten. "
            "Name another file, or append to it (-o); for a new crawl, set another FRONTIER_NAME"
        )


def count_undelivered(ledger: StoreLedger, count: int) -> None:
    """The workers have counted what is in their parts as stored."""
    ledger.carry({"stored": -count, "buffered": count})


class MergedFeed:
    """Raises ConfigurationError now for a feed that could not be merged later."""

    def __init__(self, spec: FeedSpec, crawler: Crawler, guard: Guard) -> None:
        self._settings = crawler.settings
        self.spec, self._guard = spec, guard
        with refusing(spec):
            self._uri = spec.uri(spec.uri_params(crawler.spider, 1))
            slot = FeedSlot(spec, self._uri)
            try:
                slot.prepare()
            finally:
                slot.release()
        self.first_slot, self.target = slot, slot.target
        self._claim: Claim | None = None

    def open(self, folder: JobFolder, is_temporary: bool) -> None:
        self._folder = folder
        self._only_appends = self.target is None or (is_temporary and self.spec.only_adds_lines)
        if self.target is not None:
            with refusing(self.spec):
                self._claim = Claim(self.target, is_shared=self._only_appends)

    def close(self) -> None:
        if self._claim is not None:
            self._claim.release()

    def deliver(self, workers: list[Path], ledger: StoreLedger) -> list[str]:
        """Returns what went wrong."""
        parts = [part for folder in workers if (part := part_of(self.spec.template, folder)).exists()]
        try:
            if self.target is None or self._only_appends:
                merge_feed_parts(parts, self._uri, self.spec.options, self._settings)
                return []
            return self._write(self.target, parts, ledger)
        except (ConfigurationError, OSError) as error:
            count_undelivered(ledger, ledger.stored)
            return [str(error)]

    def _write(self, target: Path, parts: list[Path], ledger: StoreLedger) -> list[str]:
        """The parts hold the items of every run, so the file is written anew each time."""
        kept = part_of(self._uri, self._folder.path)
        merged = json.dumps([str(target), *(part.stat().st_size for part in parts)])
        is_merged_already = self._folder.record.get(kept.name) == merged and target.exists()
        if is_merged_already or not (parts or self.spec.options["store_empty"]):
            return []
        file = Rewritten(target, kept, adds=not self.spec.options.get("overwrite"))
        objection = None if file.first_found else self._guard.objection()
        if _is_changed(file, target, parts):
            objection = CHANGED
        elif objection and has_content(target) and self._guard.can_wait:
            ledger.carry({"spooled": ledger.stored})
            count_undelivered(ledger, ledger.stored)
            ledger.note(WAITING)
            return []
        options = {"gzip_filename": target.name} | self.spec.options | {"overwrite": True}
        place = file.write(
            lambda draft, first: merge_feed_parts([*first, *parts], str(draft), options, self._settings), objection
        )
        if objection and place != target:
            ledger.note(both_named(shown(target), shown(place), objection))
            return [changed_file(target)] if objection == CHANGED else []
        self._folder.write({kept.name: merged})
        return []


def _is_changed(file: Rewritten, target: Path, parts: list[Path]) -> bool:
    if file.has_digests or not file.first_found:
        return file.is_changed()
    # A job of the first release has no digests.
    return target.exists() and target.stat().st_size > sum(path.stat().st_size for path in (*file.first_found, *parts))
