"""What Scrapy 2.11 could not run, alone and together with the old."""

import asyncio

from idioms import old
from idioms.base import Showing
from idioms.old import A, B
from scrapy import Request
from scrapy.utils.asyncio import call_later, create_looping_call, run_in_thread
from scrapy.utils.decorators import inthread
from scrapy.utils.reactor import CallLaterOnce


class AsyncStart(Showing):
    expected = [B]

    async def start(self):
        await asyncio.sleep(0.001)
        yield Request(self.site + "/b")


class Spiderless:
    def process_request(self, request):
        request.meta["asked"] = True

    async def process_spider_output(self, response, result):
        async for item in result:
            yield {**item, "asked": response.meta["asked"]}

    async def process_item(self, item):
        return {**item, "piped": await asyncio.sleep(0.001, True)}


class HooksWithoutSpider(Showing):
    custom_settings = {
        name: {Spiderless: 1} for name in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES")
    }
    expected = [{**A, "asked": True, "piped": True}]


class AwaitingBoth(Showing):
    """Although another module of the project imports the reactor as it loads."""

    expected = [{"sum": 7}]

    async def parse(self, response):
        yield {"sum": await old.soon(1) + await asyncio.sleep(0.001, 2) + await old.soon(4)}


class OldAndNew(AsyncStart):
    paths = []
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {Spiderless: 1},
        "SPIDER_MIDDLEWARES": {Spiderless: 1, old.Doubling: 2, old.Rerouting: 3},
        "ITEM_PIPELINES": {Spiderless: 1, old.Stamping: 2},
        "STAMP": 7,
    }
    expected = [{**B, "asked": True, "piped": True, "stamp": 7}] * 2

    async def parse(self, response):
        page = await self.crawler.engine.download_async(Request(response.url))
        yield {"saw": page.text}


class TimersAndThreads(Showing):
    expected = [{"threads": [2, 3], "calls": ["tick", "once"]}]

    async def parse(self, response):
        calls = []
        call_later(0, calls.append, "cancelled").cancel()
        loop = create_looping_call(calls.append, "tick")
        loop.start(60)
        loop.stop()
        once = CallLaterOnce(calls.append, "once")
        once.schedule(0.001)
        once.schedule()
        await once.wait()
        yield {"threads": [await run_in_thread(len, "ab"), await inthread(len)("abc")], "calls": calls}


class ClosingAsync(Showing):
    expected = [A]

    async def parse(self, response):
        self.closing = asyncio.create_task(self.crawler.engine.close_spider_async(reason="enough"))
        await asyncio.sleep(0.001)
        yield A
        yield Request(self.site + "/b", super().parse)
