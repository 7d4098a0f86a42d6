"""Reads a spider's start requests and items, no faster than the crawl can take them."""

import logging
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Sized
from functools import partial
from typing import TYPE_CHECKING

from twisted.internet.defer import Deferred

from twscrape.base.awaiting import as_deferred
from twscrape.base.coroutines import as_async_iterator
from twscrape.base.current import START, current_request
from twscrape.base.failures import stop_if_exit
from twscrape.base.protocols import hosts_of
from twscrape.exceptions import CloseSpider
from twscrape.http import Request
from twscrape.spiders.spider import start_outputs

if TYPE_CHECKING:
    from twscrape.engine.crawler import Crawler

logger = logging.getLogger("twscrape.core.engine")


class StartReader:
    """Owns the stream of ``start()``. ``dispatch`` sets the requests that are already scheduled on their way."""

    def __init__(self, crawler: "Crawler", dispatch: Callable[[], object]) -> None:
        self._crawler = crawler
        self._engine = crawler.engine
        self._scheduler = crawler.engine.scheduler
        self._time = crawler.time_slice
        self._dispatch = dispatch
        self._max_waiting = crawler.settings.getint("START_MAX_WAITING_REQUESTS")
        self._concurrency = crawler.settings.getint("CONCURRENT_REQUESTS")
        self._queue = self._scheduler if isinstance(self._scheduler, Sized) else None
        self._reading: Deferred[None] | None = None
        self._is_stopped = False
        # The stream itself, and each item of it that is still in the pipelines.
        self._unfinished = 1
        self._outputs: AsyncIterator[object] | None = None
        self._held: object = None
        self._is_old_style = False
        self.room: Deferred[None] | None = None
        self.is_done = False

    def prepare(self) -> None:
        """Applies the start hooks. Nothing is read yet."""
        try:
            outputs, self._is_old_style = start_outputs(self._crawler.spider)
        except Exception as error:
            outputs = _raising(error)
        self._outputs = as_async_iterator(self._engine.scraper.spidermw.wrap_start(outputs))

    def begin(self) -> None:
        if self._outputs is not None and not self._is_stopped:
            # Only the reader keeps the stream, so that an unfinished start() cleans up as soon as it is left.
            outputs, self._outputs = self._outputs, None
            self._reading = as_deferred(self._read(outputs)).addErrback(lambda _: None)

    def stop(self) -> None:
        self._is_stopped = self.is_done = True
        self._send_held()
        if self._reading is not None:
            self._reading.cancel()

    def resume_if_room(self) -> None:
        if self.room is not None and self._has_room(resuming=True):
            room, self.room = self.room, None
            room.callback(None)

    async def _read(self, outputs: AsyncIterator[object]) -> None:
        current_request.set(START)
        try:
            async for self._held in outputs:
                if self._time.is_spent():
                    await self._time.next_turn()
                # Earlier requests leave only now, in case start() changed them just after yielding them.
                if not self._is_old_style:
                    self._dispatch()
                self._send_held()
                if self._engine.running and not self._has_room():
                    self.room = Deferred()
                    self._engine.wake()
                    await self.room
                if not self._engine.running:
                    return
            self._finish_one()
        except CloseSpider as request_to_close:
            self._engine.close_spider(reason=request_to_close.reason or "cancelled")
        except GeneratorExit:
            raise
        except BaseException as error:
            self._report(error)
        finally:
            del outputs  # A traceback can keep this frame, and with it an unfinished start().
            self.is_done = True
            self._engine.wake()

    def _send_held(self) -> None:
        output, self._held = self._held, None
        if output is not None:
            outer = current_request.set(START)
            try:
                self._send(output)
            except Exception as error:
                self._log(error)
            finally:
                current_request.reset(outer)

    def _send(self, output: object) -> None:
        if isinstance(output, Request):
            self._engine.crawl(output)
        else:
            self._unfinished += 1
            process, job = partial(self._engine.scraper.start_itemproc, output, response=None), self._crawler.job
            (process() if job is None else job.run_start_item(output, process)).addCallback(self._finish_one)

    def _finish_one(self, _: object = None) -> None:
        self._unfinished -= 1
        if not self._unfinished and hasattr(self._scheduler, "acknowledge_start"):
            self._scheduler.acknowledge_start()
        if self.is_done or self.room is not None:
            self._engine.wake()

    def _has_room(self, resuming: bool = False) -> bool:
        engine = self._engine
        if engine.scraper.needs_backout():
            return False
        if not self._is_old_style:
            # Resuming a little below the limit reads in bursts, not one request a turn.
            limit = self._max_waiting * (0.95 if resuming else 1)
            return not (self._queue is not None and 0 < limit <= len(self._queue))
        if engine.paused or engine.needs_backout():
            return False
        if not self._scheduler.has_pending_requests():
            return True
        if not resuming or self._queue is None:
            return False
        if (hosts := hosts_of(engine)) and hosts.waited_for():
            # Requests for other hosts may come later in the stream.
            return not 0 < self._max_waiting <= len(self._queue)
        # Requests that wait for a busy host count as if the downloader held them.
        return len(self._queue) + len(engine.downloader.active) < self._concurrency

    def _report(self, error: BaseException) -> None:
        if not self._is_stopped:
            self._log(error)
            stop_if_exit(self._crawler, error)

    def _log(self, error: BaseException) -> None:
        self._crawler.ledger.count_spider_error()
        message = f"Error while reading start items and requests: {error}.\n{traceback.format_exc()}"
        logger.exception("%s", message, extra={"spider": self._crawler.spider})


def _raising(error: Exception) -> Iterator[object]:
    """A stream that fails when it is read, as a generator's body would."""
    yield from ()
    raise error
