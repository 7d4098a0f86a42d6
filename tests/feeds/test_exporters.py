import dataclasses
import io
import json
import marshal
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.feeds.driving import FORMATS, export, read, rejects
from twscrape import Field, Item, Request
from twscrape.feeds import (
    BaseItemExporter,
    CsvItemExporter,
    JsonLinesItemExporter,
    MarshalItemExporter,
    ScrapyJSONEncoder,
    XmlItemExporter,
)
from twscrape.http import Response


class Pair(Item):
    a = Field()
    b = Field()


class Doubling(Pair):
    def __getitem__(self, key):
        return [super().__getitem__(key)] * 2


class Serialized(Pair):
    b = Field(serializer=repr)


@dataclasses.dataclass
class Record:
    a: object
    b: object


@dataclasses.dataclass
class SerializedRecord(Record):
    b: object = dataclasses.field(metadata={"serializer": repr})


def circular():
    item = {}
    item["self"] = [item, item]
    return item


def deep():
    value = []
    for _ in range(100_000):
        value = [value]
    return {"n": value}


def failing():
    return type("Failing", (Item,), {"n": Field(serializer=lambda value: 1 / 0)})(n=1)


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.decimals() | st.text(st.characters(), max_size=5)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner), max_leaves=5
)


def attempt(function, item):
    try:
        return repr(function(item))
    except ValueError:
        return "refused"


@settings(max_examples=200)
@given(
    st.sampled_from([JsonLinesItemExporter, CsvItemExporter]),
    st.sampled_from([dict, Pair, Doubling, Serialized, Record, SerializedRecord]),
    values,
    values,
    st.sampled_from([None, "utf-8", "cp1252"]),
)
def test_the_fast_path_equals_the_general_one(exporter_class, cls, a, b, encoding):
    exporter = exporter_class(io.BytesIO(), encoding=encoding)
    fast, _ = exporter._steps()
    assert fast != exporter._capture
    assert attempt(fast, cls(b=b, a=a)) == attempt(exporter._capture, cls(b=b, a=a))


UNWRITABLE = [
    *[(kind, make) for kind in FORMATS for make in (lambda: None, lambda: "text", deep, failing)],
    *[(kind, lambda: {"n": "\ud83d alone"}) for kind in FORMATS],
    *[(kind, lambda: {"n": 10**5000}) for kind in FORMATS],
    *[(kind, circular) for kind in ("jl", "json", "xml")],
    *[(kind, lambda v=v: {"n": v}) for kind in ("jl", "json") for v in (float("nan"), [-float("inf")], b"x", object())],
    *[("xml", lambda name=name: {name: "x"}) for name in ("a b", "1st", "", "a>", 'a b="c"', "g:price", 3)],
    *[("xml", lambda text=text: {"n": [text]}) for text in ("\0", "\x1b[0m", "\uffff")],
    ("csv", lambda: {"n": b"\xff"}),
    ("csv", lambda: {"\udc00": "x"}),
]


@pytest.mark.parametrize(("kind", "make"), UNWRITABLE)
def test_an_unwritable_item_is_rejected_alone(kind, make, caplog):
    run = export(f"out.{kind}", [make(), {"n": "1"}, make(), {"n": "2"}, make()])
    assert read(f"out.{kind}") == [{"n": "1"}, {"n": "2"}]
    assert run.counts == (5, 2, 3, 0)
    assert [record["store"] for record in rejects()] == [f"feed out.{kind}"] * 3
    assert run.ledger.notes == ["rejected items are in feed-rejects.jsonl"]
    assert caplog.text.count("Rejected an item") == 3


@pytest.mark.parametrize("kind", ["jl", "json", "csv"])
def test_text_outside_the_encoding_is_kept_in_the_rejects_file(kind):
    export(f"out.{kind}", [{"n": "北"}, {"n": "é"}], encoding="latin-1")
    assert read(f"out.{kind}", "latin-1") == [{"n": "é"}]
    [record] = rejects()
    assert record["item"] == {"n": "北"}
    assert record["reason"].startswith("UnicodeEncodeError")


def test_text_that_only_looks_like_a_surrogate_is_written():
    items = [{"n": "\\ud83d 😀 \\😀 \ud7ff"}]
    export("out.jl", items)
    assert read("out.jl") == items


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_byte_order_mark_is_written_once(kind, encoding):
    for _ in range(2):
        export(f"out.{kind}", [{"n": "é"}] * 2, encoding=encoding)
    assert read(f"out.{kind}", encoding) == [{"n": "é"}] * 4


def test_a_subclass_may_declare_xml_prefixes():
    class Merchant(XmlItemExporter):
        def start_exporting(self):
            self.xg.startElement("items", {"xmlns:g": "urn:g"})

    export("out.xml", [{"g:price": "5"}], {"FEED_EXPORTERS": {"xml": Merchant}})
    assert read("out.xml") == [{"{urn:g}price": "5"}]


def test_a_subclass_that_skips_the_constructor_works():
    class Old(JsonLinesItemExporter):
        def __init__(self, file, **kwargs):
            self._configure(kwargs, dont_fail=True)
            self.file, self.encoder = file, json.JSONEncoder(ensure_ascii=False)

    export("out.jl", [{"n": "é"}], {"FEED_EXPORTERS": {"jl": Old}})
    assert read("out.jl") == [{"n": "é"}]


@pytest.mark.parametrize("kind", FORMATS)
def test_what_a_failing_export_item_wrote_is_taken_back(kind):
    base = export(f"first.{kind}", []).extension._feeds[0].spec.exporter_class

    class Picky(base):
        def export_item(self, item):
            super().export_item(item)
            assert item["n"] != "bad"

    run = export(f"out.{kind}", [{"n": "bad"}, {"n": "1"}, {"n": "bad"}], {"FEED_EXPORTERS": {kind: Picky}})
    assert read(f"out.{kind}") == [{"n": "1"}]
    assert run.counts == (3, 1, 2, 0)


def test_alone_the_csv_exporter_names_a_late_field_once(caplog):
    exporter = CsvItemExporter(file := io.BytesIO())
    for item in {"a": 1}, {"a": 2, "b": 3}, {"b": 4, "a": 5}:
        exporter.export_item(item)
    assert file.getvalue() == b"a\r\n1\r\n2\r\n5\r\n"
    assert caplog.text.count("left out: ['b']") == 1


def test_marshal():
    MarshalItemExporter(file := io.BytesIO()).export_item(Serialized(a=1, b="x"))
    assert marshal.loads(file.getvalue()) == {"a": 1, "b": "'x'"}


def test_the_encoder_knows_crawl_objects():
    value = [Request("http://a/"), Response("http://a/", status=404), Decimal("1.10"), Pair(a={2})]
    assert (
        ScrapyJSONEncoder().encode(value)
        == '["<Request GET http://a/>", "<Response 404 http://a/>", "1.10", {"a": [2]}]'
    )


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="Unexpected options: colour"):
        BaseItemExporter(colour=1)
