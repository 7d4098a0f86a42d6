"""Each shortcut equals the library call that it stands in for."""

import pickle
import re
from functools import partial
from urllib.parse import urljoin, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from w3lib.url import canonicalize_url, safe_url_string

from tests.support.versions import HAS_IPV6_URLS
from twscrape.http import Request, Response
from twscrape.http.fingerprint import fingerprint
from twscrape.http.referrer import POLICY_CLASSES, UnsafeUrlPolicy
from twscrape.http.request import offer_referer
from twscrape.http.responsetypes import ResponseTypes, _is_url_without_extension
from twscrape.http.shortcuts import UrlJoiner, canonical_url, is_ordinary, safe_url
from twscrape.http.stored import common_fields
from twscrape.http.urls import join_url, parse_origin, request_target, strip_url
from twscrape.spiders.middlewares import RefererMiddleware

ROOTS = ["http://a.test", "https://x-1.b.test:8443", "http://127.0.0.1:65499", "http://a.test:80", "https://a:443"]
ODD_ROOTS = [
    *(f"http://{host}" for host in ["A.test", "a.test.", "a..b", "a.1", "a.0x1", "1.2.3", "01.2.3.4", "1.2.3.256"]),
    *(f"http://{host}" for host in ["a:", "a:0", "a:080", "a:65536", "u:p@a", "é.test", "xn--a", "a" * 70]),
    *["http://[::1]"] * HAS_IPV6_URLS,
    *["HTTP://a", "ftp://a", "http://", "http:", "//a", ""],
]
PIECES = ["a", "b.html", "Z9", "a-b", "/", "/", "/", "../", "?", "?a=1", "&a-b=", "&a=0", "&b=2", "#", "#f"]
ODD_PIECES = [*".;:=&+@~ '|[\\é\n\t", "..", "./", "//", "%", "%2e", "%2E%2e", "%2F", "%41", "%e9", "%20"]


def spelt(rng, pieces, odd_pieces, count):
    return "".join(rng.choice(odd_pieces if rng.random() < 0.15 else pieces) for _ in range(count))


def tail(rng):
    return spelt(rng, PIECES, ODD_PIECES, rng.randrange(6))


def address(rng):
    return spelt(rng, ROOTS, ODD_ROOTS, 1) + rng.choice("////?") + tail(rng)


def outcome(function, *args):
    try:
        return function(*args)
    except ValueError:
        return ValueError


def many_times(test):
    """Hypothesis draws a seed, and the seed 100 cases: a case costs less than a draw."""

    @settings(max_examples=40)
    @given(st.randoms(use_true_random=True))
    def run(rng):
        for _ in range(100):
            test(rng)

    return run


@many_times
def test_escaping_and_canonicalising_equal_w3lib(rng):
    url, encoding = address(rng), rng.choice(["utf-8", "cp1252"])
    assert outcome(safe_url, url, encoding) == outcome(safe_url_string, url, encoding)
    assert outcome(canonical_url, url) == outcome(canonicalize_url, url)


@many_times
def test_joining_equals_the_general_way(rng):
    base, reference = address(rng), rng.choice([tail, tail, address])(rng)
    assert outcome(UrlJoiner(base).join, reference) == outcome(join_url, base, reference)
    if not any("//" in re.sub(r"^(\w+:)?//|[\n\t]", "", url) for url in (base, reference)):
        assert outcome(join_url, base, reference) == outcome(urljoin, base, reference)


@many_times
def test_links_into_one_page_are_joined_as_if_each_were_the_first(rng):
    base, page = address(rng), rng.choice([tail, tail, address, lambda rng: ""])(rng)
    joiner = UrlJoiner(base)
    for reference in (f"{page}#a", f"{page}#{tail(rng)}", f"{page}#", page):
        url = outcome(joiner.join, reference)
        assert url == outcome(join_url, base, reference)
        assert url is ValueError or is_ordinary(url) == is_ordinary(url.encode().decode())


@many_times
def test_a_url_just_joined_is_judged_as_any_other(rng):
    url = outcome(UrlJoiner(address(rng)).join, tail(rng))
    if url is not ValueError:
        assert is_ordinary(url) == is_ordinary(url.encode().decode())


@many_times
def test_a_remembered_fingerprint_equals_a_computed_one(rng):
    request = outcome(Request, address(rng))
    if request is not ValueError:
        assert outcome(fingerprint, request) == outcome(partial(fingerprint, include_headers=["Absent"]), request)


@settings(max_examples=20)
@given(st.randoms(use_true_random=True))
def test_a_remembered_referer_equals_the_policys(rng):
    middleware, policies = RefererMiddleware(), list(POLICY_CLASSES)
    for _ in range(10):
        page, name = Response(rng.choice(ROOTS) + "/page"), rng.choice(policies)
        for url in sorted(rng.choice(ROOTS) + rng.choice(["", "/", "/a", "1/"]) for _ in range(10)):
            if (request := outcome(partial(Request, meta={"referrer_policy": name}), url)) is not ValueError:
                expected = POLICY_CLASSES[name]().referrer(page.url, request.url)
                middleware.get_processed_request(request, page)
                assert request.headers.get("Referer") == (expected and expected.encode())


@pytest.mark.parametrize(
    "headers_of",
    [
        lambda request: request.replace().headers,
        lambda request: request.to_dict()["headers"],
        lambda request: pickle.loads(pickle.dumps(request)).headers,
        lambda request: common_fields(request)[2],
    ],
)
def test_a_referer_without_a_dict_goes_wherever_the_request_does(headers_of):
    request = Request("http://a.test/")
    offer_referer(request, b"first")
    offer_referer(request, b"second")
    assert dict(dict.items(headers_of(request))) == {b"Referer": [b"first"]}


@many_times
def test_origin_target_and_referrer_equal_the_parsed_ones(rng):
    url = outcome(safe_url_string, address(rng))
    if url is ValueError or "://" not in url:
        return
    parts, origin = urlsplit(url), parse_origin(url)
    assert (origin.scheme, origin.host) == (parts.scheme, parts.hostname or "")
    assert request_target(url) == "/" + parts.path.removeprefix("/") + ("?" + parts.query if parts.query else "")
    assert UnsafeUrlPolicy().strip_url(url) == strip_url(url)
    assert UnsafeUrlPolicy().origin(url) == strip_url(url, origin_only=True)


@pytest.mark.parametrize("template", ["http://a{}b/", "http://a/x{}", "http://a/{}x", "http://a/?a={}", "http://a/#{}"])
def test_every_ascii_character_in_every_part(template):
    for url in (template.format(chr(code)) for code in range(128)):
        assert outcome(safe_url, url) == outcome(safe_url_string, url)
        assert outcome(canonical_url, url) == outcome(canonicalize_url, url)
        for reference in (url, url[8:], url[9:]):
            assert outcome(UrlJoiner("http://a/b/c?d").join, reference) == outcome(
                join_url, "http://a/b/c?d", reference
            )


@pytest.mark.parametrize("root", ROOTS)
def test_everyday_urls_take_the_shortcut(root):
    assert is_ordinary(f"{root}/catalogue/book_1/index.html?page=2&q=a%20b#top")


@many_times
def test_a_url_that_is_not_looked_up_has_no_known_type(rng):
    url, types = address(rng), ResponseTypes()
    if _is_url_without_extension(url):
        assert outcome(types.mimetypes.guess_type, url) in ((None, None), ValueError)
        assert types.from_filename(url) is Response


def test_a_utf_16_page_sends_its_queries_as_utf_8():
    assert safe_url("http://a/?q=é", "utf-16-le") == "http://a/?q=%C3%A9"
