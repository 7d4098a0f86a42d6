"""Tells which of a service's crawls the running code belongs to.

Twisted carries no context from a timer or a socket to its callback. So each crawl is given a view of the reactor
that does.
"""

from collections.abc import Callable
from contextvars import Context, ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from zope.interface import directlyProvides, providedBy

from twscrape.base.protocols import Reactor

_T = TypeVar("_T")


@dataclass
class Label:
    name: str
    log_level: int

    def run(self, function: Callable[..., _T], /, *args: object, **kwargs: object) -> _T:
        token = current_label.set(self)
        try:
            return function(*args, **kwargs)
        finally:
            current_label.reset(token)


current_label: ContextVar[Label | None] = ContextVar("current_label", default=None)


class _View:
    def __init__(self, target: Any, label: Label) -> None:
        self._target = target
        self.label = label
        directlyProvides(self, providedBy(target))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


class LabelledReactor(_View):
    def __init__(self, reactor: Reactor, label: Label) -> None:
        super().__init__(reactor, label)
        self.seconds = reactor.seconds
        if hasattr(reactor, "callFromThread"):
            self.callFromThread = partial(unlabelled, reactor.callFromThread, label.run)

    def callLater(self, delay: float, /, *call: object, **kwargs: object) -> object:
        return unlabelled(self._target.callLater, delay, self.label.run, *call, **kwargs)

    def connectTCP(self, host: str, port: int, factory: object, *args: object, **kwargs: object) -> object:
        return self._target.connectTCP(host, port, _Factory(factory, self.label), *args, **kwargs)


class _Factory(_View):
    def buildProtocol(self, address: object) -> object:
        protocol = self._target.buildProtocol(address)
        return protocol and _Protocol(protocol, self.label)

    def clientConnectionFailed(self, *args: object) -> None:
        self.label.run(self._target.clientConnectionFailed, *args)


class _Protocol(_View):
    def __init__(self, protocol: Any, label: Label) -> None:
        super().__init__(protocol, label)
        for event in ("makeConnection", "dataReceived", "connectionLost"):
            setattr(self, event, partial(label.run, getattr(protocol, event)))


def unlabelled(schedule: Callable[..., _T], /, *args: object, **kwargs: object) -> _T:
    """The asyncio reactor runs all its timers in the context of whoever last set one."""
    return Context().run(schedule, *args, **kwargs)
