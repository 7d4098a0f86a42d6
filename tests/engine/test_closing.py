"""Wherever a crawl is ended from, and by whatever means, it closes once and in order."""

import asyncio
import sys
from itertools import count

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.defer import CancelledError, Deferred, gatherResults
from twisted.internet.task import deferLater

import twscrape
from tests.support import PlainSpider, crawl
from tests.support.processes import run
from twscrape import Request, Response, signals
from twscrape.exceptions import CloseSpider
from twscrape.scheduler import Scheduler

SIGNALS = ["spider_opened", "response_received", "item_scraped", "spider_closed", "engine_stopped"]


def acting(place, act):
    """A spider of six pages that calls ``act(crawler)`` at one place."""

    def at(here, crawler):
        return act(crawler) if here == place else None

    class Hooks:
        def open_spider(self, spider):
            return at("open", spider.crawler)

        def process_request(self, request, spider):
            at("download", spider.crawler)

        def process_spider_input(self, response, spider):
            at("input", spider.crawler)

        def process_item(self, item, spider):
            at("pipeline", spider.crawler)
            return item

        def close_spider(self, spider):
            spider.closes += 1
            return at("close", spider.crawler)

    class Acting(PlainSpider):
        closes = 0
        custom_settings = {name: {Hooks: 1} for name in ("ITEM_PIPELINES", "SPIDER_MIDDLEWARES")}
        custom_settings |= {"DOWNLOADER_MIDDLEWARES": {Hooks: 1}, "CONCURRENT_REQUESTS": 1}

        @classmethod
        def from_crawler(cls, crawler):
            for name in SIGNALS:
                crawler.signals.connect(lambda name=name: at(name, crawler), getattr(signals, name))
            return super().from_crawler(crawler)

        def start_requests(self):
            yield Request("data:,0")
            at("start", self.crawler)

        def parse(self, response):
            at("callback", self.crawler)
            return self.slowly(response) if place == "async generator" else self.outputs(response)

        def outputs(self, response):
            yield {}
            at("generator", self.crawler)
            yield Request(f"data:,{min(int(response.text) + 1, 5)}")

        async def slowly(self, response):
            await deferLater(reactor, 0)
            yield at("async generator", self.crawler)

    return Acting


def raising(error):
    def act(crawler):
        raise error

    return act


PLACES = ["start", "download", "input", "callback", "generator", "async generator", "pipeline", *SIGNALS[:3]]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("error", "reason", "status"),
    [(SystemExit(3), "shutdown", 1), (KeyboardInterrupt(), "shutdown", 0), (asyncio.CancelledError(), "finished", 0)],
)
@ensureDeferred
async def test_what_is_not_an_exception_still_ends_in_a_clean_close(place, error, reason, status, caplog):
    crawler, _ = await crawl(acting(place, raising(error)))
    if reason == "finished" and place in PLACES[1:6]:  # The only page has failed.
        status = 1
    assert (crawler.result.reason, crawler.result.exit_status(), crawler.spider.closes) == (reason, status, 1)
    assert (crawler.ledger.in_flight, crawler.engine.scraper.slot.active_size) == (0, 0)
    assert type(error).__name__ in caplog.text and "bug" not in caplog.text


@ensureDeferred
async def test_an_exit_from_an_open_or_close_hook_fails_the_crawl():
    crawler, _ = await crawl(acting("close", raising(SystemExit(3))))
    assert (crawler.stats.get_value("finish_reason"), crawler.result.exit_status()) == ("finished", 1)
    crawler = twscrape.Crawler(acting("open", raising(SystemExit(3))))
    with pytest.raises(SystemExit):
        await crawler.crawl()
    assert (crawler.spider.closes, crawler.result.exit_status()) == (1, 1)


def test_an_exit_inside_an_asyncio_task_leaves_the_feed_whole(tmp_path):
    (tmp_path / "leaving.py").write_text(
        "import asyncio, sys, twscrape\n"
        "class Leaving(twscrape.Spider):\n"
        "    name, start_urls = 'leaving', ['data:,']\n"
        "    async def parse(self, response):\n"
        "        yield {'n': 1}\n"
        "        await asyncio.sleep(0)\n"
        "        sys.exit()\n"
    )
    ended = run(sys.executable, "-m", "twscrape", "runspider", "leaving.py", "-O", "out.json", cwd=tmp_path)
    assert (ended.returncode, "".join((tmp_path / "out.json").read_text().split())) == (0, '[{"n":1}]')


@pytest.mark.parametrize(
    ("place", "reason", "pages"),
    [("open", "shutdown", 0), ("spider_opened", "shutdown", 0)]
    + [(place, "finished", 6) for place in ("close", "spider_closed", "engine_stopped")],
)
@ensureDeferred
async def test_an_opening_or_closing_hook_may_wait_for_the_close(place, reason, pages):
    crawler, items = await crawl(acting(place, lambda crawler: crawler.stop()))
    assert (crawler.result.reason, len(items), crawler.spider.closes) == (reason, pages, 1)


