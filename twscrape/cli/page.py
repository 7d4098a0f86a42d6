"""``--web`` for a command: the service's page, with one crawl on it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from twisted.internet.selectreactor import SelectReactor

from twscrape import signals
from twscrape.base.protocols import Reactor
from twscrape.engine import Crawler
from twscrape.service.watched import Live, LiveCrawl, Watched
from twscrape.service.web import WebServer


class _OneCrawl(Watched):
    def __init__(self, crawler: Crawler, live: Live, strict: bool) -> None:
        super().__init__(str(crawler.spidercls.name), crawler.settings, strict)
        self._crawler = crawler
        self.live = live
        self._learn_names()
        crawler.signals.connect(self._learn_names, signals.spider_opened)

    def _learn_names(self) -> None:
        self.crawl, self.arguments = self._crawler.this_run.crawl, self._crawler.this_run.shown_arguments


def page_for_crawl(crawler: Crawler, endpoint: str, strict: bool) -> None:
    """It is served for as long as the crawl's reactor runs."""
    _serve(_OneCrawl(crawler, LiveCrawl(crawler), strict), endpoint, crawler.reactor)


@contextmanager
def page_in_thread(crawler: Crawler, live: Live, endpoint: str, strict: bool) -> Iterator[None]:
    """For a supervisor, which runs no reactor itself."""
    reactor = SelectReactor()
    _serve(_OneCrawl(crawler, live, strict), endpoint, reactor)
    thread = threading.Thread(target=reactor.run, args=(False,), name="twscrape web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        reactor.callFromThread(reactor.stop)
        thread.join()


def _serve(watched: Watched, endpoint: str, reactor: Reactor) -> None:
    server = WebServer(endpoint, [watched], watched.settings)
    server.start(reactor)
    reactor.addSystemEventTrigger("during", "shutdown", server.stop)
    if sys.stderr.isatty() and server.link_with_token:
        print(f"Watch and control the crawl at {server.link_with_token}", file=sys.stderr)
