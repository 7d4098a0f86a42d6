"""Batching, back-pressure, checkpoints and last resorts, on SQLite."""

import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest_twisted import ensureDeferred
from twisted.internet.defer import Deferred, gatherResults
from twisted.internet.task import Clock

from tests.pipelines.database.harness import (
    SqliteFile,
    assert_each_once,
    balanced,
    books,
    crawl_into,
    opened,
    pipeline_of,
    records,
    until,
)
from tests.support import make_crawler
from tests.support.processes import run
from twscrape.base.account import StoreLedger
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines import DatabasePipeline, MySqlPipeline
from twscrape.pipelines.database.errors import DatabaseError
from twscrape.pipelines.database.loader import Loader
from twscrape.pipelines.database.target import Target, parse_url


@ensureDeferred
async def test_flushes_on_size_on_the_timer_at_a_checkpoint_and_at_close(sqlite_database):
    clock, items = Clock(), books(6)
    pipeline = await opened(sqlite_database, reactor=clock, DATABASE_BATCH_SIZE="3")
    ledger = balanced(pipeline.crawler)
    assert [pipeline.process_item(item) for item in items[:4]] == items[:4]
    await until(lambda: ledger.stored)
    assert (ledger.stored, ledger.buffered) == (3, 1)
    clock.advance(1)
    await until(lambda: ledger.stored == 4)
    pipeline.process_item(items[4])
    await gatherResults([pipeline.checkpoint(), pipeline.checkpoint()])
    assert_each_once(sqlite_database, items[:5], ledger)
    assert pipeline.checkpoint().called
    pipeline.process_item(items[5])
    await pipeline.close_spider()
    assert_each_once(sqlite_database, items, ledger)
    assert clock.getDelayedCalls() == []


@ensureDeferred
async def test_items_wait_only_while_the_writer_is_behind(sqlite_database):
    pipeline, items = await opened(sqlite_database, reactor=Clock(), DATABASE_BATCH_SIZE=10), books(45)
    with sqlite_database.connect() as holder:
        holder.execute("BEGIN IMMEDIATE")
        results = [pipeline.process_item(item) for item in items]
        assert results[:39] == items[:39]
        assert all(isinstance(result, Deferred) and not result.called for result in results[39:])
        results[-1].addErrback(lambda _: None).cancel()
    assert await gatherResults(results[39:-1]) == items[39:-1]
    await pipeline.close_spider()
    assert_each_once(sqlite_database, items, balanced(pipeline.crawler))


@pytest.mark.parametrize(("batch_size", "concurrent_items"), [(1, 1), (7, 1), (200, 3), (100_000, 100)])
@ensureDeferred
async def test_a_part_filled_batch_holds_nothing_up(sqlite_database, batch_size, concurrent_items):
    options = {"DATABASE_BATCH_SIZE": batch_size, "CONCURRENT_ITEMS": concurrent_items, "DATABASE_FLUSH_INTERVAL": 999}
    items = books(40 if batch_size == 1 else 1050)
    crawler = await crawl_into(sqlite_database, items, **options)
    assert_each_once(sqlite_database, items, balanced(crawler))


@pytest.mark.parametrize("can_save", [True, False])
@ensureDeferred
async def test_a_lock_past_the_deadline(sqlite_database, caplog, can_save):
    if not can_save:
        Path("saved-rows.jsonl").mkdir()
    pipeline = await opened(sqlite_database, DATABASE_OUTAGE_TIMEOUT=0.05)
    with sqlite_database.connect() as holder:
        holder.execute("BEGIN IMMEDIATE")
        pipeline.process_item({"url": "precious"})
        if can_save:
            await pipeline.checkpoint()
            assert [record["item"] for record in records("saved-rows.jsonl")] == [{"url": "precious"}]
        else:
            with pytest.raises(DatabaseError, match="neither stored nor saved"):
                await pipeline.checkpoint()
            assert '{"url": "precious"}' in caplog.text
    await pipeline.close_spider()
    assert "database is locked. Retrying" in caplog.text
    assert (balanced(pipeline.crawler).saved, balanced(pipeline.crawler).buffered) == (can_save, not can_save)
    assert "DATABASE_OUTAGE_TIMEOUT" in pipeline.crawler.ledger.failures[0]


@ensureDeferred
async def test_stopping_the_crawl_cuts_the_wait_short(sqlite_database, monkeypatch):
    async def lock_and_stop(crawler):
        await pipeline_of(crawler).checkpoint()
        holder.execute("BEGIN IMMEDIATE")
        crawler.engine.stop()

    monkeypatch.setattr("twscrape.pipelines.database.loader._PATIENCE_WHEN_STOPPING", 0)
    monkeypatch.setattr("twscrape.pipelines.database.sqlite._LOCK_WAIT", 0)
    with sqlite_database.connect() as holder:
        crawler = await crawl_into(sqlite_database, books(1000), lock_and_stop)
    assert_each_once(sqlite_database, books(300), balanced(crawler))
    assert "stopped while waiting" in crawler.ledger.failures[0]


