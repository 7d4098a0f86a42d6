"""Things that people do by accident, or rarely, around the Scraper."""

from scrapy.exceptions import CloseSpider, DropItem
from scrapy.http import Response
from twisted.internet.defer import CancelledError
from twisted.python.failure import Failure

from .kit import Current, Rescuer, failing, note, page, pause, wait


class WrongKeywordArguments(Current):
    def first(self):
        yield page(cb_kwargs={"unexpected": 1})


class CallbackIsCancelled(Current):
    async def parse(self, response):
        await pause()
        raise CancelledError


class CoroutineReturnsGenerator(Current):
    async def parse(self, response):
        await pause()
        return super().parse(response)


class CoroutineReturnsRequest(Current):
    async def parse(self, response):
        return page("/next", callback=super().parse)


class CallbackYieldsFailure(Current):
    def parse(self, response):
        yield Failure(KeyError("callback"))
        yield {"n": 1}


class ErrbackReturnsAnotherFailure(Current):
    def first(self):
        yield failing(errback=lambda failure: Failure(KeyError("errback")))


class ErrbackReturnsOneItem(Current):
    def first(self):
        yield failing(errback=lambda failure: {"n": 1})


class ErrbackRetries(Current):
    def first(self):
        yield failing(errback=lambda failure: failure.request.replace(meta={}, dont_filter=True))


class GeneratorErrbackReraises(Current):
    def first(self):
        yield failing(errback=self.errback)

    def errback(self, failure):
        yield {"n": 1}
        failure.raiseException()


class Substitute:
    def process_request(self, request, spider):
        return Response(request.url, request=request.replace(callback=spider.other, cb_kwargs={"n": 2}))


class ResponseCarriesAnotherRequest(Current):
    downloader_middlewares = (Substitute,)

    def other(self, response, n):
        yield {"n": n}


class AsyncInput:
    async def process_spider_input(self, response):
        pass


class InputHookIsCoroutine(Current):
    layers = (Rescuer, AsyncInput)


class ClosingInput:
    def process_spider_input(self, response):
        raise CloseSpider("enough")


class InputHookCloses(Current):
    layers = (ClosingInput,)


class StopsEarly:
    async def process_spider_output(self, response, result):
        async for output in result:
            yield output
            return


class LayerStopsReading(Current):
    layers = (StopsEarly,)

    def parse(self, response):
        yield {"n": 1}
        note("read on")
        yield {"n": 2}


class RequestBeforeCloseSpider(Current):
    def parse(self, response):
        yield page("/never")
        raise CloseSpider("enough")


class ClosesFromOutside(Current):
    async def parse(self, response):
        self.crawler.engine.close_spider(self, "first")
        await pause()
        yield {"n": 1}
        raise CloseSpider("second")


class DownloadReturnsDeferred(Current):
    async def parse(self, response):
        other = await wait(self.crawler.engine.download(page("/?status=404")))
        try:
            await wait(self.crawler.engine.download(failing()))
        except ValueError:
            yield {"n": other.status}


class ReturnsException:
    def process_item(self, item):
        return DropItem("returned")


class PipelineReturnsDropItem(Current):
    pipelines = (ReturnsException,)


class Cancelled:
    async def process_item(self, item):
        await pause()
        raise CancelledError


class PipelineIsCancelled(Current):
    pipelines = (Cancelled,)


class Cheap(DropItem):
    pass


class DropsBySubclass:
    def process_item(self, item):
        raise Cheap("too cheap")


class DropItemSubclass(Current):
    pipelines = (DropsBySubclass,)


class AsyncHandlerRaises(Current):
    receivers = {"item_scraped": "broken"}

    async def broken(self):
        await pause()
        raise ValueError("handler")


class Priorities(Current):
    custom_settings = {"CONCURRENT_REQUESTS": 1}

    def parse(self, response):
        # Not returned: on a busy machine a download may begin while a callback's output is still being read.
        for n in range(1, 6):
            self.crawler.engine.crawl(page(f"/{n}", priority=n // 2, callback=self.child))

    def child(self, response):
        yield {"n": int(response.url[-1])}


class ItemCountCloses(Current):
    custom_settings = {"CLOSESPIDER_ITEMCOUNT": 2}

    def parse(self, response):
        return [{"n": n} for n in (1, 2, 3)]


class ErrorCountCloses(WrongKeywordArguments):
    custom_settings = {"CLOSESPIDER_ERRORCOUNT": 1}
