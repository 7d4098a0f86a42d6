import dataclasses
import enum
import io
import json
import tracemalloc
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import duckdb
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twscrape
from tests.feeds.driving import Run, export, rejects
from twscrape.feeds.exporters import parquet
from twscrape.feeds.exporters.parquet import ParquetItemExporter

NOON = datetime(2024, 2, 29, 12, 0, 0, 123456)


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Author:
    name: str


def written(items, **options):
    file = io.BytesIO()
    exporter = ParquetItemExporter(file, **options)
    exporter.start_exporting()
    for item in items:
        exporter.export_item(item)
    exporter.finish_exporting()
    return pq.ParquetFile(io.BytesIO(file.getvalue()))


def rows(name="out.parquet"):
    return pq.ParquetFile(name).read().to_pylist()


def query(sql):
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        return database.sql(sql).fetchall()


def nested(depth, wrap):
    return wrap(nested(depth - 1, wrap)) if depth else 1


def test_pyarrow_and_duckdb_read_back_every_type():
    item = {
        "title": "Émile \0 🙂",
        "price": Decimal("12345678901234567890.10"),
        "huge": 2**64,
        "count": -(2**63),
        "ratio": 0.1,
        "in_stock": False,
        "day": date(1, 1, 1),
        "seen": NOON,
        "opens": time(9, 30),
        "cover": b"\xff\0",
        "tags": ["a", None],
        "offers": [{"price": Decimal("0.10"), "seller": {"name": "x"}}],
        "lists": nested(30, lambda inner: [inner]),
        "dicts": nested(30, lambda inner: {"in": inner}),
    }
    assert export("out.parquet", [item, {}]).counts == (2, 2, 0, 0)
    assert rows() == [item, dict.fromkeys(item)]
    assert query("FROM 'out.parquet'") == [tuple(item.values()), (None,) * len(item)]


def test_a_time_with_a_zone_keeps_its_instant():
    export("out.parquet", [{"at": NOON.replace(tzinfo=timezone(timedelta(hours=2)))}])
    assert query('SELECT typeof("at"), epoch_us("at") FROM \'out.parquet\'') == [
        ("TIMESTAMP WITH TIME ZONE", 1709200800123456)
    ]


@pytest.mark.parametrize(
    ("values", "kind", "read"),
    [
        ([None, 1], "int64", [None, 1]),
        ([None], "string", [None]),
        ([1, 1.5, 2**53], "double", [1, 1.5, 2**53]),
        ([1, 2**63], "decimal128(38, 0)", [1, 2**63]),
        ([Decimal("1.5"), 2, Decimal("0.125"), Decimal("1E+3")], "decimal128(38, 3)", [1.5, 2, 0.125, 1000]),
        ([[], (1,), {2.5}], "list<element: double>", [[], [1], [2.5]]),
        (
            [{}, {"a": 1}, {5: "x"}],
            "struct<a: int64, 5: string>",
            [{"a": a, "5": b} for a, b in [(None, None), (1, None), (None, "x")]],
        ),
        ([Author("Eliot")], "struct<name: string>", [{"name": "Eliot"}]),
        ([Colour.RED, UUID(int=1)], "string", ["red", "00000000-0000-0000-0000-000000000001"]),
    ],
)
def test_a_column_takes_the_type_that_holds_all_its_values(values, kind, read, caplog):
    column = written({"v": value} for value in values).read()["v"]
    assert (str(column.type), column.to_pylist(), caplog.messages) == (kind, read, [])


@pytest.mark.parametrize(
    ("values", "read", "warning"),
    [
        ([7, "007", None], ["7", "007", None], "which are int and str"),
        ([True, 1], ["true", "1"], "bool and int"),
        ([0.5, 2**53 + 1], ["0.5", "9007199254740993"], "float and int"),
        ([0.1, Decimal("0.10")], ["0.1", "0.10"], "Decimal and float"),
        ([10**30, Decimal("1E-8")], [str(10**30), "1E-8"], "more than 38 digits"),
        ([["hi", Decimal("1.0")], "hi"], ['["hi", "1.0"]', "hi"], "list and str"),
        ([NOON.date(), NOON], ["2024-02-29", "2024-02-29T12:00:00.123456"], "date and datetime"),
        ([NOON, NOON.replace(tzinfo=timezone.utc)], [NOON.isoformat(), f"{NOON.isoformat()}+00:00"], "with a zone"),
        ([b"hi", "hi"], ["aGk=", "hi"], "bytes and str"),
        ([[{"a": 1, "b": 2}, {"a": "x"}]], [[{"a": "1", "b": 2}, {"a": "x", "b": None}]], "'v[].a' is written as"),
        ([{}], ["{}"], "no keys"),
        ([{f"k{n}": n} for n in range(257)], [f'{{"k{n}": {n}}}' for n in range(257)], "more than 256 keys"),
    ],
)
def test_a_column_that_no_type_holds_becomes_text_and_says_so(values, read, warning, caplog):
    assert written({"v": value} for value in values).read()["v"].to_pylist() == read
    assert [warning in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("\ud800", "lone surrogate"),
        ({"\ud800": 1}, "lone surrogate"),
        ([Decimal("NaN")], "no decimal NaN"),
        pytest.param(2**5000, "4,096 bits", id="long"),
        (timedelta(1), "no type for a timedelta"),
        (time(1, tzinfo=timezone.utc), "with a zone"),
        (datetime.min.replace(tzinfo=timezone(timedelta(hours=1))), "out of range"),
        ({1: 1, "1": 2}, "two keys"),
        ({(1, 2): 1}, "not a tuple"),
        (nested(31, lambda inner: [inner]), "more than 30 deep"),
    ],
)
def test_an_item_that_cannot_be_held_is_rejected_and_leaves_no_trace(value, reason):
    run = export("out.parquet", [{"n": 1}, {"n": "text", "new": 1, "bad": value}, {"n": 2}])
    assert (run.counts, rows()) == ((3, 2, 1, 0), [{"n": 1}, {"n": 2}])
    (record,) = rejects()
    assert "field 'bad'" in record["reason"] and reason in record["reason"]


