import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch, replacing
from tests.support import make_crawler
from twscrape import Request
from twscrape.downloader.middlewares.offsite import OffsiteMiddleware


def follows(allowed_domains, url):
    crawler = make_crawler(allowed_domains=allowed_domains)
    middleware = OffsiteMiddleware.from_crawler(crawler)
    middleware.spider_opened(crawler.spider)
    return middleware.should_follow(Request(url), crawler.spider)


@pytest.mark.parametrize(
    ("allowed", "host", "expected"),
    [
        ([], "b.com", True),
        (["a.com", None], "www.a.com:81", True),
        (["a.com"], "ba.com", False),
        (["a.com"], "a.com.b.com", False),
        (["a.com"], "a.com@b.com", False),
        (["A.com"], "a.COM", True),
        (["bücher.de"], "www.bücher.de", True),
        (["straße.de"], "www.straße.de", True),
        (["ΒΌΛΟΣ.gr", "βόλος.com"], "βόλος.com", True),
        (["xn--bcher-kva.de"], "BÜCHER.de", True),
        ("a.com", "a.com", True),
    ],
)
def test_which_hosts_are_allowed(allowed, host, expected):
    assert follows(allowed, f"http://{host}/") is expected


@pytest.mark.parametrize("entry", ["http://a.com", "a.com:80", "a.com/"])
def test_an_entry_that_is_not_a_domain_is_named(entry, caplog):
    assert not follows([entry], "http://a.com/")
    assert f"{entry!r} matches no request" in caplog.text


class OldStyle(OffsiteMiddleware):
    def process_request(self, request, spider):
        return super().process_request(request, spider)

    def should_follow(self, request, spider):
        return spider.wanted in request.url


@ensureDeferred
async def test_a_subclass_filters_before_the_scheduler(site):
    settings = replacing(OffsiteMiddleware, OldStyle, 50)
    outcome = await fetch(site.url("/yes"), site.url("/no"), together=True, settings=settings, wanted="yes")
    assert (site.paths, outcome.stat("offsite/filtered"), outcome.stat("scheduler/enqueued")) == (["/yes"], 1, 1)
