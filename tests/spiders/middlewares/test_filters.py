import logging

import pytest

from tests.spiders.pages import page, urls
from tests.support import make_crawler
from twscrape.exceptions import NotConfigured
from twscrape.http import Request
from twscrape.spiders.middlewares import DepthMiddleware, UrlLengthMiddleware
from twscrape.spiders.middlewares.offsite import OffsiteMiddleware


def test_depth_grows_lowers_priority_and_ends_at_the_limit():
    crawler = make_crawler(settings={"DEPTH_LIMIT": 1, "DEPTH_PRIORITY": 2, "DEPTH_STATS_VERBOSE": True})
    middleware = DepthMiddleware.from_crawler(crawler)
    (child,) = middleware.process_spider_output(page(), [Request("http://a.test/1")])
    assert (child.meta, child.priority) == ({"depth": 1}, -2)
    assert list(middleware.process_spider_output(page(meta=child.meta), [Request("http://a.test/2")])) == []
    assert crawler.stats.get_stats() == {
        "request_depth_count/0": 1,
        "request_depth_count/1": 1,
        "request_depth_max": 1,
        "depth/request_ignored_count": 1,
    }


def test_a_long_url_is_counted_and_logged_without_its_password(caplog):
    crawler = make_crawler(settings={"URLLENGTH_LIMIT": 15})
    requests = [Request("http://a.test/1"), Request("http://a.test/12"), Request("http://me:secret@a.test/")]
    with caplog.at_level(logging.INFO):
        kept = urls(UrlLengthMiddleware.from_crawler(crawler).process_spider_output(page(), requests))
    assert (kept, crawler.stats.get_value("urllength/request_ignored_count")) == (["http://a.test/1"], 2)
    assert caplog.messages[-1] == "Ignoring link (url length > 15): http://me:***@a.test/ "


def test_a_url_limit_of_zero_switches_the_check_off():
    with pytest.raises(NotConfigured):
        UrlLengthMiddleware.from_crawler(make_crawler(settings={"URLLENGTH_LIMIT": 0}))


def test_offsite_requests_are_dropped_unless_exempt(caplog):
    crawler = make_crawler()
    crawler.spider.allowed_domains = ["A.test", "é.test", None, "http://c.test"]
    middleware = OffsiteMiddleware.from_crawler(crawler)
    middleware.spider_opened(crawler.spider)
    kept = [Request("http://é.test/"), Request("http://www.a.test:81/"), Request("http://b.test/", dont_filter=True)]
    dropped = [Request(f"http://{host}/") for host in ("nota.test", "nota.test", "a.test.org", "c.test")]
    assert list(middleware.process_spider_output(page(), kept + dropped, crawler.spider)) == kept
    assert crawler.stats.get_stats() == {"offsite/filtered": 4, "offsite/domains": 3}
    assert "'http://c.test' matches no request" in caplog.text
