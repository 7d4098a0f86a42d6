"""Finds the user's hooks that keep the reactor to themselves.

Timing each hook would tax every item. Instead a thread looks at the reactor's stack a few times a
second, which costs the crawl nothing and also names a hook that never returns.
"""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType
from typing import NamedTuple

from twscrape.base.frames import is_users_file
from twscrape.base.private_api import current_frame

logger = logging.getLogger("twscrape.extensions.progress")

HEARTBEAT_SECONDS = 0.25
_SAMPLE_SECONDS = 0.1
_REMEMBERED_SAMPLES = 30

_CALLERS_OF_HOOKS = ("twscrape", "twisted")
_MAIN_LOOPS = ("mainLoop", "run_forever")
_DEBUGGERS = ("bdb", "twscrape.cli.shell")

# Shared, so that crawls side by side name a hook once between them.
_named: set[str] = set()


class RunningHook(NamedTuple):
    name: str
    place: str


class Watchdog:
    """Owns the sampling thread, and the hooks that it has lately seen running."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self._last_beat = time.monotonic()
        self._recent: deque[str | None] = deque(maxlen=_REMEMBERED_SAMPLES)
        self._since_beat: Counter[str] = Counter()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Watch the calling thread."""
        done = threading.Event()
        self.beat()
        threading.Thread(target=self._watch, args=(threading.get_ident(), done), name="watchdog", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def beat(self) -> None:
        """The reactor calls this to show that it turns."""
        self._last_beat = time.monotonic()
        self._since_beat = Counter()

    def busiest_hook(self) -> str | None:
        """The hook that was running in most of the recent samples, if there is one."""
        for hook, count in Counter(self._recent.copy()).most_common(1):
            if count > _REMEMBERED_SAMPLES / 2:
                return hook
        return None

    def _watch(self, thread: int, done: threading.Event) -> None:
        while not done.wait(_SAMPLE_SECONDS):
            self._note(running_hook(current_frame(thread)))

    def _note(self, hook: RunningHook | None) -> None:
        self._recent.append(hook.name if hook else None)
        if hook is None or hook.name in _named:
            return
        seen = self._since_beat
        seen[hook.name] += 1
        is_stalled = time.monotonic() - self._last_beat > self.patience + HEARTBEAT_SECONDS
        # A stall may be another hook's doing, or the whole machine's.
        if is_stalled and seen[hook.name] * _SAMPLE_SECONDS > self.patience / 2:
            _named.add(hook.name)
            logger.warning(
                "%s has blocked the reactor for over %g s, at %s. Nothing else runs meanwhile: move the slow"
                " call to a thread with twisted.internet.threads.deferToThread, or await an asynchronous one.",
                hook.name,
                self.patience,
                hook.place,
            )


def blocker_of(thread: int) -> str | None:
    """What a thread that stands still is doing, unless it is waiting for the person at a debugger or shell."""
    frame = current_frame(thread)
    if frame is None or any(each.f_globals.get("__name__") in _DEBUGGERS for each, _ in walk_stack(frame)):
        return None
    hook = running_hook(frame) or RunningHook(frame.f_code.co_name, f"{frame.f_code.co_filename}:{frame.f_lineno}")
    return f"{hook.name} at {hook.place}"


def running_hook(frame: FrameType | None) -> RunningHook | None:
    """The innermost function of the user's that the engine or the reactor has called."""
    hook = None
    while frame is not None and frame.f_code.co_name not in _MAIN_LOOPS:
        module = frame.f_globals.get("__name__", "")
        if module in _DEBUGGERS:
            return None
        if is_users_file(frame.f_code.co_filename):
            hook = frame
        elif hook is not None and module.partition(".")[0] in _CALLERS_OF_HOOKS:
            break
        frame = frame.f_back
    if hook is None:
        return None
    code = hook.f_code
    return RunningHook(getattr(code, "co_qualname", code.co_name), f"{code.co_filename}:{hook.f_lineno}")