@ensureDeferred
async def test_a_stop_from_outside_waits_for_the_closing_hooks():
    reached, flushed = Deferred(), Deferred()
    crawler = twscrape.Crawler(acting("close", lambda _: reached.callback(None) or flushed))
    crawler.crawl()
    await reached
    stops = [crawler.stop(), crawler.stop()]
    assert [stop.called for stop in stops] == [False, False]
    flushed.callback(None)
    for stop in stops:
        await stop
    assert crawler.result.reason == "finished"


class Endless(PlainSpider):
    cleaned_up = False

    def start_requests(self):
        try:
            yield from (Request(f"data:,{number}") for number in count())
        finally:
            self.cleaned_up = True

    def parse(self, response):
        yield {}


@ensureDeferred
async def test_cancelling_a_crawlers_deferred_closes_the_crawl_first():
    crawler = twscrape.Crawler(Endless)
    crawling = crawler.crawl()
    await crawler.signals.wait_for(signals.item_scraped)
    crawling.cancel()
    with pytest.raises(CancelledError):
        await crawling
    assert (crawler.result.reason, crawler.engine.spider, crawler.spider.cleaned_up) == ("cancelled", None, True)


@pytest.mark.filterwarnings("error")
@ensureDeferred
async def test_breaking_out_of_iter_items_closes_the_crawl():
    closed = Deferred()

    class Noticing(Endless):
        def closed(self, reason):
            closed.callback(reason)

    async for _ in twscrape.iter_items(Noticing):
        break
    assert await closed == "cancelled"


@ensureDeferred
async def test_requests_left_in_the_scheduler_are_counted(monkeypatch):
    # On a busy machine the turn could end within the callback, and the first request be sent.
    monkeypatch.setattr("twscrape.base.timeslice.SECONDS", 60)

    class Leaving(PlainSpider):
        start_urls = ["data:,"]

        def parse(self, response):
            yield from (Request(f"data:,{number}") for number in range(3))
            raise CloseSpider("enough")

    crawler, _ = await crawl(Leaving)
    assert crawler.result.stats["ledger/requests_left"] == 3
    assert crawler.ledger.lines()[-1] == "Requests left in the scheduler: 3"


@ensureDeferred
async def test_a_closed_scraper_refuses_responses():
    scraper = await twscrape.open_scraper(Endless, on_request=print)
    await scraper.crawler.stop()
    with pytest.raises(RuntimeError, match="closed"):
        await scraper.enqueue_scrape(Response("data:,"), Request("data:,"))


@ensureDeferred
async def test_an_unusable_retry_delay_goes_to_the_errback():
    class Retrying:
        def process_request(self, request):
            return Request("data:,again", meta={"twscrape_delay": "soon"})

    class Spider(PlainSpider):
        def start_requests(self):
            yield Request("data:,", errback=lambda failure: {"error": failure.type})

    _, items = await crawl(Spider, {"DOWNLOADER_MIDDLEWARES": {Retrying: 1}})
    assert items == [{"error": TypeError}]


@ensureDeferred
async def test_a_start_request_that_cannot_be_queued_costs_only_itself():
    class Picky(Scheduler):
        def enqueue_request(self, request):
            return 1 / int(request.url[-1]) and super().enqueue_request(request)

    class Spider(PlainSpider):
        start_urls = ["data:,1", "data:,0", "data:,2"]
        parse = Endless.parse

    crawler, items = await crawl(Spider, {"SCHEDULER": Picky})
    assert (len(items), crawler.ledger.spider_errors) == (2, 1)


@ensureDeferred
async def test_an_endless_async_start_passes_an_old_start_hook():
    class Old:
        def process_start_requests(self, start_requests, spider):
            yield from start_requests

    class Delegating:
        def process_start(self, start):
            return (output async for output in start)

    class Spider(PlainSpider):
        async def start(self):
            for number in count():
                yield {"number": number}

    settings = {"SPIDER_MIDDLEWARES": {Old: 1, Delegating: 2}, "CLOSESPIDER_ITEMCOUNT": 10_005, "LOG_LEVEL": "INFO"}
    _, items = await crawl(Spider, settings)
    assert [item["number"] for item in items[:10_005]] == list(range(10_005))


@ensureDeferred
async def test_asking_for_the_close_at_every_item_takes_bounded_memory():
    crawler = twscrape.Crawler(Endless)
    crawling = crawler.crawl()
    stops = {crawler.stop() for _ in range(5000)}
    await gatherResults([crawling, *stops])
    assert len(stops) <= 1000
