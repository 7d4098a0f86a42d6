"""The handler that speaks HTTP/2 to the sites that offer it."""

import logging
from typing import Any

from twscrape.base.extras import require_extra
from twscrape.base.protocols import Crawler
from twscrape.downloader.client.client import Client
from twscrape.downloader.handlers.http11 import HTTP11DownloadHandler
from twscrape.exceptions import ConfigurationError

logger = logging.getLogger("twscrape.core.downloader.handlers")


class H2DownloadHandler(HTTP11DownloadHandler):
    """Uses HTTP/1.1 for ``http:`` URLs, for sites that choose it in the TLS handshake, and without its extra."""

    needs_extra = "http2"
    _has_warned = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)

    def _build_client(self, crawler: Crawler) -> Client:
        client = Client(crawler)
        try:
            require_extra(self.needs_extra)
        except ConfigurationError as error:
            if not H2DownloadHandler._has_warned:
                H2DownloadHandler._has_warned = True
                logger.warning("H2DownloadHandler downloads over HTTP/1.1. %s", error)
            return client
        from twscrape.downloader.client.http2.lanes import Lanes

        client.carrier_for = Lanes(client).carrier_for
        return client
