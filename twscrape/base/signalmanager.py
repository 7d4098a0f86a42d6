"""Connects receivers to a crawl's signals, and sends them."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar
from weakref import WeakSet

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.awaiting import maybe_deferred_to_future
from twscrape.base.channel import Channel, Results
from twscrape.base.hooks import Hook


class SignalManager:
    """Owns one sender's channels, one for each signal."""

    # For code that listens to every crawl at once: the managers there are, and whom to tell of a new one.
    instances: ClassVar["WeakSet[SignalManager]"] = WeakSet()
    on_create: ClassVar[list[Callable[["SignalManager"], None]]] = []

    def __init__(self, sender: object = None) -> None:
        self.sender = sender
        self._channels: dict[object, Channel] = {}
        self.instances.add(self)
        for tell in self.on_create:
            tell(self)

    def channel(self, signal: object) -> Channel:
        if signal not in self._channels:
            self._channels[signal] = Channel(signal, self.sender)
        return self._channels[signal]

    def connect(self, receiver: Hook, signal: object, **kwargs: object) -> None:
        self.channel(signal).connect(receiver)

    def disconnect(self, receiver: Hook, signal: object, **kwargs: object) -> None:
        self.channel(signal).disconnect(receiver)

    def disconnect_all(self, signal: object, **kwargs: object) -> None:
        self.channel(signal).receivers = ()

    def send_catch_log(self, signal: object, **kwargs: Any) -> Results:
        quiet = kwargs.pop("dont_log", ())
        dont_log = tuple(quiet) if isinstance(quiet, Sequence) else (quiet,)
        return self.channel(signal).by_keyword(kwargs).send(dont_log=dont_log)

    def send_catch_log_deferred(self, signal: object, **kwargs: object) -> Deferred[Results]:
        """Fires with each receiver's result or Failure, once all have finished."""
        return self.channel(signal).by_keyword(kwargs).send_and_gather()

    async def send_catch_log_async(self, signal: object, **kwargs: object) -> Results:
        results = await maybe_deferred_to_future(self.send_catch_log_deferred(signal, **kwargs))
        return [(receiver, result.value if isinstance(result, Failure) else result) for receiver, result in results]

    async def wait_for(self, signal: object) -> None:
        sent: Deferred[None] = Deferred()

        def notice() -> None:
            self.disconnect(notice, signal)
            sent.callback(None)

        self.connect(notice, signal)
        await maybe_deferred_to_future(sent)
