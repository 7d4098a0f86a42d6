import os

from hypothesis import given
from hypothesis import strategies as st
from twisted.python.failure import Failure

from twscrape import Request, Response, _speedups
from twscrape.scraper import MutableAsyncChain, Slot

HEAP_TYPE = 1 << 9


def response(size):
    return Response("http://site.example/", body=b"x" * size)


def test_the_form_asked_for_is_the_one_that_runs():
    assert os.environ.get("TWSCRAPE_SPEEDUPS", "auto") in ("auto", _speedups.FORM)
    for cls in (Slot, MutableAsyncChain):
        assert (not cls.__flags__ & HEAP_TYPE) == (_speedups.FORM == "compiled")


def test_back_out_begins_strictly_above_the_limit():
    slot = Slot(3e3)
    slot.add_response_request(response(1976), Request("data:,"))
    slot.add_response_request(Failure(ValueError()), Request("data:,"))
    assert (slot.active_size, slot.needs_backout()) == (3000, False)
    slot.add_response_request(response(0), Request("data:,"))
    assert (slot.active_size, slot.needs_backout()) == (4024, True)


def test_a_body_replaced_while_booked_takes_off_what_it_added():
    slot, page, request = Slot(), response(5000), Request("data:,")
    slot.add_response_request(page, request)
    slot.next_response_request_deferred()
    page._set_body(b"")
    slot.finish_response(page, request)
    assert (slot.active_size, slot.is_idle()) == (0, True)


@given(st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 2))), st.randoms())
def test_size_is_the_sum_of_what_is_still_booked(bookings, random):
    slot, requests = Slot(), [Request("data:,") for _ in range(3)]
    booked = [(response(size), requests[which]) for size, which in bookings]
    for page, request in booked:
        slot.add_response_request(page, request)
        assert slot.next_response_request_deferred()[:2] == (page, request)
    random.shuffle(booked)
    while booked:
        slot.finish_response(*booked.pop())
        assert slot.active_size == sum(max(1024, len(page.body)) for page, _ in booked)
        assert slot.active == {request for _, request in booked}
    assert slot.is_idle()
