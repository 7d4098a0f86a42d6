"""Crawls ``web.Web``."""

import asyncio
import json
import os

import twscrape
from twscrape import Request
from twscrape.pipelines import DatabasePipeline, DedupPipeline


class Dedup(DedupPipeline):
    def item_key(self, item, spider=None):
        return None if item["key"].startswith("free") else item["key"]


class Sqlite(DatabasePipeline):
    custom_settings = {"DATABASE_URL": "sqlite:///items.db"}


class PostgreSql(DatabasePipeline):
    @classmethod
    def from_crawler(cls, crawler):
        cls.custom_settings = {"DATABASE_URL": crawler.settings["POSTGRESQL_URL"]}
        return super().from_crawler(crawler)


class Buffering:
    """A user's own store, which writes only when it is told to."""

    def open_spider(self):
        self.keys = []

    def process_item(self, item):
        self.keys.append(item["key"])
        return item

    def checkpoint(self):
        with open(f"own-{os.getpid()}.txt", "a") as file:
            file.writelines(f"{key}\n" for key in self.keys)
        self.keys = []


def item(key):
    return {"key": key, "check": key[::-1]}


class WebSpider(twscrape.Spider):
    name = "web"
    custom_settings = {
        "ITEM_PIPELINES": {Dedup: 1, Sqlite: 2, Buffering: 3},
        "ITEM_KEY": "key",
        "DATABASE_TABLE": "items",
        "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
        "DOWNLOAD_DELAY": 0,
        "RETRY_BACKOFF": 0.02,
        "CHECKPOINT_INTERVAL": 0.03,
        "DEFAULT_DROPITEM_LOG_LEVEL": "DEBUG",
        "LOG_LEVEL": "INFO",
    }

    @classmethod
    def update_settings(cls, settings):
        super().update_settings(settings)
        if str(settings["DATABASE_URL"]).startswith("mysql"):
            settings["ITEM_PIPELINES"][DatabasePipeline] = 4
        if settings["POSTGRESQL_URL"]:
            settings["ITEM_PIPELINES"][PostgreSql] = 5

    async def start(self):
        yield Request(f"{self.site}/page?n=0")
        yield Request(f"{self.site}/long", self.parse_long, dont_filter=True)
        for number in range(20):
            await asyncio.sleep(0.02)
            yield Request(f"{self.site}/seed", self.echo, dont_filter=True, cb_kwargs={"key": f"free-seed-{number}"})
            if number % 4 == 0:
                yield item(f"free-start-{number // 4}")

    def parse(self, response):
        number = int(response.url.partition("=")[2])
        self.state.setdefault("pages", set()).add(number)
        yield from response.follow_all(json.loads(response.text))
        yield item(f"page-{number}")
        yield item(f"shelf-{number % 40}")
        if number % 100 == 0:
            yield response.follow(f"/extra?n={number}", lambda _: item(f"free-lambda-{number}"))

    def echo(self, response, key):
        return item(key)

    async def parse_long(self, response):
        for number in range(300):
            yield item(f"free-long-{number}")
            if number % 10 == 0:
                await asyncio.sleep(0.01)
        for number in range(0, int(self.size), 25):
            for copy in (0, 1):
                key = f"free-extra-{number}-{copy}"
                yield response.follow("/extra", self.echo, dont_filter=True, priority=1, cb_kwargs={"key": key})
            await asyncio.sleep(0.005)

    def closed(self, reason):
        self.logger.info("Pages in the state: %d", len(self.state["pages"]) if "pages" in self.state else 0)


class Ballast:
    """Makes the journal need 200 KB from the first item on, however the checkpoints fall."""

    def process_item(self, item, spider):
        spider.state["ballast"] = bytes(200_000)
        return item
