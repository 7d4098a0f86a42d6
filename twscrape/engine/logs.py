"""Sets up logging for a process that twscrape owns. An embedded crawl calls none of this."""

import logging
import logging.config
import os
import platform
import re
import sys
import traceback
from collections.abc import Mapping
from copy import copy, deepcopy
from importlib.metadata import version
from typing import Any

from twisted.logger import LogLevel, STDLibLogObserver, globalLogPublisher

from twscrape import __version__, _speedups
from twscrape.base.logformatter import log_level
from twscrape.base.private_api import stop_printing_critical_events
from twscrape.base.settings import BaseSettings, Settings
from twscrape.base.text import escape_controls, hide_password
from twscrape.exceptions import ConfigurationError

logger = logging.getLogger("twscrape.utils.log")

# Projects edit this to set levels before a command sets logging up, and replace _get_handler to colour the log.
DEFAULT_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "loggers": {"scrapy": {"level": "DEBUG"}, "twisted": {"level": "ERROR"}},
}
_UNEDITED_LOGGING = deepcopy(DEFAULT_LOGGING)

# But for an item, which follows "Dropped:" at the margin.
_LINE_AT_MARGIN = re.compile(r"\n(?!\s|\Z|\{['}]|\w+\()")

_root_handler: logging.Handler | None = None
_to_stdlib = STDLibLogObserver("twisted")


class TopLevelFormatter(logging.Filter):
    """Shortens the names of the given loggers' children to their first part."""

    def __init__(self, loggers: list[str] | None = None) -> None:
        super().__init__()
        self.loggers = loggers or []

    def filter(self, record: logging.LogRecord) -> bool:
        top = record.name.partition(".")[0]
        if top in self.loggers or (top == "twscrape" and "scrapy" in self.loggers):
            record.name = top
        return True


class StreamLogger:
    """A file whose lines go to a logger."""

    def __init__(self, logger: logging.Logger, log_level: int = logging.INFO) -> None:
        self.logger = logger
        self.log_level = log_level

    def write(self, buf: str) -> None:
        for line in buf.rstrip().splitlines():
            self.logger.log(self.log_level, line.rstrip())

    def flush(self) -> None:
        """Nothing is buffered."""

    def isatty(self) -> bool:
        return False


class SafeFormatter(logging.Formatter):
    """Hides passwords, and keeps the text that a warning or error quotes from passing for a record of its own.

    It covers users' own messages and tracebacks too.
    """

    def format(self, record: logging.LogRecord) -> str:
        if record.exc_info and record.exc_text:
            record = copy(record)
            record.exc_text = None  # Another handler's formatter left it there.
        return hide_password(super().format(record))

    def formatMessage(self, record: logging.LogRecord) -> str:
        if record.levelno >= logging.WARNING:
            record.message = _indented(record.message)
        return super().formatMessage(record)

    def formatException(self, ei: Any) -> str:
        parts = traceback.format_exception(*ei)
        # The sentences between chained exceptions begin with a line end.
        return "".join(part if part.startswith("\n") else _indented(part) for part in parts).removesuffix("\n")


def _indented(text: str) -> str:
    return _LINE_AT_MARGIN.sub("\n    ", escape_controls(text))


def configure_logging(settings: Mapping[Any, Any] | None = None, install_root_handler: bool = True) -> None:
    """Routes warnings and Twisted's log to the standard library's, and by default adds a handler."""
    settings = settings if isinstance(settings, Settings) else Settings(settings)
    logging.captureWarnings(not sys.warnoptions)
    globalLogPublisher.addObserver(_forward_twisted_event)  # type: ignore[arg-type]
    if DEFAULT_LOGGING != _UNEDITED_LOGGING:
        logging.config.dictConfig(DEFAULT_LOGGING)
    if settings.getbool("LOG_STDOUT"):
        sys.stdout = StreamLogger(logging.getLogger("stdout"))
    if install_root_handler:
        install_scrapy_root_handler(settings)
    elif (top := _outermost_logger()).level == logging.NOTSET:
        top.setLevel(logging.DEBUG)


def install_scrapy_root_handler(settings: BaseSettings) -> None:
    """Replaces the handler that an earlier call installed."""
    global _root_handler
    handler = _get_handler(settings)
    if _root_handler is not None:
        logging.root.removeHandler(_root_handler)
        _root_handler.close()
    _root_handler = handler
    logging.root.addHandler(handler)
    if type(handler) is logging.StreamHandler:
        stop_printing_critical_events()  # They would be there twice.
    fit_level_to_handlers()


def get_scrapy_root_handler() -> logging.Handler | None:
    return _root_handler


def fit_level_to_handlers() -> None:
    """Stops records being made that no handler wants. Called again once a crawl's own code has added its handlers."""
    if _root_handler is not None:
        loggers = [logging.root, *logging.root.manager.loggerDict.values()]
        handlers = [handler for each in loggers for handler in getattr(each, "handlers", ())]
        logging.root.setLevel(min(handler.level for handler in handlers if _shows_records(handler)))


def log_versions(settings: BaseSettings) -> None:
    logger.info("twscrape %s (%s) started (bot: %s)", __version__, _speedups.FORM, settings["BOT_NAME"])
    if logger.isEnabledFor(logging.INFO):
        libraries = ", ".join(f"{name} {version(name)}" for name in ("Twisted", "lxml", "parsel", "w3lib"))
        logger.info("Versions: Python %s, %s", platform.python_version(), libraries)


def _outermost_logger() -> logging.Logger:
    """Under the alias that is the one called scrapy, whose level ours must not hide."""
    ours = logging.getLogger("twscrape")
    return ours if ours.parent in (None, logging.root) else ours.parent  # type: ignore[return-value]


def _shows_records(handler: logging.Handler) -> bool:
    """Libraries attach a NullHandler of no level to their loggers."""
    return handler is _root_handler or not isinstance(handler, logging.NullHandler)


def _get_handler(settings: BaseSettings) -> logging.Handler:
    handler: logging.Handler
    if path := settings["LOG_FILE"]:
        # The handler is replaced several times in a run, and only the first may empty the file.
        is_begun = getattr(_root_handler, "baseFilename", None) == os.path.abspath(path)
        mode = "a" if is_begun or settings.getbool("LOG_FILE_APPEND") else "w"
        try:
            handler = logging.FileHandler(path, mode, settings["LOG_ENCODING"], errors="backslashreplace")
        except OSError as error:
            raise ConfigurationError(f"Cannot write LOG_FILE {path}: {error.strerror}") from None
    else:
        handler = logging.StreamHandler() if settings.getbool("LOG_ENABLED") else logging.NullHandler()
    handler.setFormatter(SafeFormatter(settings["LOG_FORMAT"], settings["LOG_DATEFORMAT"]))
    handler.setLevel(log_level(settings))
    if settings.getbool("LOG_SHORT_NAMES"):
        handler.addFilter(TopLevelFormatter(["twscrape"]))
    return handler


def _forward_twisted_event(event: dict[str, Any]) -> None:
    if event.get("log_level", LogLevel.info) >= LogLevel.error:
        _to_stdlib(event)
