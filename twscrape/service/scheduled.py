"""One spider of a service: when it is due, the crawl that it has running, and how each ended."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.python.failure import Failure

from twscrape.base.failures import failure_to_exc_info
from twscrape.base.ledger import Ledger
from twscrape.base.logformatter import log_level
from twscrape.base.protocols import Reactor
from twscrape.base.run import Run
from twscrape.base.shared_settings import ours
from twscrape.engine import Crawler, CrawlResult
from twscrape.engine.places import name_places
from twscrape.engine.retrying import prepare_retry
from twscrape.exceptions import ConfigurationError
from twscrape.feeds import FeedExporter
from twscrape.job.failed_pages import records_of_crawl
from twscrape.quality.history import MAX_RUNS, PastRun
from twscrape.quality.judge import history_of, outcome_of
from twscrape.service.labels import Label, LabelledReactor
from twscrape.service.plans import Plan
from twscrape.service.timing import Once, in_words
from twscrape.service.watched import LiveCrawl, Refused, Watched

logger = logging.getLogger("twscrape.service")


def indented(lines: list[str]) -> str:
    """The log indents an error's lines only if they are at the margin, which would put a sum's parts left of it."""
    return "\n".join(f"    {line}" for line in lines)


class ServiceCrawl(LiveCrawl):
    """A crawl that nobody sits beside, so the service looks at it now and then."""

    def __init__(self, crawler: Crawler, timeout: float | None) -> None:
        super().__init__(crawler)
        self._timeout = timeout
        self._stall_seconds = crawler.settings.getfloat("SERVICE_STALL_SECONDS")
        self._looked = self.started
        self._progress: object = None
        self._has_timed_out = False
        # Neither runs on during a pause.
        self._seconds_running = self._seconds_still = 0.0

    @property
    def state(self) -> str:
        return "stalled" if self.is_stalled and super().state == "running" else super().state

    @property
    def is_stalled(self) -> bool:
        return 0 < self._stall_seconds <= self._seconds_still

    @property
    def _is_overdue(self) -> bool:
        since_look = 0 if self.is_paused else self.crawler.reactor.seconds() - self._looked
        return self._timeout is not None and self._seconds_running + since_look >= self._timeout

    @property
    def has_blocked_past_timeout(self) -> bool:
        """Once it has been stopped, its stores may need a while to close."""
        patience = ours(self.crawler.settings).getfloat("SHUTDOWN_TIMEOUT") if self._has_timed_out else 0
        return self._is_overdue and self.crawler.reactor.seconds() - self._looked >= patience

    @property
    def is_frozen(self) -> bool:
        """Whether the reactor has been blocked for as long as makes a stall."""
        return 0 < self._stall_seconds <= self.crawler.reactor.seconds() - self._looked

    def look(self) -> None:
        if self._is_overdue and not self._has_timed_out:
            self._time_out()
        earlier, self._looked = self._looked, self.crawler.reactor.seconds()
        elapsed = 0 if self.is_paused else self._looked - earlier
        progress, was_stalled = self.counts(), self.is_stalled
        self._seconds_running += elapsed
        self._seconds_still = self._seconds_still + elapsed if progress == self._progress else 0
        self._progress = progress
        if self.is_stalled and not was_stalled:
            logger.warning("Stalled: no page or item for %s (SERVICE_STALL_SECONDS)", in_words(self._stall_seconds))

    def _time_out(self) -> None:
        self._has_timed_out = True
        self.crawler.ledger.fail(problem := f"Still running after its timeout of {in_words(self._timeout or 0)}")
        logger.error("%s, so it is stopped", problem)
        self.stop()


class ScheduledSpider(Watched):
    """Owns one spider's place in the service: when it runs next, and its running crawl."""

    live: ServiceCrawl | None

    def __init__(self, plan: Plan, feed_files: dict[str, set[Path]], on_change: Callable[[], None]) -> None:
        settings = plan.final_settings.copy()
        name_places(settings, plan.name)
        super().__init__(plan.name, settings, plan.strict)
        self.plan = plan
        self.schedule = str(plan.timing)
        # A spider's custom_settings have no say in the service's log.
        self.label = Label(plan.name, log_level(plan.settings))
        self.result: CrawlResult | None = None
        self.is_paused = False
        #: Shared by the service's spiders: the files that each needs to itself.
        self._feed_files = feed_files
        self._on_change = on_change
        self._request: str | None = None
        plan.name_run(run := Run(), plan.spider)
        self.crawl, self.arguments = run.crawl, run.shown_arguments

    def begin(self, reactor: Reactor) -> None:
        self._reactor = reactor
        self.next_run = self.plan.timing.first(reactor.seconds())
        # Its first crawl reports a history that cannot be read.
        with suppress(ConfigurationError):
            history = history_of(self.settings)
            runs = history.runs_of(self.crawl, MAX_RUNS) if history and history.path.exists() else []
            if not self.recent:
                self.recent += [run for run in runs if run.ended is not None][:1]
            self.last_success = next((run.ended for run in runs if self.outcome(run) in ("good", "accepted")), None)

    @property
    def state(self) -> str:
        if self.live:
            return self.live.state
        if self.due is not None and self.due <= self._reactor.seconds():
            return "queued"
        return "paused" if self.is_paused else "idle"

    @property
    def is_asked_for(self) -> bool:
        return self._request is not None

    @property
    def due(self) -> float | None:
        """When it wants to start. What a person asked for goes first."""
        return None if self.live else 0 if self._request else None if self.is_paused else self.next_run

    def controls(self) -> dict[str, Callable[[], object]]:
        found: dict[str, Callable[[], object]] = {"resume": self._resume} if self.is_paused else {}
        # A run that was asked for goes ahead although the spider is paused.
        if not self.is_paused or self.state in ("running", "stalled"):
            found["pause"] = self._pause
        if self.state == "queued" or (self.live and self.state != "stopping"):
            found["stop"] = self._stop
        if not (self.live or self._request):
            found |= {kind: partial(self._ask_for, kind) for kind in ("run", "retry")}
        return {name: partial(self.label.run, self._use, name, control) for name, control in found.items()}

    def start(self) -> Deferred[None]:
        """Fires when the crawl has ended and is recorded, whatever became of it."""
        kind, self._request = self._request, None
        now = self._reactor.seconds()
        if kind != "retry":
            self.next_run = self.plan.timing.after(now)
        crawled = self.label.run(maybeDeferred, self._crawl, kind)
        return cast(Deferred[None], crawled.addBoth(partial(self.label.run, self._record), now))

    def _crawl(self, kind: str | None) -> Deferred[None]:
        crawler = self.plan.make_crawler(cast(Reactor, LabelledReactor(self._reactor, self.label)))
        self.live = ServiceCrawl(crawler, self.plan.timeout)
        crawler.settings.set("JOBDIR_RENEW", kind == "run" or not isinstance(self.plan.timing, Once), "command")
        crawler.make_spider(**self.plan.arguments)
        self.plan.name_run(crawler.this_run, crawler.spider.name)
        self.settings, self.crawl = crawler.settings, crawler.this_run.crawl
        if kind == "retry" and (path := self.failed_pages_file):
            if not (records := list(records_of_crawl(path, self.crawl))):
                raise ConfigurationError(f"{path} no longer has its failed pages")
            prepare_retry(crawler, path, records)
        crawler.build_extensions()
        self._claim_feeds(crawler)
        return crawler.crawl()

    def _claim_feeds(self, crawler: Crawler) -> None:
        """A job cuts its feeds back as it resumes, and ``-O`` replaces them. Either would lose another's items."""
        feeds = crawler.get_extension(FeedExporter)
        if feeds and (crawler.settings["JOBDIR"] or any(options.get("overwrite") for options in feeds.feeds.values())):
            own = feeds.unshareable_files()
            for name, files in self._feed_files.items():
                if name != self.name and (shared := own & files):
                    advice = "give each spider its own, as with %(name)s in the feed's name"
                    raise ConfigurationError(f"{name} also writes the feed {shared.pop()}: {advice}")
            self._feed_files[self.name] = own

    def _record(self, failure: Failure | None, started: float) -> None:
        live, self.live = self.live, None
        self.result = result = (live and live.crawler.result) or CrawlResult("shutdown", {}, Ledger())
        if failure is not None:
            exc_info = None if failure.check(ConfigurationError) else failure_to_exc_info(failure)
            logger.error("The crawl could not start: %s", failure.getErrorMessage(), exc_info=exc_info)
            if not result.ledger.failures:
                result.ledger.fail(f"Could not start: {failure.getErrorMessage()}")
        this_run, now = live.crawler.this_run if live else Run(), self._reactor.seconds()
        outcome = outcome_of(result.reason, result.ledger, this_run.scope)
        names = this_run.identity, self.crawl, self.plan.spider, self.arguments
        self.recent.appendleft(run := PastRun(0, *names, started, now, result.reason, outcome, False, result.ledger))
        self.outcomes[self.outcome(run)] += 1
        self.counts.update(live.counts() if live else ())
        if self.outcome(run) == "good":
            self.last_success = now
        self._log_ending(run)

    def _log_ending(self, run: PastRun) -> None:
        problems, lines = self.problems(run), run.ledger.lines()
        lines += [f"Failed: {problem}" for problem in problems if not any(problem in line for line in lines)]
        level = logging.ERROR if problems else logging.INFO
        logger.log(level, "%s ended (%s)\n%s", self.name, run.reason, indented(lines))

    def _use(self, name: str, control: Callable[[], object]) -> None:
        control()
        logger.info("Asked over the web to %s", name)
        self._on_change()

    def _ask_for(self, kind: str) -> None:
        if kind == "retry":
            self._check_retry()
        self._request = kind

    def _check_retry(self) -> None:
        """A retry with nothing to fetch would succeed, and so hide the run that failed."""
        if (path := self.failed_pages_file) is None:
            raise Refused("FAILED_PAGES is not set")
        if not any("request" in record for record in records_of_crawl(path, self.crawl)):
            has_others = any(records_of_crawl(path, self.crawl))
            raise Refused("Only a new run can fetch its failed pages" if has_others else "It has no failed pages")

    def _pause(self) -> None:
        self.is_paused, self._request = True, None
        if self.live:
            self.live.look()
            self.live.pause()

    def _resume(self) -> None:
        self.is_paused = False
        if self.live:
            self.live.look()
            self.live.resume()

    def _stop(self) -> None:
        """A run that is overdue would otherwise start at once."""
        self._request, now = None, self._reactor.seconds()
        if self.next_run is not None and self.next_run <= now:
            self.next_run = self.plan.timing.after(now)
        if self.live:
            self.live.stop()
