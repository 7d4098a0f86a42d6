"""A spider as the web page sees it: the crawl that is running, and those that have ended."""

from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from twscrape import signals
from twscrape.base.ledger import Ledger
from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.engine import Crawler, CrawlResult
from twscrape.extensions.progress.extension import meter_of
from twscrape.extensions.progress.snapshot import Meter, Snapshot
from twscrape.quality.history import PastRun

#: A count for each ``("pages", "failed")``, ``("items", "scraped")`` and so on.
Counts = Counter[tuple[str, str]]

_REMEMBERED_RUNS = 20
_FRESH_SECONDS = 0.5


class Refused(Exception):
    """A control cannot be used just now. The message says why."""


class Live(Protocol):
    """A crawl that is running."""

    started: float

    @property
    def state(self) -> str:
        """One of running, paused, stalled and stopping."""

    def snapshot(self) -> Snapshot | None:
        """None until there are figures."""

    def counts(self) -> Counts: ...

    def controls(self) -> dict[str, Callable[[], object]]: ...


class Watched:
    """By itself this serves a command's one crawl. A service's spiders add their schedule."""

    schedule: str | None = None
    next_run: float | None = None

    def __init__(self, name: str, settings: Settings, strict: bool) -> None:
        self.name = name
        self.strict = strict
        #: Those of the latest crawl, which say where its history and failed pages are.
        self.settings = settings
        #: Stands for the spider with its arguments.
        self.crawl = self.arguments = ""
        self.live: Live | None = None
        #: The newest first. They include those that could not start, which no history has.
        self.recent: deque[PastRun] = deque(maxlen=_REMEMBERED_RUNS)
        self.outcomes = Counter[str]()
        self.counts = Counts()
        self.last_success: float | None = None

    @property
    def state(self) -> str:
        return self.live.state if self.live else "idle"

    @property
    def failed_pages_file(self) -> Path | None:
        return Path(path) if (path := ours(self.settings)["FAILED_PAGES"]) else None

    def controls(self) -> dict[str, Callable[[], object]]:
        """Those that make sense now. One may still raise ``Refused``."""
        return self.live.controls() if self.live else {}

    def problems(self, run: PastRun) -> list[str]:
        """Why a run failed, in a sentence each. There are none if it did not."""
        result, ledger = CrawlResult(run.reason or "", {}, run.ledger), run.ledger
        # A page that is tried again may well have no item left to give.
        is_strict = self.strict and run.ended is not None and (run.outcome != "retry" or _has_errors(ledger))
        found = [f"Missed: {sentence}" for sentence in ledger.missed] + ledger.failures
        found += [f"{name}: {store}" for name, store in ledger.stores.items() if not store.is_whole]
        found += ["Every page failed"] * ledger.requests.have_all_failed
        if is_strict and result.exit_status(strict=True) > result.exit_status():
            found.append(f"--strict, and there were {result.strict_complaint()}")
        return found

    def outcome(self, run: PastRun) -> str:
        """As in the history, but also judged by ``strict``."""
        if run.is_accepted:
            return "accepted"
        return "failed" if run.outcome != "missed" and self.problems(run) else run.outcome


class LiveCrawl:
    """A crawl in this process."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.started = crawler.reactor.seconds()
        self.is_paused = False
        self._meter: Meter | None = None
        self._snapshot: Snapshot | None = None
        self._fresh_until = 0.0
        self._final_counts: Counts | None = None
        crawler.signals.connect(self._on_start, signals.engine_started)
        crawler.signals.connect(self._on_close, signals.spider_closed)

    @property
    def state(self) -> str:
        engine = self.crawler.engine
        if engine and engine.close_reason not in (None, "finished"):
            return "stopping"
        return "paused" if self.is_paused else "running"

    def snapshot(self) -> Snapshot | None:
        now = self.crawler.reactor.seconds()
        # Once it has closed, a job can no longer be asked for its length.
        if self._meter and self._final_counts is None and now >= self._fresh_until:
            self._snapshot, self._fresh_until = self._meter.read(), now + _FRESH_SECONDS
        return self._snapshot

    def counts(self) -> Counts:
        return counts_in(self.crawler.ledger) if self._final_counts is None else self._final_counts

    def controls(self) -> dict[str, Callable[[], object]]:
        if self.state == "stopping" or not self.crawler.engine:
            return {}
        return (
            {"resume": self.resume, "stop": self.stop} if self.is_paused else {"pause": self.pause, "stop": self.stop}
        )

    def pause(self) -> None:
        self.is_paused = True
        self.crawler.engine.pause()

    def resume(self) -> None:
        self.is_paused = False
        self.crawler.engine.unpause()

    def stop(self) -> None:
        """Nobody may be there to insist, so a step of closing that hangs is given up."""
        if (seconds := ours(self.crawler.settings).getfloat("SHUTDOWN_TIMEOUT")) > 0:
            self.crawler.waits.limit_steps(seconds, self.crawler.reactor)
        self.crawler.stop()

    def _on_start(self) -> None:
        self._meter = meter_of(self.crawler)

    def _on_close(self) -> None:
        """After this a job's ledger also has its earlier runs."""
        self._final_counts = counts_in(self.crawler.ledger)


def counts_in(ledger: Ledger) -> Counts:
    pages = {("pages", end): getattr(ledger.requests, end) for end in ("answered", "gone", "failed", "skipped")}
    return Counts(pages | {("items", end): getattr(ledger, end) for end in ("scraped", "dropped", "errored")})


def _has_errors(ledger: Ledger) -> bool:
    errors = ledger.errored, ledger.spider_errors, ledger.receiver_errors, ledger.requests.unhandled
    return any(errors) or bool(ledger.skipped_records)
