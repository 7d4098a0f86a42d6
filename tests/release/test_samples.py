"""Today's code finishes or opens what each release stored. ``make_samples.py`` says how that came about."""

import csv
import json
import re
import sqlite3
import sys
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import pytest
from pyarrow.parquet import ParquetFile

from tests.release import packing, scenes
from tests.release.scenes import (
    CACHES,
    FEEDS,
    JOB,
    MONITOR,
    SAMPLES,
    SPOOLED_JOB,
    THIRD_DAY,
    UPLOAD,
    ShopSite,
    cache_options,
    crawl_words,
)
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
    def __init__(self, sample, path, site):
        self.release, self.name, self.path, self.site = sample.parent.name, sample.name, path, site
        # Page 2 raised before the stop. The jobs of 0.1.0 did not keep such a page to try it again.
        self.failed = [] if self.release == "0.1.0" else [2]
        packing.unpack(sample, path, site)

    def run(self, *words, site=None, status=0):
        return scenes.finish(scenes.start(sys.executable, self.path, *words, site=site), self.path, status)

    def crawl(self, spider, *options, status=0):
        """Returns the numbers of the pages that were fetched, and keeps all paths in ``fetched``."""
        self.site.requests.clear()
        self.run(*crawl_words(spider, *options), site=self.site, status=status)
        self.fetched = [path.removeprefix(SHOP) for path in self.site.paths]
        return [int(path.partition("?")[2]) for path in self.fetched if path.startswith("/page")]

    def json(self, name):
        return json.loads((self.path / name).read_text("utf-8"))

    def lines(self, name):
        return [json.loads(line) for line in (self.path / name).read_text("utf-8").splitlines()]

    def rows(self):
        with closing(sqlite3.connect(self.path / "items.db")) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute("SELECT * FROM items")]

    def stores(self):
        with (self.path / "books.csv").open(encoding="utf-8", newline="") as table:
            return [self.json("books.json"), self.lines("books.jl"), list(csv.DictReader(table)), self.rows()]


def samples(*names):
    """Runs a test on these samples, from each release that has them."""
    found = [sample for name in names for sample in sorted(SAMPLES.glob(f"*/{name}"))]
    assert {sample.name for sample in found} == set(names)
    return pytest.mark.parametrize("folder", found, indirect=True, ids=lambda each: f"{each.parent.name}-{each.name}")


@pytest.fixture
def folder(request, tmp_path):
    with ShopSite() as site:
        yield Folder(request.param, tmp_path.resolve(), site)


@pytest.fixture
def served(folder, request):
    """Loads what the sample had in a server, and gives the options that reach it."""
    if (dump := folder.path / "mysql.json").exists():
        packing.load_mysql(database := request.getfixturevalue("mysql_database"), dump)
        return ["-s", f"DATABASE_URL={database.url}"]
    if (dump := folder.path / "redis.jsonl").exists():
        server = request.getfixturevalue("redis_server")
        for key in server.client.keys("twscrape:{shop}:*"):
            server.client.delete(key)
        packing.load_redis(server.url, dump)
        return ["-s", f"FRONTIER_URL={server.url}", *(["--workers", "1"] if folder.name.endswith("workers") else [])]
    return []


def books(store):
    return sorted((item["sku"], item["title"], str(item["price"])) for item in store)


def assert_whole(folder):
    for store in folder.stores():
        assert books(store) == BOOKS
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
    assert pages == [*folder.failed, *range(5, 13)]
    assert "/login" not in folder.fetched
    assert folder.json("pages.json") == [*PAGES[:4], *pages]


@samples("job-stopped", "job-killed")
def test_a_half_done_job_is_finished(folder):
    assert_finishes(folder)
    assert folder.crawl("shop", *JOB) == [*folder.failed, 11]  # A pipeline raises for its item, so it is tried again.
    assert_whole(folder)


@samples("job-killed")
def test_the_killed_job_has_stores_that_are_ahead_of_its_journal(folder):
    assert [len(store) for store in folder.stores()] == [9] * 4

    errored = 0 if folder.failed else 1  # An error counts with its page, which is being tried again.
    assert f"{7 + errored} received = 5 scraped + 2 dropped + {errored} errored" in folder.run("jobs", "job")


@samples("redis-worker", "redis-workers")
def test_a_half_done_redis_crawl_is_finished(folder, served):
    assert_finishes(folder, *served)


@samples("spooled-job", "spooled-workers")
def test_a_half_done_job_delivers_what_it_had_spooled(folder, served):
    (folder.path / "outbox").mkdir(exist_ok=True)
    assert folder.crawl("shop", *SPOOLED_JOB, *served) == [*folder.failed, *range(5, 13)]
    assert books(folder.lines("outbox/books.jl")) == BOOKS
    assert books(ParquetFile(folder.path / "books.parquet").read().to_pylist()) == BOOKS
    stores = folder.json("stats.json")["ledger"]["stores"].values()
    assert [{name: store[name] for name in WHOLE_STORE} for store in stores] == [WHOLE_STORE] * 3


FIRST_DAY = [(f"page-{number}", TITLES[f"page-{number}"], f"{number}0") for number in range(1, 5)]


@samples("undelivered")
def test_a_file_that_was_kept_is_delivered(folder):
    (folder.path / "outbox").mkdir()
    assert folder.crawl("prices", *UPLOAD, "--deliver", "undelivered/books.kept.jl") == []
    assert books(folder.lines("outbox/books.jl")) == FIRST_DAY


