"""What ends up in the table, on every kind of database."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from pytest_twisted import ensureDeferred

import twscrape
from tests.pipelines.database.harness import assert_each_once, books, dialect_of, opened, records, store
from tests.support.processes import run
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines import DatabasePipeline


def column(database, name, order="url"):
    return [value for (value,) in database.query(f"SELECT {name} FROM items ORDER BY {order}")]


def numbered(values):
    return [{"url": f"{number:03}", "value": value} for number, value in enumerate(values)]


@ensureDeferred
async def test_a_rerun_updates_and_adds_no_rows(database):
    await store(database, [{"url": "a", "title": "old", "note": "kept"}, {"url": "b", "title": "old"}])
    ledger = await store(database, [{"url": "a", "title": "newer"}, {"url": "a", "title": "newest"}, {"url": "b"}])
    assert (ledger.stored, ledger.notes) == (3, [])
    assert database.query("SELECT * FROM items ORDER BY url") == [("a", "newest", "kept"), ("b", "old", None)]


@ensureDeferred
@pytest.mark.parametrize(("key", "rows"), [("url", 3), ("url,edition", 6)])
async def test_a_key_that_is_set_after_the_first_crawl_takes_effect(database, key, rows):
    await store(database, books(3), ITEM_KEY=None)
    for _ in range(2):
        assert (await store(database, [book | {"edition": 1} for book in books(3)], ITEM_KEY=key)).stored == 3
    assert len(column(database, "url")) == rows


@ensureDeferred
@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ([None, None], "Delete the rows that repeat it"),
        (["title"], r"is \(title\)"),
        ([None, "title"], r"is \(title\)"),
    ],
)
async def test_a_key_that_our_table_cannot_take_is_refused(database, keys, said):
    for key in keys:
        await store(database, books(3), ITEM_KEY=key)
    before = column(database, "url")
    with pytest.raises(ConfigurationError, match=said):
        await opened(database)
    assert column(database, "url") == before


@ensureDeferred
async def test_keys_are_compared_byte_for_byte(database):
    keys = ["/b/aB", "/b/Ab", "cafe", "café", "😀", "😁", "a", "a ", "7", "007", "u" * 5000 + "1", "u" * 5000 + "2"]
    for _ in range(2):
        await store(database, [{"url": key} for key in keys])
    assert sorted(column(database, "url")) == sorted(keys)


@ensureDeferred
async def test_a_key_of_several_fields(database):
    pairs = [("a", 11), ("a1", 1), ("a", 2), ("b", 2)]
    for _ in range(2):
        await store(database, [{"shop": shop, "sku": sku} for shop, sku in pairs], ITEM_KEY="shop, sku")
    assert sorted(database.query("SELECT shop, sku FROM items")) == sorted(pairs)


@ensureDeferred
async def test_items_without_the_key_do_not_overwrite_one_another(database, caplog):
    items = [{"n": 0}, {"url": None, "n": 1}, {"url": "", "n": 2}, {"url": "", "n": 3}, {"url": "a", "n": 4}]
    await store(database, [*items, items[-1]], DATABASE_BATCH_SIZE=1)
    assert column(database, "n", "n") == [0, 1, 2, 3, 4]
    assert caplog.text.count("Some items have no ITEM_KEY") == 1


@ensureDeferred
async def test_a_default_does_not_become_the_key_of_items_without_one(database):
    database.query("CREATE TABLE items (url VARCHAR(9) DEFAULT '' UNIQUE, n INT)")
    await store(database, [{"n": 0}, {"n": 1}])
    assert database.query("SELECT * FROM items ORDER BY n") == [(None, 0), (None, 1)]


@pytest.mark.parametrize("key", ["link", "LINK"])
@ensureDeferred
async def test_a_key_given_by_its_column_and_a_field_left_out_as_text(database, key):
    items = [{"url": url, "n": n, "private": 1} for n, url in enumerate(["", "", "a", "a"])]
    await store(database, items, ITEM_KEY=key, DATABASE_COLUMNS="url=link,private=None")
    assert database.query("SELECT * FROM items ORDER BY n") == [(None, 0), (None, 1), ("a", 3)]


@pytest.mark.parametrize(("keys", "is_said"), [(["0", "70", "7"], False), (["007", "7"], True)])
@ensureDeferred
async def test_a_numeric_key_column_that_drops_leading_zeros_is_named(database, keys, is_said):
    database.query("CREATE TABLE items (url BIGINT UNIQUE)")
    ledger = await store(database, [{"url": key} for key in keys])
    assert ["share a row" in note for note in ledger.notes] == [True, False] * is_said  # Then where the row is.
    assert (ledger.stored, ledger.rejected) == (len(column(database, "url")), is_said)


@pytest.mark.parametrize("key", [Decimal(1), 1e20, datetime(2024, 2, 1), 1])
@ensureDeferred
async def test_a_later_key_of_another_type_doubles_no_row(database, key):
    for keys in ([key], ["text", key], [key]):
        await store(database, [{"url": each, "n": int(each == key)} for each in keys])
    assert column(database, "n").count(1) == 1
    assert len(column(database, "n")) + len(records()) == 2


@pytest.mark.parametrize("batch_size", [1, 200])
@pytest.mark.parametrize(
    "values",
    [
        [Decimal("51.77"), Decimal("0.125"), Decimal("12345678901234567890.123456789012345678"), Decimal("1E+3")],
        [None, True, 7, Decimal("-0.10"), 2**70],
        [10, 10.5, 0.1 + 0.2],
        [1.5, 2**53 + 1, Decimal("0.1")],
        [Decimal("1.5"), Decimal("1." + "3" * 80), Decimal("1E+100")],
    ],
)
@ensureDeferred
async def test_numbers_stay_exact(database, values, batch_size):
    await store(database, numbered(values), DATABASE_BATCH_SIZE=batch_size)
    assert [None if v is None else Decimal(str(v)) for v in column(database, "value")] == [
        None if v is None else Decimal(v if v is True else str(v)) for v in values
    ]


@ensureDeferred
async def test_text_stays_text_in_a_column_that_began_with_numbers(database):
    nul = "" if dialect_of(database) == "postgresql" else "\0"  # PostgreSQL's text cannot hold one.
    values = [1, "007", "N/A", f"'); DROP TABLE items; -- %s $1 \\ {nul} 😀"]
    await store(database, numbered(values), DATABASE_BATCH_SIZE=1)
    assert list(map(str, column(database, "value"))) == list(map(str, values))


class Colour(Enum):
    RED = "red"


@ensureDeferred
async def test_other_kinds_of_value(database):
    noon = datetime(2024, 2, 1, 12, 0, 0, 5, tzinfo=timezone(timedelta(hours=2)))
    nested = {"tags": ("é", {"b", "a"}), 1: Decimal("1.10"), "on": date(2024, 2, 1)}
    item = {"url": "a", "nested": nested, "none": [], "raw": b"\xff\0", "id": UUID(int=1), "colour": Colour.RED}
    await store(database, [item | {"day": noon.date(), "at": noon}])
    ((_, nested, *plain, day, at),) = database.query("SELECT * FROM items")
    assert json.loads(nested) == {"tags": ["é", ["a", "b"]], "1": "1.10", "on": "2024-02-01"}
    assert [*plain, str(day)] == ["[]", b"\xff\0", str(UUID(int=1)), "red", "2024-02-01"]
    read_back = {"sqlite": noon.isoformat(), "mysql": datetime(2024, 2, 1, 10, 0, 0, 5), "postgresql": noon}
    assert at == read_back[dialect_of(database)]


@ensureDeferred
async def test_values_that_no_database_holds_are_rejected_alone(database):
    loop = []
    loop.append(loop)
    bad = [float("nan"), Decimal("Infinity"), "\ud800", object(), [float("inf")], loop, {"a": b"\xff"}, 10**5000]
    items = numbered([value for wrong in bad for value in ("fine", wrong)])
    items += [{"url": "x", 5: 1}, {"url": "y", "": 1}, {"url": "z", "value": "a", "VALUE": "b"}]
    ledger = await store(database, items)
    assert_each_once(database, items, ledger)
    assert column(database, "value") == ["fine"] * len(bad)
    assert records()[0]["reason"] == "value: nan is not a number that a database can hold"


@ensureDeferred
async def test_names_are_quoted(database):
    name = 'a `b` "c" %s\xa0\n?'
    for _ in range(2):
        await store(database, [{"order": 1, name: 2, "価格": 3}], DATABASE_TABLE="group by", ITEM_KEY=["order", name])
    assert database.query("SELECT * FROM `group by`") == [(1, 2, 3)]


@ensureDeferred
async def test_every_item_type_is_copied_when_taken(database):
    class Book(twscrape.Item):
        url, tags = twscrape.Field(), twscrape.Field()

    @dataclass
    class Record:
        url: str
        tags: list

    def items():
        flat, tags = {}, []
        for number, kind in enumerate([dict, Book, Record]):
            tags.append(number)
            yield kind(url=str(number), tags=tags)
        for flat["url"] in "34":
            yield flat

    await store(database, items())
    assert column(database, "tags") == ["[0]", "[0, 1]", "[0, 1, 2]", None, None]


@ensureDeferred
async def test_a_users_table_is_never_altered(database, caplog):
    database.query("CREATE TABLE items (link VARCHAR(99) PRIMARY KEY, Title TEXT, shop VARCHAR(9) DEFAULT 'main')")
    items = [book | {"extra": 1, "private": 2} for book in books(2)]
    ledger = await store(database, items, DATABASE_COLUMNS={"url": "link", "private": None})
    assert database.query("SELECT * FROM items ORDER BY link") == [(*book.values(), "main") for book in books(2)]
    assert caplog.text.count("no column 'extra'") == 1 and "'private'" not in caplog.text
    assert "no column 'extra'" in ledger.notes[-1]


@pytest.mark.parametrize("position", [0, 100, 199])
@ensureDeferred
async def test_a_row_that_breaks_a_constraint_goes_alone(database, position):
    database.query("CREATE TABLE items (url VARCHAR(99), title VARCHAR(99) NOT NULL, CHECK (title <> 'bad'))")
    items = books(450)
    items[position]["title"], items[200 + position]["title"] = None, "bad"
    ledger = await store(database, items)
    assert_each_once(database, items, ledger)
    assert [record["item"] for record in records()] == [items[position], items[200 + position]]


@ensureDeferred
async def test_a_users_column_may_not_round_a_decimal(database):
    database.query("CREATE TABLE items (url VARCHAR(99) PRIMARY KEY, value DECIMAL(30,2))")
    await store(database, numbered([Decimal("51.770"), Decimal("1234567890123456.789"), 0.1 + 0.2]))
    assert list(map(float, column(database, "value"))) == pytest.approx([51.77, 0.3])
    assert ["would be rounded" in record["reason"] for record in records()] == [True]


@pytest.mark.parametrize(
    ("column_type", "kept", "rounded"),
    [
        ("DOUBLE PRECISION", "51.50735090000001", "12345678901234567890123"),
        ("DOUBLE PRECISION", 2**53, 2**53 + 1),
        ("DOUBLE PRECISION", Decimal("51.77"), "123e4567"),
        ("BIGINT", "9223372036854775807", "9223372036854775809"),
        ("BIGINT", Decimal(2**62 + 1), 2**64 + 1),
    ],
)
@ensureDeferred
async def test_a_users_numeric_column_may_not_lose_digits(database, column_type, kept, rounded):
    database.query(f"CREATE TABLE items (url VARCHAR(99) PRIMARY KEY, value {column_type})")
    await store(database, numbered([kept, rounded]))
    assert [Decimal(str(value)) for value in column(database, "value")] == [Decimal(kept)]
    assert [record["item"]["value"] for record in records()] == [rounded]


@pytest.mark.parametrize(
    ("definition", "key", "said"),
    [
        ("url VARCHAR(99) PRIMARY KEY", None, "ITEM_KEY is not set"),
        ("url VARCHAR(99)", "url", "no unique key on ITEM_KEY (url)"),
        ("url VARCHAR(99), n INT, UNIQUE (url, n)", "url", "no unique key on ITEM_KEY (url)"),
        ("n INTEGER PRIMARY KEY", "url", "no unique key on ITEM_KEY (url)"),
        ("n INTEGER PRIMARY KEY", "n", None),
    ],
)
@ensureDeferred
async def test_what_is_said_at_open(database, caplog, definition, key, said):
    database.query(f"CREATE TABLE items ({definition})")
    pipeline = await opened(database, ITEM_KEY=key)
    assert [said in message for message in caplog.messages if database.url[:5] in message] == [True] * bool(said)
    await pipeline.close_spider()


@ensureDeferred
async def test_a_loose_collation_is_named_and_merges_nothing(database, caplog):
    collation = {"sqlite": "NOCASE", "mysql": "utf8mb4_general_ci", "postgresql": "any_case"}[dialect_of(database)]
    if collation == "any_case":
        database.query("CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    database.query(f"CREATE TABLE items (url VARCHAR(99) COLLATE {collation} UNIQUE, n INT)")
    await store(database, [{"url": url, "n": n} for n, url in enumerate(["/aB", "/aB", "/Ab"])])
    assert "would merge different keys" in caplog.text and collation in caplog.text
    assert database.query("SELECT * FROM items") == [("/aB", 1)]
    assert [record["item"]["url"] for record in records()] == ["/Ab"]


@ensureDeferred
async def test_a_table_from_a_newer_version_is_refused(database):
    mark = "Created by twscrape, format 2"
    endings = {"sqlite": "/* {} */)", "mysql": ") COMMENT '{}'", "postgresql": "); COMMENT ON TABLE items IS '{}'"}
    database.query(f"CREATE TABLE items (url TEXT {endings[dialect_of(database)].format(mark)}")
    with pytest.raises(ConfigurationError, match="format 2, from a newer twscrape"):
        await opened(database)


@ensureDeferred
async def test_our_table_is_made_again_if_it_is_dropped(database):
    pipeline = await opened(database)
    pipeline.process_item({"url": "a"})
    await pipeline.checkpoint()
    database.query("DROP TABLE items")
    pipeline.process_item({"url": "b"})
    await pipeline.close_spider()
    assert column(database, "url") == ["b"]


@ensureDeferred
async def test_a_subclass_chooses_its_table_and_rows(database):
    class Reviews(DatabasePipeline):
        custom_settings = {"DATABASE_TABLE": "reviews", "ITEM_KEY": "id"}

        def row_for(self, item, spider=None):
            return item.get("review")

    ledger = await store(database, [{"url": "a"}, {"review": {"id": 1, "stars": 5}}], Reviews)
    assert (ledger.offered, database.query("SELECT * FROM reviews")) == (1, [(1, 5)])


WORKER = """
import sys
from decimal import Decimal
from pathlib import Path
from twscrape.base.account import StoreLedger
from twscrape.pipelines.database.loader import Loader
from twscrape.pipelines.database.target import Target, parse_url

