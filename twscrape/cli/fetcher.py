"""Downloads on demand, for commands whose main thread has other things to do."""

import os
import re
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any

from twisted.internet.threads import blockingCallFromThread

from twscrape import signals
from twscrape.cli.mistakes import CommandError, users_frames
from twscrape.cli.running import NO_FEEDS, NO_PIPELINES, probe_crawler, start_with
from twscrape.engine import CrawlerProcess
from twscrape.exceptions import DontCloseSpider
from twscrape.http import Request, Response
from twscrape.http.urls import guess_scheme
from twscrape.spiders import DefaultSpider, Spider

# A download that was interrupted with Ctrl-C is not waited for.
_CLOSING_SECONDS = 5
# No host has such a name, so a misspelt file is not looked up as one.
_PAGE_FILE = re.compile(r"[^/:?#]+\.(html?|xml|json)")


def add_fetch_options(parser: ArgumentParser) -> None:
    parser.add_argument("--spider", help="use this spider's settings and attributes")
    parser.add_argument("--no-redirect", action="store_true", help="do not follow redirects")


def request_for(url: str, redirect: bool = True, **kwargs: Any) -> Request:
    """``url`` may also be a bare host name or the path of a saved page."""
    if os.path.isfile(url) or _PAGE_FILE.fullmatch(url):
        url = os.path.abspath(url)
    request = Request(url if url.startswith("data:") else guess_scheme(url), **{"dont_filter": True, **kwargs})
    if not redirect:
        request.meta["dont_redirect"] = True
    return request


class Fetcher:
    """An idle crawl, kept open with the reactor in a thread of its own. It stores nothing."""

    def __init__(self, process: CrawlerProcess, spidercls: type[Spider] | None) -> None:
        self._process = process
        no_limits = {name: 0 for name in process.settings if str(name).startswith("CLOSESPIDER_")}
        self.crawler = probe_crawler(process, spidercls or DefaultSpider, **NO_FEEDS, **NO_PIPELINES, **no_limits)
        self._thread = Thread(target=process.start, kwargs={"install_signal_handlers": False}, daemon=True)

    def __enter__(self) -> "Fetcher":
        started: Future[None] = Future()
        self.crawler.prepare()
        start_with(self.crawler, [])
        self.crawler.signals.connect(_stay_open, signals.spider_idle)
        self.crawler.signals.connect(lambda: started.set_result(None), signals.engine_started)
        self._process.crawl(self.crawler).addErrback(lambda failure: started.set_exception(failure.value))
        if not started.done() or started.exception() is None:
            self._thread.start()
        started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self.crawler.reactor.callFromThread(self._process.stop)
        self._thread.join(_CLOSING_SECONDS)

    def fetch(self, request: Request) -> Response:
        # Twisted's annotation cannot tell a function that returns a Deferred from one that returns its value.
        download: Callable[[Request], Any] = self.crawler.engine.download
        try:
            response: Response = blockingCallFromThread(self.crawler.reactor, download, request)
        except Exception as error:
            cause = error if users_frames(error) else None
            raise CommandError(f"Cannot fetch {request.url}: {type(error).__name__}: {error}") from cause
        return response


def _stay_open() -> None:
    raise DontCloseSpider
