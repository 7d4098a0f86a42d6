import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest
from pytest_twisted import ensureDeferred

from tests.pipelines.database.harness import CommitCutter, balanced, dialect_of, held_back_file
from tests.pipelines.database.monitoring import (
    BRANDS_EXPECTED,
    TRACKED,
    counts,
    found_by,
    products,
    run,
    whole_history,
)
from twscrape.base.settings import Settings
from twscrape.exceptions import CloseSpider, ConfigurationError
from twscrape.pipelines import DatabasePipeline, ValidatePipeline
from twscrape.pipelines.database.changes.listing import changes_of_run
from twscrape.pipelines.database.replay import replay

EVERY_KIND = {
    "text": "O'Hara \\ 100% 李 😀",
    "whole": 2**62,
    "long": 10**30,
    "real": 0.1 + 0.2,
    "tiny": 1e-7,
    "amount": Decimal("7.5"),
    "flag": True,
    "day": date(2026, 5, 4),
    "moment": datetime(2026, 5, 4, 10, 0, 0, 500, timezone(timedelta(hours=2))),
    "clock": time(10, 30),
    "image": b"\xff\0",
    "nested": {"b": [1, Decimal("2.50")], "a": None},
    "nothing": None,
}


def stamps(database):
    rows = database.query("SELECT sku, _first_seen, _last_changed, _last_seen, _vanished FROM items")
    return {sku: times for sku, *times in rows}


def load(crawler):
    ((_, ledger),) = replay(held_back_file(), Settings(crawler.settings.copy_to_dict()))
    assert ledger.is_whole
    return ledger


@ensureDeferred
async def test_new_changed_unchanged_vanished_and_back(database):
    assert counts(await run(database, products(450), **TRACKED)) == (450, 0, 0, 0)
    first = stamps(database)
    items = products(451)[1:]
    items[0] |= {"price": 99, "brand": None}
    second = await run(database, items, **TRACKED)
    assert counts(second) == (1, 1, 448, 1)
    assert balanced(second).notes == ["Changes: 1 new, 1 changed, 448 unchanged, 1 vanished"]
    assert found_by(second) == [
        ("changed", "p1", "brand", "Acme", None),
        ("changed", "p1", "price", "1", "99"),
        ("new", "p450"),
        ("vanished", "p0"),
    ]
    now = stamps(database)
    then, seen = first["p2"][0], now["p2"][2]
    assert then < seen < now["p0"][3]
    assert (now["p0"][:3], now["p1"], now["p2"]) == ([then] * 3, [then, seen, seen, None], [then, then, seen, None])
    assert found_by(await run(database, items, **TRACKED)) == []
    back = await run(database, [*products(1, price=5), *items], **TRACKED)
    assert (counts(back), found_by(back)) == ((1, 0, 450, 0), [("changed", "p0", "price", "0", "5"), ("new", "p0")])
    assert stamps(database)["p0"][::3] == [then, None]


@ensureDeferred
async def test_the_same_value_is_no_change_however_it_is_kept(database):
    await run(database, [{"sku": "a", **EVERY_KIND}], **TRACKED)
    respelt = {"amount": Decimal("7.500"), "nested": {"a": None, "b": [1, Decimal("2.50")]}}
    widening = {"sku": "b", "whole": Decimal("0.5"), "amount": "ask", "flag": 2, "day": "soon"}
    assert counts(await run(database, [{"sku": "a", **EVERY_KIND, **respelt}], **TRACKED)) == (0, 0, 1, 0)
    assert found_by(await run(database, [widening, {"sku": "a", **EVERY_KIND}], **TRACKED)) == [("new", "b")]


@ensureDeferred
async def test_the_smallest_difference_is_a_change(database):
    before = EVERY_KIND | {"version": "1.10", "name": "emma", "word": "a"}
    after = {"version": "1.1", "name": "Emma", "word": "a ", "whole": 2**62 + 1, "real": 0.3, "flag": False}
    after |= {"image": b"\xff\1", "nested": {"b": [True, Decimal("2.50")], "a": None}, "nothing": ""}
    after["moment"] = before["moment"] + timedelta(microseconds=1)
    await run(database, [{"sku": "a", **before}], **TRACKED)
    crawler = await run(database, [{"sku": "a", **after}], **TRACKED)
    found = {field: values for _, _, field, *values in found_by(crawler)}
    assert found.keys() == after.keys()
    assert (found["flag"], found["image"], found["nothing"]) == (["1", "0"], ["\\xff00", "\\xff01"], [None, ""])


