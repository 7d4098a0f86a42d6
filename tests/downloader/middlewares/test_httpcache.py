import gzip

import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, in_turn, redirect, replacing, sent
from tests.support import Site
from twscrape import Request
from twscrape.downloader.cache import DbmCacheStorage, FilesystemCacheStorage, RFC2616Policy
from twscrape.downloader.middlewares.httpcache import HttpCacheMiddleware
from twscrape.downloader.middlewares.robotstxt import RobotsTxtMiddleware
from twscrape.exceptions import ConfigurationError, ResponseDataLossError


@pytest.fixture
def cache(tmp_path):
    return {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}


def again(url):
    return Request(url, dont_filter=True)


@ensureDeferred
async def test_a_cookie_gate_is_passed_and_replayed(site, cache):
    site.pages["/"] = in_turn(redirect("/", Set_Cookie="seen=1"), "inside")
    first, second = await fetch(site.url(), settings=cache), await fetch(site.url(), settings=cache)
    assert (first.response.text, second.response.text, len(site.requests)) == ("inside", "inside", 2)


@ensureDeferred
async def test_half_a_page_is_not_stored(site, cache):
    site.pages["/"] = in_turn((200, {"Content-Length": 99, "Connection": "close"}, "half"), "whole")
    outcome = await fetch(site.url(), again(site.url()), settings={**cache, "DOWNLOAD_FAIL_ON_DATALOSS": False})
    assert [response.text for response in outcome.responses] == ["half", "whole"]


@pytest.mark.parametrize("storage", [FilesystemCacheStorage, DbmCacheStorage])
@ensureDeferred
async def test_a_truncated_stream_does_not_stay_in_the_cache(site, cache, storage):
    whole = gzip.compress(b"whole")
    site.pages["/"] = in_turn(*[(200, {"Content-Encoding": "gzip"}, body) for body in (whole[:12], whole)])
    settings = {**cache, "HTTPCACHE_STORAGE": storage, "RETRY_ENABLED": False}
    assert isinstance((await fetch(site.url(), settings=settings)).error, ResponseDataLossError)
    outcome = await fetch(site.url(), again(site.url()), settings=settings)
    assert [(response.text, response.flags) for response in outcome.responses] == [("whole", []), ("whole", ["cached"])]


@pytest.mark.parametrize("name", ["HTTPCACHE_POLICY", "HTTPCACHE_STORAGE", "ROBOTSTXT_PARSER"])
def test_a_misspelt_class_names_its_setting(bare_downloader, cache, name):
    layers = {HttpCacheMiddleware: 1, RobotsTxtMiddleware: 2}
    with pytest.raises(ConfigurationError, match=f"{name} names 'no.Such'"):
        bare_downloader(DOWNLOADER_MIDDLEWARES=layers, ROBOTSTXT_OBEY=True, **cache, **{name: "no.Such"})


@pytest.mark.parametrize("storage", [FilesystemCacheStorage, DbmCacheStorage])
@ensureDeferred
async def test_a_cache_that_cannot_be_written_loses_no_response(site, cache, tmp_path, storage):
    (tmp_path / "cache").write_text("a file in the way")
    outcome = await fetch(site.url(), settings={**cache, "HTTPCACHE_STORAGE": storage})
    assert (outcome.response.status, outcome.stat("httpcache/store_error")) == (404, 1)


@ensureDeferred
async def test_missing_pages_can_be_skipped(site, cache):
    outcome = await fetch(site.url(), settings={**cache, "HTTPCACHE_IGNORE_MISSING": True})
    assert ("not in cache" in str(outcome.error), outcome.stat("httpcache/ignore"), site.paths) == (True, 1, [])


@ensureDeferred
async def test_a_stale_page_is_revalidated_and_stands_in_for_a_failing_server(cache):
    settings = {**cache, "HTTPCACHE_POLICY": RFC2616Policy, "RETRY_ENABLED": False}
    with Site(
        {"/": in_turn((200, {"ETag": "1"}, "one"), (304, {}, ""), (200, {"ETag": "2"}, "two"), (500, {}, ""))}
    ) as site:
        outcome = await fetch(*[again(site.url()) for _ in range(4)], settings=settings)
    assert [response.text for response in outcome.responses] == ["one", "one", "two", "two"]
    assert sent(site, "If-None-Match") == [None, "1", "1", "2"]
    offline = await fetch(site.url(), settings=settings)
    assert (offline.response.text, offline.stat("httpcache/errorrecovery")) == ("two", 1)


class OldStyle(HttpCacheMiddleware):
    def _cache_response(self, spider, response, request, cachedresponse):
        super()._cache_response(spider, response.replace(body=b"edited"), request, cachedresponse)


class NewStyle(HttpCacheMiddleware):
    def _cache_response(self, response, request):
        super()._cache_response(response.replace(body=b"edited"), request)


@pytest.mark.parametrize("subclass", [OldStyle, NewStyle])
@ensureDeferred
async def test_subclasses_of_either_style(site, cache, subclass):
    site.pages["/"] = "page"
    settings = cache | replacing(HttpCacheMiddleware, subclass, 900)
    outcome = await fetch(site.url(), again(site.url()), settings=settings)
    assert [response.text for response in outcome.responses] == ["page", "edited"]
