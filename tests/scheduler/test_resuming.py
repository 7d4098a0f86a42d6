"""Chosen moments of a crash, on both lasting frontiers. ``crash`` ends a run with nothing more committed."""

import json
import threading
from decimal import Decimal

import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet.defer import Deferred
from twisted.internet.task import LoopingCall

from tests.support import PlainSpider, crawl
from twscrape import Request
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines import DatabasePipeline, DedupPipeline
from twscrape.scheduler import BaseDupeFilter


class Scripted(PlainSpider):
    """``on`` maps a page's name to its outputs. ``on["start"]`` gives those of ``start()``."""

    async def start(self):
        async for output in self._outputs("start"):
            yield output

    async def parse(self, response):
        async for output in self._outputs(response.url.partition("?")[2]):
            yield output

    async def _outputs(self, name):
        for output in self.on.get(name, lambda _: [{"name": name}])(self):
            if isinstance(output, Deferred):
                await output
            else:
                yield output

    def to(self, name, **options):
        return Request(self.site.url(f"/?{name}"), **options)

    def other(self, response):
        return {"name": "other"}

    def checkpoint(self):
        """Fires once a checkpoint that began after this call is committed."""
        return self.crawler.job._checkpoints.take_now()

    def crash(self):
        return self.checkpoint().addCallback(lambda _: self.crawler.job.fail("Crashed"))


class Resumable:
    def __init__(self, site, folder, settings):
        self.site, self.feed = site, folder / "items.jl"
        self.settings = {"JOBDIR": str(folder / "job"), "FEEDS": {self.feed: {"format": "jl", "overwrite": True}}}
        self.settings |= {"DOWNLOAD_DELAY": 0, "RETRY_BACKOFF": 0, **settings}
        site.pages["/"] = ""

    def run(self, spider=Scripted, **on):
        on.setdefault("start", lambda s: [s.to("root", dont_filter=True)])
        return crawl(spider, self.settings, site=self.site, on=on).addCallback(lambda result: result[0])

    def names(self):
        return sorted(json.loads(line)["name"] for line in self.feed.read_text().splitlines())


@pytest.fixture(params=["sqlite", "redis"])
def job(request, site, tmp_path):
    shared = request.getfixturevalue("redis_server").new_crawl() if request.param == "redis" else {}
    return Resumable(site, tmp_path, shared)


def once_fetched(spider, name):
    """Fires when that page's work has been acknowledged."""

    def look():
        in_progress = [request.url for request in spider.crawler.engine.slot.inprogress]
        if f"/?{name}" in spider.site.paths and not any(url.endswith(f"?{name}") for url in in_progress):
            loop.stop()

    loop = LoopingCall(look)
    return loop.start(0.005)


@pytest.mark.parametrize("dupefilter", [None, BaseDupeFilter])
@inlineCallbacks
def test_a_checkpoint_inside_a_callback_doubles_nothing(job, dupefilter):
    def root(spider, crashes=False):
        yield from ({"name": "early"}, spider.to("filtered"), spider.to("twin", dont_filter=True))
        if crashes:
            yield from (once_fetched(spider, "filtered"), once_fetched(spider, "twin"))
            yield spider.crash()
        yield from ({"name": "late"}, spider.to("twin", dont_filter=True))

    job.settings |= {"DUPEFILTER_CLASS": dupefilter} if dupefilter else {}
    first = yield job.run(root=lambda spider: root(spider, crashes=True))
    assert (first.result.reason, first.result.exit_status()) == ("job_error", 1)
    second = yield job.run(root=root)
    assert job.names() == ["early", "filtered", "late", "twin", "twin"]
    assert job.site.paths.count("/?filtered") == 1
    assert (second.ledger.received, second.result.exit_status()) == (5, 0)
    assert [(store.offered, store.stored) for store in second.ledger.stores.values()] == [(5, 5)]


@inlineCallbacks
def test_a_parent_that_is_retried_on_its_second_run_keeps_its_children(job):
    def root(spider):
        yield spider.to("child", dont_filter=True)
        yield spider.crash()

    yield job.run(root=root)
    answers = iter([(503, {}, ""), ""])
    job.site.pages["/?root"] = lambda _: next(answers)
    yield job.run(root=lambda s: [s.to("child", dont_filter=True)])
    assert job.names() == ["child"]


@inlineCallbacks
def test_a_key_lasts_only_with_the_work_that_claimed_it(job):
    def root(spider):
        yield from ({"name": "unstored"}, spider.to("a"))
        yield once_fetched(spider, "a")
        yield spider.crash()

    job.settings |= {"ITEM_PIPELINES": {DedupPipeline: 1}, "ITEM_KEY": "name"}
    yield job.run(root=root)
    crawler = yield job.run(root=lambda s: [s.to("b")], b=lambda s: [{"name": "unstored"}, {"name": "a"}])
    assert job.names() == ["a", "unstored"]
    assert (crawler.ledger.scraped, crawler.ledger.dropped) == (2, 1)


