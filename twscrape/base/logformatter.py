"""Words the log lines about responses, items and errors. Subclass it to change or silence them."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING, Any

from twisted.python.failure import Failure
from twisted.python.reflect import safe_str

from twscrape.base.failures import failure_to_exc_info
from twscrape.base.settings import BaseSettings
from twscrape.base.text import hide_password, one_line
from twscrape.exceptions import ConfigurationError

if TYPE_CHECKING:
    from twscrape.base.protocols import Crawler, Spider
    from twscrape.http import Request, Response

SCRAPEDMSG = "Scraped from %(src)s" + os.linesep + "%(item)s"
DROPPEDMSG = "Dropped: %(exception)s" + os.linesep + "%(item)s"
CRAWLEDMSG = "Crawled (%(status)s) %(request)s%(request_flags)s (referer: %(referer)s)%(response_flags)s"
ITEMERRORMSG = "Error processing %(item)s"
SPIDERERRORMSG = "Spider error processing %(request)s (referer: %(referer)s)"
DOWNLOADERRORMSG_SHORT = "Error downloading %(request)s"
DOWNLOADERRORMSG_LONG = "Error downloading %(request)s: %(errmsg)s"

LogFormatterResult = dict[str, Any]


class LogFormatter:
    """Each method returns the ``level``, ``msg`` and ``args`` of a line, or None for no line."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> LogFormatter:
        return cls()

    def crawled(self, request: Request, response: Response, spider: Spider) -> LogFormatterResult:
        args = {
            "status": response.status,
            "request": request,
            "request_flags": f" {request.flags}" if request.flags else "",
            "referer": referer_str(request),
            "response_flags": f" {response.flags}" if response.flags else "",
        }
        return _line(logging.DEBUG, CRAWLEDMSG, **args, flags=args["response_flags"])

    def scraped(self, item: object, response: object, spider: Spider) -> LogFormatterResult:
        source = response.getErrorMessage() if isinstance(response, Failure) else response
        if response is None:
            source = f"{type(spider).__module__}.{type(spider).__qualname__}.start"
        return _line(logging.DEBUG, SCRAPEDMSG, src=source, item=item)

    def dropped(self, item: object, exception: BaseException, response: object, spider: Spider) -> LogFormatterResult:
        level = getattr(exception, "log_level", None) or spider.crawler.settings["DEFAULT_DROPITEM_LOG_LEVEL"]
        level = getattr(logging, level.upper()) if isinstance(level, str) else level
        return _line(level, DROPPEDMSG, exception=exception, item=item)

    def item_error(
        self, item: object, exception: BaseException, response: object, spider: Spider
    ) -> LogFormatterResult:
        return _line(logging.ERROR, ITEMERRORMSG, item=item)

    def spider_error(self, failure: Failure, request: Request, response: object, spider: Spider) -> LogFormatterResult:
        return _line(logging.ERROR, SPIDERERRORMSG, request=request, referer=referer_str(request))

    def download_error(
        self, failure: Failure, request: Request, spider: Spider, errmsg: str | None = None
    ) -> LogFormatterResult:
        if errmsg:
            return _line(logging.ERROR, DOWNLOADERRORMSG_LONG, request=request, errmsg=errmsg)
        return _line(logging.ERROR, DOWNLOADERRORMSG_SHORT, request=request)


def logformatter_adapter(logkws: LogFormatterResult) -> tuple[Any, ...]:
    """The positional arguments of ``Logger.log`` for a formatter's result."""
    args = logkws.get("args") or logkws
    message = logkws.get("msg", logkws.get("format", ""))
    return (logkws.get("level", logging.INFO), message, *(args if isinstance(args, tuple) else [args]))


def log_formatted(
    logger: logging.Logger, line: LogFormatterResult | None, spider: Spider, failure: Failure | None = None
) -> None:
    if line is not None:
        level, message, *args = logformatter_adapter(line)
        args = [_defused(each) if type(each) is dict else each for each in args]
        logger.log(level, message, *args, exc_info=failure_to_exc_info(failure), extra={"spider": spider})


def _defused(args: dict[str, Any]) -> dict[str, Any]:
    """An error's message may quote a page, which must not start a line of the log, whoever's handler writes it."""
    texts = {name: safe_str(args[name]) for name in ("exception", "errmsg") if name in args}
    return args | {name: line for name, text in texts.items() if (line := one_line(text)) != text}


def _line(level: int, msg: str, **args: object) -> LogFormatterResult:
    return {"level": level, "msg": msg, "args": args}


def referer_str(request: Request) -> str | None:
    referer = request.headers.get("Referer")
    return None if referer is None else hide_password(referer.decode(errors="replace"))


def log_level(settings: BaseSettings) -> int:
    given = str(settings["LOG_LEVEL"]).upper()
    level = int(given) if given.isdigit() else logging.getLevelName(given)
    if not isinstance(level, int):
        raise ConfigurationError(f"LOG_LEVEL must be DEBUG, INFO, WARNING, ERROR or CRITICAL, not {given!r}")
    return level
