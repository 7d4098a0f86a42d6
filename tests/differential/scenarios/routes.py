from dataclasses import dataclass

import scrapy
from scrapy.exceptions import CloseSpider, IgnoreRequest

from .kit import Current, Outer, failing, note, page, pause


class ResponseRoute(Current):
    layers = (Outer,)

    def first(self):
        yield page(callback=self.detail, cb_kwargs={"colour": "red"})

    def detail(self, response, colour):
        note("callback", colour)
        yield {"colour": colour}


class _Failing(Current):
    error = ValueError("down")
    errback = None

    def first(self):
        yield failing(self.error, errback=self.errback, cb_kwargs={"unused": 1})


class FailureRoute(_Failing):
    layers = (Outer,)

    def errback(self, failure):
        note("errback", failure, failure.request)
        yield {"n": 1}
        yield page("/next")

    def parse(self, response):
        headers = response.request.headers
        note("depth", response.meta.get("depth"), "referer", headers.get("Referer"))


class NoErrback(_Failing):
    pass


class ErrbackSwallows(_Failing):
    def errback(self, failure):
        note("errback")


class ErrbackReraises(_Failing):
    def errback(self, failure):
        failure.raiseException()


class ErrbackTrapsSomethingElse(_Failing):
    def errback(self, failure):
        failure.trap(KeyError)


class ErrbackReturnsTheFailure(_Failing):
    def errback(self, failure):
        return failure


class AsyncErrbackReraises(_Failing):
    async def errback(self, failure):
        await pause()
        failure.raiseException()


class IgnoredWithoutErrback(_Failing):
    error = IgnoreRequest("unwanted")


class IgnoredAndReraised(ErrbackReraises):
    error = IgnoreRequest("unwanted")


class ErrbackRaisesSomethingNew(_Failing):
    def errback(self, failure):
        raise KeyError("errback")


class IgnoredAndErrbackRaises(ErrbackRaisesSomethingNew):
    error = IgnoreRequest("unwanted")


class GeneratorErrbackRaises(_Failing):
    def errback(self, failure):
        yield {"n": 1}
        raise KeyError("errback")


class AsyncGeneratorErrback(_Failing):
    async def errback(self, failure):
        await pause()
        yield {"n": 1}


class ErrbackCloses(_Failing):
    def errback(self, failure):
        raise CloseSpider("enough")


class GeneratorErrbackCloses(_Failing):
    def errback(self, failure):
        yield {"n": 1}
        raise CloseSpider("enough")


class CallbackCloses(Current):
    def parse(self, response):
        raise CloseSpider("enough")


class GeneratorCloses(Current):
    def parse(self, response):
        yield {"n": 1}
        raise CloseSpider("enough")


class ClosesWithoutReason(Current):
    def parse(self, response):
        raise CloseSpider("")


class CallbackRaises(Current):
    def parse(self, response):
        raise KeyError("callback")


class GeneratorRaises(Current):
    def parse(self, response):
        yield {"n": 1}
        raise KeyError("callback")


class CoroutineRaises(Current):
    async def parse(self, response):
        await pause()
        raise KeyError("callback")


class AsyncGeneratorRaises(Current):
    async def parse(self, response):
        yield {"n": 1}
        await pause()
        raise KeyError("callback")


class CallbackRaisesIgnoreRequest(Current):
    def parse(self, response):
        raise IgnoreRequest("callback")


class CallbackErrorSkipsTheErrback(CallbackRaises):
    def first(self):
        yield page(errback=note)


class Book(scrapy.Item):
    n = scrapy.Field()


@dataclass
class Point:
    n: int


class _Returning(Current):
    def parse(self, response):
        return self.output


class ReturnsNone(_Returning):
    output = None


class ReturnsDict(_Returning):
    output = {"n": 1}


class ReturnsEmptyDict(_Returning):
    output = {}


class ReturnsItem(_Returning):
    output = Book(n=1)


class ReturnsDataclass(_Returning):
    output = Point(1)


class ReturnsList(_Returning):
    output = [{"n": 1}, None, {"n": 2}]


class ReturnsTuple(_Returning):
    output = ({"n": 1}, {"n": 2})


class ReturnsIterator(_Returning):
    output = iter([{"n": 1}, {"n": 2}])


class ReturnsStr(_Returning):
    output = "text"


class ReturnsBytes(_Returning):
    output = b"raw"


class ReturnsZero(_Returning):
    output = 0


class ReturnsRequest(Current):
    def parse(self, response):
        return page("/next", callback=super().parse)


class CoroutineReturnsOne(Current):
    async def parse(self, response):
        await pause()
        return {"n": 1}


class CoroutineReturnsList(Current):
    async def parse(self, response):
        return [{"n": 1}, {"n": 2}]


class AsyncGenerator(Current):
    async def parse(self, response):
        yield {"n": 1}
        await pause()
        yield {"n": 2}


class DefaultGeneratorReturnsValue(Current):
    def parse(self, response):
        yield {"n": 1}
        return {"n": 2}


class GeneratorReturnsValue(DefaultGeneratorReturnsValue):
    def first(self):
        yield page(callback=self.parse)


class ErrbackGeneratorReturnsValue(_Failing):
    def errback(self, failure):
        yield {"n": 1}
        return {"n": 2}


class GeneratorReturnsNothing(GeneratorReturnsValue):
    def parse(self, response):
        def helper():
            return {"n": 1}

        yield helper()
        return None
