import http.cookiejar
from http.cookiejar import DefaultCookiePolicy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.versions import HAS_IPV6_URLS
from twscrape.downloader.middlewares.cookiejar import CookieJar, WrappedRequest
from twscrape.http import Request, Response

HOSTS = ["shop.example", "www.shop.example", "a.www.shop.example", "myshop.example", "localhost", "127.0.0.1"]
HOSTS += ["[::1]"] * HAS_IPV6_URLS
PATHS = ["/", "/a", "/a/", "/a/b", "/ab", "/a?x=/a/b", "/%c3%a9/x", "/a;p"]
ATTRIBUTES = [
    "Secure",
    "Max-Age=0",
    "Max-Age=900",
    "Expires=Thu, 01 Jan 2004 00:00:00 GMT",
    "Port=81",
    "Version=1",
    *(f"Domain={domain}" for domain in ["shop.example", ".www.shop.example", "127.0.0.1"]),
    *(f"Path={path}" for path in ["/", "/a", "/a/", "/é"]),
]
urls = st.builds("{}://{}{}{}".format, *map(st.sampled_from, [["http", "https"], HOSTS, ["", ":81"], PATHS]))
lines = st.builds(
    lambda pair, attributes: "; ".join([pair, *attributes]),
    st.sampled_from(["a=1", "a=2", "b=", "bare", 'q="x y"']),
    st.lists(st.sampled_from(ATTRIBUTES), max_size=3),
)


def sent_by(jar, url):
    request = Request(url)
    jar.add_cookie_header(request)
    return request.headers.get("Cookie")


def jar_with(url, *lines, **kwargs):
    jar = CookieJar(**kwargs)
    jar.extract_cookies(Response(url, headers={"Set-Cookie": lines}), Request(url))
    return jar


def pairs(request):
    return sorted((request.headers.get("Cookie") or b"").split(b"; "))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(urls, lines), min_size=3, max_size=15), st.lists(urls, max_size=5))
def test_it_sends_what_the_standard_library_would(received, others):
    ours = CookieJar()
    for url, line in received:
        response = Response(url, headers={"Set-Cookie": line})
        ours.extract_cookies(response, Request(url))
    for url in [*others, *(url for url, _ in received)]:
        request, expected = Request(url), Request(url)
        ours.add_cookie_header(request)
        http.cookiejar.CookieJar.add_cookie_header(ours.jar, WrappedRequest(expected))
        assert pairs(request) == pairs(expected), url


def test_longer_paths_come_first():
    jar = jar_with("http://shop.example/", "a=1; Path=/", "b=2; Path=/x/y", "c=3; Path=/x")
    assert sent_by(jar, "http://shop.example/x/y") == b"b=2; c=3; a=1"


def test_changes_made_behind_its_back_are_seen():
    jar = jar_with("http://shop.example/", "a=1", "b=2")
    assert sent_by(jar, "http://shop.example/") == b"a=1; b=2"
    stored = jar._cookies["shop.example"]["/"]
    stored["a"].value = "changed"
    stored["b"].expires = 1
    assert sent_by(jar, "http://shop.example/") == b"a=changed"


@pytest.mark.parametrize(
    "block",
    [
        lambda jar: jar.policy.set_blocked_domains(["shop.example"]),
        lambda jar: jar.set_policy(DefaultCookiePolicy(blocked_domains=["shop.example"])),
        lambda jar: jar.jar.set_policy(DefaultCookiePolicy(blocked_domains=["shop.example"])),
    ],
)
def test_a_policy_is_obeyed(block):
    jar = jar_with("http://shop.example/", "a=1")
    block(jar)
    assert sent_by(jar, "http://shop.example/") is None


def test_a_cookie_of_a_public_suffix_stays_there():
    jar = jar_with("http://github.io/", "a=1")
    assert sent_by(jar, "http://github.io/") == b"a=1"
    assert sent_by(jar, "http://someone.github.io/") is None


def test_credentials_in_the_url_are_not_part_of_the_host():
    assert sent_by(jar_with("http://me:secret@shop.example/", "a=1"), "http://shop.example/") == b"a=1"


def test_an_odd_cookie_does_not_cost_its_neighbours():
    jar = jar_with("http://shop.example/", b"odd=1; Path=/\xe9", "a=1")
    assert sent_by(jar, "http://shop.example/") == b"a=1"
    assert sent_by(jar, "http://shop.example/%E9") == b"odd=1; a=1"


def test_expired_cookies_are_swept_out():
    jar = jar_with("http://shop.example/", "a=1", "b=2; Max-Age=900", check_expired_frequency=2)
    jar._cookies["shop.example"]["/"]["b"].expires = 1
    sizes = [sent_by(jar, "http://shop.example/") and len(jar) for _ in range(2)]
    assert sizes == [2, 1]
