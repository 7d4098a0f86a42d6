"""Runs the command line again as several workers, restarts those that are killed, and merges what they wrote.

Each worker has a ``JOBDIR`` inside the supervisor's folder, so one that is restarted cuts its feeds back.
"""

import logging
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

from twisted.internet.defer import inlineCallbacks

from twscrape.base.awaiting import Steps
from twscrape.base.settings import ABOVE_ALL
from twscrape.base.shared_settings import our_name, ours
from twscrape.cli.mistakes import CommandError
from twscrape.cli.running import run_without_crawling
from twscrape.cli.workers.children import Child, PrivateRedis, Worker, find_redis
from twscrape.cli.workers.exporting import ExportedFeed
from twscrape.cli.workers.overview import Overview, Reporter
from twscrape.cli.workers.parts import MergedFeed, as_parts, count_undelivered, is_merged, part_of, refuse_to_overwrite
from twscrape.cli.workers.pulse import own_pulse
from twscrape.cli.workers.results import PLAIN_REASONS, combined_result
from twscrape.cli.workers.rounds import follow_round, may_renew, record_of
from twscrape.engine import Crawler, CrawlResult
from twscrape.feeds.options import FeedSpec, configured_feeds
from twscrape.feeds.replacing import Guard, has_content
from twscrape.job.journal.folder import JobFolder, explaining
from twscrape.job.redis.script import RedisFault, Script
from twscrape.job.redis.session import renewal, stall_timeout
from twscrape.job.redis.watching import CrawlWatcher
from twscrape.quality.judge import Judge

logger = logging.getLogger("twscrape.crawler")

_POLL_SECONDS = 0.05
_REDIS_STARTING_SECONDS = 10
_REMINDER_SECONDS = 10
_STATS_FILE = "stats.json"
_TEMPORARY_PREFIX = "twscrape-workers-"


def become_worker(crawler: Crawler, arguments: dict[str, str], folder: Path) -> None:
    crawler.make_spider(**arguments)
    crawler.this_run.is_supervised = True
    crawler.this_run.is_temporary_job = not crawler.settings["JOBDIR"]
    settings = crawler.settings
    feeds = as_parts(settings, folder)
    settings.delete("FEEDS", priority=ABOVE_ALL)
    settings.setdict(feeds | {"JOBDIR": str(folder)}, priority=ABOVE_ALL)
    # The supervisor renews, once. A worker that it restarts must not.
    settings.set("JOBDIR_RENEW", False, ABOVE_ALL)
    if pulse := own_pulse():
        pulse.follow(crawler, stall_timeout(settings))
    # The display is the supervisor's, which asks in this way for the figures.
    if settings.getbool("LIVE_DISPLAY"):
        settings.set("LIVE_DISPLAY", False, ABOVE_ALL)
        Reporter(crawler, folder)


