"""The result of a handler's method, for callers of either style."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

from twisted.internet.defer import Deferred

from twscrape.base.awaiting import maybe_deferred_to_future

T = TypeVar("T")


class AwaitableDeferred(Deferred[T]):
    """A Deferred that any asyncio Task can await too, so that one method serves old and new subclasses."""

    def __await__(self) -> Generator[Any, None, T]:
        awaitable = maybe_deferred_to_future(self)
        return super().__await__() if awaitable is self else awaitable.__await__()

    @classmethod
    def of(cls, result: T) -> AwaitableDeferred[T]:
        deferred = cls()
        deferred.callback(result)
        return deferred

    @classmethod
    def following(cls, source: Deferred[T]) -> AwaitableDeferred[T]:
        deferred = cls()
        source.chainDeferred(deferred)
        return deferred
