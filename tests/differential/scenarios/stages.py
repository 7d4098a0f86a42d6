import inspect

from scrapy.core.scraper import Scraper
from scrapy.exceptions import CloseSpider, DontCloseSpider, IgnoreRequest
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from scrapy.pipelines import ItemPipelineManager
from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from .kit import Current, later, note, notes, page, pause, settled, wait


def by_hand(**arguments):
    request = page("/by-hand", **arguments)
    return Response(request.url), request


class WithoutSlot(Current):
    def first(self):
        note(inspect.isgeneratorfunction(inspect.unwrap(Scraper.enqueue_scrape)))
        Scraper(self.crawler).enqueue_scrape(*by_hand()).addErrback(note)
        return []


class StageOrder(Current):
    stages = ["enqueue_scrape", "_scrape_next", "_wait_for_processing", "_scrape", "_check_if_closing"]

    receivers = {"spider_idle": "stop_watching"}

    def first(self):
        for stage in self.stages:
            self.watch(stage, getattr(self.scraper, stage))
        yield page()

    def watch(self, stage, method):
        def watched(*arguments):
            slot = self.scraper.slot
            note(stage, f"queue={len(slot.queue)} active={len(slot.active)}")
            return method(*arguments)

        setattr(self.scraper, stage, watched)

    def stop_watching(self):
        for stage in self.stages:
            vars(self.scraper).pop(stage, None)

    async def parse(self, response):
        await pause()
        note("callback")


class EnqueueWaitsForItems(Current):
    receivers = {"item_scraped": "scraped"}

    async def start(self):
        done = self.scraper.enqueue_scrape(*by_hand())
        note(isinstance(done, Deferred), done.called, self.scraper.slot.active_size)
        note("fired with", await wait(done), self.scraper.slot.active_size)
        yield None

    async def scraped(self):
        await pause()
        note("item done")


class ResponsesDoNotWaitForEachOther(Current):
    async def start(self):
        self.gate = Deferred()
        held = self.scraper.enqueue_scrape(*by_hand(callback=self.held))
        await wait(self.scraper.enqueue_scrape(*by_hand()))
        note("second done, active:", len(self.scraper.slot.active))
        self.gate.callback(None)
        await wait(held)
        yield {"n": 3}

    async def held(self, response):
        await wait(self.gate)
        return {"n": 2}


class SlowCallbackHoldsNoDownload(Current):
    custom_settings = {"CONCURRENT_REQUESTS": 1}

    def first(self):
        return [page(f"/{n}", priority=-n) for n in range(3)]

    async def parse(self, response):
        if response.url.endswith("/0"):
            note("received meanwhile:", await settled(lambda: self.crawler.stats.get_value("response_received_count")))
        else:
            while not notes:
                await pause()


class NeitherResponseNorFailure(Current):
    async def start(self):
        result = await wait(self.scraper.enqueue_scrape("text", page("/odd")))
        note("fired with", result, self.scraper.slot.active_size, self.scraper.slot.is_idle())
        yield page()


class BrokenErrorFormatter(LogFormatter):
    def spider_error(self, failure, request, response, spider):
        raise RuntimeError("formatter")


class FormatterRaisesForSpiderError(Current):
    custom_settings = {"LOG_FORMATTER": BrokenErrorFormatter}

    def parse(self, response):
        raise ValueError("callback")

    def closed(self, reason):
        note(self.scraper.slot.active_size, self.scraper.slot.is_idle())


class Closing:
    def close_spider(self):
        note("pipeline closes")


class CloseWaitsForTheSlot(Current):
    pipelines = (Closing,)

    def parse(self, response):
        self.scraper.enqueue_scrape(*by_hand(callback=self.slow))
        raise CloseSpider("enough")

    async def slow(self, response):
        while self.scraper.slot.closing is None:
            await pause()
        note("close is waiting")
        return {"n": 1}


