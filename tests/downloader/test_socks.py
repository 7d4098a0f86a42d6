"""SOCKS5: a real microsocks, and scripted proxies for the bytes on the wire and for what it cannot do."""

import base64
import logging

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet import reactor
from twisted.internet.task import deferLater

from tests.downloader.answers import HELLO
from tests.downloader.certificates import Identity
from tests.downloader.wire import then_close, until
from tests.support import PlainSpider, crawl, free_port
from tests.support.versions import needs_ipv6_urls
from twscrape.downloader.contextfactory import CertificateVerificationError
from twscrape.downloader.middlewares.httpproxy import HttpProxyMiddleware
from twscrape.exceptions import DownloadTimeoutError, TunnelError
from twscrape.http import Request

NO_LOGIN, PASSWORD, LET_IN, CONNECTED = b"\5\0", b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6)
HANG_UP = None


@pytest.fixture
def scripted(serve):
    """Starts a proxy that answers each read with its next reply, a byte at a time."""

    def start(*replies):
        proxy, replies = serve(), list(replies)
        build = proxy.buildProtocol

        def hear(connection, data):
            proxy.requests.append(data)
            if replies:
                drip(connection, replies.pop(0))

        def drip(connection, reply):
            if reply is HANG_UP:
                connection.close()
            elif reply:
                connection.write(reply[:1])
                deferLater(reactor, 0.001, drip, connection, reply[1:])

        def build_scripted(address):
            connection = build(address)
            connection.dataReceived = lambda data: hear(connection, data)
            return connection

        proxy.buildProtocol = build_scripted
        return proxy

    return start


