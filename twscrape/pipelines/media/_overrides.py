"""Lets subclasses of any age override the media pipelines' methods and call ``super()``.

Older overrides lack later keywords such as ``item``, and use the results of ``media_downloaded``
and ``image_downloaded`` directly, where newer ones await them.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator, Iterable
from functools import lru_cache
from typing import Any

from twscrape.base.awaiting import as_deferred, is_pending
from twscrape.base.hooks import accepted_names


class ReadyText(str):
    def __await__(self) -> Generator[Any, None, str]:
        yield from ()
        return str(self)


class ReadyDict(dict[str, Any]):
    def __await__(self) -> Generator[Any, None, dict[str, Any]]:
        yield from ()
        return dict(self)


def settled(result: Any) -> Any:
    """The plain value of a result that only poses as an awaitable."""
    if isinstance(result, ReadyText):
        return str(result)
    return dict(result) if isinstance(result, ReadyDict) else result


def then(result: Any, proceed: Callable[[Any], Any]) -> Any:
    """``proceed(result)``, as a Deferred only if the result has to be waited for."""
    result = settled(result)
    if is_pending(result):
        return as_deferred(result).addCallback(lambda value: as_deferred(settled(proceed(settled(value)))))
    return proceed(result)


def call(method: Callable[..., Any], *args: Any, **optional: Any) -> Any:
    """Call a method with those of the optional keywords that it takes."""
    names = _accepted(getattr(method, "__func__", method), tuple(optional))
    return settled(method(*args, **{name: optional[name] for name in names}))


_accepted = lru_cache(maxsize=256)(accepted_names)


def constructor_keywords(cls: type, offered: Iterable[str]) -> set[str]:
    """Those of the offered keywords that a constructor takes, or passes up to one that does."""
    taken: set[str] = set()
    for base in cls.__mro__:
        if "__init__" in vars(base):
            parameters = inspect.signature(vars(base)["__init__"]).parameters
            taken.update(parameters)
            if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
                break
    return taken.intersection(offered)
