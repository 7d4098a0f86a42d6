import logging

import pytest

from tests.spiders.pages import page, read_async, urls
from tests.support import make_crawler
from twscrape import signals
from twscrape.compat.initspider import InitSpider
from twscrape.http import Request
from twscrape.spiders import Spider

A, B = "http://a.test/", "http://b.test/"


class Plain(Spider):
    name = "plain"
    start_urls = [A]


class Old(Plain):
    def start_requests(self):
        yield from super().start_requests()
        yield "old"


class New(Plain):
    async def start(self):
        async for output in super().start():
            yield output
        yield "new"


class Both(Plain):
    def start_requests(self):
        yield from super().start_requests()
        yield "old"

    async def start(self):
        async for output in super().start():
            yield output
        yield "new"


class NewOverOld(New, Old):
    pass


class OldOverNew(Old, New):
    pass


class StartIsACallback(Old):
    def start(self, response):
        raise AssertionError


class StartIsANumber(Plain):
    start = 5


class StartIsAProperty(Plain):
    @property
    def start(self):
        raise AssertionError


class StartIsAHelper(Plain):
    def start(self):
        raise AssertionError


class StartIsAGenerator(Plain):
    def start(self):
        yield "helper"


class StartIsCalledByOld(Plain):
    def start_requests(self):
        return [*self.start(), "old"]

    def start(self):
        return ["helper"]


class StartDelegates(New):
    def start(self):
        return super().start()


class OwnRequests(Plain):
    def make_requests_from_url(self, url):
        return Request(url + "made")


class ReturnsNothing(Plain):
    def start_requests(self):
        pass


def started(spider):
    outputs, is_old = spider._start_outputs()
    return urls(read_async(outputs) if hasattr(outputs, "__aiter__") else outputs), is_old


@pytest.mark.parametrize(
    ("cls", "outputs", "is_old"),
    [
        (Plain, [A], False),
        (Old, [A, "old"], True),
        (New, [A, "new"], False),
        (Both, [A, "new"], False),
        (NewOverOld, [A, "old", "new"], False),
        (OldOverNew, [A, "old"], True),
        (StartIsACallback, [A, "old"], True),
        (StartIsANumber, [A], False),
        (StartIsAProperty, [A], False),
        (StartIsAHelper, [A], False),
        (StartIsAGenerator, [A], False),
        (StartIsCalledByOld, ["helper", "old"], True),
        (StartDelegates, [A, "new"], False),
        (OwnRequests, [A + "made"], False),
        (ReturnsNothing, [], True),
    ],
)
def test_the_lowest_override_starts_the_crawl(cls, outputs, is_old):
    assert started(cls()) == (outputs, is_old)


def test_an_argument_called_start_does_not_hide_the_method():
    assert started(New(start="3")) == ([A, "new"], False)


def test_an_instance_may_bring_its_own_start_requests():
    assert started(New(start_requests=lambda: ["own"])) == (["own"], True)


def test_the_default_start_is_synchronous_and_unfiltered():
    assert next(Plain()._start_outputs()[0]).dont_filter


def test_one_start_url_may_be_a_string():
    assert started(Plain(start_urls=B)) == ([B], False)


def test_a_misspelt_start_urls_is_named():
    with pytest.raises(AttributeError, match="'start_url' but no 'start_urls'"):
        started(Spider("typo", start_url=A))


def test_a_spider_needs_a_name_and_a_callback():
    with pytest.raises(ValueError, match="Spider must have a name"):
        Spider()
    with pytest.raises(NotImplementedError, match=r"Plain\.parse callback is not defined"):
        Plain()._parse(page())


def test_log_records_carry_the_spider_beside_the_callers_extra(caplog):
    spider = Plain()
    with caplog.at_level(logging.DEBUG):
        spider.log("100% done", extra={"step": 2})
    (record,) = caplog.records
    assert (record.name, record.levelname, record.message) == ("plain", "DEBUG", "100% done")
    assert (record.spider, record.step) == (spider, 2)


def test_custom_settings_apply_and_closed_is_told_the_reason():
    class Closing(Plain):
        custom_settings = {"DEPTH_LIMIT": 3}

        def closed(self, reason):
            self.reason = reason

    crawler = make_crawler(Closing)
    crawler.signals.send_catch_log(signals.spider_closed, spider=crawler.spider, reason="enough")
    assert (crawler.spider.settings["DEPTH_LIMIT"], crawler.spider.reason) == (3, "enough")


def test_init_spider_holds_its_start_requests_until_initialized():
    class Login(InitSpider, Old):
        def init_request(self):
            return Request(B, self.initialized)

    spider = Login()
    assert started(spider) == ([B], True)
    assert urls(spider.initialized(page())) == [A, "old"]
    assert started(InitSpider("no-login", start_urls=[A])) == ([A], True)
