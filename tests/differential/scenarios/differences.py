"""Where twscrape departs from Scrapy 2.17 on purpose."""

from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from scrapy.utils.defer import deferred_from_coro
from twisted.internet import reactor

from .items import Gate
from .kit import Current, Rescuer, failing, later, note, notes, page, pause, settled


class SleepBeforeCallback(Current):
    receivers = {"response_received": "set_timer"}

    def set_timer(self):
        self.timer = later(seconds=0.09).addCallback(lambda _: note("timer") or [])

    def parse(self, response):
        note("callback")
        return self.timer


class ReactorGetsItsTurn(Current):
    bulky = True

    def parse(self, response):
        timer = reactor.callLater(0, note, "reactor turned")
        for n in range(500_000):
            if timer.called:
                break
            yield {"n": n}
        note("callback ends")


class OneRequestActiveTwice(Current):
    async def start(self):
        request = page()
        for _ in range(2):
            self.scraper.enqueue_scrape(Response(request.url), request).addErrback(note)
        note("left over:", await settled(lambda: self.scraper.slot.active_size))
        yield None

    async def parse(self, response):
        await pause()
        return {"n": 1}


class SlowPipeline:
    async def process_item(self, item):
        for _ in range(20):
            await pause(0.005)
        note("stored", item)
        return item

    def close_spider(self):
        note("closed")


class StartItemAtClose(Current):
    pipelines = (SlowPipeline,)

    def first(self):
        yield {"n": 1}

    async def closed(self, reason):
        while len(notes) < 2:
            await pause()


class ErrbackYieldsNone(Current):
    custom_settings = {"CONCURRENT_ITEMS": 1}
    hangs_on_scrapy = True

    def first(self):
        yield failing(errback=self.errback)

    def errback(self, failure):
        yield from (None, {"n": 1}, {"n": 2}, {"n": 3})


class BrokenItemFormatter(LogFormatter):
    def scraped(self, item, response, spider):
        if item["n"] == 1:
            raise RuntimeError("formatter")
        return super().scraped(item, response, spider)


class FormatterRaisesForAnItem(Current):
    custom_settings = {"CONCURRENT_ITEMS": 1, "LOG_FORMATTER": BrokenItemFormatter}
    hangs_on_scrapy = True

    def parse(self, response):
        return [{"n": n} for n in range(1, 6)]


class AsyncOpener:
    async def open_spider(self):
        note("async")


class PlainOpener:
    def open_spider(self):
        note("plain")


class MixedOpenHooks(Current):
    pipelines = (AsyncOpener, PlainOpener)


class Counting:
    def process_spider_exception(self, response, exception):
        note("offered")


class RepeatedOffers(Current):
    layers = (Counting,)

    def parse(self, response):
        yield {"n": 1}
        raise KeyError("callback")


class RaisesAtTheEnd:
    async def process_spider_output(self, response, result):
        async for output in result:
            yield output
        if "n" in output:
            raise ValueError("outer")


class OuterLayerRaisesAfterRecovery(RepeatedOffers):
    layers = (RaisesAtTheEnd, Rescuer)


def tagger(tag):
    class Tagger:
        def process_item(self, item):
            return {**item, tag: True}

    return Tagger


class FactoryMadeClasses(Current):
    pipelines = (tagger("a"), tagger("b"))


class SlowCloser:
    async def close_spider(self):
        await pause()
        note("slow one finished")


class BrokenCloser:
    def close_spider(self):
        raise ValueError("close")


class PlainCloser:
    def close_spider(self):
        note("plain one finished")


class CloseHookRaises(Current):
    pipelines = (PlainCloser, BrokenCloser, SlowCloser)


class NoConcurrentItems(Current):
    custom_settings = {"CONCURRENT_ITEMS": 0}


class AllowedCodesAsText(Current):
    # A value given with -s arrives as text.
    custom_settings = {"HTTPERROR_ALLOWED_CODES": "404"}

    def first(self):
        yield page("/?status=404")


class Stall:
    """Keeps the downloader full until start() stops being read, and then ends the crawl."""

    async def process_request(self, request, spider):
        note(await settled(lambda: spider.read))
        deferred_from_coro(spider.crawler.engine.close_spider_async(reason="measured"))
        await pause()
        raise IgnoreRequest


class LongStart(Current):
    custom_settings = {"CONCURRENT_REQUESTS": 1}
    downloader_middlewares = (Stall,)
    bulky = True
    read, length = 0, 10_500

    def first(self):
        while self.read < self.length:
            self.read += 1
            yield page(dont_filter=True)


class LongStartWithOwnLimit(LongStart):
    custom_settings = {**LongStart.custom_settings, "START_MAX_WAITING_REQUESTS": 10}
    length = 50


class ManyItemsOnSmallPages(Current):
    custom_settings = {"CONCURRENT_REQUESTS": 1}
    pipelines = (Gate,)
    bulky = True
    pages = 26

    def first(self):
        return [page(f"/{n}") for n in range(self.pages)]

    def parse(self, response):
        return [{"n": n} for n in range(100)]


class ManyItemsWithOwnLimit(ManyItemsOnSmallPages):
    custom_settings = {**ManyItemsOnSmallPages.custom_settings, "SCRAPER_MAX_ITEMS_IN_FLIGHT": 100}
    pages = 4