me = int(sys.argv[2])
loader = Loader(Target(parse_url(sys.argv[1]), "items", ("url",), {}, 60), Path("rejects.jsonl"), Path("saved"))
loader.open()
Path(f"ready{me}").touch()
while len(list(Path().glob("ready*"))) < 3:
    __import__("time").sleep(0.001)
for batch in range(10):
    shared = [{"url": f"{n}", f"from{me}": me} for n in range(batch * 50, batch * 50 + 50)][:: (-1) ** me]
    own = {"url": f"{me}/{batch}", "price": Decimal("0." + "1" * (3 + me + batch))}
    rows, ledger = [*shared, own, {"url": f"bad {me}/{batch}", "x": float("nan"), "pad": "x" * 20000}], StoreLedger()
    loader.load(rows).book(ledger, rows)
    assert (ledger.stored, ledger.rejected) == (51, 1), ledger
"""


@pytest.mark.once
def test_processes_share_a_new_table_and_a_rejects_file(database):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda me: run(sys.executable, "-c", WORKER, database.url, me), range(3)))
    assert [result.returncode for result in results] == [0, 0, 0], [result.stderr for result in results]
    assert database.query("SELECT COUNT(*), COUNT(from0), COUNT(from1), COUNT(from2) FROM items") == [
        (530, 500, 500, 500)
    ]
    prices = {url: Decimal(p) for url, p in database.query("SELECT url, price FROM items WHERE price IS NOT NULL")}
    assert prices == {f"{me}/{n}": Decimal("0." + "1" * (3 + me + n)) for me in range(3) for n in range(10)}
    assert sorted(record["item"]["url"] for record in records()) == sorted(f"bad {url}" for url in prices)
