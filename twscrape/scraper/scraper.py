"""The Scraper: books each download's result, starts it on its route, and knows when all are finished."""

from collections.abc import Callable, Generator
from typing import Any

from twisted.internet.defer import Deferred, fail, inlineCallbacks, succeed
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, call_deferred, maybe_deferred_to_future, then
from twscrape.base.current import current_request
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.protocols import Crawler
from twscrape.http import Request
from twscrape.scraper.outcomes import ItemFlow
from twscrape.scraper.pipeline_manager import processor_hook
from twscrape.scraper.routes import Result, Routes
from twscrape.scraper.slot import Slot
from twscrape.scraper.stages import Stages


class Scraper(Routes):
    """Follow-up requests go to ``on_request`` if that is set, and otherwise to the crawler's engine."""

    def __init__(self, crawler: Crawler, on_request: Callable[[Request], object] | None = None) -> None:
        super().__init__(crawler, on_request)
        self.slot: Slot | None = None
        self.itemproc = build_from_crawler(load_object(crawler.settings["ITEM_PROCESSOR"]), crawler)
        self._max_items = crawler.settings.getint("SCRAPER_MAX_ITEMS_IN_FLIGHT")
        self._max_size = crawler.settings.getfloat("SCRAPER_SLOT_MAX_ACTIVE_SIZE")
        self._is_emptying_queue = self._is_closed = False
        self._waiting_for_room: list[Deferred[None]] = []

    def open_spider(self, spider: Any = None) -> Deferred[Any]:
        """Opens the slot, and fires once the pipelines are open."""
        self.slot = Slot(self._max_size)
        self._is_closed = False
        custom = processor_hook(self.itemproc, "process_item", ("item",), self.crawler.spider)
        stages = Stages([(type(self.itemproc).__name__, custom)]) if custom else self.itemproc.stages
        self._items = ItemFlow(self.crawler, self.slot, stages, self._note_progress)
        return self._call_itemproc("open_spider")

    def close_spider(self, spider: Any = None) -> Deferred[Any]:
        """Waits for all work in hand, and fires once the pipelines are closed."""
        return self.drain().addCallback(lambda _: self._call_itemproc("close_spider").addBoth(self._mark_closed))

    async def open_spider_async(self) -> None:
        await maybe_deferred_to_future(self.open_spider())

    async def close_spider_async(self) -> None:
        await maybe_deferred_to_future(self.close_spider())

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

    @inlineCallbacks
    def enqueue_scrape(self, result: Result, request: Request, spider: Any = None) -> Generator[Any, Any, None]:
        """Fires, with None, once every output of this result has been dealt with."""
        slot = self._open_slot()
        if self._is_closed:
            raise RuntimeError(f"The Scraper is closed, and its pipelines with it: cannot scrape {request}")
        processed = slot.add_response_request(result, request)
        try:
            self._scrape_next()
            yield processed
        except GeneratorExit:
            raise
        except BaseException:
            self._log_bug(Failure(), request)
        finally:
            slot.finish_response(result, request)
            self._note_progress()
            self._scrape_next()

    def _scrape_next(self) -> None:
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
        outer = current_request.set(request)
        try:
            outcome: Any = self._scrape(result, request)
        except BaseException:
            outcome = Failure()
        current_request.reset(outer)
        then(as_deferred(outcome), queue_dfd.callback)

    def call_spider(self, result: Result, request: Request, spider: Any = None) -> Deferred[Any]:
        return self.call_spider_async(result, request)

    def handle_spider_output(
        self, result: Any, request: Request, response: Result, spider: Any = None
    ) -> Deferred[None]:
        return self.handle_spider_output_async(result or (), request, response)

    def _process_spidermw_output(self, output: Any, *context: Any) -> Deferred[None]:
        """How older code adds an output. ``context`` is the response, or the request, response and spider."""
        response = context[len(context) // 2]
        return self.handle_spider_output([output], getattr(response, "request", None), response)  # type: ignore[arg-type]

    def start_itemproc(self, item: Any, *, response: Result | None) -> Deferred[None]:
        """Fires once the item is scraped, dropped or in error, and its signal's handlers have finished."""
        self._open_slot()
        return as_deferred(self._items.process(item, response))

    async def start_itemproc_async(self, item: Any, *, response: Result | None) -> None:
        await maybe_deferred_to_future(self.start_itemproc(item, response=response))

    def _open_slot(self) -> Slot:
        if self.slot is None:
            raise RuntimeError("Scraper slot not assigned")
        return self.slot

    def _call_itemproc(self, operation: str) -> Deferred[Any]:
        custom = processor_hook(self.itemproc, operation, (), self.crawler.spider)
        return call_deferred(custom or getattr(self.itemproc, operation, lambda: None))

    def _mark_closed(self, outcome: Any) -> Any:
        self._is_closed = True
        return outcome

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

    def _note_progress(self) -> None:
        while self._waiting_for_room and not self.needs_backout():
            self._waiting_for_room.pop(0).callback(None)
        self._check_if_closing()

    def _check_if_closing(self) -> None:
        closing = None if self.slot is None else self.slot.closing
        if closing is not None and not closing.called and self.is_idle():
            closing.callback(None)
