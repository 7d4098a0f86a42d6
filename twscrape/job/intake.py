"""Decides whether a job takes a request, and hands it to the frontier.

Every request has keys, and is taken if none of them was seen before. One that the stock filter checked has
its fingerprint. Any other has a key from its parent, so that a parent that runs again does not double it.
"""

import logging
import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from twscrape import signals
from twscrape.base.awaiting import as_deferred
from twscrape.base.legacy import overrides
from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.http import Request
from twscrape.job.requests import encode_request
from twscrape.job.splash import put_back_cached_args
from twscrape.job.values import Unserializable
from twscrape.job.work import KEY_SIZE, START_LINEAGE, Entry, Frontier, Work, fingerprint_key
from twscrape.scheduler import Scheduler
from twscrape.scheduler.dupefilter import RFPDupeFilter

if TYPE_CHECKING:
    from twscrape.job.job import Job

logger = logging.getLogger("twscrape.core.scheduler")

_MAX_FRESH = 200
_MAX_PRIORITY = 1 << 50
_MAX_REPORTS = 100


class Fingerprints:
    """Stands in for a duplicate filter's set. What is added for a request is stored with that request."""

    def __init__(self, frontier: Frontier) -> None:
        self._frontier = frontier
        self._last: tuple[object, bytes] = (None, b"")
        # The keys of requests that have not reached the frontier yet.
        self.fresh: set[bytes] = set()
        # Those added while a request is being checked, or else None.
        self.added: list[bytes] | None = None
        self.local = set[bytes]()
        # The frontier never forgets, so these are tracked in ``local`` alone for the rest of the run.
        self._forgotten = set[bytes]()
        self._has_forgotten_all = False

    def __contains__(self, fingerprint: object) -> bool:
        key = self._key(fingerprint)
        if self._has_forgotten_all or key in self._forgotten:
            return key in self.local
        return key in self.fresh or key in self.local or self._frontier.has_seen(key)

    def add(self, fingerprint: object) -> None:
        key = self._key(fingerprint)
        if self.added is None or self._has_forgotten_all or key in self._forgotten:
            self.local.add(key)
        else:
            self.added.append(key)

    def discard(self, fingerprint: object) -> None:
        self._forgotten.add(key := self._key(fingerprint))
        self.local.discard(key)

    remove = discard

    def clear(self) -> None:
        self._has_forgotten_all = True
        self.local.clear()

    def update(self, fingerprints: Iterable[object]) -> None:
        for fingerprint in fingerprints:
            self.add(fingerprint)

    def _key(self, fingerprint: object) -> bytes:
        if fingerprint is not self._last[0]:
            self._last = (fingerprint, fingerprint_key(fingerprint))
        return self._last[1]


