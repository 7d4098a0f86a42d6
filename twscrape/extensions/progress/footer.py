"""Keeps a few lines at the bottom of a terminal while other output scrolls above them.

rich's own Live lays out every log line and the whole display again for each record, which would
slow a crawl that logs at DEBUG many times over. Here a record costs one more write of a cached string.
"""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO


class Footer:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._lock = threading.RLock()  # Threads log too, and so do signal handlers.
        self._text = ""
        self._lines_shown = 0
        self._is_mid_line = False

    def show(self, text: str) -> None:
        """Replace the footer with these whole lines, none wider than the terminal."""
        with self._lock:
            self._text = text
            self._redraw(text)

    def write_above(self, stream: TextIO, text: str, *, redraw: bool) -> int:
        with self._lock:
            self._redraw("")
            written = stream.write(text)
            stream.flush()
            if text:
                self._is_mid_line = not text.endswith("\n")
            if redraw:
                self._redraw(self._text)
            return written

    @contextmanager
    def below_other_output(self) -> Iterator[None]:
        """Route log handlers and ``print`` around the footer, and take it away at the end."""
        with ExitStack() as undo:
            undo.callback(self.show, "")
            for handler in _stream_handlers():
                if _is_terminal(handler.stream):
                    undo.callback(handler.setStream, handler.setStream(_Above(self, handler.stream, redraw=True)))
            for name in ("stdout", "stderr"):
                stream = getattr(sys, name)
                if _is_terminal(stream):
                    undo.callback(setattr, sys, name, stream)
                    # Left off until the next frame, so that it stays out of a debugger's way.
                    setattr(sys, name, _Above(self, stream, redraw=False))
            yield

    def _redraw(self, text: str) -> None:
        if self._is_mid_line or not (text or self._lines_shown):
            return
        erase = f"\r\x1b[{self._lines_shown}A\x1b[J" if self._lines_shown else ""
        self._terminal.write(erase + text)
        self._terminal.flush()
        self._lines_shown = text.count("\n")


class _Above:
    """A stream whose text lands above the footer."""

    def __init__(self, footer: Footer, stream: TextIO, *, redraw: bool) -> None:
        self._footer = footer
        self._stream = stream
        self._redraw = redraw

    def write(self, text: str) -> int:
        return self._footer.write_above(self._stream, text, redraw=self._redraw)

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)


def _stream_handlers() -> "set[logging.StreamHandler[Any]]":
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    handlers = (handler for logger in loggers for handler in getattr(logger, "handlers", ()))
    return {handler for handler in handlers if isinstance(handler, logging.StreamHandler)}


def _is_terminal(stream: object) -> bool:
    return hasattr(stream, "isatty") and not getattr(stream, "closed", False) and stream.isatty()
