"""What scenarios are made of. It has to run on Scrapy 2.11, Scrapy 2.17 and twscrape."""

import asyncio
import os

import scrapy
from scrapy.utils.defer import maybe_deferred_to_future as wait
from twisted.internet import reactor, task
from twisted.python.failure import Failure

SITE = os.environ["SCENARIO_SITE"]
REFUSING_SITE = os.environ["SCENARIO_REFUSING_SITE"]

notes = []


def note(*parts):
    notes.append(" ".join(map(show, parts)))


def show(value):
    if isinstance(value, Failure):
        return f"Failure({show(value.value)})"
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}".rstrip(": ")
    if isinstance(value, scrapy.Spider):
        return "spider"
    return str(value)


def page(path="/", **arguments):
    return scrapy.Request(SITE + path, **arguments)


def failing(error=None, **arguments):
    """A request whose download fails with the same error on every engine."""
    return page("/down", meta={"fail_with": error or ValueError("down")}, **arguments)


def later(value=None, seconds=0.001):
    return task.deferLater(reactor, seconds, lambda: value)


async def pause(seconds=0.001):
    """Really suspend, in the way that is native to the reactor."""
    on_asyncio = "Asyncio" in type(reactor).__name__
    await (asyncio.sleep(seconds) if on_asyncio else wait(later(seconds=seconds)))


async def settled(read):
    """The value of ``read()`` once it has stood still for longer than Scrapy ever sleeps."""
    value, still = read(), 0
    while still < 12:
        await pause(0.02)
        value, still = read(), (still + 1 if read() == value else 0)
    return value


class FailDownloads:
    def process_request(self, request, spider=None):
        if "fail_with" in request.meta:
            raise request.meta["fail_with"]


class Scenario(scrapy.Spider):
    """One crawl. Components are listed from the lowest number up."""

    name = "scenario"
    layers = ()
    pipelines = ()
    downloader_middlewares = ()
    # Signal name -> name of the method that receives it.
    receivers = {}
    # Crawls of thousands of items are not worth recording one by one.
    bulky = False
    hangs_on_scrapy = False

    @classmethod
    def update_settings(cls, settings):
        for name, components in {
            "SPIDER_MIDDLEWARES": cls.layers,
            "ITEM_PIPELINES": cls.pipelines,
            "DOWNLOADER_MIDDLEWARES": (*cls.downloader_middlewares, FailDownloads),
        }.items():
            settings.set(name, {each: 101 + n for n, each in enumerate(components)}, "spider")
        super().update_settings(settings)

    @classmethod
    def from_crawler(cls, crawler):
        spider = super().from_crawler(crawler)
        for signal, method in cls.receivers.items():
            crawler.signals.connect(getattr(spider, method), getattr(scrapy.signals, signal))
        return spider

    @property
    def scraper(self):
        return self.crawler.engine.scraper

    def parse(self, response):
        yield {"n": 1}


class Current(Scenario):
    async def start(self):
        for request in self.first():
            yield request

    def first(self):
        yield page()


class Layer:
    """A spider middleware that notes all it sees and changes nothing."""

    offered = None

    def __str__(self):
        return type(self).__name__

    def process_spider_input(self, response):
        note(self, "input")

    async def process_spider_output(self, response, result):
        note(self, "begins")
        async for output in result:
            note(self, "passes", output)
            yield output

    def process_spider_exception(self, response, exception):
        # Scrapy repeats the offer, which has its own scenario among the differences.
        if exception is not self.offered:
            note(self, "is offered", exception)
        self.offered = exception


class Outer(Layer):
    pass


class Middle(Layer):
    pass


class Inner(Layer):
    pass


class Rescuer(Layer):
    def process_spider_exception(self, response, exception):
        note(self, "rescues", exception)
        return [{"rescued": 1}]
