"""Results that suit subclasses of any age.

Older overrides lack later keywords such as ``item``, and use the results of ``media_downloaded``
and ``image_downloaded`` directly, where newer ones await them.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Any

from twisted.internet.defer import Deferred

from twscrape.base.awaiting import as_deferred, is_pending
from twscrape.base.legacy import function_of, keywords_of


class ReadyText(str):
    def __await__(self) -> Generator[None, None, str]:
        yield from ()
        return str(self)


class ReadyDict(dict[str, object]):
    def __await__(self) -> Generator[None, None, dict[str, object]]:
        yield from ()
        return dict(self)


def ready(checksum: str | None) -> ReadyText | None:
    return None if checksum is None else ReadyText(checksum)


def settled(result: object) -> object:
    """The plain value of a result that only poses as an awaitable."""
    if isinstance(result, ReadyText):
        return str(result)
    return dict(result) if isinstance(result, ReadyDict) else result


def call(method: Callable[..., object], *args: object, **optional: object) -> Any:
    """Call a method with those of the optional keywords that it takes."""
    names = keywords_of(function_of(method), tuple(optional))
    return settled(method(*args, **{name: optional[name] for name in names}))


def checksum_after(writes: Iterator[object], checksum: str | None) -> ReadyText | Deferred[object] | None:
    """Lets each write end before taking the next. Gives a Deferred only if one has to be waited for."""
    for write in writes:
        if is_pending(write):
            return as_deferred(write).addCallback(lambda _: settled(checksum_after(writes, checksum)))
    return ready(checksum)
