"""Today's code finishes or opens what each release stored. ``make_samples.py`` says how that came about."""

import csv
import json
import sqlite3
import sys
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import pytest

from tests.release import packing, scenes
from tests.release.scenes import CACHES, FEEDS, JOB, RELEASES, SAMPLES, ShopSite, cache_options, crawl_words
from tests.release.shop_spider import PAGES, SHOP

pytestmark = pytest.mark.once

TITLES = {
    "start": "From start()",
    **{f"page-{number}": f'Página "{number}", for user=jane' for number in PAGES},
    "form": "FormRequest POST application/x-www-form-urlencoded user=jane q=%C3%A9+%26",
    "json": 'JsonRequest PUT application/json user=jane {"q": [1]}',
    "rpc": "XmlRpcRequest POST text/xml user=jane <call/>",
    "rich": "SignedRequest GET text/rich own=1 user=jane",
    "missing": "Status 404",
}
BOOKS = sorted((sku, title, "7.50") for sku, title in TITLES.items())
TOTALS = {"received": 24, "scraped": 18, "dropped": 4, "errored": 2, "in_flight": 0, "spider_errors": 2}
WHOLE_STORE = {"offered": 18, "stored": 18, "rejected": 0, "saved": 0, "buffered": 0}

SQLITE_ROW = {
    "title": "Ünï ✓",
    "price": "7.50",
    "stock": 3,
    "weight": 0.25,
    "published": "2024-02-29",
    "seen": "2024-01-02T03:04:05.000006",
    "cover": b"\x00\xff",
    "tags": '["a", {"b": 1}]',
}
MYSQL_ROW = SQLITE_ROW | {
    "price": Decimal("7.50"),
    "published": date(2024, 2, 29),
    "seen": datetime(2024, 1, 2, 3, 4, 5, 6),
}


class Folder:
    def __init__(self, samples, path):
        self.samples, self.path = samples, path

    def unpack(self, name):
        packing.unpack(self.samples / name, self.path)

    def run(self, *words, site=None):
        return scenes.finish(scenes.start(sys.executable, self.path, *words, site=site), self.path)

    def crawl(self, spider, *options):
        """Returns the numbers of the pages that were fetched, and keeps all paths in ``fetched``."""
        with ShopSite() as site:
            self.run(*crawl_words(spider, *options), site=site)
        self.fetched = [path.removeprefix(SHOP) for path in site.paths]
        return [int(path.partition("?")[2]) for path in self.fetched if path.startswith("/page")]

    def json(self, name):
        return json.loads((self.path / name).read_text("utf-8"))

    def rows(self):
        with closing(sqlite3.connect(self.path / "items.db")) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute("SELECT * FROM items")]

    def stores(self):
        lines = (self.path / "books.jl").read_text("utf-8").splitlines()
        with (self.path / "books.csv").open(encoding="utf-8", newline="") as table:
            return [self.json("books.json"), list(map(json.loads, lines)), list(csv.DictReader(table)), self.rows()]


@pytest.fixture(params=RELEASES)
def folder(request, tmp_path):
    return Folder(SAMPLES / request.param, tmp_path.resolve())


def assert_whole(folder):
    for store in folder.stores():
        assert sorted((item["sku"], item["title"], item["price"]) for item in store) == BOOKS
    summary = folder.json("stats.json")
    ledger = summary["ledger"]
    assert (summary["reason"], ledger["failures"], ledger["requests_left"]) == ("finished", [], 0)
    assert {name: ledger[name] for name in TOTALS} == TOTALS
    assert {pipeline: list(reasons.values()) for pipeline, reasons in ledger["drops"].items()} == {
        "ValidatePipeline": [2],
        "DedupPipeline": [2],
    }
    assert ledger["errors"] == {"Fussy": {"ValueError: cursed": 2}}
    assert [{name: store[name] for name in WHOLE_STORE} for store in ledger["stores"].values()] == [WHOLE_STORE] * 4


def assert_finishes(folder, *options):
    pages = folder.crawl("shop", *JOB, *options)
    assert_whole(folder)
    assert pages == list(range(5, 13))
    assert "/login" not in folder.fetched
    assert folder.json("pages.json") == list(PAGES)


@pytest.mark.parametrize("name", ["job-stopped", "job-killed"])
def test_a_half_done_job_is_finished(folder, name):
    folder.unpack(name)
    assert_finishes(folder)
    assert folder.crawl("shop", *JOB) == [11]  # A pipeline raises for its item, so it is tried again.
    assert_whole(folder)


def test_the_killed_job_has_stores_that_are_ahead_of_its_journal(folder):
    folder.unpack("job-killed")
    assert [len(store) for store in folder.stores()] == [9] * 4

    assert "8 received = 5 scraped + 2 dropped + 1 errored" in folder.run("jobs", "job")


