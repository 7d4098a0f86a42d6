"""Hosts in trouble, on a fake clock."""

import logging
from collections import Counter
from itertools import count, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.downloader.hosts.world import World, outage, pages
from tests.support import make_crawler
from twscrape import Request
from twscrape.downloader import Downloader
from twscrape.downloader.hosts import watch
from twscrape.downloader.middlewares.retry import RetryMiddleware
from twscrape.exceptions import ConfigurationError, IgnoreRequest
from twscrape.extensions.progress.bottleneck import held_back_by

KINDS = ["refused", "hung", 500, 503, 429, (429, {"Retry-After": "2"})]
PHASES = st.tuples(st.sampled_from(KINDS), st.floats(0.1, 30))


def number_of(request):
    return int(request.url.rpartition("/")[2])


def each_once(requests):
    return Counter(request.url for request in requests)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("concurrency", [1, 8])
def test_an_outage_of_30_seconds_loses_nothing(kind, concurrency):
    world = World(outage(kind, 1, 31), pages(150), CONCURRENT_REQUESTS_PER_DOMAIN=concurrency).run()
    assert (world.items, world.sum) == (each_once(pages(150)), (150, 0, 0))
    assert len(world.hits_between(1, 31)) < 30
    assert world.stat("count") == world.stat("resumed") == 1
    assert not world.clock.getDelayedCalls()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(PHASES, min_size=1, unique_by=lambda phase: str(phase[0])), st.integers(1, 16))
def test_an_outage_that_changes_its_kind_loses_nothing(phases, concurrency):
    def answer(request, now):
        end = 0.5
        for kind, seconds in [(200, 0), *phases]:
            if now < (end := end + seconds):
                return kind
        return 200

    world = World(answer, pages(120), CONCURRENT_REQUESTS_PER_DOMAIN=concurrency).run()
    assert world.items == each_once(pages(120))


@pytest.mark.parametrize("kind", ["refused", "hung", 503, (429, {"Retry-After": "2"})], ids=str)
def test_a_crawl_from_page_to_page_outlasts_it_too(kind):
    def parse(spider, response):
        yield {"url": response.url}
        if number_of(response) < 119:
            yield Request(f"http://a/{number_of(response) + 1}")

    assert World(outage(kind, 11, 41), pages(1), {"parse": parse}).run().items == each_once(pages(120))


def test_the_retries_spent_as_it_began_are_given_back():
    failures = Counter()

    def answer(request, now):
        if 1 <= now < 10:
            return 503
        failures[request.url] += now >= 10
        return 500 if request.url in unlucky and failures[request.url] <= 2 else 200

    unlucky = set()
    world = World(answer, pages(150), CONCURRENT_REQUESTS_PER_DOMAIN=2).run(9)
    unlucky.update(hit.url for hit in world.hits_between(1, 9)[:3])
    assert world.run().items == each_once(pages(150))


def test_probes_go_singly_at_growing_intervals_to_different_pages():
    probes = World(outage(503), pages(200)).run().hits_between(1.5, 60)
    gaps = [later.time - earlier.time for earlier, later in pairwise(probes)]
    assert gaps == pytest.approx([1.1, 2.1, 4.1, 8.1, 15.1, 15.1], abs=0.01)
    assert len({hit.url for hit in probes}) > 3


@pytest.mark.parametrize(
    ("kind", "setting", "seconds"), [("refused", None, 35), (503, None, 300), ("refused", 90, 90), (503, 4, 4)]
)
def test_past_the_deadline_the_rest_fail_at_once(kind, setting, seconds, caplog):
    world = World(outage(kind), pages(200), HOST_PAUSE_MAX=setting).run()
    assert world.now == pytest.approx(1 + seconds, abs=1.5)
    assert world.sum == (len(world.items), 200 - len(world.items), 0)
    assert world.stat("requests_failed") == 200 - len(world.items) > 100
    assert caplog.text.count("Its requests now fail at once") == 1


def test_a_host_that_was_given_up_is_tried_again_later():
    world = World(outage(503, 1, 20), [*pages(200), *pages(900, "b")], HOST_PAUSE_MAX=2, DOWNLOAD_DELAY=0.1).run(60)
    world.crawler.engine.crawl(Request("http://a/late"))
    assert "http://a/late" in world.run(62).items


