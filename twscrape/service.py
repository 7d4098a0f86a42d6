"""Runs spiders as a Twisted service, once or at an interval."""

import logging
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import cast

from twisted.application.service import Service
from twisted.internet.defer import Deferred, DeferredList, TimeoutError, succeed
from twisted.internet.interfaces import IDelayedCall
from twisted.logger import Logger, LogLevel
from twisted.python.failure import Failure

from twscrape.base.failures import failure_to_exc_info
from twscrape.base.logformatter import log_level
from twscrape.base.project import get_project_settings
from twscrape.base.protocols import Reactor
from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.engine import Crawler, CrawlerRunner, CrawlResult
from twscrape.engine.logs import SafeFormatter, log_versions
from twscrape.exceptions import ConfigurationError
from twscrape.spiders import Spider

__all__ = ["CrawlService"]

logger = logging.getLogger("twscrape.service")

_TWISTED_LEVELS = [LogLevel.debug, LogLevel.info, LogLevel.warn, LogLevel.error, LogLevel.critical]


class CrawlService(Service):
    """Runs the spiders, given by class or name, side by side. One run of them all is a round.

    With ``every``, a round starts that many seconds after the one before it did, but never before that one has
    ended. ``on_round`` is called with each round's results, which are also kept in ``results``. ``settings``
    defaults to the project's; a plain mapping is laid over them.
    """

    name = "twscrape"

    def __init__(
        self,
        *spiders: type[Spider] | str,
        settings: Mapping[str, object] | None = None,
        arguments: Mapping[str, object] | None = None,
        every: float | None = None,
        on_round: Callable[[list[CrawlResult]], object] | None = None,
        reactor: Reactor | None = None,
    ) -> None:
        if every is not None and not every > 0:
            raise ConfigurationError(f"The interval must be more than 0 seconds, not {every}")
        self._runner = CrawlerRunner(_with_project(settings))
        self._spiders = [self._runner.create_crawler(spider).spidercls for spider in spiders]
        self._arguments = dict(arguments or {})
        self._every = every
        self._on_round = on_round
        self._given_reactor = reactor
        self._next_round: IDelayedCall | None = None
        self._round: Deferred[None] = succeed(None)
        self.results: list[CrawlResult] = []

    def startService(self) -> None:
        super().startService()
        self._reactor = self._given_reactor or cast(Reactor, import_module("twisted.internet.reactor"))
        _send_logs_to_twisted(self._runner.settings)
        log_versions(self._runner.settings)
        # The reactor is not running yet.
        self._next_round = self._reactor.callLater(0, self._start_round)

    def stopService(self) -> Deferred[None]:
        """Fires once the crawls have drained and their stores are flushed, or after ``SHUTDOWN_TIMEOUT``."""
        super().stopService()
        if self._next_round is not None and self._next_round.active():
            self._next_round.cancel()
        self._runner.stop()
        if not self._runner.crawlers:
            return succeed(None)
        stopped: Deferred[None] = Deferred()
        self._round.chainDeferred(stopped)
        deadline = ours(self._runner.settings).getfloat("SHUTDOWN_TIMEOUT")
        return stopped.addTimeout(deadline, self._reactor).addErrback(self._give_up, deadline)

    def _start_round(self) -> None:
        crawlers = [Crawler(spider, self._runner.settings, reactor=self._reactor) for spider in self._spiders]
        for crawler in crawlers:
            crawler.settings.set("JOBDIR_RENEW", self._every is not None, "command")
        crawls = [self._runner.crawl(crawler, **self._arguments).addErrback(_log_no_start) for crawler in crawlers]
        self._round = DeferredList(crawls).addCallback(self._end_round, crawlers, self._reactor.seconds())

    def _end_round(self, _: object, crawlers: list[Crawler], began: float) -> None:
        self.results = [crawler.result for crawler in crawlers]
        for crawler in crawlers:
            level = logging.ERROR if crawler.result.exit_status() else logging.INFO
            summary = "\n".join(crawler.ledger.lines())
            logger.log(level, "%s ended (%s)\n%s", crawler.spidercls.name, crawler.result.reason, summary)
        if self.running and self._every is not None:
            wait = max(0, began + self._every - self._reactor.seconds())
            self._next_round = self._reactor.callLater(wait, self._start_round)
        if self._on_round is not None:
            self._on_round(self.results)

    def _give_up(self, failure: Failure, deadline: float) -> None:
        failure.trap(TimeoutError)
        for crawler in self._runner.crawlers:
            crawler.ledger.fail(f"Not closed within SHUTDOWN_TIMEOUT ({deadline:g} s)")
            logger.error("Abandoning %s\n%s", crawler.spidercls.name, "\n".join(crawler.ledger.lines()))


class _ToTwistedLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            level = _TWISTED_LEVELS[min(max(record.levelno // 10 - 1, 0), 4)]
            # As a field, so that braces in scraped text are not read as a format.
            Logger(namespace=record.name).emit(level, "{text}", text=self.format(record))
        except Exception:
            self.handleError(record)


def _send_logs_to_twisted(settings: Settings) -> None:
    """Unless the program has set up the standard library's logging itself."""
    if settings.getbool("LOG_ENABLED") and not logging.root.handlers:
        handler = _ToTwistedLog()
        handler.setFormatter(SafeFormatter())
        logging.root.addHandler(handler)
        logging.root.setLevel(log_level(settings))
        if settings["LOG_FILE"]:
            logger.warning("LOG_FILE has no effect in a service, which logs to Twisted's log: use twistd --logfile")


def _with_project(settings: Mapping[str, object] | None) -> Settings:
    if isinstance(settings, Settings):
        return settings
    merged = get_project_settings()
    merged.update(settings, "cmdline")
    return merged


def _log_no_start(failure: Failure) -> None:
    exc_info = None if failure.check(ConfigurationError) else failure_to_exc_info(failure)
    logger.error("The crawl could not start: %s", failure.getErrorMessage(), exc_info=exc_info)
