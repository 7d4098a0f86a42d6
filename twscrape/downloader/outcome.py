"""The result of a handler's method, for callers of either style."""

from collections.abc import Generator
from typing import Any

from twisted.internet.defer import Deferred

from twscrape.base.awaiting import maybe_deferred_to_future


class Outcome(Deferred[Any]):
    """A Deferred that any asyncio Task can await too, so that one method serves old and new subclasses."""

    def __await__(self) -> Generator[Any, None, Any]:
        awaitable = maybe_deferred_to_future(self)
        return super().__await__() if awaitable is self else awaitable.__await__()

    @classmethod
    def of(cls, result: object) -> "Outcome":
        outcome = cls()
        outcome.callback(result)
        return outcome

    @classmethod
    def following(cls, source: Deferred[Any]) -> "Outcome":
        outcome = cls()
        source.chainDeferred(outcome)
        return outcome
