import copy
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twscrape import CrawlResult
from twscrape.base.account import StoreLedger
from twscrape.base.ledger import Ledger
from twscrape.base.text import hide_password
from twscrape.exceptions import DropItem
from twscrape.job.accounts import Books, ledger_of
from twscrape.job.work import Work


def test_drops_are_grouped_by_reason_not_by_the_item_they_quote():
    ledger = Ledger()
    for number in range(3):
        ledger.count_drop("Prices", DropItem(f"Missing price in { {'n': number} }"))
        ledger.count_drop("Dedup", DropItem(f"Duplicate item found: {number}"))
    ledger.count_drop("Prices", DropItem("whatever", reason="too dear"))
    assert ledger.as_dict()["drops"] == {
        "Prices": {"Missing price in": 3, "too dear": 1},
        "Dedup": {"Duplicate item found": 3},
    }


def test_reasons_are_bounded_and_none_is_lost():
    ledger = Ledger()
    for number in range(1000):
        ledger.count_drop("P", DropItem(f"reason {number}"))
    assert (len(ledger.drops), ledger.drops.total()) == (201, 1000)


@pytest.mark.parametrize(
    ("change", "statuses"),
    [
        (lambda ledger: None, (0, 0)),
        (lambda ledger: ledger.restate(Ledger()), (0, 1)),
        (lambda ledger: ledger.count_spider_error(), (0, 1)),
        (lambda ledger: ledger.count_error("P", KeyError(), ledger.receive()), (0, 1)),
        (lambda ledger: ledger.fail("close hook"), (1, 1)),
        (lambda ledger: ledger.store("db").offer(), (1, 1)),
        (lambda ledger: ledger.count_scraped(), (1, 1)),
    ],
)
def test_exit_status(change, statuses):
    result = CrawlResult("finished", {}, Ledger())
    result.ledger.count_scraped(result.ledger.receive())
    change(result.ledger)
    assert (result.exit_status(), result.exit_status(strict=True)) == statuses


@pytest.mark.parametrize("term", StoreLedger.SUM)
def test_a_figure_cannot_be_set(term):
    with pytest.raises(AttributeError, match=f"{term} is read-only"):
        setattr(Ledger().store("db"), term, 5)


@pytest.mark.parametrize("protocol", [None, 0, pickle.HIGHEST_PROTOCOL])
def test_a_copy_counts_on_by_itself(protocol):
    ledger = Ledger()
    ledger.receive()
    ledger.requests.schedule()
    ledger.store("db").offer(2)
    ledger.store("db").note("slow")
    before = ledger.as_dict()
    other = copy.deepcopy(ledger) if protocol is None else pickle.loads(pickle.dumps(ledger, protocol))
    other.count_scraped()
    other.requests.end("gone")
    other.store("db").offer()
    assert (other.scraped, other.in_flight, other.requests.gone, other.requests.waiting) == (1, 0, 1, 0)
    assert (other.store("db").buffered, other.store("db").notes, ledger.as_dict()) == (3, ["slow"], before)


@pytest.mark.parametrize("figures", [{"offered": 3, "stored": 2}, {"offered": 1, "stored": 2, "buffered": -1}])
def test_a_sum_that_does_not_add_up_fails_the_crawl_by_name(figures):
    ledger = Ledger.from_dict({"stores": {"db": figures}})
    assert ledger.audit() == ledger.failures == [f"The ledger does not add up for db: {ledger.store('db')}"]
    assert CrawlResult("finished", {}, ledger).exit_status() == 1


ENDS = {
    "scraped": lambda ledger, share: ledger.count_scraped(share),
    "dropped": lambda ledger, share: ledger.count_drop("P", DropItem("old"), share),
    "errored": lambda ledger, share: ledger.count_error("P", KeyError("k"), share),
}
FATES = st.lists(st.tuples(st.sampled_from(list(ENDS)), st.sampled_from(["commit", "reject", "save"])), max_size=6)


def count(ledger, fates):
    for end, verb in fates:
        share = ledger.receive()
        ledger.store("db").offer(1, share)
        getattr(ledger.store("db"), verb)(1, share)
        ENDS[end](ledger, share)
    return ledger


@given(FATES, FATES)
def test_adding_two_ledgers_gives_the_one_that_counted_both(first, second):
    total = count(Ledger(), first)
    total.add(Ledger.from_dict(json.loads(json.dumps(count(Ledger(), second).as_dict()))))
    assert total.as_dict() == count(Ledger(), first + second).as_dict()
    assert not total.audit()


@given(st.lists(st.tuples(FATES, st.booleans()), max_size=5))
def test_a_jobs_ledger_is_that_of_its_confirmed_work(pages):
    ledger, confirmed, expected = Ledger(), [], Ledger()
    books = Books(lambda: work)
    ledger.keep_books(books)
    for fates, is_confirmed in pages:
        work = Work(b"")
        count(ledger, fates)
        if is_confirmed:
            confirmed.append(work)
            count(expected, fates)
    assert ledger_of(books.totals_of(confirmed)).as_dict() == expected.as_dict()


@pytest.mark.parametrize(("is_live", "figures"), [(False, [5, 2, 3, 0, 0]), (True, [2, 2, 0, 0, 0])])
def test_what_another_run_buffered_is_lost_only_if_that_run_is_dead(is_live, figures):
    ledger, books = Ledger(), Books(lambda: None)
    ledger.keep_books(books)
    ledger.store("db").offer(5)
    ledger.store("db").commit(2)
    store = ledger_of(books.totals_of([books.take_loose()]), lambda run: is_live).store("db")
    assert list(store.figures().values()) == figures
    assert store.notes == ([] if is_live else ["3 items are lost: their run ended before it had stored them"])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("mysql://me:p@ss@db/x and redis://:pw@h", "mysql://me:***@db/x and redis://:***@h"),
        ("Missing scheme in request url: //me:pw@host/", "Missing scheme in request url: //me:***@host/"),
        ("ftp://me@shop.example:pw@host/", "ftp://me@shop.example:***@host/"),
        ("http://host:80/to/a@b.example", "http://host:80/to/a@b.example"),
    ],
)
def test_passwords_are_hidden(text, shown):
    assert hide_password(text) == shown


def test_a_failure_is_recorded_without_its_password():
    ledger = Ledger()
    ledger.fail("Could not start: no route to amqp://me:secret@broker/")
    assert ledger.as_dict()["failures"] == ["Could not start: no route to amqp://me:***@broker/"]
