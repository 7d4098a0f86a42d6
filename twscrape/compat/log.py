"""``scrapy.log``, from before Scrapy used the standard library's logging."""

import logging
from logging import CRITICAL, DEBUG, ERROR, INFO, WARNING
from typing import Any

from twisted.python.failure import Failure

from twscrape.base.failures import failure_to_exc_info
from twscrape.engine.logs import configure_logging, get_scrapy_root_handler

__all__ = ["CRITICAL", "DEBUG", "ERROR", "INFO", "SILENT", "WARNING", "err", "logger", "msg", "start"]

SILENT = CRITICAL + 1

logger = logging.getLogger("twscrape.log")


def msg(message: object = None, _level: int = INFO, **kw: Any) -> None:
    text = kw["format"] % kw if "format" in kw else message
    logger.log(kw.get("level", _level), text, extra={"spider": kw.get("spider")})


def err(_stuff: object = None, _why: str | None = None, **kw: Any) -> None:
    """Logs a Failure or an exception, by default the one being handled."""
    exc_info = failure_to_exc_info(_stuff) if isinstance(_stuff, Failure) else _stuff is None
    exc_info = _stuff if isinstance(_stuff, BaseException) else exc_info
    logger.log(kw.get("level", ERROR), _why or _stuff, exc_info=exc_info, extra={"spider": kw.get("spider")})


def start(logfile: str | None = None, loglevel: int | str = "INFO", logstdout: bool = False, **kw: object) -> None:
    """Sets logging up, unless a command or a CrawlerProcess has."""
    if get_scrapy_root_handler() is None:
        configure_logging({"LOG_FILE": logfile, "LOG_LEVEL": loglevel, "LOG_STDOUT": logstdout})
