"""Feeds whose parts cannot be merged: the supervisor exports the parts' items itself, as a job of its own."""

import json
from pathlib import Path
from typing import Any

from twisted.internet.defer import inlineCallbacks

from twscrape.base.account import StoreLedger
from twscrape.base.awaiting import Steps
from twscrape.base.protocols import Crawler
from twscrape.cli.workers.parts import count_undelivered, part_of, refusing
from twscrape.feeds.feed import Feed
from twscrape.feeds.options import FeedSpec
from twscrape.feeds.replacing import Guard
from twscrape.feeds.resume import VERSION, FeedState, Resumer, check_version, sync
from twscrape.feeds.spool import SpoolReader
from twscrape.job.journal.folder import JobFolder


class ExportedFeed:
    """Owns a feed, and the record of how far it has got in each part."""

    def __init__(self, spec: FeedSpec, crawler: Crawler, guard: Guard) -> None:
        self.spec, self._crawler = spec, crawler
        self._feed = Feed(spec, crawler, guard)

    def open(self, folder: JobFolder, is_temporary: bool) -> None:
        """Raises ConfigurationError now for a feed that could not be written later."""
        self._folder, self._key = folder, part_of(self.spec.template, Path()).name
        self._resumer = Resumer(self._feed, folder.path)
        fresh: dict[str, Any] = {"version": VERSION, "offsets": {}, "stored": 0, "rejected": 0}
        self._record: dict[str, Any] = json.loads(folder.record.get(self._key, "null")) or fresh
        check_version(self._record)
        self._before = dict(self._record)
        self._offsets = dict(self._record["offsets"])
        with refusing(self.spec):
            if "feed" in self._record:
                self._resumer.restore(self._record["feed"])
            self._resumer.watch()
            if self._feed.slot is None:
                self._feed.open_slot()
        assert self._feed.slot is not None
        self.first_slot = self._feed.slot
        if check := getattr(self.first_slot.storage, "check_now", None):
            check()

    def close(self) -> None:
        if self._feed.slot is not None:
            self._feed.slot.release()

    @inlineCallbacks
    def deliver(self, workers: list[Path], ledger: StoreLedger) -> Steps[list[str]]:
        """Fires with what went wrong."""
        feed, failures = self._feed, self._crawler.ledger.failures
        known = len(failures)
        try:
            self._checkpoint()
            for folder in workers:
                yield from self._export(folder)
            self._checkpoint()
        except Exception as error:
            feed.fail(error)
            feed.handover.forget_unlisted()
        yield feed.close()
        if feed.is_closed:
            self._commit(self._resumer.ending())
        self._restate(ledger, has_failed=len(failures) > known)
        return failures[known:]

    def _export(self, folder: Path) -> Steps[None]:
        feed, part = self._feed, part_of(self.spec.template, folder)
        reader = SpoolReader(part, self._offsets.get(folder.name, 0))
        for item in reader if part.exists() else ():
            batch_id = feed.batch_id
            feed.ledger.offer()
            feed.write_item(item)
            self._offsets[folder.name] = reader.offset
            if feed.batch_id != batch_id or feed.error is not None:
                self._checkpoint()
                yield feed.handover.all_stored()

    def _checkpoint(self) -> None:
        state, unsynced = self._resumer.checkpoint()
        sync(unsynced)
        self._commit(state)

    def _commit(self, state: FeedState | None) -> None:
        figures = {term: self._before[term] + getattr(self._feed.ledger, term) for term in ("stored", "rejected")}
        record = {"version": VERSION, "offsets": self._offsets, "feed": state, **figures}
        self._folder.write({self._key: json.dumps(record)})
        self._record = record
        self._resumer.confirm()

    def _restate(self, ledger: StoreLedger, has_failed: bool) -> None:
        rejected = self._record["rejected"]
        unaccounted = max(ledger.stored - self._record["stored"] - rejected, 0)
        undelivered = unaccounted if has_failed else self._feed.ledger.buffered
        ledger.carry({"stored": -rejected, "rejected": rejected, "spooled": 0 if has_failed else undelivered})
        count_undelivered(ledger, undelivered)
        for note in self._feed.ledger.notes:
            ledger.note(note)
