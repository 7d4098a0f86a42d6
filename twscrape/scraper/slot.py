"""Counts the bytes that the Scraper holds, so that the engine knows when to back out."""

from collections import deque

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.http import Request, Response

Result = Response | Failure


class Slot:
    """Owns the Scraper's queue, and the count of what it has in hand."""

    MIN_RESPONSE_SIZE = 1024

    def __init__(self, max_active_size: float = 5_000_000) -> None:
        self.max_active_size = int(max_active_size)
        self.queue: deque[tuple[Result, Request, Deferred[None]]] = deque()
        self.active: set[Request] = set()
        self.active_size = 0
        self.itemproc_size = 0
        self.closing: Deferred[None] | None = None
        # One request can be here several times at once, and a body can be replaced while it is.
        self._bookings: dict[Request, list[tuple[Result, int]]] = {}

    def add_response_request(self, result: Result, request: Request) -> Deferred[None]:
        """Books a Response or Failure. The Deferred is the one that is queued with it."""
        size = self.MIN_RESPONSE_SIZE
        if isinstance(result, Response):
            size = max(size, len(result.body))
        self._bookings.setdefault(request, []).append((result, size))
        self.active_size += size
        processed: Deferred[None] = Deferred()
        self.queue.append((result, request, processed))
        return processed

    def next_response_request_deferred(self) -> tuple[Result, Request, Deferred[None]]:
        entry = self.queue.popleft()
        self.active.add(entry[1])
        return entry

    def finish_response(self, result: Result, request: Request) -> None:
        bookings = self._bookings[request]
        index = len(bookings) - 1
        while index and bookings[index][0] is not result:
            index -= 1
        self.active_size -= bookings.pop(index)[1]
        if not bookings:
            del self._bookings[request]
            self.active.discard(request)

    def is_idle(self) -> bool:
        return not self.queue and not self.active

    def needs_backout(self) -> bool:
        return self.active_size > self.max_active_size
