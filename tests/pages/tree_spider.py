"""Crawls a tree of pages that all link home. Files in the current folder switch its faults on."""

import os
import signal
import time
from datetime import datetime
from pathlib import Path

from twisted.internet.task import deferLater

import twscrape


def is_on(fault, number):
    return Path(fault).exists() and str(number) in Path(fault).read_text().split()


class OwnDatabase:
    def process_item(self, item):
        if is_on("pipeline-raises", item["id"]):
            raise ConnectionError("the database is down")
        if is_on("pipeline-kills", item["id"]):
            os._exit(9)
        item["seen"] = True
        return item


class Tree(twscrape.Spider):
    name = "tree"
    custom_settings = {
        "ITEM_PIPELINES": {"twscrape.pipelines.DedupPipeline": 1, OwnDatabase: 2},
        "ITEM_KEY": "id",
        "RETRY_BACKOFF": 0,
        "DOWNLOAD_DELAY": 0,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
    }

    async def start(self):
        yield twscrape.Request(f"{self.home}?0")

    async def parse(self, response):
        number = response.url.partition("?")[2]
        yield {"id": f"{number}a", "at": datetime.now(), "clock": time.time()}
        if is_on("callback-raises", number):
            raise KeyError("price")
        if is_on("callback-kills", number):
            await deferLater(self.crawler.reactor, 0.02)
            os.kill(os.getpid(), signal.SIGKILL)
        yield {"id": f"{number}b"}
        for request in response.follow_all(css="a"):
            yield request
