"""One spider middleware, reduced at load time to the calls that the onion makes."""

import inspect
from functools import partial
from typing import Any

from twscrape.base.coroutines import as_async_iterator
from twscrape.base.hooks import Hook, with_arguments
from twscrape.base.legacy import is_built_in, newest_spelling, reads_async
from twscrape.base.loading import global_object_name
from twscrape.base.protocols import OutputFilter
from twscrape.exceptions import InvalidOutput
from twscrape.scraper.async_streams import through_sync_hook
from twscrape.scraper.streams import Stream, is_async, is_stream

# An async start() may be endless, so a synchronous hook cannot be given the whole of it.
_START_BATCH_SIZE = 10_000


class StreamHook:
    """An output or start hook, fed the kind of stream that it was written for."""

    def __init__(self, method: Hook, names: tuple[str, ...], spider: object, spelling: str) -> None:
        self._name = hook_name(method)
        self._call = with_arguments(method, names, spider)
        self._is_async = reads_async(method, spelling)
        self._batch_size = _START_BATCH_SIZE if spelling == "process_start_requests" else None
        if inspect.iscoroutinefunction(method):
            raise TypeError(f"{self._name} must be an asynchronous generator (i.e. use yield)")

    def over(self, stream: Any, *leading: object) -> Stream:
        if self._is_async == is_async(stream):
            return self._checked(*leading, stream)
        if self._is_async:
            return self._checked(*leading, as_async_iterator(stream))
        return through_sync_hook(partial(self._checked, *leading), stream, self._batch_size)

    def _checked(self, *args: object) -> Stream:
        result = self._call(*args)
        if not is_stream(result):
            raise InvalidOutput(f"{self._name} must return an iterable, got {type(result)}")
        return result


class MiddlewareHooks:
    """One layer of the onion: a middleware's input, output, exception and start hooks, or its filter."""

    def __init__(self, middleware: object, spider: object) -> None:
        self.middleware = middleware
        self.input = self._plain("process_spider_input", ("response",), spider)
        self.exception = self._plain("process_spider_exception", ("response", "exception"), spider)
        self.filter: OutputFilter | None = getattr(middleware, "as_output_filter", lambda: None)()
        self.output: StreamHook | None = None
        self.start: StreamHook | None = None
        if self.filter is None and (
            name := newest_spelling(middleware, "process_spider_output_async", "process_spider_output")
        ):
            self.output = StreamHook(getattr(middleware, name), ("response", "result"), spider, name)
        name = newest_spelling(middleware, "process_start", "process_start_requests")
        if name and not (self.filter and is_built_in(getattr(middleware, name))):
            self.start = StreamHook(getattr(middleware, name), (name.removeprefix("process_"),), spider, name)

    def invalid(self, hook: str, allowed: str, result: object) -> InvalidOutput:
        name = hook_name(getattr(self.middleware, hook))
        return InvalidOutput(f"{name} must return None or {allowed}, got {type(result)}")

    def _plain(self, name: str, arguments: tuple[str, ...], spider: object) -> Hook | None:
        method = getattr(self.middleware, name, None)
        # These hooks may not be coroutines, whether or not they await anything.
        return method and with_arguments(method, arguments, spider)


def hook_name(method: Hook) -> str:
    return global_object_name(method) if hasattr(method, "__qualname__") else repr(method)
