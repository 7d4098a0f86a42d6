"""The Scraper's three stages: ``enqueue_scrape``, ``_scrape_next`` and ``_wait_for_processing``."""

from collections.abc import Callable, Generator
from functools import partial

from twisted.internet.defer import Deferred, fail, inlineCallbacks, succeed
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, has_value, then
from twscrape.base.current import current_request
from twscrape.base.flaws import Flaws, current_flaws
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.protocols import Crawler
from twscrape.http import Request
from twscrape.http.text import report_held_flaws
from twscrape.scraper.aliases import ScraperAliases
from twscrape.scraper.callback_runner import CallbackRunner
from twscrape.scraper.item_flow import ItemFlow
from twscrape.scraper.pipeline_manager import ItemPipelineManager, call_processor, chain_of
from twscrape.scraper.slot import Result, Slot


class Scraper(CallbackRunner, ScraperAliases):
    """Owns each download's result, from its booking in the Slot until all its outputs are dealt with.

    Follow-up requests go to ``on_request`` if that is set, and otherwise to the crawler's engine.
    """

    def __init__(self, crawler: Crawler, on_request: Callable[[Request], object] | None = None) -> None:
        super().__init__(crawler, on_request)
        self._flaws = Flaws(crawler)
        self.slot: Slot | None = None
        processor = load_object(crawler.settings["ITEM_PROCESSOR"])
        self.itemproc: ItemPipelineManager = build_from_crawler(processor, crawler)
        self._max_items = crawler.settings.getint("SCRAPER_MAX_ITEMS_IN_FLIGHT")
        self._max_size = crawler.settings.getfloat("SCRAPER_SLOT_MAX_ACTIVE_SIZE")
        self._is_emptying_queue = self._is_closed = self._has_abandoned_work = False
        self._waiting_for_room: list[Deferred[None]] = []

    @inlineCallbacks
    def enqueue_scrape(
        self, result: Result, request: Request, spider: object = None
    ) -> Generator[Deferred[None], object, None]:
        """Books a result in the Slot. Fires, with None, once every output of it has been dealt with."""
        slot = self._open_slot()
        if self._is_closed:
            raise RuntimeError(f"The Scraper is closed, and its pipelines with it: cannot scrape {request}")
        processed = slot.add_response_request(result, request)
        try:
            self._scrape_next()
            if not has_value(processed):
                yield processed
        except GeneratorExit:
            raise
        except BaseException:
            self.log_bug(Failure(), request)
        finally:
            slot.finish_response(result, request)
            self._note_progress()
            self._scrape_next()

    def _scrape_next(self) -> None:
        """Starts all that is queued, in one loop however often it is re-entered."""
        slot = self.slot
        if slot is None or not slot.queue or self._is_emptying_queue:
            return
        self._is_emptying_queue = True
        try:
            while slot.queue:
                self._wait_for_processing(*slot.next_response_request_deferred())
        finally:
            self._is_emptying_queue = False

    def _wait_for_processing(self, result: Result, request: Request, queue_dfd: Deferred[None]) -> None:
        """Runs the callback or errback, and fires the Deferred that ``enqueue_scrape`` waits for."""
        outer, outer_flaws = current_request.set(request), current_flaws.set(self._flaws)
        try:
            report_held_flaws(result)
            outcome: Deferred[None] | Failure = self._scrape(result, request)
        except BaseException:
            outcome = Failure()
        current_request.reset(outer)
        current_flaws.reset(outer_flaws)
        then(as_deferred(outcome), queue_dfd.callback)

    def start_itemproc(self, item: object, *, response: Result | None) -> Deferred[None]:
        """Fires once the item is scraped, dropped or in error, and its signal's handlers have finished."""
        self._open_slot()
        return as_deferred(self._items.process(item, response, self._items.current_page()))

    def open_spider(self, spider: object = None) -> Deferred[None]:
        """Opens the slot, and fires once the pipelines are open."""
        self.slot = Slot(self._max_size)
        self._is_closed = False
        chain = chain_of(self.itemproc, self.crawler.spider)
        self._items = ItemFlow(self.crawler, self.slot, chain, self._note_progress)
        return call_processor(self.itemproc, "open_spider", self.crawler.spider)

    def close_spider(self, spider: object = None) -> Deferred[None]:
        """Waits for all work in hand, and fires once the pipelines are closed."""
        close = partial(call_processor, self.itemproc, "close_spider", self.crawler.spider)
        return self.drain().addCallback(lambda _: close().addBoth(self._mark_closed))

    def drain(self) -> Deferred[None]:
        """Fires once no response or item is in hand."""
        if self.slot is None:
            return fail(RuntimeError("Scraper slot not assigned"))
        earlier, closing = self.slot.closing, Deferred[None]()
        if earlier is not None and not earlier.called:
            closing.addCallback(earlier.callback)
        self.slot.closing = closing
        self._check_if_closing()
        return closing

    def abandon_work(self) -> None:
        """Closing no longer waits for what is in hand."""
        self._has_abandoned_work = True

    def is_idle(self) -> bool:
        return self.slot is None or (self.slot.is_idle() and not self.slot.itemproc_size)

    def needs_backout(self) -> bool:
        """Whether too many bytes or items are in hand to take on more."""
        slot = self.slot
        return slot is not None and (slot.needs_backout() or 0 < self._max_items < slot.itemproc_size)

    def wait_for_room(self) -> Deferred[None]:
        """Fires as soon as ``needs_backout()`` is false."""
        if not self.needs_backout():
            return succeed(None)
        self._waiting_for_room.append(Deferred())
        return self._waiting_for_room[-1]

    def _open_slot(self) -> Slot:
        if self.slot is None:
            raise RuntimeError("Scraper slot not assigned")
        return self.slot

    def _mark_closed(self, outcome: Failure | None) -> Failure | None:
        self._is_closed = True
        return outcome

    def _note_progress(self) -> None:
        while self._waiting_for_room and not self.needs_backout():
            self._waiting_for_room.pop(0).callback(None)
        self._check_if_closing()

    def _check_if_closing(self) -> None:
        closing = None if self.slot is None else self.slot.closing
        if closing is not None and not closing.called and (self._has_abandoned_work or self.is_idle()):
            closing.callback(None)
