"""Running one crawl in the foreground."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from twscrape.base import defaults
from twscrape.base.settings import ABOVE_ALL
from twscrape.base.shared_settings import our_name
from twscrape.cli.mistakes import did_you_mean
from twscrape.exceptions import ConfigurationError

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from twscrape.engine import Crawler, CrawlerProcess, CrawlerRunner, CrawlResult
    from twscrape.http import Request
    from twscrape.spiders import Spider

NO_FEEDS: dict[str, object] = {"FEEDS": {}, "FEED_URI": None}
NO_PIPELINES: dict[str, object] = {"ITEM_PIPELINES": {}}
#: In the environment of a supervised worker: the descriptor to which it writes its signs of life.
PULSE_VARIABLE = "TWSCRAPE_PULSE"
FAILED_PAGES_FILE = "failed-pages.jsonl"


def run_crawl(process: CrawlerProcess, crawler: Crawler, arguments: dict[str, str]) -> CrawlResult | None:
    """Block until the crawl has ended. Whatever kept it from starting is raised here.

    There is no result if a project's tests have put stubs in place of the process's methods.
    """
    failures: list[Failure] = []
    if hasattr(finished := process.crawl(crawler, **arguments), "addErrback"):
        finished.addErrback(failures.append)
    if not failures:
        process.start()
    if failures:
        failures[0].raiseException()
    assert crawler.result is not None or not process.has_run
    return crawler.result


def run_without_crawling(crawler: Crawler, work: Callable[[], object], handles_signals: bool) -> None:
    """Runs the reactor until the work is done, and raises what it raised. A process can do so once."""
    from twscrape.base.awaiting import call_deferred

    failures: list[Failure] = []
    reactor = crawler.reactor
    reactor.callLater(0, lambda: call_deferred(work).addErrback(failures.append).addBoth(lambda _: reactor.stop()))
    reactor.run(installSignalHandlers=handles_signals)
    if failures:
        failures[0].raiseException()


def probe_crawler(process: CrawlerProcess, spidercls: type[Spider], **overrides: object) -> Crawler:
    """A crawler for a look at a few pages, which must leave a real crawl's job and queue alone."""
    crawler = process.create_crawler(spidercls)
    crawler.this_run.scope = "probe"
    frontier = our_name(crawler.settings, "FRONTIER_URL")
    quiet = {"JOBDIR": None, frontier: None, "SCHEDULER": defaults.SCHEDULER, "LOGSTATS_INTERVAL": 0}
    for name, value in (quiet | overrides).items():
        crawler.settings.set(name, value, priority=ABOVE_ALL)
    return crawler


def start_with(crawler: Crawler, requests: list[Request]) -> None:
    """Replace the start of a prepared crawler's spider."""
    from twscrape.spiders.spider import replace_start

    replace_start(crawler.spider, requests)


def spider_for(process: CrawlerProcess, name: str | None, request: Request | None) -> type[Spider] | None:
    """The named spider, or else the one spider of the project that handles the request, or None."""
    if name:
        return load_spider(process, name)
    from twscrape.spiders import spidercls_for_request

    return spidercls_for_request(process.spider_loader, request) if request else None


def load_spider(process: CrawlerRunner, name: str) -> type[Spider]:
    loader = process.spider_loader
    try:
        return loader.load(name)
    except KeyError:
        raise ConfigurationError(f"Spider not found: {name}.{_advice(name, loader.list())}") from None


def _advice(name: str, spiders: list[str]) -> str:
    if Path(name).is_file():
        return f' That is a file: "twscrape runspider {name}" runs it.'
    if not spiders:
        return ' There are no spiders here. In a project, "twscrape genspider" makes one.'
    return did_you_mean(name, spiders) or ' "twscrape list" shows the spiders.'
