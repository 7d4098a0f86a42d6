"""Every request ends in exactly one way, in memory, in a journal and in Redis."""

import pytest
from pytest_twisted import inlineCallbacks

from tests.support import PlainSpider, crawl
from twscrape import Request, signals
from twscrape.exceptions import IgnoreRequest
from twscrape.http.linkextractors import LinkExtractor
from twscrape.pipelines.media.files import FilesPipeline
from twscrape.scheduler import Scheduler
from twscrape.spiders import CrawlSpider, Rule

QUICK = {"RETRY_BACKOFF": 0, "DOWNLOAD_DELAY": 0, "REDIRECT_MAX_TIMES": 3}
NO_ENDS = dict.fromkeys(["answered", "gone", "failed", "skipped", "waiting"], 0)


@pytest.fixture(params=["memory", "sqlite", "redis"])
def settings(request, tmp_path):
    if request.param == "redis":
        return QUICK | request.getfixturevalue("redis_server").new_crawl()
    return QUICK | ({"JOBDIR": str(tmp_path / "job")} if request.param == "sqlite" else {})


@pytest.fixture
def shop(site):
    answers = iter([503, 200])
    site.pages |= {
        "/ok": "",
        "/raises": "",
        "/refused": "",
        "/moved": (301, {"Location": "/new"}, ""),
        "/new": "",
        "/to-ok": (302, {"Location": "/ok"}, ""),
        "/loop": lambda request: (302, {"Location": f"/loop?{len(site.requests)}"}, ""),
        "/flaky": lambda request: (next(answers), {}, ""),
        "/down": (503, {}, ""),
        "/forbidden": (403, {}, ""),
        "/removed": (410, {}, ""),
    }
    return site


class Paths(PlainSpider):
    errback = None

    async def start(self):
        for path in self.paths:
            yield Request(path if "//" in path else self.site.url(path), errback=self.errback, meta=self.meta())

    def meta(self):
        return {}

    def parse(self, response):
        yield {"url": response.url}
        if response.url.endswith("/raises"):
            raise KeyError("price")


class Unstorable(Paths):
    def meta(self):
        return {"function": lambda: None}


class Refusing:
    def process_request(self, request):
        if request.url.endswith("/refused"):
            raise IgnoreRequest


@pytest.mark.parametrize("spider", [Paths, Unstorable])
@inlineCallbacks
def test_each_way_to_end(shop, settings, spider):
    paths = ["/ok", "/ok", "/moved", "/to-ok", "/loop", "/flaky", "/down", "/forbidden", "/removed", "/missing"]
    paths += ["/raises", "/refused"]
    crawler, _ = yield crawl(spider, settings | {"DOWNLOADER_MIDDLEWARES": {Refusing: 1}}, site=shop, paths=paths)
    ledger = crawler.result.ledger.as_dict()
    assert ledger["requests"] == {"scheduled": 11, "answered": 3, "gone": 2, "failed": 4, "skipped": 2, "waiting": 0}
    kinds = ["status 503", "status 403", "max redirections reached", "KeyError in the spider"]
    assert ledger["failed_pages"] == {kind: {"127.0.0.1": 1} for kind in kinds}
    assert (crawler.result.exit_status(), crawler.result.exit_status(strict=True), ledger["failures"]) == (0, 1, [])


class Taking(Paths):
    def errback(self, failure):
        yield {"url": failure.request.url}


class Reraising(Paths):
    def errback(self, failure):
        failure.raiseException()


@pytest.mark.parametrize(
    ("spider", "paths", "statuses"),
    [
        (Paths, ["/forbidden"], (1, 1)),
        (Paths, ["/raises"], (1, 1)),
        (Paths, ["/ok", "/missing"], (0, 0)),
        (Paths, ["/ok", "/forbidden"], (0, 1)),
        (Paths, ["/missing", "/forbidden"], (0, 1)),
        (Taking, ["/forbidden"], (0, 0)),
        (Reraising, ["/forbidden"], (1, 1)),
    ],
)
@inlineCallbacks
def test_exit_status(shop, spider, paths, statuses):
    crawler, _ = yield crawl(spider, QUICK, site=shop, paths=paths)
    assert (crawler.result.exit_status(), crawler.result.exit_status(strict=True)) == statuses