@pytest.mark.parametrize(("name", "options"), [("redis-worker", []), ("redis-workers", ["--workers", "1"])])
def test_a_half_done_redis_crawl_is_finished(folder, redis_server, name, options):
    folder.unpack(name)
    for key in redis_server.client.keys("twscrape:{shop}:*"):
        redis_server.client.delete(key)
    packing.load_redis(redis_server.url, folder.path / "redis.jsonl")
    assert_finishes(folder, *options, "-s", f"FRONTIER_URL={redis_server.url}")


@pytest.mark.parametrize("name", CACHES)
def test_a_cache_replays_its_crawl(folder, name):
    folder.unpack(name)
    folder.crawl("visit", *cache_options(name), "-O", "seen.json")
    assert folder.fetched == []
    texts = ["Welcome", "POST application/x-www-form-urlencoded user=jane q=%C3%A9"]
    assert folder.json("seen.json") == [{"status": 200, "class": "HtmlResponse", "text": text} for text in texts]


def picked(rows, names):
    return {row["sku"]: {name: row[name] for name in names} for row in rows}


@pytest.mark.parametrize(
    ("name", "file", "options"),
    [
        ("rejects", "rejects.jsonl", []),
        ("rejects", "feed-rejects.jsonl", ["-s", "DATABASE_TABLE=items"]),
        ("saved-rows", "saved-rows.jsonl", []),
    ],
)
def test_rows_that_were_set_aside_are_replayed(folder, name, file, options):
    folder.unpack(name)
    folder.run("replay", file, *options)
    assert len(folder.rows()) == 2
    assert picked(folder.rows(), SQLITE_ROW) == {"a": SQLITE_ROW, "b": SQLITE_ROW}


def assert_table_goes_on(rows, usual, new_price):
    """The later crawl changes one row, needs a new column and a wider one, and has a key that differs only in case."""
    usual = usual | {"colour": None}
    assert len(rows) == 3
    assert picked(rows, usual) == {"a": usual, "b": usual | {"price": new_price, "colour": "red"}, "B": usual}


def test_a_created_sqlite_table_takes_more_rows(folder):
    folder.unpack("table-sqlite")
    folder.crawl("rows", "-a", "is_later=1")
    assert_table_goes_on(folder.rows(), SQLITE_ROW, "1234.567")


def test_a_created_mysql_table_takes_more_rows(folder, mysql_database):
    folder.unpack("table-mysql")
    packing.load_mysql(mysql_database, folder.path / "mysql.json")
    folder.crawl("rows", "-a", "is_later=1", "-s", f"DATABASE_URL={mysql_database.url}")
    names = ["sku", "colour", *MYSQL_ROW]
    rows = [dict(zip(names, row, strict=True)) for row in mysql_database.query(f"SELECT {', '.join(names)} FROM items")]
    assert_table_goes_on(rows, MYSQL_ROW, Decimal("1234.567"))


@pytest.mark.parametrize("kind", ["sqlite", "mysql"])
def test_a_created_table_can_start_tracking(folder, request, kind):
    folder.unpack(f"table-{kind}")
    options = ["-sDATABASE_TRACK_CHANGES=1", "--stats-json=stats.json"]
    if kind == "mysql":
        database = request.getfixturevalue("mysql_database")
        packing.load_mysql(database, folder.path / "mysql.json")
        options.append(f"-sDATABASE_URL={database.url}")
    for arguments, expected in [([], [0, 0, 2]), (["-a", "is_later=1"], [1, 1, 0])]:
        folder.crawl("rows", *arguments, *options)
        stats = folder.json("stats.json")["stats"]
        assert [stats[f"changes/{name}"] for name in ("new", "changed", "unchanged")] == expected


def shape(value):
    return {key: shape(member) for key, member in value.items()} if isinstance(value, dict) else type(value)


def kept_of(new, old):
    """``new`` without the keys that ``old`` lacks."""
    return {key: kept_of(new[key], old[key]) for key in old if key in new} if isinstance(old, dict) else new


def test_the_summary_of_the_same_crawl_has_all_that_it_had(folder):
    folder.unpack("summary")
    old = folder.json("stats.json")
    folder.crawl("shop", *FEEDS)
    new = kept_of(folder.json("stats.json"), old)
    assert shape(new) == shape(old)
    assert new | {"stats": None} == old | {"stats": None}
    counts = [name for name in old["stats"] if name.startswith(("ledger/", "item_", "dedup/", "feedexport/"))]
    assert {name: new["stats"][name] for name in counts} == {name: old["stats"][name] for name in counts}
