"""The streams that have to await. Never compiled: Cython warns about an async generator that is left unread."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from twscrape.http import Response
    from twscrape.scraper.streams import FusedFilters, Rescue

# What FusedFilters gives for an output that a filter dropped.
DROPPED = object()


async def filter_async(
    filters: FusedFilters, stream: AsyncIterable[object], response: Response | None, rescue: Rescue
) -> AsyncIterator[object]:
    try:
        filters.start(response)
        async for output in stream:
            output = filters.apply(output, response)
            if output is not DROPPED:
                yield output
        return
    except Exception as raised:
        error = raised
    filters.hand_over(error, rescue)


async def through_sync_hook(
    hook: Callable[[Iterable[object]], Any], stream: AsyncIterable[object], batch_size: int | None
) -> AsyncIterator[object]:
    """A synchronous hook cannot wait for its input, so that is collected first, with any exception that ends it."""
    source, has_more = aiter(stream), True
    while has_more:
        outputs, error = await _collect(source, batch_size)
        has_more = len(outputs) == batch_size
        for output in hook(_replayed(outputs, error)):
            yield output


async def _collect(source: AsyncIterator[object], limit: int | None) -> tuple[list[object], Exception | None]:
    outputs: list[object] = []
    try:
        while len(outputs) != limit:
            outputs.append(await anext(source))
    except Exception as error:
        return outputs, None if isinstance(error, StopAsyncIteration) else error
    return outputs, None


def _replayed(outputs: list[object], error: Exception | None) -> Iterator[object]:
    yield from outputs
    if error is not None:
        raise error