@pytest.mark.parametrize(
    ("item_key", "keys"),
    [
        ("sku", [1, 2, 3]),
        ("sku", ["a", "A", "a ", "it's \\ 😀", "x" * 3000]),
        ("shop,sku", ["007", 7, "7.0"]),
        ("sku", [Decimal("1.5"), Decimal(2), Decimal("2.25")]),
        ("shop,sku", [datetime(2026, 1, 1, hour) for hour in (1, 2, 3)]),
        ("sku", [b"\xff", b"\xfe", b"a"]),
    ],
    ids=["integers", "alike", "mixed", "decimals", "times", "bytes"],
)
@ensureDeferred
async def test_keys_of_every_kind(database, item_key, keys):
    items = [{"shop": 1, "sku": key, "price": 1} for key in keys]
    await run(database, [items[0], items[-1]], ITEM_KEY=item_key, **TRACKED)
    crawler = await run(database, [items[0] | {"price": 2}, *items[1:-1]], ITEM_KEY=item_key, **TRACKED)
    assert counts(crawler) == (len(keys) - 2, 1, 0, 1)
    assert database.query("SELECT count(*) FROM items WHERE _last_changed > _first_seen") == [(1,)]


@pytest.mark.parametrize("batch_size", [1, 200])
@ensureDeferred
async def test_an_item_that_comes_several_times_counts_by_its_net_change(database, batch_size):
    def day(*prices):
        items = [{"sku": "a", "brand": "Acme"}, *({"sku": "a", "price": price} for price in prices)]
        return run(database, items, DATABASE_BATCH_SIZE=batch_size, **TRACKED)

    assert found_by(await day(1, 2)) == [("new", "a")]
    changed_at = stamps(database)["a"][1]
    assert (counts(await day(1, 2)), stamps(database)["a"][1]) == ((0, 0, 1, 0), changed_at)
    assert found_by(await day(1, 3, 4)) == [("changed", "a", "price", "2", "4")]


@ensureDeferred
async def test_untracked_fields_are_stored_and_keyless_items_ignored(sqlite_database):
    settings = TRACKED | {"DATABASE_UNTRACKED_FIELDS": "time", "DATABASE_COLUMNS": {"time": "scraped"}}
    await run(sqlite_database, [*products(1, time=1), {"price": 1}], **settings)
    assert counts(await run(sqlite_database, [*products(1, time=2), {"price": 1}], **settings)) == (0, 0, 1, 0)
    assert sqlite_database.query("SELECT scraped FROM items WHERE sku = 'p0'") == [(2,)]


@pytest.mark.parametrize(
    ("items", "options", "why"),
    [
        ([*products(2), KeyError()], {}, "pages failed"),
        ([*products(2), CloseSpider("enough")], {}, "the run was partial"),
        (products(2), {"EXPECT_ITEMS": 3}, "the run missed its expectations"),
        ([*products(2), {"sku": "p2", "price": float("nan")}], {}, "rows were rejected"),
        ([], {}, ""),
        (products(2), {"arguments": {"category": "toys"}}, ""),
    ],
)
@ensureDeferred
async def test_nothing_vanishes_unless_the_same_crawl_was_complete_and_good(sqlite_database, items, options, why):
    await run(sqlite_database, products(3), **TRACKED)
    crawler = await run(sqlite_database, items, **options, **TRACKED)
    assert found_by(crawler) == []
    assert why in balanced(crawler).notes[-1]


@ensureDeferred
async def test_a_held_row_is_a_change_once_it_is_written_and_has_not_vanished(database):
    await run(database, products(3), **TRACKED, **BRANDS_EXPECTED)
    crawler = await run(database, products(1, brand=None) + products(3)[1:], **TRACKED, **BRANDS_EXPECTED)
    assert (counts(crawler), found_by(crawler)) == ((0, 1, 2, 0), [("changed", "p0", "brand", "Acme", None)])


