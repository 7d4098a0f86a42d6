"""Makes a feed's finished file from its spool."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from twscrape.base.protocols import Crawler
from twscrape.feeds.postprocessing import PostProcessingManager
from twscrape.feeds.rejections import Rejection, Rejections
from twscrape.feeds.slot import FeedSlot
from twscrape.feeds.spool import SpoolReader
from twscrape.feeds.staging import HeldRecords


class Parcel:
    """Owns the finished file at ``path``, and the items that its exporter refused, which count once it is delivered."""

    def __init__(self, slot: FeedSlot, spool: Path, rejections: Rejections, crawler: Crawler) -> None:
        self._slot, self._spool, self._rejections, self._crawler = slot, spool, rejections, crawler
        self._refused = HeldRecords(crawler.settings["FEED_TEMPDIR"])
        is_finished = slot.spool is None or not (slot.spools_items or slot.spec.packing.plugins)
        self.path = spool if is_finished else spool.with_suffix(".out")

    def make(self) -> None:
        if self.path == self._spool:
            return
        spec = self._slot.spec
        self.path.touch(0o600)
        with self.path.open("w+b") as file:
            plugins = PostProcessingManager(spec.packing.plugins, file, spec.options)
            target = cast("IO[bytes]", plugins) if spec.packing.plugins else file
            if self._slot.spools_items:
                self._export(target)
            else:
                with self._spool.open("rb") as spool:
                    shutil.copyfileobj(spool, target)
            plugins.close()

    def _export(self, file: IO[bytes]) -> None:
        exporter = self._slot.spec.exporter(file, self._crawler)
        exporter.start_exporting()
        counted_before = self._slot.itemcount - self._slot.unconfirmed
        for number, item in enumerate(SpoolReader(self._spool)):
            try:
                exporter.export_item(item)
            except OSError:
                raise
            except Exception as error:
                if number >= counted_before:
                    self._refused.add(bytes(self._rejections.refuse(item, error)))
        exporter.finish_exporting()

    def refused(self) -> Iterator[Rejection]:
        return (Rejection(cast(bytes, line)) for line in self._refused)

    def close(self) -> None:
        self._refused.close()
        if self.path != self._spool:
            self.path.unlink(missing_ok=True)
