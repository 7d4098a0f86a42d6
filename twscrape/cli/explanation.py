"""Describes the way of a request and its outputs through a crawl's components.

The components are constructed, since only that shows which raise NotConfigured. None is opened.
"""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

from twscrape.base.legacy import is_built_in
from twscrape.base.loading import ComponentManager, component_priorities, load_object
from twscrape.base.protocols import Crawler
from twscrape.downloader import DownloaderMiddlewareManager
from twscrape.scraper import SpiderMiddlewareManager
from twscrape.scraper.middleware_hooks import MiddlewareHooks

_WIDTH = 79


class _Chain:
    """The components that one setting gives, from the lowest number up."""

    def __init__(self, crawler: Crawler, manager: ComponentManager) -> None:
        self.components: list[object] = list(manager.middlewares)
        self._numbers = component_priorities(crawler.settings, manager.setting)

    def having(self, hook: str) -> list[object]:
        return [component for component in self.components if getattr(component, hook, None)]

    def rows(self, components: Iterable[object]) -> list[str]:
        return [self.row(component) for component in components] or ["       (none)"]

    def row(self, component: object) -> str:
        cls = type(component)
        home = "" if is_built_in(cls) else f"  ({cls.__module__})"
        return f"  {self._numbers.get(cls, ''):>4} {cls.__name__}{home}"

    def left_out(self) -> list[str]:
        return [cls.__name__ for cls in self._numbers if not any(isinstance(built, cls) for built in self.components)]


def explain(crawler: Crawler) -> Iterator[str]:
    downloader = _Chain(crawler, DownloaderMiddlewareManager.from_crawler(crawler))
    onion = SpiderMiddlewareManager.from_crawler(crawler)
    spider = _Chain(crawler, onion)
    pipelines = _Chain(crawler, load_object(crawler.settings["ITEM_PROCESSOR"]).from_crawler(crawler))
    yield from _way_in(downloader, spider)
    yield from _way_out(spider, onion.layers, pipelines)
    yield from _errors(downloader, onion.layers)
    if left_out := [name for chain in (downloader, spider, pipelines) for name in chain.left_out()]:
        yield from ["", "LEFT OUT, AS NOT CONFIGURED", _wrapped(", ".join(left_out), "  ")]


def _way_in(downloader: _Chain, spider: _Chain) -> Iterator[str]:
    yield "THE WAY IN"
    yield "A request passes the downloader middlewares (process_request):"
    yield from downloader.rows(downloader.having("process_request"))
    yield "It is downloaded, and the response comes back (process_response):"
    yield from downloader.rows(downloader.having("process_response")[::-1])
    yield "The response passes the spider middlewares (process_spider_input):"
    yield from spider.rows(spider.having("process_spider_input"))
    yield "It reaches the callback."


def _way_out(spider: _Chain, layers: list[MiddlewareHooks], pipelines: _Chain) -> Iterator[str]:
    yield "\nTHE WAY OUT"
    yield "What start() yields passes the spider middlewares (process_start):"
    yield from spider.rows(layer.middleware for layer in layers if layer.start or layer.filter)
    yield "What a callback yields passes them too (process_spider_output):"
    yield from spider.rows(layer.middleware for layer in layers if layer.output or layer.filter)
    yield "Requests go to the scheduler. Items pass the pipelines (process_item):"
    yield from pipelines.rows(pipelines.having("process_item"))


def _errors(downloader: _Chain, layers: list[MiddlewareHooks]) -> Iterator[str]:
    catchers = [f"{_name(mw)}.process_exception" for mw in downloader.having("process_exception")[::-1]]
    routes = {
        "process_request or the download": [*catchers, "the errback (no spider middleware sees it)"],
        "process_response": ["the errback (no middleware sees it)"],
        "process_spider_input": ["the errback", *_rescuers(layers)],
        "the callback": _rescuers(layers),
    }
    for outside, layer in enumerate(layers, 1):
        if layer.output or layer.filter:
            routes[f"{_name(layer.middleware)}'s output"] = _rescuers(layers[outside:])
    routes["a pipeline"] = ["the item_error signal (item_dropped for DropItem), and no later pipeline"]
    yield "\nWHERE AN ERROR GOES, UNTIL SOMETHING HANDLES IT"
    for stops, sources in groupby(routes, key=routes.__getitem__):
        yield _wrapped(f"From {', '.join(sources)}:", "")
        yield from (f"    -> {stop}" for stop in stops)


def _rescuers(layers: list[MiddlewareHooks]) -> list[str]:
    hooks = [f"{_name(layer.middleware)}.process_spider_exception" for layer in layers if layer.exception]
    return [*hooks, "the spider_error signal"]


def _name(component: object) -> str:
    return type(component).__name__


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)
