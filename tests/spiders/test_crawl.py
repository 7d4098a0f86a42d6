import inspect

import pytest
from twisted.internet.defer import succeed
from twisted.python.failure import Failure

from tests.spiders.pages import page, read_async, urls
from tests.support import make_crawler
from twscrape.compat.utils.request import request_from_dict
from twscrape.http import Request, TextResponse
from twscrape.spiders import CrawlSpider, LinkExtractor, Rule

LINKS = '<a href="/book/1">One</a><a href="/list/2">More</a>'
BOOK, LIST = "http://a.test/book/1", "http://a.test/list/2"


class Shop(CrawlSpider):
    name = "shop"
    rules = [Rule(LinkExtractor(allow="/book/"), "book", {"kind": "book"}, follow=True, errback="failed"), Rule()]

    def book(self, response, kind):
        yield {"kind": kind}

    def failed(self, failure):
        return {"failed": failure.request.url}


def book_page():
    return page(LINKS, meta={"rule": 0})


def test_the_first_matching_rule_takes_a_link():
    requests = Shop()._parse(page(LINKS))
    assert [(request.url, request.meta) for request in requests] == [
        (BOOK, {"rule": 0, "link_text": "One"}),
        (LIST, {"rule": 1, "link_text": "More"}),
    ]


def test_a_plain_callback_keeps_the_outputs_a_plain_generator():
    outputs = Shop()._callback(book_page(), kind="rare")
    assert inspect.isgenerator(outputs)
    assert urls(outputs) == [{"kind": "rare"}, BOOK, LIST]


async def coroutine(self, response, kind):
    return {"kind": kind}


async def async_generator(self, response, kind):
    yield {"kind": kind}


def deferred(self, response, kind):
    return succeed([{"kind": kind}])


@pytest.mark.parametrize("book", [coroutine, async_generator, deferred])
def test_asynchronous_callbacks_are_waited_for_and_processed(book):
    def process_results(self, response, results):
        return [{"processed": results}]

    plain = type("Plain", (Shop,), {"book": book})()
    assert urls(read_async(plain._callback(book_page()))) == [{"kind": "book"}, BOOK, LIST]
    processing = type("Processing", (Shop,), {"book": book, "process_results": process_results})()
    first, *rest = urls(read_async(processing._callback(book_page())))
    assert first["processed"] in ([{"kind": "book"}], {"kind": "book"})
    assert rest == [BOOK, LIST]


def test_a_rule_with_a_callback_does_not_follow_by_default():
    assert list(Shop(rules=[Rule(callback=lambda response: {"n": 1})])._callback(book_page())) == [{"n": 1}]


def test_links_are_not_followed_from_other_content_or_when_switched_off():
    assert list(Shop()._parse(page(LINKS, cls=TextResponse))) == []
    assert list(make_crawler(Shop, {"CRAWLSPIDER_FOLLOW_LINKS": False}).spider._parse(page(LINKS))) == []


@pytest.mark.parametrize("hook", [lambda request: request.url, lambda request, response: request.url])
def test_process_links_and_both_shapes_of_process_request(hook):
    spider = Shop(rules=[Rule(process_links=lambda links: links[1:], process_request=hook)])
    assert list(spider._parse(page(LINKS))) == [LIST]


def test_a_failure_goes_to_its_rules_errback():
    spider = Shop()
    outputs = []
    for request in spider._parse(page(LINKS)):
        failure = Failure(OSError())
        failure.request = request
        outputs.extend(request.errback(failure))
    assert outputs == [{"failed": BOOK}]


def test_requests_survive_serialisation():
    data = next(Shop()._parse(page(LINKS))).to_dict(spider=Shop())
    request = request_from_dict(data, spider=Shop())
    assert (data["callback"], data["errback"]) == ("_callback", "_errback")
    assert next(request.callback(page(meta=request.meta))) == {"kind": "book"}


@pytest.mark.parametrize("name", ["_parse_response", "parse_with_rules"])
def test_overrides_may_loop_over_super_either_way(name):
    def plain(self, *args):
        yield from getattr(Shop, name)(self, *args)
        yield "mine"

    async def asynchronous(self, *args):
        async for output in getattr(Shop, name)(self, *args):
            yield output
        yield "mine"

    expected = [{"kind": "book"}, BOOK, LIST, "mine"]
    assert urls(type("Old", (Shop,), {name: plain})()._callback(book_page())) == expected
    assert urls(read_async(type("New", (Shop,), {name: asynchronous})()._callback(book_page()))) == expected


def test_private_overrides_and_rules_set_late_are_used():
    class Custom(Shop):
        def __init__(self):
            super().__init__()
            self.rules = [Rule(LinkExtractor(allow="/list/"))]
            self._compile_rules()

        def _build_request(self, rule, link):
            return Request(link.url + "?built")

        def _requests_to_follow(self, response):
            return [*super()._requests_to_follow(response), "extra"]

    assert urls(Custom()._parse(page(LINKS))) == [LIST + "?built", "extra"]


def test_parse_applies_the_rules():
    assert urls(Shop().parse(page(LINKS))) == [BOOK, LIST]


def test_a_misspelt_callback_is_reported(caplog):
    Shop(rules=[Rule(callback="boook")])
    assert caplog.messages == ["A rule names the method 'boook', which this spider does not have"]
