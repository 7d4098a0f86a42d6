"""Keeps a job in Redis, which leases each request to one worker until that worker confirms it or falls silent."""

import json
import logging
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from twisted.internet.defer import Deferred

from twscrape import signals
from twscrape.base.protocols import hosts_of
from twscrape.http import Request
from twscrape.job.job import Job
from twscrape.job.redis.outbox import Operation, Outbox
from twscrape.job.redis.script import Message, RedisFault, Words
from twscrape.job.redis.session import RedisSession
from twscrape.job.work import Entry, FailedPage, Lease, Work

logger = logging.getLogger("twscrape.core.scheduler")

_TAKEN, _NEW, _CLAIMED_ELSEWHERE = range(3)
_PLACE_SIZE, _KEY_TEXT_SIZE = 16, 22
_MAX_CACHED_KEYS = 100_000
_MAX_REPEATABLE = 20_000
_UNLIMITED = 1000
_SKIP = ["skip"]


class SharedFrontier:
    """The frontier of a job that several workers share."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._crawler = crawler = job.crawler
        self._session = RedisSession(crawler, job.books.run)
        self._outbox = Outbox(self._session, crawler.reactor, self)
        self._concurrency = crawler.settings.getint("CONCURRENT_REQUESTS") or _UNLIMITED
        self._limits = getattr(crawler.engine.downloader, "slot_limits", lambda host: (_UNLIMITED, 0))
        self._hosts = hosts_of(crawler.engine)
        self._lease = Lease()
        self._leased: deque[Work] = deque()
        # Works that count against their host's concurrency, and whether its delay waits for them to be sent.
        self._downloading: dict[Work, bool] = {}
        self._claims: dict[Work, list[bytes]] = {}
        self._contested: list[Operation] = []
        self._cached_keys: set[bytes] = set()
        # Pushes that no lease would bring back if Redis lost them, and the last exchange of those left out.
        self._repeatable: deque[tuple[int, Operation]] = deque()
        self._repeatable_after = 0
        self._waiting = self._unanswered = 0
        self._is_unfinished = self._was_unfinished = True
        self._is_sharing_cookies = False
        self._reason = ""
        self._has_committed = False
        self.totals = self._session.totals

    def open(self, accused: dict[bytes, int]) -> Deferred[dict[str, str]]:
        self._crawler.signals.connect(self._on_sent, signals.request_reached_downloader)
        self._crawler.signals.connect(self._on_downloaded, signals.request_left_downloader)
        self._crawler.signals.connect(self._outbox.start, signals.spider_opened)
        if self._hosts is not None:
            self._hosts.on_first_answer = self._share_answer
        files = self._job.feeds.unshareable_files() if self._job.feeds else ()
        return self._session.join(files, {_text(lineage): strikes for lineage, strikes in accused.items()})

    def __len__(self) -> int:
        return self._waiting + self._unanswered + len(self._leased)

    def has_pending(self) -> bool:
        self._job.hurry_if_idle()
        return self._is_unfinished or len(self) > 0

    def is_live(self, run: str) -> bool:
        return run in self._session.live_runs

    def has_seen(self, key: bytes) -> bool:
        return key in self._cached_keys

    def push(self, request: Request, entry: Entry, keys: list[bytes], replaces: Work | None) -> None:
        if replaces is not None and replaces.is_abandoned():
            return
        if self._job.cookies.touched:
            self._share_cookies()
        if len(self._cached_keys) > _MAX_CACHED_KEYS:
            self._cached_keys.clear()
        self._cached_keys.update(keys)
        stored = [str(entry.rank), entry.place, _text(entry.lineage) + entry.text, _texts(keys)]
        words = ["push", entry.host, *self._limits(entry.host), *stored, replaces is not None and _place(replaces)]
        operation = Operation(lambda: _SKIP if replaces and replaces.is_abandoned() else words)
        self._unanswered += 1
        self._outbox.add(operation._replace(on_result=partial(self._on_pushed, request, operation)))

    def pop(self, has_room: Callable[[str], bool]) -> Work | None:
        return self._leased.popleft() if self._leased else None

    def claim(self, key: bytes, work: Work, insist: bool = False) -> Deferred[bool]:
        is_new: Deferred[bool] = Deferred()

        def on_result(result: int | None) -> None:
            if result == _CLAIMED_ELSEWHERE and insist:
                self._contested.append(operation)
                return
            self._unanswered -= 1
            self._was_unfinished = True
            if result == _NEW:
                self._claims.setdefault(work, []).append(key)
            is_new.callback(result in (_NEW, None) or work.is_abandoned())

        operation = Operation(lambda: _SKIP if work.is_abandoned() else ["claim", _text(key)], on_result)
        self._unanswered += 1
        self._outbox.add(operation)
        return is_new

    def release(self, work: Work) -> None:
        if self._downloading.pop(work, None) is not None and work.entry is not None:
            self._tell(work, "free", *self._limits(work.entry.host))

    def commit(self, works: list[Work], record: dict[str, str]) -> Deferred[None]:
        self._reason, self._has_committed = record.pop("reason", self._reason), True
        self._share_cookies()
        # Once a checkpoint is often enough to ask again for what other workers have claimed.
        while self._contested and self._crawler.engine.running:
            self._outbox.add(self._contested.pop())
        claims = {work: self._claims.pop(work, ()) for work in works}
        committed: Deferred[None] = Deferred()
        self._outbox.add(Operation(partial(self._commit_words, claims, record), lambda _: committed.callback(None)))
        return committed

    @property
    def identity(self) -> str:
        return self._session.crawl_id

    def latest_totals(self) -> Deferred[dict[str, int]]:
        scanned = self._session.scan("HSCAN", "ledger")
        return scanned.addCallback(lambda found: dict(zip(found[::2], map(int, found[1::2]), strict=True)))

    def failed_pages(self) -> Deferred[list[str]]:
        scanned = self._session.scan("HSCAN", "failed")
        # A scan may give a field twice.
        return scanned.addCallback(lambda found: [json.loads(each)["record"] for each in dict.fromkeys(found[1::2])])

    def seen_keys(self) -> Deferred[list[bytes]]:
        return self._session.scan("SSCAN", "seen").addCallback(lambda found: list(map(_key, found)))

    def close(self) -> Deferred[None]:
        self._outbox.stop()
        # Nothing is written to a feed before the first checkpoint.
        was_stopped = self._crawler.engine.close_reason == "shutdown" and not self._crawler.ledger.failures
        must_answer = bool(self._reason) and not self._job.has_failed
        return self._session.leave(self._reason, must_answer, was_stopped and not self._has_committed)

    def wanted(self) -> int:
        engine = self._crawler.engine
        is_taking = engine.running and not engine.paused and not engine.scraper.needs_backout()
        # Those that wait for a paused host keep its share of the leases, so that no more of its queue is taken.
        busy = max(len(self._downloading) - (self._hosts.held if self._hosts else 0), len(self._leased))
        return max(self._concurrency - busy, 0) if is_taking else 0

    def take_answer(self, answer: Message) -> None:
        if "cookies" in answer:
            self._share_cookies()
            self._job.cookies.adopt(answer["cookies"].items())
        self._waiting = answer["waiting"]
        self._is_unfinished = bool(answer["waiting"] or answer["leased"])
        if self._hosts is not None:
            for url in answer["answered"]:
                self._hosts.trust(url)
        for host, member, is_delayed, strikes in answer["leases"]:
            place, rest = int(member[:_PLACE_SIZE]), member[_PLACE_SIZE:]
            lineage = _key(rest[:_KEY_TEXT_SIZE])
            work = Work(lineage, Entry(host, 0, place, lineage, rest[_KEY_TEXT_SIZE:]))
            work.lease, work.strikes = self._lease, strikes
            self._leased.append(work)
            self._downloading[work] = is_delayed

    def after_exchange(self) -> None:
        # Not while it is idle and being kept open, or spider_idle would be sent for every poll.
        if self._is_unfinished or self._was_unfinished or len(self):
            self._crawler.engine.wake()
        self._was_unfinished = self._is_unfinished or len(self) > 0

    def lose_leases(self, last_known: int | None) -> list[Operation]:
        """Redis took this worker for dead, or lost its exchanges after ``last_known``. Returns what to send again."""
        if last_known is not None and last_known < self._repeatable_after:
            raise RedisFault("Redis came back with old data, and has lost start requests: run the same command again")
        if self._crawler.engine.close_reason == "finished":
            raise RedisFault("Redis lost this worker's last writes as the crawl closed: run the same command again")
        logger.warning(
            "Redis %s. The requests that this worker had in hand run again, so its feeds may repeat a few items",
            "took this worker for dead" if last_known is None else "has lost its latest writes",
        )
        self._lease.is_lost, self._lease = True, Lease()
        self._claims = {work: keys for work, keys in self._claims.items() if not work.is_abandoned()}
        repeated = [operation for _, operation in self._repeatable]
        for held in (self._leased, self._downloading, self._cached_keys, self._repeatable):
            held.clear()
        self._repeatable_after, self._is_unfinished = 0, True
        return repeated

    def fail(self, problem: str) -> None:
        self._leased.clear()
        self._job.fail(problem)

    def _share_answer(self, host: str, url: str) -> None:
        """A worker that joins during an outage would otherwise take the host for one that never answered."""
        self._outbox.add(Operation(lambda: ["answered", str(host), url]))

    def _share_cookies(self) -> None:
        """Once an exchange, ahead of the requests that may need them."""
        if self._job.cookies.touched and not self._is_sharing_cookies:
            self._is_sharing_cookies = True
            self._outbox.add(Operation(partial(self._cookie_words, {})))

    def _cookie_words(self, changes: dict[str, str]) -> Words:
        self._is_sharing_cookies = False
        changes |= self._job.cookies.take_changes()
        return ["cookies", changes] if changes else _SKIP

    def _on_pushed(self, request: Request, operation: Operation, result: int | None) -> None:
        self._unanswered -= 1
        self._was_unfinished = True
        if result == _TAKEN and operation.words() is not _SKIP:
            self._job.intake.note_duplicate(request)
        elif result == _NEW and request.meta.get("is_start_request"):
            self._repeatable.append((self._session.number, operation))
            if len(self._repeatable) > _MAX_REPEATABLE:
                self._repeatable_after = self._repeatable.popleft()[0]

    def _on_sent(self, request: Request) -> None:
        work = self._job.works.running.get(request)
        if work is not None and self._downloading.get(work):
            self._tell(work, "sent")

    def _on_downloaded(self, request: Request) -> None:
        if work := self._job.works.running.get(request):
            self.release(work)

    def _tell(self, work: Work, event: str, *details: object) -> None:
        assert work.entry is not None
        words = [event, work.entry.host, _place(work), *details]
        self._outbox.add(Operation(lambda: _SKIP if work.is_abandoned() else words))

    def _commit_words(self, claims: Mapping[Work, Iterable[bytes]], record: dict[str, str]) -> Words:
        works = [work for work in claims if not work.is_abandoned()]
        places = [_place(work) for work in works if work.entry is not None]
        keys = _texts(key for work in works for key in claims[work])
        failures = [self._describe(failure) for work in works for failure in work.failures]
        record = record if self._session.keeps_record else {}
        return ["commit", places, keys, self._job.books.totals_of(works), record, failures]

    def _describe(self, failure: FailedPage) -> str:
        page: dict[str, object] = {"record": failure.record, "undo": failure.undo, "is_fatal": failure.is_fatal}
        if entry := failure.entry:
            limit, delay = self._limits(entry.host)
            page |= {"host": entry.host, "limit": limit, "delay": delay, "place": str(entry.place)}
            page |= {"lineage": _text(entry.lineage), "text": entry.text}
        return json.dumps(page)


def _place(work: Work) -> str:
    assert work.entry is not None
    return str(work.entry.place)


def _text(key: bytes) -> str:
    return b64encode(key)[:_KEY_TEXT_SIZE].decode()


def _key(text: str) -> bytes:
    return b64decode(text + "==")


def _texts(keys: Iterable[bytes]) -> list[str]:
    return list(map(_text, keys))
