"""The scheduler interface, and the scheduler that keeps its requests in memory, on disk or in Redis."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from typing_extensions import Self

from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.protocols import Crawler, Job, Spider
from twscrape.base.shared_settings import ours
from twscrape.base.stats import StatsCollector
from twscrape.http import Request
from twscrape.scheduler.dupefilter import BaseDupeFilter, RFPDupeFilter
from twscrape.scheduler.queues import HostQueues


class BaseScheduler:
    """What the engine asks of a scheduler.

    Three further methods are called if they exist. ``acknowledge(request)``: a request that was handed out
    is finished, its child requests enqueued and its items through the pipelines. ``acknowledge_start()``:
    likewise for the whole of ``start()``. ``settle(reason)``: nothing is in flight any more, and the stores
    are about to close; it may return a Deferred.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls()

    def open(self, spider: Spider) -> object:
        """May return a Deferred."""

    def close(self, reason: str) -> object:
        """May return a Deferred."""

    def has_pending_requests(self) -> bool:
        raise NotImplementedError

    def enqueue_request(self, request: Request) -> bool:
        """False if the request was refused."""
        raise NotImplementedError

    def next_request(self) -> Request | None:
        """None if nothing can be downloaded now."""
        raise NotImplementedError


class Scheduler(BaseScheduler):
    """With ``JOBDIR`` or ``FRONTIER_URL`` a job keeps the requests, and ``mqs`` only those that cannot be stored."""

    _job: Job | None = None

    def __init__(
        self,
        dupefilter: BaseDupeFilter,
        jobdir: str | None = None,
        dqclass: type | None = None,
        mqclass: type | str | None = None,
        logunser: bool = False,
        stats: Any = None,
        pqclass: type | None = None,
        crawler: Any = None,
    ) -> None:
        self.df = dupefilter
        self.dqdir, self.dqclass, self.pqclass, self.logunser = jobdir, dqclass, pqclass, logunser
        self.mqclass = mqclass
        self.stats: StatsCollector = stats
        self.crawler: Crawler = crawler
        self.dqs: Job | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        settings = crawler.settings
        dupefilter = build_from_crawler(load_object(settings["DUPEFILTER_CLASS"]), crawler)
        return cls(dupefilter, mqclass=settings["SCHEDULER_MEMORY_QUEUE"], stats=crawler.stats, crawler=crawler)

    def open(self, spider: Spider) -> object:
        self.spider = spider
        settings, downloader = self.crawler.settings, self.crawler.engine.downloader
        start_queue = settings["SCHEDULER_START_MEMORY_QUEUE"]
        self.mqs = HostQueues(
            self._queue_factory(self.mqclass or settings["SCHEDULER_MEMORY_QUEUE"]),
            self._queue_factory(start_queue) if start_queue else None,
        )
        # A user's own DOWNLOADER need not tell hosts apart.
        self.slot_key: Callable[[Request], str] = getattr(downloader, "get_slot_key", lambda request: "")
        self._has_room = getattr(downloader, "has_room", lambda key: True)
        is_job = settings["JOBDIR"] or ours(settings)["FRONTIER_URL"]
        if is_job and isinstance(self.df, RFPDupeFilter):
            self.df.is_in_job = True
        opening = self.df.open()
        if is_job:
            self._job = self.dqs = self.crawler.engine.make_job(self)
        return opening

    def close(self, reason: str) -> object:
        return self.df.close(reason)

    def __len__(self) -> int:
        return len(self.mqs) if self._job is None else len(self.mqs) + len(self._job)

    def has_pending_requests(self) -> bool:
        return len(self) > 0 or (self._job is not None and self._job.has_pending())

    def enqueue_request(self, request: Request) -> bool:
        if self._job is not None:
            return self._job.enqueue(request)
        if not request.dont_filter and self.df.request_seen(request):
            self.df.log(request, self.spider)
            return False
        self._mqpush(request)
        self.stats.inc_value("scheduler/enqueued/memory")
        self.stats.inc_value("scheduler/enqueued")
        return True

    def next_request(self) -> Request | None:
        request: Request | None = (self.mqs.pop if self._job is None else self._job.next_request)(self._has_room)
        if request is not None:
            if self._job is None:
                self.stats.inc_value("scheduler/dequeued/memory")
            self.stats.inc_value("scheduler/dequeued")
        return request

    def acknowledge(self, request: Request) -> None:
        if self._job is not None:
            self._job.acknowledge(request)

    def acknowledge_start(self) -> None:
        if self._job is not None:
            self._job.acknowledge_start()

    def settle(self, reason: str) -> object:
        return None if self._job is None else self._job.settle()

    def _mqpush(self, request: Request) -> None:
        self.mqs.push(request, self.slot_key(request))

    def _dqpush(self, request: Request) -> bool:
        """Called by subclasses that spell ``enqueue_request`` out. A job cannot account for what they queue."""
        if self._job is not None:
            self._job.fail(f"With JOBDIR or FRONTIER_URL, {type(self).__name__}.enqueue_request must call super()")
        return self._job is not None

    def _dqpop(self) -> Request | None:
        return None if self._job is None else self._job.next_request(self._has_room)

    def _queue_factory(self, path: type | str) -> Callable[[], Any]:
        queue = load_object(path)
        return queue if issubclass(queue, deque) else partial(build_from_crawler, queue, self.crawler)  # type: ignore[no-any-return]
