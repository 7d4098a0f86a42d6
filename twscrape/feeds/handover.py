"""Gives a feed's finished files to their storage."""

import logging

from twisted.internet.defer import Deferred, gatherResults
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.account import StoreLedger
from twscrape.base.awaiting import call_deferred
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.protocols import Crawler
from twscrape.base.text import hide_password
from twscrape.feeds.rejections import Rejections
from twscrape.feeds.slot import FeedSlot

logger = logging.getLogger("twscrape.extensions.feedexport")


class Handover:
    """Owns each finished file, and the items that are safe only with it, until its storage has answered."""

    def __init__(self, ledger: StoreLedger, rejections: Rejections, crawler: Crawler) -> None:
        self._ledger = ledger
        self._rejections = rejections
        self._crawler = crawler
        self._storing: list[Deferred[object]] = []

    def store(self, slot: FeedSlot) -> None:
        storing = call_deferred(slot.storage.store, slot.file).addBoth(self._report, slot)
        self._storing.append(storing)
        storing.addCallback(lambda _: self._storing.remove(storing))

    def all_stored(self) -> Deferred[list[object]]:
        return gatherResults(list(self._storing))

    def _report(self, result: object, slot: FeedSlot) -> object:
        what = f"{slot.format} feed ({slot.itemcount} items) in: {hide_password(slot.uri)}"
        extra = {"spider": slot.spider}
        if isinstance(result, Failure):
            logger.error("Error storing %s", what, exc_info=failure_to_exc_info(result), extra=extra)
            self._crawler.ledger.fail(f"Error storing {what}: {result.value}")
            self._rejections.count_lost(slot.unconfirmed)
        else:
            logger.info("Stored %s", what, extra=extra)
            self._ledger.commit(slot.unconfirmed)
        outcome = "failed" if isinstance(result, Failure) else "success"
        self._crawler.stats.inc_value(f"feedexport/{outcome}_count/{type(slot.storage).__name__}")
        return self._crawler.signals.send_catch_log_deferred(signals.feed_slot_closed, slot=slot)
