"""Deals with whatever a hook returns: a value, a Deferred, a coroutine or a Future."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from twisted.internet.defer import Deferred, fail, succeed
from twisted.python.failure import Failure

from twscrape.base.coroutines import event_loop, start_coroutine

_PENDING_BY_TYPE: dict[type, bool] = {}
_MAX_REMEMBERED_TYPES = 10_000


def is_pending(result: object) -> bool:
    """Whether this is a Deferred, coroutine or Future rather than a value."""
    pending = _PENDING_BY_TYPE.get(type(result))
    if pending is None:
        pending = isinstance(result, Awaitable)
        if len(_PENDING_BY_TYPE) < _MAX_REMEMBERED_TYPES:
            _PENDING_BY_TYPE[type(result)] = pending
    return pending


def as_deferred(result: Any) -> Deferred[Any]:
    if isinstance(result, Deferred):
        return result
    if not is_pending(result):
        return fail(result) if isinstance(result, Failure) else succeed(result)
    return start_coroutine(result)


def call_deferred(f: Callable[..., Any], /, *args: Any, **kw: Any) -> Deferred[Any]:
    """Calls ``f`` now, and gives its outcome as a Deferred whether it returns, raises or suspends."""
    try:
        return as_deferred(f(*args, **kw))
    except Exception:
        return fail()


def has_value(deferred: Any) -> bool:
    """Whether ``deferred.result`` is a final value, which can be read without adding a callback."""
    if not deferred.called or deferred.paused or deferred._runningCallbacks:
        return False
    return not isinstance(deferred.result, Failure)


def then(outcome: Any, step: Callable[..., Any], *args: Any) -> Any:
    """``addBoth`` for an outcome that is a value, a Failure or a Deferred, and that gives one of the three."""
    if isinstance(outcome, Deferred):
        if not has_value(outcome):
            return outcome.addBoth(step, *args)
        outcome = outcome.result
    try:
        return step(outcome, *args)
    except Exception:
        return Failure()


def deferred_to_future(d: Deferred[Any]) -> "asyncio.Future[Any]":
    loop = event_loop()
    if loop is None:
        raise RuntimeError("deferred_to_future() requires an installed asyncio reactor or a running asyncio loop.")
    return d.asFuture(loop)


def maybe_deferred_to_future(d: Deferred[Any]) -> Awaitable[Any]:
    """Something that the calling coroutine can await, whoever drives it."""
    loop = asyncio._get_running_loop()
    return d.asFuture(loop) if loop is not None and asyncio.current_task(loop) is not None else d
