"""Runs a user's coroutine on any reactor.

Under asyncio it runs in a Task from its first step, because timeouts, task groups and aiohttp need one.
Elsewhere Twisted drives it. Either way it may await a bare Deferred.
"""

import asyncio
import sys
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Generator, Iterable
from functools import partial
from types import coroutine
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred
from twisted.python.failure import Failure

from twscrape.base.private_api import loop_of, running_loop

_T = TypeVar("_T")

# The event loop holds its Tasks weakly.
_running_tasks: set["asyncio.Task[object]"] = set()


def event_loop() -> asyncio.AbstractEventLoop | None:
    """The asyncio loop that is running, or that the installed reactor is about to run."""
    return running_loop() or loop_of(sys.modules.get("twisted.internet.reactor"))


def start_coroutine(result: Awaitable[_T]) -> Deferred[_T]:
    loop = event_loop()
    if loop is None:
        return Deferred.fromCoroutine(_await(result))
    task = loop.create_task(_await(_forwarding(result, loop)))
    _running_tasks.add(task)
    outcome: Deferred[_T] = Deferred(partial(_cancel_task, task))
    task.add_done_callback(partial(_report_task, outcome))
    return outcome


async def as_async_iterator(source: Iterable[_T] | AsyncIterable[_T]) -> AsyncIterator[_T]:
    if isinstance(source, AsyncIterable):
        async for value in source:
            yield value
    else:
        for value in source:
            yield value


async def _await(awaitable: Awaitable[_T]) -> _T:
    return await awaitable


def _cancel_task(task: "asyncio.Task[_T]", _: object) -> None:
    task.cancel()


def _report_task(outcome: Deferred[_T], task: "asyncio.Task[_T]") -> None:
    _running_tasks.discard(task)
    error = CancelledError() if task.cancelled() else task.exception()
    if outcome.called:
        return
    if error is None:
        outcome.callback(task.result())
    else:
        outcome.errback(Failure(error))


@coroutine
def _forwarding(awaitable: Awaitable[object], loop: asyncio.AbstractEventLoop) -> Generator[object, None, Any]:
    """Runs ``awaitable`` inside a Task, waiting on its behalf wherever it awaits a Deferred."""
    steps = awaitable.__await__()
    error: BaseException | None = None
    while True:
        try:
            awaited = steps.send(None) if error is None else steps.throw(error)
        except StopIteration as end:
            return end.value
        except (SystemExit, KeyboardInterrupt):
            # A Task lets these two stop the event loop.
            return Failure()
        error = None
        try:
            if isinstance(awaited, Deferred):
                yield from _until_fired(awaited, loop)
            else:
                yield awaited
        except BaseException as thrown:
            error = thrown


def _until_fired(deferred: Deferred[object], loop: asyncio.AbstractEventLoop) -> Generator[object, None, None]:
    fired = loop.create_future()

    def wake(result: object) -> object:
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