@pytest.mark.parametrize("value", ["120", "Wed, 21 Oct 2015 07:30:00 GMT"])
def test_retry_after_is_obeyed_by_the_whole_host(value):
    headers = {"Retry-After": value, "Date": "Wed, 21 Oct 2015 07:28:00 GMT"}
    world = World(outage((429, headers), 0, 100), pages(100)).run(110)
    assert (len(world.hits), len(world.crawler.engine.scheduler)) == (8, 92)
    assert world.run().items == each_once(pages(100))
    assert world.now < 125


def test_a_retry_after_beyond_the_deadline_does_not_outlast_it():
    world = World(outage((503, {"Retry-After": "9" * 400})), pages(200), HOST_PAUSE_MAX=10).run()
    assert world.now < 25


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_tight_rate_limit_loses_nothing(concurrency):
    used = Counter()

    def answer(request, now):
        used[int(now)] += 1
        return 200 if used[int(now)] <= 3 else (429, {"Retry-After": "1"})

    assert World(answer, pages(100), CONCURRENT_REQUESTS_PER_DOMAIN=concurrency).run().items == each_once(pages(100))


@pytest.mark.parametrize("status", [500, 503])
def test_a_run_of_broken_pages_gets_its_usual_tries_and_no_pause(status):
    world = World(lambda request, now: status if 30 <= number_of(request) < 130 else 200, pages(150)).run()
    tries = Counter(hit.url for hit in world.hits)
    assert {tries[f"http://a/{number}"] for number in range(30, 130)} == {3}
    assert (world.sum, world.stat("count")) == ((50, 100, 0), 0)
    assert world.now < 10


@pytest.mark.parametrize("broken", [1, 20])
def test_pages_that_always_send_retry_after_come_to_an_end(broken):
    world = World(
        lambda request, now: (503, {"Retry-After": "1"}) if number_of(request) >= 30 else 200, pages(30 + broken)
    )
    assert world.run().sum == (30, broken, 0)
    assert world.now < 60


@pytest.mark.parametrize("kind", ["refused", 503])
def test_a_host_that_never_answered_is_not_waited_for(kind):
    world = World(outage(kind, 0), pages(40)).run()
    assert (len(world.hits), world.sum, world.stat("probes")) == (120, (0, 40, 0), 0)


def test_a_dead_port_says_nothing_about_another():
    world = World(lambda request, now: "refused" if ":81" in request.url else 200, [*pages(30), *pages(30, "a:81")])
    assert (world.run().sum, world.stat("probes")) == ((30, 30, 0), 0)


@pytest.mark.parametrize("is_old_style", [False, True])
def test_other_hosts_carry_on(is_old_style):
    requests = [each for pair in zip(pages(200), pages(200, "b"), strict=True) for each in pair]
    spider = {"start_requests": lambda spider: iter(requests)} if is_old_style else {}
    world = World(outage(503, 1, 31), requests, spider, CONCURRENT_REQUESTS=8).run(10)
    assert set(world.items) >= set(each_once(pages(200, "b")))
    assert world.run().items == each_once(requests)


def test_direct_downloads_wait_and_take_up_no_room():
    world = World(outage(503, 1, 31), pages(100)).run(5)
    engine, responses = world.crawler.engine, []
    for request in pages(40):
        engine.download(request).addCallback(responses.append)
    engine.download(Request("http://a/cancelled")).addErrback(lambda _: None).cancel()
    engine.crawl(Request("http://b/0"))
    assert "http://b/0" in world.run(30).items
    assert not responses
    world.run()
    assert [response.status for response in responses] == [200] * 40
    assert engine.downloader.host_watch.held == 0


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("moment", [6.15, 12, 20])
def test_a_stop_is_at_once_and_leaves_the_requests_waiting(kind, moment):
    world = World(outage(kind), pages(200)).run(moment)
    stopped = world.now
    world.crawler.engine.stop()
    assert world.run().sum == (len(world.items), 0, 200 - len(world.items))
    assert world.now - stopped < (5.1 if kind == "hung" and moment < 12 else 0.2)
    assert not world.clock.getDelayedCalls()


