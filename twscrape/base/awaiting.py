"""Turns whatever a hook returns into a Deferred, on any reactor.

Under asyncio a user's coroutine runs in a Task from its first step, because timeouts, task groups and
aiohttp need one. Elsewhere Twisted drives it. Either way it may await a bare Deferred.
"""

import asyncio
import sys
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Generator, Iterable
from functools import partial
from types import coroutine
from typing import Any

from twisted.internet.defer import CancelledError, Deferred, fail, succeed
from twisted.python.failure import Failure

_PENDING_BY_TYPE: dict[type, bool] = {}
_MAX_REMEMBERED_TYPES = 10_000

# The event loop holds its Tasks weakly.
_running_tasks: set["asyncio.Task[Any]"] = set()


def is_pending(result: object) -> bool:
    """Whether this is a Deferred, coroutine or Future rather than a value."""
    pending = _PENDING_BY_TYPE.get(type(result))
    if pending is None:
        pending = isinstance(result, Awaitable)
        if len(_PENDING_BY_TYPE) < _MAX_REMEMBERED_TYPES:
            _PENDING_BY_TYPE[type(result)] = pending
    return pending


def event_loop() -> asyncio.AbstractEventLoop | None:
    """The asyncio loop that is running, or that the installed reactor is about to run."""
    installed = sys.modules.get("twisted.internet.reactor")
    return asyncio._get_running_loop() or getattr(installed, "_asyncioEventloop", None)


def as_deferred(result: Any) -> Deferred[Any]:
    if isinstance(result, Deferred):
        return result
    if not is_pending(result):
        return fail(result) if isinstance(result, Failure) else succeed(result)
    loop = event_loop()
    if loop is None:
        return Deferred.fromCoroutine(_await(result))
    task = loop.create_task(_await(_forwarding(result, loop)))
    _running_tasks.add(task)
    outcome: Deferred[Any] = Deferred(partial(_cancel_task, task))
    task.add_done_callback(partial(_report_task, outcome))
    return outcome


def call_deferred(f: Callable[..., Any], /, *args: Any, **kw: Any) -> Deferred[Any]:
    """Calls ``f`` now, and gives its outcome as a Deferred whether it returns, raises or suspends."""
    try:
        return as_deferred(f(*args, **kw))
    except Exception:
        return fail()


def deferred_to_future(d: Deferred[Any]) -> "asyncio.Future[Any]":
    loop = event_loop()
    if loop is None:
        raise RuntimeError("deferred_to_future() requires an installed asyncio reactor or a running asyncio loop.")
    return d.asFuture(loop)


def maybe_deferred_to_future(d: Deferred[Any]) -> Awaitable[Any]:
    """Something that the calling coroutine can await, whoever drives it."""
    loop = asyncio._get_running_loop()
    return d.asFuture(loop) if loop is not None and asyncio.current_task(loop) is not None else d


async def as_async_iterator(source: Iterable[Any] | AsyncIterable[Any]) -> AsyncIterator[Any]:
    if isinstance(source, AsyncIterable):
        async for value in source:
            yield value
    else:
        for value in source:
            yield value


async def _await(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


def _cancel_task(task: "asyncio.Task[Any]", _: object) -> None:
    task.cancel()


def _report_task(outcome: Deferred[Any], task: "asyncio.Task[Any]") -> None:
    _running_tasks.discard(task)
    error = CancelledError() if task.cancelled() else task.exception()
    if outcome.called:
        return
    if error is None:
        outcome.callback(task.result())
    else:
        outcome.errback(Failure(error))


@coroutine
def _forwarding(awaitable: Awaitable[Any], loop: asyncio.AbstractEventLoop) -> Generator[Any, Any, Any]:
    """Runs ``awaitable`` inside a Task, waiting on its behalf wherever it awaits a Deferred."""
    steps = awaitable.__await__()
    error: BaseException | None = None
    while True:
        try:
            awaited = steps.send(None) if error is None else steps.throw(error)
        except StopIteration as end:
            return end.value
        error = None
        try:
            if isinstance(awaited, Deferred):
                yield from _until_fired(awaited, loop)
            else:
                yield awaited
        except BaseException as thrown:
            error = thrown


def _until_fired(deferred: Deferred[Any], loop: asyncio.AbstractEventLoop) -> Generator[Any, Any, None]:
    fired = loop.create_future()

    def wake(result: Any) -> Any:
        if fired.cancelled():
            return None
        fired.set_result(None)
        # The awaiting coroutine reads the result from the Deferred itself.
        return result

    deferred.addBoth(wake)
    try:
        yield from fired
    except asyncio.CancelledError:
        deferred.cancel()
        raise
