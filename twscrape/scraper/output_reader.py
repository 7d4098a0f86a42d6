"""Reads one response's outputs, and sends each on: requests to the engine, items to the pipelines.

There are no workers. Outputs are handled in a plain loop, and ``CONCURRENT_ITEMS`` limits a count of those
that are suspended. When the time slice runs out, the next output is read before pausing, so that whatever
the callback does just after a ``yield`` has happened before the engine can act on what it yielded.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred
from twscrape.base.timeslice import TimeSlice
from twscrape.http import Request
from twscrape.scraper.chain import EXHAUSTED, MUST_AWAIT, MutableAsyncChain
from twscrape.scraper.item_flow import ItemFlow
from twscrape.scraper.slot import Result

if TYPE_CHECKING:
    from twscrape.scraper.callback_runner import CallbackRunner

_NOTHING = object()
_MOST_PLACES = 2**62


class OutputReader:
    """Owns one response's outputs until the last of them is finished."""

    def __init__(
        self,
        scraper: CallbackRunner,
        items: ItemFlow,
        time: TimeSlice,
        outputs: MutableAsyncChain,
        request: Request,
        response: Result,
    ) -> None:
        self._scraper = scraper
        self._items = items
        self._page = items.current_page()
        self._time = time
        self._places = min(scraper.concurrent_items, _MOST_PLACES)
        self._outputs = outputs
        self._request = request
        self._response = response
        self._held = _NOTHING
        self._suspended = 0
        self._is_read = False
        self._on_place: Callable[[], None] | None = None
        self._failure: Failure | None = None
        self._done: Deferred[Failure | None] | None = None

    def start(self) -> Failure | Deferred[Failure | None] | None:
        """None once all outputs are finished, a Failure for a fault of the engine's, or a Deferred of either."""
        if self._time.is_spent():
            # A callback that is not begun has parsed nothing, and holds no tree while it waits.
            self._time.call_next_turn(self._begin)
        else:
            self._begin()
        if self._is_read and not self._suspended:
            return self._failure
        self._done = Deferred()
        return self._done

    def _begin(self) -> None:
        """The first output is not timed: the page is parsed by then, and a pause would only keep its tree waiting."""
        self._held = self._next_ready()
        self._read()

    def _read(self) -> None:
        deadline = self._time.deadline_for_task()
        while self._suspended < self._places:
            output, self._held = self._held, _NOTHING
            if output is _NOTHING:
                output = self._next_ready()
                if self._time.now() > deadline:
                    self._held = output
                    self._time.call_next_turn(self._read)
                    return
            if output is EXHAUSTED:
                self._end_reading(None)
                return
            if output is MUST_AWAIT:
                as_deferred(self._read_awaiting()).addBoth(self._end_reading)
                return
            self._send(output)
        self._on_place = self._read

    async def _read_awaiting(self) -> None:
        """One coroutine reads all the rest, since an async generator has to stay in one Task."""
        while True:
            if self._suspended >= self._places:
                await self._place()
            try:
                output = await self._outputs.__anext__()
            except (StopAsyncIteration, GeneratorExit):
                return
            except BaseException:
                output = self._spider_failed()
            if self._time.is_spent():
                await self._time.next_turn()
            self._send(output)

    def _place(self) -> Deferred[None]:
        place: Deferred[None] = Deferred()
        self._on_place = lambda: place.callback(None)
        return place

    def _next_ready(self) -> object:
        try:
            return self._outputs.next_ready()
        except BaseException:
            return self._spider_failed()

    def _spider_failed(self) -> object:
        try:
            self._scraper.handle_spider_error(Failure(), self._request, self._response)
        except BaseException:
            self._remember(Failure())
        return None

    def _send(self, output: object) -> None:
        try:
            if type(output) is not dict and isinstance(output, Request):
                self._scraper.send_request(output)
            elif (
                output is not None and (pending := self._items.process(output, self._response, self._page)) is not None
            ):
                self._suspended += 1
                pending.addBoth(self._item_finished)
        except BaseException:
            self._remember(Failure())

    def _item_finished(self, result: object) -> None:
        self._suspended -= 1
        self._remember(result)
        if self._on_place is not None:
            # Not from here: items that release one another would nest without limit.
            self._time.call_next_turn(self._on_place)
            self._on_place = None
        self._finish_if_done()

    def _end_reading(self, result: object) -> None:
        self._is_read = True
        self._remember(result)
        self._finish_if_done()

    def _remember(self, result: object) -> None:
        if result is not None and isinstance(result, Failure):
            if self._failure is not None:
                self._scraper.log_bug(self._failure, self._request)
            self._failure = result

    def _finish_if_done(self) -> None:
        if self._done is not None and self._is_read and not self._suspended:
            self._done.callback(self._failure)
