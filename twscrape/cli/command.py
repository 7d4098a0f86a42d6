"""The base classes of commands, built-in and custom."""

from __future__ import annotations

import os
import sys
import time
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twscrape.cli.mistakes import debug_logged_errors, save
from twscrape.cli.parser import add_spider_arguments, named_values
from twscrape.cli.running import FAILED_PAGES_FILE, run_crawl, run_without_crawling
from twscrape.cli.summary import StatsFile, print_summary
from twscrape.exceptions import UsageError

if TYPE_CHECKING:
    from twscrape.base.settings import Settings
    from twscrape.engine import Crawler, CrawlerProcess, CrawlResult
    from twscrape.spiders import Spider

_MAX_WORKERS = 256


class ScrapyCommand:
    """A command. ``settings`` is set before ``add_options``, ``crawler_process`` before ``run``."""

    requires_project = False
    requires_crawler_process = True
    default_settings: dict[str, Any] = {}
    exitcode = 0
    settings: Settings = None  # type: ignore[assignment]
    crawler_process: CrawlerProcess = None  # type: ignore[assignment]
    _syntax = ""
    _short_desc = ""

    def set_crawler(self, crawler: Crawler) -> None:
        self._crawler = crawler

    def syntax(self) -> str:
        """What follows the command's name in its usage line."""
        return self._syntax

    def short_desc(self) -> str:
        """One line for the list of commands."""
        return self._short_desc

    def long_desc(self) -> str:
        """The description that ``-h`` shows."""
        return self.short_desc()

    def help(self) -> str:
        return self.long_desc()

    def add_options(self, parser: ArgumentParser) -> None:
        add = parser.add_argument_group("global options").add_argument
        add("--logfile", metavar="FILE", help="log to FILE instead of standard error")
        add("-L", "--loglevel", metavar="LEVEL", help="DEBUG, INFO, WARNING, ERROR or CRITICAL")
        add("--nolog", action="store_true", help="log nothing")
        add("--profile", metavar="FILE", help="save cProfile statistics in FILE")
        add("--pidfile", metavar="FILE", help="save the process ID in FILE")
        add("--pdb", action="store_true", help="open the debugger where an error is logged")
        add("--traceback", action="store_true", help="show all of a fatal error's traceback")
        add(
            "-s",
            "--set",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="override a setting (repeatable)",
        )

    def process_options(self, args: list[str], opts: Namespace) -> None:
        overrides: dict[str, Any] = named_values("-s", opts.set)
        if opts.logfile:
            overrides.update(LOG_ENABLED=True, LOG_FILE=opts.logfile)
        if opts.loglevel:
            overrides.update(LOG_ENABLED=True, LOG_LEVEL=opts.loglevel.upper())
        if opts.nolog:
            overrides.update(LOG_ENABLED=False)
        self.settings.setdict(overrides, priority="cmdline")
        if opts.pidfile and not getattr(opts, "worker_folder", None):
            save("--pidfile", opts.pidfile, f"{os.getpid()}\n")
        if opts.pdb:
            debug_logged_errors()

    def run(self, args: list[str], opts: Namespace) -> None:
        raise NotImplementedError(f"{type(self).__module__} does not define run()")