@ensureDeferred
async def test_a_replay_counts_once_for_its_run_and_never_undoes_a_later_one(database):
    await run(database, products(3), **TRACKED)
    missed = await run(database, products(3, brand=None), **TRACKED, **BRANDS_EXPECTED)
    await run(database, [*products(1, brand="Bolt"), CloseSpider("enough")], **TRACKED)
    for _ in range(2):
        assert load(missed).notes[0].startswith("1 of these were left out, because a later run")
        assert found_by(missed) == [("changed", sku, "brand", "Acme", None) for sku in ("p1", "p2")]
    assert sorted(database.query("SELECT sku, brand FROM items")) == [("p0", "Bolt"), ("p1", None), ("p2", None)]


@ensureDeferred
async def test_a_table_from_before_tracking_has_its_rows_compared(database):
    await run(database, products(3))
    crawler = await run(database, products(1, price=9) + products(3)[1:], **TRACKED)
    assert (counts(crawler), stamps(database)["p0"][0]) == ((0, 1, 2, 0), None)


@ensureDeferred
async def test_a_table_of_ones_own_gains_the_columns_and_a_refused_row_leaves_no_history(database):
    database.query("CREATE TABLE items (sku VARCHAR(9) PRIMARY KEY, brand TEXT, price INT CHECK (price < 50))")
    database.query("INSERT INTO items VALUES ('p0', 'Acme', 0)")
    first = await run(database, products(2), **TRACKED)
    assert counts(first) == (1, 0, 1, 0)
    assert "added these columns to your table: _first_seen, _last_seen" in "".join(balanced(first).notes)
    await run(database, products(3), **TRACKED)
    items = [{"sku": "p0", "price": 99}, {"sku": "p1", "price": 9}, {"sku": "p9", "price": 99}]
    assert found_by(await run(database, items, **TRACKED)) == [("changed", "p1", "price", "1", "9")]


@pytest.mark.once
@ensureDeferred
async def test_columns_that_cannot_be_added_are_asked_for(postgresql_database):
    database = postgresql_database
    database.query("CREATE TYPE product AS (sku text, brand text, price int)")
    database.query("CREATE TABLE items OF product (PRIMARY KEY (sku))")
    with pytest.raises(ConfigurationError, match=r"could not add its columns: .*typed table") as refusal:
        await run(database, products(3), **TRACKED)
    for statement in ["ALTER TABLE items NOT OF", *re.findall("ALTER [^;]+", str(refusal.value))]:
        database.query(statement)
    assert counts(await run(database, products(3), **TRACKED)) == (3, 0, 0, 0)


@ensureDeferred
async def test_an_item_that_was_dropped_has_not_vanished(database):
    settings = TRACKED | {"ITEM_PIPELINES": {ValidatePipeline: 1, DatabasePipeline: 2}, "REQUIRED_FIELDS": ["price"]}
    items = [{"sku": number, "price": 1} for number in range(300)]
    await run(database, items, **settings)
    before = stamps(database)[2]
    dropped = [{"sku": key} for key in ("no number", None, float("nan"), [1], *range(2, 300))]
    crawler = await run(database, [items[1], *dropped], **settings)
    assert (counts(crawler), found_by(crawler), stamps(database)[2]) == ((0, 0, 1, 1), [("vanished", "0")], before)
    assert found_by(await run(database, items[1:-1], **settings)) == [("vanished", "299")]


@ensureDeferred
async def test_a_difference_that_the_key_or_collation_hides_is_found(database):
    nocase = {"sqlite": "COLLATE NOCASE", "mysql": "COLLATE utf8mb4_general_ci"}.get(dialect_of(database), "")
    database.query(f"CREATE TABLE items (sku VARCHAR(9) PRIMARY KEY, a VARCHAR(9) {nocase}, column1 VARCHAR(9))")
    rows = [("case", "x", ""), ("gap", "x\x1fy", "z"), ("none", "", None), ("twice", "x", "x"), ("same", "\x1e", None)]
    await run(database, [dict(zip(("sku", "a", "column1"), row, strict=True)) for row in rows], **TRACKED)
    rows[:3] = [("case", "X", ""), ("gap", "x", "y\x1fz"), ("none", None, "")]
    for more, changed in [([], {"case", "gap", "none"}), ([("twice", "y", "x")], {"twice"})]:
        items = [dict(zip(("sku", "a", "column1"), row, strict=True)) for row in rows + more]
        crawler = await run(database, items, **TRACKED)
        assert {change[:2] for change in found_by(crawler)} == {("changed", key) for key in changed}


