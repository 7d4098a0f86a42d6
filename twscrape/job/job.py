"""A crawl whose requests are kept outside the process."""

import logging
import sqlite3
from collections.abc import Callable, Sequence

from twisted.internet.defer import Deferred, inlineCallbacks

from twscrape import signals
from twscrape.base.account import Share
from twscrape.base.awaiting import Steps, as_deferred
from twscrape.base.current import START, current_request
from twscrape.base.ledger import Ledger
from twscrape.base.legacy import overrides
from twscrape.base.loading import load_object
from twscrape.base.protocols import Crawler, KeepsCookies, KeepsKeys
from twscrape.base.shared_settings import ours
from twscrape.base.text import hide_password
from twscrape.feeds import FeedExporter
from twscrape.http import Request
from twscrape.job.accounts import Books, ledger_of
from twscrape.job.checkpoints import Checkpoints
from twscrape.job.cookies import Cookies
from twscrape.job.failed_pages import FailedPagesFile
from twscrape.job.failures import Failures
from twscrape.job.in_hand import GUILTY, SUSPECT
from twscrape.job.intake import RequestIntake
from twscrape.job.journal.folder import explaining
from twscrape.job.requests import decode_request
from twscrape.job.suspects import Suspects
from twscrape.job.tracker import WorkTracker
from twscrape.job.values import Unserializable, Values
from twscrape.job.work import START_LINEAGE, Frontier, Work, make_key
from twscrape.scheduler import Scheduler

logger = logging.getLogger("twscrape.core.scheduler")