@pytest.mark.parametrize("named_in", ["socks5", "socks5h", "socks", "all_proxy"])
@ensureDeferred
async def test_a_crawl_goes_through_the_proxy_whose_password_reaches_no_site_or_log(
    serve, microsocks, site_identity, authority, named_in, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)

    def busy_at_first(connection, request):
        is_first = len(connection.wire.requests) == 1
        then_close(b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n" if is_first else HELLO)(connection, request)

    plain, secure = serve(busy_at_first), serve(busy_at_first, tls=site_identity)
    meta = {} if named_in == "all_proxy" else {"proxy": f"{named_in}://me:secret@{microsocks}"}
    monkeypatch.setenv("all_proxy", "" if meta else f"socks5://me:secret@{microsocks}")

    class Proxied(PlainSpider):
        async def start(self):
            for wire in (plain, secure):
                yield Request(wire.url("/a?b"), method="POST", body="a=b", meta=meta)

        def parse(self, response):
            yield {"body": response.body, "proxy": response.meta["proxy"].partition("://")[2]}

    _, items = await crawl(Proxied, {"DOWNLOAD_CA_CERTIFICATES": authority.path, "RETRY_BACKOFF": 0})
    assert items == [{"body": b"hello", "proxy": microsocks}] * 2
    seen = plain.requests + secure.requests
    assert [request.partition(b"\r\n")[0] for request in seen] == [b"POST /a?b HTTP/1.1"] * 4
    everything = caplog.text.encode() + b"".join(seen)
    assert "Retrying" in caplog.text
    assert not any(word in everything for word in (b"secret", base64.b64encode(b"me:secret"), b"Proxy-Auth"))


@ensureDeferred
async def test_a_tunnel_is_reused_only_with_the_credentials_that_opened_it(serve, downloader, microsocks):
    wire = serve()
    for _ in range(2):
        await downloader.fetch(Request(wire.url(), meta={"proxy": f"socks5://me:secret@{microsocks}"}))
    for login, cause in [("", "asks for a user name"), ("me:wrong@", "refused the user name or password")]:
        with pytest.raises(TunnelError, match=f"SOCKS5 tunnel with proxy {microsocks} .*{cause}") as refused:
            await downloader.fetch(Request(wire.url(), meta={"proxy": f"socks5://{login}{microsocks}"}))
        assert "wrong" not in str(refused.value)
    assert (wire.accepted, len(wire.requests)) == (1, 2)


@ensureDeferred
async def test_a_site_that_is_down_or_not_trusted_is_told_apart(serve, downloader, microsocks):
    meta = {"proxy": f"socks5://me:secret@{microsocks}"}
    with pytest.raises(TunnelError, match="the site refused the connection"):
        await downloader.fetch(Request(f"http://127.0.0.1:{free_port()}/", meta=meta))
    with pytest.raises(CertificateVerificationError):
        await downloader.fetch(Request(serve(tls=Identity("site", ["127.0.0.1"])).url(), meta=meta))


@pytest.mark.parametrize(
    ("scheme", "host", "address", "connected"),
    [
        ("socks5", "café.test", b"\3\x10xn--caf-dma.test", CONNECTED),
        ("socks5h", "a.test", b"\3\6a.test", b"\5\0\0\3\4HTTP\0\0"),
        ("socks5", "127.0.0.1", b"\1\x7f\0\0\1", b"\5\0\0\4" + b"H" * 18),
        pytest.param("socks5", "[::1]", b"\4" + bytes(15) + b"\1", CONNECTED, marks=needs_ipv6_urls),
    ],
)
@ensureDeferred
async def test_the_proxy_gets_the_name_and_may_split_its_replies(
    scripted, downloader, scheme, host, address, connected
):
    proxy = scripted(PASSWORD, LET_IN, connected, HELLO)
    request = Request(f"http://{host}/", meta={"proxy": f"{scheme}://m%C3%A9:密:%40@127.0.0.1:{proxy.port}"})
    HttpProxyMiddleware().process_request(request)
    assert (await downloader.fetch(request)).body == b"hello"
    assert proxy.requests[:3] == [b"\5\2\0\2", "\1\3mé\5密:@".encode(), b"\5\1\0" + address + b"\0\x50"]


@pytest.mark.parametrize(
    ("replies", "error", "cause"),
    [
        ([b"HTTP/1.1 400 Bad Request\r\n\r\n"], TunnelError, "not SOCKS5"),
        ([PASSWORD], TunnelError, "asks for a user name"),
        ([HANG_UP], TunnelError, "closed"),
        ([NO_LOGIN, HANG_UP], TunnelError, "closed"),
        ([NO_LOGIN, b"\5\4"], TunnelError, "unreachable"),
        ([NO_LOGIN, b"\5\xf0"], TunnelError, "error 240"),
        ([NO_LOGIN, b"\5\0\0\7"], TunnelError, "not SOCKS5"),
        ([NO_LOGIN, CONNECTED[:-1]], DownloadTimeoutError, "took longer"),
    ],
)
@ensureDeferred
async def test_a_broken_tunnel_fails_and_is_closed(scripted, downloader, replies, error, cause):
    proxy = scripted(*replies)
    meta = {"proxy": f"socks5://127.0.0.1:{proxy.port}", "download_timeout": 60 if error is TunnelError else 0.1}
    with pytest.raises(error, match=cause):
        await downloader.fetch(Request("http://a.test/", meta=meta))
    await until(lambda: not proxy.open)
    assert b"GET" not in b"".join(proxy.requests)


@pytest.mark.parametrize(
    ("login", "headers", "cause"),
    [(f"me:{'secret' * 43}@", {}, "more than 255 bytes"), ("", {"Proxy-Authorization": "Bearer secret"}, "Only Basic")],
    ids=["long", "bearer"],
)
@ensureDeferred
async def test_credentials_that_socks_cannot_carry_are_refused_unseen(scripted, downloader, login, headers, cause):
    proxy = scripted()
    meta = {"proxy": f"socks5://{login}127.0.0.1:{proxy.port}"}
    with pytest.raises(ValueError, match=cause) as refused:
        await downloader.fetch(Request("http://a.test/", headers=headers, meta=meta))
    assert ("secret" in str(refused.value), proxy.requests) == (False, [])


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("http://a.test/", "http://plain.test:1"),
        ("https://a.test/", "socks5h://all.test:2"),
        ("https://direct.test/", None),
        ("file:///a", None),
    ],
)
def test_all_proxy_serves_the_web_where_no_other_variable_does(monkeypatch, url, proxy):
    monkeypatch.setenv("ALL_PROXY", "socks5h://all.test:2")
    monkeypatch.setenv("http_proxy", "plain.test:1")
    monkeypatch.setenv("no_proxy", "direct.test")
    HttpProxyMiddleware().process_request(request := Request(url))
    assert request.meta.get("proxy") == proxy
