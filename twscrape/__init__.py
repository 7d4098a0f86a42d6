"""A Twisted-native crawl engine with Scrapy's names and behaviour."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from twscrape import _speedups

if TYPE_CHECKING:
    from twscrape.base.items import Field, Item
    from twscrape.base.logformatter import LogFormatter
    from twscrape.base.project import get_project_settings
    from twscrape.base.settings import Settings
    from twscrape.engine import (
        Crawler,
        CrawlerProcess,
        CrawlerRunner,
        CrawlResult,
        crawl,
        iter_items,
        open_scraper,
        run,
    )
    from twscrape.http import FormRequest, JsonRequest, Request, Response, Selector
    from twscrape.scraper import Scraper
    from twscrape.spiders import CrawlSpider, Rule, Spider

__version__ = "0.1.0"

__all__ = [
    "CrawlResult",
    "CrawlSpider",
    "Crawler",
    "CrawlerProcess",
    "CrawlerRunner",
    "Field",
    "FormRequest",
    "Item",
    "JsonRequest",
    "LogFormatter",
    "Request",
    "Response",
    "Rule",
    "Scraper",
    "Selector",
    "Settings",
    "Spider",
    "crawl",
    "get_project_settings",
    "iter_items",
    "open_scraper",
    "run",
]

_HOMES = ("base.project", "base.logformatter", "base.items", "http", "spiders", "scraper", "engine")

_speedups.activate()


def __getattr__(name: str) -> Any:
    # Loaded on first use: twistd imports this package just to list its plugins.
    if name in __all__:
        for home in _HOMES:
            # Callable, so that the module spiders.crawl is not taken for the function.
            if callable(found := getattr(import_module(f"twscrape.{home}"), name, None)):
                globals()[name] = found
                return found
    if name in ("exceptions", "signals"):
        return import_module(f"twscrape.{name}")
    raise AttributeError(f"module 'twscrape' has no attribute {name!r}")
