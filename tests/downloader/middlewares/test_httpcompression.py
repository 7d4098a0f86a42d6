import gzip
import tracemalloc

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.task import deferLater

from tests.downloader.middlewares.support import fetch, in_turn, replacing, sent
from tests.http.test_compression import FORMATS, PAGE
from twscrape import Request
from twscrape.downloader.middlewares.httpcompression import HttpCompressionMiddleware
from twscrape.exceptions import IgnoreRequest, ResponseDataLossError


def serve_each_format(site, data, cut=0):
    for number, (name, (compress, _)) in enumerate(FORMATS.items()):
        body = compress(data)
        site.pages[f"/{number}"] = (200, {"Content-Encoding": name.split()[-1]}, body[: len(body) - cut])
    return [site.url(path) for path in site.pages]


@ensureDeferred
async def test_every_format_is_offered_and_decoded(site):
    outcome = await fetch(*serve_each_format(site, "<p>café</p>".encode()))
    assert [response.css("p::text").get() for response in outcome.responses] == ["café"] * 5
    assert not any(b"Content-Encoding" in response.headers for response in outcome.responses)
    assert set(sent(site, "Accept-Encoding")) == {"gzip, deflate, br, zstd"}


@ensureDeferred
async def test_members_layers_and_empty_bodies(site):
    site.pages["/members"] = (200, {"Content-Encoding": "X-GZip"}, gzip.compress(b"one ") + gzip.compress(b"two"))
    site.pages["/layers"] = (
        200,
        {"Content-Encoding": ["br, identity", "gzip"]},
        gzip.compress(FORMATS["br"][0](b"in")),
    )
    site.pages["/empty"] = (204, {"Content-Encoding": "gzip"}, b"")
    outcome = await fetch(*map(site.url, site.pages))
    assert [response.body for response in outcome.responses] == [b"one two", b"in", b""]


@ensureDeferred
async def test_a_truncated_stream_fails(site):
    outcome = await fetch(*serve_each_format(site, PAGE, cut=1000))
    assert [isinstance(error, ResponseDataLossError) for error in outcome.errors] == [True] * 5
    assert "DOWNLOAD_FAIL_ON_DATALOSS" in str(outcome.errors[0])
    assert (outcome.stat("httpcompression/damaged_count"), outcome.stat("retry/max_reached")) == (15, 5)


@ensureDeferred
async def test_data_loss_can_be_allowed(site):
    urls = serve_each_format(site, PAGE, cut=1000)
    strict = Request(urls[0], meta={"download_fail_on_dataloss": True}, dont_filter=True)
    outcome = await fetch(*urls, strict, settings={"DOWNLOAD_FAIL_ON_DATALOSS": False})
    assert [response.flags for response in outcome.responses] == [["dataloss"]] * 5
    assert all(response.body and PAGE.startswith(response.body) for response in outcome.responses)
    assert len(outcome.errors) == 1


@ensureDeferred
async def test_the_size_limit_holds_after_decoding(site, caplog):
    urls = serve_each_format(site, bytes(2_000_000))
    allowed = Request(urls[0], meta={"download_maxsize": 0, "download_warnsize": 1_000_000}, dont_filter=True)
    outcome = await fetch(*urls, allowed, download_maxsize=100_000)
    assert [type(error) for error in outcome.errors] == [IgnoreRequest] * 5
    assert "exceeded DOWNLOAD_MAXSIZE (100000 B)" in str(outcome.errors[0])
    assert outcome.stat("httpcompression/ignored_count") == 5
    assert [len(response.body) for response in outcome.responses] == [2_000_000]
    assert "is larger than the download warning size (1000000 B)" in caplog.text


@ensureDeferred
async def test_endless_layers_are_refused(site):
    site.pages["/"] = (200, {"Content-Encoding": "gzip," * 6}, b"x")
    assert "more than 5 times" in str((await fetch(site.url())).error)


class WithOwnConstructor(HttpCompressionMiddleware):
    def __init__(self):
        self.ready = True


class WithKeywords(HttpCompressionMiddleware):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


@ensureDeferred
async def test_subclasses_keep_the_limit(site):
    site.pages["/"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(5000)))
    for subclass in (WithOwnConstructor, WithKeywords):
        settings = {"DOWNLOAD_MAXSIZE": 1000, **replacing(HttpCompressionMiddleware, subclass, 590)}
        assert type((await fetch(site.url(), settings=settings)).error) is IgnoreRequest


class Awaiting(HttpCompressionMiddleware):
    async def process_response(self, request, response):
        await deferLater(reactor, 0)
        return super().process_response(request, response)


@pytest.mark.parametrize("settings", [{}, replacing(HttpCompressionMiddleware, Awaiting, 590)])
@ensureDeferred
async def test_a_truncated_stream_is_retried(site, settings):
    whole = gzip.compress(PAGE)
    site.pages["/"] = in_turn(*[(200, {"Content-Encoding": "gzip"}, body) for body in (whole[:100], whole)])
    assert (await fetch(site.url(), settings=settings)).response.body == PAGE


class Forgiving(HttpCompressionMiddleware):
    def process_response(self, request, response, spider):
        try:
            return super().process_response(request, response, spider)
        except gzip.BadGzipFile:
            return response


@ensureDeferred
async def test_a_subclass_can_catch_a_mislabelled_body(site):
    site.pages["/"] = (200, {"Content-Encoding": "gzip"}, b"plain")
    outcome = await fetch(site.url(), settings=replacing(HttpCompressionMiddleware, Forgiving, 590))
    assert outcome.response.body == b"plain"


@pytest.mark.parametrize(("cut", "maxsize"), [(0, 100_000), (4, 0)], ids=["too large", "cut short"])
@ensureDeferred
async def test_a_kept_failure_keeps_no_decoded_bytes(site, cut, maxsize):
    urls = serve_each_format(site, bytes(8_000_000), cut)
    tracemalloc.start()
    try:
        outcome = await fetch(*urls, settings={"DOWNLOAD_MAXSIZE": maxsize, "RETRY_ENABLED": False})
        kept = [trace for trace in tracemalloc.take_snapshot().traces if trace.size > 1_000_000]
    finally:
        tracemalloc.stop()
    assert (len(outcome.errors), kept) == (5, [])
