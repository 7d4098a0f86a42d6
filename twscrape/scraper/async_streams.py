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


async def through_sync_hook(
    hook: Callable[[Iterable[Any]], Any], stream: AsyncIterable[Any], batch_size: int | None
) -> AsyncIterator[Any]:
    """A synchronous hook cannot wait for its input, so that is collected first, with any exception that ends it."""
    source, has_more = aiter(stream), True
    while has_more:
        outputs, error = await _collect(source, batch_size)
        has_more = len(outputs) == batch_size
        for output in hook(_replayed(outputs, error)):
            yield output


async def _collect(source: AsyncIterator[Any], limit: int | None) -> tuple[list[Any], Exception | None]:
    outputs: list[Any] = []
    try:
        while len(outputs) != limit:
            outputs.append(await anext(source))
    except Exception as error:
        return outputs, None if isinstance(error, StopAsyncIteration) else error
    return outputs, None


def _replayed(outputs: list[Any], error: Exception | None) -> Iterator[Any]:
    yield from outputs
    if error is not None:
        raise error
