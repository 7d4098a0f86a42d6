"""Old hooks that only Scrapy 2.11 still runs."""

from .kit import SITE, Scenario, later, note, page, pause


class _Old(Scenario):
    def start_requests(self):
        yield page()


class CallbackFiresWithItem(_Old):
    def parse(self, response):
        return later({"n": 1})


class CallbackFiresWithNone(_Old):
    def parse(self, response):
        return later(None)


class CallbackFiresWithRequest(_Old):
    def parse(self, response):
        return later(page("/next", callback=super().parse))


class StartRequests(_Old):
    start_urls = [SITE + "/unused"]


class StartRequestsReturnsList(Scenario):
    def start_requests(self):
        return [page()]


class StartRequestsThroughSuper(Scenario):
    start_urls = [SITE + "/listed"]

    def start_requests(self):
        for request in super().start_requests():
            yield request.replace(cb_kwargs={"unfiltered": request.dont_filter})

    def parse(self, response, unfiltered):
        yield {"url": response.url, "unfiltered": unfiltered}


class Downloads:
    def process_request(self, request, spider):
        note("download", request.url[-1])

    def process_response(self, request, response, spider):
        note("downloaded")
        return response


class StartRequestsWaitForRoom(Scenario):
    custom_settings = {"CONCURRENT_REQUESTS": 1}
    downloader_middlewares = (Downloads,)

    def start_requests(self):
        for n in range(3):
            note("read", n)
            yield page(f"/{n}", callback=lambda response: None)


class StartRequestsWaitForTheScheduler(StartRequestsWaitForRoom):
    def start_requests(self):
        for name in "ab":
            self.crawler.engine.crawl(page(f"/{name}", callback=lambda response: None))
        yield page("/c", callback=lambda response: None, priority=-1)
        note("read on")


class OuterStart:
    def process_start_requests(self, start_requests, spider):
        for request in start_requests:
            note(type(self).__name__, request, spider)
            yield request.replace(url=request.url + type(self).__name__[0])


class InnerStart(OuterStart):
    pass


class ProcessStartRequests(_Old):
    layers = (OuterStart, InnerStart)


class Configured:
    def __init__(self, colour):
        note(type(self).__name__, colour)

    @classmethod
    def from_settings(cls, settings):
        return cls(settings["COLOUR"])


class ConfiguredExtension(Configured):
    pass


class FromSettings(_Old):
    custom_settings = {"COLOUR": "red", "EXTENSIONS": {ConfiguredExtension: 1}}
    layers = pipelines = downloader_middlewares = (Configured,)


class Underscore:
    def open_spider(self, _):
        note("open", _)

    def process_item(self, item, _):
        note("item", _)
        return item

    def close_spider(self, _spider):
        note("close", _spider)


class Optional:
    def open_spider(self, spider=None):
        note("open", spider)

    def process_item(self, item, spider=None):
        note("item", spider)
        return item

    def close_spider(self, *arguments):
        note("close", *arguments)


class SpiderByPosition(_Old):
    pipelines = (Underscore, Optional)


class Outer:
    def process_spider_output(self, response, result, spider):
        note(type(self).__name__, "begins")
        for output in result:
            note(type(self).__name__, "passes", output)
            yield output


class Inner(Outer):
    pass


class Noting:
    def process_item(self, item, spider):
        note("pipeline", item)
        return item


class SyncOutputStreams(_Old):
    layers = (Outer, Inner)
    pipelines = (Noting,)

    def parse(self, response):
        for n in (1, 2):
            note("yields", n)
            yield {"n": n}


class Slow:
    def process_item(self, item, spider):
        return later(item).addCallback(Noting().process_item, spider)


class OutputIsNotReadAhead(SyncOutputStreams):
    custom_settings = {"CONCURRENT_ITEMS": 1}
    layers = ()
    pipelines = (Slow,)


class Catcher:
    def process_spider_output(self, response, result, spider):
        try:
            yield from result
        except KeyError as exception:
            yield {"caught": str(exception)}


class SyncOutputCatches(_Old):
    layers = (Catcher,)

    def parse(self, response):
        yield {"n": 1}
        raise KeyError("callback")


class Reverser:
    def process_spider_output(self, response, result, spider):
        return list(result)[::-1]


class SyncOutputReturnsList(_Old):
    layers = (Reverser,)

    def parse(self, response):
        return [{"n": 1}, {"n": 2}]


class SyncOutputOverAsyncCallback(_Old):
    layers = (Reverser,)

    async def parse(self, response):
        yield {"n": 1}
        await pause()
        yield {"n": 2}


class AsyncLayer:
    async def process_spider_output(self, response, result, spider):
        async for output in result:
            await pause()
            yield {**output, "async": True}


class SyncBetweenAsyncLayers(SyncOutputReturnsList):
    layers = (AsyncLayer, Reverser)


class Rescuer:
    def process_spider_exception(self, response, exception, spider):
        note("rescues", exception)
        return [{"rescued": 1}]


class SyncOutputSeesRecovery(SyncOutputCatches):
    layers = (Outer, Rescuer, Inner)


class RaisesAtOnce:
    def process_spider_output(self, response, result, spider):
        raise KeyError("layer")


class SyncOutputRaisesAtOnce(_Old):
    layers = (Outer, Rescuer, RaisesAtOnce)


class ReturnsNone:
    def process_spider_output(self, response, result, spider):
        pass


class SyncOutputReturnsNone(_Old):
    layers = (Rescuer, ReturnsNone)
