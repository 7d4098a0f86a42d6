"""Judges a run as it closes, before the stores do, and then records it."""

import logging
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThreadPool

from twscrape import signals
from twscrape.base.awaiting import as_deferred
from twscrape.base.ledger import Ledger
from twscrape.base.protocols import Crawler
from twscrape.base.run import MISSED_REASON, Verdict
from twscrape.base.settings import BaseSettings
from twscrape.base.shared_settings import ours
from twscrape.exceptions import ConfigurationError
from twscrape.quality.expectations import Expectations, Usual
from twscrape.quality.measuring import FieldCounter

if TYPE_CHECKING:
    from twscrape.quality.history import RunHistory

logger = logging.getLogger("twscrape.quality")

_DEFAULT_HISTORY = "runs.db"
_ITEMS_BETWEEN_LOOKS = 50
_PLANNED_ENDS = ("finished", "closespider_itemcount", "closespider_pagecount")


def history_of(settings: BaseSettings) -> "RunHistory | None":
    """``EXPECT_MAX_FALL`` cannot do without one."""
    if not ours(settings)["RUN_HISTORY"] and settings["EXPECT_MAX_FALL"] in (None, ""):
        return None
    from twscrape.quality.history import RunHistory  # Other crawls need not load SQLite.

    return RunHistory(ours(settings)["RUN_HISTORY"] or _DEFAULT_HISTORY)


def outcome_of(reason: str, ledger: Ledger, scope: str) -> str:
    if ledger.missed:
        return "missed"
    if not ledger.is_whole or ledger.requests.have_all_failed:
        return "failed"
    return "stopped" if reason != "finished" else "good" if scope == "whole" else "retry"


class Judge:
    """Owns a run's expectations and its row in the history."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._run = run = crawler.this_run
        settings = BaseSettings() if run.scope == "probe" else crawler.settings
        self._expectations = Expectations(settings)
        self._history = history_of(settings)
        self._webhook = settings["EXPECT_WEBHOOK"]
        if self._webhook and urlsplit(self._webhook).scheme not in ("http", "https"):
            raise ConfigurationError("EXPECT_WEBHOOK must be an http:// or https:// URL")
        if self._history is not None:
            self._history.check()  # While nothing is open that would have to be closed.
        self._usual: Usual | None = None
        self._started = time.time()
        self._countdown = _ITEMS_BETWEEN_LOOKS
        run.has_expectations = bool(self._expectations)

    def begin(self) -> None:
        """Once the run has its identity."""
        run, spider = self._run, self._crawler.spider.name
        if self._history is not None:
            self._usual = self._history.usual(run.crawl, run.identity)
            self._history.begin(run.identity, run.crawl, spider, run.shown_arguments, self._started)

    def watch(self) -> None:
        if self._history is not None or self._expectations:
            FieldCounter(self._crawler, [*self._expectations.fields, *(self._usual.shares if self._usual else ())])
        for signal in (signals.item_scraped, signals.item_dropped) if self._expectations else ():
            self._crawler.signals.connect(self._stop_if_hopeless, signal)

    def decide(self, reason: str, whole: Ledger, ledger: Ledger) -> None:
        """Gives the verdict on the figures in ``whole``, and notes what was missed in ``ledger``."""
        is_complete = reason == "finished" and self._run.scope == "whole"
        ledger.miss(self._expectations.missed(whole, self._usual, is_complete) or ledger.missed)
        has_errors = whole.errored or whole.spider_errors or whole.skipped_records or ledger.failures
        has_gaps = bool(has_errors) or any(store.rejected or store.saved for store in whole.stores.values())
        is_cut_off = self._run.scope == "whole" and reason not in _PLANNED_ENDS
        falls_short = is_cut_off and any(self._expectations.missed_counts(whole, self._usual))
        self._run.verdict = Verdict(is_complete, bool(ledger.missed), whole.requests.failed, has_gaps, falls_short)

    def judge(self, reason: str, whole: Ledger) -> Deferred[object]:
        self.decide(reason, whole, self._crawler.ledger)
        missed = self._crawler.ledger.missed
        for sentence in missed:
            logger.error("Missed an expectation: %s", sentence, extra={"spider": self._crawler.spider})
        channel = self._crawler.signals.channel(signals.expectations_missed)
        return as_deferred(channel.send_and_wait(self._crawler.spider, list(missed)) if missed else None)

    def record(self, reason: str, ledger: Ledger) -> None:
        if self._history is not None:
            self._history.end(self._run.identity, reason, outcome_of(reason, ledger, self._run.scope), ledger)

    def alert(self, ledger: Ledger) -> None:
        """Blocks."""
        if ledger.missed and self._webhook:
            from twscrape.quality.webhook import post_misses

            post_misses(self._webhook, self._crawler.spider.name, ledger)

    def report(self, reason: str) -> Deferred[None] | None:
        """Records and alerts, unless a supervisor will."""
        ledger, reactor = self._crawler.ledger, self._crawler.reactor
        if self._run.is_supervised:
            return None
        alerted = None
        if ledger.missed and self._webhook:
            alerted = deferToThreadPool(reactor, reactor.getThreadPool(), self.alert, ledger)
        self.record(reason, ledger)
        return alerted

    def _stop_if_hopeless(self) -> None:
        self._countdown -= 1
        if self._countdown or self._crawler.engine.close_reason is not None:
            return
        self._countdown = _ITEMS_BETWEEN_LOOKS
        job = self._crawler.job
        earlier = 0 if job is None else max(job.stored_before.values(), default=0)
        if missed := self._expectations.beyond_recovery(self._crawler.ledger, self._usual, earlier):
            self._crawler.ledger.miss(missed)
            self._crawler.engine.close_spider(reason=MISSED_REASON)
