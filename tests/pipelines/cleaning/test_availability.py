import pytest

from twscrape.pipelines.cleaning.availability import AvailabilityReader
from twscrape.pipelines.cleaning.text import Unreadable

CASES = {
    True: [
        *("In stock", "\n  In stock (22 available)\n", "10 in stock", "1,000 in stock", "Only 3 left!", "IN-STOCK"),
        *("https://schema.org/InStock", "Availability: 4", "Available", "Yes", "No. 5 is in stock", "7", 3, True),
        *("Only 2 left in stock - order soon", "Only 2 left in stock (more on the way).", "In stock, no returns"),
        *("In stock and will ship today", "In stock (not sold in stores)", "In stock - 12", "Stock: 1,000"),
        *("https://schema.org/LimitedAvailability", "Only one left", "2 of 5 available", "All sizes in stock"),
        *("Available at the market", "In stock next day delivery"),
    ],
    False: [
        *("Not in stock", "0 in stock", "Unavailable", "Out of stock", "SOLD OUT", "In stock (0 available)"),
        *("In stock: 0", "Stock: 0 units", "0 items left", "Not currently available", "No longer available"),
        *("This isn’t available", "Currently unavailable.", "http://schema.org/OutOfStock", "out_of_stock"),
        *("Sold out until May", "No stock available", "None in stock", "NotAvailable", "no", "0", 0, False),
        "Currently unavailable. We don't know when or if this item will be back in stock.",
        *("Out of stock - notify me when available", "Not yet available", "Available: no", "In stock: false"),
        *("In stock 0", "In stock - 0", "0 of 5 available", "0/5 available", "Available: 0 of 10", "-3 in stock"),
        *("There are 0 items currently in stock", "In stock: 0 (more soon)", "Un-available", "NotInStock"),
        *("Out of stock. Free delivery available", "Out of stock - back in stock 12 May", "Due to demand sold out"),
    ],
    None: [
        *("", "Ask us", "Pre-order", "Back in stock soon", "Email me when available", "Available from 3 May"),
        *("Almost sold out", "In stock online, sold out in store", "Availability", "In stock?", "Not sold out"),
        *("Available for pre-order", "In stock on 3 May", "Available in 2 weeks", float("nan"), {}),
        *("Back in stock next week", "Back in stock: 12 May", "Available January 5", "Available 12/05/2027"),
        *("Due in stock Monday", "Was in stock", "May be available", "Pre-order available", "Available on request"),
        *("Sale ends: 2 days left", "3 colours available", "We do not currently have this item in stock"),
    ],
}


def read(value, *phrases):
    try:
        return AvailabilityReader(*phrases)(value)
    except Unreadable:
        return None


@pytest.mark.parametrize(("value", "expected"), [(v, verdict) for verdict, values in CASES.items() for v in values])
def test_english(value, expected):
    assert read(value) is expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *[("Auf Lager", True), ("Nicht auf Lager", False), ("现在有货", True), ("没有货", False)],
        *[("Pre-order now", True), ("Sold out", False), ("Available soon", False)],
        *[("В наличии", True), ("Нет в наличии", False), ("Niet op voorraad", False), ("暂无现货", False)],
    ],
)
def test_phrases_can_be_extended(value, expected):
    assert (
        read(
            value, ["auf lager", "有货", "pre-order", "в наличии", "op voorraad", "现货"], ["没有货", "available soon"]
        )
        is expected
    )
