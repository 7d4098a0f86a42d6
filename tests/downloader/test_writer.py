"""What a request looks like on the wire."""

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest_twisted import ensureDeferred

from tests.support.versions import needs_ipv6_urls
from twscrape.downloader.client.route import route_to
from twscrape.downloader.client.writer import connect_bytes, request_bytes
from twscrape.http import Request
from twscrape.http.request import origin_of

INJECTION = "\r\nInjected: yes\r\n"


def written(url="http://a.test/", proxy=None, **options):
    request = Request(url, **options)
    return request_bytes(request, route_to(origin_of(request), proxy, request.headers.get("Proxy-Authorization"), None))


@pytest.mark.parametrize(
    ("url", "start"),
    [
        ("http://A.test:80", b"GET / HTTP/1.1\r\nHost: a.test\r\n"),
        ("https://a.test:443?q", b"GET /?q HTTP/1.1\r\nHost: a.test\r\n"),
        ("https://a.test:80/é", b"GET /%C3%A9 HTTP/1.1\r\nHost: a.test:80\r\n"),
        pytest.param("http://[::1]:8080/", b"GET / HTTP/1.1\r\nHost: [::1]:8080\r\n", marks=needs_ipv6_urls),
        ("http://bücher.test/", b"GET / HTTP/1.1\r\nHost: xn--bcher-kva.test\r\n"),
        ("http://me:p%40ss@a.test/", b"GET / HTTP/1.1\r\nHost: a.test\r\nAuthorization: Basic bWU6cEBzcw==\r\n"),
    ],
)
def test_request_line_and_host(url, start):
    assert written(url) == start + b"\r\n"


def test_the_requests_own_host_and_authorization_win():
    wire = written("http://me:pw@a.test/", headers={"host": "b.test", "Authorization": "Bearer t", "A": ["1", "2"]})
    assert wire == b"GET / HTTP/1.1\r\nHost: b.test\r\nAuthorization: Bearer t\r\nA: 1\r\nA: 2\r\n\r\n"


def test_the_length_is_always_that_of_the_body():
    pasted = {"Content-Length": "99", "Transfer-Encoding": "chunked", "Unset": None}
    assert written(method="POST", body="é", headers=pasted).endswith(b"a.test\r\nContent-Length: 2\r\n\r\n\xc3\xa9")
    assert written(method="PUT").endswith(b"\r\nContent-Length: 0\r\n\r\n")
    assert written(headers=pasted) == written()


@pytest.mark.parametrize(
    "options",
    [{"method": f"GET / HTTP/1.1{INJECTION}"}, {"headers": {f"A{INJECTION}": "b"}}, {"headers": {"Injected: A": "b"}}],
)
@ensureDeferred
async def test_a_bad_method_or_header_name_is_refused(serve, bare_downloader, options):
    wire = serve()
    with pytest.raises(ValueError, match="Invalid"):
        await bare_downloader().fetch(Request(wire.url(), **options))
    assert not wire.accepted


@ensureDeferred
async def test_a_line_break_in_a_url_or_value_adds_no_header(serve, bare_downloader):
    wire = serve()
    request = Request(wire.url(), headers={"Host": f"a{INJECTION}", "Cookie": "a\nb\rc\0d"})
    request._url = wire.url(f"/é {INJECTION}")
    await bare_downloader().fetch(request)
    line = b"GET /%C3%A9%20%0D%0AInjected:%20yes%0D%0A HTTP/1.1"
    assert wire.requests == [line + b"\r\nHost: a Injected: yes \r\nCookie: a b c d\r\n\r\n"]


@pytest.mark.parametrize(
    "url", ["http:///a", "http://a b/", "http://a\0/", "http://a:0/", "http://a:99999/", "http://a:b/"]
)
@ensureDeferred
async def test_a_bad_host_or_port_fails_the_request(bare_downloader, url):
    request, downloader = Request("http://a.test/"), bare_downloader()
    request._url = url
    with pytest.raises(ValueError, match=r"(?i)port"):
        await downloader.fetch(request)
    assert not downloader.active


def test_a_line_break_in_proxy_credentials_adds_no_header():
    route = route_to(origin_of(Request("https://a.test/")), "p.test:3128", INJECTION.encode(), None)
    assert (
        connect_bytes(route)
        == b"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\nProxy-Authorization:  Injected: yes \r\n\r\n"
    )


hostile = st.text("ab: é\r\n\0\t\x85\u2028", max_size=12)


@given(hostile, hostile, hostile, st.sampled_from([None, "p.test:3128"]))
def test_h11_finds_only_the_headers_that_were_given(path, value, credentials, proxy):
    request = Request("http://a.test/", headers={"A": value, "Proxy-Authorization": "x" + credentials})
    request._url += path
    server = h11.Connection(h11.SERVER)
    server.receive_data(
        request_bytes(request, route_to(origin_of(request), proxy, request.headers["Proxy-Authorization"], None))
    )
    names = [name for name, _ in server.next_event().headers]
    assert names == [b"host", b"a", b"proxy-authorization"][: 3 if proxy else 2]
    assert (server.next_event(), server.trailing_data[0]) == (h11.EndOfMessage(), b"")
