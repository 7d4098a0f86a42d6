"""What is particular to PostgreSQL: accounts, TLS, column types, long keys and its kinds of outage."""

import os
import signal
import subprocess
import sys
from datetime import date, datetime, timezone
from decimal import Decimal
from random import Random

import pytest
from pytest_twisted import ensureDeferred

from tests.pipelines.database.harness import assert_each_once, balanced, books, opened, records, store, until
from tests.support import free_port, make_crawler
from tests.support.mariadb import USER
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines import DatabasePipeline

pytestmark = pytest.mark.once

LONG = Random(1).randbytes(4000).hex() + "\\x"  # The server would compress a regular one until it fitted.


@pytest.fixture
def database(postgresql_database):
    return postgresql_database


@ensureDeferred
async def test_a_wrong_address_is_refused_at_once(database, caplog):
    refusals = {
        database.url.replace("s3", "s3cret3"): "password authentication failed",
        database.url + "x": "does not exist",
        database.url_at(free_port()): "refused",
        database.url + "?sslmod=require": 'invalid connection option "sslmod"',
        database.url + "?sslmode=require": "does not support SSL",
    }
    for url, said in refusals.items():
        with pytest.raises(ConfigurationError, match=said) as refusal:
            await opened(database, DATABASE_URL=url)
        assert "s3cret" not in caplog.text + str(refusal.value)
    with pytest.raises(ConfigurationError, match="63 bytes in DATABASE_TABLE"):
        await opened(database, DATABASE_TABLE="é" * 32)


