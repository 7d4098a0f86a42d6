"""Runs on both oracles, each of which knows a download error by one of its two names."""

import scrapy
from scrapy import exceptions
from twisted.internet import error

from .kit import REFUSING_SITE, Current, note, page


class _Classified(Current):
    def start_requests(self):
        return self.first()

    def errback(self, failure):
        old, new = self.twins
        for module, name in ((error, old), (exceptions, new)):
            if hasattr(module, name) and failure.check(getattr(module, name)):
                note(name)


class Refused(_Classified):
    twins = "ConnectionRefusedError", "DownloadConnectionRefusedError"

    def first(self):
        yield scrapy.Request(REFUSING_SITE, errback=self.errback)


class TimedOut(_Classified):
    twins = "TimeoutError", "DownloadTimeoutError"

    def first(self):
        yield page("/?silent=1", errback=self.errback, meta={"download_timeout": 0.05})


class TimedOutExactly(TimedOut):
    def errback(self, failure):
        note(str([failure.type is cls for cls in (exceptions.DownloadTimeoutError, error.TimeoutError, TimeoutError)]))
