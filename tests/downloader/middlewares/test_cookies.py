import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, replacing, sent
from twscrape import Request, Response
from twscrape.downloader.middlewares.cookies import CookiesMiddleware


def receive(middleware, url, *lines):
    middleware.process_response(Request(url), Response(url, headers={"Set-Cookie": lines}))


def header_for(middleware, url):
    request = Request(url)
    middleware.process_request(request)
    return request.headers.get("Cookie")


@pytest.mark.parametrize("value", ["x" * 70_000, "caf\xe9", "é".encode().decode("latin-1")], ids=len)
@ensureDeferred
async def test_a_value_comes_back_as_it_was_set(site, value, monkeypatch):
    monkeypatch.setattr("http.client._MAXLINE", 100_000)
    site.pages["/"] = (200, {"Set-Cookie": f"a={value}"}, "")
    await fetch(site.url(), site.url("/next"))
    assert sent(site, "Cookie") == [None, f"a={value}"]


@ensureDeferred
async def test_a_line_break_cannot_add_a_header(site, caplog):
    cookies = {"a": "1\r\nX-Added: secret", "b\nX-Added: 2": "", "fine": "1"}
    await fetch(Request(site.url(), cookies=cookies))
    assert (sent(site, "Cookie"), sent(site, "X-Added")) == (["fine=1"], [None])
    assert caplog.text.count("it holds a line break") == 2
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("setter", "domain", "reader", "shared"),
    [
        ("a.shop.co.uk", "shop.co.uk", "b.shop.co.uk", True),
        ("a.co.uk", "co.uk", "b.co.uk", False),
        ("a.co.uk", ".co.uk", "a.co.uk", False),
        ("a.github.io", "github.io", "b.github.io", False),
        ("a.xn--55qx5d.cn", "xn--55qx5d.cn", "b.xn--55qx5d.cn", False),
        ("a.com", "com", "b.com", False),
        ("a.com", "b.com", "b.com", False),
        ("co.uk", "co.uk", "co.uk", True),
        ("co.uk", "co.uk", "a.co.uk", False),
        ("localhost", "localhost", "localhost", True),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1", True),
        ("127.0.0.1", "0.0.1", "10.0.0.1", False),
    ],
)
def test_how_far_a_domain_attribute_reaches(setter, domain, reader, shared):
    middleware = CookiesMiddleware()
    receive(middleware, f"http://{setter}/", f"a=1; Domain={domain}")
    assert header_for(middleware, f"http://{reader}/") == (b"a=1" if shared else None)


def test_a_site_cannot_delete_the_cookies_of_another():
    middleware = CookiesMiddleware()
    receive(middleware, "http://shop.com/", "a=1; Domain=shop.com")
    receive(middleware, "http://other.com/", "a=; Domain=shop.com; Max-Age=0")
    assert header_for(middleware, "http://shop.com/") == b"a=1"
    receive(middleware, "http://www.shop.com/", "a=; Domain=shop.com; Max-Age=0")
    assert header_for(middleware, "http://shop.com/") is None


class WithoutShortcuts(CookiesMiddleware):
    pass


LINES = ["a=1; Path=/", "a=2; Path=/", "a=3", "a=; Path=/; Max-Age=0", "b=1; Path=/", "b=2; Path=/; Domain=a.com"]
URLS = ["http://a.com/", "http://a.com/x/y", "http://www.a.com/"]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(URLS), st.lists(st.sampled_from(LINES), max_size=2), st.integers(0, 3))))
def test_skipping_a_repeated_cookie_changes_nothing(steps):
    quick, general = CookiesMiddleware(), WithoutShortcuts()
    for url, lines, meddling in steps:
        for middleware in (quick, general):
            receive(middleware, url, *lines)
            if meddling == 1:
                middleware.jars[None].clear()
            for cookie in middleware.jars[None] if meddling == 2 else ():
                cookie.value = "edited"
            receive(middleware, url.replace("/x/", "/z/"), *lines)
        assert repr(list(quick.jars[None])) == repr(list(general.jars[None]))


def test_jars_can_be_saved_and_restored():
    first, second = CookiesMiddleware(), CookiesMiddleware()
    receive(first, "http://a.com/", "a=1; Path=/")
    second.jars = pickle.loads(pickle.dumps(first.jars))
    assert header_for(second, "http://a.com/") == b"a=1"


class OldStyle(CookiesMiddleware):
    def process_request(self, request, spider):
        if request.meta.get("forget"):
            self.jars[None].clear()
        return super().process_request(request, spider)

    def _debug_cookie(self, request, spider):
        request.headers["X-Spider"] = spider.name
        super()._debug_cookie(request, spider)


@ensureDeferred
async def test_an_old_style_subclass(site):
    site.pages["/"] = (200, {"Set-Cookie": "a=1"}, "")
    settings = {"COOKIES_DEBUG": True, **replacing(CookiesMiddleware, OldStyle, 700)}
    await fetch(site.url(), site.url("/b"), Request(site.url("/c"), meta={"forget": True}), settings=settings)
    assert (sent(site, "Cookie"), sent(site, "X-Spider")) == ([None, "a=1", None], ["fetcher"] * 3)


@pytest.mark.parametrize(
    ("attribute", "is_kept"),
    [
        ("Expires=Wed, 09 Jum 2100 10:00:00 GMT", True),
        ("Expires=Wed, 09-Jun-99999 10:00:00 GMT", True),
        ("Expires=Wed Jun  9 10:18:14 2100", True),
        ("Expires=déjà", True),
        ("Expires", True),
        ("Max-Age=soon", True),
        ("Max-Age", True),
        ("Domain=; Path", True),
        ("Domain=.", True),
        ("Path=shop", True),
        ('Version="1"; Path="/"', True),
        ("Version=2", True),
        ("Version=1.0", True),
        ("Expires=Thu, 31-Dec-65 23:55:55 GMT", True),
        ("Expires=Thu, 01-Jan-70 00:00:01 GMT", False),
        ("Expires=Thursday, 01 Jan 70 00:00:01 GMT", False),
        ("Max-Age=0; Expires=Wed, 09 Jum 2100 10:00:00 GMT", False),
        ("Expires=Wed, 31 Dec 1969 23:59:59 GMT", False),
        ("Expires=Mon, 01 Jan 0001 00:00:00 GMT", False),
        ("Expires=Sat Jun  9 10:18:14 2001", False),
    ],
)
def test_an_odd_attribute_is_read_as_a_browser_reads_it_and_spares_the_other_cookies(attribute, is_kept):
    middleware = CookiesMiddleware()
    receive(middleware, "http://a.test/", "odd=old")
    receive(middleware, "http://a.test/", "a=1", f"odd=new; {attribute}", "b=2")
    held = set(header_for(middleware, "http://a.test/").split(b"; "))
    assert held == {b"a=1", b"b=2", *[b"odd=new"] * is_kept}


@pytest.mark.parametrize("domain", ["straße.test", ".Bücher.test"])
def test_a_cookies_domain_is_spelt_as_a_url_spells_it(domain):
    middleware, name = CookiesMiddleware(), domain.lstrip(".")
    receive(middleware, f"http://www.{name}/", f"theirs=1; Domain={domain}")
    middleware.process_request(Request(f"http://www.{name}/", cookies=[{"name": "own", "value": 2, "domain": domain}]))
    assert header_for(middleware, f"http://shop.{name}/") == b"theirs=1; own=2"
