"""Builds the handlers that ``DOWNLOAD_HANDLERS`` names, and picks one for each request."""

import logging
from typing import Any

from twisted.internet.defer import Deferred, fail, gatherResults
from twisted.python.failure import Failure

from twscrape.base.awaiting import as_deferred, call_deferred, maybe_deferred_to_future
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.hooks import Hook, adapt_hook
from twscrape.base.legacy import construct_handler
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.awaitable import AwaitableDeferred
from twscrape.exceptions import ConfigurationError, NotConfigured, UnsupportedURLSchemeError
from twscrape.http import Request, Response
from twscrape.http.request import origin_of

logger = logging.getLogger("twscrape.core.downloader.handlers")


class DownloadHandlers:
    """Owns the handler of each URL scheme, from building it to closing it."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        paths = {**crawler.settings.getdict("DOWNLOAD_HANDLERS_BASE"), **crawler.settings.getdict("DOWNLOAD_HANDLERS")}
        self._schemes = {scheme: path for scheme, path in paths.items() if path is not None}
        self._handlers: dict[str, Any] = {}
        self._calls: dict[str, Hook] = {}
        self._notconfigured: dict[str, str] = {}
        for scheme in self._schemes:
            self._load_handler(scheme, skip_lazy=True)

    def download_request(self, request: Request, spider: Spider | None = None) -> Deferred[Response]:
        try:
            scheme = origin_of(request).scheme
            result = (self._calls.get(scheme) or self._first_call(scheme))(request)
            return result if type(result) is AwaitableDeferred else as_deferred(result)
        except Exception:
            return fail()

    async def download_request_async(self, request: Request) -> Response:
        return await maybe_deferred_to_future(self.download_request(request))

    def close(self) -> Deferred[list[None]]:
        """Fires when every handler has closed, whether or not some failed to."""
        handlers = [handler for handler in self._handlers.values() if hasattr(handler, "close")]
        return gatherResults([call_deferred(each.close).addErrback(self._log_close_error, each) for each in handlers])

    def _first_call(self, scheme: str) -> Hook:
        handler = self._get_handler(scheme)
        if handler is None:
            reason = self._notconfigured.get(scheme, "no handler available for that scheme")
            raise UnsupportedURLSchemeError(f"Unsupported URL scheme '{scheme}': {reason}")
        self._calls[scheme] = adapt_hook(handler.download_request, ("request",), self._crawler.spider)
        return self._calls[scheme]

    def _get_handler(self, scheme: str) -> Any:
        if scheme in self._schemes and scheme not in self._handlers and scheme not in self._notconfigured:
            self._load_handler(scheme)
        return self._handlers.get(scheme)

    def _load_handler(self, scheme: str, skip_lazy: bool = False) -> None:
        path = self._schemes[scheme]
        try:
            cls = load_object(path)
            if not (skip_lazy and getattr(cls, "lazy", True)):
                self._handlers[scheme] = self._build(cls)
        except ConfigurationError:
            raise
        except Exception as error:
            self._notconfigured[scheme] = str(error)
            if not isinstance(error, NotConfigured):
                message, details = 'Loading "%(clspath)s" for scheme "%(scheme)s"', {"clspath": path, "scheme": scheme}
                logger.exception(message, details, extra={"crawler": self._crawler})

    def _build(self, cls: type) -> object:
        if hasattr(cls, "from_crawler") or hasattr(cls, "from_settings"):
            return build_from_crawler(cls, self._crawler)
        return construct_handler(cls, self._crawler)

    def _log_close_error(self, failure: Failure, handler: object) -> None:
        exc_info, extra = failure_to_exc_info(failure), {"crawler": self._crawler}
        logger.error("Error closing download handler %s", type(handler).__name__, exc_info=exc_info, extra=extra)
