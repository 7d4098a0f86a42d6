"""What is particular to MySQL: accounts, TLS, engines and column types."""

import subprocess
from contextlib import closing
from datetime import date, datetime, timezone
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest_twisted import ensureDeferred

import twscrape
from tests.pipelines.database.harness import assert_each_once, balanced, books, opened, records, store, until
from tests.support import free_port
from tests.support.mariadb import PASSWORD, USER, Server
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines import DatabasePipeline, MySqlPipeline
from twscrape.pipelines.database.mysql.connection import MySqlConnection
from twscrape.pipelines.database.target import parse_url

pytestmark = pytest.mark.once


@pytest.mark.parametrize(("mistake", "said"), [("password", "denied"), ("name", "denied"), ("port", "Can't connect")])
@ensureDeferred
async def test_a_wrong_address_fails_before_the_first_request(mysql_database, caplog, mistake, said):
    class Watched(twscrape.Spider):
        name = "watched"

        async def start(self):
            started.append(True)
            yield twscrape.Request("data:,")

    url, started = mysql_database.url, []
    wrong = {"password": url.replace("s3", "s3cret3"), "name": url.replace("test_", "other")}
    url = wrong.get(mistake) or mysql_database.url_at(free_port())
    crawler = twscrape.Crawler(Watched, {"DATABASE_URL": url, "ITEM_PIPELINES": {DatabasePipeline: 1}})
    with pytest.raises(ConfigurationError, match=said) as refusal:
        await crawler.crawl()
    assert not started
    assert "s3cret" not in caplog.text + str(refusal.value)


@ensureDeferred
async def test_separate_settings_and_the_socket(mysql_database):
    settings = {"MYSQL_USER": USER, "MYSQL_PASSWORD": PASSWORD, "MYSQL_DATABASE": mysql_database.name}
    settings |= {"MYSQL_HOST": "127.0.0.1", "MYSQL_PORT": str(mysql_database.server.port)}
    await store(mysql_database, books(2), MySqlPipeline, DATABASE_URL="sqlite:///unused.db", **settings)
    settings |= {"MYSQL_PORT": free_port(), "MYSQL_OPTIONS": {"unix_socket": mysql_database.server.socket}}
    await store(mysql_database, books(3), MySqlPipeline, **settings)
    await store(mysql_database, books(4), MySqlPipeline)
    assert mysql_database.query("SELECT COUNT(*) FROM items") == [(4,)]


@ensureDeferred
async def test_column_types_follow_the_first_values_and_widen(mysql_database, caplog):
    def types():
        described = mysql_database.query("SHOW COLUMNS FROM items")
        return [kind.replace("(20)", "") for name, kind, *_ in described if not name.startswith("_")]

    first = {"url": 1, "price": Decimal("5"), "n": 1, "ok": True, "f": 0.5, "late": None, "day": date(2024, 2, 1)}
    await store(mysql_database, [first])
    assert types() == ["bigint", "decimal(65,2)", "bigint", "tinyint(1)", "double", "longtext", "date"]
    await store(mysql_database, [{"url": "a", "price": Decimal("0.125"), "n": 2.5, "late": 3}, {"url": 1, "ok": False}])
    assert types() == ["longtext", "decimal(65,3)", "decimal(65,2)", "tinyint(1)", "double", "bigint", "date"]
    assert mysql_database.query("SELECT url, price, n, ok FROM items ORDER BY url") == [
        ("1", 5, 1, 0),
        ("a", Decimal("0.125"), Decimal("2.5"), None),
    ]
    assert "'url' was widened from bigint to longtext" in caplog.text


@ensureDeferred
async def test_a_key_column_that_began_empty_and_a_name_that_is_too_long(mysql_database):
    items = [{"n": 0}, {"url": "A", "n": 1}, {"url": "a", "n": 2}, {"url": "a", "n": 3}, {"url": "b", "x" * 65: 4}]
    ledger = await store(mysql_database, items, DATABASE_BATCH_SIZE=1)
    assert mysql_database.query("SELECT * FROM items ORDER BY n") == [(0, None), (1, "A"), (3, "a")]
    assert ledger.rejected == 1


