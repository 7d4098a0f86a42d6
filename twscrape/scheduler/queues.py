"""The order in which waiting requests leave: by priority, among the hosts that have room, taking turns."""

from collections import deque
from collections.abc import Callable
from heapq import heapify, heappop, heappush
from typing import Any

from twscrape.http import Request
from twscrape.http.request import peek_meta


class LifoMemoryQueue(deque[Any]):
    push = deque.append


class FifoMemoryQueue(deque[Any]):
    push = deque.appendleft


class HostLine:
    """Hosts in the order of their best request's negated priority, and then of how long they have waited."""

    def __init__(self) -> None:
        self.places: dict[str, tuple[float, int, str]] = {}
        self._heap: list[tuple[float, int, str]] = []
        self._turn = 0

    def offer(self, key: str, precedence: float) -> None:
        """Puts a host in the line, or moves it up."""
        old = self.places.get(key)
        if old is not None and old[0] <= precedence:
            return
        self._turn += 1
        place = self.places[key] = (precedence, self._turn, key)
        heappush(self._heap, place)
        if old is not None and len(self._heap) > 2 * len(self.places) + 16:
            self._heap = list(self.places.values())
            heapify(self._heap)

    def take(self, has_room: Callable[[str], bool]) -> str | None:
        """Removes the first host that has room."""
        # Only a host that is downloading or paused can lack room, so few are ever passed over.
        heap, passed_over = self._heap, []
        found = None
        while heap and found is None:
            key = heap[0][2]
            if self.places.get(key) is not heap[0]:
                heappop(heap)
            elif has_room(key):
                heappop(heap)
                del self.places[key]
                found = key
            elif len(heap) == 1:
                break
            else:
                passed_over.append(heappop(heap))
        for place in passed_over:
            heappush(heap, place)
        return found


# At equal priority, start requests leave last.
Rank = tuple[float, bool]


class HostQueues:
    def __init__(self, new_queue: Callable[[], Any], new_start_queue: Callable[[], Any] | None) -> None:
        self._new_queue = new_queue
        self._new_start_queue = new_start_queue
        # Each download slot has a queue for each rank, and a heap of those ranks.
        self._hosts: dict[str, tuple[dict[Rank, Any], list[Rank]]] = {}
        self._line = HostLine()
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def push(self, request: Request, key: str = "") -> None:
        new_start_queue = self._new_start_queue if peek_meta(request).get("is_start_request") else None
        rank = (-request.priority, new_start_queue is not None)
        levels, ranks = self._hosts.get(key) or self._hosts.setdefault(key, ({}, []))
        level = levels.get(rank)
        if level is None:
            level = levels[rank] = (new_start_queue or self._new_queue)()
            heappush(ranks, rank)
            self._line.offer(key, rank[0])
        level.push(request)
        self._length += 1

    def pop(self, has_room: Callable[[str], bool] = lambda key: True) -> Request | None:
        key = self._line.take(has_room) if self._length else None
        if key is None:
            return None
        levels, ranks = self._hosts[key]
        level = levels[ranks[0]]
        request: Request = level.pop()
        self._length -= 1
        if not len(level):
            del levels[heappop(ranks)]
        if ranks:
            self._line.offer(key, ranks[0][0])
        else:
            del self._hosts[key]
        return request
