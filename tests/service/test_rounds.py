import gc
import logging
import weakref

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import Deferred, DeferredQueue
from twisted.internet.task import Clock, deferLater

from tests.support import PlainSpider
from twscrape.exceptions import ConfigurationError
from twscrape.service import CrawlService, sweeper


def run_for(clock, seconds):
    clock.pump([0, *[1] * seconds])


@pytest.mark.parametrize(("duration", "starts"), [(3, [0, 10, 20, 30]), (15, [0, 15, 30])])
def test_rounds_keep_their_interval_and_never_overlap(duration, starts):
    clock, seen = Clock(), []

    class Timed(PlainSpider):
        start_urls = ["data:,"]

        def parse(self, response):
            seen.append(clock.seconds())
            return deferLater(clock, duration, dict)

    service = CrawlService(Timed, every=10, reactor=clock)
    service.startService()
    run_for(clock, 31)
    stopped = service.stopService()
    run_for(clock, 100)
    assert (seen, stopped.called) == (starts, True)
    assert [(result.reason, result.ledger.scraped) for result in service.results] == [("shutdown", 1)]
    assert not clock.getDelayedCalls()


def test_stopping_gives_up_at_the_deadline_and_says_what_was_left(caplog):
    class Stuck:
        def process_item(self, item):
            return Deferred()

    class Spider(PlainSpider):
        start_urls = ["data:,"]

        def parse(self, response):
            yield {}

    clock, stopped = Clock(), []
    service = CrawlService(Spider, settings={"ITEM_PIPELINES": {Stuck: 1}, "SHUTDOWN_TIMEOUT": 5}, reactor=clock)
    service.startService()
    run_for(clock, 1)
    service.stopService().addBoth(stopped.append)
    run_for(clock, 4)
    assert stopped == []
    run_for(clock, 1)
    assert stopped == [None]
    assert "Abandoning plain" in caplog.text and "1 in flight" in caplog.text


def test_an_interval_of_zero_is_refused():
    with pytest.raises(ConfigurationError, match="interval"):
        CrawlService(PlainSpider, every=0)


def test_stopping_before_the_start_or_twice_is_harmless():
    clock = Clock()
    assert CrawlService(PlainSpider).stopService().called
    service = CrawlService(PlainSpider, every=10, reactor=clock)
    service.startService()
    run_for(clock, 1)
    assert [service.stopService().called, service.stopService().called, clock.getDelayedCalls()] == [True, True, []]


@ensureDeferred
async def test_each_round_of_a_job_crawls_again(tmp_path):
    class One(PlainSpider):
        start_urls = ["data:,"]

        def parse(self, response):
            return {"n": 1}

    rounds = DeferredQueue()
    settings = {"JOBDIR": str(tmp_path / "job"), "FEEDS": {tmp_path / "out.jl": {"format": "jl"}}}
    service = CrawlService(One, settings=settings, every=0.01, on_round=rounds.put)
    service.startService()
    results = [(await rounds.get())[0] for _ in range(2)]
    await service.stopService()
    assert [result.stats.get("response_received_count") for result in results] == [1, 1]
    assert (tmp_path / "out.jl").read_text() == '{"n": 1}\n' * 2


@ensureDeferred
async def test_a_crawl_that_has_ended_is_let_go(site, tmp_path, monkeypatch):
    spiders = weakref.WeakSet()

    class One(PlainSpider):
        start_urls = [site.url()]

        def parse(self, response):
            spiders.add(self)
            return {"n": 1}

    site.pages["/"], rounds = "a page", DeferredQueue()
    settings = {"JOBDIR": str(tmp_path / "job"), "RUN_HISTORY": str(tmp_path / "runs.db"), "LOG_ENABLED": False}
    monkeypatch.setattr(sweeper, "_FIRST_REST_SECONDS", 0)
    monkeypatch.setattr(sweeper, "_REST_FACTOR", 0)
    service = CrawlService(One, settings=settings, every=0.001, on_round=rounds.put)
    logging.disable()  # pytest keeps each record, with its spider.
    gc.disable()
    try:
        service.startService()
        scraped = [(await rounds.get())[0].ledger.scraped for _ in range(6)]
        assert scraped == [1] * 6 and len(spiders) <= 3
    finally:
        gc.enable()
        logging.disable(logging.NOTSET)
        await service.stopService()
