"""Slots, on a fake clock, with a handler whose downloads end when the test says so."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.task import Clock

from tests.support import PlainSpider, make_crawler
from twscrape import signals
from twscrape.downloader import Downloader
from twscrape.downloader.resolver import dnscache
from twscrape.exceptions import ConfigurationError, DownloadCancelledError
from twscrape.http import Request, Response
from twscrape.http.request import origin_of


class Bench:
    """Stands in for the engine, the handler and one middleware."""

    lazy = False

    def __init__(self, spider=None, **settings):
        self.clock, self.pending, self.held, self.started, self.outcomes, self.wakes = Clock(), [], [], [], [], 0
        self.at_once = False
        component = type("Component", (), {"from_crawler": lambda crawler: self})
        defaults = {
            "DOWNLOAD_HANDLERS_BASE": {"http": component},
            "DOWNLOADER_MIDDLEWARES_BASE": {component: 1},
            "RANDOMIZE_DOWNLOAD_DELAY": False,
        }
        self.crawler = make_crawler(type("Spider", (PlainSpider,), spider or {}), {**defaults, **settings}, self.clock)
        self.crawler.engine = self
        self.downloader = Downloader(self.crawler)

    def wake(self):
        self.wakes += 1

    def process_request(self, request):
        if request.meta.get("hold"):
            self.held.append(Deferred())
            return self.held[-1]
        return None

    def download_request(self, request):
        self.started.append((origin_of(request).host, self.clock.seconds()))
        if self.at_once:
            return Response(request.url)
        self.pending.append(Deferred())
        return self.pending[-1]

    def fetch(self, host="a", times=1, **meta):
        for _ in range(times):
            fetched = self.downloader.fetch(Request(f"http://{host}/", meta=meta)).addBoth(self.outcomes.append)
        return fetched

    def finish(self):
        self.pending.pop(0).callback(Response("http://a/"))

    @property
    def hosts(self):
        return [host for host, _ in self.started]


def test_a_full_host_does_not_hold_up_another():
    bench = Bench(CONCURRENT_REQUESTS_PER_DOMAIN=2)
    bench.fetch("a", 3)
    bench.fetch("A:81")
    bench.fetch("b")
    assert bench.hosts == ["a", "a", "b"]
    assert [bench.downloader.has_room(key) for key in "abc"] == [False, True, True]
    assert len(bench.downloader.slots["a"].active) == 4
    bench.finish()
    assert bench.hosts == ["a", "a", "b", "a"]


@pytest.mark.parametrize(("total", "backs_out"), [(3, True), (4, False), (0, False)])
def test_backs_out_at_the_total(total, backs_out):
    bench = Bench(CONCURRENT_REQUESTS=total)
    bench.fetch(times=3)
    assert bench.downloader.needs_backout() is backs_out


def test_the_delay_lies_between_starts_and_its_end_wakes_the_engine():
    bench = Bench(DOWNLOAD_DELAY=2)
    bench.fetch()
    assert bench.downloader.has_room("a") and not bench.downloader.delayed_slots()
    bench.fetch(times=2)
    bench.fetch("b")
    assert not bench.downloader.has_room("a") and bench.downloader.delayed_slots() == {"a": 2}
    bench.clock.pump([1] * 9)
    bench.fetch()
    assert bench.started == [("a", 0), ("b", 0), ("a", 2), ("a", 4), ("a", 9)]
    assert bench.wakes == 2 and not bench.downloader.delayed_slots()


def test_a_full_slot_counts_as_delayed_until_its_delay_is_over():
    bench = Bench(DOWNLOAD_DELAY=2, CONCURRENT_REQUESTS_PER_DOMAIN=1)
    bench.fetch()
    assert bench.downloader.delayed_slots() == {"a": 2}
    bench.clock.advance(2)
    assert bench.downloader.delayed_slots() == {}


def test_a_delay_that_is_raised_holds_back_the_request_already_waiting():
    bench = Bench(DOWNLOAD_DELAY=2)
    bench.fetch(times=2)
    bench.downloader.slots["a"].delay = 5
    bench.clock.pump([1] * 9)
    assert bench.started == [("a", 0), ("a", 5)]


def test_a_slot_name_that_is_no_key_fails_its_request_alone():
    bench = Bench()
    bench.fetch(download_slot=[])
    assert (bench.outcomes[0].type, bench.downloader.active) == (TypeError, [])


def test_a_random_delay_spans_half_to_one_and_a_half():
    bench = Bench(DOWNLOAD_DELAY=2, RANDOMIZE_DOWNLOAD_DELAY=True)
    bench.at_once = True
    bench.fetch(times=300)
    while calls := bench.clock.getDelayedCalls():
        bench.clock.advance(calls[0].getTime() - bench.clock.seconds())
    gaps = [later - earlier for (_, earlier), (_, later) in pairwise(bench.started)]
    assert 1 <= min(gaps) < 1.3 and 2.7 < max(gaps) <= 3


def test_slot_settings_beat_the_spider_which_beats_the_general_settings():
    general = {"DOWNLOAD_DELAY": 1, "CONCURRENT_REQUESTS_PER_DOMAIN": 5}
    assert Bench(**general).downloader.slot_limits("a") == (5, 1)
    slots = '{"b": {"concurrency": 3}, "c": {"delay": 0}}'
    downloader = Bench(
        {"download_delay": "7", "max_concurrent_requests": 2}, DOWNLOAD_SLOTS=slots, **general
    ).downloader
    assert [downloader.slot_limits(key) for key in "abc"] == [(2, 7), (3, 7), (2, 0)]
    assert not downloader.slots


def test_a_request_may_name_its_slot_and_limits_may_change_meanwhile():
    bench = Bench(CONCURRENT_REQUESTS_PER_DOMAIN=1)
    for host in "abc":
        bench.fetch(host, download_slot="shared")
    assert (bench.hosts, list(bench.downloader.slots)) == (["a"], ["shared"])
    bench.downloader.slots["shared"].concurrency = 2
    bench.finish()
    assert (bench.hosts, bench.downloader.slot_limits("shared")) == (["a", "b", "c"], (2, 0))
    assert bench.downloader._get_slot_key(Request("http://a:1/"), None) == "a"


@pytest.mark.parametrize(
    "wrong",
    [
        {"CONCURRENT_REQUESTS_PER_DOMAIN": 0},
        {"DOWNLOAD_SLOTS": {"a": {"concurrency": 0}}},
        {"DOWNLOAD_SLOTS": {"a": 2}},
    ],
)
def test_a_slot_that_could_never_work_is_refused(wrong):
    with pytest.raises(ConfigurationError, match=next(iter(wrong))):
        Bench(**wrong)


def test_names_of_one_address_share_a_slot(monkeypatch):
    for host, address in {"a": "127.0.0.1", "b": "127.0.0.1", "c": "127.0.0.2"}.items():
        monkeypatch.setitem(dnscache, host, address)
    bench = Bench(CONCURRENT_REQUESTS_PER_IP=1)
    for host in "abc":
        bench.fetch(host)
    assert (bench.hosts, list(bench.downloader.slots)) == (["a", "c"], ["127.0.0.1", "127.0.0.2"])
    assert not bench.downloader.has_room("b")


def test_requests_held_by_a_middleware_count_against_their_slot():
    bench = Bench(CONCURRENT_REQUESTS_PER_DOMAIN=2)
    bench.fetch()
    bench.fetch(hold=True)
    assert not bench.downloader.has_room("a")
    bench.finish()
    assert bench.downloader.has_room("a")
    bench.fetch(hold=True, times=7)
    assert not bench.downloader.has_room("a")
    bench.clock.advance(2)
    assert bench.downloader.has_room("a")


def test_a_host_that_waits_for_a_slow_download_elsewhere_takes_no_more_than_its_share():
    bench = Bench()
    bench.fetch("a", hold=True, times=8)
    bench.fetch("where-its-robots-txt-moved")
    bench.clock.advance(60)
    assert not bench.downloader.has_room("a")
    bench.finish()
    assert bench.downloader.has_room("a")


def test_a_middleware_that_does_the_downloads_is_not_limited_by_the_slot():
    bench = Bench()
    bench.fetch(hold=True, times=12)
    assert not bench.downloader.has_room("a")
    bench.held.pop().callback(Response("http://a/"))
    assert bench.downloader.has_room("a") and bench.wakes


def test_only_idle_slots_are_forgotten():
    bench = Bench(DOWNLOAD_SLOTS={"slow": {"delay": 600}})
    for host in ("idle", "slow", "busy"):
        bench.fetch(host)
    bench.finish()
    bench.finish()
    bench.clock.advance(61)
    bench.fetch("new")
    assert list(bench.downloader.slots) == ["slow", "busy", "new"]


def test_a_long_queue_of_ready_answers_does_not_recurse():
    bench = Bench(CONCURRENT_REQUESTS_PER_DOMAIN=1)
    bench.fetch(times=3000)
    bench.at_once = True
    bench.finish()
    assert [type(outcome) for outcome in bench.outcomes] == [Response] * 3000


def test_waiting_requests_can_be_cancelled_and_are_failed_at_close():
    bench = Bench(DOWNLOAD_DELAY=5)
    bench.fetch()
    bench.fetch().cancel()
    assert not bench.clock.getDelayedCalls()
    bench.fetch()
    bench.downloader.close()
    assert [outcome.type for outcome in bench.outcomes] == [CancelledError, DownloadCancelledError]
    assert not bench.clock.getDelayedCalls()


STEPS = ["a", "b", "twice", "hold", "release", "finish", "fail", "cancel", "tick"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(STEPS), max_size=40), st.sampled_from([0, 1.5]))
def test_limits_hold_and_every_fetch_ends_once(steps, delay):
    bench, fetches, visits = Bench(CONCURRENT_REQUESTS_PER_DOMAIN=2, DOWNLOAD_DELAY=delay), [], []
    bench.crawler.signals.connect(lambda: visits.append(1), signals.request_reached_downloader)
    bench.crawler.signals.connect(lambda: visits.append(-1), signals.request_left_downloader)
    same = Request("http://a/")
    actions = {
        "a": lambda: fetches.append(bench.fetch("a")),
        "b": lambda: fetches.append(bench.fetch("b")),
        "twice": lambda: fetches.append(bench.downloader.fetch(same).addBoth(bench.outcomes.append)),
        "hold": lambda: fetches.append(bench.fetch(hold=True)),
        "release": lambda: bench.held and bench.held.pop(0).callback(None),
        "finish": lambda: bench.pending and bench.finish(),
        "fail": lambda: bench.pending and bench.pending.pop().errback(OSError()),
        "cancel": lambda: fetches and fetches[-1].cancel(),
        "tick": lambda: bench.clock.advance(1),
    }
    for step in steps + ["release", "finish", "tick", "tick"] * len(steps):
        actions[step]()
        assert all(len(slot.transferring) <= 2 for slot in bench.downloader.slots.values())
        assert len(bench.downloader.active) == len(fetches) - len(bench.outcomes)
    starts = [time for host, time in bench.started if host == "a"]
    assert all(later - earlier >= delay for earlier, later in pairwise(starts))
    assert len(bench.outcomes) == len(fetches) and sum(visits) == 0
    assert not any(slot.active or slot.approaching for slot in bench.downloader.slots.values())