def test_no_middleware_is_blamed_for_the_wait(caplog):
    caplog.set_level("INFO")
    world = World(outage(503, 1, 100), pages(100)).run(5)
    world.crawler.engine.download(Request("http://a/file"))
    world.run()
    assert ("Still waiting for a " in caplog.text, "Still waiting after" in caplog.text) == (True, False)


def test_a_stop_fails_a_direct_download():
    world, failures = World(outage(503), pages(200)).run(5), []
    world.crawler.engine.download(Request("http://a/file")).addErrback(failures.append)
    world.crawler.engine.stop()
    assert world.run(6).is_over
    assert failures[0].check(IgnoreRequest)


def test_closespider_timeout_ends_a_pause():
    world = World(outage((429, {"Retry-After": "120"})), pages(200), CLOSESPIDER_TIMEOUT=10).run()
    assert (round(world.now), world.sum[1]) == (10, 0)


@pytest.mark.parametrize(
    ("options", "meta", "tries"),
    [
        ({"RETRY_ENABLED": False}, {}, 1),
        ({"RETRY_TIMES": 0}, {}, 1),
        ({}, {"dont_retry": True}, 1),
        ({"HOST_PAUSE_MAX": 0}, {}, 3),
    ],
)
def test_what_is_not_retried_is_not_waited_for(options, meta, tries):
    world = World(outage(503), pages(120, meta=meta), **options).run()
    assert len(world.hits) == len(world.items) + tries * (120 - len(world.items))
    assert world.stat("probes") == 0


def test_a_request_that_cannot_be_retried_is_no_probe():
    world = World(outage(503, 1, 31), pages(100)).run(2)
    world.crawler.engine.crawl(Request("http://a/once", priority=9, meta={"dont_retry": True}))
    assert "http://a/once" in world.run().items


def test_a_users_own_retry_middleware_keeps_its_retries():
    class OwnRetry:
        def process_response(self, request, response):
            tries = request.meta.get("retry_times", 0) + 1
            if response.status == 200 or tries > 2:
                return response
            return request.replace(dont_filter=True, meta={**request.meta, "retry_times": tries})

    middlewares = {RetryMiddleware: None, OwnRetry: 550}
    assert World(outage(503, 1, 31), pages(150), DOWNLOADER_MIDDLEWARES=middlewares).run().sum == (150, 0, 0)


@pytest.mark.parametrize(("proxies", "pauses"), [(1, 1), (3, 0)])
def test_only_a_fixed_proxy_is_waited_for(proxies, pauses):
    turns = count()

    class Rotating:
        def process_request(self, request):
            request.meta["proxy"] = f"http://proxy{next(turns) % proxies}"

    world = World(outage((429, {"Retry-After": "1"}), 1, 9), pages(150), DOWNLOADER_MIDDLEWARES={Rotating: 100})
    assert world.run().stat("count") == pauses


def test_the_wait_is_told_in_the_log_and_the_display(caplog):
    caplog.set_level(logging.INFO)
    world = World(outage(503, 1, 40), pages(200)).run(16.5)
    world.clock.advance(16.5 - world.now)
    assert held_back_by(world.crawler.engine, None, 0, 0) == "a (status 503), paused for 15 s of at most 300"
    world.run()
    assert [record.getMessage() for record in caplog.records if record.name.endswith(".hosts")] == [
        "Pausing a (status 503) until it answers again, for at most 300 s (HOST_PAUSE_MAX)",
        "Still waiting for a (status 503), paused for 30 s of at most 300",
        "Going on with a after 46 s",
    ]


def test_a_busy_host_is_remembered_among_many(monkeypatch):
    monkeypatch.setattr(watch, "MAX_HOSTS", 20)
    requests = [*pages(8), *(Request(f"http://h{number}/0") for number in range(60)), *pages(200)[8:]]
    assert World(outage(503, 1, 20), requests).run().items == each_once(requests)


def test_a_negative_deadline_is_refused():
    with pytest.raises(ConfigurationError, match="HOST_PAUSE_MAX"):
        Downloader(make_crawler(settings={"HOST_PAUSE_MAX": -1}))
