"""Watches the process's peak memory, and closes the crawl past ``MEMUSAGE_LIMIT_MB``."""

import logging
import socket
import sys

from twisted.internet.defer import DeferredList
from twisted.internet.task import LoopingCall

from twscrape import signals
from twscrape.base.awaiting import as_deferred
from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler
from twscrape.base.timers import stop_timer
from twscrape.exceptions import ConfigurationError, NotConfigured
from twscrape.extensions.wiring import Extension, start_timer

logger = logging.getLogger("twscrape.extensions.memusage")

_MIB = 1024 * 1024


class MemoryUsage(Extension):
    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        if not settings.getbool("MEMUSAGE_ENABLED") or sys.platform == "win32":
            raise NotConfigured
        super().__init__(crawler)
        self.limit = settings.getint("MEMUSAGE_LIMIT_MB") * _MIB
        self.warning = settings.getint("MEMUSAGE_WARNING_MB") * _MIB
        self.check_interval = settings.getfloat("MEMUSAGE_CHECK_INTERVAL_SECONDS")
        if self.check_interval <= 0:
            raise ConfigurationError(f"MEMUSAGE_CHECK_INTERVAL_SECONDS must be above 0, not {self.check_interval:g}")
        self.notify_mails = settings.getlist("MEMUSAGE_NOTIFY_MAIL")
        self._mails: list[object] = []
        self.warned = False
        self.tasks: list[LoopingCall] = []
        attach(self, crawler, "engine_started", "engine_stopped")

    def get_virtual_size(self) -> int:
        """The peak resident size, in bytes."""
        import resource  # Windows has none.

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024

    def engine_started(self) -> None:
        self.crawler.stats.set_value("memusage/startup", self.get_virtual_size())
        checks = {self.update: True, self._check_limit: self.limit, self._check_warning: self.warning}
        for check, is_on in checks.items():
            if is_on:
                self.tasks.append(start_timer(self.crawler, self.check_interval, check, now=True))

    def engine_stopped(self) -> object:
        for task in self.tasks:
            stop_timer(task)
        return DeferredList([as_deferred(each) for each in self._mails]) if self._mails else None

    def update(self) -> None:
        self.crawler.stats.max_value("memusage/max", self.get_virtual_size())

    def _check_limit(self) -> None:
        peak = self.get_virtual_size()
        if peak <= self.limit:
            logger.info("Peak memory usage is %dMiB", peak // _MIB)
            return
        self.crawler.stats.set_value("memusage/limit_reached", 1)
        logger.error("Memory usage exceeded %dMiB. Shutting down twscrape...", self.limit // _MIB)
        self.crawler.engine.close_spider(self.crawler.spider, "memusage_exceeded")
        self._notify("limit", f"terminated: memory usage exceeded {self.limit // _MIB}MiB")

    def _check_warning(self) -> None:
        if not self.warned and self.get_virtual_size() > self.warning:
            self.warned = True
            self.crawler.stats.set_value("memusage/warning_reached", 1)
            logger.warning("Memory usage reached %dMiB", self.warning // _MIB)
            self.crawler.signals.send_catch_log(signals.memusage_warning_reached)
            self._notify("warning", f"warning: memory usage reached {self.warning // _MIB}MiB")

    def _notify(self, kind: str, news: str) -> None:
        stats = self.crawler.stats
        if not self.notify_mails or stats.get_value(f"memusage/{kind}_notified"):
            return
        from twscrape.extensions.mail import MailSender, report_by_mail  # Most crawls never need smtplib.

        stats.set_value(f"memusage/{kind}_notified", 1)
        subject = f"{self.crawler.settings['BOT_NAME']} {news} at {socket.gethostname()}"
        heading = f"Peak memory usage is {self.get_virtual_size() // _MIB}MiB"
        mail = MailSender.from_crawler(self.crawler)
        self._mails.append(report_by_mail(mail, self.notify_mails, subject, heading, stats.get_stats()))
