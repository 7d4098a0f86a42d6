"""The exceptions that spiders and components raise and catch."""

from typing import Any

from twisted.internet import defer, error
from twisted.python.failure import Failure
from twisted.web._newclient import ResponseFailed, ResponseNeverReceived


class ConfigurationError(ValueError):
    """The crawl is set up wrongly; the message says what to change."""


class NotConfigured(Exception):
    """Raised by a component's constructor to be left out."""


class NotSupported(Exception):
    """The object, or twscrape, does not offer what was asked for."""


class _InvalidOutput(TypeError):
    """A middleware hook returned a kind of value that it may not. The name shows in a stat key."""


InvalidOutput = _InvalidOutput


class ContractFail(AssertionError):
    """Raised by a contract that a callback has broken."""


class UsageError(Exception):
    """A command was called wrongly."""

    def __init__(self, *a: object, **kw: Any) -> None:
        super().__init__(*a)
        self.print_help: bool = kw.get("print_help", True)


class ScrapyDeprecationWarning(Warning):
    """For code that filters or emits it; twscrape itself deprecates nothing."""


class IgnoreRequest(Exception):
    """Gives up a request without logging an error."""


class DontCloseSpider(Exception):
    """Raised by a ``spider_idle`` handler to keep the crawl open."""


class CloseSpider(Exception):
    """Raised by a callback or errback to end the crawl with a reason."""

    def __init__(self, reason: str = "cancelled") -> None:
        super().__init__()
        self.reason = reason


class StopDownload(Exception):
    """Cuts a download short. What has arrived goes to the errback, or with ``fail=False`` to the callback."""

    response: Any = None

    def __init__(self, *, fail: bool = True) -> None:
        super().__init__()
        self.fail = fail


class DropItem(Exception):
    """Raised by a pipeline to discard an item. The ledger counts it under ``reason``, or else the message."""

    def __init__(self, message: object = "", log_level: str | None = None, *, reason: str | None = None) -> None:
        super().__init__(message)
        self.log_level = log_level
        self.reason = reason


class _DownloadError(Exception):
    """Each subclass is also its Twisted twin, so errbacks written for either keep matching."""

    __init__ = Exception.__init__
    __str__ = Exception.__str__


class DownloadConnectionRefusedError(_DownloadError, error.ConnectionRefusedError):
    """Nothing listens at that address."""


class CannotResolveHostError(_DownloadError, error.DNSLookupError):
    """The host name has no address."""


class DownloadTimeoutError(_DownloadError, error.TimeoutError, error.TCPTimedOutError):
    """The download did not finish in time."""


class DownloadCancelledError(_DownloadError, defer.CancelledError):
    """The download was abandoned, usually for its size."""


class _BrokenResponseError(_DownloadError, error.ConnectionLost, ResponseFailed):
    response = None

    @property
    def reasons(self) -> list[Failure]:
        """What errbacks written for ``ResponseFailed`` look into."""
        return [Failure(self.__cause__ or error.ConnectionLost(str(self)))]


class DownloadFailedError(_BrokenResponseError, ResponseNeverReceived):
    """The connection ended, or the server spoke nonsense, before a whole response came."""


class ResponseDataLossError(_BrokenResponseError):
    """Only a part of the body arrived."""


class UnsupportedURLSchemeError(NotSupported):
    """No download handler serves the URL's scheme."""


class TunnelError(Exception):
    """The proxy did not open a CONNECT or SOCKS tunnel."""
