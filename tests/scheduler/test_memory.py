"""What a waiting request costs, and that the savings cannot be seen from outside."""

import copy
import pickle
import tracemalloc

import pytest

from twscrape import Request, Response
from twscrape.http.fingerprint import fingerprint
from twscrape.http.request import peek_meta, update_meta
from twscrape.http.stored import common_fields
from twscrape.scheduler import RFPDupeFilter
from twscrape.scheduler.queues import HostQueues, LifoMemoryQueue
from twscrape.spiders.middlewares.depth import DepthMiddleware
from twscrape.spiders.middlewares.referer import RefererMiddleware
from twscrape.spiders.middlewares.start import StartSpiderMiddleware


class Stats:
    def max_value(self, key, value):
        pass


class OwnRequest(Request):
    pass


def opened_filter():
    dupefilter = RFPDupeFilter()
    dupefilter.open()
    return dupefilter


@pytest.mark.parametrize("is_start", [False, True])
def test_a_waiting_request_takes_under_450_bytes(is_start):
    page = None if is_start else Response("http://shop.test/", request=Request("http://shop.test/"))
    middlewares = [DepthMiddleware(0, Stats(), prio=0), RefererMiddleware(), StartSpiderMiddleware(None)]
    dupefilter, queues, count = opened_filter(), HostQueues(LifoMemoryQueue, None), 19_000
    tracemalloc.start()
    for number in range(count):
        request = Request(f"http://shop.test/page/{number}")
        for middleware in middlewares:
            middleware.get_processed_request(request, page)
        assert not dupefilter.request_seen(request)
        queues.push(request)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size / count < 450
    assert queues.pop().meta == ({"is_start_request": True} if is_start else {"depth": 1})


@pytest.mark.parametrize("cls", [Request, OwnRequest])
@pytest.mark.parametrize("given", [{}, {"depth": 9, "a": 1}])
@pytest.mark.parametrize(
    "meta_of",
    [
        peek_meta,
        lambda request: request.meta,
        lambda request: request._meta,
        lambda request: vars(request)["_meta"],
        lambda request: request.replace().meta,
        lambda request: request.to_dict()["meta"],
        lambda request: copy.copy(request).meta,
        lambda request: pickle.loads(pickle.dumps(request)).meta,
        lambda request: common_fields(request)[1],
    ],
)
def test_meta_without_a_dict_goes_wherever_the_request_does(cls, given, meta_of):
    request = cls("http://a.test/", meta=given)
    update_meta(request, {"depth": 1})
    assert meta_of(request) == given | {"depth": 1}


def test_requests_with_one_seed_do_not_share_their_meta():
    seed, first, second = {"depth": 1}, Request("http://a.test/"), Request("http://a.test/")
    update_meta(first, seed)
    update_meta(second, seed)
    first.meta["depth"] = 5
    update_meta(second, {"b": 2})
    assert (seed, first.meta, second.meta) == ({"depth": 1}, {"depth": 5}, {"depth": 1, "b": 2})


def test_meta_that_is_assigned_replaces_the_seed():
    request = Request("http://a.test/")
    update_meta(request, {"depth": 1})
    request._meta = None
    assert request.meta == {}


def test_the_filters_fingerprints_are_a_set_of_text_that_can_be_changed():
    dupefilter, first, second = opened_filter(), Request("http://a.test/1"), Request("http://a.test/2")
    assert [dupefilter.request_seen(each) for each in (first, first.copy())] == [False, True]
    assert dupefilter.fingerprints == {fingerprint(first).hex()}
    assert dupefilter.request_seen(first)
    dupefilter.fingerprints.remove(fingerprint(first).hex())
    dupefilter.fingerprints.add(fingerprint(second).hex())
    assert [dupefilter.request_seen(each) for each in (first, second)] == [False, True]


def test_fingerprints_that_are_assigned_replace_the_filters_own():
    dupefilter, request = opened_filter(), Request("http://a.test/")
    dupefilter.request_seen(request)
    dupefilter.fingerprints = set()
    assert not dupefilter.request_seen(request)


def test_a_patched_request_fingerprint_is_used(monkeypatch):
    monkeypatch.setattr(RFPDupeFilter, "request_fingerprint", lambda self, request: "same")
    dupefilter = opened_filter()
    assert [dupefilter.request_seen(Request(f"http://a.test/{name}")) for name in "ab"] == [False, True]
