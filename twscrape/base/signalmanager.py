"""Connects receivers to a crawl's signals, and sends them."""

from collections.abc import Sequence
from typing import Any, ClassVar
from weakref import WeakSet

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape.base.awaiting import maybe_deferred_to_future
from twscrape.base.channel import Channel, Results
from twscrape.base.hooks import Hook


class SignalManager:
    _instances: ClassVar["WeakSet[SignalManager]"] = WeakSet()
    _global_receivers: ClassVar[list[tuple[Hook, object]]] = []

    def __init__(self, sender: object = None) -> None:
        self.sender = sender
        self._channels: dict[object, Channel] = {}
        # Older code listens to every crawl through SignalManager(dispatcher.Any).
        self._is_global = type(sender).__name__ == "_Any"
        self._instances.add(self)
        for receiver, signal in self._global_receivers:
            self.channel(signal).connect(receiver)

    @classmethod
    def connect_everywhere(cls, receiver: Hook, signal: object) -> None:
        """Connects to every crawl, present and future, as the old global dispatcher did."""
        cls._global_receivers.append((receiver, signal))
        for manager in cls._instances:
            manager.channel(signal).connect(receiver)

    @classmethod
    def disconnect_everywhere(cls, receiver: Hook, signal: object) -> None:
        cls._global_receivers[:] = [pair for pair in cls._global_receivers if pair != (receiver, signal)]
        for manager in cls._instances:
            manager.channel(signal).disconnect(receiver)

    def channel(self, signal: object) -> Channel:
        if signal not in self._channels:
            self._channels[signal] = Channel(signal, self.sender)
        return self._channels[signal]

    def connect(self, receiver: Hook, signal: object, **kwargs: Any) -> None:
        if self._is_global:
            self.connect_everywhere(receiver, signal)
        else:
            self.channel(signal).connect(receiver)

    def disconnect(self, receiver: Hook, signal: object, **kwargs: Any) -> None:
        if self._is_global:
            self.disconnect_everywhere(receiver, signal)
        else:
            self.channel(signal).disconnect(receiver)

    def disconnect_all(self, signal: object, **kwargs: Any) -> None:
        self.channel(signal).receivers = ()

    def send_catch_log(self, signal: object, **kwargs: Any) -> Results:
        quiet = kwargs.pop("dont_log", ())
        dont_log = tuple(quiet) if isinstance(quiet, Sequence) else (quiet,)
        return self.channel(signal).by_keyword(kwargs).send(dont_log=dont_log)

    def send_catch_log_deferred(self, signal: object, **kwargs: Any) -> Deferred[Results]:
        """Fires with each receiver's result or Failure, once all have finished."""
        return self.channel(signal).by_keyword(kwargs).send_and_gather()

    async def send_catch_log_async(self, signal: object, **kwargs: Any) -> Results:
        results = await maybe_deferred_to_future(self.send_catch_log_deferred(signal, **kwargs))
        return [(receiver, result.value if isinstance(result, Failure) else result) for receiver, result in results]

    async def wait_for(self, signal: object) -> None:
        sent: Deferred[None] = Deferred()

        def notice() -> None:
            self.disconnect(notice, signal)
            sent.callback(None)

        self.connect(notice, signal)
        await maybe_deferred_to_future(sent)
