"""A crawl whose requests are kept outside the process, and the life of each unit of work in it."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Callable
from typing import Any

from twisted.internet.defer import Deferred, inlineCallbacks

from twscrape import signals
from twscrape.base.awaiting import as_deferred
from twscrape.base.current import START, current_request
from twscrape.base.text import hide_password
from twscrape.http import Request
from twscrape.job.accounts import apply_totals, stored_counts
from twscrape.job.checkpoints import Checkpoints
from twscrape.job.cookies import Cookies
from twscrape.job.intake import Intake
from twscrape.job.requests import decode_request
from twscrape.job.values import Unserializable, Values
from twscrape.job.work import Frontier, Steps, Work, make_key

logger = logging.getLogger("twscrape.core.scheduler")

_START = b"start"


class Job:
    def __init__(self, scheduler: Any, open_frontier: Callable[["Job"], Frontier], holds_back: bool) -> None:
        """``holds_back``: the scheduler may keep a request that it was handed for later, and not just drop it."""
        self.crawler = crawler = scheduler.crawler
        self.scheduler = scheduler
        self.values = Values(crawler.spider)
        self.cookies = Cookies(crawler.engine.downloader, self.values)
        self.pipelines = getattr(crawler.engine.scraper.itemproc, "middlewares", ())
        self.feeds: Any = next((each for each in crawler.extensions.middlewares if hasattr(each, "_resumers")), None)
        self.has_failed = self._is_settling = False
        #: The items that each store held when this run began.
        self.stored_before = Counter[str]()
        self._holds_back = holds_back
        self._count = crawler.stats.inc_value
        self._start: Work | None = Work(_START)
        # Takes the keys and counts that belong to no work, until the next checkpoint.
        self._loose = Work(b"")
        self._in_memory: dict[Request, Work] = {}
        self._offered: dict[Request, Work] = {}
        self._running: dict[Any, Work] = {}
        self._acknowledged: list[Work] = []
        self._checkpoints = Checkpoints(self)
        self.frontier = open_frontier(self)
        self._intake = Intake(self, scheduler)

    @inlineCallbacks
    def open(self) -> Steps:
        """Goes back to the last checkpoint. The pipelines and feeds open after this."""
        try:
            self._checkpoints.restore((yield self.frontier.open()))
        except Exception:
            yield self.frontier.close()
            raise
        self.stored_before = stored_counts(self.frontier.totals)
        self._intake.adopt_filter()
        for pipeline in self.pipelines:
            if hasattr(pipeline, "keep_keys_in"):
                pipeline.keep_keys_in(_ItemKeys(self, type(pipeline).__name__))
        self.crawler.ledger.witness = self._witness
        self.crawler.signals.connect(self._count_scraped, signals.item_scraped)
        self.crawler.signals.connect(self._checkpoints.begin, signals.engine_started)
        if not self.crawler.settings["FRONTIER_URL"]:  # Workers have stores of their own.
            self.crawler.signals.connect(self._name_abandoned_stores, signals.engine_started)

    @property
    def has_read_start(self) -> bool:
        return self._start is None

    def expect_no_new_start_requests(self) -> None:
        self._intake.exhausted_start = self._start

    def settle(self) -> Deferred[None] | None:
        self._is_settling = True
        return self._checkpoints.end()

    @inlineCallbacks
    def close(self, reason: str) -> Steps:
        """Called after the stores have closed. From here on the crawler's ledger is the whole job's."""
        try:
            is_final = yield self._checkpoints.add_last_words(reason)
        finally:
            yield self.frontier.close()
        if is_final:
            apply_totals(self.frontier.totals, self.crawler.ledger)

    def fail(self, problem: str) -> None:
        """Stops the crawl. The last checkpoint stands, and nothing is added to it."""
        if not self.has_failed:
            self.has_failed = True
            self._stop(problem)

    def __len__(self) -> int:
        return len(self.frontier) + len(self._intake.fresh)

    def has_pending(self) -> bool:
        return bool(self._intake.fresh) or self.frontier.has_pending()

    def current_work(self) -> Work | None:
        """The work whose outputs are being handled now. An origin that has finished is a stale one."""
        return self._running.get(current_request.get())

    def enqueue(self, request: Request) -> bool:
        source = current_request.get()
        try:
            return self._intake.enqueue(request, self._start if source is START else self._running.get(source))
        except sqlite3.Error as error:
            self.fail(f"Cannot write a temporary file: {error}")
            return False

    def next_request(self, has_room: Callable[[str], bool]) -> Request | None:
        if self._intake.fresh:
            self._intake.flush()
        if self._in_memory and (request := self.scheduler.mqs.pop(has_room)):
            self._offered[request] = self._in_memory.pop(request)
            self._count("scheduler/dequeued/memory")
            return request  # type: ignore[no-any-return]
        work = self.frontier.pop(has_room)
        return None if work is None else self._offer(work)

    def begin(self, request: Request) -> None:
        """The engine has the request, or one that a subclass of the scheduler put in its place."""
        if self._offered:
            self._running[request] = (
                self._offered.pop(request) if request in self._offered else self._offered.popitem()[1]
            )

    def work_of(self, request: Request) -> Work | None:
        return self._running.get(request)

    def supersede(self, request: Request) -> None:
        """The request's redirect or retry is about to be enqueued."""
        self._intake.flush()
        if work := self._running.get(request):
            work.is_superseded = True

    def acknowledge(self, source: Any) -> None:
        if self._intake.fresh:
            self._intake.flush()
        work = self._running.pop(source, None)
        if work is not None:
            self.frontier.release(work)
            self._finish(work)

    def acknowledge_start(self) -> None:
        if self._start is not None and self._start.births is not None:
            self._start.births.close()
        self._start = None

    def run_start_item(self, item: Any, process: Callable[[], Deferred[None]]) -> Deferred[Any]:
        """Each item of ``start()`` is a work of its own, which is skipped if it has been done."""
        assert self._start is not None
        work = Work(self._start.birth_key(self._describe(item)))
        is_new = as_deferred(self.frontier.claim(work.lineage, work, insist=True))
        return is_new.addCallback(lambda new: self._run(work, process) if new and not self._is_settling else None)

    def keep_in_memory(self, request: Request, lineage: bytes, keys: list[bytes], parent: Work | None) -> None:
        """For a request that cannot be stored. Only by running its parent again could it be had back."""
        work = Work(lineage, parent=parent if parent is not None and parent.lineage != _START else None)
        if work.parent is not None:
            work.parent.unfinished += 1
        claims = [self.frontier.claim(key, work, insist=work.parent is None) for key in keys]
        as_deferred(claims[0] if claims else True).addCallback(self._queue_in_memory, request, work)

    def note_duplicate(self, request: Request) -> None:
        """The frontier knew a request only after ``enqueue`` had said yes."""
        self._count("scheduler/enqueued", -1)
        if request.dont_filter:
            self._count("scheduler/known")
        else:
            self.scheduler.df.log(request, self.crawler.spider)
        self.crawler.signals.channel(signals.request_dropped).send(request, self.crawler.spider)

    def claim(self, key: bytes) -> bool | Deferred[bool]:
        return self.frontier.claim(key, self._running.get(current_request.get()) or self._loose)

    def take_acknowledged(self) -> list[Work]:
        self._intake.flush()
        while self._offered and not self._holds_back:
            work = self._offered.popitem()[1]
            self.frontier.release(work)
            self._finish(work)
        works, self._acknowledged = [*self._acknowledged, self._loose], []
        self._loose = Work(b"")
        return works

    def hurry_if_idle(self) -> None:
        """Other workers may be waiting for nothing but this one's acknowledgements."""
        if (self._acknowledged or self._offered) and not self._running and not len(self) and not self._holds_back:
            self._checkpoints.hurry()

    def _name_abandoned_stores(self) -> None:
        ledger = self.crawler.ledger
        for name, count in self.stored_before.items():
            if name not in ledger.stores:
                note = f"Only earlier runs wrote here. Their {count:,} items are not sent again to this run's stores."
                logger.warning("%s: %s", name, note, extra={"spider": self.crawler.spider})
                ledger.store(name).notes.append(note)

    def _offer(self, work: Work) -> Request | None:
        assert work.entry is not None
        try:
            request = decode_request(work.entry.text, self.values)
        except Exception as error:
            address = work.entry.text.partition(",{")[0]
            self._stop(f"Cannot read the stored request {address:.200}]: {error}. It stays in the job")
            return None
        self._offered[request] = work
        self._count("scheduler/dequeued/disk")
        return request

    def _stop(self, problem: str) -> None:
        message = hide_password(problem)
        logger.error("%s", message, extra={"spider": self.crawler.spider})
        self.crawler.ledger.fail(message)
        self.crawler.engine.close_spider(reason="job_error")

    def _finish(self, work: Work | None) -> None:
        while work is not None:
            work.unfinished -= 1
            if work.unfinished:
                return
            if not self.has_failed and not work.is_abandoned():
                for callback in work.callbacks:
                    callback()
                self._acknowledged.append(work)
            if work.births is not None:
                work.births.close()
            work.callbacks.clear()
            work = work.parent

    def _run(self, work: Work, process: Callable[[], Deferred[None]]) -> Deferred[None]:
        self._running[work] = work
        outer = current_request.set(work)
        try:
            return process().addCallback(lambda _: self.acknowledge(work))
        finally:
            current_request.reset(outer)

    def _queue_in_memory(self, is_new: bool, request: Request, work: Work) -> None:
        if not is_new:
            self._finish(work)
            return
        if request in self._in_memory or request in self._running:
            request = request.copy()
        self._in_memory[request] = work
        self.scheduler.mqs.push(request, self.scheduler._slot_key(request))
        self._count("scheduler/enqueued/memory")
        self.crawler.engine.wake()

    def _describe(self, item: Any) -> str:
        try:
            return self.values.dumps(item)
        except Unserializable:
            return repr(item)

    def _count_scraped(self, item: Any) -> None:
        self._witness("scraped")

    def _witness(self, *key: str) -> None:
        counts = (self._running.get(current_request.get()) or self._loose).counts
        counts[key] = counts.get(key, 0) + 1


class _ItemKeys:
    """Where a ``DedupPipeline`` keeps its keys in a job."""

    def __init__(self, job: Job, pipeline: str) -> None:
        self._job = job
        self._pipeline = pipeline

    def add(self, digest: bytes) -> bool | Deferred[bool]:
        return self._job.claim(make_key(self._pipeline, digest))
