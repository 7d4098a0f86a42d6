"""The end of a process, where the reactor can keep no deadline: it is blocked, or is waiting for threads to end."""

import logging
import os
import threading
import time
from contextlib import suppress

from twscrape.base.private_api import call_before_joining_threads
from twscrape.base.protocols import Reactor
from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.extensions.progress.watchdog import blocker_of

logger = logging.getLogger("twscrape.crawler")

_LOOK_SECONDS = 0.25


class ExitWatch:
    """Owns the threads that name such a wait, and that end it ``SHUTDOWN_TIMEOUT`` after a SIGTERM."""

    def __init__(self, settings: Settings, reactor: Reactor) -> None:
        self._reactor = reactor
        self._reactors_thread = threading.get_ident()
        self._timeout = min(ours(settings).getfloat("SHUTDOWN_TIMEOUT"), threading.TIMEOUT_MAX)
        self._looks_per_reminder = settings.getfloat("WAIT_WARNING_SECONDS") / _LOOK_SECONDS
        self._is_terminated = False
        self._has_stopped = threading.Event()
        self._is_joining = threading.Event()

    def note_sigterm(self) -> None:
        self._is_terminated = self._timeout > 0
        if self._is_terminated and not self._has_stopped.is_set():
            threading.Thread(target=self._watch_reactor, name="twscrape deadline", daemon=True).start()

    def note_stopping(self) -> None:
        """The reactor is about to wait for its threads."""
        self._has_stopped.set()
        self._is_joining.set()
        threading.Thread(target=self._watch_threads, name="twscrape exit", daemon=True).start()

    def note_return(self) -> None:
        """The program may go on for as long as it likes. When it ends, Python waits for all other threads."""
        self._has_stopped.set()
        self._is_joining.clear()
        call_before_joining_threads(self._is_joining.set)

    def _watch_reactor(self) -> None:
        while not self._has_stopped.wait(_LOOK_SECONDS):
            turned = threading.Event()
            self._reactor.callFromThread(turned.set)
            if not turned.wait(self._timeout) and not self._has_stopped.is_set():
                blocker = blocker_of(self._reactors_thread) or "a debugger"
                self._exit(f"Exiting without closing: {blocker} has blocked the reactor")

    def _watch_threads(self) -> None:
        looks = looks_since_sigterm = unreported = 0
        while self._is_joining.wait():
            time.sleep(_LOOK_SECONDS)
            if not self._is_joining.is_set() or not (names := self._busy_threads()):
                continue
            looks, unreported = looks + 1, unreported + 1
            looks_since_sigterm += self._is_terminated
            if looks_since_sigterm * _LOOK_SECONDS > self._timeout > 0:
                self._exit(f"Exiting at once: {names} has held it up")
            if 0 < self._looks_per_reminder <= unreported:
                unreported = 0
                logger.warning("Still waiting after %g s for %s", looks * _LOOK_SECONDS, names)

    def _busy_threads(self) -> str:
        waiting = (self._reactors_thread, threading.main_thread().ident)
        threads = [each.ident for each in threading.enumerate() if not each.daemon and each.ident not in waiting]
        places = {blocker_of(thread) for thread in threads if thread is not None}
        return "; ".join(sorted(f"a thread in {place}" for place in places if place))

    def _exit(self, problem: str) -> None:
        # It may be the log itself that blocks. A process that is already exiting may start no thread.
        with suppress(RuntimeError):
            threading.Timer(1, os._exit, [1]).start()
        logger.error("%s for %g s (SHUTDOWN_TIMEOUT)", problem, self._timeout)
        os._exit(1)
