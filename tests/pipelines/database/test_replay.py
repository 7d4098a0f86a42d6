import json
from decimal import Decimal
from enum import Enum
from pathlib import Path
from uuid import UUID

import pytest
from pytest_twisted import ensureDeferred

from tests.pipelines.database.harness import SqliteFile, records, store
from tests.support import run_twscrape
from twscrape.base.rejects import RejectsFile
from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.database.replay import replay

FILE = Path("rejects.jsonl")
ROWS = [("a", "é", "1.10"), ("b", "x", "2.00")]


@pytest.fixture
def text(sqlite_database):
    for url, title, price in ROWS:
        item = {"url": url, "title": title, "price": Decimal(price)}
        RejectsFile(FILE).append(sqlite_database.url, "why", item, table="items", key=["url"], columns={})
    return FILE.read_text(encoding="utf-8")


def replayed(priority="cmdline", **settings):
    return [ledger.stored for _, ledger in replay(FILE, Settings(settings, priority))]


@ensureDeferred
async def test_repair_and_replay(sqlite_database):
    sqlite_database.query("CREATE TABLE books (link UNIQUE, title CHECK (length(title) < 5), price TEXT)")
    items = [{"url": url, "title": url * 9, "price": Decimal("1.10")} for url in "ab"]
    await store(sqlite_database, items, DATABASE_TABLE="books", DATABASE_COLUMNS={"url": "link"})
    FILE.write_text(repaired := FILE.read_text().replace("a" * 9, "A"))

    result = run_twscrape("replay", FILE)
    assert (result.returncode, FILE.read_text()) == (1, repaired)
    assert "2 offered = 1 stored + 1 rejected" in result.stdout and "twscrape replay rejects.2.jsonl" in result.stdout
    assert [record["item"]["url"] for record in records("rejects.2.jsonl")] == ["b"]

    FILE.write_text(repaired.replace("b" * 9, "B"))
    assert run_twscrape("replay", FILE).returncode == 0
    assert sqlite_database.query("SELECT * FROM books") == [("a", "A", "1.10"), ("b", "B", "1.10")]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace("\n", "\n\n  \n\ufeff").rstrip(),
        lambda text: "\n".join(json.dumps(json.loads(line), indent=2) for line in text.splitlines()),
        lambda text: f"[{','.join(text.splitlines())}]",
        lambda text: text + text,
    ],
)
def test_a_file_as_people_save_it(sqlite_database, text, edit):
    FILE.write_bytes(edit(text).encode())
    replayed()
    assert sqlite_database.query("SELECT * FROM items") == ROWS


def test_a_typed_number_keeps_its_digits(sqlite_database, text):
    FILE.write_text(text.replace('"1.10"', "1.1000000000000000000001").replace('"2.00"', "null"), encoding="utf-8")
    replayed()
    assert sqlite_database.query("SELECT price FROM items") == [("1.1000000000000000000001",), (None,)]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (b'{"version": 1, "item": {"a": 1,}}', "line 3, column 3[12]: invalid JSON"),
        (b'{"version": 2, "rows": []}', "line 3: the record has version 2, and this twscrape reads 1"),
        (b'{"url": "c"}', "line 3: expected a record"),
        (b'{"version": 1}', 'no "item"'),
        (b'{"version": 1, "item": {"a": 1}, "tabel": "t"}', "line 3: unknown key 'tabel'"),
        (b'{"version": 1, "item": {"a": 1}, "price": 2}', "unknown key 'price'. Fields go inside"),
        (b'{"version": 1, "item": []}', '"item" must be a dict'),
        (b'{"version": 1, "item": {"a": 1, "a": 2}}', "'a' is given twice"),
        (b'{"version": 1, "item": {"p": "1,5"}, "types": {"p": "decimal"}}', "field 'p' holds '1,5'"),
        (b'{"version": 1, "item": {"p": 1}, "types": {"p": "money"}}', "the type 'money'; there are decimal"),
        (b'{"version": 1, "item": {"a": "\xe9"}}', "line 3: not UTF-8"),
        (b'{"version": 1, "item": {"a": 1}, "store": "out.csv"}', "out.csv names no table"),
        (b'{"version": 1, "item": {"a": 1}, "store": "mysql://h/d", "table": "t"}', "meant for mysql://h:3306/d"),
        pytest.param(b"[" * 100_000, "line 3", id="deep"),
    ],
)
def test_a_faulty_file_loads_nothing(sqlite_database, text, line, said):
    FILE.write_bytes(text.encode() + line)
    with pytest.raises(ConfigurationError, match=said):
        replayed()
    assert not sqlite_database.path.exists()


def test_a_typed_nan_is_one_bad_row(text):
    FILE.write_text(text.replace('"x"', "NaN"), encoding="utf-8")
    assert replayed() == [1]
    assert records("rejects.2.jsonl")[0]["reason"].startswith("title: nan")


def test_where_rows_go(sqlite_database, text):
    assert replayed("project", DATABASE_URL="sqlite:///items.db", DATABASE_TABLE="ignored") == [2]
    assert sqlite_database.query("SELECT * FROM items") == ROWS
    with pytest.raises(ConfigurationError, match="-s DATABASE_URL"):
        replayed("project", DATABASE_URL="sqlite:///other.db")
    RejectsFile(FILE).append("out.csv", "why", {"url": "c"})
    assert replayed(DATABASE_URL="sqlite:///other.db", DATABASE_TABLE="books") == [2, 1]
    assert SqliteFile("other.db").query("SELECT * FROM books") == [*ROWS, ("c", None, None)]


@ensureDeferred
async def test_a_feeds_reject_is_stored_as_the_item_would_have_been(sqlite_database):
    colour = Enum("Colour", {"RED": "red"}).RED
    item = {"id": UUID(int=1), "colour": colour, "more": [colour, {2, 1}, b"hi", {"price": Decimal("1.10")}]}
    await store(sqlite_database, [item], ITEM_KEY=None)
    RejectsFile(FILE).append("out.json", "why", item)
    assert replayed(DATABASE_TABLE="items") == [1]
    row = (str(UUID(int=1)), "red", '["red", [1, 2], "hi", {"price": "1.10"}]')
    assert sqlite_database.query("SELECT * FROM items") == [row, row]


@pytest.mark.parametrize("value", [object(), [object()], [float("inf")], {1: "a", "1": "b"}, 16**5000], ids=range(5))
def test_what_only_stands_for_a_value_is_not_stored(sqlite_database, value):
    RejectsFile(FILE).append("out.json", "why", {"n": value})
    assert replayed(DATABASE_TABLE="items") == [0]
    assert records("rejects.2.jsonl")[0]["item"] == records()[0]["item"]
    FILE.write_text(json.dumps(records()[0] | {"item": {"n": 7}}))
    assert replayed(DATABASE_TABLE="items") == [1]
    assert sqlite_database.query("SELECT * FROM items") == [(7,)]
