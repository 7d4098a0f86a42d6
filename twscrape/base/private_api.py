"""Every use of a private part of Twisted or the standard library. ``test_private_api.py`` has a test for each.

These stay where they are:

- ``Deferred._runningCallbacks``, in ``awaiting.has_value``, which runs several times a page.
- ``twisted.web._newclient``, in ``exceptions``, which lies below this folder.
- parsel's, in ``http/selector.py``, and those of ``http.cookiejar``, in ``downloader/middlewares/cookiejar.py``.
"""

import asyncio
import logging.config
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType

from twisted.internet.interfaces import IReadDescriptor
from twisted.logger import globalLogBeginner, globalLogPublisher

# Takes the loggers that a configuration does not name, the children of those it does, and whether to disable.
LoggerDisabler = Callable[[list[str], list[str], bool], None]

# Gives None where the public function raises, which is slower.
running_loop: Callable[[], asyncio.AbstractEventLoop | None] = asyncio._get_running_loop


def loop_of(reactor: object) -> asyncio.AbstractEventLoop | None:
    """The asyncio reactor's loop, or None for any other reactor."""
    return getattr(reactor, "_asyncioEventloop", None)


def stop_thread_pool(reactor: object) -> None:
    """Ends the reactor's threads, so that it makes a new pool if it runs again."""
    reactor._stopThreadPool()  # type: ignore[attr-defined]


def stop_printing_critical_events() -> None:
    """Until its logging is begun, Twisted prints critical events to stderr itself."""
    if (printer := globalLogBeginner._temporaryObserver) is not None:
        globalLogPublisher.removeObserver(printer)


def wrap_logger_disabling(wrapper: Callable[[LoggerDisabler, list[str], list[str], bool], None]) -> None:
    """Puts ``wrapper`` around the step in which ``dictConfig`` and ``fileConfig`` disable existing loggers."""
    names = vars(logging.config)
    names["_handle_existing_loggers"] = partial(wrapper, names["_handle_existing_loggers"])


def current_frame(thread: int) -> FrameType | None:
    return sys._current_frames().get(thread)


def skip_log_context(reactor: object, transport: IReadDescriptor) -> None:
    """The asyncio reactor wraps every read in a context for Twisted's old log, which is slow to set up."""
    loop, handle = loop_of(reactor), getattr(reactor, "_readOrWrite", None)
    if loop is not None and handle is not None:
        loop.add_reader(transport.fileno(), handle, transport, True)


def call_before_joining_threads(callback: Callable[[], object]) -> None:
    """Python runs ``atexit`` only after it has waited for them."""
    with suppress(RuntimeError):  # It is waiting for them already.
        threading._register_atexit(callback)  # type: ignore[attr-defined]
