import pytest

from twscrape import CrawlResult
from twscrape.base.ledger import Ledger
from twscrape.base.text import hide_password
from twscrape.exceptions import DropItem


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
        (lambda ledger: setattr(ledger, "scraped", 0), (0, 1)),
        (lambda ledger: setattr(ledger, "spider_errors", 1), (0, 1)),
        (lambda ledger: ledger.count_error("P", KeyError()), (0, 1)),
        (lambda ledger: ledger.fail("close hook"), (1, 1)),
        (lambda ledger: setattr(ledger.store("db"), "offered", 1), (1, 1)),
    ],
)
def test_exit_status(change, statuses):
    result = CrawlResult("finished", {}, Ledger())
    result.ledger.scraped = 1
    change(result.ledger)
    assert (result.exit_status(), result.exit_status(strict=True)) == statuses


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("mysql://me:p@ss@db/x and redis://:pw@h", "mysql://me:***@db/x and redis://:***@h"),
        ("http://host:80/to/a@b.example", "http://host:80/to/a@b.example"),
    ],
)
def test_passwords_are_hidden(text, shown):
    assert hide_password(text) == shown


def test_a_failure_is_recorded_without_its_password():
    ledger = Ledger()
    ledger.fail("Could not start: no route to amqp://me:secret@broker/")
    assert ledger.as_dict()["failures"] == ["Could not start: no route to amqp://me:***@broker/"]
