"""The results of methods that a spider calls itself, such as a rule's callback or ``parse_row``."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable

from twscrape.base.awaiting import is_pending


def is_asynchronous(result: object) -> bool:
    return hasattr(result, "__aiter__") or is_pending(result)


async def awaited_outputs(
    result: object, finish: Callable[[object], Iterable[object]], must_collect: bool
) -> AsyncIterator[object]:
    """What ``finish`` makes of the result, once that has come.

    A stream bypasses ``finish`` unless ``must_collect``: an overriding ``process_results()`` expects
    something that a plain loop can read.
    """
    if isinstance(result, Awaitable):
        result = await result
    if isinstance(result, AsyncIterable):
        collected = []
        async for output in result:
            if must_collect:
                collected.append(output)
            else:
                yield output
        result = collected
    for output in finish(result):
        yield output