@inlineCallbacks
def test_a_half_read_start_goes_on(job):
    def start(spider, crashes=False):
        for number in range(4):
            yield from ({"name": "item"}, spider.to("same", dont_filter=True), spider.to(number))
            if crashes and number == 1:
                yield once_fetched(spider, "1")
                yield spider.crash()

    yield job.run(start=lambda spider: start(spider, crashes=True))
    yield job.run(start=start)
    assert job.names() == [*"0123", *["item"] * 4, *["same"] * 4]


@inlineCallbacks
def test_cookies_outlast_a_crash(job):
    def root(spider):
        yield spider.to("login", meta={"cookiejar": ("shop", 1)}, cookies={"own": "1", "gone": "1"})

    def login(spider):
        yield spider.checkpoint()
        yield spider.to("drop", meta={"cookiejar": ("shop", 1)})

    def drop(spider):
        spider.crawler.engine.pause()
        yield from (spider.to("member", meta={"cookiejar": ("shop", 1)}), spider.to("guest"))
        spider.crawler.reactor.callLater(0.01, spider.crash)

    job.site.pages["/?login"] = (302, {"Set-Cookie": "session=caf\xe9", "Location": "/?login&"}, "")
    job.site.pages["/?drop"] = (200, {"Set-Cookie": "gone=; Max-Age=0"}, "")
    yield job.run(root=root, drop=drop, **{"login&": login})
    assert job.site.paths[-1] == "/?drop"
    yield job.run()
    sent = {request.path: request.headers["Cookie"] for request in job.site.requests}
    assert (sorted(sent["/?member"].split("; ")), sent["/?guest"]) == (["own=1", "session=caf\xe9"], None)


@inlineCallbacks
def test_a_start_that_has_changed_is_named(site, tmp_path, caplog):
    job = Resumable(site, tmp_path, {})
    for moment, warnings in ((1, 0), (1, 0), (2, 1)):
        yield job.run(start=lambda s, m=moment: [s.to("root"), s.to(f"time={m}")], root=lambda s: [s.crash()])
        assert caplog.text.count("but now it gives a new request") == warnings
    assert f"new request, <GET {site.url('/?time=2')}>" in caplog.text


@inlineCallbacks
def test_a_pipeline_that_may_buffer_is_named(site, tmp_path, caplog):
    class Hoarding:
        def close_spider(self):
            pass

    class Flushing(Hoarding):
        def checkpoint(self):
            pass

    pipelines = {Hoarding: 1, Flushing: 2, DedupPipeline: 3}
    yield Resumable(site, tmp_path, {"ITEM_PIPELINES": pipelines, "ITEM_KEY": "name"}).run()
    assert "held back until close_spider() by Hoarding. Flush" in caplog.text


@inlineCallbacks
def test_a_finished_job_takes_only_new_start_requests(job, caplog):
    yield job.run()
    crawler = yield job.run()
    assert (job.site.paths, job.names(), crawler.result.exit_status(strict=True)) == (["/?root"], ["root"], 0)
    assert "has finished, so only new start requests run" in caplog.text
    yield job.run(start=lambda s: [s.to(name, dont_filter=True) for name in ("new", "root")])
    assert job.names() == ["new", "root"]


@inlineCallbacks
def test_a_parent_waits_for_a_child_that_cannot_be_stored(job, caplog):
    def root(spider):
        return [{"name": "root"}, spider.to("held", meta={"lock": threading.Lock()})]

    yield job.run(root=root, held=lambda s: [s.crash()])
    assert f"Unable to serialize request: <GET {job.site.url('/?held')}> - reason: it holds a lock" in caplog.text
    yield job.run(root=root)
    assert job.names() == ["held", "root"]


@inlineCallbacks
def test_a_graceful_stop_repeats_no_download(job):
    job.settings |= {"CLOSESPIDER_PAGECOUNT": 7, "CONCURRENT_REQUESTS": 2}
    reasons = []
    while "finished" not in reasons:
        crawler = yield job.run(root=lambda s: map(s.to, range(20)))
        reasons.append(crawler.result.reason)
        assert crawler.result.exit_status() == 0
    assert len(reasons) > 2 and len(job.site.paths) == 21
    assert job.names() == sorted(map(str, range(20)))


@inlineCallbacks
def test_state_comes_back_but_for_what_cannot_be_stored(job, caplog):
    class Closing(Scripted):
        def closed(self, reason):
            self.state["runs"] = self.state.get("runs", 0) + 1

    state = {(1, 2): {Decimal(3)}, "lock": threading.Lock()}
    yield job.run(Closing, root=lambda s: s.state.update(state) or [])
    crawler = yield job.run(Closing)
    assert crawler.spider.state == {(1, 2): {Decimal(3)}, "runs": 2}
    assert caplog.text.count("spider.state['lock'] is not saved, because it holds a lock") == 1


