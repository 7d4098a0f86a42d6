"""What a page that runs again leaves out."""

import time
import uuid
from dataclasses import dataclass
from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st

from twscrape.base import page as page_module
from twscrape.base.page import GIVEN_BEFORE, Page


def attempt(items, lost=(), before=None, key=()):
    """The items that arrive, and the page."""
    page, arrived = Page(200, before and {"given": before.given()}, key), []
    for number, item in enumerate(items):
        if (place := page.admit(item)) == GIVEN_BEFORE:
            continue
        if number in lost:
            page.lose_item(place, "Store", OSError())
        else:
            arrived.append(number)
    return arrived, page


@given(st.lists(st.integers(0, 3), max_size=12), st.lists(st.tuples(st.integers(0, 12), st.sets(st.integers(0, 12)))))
def test_every_item_arrives_once_however_the_attempts_fail(values, failures):
    items, arrived, page = [{"n": value} for value in values], [], None
    for length, lost in [*failures, (len(items), ())]:
        now, page = attempt(items[:length], lost, page)
        arrived += now
    assert sorted(arrived) == list(range(len(items)))


def test_a_page_with_more_items_than_are_kept_as_copies(monkeypatch):
    monkeypatch.setattr(page_module, "_MAX_COPIES", 3)
    items = [{"n": number} for number in range(10)]
    assert attempt(items, before=attempt(items[:8], lost=[1, 7])[1])[0] == [1, 7, 8, 9]


@dataclass
class Book:
    title: str
    extra: object


def test_times_random_ids_and_later_changes_do_not_make_an_item_new():
    def books():
        return [Book("a", extra) for extra in (datetime.now(), time.time(), uuid.uuid4(), object(), {"x", "y"})]

    first = books()
    _, page = attempt(first)
    for book in first:
        book.title = "changed by a pipeline"
    assert attempt([Book("new", 1), *books()], before=page)[0] == [0]


def test_an_item_with_a_key_is_known_by_that_alone():
    _, page = attempt([{"sku": 1, "price": 5}, {"price": 5}], key=["sku"])
    assert attempt([{"sku": 1, "price": 6}, {"sku": 2, "price": 5}, {"price": 6}], before=page, key=["sku"])[0] == [
        1,
        2,
    ]
