"""Where items enter a feed."""

from functools import partial

from twscrape.base.legacy import overrides
from twscrape.base.protocols import Work
from twscrape.feeds.feed import Feed
from twscrape.feeds.options import ItemFilter
from twscrape.feeds.staging import HeldRecords


class Intake:
    """Filters a feed's items and makes records of them. In a job it owns those until their work is acknowledged."""

    def __init__(self, feed: Feed, temporary_folder: str | None) -> None:
        self._feed = feed
        self._ledger = feed.ledger
        self._temporary_folder = temporary_folder
        takes_all = not overrides(feed.spec.filter, ItemFilter, "accepts") and not feed.spec.filter.item_classes
        self._accepts = None if takes_all else feed.spec.filter.accepts
        self._held: dict[Work, HeldRecords] = {}
        feed.on_end = self._discard_held

    def offer(self, item: object, work: Work | None) -> None:
        feed = self._feed
        try:
            if self._accepts is not None and not self._accepts(item):
                return
            record = feed.capture(item)
        except Exception as error:
            record = feed.rejections.refuse(item, error)
        if work is None or feed.error is not None:
            self._ledger.offer()
            feed.write(record)
        else:
            self._ledger.offer(1, work.share)
            self._hold(record, work)

    def _hold(self, record: object, work: Work) -> None:
        held = self._held.get(work)
        if held is None:
            held = self._held[work] = HeldRecords(self._temporary_folder)
            work.on_acknowledge(partial(self._release, work))
        try:
            held.add(record)
        except OSError as error:
            self._detach(1, work)
            self._feed.not_written(record, error)
        except Exception as error:
            self._hold(self._feed.rejections.refuse(self._feed.recall(record), error), work)

    def _release(self, work: Work) -> None:
        if held := self._held.pop(work, None):
            self._detach(held.count, work)
            try:
                for record in held:
                    self._feed.write(record)
            except Exception as error:
                self._feed.fail(error)
            held.close()

    def _detach(self, count: int, work: Work) -> None:
        """From here on the items' fate goes with the file's position, and no longer with their work."""
        self._ledger.withdraw(count, work.share)
        self._ledger.offer(count)

    def _discard_held(self) -> None:
        """Their requests will run again."""
        for work, held in self._held.items():
            self._ledger.withdraw(held.count, work.share)
            held.close()
        self._held.clear()
