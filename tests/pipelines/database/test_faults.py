"""Whole crawls into a real server that misbehaves. Each must end with every item in exactly one place."""

from contextlib import closing
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThread

from tests.pipelines.database.harness import (
    CommitCutter,
    assert_each_once,
    balanced,
    books,
    crawl_into,
    dialect_of,
    pipeline_of,
    records,
    until,
)
from tests.support import run_twscrape
from tests.support.mariadb import MAX_PACKET, PASSWORD

pytestmark = pytest.mark.once

with_and_without_key = pytest.mark.parametrize("key", ["url", None])


def said(database, by_mysql, by_postgresql):
    return by_mysql if dialect_of(database) == "mysql" else by_postgresql


def assert_all_stored(database, items, crawler):
    assert_each_once(database, items, balanced(crawler))
    assert balanced(crawler).stored == len(items)
    assert (crawler.result.reason, crawler.result.exit_status()) == ("finished", 0)


@pytest.mark.parametrize("position", [0, 100, 199, 1049])
@ensureDeferred
async def test_a_bad_row_goes_alone(served, position):
    served.query("CREATE TABLE items (url VARCHAR(99) PRIMARY KEY, title VARCHAR(20))")
    items = books(1050)
    items[position]["title"] = "long " * 20
    crawler = await crawl_into(served, items)
    assert_each_once(served, items, balanced(crawler))
    (record,) = records()
    assert record["item"] == items[position]
    assert said(served, "too long for column 'title'", "too long for type character varying(20)") in record["reason"]
    assert crawler.result.exit_status() == 1
    assert "s3cret" not in Path("rejects.jsonl").read_text()


@with_and_without_key
@ensureDeferred
async def test_a_clash_on_another_unique_key_overwrites_nothing(served, key):
    served.query("CREATE TABLE items (url VARCHAR(99) PRIMARY KEY, title VARCHAR(20) UNIQUE, n INT)")
    items = [book | {"n": number} for number, book in enumerate(books(300))]
    items[250]["title"] = items[7]["title"]
    crawler = await crawl_into(served, items, ITEM_KEY=key)
    assert_each_once(served, items, balanced(crawler))
    assert [(record["item"]["n"], record["reason"][:15]) for record in records()] == [
        (250, said(served, "Duplicate entry", "duplicate key v"))
    ]
    assert served.query("SELECT url, n FROM items WHERE title = 'Book 7'") == [("http://shop/7", 7)]


