"""The synthetic workloads, for twscrape and Scrapy: -a workload=... -a site=... -a size=... [-a style=...]."""

import asyncio

import scrapy
import work
from scrapy.exceptions import DropItem
from scrapy.spiders import CrawlSpider
from twisted.internet.defer import succeed


class Book(scrapy.Item):
    url = scrapy.Field()
    title = scrapy.Field()
    price = scrapy.Field()
    stock = scrapy.Field()


class Clean:
    def process_item(self, item, spider=None):
        item["title"] = item["title"].strip()
        item["price"] = float(item["price"].lstrip("£"))
        return item


class Validate:
    def process_item(self, item, spider=None):
        if not item["title"]:
            raise DropItem("no title")
        return item


class Dedup:
    def __init__(self):
        self.seen = set()

    def process_item(self, item, spider=None):
        if item["url"] in self.seen:
            raise DropItem("seen")
        self.seen.add(item["url"])
        return item


class ReturnsDeferred:
    def process_item(self, item, spider=None):
        return succeed(item)


class SyncMiddleware:
    def process_spider_output(self, response, result, spider):
        yield from result


class AsyncMiddleware:
    async def process_spider_output(self, response, result, spider=None):
        async for output in result:
            yield output


STYLE_SETTINGS = {
    "deferred": {"ITEM_PIPELINES": {Clean: 100, Validate: 200, Dedup: 300, ReturnsDeferred: 400}},
    "sync-middleware": {"SPIDER_MIDDLEWARES": {SyncMiddleware: 543}},
    "async-middleware": {"SPIDER_MIDDLEWARES": {AsyncMiddleware: 543}},
}


class Workload(CrawlSpider):
    name = "workload"
    style = ""
    custom_settings = {
        "CONCURRENT_REQUESTS": work.CONCURRENCY,
        "CONCURRENT_REQUESTS_PER_DOMAIN": work.CONCURRENCY,
        "ITEM_PIPELINES": {Clean: 100, Validate: 200, Dedup: 300},
        "LOG_LEVEL": "ERROR",
    }

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.settings.setdict(STYLE_SETTINGS.get(spider.style, {}), "spider")
        crawler.signals.connect(spider.start_timing, scrapy.signals.engine_started)
        crawler.signals.connect(spider.stop_timing, scrapy.signals.engine_stopped)
        spider.items_a_page = work.ITEMS_A_PAGE if spider.workload == "items" else 1
        spider.item_class = Book if spider.style == "item-class" else dict
        return spider

    def start_timing(self):
        self.stopwatch = work.Stopwatch()

    def stop_timing(self):
        self.stopwatch.report()

    async def start(self):
        for request in self.start_requests():
            yield request

    def start_requests(self):
        callback = self.parse_async if self.style == "async-callback" else self.parse_page
        for url in work.urls(self.workload, self.site, self.size):
            yield scrapy.Request(url, self.parse_listing if self.workload == "shop" else callback)

    def parse_page(self, response):
        return work.items_of_page(response.url, self.items_a_page, self.item_class)

    async def parse_async(self, response):
        await asyncio.sleep(0)
        for item in self.parse_page(response):
            yield item

    def parse_listing(self, response):
        yield from response.follow_all(css="a.book", callback=self.parse_book)

    def parse_book(self, response):
        yield work.item_of_book(response.url, response)
