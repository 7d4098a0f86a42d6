import re
import tracemalloc
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twisted.internet.defer import Deferred

import twscrape
from tests.support import make_crawler
from twscrape.base.items import ItemAdapter
from twscrape.exceptions import ConfigurationError, DropItem
from twscrape.pipelines import CleanPipeline, DedupPipeline, ValidatePipeline
from twscrape.pipelines.keys import SeenKeys, key_digest


class Book(twscrape.Item):
    title, price, currency = twscrape.Field(), twscrape.Field(), twscrape.Field()


@dataclass(frozen=True)
class FrozenBook:
    title: Any = None
    price: Any = None
    currency: Any = None


@attrs.define
class AttrsBook:
    title: Any = None
    price: Any = None
    currency: Any = None


any_item_type = pytest.mark.parametrize("kind", [dict, Book, FrozenBook, AttrsBook])


def build(cls, **settings):
    return cls.from_crawler(make_crawler(settings=settings))


def drop_reason(pipeline, item):
    try:
        assert pipeline.process_item(item) is item
    except DropItem as drop:
        return drop.reason
    return None


@any_item_type
def test_clean_any_item_type(kind):
    pipeline = build(CleanPipeline, CLEAN_FIELDS="title=text, price=price", CLEAN_CURRENCY_FIELDS="price=currency")
    results = [
        pipeline.process_item(kind(**fields))
        for fields in ({"title": " A\n b ", "price": "£1.10"}, {"price": "Free"}, {"price": "$2", "currency": "CAD"})
    ]
    assert {type(result) for result in results} == {kind}
    assert [ItemAdapter(result).asdict() for result in results] == [
        {"title": "A b", "price": Decimal("1.10"), "currency": "£"},
        {"title": None, "price": None, "currency": None},
        {"title": None, "price": 2, "currency": "CAD"},
    ]
    counted = {key: n for key, n in pipeline.crawler.stats.get_stats().items() if key.startswith("clean/")}
    assert counted == {"clean/title/missing": 2, "clean/price/no_amount": 1}


def test_clean_skips_fields_that_an_item_class_does_not_declare():
    pipeline = build(CleanPipeline, CLEAN_FIELDS={"stars": "int", "title": "text"})
    assert pipeline.process_item(Book(title=" a")) == Book(title="a")


@pytest.mark.parametrize(
    ("kind", "raw", "expected"),
    [
        ("text", "\ufeff Cafe\u0301\xa0\u200b au\tlait\0", "Café au lait"),
        ("text", "a &lt; b <i> 👩\u200d🔬 ½", "a &lt; b <i> 👩\u200d🔬 ½"),
        ("text", ["\n", "Two", None, "parts "], "Two parts"),
        ("text", 0, "0"),
        ("text", " \u200b", "!missing"),
        ("text", b"\xff", "!not_utf8"),
        ("price", ["\n", 4.5], Decimal("4.5")),
        ("price", [], "!missing"),
        ("price", "Save $4", "!not_a_price"),
        ("money", "Save $4", Decimal(4)),
        ("availability", ["\n", "Sold out\n"], False),
        ("availability", "", "!missing"),
        ("url", [" http://shop/a b/é?q=1#top\n"], "http://shop/a%20b/%C3%A9?q=1#top"),
        ("url", "../a.html", "!relative_url"),
        ("url", "javascript:void(0)", "!not_a_url"),
        ("url", "http://[", "!not_a_url"),
        ("url", ["http://a/", "http://b/"], "!several_values"),
        (str.upper, "a", "A"),
        ("decimal.Decimal", "1.0", Decimal("1.0")),
        (Decimal, "many", "!unreadable"),
        (str.upper, None, "!missing"),
    ],
)
def test_clean_kinds(kind, raw, expected):
    pipeline = build(CleanPipeline, CLEAN_FIELDS={"f": kind})
    value = pipeline.process_item({"f": raw})["f"]
    if str(expected).startswith("!"):
        assert (value, pipeline.crawler.stats.get_value(f"clean/f/{expected[1:]}")) == (None, 1)
    else:
        assert repr(value) == repr(expected)


def test_clean_options_and_one_warning_for_each_reason(caplog):
    pipeline = build(
        CleanPipeline,
        CLEAN_FIELDS='{"p": "price", "u": "url", "a": "availability", "n": "int"}',
        CLEAN_DECIMAL_SEPARATOR=",",
        CLEAN_BASE_URL="http://shop/a/",
        CLEAN_OUT_OF_STOCK_PHRASES="épuisé,agotado",
    )
    for _ in range(2):
        item = pipeline.process_item({"p": "2.500", "u": "../b", "a": "Épuisé", "n": "many"})
    assert item == {"p": 2500, "u": "http://shop/b", "a": False, "n": None}
    assert caplog.text.count("Field 'n' became None: 'many'") == 1


@any_item_type
def test_required_fields(kind):
    pipeline = build(ValidatePipeline, REQUIRED_FIELDS="title,price")
    assert drop_reason(pipeline, kind(price=1)) == "missing title"
    for blank in (None, "", " \n", [], [""], {}):
        assert drop_reason(pipeline, kind(title="a", price=blank)) == "missing price"
    for value in (0, False, 0.0, Decimal(0), "0", [0]):
        assert drop_reason(pipeline, kind(title="a", price=value)) is None


