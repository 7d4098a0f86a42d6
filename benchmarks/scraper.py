"""The Scraper and its parts, with no network. asv runs each in both forms."""

import time

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock

from twscrape import Crawler, Request, Response, Scraper, Spider
from twscrape.scraper import MutableAsyncChain, Slot

URL = "http://shop.example/"


class Benchmark:
    timer = time.process_time


class Idle(Spider):
    name = "idle"


class EmptyPipeline:
    def process_item(self, item):
        return item


class EmptyMiddleware:
    def process_spider_output(self, response, result):
        yield from result


def numbered(base, count):
    return {type(f"{base.__name__}{number}", (base,), {}): number for number in range(count)}


def open_scraper(**settings):
    crawler = Crawler(Idle, settings, reactor=Clock())
    crawler.prepare()
    scraper = Scraper(crawler, on_request=id)
    scraper.open_spider()
    return scraper


def scrape(scraper, outputs, responses):
    ledger = scraper.crawler.ledger
    expected = ledger.scraped + len(outputs) * responses
    request = Request(URL, lambda response: outputs)
    for _ in range(responses):
        scraper.enqueue_scrape(Response(URL), request)
    if ledger.scraped != expected:
        raise RuntimeError(f"{expected - ledger.scraped} items were not scraped")


class SlotCycle(Benchmark):
    def time_10000_bookings(self):
        slot, request, response = Slot(), Request(URL), Response(URL)
        for _ in range(10_000):
            slot.add_response_request(response, request)
            slot.next_response_request_deferred()
            slot.needs_backout()
            slot.finish_response(response, request)


class Chain(Benchmark):
    params = [1, 4, 16]
    param_names = ["depth"]

    def time_10000_outputs(self, depth):
        async def read(chain):
            async for _ in chain:
                pass

        chain = range(10_000)
        for _ in range(depth):
            chain = MutableAsyncChain(chain)
        Deferred.fromCoroutine(read(chain))


class Onion(Benchmark):
    params = [1, 4, 16]
    param_names = ["middlewares"]

    def setup(self, middlewares):
        self.scraper = open_scraper(SPIDER_MIDDLEWARES=numbered(EmptyMiddleware, middlewares))

    def time_10000_items(self, middlewares):
        scrape(self.scraper, [{}] * 100, 100)


class ScraperAlone(Benchmark):
    """Three empty pipelines and the default middlewares."""

    params = [1, 20, 500]
    param_names = ["items_a_response"]

    def setup(self, count):
        self.scraper = open_scraper(ITEM_PIPELINES=numbered(EmptyPipeline, 3))

    def time_5000_items(self, count):
        scrape(self.scraper, [{}] * count, 5000 // count)
