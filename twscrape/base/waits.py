"""What a crawl is waiting for, by name, and how long it may wait once it is told to stop."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall, IReactorTime
from twisted.python.failure import Failure

from twscrape.base.awaiting import has_value
from twscrape.base.timers import cancel_timer

_T = TypeVar("_T")


class Abandoned(Exception):
    """A step of opening or closing outlasted ``SHUTDOWN_TIMEOUT``."""


class Waits:
    """Owns the hooks that have not finished, and the steps of opening and closing that wait for them."""

    def __init__(self) -> None:
        self.hooks: dict[object, str] = {}
        self.steps: dict[Deferred[object], str] = {}
        self.is_stopping = False
        self._on_stop: list[Callable[[], object]] = []
        self._start_timer: Callable[[Deferred[object]], IDelayedCall] | None = None
        self._timers: dict[Deferred[object], IDelayedCall] = {}

    def name(self, pending: Deferred[_T], hook: str) -> Deferred[_T]:
        """Has the log name this hook if it takes long."""
        if not has_value(pending):
            self.hooks[token := object()] = hook
            pending.addBoth(self._forget, token)
        return pending

    def step(self, pending: Deferred[_T], what: str) -> Deferred[_T] | Deferred[object]:
        """The outcome of ``pending``, or else ``Abandoned``. It is not cancelled, which would pass for its failure."""
        if has_value(pending):
            return pending
        outcome: Deferred[object] = Deferred(lambda _: pending.cancel())
        self.steps[outcome] = what
        if self._start_timer is not None:
            self._timers[outcome] = self._start_timer(outcome)
        pending.addBoth(self._end_step, outcome)
        return outcome

    def on_stop(self, callback: Callable[[], object]) -> None:
        self._on_stop.append(callback)
        if self.is_stopping:
            callback()

    def stop(self) -> None:
        """The crawl is told to stop, perhaps when it is already closing."""
        self.is_stopping = True
        for callback in self._on_stop:
            callback()

    def limit_steps(self, seconds: float, clock: IReactorTime) -> None:
        """From now on each step has this long, so that one which hangs does not keep the stores from closing."""
        if self._start_timer is None:
            self._start_timer = partial(clock.callLater, seconds, self._abandon, seconds)
            self._timers = {outcome: self._start_timer(outcome) for outcome in self.steps}

    def _forget(self, result: _T, token: object) -> _T:
        del self.hooks[token]
        return result

    def _end_step(self, result: object, outcome: Deferred[object]) -> None:
        self.steps.pop(outcome, None)
        cancel_timer(self._timers.pop(outcome, None))
        if not outcome.called:
            outcome.callback(result)

    def _abandon(self, seconds: float, outcome: Deferred[object]) -> None:
        hooks = f" ({', '.join(sorted(set(self.hooks.values())))})" if self.hooks else ""
        problem = f"Gave up waiting for {self.steps[outcome]}{hooks} after {seconds:g} s (SHUTDOWN_TIMEOUT)"
        self._end_step(Failure(Abandoned(problem)), outcome)