class BaseRunSpiderCommand(ScrapyCommand):
    """A command that runs a spider: adds its arguments, its feeds and the closing summary."""

    _takes_workers = False

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add_spider_arguments(parser)
        add = parser.add_argument
        add(
            "-o",
            "--output",
            action="append",
            metavar="FILE",
            help="append items to FILE, or to FILE:FORMAT; - is standard output",
        )
        add(
            "-O",
            "--overwrite-output",
            action="append",
            metavar="FILE",
            help="like -o, but replace what FILE holds",
        )
        add("-t", "--output-format", metavar="FORMAT", help="the format of -o or -O")
        add("--strict", action="store_true", help="exit 1 after any error, or with no items")
        add("--stats-json", metavar="FILE", help="save the closing summary in FILE, as JSON")
        parser.set_defaults(workers=None, worker_folder=None, retry=None, deliver=None, page_endpoint=None)
        if self._takes_workers:
            add("--retry", metavar="FILE", help="run only the failed pages in FILE, and those they lead to")
            add("--deliver", type=Path, metavar="FILE", help="only send a feed's FILE that a failed upload left")
            add("--workers", type=int, metavar="N", help="share the crawl among N processes")
            add("--web", dest="page_endpoint", metavar="PORT", help="serve a status page at PORT, or at an endpoint")
            add("--worker-folder", type=Path, help=SUPPRESS)

    def process_options(self, args: list[str], opts: Namespace) -> None:
        super().process_options(args, opts)
        opts.spargs = named_values("-a", opts.spargs)
        if opts.output or opts.overwrite_output:
            from twscrape.feeds import feed_process_params_from_cli

            feeds = feed_process_params_from_cli(
                self.settings,
                opts.output,
                output_format=opts.output_format,
                overwrite_output=opts.overwrite_output,
            )
            self.settings.set("FEEDS", feeds, priority="cmdline")
        elif opts.output_format:
            raise UsageError("-t sets the format of -o or -O, and neither was given")

    def _run_spider(self, spidercls: type[Spider], opts: Namespace) -> None:
        crawler = self.crawler_process.create_crawler(spidercls)
        crawler.this_run.started -= time.thread_time()  # Loading is a part of a command's run.
        crawler.settings.set("TWSCRAPE_FAILED_PAGES", FAILED_PAGES_FILE, priority="command")
        if opts.worker_folder:
            from twscrape.cli.workers.supervisor import become_worker

            become_worker(crawler, opts.spargs, opts.worker_folder)
        elif sys.stderr.isatty():
            crawler.settings.set("LIVE_DISPLAY", True, priority="command")
        self._run_crawler(crawler, opts)

    def _run_crawler(self, crawler: Crawler, opts: Namespace) -> None:
        """Crawl to the end, give the summary and set the exit status."""
        record = StatsFile(opts.stats_json, crawler.spidercls.name)
        try:
            result = self._crawl_to_end(crawler, opts)
        except Exception:
            record.write(1, crawler.result)
            raise
        if result is None:
            return
        self.exitcode = result.exit_status(opts.strict)
        if crawler.settings.getbool("LOG_ENABLED") and not opts.worker_folder:
            is_job = crawler.job is not None or opts.workers  # A custom scheduler keeps its JOBDIR in its own way.
            print_summary(crawler.spider.name, result, crawler.settings, bool(is_job), opts.strict)
        record.write(self.exitcode, result)

    def _deliver(self, crawler: Crawler, opts: Namespace) -> CrawlResult:
        from twscrape.engine import CrawlResult
        from twscrape.feeds.delivery import deliver_kept

        crawler.make_spider(**opts.spargs)
        crawler.addons.load_settings(crawler.settings)
        run_without_crawling(crawler, lambda: deliver_kept(opts.deliver, crawler), handles_signals=True)
        opts.strict, opts.workers = False, None
        return CrawlResult("finished", crawler.ledger.as_stats(), crawler.ledger)

    def _crawl_to_end(self, crawler: Crawler, opts: Namespace) -> CrawlResult | None:
        if opts.deliver:
            return self._deliver(crawler, opts)
        if opts.retry and not opts.worker_folder:
            from twscrape.engine.retrying import prepare_retry
            from twscrape.job.failed_pages import read_records

            crawler.make_spider(**opts.spargs)
            prepare_retry(crawler, Path(opts.retry), read_records(Path(opts.retry), crawler.spider.name))
            if crawler.this_run.scope == "retry":
                opts.workers = None
        if opts.workers is None or opts.worker_folder:
            if opts.page_endpoint and not opts.worker_folder:
                from twscrape.cli.page import page_for_crawl

                page_for_crawl(crawler, opts.page_endpoint, opts.strict)
            return run_crawl(self.crawler_process, crawler, opts.spargs)
        if not 1 <= opts.workers <= _MAX_WORKERS:
            raise UsageError(f"--workers must be from 1 to {_MAX_WORKERS}", print_help=False)
        from twscrape.cli.workers.supervisor import Supervisor

        supervisor = Supervisor(crawler, opts.spargs, opts.command_line, opts.page_endpoint, opts.strict)
        return supervisor.run(opts.workers)
