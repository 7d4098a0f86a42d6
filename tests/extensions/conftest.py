import pytest
from twisted.internet.task import Clock

from tests.support import make_crawler
from twscrape import signals
from twscrape.base.defaults.spiders import EXTENSIONS_BASE


class Watched:
    """A crawler with one extension on a fake clock. It stands in for the engine, and notes each close."""

    def __init__(self, extension, settings):
        self.clock, self.closes = Clock(), []
        only = {**dict.fromkeys(EXTENSIONS_BASE), extension: 0}
        self.crawler = make_crawler(settings={"EXTENSIONS": only, **settings}, reactor=self.clock)
        self.crawler.engine = self
        self.stats = self.crawler.stats
        self.send("spider_opened")
        self.send("engine_started")

    def close_spider(self, spider, reason):
        self.closes.append(reason)

    def send(self, *names, **arguments):
        given = {"item": {}, "request": None, "response": None, "failure": None, "reason": "finished", **arguments}
        for name in names:
            results = self.crawler.signals.send_catch_log(getattr(signals, name), spider=self.crawler.spider, **given)
            assert [result for _, result in results if result is not None] == []


@pytest.fixture
def watch():
    made = []

    def build(extension, **settings):
        made.append(Watched(extension, settings))
        return made[-1]

    yield build
    for watched in made:
        watched.send("spider_closed", "engine_stopped")
        assert watched.clock.getDelayedCalls() == []
