"""What every frontier does alike: memory, SQLite and Redis."""

import threading
from collections import Counter
from decimal import Decimal
from functools import partial

import pytest
from pytest_twisted import inlineCallbacks

from tests.support import PlainSpider, crawl
from twscrape import Request, signals
from twscrape.exceptions import DontCloseSpider
from twscrape.http import FormRequest
from twscrape.pipelines import DedupPipeline
from twscrape.scheduler import BaseDupeFilter, RFPDupeFilter, Scheduler

ONE_AT_A_TIME = {"CONCURRENT_REQUESTS": 1}


@pytest.fixture(params=["memory", "sqlite", "redis"])
def frontier(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_server").new_crawl()
    return {"JOBDIR": str(tmp_path / "job")} if request.param == "sqlite" else {}


@pytest.fixture
def fan_out(frontier, site):
    """Crawls one page that yields what ``children(spider)`` gives. Fires with the crawler and the items."""
    site.pages["/"] = ""

    def run(children, **settings):
        settings = {"DOWNLOAD_DELAY": 0, **frontier, **settings}
        if ONE_AT_A_TIME.items() <= settings.items():
            children = partial(queued_together, children)
        return crawl(FanOut, settings, start_urls=[site.url("/?root")], children=children, site=site)

    return run


def queued_together(children, spider):
    """On a busy machine a callback's time slice can end halfway, and its first children would leave before the rest."""
    spider.crawler.engine.pause()
    yield from children(spider)
    spider.crawler.engine.unpause()


class FanOut(PlainSpider):
    def parse(self, response):
        return self.children(self)

    def leaf(self, response, **arguments):
        return {"name": response.url.partition("?")[2], **arguments}

    def to(self, name, host=None, **options):
        request = Request(self.site.url(f"/?{name}"), self.leaf, **options)
        if host:
            request.meta["download_slot"] = host
        return request


def names(items):
    return [item["name"] for item in items]


@inlineCallbacks
def test_higher_priority_leaves_first_and_then_the_newest(fan_out):
    priorities = {"a": 0, "b": 5, "c": -3, "d": 5, "e": 0, "f": 10**30}
    _, items = yield fan_out(lambda s: [s.to(n, priority=p) for n, p in priorities.items()], **ONE_AT_A_TIME)
    assert names(items) == list("fdbeac")


@inlineCallbacks
def test_a_fifo_queue_gives_the_oldest(fan_out):
    fifo = "twscrape.scheduler.queues.FifoMemoryQueue"
    _, items = yield fan_out(lambda s: map(s.to, "abcd"), SCHEDULER_MEMORY_QUEUE=fifo, **ONE_AT_A_TIME)
    assert names(items) == list("abcd")


@inlineCallbacks
def test_start_requests_leave_in_order_and_after_the_rest(fan_out):
    def children(spider):
        return [spider.to(name, meta={"is_start_request": name.isupper()}) for name in "AbCdE"]

    _, items = yield fan_out(children, **ONE_AT_A_TIME)
    assert names(items) == list("dbACE")


@inlineCallbacks
def test_hosts_take_turns_at_equal_priority(fan_out):
    def children(spider):
        return [spider.to(f"{host}{n}", host) for host in "ab" for n in range(3)] + [spider.to("c0", "c", priority=1)]

    _, items = yield fan_out(children, **ONE_AT_A_TIME)
    assert "".join(name[0] for name in names(items)) in ("cababab", "cbababa")


@inlineCallbacks
def test_a_slow_host_holds_up_nobody(fan_out, site):
    others_done, released = threading.Event(), []
    site.pages |= {f"/?slow{n}": lambda _: released.append(others_done.wait(30)) or "" for n in range(20)}
    site.pages["/?fast0"] = lambda _: others_done.set() or ""

    def children(spider):
        slow = [spider.to(f"slow{n}", "slow", priority=9) for n in range(20)]
        return slow + [spider.to(f"fast{n}", "fast") for n in range(20)]

    _, items = yield fan_out(children, CONCURRENT_REQUESTS=4, CONCURRENT_REQUESTS_PER_DOMAIN=2)
    assert (len(items), released) == (40, [True] * 20)


@inlineCallbacks
def test_duplicates_are_filtered_unless_asked_for(fan_out):
    def children(spider):
        yield from map(spider.to, ["x=1&y=2", "y=2&x=1", "x=1&y=2#part", "x=2"])
        yield from (spider.to("x=2", dont_filter=True) for _ in range(3))
        yield FormRequest(spider.site.url("/?x=2"), spider.leaf, formdata={"a": "b"})

    crawler, items = yield fan_out(children)
    assert Counter(names(items)) == {"x=1&y=2": 1, "x=2": 5}
    counts = [
        crawler.stats.get_value(key) for key in ("dupefilter/filtered", "scheduler/enqueued", "scheduler/dequeued")
    ]
    assert counts == [2, 7, 7]


class ByFirstLetter(RFPDupeFilter):
    def request_fingerprint(self, request):
        return request.url.partition("?")[2][0]


class ByLength(RFPDupeFilter):
    def __init__(self, path=None):
        self.fingerprints = {3}

    def request_seen(self, request):
        length = len(request.url.partition("?")[2])
        return length in self.fingerprints or self.fingerprints.add(length)


@pytest.mark.parametrize(
    ("dupefilter", "expected"),
    [(ByFirstLetter, ["a", "b", "ccc"]), (ByLength, ["a", "ab"]), (BaseDupeFilter, ["a", "a", "ab", "b", "ccc"])],
)
@inlineCallbacks
def test_a_users_own_filter_decides(fan_out, dupefilter, expected):
    _, items = yield fan_out(lambda s: map(s.to, ["a", "ab", "b", "a", "ccc"]), DUPEFILTER_CLASS=dupefilter)
    assert sorted(names(items)) == expected


class Choosy(Scheduler):
    def open(self, spider):
        super().open(spider)

    def next_request(self):
        while (request := super().next_request()) and "skip" in request.url:
            pass
        return request and request.replace(url=request.url.replace("old", "new"))


@inlineCallbacks
def test_a_subclass_may_replace_and_drop_requests(fan_out, frontier):
    crawler, items = yield fan_out(lambda s: map(s.to, ["skip1", "old", "skip2", "kept"]), SCHEDULER=Choosy)
    assert (sorted(names(items)), crawler.result.reason) == (["kept", "new"], "finished")
    if frontier:
        _, items = yield fan_out(None)
        assert items == []


@inlineCallbacks
def test_a_request_arrives_as_its_callback_left_it(fan_out):
    def children(spider):
        request = spider.to("a", cb_kwargs={"price": Decimal("1.10"), "pair": (1, {2: b"x"})})
        yield request
        request.cb_kwargs["late"] = True

    _, items = yield fan_out(children)
    assert items == [{"name": "a", "price": Decimal("1.10"), "pair": (1, {2: b"x"}), "late": True}]


@pytest.mark.parametrize("seconds_a_turn", [1e-5, 60], ids=["apart", "together"])
@inlineCallbacks
def test_requests_that_cannot_be_stored_still_run(fan_out, site, seconds_a_turn, monkeypatch):
    monkeypatch.setattr("twscrape.base.timeslice.SECONDS", seconds_a_turn)

    def children(spider):
        request = Request(site.url("/?a"), lambda _: [{"name": "a"}, spider.to("b")], dont_filter=True)
        return [request, request, spider.to("c", meta={"lock": threading.Lock()}), spider.to("c")]

    _, items = yield fan_out(children)
    assert sorted(names(items)) == list("aabc")


@inlineCallbacks
def test_redirects_and_retries_end_in_one_callback(fan_out, site):
    answers = iter([(503, {}, ""), (302, {"Location": "/?end"}, "")])
    site.pages |= {"/?flaky": lambda _: next(answers), "/?again": (302, {"Location": "/?seen"}, "")}
    _, items = yield fan_out(lambda s: map(s.to, ["flaky", "again", "seen"]), RETRY_BACKOFF=0.01)
    assert sorted(names(items)) == ["end", "seen"]


@inlineCallbacks
def test_item_keys_and_the_ledger(fan_out):
    def children(spider):
        return [spider.to(n, cb_kwargs={"key": n % 4}) for n in range(10)]

    crawler, items = yield fan_out(children, ITEM_PIPELINES={DedupPipeline: 1}, ITEM_KEY="key")
    ledger = crawler.ledger
    assert sorted(item["key"] for item in items) == [0, 1, 2, 3]
    assert (ledger.received, ledger.scraped, ledger.drops) == (10, 4, {("DedupPipeline", "duplicate"): 6})


@inlineCallbacks
def test_an_idle_handler_may_add_requests(fan_out):
    def children(spider):
        rounds = [spider.to("poll", dont_filter=True) for _ in range(3)]

        def on_idle():
            if rounds:
                spider.crawler.engine.crawl(rounds.pop())
                raise DontCloseSpider

        spider.crawler.signals.connect(on_idle, signals.spider_idle)

    _, items = yield fan_out(children)
    assert names(items) == ["poll"] * 3
