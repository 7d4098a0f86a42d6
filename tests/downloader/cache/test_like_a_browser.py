"""RFC2616Policy in whole crawls, judged by what reaches the server."""

import time

import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, in_turn, redirect, sent
from tests.support import Site
from twscrape import Request
from twscrape.downloader.cache import DbmCacheStorage, DummyPolicy, FilesystemCacheStorage, RFC2616Policy

FRESH = {"Cache-Control": "max-age=600"}
STALE = {"Cache-Control": "max-age=0", "ETag": '"1"'}


@pytest.fixture(params=[FilesystemCacheStorage, DbmCacheStorage])
def cache(request, tmp_path):
    names = {"ENABLED": True, "DIR": str(tmp_path), "POLICY": RFC2616Policy, "STORAGE": request.param}
    return {f"HTTPCACHE_{name}": value for name, value in names.items()} | {"RETRY_ENABLED": False}


def ask(site, path="/", method="GET", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Request(site.url(path), method=method, headers=headers, dont_filter=True)


async def texts(cache, *requests):
    return [response.text for response in (await fetch(*requests, settings=cache)).responses]


@pytest.mark.parametrize("name", ["Accept-Language", "Authorization"])
@ensureDeferred
async def test_a_response_answers_only_the_headers_that_it_varies_on(site, cache, tmp_path, name):
    site.pages["/"] = lambda request: (200, FRESH | {"Vary": ["Accept", name.lower()]}, request.headers[name][-2:])
    requests = [ask(site, **{name: f"secret-{each}"}, Other=str(n)) for n, each in enumerate(["en", "en", "de", "de"])]
    outcome = await fetch(*requests, settings=cache)
    assert ([each.text for each in outcome.responses], len(site.requests)) == (["en", "en", "de", "de"], 2)
    assert len({frozenset(each.headers) for each in outcome.responses}) == 1
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert name != "Authorization" or b"secret" not in stored


@ensureDeferred
async def test_entries_without_a_stamp_are_still_used(site, cache):
    site.pages["/"] = lambda request: (200, FRESH | {"Vary": "Accept-Language"}, request.headers["Accept-Language"])
    await fetch(ask(site), settings=cache | {"HTTPCACHE_POLICY": DummyPolicy})
    assert (await texts(cache, ask(site)), len(site.requests)) == (["en"], 1)
    if cache["HTTPCACHE_STORAGE"] is FilesystemCacheStorage:
        assert await texts(cache, ask(site, Accept_Language="de")) == ["de"]


@pytest.mark.parametrize("first_policy", [RFC2616Policy, DummyPolicy])
@pytest.mark.parametrize("page", [(206, FRESH, "pa"), (200, FRESH | {"Vary": "*"}, "one")], ids=["part", "vary"])
@ensureDeferred
async def test_what_can_answer_no_other_request(site, cache, page, first_policy):
    site.pages["/"] = in_turn(page, "whole")
    await fetch(ask(site), settings=cache | {"HTTPCACHE_POLICY": first_policy, "HTTPCACHE_ALWAYS_STORE": True})
    assert await texts(cache, ask(site)) == ["whole"]


@ensureDeferred
async def test_a_range_is_asked_of_the_server_and_leaves_the_whole_page_stored(site, cache):
    site.pages["/"] = in_turn((200, FRESH, "whole"), (206, FRESH, "wh"))
    assert await texts(cache, ask(site), ask(site, Range="bytes=0-1"), ask(site)) == ["whole", "wh", "whole"]


@pytest.mark.parametrize(("status", "last"), [(200, "4"), (403, "1")])
@ensureDeferred
async def test_a_post_always_goes_out_and_outdates_its_page(site, cache, status, last):
    site.pages["/"] = lambda request: (status if request.method == "POST" else 200, FRESH, str(len(site.requests)))
    requests = [ask(site, method=method) for method in ("GET", "POST", "POST", "GET")]
    assert await texts(cache, *requests) == ["1", "2", "3", last]


@ensureDeferred
async def test_always_store_keeps_posts_too(site, cache):
    site.pages["/"] = in_turn((200, FRESH, "one"), "two")
    requests = [ask(site, method="POST"), ask(site, method="POST")]
    assert await texts(cache | {"HTTPCACHE_ALWAYS_STORE": True}, *requests) == ["one", "one"]


@pytest.mark.parametrize("directive", ["max-age=0, must-revalidate", "no-cache"])
@ensureDeferred
async def test_a_page_that_must_be_revalidated_never_stands_in(cache, directive):
    page = (200, {"Cache-Control": directive, "ETag": '"1"'}, "one")
    with Site({"/": in_turn(page, (304, {}, ""), (500, {}, "broken"))}) as site:
        assert await texts(cache, ask(site), ask(site), ask(site)) == ["one", "one", "broken"]
    assert sent(site, "If-None-Match") == [None, '"1"', '"1"']
    assert "refused" in str((await fetch(ask(site), settings=cache)).error).lower()


@ensureDeferred
async def test_a_304_renews_the_page_and_sets_its_own_cookies(site, cache):
    site.pages["/"] = in_turn(
        (200, STALE | {"Set-Cookie": "id=old"}, "one"),
        (304, FRESH | {"Set-Cookie": "id=new", "Content-Type": "text/plain"}, ""),
    )
    outcome = await fetch(ask(site), ask(site), ask(site, "/next"), ask(site), settings=cache)
    assert (site.paths, sent(site, "Cookie")) == (["/", "/", "/next"], [None, "id=old", "id=new"])
    last = outcome.responses[-1]
    assert (last.text, last.headers["Content-Length"], type(last).__name__) == ("one", b"3", "HtmlResponse")


@pytest.mark.parametrize("headers", [FRESH, STALE])
@ensureDeferred
async def test_a_stored_cookie_starts_a_session_but_replaces_none(site, cache, headers):
    site.pages["/"] = in_turn((200, headers | {"Set-Cookie": "id=old"}, ""), (304, {}, ""))
    site.pages["/login"] = (200, {"Set-Cookie": "id=new"}, "")
    await fetch(ask(site), ask(site, "/login"), ask(site), ask(site, "/next"), settings=cache)
    assert sent(site, "Cookie")[-1] == "id=new"
    await fetch(ask(site), ask(site, "/next"), settings=cache)
    assert sent(site, "Cookie")[-1] == "id=old"


@ensureDeferred
async def test_validators_do_not_follow_a_redirect(site, cache):
    site.pages["/"] = in_turn((200, STALE | {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}, "one"), redirect("/to"))
    site.pages["/to"] = "two"
    assert await texts(cache, ask(site), ask(site)) == ["one", "two"]
    assert [value is not None for value in sent(site, "If-Modified-Since")] == [False, True, False]
    assert sent(site, "If-None-Match") == [None, '"1"', None]


@ensureDeferred
async def test_time_in_this_cache_adds_to_the_age_that_a_page_came_with(site, cache, monkeypatch):
    site.pages["/"] = in_turn((200, FRESH | {"Age": 400}, "one"), "two")
    assert await texts(cache, ask(site), ask(site)) == ["one", "one"]
    later = time.time() + 300
    monkeypatch.setattr("twscrape.downloader.cache.entries.time", type("Later", (), {"time": lambda: later}))
    assert await texts(cache, ask(site)) == ["two"]


@pytest.mark.parametrize("date", ["Fri, 01 Jan 2100 00:00:00 GMT", "0", "29.12.2026 16:00"])
@ensureDeferred
async def test_a_response_ages_whatever_the_servers_clock_says(site, cache, monkeypatch, date):
    site.pages["/"] = in_turn((200, FRESH | {"Date": date}, "old"), "new")
    assert await texts(cache, ask(site), ask(site)) == ["old", "old"]
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 700)
    assert await texts(cache, ask(site)) == ["new"]


@pytest.mark.parametrize("directive", ["max-age=0.5", "max-age=soon", "max-age"])
@ensureDeferred
async def test_an_unreadable_lifetime_is_not_replaced_by_a_guess(site, cache, directive):
    headers = {"Cache-Control": directive, "Last-Modified": "Sat, 01 Jan 2000 00:00:00 GMT"}
    site.pages["/"] = in_turn((200, headers, "old"), "new")
    assert await texts(cache, ask(site), ask(site)) == ["old", "new"]
