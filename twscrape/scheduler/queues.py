"""The order in which waiting requests leave: by priority, among the hosts that have room, taking turns."""

from collections import deque
from collections.abc import Callable
from heapq import heapify, heappop, heappush, heapreplace
from typing import Any

from twscrape.http import Request


class LifoMemoryQueue(deque[Any]):
    push = deque.append


class FifoMemoryQueue(deque[Any]):
    push = deque.appendleft


Rank = tuple[float, bool]


class _Host:
    """One download slot's requests. At equal priority, start requests leave last."""

    __slots__ = ("key", "levels", "place", "ranks")

    def __init__(self, key: str) -> None:
        self.key = key
        self.levels: dict[Rank, Any] = {}
        self.ranks: list[Rank] = []
        # Its entry in the line: best negated priority, turn, and the host itself.
        self.place: list[Any] = []


class HostQueues:
    def __init__(self, new_queue: Callable[[], Any], new_start_queue: Callable[[], Any] | None) -> None:
        self._new_queue = new_queue
        self._new_start_queue = new_start_queue
        self._hosts: dict[str, _Host] = {}
        self._line: list[list[Any]] = []
        self._turn = 0
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def push(self, request: Request, key: str) -> None:
        new_start_queue = self._new_start_queue if request.meta.get("is_start_request") else None
        rank = (-request.priority, new_start_queue is not None)
        host = self._hosts.get(key) or self._add_host(key, rank[0])
        level = host.levels.get(rank)
        if level is None:
            level = host.levels[rank] = (new_start_queue or self._new_queue)()
            heappush(host.ranks, rank)
            if rank[0] < host.place[0]:
                self._move_up(host, rank[0])
        level.push(request)
        self._length += 1

    def pop(self, has_room: Callable[[str], bool]) -> Request | None:
        # Only a host with downloads under way can lack room, so few are ever passed over.
        line, passed_over = self._line, []
        request = None
        while line and request is None:
            host = line[0][2]
            if host is None:
                heappop(line)
            elif has_room(host.key):
                request = self._take(host)
            elif len(line) == 1:
                break
            else:
                passed_over.append(heappop(line))
        for place in passed_over:
            heappush(line, place)
        return request

    def _take(self, host: _Host) -> Any:
        level = host.levels[host.ranks[0]]
        request = level.pop()
        self._length -= 1
        if not len(level):
            del host.levels[heappop(host.ranks)]
        if host.ranks:
            heapreplace(self._line, self._new_place(host, host.ranks[0][0]))
        else:
            heappop(self._line)
            del self._hosts[host.key]
        return request

    def _add_host(self, key: str, precedence: float) -> _Host:
        host = self._hosts[key] = _Host(key)
        heappush(self._line, self._new_place(host, precedence))
        return host

    def _move_up(self, host: _Host, precedence: float) -> None:
        host.place[2] = None
        heappush(self._line, self._new_place(host, precedence))
        if len(self._line) > 2 * len(self._hosts) + 16:
            self._line[:] = [place for place in self._line if place[2] is not None]
            heapify(self._line)

    def _new_place(self, host: _Host, precedence: float) -> list[Any]:
        self._turn += 1
        host.place = [precedence, self._turn, host]
        return host.place
