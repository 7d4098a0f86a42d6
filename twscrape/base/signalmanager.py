"""Delivers a crawl's signals to their receivers."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, ClassVar
from weakref import WeakSet

from twisted.internet.defer import Deferred, gatherResults
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, call_deferred, is_pending, maybe_deferred_to_future
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.hooks import Hook, accepted_names, adapt_receiver
from twscrape.exceptions import StopDownload

logger = logging.getLogger("twscrape.utils.signal")

Results = list[tuple[Hook, Any]]


class Channel:
    """The receivers of one signal. Senders on a hot path keep it, and test ``receivers`` before sending."""

    def __init__(self, signal: object, sender: object) -> None:
        self._names: Sequence[str] = getattr(signal, "arguments", ())
        self._constants = {"signal": signal, "sender": sender}
        # Replaced, never changed in place, so that a receiver may disconnect during a send.
        self.receivers: tuple[tuple[Hook, Hook], ...] = ()

    def connect(self, receiver: Hook) -> None:
        self.disconnect(receiver)
        self.receivers += ((receiver, adapt_receiver(receiver, self._names, self._constants)),)

    def disconnect(self, receiver: Hook) -> None:
        self.receivers = tuple(pair for pair in self.receivers if pair[0] != receiver)

    def send(self, *args: Any, dont_log: tuple[type[Exception], ...] = ()) -> Results:
        """Calls every receiver, without waiting for any. An exception takes the place of its result."""
        results = []
        for receiver, call in self.receivers:
            try:
                result = call(*args)
            except Exception as error:
                is_expected = isinstance(error, (StopDownload, *dont_log))
                result = Failure() if is_expected else _log_failure(Failure(), receiver)
            if result is not None and is_pending(result):
                result = as_deferred(result).addErrback(_log_failure, receiver).addErrback(lambda _: None)
            results.append((receiver, result))
        return results

    def send_and_wait(self, *args: Any) -> Deferred[Any] | None:
        """Calls every receiver. Returns a Deferred, which never fails, only if one of them suspended."""
        waits = None
        for receiver, call in self.receivers:
            try:
                result = call(*args)
            except Exception:
                _log_failure(Failure(), receiver)
                continue
            if result is not None and is_pending(result):
                waits = waits or []
                waits.append(_paired(as_deferred(result), receiver))
        return gatherResults(waits) if waits else None

    def by_keyword(self, arguments: dict[str, Any]) -> "Channel":
        """This channel as it runs for a sender that chooses its own arguments."""
        named = {**self._constants, **arguments}
        once = Channel(None, None)
        once.receivers = tuple((receiver, _calling_with(receiver, named)) for receiver, _ in self.receivers)
        return once


class SignalManager:
    _instances: ClassVar["WeakSet[SignalManager]"] = WeakSet()
    _global_receivers: ClassVar[list[tuple[Hook, object]]] = []

    def __init__(self, sender: object = None) -> None:
        self.sender = sender
        self._channels: dict[object, Channel] = {}
        self._instances.add(self)
        for receiver, signal in self._global_receivers:
            self.connect(receiver, signal)

    @classmethod
    def connect_everywhere(cls, receiver: Hook, signal: object) -> None:
        """Connects to every crawl, present and future, as the old global dispatcher did."""
        cls._global_receivers.append((receiver, signal))
        for manager in cls._instances:
            manager.connect(receiver, signal)

    @classmethod
    def disconnect_everywhere(cls, receiver: Hook, signal: object) -> None:
        cls._global_receivers[:] = [pair for pair in cls._global_receivers if pair != (receiver, signal)]
        for manager in cls._instances:
            manager.disconnect(receiver, signal)

    def channel(self, signal: object) -> Channel:
        if signal not in self._channels:
            self._channels[signal] = Channel(signal, self.sender)
        return self._channels[signal]

    def connect(self, receiver: Hook, signal: object, **kwargs: Any) -> None:
        self.channel(signal).connect(receiver)

    def disconnect(self, receiver: Hook, signal: object, **kwargs: Any) -> None:
        self.channel(signal).disconnect(receiver)

    def disconnect_all(self, signal: object, **kwargs: Any) -> None:
        self.channel(signal).receivers = ()

    def send_catch_log(self, signal: object, **kwargs: Any) -> Results:
        quiet = kwargs.pop("dont_log", ())
        dont_log = tuple(quiet) if isinstance(quiet, Sequence) else (quiet,)
        return self.channel(signal).by_keyword(kwargs).send(dont_log=dont_log)

    def send_catch_log_deferred(self, signal: object, **kwargs: Any) -> Deferred[Results]:
        """Fires with each receiver's result or Failure, once all have finished."""
        receivers = self.channel(signal).by_keyword(kwargs).receivers
        return gatherResults([_paired(call_deferred(call), receiver) for receiver, call in receivers])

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


def _calling_with(receiver: Hook, named: dict[str, Any]) -> Callable[[], Any]:
    return lambda: receiver(**{name: named[name] for name in accepted_names(receiver, list(named))})


def _paired(outcome: Deferred[Any], receiver: Hook) -> Deferred[tuple[Hook, Any]]:
    return outcome.addErrback(_log_failure, receiver).addBoth(lambda result: (receiver, result))


def _log_failure(failure: Failure, receiver: Hook) -> Failure:
    message = "Error caught on signal handler: %(receiver)s"
    logger.error(message, {"receiver": receiver}, exc_info=failure_to_exc_info(failure))
    return failure
