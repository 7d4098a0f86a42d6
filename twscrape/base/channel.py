"""Calls the receivers of one signal."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from twisted.internet.defer import Deferred, gatherResults
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, call_deferred, is_pending
from twscrape.base.failures import failure_to_exc_info, stop_if_exit
from twscrape.base.hooks import Hook, Picker, adapt_receiver
from twscrape.base.ledger import Ledger
from twscrape.base.legacy import call_with_accepted
from twscrape.base.waits import Waits
from twscrape.exceptions import StopDownload

logger = logging.getLogger("twscrape.utils.signal")

Results = list[tuple[Hook, Any]]


class Channel:
    """The receivers of one signal. Senders on a hot path keep it, and test ``receivers`` before sending."""

    def __init__(self, signal: object, sender: object) -> None:
        self._names: Sequence[str] = getattr(signal, "arguments", ())
        self._constants: dict[str, Any] = {"signal": signal, "sender": sender}
        # Replaced, never changed in place, so that a receiver may disconnect during a send.
        self.receivers: tuple[tuple[Hook, Hook, Picker | None], ...] = ()

    def connect(self, receiver: Hook) -> None:
        self.disconnect(receiver)
        self.receivers += ((receiver, *adapt_receiver(receiver, self._names, self._constants)),)

    def disconnect(self, receiver: Hook) -> None:
        self.receivers = tuple(entry for entry in self.receivers if entry[0] != receiver)

    def send(self, *args: object, dont_log: tuple[type[Exception], ...] = ()) -> Results:
        """Calls every receiver, without waiting for any. An exception takes the place of its result."""
        results = []
        for receiver, call, pick in self.receivers:
            try:
                result = call(*args if pick is None else pick(args))
            except BaseException as error:
                is_expected = isinstance(error, (StopDownload, *dont_log))
                result = Failure() if is_expected else self._log_failure(Failure(), receiver)
            if result is not None and is_pending(result):
                result = as_deferred(result).addErrback(self._log_failure, receiver).addErrback(lambda _: None)
            results.append((receiver, result))
        return results

    def send_and_wait(self, *args: object) -> Deferred[Results] | None:
        """Calls every receiver. Returns a Deferred, which never fails, only if one of them suspended."""
        waits = None
        for receiver, call, pick in self.receivers:
            try:
                result = call(*args if pick is None else pick(args))
            except BaseException:
                self._log_failure(Failure(), receiver)
                continue
            if result is not None and is_pending(result):
                waits = waits or []
                waits.append(self._paired(as_deferred(result), receiver))
        return gatherResults(waits) if waits else None

    def send_and_gather(self) -> Deferred[Results]:
        return gatherResults([self._paired(call_deferred(call), receiver) for receiver, call, _ in self.receivers])

    def by_keyword(self, arguments: Mapping[str, object]) -> "Channel":
        """This channel as it runs for a sender that chooses its own arguments."""
        named = {**self._constants, **arguments}
        once = Channel(None, self._constants["sender"])
        once.receivers = tuple((each, partial(call_with_accepted, each, **named), None) for each, *_ in self.receivers)
        return once

    def _paired(self, outcome: Deferred[object], receiver: Hook) -> Deferred[tuple[Hook, object]]:
        if isinstance(waits := getattr(self._constants["sender"], "waits", None), Waits):
            waits.name(outcome, f"the signal receiver {getattr(receiver, '__qualname__', type(receiver).__name__)}")
        return outcome.addErrback(self._log_failure, receiver).addBoth(lambda result: (receiver, result))

    def _log_failure(self, failure: Failure, receiver: Hook) -> Failure:
        message = "Error caught on signal handler: %(receiver)s"
        logger.error(message, {"receiver": receiver}, exc_info=failure_to_exc_info(failure))
        if isinstance(ledger := getattr(self._constants["sender"], "ledger", None), Ledger):
            ledger.count_receiver_error()
        stop_if_exit(self._constants["sender"], failure.value)
        return failure
