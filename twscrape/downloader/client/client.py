"""What all the HTTP exchanges of one handler share: settings, signals, the pool and one timer."""

import math
from typing import Any

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.protocols import Crawler
from twscrape.downloader.client.dialer import Dialer
from twscrape.downloader.client.exchange import Exchange
from twscrape.downloader.client.pool import Pool
from twscrape.downloader.outcome import Outcome
from twscrape.exceptions import DownloadCancelledError
from twscrape.http import Request

_MIN_IDLE_CONNECTIONS = 100
_MAX_SECONDS_UNSENT = 0.003


class Client:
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
        self.dialer = Dialer(crawler)
        # Every unfinished exchange. One timer, set for the earliest, is far cheaper than one each.
        self.deadlines: dict[Exchange, float] = {}
        # The requests of one reactor turn go out together. System calls between one response and the
        # next would empty the processor's caches each time, which costs more than the calls themselves.
        self._unsent: list[Exchange] = []
        self._sender: Any = None
        self._timer: Any = None
        self._timer_due = math.inf

    def download(self, request: Request) -> Outcome:
        exchange = Exchange(self, request)
        deadline = self.deadlines[exchange] = exchange.started + exchange.timeout
        if deadline < self._timer_due:
            self._set_timer(deadline)
        self._unsent.append(exchange)
        if len(self.deadlines) == 1 or exchange.started - self._unsent[0].started > _MAX_SECONDS_UNSENT:
            self._send_all()
        elif self._sender is None:
            self._sender = self.crawler.reactor.callLater(0, self._end_turn)
        return exchange.outcome

    def close(self) -> Deferred[Any]:
        """Fires when every socket is closed."""
        while self.deadlines:
            next(iter(self.deadlines)).fail(DownloadCancelledError("The downloader was closed."))
        self._set_timer(math.inf)
        if self._sender is not None:
            self._sender.cancel()
            self._end_turn()
        self.pool.close()
        return self.dialer.all_closed()

    def _end_turn(self) -> None:
        self._sender = None
        self._send_all()

    def _send_all(self) -> None:
        unsent, self._unsent = self._unsent, []
        for exchange in unsent:
            try:
                if exchange in self.deadlines:
                    exchange.start()
            except Exception:
                exchange.fail(Failure())

    def _set_timer(self, due: float) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()
        self._timer_due = due
        if due < math.inf:
            self._timer = self.crawler.reactor.callLater(max(due - self.now(), 0), self._sweep)

    def _sweep(self) -> None:
        now = self.now()
        for exchange in [exchange for exchange, deadline in self.deadlines.items() if deadline <= now]:
            exchange.time_out()
        self._set_timer(min(self.deadlines.values(), default=math.inf))
