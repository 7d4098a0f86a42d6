import socket

import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, in_turn, redirect, replacing
from tests.support import crawl, make_crawler
from twscrape import Request, Response, Spider
from twscrape.downloader.contextfactory import CertificateVerificationError
from twscrape.downloader.middlewares.retry import RetryMiddleware, get_retry_request
from twscrape.exceptions import ConfigurationError, DownloadConnectionRefusedError

BUSY = (503, {}, "busy")


def delay_after(failures=0, headers=None, flags=None, **settings):
    middleware = RetryMiddleware.from_crawler(make_crawler(settings={"RETRY_TIMES": 9999, **settings}))
    request = Request("http://a/", meta={"retry_times": failures})
    retry = middleware.process_response(request, Response(request.url, status=429, headers=headers, flags=flags))
    return retry.meta.get("twscrape_delay", 0)


@pytest.mark.parametrize(("failures", "least", "most"), [(0, 0.25, 0.3125), (2, 1, 1.25), (6, 10, 10), (5000, 10, 10)])
def test_the_wait_doubles_up_to_its_cap(failures, least, most):
    assert least <= delay_after(failures) <= most


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("7", 7),
        (" 1.5 ", 1.5),
        ("9" * 400, 300),
        ("Wed, 21 Oct 2015 07:28:40 GMT", 40),
        ("Wed, 21 Oct 2015 07:27:00 GMT", 0),
        *((junk, 0) for junk in ["-5", "nan", "inf", "soon", "", b"\xff", "Wed, 21 Oct 99999999999999999999 07:28:40"]),
    ],
)
def test_retry_after(value, seconds):
    headers = {"Retry-After": value, "Date": "Wed, 21 Oct 2015 07:28:00 GMT"}
    assert delay_after(headers=headers, RETRY_BACKOFF=0) == seconds


def test_the_longer_of_the_two_waits_holds():
    assert delay_after(8, {"Retry-After": "1"}) == 10


def test_a_cached_failure_is_not_waited_for():
    assert delay_after(headers={"Retry-After": "9"}, flags=["cached"]) == 0


@pytest.mark.parametrize(
    ("headers", "waiting"), [({}, {"RETRY_BACKOFF": 0.3}), ({"Retry-After": "0.3"}, {"HOST_PAUSE_MAX": 0})]
)
@ensureDeferred
async def test_a_waiting_retry_holds_no_slot(site, headers, waiting):
    site.pages.update({"/": in_turn((503, headers, ""), "ok"), "/next": "ok"})
    settings = {"CONCURRENT_REQUESTS": 1, "RETRY_PRIORITY_ADJUST": 5, **waiting}
    outcome = await fetch(Request(site.url(), priority=1), site.url("/next"), together=True, settings=settings)
    assert site.paths == ["/", "/next", "/"]
    assert [response.meta.get("twscrape_delay") for response in outcome.responses] == [None, None]


@ensureDeferred
async def test_a_refused_connection_is_retried_and_then_reaches_the_errback():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        outcome = await fetch(f"http://127.0.0.1:{closed.getsockname()[1]}/")
    assert type(outcome.error) is DownloadConnectionRefusedError
    assert (outcome.stat("retry/count"), outcome.stat("retry/max_reached")) == (2, 1)


@ensureDeferred
async def test_a_certificate_failure_is_not_retried(serve, site_identity):
    outcome = await fetch(serve(tls=site_identity).url())
    assert (type(outcome.error), outcome.stat("downloader/request_count")) == (CertificateVerificationError, 1)


@ensureDeferred
async def test_a_truncated_body_is_retried(site):
    site.pages["/"] = in_turn((200, {"Content-Length": 99, "Connection": "close"}, "half"), "whole")
    outcome = await fetch(site.url())
    assert outcome.response.text == "whole"
    assert outcome.stat("retry/reason_count/scrapy.exceptions.ResponseDataLossError") == 1