@ensureDeferred
async def test_a_lax_server_still_changes_no_value(mysql_database):
    mysql_database.query("CREATE TABLE items (url VARCHAR(5) PRIMARY KEY, n INT, f FLOAT)")
    good = [{"url": "a\\'b", "n": Decimal("2.00"), "f": Decimal("1.25")}]
    bad = [{"url": "too long"}, {"url": "b", "n": 1.5}, {"url": "c", "n": "1.5"}, {"url": "d", "n": "many"}]
    bad += [{"url": "e", "n": 2**40}, {"url": "f", "f": Decimal("12345.67")}]
    with mysql_database.server.variable("sql_mode", "NO_BACKSLASH_ESCAPES,ANSI_QUOTES"):
        ledger = await store(mysql_database, bad + good)
    assert_each_once(mysql_database, bad + good, ledger)
    assert mysql_database.query("SELECT * FROM items") == [tuple(good[0].values())]


@ensureDeferred
async def test_a_prefix_key_is_named_and_merges_nothing(mysql_database, caplog):
    mysql_database.query("CREATE TABLE items (url TEXT COLLATE utf8mb4_bin, UNIQUE (url(4)))")
    ledger = await store(mysql_database, [{"url": "same1"}, {"url": "same2"}])
    assert (ledger.stored, ledger.rejected) == (1, 1)
    assert "url (first 4 characters)" in caplog.text


@ensureDeferred
async def test_a_table_without_transactions_doubles_nothing(mysql_database, caplog):
    mysql_database.query("CREATE TABLE items (url VARCHAR(99), title VARCHAR(9)) ENGINE=MyISAM")
    items = books(20)
    items[10]["title"] *= 5
    assert_each_once(mysql_database, items, await store(mysql_database, items, ITEM_KEY=None))
    assert "no transactions" in caplog.text


@pytest.mark.parametrize(("rights", "stored"), [("INSERT", 3), ("SELECT", 0)])
@ensureDeferred
async def test_an_account_with_few_rights(mysql_database, caplog, rights, stored):
    user = mysql_database.name
    mysql_database.query("CREATE TABLE items (url TEXT, title TEXT)")
    mysql_database.query(f"CREATE USER {user}")
    mysql_database.query(f"GRANT {rights} ON items TO {user}")
    url = f"mysql://{user}@127.0.0.1:{mysql_database.server.port}/{mysql_database.name}"
    ledger = await store(mysql_database, books(3), DATABASE_URL=url, ITEM_KEY=None)
    assert_each_once(mysql_database, books(3), ledger)
    assert (ledger.stored, records()) == (stored, [])
    assert "may be doubled" in caplog.text


