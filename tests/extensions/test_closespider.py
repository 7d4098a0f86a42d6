import pytest
from pytest_twisted import inlineCallbacks

from tests.support import PlainSpider, crawl
from twscrape.exceptions import ConfigurationError
from twscrape.extensions.closespider import CloseSpider
from twscrape.http import Request


@pytest.mark.parametrize(
    ("setting", "signal"),
    [
        ("CLOSESPIDER_ITEMCOUNT", "item_scraped"),
        ("CLOSESPIDER_PAGECOUNT", "response_received"),
        ("CLOSESPIDER_ERRORCOUNT", "spider_error"),
        ("CLOSESPIDER_PAGECOUNT_NO_ITEM", "response_received"),
    ],
)
def test_a_count_closes_exactly_at_its_limit(watch, setting, signal):
    watched = watch(CloseSpider, **{setting: "3"})
    watched.send(signal, signal)
    assert watched.closes == []
    watched.send(signal)
    assert watched.closes == [setting.lower()]


def test_an_item_restarts_the_count_of_empty_pages_only(watch):
    watched = watch(CloseSpider, CLOSESPIDER_PAGECOUNT_NO_ITEM=2, CLOSESPIDER_PAGECOUNT=3)
    watched.send("response_received", "item_scraped", "response_received", "item_scraped")
    assert watched.closes == []
    watched.send("response_received")
    assert watched.closes == ["closespider_pagecount"]


def test_the_timeout_follows_the_crawlers_clock(watch):
    watched = watch(CloseSpider, CLOSESPIDER_TIMEOUT=1.5)
    watched.clock.advance(1)
    assert watched.closes == []
    watched.clock.advance(0.5)
    assert watched.closes == ["closespider_timeout"]


def test_a_whole_period_without_an_item_closes(watch):
    watched = watch(CloseSpider, CLOSESPIDER_TIMEOUT_NO_ITEM=10, CLOSESPIDER_TIMEOUT=1000)
    watched.send("item_scraped")
    watched.clock.pump([10, 9])
    assert watched.closes == []
    watched.clock.pump([1, 10])
    assert watched.closes == ["closespider_timeout_no_item"]


def test_a_negative_limit_is_refused(watch):
    with pytest.raises(ConfigurationError, match="CLOSESPIDER_TIMEOUT must be positive"):
        watch(CloseSpider, CLOSESPIDER_TIMEOUT=-1)


@inlineCallbacks
def test_an_endless_crawl_ends_at_its_item_count():
    class Endless(PlainSpider):
        start_urls = ["data:,"]

        def parse(self, response):
            yield {}
            yield Request("data:,", dont_filter=True)

    crawler, items = yield crawl(Endless, {"CLOSESPIDER_ITEMCOUNT": 3})
    assert (crawler.stats.get_value("finish_reason"), len(items)) == ("closespider_itemcount", 3)
