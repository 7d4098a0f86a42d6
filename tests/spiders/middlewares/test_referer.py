import pytest

from tests.spiders.pages import page
from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError
from twscrape.http import Request
from twscrape.http.referrer import OriginPolicy
from twscrape.spiders.middlewares import RefererMiddleware

PAGE, ORIGIN = b"https://a.test/page", b"https://a.test/"
ORIGIN_PATH = "twscrape.http.referrer.OriginPolicy"


def referer(header=None, meta=None, settings=None, url="https://b.test/", **request):
    headers = None if header is None else {"Referrer-Policy": header}
    response = page(url="https://me:secret@a.test/page#top", headers=headers)
    child = Request(url, meta={"referrer_policy": meta}, **request)
    return RefererMiddleware(Settings(settings)).get_processed_request(child, response).headers.get("Referer")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, PAGE),
        ({"url": "http://b.test/"}, None),
        ({"headers": {"Referer": "mine"}}, b"mine"),
        ({"headers": {"Referer": None}}, None),
        ({"settings": {"REFERRER_POLICY": "origin"}}, ORIGIN),
        ({"settings": {"REFERRER_POLICY": OriginPolicy}}, ORIGIN),
        ({"settings": {"REFERRER_POLICY": "origin"}, "header": "no-referrer"}, None),
        ({"settings": {"REFERRER_POLICIES": {"mine": ORIGIN_PATH}}, "header": "mine"}, ORIGIN),
        ({"header": "no-referrer, ORIGIN, unheard-of"}, ORIGIN),
        ({"header": "no-referrer", "meta": "origin"}, ORIGIN),
        ({"meta": ORIGIN_PATH}, ORIGIN),
    ],
)
def test_the_policy_comes_from_meta_header_or_settings(given, expected):
    assert referer(**given) == expected


@pytest.mark.parametrize(
    "given",
    [
        {"meta": "unheard-of"},
        {"header": ORIGIN_PATH},
        {"header": "origin", "settings": {"REFERRER_POLICIES": {"origin": None}}},
    ],
)
def test_an_unknown_policy_falls_back_and_a_header_imports_nothing(given):
    with pytest.warns(RuntimeWarning, match="Could not load referrer policy"):
        assert referer(**given) == PAGE


def test_an_unknown_default_policy_is_refused():
    with pytest.raises(ConfigurationError, match="'orign'"):
        referer(settings={"REFERRER_POLICY": "orign"})


def test_one_pages_policy_does_not_carry_over_to_the_next():
    middleware = RefererMiddleware()
    pages = [page(url=PAGE.decode(), headers=headers) for headers in ({"Referrer-Policy": "origin"}, {}) * 2]
    sent = [middleware.get_processed_request(Request("https://b.test/"), each).headers["Referer"] for each in pages]
    assert sent == [ORIGIN, PAGE, ORIGIN, PAGE]
