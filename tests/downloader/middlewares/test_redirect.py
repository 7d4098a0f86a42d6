from ipaddress import ip_address

import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, in_turn, redirect, replacing, sent
from tests.support import make_crawler
from twscrape import Request
from twscrape.downloader.middlewares.redirect import MetaRefreshMiddleware, RedirectMiddleware, _may_refresh
from twscrape.exceptions import IgnoreRequest
from twscrape.http import HtmlResponse, Response
from twscrape.http.pages import get_meta_refresh


def refresh(url, delay=0):
    return f'<html><head><meta http-equiv="refresh" content="{delay};url={url}"></head></html>'


def gate(otherwise):
    return lambda request: "inside" if request.headers.get("Cookie") == "seen=1" else otherwise


@pytest.mark.parametrize(
    "pages",
    [
        {"/": gate(redirect("/?a=1&b=2", Set_Cookie="seen=1"))},
        {"/": gate(redirect("/consent")), "/consent": redirect("/?a=1&b=2", Set_Cookie="seen=1")},
        {"/": gate(redirect("/?b=2&a=1#top", Set_Cookie="seen=1"))},
        {"/": gate((200, {"Set-Cookie": "seen=1"}, refresh("/?a=1&b=2", delay=3)))},
    ],
)
@ensureDeferred
async def test_a_cookie_gate_is_passed(site, pages):
    site.pages.update(pages)
    outcome = await fetch(site.url("/?a=1&b=2"))
    assert outcome.response.text == "inside"


@pytest.mark.parametrize(
    "pages",
    [{"/": redirect("/")}, {"/": redirect("/b"), "/b": redirect("/")}, {"/": refresh("/b"), "/b": refresh("/")}],
)
@ensureDeferred
async def test_a_loop_reaches_the_errback(site, pages):
    site.pages.update(pages)
    outcome = await fetch(site.url(), settings={"REDIRECT_MAX_TIMES": 5})
    assert (type(outcome.error), str(outcome.error)) == (IgnoreRequest, "max redirections reached")
    assert (len(site.requests), outcome.stat("redirect/max_reached")) == (6, 1)


@pytest.mark.parametrize("size", [2, 3, 7])
@ensureDeferred
async def test_a_loop_entered_at_every_point_still_reaches_an_errback(site, size):
    site.pages.update({f"/{n}": redirect(f"/{(n + 1) % size}") for n in range(size)})
    outcome = await fetch(*map(site.url, site.pages), together=True)
    assert (str(outcome.error), outcome.stat("dupefilter/filtered")) == ("max redirections reached", size - 1)


@ensureDeferred
async def test_a_gate_that_is_also_crawled_loses_no_page(site):
    site.pages.update({"/": in_turn(redirect("/gate"), "inside"), "/gate": redirect("/", Set_Cookie="a=1")})
    outcome = await fetch(site.url(), site.url("/gate"), together=True, settings={"CONCURRENT_REQUESTS": 1})
    assert outcome.response.text == "inside"


@pytest.mark.parametrize(("dont_filter", "last"), [(False, "/"), (True, "/away")])
@ensureDeferred
async def test_after_a_revisit_dont_filter_is_as_the_user_set_it(site, dont_filter, last):
    site.pages["/"] = in_turn(redirect("/"), redirect("/"), redirect(f"http://localhost:{site.port}/away"))
    await fetch(Request(site.url(), dont_filter=dont_filter), allowed_domains=["127.0.0.1"])
    assert (site.paths.count("/"), site.paths[-1]) == (3, last)


@ensureDeferred
async def test_a_redirect_to_a_page_already_crawled_is_still_a_duplicate(site):
    site.pages.update({"/": "home", "/old": redirect("/")})
    outcome = await fetch(site.url(), site.url("/old"))
    assert (site.paths, outcome.stat("dupefilter/filtered")) == (["/", "/old"], 1)


@pytest.mark.parametrize("headers", [{}, {"Set-Cookie": "always=1"}])
@ensureDeferred
async def test_a_page_that_reloads_itself_is_delivered(site, headers):
    site.pages["/"] = (200, headers, refresh("/", delay=30))
    assert (await fetch(site.url())).response.text == refresh("/", delay=30)
    assert len(site.requests) == 1 + len(headers)


@ensureDeferred
async def test_nothing_leaves_the_web(site, tmp_path):
    (tmp_path / "secret").write_text("secret")
    targets = [(tmp_path / "secret").as_uri(), "data:,x", "ftp://127.0.0.1/", "http://[x", "http://127.0.0.1:x/"]
    for number, target in enumerate(targets):
        site.pages.update({f"/r{number}": redirect(target), f"/m{number}": refresh(target)})
    urls = [site.url(path) for path in site.pages]
    outcome = await fetch(*urls)
    assert [response.url for response in outcome.responses] == urls


