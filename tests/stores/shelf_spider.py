"""A user's spider, pipeline, exporters and storage. With ``-a fate=stop`` or ``kill`` the crawl ends half done."""

import json
import os
import signal
from functools import partial
from pathlib import Path

from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater

import twscrape
from twscrape.exceptions import DropItem
from twscrape.feeds import BaseItemExporter, BlockingFeedStorage
from twscrape.pipelines import StorePipeline

PAGES = range(1, 21)
EARLY_PAGES = range(1, 5)
FAILING_PAGE = 2
ITEMS_A_PAGE = 5


def items_of(page):
    return [{"sku": f"{page}-{place}", "title": f'Livre "{place}", é'} for place in range(ITEMS_A_PAGE)]


class Shelf(twscrape.Spider):
    """Besides its good items, each page gives one that is dropped. One page also gives one that errors."""

    name = "shelf"
    fate = None
    custom_settings = {"CONCURRENT_REQUESTS": 1, "CHECKPOINT_INTERVAL": 0.05}

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.pages_done = set()
        self.has_checkpoint = False
        self.held_pages = []

    async def start(self):
        for page in PAGES:
            yield twscrape.Request(f"{self.url}?{page}", cb_kwargs={"page": page})

    async def parse(self, response, page):
        if self.fate == "stop" and page == EARLY_PAGES[-1]:
            os.kill(os.getpid(), signal.SIGTERM)
        if self.fate == "kill" and page == PAGES[-1]:
            await Deferred()
        if self.fate == "kill" and page not in EARLY_PAGES and not self.has_checkpoint:
            self.held_pages.append(Deferred())
            await self.held_pages[-1]
        for item in [*items_of(page), {"sku": "drop"}, *[{"sku": "error"}] * (page == FAILING_PAGE)]:
            yield item
        self.pages_done.add(page)


class Sieve:
    def process_item(self, item):
        if item["sku"] == "drop":
            raise DropItem("unwanted")
        if item["sku"] == "error":
            raise ValueError("broken")
        return item


class Killer:
    """Lets a checkpoint take the early pages, and kills the process during the first that would take later ones."""

    def __init__(self, crawler):
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def process_item(self, item):
        return item

    def checkpoint(self):
        spider, reactor = self.crawler.spider, self.crawler.reactor
        if spider.fate != "kill" or not spider.pages_done >= set(EARLY_PAGES):
            return None
        if spider.pages_done > set(EARLY_PAGES):
            # The pause lets the stores get ahead of the job.
            return deferLater(reactor, 0.1, partial(os.kill, os.getpid(), signal.SIGKILL))
        spider.has_checkpoint = True
        while spider.held_pages:
            reactor.callLater(0, spider.held_pages.pop().callback, None)
        return None


def line_of(item):
    return f"{json.dumps(dict(item))}\n".encode()


class Lines(StorePipeline):
    def write(self, rows):
        with open("items", "ab") as file:
            file.write(b"".join(map(line_of, rows)))


class WritesAsItGoes(BaseItemExporter):
    def __init__(self, file, **options):
        super().__init__(dont_fail=True, **options)
        self.file = file

    def export_item(self, item):
        self.file.write(line_of(item))


class WritesAtTheEnd(WritesAsItGoes):
    def start_exporting(self):
        self.lines = []

    def export_item(self, item):
        self.lines.append(line_of(item))

    def finish_exporting(self):
        self.file.write(b"".join(self.lines))


class Uploads(BlockingFeedStorage):
    """Each upload is added to the earlier ones."""

    mode = "ab"

    def __init__(self, uri, *, feed_options=None):
        self.path = Path(uri.partition("://")[2])

    def _store_in_thread(self, file):
        file.seek(0)
        with file, self.path.open(self.mode) as uploads:
            uploads.write(file.read())


class Puts(Uploads):
    mode = "wb"
