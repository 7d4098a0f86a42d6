from scrapy.core.scraper import Slot
from scrapy.http import Response
from scrapy.utils.engine import get_engine_status
from twisted.python.failure import Failure

from .kit import Current, failing, note, page, settled


def figures(slot):
    return f"queue={len(slot.queue)} active={len(slot.active)} size={slot.active_size}"


class SlotAtRest(Current):
    def first(self):
        slot = self.scraper.slot
        note(figures(slot), slot.itemproc_size, slot.closing)
        note(slot.max_active_size, slot.MIN_RESPONSE_SIZE, slot.is_idle(), slot.needs_backout())
        return []


class SlotByHand(Current):
    def first(self):
        slot, request = Slot(2000), page()
        for result in (Response(request.url, body=b"x" * 2001), Failure(ValueError())):
            booked = slot.add_response_request(result, request)
            note("added", figures(slot), slot.is_idle(), slot.needs_backout())
            taken = slot.next_response_request_deferred()
            note("taken", figures(slot), slot.is_idle(), taken == (result, request, booked))
            slot.finish_response(result, request)
            note("finished", figures(slot), slot.is_idle(), booked.called)
        return []


class Weights(Current):
    """Each result is handed in by hand, so that it is alone in the slot."""

    receivers = {"spider_idle": "next_page"}

    def first(self):
        self.waiting = [failing(errback=self.weigh)]
        self.waiting += [page(f"/?size={n}", callback=self.weigh) for n in (5000, 1025, 1024, 0)]
        return []

    def next_page(self):
        if self.waiting:
            note("idle", self.scraper.slot.active_size)
            self.crawler.engine.crawl(self.waiting.pop())

    def weigh(self, result):
        note("busy", self.scraper.slot.active_size, result.request in self.scraper.slot.active)


class Downloads:
    seen = 0

    def process_request(self, request):
        Downloads.seen += 1
        note("download", request)


class AtTheLimit(Current):
    custom_settings = {"SCRAPER_SLOT_MAX_ACTIVE_SIZE": 2000}
    downloader_middlewares = (Downloads,)
    size = 2000

    def first(self):
        yield page(f"/?size={self.size}")

    async def parse(self, response):
        note("backing out:", self.scraper.slot.needs_backout())
        await self.crawler.engine.download_async(page("/direct"))
        self.crawler.engine.crawl(page("/scheduled", callback=self.ignore))
        await settled(lambda: Downloads.seen)
        note("callback ends")

    def ignore(self, response):
        pass


class AboveTheLimit(AtTheLimit):
    size = 2001


class Downloading:
    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        pipeline.crawler = crawler
        return pipeline

    async def process_item(self, item):
        engine = self.crawler.engine
        note("backing out:", engine.scraper.slot.needs_backout())
        return {"length": len((await engine.download_async(page("/?size=7"))).body)}


class PipelineDownloadsDuringBackout(Current):
    custom_settings = {"SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1}
    pipelines = (Downloading,)


class EngineStatus(Current):
    receivers = {"item_scraped": "report"}

    def first(self):
        yield page("/?size=3000")

    def report(self):
        for expression, value in get_engine_status(self.crawler.engine):
            note(expression, *([] if "time" in expression else [value]))
