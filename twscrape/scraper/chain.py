"""The chain that carries a response's outputs, and can be extended while it is read."""

from collections.abc import AsyncIterable, Iterable
from typing import Any

# What next_ready() gives when it has no output to give.
EXHAUSTED = object()
MUST_AWAIT = object()


class MutableAsyncChain:
    """Reads iterables, async or not, one after the other. One that raises is left, and the rest stay readable."""

    def __init__(self, *args: Iterable[object] | AsyncIterable[object]) -> None:
        self._sources: list[Any] = list(args)
        self._current: Any = None
        self._is_async = False

    def extend(self, *iterables: Iterable[object] | AsyncIterable[object]) -> None:
        self._sources.extend(iterables)

    def next_ready(self) -> object:
        """The next output if it can be had without awaiting, or else MUST_AWAIT or EXHAUSTED."""
        try:
            while self._current is not None or self._advance():
                if self._is_async:
                    return MUST_AWAIT
                output = next(self._current, EXHAUSTED)
                if output is not EXHAUSTED:
                    return output
                self._current = None
        except BaseException:
            self._current = None
            raise
        return EXHAUSTED

    def __aiter__(self) -> "MutableAsyncChain":
        return self

    async def __anext__(self) -> Any:
        while (output := self.next_ready()) is MUST_AWAIT:
            try:
                return await self._current.__anext__()
            except StopAsyncIteration:
                self._current = None
            except BaseException:
                self._current = None
                raise
        if output is EXHAUSTED:
            raise StopAsyncIteration
        return output

    def _advance(self) -> bool:
        if not self._sources:
            return False
        source = self._sources.pop(0)
        self._is_async = hasattr(source, "__aiter__")
        self._current = source.__aiter__() if self._is_async else iter(source)
        return True