class OperationsByName(Current):
    async def start(self):
        scraper, (response, request) = self.scraper, by_hand()
        output = list(await scraper.call_spider_async(response, request))
        note(output, response.request is request)
        await scraper.handle_spider_output_async([*output, None], request, response)
        await scraper.start_itemproc_async({"n": 2}, response=None)
        scraper.handle_spider_error(Failure(KeyError("k")), request, response)
        note(*(type(layer).__name__ for layer in scraper.spidermw.middlewares))
        note(isinstance(scraper.itemproc, ItemPipelineManager))
        yield {"n": 3}


class AsyncProcessor:
    @classmethod
    def from_crawler(cls, crawler):
        return cls()

    async def open_spider_async(self):
        note("open")

    async def process_item_async(self, item):
        await pause()
        return {**item, "processed": True}

    async def close_spider_async(self):
        note("close")


class OldProcessor:
    @classmethod
    def from_crawler(cls, crawler):
        return cls()

    def open_spider(self, spider):
        return later().addCallback(lambda _: note("open"))

    def process_item(self, item, spider):
        return later({**item, "processed": True})

    def close_spider(self, spider):
        return succeed(note("close"))


class OldSubclassProcessor(ItemPipelineManager):
    def open_spider(self, spider):
        note("open")
        return super().open_spider(spider)

    def process_item(self, item, spider):
        processed = super().process_item(item, spider)
        return processed.addCallback(lambda item: {**item, "processed": True})

    def close_spider(self, spider):
        note("close")
        return super().close_spider(spider)


class AsyncItemProcessor(Current):
    custom_settings = {"ITEM_PROCESSOR": AsyncProcessor}


class OldItemProcessor(Current):
    custom_settings = {"ITEM_PROCESSOR": OldProcessor}


class OldSubclassItemProcessor(Current):
    custom_settings = {"ITEM_PROCESSOR": OldSubclassProcessor}


class Peek:
    def process_request(self, request):
        note("download", request, request.meta.get("changed"))


class CrawlOnlyQueues(Current):
    downloader_middlewares = (Peek,)

    def parse(self, response):
        request = page("/crawled", callback=self.yielding)
        self.crawler.engine.crawl(request)
        note("crawl returned")
        request.meta["changed"] = "after crawl"

    def yielding(self, response):
        request = page("/yielded", callback=self.last)
        yield request
        request.meta["changed"] = "after yield"

    def last(self, response):
        yield {"changed": response.meta["changed"]}


class Lifecycle:
    def open_spider(self):
        note("open_spider")

    def close_spider(self):
        note("close_spider")

    def process_item(self, item):
        note("process_item")
        return item


class OpenAndClose(Current):
    pipelines = (Lifecycle,)
    receivers = {
        name: f"on_{name}"
        for name in [
            "spider_opened",
            "engine_started",
            "request_scheduled",
            "request_reached_downloader",
            "response_downloaded",
            "request_left_downloader",
            "response_received",
            "item_scraped",
            "spider_idle",
            "spider_closed",
            "engine_stopped",
        ]
    }

    def first(self):
        note("start")
        yield page()

    def parse(self, response):
        note("parse")
        yield {"n": 1}


# Each is noted once: Scrapy 2.17 now and then sends spider_idle twice.
for _signal, _method in OpenAndClose.receivers.items():
    setattr(OpenAndClose, _method, lambda self, name=_signal: name in notes or note(name))


class IdleHandlerDecides(Current):
    receivers = {"spider_idle": "idle"}
    fed = False

    def first(self):
        return []

    def idle(self):
        if self.fed:
            raise CloseSpider("fed up")
        self.fed = True
        self.crawler.engine.crawl(page())
        raise DontCloseSpider


class RequestsRefusedAtTheScheduler(Current):
    receivers = {"request_scheduled": "veto"}

    def parse(self, response):
        yield page()
        yield page("/vetoed")

    def veto(self, request):
        if request.url.endswith("vetoed"):
            raise IgnoreRequest


class StartRaises(Current):
    def first(self):
        yield page()
        raise ValueError("start")


class StartYieldsAnItem(Current):
    def first(self):
        yield {"n": 0}
        yield page()


class SignalHandlerRaises(Current):
    receivers = {"item_scraped": "broken", "spider_opened": "broken"}

    def broken(self):
        raise ValueError("handler")
