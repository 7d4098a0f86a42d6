"""A whole crawl on a fake clock, of hosts whose answers a test decides."""

from collections import Counter
from typing import NamedTuple

from twisted.internet.task import Clock, deferLater

import twscrape
from twscrape import Request, signals
from twscrape.exceptions import DownloadConnectionRefusedError, DownloadTimeoutError
from twscrape.http import Response
from twscrape.http.request import origin_of

LATENCY = 0.1


class Hit(NamedTuple):
    time: float
    host: str
    url: str


def pages(count, host="a", **options):
    return [Request(f"http://{host}/{number}", **options) for number in range(count)]


def outage(kind, start=1, end=float("inf"), host="a"):
    return lambda request, now: kind if start <= now < end and origin_of(request).host == host else 200


class World:
    """``answer(request, now)`` gives a status, ``(status, headers)``, "refused" or "hung"."""

    lazy = False

    def __init__(self, answer, requests, spider=None, **settings):
        self.answer, self.clock = answer, Clock()
        self.hits, self.answered, self.errors, self.is_over = [], {}, [], False
        self.items = Counter()

        async def start(spider):
            for request in requests:
                yield request

        methods = {"name": "world", "parse": lambda spider, response: {"url": response.url}, **(spider or {})}
        if "start_requests" not in methods:
            methods["start"] = start
        handler = type("Handler", (), {"from_crawler": lambda crawler: self})
        settings = {"DOWNLOAD_HANDLERS_BASE": {"http": handler}, "DOWNLOAD_TIMEOUT": 5, **settings}
        self.crawler = twscrape.Crawler(type("Spider", (twscrape.Spider,), methods), settings, reactor=self.clock)
        self.crawler.signals.connect(self._on_item, signals.item_scraped)
        self.crawler.crawl().addCallback(lambda _: setattr(self, "is_over", True))

    def download_request(self, request):
        now = self.clock.seconds()
        self.hits.append(Hit(now, origin_of(request).host, request.url))
        answer = self.answer(request, now)
        seconds = request.meta["download_timeout"] if answer == "hung" else LATENCY
        return deferLater(self.clock, seconds, self._respond, request, answer)

    def run(self, until=2000):
        while not self.is_over and (due := min(call.getTime() for call in self.clock.getDelayedCalls())) <= until:
            self.clock.advance(max(due - self.now, 1e-9))
        return self

    @property
    def now(self):
        return self.clock.seconds()

    @property
    def sum(self):
        requests = self.crawler.ledger.requests
        return requests.answered, requests.failed, requests.waiting

    def stat(self, name):
        return self.crawler.stats.get_value(f"host_pause/{name}", 0)

    def hits_between(self, start, end, host="a"):
        return [hit for hit in self.hits if start <= hit.time < end and hit.host == host]

    def _on_item(self, item):
        self.items[item["url"]] += 1
        self.answered[item["url"]] = self.now

    def _respond(self, request, answer):
        if answer in ("refused", "hung"):
            raise DownloadConnectionRefusedError() if answer == "refused" else DownloadTimeoutError()
        request.meta["download_latency"] = LATENCY
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        return Response(request.url, status=status, headers=headers)
