"""Breaks into a crawl's own code that blocks the reactor for too long.

No timer runs while the reactor is blocked, so a thread keeps watch. Only a signal gets Python out of a system call.
"""

import signal
import threading
from collections.abc import Callable
from types import FrameType

from twscrape.extensions.progress.watchdog import running_hook
from twscrape.service.labels import Label, current_label

# Ignored by default, and otherwise only of use with TCP's urgent data.
_SIGNAL = getattr(signal, "SIGURG", None)
_LOOK_SECONDS = 0.5
_BLOCKED_LOOKS = 4


class Interrupted(RuntimeError):
    """Raised in the code that blocked."""


class Interrupter:
    """Does nothing on Windows, or where the reactor is not in the main thread."""

    def __init__(self, overdue: Callable[[], list[Label]]) -> None:
        self._overdue = overdue
        self._looks_since_beat = 0
        self._is_over = threading.Event()

    def start(self) -> None:
        if _SIGNAL is not None and threading.current_thread() is threading.main_thread():
            signal.signal(_SIGNAL, self._interrupt)
            threading.Thread(target=self._watch, args=(_SIGNAL,), name="twscrape timeouts", daemon=True).start()

    def beat(self) -> None:
        """The reactor calls this every second while a crawl runs."""
        self._looks_since_beat = 0

    def stop(self) -> None:
        self._is_over.set()

    def _watch(self, number: int) -> None:
        while not self._is_over.wait(_LOOK_SECONDS):
            self._looks_since_beat += 1
            if self._looks_since_beat >= _BLOCKED_LOOKS and self._overdue():
                signal.pthread_kill(threading.main_thread().ident or 0, number)

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        # The engine's own code would be left in a state that nobody has thought of.
        if current_label.get() in self._overdue() and (hook := running_hook(frame)):
            self.beat()  # Whatever runs next is not to blame.
            raise Interrupted(
                f"{hook.name} was blocking the reactor, past the crawl's timeout or SERVICE_STALL_SECONDS"
            )