@samples("failed-pages")
def test_a_failed_page_is_retried_with_its_cookie_and_repeats_nothing(folder):
    assert folder.crawl("prices", "-O", "books.jl", "--retry", "failed-pages.jsonl") == [2, 3, 4]
    assert books(folder.lines("books.jl")) == FIRST_DAY
    assert not (folder.path / "failed-pages.jsonl").exists()


@samples("monitor-sqlite", "monitor-mysql")
def test_tracked_changes_go_on_and_a_held_row_is_written(folder, served):
    assert folder.crawl("prices", *THIRD_DAY, *served) == [5]
    changes = json.loads(folder.run("changes", "--run", "all", "--format", "json", *MONITOR, *served))
    by_run = {}
    for change in changes:
        by_run.setdefault(change["run"], []).append((change["kind"], change["key"], change["old"], change["new"]))
    assert [sorted(found) for found in by_run.values()] == [
        [("new", f"page-{number}", None, None) for number in range(1, 5)],
        [("changed", "page-2", "20", "21"), ("new", "page-5", None, None), ("vanished", "page-4", None, None)],
        [("changed", "page-1", "10", None), ("changed", "page-2", "21", "22"), ("vanished", "page-3", None, None)],
    ]


@samples("monitor-sqlite")
def test_a_run_is_judged_by_the_history_and_joins_it(folder):
    folder.crawl("prices", *THIRD_DAY, "-s", "EXPECT_MAX_FALL=0.1", status=1)
    assert "usually 4" in folder.json("stats.json")["ledger"]["missed_expectations"][0]
    listed = re.findall(r"^ *(\d) .* prices +(\w+) +(\d)", folder.run("runs", *MONITOR), re.MULTILINE)
    assert listed == [("1", "good", "4"), ("2", "good", "4"), ("3", "missed", "3")]


@samples(*CACHES)
def test_a_cache_replays_its_crawl(folder):
    folder.crawl("visit", *cache_options(folder.name), "-O", "seen.json")
    assert folder.fetched == []
    texts = ["Welcome", "POST application/x-www-form-urlencoded user=jane q=%C3%A9"]
    assert folder.json("seen.json") == [{"status": 200, "class": "HtmlResponse", "text": text} for text in texts]


def picked(rows, names):
    return {row["sku"]: {name: row[name] for name in names} for row in rows}


def assert_replays(folder, *words):
    folder.run("replay", *words)
    assert len(folder.rows()) == 2
    assert picked(folder.rows(), SQLITE_ROW) == {"a": SQLITE_ROW, "b": SQLITE_ROW}


@samples("rejects")
@pytest.mark.parametrize("words", [["rejects.jsonl"], ["feed-rejects.jsonl", "-s", "DATABASE_TABLE=items"]])
def test_rejected_rows_are_replayed(folder, words):
    assert_replays(folder, *words)


@samples("saved-rows")
def test_saved_rows_are_replayed(folder):
    assert_replays(folder, "saved-rows.jsonl")


def assert_table_goes_on(rows, usual, new_price):
    """The later crawl changes one row, needs a new column and a wider one, and has a key that differs only in case."""
    usual = usual | {"colour": None}
    assert len(rows) == 3
    assert picked(rows, usual) == {"a": usual, "b": usual | {"price": new_price, "colour": "red"}, "B": usual}


@samples("table-sqlite")
def test_a_created_sqlite_table_takes_more_rows(folder):
    folder.crawl("rows", "-a", "is_later=1")
    assert_table_goes_on(folder.rows(), SQLITE_ROW, "1234.567")


@samples("table-mysql")
def test_a_created_mysql_table_takes_more_rows(folder, served, mysql_database):
    folder.crawl("rows", "-a", "is_later=1", *served)
    names = ["sku", "colour", *MYSQL_ROW]
    rows = [dict(zip(names, row, strict=True)) for row in mysql_database.query(f"SELECT {', '.join(names)} FROM items")]
    assert_table_goes_on(rows, MYSQL_ROW, Decimal("1234.567"))


@samples("table-sqlite", "table-mysql")
def test_a_created_table_can_start_tracking(folder, served):
    options = ["-sDATABASE_TRACK_CHANGES=1", "--stats-json=stats.json", *served]
    for arguments, expected in [([], [0, 0, 2]), (["-a", "is_later=1"], [1, 1, 0])]:
        folder.crawl("rows", *arguments, *options)
        stats = folder.json("stats.json")["stats"]
        assert [stats[f"changes/{name}"] for name in ("new", "changed", "unchanged")] == expected


def shape(value):
    return {key: shape(member) for key, member in value.items()} if isinstance(value, dict) else type(value)


def kept_of(new, old):
    """``new`` without the keys that ``old`` lacks."""
    return {key: kept_of(new[key], old[key]) for key in old if key in new} if isinstance(old, dict) else new


@samples("summary")
def test_the_summary_of_the_same_crawl_has_all_that_it_had(folder):
    old = folder.json("stats.json")
    folder.crawl("shop", *FEEDS)
    new = kept_of(folder.json("stats.json"), old)
    assert shape(new) == shape(old)
    assert new | {"stats": None} == old | {"stats": None}
    counts = [name for name in old["stats"] if name.startswith(("ledger/", "item_", "dedup/", "feedexport/"))]
    assert {name: new["stats"][name] for name in counts} == {name: old["stats"][name] for name in counts}
