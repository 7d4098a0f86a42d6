"""The results of methods that a spider calls itself, such as a rule's callback or ``parse_row``."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable
from typing import Any

from twscrape.base.awaiting import is_pending


def is_asynchronous(result: object) -> bool:
    return hasattr(result, "__aiter__") or is_pending(result)


async def awaited_outputs(
    result: Any, finish: Callable[[Any], Iterable[Any]], must_collect: bool
) -> AsyncIterator[Any]:
    """What ``finish`` makes of the result, once that has come.

    A stream bypasses ``finish`` unless ``must_collect``: an overriding ``process_results()`` expects
    something that a plain loop can read.
    """
    if is_pending(result):
        result = await result
    if isinstance(result, AsyncIterable):
        outputs, result = result, []
        async for output in outputs:
            if must_collect:
                result.append(output)
            else:
                yield output
    for output in finish(result):
        yield output
