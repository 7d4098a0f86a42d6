"""A Twisted-native crawl engine with Scrapy's names and behaviour."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from twscrape import _speedups

if TYPE_CHECKING:
    from twscrape.base.items import Field, Item
    from twscrape.engine import Crawler, CrawlerProcess, CrawlerRunner, CrawlResult, crawl, iter_items, open_scraper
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
    "Request",
    "Response",
    "Rule",
    "Scraper",
    "Selector",
    "Spider",
    "crawl",
    "iter_items",
    "open_scraper",
]

_speedups.activate()


def __getattr__(name: str) -> Any:
    # Loaded on first use: twistd imports this package just to list its plugins.
    if name in __all__:
        for package in ("base.items", "http", "spiders", "scraper", "engine"):
            module = import_module(f"twscrape.{package}")
            if name in module.__all__:
                globals()[name] = getattr(module, name)
                return globals()[name]
    if name in ("exceptions", "signals"):
        return import_module(f"twscrape.{name}")
    raise AttributeError(f"module 'twscrape' has no attribute {name!r}")
