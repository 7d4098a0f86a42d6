"""Runs an item through a row of hooks: by plain calls, until one of them has to wait."""

from collections import Counter
from contextvars import Context, copy_context
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, has_value, is_pending
from twscrape.base.hooks import Hook
from twscrape.scraper.hints import Hints


class Refusal:
    """An item's end in a pipeline that raised."""

    def __init__(self, pipeline: str, error: Any, failure: Failure | None) -> None:
        self.pipeline = pipeline
        self.error = error
        self._failure = failure

    def as_failure(self) -> Failure:
        return self._failure or Failure(self.error, type(self.error), self.error.__traceback__)


class PipelineChain:
    """Owns the pipelines' ``process_item`` hooks, and the count of items that wait in each."""

    def __init__(self, hooks: list[tuple[str, Hook]]) -> None:
        self.use(hooks)
        self._hints = Hints()
        # One Deferred may be returned for many items, and each has to see how it ended.
        self._sharers: dict[Deferred[object], int] = {}
        self.waiting: Counter[str] = Counter()

    def use(self, hooks: list[tuple[str, Hook]]) -> None:
        self._names = [name for name, _ in hooks]
        self._hooks = [hook for _, hook in hooks]

    def run(self, item: object, index: int = 0) -> object:
        """The last hook's result or a Refusal, or else a Deferred, which never fails, of one of the two."""
        for hook in self._hooks[index:] if index else self._hooks:
            try:
                result = hook(item)
            except BaseException as error:
                return Refusal(self._names[index], error, None)
            if type(result) is not dict and result is not item:
                result = self._settle(result, item, index)
                if type(result) is Refusal or type(result) is Deferred:
                    return result
            item = result
            index += 1
        return item

    def _settle(self, result: object, given: object, index: int) -> object:
        if is_pending(result):
            pending = as_deferred(result)
            if not has_value(pending):
                return self._suspend(pending, given, index)
            result = pending.result
        if isinstance(result, Failure):
            return Refusal(self._names[index], result.value, result)
        if result is None and given is not None:
            self._hints.pipeline_returned_none(self._names[index])
        return result

    def _suspend(self, pending: Deferred[object], given: object, index: int) -> Deferred[object]:
        outcome: Deferred[object] = Deferred()
        self.waiting[self._names[index]] += 1
        self._sharers[pending] = self._sharers.get(pending, 0) + 1
        pending.addBoth(self._wake, pending, copy_context(), given, index, outcome)
        return outcome

    def _wake(
        self,
        result: object,
        pending: Deferred[object],
        context: Context,
        given: object,
        index: int,
        outcome: Deferred[object],
    ) -> object:
        self.waiting[self._names[index]] -= 1
        if others := self._sharers.pop(pending) - 1:
            self._sharers[pending] = others
        context.run(self._resume, result, given, index, outcome)
        return None if isinstance(result, Failure) and not others else result

    def _resume(self, result: object, given: object, index: int, outcome: Deferred[object]) -> None:
        result = self._settle(result, given, index)
        if type(result) is not Refusal and type(result) is not Deferred:
            result = self.run(result, index + 1)
        if type(result) is Deferred:
            result.addCallback(outcome.callback)
        else:
            outcome.callback(result)