class Supervisor:
    """Owns the workers' processes and folder, the private Redis if there is one, and the merged feeds."""

    def __init__(
        self, crawler: Crawler, arguments: dict[str, str], command_line: list[str], web: str | None, strict: bool
    ) -> None:
        crawler.make_spider(**arguments)
        self._crawler = crawler
        self._settings = settings = crawler.settings
        self._command_line = command_line
        self._judge = Judge(crawler)
        self._guard = guard = Guard(crawler)
        specs = [FeedSpec(uri, options, settings) for uri, options in configured_feeds(settings).items()]
        self._feeds = [(MergedFeed if is_merged(spec) else ExportedFeed)(spec, crawler, guard) for spec in specs]
        if not ours(settings)["FRONTIER_URL"]:
            find_redis()
        self._is_temporary = not settings["JOBDIR"]
        self._path = Path(settings["JOBDIR"] or tempfile.mkdtemp(prefix=_TEMPORARY_PREFIX)).resolve()
        self._workers: dict[Path, Worker] = {}
        self._redis: PrivateRedis | None = None
        self._crawl_name = settings["FRONTIER_NAME"] or crawler.spider.name
        self._is_stopping = self._is_terminated = False
        self._overview = Overview(crawler, web, strict, self._ask_to_stop)

    def run(self, count: int) -> CrawlResult:
        """Blocks until every worker has exited."""
        with ExitStack() as cleanup:
            cleanup.callback(self._remove_folder)
            self._folder = JobFolder(self._path, self._crawler.spider.name, "workers")
            cleanup.callback(self._folder.close)
            for number in (signal.SIGINT, signal.SIGTERM):
                cleanup.callback(signal.signal, number, signal.signal(number, self._on_signal))
            cleanup.enter_context(self._overview.showing())
            cleanup.callback(self._end_children, signal.SIGTERM)
            with explaining(self._path):
                url = self._frontier_url()
                renewed = self._renew(url)
                for feed in self._feeds:
                    cleanup.callback(feed.close)
                    feed.open(self._folder, self._is_temporary)
                self._watch(url, renewed)
            self._start_workers(count, url)
            self._supervise()
            return self._conclude()

    def _frontier_url(self) -> str:
        if ours(self._settings)["FRONTIER_URL"]:
            return str(ours(self._settings)["FRONTIER_URL"])
        self._redis = PrivateRedis(self._path / "redis")
        deadline = time.monotonic() + _REDIS_STARTING_SECONDS
        while not (self._redis.is_listening() or self._is_stopping or time.monotonic() > deadline):
            self._check_redis()
            time.sleep(_POLL_SECONDS / 5)
        return self._redis.url

    def _renew(self, url: str) -> float:
        """Returns when the crawl was last renewed, or 0."""

        def is_unwanted() -> bool:
            self._check_redis()
            return self._is_stopping

        wish = renewal(self._crawler) if may_renew(self._folder) else {}
        # Our own is there, but may have a long file to load.
        deadline = "FRONTIER_OUTAGE_TIMEOUT" if self._redis else "FRONTIER_CONNECT_TIMEOUT"
        with closing(Script(url, self._crawl_name, self._settings)) as script:
            asked_at, message = time.time(), script.message("look", {"spider": self._crawler.spider.name} | wish)
            try:
                crawl = script.insist(message, deadline, is_unwanted)
            except RedisFault as fault:
                raise CommandError(str(fault)) from None
        # The workers explain any fault.
        return 0 if "fault" in crawl else follow_round(self._folder, crawl, bool(wish), asked_at)

    def _watch(self, url: str, renewed: float) -> None:
        self._watcher = CrawlWatcher(url, self._crawl_name, self._folder)
        self._watcher.note_progress(at_once=True)
        if self._feeds and self._watcher.has_done_work and not any(self._path.glob("worker-*")):
            for feed in self._feeds:
                refuse_to_overwrite(feed.first_slot, renewed)
            logger.warning(
                "This crawl is already under way, so the feeds get only its remaining items. If its supervisor was "
                "killed, the earlier ones are in that one's JOBDIR, or else in a folder %s*: resume with that JOBDIR",
                Path(tempfile.gettempdir(), _TEMPORARY_PREFIX),
            )

    def _start_workers(self, count: int, url: str) -> None:
        # Those of an earlier run have feeds to cut back, so there are never fewer.
        for number in range(1, max(count, len(list(self._path.glob("worker-*")))) + 1):
            folder = self._path / f"worker-{number}"
            options = [f"--worker-folder={folder}", f"--stats-json={folder / _STATS_FILE}", "-sLOG_FILE_APPEND=1"]
            options += [f"-s{our_name(self._settings, 'FRONTIER_URL')}={url}"] if self._redis else []
            options += ["-sLIVE_DISPLAY=1"] if self._overview.is_wanted else []
            for feed in self._feeds:
                self._watcher.store_names[f"feed {part_of(feed.spec.template, folder)}"] = f"feed {feed.spec.name}"
            (folder / _STATS_FILE).unlink(missing_ok=True)
            command = [sys.executable, "-m", "twscrape", *self._command_line, *options]
            self._workers[folder] = Worker(
                f"Worker {number}", command, folder, self._settings.getfloat("FRONTIER_LEASE"), self._overview.streams
            )
            logger.info("Worker %d started as process %d", number, self._workers[folder].process.pid)

    def _supervise(self) -> None:
        workers = self._workers.values()
        while not (self._is_stopping or self._disk_problem()) and self._keep_workers_running():
            self._pause()
        if self._is_stopping:
            logger.info("Stopping the workers gracefully. Send the signal again to force")
        for worker in workers:
            worker.process.terminate()
        self._wait_for_workers()
        self._watcher.note_progress(at_once=True)

    def _wait_for_workers(self) -> None:
        """Each keeps to ``SHUTDOWN_TIMEOUT`` itself, and one that cannot is frozen."""
        reminded = time.monotonic()
        while running := [worker.name for worker in self._workers.values() if worker.process.poll() is None]:
            if time.monotonic() - reminded > _REMINDER_SECONDS:
                reminded = time.monotonic()
                logger.warning("Still waiting for %s to close", ", ".join(running))
            self._pause()

    def _disk_problem(self) -> str:
        """Somebody else's Redis may be put right, and is waited for."""
        problem = self._redis and self._watcher.disk_problem
        return f"The workers' Redis cannot write to {self._path}: {problem}" if problem else ""

    def _keep_workers_running(self) -> bool:
        """False once all have ended, or one has closed the crawl, as by ``CloseSpider``."""
        ended = [folder for folder, worker in self._workers.items() if not worker.keep_running()]
        reasons = {record_of(folder).get("reason") for folder in ended}
        return len(ended) < len(self._workers) and reasons <= {*PLAIN_REASONS, "", None}

    def _pause(self) -> None:
        time.sleep(_POLL_SECONDS)
        self._check_redis()
        self._watcher.note_progress(at_once=False)
        if self._overview.is_due():
            running = [folder for folder, worker in self._workers.items() if worker.process.returncode is None]
            self._overview.update(self._watcher.ledger(), running, self._is_stopping)
        for worker in self._workers.values():
            worker.kill_if_frozen()

    def _check_redis(self) -> None:
        if self._redis is not None and not self._redis.keep_running():
            self._end_children(signal.SIGKILL)
            raise CommandError(f"The workers' Redis has stopped ({self._redis.last_words()}){self._advice()}")

    def _conclude(self) -> CrawlResult:
        reports = [folder / _STATS_FILE for folder in self._workers]
        result = combined_result(reports, self._watcher.store_names, self._watcher.ledger())
        self._judge_whole(result)
        unsettled = [worker.name for folder, worker in self._workers.items() if not _is_settled(folder, worker)]
        problems = [f"{', '.join(unsettled)} did not close properly"] if unsettled else []
        self._deliver_feeds(result, problems)
        try:
            self._folder.write({"reason": "" if problems else result.reason})
        except sqlite3.Error as error:
            problems.append(f"Cannot write to JOBDIR {self._path}: {error}")
        for problem in filter(None, [self._disk_problem(), *problems]):
            result.ledger.fail(f"{problem}{self._advice()}")
        self._judge.record(result.reason, result.ledger)
        self._judge.alert(result.ledger)
        return result

    def _judge_whole(self, result: CrawlResult) -> None:
        """Each worker has done so too, but one that left early saw only a part."""
        self._crawler.this_run.identity = self._watcher.identity or self._crawler.this_run.identity
        self._judge.begin()
        self._judge.decide(result.reason, result.ledger, result.ledger)

    def _deliver_feeds(self, result: CrawlResult, problems: list[str]) -> None:
        """Adds to ``problems``. If there are some already, the parts may hold more than is confirmed, and stay."""
        ledgers = [result.ledger.store(f"feed {feed.spec.name}") for feed in self._feeds]
        self._guard.reason, self._guard.is_resumable = result.reason, not self._is_temporary

        @inlineCallbacks
        def deliver() -> Steps[None]:
            for feed, ledger in zip(self._feeds, ledgers, strict=True):
                try:
                    problems.extend((yield feed.deliver(list(self._workers), ledger)))
                except sqlite3.Error as error:
                    problems.append(f"Cannot write to JOBDIR {self._path}: {error}")

        if problems:
            for ledger in ledgers:
                count_undelivered(ledger, ledger.stored)
        elif self._feeds:
            delivered = threading.Event()
            threading.Thread(target=self._watch_delivery, args=(delivered,), daemon=True).start()
            try:
                run_without_crawling(self._crawler, deliver, handles_signals=False)
            finally:
                delivered.set()
        own = {key: count for key, count in self._crawler.stats.get_stats().items() if key.startswith("feedexport/")}
        result.stats.update(own | result.ledger.as_stats())

    def _watch_delivery(self, delivered: threading.Event) -> None:
        """In a thread, since a merge blocks. The parts are kept, so one that is cut off can be made again."""
        reminder = self._settings.getfloat("WAIT_WARNING_SECONDS")
        timeout = ours(self._settings).getfloat("SHUTDOWN_TIMEOUT")
        seconds = reminded = since_sigterm = 0
        while not delivered.wait(1):
            seconds, since_sigterm = seconds + 1, since_sigterm + self._is_terminated
            if since_sigterm > timeout > 0:
                logger.error("Gave up waiting for the feeds after %g s (SHUTDOWN_TIMEOUT)%s", timeout, self._advice())
                self._end_children(signal.SIGTERM)
                os._exit(1)
            if 0 < reminder <= seconds - reminded:
                reminded = seconds
                logger.warning("Still waiting after %d s for the feeds to be merged and stored", seconds)

    def _advice(self) -> str:
        """Also keeps a temporary folder, if it holds any of the crawl's work."""
        # The watcher's figures may be a second old, or those of a Redis that has been emptied.
        has_parts = any(has_content(part_of(feed.spec.template, f)) for feed in self._feeds for f in self._workers)
        if not (self._workers and (has_parts or self._watcher.has_done_work)):
            return ""
        option = f" with -s JOBDIR={self._path}" if self._is_temporary else ""
        self._is_temporary = False
        return f". Run the same command{option} to finish the crawl and its feeds"

    def _on_signal(self, number: int, frame: object) -> None:
        if self._is_stopping:
            self._end_children(signal.SIGKILL)
            print(f"Stopped at once{self._advice()}", file=sys.stderr)
            self._remove_folder()
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        self._is_stopping, self._is_terminated = True, number == signal.SIGTERM

    def _ask_to_stop(self) -> None:
        self._is_stopping = True

    def _end_children(self, number: int) -> None:
        children: list[Child | None] = [*self._workers.values(), self._redis]
        for child in filter(None, children):
            child.end(number)

    def _remove_folder(self) -> None:
        if self._is_temporary:
            shutil.rmtree(self._path, ignore_errors=True)


def _is_settled(folder: Path, worker: Child) -> bool:
    """Whether the worker's parts hold just what it has confirmed."""
    record = record_of(folder)
    was_stopped_before_joining = "crawl" not in record and worker.process.returncode == -signal.SIGTERM
    return bool(record.get("reason")) or was_stopped_before_joining