def test_checks():
    checks = {"price": [Decimal, lambda price: price >= 0], "sku": re.compile(r"\d+"), "n": (int, float)}
    pipeline = build(ValidatePipeline, VALIDATE_FIELDS=checks | {"f": "math.isfinite"})
    assert drop_reason(pipeline, {"price": Decimal(0), "sku": "12", "n": 0, "f": None}) is None
    for field, value in [("price", 1), ("price", Decimal(-1)), ("sku", "12a"), ("sku", 12), ("n", "1"), ("f", "x")]:
        assert drop_reason(pipeline, {field: value}) == f"invalid {field}"


@any_item_type
def test_dedup(kind):
    pipeline = build(DedupPipeline, ITEM_KEY="title")
    titles = ["a", "A", "a ", 0, None, None, "", "", "a", 0]
    assert [drop_reason(pipeline, kind(title=title)) for title in titles] == [None] * 8 + ["duplicate"] * 2
    assert pipeline.crawler.stats.get_value("dedup/keyless") == 4


def test_dedup_on_several_fields():
    pipeline = build(DedupPipeline, ITEM_KEY=["a", "b"])
    pairs = [("x,", "y"), ("x", ",y"), ("x", None), ("x", None), ("x", 1), ("x", "1"), ("x", Decimal("1.0"))]
    assert [drop_reason(pipeline, {"a": a, "b": b}) for a, b in pairs] == [None] * 6 + ["duplicate"]


def test_a_subclass_makes_its_own_key_and_store():
    class ByLowerTitle(DedupPipeline):
        def __init__(self):
            self.asked = []

        def item_key(self, item, spider=None):
            return item["title"].lower()

        def add(self, digest):
            self.asked.append((digest, answer := Deferred()))
            return answer

    pipeline, outcomes = build(ByLowerTitle), []
    pipeline.seen = pipeline
    for title in "Aa":
        pipeline.process_item({"title": title}).addBoth(outcomes.append)
    for is_new, (digest, answer) in zip([True, False], pipeline.asked, strict=True):
        assert digest == key_digest(["a"])
        answer.callback(is_new)
    assert outcomes[0] == {"title": "A"} and outcomes[1].check(DropItem)


def test_digests_are_the_same_in_every_process():
    assert key_digest(["é", 1.50, {"b": {2, "x"}, "a": None}]).hex() == "8fe46d8cf54bf69c998e4c3c357b3951"
    with pytest.raises(TypeError, match="no stable text"):
        key_digest([object()])


KEYS = st.recursive(st.text("1:,[]", max_size=3) | st.integers(0, 12), lambda inner: st.lists(inner, max_size=2))


@given(KEYS, KEYS)
def test_digests_are_equal_exactly_when_keys_are(one, other):
    assert (key_digest([one]) == key_digest([other])) == (one == other)


def test_seen_keys_forget_nothing_and_stay_small():
    digests = [key_digest([str(number)]) for number in range(20_000)]
    tracemalloc.start()
    seen = SeenKeys()
    assert all(map(seen.add, digests))
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert not any(map(seen.add, digests))
    assert size / len(digests) < 30


@pytest.mark.parametrize(
    ("cls", "settings", "said"),
    [
        (CleanPipeline, {"CLEAN_FIELDS": {"p": "prize"}}, r"CLEAN_FIELDS\['p'\] must be text, price"),
        (CleanPipeline, {"CLEAN_FIELDS": "p=no.such"}, "No module named 'no'"),
        (CleanPipeline, {"CLEAN_FIELDS": "{'p': 'price'}"}, "valid JSON"),
        (CleanPipeline, {"CLEAN_FIELDS": ["price"]}, "must be a dict"),
        (CleanPipeline, {"CLEAN_CURRENCY_FIELDS": "p=c"}, "not a price"),
        (CleanPipeline, {"CLEAN_DECIMAL_SEPARATOR": "comma"}, "CLEAN_DECIMAL_SEPARATOR"),
        (ValidatePipeline, {"REQUIRED_FIELDS": 5}, "list of strings"),
        (ValidatePipeline, {"VALIDATE_FIELDS": {"p": 5}}, "a callable"),
        (DedupPipeline, {}, "needs ITEM_KEY"),
    ],
)
def test_mistakes_in_settings(cls, settings, said):
    with pytest.raises(ConfigurationError, match=said):
        build(cls, **settings)


def test_a_currency_with_no_field_to_go_to_is_reported(caplog):
    pipeline = build(CleanPipeline, CLEAN_FIELDS="price=price", CLEAN_CURRENCY_FIELDS="price=unit")
    assert [pipeline.process_item(Book(price=text)) for text in ("£1", "£1", "1")] == [Book(price=1)] * 3
    assert caplog.text.count("has no field 'unit'") == 1
    assert pipeline.crawler.stats.get_value("clean/unit/undeclared") == 2


def test_a_misspelt_key_is_reported_once(caplog):
    pipeline = build(DedupPipeline, ITEM_KEY="ulr")
    assert [drop_reason(pipeline, {"url": "a"}) for _ in range(2)] == [None, None]
    assert caplog.text.count("lacks its ITEM_KEY") == 1
