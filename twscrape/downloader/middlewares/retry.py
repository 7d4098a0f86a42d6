import logging
import math
import random
import time
from collections.abc import Iterable

from twscrape.base.defaults.middlewares import RETRY_EXCEPTIONS
from twscrape.base.loading import attach, load_object
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.base.shared_settings import ours
from twscrape.downloader.middlewares.base import Middleware, name_in_stats
from twscrape.exceptions import ConfigurationError, NotConfigured
from twscrape.http import Request, Response
from twscrape.http.headers import rfc1123_to_epoch
from twscrape.http.pages import response_status_message

retry_logger = logging.getLogger("twscrape.downloadermiddlewares.retry")

Reason = str | Exception | type[Exception]


def get_retry_request(
    request: Request,
    *,
    spider: Spider,
    reason: Reason = "unspecified",
    max_retry_times: int | None = None,
    priority_adjust: int | None = None,
    logger: logging.Logger = retry_logger,
    give_up_log_level: int | str | None = None,
    stats_base_key: str = "retry",
) -> Request | None:
    """A copy of `request` to try again, or None once its retries are used up."""
    settings, stats = spider.crawler.settings, spider.crawler.stats
    failures = request.meta.get("retry_times", 0) + 1
    if max_retry_times is None:
        max_retry_times = request.meta.get("max_retry_times")
    if max_retry_times is None:
        max_retry_times = settings.getint("RETRY_TIMES")
    message = "%(request)s (failed %(retry_times)d times): %(reason)s"
    details = {"request": request, "retry_times": failures, "reason": reason}
    if failures > max_retry_times:
        if give_up_log_level is None:
            give_up_log_level = settings["RETRY_GIVE_UP_LOG_LEVEL"]
        level = _log_level(give_up_log_level)
        stats.inc_value(f"{stats_base_key}/max_reached")
        logger.log(level, "Gave up retrying " + message, details, extra={"spider": spider})
        return None
    logger.debug("Retrying " + message, details, extra={"spider": spider})
    stats.inc_value(f"{stats_base_key}/count")
    stats.inc_value(f"{stats_base_key}/reason_count/{_label(reason)}")
    if priority_adjust is None:
        priority_adjust = settings.getint("RETRY_PRIORITY_ADJUST")
    retry = request.replace(dont_filter=True, priority=request.priority + priority_adjust)
    retry.meta["retry_times"] = failures
    return retry


def _label(reason: Reason) -> str:
    if isinstance(reason, Exception):
        reason = type(reason)
    return name_in_stats(reason) if isinstance(reason, type) else reason


def _log_level(level: int | str) -> int:
    number = level if isinstance(level, int) else logging.getLevelName(level.upper())
    if not isinstance(number, int):
        raise ConfigurationError(f"Invalid give-up log level: {level!r}")
    return number


def wait_asked_for(response: Response, settings: BaseSettings) -> float:
    """The seconds of a ``Retry-After``, within what the settings allow."""
    longest = min(ours(settings).getfloat("RETRY_AFTER_MAX"), float(settings["HOST_PAUSE_MAX"] or 0) or math.inf)
    return max(min(_retry_after(response), longest), 0)


def _retry_after(response: Response) -> float:
    """The seconds that the server asks us to wait; 0 if it does not say."""
    value = (response.headers.get(b"Retry-After") or b"").strip()
    if value.replace(b".", b"", 1).isdigit():
        return float(value)
    until = rfc1123_to_epoch(value)
    if until is None:
        return 0
    # The server's own clock is the one that the date refers to.
    return until - (rfc1123_to_epoch(response.headers.get(b"Date")) or time.time())


class _DefaultExceptions:
    """`EXCEPTIONS_TO_RETRY`, which old code reads from the class as well as from instances."""

    def __get__(self, middleware: object, owner: type) -> tuple[type[Exception], ...]:
        configured = getattr(middleware, "exceptions_to_retry", None)
        return _load_all(RETRY_EXCEPTIONS) if configured is None else configured


def _load_all(classes: Iterable[object]) -> tuple[type[Exception], ...]:
    return tuple(load_object(each) for each in classes)


class RetryMiddleware(Middleware):
    """Tries failed requests again, after a growing delay or the one that the server asks for."""

    EXCEPTIONS_TO_RETRY = _DefaultExceptions()
    give_up_log_level: int | str | None = None

    def __init__(self, settings: BaseSettings) -> None:
        if not settings.getbool("RETRY_ENABLED"):
            raise NotConfigured
        self.max_retry_times = settings.getint("RETRY_TIMES")
        self.retry_http_codes = {int(code) for code in settings.getlist("RETRY_HTTP_CODES")}
        self.priority_adjust = settings.getint("RETRY_PRIORITY_ADJUST")
        self.give_up_log_level = _log_level(settings["RETRY_GIVE_UP_LOG_LEVEL"])
        self.exceptions_to_retry = _load_all(settings.getlist("RETRY_EXCEPTIONS"))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "RetryMiddleware":
        return attach(cls(crawler.settings), crawler)

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        if response.status not in self.retry_http_codes or request.meta.get("dont_retry"):
            return response
        reason = response_status_message(response.status)
        retry = self._call_override(self._retry, spider, request=request, reason=reason)
        if isinstance(retry, Request):
            self._obey_server(retry, response, self._current_spider(spider).crawler.settings)
        return retry or response

    def process_exception(self, request: Request, exception: Exception, spider: Spider | None = None) -> Request | None:
        if request.meta.get("dont_retry") or not isinstance(exception, self.EXCEPTIONS_TO_RETRY):
            return None
        if getattr(exception, "permanent", False):  # such as a certificate that is not trusted
            return None
        return self._call_override(self._retry, spider, request=request, reason=exception)

    def _retry(self, request: Request, reason: Reason, spider: Spider | None = None) -> Request | None:
        running, meta = self._current_spider(spider), request.meta
        retry = get_retry_request(
            request,
            spider=running,
            reason=reason,
            max_retry_times=meta.get("max_retry_times", self.max_retry_times),
            priority_adjust=meta.get("priority_adjust", self.priority_adjust),
            give_up_log_level=meta.get("give_up_log_level", self.give_up_log_level),
        )
        if retry is not None:
            self._back_off(retry, running.crawler.settings)
            # Its dont_filter ends at a redirect, unless a whole chain is being tried again from its start.
            if not request.dont_filter and request.url not in meta.get("redirect_urls", ()):
                retry.meta["_retry_forced"] = request.url
        return retry

    @staticmethod
    def _back_off(retry: Request, settings: BaseSettings) -> None:
        # The random part keeps requests that failed together from returning together.
        growth = 2 ** min(retry.meta["retry_times"] - 1, 32) * random.uniform(1, 1.25)
        delay = ours(settings).getfloat("RETRY_BACKOFF") * growth
        if (delay := min(delay, ours(settings).getfloat("RETRY_BACKOFF_MAX"))) > 0:
            retry.meta["twscrape_delay"] = delay

    @staticmethod
    def _obey_server(retry: Request, response: Response, settings: BaseSettings) -> None:
        asked = wait_asked_for(response, settings)
        if "cached" in response.flags:
            retry.meta.pop("twscrape_delay", None)
        elif asked > retry.meta.get("twscrape_delay", 0):
            retry.meta["twscrape_delay"] = asked