STOPPED = """
import sqlite3
from twisted.internet import reactor
import twscrape
from twscrape.pipelines import DatabasePipeline

crawler = twscrape.Crawler(type("S", (twscrape.Spider,), {"name": "s"}), {"DATABASE_BATCH_SIZE": 2}, reactor=reactor)
crawler.prepare()
pipeline, holder = DatabasePipeline.from_crawler(crawler), sqlite3.connect("items.db")

def offer_and_stop(_):
    holder.execute("BEGIN IMMEDIATE")
    for number in range(5):
        pipeline.process_item({"n": number})
    reactor.callLater(0, reactor.stop)

pipeline.open_spider().addCallback(offer_and_stop)
reactor.run()
print(*crawler.ledger.stores.values())
"""


@pytest.mark.once
def test_a_forced_stop_saves_what_is_pending():
    result = run(sys.executable, "-c", STOPPED)
    assert "5 offered = 0 stored + 0 rejected + 5 saved for replay + 0 buffered" in result.stdout, result.stderr
    assert sorted(record["item"]["n"] for record in records("saved-rows.jsonl")) == [0, 1, 2, 3, 4]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([1, "a", None, -1, -2, float("nan")])), min_size=1))
def test_a_batch_ends_as_if_its_rows_were_written_one_by_one(tmp_path_factory, pairs):
    folder = tmp_path_factory.mktemp("batch")
    database = SqliteFile(folder / "items.db")
    database.query("CREATE TABLE items (url PRIMARY KEY, n CHECK (n <> -1))")
    undo = "BEGIN SELECT RAISE(ROLLBACK, 'no'); END"  # Undoes the rows before it as well.
    database.query(f"CREATE TRIGGER undo BEFORE INSERT ON items WHEN new.n = -2 {undo}")
    loader = Loader(Target(parse_url(database.url), "items", ("url",), {}, 1), folder / "rejects", folder / "saved")
    rows, ledger = [{"url": url, "n": n} for url, n in pairs], StoreLedger()
    ledger.offer(len(rows))
    loader.load(rows).book(ledger, rows)
    loader.close()
    good = [(url, n) for url, n in pairs if n in (1, "a", None)]
    assert dict(database.query("SELECT * FROM items")) == dict(good)
    assert (ledger.stored, ledger.rejected) == (len(good), len(records(folder / "rejects")))
    assert ledger.buffered == 0


@pytest.mark.parametrize(
    ("path", "said"), [("notes.txt", "not a database"), ("notes.txt/x.db", "exists"), (".", "open")]
)
@ensureDeferred
async def test_an_unusable_file_fails_at_open(sqlite_database, path, said):
    Path("notes.txt").write_text("My notes. " * 50)
    with pytest.raises(ConfigurationError, match=said):
        await opened(sqlite_database, DATABASE_URL=f"sqlite:///{path}")
    assert Path("notes.txt").read_text() == "My notes. " * 50


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("mysql://u:p@h/d", ("h", 3306, "d", "u", "p")),
        ("mysql+pymysql://u%40x:a%2Fb@[::1]:3307/d?charset=utf8mb4", ("::1", 3307, "d", "u@x", "a/b")),
        ("mariadb://u:p@s/s#w?o:rd@h:1/d", ("h", 1, "d", "u", "p@s/s#w?o:rd")),
        ("postgresql+psycopg://u:p#w@h/d?sslmode=require", ("h", 5432, "d", "u", "p#w")),
        ("postgres://%2Frun%2Fpg/d", ("/run/pg", 5432, "d", "", "")),
        ("mysql://u@/d?unix_socket=/run/s", ("localhost", 3306, "d", "u", "")),
    ],
)
def test_server_urls(url, expected):
    address = parse_url(url)
    assert (address.host, address.port, address.database, address.user, address.password) == expected


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        *[
            ({"DATABASE_URL": url}, "DATABASE_URL must look like")
            for url in ("oracle://u:s3cret@h/d", "mysql://u:s3cret@h", "mysql://u:s3cret/d", "sqlite:///:memory:")
        ],
        ({"DATABASE_URL": "mysql://u:s3cret@h/d?sslca=x"}, "Unknown MySQL option 'sslca'"),
        ({"DATABASE_URL": "mysql://u:s3cret@h/d?ssl=maybe"}, "true or false"),
        ({"DATABASE_BATCH_SIZE": "0"}, "DATABASE_BATCH_SIZE must be a number, 1 or more"),
        ({"DATABASE_OUTAGE_TIMEOUT": "soon"}, "DATABASE_OUTAGE_TIMEOUT"),
        ({"DATABASE_TABLE": ""}, "DATABASE_TABLE"),
        ({"DATABASE_COLUMNS": "url"}, "DATABASE_COLUMNS must be a dict"),
        ({"DATABASE_COLUMNS": "url=", "ITEM_KEY": "url"}, "leaves out a field of ITEM_KEY"),
        ({"MYSQL_USER": "u"}, "MYSQL_DATABASE"),
        ({"MYSQL_USER": "u", "MYSQL_DATABASE": "d", "MYSQL_HOST": "h:3306"}, "MYSQL_HOST"),
    ],
)
def test_mistakes_in_settings(settings, said):
    cls = MySqlPipeline if "MYSQL_USER" in settings else DatabasePipeline
    with pytest.raises(ConfigurationError, match=said) as refusal:
        cls.from_crawler(make_crawler(settings=settings))
    assert "s3cret" not in str(refusal.value)