@inlineCallbacks
def test_a_rule_without_an_errback_takes_no_failure(shop):
    class Rules(CrawlSpider):
        name = "rules"
        rules = [Rule(LinkExtractor())]

    shop.pages["/"] = '<a href="/forbidden">x</a>'
    crawler, _ = yield crawl(Rules, QUICK, start_urls=[shop.url("/")])
    assert crawler.ledger.as_dict()["unhandled_failures"] == 1


@pytest.mark.parametrize("signal", [signals.spider_closed, signals.response_received, signals.engine_stopped])
@inlineCallbacks
def test_a_receiver_that_raises_fails_a_strict_crawl(shop, settings, signal):
    class Listening(Paths):
        async def start(self):
            self.crawler.signals.connect(lambda: 1 / 0, signal)
            yield Request(shop.url("/ok"))

    crawler, _ = yield crawl(Listening, settings)
    assert (crawler.result.exit_status(), crawler.result.exit_status(strict=True)) == (0, 1)


@inlineCallbacks
def test_media_and_direct_downloads_count_and_robots_txt_does_not(shop, settings, tmp_path):
    class Media(Paths):
        async def parse(self, response):
            await self.crawler.engine.download_async(Request(shop.url("/moved")))
            yield {"file_urls": [shop.url(path) for path in ("/file", "/missing", "/forbidden")]}

    shop.pages["/file"] = "content"
    settings |= {"ITEM_PIPELINES": {FilesPipeline: 1}, "FILES_STORE": str(tmp_path / "files"), "ROBOTSTXT_OBEY": True}
    crawler, _ = yield crawl(Media, settings, site=shop, paths=["/ok"])
    assert crawler.ledger.requests.figures() == NO_ENDS | {"scheduled": 5, "answered": 3, "gone": 1, "failed": 1}
    assert crawler.result.exit_status(strict=True) == 1


@inlineCallbacks
def test_a_stopped_crawl_counts_the_rest_as_waiting(shop, settings):
    settings |= {"CLOSESPIDER_PAGECOUNT": 1, "CONCURRENT_REQUESTS": 1}

    class Fan(Paths):
        def parse(self, response):
            return [Request(shop.url(f"/new?{number}")) for number in range(5)]

    crawler, _ = yield crawl(Fan, settings, site=shop, paths=["/ok"])
    assert crawler.ledger.requests.figures() == NO_ENDS | {"scheduled": 6, "answered": 1, "waiting": 5}


@inlineCallbacks
def test_a_download_that_fails_during_a_shutdown_is_still_waiting(shop, settings):
    class Stopping:
        def process_request(self, request, spider):
            spider.crawler.stop()
            raise ValueError("the browser got Ctrl-C too")

    crawler, _ = yield crawl(Paths, settings | {"DOWNLOADER_MIDDLEWARES": {Stopping: 1}}, site=shop, paths=["/ok"])
    assert crawler.ledger.requests.figures() == NO_ENDS | {"scheduled": 1, "waiting": 1}
    assert crawler.result.exit_status() == 0


@inlineCallbacks
def test_a_scheduler_may_drop_requests_and_make_its_own(shop, settings):
    class Odd(Scheduler):
        extra = [Request(shop.url("/new"))]

        def next_request(self):
            request = super().next_request()
            if request is not None and request.url.endswith("/forbidden"):
                return self.next_request()
            return request

        def open(self, spider):
            opening = super().open(spider)
            self.crawler.signals.connect(lambda: self.enqueue_request(self.extra[0]), signals.engine_started)
            return opening

    crawler, _ = yield crawl(Paths, settings | {"SCHEDULER": Odd}, site=shop, paths=["/forbidden", "/ok"])
    assert (crawler.ledger.requests.answered, crawler.ledger.requests.waiting, crawler.ledger.failures) == (2, 0, [])
