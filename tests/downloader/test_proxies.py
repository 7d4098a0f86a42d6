"""Proxies: a real tinyproxy, and scripted ones for what it cannot do."""

import base64

import pytest
from pytest_twisted import ensureDeferred
from twisted.protocols.tls import TLSMemoryBIOFactory

from tests.downloader.answers import HELLO
from tests.downloader.certificates import Identity
from tests.downloader.wire import silence, then_close, until
from tests.support import PlainSpider, crawl
from twscrape.downloader.contextfactory import CertificateVerificationError
from twscrape.exceptions import DownloadFailedError, DownloadTimeoutError, NotSupported, TunnelError
from twscrape.http import Request

CREDENTIALS = b"Basic " + base64.b64encode(b"me:secret")


@ensureDeferred
async def test_a_crawl_goes_through_the_proxy_and_no_site_sees_its_credentials(
    serve, tinyproxy, site_identity, authority
):
    plain, secure = serve(), serve(tls=site_identity)

    class Proxied(PlainSpider):
        async def start(self):
            for wire in (plain, secure):
                yield Request(wire.url(), method="POST", body="a=b", meta={"proxy": f"http://me:secret@{tinyproxy}"})

        def parse(self, response):
            yield {"body": response.body}

    _, items = await crawl(Proxied, {"DOWNLOAD_CA_CERTIFICATES": authority.path})
    assert items == [{"body": b"hello"}] * 2
    assert b"tinyproxy" in plain.requests[0]
    for (request,) in (plain.requests, secure.requests):
        assert request.startswith(b"POST / HTTP/1.1") and request.endswith(b"a=b")
        assert b"proxy-authorization" not in request.lower() and CREDENTIALS not in request


@ensureDeferred
async def test_a_tunnel_is_reused_only_with_the_credentials_that_opened_it(serve, downloader, tinyproxy, site_identity):
    wire = serve(tls=site_identity)
    for _ in range(2):
        response = await downloader.fetch(Request(wire.url(), meta={"proxy": f"me:secret@{tinyproxy}"}))
    assert (wire.accepted, response.certificate.dumpPEM()) == (1, site_identity.pem)
    with pytest.raises(TunnelError, match=f"Could not open CONNECT tunnel with proxy {tinyproxy} .*'status': 407"):
        await downloader.fetch(Request(wire.url(), meta={"proxy": tinyproxy}))
    with pytest.raises(TunnelError, match=r"'status': 40[17]") as refused:
        await downloader.fetch(Request(wire.url(), meta={"proxy": f"http://me:wrong@{tinyproxy}"}))
    assert "wrong" not in str(refused.value)


@ensureDeferred
async def test_the_site_is_verified_through_a_tunnel(serve, downloader, tinyproxy):
    wire = serve(tls=Identity("site", ["127.0.0.1"]))
    with pytest.raises(CertificateVerificationError):
        await downloader.fetch(Request(wire.url(), meta={"proxy": f"http://me:secret@{tinyproxy}"}))


@ensureDeferred
async def test_a_plain_request_is_sent_in_absolute_form(serve, downloader):
    proxy, headers = serve(), {"Proxy-Authorization": CREDENTIALS}
    await downloader.fetch(Request("http://a.test/b?c#d", headers=headers, meta={"proxy": proxy.url("")}))
    assert proxy.requests == [
        b"GET http://a.test/b?c HTTP/1.1\r\nHost: a.test\r\nProxy-Authorization: %b\r\n\r\n" % CREDENTIALS
    ]


@ensureDeferred
async def test_proxy_credentials_are_not_sent_without_a_proxy(serve, downloader):
    wire = serve()
    await downloader.fetch(Request(wire.url(), headers={"Proxy-Authorization": CREDENTIALS}, meta={"proxy": None}))
    assert CREDENTIALS not in wire.requests[0]


@ensureDeferred
async def test_an_https_proxy_carries_both_kinds_of_request(serve, downloader, site_identity):
    site = serve()

    def answer(connection, request):
        if not request.startswith(b"CONNECT a.shop.test:443 "):
            return connection.write(HELLO)
        connection.write(b"HTTP/1.1 200 Connected\nContent-Length: 9\n\n")
        inner = TLSMemoryBIOFactory(site_identity, False, site).buildProtocol(None)
        connection.dataReceived = inner.dataReceived
        return inner.makeConnection(connection.transport)

    proxy = serve(answer, tls=site_identity)
    for url in ("http://a.shop.test/", "https://a.shop.test/"):
        response = await downloader.fetch(Request(url, meta={"proxy": proxy.url("", "me:secret@127.0.0.1")}))
        assert (response.body, response.certificate is None) == (b"hello", url.startswith("http:"))
    assert [CREDENTIALS in request for request in proxy.requests + site.requests] == [True, True, False]


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (then_close(b"HTTP/1.1 200 OK\r\n"), TunnelError),
        (b"\x05\xff", TunnelError),
        (b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 99\r\n\r\n", TunnelError),
        (silence, DownloadTimeoutError),
        (b"HTTP/1.1 200 OK\r\n\r\n", DownloadTimeoutError),
    ],
)
@ensureDeferred
async def test_a_broken_tunnel_fails_and_is_closed(serve, downloader, answer, error):
    proxy = serve(answer)
    meta = {"proxy": proxy.url(), "download_timeout": 0.05 if error is DownloadTimeoutError else 60}
    with pytest.raises(error):
        await downloader.fetch(Request("https://a.test/", meta=meta))
    await until(lambda: not proxy.open)


@ensureDeferred
async def test_a_plain_proxy_written_as_https_gets_a_hint(serve, downloader, monkeypatch):
    monkeypatch.setattr("tests.downloader.wire._Connection.dataReceived", lambda connection, _: connection.write(HELLO))
    with pytest.raises(DownloadFailedError, match="write it as http://"):
        await downloader.fetch(Request("https://a.test/", meta={"proxy": f"https://127.0.0.1:{serve().port}"}))


@ensureDeferred
async def test_another_kind_of_proxy_is_refused_without_showing_its_password(downloader):
    with pytest.raises(NotSupported, match=r"not socks4://me:\*\*\*@p\.test"):
        await downloader.fetch(Request("http://a.test/", meta={"proxy": "socks4://me:secret@p.test:1080"}))


@pytest.mark.parametrize("proxy", ["http://me:secret/x@p.test:1", "me:secret#x@p.test:1"])
@ensureDeferred
async def test_a_password_that_breaks_the_proxys_url_is_not_shown(downloader, proxy):
    with pytest.raises(ValueError, match="percent-encoded") as refused:
        await downloader.fetch(Request("http://a.test/", meta={"proxy": proxy}))
    assert "secret" not in str(refused.value)
