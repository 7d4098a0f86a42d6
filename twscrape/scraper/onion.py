"""The spider middlewares, as layers around a callback.

A depth counts layers from the callback outwards: depth 0 lies between the callback and the layer with the
highest number. An exception at some depth is offered to the layers from there out, and what one of them
recovers starts again just outside it.
"""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, call_deferred, maybe_deferred_to_future, then
from twscrape.base.loading import ComponentManager
from twscrape.base.protocols import Crawler, OutputFilter
from twscrape.exceptions import InvalidOutput
from twscrape.http import Request, Response
from twscrape.scraper.chain import MutableAsyncChain
from twscrape.scraper.middleware_hooks import MiddlewareHooks, StreamHook
from twscrape.scraper.slot import Result
from twscrape.scraper.streams import FusedFilters, Stream, as_stream, is_stream

# The filters that come first, then each hook with the depth outside it and the filters that follow it.
WayOut = tuple[FusedFilters, list[tuple[StreamHook, int, FusedFilters]]]
ScrapeFunction = Callable[[Any, Request], object]


class SpiderMiddlewareManager(ComponentManager):
    """Owns the onion's layers, and the way out through them from each depth."""

    component_name = "spider middleware"
    setting = "SPIDER_MIDDLEWARES"

    def __init__(self, *middlewares: object, crawler: Crawler | None = None) -> None:
        super().__init__(*middlewares, crawler=crawler)
        spider = crawler and crawler.spider
        self.layers = [MiddlewareHooks(middleware, spider) for middleware in reversed(middlewares)]
        self._inputs = [(layer.input, layer) for layer in reversed(self.layers) if layer.input]
        self._ways_out = [_way_out(self.layers, depth, "output") for depth in range(len(self.layers) + 1)]

    @property
    def methods(self) -> Mapping[str, tuple[object, ...]]:
        """Read-only, since the layers are fused. As in Scrapy, None keeps a layer's place among the outward hooks."""
        outward = ("process_spider_output", "process_spider_exception")
        found = {name: tuple([getattr(each, name, None) for each in self.middlewares[::-1]]) for name in outward}
        for name, step in (("process_spider_input", 1), ("process_start", -1)):
            found[name] = tuple([getattr(each, name) for each in self.middlewares[::step] if hasattr(each, name)])
        return MappingProxyType(found)

    def scrape_response(
        self, scrape_func: ScrapeFunction, response: Response, request: Request, spider: object = None
    ) -> Deferred[MutableAsyncChain]:
        return as_deferred(self.pass_through(lambda *args: call_deferred(scrape_func, *args), response, request))

    def pass_through(self, scrape_func: ScrapeFunction, response: Response, request: Request) -> Any:
        """The outputs as they leave the onion, the Failure that no layer dealt with, or a Deferred of either."""
        try:
            result = self._admit(response)
        except InvalidOutput:
            return Failure()
        return then(as_deferred(scrape_func(result, request)), _Passage(self.layers, self._ways_out, response).leave)

    async def scrape_response_async(
        self, scrape_func: ScrapeFunction, response: Response, request: Request
    ) -> MutableAsyncChain:
        return await maybe_deferred_to_future(self.scrape_response(scrape_func, response, request))

    def wrap_start(self, start: object) -> Stream:
        first, hooks = _way_out(self.layers, 0, "start")
        stream = first.over(as_stream(start), None, _raise)
        for hook, _, filters in hooks:
            stream = filters.over(hook.over(stream), None, _raise)
        return stream

    def _admit(self, response: Response) -> Result:
        """The response, or the Failure of the input hook that refused it."""
        for hook, layer in self._inputs:
            try:
                result = hook(response)
            except InvalidOutput:
                raise
            except BaseException:
                return Failure()
            if result is not None:
                if hasattr(result, "cr_code"):
                    result.close()
                raise layer.invalid("process_spider_input", "raise an exception", result)
        return response


class _Passage:
    """One response's way out through the onion."""

    def __init__(self, layers: list[MiddlewareHooks], ways_out: list[WayOut], response: Response) -> None:
        self._layers = layers
        self._ways_out = ways_out
        self._response = response
        self._outputs = MutableAsyncChain()
        self._offered: list[Exception] = []

    def leave(self, result: Stream | Failure) -> MutableAsyncChain:
        if isinstance(result, Failure):
            self._offer(_exception_of(result), 0, is_lazy=False)
        else:
            self._send_out(result, 0)
        return self._outputs

    def _send_out(self, stream: Stream, depth: int) -> None:
        first, hooks = self._ways_out[depth]
        stream = first.over(stream, self._response, partial(self._offer_past_rescuer, depth) if depth else self._offer)
        for hook, outside, filters in hooks:
            try:
                stream = hook.over(stream, self._response)
            except Exception as error:
                self._offer(error, outside, is_lazy=False)
                return
            stream = filters.over(stream, self._response, self._offer)
        self._outputs.extend(stream)

    def _offer(self, error: Exception, depth: int, is_lazy: bool = True) -> None:
        """Returns if a layer at or outside ``depth`` recovers from the exception, and raises it if none does."""
        if not isinstance(error, Exception) or isinstance(error, InvalidOutput) or id(error) in map(id, self._offered):
            raise error
        self._offered.append(error)
        for outside, layer in enumerate(self._layers[depth:], depth + 1):
            if layer.exception is None:
                continue
            try:
                recovered = layer.exception(self._response, error)
            except Exception as raised:
                return self._offer_beyond(raised, outside - 1, is_lazy)
            if is_stream(recovered):
                return self._send_out(recovered, outside)
            if recovered is not None:
                raise layer.invalid("process_spider_exception", "an iterable", recovered)
        raise error

    def _offer_past_rescuer(self, start: int, error: Exception, depth: int) -> None:
        """What recovered output raises is offered only once it has surfaced in an output hook."""
        if depth > start:
            return self._offer(error, depth)
        for outside, layer in enumerate(self._layers[depth:], depth + 1):
            if layer.output:
                break
            if layer.filter:
                return self._offer(error, outside)
        raise error

    def _offer_beyond(self, error: Exception, depth: int, is_lazy: bool) -> None:
        """What an exception hook raises while the stream is read surfaces in the next output hook."""
        for outside, layer in enumerate(self._layers[depth:], depth + 1):
            if is_lazy and (layer.output or layer.filter):
                return self._offer(error, outside)
        self._offered.append(error)
        raise error


def _way_out(layers: list[MiddlewareHooks], depth: int, kind: str) -> WayOut:
    groups: list[tuple[Any, int, list[tuple[int, OutputFilter]]]] = [(None, depth, [])]
    for outside, layer in enumerate(layers[depth:], depth + 1):
        if hook := getattr(layer, kind):
            groups.append((hook, outside, []))
        elif layer.filter:
            groups[-1][2].append((outside, layer.filter))
    steps = [(hook, outside, FusedFilters(outside, filters)) for hook, outside, filters in groups]
    return steps[0][2], steps[1:]


def _exception_of(failure: Failure) -> Any:
    try:
        failure.raiseException()
    except BaseException as error:
        return error


def _raise(error: Exception, depth: int) -> None:
    raise error
