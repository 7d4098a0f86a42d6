"""The life of each unit of work: offered to the scheduler, running, and then acknowledged."""

from collections.abc import Callable

from twisted.internet.defer import Deferred

from twscrape.base.current import current_request
from twscrape.http import Request
from twscrape.job.work import Work


class WorkTracker:
    """Owns the works that this run has in hand, until a checkpoint takes them."""

    def __init__(self, release: Callable[[Work], None]) -> None:
        self._release = release
        self.offered: dict[Request, Work] = {}
        #: By the request, or for an item of ``start()`` by the work itself.
        self.running: dict[object, Work] = {}
        self.acknowledged: list[Work] = []
        #: Parents that have run, and wait for a child that exists only in memory.
        self.held_back: set[Work] = set()
        self.is_frozen = False

    def current(self) -> Work | None:
        """The work whose outputs are being handled now. A request that has finished has none."""
        return self.running.get(current_request.get())

    def begin(self, request: Request) -> Work | None:
        """The engine has the request, or one that a subclass of the scheduler put in its place."""
        if self.offered:
            self.running[request] = self.offered.pop(request) if request in self.offered else self.offered.popitem()[1]
        return self.running.get(request)

    def run(self, work: Work, process: Callable[[], Deferred[None]]) -> Deferred[None]:
        self.running[work] = work
        outer = current_request.set(work)
        try:
            return process()
        finally:
            current_request.reset(outer)

    def acknowledge(self, source: object) -> None:
        if work := self.running.pop(source, None):
            self._release(work)
            self.finish(work)

    def acknowledge_offered(self) -> None:
        """The scheduler was given these, and dropped them."""
        while self.offered:
            work = self.offered.popitem()[1]
            self._release(work)
            self.finish(work)

    def finish(self, work: Work | None) -> None:
        while work is not None:
            work.unfinished -= 1
            if work.unfinished:
                self.held_back.add(work)
                return
            self.held_back.discard(work)
            if not work.is_counted:
                work.share.skip_request()
            if not self.is_frozen and not work.is_abandoned():
                for callback in work.callbacks:
                    callback()
                self.acknowledged.append(work)
            work.close()
            work = work.parent

    def will_repeat_items(self) -> bool:
        """Whether a work that has given items stays unacknowledged as the run ends."""
        return bool(self.held_back) or any(work.share.get(("items", "received")) for work in self.running.values())

    def take_acknowledged(self) -> list[Work]:
        works, self.acknowledged = self.acknowledged, []
        return works