@inlineCallbacks
def test_nothing_is_acknowledged_past_a_pipeline_that_cannot_flush(job):
    class Failing:
        has_items = False

        def process_item(self, item):
            self.has_items = True
            return item

        async def checkpoint(self, spider):
            if self.has_items:
                raise OSError("no room")

    job.settings["ITEM_PIPELINES"] = {Failing: 1}
    crawler = yield job.run()
    assert "Failing could not flush: OSError('no room')" in crawler.ledger.failures[0]
    del job.settings["ITEM_PIPELINES"]
    yield job.run()
    assert (job.site.paths, job.names()) == (["/?root"] * 2, ["root"])


@inlineCallbacks
def test_a_request_whose_callback_is_gone_is_kept(job):
    class Renamed(Scripted):
        other = None

    job.settings["CONCURRENT_REQUESTS"] = 1
    yield job.run(root=lambda s: [s.crawler.engine.close_spider() and None, s.to("x", callback=s.other)])
    crawler = yield job.run(Renamed)
    assert "the spider has no method other" in crawler.ledger.failures[0]
    yield job.run()
    assert job.names() == ["other"]


@pytest.mark.once
@inlineCallbacks
def test_rows_that_a_database_outage_kept_out_are_crawled_again(site, tmp_path, mariadb, mysql_database):
    settings = {"ITEM_PIPELINES": {DatabasePipeline: 1}, "ITEM_KEY": "name", "DATABASE_URL": mysql_database.url}
    job = Resumable(site, tmp_path, settings | {"DATABASE_OUTAGE_TIMEOUT": 0, "DATABASE_REJECTS": tmp_path / "rejects"})
    first = yield job.run(root=lambda s: mariadb.kill() or [{"name": "root"}])
    mariadb.start()
    second = yield job.run()
    assert (first.result.exit_status(), second.result.exit_status()) == (1, 0)
    assert (mysql_database.query("SELECT name FROM items"), job.names()) == ([("root",)], ["root"])


@inlineCallbacks
def test_a_job_needs_its_feeds(job):
    yield job.run()
    del job.settings["FEEDS"]
    with pytest.raises(ConfigurationError, match=r"was writing to .*items\.jl"):
        yield job.run()


@pytest.fixture
def alone(site, tmp_path):
    return Resumable(site, tmp_path, {})


@inlineCallbacks
def test_renewing_resumes_an_unfinished_job_and_repeats_a_finished_one(alone):
    def root(spider):
        spider.state["visits"] = spider.state.get("visits", 0) + 1
        return [spider.to("a")]

    alone.settings |= {"JOBDIR_RENEW": True, "ITEM_PIPELINES": {DedupPipeline: 1}, "ITEM_KEY": "name"}
    yield alone.run(root=root, a=lambda spider: [spider.crash()])
    for _ in range(2):
        crawler = yield alone.run(root=root)
        assert (alone.names(), crawler.ledger.scraped, crawler.spider.state) == (["a"], 1, {"visits": 1})
    assert alone.site.paths == ["/?root", "/?a", "/?a", "/?root", "/?a"]


@inlineCallbacks
def test_a_job_notices_that_its_rows_are_gone_or_elsewhere(alone, tmp_path):
    first, second = (f"sqlite:///{tmp_path / name}" for name in ("first.db", "second.db"))
    alone.settings |= {"ITEM_PIPELINES": {DatabasePipeline: 1}, "DATABASE_URL": first}
    yield alone.run()
    (tmp_path / "first.db").unlink()
    with pytest.raises(ConfigurationError, match="the table is gone, and with it the 1 rows"):
        yield alone.run()
    alone.settings["DATABASE_URL"] = second
    crawler = yield alone.run()
    (note,) = crawler.ledger.stores[f"{first} (items)"].notes
    assert note.startswith("Only earlier runs wrote here")


@inlineCallbacks
@pytest.mark.parametrize("forget", [lambda seen, key: seen.discard(key), lambda seen, key: seen.clear()])
def test_a_fingerprint_can_be_forgotten(job, forget):
    def b(spider):
        dupefilter = spider.crawler.engine.scheduler.df
        forget(dupefilter.fingerprints, dupefilter.request_fingerprint(spider.to("a")))
        return [spider.to("a"), spider.to("a")]

    yield job.run(
        root=lambda spider: [spider.to("a")], a=lambda spider: [] if "/?b" in job.site.paths else [spider.to("b")], b=b
    )
    assert job.site.paths == ["/?root", "/?a", "/?b", "/?a"]