def test_a_missing_driver_names_the_extra(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("twscrape.pipelines.database.postgresql.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(ConfigurationError, match=r"pip install 'twscrape-engine\[postgresql\]'"):
        DatabasePipeline.from_crawler(make_crawler(settings={"DATABASE_URL": "postgresql://127.0.0.1:1/shop"}))


@ensureDeferred
async def test_the_socket_and_another_schema(database):
    database.query("CREATE SCHEMA shop")
    url = f"postgres://{USER}@:{database.server.port}/{database.name}?host={database.server.folder}"
    await store(database, books(2), DATABASE_URL=url + "&options=-csearch_path%3Dshop")
    assert database.query("SELECT COUNT(*) FROM shop.items") == [(2,)]


@ensureDeferred
async def test_tls(database):
    server = database.server
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db -keyout key -out cert"
    subprocess.run(command.split(), check=True, capture_output=True, cwd=server.folder)
    server.give(server.folder / "key")
    server.kill()
    server.start("ssl=on", f"ssl_cert_file={server.folder}/cert", f"ssl_key_file={server.folder}/key")
    try:
        database.query("CREATE TABLE items (url TEXT UNIQUE, title TEXT, is_encrypted BOOL)")
        is_encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        database.query(f"CREATE FUNCTION tls() RETURNS BOOL RETURN ({is_encrypted})")
        database.query("ALTER TABLE items ALTER is_encrypted SET DEFAULT tls()")
        url = f"{database.url}?sslrootcert={server.folder}/cert&sslmode="
        await store(database, books(1), DATABASE_URL=url + "verify-ca")
        assert database.query("SELECT is_encrypted FROM items") == [(True,)]
        with pytest.raises(ConfigurationError, match="does not match host name"):
            await opened(database, DATABASE_URL=url + "verify-full")
    finally:
        server.kill()


@ensureDeferred
async def test_column_types_follow_the_first_values_and_widen(database, caplog):
    def types():
        sql = "SELECT udt_name FROM information_schema.columns WHERE table_schema = 'public' AND table_name = 'items'"
        return " ".join(kind for (kind,) in database.query(f"{sql} ORDER BY ordinal_position"))

    noon = datetime(2024, 2, 1, 12)
    first = {"url": 1, "price": Decimal("5.10"), "n": 1, "ok": True, "f": 0.1 + 0.2, "late": None, "tags": ["a"]}
    await store(database, [first | {"day": date(2024, 2, 1), "at": noon, "utc": noon.replace(tzinfo=timezone.utc)}])
    assert types() == "int8 numeric int8 bool float8 text jsonb date timestamp timestamptz"
    later = {"url": "a", "n": 2.5, "ok": 7, "f": Decimal("0.1"), "late": 3, "tags": "none", "day": "soon"}
    await store(database, [{"url": 1, "ok": True}, later])
    assert types() == "text numeric numeric int8 numeric int8 text text timestamp timestamptz"
    assert database.query("SELECT url, price::text, n, ok, f, late, tags, day FROM items ORDER BY url") == [
        ("1", "5.10", 1, 1, Decimal("0.30000000000000004"), None, '["a"]', "2024-02-01"),
        ("a", None, Decimal("2.5"), 7, Decimal("0.1"), 3, "none", "soon"),
    ]
    assert "'url' was widened from bigint to text" in caplog.text


@ensureDeferred
async def test_a_name_is_never_cut_short(database):
    items = [{"url": "a", "x" * 63: 1}, {"url": "b", "x" * 64: 2}, {"url": "c", "xmin": 3}]
    assert_each_once(database, items, await store(database, items))
    assert database.query("SELECT * FROM items") == [("a", 1)]


@pytest.mark.parametrize("first_key", ["Shop,url", None])
@ensureDeferred
async def test_keys_too_long_for_an_index(database, first_key):
    items = [{"Shop": shop, "url": url} for url in ("short", LONG + "1", LONG + "2") for shop in (1, 2)]
    await store(database, items, ITEM_KEY=first_key, DATABASE_BATCH_SIZE=2)
    items.append({"Shop": LONG, "url": "short"})
    for n in range(2):
        ledger = await store(database, [item | {"n": n} for item in items], ITEM_KEY="Shop,url")
    assert (ledger.stored, ledger.notes) == (7, [])
    assert sorted(database.query("SELECT * FROM items")) == sorted((str(i["Shop"]), i["url"], 1) for i in items)
    assert database.query("SELECT COUNT(*) FROM pg_indexes WHERE indexdef LIKE '%hash (url)'") == [(1,)]


@ensureDeferred
async def test_keys_that_only_the_server_takes_for_equal(database):
    await store(database, [{"url": Decimal("1.0"), "n": 1}, {"url": Decimal("1.00"), "n": 2}])
    assert database.query("SELECT * FROM items") == [(1, 2)]


@ensureDeferred
async def test_an_index_that_takes_missing_keys_for_equal_merges_nothing(database):
    database.query("CREATE TABLE items (url TEXT UNIQUE NULLS NOT DISTINCT, n INT)")
    ledger = await store(database, [{"n": 1}, {"n": 2}])
    assert (ledger.rejected, database.query("SELECT * FROM items")) == (1, [(None, 1)])


@ensureDeferred
async def test_an_oversized_row_is_rejected_and_large_ones_are_stored(database, monkeypatch):
    monkeypatch.setattr("twscrape.pipelines.database.postgresql.table.MAX_STATEMENT_CHARACTERS", 1000)
    items = [book | {"title": "x" * (1000 if at == 3 else 900)} for at, book in enumerate(books(6))]
    assert_each_once(database, items, await store(database, items))
    assert [record["item"] for record in records()] == [items[3]]


@ensureDeferred
async def test_an_instant_is_kept_whatever_the_servers_zone(database):
    database.query("CREATE TABLE items (url INT UNIQUE, at TIMESTAMPTZ)")
    noon = datetime(2024, 2, 1, 12, tzinfo=timezone.utc)
    items = [{"url": 1, "at": noon}, {"url": 2, "at": datetime(2024, 2, 1, 21)}]
    await store(database, items, DATABASE_URL=database.url + "?options=-cTimeZone%3DAsia/Tokyo")
    assert database.query("SELECT at FROM items") == [(noon,), (noon,)]


@pytest.mark.parametrize(("rights", "stored"), [("INSERT", 3), ("SELECT", 0)])
@ensureDeferred
async def test_an_account_with_few_rights(database, caplog, rights, stored):
    user = f"may_{rights.lower()}"
    database.server.query(f"CREATE USER {user} PASSWORD 'x'")
    database.query("CREATE TABLE items (url TEXT, title TEXT)")
    database.query(f"GRANT USAGE ON SCHEMA public TO {user}; GRANT {rights} ON items TO {user}")
    url = f"postgresql://{user}:x@127.0.0.1:{database.server.port}/{database.name}"
    ledger = await store(database, books(3), DATABASE_URL=url, ITEM_KEY=None)
    assert_each_once(database, books(3), ledger)
    assert (ledger.stored, records()) == (stored, [])
    assert "may be doubled" in caplog.text


@pytest.mark.parametrize("fault", ["lock timeout", "read-only", "connection broke"])
@ensureDeferred
async def test_an_outage_is_waited_out(database, caplog, monkeypatch, fault):
    monkeypatch.setattr("twscrape.pipelines.database.postgresql.connection.LOCK_WAIT", 0.05)
    if fault == "connection broke":
        monkeypatch.setattr("twscrape.pipelines.database.postgresql.connection.longest_silence", lambda _: 2)
    await store(database, books(1))
    read_only = f"ALTER DATABASE {database.name} SET default_transaction_read_only = "
    database.server.query(read_only + str(fault == "read-only"))
    pipeline = await opened(database)
    ((backend,),) = database.server.query(f"SELECT max(pid) FROM pg_stat_activity WHERE usename = '{USER}'")
    database.server.query(read_only + "false")
    with database.connect() as rival:
        if fault == "lock timeout":
            rival.execute("BEGIN; LOCK items")
        if fault == "connection broke":
            os.kill(backend, signal.SIGSTOP)
        try:
            pipeline.process_item(books(2)[1])
            closed = pipeline.close_spider()
            await until(lambda: fault in caplog.text)
        finally:
            if fault == "connection broke":
                os.kill(backend, signal.SIGCONT)
    await closed
    assert (balanced(pipeline.crawler).stored, database.query("SELECT COUNT(*) FROM items")) == (1, [(2,)])


@ensureDeferred
async def test_a_row_that_is_refused_only_at_the_commit_goes_alone(database):
    database.query("CREATE TABLE items (url TEXT PRIMARY KEY, n INT UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    ledger = await store(database, [{"url": url, "n": n} for url, n in zip("abcde", [1, 2, 1, 3, 4], strict=True)])
    assert (ledger.stored, [record["item"]["url"] for record in records()]) == (4, ["c"])
    assert database.query("SELECT url FROM items ORDER BY url") == [("a",), ("b",), ("d",), ("e",)]
