"""The log line of real crawls on a fake clock, each held back in another way."""

import logging
from itertools import count

import pytest
from twisted.internet.defer import Deferred
from twisted.internet.task import Clock

import twscrape
from twscrape.extensions.progress import snapshot


class Site:
    """Answers at once, except for /never."""

    def download_request(self, request):
        return Deferred() if "never" in request.url else twscrape.Response(request.url, body=b"x" * 2000)


class Stuck:
    def process_item(self, item):
        return Deferred()


class Pages(twscrape.Spider):
    name = "pages"
    path = "page"

    @property
    def start_urls(self):
        return [f"http://shop.test/{self.path}/{n}" for n in range(20)]

    def parse(self, response):
        return Deferred() if self.path == "stuck" else {"url": response.url}


@pytest.fixture
def progress(caplog, monkeypatch, tmp_path):
    monkeypatch.setattr(snapshot, "thread_time", lambda: 0)
    monkeypatch.setattr(snapshot, "_SCHEDULER_STATISTICS", tmp_path / "schedstat")

    def line_after_a_minute(settings, then=None, **arguments):
        clock = Clock()
        crawler = twscrape.Crawler(Pages, {"DOWNLOAD_HANDLERS": {"http": Site}, **settings}, reactor=clock)
        with caplog.at_level(logging.INFO, "twscrape.extensions.progress"):
            crawler.crawl(**arguments)
            clock.pump([0] * 50)
            if then:
                then(crawler.engine)
            clock.pump([1] * 60)
        (line,) = [record.getMessage() for record in caplog.records if record.name == "twscrape.extensions.progress"]
        return line

    return line_after_a_minute


def test_a_hosts_delay(progress):
    line = progress({"DOWNLOAD_DELAY": 100, "RANDOMIZE_DOWNLOAD_DELAY": False})
    assert line == (
        "18 requests queued, 1 downloading, Slot 0% full; items: 0 dropped, 0 errored, 0 in flight;"
        " held back by the 100 s delay for shop.test"
    )


def test_a_pipeline(progress):
    assert progress({"ITEM_PIPELINES": {Stuck: 1}}).endswith("20 in flight; held back by Stuck, with 20 waiting")


def test_the_slot(progress):
    line = progress({"SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1000, "CONCURRENT_REQUESTS": 1}, path="stuck")
    assert "Slot 200% full" in line
    assert line.endswith("held back by the Slot (SCRAPER_SLOT_MAX_ACTIVE_SIZE)")


def test_the_total_concurrency(progress):
    assert progress({"CONCURRENT_REQUESTS": 2}, path="never").endswith("held back by CONCURRENT_REQUESTS")


def test_a_hosts_concurrency(progress):
    assert progress({}, path="never").endswith("held back by CONCURRENT_REQUESTS_PER_DOMAIN for shop.test")


def test_a_pause(progress):
    assert progress({}, lambda engine: engine.pause(), path="never").endswith("held back by engine.pause()")


def test_the_cpu(progress, monkeypatch):
    monkeypatch.setattr(snapshot, "thread_time", count(0, 59).__next__)
    assert progress({}, path="never").endswith("held back by the CPU (one core is full)")


def test_a_cpu_that_is_shared(progress, monkeypatch, tmp_path):
    monkeypatch.setattr(snapshot, "thread_time", count(0, 20).__next__)
    line = progress({}, lambda _: (tmp_path / "schedstat").write_text("1 39000000000 7\n"), path="never")
    assert line.endswith("held back by the CPU, which other processes are using")


def test_closing(progress):
    line = progress({}, lambda engine: engine.stop(), path="never")
    assert line.endswith("held back by closing (shutdown), once the work in hand is done")


def test_nothing(progress):
    assert "held back" not in progress({}, path="stuck")
