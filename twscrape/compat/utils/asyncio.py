"""Timers and threads. A crawl always has a reactor, so these use it."""

from collections.abc import AsyncIterable, Callable
from functools import wraps
from importlib import import_module
from typing import ParamSpec, TypeVar

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.internet.task import LoopingCall
from twisted.internet.threads import deferToThread

from twscrape.base.awaiting import call_deferred, event_loop, maybe_deferred_to_future

P = ParamSpec("P")
T = TypeVar("T")


class AsyncioLoopingCall(LoopingCall):
    """A LoopingCall whose function may be a coroutine that uses asyncio."""

    def __init__(self, func: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> None:
        super().__init__(call_deferred, func, *args, **kwargs)


create_looping_call = AsyncioLoopingCall


class CallLaterResult:
    """A timer that may be cancelled even after it has run."""

    def __init__(self, timer: IDelayedCall) -> None:
        self._timer = timer

    def cancel(self) -> None:
        if self._timer.active():
            self._timer.cancel()


def call_later(delay: float, func: Callable[..., object], *args: object) -> CallLaterResult:
    return CallLaterResult(import_module("twisted.internet.reactor").callLater(delay, func, *args))


def is_asyncio_available() -> bool:
    return event_loop() is not None


async def run_in_thread(func: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> object:
    return await maybe_deferred_to_future(deferToThread(func, *args, **kwargs))


async def collect_asyncgen(result: AsyncIterable[T]) -> list[T]:
    return [value async for value in result]


def defers(func: Callable[P, object]) -> Callable[P, Deferred[object]]:
    return wraps(func)(lambda *args, **kwargs: call_deferred(func, *args, **kwargs))


def inthread(func: Callable[P, T]) -> Callable[P, Deferred[T]]:
    return wraps(func)(lambda *args, **kwargs: deferToThread(func, *args, **kwargs))
