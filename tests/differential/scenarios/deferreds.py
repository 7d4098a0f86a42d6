"""Old hooks that Scrapy 2.17 still runs, though with warnings."""

from scrapy.exceptions import DropItem
from scrapy.http import Response
from twisted.internet.defer import inlineCallbacks

from .kit import Current, failing, later, note, page


def fail_later(error):
    def throw(_):
        raise error

    return later().addCallback(throw)


class CallbackFiresWithList(Current):
    def parse(self, response):
        return later([{"n": 1}, {"n": 2}])


class CallbackFails(Current):
    def parse(self, response):
        return fail_later(KeyError("callback"))


class InlineCallback(Current):
    custom_settings = {"WARN_ON_GENERATOR_RETURN_VALUE": False}

    @inlineCallbacks
    def parse(self, response):
        n = yield later(1)
        return [{"n": n}]


class ErrbackFires(Current):
    def first(self):
        yield failing(errback=lambda failure: later([{"n": 1}]))


class ErrbackFails(Current):
    def first(self):
        yield failing(errback=lambda failure: fail_later(failure.value))


class DeferredPipeline:
    def open_spider(self, spider):
        return later().addCallback(lambda _: note("opened", spider))

    def process_item(self, item, spider):
        return later({**item, "later": True}) if item["n"] == 1 else fail_later(DropItem("even"))

    def close_spider(self, spider):
        return later().addCallback(lambda _: note("closed", spider))


class InlinePipeline:
    @inlineCallbacks
    def process_item(self, item, spider):
        return {**item, "inline": (yield later(True))}


class Pipelines(Current):
    pipelines = (DeferredPipeline, InlinePipeline)

    def parse(self, response):
        note("parse")
        return [{"n": 1}, {"n": 2}]

    def closed(self, reason):
        note("spider_closed")


class DeferredDownloaderMiddleware:
    def process_request(self, request, spider):
        return later().addCallback(lambda _: note("request", spider))

    def process_exception(self, request, exception, spider):
        note("exception", exception)
        return later(Response(request.url, body=b"rescued"))

    @inlineCallbacks
    def process_response(self, request, response, spider):
        return response.replace(body=response.body + (yield later(b" later")))


class DownloaderMiddleware(Current):
    downloader_middlewares = (DeferredDownloaderMiddleware,)

    def first(self):
        yield failing()

    def parse(self, response):
        yield {"body": response.body.decode()}


class SignalHandlers(Current):
    receivers = {"spider_opened": "opened", "item_scraped": "scraped", "engine_stopped": "stopped"}

    def opened(self, spider):
        return later().addCallback(lambda _: note("opened"))

    def first(self):
        note("start")
        yield page()

    @inlineCallbacks
    def scraped(self, item, **others):
        yield later()
        note("scraped", item)

    def closed(self, reason):
        note("closing")
        return later().addCallback(lambda _: note("closed"))

    def stopped(self):
        note("stopped")


class InlineHandlerTakesFewArguments(Current):
    receivers = {"item_scraped": "scraped"}

    @inlineCallbacks
    def scraped(self, item):
        note((yield later(item)))