@ensureDeferred
async def test_bytes_in_location_reach_the_server_as_they_were(site):
    site.pages.update({"/a": redirect("/café?q=é"), "/b": redirect("/café x".encode().decode("latin-1"))})
    await fetch(site.url("/a"), site.url("/b"))
    assert site.paths == ["/a", "/caf%E9?q=%E9", "/b", "/caf%C3%A9%20x"]


@ensureDeferred
async def test_secrets_stay_at_their_origin(site, other):
    away = f"http://localhost:{other.port}/"
    site.pages.update({"/": redirect("/same"), "/same": redirect(away), "/own": refresh(away + "own")})
    headers = {"Authorization": "Bearer t", "Cookie": "mine=1"}
    await fetch(
        Request(site.url(), headers=headers, meta={"dont_merge_cookies": True}),
        Request(site.url("/own"), cookies={"jar": "1"}, meta={"http_user": "me"}),
    )
    assert sent(site, "Authorization") == ["Bearer t", "Bearer t", "Basic bWU6"]
    assert sent(site, "Cookie") == ["mine=1", "mine=1", "jar=1"]
    assert sent(other, "Authorization") == sent(other, "Cookie") == [None, None]


@pytest.mark.parametrize(
    ("source", "target", "kept"),
    [
        ("http://a/", "http://a:80/x", {b"Authorization", b"Cookie"}),
        ("http://a/", "https://a/", {b"Cookie"}),
        ("http://a/", "http://a:81/", {b"Cookie"}),
        ("https://a/", "http://a/", set()),
        ("http://a/", "http://www.a/", set()),
        ("http://a/", "///b/", set()),
    ],
)
def test_which_credentials_survive(source, target, kept):
    request = Request(source, headers={"Authorization": "x", "Cookie": "a=1"})
    response = Response(source, status=302, headers={"Location": target})
    assert set(RedirectMiddleware.from_crawler(make_crawler()).process_response(request, response).headers) == kept


@ensureDeferred
async def test_another_host_gets_its_own_slot_unless_one_was_named(site):
    site.pages["/"] = redirect(f"http://localhost:{site.port}/away")
    outcome = await fetch(site.url(), Request(site.url(), meta={"download_slot": "mine"}, dont_filter=True))
    assert [response.meta["download_slot"] for response in outcome.responses] == ["localhost", "mine"]


def test_another_host_leaves_the_slot_of_the_old_address():
    request = Request("http://a/", meta={"download_slot": "127.0.0.9"})
    response = Response(request.url, 302, {"Location": "http://b/"}, ip_address=ip_address("127.0.0.9"))
    redirected = RedirectMiddleware.from_crawler(make_crawler()).process_response(request, response)
    assert "download_slot" not in redirected.meta


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "gbk"])
@pytest.mark.parametrize(
    "tag",
    [
        refresh("/x"),
        refresh("/x").upper(),
        "<meta content='1; url=/x' http-equiv = refresh>",
        "<meta\nhttp-equiv=\n'Refresh'\ncontent='1;url=/x'>",
        f"<title>{'中' * 3900}</title>" + refresh("/x"),
    ],
    ids=range(5),
)
def test_the_byte_search_misses_no_refresh(tag, encoding):
    response = HtmlResponse("http://a/", body=tag, encoding=encoding)
    assert _may_refresh(response.body)
    assert get_meta_refresh(response)[1].lower() == "http://a/x"


def test_an_ordinary_page_is_not_decoded():
    assert not _may_refresh(b'<meta http-equiv="Content-Type" content="text/html"><p>Refresh - or not</p>')


class OldRedirect(RedirectMiddleware):
    def _redirect(self, redirected, request, spider, reason):
        redirected.meta["noted"] = spider.name, reason
        return super()._redirect(redirected, request, spider, reason)

    def _redirect_request_using_get(self, request, redirect_url):
        return super()._redirect_request_using_get(request, redirect_url + "?get")


class NewRedirect(RedirectMiddleware):
    def _redirect(self, redirected, request, reason):
        redirected.meta["noted"] = self.crawler.spider.name, reason
        return super()._redirect(redirected, request, reason)

    def _redirect_request_using_get(self, request, response, redirect_url):
        return super()._redirect_request_using_get(request, response, redirect_url + "?get")


@pytest.mark.parametrize("subclass", [OldRedirect, NewRedirect])
@ensureDeferred
async def test_subclasses_of_either_style(site, subclass):
    site.pages["/"] = redirect("/b", 303)
    settings = replacing(RedirectMiddleware, subclass, 600)
    response = (await fetch(Request(site.url(), method="POST"), settings=settings)).response
    assert (response.url, response.meta["noted"]) == (site.url("/b?get"), ("fetcher", 303))
    assert response.meta["redirect_reasons"] == [303]


@ensureDeferred
async def test_both_can_be_turned_off(site):
    site.pages.update({"/r": redirect("/x"), "/m": refresh("/x")})
    settings = {"REDIRECT_ENABLED": False, "DOWNLOADER_MIDDLEWARES": {MetaRefreshMiddleware: None}}
    await fetch(site.url("/r"), site.url("/m"), settings=settings)
    assert site.paths == ["/r", "/m"]
