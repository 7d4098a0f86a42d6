import logging
import signal
from itertools import count

import pytest
import treq
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.defer import Deferred, gatherResults
from twisted.internet.task import deferLater

import twscrape
from tests.support import PlainSpider
from twscrape.exceptions import ConfigurationError
from twscrape.http import HtmlResponse


class Counting(PlainSpider):
    total = None

    def start_requests(self):
        for number in count() if self.total is None else range(self.total):
            yield twscrape.Request(f"data:,{number}")

    def parse(self, response):
        yield {"number": int(response.text)}


@ensureDeferred
async def test_crawls_run_at_once_and_in_turn_and_leave_the_process_alone():
    def process_state():
        return list(logging.root.handlers), logging.root.level, signal.getsignal(signal.SIGINT)

    before, during = process_state(), []
    crawls = [twscrape.crawl(Counting, on_item=lambda item: during.append(process_state()), total=n) for n in (2, 3)]
    results = [*await gatherResults(crawls), await twscrape.crawl(Counting, total=4)]
    assert [(r.reason, r.ledger.scraped, r.stats["item_scraped_count"]) for r in results] == [
        ("finished", n, n) for n in (2, 3, 4)
    ]
    assert during == [before] * 5


@ensureDeferred
async def test_cancelling_stops_the_crawl_with_its_feed_whole(tmp_path):
    feed, first_item = tmp_path / "items.jsonl", Deferred()
    crawl = twscrape.crawl(Counting, {"FEEDS": {feed: {"format": "jsonl"}}}, on_item=lambda item: notice(first_item))
    await first_item
    crawl.cancel()
    result = await crawl
    assert (result.reason, result.exit_status()) == ("cancelled", 0)
    assert len(feed.read_text().splitlines()) == result.ledger.received > 0


def notice(deferred):
    if not deferred.called:
        deferred.callback(None)


@ensureDeferred
async def test_a_slow_on_item_holds_an_endless_crawl_back():
    held = []
    crawl = twscrape.crawl(
        Counting, {"SCRAPER_MAX_ITEMS_IN_FLIGHT": 5}, on_item=lambda item: held.append(Deferred()) or held[-1]
    )
    while len(held) < 6:
        await deferLater(reactor, 0.01)
    await deferLater(reactor, 0.1)
    assert len(held) == 6
    crawl.cancel()
    for each in held:
        each.callback(None)
    assert (await crawl).ledger.stores["on_item"].stored == 6


@ensureDeferred
async def test_an_item_that_on_item_refuses_fails_the_crawl():
    result = await twscrape.crawl(Counting, on_item=lambda item: 1 / item["number"], total=3)
    store = result.ledger.stores["on_item"]
    assert (store.stored, store.rejected, result.exit_status()) == (2, 1, 1)


@ensureDeferred
async def test_a_crawl_that_cannot_start_fails_its_deferred():
    with pytest.raises(ConfigurationError, match="CONCURRENT_ITEMS"):
        await twscrape.crawl(Counting, {"CONCURRENT_ITEMS": 0})
    with pytest.raises(ConfigurationError, match="CONCURRENT_ITEMS"):
        await anext(twscrape.iter_items(Counting, {"CONCURRENT_ITEMS": 0}))


@ensureDeferred
async def test_items_come_as_an_async_iterator_that_stops_the_crawl_when_closed():
    closed = []

    class Endless(Counting):
        def closed(self, reason):
            closed.append(reason)

    assert sorted([item["number"] async for item in twscrape.iter_items(Counting, total=3)]) == [0, 1, 2]
    items = twscrape.iter_items(Endless)
    assert "number" in await anext(items)
    await items.aclose()
    assert closed == ["cancelled"]


@ensureDeferred
async def test_the_scraper_serves_a_program_that_fetches_with_treq(site):
    site.pages.update({"/": '<h1>one</h1><a href="/two">', "/two": "<h1>two</h1>"})

    class Titles(PlainSpider):
        def parse(self, response):
            yield {"title": response.css("h1::text").get(), "depth": response.meta["depth"]}
            yield from response.follow_all(css="a")

    waiting, items = [twscrape.Request(site.url())], []
    scraper = await twscrape.open_scraper(Titles, on_request=waiting.append, on_item=items.append)
    while waiting:
        request = waiting.pop()
        body = await treq.content(await treq.get(request.url, persistent=False))
        await scraper.enqueue_scrape(HtmlResponse(request.url, body=body), request)
    await scraper.crawler.stop()
    assert items == [{"title": "one", "depth": 0}, {"title": "two", "depth": 1}]
    assert scraper.crawler.result.ledger.scraped == 2


@ensureDeferred
async def test_a_program_can_wait_for_back_pressure_to_ease():
    slow = Deferred()
    scraper = await twscrape.open_scraper(PlainSpider, {"SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1000}, on_request=print)
    assert scraper.wait_for_room().called
    scraper.enqueue_scrape(twscrape.Response("data:,"), twscrape.Request("data:,", lambda response: slow))
    room = scraper.wait_for_room()
    assert not room.called
    slow.callback(None)
    await room
    assert scraper.slot.active_size == 0
    await scraper.crawler.stop()
