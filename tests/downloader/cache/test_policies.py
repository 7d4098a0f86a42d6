import time
from email.utils import formatdate

import pytest

from twscrape import Request, Response
from twscrape.base.settings import Settings
from twscrape.downloader.cache import DummyPolicy, RFC2616Policy
from twscrape.downloader.cache.policies import parse_cachecontrol

HOUR = 3600


def message_pair(headers, asked=None, status=200):
    """A header given as a number is a date, that many seconds from now."""
    dated = {k: formatdate(time.time() + v, usegmt=True) if isinstance(v, int) else v for k, v in headers.items()}
    request = Request("http://a/", headers={"Cache-Control": asked} if asked else None)
    return Response(request.url, status=status, headers=dated), request


@pytest.mark.parametrize(
    ("status", "headers", "stored"),
    [
        (200, {}, False),
        (200, {"ETag": "x"}, True),
        (404, {"ETag": "x"}, False),
        (404, {"Expires": HOUR}, True),
        (301, {}, True),
        (304, {"Cache-Control": "max-age=9"}, False),
        (200, {"Cache-Control": ["No-Store", "max-age=9"]}, False),
    ],
)
def test_what_is_stored(status, headers, stored):
    assert RFC2616Policy(Settings()).should_cache_response(*message_pair(headers, status=status)) is stored


@pytest.mark.parametrize(
    ("headers", "asked", "fresh"),
    [
        ({"Cache-Control": "max-age=7200"}, None, True),
        ({"Cache-Control": 'max-age="7200"'}, None, True),
        ({"Cache-Control": "max-age=7200", "Age": "9000"}, None, False),
        ({"Cache-Control": "max-age=7200"}, "max-age=60", False),
        ({"Cache-Control": "max-age=7200"}, "min-fresh=5000", False),
        ({"Cache-Control": "max-age=7200"}, "no-cache", False),
        ({"Cache-Control": "max-age=60", "Expires": HOUR}, None, False),
        ({"Cache-Control": "max-age=60"}, "max-stale", True),
        ({"Cache-Control": "max-age=60"}, "max-stale=7200", True),
        ({"Cache-Control": "max-age=60"}, "max-stale=60", False),
        ({"Cache-Control": "max-age=60, must-revalidate"}, "max-stale", False),
        ({"Cache-Control": "max-age=soon", "Expires": HOUR}, None, True),
        ({"Expires": "0"}, None, False),
        ({"Last-Modified": -20 * HOUR}, None, True),
        ({"Last-Modified": -5 * HOUR}, None, False),
    ],
)
def test_freshness_after_an_hour(headers, asked, fresh):
    assert RFC2616Policy(Settings()).is_cached_response_fresh(*message_pair({"Date": -HOUR, **headers}, asked)) is fresh


def test_settings_can_overrule_the_server():
    settings = Settings({"HTTPCACHE_ALWAYS_STORE": True, "HTTPCACHE_IGNORE_RESPONSE_CACHE_CONTROLS": ["no-store"]})
    response, request = message_pair({"Cache-Control": "no-store"}, "no-store")
    assert RFC2616Policy(settings).should_cache_response(response, request)
    assert not RFC2616Policy(settings).should_cache_request(request)


def test_the_dummy_policy_leaves_out_what_it_is_told_to():
    policy = DummyPolicy(Settings({"HTTPCACHE_IGNORE_HTTP_CODES": "404,503"}))
    assert [policy.should_cache_response(*message_pair({}, status=status)) for status in (500, 503)] == [True, False]
    assert not policy.should_cache_request(Request("file:///x"))


def test_parse_cachecontrol():
    assert parse_cachecontrol(b"Public, max-age=3,") == {b"public": None, b"max-age": b"3"}
