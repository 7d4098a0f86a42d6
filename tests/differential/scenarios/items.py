from scrapy.exceptions import CloseSpider, DropItem, NotConfigured
from scrapy.logformatter import LogFormatter
from twisted.internet.defer import Deferred

from .kit import Current, note, page, pause, settled, wait


class Gate:
    """Holds items until no more arrive, notes how many that was, and then stays open."""

    def __init__(self):
        self.held, self.is_open = [], False

    async def process_item(self, item):
        if not self.is_open:
            self.held.append(Deferred())
            await (self.open_when_full() if len(self.held) == 1 else wait(self.held[-1]))
        return item

    async def open_when_full(self):
        note("in progress:", await settled(lambda: len(self.held)))
        self.is_open = True
        for waiting in self.held:
            waiting.callback(None)


class _Many(Current):
    bulky = True
    count = 10

    def parse(self, response):
        return ({"n": n} for n in range(self.count))


class DefaultConcurrency(_Many):
    pipelines = (Gate,)
    count = 120


class LimitedConcurrency(_Many):
    custom_settings = {"CONCURRENT_ITEMS": 3}
    pipelines = (Gate,)


class LimitedAsyncGenerator(LimitedConcurrency):
    async def parse(self, response):
        for item in super().parse(response):
            yield item


class LimitIsPerResponse(LimitedConcurrency):
    def first(self):
        return [page("/a"), page("/b")]


class SignalHandlersCount(_Many):
    custom_settings = {"CONCURRENT_ITEMS": 3}
    receivers = {"item_scraped": "hold"}

    def first(self):
        self.gate = Gate()
        yield page()

    async def hold(self, item):
        await self.gate.process_item(item)


class MixedOutput(Current):
    def parse(self, response):
        yield from (None, "text", 0, [1], page("/next", callback=super().parse), None)


class First:
    def open_spider(self):
        note("open", type(self).__name__)

    def close_spider(self):
        note("close", type(self).__name__)

    def process_item(self, item):
        return {"by": [*item.get("by", []), type(self).__name__]}


class Second(First):
    async def process_item(self, item):
        await pause()
        return super().process_item(item)


class Third(First):
    pass


class PipelineOrder(Current):
    custom_settings = {"ITEM_PIPELINES": {Third: 900, First: 1, Second: 20}}


class Slow:
    async def open_spider(self):
        await self.take_time("open")

    async def close_spider(self):
        await self.take_time("close")

    async def take_time(self, hook):
        note(hook, type(self).__name__)
        await pause()
        note("done")


class AlsoSlow(Slow):
    pass


class OpenAndCloseOverlap(Current):
    pipelines = (Slow, AlsoSlow)

    def parse(self, response):
        note("parse")

    def closed(self, reason):
        note("closed")


class Unconfigured(First):
    def __init__(self):
        raise NotConfigured("no key")


class QuietlyUnconfigured(First):
    @classmethod
    def from_crawler(cls, crawler):
        raise NotConfigured


class UnconfiguredPipelines(Current):
    pipelines = (Unconfigured, QuietlyUnconfigured, Third)


class CannotOpen:
    def open_spider(self):
        raise ValueError("open")


class OpenHookRaises(Current):
    pipelines = (CannotOpen,)


class Last:
    def process_item(self, item):
        note("last pipeline", item)
        return item


class Rewriting:
    def process_item(self, item):
        return {"rewritten": item["n"]}


class Judge:
    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        pipeline.error = crawler.spidercls.error
        return pipeline

    def process_item(self, item):
        if item["rewritten"] == 1:
            raise self.error
        return item


class AsyncJudge(Judge):
    async def process_item(self, item):
        await pause()
        return super().process_item(item)


class Dropped(Current):
    pipelines = (Rewriting, Judge, Last)
    error = DropItem("unwanted")

    def parse(self, response):
        yield {"n": 1}
        yield {"n": 2}


class DroppedAsync(Dropped):
    pipelines = (Rewriting, AsyncJudge, Last)


class DroppedAtItsLevel(Dropped):
    error = DropItem("unwanted", log_level="INFO")


class DroppedAtTheDefaultLevel(Dropped):
    custom_settings = {"DEFAULT_DROPITEM_LOG_LEVEL": "DEBUG"}


class Errored(Dropped):
    error = ValueError("pipeline")


class ErroredAsync(Errored):
    pipelines = DroppedAsync.pipelines


class PipelineRaisesCloseSpider(Dropped):
    error = CloseSpider("enough")


class Silent(LogFormatter):
    def scraped(self, item, response, spider):
        return None

    def dropped(self, item, exception, response, spider):
        return None

    def crawled(self, request, response, spider):
        return None


class FormatterSilencesItems(Dropped):
    custom_settings = {"LOG_FORMATTER": Silent}


class Forgetful:
    def process_item(self, item):
        pass


class PipelineReturnsNone(Dropped):
    pipelines = (Forgetful, Last)