@ensureDeferred
async def test_tls(tmp_path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db -keyout key -out cert"
    subprocess.run([*command.split(), "-addext", "subjectAltName=DNS:db"], check=True, capture_output=True)
    with Server(f"--ssl-cert={tmp_path}/cert", f"--ssl-key={tmp_path}/key", "--require-secure-transport=ON") as server:
        database = server.new_database()
        for options in ("ssl_ca=cert&ssl_verify_identity=false", "ssl_verify_cert=false"):
            assert (await store(database, books(1), DATABASE_URL=f"{database.url}?{options}")).stored == 1
        refusals = {
            "ssl=true": "self.signed",
            "ssl_ca=cert": "mismatch",
            "ssl_ca=no": "ssl_ca",
            "ssl=0": "denied|insecure",
        }
        for options, said in refusals.items():
            with pytest.raises(ConfigurationError, match=said):
                await opened(database, DATABASE_URL=f"{database.url}?{options}")


@ensureDeferred
async def test_an_instant_is_kept_whatever_the_servers_zone(mysql_database):
    mysql_database.query("CREATE TABLE items (url INT UNIQUE, at TIMESTAMP NULL, seen DATETIME DEFAULT NOW())")
    noon, local = datetime(2024, 2, 1, 12, tzinfo=timezone.utc), datetime(2024, 2, 1, 21)
    items = [{"url": url, "at": at} for url, at in enumerate([noon, local, "2024-02-01T13:00+01:00", local])]
    with mysql_database.server.variable("time_zone", "+09:00"):
        await store(mysql_database, items, DATABASE_BATCH_SIZE=3)
        assert mysql_database.query("SELECT TIMESTAMPDIFF(HOUR, seen, NOW()) FROM items WHERE url = 3") == [(0,)]
    assert mysql_database.query("SELECT UNIX_TIMESTAMP(at) FROM items") == [(noon.timestamp(),)] * 4


@ensureDeferred
async def test_our_tables_have_an_index_on_the_keys_own_columns(mysql_database):
    def index_used():
        *_, possible, chosen = mysql_database.query("EXPLAIN SELECT * FROM items WHERE url = 'http://shop/7'")[0][:7]
        return "_twscrape_lookup" in (possible, chosen)

    await store(mysql_database, [{"url": 1}])
    await store(mysql_database, books(50))
    assert index_used()
    mysql_database.query("ALTER TABLE items DROP KEY _twscrape_lookup")
    assert not index_used()
    assert (await store(mysql_database, books(1))).notes == []
    assert index_used()


@ensureDeferred
async def test_an_account_that_may_not_add_that_index_still_stores(mysql_database):
    user = mysql_database.name
    await store(mysql_database, books(1))
    mysql_database.query("ALTER TABLE items DROP KEY _twscrape_lookup")
    mysql_database.query(f"CREATE USER {user}")
    mysql_database.query(f"GRANT SELECT, INSERT, UPDATE ON items TO {user}")
    url = f"mysql://{user}@127.0.0.1:{mysql_database.server.port}/{mysql_database.name}"
    ledger = await store(mysql_database, books(3), DATABASE_URL=url)
    assert ledger.stored == 3 and "Run: ALTER TABLE `items` ADD KEY" in ledger.notes[0]


@pytest.mark.parametrize(
    ("code", "switch"),
    [
        (1290, "SET GLOBAL read_only = {}"),
        (3032, "SET GLOBAL offline_mode = {}"),
        (3989, "ALTER SCHEMA READ ONLY = {}"),
    ],
)
@ensureDeferred
async def test_a_server_that_takes_no_writes_for_now_is_waited_for(mysql_database, caplog, code, switch):
    is_mariadb = "MariaDB" in mysql_database.query("SELECT VERSION()")[0][0]
    if is_mariadb and code != 1290:  # It lacks these two modes, so a trigger gives their errors.
        refusal = f"SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {code}"
        switch = f"CREATE OR REPLACE TRIGGER t BEFORE INSERT ON items FOR EACH ROW IF {{}} THEN {refusal}; END IF"
    await store(mysql_database, books(1))
    pipeline = await opened(mysql_database)
    mysql_database.query(switch.format(1))
    try:
        pipeline.process_item(books(2)[1])
        closed = pipeline.close_spider()
        await until(lambda: f"(error {code})" in caplog.text)
    finally:
        mysql_database.query(switch.format(0))
    await closed
    assert (balanced(pipeline.crawler).stored, mysql_database.query("SELECT COUNT(*) FROM items")) == (1, [(2,)])


@given(st.lists(st.tuples(st.text('a"\0\n\x1a%😀') | st.text("a'\\"), st.integers(-9, 9) | st.none()), min_size=1))
def test_unescaped_columns_read_back_like_escaped_ones(connection, rows):
    selects = ["SELECT " + row[1:-1] for row in connection.tuples(zip(*rows, strict=True))]
    assert [connection.query(select)[0] for select in selects] == rows


@pytest.fixture(scope="module")
def connection(mariadb):
    with closing(MySqlConnection(parse_url(mariadb.new_database().url), 60)) as opened_connection:
        yield opened_connection
