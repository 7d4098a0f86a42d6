"""Running one crawl in the foreground."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from twscrape.cli.mistakes import did_you_mean
from twscrape.exceptions import ConfigurationError

if TYPE_CHECKING:
    from twisted.python.failure import Failure

    from twscrape.engine import Crawler, CrawlerProcess


def run_crawl(process: CrawlerProcess, crawler: Crawler, arguments: dict[str, Any]) -> None:
    """Block until the crawl has ended. Whatever kept it from starting is raised here."""
    failures: list[Failure] = []
    process.crawl(crawler, **arguments).addErrback(failures.append)
    if not failures:
        process.start()
    if failures:
        failures[0].raiseException()


def load_spider(process: CrawlerProcess, name: str) -> Any:
    loader = process.spider_loader
    try:
        return loader.load(name)
    except KeyError:
        advice = did_you_mean(name, loader.list()) or ' "twscrape list" shows the spiders.'
        raise ConfigurationError(f"Spider not found: {name}.{advice}") from None
