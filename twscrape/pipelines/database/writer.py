"""Gathers rows into batches on the reactor thread, and has one other thread load them in order.

Whoever waits here waits for batches that the thread already has. A part-filled batch is never
what anyone waits for, so no limit on concurrent items can deadlock it.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import cast

from twisted.internet.defer import Deferred, succeed
from twisted.internet.interfaces import IDelayedCall
from twisted.python.failure import Failure

from twscrape.base.account import Share, StoreLedger
from twscrape.base.protocols import Reactor
from twscrape.base.timers import cancel_timer
from twscrape.base.values import Row
from twscrape.pipelines.database.errors import DatabaseError
from twscrape.pipelines.database.loader import Loader, LoadReport

MAX_BATCHES_BEHIND = 4
_LAST_CHANCE_SECONDS = 3


class BatchWriter:
    """Owns the loading thread, and every row from its offer until the ledger has its fate."""

    def __init__(
        self,
        loader: Loader,
        ledger: StoreLedger,
        reactor: Reactor,
        *,
        batch_size: int,
        flush_interval: float,
        on_failure: Callable[[str], None],
    ) -> None:
        self._loader = loader
        self._ledger = ledger
        self._clock = reactor
        self._reactor = _real(reactor)
        self._batch_size = batch_size
        self._flush_interval = flush_interval
        self._on_failure = on_failure
        self._rows: list[Row] = []
        self._shares: list[Share] = []
        self._timer: IDelayedCall | None = None
        self._backlog = 0
        self._committing = 0
        self._max_backlog = MAX_BATCHES_BEHIND * batch_size
        self._is_open = False
        self._refusal: Failure | None = None
        self._has_failed = False
        self._unkept = 0
        self._waiting_for_room: deque[Deferred[None]] = deque()
        # Each job has one entry in _unsettled, and later one in _reports, in the same order.
        self._jobs: SimpleQueue[Callable[[], LoadReport | None] | None] = SimpleQueue()
        self._unsettled: deque[tuple[Sequence[Row], Sequence[Share], Deferred[None]]] = deque()
        self._reports: deque[LoadReport | Failure | None] = deque()
        self._thread = threading.Thread(target=self._work, name="twscrape database", daemon=True)

    def open(self) -> Deferred[None]:
        """Fires once the database has answered. A second call waits for the same answer."""
        if self._thread.ident is None:
            self._is_open = True
            self._trigger = self._reactor.addSystemEventTrigger("after", "shutdown", self._rescue)
            self._thread.start()
            self._submit(self._loader.open).addErrback(self._give_up_opening)
        return self._after_all().addCallback(lambda _: self._refusal)

    def _give_up_opening(self, failure: Failure) -> Deferred[None]:
        self._refusal = failure
        return self.close()

    def offer(self, row: Row, share: Share | None = None) -> Deferred[None] | None:
        """Take a row. Returns a Deferred, for the caller to wait on, only if writing is behind."""
        if not self._is_open:
            raise RuntimeError("The database pipeline is not open")
        rows = self._rows
        rows.append(row)
        self._ledger.offer(1, share)
        if share is not None:
            self._shares.append(share)
        if len(rows) >= self._batch_size:
            self._flush()
        elif self._timer is None:
            self._timer = self._clock.callLater(self._flush_interval, self._flush)
        if self._backlog - self._committing < self._max_backlog:
            return None
        self._waiting_for_room.append(Deferred())
        return self._waiting_for_room[-1]

    def queue(self, job: Callable[[Loader], LoadReport]) -> None:
        """Has the thread do something in its turn. A checkpoint waits for it."""
        if self._is_open:
            self._submit(partial(job, self._loader))

    def checkpoint(self) -> Deferred[None]:
        """Fires when every row offered so far is committed or on disk; fails if one is neither."""
        self._flush()
        return self._after_all().addCallback(lambda _: self._check_nothing_lost())

    def close(self, last_job: Callable[[Loader], LoadReport] | None = None) -> Deferred[None]:
        """Fires when the last row is accounted for and the connection is closed."""
        if self._is_open:
            self._flush()
            self._is_open = False
            if last_job is not None:
                self._submit(partial(last_job, self._loader))
            self._submit(self._loader.close).addBoth(self._forget_trigger)
            self._jobs.put(None)
        return self._after_all()

    def _after_all(self) -> Deferred[None]:
        if not self._unsettled:
            return succeed(None)
        settled: Deferred[None] = Deferred()
        self._unsettled[-1][-1].addBoth(settled.callback)
        return settled

    def _check_nothing_lost(self) -> None:
        if self._unkept:
            raise DatabaseError(f"{self._unkept} rows could be neither stored nor saved")

    def _forget_trigger(self, result: object) -> object:
        self._reactor.removeSystemEventTrigger(self._trigger)
        return result

    def _flush(self) -> None:
        cancel_timer(self._timer)
        rows, self._rows, self._timer = self._rows, [], None
        shares, self._shares = self._shares, []
        if rows:
            self._submit(lambda: self._loader.load(rows, self._announce_commit), rows, shares)
            self._backlog += len(rows)

    def _submit(
        self, job: Callable[[], LoadReport | None], rows: Sequence[Row] = (), shares: Sequence[Share] = ()
    ) -> Deferred[None]:
        done: Deferred[None] = Deferred()
        self._unsettled.append((rows, shares, done))
        self._jobs.put(job)
        return done

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                self._reports.append(job())
            except Exception:
                self._reports.append(Failure())
            self._reactor.callFromThread(self._settle)

    def _settle(self) -> None:
        while self._reports and self._unsettled:
            (rows, shares, done), report = self._unsettled.popleft(), self._reports.popleft()
            self._book(rows, shares, report)
            done.callback(report if isinstance(report, Failure) else None)
        self._admit(committing=0)

    def _announce_commit(self) -> None:
        """A commit waits for the disk without the interpreter lock, which is the time to gather the next batch."""
        if self._waiting_for_room:
            self._reactor.callFromThread(partial(self._admit, self._batch_size))

    def _admit(self, committing: int) -> None:
        self._committing = committing
        while self._waiting_for_room and self._backlog - committing < self._max_backlog:
            self._waiting_for_room.popleft().callback(None)

    def _book(self, rows: Sequence[Row], shares: Sequence[Share], report: LoadReport | Failure | None) -> None:
        self._backlog -= len(rows)
        if not isinstance(report, LoadReport):
            self._unkept += len(rows)
            return
        report.book(self._ledger, rows, shares)
        self._unkept += len(report.unkept)
        if report.failure and not self._has_failed:
            self._has_failed = True
            self._on_failure(report.failure)

    def _rescue(self) -> None:
        """The reactor was stopped with the pipeline open, as by a second Ctrl-C."""
        self._flush()
        self._has_failed = True  # There is no crawl left to close.
        self._loader.stop_waiting.set()
        self._jobs.put(None)
        self._thread.join(_LAST_CHANCE_SECONDS)
        while self._unsettled:
            rows, shares, _ = self._unsettled.popleft()
            if self._reports:
                self._book(rows, shares, self._reports.popleft())
            elif rows:
                self._reports = deque(maxlen=0)  # What the thread finishes now belongs to rows already saved.
                self._book(
                    rows, shares, self._loader.save(rows, "the process was stopped before the database answered")
                )


def _real(reactor: Reactor) -> Reactor:
    """A fake clock cannot be woken from a thread."""
    if hasattr(reactor, "callFromThread"):
        return reactor
    from twisted.internet import reactor as installed

    return cast("Reactor", installed)