def test_get_retry_request(caplog):
    crawler = make_crawler()
    options = {"spider": crawler.spider, "reason": KeyError(), "max_retry_times": 1, "stats_base_key": "mine"}
    retry = get_retry_request(Request("http://a/"), priority_adjust=4, **options)
    assert (retry.meta, retry.priority, retry.dont_filter) == ({"retry_times": 1}, 4, True)
    assert get_retry_request(retry, give_up_log_level="WARNING", **options) is None
    assert (caplog.records[-1].levelname, caplog.messages[-1]) == (
        "WARNING",
        "Gave up retrying <GET http://a/> (failed 2 times): ",
    )
    assert crawler.stats.get_stats() == {
        "mine/count": 1,
        "mine/reason_count/builtins.KeyError": 1,
        "mine/max_reached": 1,
    }


def test_a_wrong_log_level_stops_the_start():
    with pytest.raises(ConfigurationError, match="LOUD"):
        RetryMiddleware.from_crawler(make_crawler(settings={"RETRY_GIVE_UP_LOG_LEVEL": "LOUD"}))


class OldCaller(RetryMiddleware):
    EXCEPTIONS_TO_RETRY = (*RetryMiddleware.EXCEPTIONS_TO_RETRY, KeyError)

    def __init__(self, crawler):
        super().__init__(crawler.settings)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def process_response(self, request, response, spider):
        if response.text == "captcha":
            return self._retry(request, "captcha", spider) or response
        return super().process_response(request, response, spider)


class OldOverride(RetryMiddleware):
    def _retry(self, request, reason, spider):
        return super()._retry(request, f"{spider.name} {reason}", spider)


class NewOverride(RetryMiddleware):
    def _retry(self, request, reason):
        return super()._retry(request, f"new {reason}")


@pytest.mark.parametrize(
    ("subclass", "pages", "reason"),
    [
        (OldCaller, ["captcha", BUSY], "captcha"),
        (OldOverride, [BUSY], "fetcher 503 Service Unavailable"),
        (NewOverride, [BUSY], "new 503 Service Unavailable"),
    ],
)
@ensureDeferred
async def test_subclasses_of_either_style(site, subclass, pages, reason):
    site.pages["/"] = in_turn(*pages, "ok")
    outcome = await fetch(site.url(), settings=replacing(RetryMiddleware, subclass, 550))
    assert (outcome.response.text, outcome.stat(f"retry/reason_count/{reason}")) == ("ok", 1)


def test_exceptions_to_retry_can_be_extended():
    crawler = make_crawler()
    assert OldCaller(crawler).process_exception(Request("http://a/"), KeyError(), crawler.spider) is not None
    assert RetryMiddleware.from_crawler(crawler).process_exception(Request("http://a/"), KeyError()) is None


def test_an_empty_list_of_exceptions_retries_none():
    middleware = RetryMiddleware.from_crawler(make_crawler(settings={"RETRY_EXCEPTIONS": []}))
    assert middleware.process_exception(Request("http://a/"), OSError()) is None


@pytest.mark.parametrize("in_job", [False, True])
@ensureDeferred
async def test_a_retry_passes_the_filters_but_its_redirect_does_not(site, tmp_path, in_job):
    targets = {"/seen": "/", "/away": f"http://localhost:{site.port}/away", "/new": "/fresh", "/self": "/self"}
    site.pages = {path: in_turn(BUSY, BUSY, redirect(target), "page") for path, target in targets.items()}
    site.pages.update({"/": "", "/fresh": "", "/asked": in_turn(BUSY, redirect("/"))})

    class Once(Spider):
        name = "once"
        allowed_domains = ["127.0.0.1"]

        def start_requests(self):
            yield from (Request(site.url(path)) for path in ["/", *targets])
            yield Request(site.url("/asked"), dont_filter=True)

        def parse(self, response):
            yield {"path": response.url.removeprefix(site.url(""))}

    _, items = await crawl(Once, {"RETRY_BACKOFF": 0, "JOBDIR": str(tmp_path) if in_job else None})
    assert sorted(item["path"] for item in items) == ["/", "/", "/fresh", "/self"]
