"""What all the HTTP transfers of one handler share: settings, signals, the pool and the timers."""

import math
from collections.abc import Callable

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall

from twscrape import signals
from twscrape.base.protocols import Crawler
from twscrape.base.timers import cancel_timer
from twscrape.downloader.awaitable import AwaitableDeferred
from twscrape.downloader.client.batch import Batch
from twscrape.downloader.client.dialer import Dialer
from twscrape.downloader.client.http1 import Http1
from twscrape.downloader.client.pool import Pool
from twscrape.downloader.client.transfer import Carrier, Transfer
from twscrape.exceptions import DownloadCancelledError
from twscrape.http import Request, Response

_MIN_IDLE_CONNECTIONS = 100


class Client:
    """Owns one handler's unfinished transfers, their deadlines and their connections."""

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self.crawler = crawler
        self.now = crawler.reactor.seconds
        self.timeout = settings.getfloat("DOWNLOAD_TIMEOUT") or math.inf
        self.maxsize = int(getattr(crawler.spider, "download_maxsize", settings.getint("DOWNLOAD_MAXSIZE")) or 0)
        self.warnsize = int(getattr(crawler.spider, "download_warnsize", settings.getint("DOWNLOAD_WARNSIZE")) or 0)
        self.fail_on_dataloss = settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        self.bind_address = settings["DOWNLOAD_BIND_ADDRESS"]
        self.warned_of_dataloss = False
        self.headers_received = crawler.signals.channel(signals.headers_received)
        self.bytes_received = crawler.signals.channel(signals.bytes_received)
        enough = max(_MIN_IDLE_CONNECTIONS, settings.getint("CONCURRENT_REQUESTS"))
        self.pool = Pool(settings.getint("DOWNLOAD_MAX_IDLE_CONNECTIONS", enough))
        self.dialer = Dialer(crawler, self.pool.close)
        self.batch = Batch(crawler.reactor)
        self.carrier_for: Callable[[Transfer], Carrier] = Http1
        # Every unfinished transfer. One timer, set for the earliest, is far cheaper than one each.
        self.deadlines: dict[Transfer, float] = {}
        self._timer: IDelayedCall | None = None
        self._timer_due = math.inf

    def download(self, request: Request) -> AwaitableDeferred[Response]:
        transfer = Transfer(self, request)
        carrier = transfer.carrier = self.carrier_for(transfer)
        deadline = self.deadlines[transfer] = transfer.started + transfer.timeout
        if deadline < self._timer_due:
            self._set_timer(deadline)
        self.batch.send(carrier.start, transfer.started, len(self.deadlines) == 1)
        return transfer.outcome

    def close(self) -> Deferred[list[None]]:
        """Fires when every socket is closed."""
        while self.deadlines:
            # The newest first, or a request that waits for room would be sent as an older one is cancelled.
            next(reversed(self.deadlines)).fail(DownloadCancelledError("The downloader was closed."))
        self.batch.flush()
        self._set_timer(math.inf)
        self.pool.close()
        return self.dialer.all_closed()

    def _set_timer(self, due: float) -> None:
        cancel_timer(self._timer)
        self._timer_due = due
        if due < math.inf:
            self._timer = self.crawler.reactor.callLater(max(due - self.now(), 0), self._sweep)

    def _sweep(self) -> None:
        now = self.now()
        late = [transfer for transfer, deadline in self.deadlines.items() if deadline <= now]
        for transfer in sorted(late, key=self.deadlines.__getitem__):
            transfer.time_out()
        self._set_timer(min(self.deadlines.values(), default=math.inf))
