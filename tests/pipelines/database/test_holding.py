from decimal import Decimal
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred

from tests.pipelines.database.harness import balanced, held_back_file, records
from tests.pipelines.database.monitoring import BRANDS_EXPECTED, products, run
from twscrape.base.settings import Settings
from twscrape.exceptions import CloseSpider
from twscrape.pipelines.database.replay import replay


def brands(database):
    return dict(database.query("SELECT sku, brand FROM items"))


def held(database):
    return database.query("SELECT count(*) FROM _twscrape_held")[0][0]


@ensureDeferred
async def test_a_run_that_misses_empties_nothing_and_keeps_the_rows_for_replay(database):
    await run(database, products(450), **BRANDS_EXPECTED)
    before = sorted(database.query("SELECT * FROM items"))
    fresh = {"sku": "fresh", "brand": None, "price": 1}
    crawler = await run(database, [*products(450, brand=None, price=7), fresh], **BRANDS_EXPECTED)
    assert (crawler.result.exit_status(), balanced(crawler).stored, balanced(crawler).saved) == (1, 1, 450)
    assert sorted(database.query("SELECT * FROM items")) == [("fresh", None, 1), *before]
    assert (len(records(held_back_file())), held(database)) == (450, 0)
    ((_, ledger),) = replay(held_back_file(), Settings(crawler.settings.copy_to_dict()))
    assert ledger.stored == 450
    assert database.query("SELECT count(brand), sum(price) FROM items") == [(0, 450 * 7 + 1)]


@ensureDeferred
async def test_replaying_what_one_bad_run_held_back_leaves_out_the_rows_of_another(database):
    await run(database, products(3), **BRANDS_EXPECTED)
    await run(database, products(3, brand=None), **BRANDS_EXPECTED)
    crawler = await run(database, products(1, brand=None), **BRANDS_EXPECTED)
    (advice,) = balanced(crawler).notes
    replay(Path(advice.rpartition("twscrape replay ")[2]), Settings(crawler.settings.copy_to_dict()))
    assert brands(database) == {"p0": None, "p1": "Acme", "p2": "Acme"}
    assert not Path("saved-rows.jsonl").exists()


@ensureDeferred
async def test_every_kind_of_emptying_is_held_and_nothing_else(database):
    full = {"brand": "Acme", "tags": ["a"], "specs": {"a": 1}, "image": b"\xff", "price": Decimal("1.5"), "on": True}
    empties = [("brand", ""), ("brand", " \n"), ("tags", []), ("specs", {}), ("image", b""), ("price", None)]
    others = [{"price": 0}, {"on": False}, {"was_empty": None}, {"brand": "Bolt"}]
    await run(database, [{"sku": number, "was_empty": "", **full} for number in range(10)], EXPECT_ITEMS=1)
    changes = [dict([pair]) for pair in empties] + others
    crawler = await run(database, [{"sku": at, **each} for at, each in enumerate(changes)], EXPECT_ITEMS=11)
    assert sorted(record["item"]["sku"] for record in records(held_back_file())) == [0, 1, 2, 3, 4, 5]
    assert (balanced(crawler).stored, brands(database)[9]) == (4, "Bolt")


@pytest.mark.parametrize("batch_size", [1, 200])
@ensureDeferred
async def test_a_good_run_writes_what_it_held_in_the_order_given(database, batch_size):
    await run(database, products(9), **BRANDS_EXPECTED)
    items = [{"sku": "p0", "brand": None, "price": 50}, {"sku": "p1", "brand": None}, {"sku": "p0", "brand": "Bolt"}]
    crawler = await run(database, items + products(9)[2:], DATABASE_BATCH_SIZE=batch_size, **BRANDS_EXPECTED)
    assert (crawler.result.exit_status(), balanced(crawler).stored, held(database)) == (0, 10, 0)
    assert sorted(database.query("SELECT * FROM items"))[:2] == [("p0", "Bolt", 50), ("p1", None, 1)]


@ensureDeferred
async def test_a_held_row_that_the_table_then_refuses_is_rejected(database):
    database.query("CREATE TABLE items (sku VARCHAR(20) PRIMARY KEY, brand VARCHAR(20) NOT NULL, price INT)")
    await run(database, products(4), **BRANDS_EXPECTED)
    crawler = await run(database, products(1, brand=None) + products(4)[1:], **BRANDS_EXPECTED)
    assert (balanced(crawler).stored, balanced(crawler).rejected, held(database)) == (3, 1, 0)
    assert [record["item"]["sku"] for record in records()] == ["p0"]


@ensureDeferred
async def test_a_run_that_is_cut_short_and_misses_nothing_writes_what_it_held(sqlite_database):
    await run(sqlite_database, products(4), **BRANDS_EXPECTED)
    crawler = await run(sqlite_database, [*products(1, brand=None), CloseSpider("enough")], **BRANDS_EXPECTED)
    assert (crawler.result.exit_status(), brands(sqlite_database)["p0"]) == (0, None)


@ensureDeferred
async def test_a_paused_job_goes_on_holding_until_a_good_run_outdates_it(database):
    await run(database, products(4), **BRANDS_EXPECTED)
    paused = await run(database, [*products(1, brand=None), CloseSpider("enough")], JOBDIR="job", **BRANDS_EXPECTED)
    assert (paused.result.exit_status(), brands(database)["p0"], held(database)) == (0, "Acme", 1)
    assert "wait in _twscrape_held" in balanced(paused).notes[0]
    await run(database, products(4), {"shop": "another"}, **BRANDS_EXPECTED)
    assert held(database) == 1
    await run(database, products(4), **BRANDS_EXPECTED)
    assert (held(database), brands(database)["p0"]) == (0, "Acme")


@pytest.mark.once
@ensureDeferred
async def test_a_row_that_cannot_be_held_is_rejected(postgresql_database):
    database = postgresql_database
    await run(database, products(4), **BRANDS_EXPECTED)
    database.query("CREATE TYPE _twscrape_held AS ENUM ()")  # Its name is taken, so the table cannot be made.
    crawler = await run(database, products(1, brand=None) + products(4)[1:], **BRANDS_EXPECTED)
    assert (balanced(crawler).stored, balanced(crawler).rejected, brands(database)["p0"]) == (3, 1, "Acme")
    assert "cannot wait for the run's verdict" in records()[0]["reason"]


@ensureDeferred
async def test_no_side_table_is_made_until_a_row_has_to_wait(sqlite_database):
    await run(sqlite_database, products(4), **BRANDS_EXPECTED)
    await run(sqlite_database, products(4, price=9), **BRANDS_EXPECTED)
    await run(sqlite_database, products(4, brand=None))
    assert sqlite_database.query("SELECT name FROM sqlite_master WHERE type = 'table'") == [("items",)]
    assert set(brands(sqlite_database).values()) == {None}
