"""A long wait is named in the log, and after SIGTERM none is endless."""

import logging
import signal
import subprocess
import sys
import time

import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet.defer import Deferred
from twisted.internet.task import Clock, deferLater

import twscrape
from tests.support import PlainSpider, crawl
from tests.support.versions import as_named
from twscrape import Request, signals
from twscrape.base.waits import Abandoned, Waits
from twscrape.exceptions import DontCloseSpider


def hanging(place, pending):
    """A spider of two pages. It waits for ``pending`` at one place, on the second page if it has the choice."""

    def at(here, text="last"):
        return pending if (here, text) == (place, "last") else None

    class Hooks:
        def open_spider(self, spider):
            return at("open")

        def process_request(self, request, spider):
            return at("download", request.url[-4:])

        async def process_item(self, item, spider):
            if at("item", item["text"]):
                await pending
            return item

        def checkpoint(self):
            return at("checkpoint")

        def close_spider(self, spider):
            return at("close")

    class Hanging(PlainSpider):
        custom_settings = {"ITEM_PIPELINES": {Hooks: 1}, "DOWNLOADER_MIDDLEWARES": {Hooks: 1}, "DOWNLOAD_DELAY": 0}

        @classmethod
        def from_crawler(cls, crawler):
            spider = super().from_crawler(crawler)
            crawler.signals.connect(spider.opened, signals.spider_opened)
            crawler.signals.connect(spider.started, signals.engine_started)
            crawler.signals.connect(spider.idle, signals.spider_idle)
            return spider

        def opened(self):
            return at("opened")

        def started(self):
            return at("started")

        def idle(self):
            if at("idle"):
                raise DontCloseSpider

        async def start(self):
            yield Request("data:,first")
            yield Request("data:,last")
            if at("start"):
                await pending

        async def parse(self, response):
            if at("parse", response.text):
                await pending
            yield {"text": response.text}

        def closed(self, reason):
            return at("closed")

    return Hanging


class Listening(logging.Handler):
    def __init__(self, words):
        super().__init__()
        self.words, self.times, self.heard_twice = words, 0, Deferred()

    def emit(self, record):
        self.times += record.getMessage().startswith("Still waiting") and self.words in record.getMessage()
        if self.times == 2 and not self.heard_twice.called:
            self.heard_twice.callback(None)


@pytest.mark.parametrize(
    ("place", "name", "stored", "status"),
    [
        ("open", "Hooks.open_spider", 0, 1),
        ("opened", "Hanging.opened", 0, 1),
        ("started", "Hanging.started", 0, 1),
        ("start", "Hanging.start", 1, 0),
        ("download", "the downloader middlewares, on <GET data:,last>", 1, 1),
        ("parse", "Hanging.parse or its items, on <GET data:,last>", 1, 1),
        ("item", "Hooks.process_item", 1, 1),
        ("checkpoint", "Hooks.checkpoint", 0, 1),
        ("idle", "Hanging.idle, which keeps the crawl open", 2, 0),
        ("close", "Hooks.close_spider", 2, 1),
        ("closed", "Spider.close", 2, 1),
    ],
)
@inlineCallbacks
def test_a_wait_is_named_and_a_stop_with_a_deadline_ends_it(tmp_path, caplog, place, name, stored, status):
    caplog.set_level(logging.INFO)
    feed = tmp_path / "items.jl"
    settings = {"WAIT_WARNING_SECONDS": 0.06, "FEEDS": {feed: {"format": "jl"}}}
    settings |= {"JOBDIR": str(tmp_path / "job")} if place == "checkpoint" else {}
    crawler, listener = twscrape.Crawler(hanging(place, Deferred()), settings), Listening(name)
    logging.root.addHandler(listener)
    try:
        ended = crawler.crawl().addErrback(lambda failure: failure.trap(Abandoned))
        yield listener.heard_twice.addTimeout(20, crawler.reactor)
    finally:
        logging.root.removeHandler(listener)
    yield deferLater(crawler.reactor, 0)
    crawler.waits.limit_steps(0.2, crawler.reactor)
    yield crawler.stop()
    yield ended
    lines = feed.read_text().splitlines() if feed.exists() else []
    assert crawler.result.exit_status() == status
    assert len(lines) >= stored if place == "start" else len(lines) == stored
    assert any("SHUTDOWN_TIMEOUT" in failure for failure in crawler.ledger.failures) == bool(status)


