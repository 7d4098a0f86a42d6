"""Sends the standard library's log to Twisted's, with the name of its spider on each line."""

import logging
from collections.abc import Iterable

from twisted.logger import Logger, LogLevel

from twscrape.base.logformatter import log_level
from twscrape.base.settings import Settings
from twscrape.engine.logs import SafeFormatter
from twscrape.service.labels import Label, current_label

logger = logging.getLogger("twscrape.service")

_TWISTED_LEVELS = [LogLevel.debug, LogLevel.info, LogLevel.warn, LogLevel.error, LogLevel.critical]


class _ToTwistedLog(logging.Handler):
    def __init__(self, service: Label) -> None:
        super().__init__()
        self._service = service

    def emit(self, record: logging.LogRecord) -> None:
        try:
            label = _label_of(record) or self._service
            if record.levelno < label.log_level and not _has_own_level(record.name):
                return
            level = _TWISTED_LEVELS[min(max(record.levelno // 10 - 1, 0), 4)]
            name = "" if label.name in ("", record.name) else f"[{label.name}] "
            # As a field, so that braces in scraped text are not read as a format.
            Logger(namespace=record.name).emit(level, "{text}", text=name + self.format(record))
        except Exception:
            self.handleError(record)


def _label_of(record: logging.LogRecord) -> Label | None:
    """A record that has its spider may come from a thread, or from a timer of the user's."""
    reactor = getattr(getattr(getattr(record, "spider", None), "crawler", None), "reactor", None)
    return getattr(reactor, "label", None) or current_label.get()


def _has_own_level(name: str) -> bool:
    each: logging.Logger | None = logging.getLogger(name)
    while each is not None and not each.level:
        each = each.parent
    return each is not logging.root


def send_logs_to_twisted(settings: Settings, labels: Iterable[Label]) -> None:
    """Unless the program has set up the standard library's logging itself."""
    if settings.getbool("LOG_ENABLED") and not logging.root.handlers:
        service = Label("", log_level(settings))
        handler = _ToTwistedLog(service)
        handler.setFormatter(SafeFormatter())
        logging.root.addHandler(handler)
        logging.root.setLevel(min(label.log_level for label in (service, *labels)))
        if settings["LOG_FILE"]:
            logger.warning("LOG_FILE has no effect in a service, which logs to Twisted's log: use twistd --logfile")
