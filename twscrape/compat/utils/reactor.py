import asyncio
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module

from twisted.internet.defer import Deferred
from twisted.internet.error import CannotListenError
from twisted.internet.protocol import ServerFactory

from twscrape.base.awaiting import event_loop, maybe_deferred_to_future
from twscrape.base.loading import global_object_name, load_object
from twscrape.compat.utils.asyncio import CallLaterResult, call_later
from twscrape.engine.reactors import *  # noqa: F403


def listen_tcp(portrange: Sequence[int], host: str, factory: ServerFactory) -> object:
    """Listens on the first free port from the first number to the last, or on any if there are none."""
    reactor = import_module("twisted.internet.reactor")
    ports = portrange or [0]
    for port in range(ports[0], ports[-1]):
        with suppress(CannotListenError):
            return reactor.listenTCP(port, factory, interface=host)
    return reactor.listenTCP(ports[-1], factory, interface=host)


class CallLaterOnce:
    """However often it is scheduled before it runs, the function runs once."""

    def __init__(self, func: Callable[..., object], *a: object, **kw: object) -> None:
        self._func = partial(func, *a, **kw)
        self._timer: CallLaterResult | None = None
        self._waiters: list[Deferred[None]] = []

    def schedule(self, delay: float = 0) -> None:
        self._timer = self._timer or call_later(delay, self)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def __call__(self) -> object:
        self._timer = None
        while self._waiters:
            call_later(0, self._waiters.pop(0).callback, None)
        return self._func()

    async def wait(self) -> None:
        self._waiters.append(Deferred())
        await maybe_deferred_to_future(self._waiters[-1])


def set_asyncio_event_loop_policy() -> None:
    if sys.platform == "win32":
        asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())


def verify_installed_asyncio_event_loop(loop_path: str) -> None:
    if not isinstance(event_loop(), load_object(loop_path)):
        installed = global_object_name(type(event_loop()))
        raise RuntimeError(f"The installed event loop ({installed}) does not match the requested one ({loop_path})")
