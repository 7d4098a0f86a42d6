"""Tests for your spiders and pipelines, on saved pages and with no network.

These are plain blocking functions, for any test runner. Each runs the real engine on the real reactor
until its crawl ends, so every kind of callback and hook works as it does in production.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import call_deferred, is_pending
from twscrape.base.coroutines import as_async_iterator
from twscrape.base.items import arg_to_iter
from twscrape.base.private_api import stop_thread_pool
from twscrape.base.settings import BaseSettings, Settings
from twscrape.base.shared_settings import our_name
from twscrape.base.text import to_bytes
from twscrape.engine import Crawler, CrawlResult
from twscrape.engine.reactors import reactor_for
from twscrape.http import HtmlResponse, Request, Response, TextResponse
from twscrape.http.response import use_parser
from twscrape.http.responsetypes import responsetypes
from twscrape.http.trees import parser_named
from twscrape.spiders import Spider

__all__ = ["Outcome", "crawl_saved", "run_callback", "run_pipelines", "saved_response"]

T = TypeVar("T")
Page = Path | str | bytes | Response

_TIMEOUT_SECONDS = 60
# Nothing of a real crawl is to be waited for, read or overwritten.
_OFFLINE = {
    "AUTOTHROTTLE_ENABLED": False,
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_SLOTS": {},
    "FEEDS": {},
    "FEED_URI": None,
    "HTTPCACHE_ENABLED": False,
    "JOBDIR": None,
    "RETRY_ENABLED": False,
    "ROBOTSTXT_OBEY": False,
}


@dataclass
class Outcome:
    """What a crawl produced."""

    result: CrawlResult = field(init=False, repr=False)
    #: As the last pipeline returned them.
    items: list[Any] = field(default_factory=list)
    #: Each item that a pipeline dropped, with its DropItem.
    dropped: list[tuple[Any, BaseException]] = field(default_factory=list)
    #: The URLs that were asked for and had no saved page. They were answered with 404.
    missing: list[str] = field(default_factory=list)


def saved_response(
    page: Page, url: str = "http://example.com/", *, html_parser: str = "lxml", **request_arguments: Any
) -> Response:
    """A response from a file (a Path) or a body (str or bytes). ``meta=`` and the like go to its Request."""
    response = _response_to(Request(url, **request_arguments), page)
    use_parser(response, parser_named(html_parser))
    return response


def run_callback(callback: Callable[..., Any], response: Response) -> list[Any]:
    """The items and requests of one callback, whether it is plain, a generator or asynchronous."""

    async def collect() -> list[object]:
        result = callback(response, **response.cb_kwargs)
        result = await result if is_pending(result) else result
        outputs = as_async_iterator(result if hasattr(result, "__aiter__") else arg_to_iter(result))
        return [output async for output in outputs if output is not None]

    return _wait_for(collect, Settings())


def crawl_saved(
    spidercls: type[Spider],
    pages: Mapping[str, Page],
    settings: Mapping[str, object] | None = None,
    **spider_arguments: object,
) -> Outcome:
    """Run a whole crawl in which ``pages`` answer for their URLs. An error in the spider or a pipeline is raised."""
    outcome = Outcome()
    errors: list[Failure] = []
    crawler = Crawler(spidercls, settings)
    crawler.this_run.scope = "probe"
    handlers = dict.fromkeys(("http", "https"), _saved_site(pages, outcome.missing))
    frontier = our_name(crawler.settings, "FRONTIER_URL")
    crawler.settings.setdict({**_OFFLINE, frontier: None, "DOWNLOAD_HANDLERS": handlers}, priority="cmdline")
    crawler.signals.connect(lambda item: outcome.items.append(item), signals.item_scraped)
    crawler.signals.connect(lambda item, exception: outcome.dropped.append((item, exception)), signals.item_dropped)
    for signal in (signals.spider_error, signals.item_error):
        crawler.signals.connect(lambda failure: errors.append(failure), signal)
    _wait_for(lambda: crawler.crawl(**spider_arguments), crawler.settings)
    if errors:
        errors[0].raiseException()
    if crawler.ledger.spider_errors:
        raise RuntimeError("The spider failed outside its callbacks, most likely in start(). The log has the error.")
    assert crawler.result is not None
    outcome.result = crawler.result
    return outcome


def run_pipelines(
    items: Iterable[object], *pipelines: type | str, settings: Mapping[str, object] | None = None
) -> Outcome:
    """Open these pipelines (classes or paths), pass the items through them in order, and close them."""

    class ItemSource(Spider):
        name = "items"

        def start_requests(self) -> Iterable[object]:
            return items

        @classmethod
        def update_settings(cls, settings: BaseSettings) -> None:
            settings.set("ITEM_PIPELINES", {pipeline: n for n, pipeline in enumerate(pipelines)}, priority="cmdline")

    return crawl_saved(ItemSource, {}, settings)


def _response_to(request: Request, page: Page) -> Response:
    if isinstance(page, Response):
        return page.replace(request=request)
    body = page.read_bytes() if isinstance(page, Path) else to_bytes(page)
    guess = responsetypes.from_args(filename=page.name if isinstance(page, Path) else request.url, body=body)
    cls = HtmlResponse if guess is TextResponse else guess  # A fragment of HTML looks like any text.
    encoding: dict[str, Any] = {"encoding": "utf-8"} if isinstance(page, str) and cls is not Response else {}
    return cls(request.url, body=body, request=request, **encoding)


def _saved_site(pages: Mapping[str, Page], missing: list[str]) -> type:
    by_url = {Request(url).url: page for url, page in pages.items()}

    class SavedSite:
        def download_request(self, request: Request) -> Response:
            page = by_url.get(request.url, by_url.get(request.url.partition("#")[0]))
            if page is None:
                missing.append(request.url)
                return Response(request.url, status=404)
            return _response_to(request, page)

    return SavedSite


def _wait_for(begin: Callable[[], Awaitable[T]], settings: Settings) -> T:
    """Turn the reactor until ``begin`` has its result. Unlike a stopped reactor, a crashed one runs again."""
    reactor = reactor_for(settings)
    if reactor.running:
        raise RuntimeError("The reactor is running already, so this cannot block. Wait for twscrape.crawl() instead.")
    results: list[T | Failure] = []

    def start() -> None:
        work = call_deferred(begin).addTimeout(_TIMEOUT_SECONDS, reactor)
        work.addBoth(results.append).addBoth(lambda _: reactor.crash())

    reactor.callLater(0, start)
    try:
        reactor.run(installSignalHandlers=False)
    finally:
        if reactor.threadpool is not None:
            stop_thread_pool(reactor)  # Its threads would keep the process from exiting.
    if isinstance(result := results[0], Failure):
        result.raiseException()
    return result
