"""Streams of outputs, which stay synchronous for as long as everything that feeds them is."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator, Sequence
from types import AsyncGeneratorType, GeneratorType
from typing import Any, TypeGuard

from twscrape.base.hooks import can_suspend
from twscrape.base.items import arg_to_iter
from twscrape.base.protocols import OutputFilter
from twscrape.http import Request, Response
from twscrape.scraper.async_streams import DROPPED, filter_async

Stream = Iterable[object] | AsyncIterable[object]
Rescue = Callable[[Exception, int], None]


def is_async(stream: object) -> bool:
    return hasattr(stream, "__aiter__")


def is_stream(value: object) -> TypeGuard[Stream]:
    return hasattr(value, "__iter__") or hasattr(value, "__aiter__")


def as_stream(result: Any) -> Stream:
    """Whatever a callback gave, as a stream of outputs."""
    if type(result) is GeneratorType or type(result) is list:
        return result
    if type(result) is AsyncGeneratorType and not can_suspend(result.ag_code):
        return _read_at_once(result)
    return result if is_async(result) else arg_to_iter(result)


def _read_at_once(generator: AsyncGenerator[object, None]) -> Iterator[object]:
    while True:
        try:
            generator.__anext__().send(None)
        except StopIteration as step:
            output = step.value
        except StopAsyncIteration:
            return
        yield output


class FusedFilters:
    """Neighbouring per-output filters fused into one loop, which also hands exceptions to the onion.

    ``depth`` says where in the onion its input comes from; each filter comes with the depth just outside it.
    """

    def __init__(self, depth: int, filters: Sequence[tuple[int, OutputFilter]]) -> None:
        self._depth = depth
        self._drops_none = bool(filters)
        # Generator bodies begin from the outside in.
        self._begin = tuple([each.begin for _, each in reversed(filters) if each.begin])
        self._for_requests = tuple([(outside, each.request) for outside, each in filters if each.request])
        self._for_items = tuple([(outside, each.item) for outside, each in filters if each.item])

    def over(self, stream: Any, response: Response | None, rescue: Rescue) -> Stream:
        """``rescue(exception, depth)`` either deals with an exception, which ends the stream, or raises."""
        if is_async(stream):
            return filter_async(self, stream, response, rescue)
        return self._sync(stream, response, rescue)

    def _sync(self, stream: Iterable[object], response: Response | None, rescue: Rescue) -> Iterator[object]:
        try:
            self.start(response)
            for output in stream:
                if type(output) is not dict or self._for_items:
                    output = self.apply(output, response)
                if output is not DROPPED:
                    yield output
            return
        except Exception as raised:
            error = raised
        self.hand_over(error, rescue)

    def start(self, response: Response | None) -> None:
        if response is not None:
            for begin in self._begin:
                begin(response)

    def apply(self, output: Any, response: Any) -> object:
        if output is None:
            return DROPPED if self._drops_none else None
        for outside, keep in self._for_requests if isinstance(output, Request) else self._for_items:
            try:
                output = keep(output, response)
            except Exception as error:
                raise _FilterError(error, outside) from None
            if output is None:
                return DROPPED
        return output

    def hand_over(self, error: Exception, rescue: Rescue) -> None:
        if isinstance(error, _FilterError):
            rescue(*error.args)
        else:
            rescue(error, self._depth)


class _FilterError(Exception):
    """Carries a filter's exception, and its depth, out of the loop."""