def test_an_item_past_the_limit_of_columns_or_size_is_rejected(monkeypatch):
    monkeypatch.setattr(parquet, "MAX_COLUMNS", 2)
    monkeypatch.setattr(parquet, "MAX_ROW_SIZE", 100)
    export("out.parquet", [{"a": 1}, {"b": 1, "c": 1}, {"a": 2, "b": 2}, {"a": "x" * 100}])
    assert rows() == [{"a": 1, "b": None}, {"a": 2, "b": 2}]
    assert [record["reason"].split()[-1] for record in rejects()] == ["columns", "bytes"]


def test_the_last_item_can_add_and_widen_columns_of_every_row_group(monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_CELLS", 20)
    file = written([*({"n": n} for n in range(25)), {"n": 0.5, "late": "x"}])
    assert file.num_row_groups == 3
    assert file.read().to_pydict() == {"n": [*range(25), 0.5], "late": [None] * 25 + ["x"]}


def test_rows_wait_on_disk(monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 100_000)
    written([{"text": ""}])
    tracemalloc.start()
    file = written({"text": f"{n:10000}"} for n in range(1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert file.metadata.num_rows == 1000
    assert peak < 3_000_000


def test_fields_serializers_and_compression():
    class Book(twscrape.Item):
        title = twscrape.Field(serializer=str.upper)
        isbn = twscrape.Field()

    options = {"fields": {"price": "Price", "title": "Title"}, "item_export_kwargs": {"compression": "zstd"}}
    export("out.parquet", [Book(title="emma", isbn=1)], **options)
    assert json.dumps(rows()) == '[{"Price": null, "Title": "EMMA"}]'
    assert query("SELECT DISTINCT compression FROM parquet_metadata('out.parquet')") == [("ZSTD",)]


@pytest.mark.parametrize("count", [0, 2])
def test_a_feed_without_fields_is_readable(count):
    export("out.parquet", [{}] * count)
    assert query("SELECT count(*) FROM 'out.parquet'") == [(count,)]


def test_appending_is_refused_at_the_start_and_keeps_the_rows():
    export("out.parquet", [{"n": 1}])
    run = Run("out.parquet")
    assert ["cannot be added to. Overwrite it (-O)" in failure for failure in run.failures] == [True]
    run.close()
    assert rows() == [{"n": 1}]
    export("out.parquet", [{"n": 2}], overwrite=True)
    assert rows() == [{"n": 2}]


def test_the_exporter_alone_refuses_to_add_to_a_file():
    Path("out.parquet").write_bytes(b"PAR1")
    with open("out.parquet", "ab") as file, pytest.raises(ValueError, match="cannot be added to"):
        ParquetItemExporter(file).start_exporting()


NUMBERS = st.integers() | st.floats(allow_nan=False) | st.decimals(allow_nan=False, allow_infinity=False)
SCALARS = st.none() | st.booleans() | NUMBERS | st.text(max_size=3) | st.dates() | st.datetimes() | st.times()
KEYS = st.sampled_from(["a", "A", "", "a.b"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4)


def is_faithful(read, value):
    """Whether what was read is the value, or text from which the value can be had again."""
    if isinstance(value, (list, dict)):
        read = json.loads(read) if isinstance(read, str) else read
        if isinstance(value, list):
            return len(read) == len(value) and all(map(is_faithful, read, value))
        return value.keys() <= read.keys() and all(is_faithful(read[key], value.get(key)) for key in read)
    if isinstance(read, str) and not isinstance(value, str):
        parse = getattr(type(value), "fromisoformat", Decimal if isinstance(value, Decimal) else json.loads)
        read = parse(read)
    return read == value and isinstance(read, bool) == isinstance(value, bool)


@settings(max_examples=150)
@given(st.lists(NUMBERS, min_size=1, max_size=3) | st.lists(VALUES, min_size=1, max_size=3))
def test_no_mixture_of_values_loses_or_changes_one(values):
    assert is_faithful(written({"v": value} for value in values).read()["v"].to_pylist(), values)
