"""The handler that speaks HTTP/2 to the sites that offer it."""

import logging
from importlib.util import find_spec
from typing import Any

from twscrape.base.protocols import Crawler
from twscrape.downloader.client.client import Client
from twscrape.downloader.handlers.http11 import HTTP11DownloadHandler

logger = logging.getLogger("twscrape.core.downloader.handlers")

_NO_EXTRA = "H2DownloadHandler downloads over HTTP/1.1 without the 'http2' extra: pip install 'twscrape-engine[http2]'"


class H2DownloadHandler(HTTP11DownloadHandler):
    """Uses HTTP/1.1 for ``http:`` URLs, and for the sites that choose it in the TLS handshake."""

    #: What ``doctor`` warns of.
    lack = "" if find_spec("h2") else _NO_EXTRA
    _has_warned = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.lack and not H2DownloadHandler._has_warned:
            H2DownloadHandler._has_warned = True
            logger.warning(self.lack)

    def _build_client(self, crawler: Crawler) -> Client:
        client = Client(crawler)
        if not self.lack:
            from twscrape.downloader.client.http2.lanes import Lanes

            client.carrier_for = Lanes(client).carrier_for
        return client
