import logging
from types import SimpleNamespace

import pytest
from pytest_twisted import ensureDeferred

from tests.downloader.middlewares.support import fetch
from tests.support import make_crawler
from twscrape import Request, Response
from twscrape.exceptions import NotConfigured
from twscrape.extensions.throttle import AutoThrottle

ON = {"AUTOTHROTTLE_ENABLED": True}


@pytest.mark.parametrize(
    ("delay", "latency", "status", "expected"),
    [(5, 2, 200, 3), (1, 8, 200, 4), (0.5, 0, 200, 0.5), (5, 500, 200, 60), (5, 2, 503, 5), (1, 8, 503, 4)],
)
def test_how_the_delay_moves(delay, latency, status, expected):
    crawler = make_crawler(settings={**ON, "AUTOTHROTTLE_TARGET_CONCURRENCY": 2, "DOWNLOAD_DELAY": 0.5})
    throttle, slot = AutoThrottle(crawler), SimpleNamespace(delay=delay)
    throttle._spider_opened(crawler.spider)
    throttle._adjust_delay(slot, latency, Response("http://a/", status=status))
    assert slot.delay == expected


def test_the_target_must_be_positive():
    with pytest.raises(NotConfigured, match="must be higher than 0"):
        AutoThrottle(make_crawler(settings={"AUTOTHROTTLE_TARGET_CONCURRENCY": 0, **ON}))


@pytest.mark.parametrize(("meta", "delay", "lines"), [({}, 2, 1), ({"autothrottle_dont_adjust_delay": True}, 4, 0)])
@ensureDeferred
async def test_a_crawl_adjusts_its_slot(site, caplog, meta, delay, lines):
    caplog.set_level(logging.INFO)
    site.pages["/"] = "ok"
    settings = {"AUTOTHROTTLE_START_DELAY": 4, "AUTOTHROTTLE_TARGET_CONCURRENCY": 1e9, "AUTOTHROTTLE_DEBUG": True}
    outcome = await fetch(Request(site.url(), meta=meta), settings=ON | settings)
    assert outcome.crawler.engine.downloader.slots["127.0.0.1"].delay == pytest.approx(delay)
    assert caplog.text.count("slot: 127.0.0.1 | conc: 1 | delay: 2000 ms") == lines