@inlineCallbacks
def test_a_hook_that_blocks_the_reactor_is_named_again_and_again(caplog):
    class Connecting:
        def open_spider(self, spider):
            deadline = time.monotonic() + 20
            while caplog.text.count(f"{as_named('Connecting', 'open_spider')} at") < 2:
                assert time.monotonic() < deadline
                time.sleep(0.01)

    crawler, _ = yield crawl(PlainSpider, {"ITEM_PIPELINES": {Connecting: 1}, "WAIT_WARNING_SECONDS": 0.06})
    assert "which blocks the reactor" in caplog.text and crawler.result.exit_status() == 0


def test_each_step_has_the_whole_deadline_and_none_before_it_is_set():
    waits, clock, outcomes, slow = Waits(), Clock(), [], Deferred()
    waits.step(slow, "the first").addBoth(outcomes.append)
    clock.advance(1000)
    waits.limit_steps(60, clock)
    clock.advance(59)
    slow.callback("done")
    waits.step(waits.name(Deferred(), "Store.close"), "the second").addErrback(lambda f: outcomes.append(str(f.value)))
    clock.advance(59)
    assert outcomes == ["done"]
    clock.advance(1)
    assert outcomes == ["done", "Gave up waiting for the second (Store.close) after 60 s (SHUTDOWN_TIMEOUT)"]
    assert clock.getDelayedCalls() == []


STUCK = """
import asyncio, time, twscrape

class Stuck(twscrape.Spider):
    name = "stuck"
    start_urls = ["data:,"]

    async def parse(self, response):
        yield {"n": 1}
        print("stuck", flush=True)
        time.sleep(100) if self.how == "blocking" else await asyncio.sleep(100)
"""


@pytest.mark.once
@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("waiting", "Gave up waiting for the work in hand"),
        ("blocking", f"Exiting without closing: {as_named('Stuck', 'parse')} at"),
    ],
)
def test_sigterm_is_obeyed(tmp_path, how, message):
    (tmp_path / "spider.py").write_text(STUCK)
    command = [sys.executable, "-m", "twscrape", "runspider", "spider.py", f"-ahow={how}", "-Oitems.json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "-sSHUTDOWN_TIMEOUT=1"], cwd=tmp_path, **pipes) as process:
        assert process.stdout.readline() == "stuck\n"
        process.send_signal(signal.SIGTERM)
        log = process.communicate()[1]
    assert (process.returncode, message in log) == (1, True), log
    if how == "waiting":
        assert (tmp_path / "items.json").read_text().split() == ["[", '{"n":', "1}", "]"]


LINGERING = """
import asyncio, time, twscrape
from twisted.internet.threads import deferToThread

def upload():
    time.sleep(100)

class Lingering(twscrape.Spider):
    name = "lingering"
    start_urls = ["data:,"]

    def parse(self, response):
        deferToThread(upload) if self.pool == "twisted" else asyncio.get_running_loop().run_in_executor(None, upload)
"""


@pytest.mark.once
@pytest.mark.parametrize("pool", ["twisted", "asyncio"])
def test_a_thread_that_outlasts_the_crawl_is_named_and_sigterm_ends_it(tmp_path, pool):
    (tmp_path / "spider.py").write_text(LINGERING)
    command = [sys.executable, "-m", "twscrape", "runspider", "spider.py", f"-apool={pool}", "-LWARNING"]
    command += ["-sSHUTDOWN_TIMEOUT=0.5", "-sWAIT_WARNING_SECONDS=0.5"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any("Still waiting" in line and "a thread in upload at" in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        log = process.communicate()[1]
    assert (process.returncode, "Exiting at once: a thread in upload at" in log) == (1, True), log
