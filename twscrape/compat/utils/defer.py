"""Deferred and coroutine helpers for users' code, under the names that Scrapy gives them."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import wraps
from importlib import import_module
from typing import Any

from twisted.internet.defer import Deferred, DeferredList, DeferredSemaphore, gatherResults, succeed
from twisted.internet.task import Cooperator, deferLater
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, call_deferred, is_pending, maybe_deferred_to_future
from twscrape.base.awaiting import deferred_to_future as deferred_to_future
from twscrape.base.hooks import Hook

maybeDeferred_coro = call_deferred


def deferred_from_coro(o: Any) -> Any:
    """A Deferred for an awaitable; anything else as it is."""
    return as_deferred(o) if is_pending(o) else o


def deferred_f_from_coro_f(coro_f: Hook) -> Callable[..., Deferred[Any]]:
    return wraps(coro_f)(lambda *args, **kwargs: as_deferred(coro_f(*args, **kwargs)))


def ensure_awaitable(o: Any, _warn: str | None = None) -> Awaitable[Any]:
    if is_pending(o) and not isinstance(o, Deferred):
        return o  # type: ignore[no-any-return]
    return maybe_deferred_to_future(as_deferred(o))


def defer_result(result: Any) -> Deferred[Any]:
    """A Deferred that fires with a value or Failure once the reactor has had a turn."""
    if isinstance(result, Deferred):
        return result
    reactor: Any = import_module("twisted.internet.reactor")
    return deferLater(reactor, 0, lambda: result)


defer_succeed = defer_fail = defer_result


def mustbe_deferred(f: Hook, *args: object, **kw: object) -> Deferred[Any]:
    """Calls ``f`` now; its outcome never arrives before the reactor has had a turn."""
    return call_deferred(f, *args, **kw).addBoth(defer_result)


def parallel(iterable: Iterable[object], count: int, callable: Hook, *args: object, **named: object) -> Deferred[Any]:
    """Calls ``callable`` on each value, with at most ``count`` calls unfinished."""
    calls = (deferred_from_coro(callable(value, *args, **named)) for value in iterable)
    cooperator = Cooperator()
    return DeferredList([cooperator.coiterate(calls) for _ in range(count)])


def parallel_async(
    async_iterable: AsyncIterable[object], count: int, callable: Hook, *args: object, **named: object
) -> Deferred[Any]:
    """``parallel`` for an async iterable."""

    async def call_all() -> Any:
        places = DeferredSemaphore(count)
        calls = []
        async for value in async_iterable:
            await places.acquire()
            call = call_deferred(callable, value, *args, **named)
            calls.append(DeferredList([call], consumeErrors=True).addCallback(_released, places))
        return await gatherResults(calls)

    return as_deferred(call_all())


def process_chain(callbacks: Iterable[Hook], input: object, *a: object, **kw: object) -> Deferred[Any]:
    """Passes ``input`` through the callbacks in turn."""
    chain = succeed(input)
    for callback in callbacks:
        chain.addCallback(callback, *a, **kw)
    return chain


def process_chain_both(
    callbacks: Iterable[Hook], errbacks: Iterable[Hook], input: object, *a: object, **kw: object
) -> Deferred[Any]:
    chain = as_deferred(input)
    for callback, errback in zip(callbacks, errbacks, strict=False):
        chain.addCallbacks(callback, errback, a, kw, a, kw)
    return chain


def process_parallel(callbacks: Iterable[Hook], input: object, *a: object, **kw: object) -> Deferred[list[Any]]:
    """Gives ``input`` to every callback at once. Fires with their results, or with the first failure."""
    calls = [call_deferred(callback, input, *a, **kw) for callback in callbacks]
    return gatherResults(calls, consumeErrors=True).addErrback(_first_failure)


def iter_errback(iterable: Iterable[Any], errback: Hook, *a: object, **kw: object) -> Iterator[Any]:
    """The values of ``iterable``; an exception goes to ``errback`` instead of the reader."""
    values = iter(iterable)
    while True:
        try:
            yield from values
            return
        except Exception:
            errback(Failure(), *a, **kw)


async def aiter_errback(aiterable: AsyncIterable[Any], errback: Hook, *a: object, **kw: object) -> AsyncIterator[Any]:
    values = aiter(aiterable)
    while True:
        try:
            async for value in values:
                yield value
            return
        except Exception:
            errback(Failure(), *a, **kw)


def _first_failure(failure: Any) -> Any:
    return failure.value.subFailure


def _released(results: list[Any], places: DeferredSemaphore) -> Any:
    places.release()
    return results[0]
