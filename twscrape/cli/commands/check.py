from __future__ import annotations

import os
import sys
import time
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, cast
from unittest import TextTestResult as _TextTestResult
from unittest import TextTestRunner
from unittest.mock import patch

from twisted.python.failure import Failure

from twscrape.base.loading import component_classes
from twscrape.cli.command import ScrapyCommand
from twscrape.cli.parser import add_spider_arguments, named_values, positionals
from twscrape.cli.running import NO_FEEDS, load_spider, probe_crawler, start_with
from twscrape.exceptions import IgnoreRequest

if TYPE_CHECKING:
    from twscrape.spiders import Spider
    from twscrape.spiders.contracts import ContractsManager


class TextTestResult(_TextTestResult):  # type: ignore[type-arg]
    def printSummary(self, start: float, stop: float) -> None:
        counts = {"failures": len(self.failures), "errors": len(self.errors), "skipped": len(self.skipped)}
        details = ", ".join(f"{name}={count}" for name, count in counts.items() if count)
        verdict = ("OK" if self.wasSuccessful() else "FAILED") + (details and f" ({details})")
        ran = f"Ran {self.testsRun} contract{'s' * (self.testsRun != 1)} in {stop - start:.3f}s"
        print(self.separator2, ran, "", verdict, sep="\n", file=sys.stderr)


class Command(ScrapyCommand):
    requires_project = True
    default_settings = {"LOG_ENABLED": False}
    _syntax = "[options] [spider ...]"
    _short_desc = "Check spider contracts"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add_spider_arguments(parser)
        parser.add_argument("-l", "--list", action="store_true", help="name the callbacks with contracts, and stop")
        parser.add_argument("-v", "--verbose", action="store_true", help="give each contract a line")

    def run(self, args: list[str], opts: Namespace) -> None:
        from twscrape.spiders.contracts import ContractsManager

        process = self.crawler_process
        manager = ContractsManager(component_classes(self.settings, "SPIDER_CONTRACTS"))
        spiders = [load_spider(process, name) for name in positionals(args, *args) or process.spider_loader.list()]
        tested = {spider: manager.tested_methods_from_spidercls(spider) for spider in spiders}
        if opts.list:
            for spider in sorted(tested, key=lambda spider: spider.name):
                if tested[spider] or opts.verbose:
                    print(spider.name, *(f"  * {name}" for name in tested[spider]), sep="\n")
        else:
            with patch.dict(os.environ, SCRAPY_CHECK="true"):
                self._check([spider for spider in tested if tested[spider]], manager, opts)

    def _check(self, spiders: list[type[Spider]], manager: ContractsManager, opts: Namespace) -> None:
        from twscrape.spiders.contracts.contract import record_error

        results = TextTestResult(TextTestRunner().stream, False, 2 if opts.verbose else 1)
        arguments, started = named_values("-a", opts.spargs), time.monotonic()

        def could_not_start(failure: Failure, spider: type[Spider]) -> None:
            record_error(results, spider.from_crawler, "start", cast(BaseException, failure.value))

        for spider in spiders:
            try:
                crawler = probe_crawler(self.crawler_process, spider, **NO_FEEDS)
                crawler.prepare(**arguments)
            except Exception:
                could_not_start(Failure(), spider)
                continue
            start_with(crawler, list(filter(None, manager.from_spider(crawler.spider, results))))
            self.crawler_process.crawl(crawler).addErrback(could_not_start, spider)
        self.crawler_process.start()
        for method in manager.unanswered:
            record_error(results, method, "request", IgnoreRequest("It was never answered. -L DEBUG shows why"))
        results.printErrors()
        results.printSummary(started, time.monotonic())
        self.exitcode = int(not results.wasSuccessful())