@ensureDeferred
async def test_an_oversized_row_is_rejected_and_large_ones_are_stored(mysql_database, caplog):
    items = books(300)
    items[10]["title"] = "é" * (MAX_PACKET // 2)
    for item in items[20:25]:
        item["title"] = "x" * (MAX_PACKET - 1000)
    crawler = await crawl_into(mysql_database, items)
    assert_each_once(mysql_database, items, balanced(crawler))
    (record,) = records()
    assert record["item"] == items[10] and "max_allowed_packet" in record["reason"]
    assert "Waiting for the database" not in caplog.text


@with_and_without_key
@ensureDeferred
async def test_kill_and_restart(served, caplog, key):
    async def crash(crawler):
        await until(lambda: balanced(crawler).stored)
        served.server.kill()
        pipeline_of(crawler).checkpoint()
        restarts.append(deferToThread(served.server.start))

    items, restarts = books(1500), []
    crawler = await crawl_into(served, items, crash, ITEM_KEY=key)
    await restarts[0]
    assert_all_stored(served, items, crawler)
    assert "Waiting for the database" in caplog.text
    assert PASSWORD[:6] not in caplog.text


@with_and_without_key
@pytest.mark.parametrize("moment", ["before", "after", "unnoticed"])
@ensureDeferred
async def test_connection_lost_during_commit(served, caplog, moment, key):
    async def arm(crawler):
        await pipeline_of(crawler).checkpoint()
        proxy.armed = moment

    items = books(700)
    items[300]["title"] = float("nan")
    with closing(CommitCutter(served.server.port)) as proxy:
        url = served.url_at(proxy.port) + said(served, "?ssl=false", "")
        crawler = await crawl_into(served, items, arm, ITEM_KEY=key, DATABASE_URL=url)
    assert said(served, "Lost connection", "connection broke") in caplog.text
    assert_each_once(served, items, balanced(crawler))
    assert balanced(crawler).stored == 699


@ensureDeferred
async def test_wait_timeout(mysql_database, caplog):
    async def idle(crawler):
        await pipeline_of(crawler).checkpoint()
        sessions = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND user <> 'root'"
        await until(lambda: not mysql_database.query(sessions))

    items = books(600)
    with mysql_database.server.variable("wait_timeout", 1):
        crawler = await crawl_into(mysql_database, items, idle)
    assert "Waiting for the database" in caplog.text
    assert_all_stored(mysql_database, items, crawler)


@ensureDeferred
async def test_a_table_lock_slows_the_crawl_while_the_reactor_turns(mysql_database, caplog):
    async def lock(crawler):
        await pipeline_of(crawler).checkpoint()
        holder.cursor().execute("LOCK TABLES items WRITE")
        releases.append(Deferred.fromCoroutine(release(crawler)))

    async def release(crawler):
        """Runs on the reactor, so the lock ends only if the reactor keeps turning."""
        try:
            await until(lambda: "Lock wait timeout" in caplog.text)
            return balanced(crawler).offered, balanced(crawler).stored
        finally:
            holder.cursor().execute("UNLOCK TABLES")

    items, releases = books(5000), []
    with mysql_database.connect() as holder:
        crawler = await crawl_into(mysql_database, items, lock)
        offered, stored = await releases[0]
    assert stored == 250 and offered < 4000
    assert_all_stored(mysql_database, items, crawler)


@ensureDeferred
async def test_deadlock(mysql_database, caplog):
    mysql_database.query("CREATE TABLE items (url VARCHAR(99) COLLATE utf8mb4_bin PRIMARY KEY, title TEXT)")

    async def cross(crawler):
        pipeline, cursor = pipeline_of(crawler), rival.cursor()
        cursor.execute("BEGIN")
        # The server undoes the smaller of the two transactions.
        cursor.executemany("INSERT INTO items VALUES (%s, %s)", [(f"rival {n}", "") for n in range(2000)])
        cursor.execute("INSERT INTO items VALUES ('http://shop/249', '')")
        written = pipeline.checkpoint()
        with mysql_database.connect() as watcher, watcher.cursor() as peek:
            peek.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
            await until(lambda: peek.execute("SELECT 1 FROM items WHERE url = 'http://shop/248'"))
        cursor.execute("UPDATE items SET title = '' WHERE url = 'http://shop/200'")
        cursor.execute("ROLLBACK")
        await written

    items = books(600)
    with mysql_database.connect() as rival:
        crawler = await crawl_into(mysql_database, items, cross, DATABASE_FLUSH_INTERVAL=60)
    assert "Deadlock found" in caplog.text
    assert_all_stored(mysql_database, items, crawler)


@with_and_without_key
@ensureDeferred
async def test_an_outage_past_the_deadline_saves_rows_for_replay(served, key):
    async def crash(crawler):
        await pipeline_of(crawler).checkpoint()
        served.server.kill()

    items = books(20_000)
    crawler = await crawl_into(served, items, crash, ITEM_KEY=key, DATABASE_OUTAGE_TIMEOUT=0.3)
    ledger = balanced(crawler)
    assert (crawler.result.reason, crawler.result.exit_status()) == ("database_error", 1)
    assert ledger.stored == 250 and 0 < ledger.saved < 10_000
    served.server.start()
    assert_each_once(served, items[: ledger.offered], ledger)

    replayed = run_twscrape("replay", "saved-rows.jsonl", "-s", f"DATABASE_URL={served.url}")
    assert replayed.returncode == 0, replayed.stderr
    expected = sorted((item["url"], item["title"]) for item in items[: ledger.offered])
    assert sorted(served.query("SELECT url, title FROM items")) == expected