@pytest.mark.parametrize("price", ["3", "-7.5", "-0", "1E+2", "1234567890" * 4 + ".125"])
@ensureDeferred
async def test_the_history_spells_a_value_as_the_table_does(database, price):
    def day(*prices):
        items = [{"sku": f"p{at}", "price": Decimal(each), "stock": len(each)} for at, each in enumerate(prices)]
        return run(database, items, **TRACKED)

    await day("1.11", "2.22")
    (new,) = [change[-1] for change in found_by(await day(price, "2.22")) if change[2] == "price"]
    as_text = "CHAR" if dialect_of(database) == "mysql" else "TEXT"
    assert database.query(f"SELECT CAST(price AS {as_text}) FROM items WHERE sku = 'p0'") == [(new,)]


@ensureDeferred
async def test_a_value_that_one_batch_changes_and_restores_is_no_change(database):
    await run(database, products(2), **TRACKED)
    assert found_by(await run(database, products(1, price=9) + products(2), **TRACKED)) == []


@ensureDeferred
async def test_the_history_is_in_the_transaction_of_its_row(database):
    await run(database, products(2), **TRACKED)
    if dialect_of(database) == "sqlite":
        database.query("CREATE UNIQUE INDEX one_entry ON _twscrape_changes (item_key)")
    else:
        database.query("ALTER TABLE _twscrape_changes ADD CHECK (kind = 'new')")
    assert balanced(await run(database, products(3, price=9), **TRACKED)).rejected == 2
    assert sorted(database.query("SELECT price FROM items")) == [(0,), (1,), (9,)]


@pytest.mark.parametrize("moment", ["before", "after"])
@ensureDeferred
async def test_a_connection_lost_in_a_commit_records_each_change_once(served, moment):
    await run(served, products(2), **TRACKED)
    cutter = CommitCutter(served.server.port)
    in_clear = "?ssl=false" if dialect_of(served) == "mysql" else ""

    def items():
        cutter.armed = moment
        yield from products(3, price=9)

    try:
        crawler = await run(served, items(), DATABASE_URL=served.url_at(cutter.port) + in_clear, **TRACKED)
    finally:
        cutter.close()
    assert (cutter.armed, counts(crawler), len(whole_history(served))) == (None, (1, 2, 0, 0), 5)


@ensureDeferred
async def test_a_stored_key_with_a_trailing_space_is_another_item(mysql_database):
    await run(mysql_database, [{"sku": "a", "price": 1}, {"sku": "a ", "price": 1}], **TRACKED)
    assert counts(await run(mysql_database, [{"sku": "a", "price": 2}], **TRACKED)) == (0, 1, 0, 1)
    assert mysql_database.query("SELECT sku FROM items WHERE _last_changed > _first_seen") == [("a",)]


@pytest.mark.once
@ensureDeferred
async def test_a_table_wider_than_a_mysql_row(mysql_database):
    wide = {f"field{number}": "text" for number in range(210)}
    await run(mysql_database, [{"sku": "a", **wide}], **TRACKED)
    crawler = await run(mysql_database, [{"sku": "a", **wide, "field209": "other"}], **TRACKED)
    assert found_by(crawler) == [("changed", "a", "field209", "text", "other")]


@ensureDeferred
async def test_what_is_refused_at_the_start(sqlite_database):
    with pytest.raises(ConfigurationError, match="DATABASE_TRACK_CHANGES needs ITEM_KEY"):
        await run(sqlite_database, [], ITEM_KEY=None, **TRACKED)
    assert changes_of_run(Settings({"DATABASE_URL": sqlite_database.url}), "any") == []
    assert not sqlite_database.path.exists()
    crawler = await run(sqlite_database, products(1), **TRACKED)
    sqlite_database.query("UPDATE _twscrape_runs SET format = 2")
    with pytest.raises(ConfigurationError, match="format 2, from a newer twscrape"):
        await run(sqlite_database, [], **TRACKED)
    with pytest.raises(ConfigurationError, match="format 2, from a newer twscrape"):
        found_by(crawler)
