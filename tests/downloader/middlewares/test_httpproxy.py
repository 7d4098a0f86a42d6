"""`other` stands in for a proxy: it records the absolute URLs that it is asked for."""

import logging

import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, in_turn, redirect, sent
from twscrape import Request
from twscrape.downloader.middlewares.httpproxy import HttpProxyMiddleware
from twscrape.http.proxies import forget_environment_proxy

CREDENTIALS = "Basic bWU6czNjckB0"


def with_password(proxy):
    return f"http://me:s3cr%40t@127.0.0.1:{proxy.port}"


@ensureDeferred
async def test_credentials_survive_a_retry_and_reach_no_log(site, other, caplog):
    caplog.set_level(logging.DEBUG)
    other.pages[site.url()] = in_turn((503, {}, ""), "ok")
    response = (await fetch(Request(site.url(), meta={"proxy": with_password(other)}))).response
    assert (response.text, sent(other, "Proxy-Authorization")) == ("ok", [CREDENTIALS] * 2)
    assert response.meta["proxy"] == other.url("")
    assert "Retrying" in caplog.text
    assert "s3cr" not in caplog.text


@pytest.mark.parametrize("no_proxy", ["localhost", "example.org, localhost:{port}"])
@ensureDeferred
async def test_the_environment_chooses_again_after_a_redirect(site, other, monkeypatch, no_proxy):
    monkeypatch.setenv("http_proxy", with_password(other))
    monkeypatch.setenv("no_proxy", no_proxy.format(port=site.port))
    other.pages[site.url()] = redirect(f"http://localhost:{site.port}/direct")
    await fetch(site.url(), Request(site.url("/opted-out"), meta={"proxy": None}))
    assert (other.paths, sent(other, "Proxy-Authorization")) == ([site.url()], [CREDENTIALS])
    assert (site.paths, sent(site, "Proxy-Authorization")) == (["/direct", "/opted-out"], [None, None])


@pytest.mark.parametrize(("proxy", "header"), [("http://p:1", b"Basic dTpw"), ("http://q:1", None), (None, None)])
def test_credentials_belong_to_one_proxy(proxy, header):
    middleware, request = HttpProxyMiddleware(), Request("http://a/", meta={"proxy": "http://u:p@p:1"})
    middleware.process_request(request)
    request.meta["proxy"] = proxy
    middleware.process_request(request)
    assert request.headers.get("Proxy-Authorization") == header


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("p:1", (None, "http://p:1")),
        (" HTTPS://u:p@[::1]:1/ ", (b"dTpw", "https://[::1]:1")),
        ("u:a@b/#@p:1", (b"dTphQGIvIw==", "http://p:1")),
    ],
)
def test_proxy_addresses(url, expected):
    assert HttpProxyMiddleware()._get_proxy(url, "http") == expected


def test_an_unencodable_password_is_not_shown():
    with pytest.raises(ValueError, match="HTTPPROXY_AUTH_ENCODING") as caught:
        HttpProxyMiddleware().process_request(Request("http://a/", meta={"proxy": "http://u:密@p:1"}))
    assert caught.value.__context__ is None


@pytest.mark.parametrize("own", [None, "http://own:2"])
def test_only_the_proxy_that_the_environment_chose_is_forgotten(monkeypatch, own):
    monkeypatch.setenv("http_proxy", "http://u:p@p:1")
    monkeypatch.setenv("no_proxy", "")
    middleware, page = HttpProxyMiddleware(), Request("http://a/")
    middleware.process_request(page)
    link = Request("http://a/next", meta={**page.meta, "proxy": own or page.meta["proxy"]})
    middleware.process_request(link)
    forget_environment_proxy(link)
    assert (page.meta["proxy"], link.meta.get("proxy"), dict(link.headers)) == ("http://p:1", own, {})
