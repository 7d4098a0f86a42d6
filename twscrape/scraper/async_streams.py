"""The streams that have to await. Never compiled: Cython warns about an async generator that is left unread."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from typing import Any

# What a Sieve gives for an output that a filter dropped.
DROPPED = object()


async def sift_async(sieve: Any, stream: AsyncIterable[Any], response: Any, rescue: Any) -> AsyncIterator[Any]:
    try:
        sieve.start(response)
        async for output in stream:
            output = sieve.sift(output, response)
            if output is not DROPPED:
                yield output
        return
    except Exception as raised:
        error = raised
    sieve.hand_over(error, rescue)


async def through_sync_hook(hook: Callable[[Iterable[Any]], Any], stream: AsyncIterable[Any]) -> AsyncIterator[Any]:
    """A synchronous hook cannot wait for its input, so that is collected first, with any exception that ends it."""
    outputs: list[Any] = []
    error = None
    try:
        async for output in stream:
            outputs.append(output)
    except Exception as raised:
        error = raised
    for output in hook(_replayed(outputs, error)):
        yield output


def _replayed(outputs: list[Any], error: Exception | None) -> Iterator[Any]:
    yield from outputs
    if error is not None:
        raise error
