from scrapy.exceptions import CloseSpider, NotConfigured
from scrapy.utils.python import MutableAsyncChain

from .kit import Current, Inner, Layer, Middle, Outer, Rescuer, note, page, pause


class HookOrder(Current):
    layers = (Outer, Inner)

    def parse(self, response):
        note("callback begins")
        yield {"n": 1}
        yield {"n": 2}


class PlainCallbackRunsFirst(Current):
    layers = (Outer,)

    def parse(self, response):
        note("callback")
        return [{"n": 1}]


class OuterStart:
    async def process_start(self, start):
        note(type(self).__name__, "begins")
        async for request in start:
            note(type(self).__name__, "passes", request.meta.get("is_start_request"))
            yield request


class InnerStart(OuterStart):
    pass


class StartHookOrder(Current):
    layers = (OuterStart, InnerStart)

    def parse(self, response):
        note("is_start_request", response.meta.get("is_start_request"))


class Probe:
    """Notes what the built-ins inside it have done to each request."""

    async def process_spider_output(self, response, result):
        async for request in result:
            seen = request.meta.get("depth"), "Referer" in request.headers
            note(type(self).__name__, request.url[-4:], *seen)
            yield request


class At699(Probe):
    pass


class At701(Probe):
    pass


class At799(Probe):
    pass


class At801(Probe):
    pass


class At899(Probe):
    pass


class At901(Probe):
    pass


class DefaultPositions(Current):
    custom_settings = {
        "URLLENGTH_LIMIT": 40,
        "SPIDER_MIDDLEWARES": {probe: int(probe.__name__[2:]) for probe in (At699, At701, At799, At801, At899, At901)},
    }

    def parse(self, response):
        for path, number in self.settings.getdict("SPIDER_MIDDLEWARES_BASE").items():
            note(path.rpartition(".")[2], number)
        yield page("/" + "long" * 10)
        yield page("/next", callback=self.ignore)

    def ignore(self, response):
        pass


class HttpErrorAtFifty(Current):
    custom_settings = {"SPIDER_MIDDLEWARES": {Outer: 49, Inner: 51}}

    def first(self):
        yield page("/?status=404")


class HttpErrorReachesTheErrback(Current):
    def first(self):
        yield page("/?status=404", errback=self.errback)

    def errback(self, failure):
        note(failure, failure.value.response.status, failure.request)
        yield page("/?status=500", meta={"handle_httpstatus_list": [500]})

    def parse(self, response):
        note(response.status, response.meta["depth"], response.request.headers["Referer"])


class DepthLimit(Current):
    custom_settings = {"DEPTH_LIMIT": 1, "DEPTH_PRIORITY": 5, "DEPTH_STATS_VERBOSE": True}

    def parse(self, response):
        note(response.meta["depth"], response.request.priority)
        yield response.follow(response.url + "x")


class Refuser(Layer):
    def process_spider_input(self, response):
        raise ValueError("input")


class InputRaisesIntoTheErrback(Current):
    layers = (Outer, Refuser, Inner)

    def first(self):
        yield page(errback=self.errback)

    def errback(self, failure):
        note("errback", failure, failure.request)
        return [{"from": "errback"}]


class InputRaisesWithoutErrback(Current):
    layers = (Outer, Rescuer, Refuser, Inner)


class InputRaisesAndErrbackReraises(InputRaisesIntoTheErrback):
    layers = (Outer, Rescuer, Refuser, Inner)

    def errback(self, failure):
        note("errback")
        return failure


class InputRaisesUnhandled(Current):
    layers = (Refuser, Inner)


class ReturnsFalse(Layer):
    def process_spider_input(self, response):
        return False


class InputReturnsFalse(InputRaisesIntoTheErrback):
    layers = (Rescuer, ReturnsFalse, Inner)


class _Raising(Current):
    error = KeyError("callback")

    def parse(self, response):
        yield {"n": 1}
        raise self.error


class CallbackRescued(_Raising):
    layers = (Outer, Rescuer, Inner)


class AsyncCallbackRescued(Current):
    layers = (Outer, Rescuer, Inner)

    async def parse(self, response):
        yield {"n": 1}
        await pause()
        raise KeyError("callback")


class PlainCallbackRescued(Current):
    layers = (Outer, Rescuer, Inner)

    def parse(self, response):
        raise KeyError("callback")


class CloseSpiderRescued(_Raising):
    layers = (Rescuer,)
    error = CloseSpider("enough")


class NobodyRescues(_Raising):
    layers = (Outer, Inner)


class Breaker(Layer):
    async def process_spider_output(self, response, result):
        async for output in result:
            yield output
            raise KeyError("layer")


class LayerRaises(Current):
    layers = (Outer, Rescuer, Middle, Breaker, Inner)

    def parse(self, response):
        yield {"n": 1}
        yield {"n": 2}


class RescuerInsideTheRaiser(Current):
    layers = (Breaker, Rescuer)


class Silencer(Layer):
    def process_spider_exception(self, response, exception):
        return []


class EmptyIterableRescues(_Raising):
    layers = (Rescuer, Silencer)


class AsyncRescuer:
    async def process_spider_exception(self, response, exception):
        await pause()
        yield {"rescued": "async"}


class AsyncGeneratorRescues(_Raising):
    layers = (AsyncRescuer,)


class Appender:
    async def process_spider_output(self, response, result):
        async for output in result:
            yield output
        yield {"appended": 1}


class RecoveredOutputComesLast(_Raising):
    layers = (Rescuer, Appender)


class FailingRescuer:
    def process_spider_exception(self, response, exception):
        yield {"rescued": "partly"}
        raise ValueError("rescuer")


class RecoveredOutputRaises(_Raising):
    layers = (Rescuer, Middle, FailingRescuer)


class RaisingRescuer:
    def process_spider_exception(self, response, exception):
        raise ValueError("hook")


class ExceptionHookRaises(Current):
    layers = (RaisingRescuer,)

    def parse(self, response):
        raise KeyError("callback")


class ReturnsNumber:
    def process_spider_exception(self, response, exception):
        return 1


class ExceptionHookReturnsNonsense(_Raising):
    layers = (Rescuer, ReturnsNumber)


class ChainGrowsWhileRead(Current):
    async def start(self):
        async def numbers(*values):
            for value in values:
                yield value

        chain = MutableAsyncChain(numbers(1, 2), [3])
        async for number in chain:
            note(number)
            if number in (1, 4):
                chain.extend(numbers(number + 3))
        yield page()


class CoroutineOutput:
    async def process_spider_output(self, response, result):
        return result


class CoroutineOutputHook(Current):
    layers = (CoroutineOutput,)


class Universal:
    def process_spider_output(self, response, result):
        note("sync")
        yield from result

    async def process_spider_output_async(self, response, result):
        note("async")
        async for output in result:
            yield output


class BothOutputHooks(Current):
    layers = (Universal,)


class Shuffled:
    def process_spider_input(self, spider, response):
        note(spider, response)

    async def process_spider_output(self, spider, result, response):
        note(spider, response)
        async for output in result:
            yield output


class ArgumentsInAnotherOrder(Current):
    layers = (Shuffled,)


class Unconfigured(Layer):
    def __init__(self):
        raise NotConfigured


class UnconfiguredLayer(Current):
    layers = (Unconfigured, Inner)