class RequestIntake:
    """Owns the requests that a job has taken and its frontier has not: the newest, and those it cannot store."""

    def __init__(self, job: "Job", scheduler: Scheduler) -> None:
        self._job = job
        self._scheduler = scheduler
        self._frontier = job.frontier
        self._filter = scheduler.df
        self._count = job.crawler.stats.inc_value
        self._is_stock = not overrides(self._filter, RFPDupeFilter, "request_seen")
        self._fingerprints = Fingerprints(job.frontier)
        self._step, self._start_step = _steps(job.crawler.settings)
        self._is_shared = bool(ours(job.crawler.settings)["FRONTIER_URL"])
        self._reported: set[str] = set()
        # The work of start(), if an earlier run has read all of it.
        self.exhausted_start: Work | None = None
        # Not written down at once, because a callback may change a request just after yielding it.
        self.fresh: list[tuple[Request, list[bytes], Work | None]] = []
        self.in_memory: dict[Request, Work] = {}

    def adopt_filter(self) -> None:
        own = getattr(self._filter, "fingerprints", None)
        if isinstance(self._filter, RFPDupeFilter) and type(own) is set:
            self._fingerprints.update(own)
            self._filter.fingerprints = self._fingerprints  # type: ignore[assignment]

    def enqueue(self, request: Request, parent: Work | None) -> bool:
        keys = [] if request.dont_filter else self._filter_keys(request)
        if keys is None:
            self._filter.log(request, self._job.crawler.spider)
            return False
        if not (keys and self._is_stock) and parent is not None and not parent.is_superseded:
            keys.insert(0, parent.child_key(_description(request)))
            if self._frontier.has_seen(keys[0]):
                self._count("scheduler/known")
                return False
        if len(self.fresh) >= _MAX_FRESH:
            self.flush()
        self._fingerprints.fresh.update(keys)
        self.fresh.append((request, keys, parent))
        self._count("scheduler/enqueued")
        return True

    def flush(self) -> None:
        fresh, self.fresh = self.fresh, []
        self._fingerprints.fresh.clear()
        for request, keys, parent in fresh:
            try:
                self._store(request, keys, parent)
            except Exception as error:
                # Its parent would be acknowledged without it.
                self._job.fail(f"Cannot queue {request}: {error!r}")

    def next_in_memory(self, has_room: Callable[[str], bool]) -> Request | None:
        if request := self._scheduler.mqs.pop(has_room):
            self._job.works.offered[request] = self.in_memory.pop(request)
            self._count("scheduler/dequeued/memory")
        return request

    def note_duplicate(self, request: Request) -> None:
        """The frontier knew a request only after ``enqueue`` had said yes."""
        crawler = self._job.crawler
        self._count("scheduler/enqueued", -1)
        if request.dont_filter:
            self._count("scheduler/known")
        else:
            self._filter.log(request, crawler.spider)
        crawler.signals.channel(signals.request_dropped).send(request, crawler.spider)

    def _filter_keys(self, request: Request) -> list[bytes] | None:
        fingerprints = self._fingerprints
        keys = fingerprints.added = []
        try:
            if not self._filter.request_seen(request):
                return keys
        finally:
            fingerprints.added = None
        fingerprints.local.update(keys)
        return None

    def _store(self, request: Request, keys: list[bytes], parent: Work | None) -> None:
        replaces = parent if parent is not None and parent.is_superseded else None
        lineage = replaces.lineage if replaces else keys[0] if keys else os.urandom(KEY_SIZE)
        text = None if replaces and not replaces.entry else self._encode(request)
        if text is None:
            self._keep_in_memory(request, lineage, keys, parent)
            return
        if replaces is not None:
            replaces.is_counted = True
        if parent is self.exhausted_start and parent is not None:
            self._report_new_start_request(request)
        rank = -2 * max(-_MAX_PRIORITY, min(int(request.priority), _MAX_PRIORITY))
        step = self._step
        if self._start_step and request.meta.get("is_start_request"):
            rank, step = rank + 1, self._start_step
        host = str(self._scheduler.slot_key(request))
        self._frontier.push(request, Entry(host, rank, step, lineage, text), keys, replaces)
        self._count("scheduler/enqueued/disk")

    def _keep_in_memory(self, request: Request, lineage: bytes, keys: list[bytes], parent: Work | None) -> None:
        """Only by running its parent again could such a request be had back."""
        work = Work(lineage, parent=parent if parent is not None and parent.lineage != START_LINEAGE else None)
        if work.parent is not None:
            work.parent.unfinished += 1
        claims = [self._frontier.claim(key, work, insist=work.parent is None) for key in keys]
        as_deferred(claims[0] if claims else True).addCallback(self._queue_in_memory, request, work)

    def _queue_in_memory(self, is_new: bool, request: Request, work: Work) -> None:
        if not is_new:
            self._job.works.finish(work)
            return
        work.is_counted = False
        if work.parent is not None and work.parent.is_superseded and not work.parent.is_counted:
            work.parent.is_counted = True
        else:
            work.share.schedule_request()
        if request in self.in_memory or request in self._job.works.running:
            request = request.copy()
        self.in_memory[request] = work
        self._scheduler.mqs.push(request, self._scheduler.slot_key(request))
        self._count("scheduler/enqueued/memory")
        self._job.crawler.engine.wake()

    def _encode(self, request: Request) -> str | None:
        try:
            if self._is_shared:
                put_back_cached_args(request, self._job.crawler.spider)
            return encode_request(request, self._job.values)
        except Exception as error:
            self._count("scheduler/unserializable")
            self._report(request, str(error) if isinstance(error, Unserializable) else f"a fault, {error!r}")
            return None

    def _report_new_start_request(self, request: Request) -> None:
        self.exhausted_start = None
        logger.warning(
            "An earlier run read start() to its end, but now it gives a new request, %(request)s. If that is an old "
            "one with another time or random number in it, its items will be doubled",
            {"request": request},
            extra={"spider": self._job.crawler.spider},
        )

    def _report(self, request: Request, reason: str) -> None:
        is_new = reason not in self._reported and len(self._reported) < _MAX_REPORTS
        if is_new:
            self._reported.add(reason)
        if is_new or self._job.crawler.settings.getbool("SCHEDULER_DEBUG"):
            logger.warning(
                "Unable to serialize request: %(request)s - reason: it holds %(reason)s. It waits in memory, and "
                "the request that made it is not acknowledged until it is done (SCHEDULER_DEBUG names them all)",
                {"request": request, "reason": reason},
                extra={"spider": self._job.crawler.spider},
            )


def _description(request: Request) -> str:
    """Leaves out meta, which often holds times and latencies."""
    callback = getattr(request.callback, "__name__", "")
    return f"{request.method} {request.url} {callback} {request.body.hex()}"


def _steps(settings: Settings) -> tuple[int, int | None]:
    """Scrapy's queue classes count only for the order that their names give."""
    queue = (settings["SCHEDULER_DISK_QUEUE"], settings["SCHEDULER_MEMORY_QUEUE"])
    start_queue = settings["SCHEDULER_START_MEMORY_QUEUE"] and settings["SCHEDULER_START_DISK_QUEUE"]
    step, start_step = (1 if "fifo" in str(name).lower() else -1 for name in (queue, start_queue))
    return step, start_step if start_queue else None
