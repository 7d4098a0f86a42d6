"""Whatever is interleaved with whatever, the Scraper's books balance."""

import logging

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest_twisted import inlineCallbacks
from twisted.internet import reactor
from twisted.internet.defer import Deferred, DeferredLock
from twisted.internet.task import LoopingCall, deferLater
from twisted.python.failure import Failure

from tests.scraper.conftest import Bench
from tests.support import PlainSpider, crawl
from twscrape import Request, Response, signals
from twscrape.exceptions import DropItem

FATES = ["keep", "drop", "error", "slow keep", "slow drop", "slow error", "slow signal"]
outputs = st.lists(st.sampled_from([*FATES, "request", "none", "raise"]), max_size=6)
results = st.tuples(
    st.sampled_from(["response", "failure"]),
    st.sampled_from(["generator", "list", "deferred", "async generator"]),
    outputs,
    st.integers(0, 4000),
)
steps = st.lists(results | st.integers(1, 3) | st.sampled_from(["close", "again"]), max_size=12)


class Obedient:
    """Gives each item the fate that it names."""

    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        pipeline.clock, pipeline.closed_with = crawler.reactor, []
        crawler.signals.connect(pipeline.on_scraped, signals.item_scraped)
        return pipeline

    def process_item(self, item):
        is_slow = item["fate"].startswith("slow") and item["fate"] != "slow signal"
        return deferLater(self.clock, 2, self.decide, item) if is_slow else self.decide(item)

    def decide(self, item):
        if item["fate"].endswith(("drop", "error")):
            raise (DropItem if item["fate"].endswith("drop") else KeyError)("told to")
        return item

    def on_scraped(self, item):
        return deferLater(self.clock, 1) if item["fate"] == "slow signal" else None

    def close_spider(self, spider):
        self.closed_with.append(spider.crawler.ledger.in_flight)


def callback_for(style, names, clock, produced):
    def generate(_):
        for name in names:
            if name == "raise":
                raise ZeroDivisionError
            if style != "list" or "raise" not in names:
                produced.append(name)
            yield {"none": None, "request": Request("data:,")}.get(name, {"fate": name})

    async def generate_slowly(result):
        for output in generate(result):
            await deferLater(clock, 1)
            yield output

    return {
        "generator": generate,
        "list": lambda result: list(generate(result)),
        "deferred": lambda result: deferLater(clock, 1, generate, result),
        "async generator": generate_slowly,
    }[style]


@pytest.fixture
def quiet():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@settings(max_examples=150)
@given(steps, st.sampled_from([1, 2, 100]))
def test_books_balance(quiet, steps, concurrent_items):
    bench = Bench([Obedient], CONCURRENT_ITEMS=concurrent_items, EXTENSIONS_BASE={})
    ledger, produced, fired, closes, last = bench.ledger, [], [], [], None
    for step in [*steps, "close", *[1] * 40]:
        if isinstance(step, tuple):
            kind, style, names, size = step
            callback = callback_for(style, names, bench.clock, produced)
            request = Request("data:,", callback, errback=callback)
            last = (Response("data:,", body=b"x" * size) if kind == "response" else Failure(OSError()), request)
        if isinstance(step, int):
            bench.clock.advance(step)
        elif step == "close":
            closes = closes or [bench.scraper.close_spider()]
        elif last and not closes:
            fired.append([])
            bench.scraper.enqueue_scrape(*last).addBoth(fired[-1].append)
        assert ledger.received == ledger.scraped + ledger.dropped + ledger.errored + ledger.in_flight
        assert ledger.in_flight <= bench.slot.itemproc_size <= concurrent_items * len(fired)
    assert fired == [[None]] * len(fired)
    assert (bench.slot.active_size, bench.slot.itemproc_size, bench.slot.is_idle()) == (0, 0, True)
    assert bench.scraper.itemproc.middlewares[0].closed_with == [0]
    assert len(bench.requests) == produced.count("request")
    assert (ledger.scraped, ledger.dropped, ledger.errored) == tuple(
        sum(name.endswith(endings) for name in produced) for endings in (("keep", "signal"), "drop", "error")
    )


@pytest.fixture
def turns():
    """Grows by one on every turn of the reactor."""
    seen = []
    loop = LoopingCall(seen.append, None)
    loop.start(0)
    yield seen
    loop.stop()


MANY = 100_000


@inlineCallbacks
def test_ready_results_in_a_row_share_the_reactor(bench, turns):
    bench, turn_of_each = bench(reactor=reactor), []
    for _ in range(MANY):
        yield bench.scrape(lambda response: turn_of_each.append(len(turns)))
    assert len(turn_of_each) == MANY
    assert len(set(turn_of_each)) > 5


@inlineCallbacks
def test_ready_outputs_in_a_row_share_the_reactor(bench, turns):
    bench = bench(reactor=reactor)
    yield bench.scrape(lambda response: ({"turn": len(turns)} for _ in range(MANY)))
    assert len(bench.items) == MANY
    assert len({item["turn"] for item in bench.items}) > 2


@inlineCallbacks
def test_downloads_that_are_ready_at_once_do_not_nest(turns):
    class Instant:
        def process_request(self, request):
            return Response(request.url)

    class Spider(PlainSpider):
        start_urls = ["data:,"]
        count = 0

        def parse(self, response):
            self.count += 1
            yield Request("data:,", dont_filter=True) if self.count < 5000 else {"turns": len(turns)}

    _, items = yield crawl(Spider, {"DOWNLOADER_MIDDLEWARES": {Instant: 1}})
    assert items[0]["turns"] > 2


def test_items_that_release_one_another_do_not_nest(bench):
    lock = DeferredLock()

    class Locking:
        def process_item(self, item):
            return lock.acquire().addCallback(lambda _: deferLater(bench.clock, 0, lambda: lock.release() or item))

    bench = bench([Locking], CONCURRENT_ITEMS=1)
    finished = [bench.scrape(lambda response: [{}, {}]) for _ in range(1000)]
    bench.clock.advance(0)
    assert (len(bench.items), all(each.called for each in finished)) == (2000, True)


@pytest.mark.parametrize(("outcome", "counts"), [({"same": 1}, (3, 0)), (Failure(OSError()), (0, 3))])
def test_one_deferred_returned_for_many_items_ends_them_all_alike(bench, outcome, counts):
    batch = Deferred()

    class Batching:
        def process_item(self, item):
            return batch

    bench = bench([Batching])
    bench.scrape(lambda response: [{}, {}, {}])
    assert bench.scraper.itemproc.waiting == {"Batching": 3}
    batch.callback(outcome)
    assert (bench.ledger.scraped, bench.ledger.errored) == counts
    assert None not in bench.items


def test_two_closes_at_once_both_fire(bench):
    bench, slow = bench(), Deferred()
    bench.scrape(lambda response: slow)
    closes = [bench.scraper.close_spider(), bench.scraper.close_spider()]
    slow.callback(None)
    assert [close.called for close in closes] == [True, True]


def test_a_hook_that_is_set_to_none_is_left_out(bench):
    bench = bench([type("Quiet", (), {"process_item": None, "open_spider": None})])
    bench.scrape(lambda response: {"kept": True})
    assert bench.items == [{"kept": True}]


def test_a_yielded_deferred_that_fails_is_an_item_in_error(bench):
    bench, yielded = bench(), Deferred()
    bench.scrape(lambda response: [yielded])
    yielded.errback(OSError())
    assert (bench.ledger.errored, bench.ledger.in_flight, bench.ledger.spider_errors) == (1, 0, 0)
