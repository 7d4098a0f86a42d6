"""Deals with whatever a hook returns: a value, a Deferred, a coroutine or a Future."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from typing import Any, ParamSpec, TypeGuard, TypeVar

from twisted.internet.defer import Deferred, fail, succeed
from twisted.python.failure import Failure

from twscrape.base.coroutines import event_loop, start_coroutine
from twscrape.base.private_api import running_loop

_P = ParamSpec("_P")
_T = TypeVar("_T")
#: The body of an ``inlineCallbacks`` function, by what it returns.
Steps = Generator[Any, Any, _T]

# Deferred and Awaitable are abstract base classes, which makes isinstance() slow.
_VALUE, _DEFERRED, _OTHER_AWAITABLE = range(3)
_KINDS: dict[type, int] = {}
_MAX_REMEMBERED_TYPES = 10_000


def _kind(result: object) -> int:
    kind = _KINDS.get(type(result))
    if kind is None:
        kind = (
            _DEFERRED if isinstance(result, Deferred) else _OTHER_AWAITABLE if isinstance(result, Awaitable) else _VALUE
        )
        if len(_KINDS) < _MAX_REMEMBERED_TYPES:
            _KINDS[type(result)] = kind
    return kind


def is_pending(result: object) -> bool:
    """Whether this is a Deferred, coroutine or Future rather than a value."""
    return _kind(result) != _VALUE


def is_deferred(result: object) -> TypeGuard[Deferred[Any]]:
    return _kind(result) == _DEFERRED


def as_deferred(result: Any) -> Deferred[Any]:
    kind = _kind(result)
    if kind == _VALUE:
        return fail(result) if result is not None and isinstance(result, Failure) else succeed(result)
    return result if kind == _DEFERRED else start_coroutine(result)  # type: ignore[no-any-return]


def call_deferred(f: Callable[_P, object], /, *args: _P.args, **kw: _P.kwargs) -> Deferred[Any]:
    """Calls ``f`` now, and gives its outcome as a Deferred whether it returns, raises or suspends."""
    try:
        return as_deferred(f(*args, **kw))
    except BaseException:
        return fail()


def has_value(deferred: Deferred[_T]) -> bool:
    """Whether ``deferred.result`` is a final value, which can be read without adding a callback."""
    if not deferred.called or deferred.paused or deferred._runningCallbacks:
        return False
    result = deferred.result
    return result is None or not isinstance(result, Failure)


def then(outcome: Any, step: Callable[..., object], *args: object) -> Any:
    """``addBoth`` for an outcome that is a value, a Failure or a Deferred, and that gives one of the three."""
    if _kind(outcome) == _DEFERRED:
        if not has_value(outcome):
            return outcome.addBoth(step, *args)
        outcome = outcome.result
    try:
        return step(outcome, *args)
    except BaseException:
        return Failure()


def deferred_to_future(d: Deferred[_T]) -> "asyncio.Future[_T]":
    loop = event_loop()
    if loop is None:
        raise RuntimeError("deferred_to_future() requires an installed asyncio reactor or a running asyncio loop.")
    return d.asFuture(loop)


def maybe_deferred_to_future(d: Deferred[_T]) -> Awaitable[_T]:
    """Something that the calling coroutine can await, whoever drives it."""
    loop = running_loop()
    return d.asFuture(loop) if loop is not None and asyncio.current_task(loop) is not None else d