class Job:
    """Joins the scheduler, the stores and a frontier, so that a request is done only once its results are safe."""

    def __init__(
        self,
        crawler: Crawler,
        scheduler: Scheduler,
        pipelines: Sequence[object],
        feeds: FeedExporter | None,
        cookies: KeepsCookies | None,
        failed_pages: FailedPagesFile | None,
    ) -> None:
        self.crawler, self.pipelines, self.feeds = crawler, pipelines, feeds
        self.values = Values(crawler.spider, crawler.settings)
        self.cookies = Cookies(cookies, self.values)
        self.works = WorkTracker(self._release)
        self.current_work = self.works.current
        self.suspects = Suspects(crawler, self.works)
        self.failures = Failures(self)
        self._failed_pages = failed_pages
        self.books = Books(self.current_work)
        self.has_failed = self._is_settling = False
        #: The items that each store held when this run began.
        self.stored_before: dict[str, int] = {}
        # Such a scheduler may keep a request that it was handed for later, and not just drop it.
        self._holds_back = overrides(scheduler, Scheduler, "has_pending_requests", "__len__")
        self._start: Work | None = Work(START_LINEAGE)
        self._checkpoints = Checkpoints(self)
        is_shared = ours(crawler.settings)["FRONTIER_URL"]
        # Loaded by name, so that a job on disk does not import Redis.
        frontier = "redis.frontier.SharedFrontier" if is_shared else "journal.frontier.Journal"
        self.frontier: Frontier = load_object(f"twscrape.job.{frontier}")(self)
        self.intake = RequestIntake(self, scheduler)

    @inlineCallbacks
    def open(self) -> Steps[None]:
        """Goes back to the last checkpoint. The pipelines and feeds open after this."""
        try:
            record = yield self.frontier.open(self.suspects.accused())
            stores = ledger_of(self.frontier.totals).stores
            self.stored_before = {name: each.stored + each.spooled for name, each in stores.items()}
            self._checkpoints.restore(record)
            with explaining(self.crawler.settings["JOBDIR"]):
                self.suspects.watch()
        except Exception:
            yield self.frontier.close()
            raise
        self.crawler.this_run.identity = self.frontier.identity
        self.intake.adopt_filter()
        for pipeline in self.pipelines:
            if isinstance(pipeline, KeepsKeys):
                pipeline.keep_keys_in(_ItemKeys(self, type(pipeline).__name__))
        self.crawler.ledger.keep_books(self.books)
        self.crawler.signals.connect(self._checkpoints.begin, signals.engine_started)
        if not ours(self.crawler.settings)["FRONTIER_URL"]:  # Workers have stores of their own.
            self.crawler.signals.connect(self._name_abandoned_stores, signals.engine_started)

    def settle(self) -> Deferred[None] | None:
        self._is_settling = True
        return self._checkpoints.end()

    def whole_ledger(self) -> Deferred[Ledger]:
        """As of the last checkpoint of every worker."""
        return as_deferred(self.frontier.latest_totals()).addCallback(ledger_of, lambda run: True)

    @inlineCallbacks
    def close(self, reason: str) -> Steps[None]:
        """Called after the stores have closed. From here on the crawler's ledger is the whole job's."""
        try:
            is_final = yield self._checkpoints.commit_ending(reason)
            if is_final and self._failed_pages is not None:
                yield from self.failures.write_to(self._failed_pages)
        finally:
            self.crawler.ledger.keep_books(None)
            yield self.frontier.close()
        if is_final:
            self.crawler.ledger.restate(ledger_of(self.frontier.totals, self.frontier.is_live))

    def fail(self, problem: str) -> None:
        """Stops the crawl. The last checkpoint stands, and nothing is added to it."""
        if not self.has_failed:
            self.has_failed = self.works.is_frozen = True
            self._stop(problem)

    def __len__(self) -> int:
        return len(self.frontier) + len(self.intake.fresh) + self.suspects.is_waiting

    def has_pending(self) -> bool:
        return bool(self.intake.fresh) or self.suspects.is_waiting or self.frontier.has_pending()

    def enqueue(self, request: Request) -> bool:
        source = current_request.get()
        try:
            return self.intake.enqueue(request, self._start if source is START else self.works.running.get(source))
        except sqlite3.Error as error:
            self.fail(f"Cannot write a temporary file: {error}")
            return False

    def next_request(self, has_room: Callable[[str], bool]) -> Request | None:
        if self.intake.fresh:
            self.intake.flush()
        if self.suspects.isolated is None:
            if self.intake.in_memory and (request := self.intake.next_in_memory(has_room)):
                return request
            work = self.frontier.pop(has_room)
            if work is None or work.strikes != SUSPECT:
                return None if work is None else self._offer(work)
            self.suspects.isolate(work)
        work = self.suspects.take_turn()
        return None if work is None else self._offer(work)

    def begin(self, request: Request) -> bool:
        """The engine has the request. False if it must not run, because it kills the process."""
        work = self.works.begin(request)
        if work is not None and work.strikes == GUILTY:
            message = "Setting %s aside as failed: the process has died twice while handling it"
            logger.error(message, request, extra={"spider": self.crawler.spider})
            return False
        self.suspects.note(request)
        return True

    def end(self, request: Request) -> Share:
        """Where to count how the request ended."""
        work = self.works.running.get(request)
        if work is None or work.is_counted:  # A subclass of the scheduler handed out one of its own.
            work = work or self.books.loose
            work.share.schedule_request()
        work.is_counted = True
        return work.share

    def supersede(self, request: Request) -> None:
        """The request's redirect or retry is about to be enqueued."""
        self.intake.flush()
        if work := self.works.running.get(request):
            work.is_superseded = True

    def acknowledge(self, source: object) -> None:
        if self.intake.fresh:
            self.intake.flush()
        self.works.acknowledge(source)

    @property
    def has_read_start(self) -> bool:
        return self._start is None

    def expect_no_new_start_requests(self) -> None:
        self.intake.exhausted_start = self._start

    def acknowledge_start(self) -> None:
        if self._start is not None:
            self._start.close()
        self._start = None

    def run_start_item(self, item: object, process: Callable[[], Deferred[None]]) -> Deferred[None]:
        """Each item of ``start()`` is a work of its own, which is skipped if it has been done."""
        assert self._start is not None
        work = Work(self._start.child_key(self._describe(item)))

        def run(is_new: bool) -> Deferred[None] | None:
            if not is_new or self._is_settling:
                return None
            return self.works.run(work, process).addCallback(lambda _: self.acknowledge(work))

        return as_deferred(self.frontier.claim(work.lineage, work, insist=True)).addCallback(run)

    def take_acknowledged(self) -> list[Work]:
        self.intake.flush()
        if not self._holds_back:
            self.works.acknowledge_offered()
        return self.works.take_acknowledged()

    def hurry_if_idle(self) -> None:
        """Other workers may be waiting for nothing but this one's acknowledgements."""
        works = self.works
        if (works.acknowledged or works.offered) and not works.running and not len(self) and not self._holds_back:
            self._checkpoints.hurry()

    def _release(self, work: Work) -> None:
        self.suspects.release(work)
        self.frontier.release(work)

    def _name_abandoned_stores(self) -> None:
        ledger = self.crawler.ledger
        for name, count in self.stored_before.items():
            if count and name not in ledger.stores:
                note = f"Only earlier runs wrote here. Their {count:,} items are not sent again to this run's stores."
                logger.warning("%s: %s", name, note, extra={"spider": self.crawler.spider})
                ledger.store(name).note(note)

    def _offer(self, work: Work) -> Request | None:
        assert work.entry is not None
        try:
            request = decode_request(work.entry.text, self.values)
        except Exception as error:
            address = work.entry.text.partition(",{")[0]
            self._stop(f"Cannot read the stored request {address:.200}]: {error}. It stays in the job")
            return None
        self.works.offered[request] = work
        self.crawler.stats.inc_value("scheduler/dequeued/disk")
        return request

    def _stop(self, problem: str) -> None:
        message = hide_password(problem)
        logger.error("%s", message, extra={"spider": self.crawler.spider})
        self.crawler.ledger.fail(message)
        self.crawler.engine.close_spider(reason="job_error")

    def _describe(self, item: object) -> str:
        try:
            return self.values.dumps(item)
        except Unserializable:
            return repr(item)


class _ItemKeys:
    """Where a ``DedupPipeline`` keeps its keys in a job."""

    def __init__(self, job: Job, pipeline: str) -> None:
        self._job = job
        self._pipeline = pipeline

    def add(self, digest: bytes) -> bool | Deferred[bool]:
        job, key = self._job, make_key(self._pipeline, digest)
        work = job.current_work() or job.books.loose
        work.item_keys.append(key)
        page = job.crawler.pages.in_hand.get(current_request.get())
        if page is not None and page.rerun is not None and key in (claimed := page.rerun.get("claimed", [])):
            claimed.remove(key)  # For an item that a later pipeline then lost.
            return True
        return job.frontier.claim(key, work)
