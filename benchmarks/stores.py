"""DatabasePipeline beside a commit per row and the driver's bare bulk upsert.

``python -m benchmarks.stores [DATABASE...]`` prints the comparison. Every way upserts the same dicts into
the same empty table, with durable commits, and the rows are counted afterwards. The ways take
turns. CPU time is this process's, without the server's.
"""

import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from decimal import Decimal
from glob import glob
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock

import twscrape
from twscrape.pipelines import CleanPipeline, DatabasePipeline, DedupPipeline, ValidatePipeline

ROWS = 20_000
BATCH = 200
ROUNDS = 21


def books(count):
    return [
        {"url": f"http://shop/books/{n}", "title": f"Book {n}", "price": Decimal(n % 9999) / 100, "stock": n % 23}
        for n in range(count)
    ]


class Loop(Clock):
    """Enough of a reactor for the writer's thread to call into. A real one runs only once a process."""

    def __init__(self):
        super().__init__()
        self._calls = SimpleQueue()
        self.callFromThread = self._calls.put
        self.addSystemEventTrigger = self.removeSystemEventTrigger = lambda *_: None

    def wait(self, deferred):
        outcome = []
        deferred.addBoth(outcome.append)
        while not outcome:
            self._calls.get()()


class Database:
    def upsert_all(self, cursor, rows):
        cursor.executemany(self.upsert, rows)


class Sqlite(Database):
    create = "CREATE TABLE items (url TEXT UNIQUE, title TEXT, price TEXT, stock INTEGER)"
    upsert = (
        "INSERT INTO items VALUES (?, ?, ?, ?) ON CONFLICT (url) DO UPDATE"
        " SET title = excluded.title, price = excluded.price, stock = excluded.stock"
    )

    def __init__(self, stack):
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "items.db"
        self.url = f"sqlite:///{path}"
        self.connection = stack.enter_context(closing(sqlite3.connect(path)))
        self.connection.execute("PRAGMA journal_mode = WAL")


class MariaDb(Database):
    create = (
        "CREATE TABLE items (url VARCHAR(500) COLLATE utf8mb4_bin UNIQUE, title TEXT, price DECIMAL(10,2), stock INT)"
    )
    upsert = (
        "INSERT INTO items VALUES (%s, %s, %s, %s) ON DUPLICATE KEY UPDATE"
        " title = VALUES(title), price = VALUES(price), stock = VALUES(stock)"
    )

    def __init__(self, stack):
        if not shutil.which("mariadb-install-db"):
            raise NotImplementedError("MariaDB is not installed")  # asv takes this as a skip.
        import pymysql

        from tests.support.mariadb import PASSWORD, USER, Server

        server = stack.enter_context(Server())
        database = server.new_database()
        self.url = database.url
        login = {"user": USER, "password": PASSWORD.encode(), "database": database.name}
        self.connection = stack.enter_context(pymysql.connect(host="127.0.0.1", port=server.port, **login))


class PostgreSql(Database):
    create = "CREATE TABLE items (url TEXT UNIQUE, title TEXT, price NUMERIC(10,2), stock INT)"
    upsert = (
        "INSERT INTO items SELECT * FROM unnest(%s::text[], %s::text[], %s::numeric[], %s::int[]) ON CONFLICT (url)"
        " DO UPDATE SET title = excluded.title, price = excluded.price, stock = excluded.stock"
    )

    def __init__(self, stack):
        if not glob("/usr/lib/postgresql/*/bin/initdb") and not shutil.which("initdb"):
            raise NotImplementedError("PostgreSQL is not installed")
        import psycopg

        from tests.support.postgresql import Server

        self.url = stack.enter_context(Server()).new_database().url
        self.connection = stack.enter_context(psycopg.connect(self.url))

    def upsert_all(self, cursor, rows):
        """One statement over arrays, which is faster than psycopg's ``executemany``."""
        cursor.execute(self.upsert, list(map(list, zip(*rows, strict=True))))


DATABASES = {"sqlite": Sqlite, "mariadb": MariaDb, "postgresql": PostgreSql}


def build(cls, settings, reactor=None):
    crawler = twscrape.Crawler(type("Books", (twscrape.Spider,), {"name": "books"}), settings, reactor=reactor)
    crawler.prepare()
    if hasattr(crawler, "this_run"):  # The guard also runs this on 0.1.0.
        from twscrape.base.run import Verdict

        crawler.this_run.has_expectations = bool(settings.get("EXPECT_ITEMS"))
        crawler.this_run.verdict = Verdict(is_complete=True, has_missed=False, failed_pages=0)
    return cls.from_crawler(crawler)


def execute(database, sql):
    cursor = database.connection.cursor()
    cursor.execute(sql)
    rows = cursor.fetchall() if cursor.description else []
    database.connection.commit()
    return rows


def clocks():
    return time.perf_counter(), time.process_time()


def since(start):
    return [now - then for now, then in zip(clocks(), start, strict=True)]


def by_hand(database, items, batch):
    cursor = database.connection.cursor()
    start = clocks()
    for at in range(0, len(items), batch):
        rows = [(item["url"], item["title"], str(item["price"]), item["stock"]) for item in items[at : at + batch]]
        database.upsert_all(cursor, rows)
        database.connection.commit()
    return since(start)


def by_pipeline(database, items, settings=None):
    loop = Loop()
    pipeline = build(DatabasePipeline, {"DATABASE_URL": database.url, "ITEM_KEY": "url", **(settings or {})}, loop)
    loop.wait(pipeline.open_spider())
    start = clocks()
    for item in items:
        if type(result := pipeline.process_item(item)) is Deferred:
            loop.wait(result)
    loop.wait(pipeline.close_spider())
    return since(start)


WAYS = {
    "commit per row": lambda database, items: by_hand(database, items, 1),
    "bare bulk upsert": lambda database, items: by_hand(database, items, BATCH),
    "pipeline": by_pipeline,
    "pipeline, own table": by_pipeline,
}


def rows_per_second(database, way):
    """By the clock, and by CPU time."""
    items = books(ROWS // 10 if way == "commit per row" else ROWS)
    execute(database, "DROP TABLE IF EXISTS items")
    if way != "pipeline, own table":
        execute(database, database.create)
    seconds = WAYS[way](database, items)
    assert execute(database, "SELECT COUNT(*) FROM items")[0][0] == len(items)
    return [len(items) / each for each in seconds]


class Stores:
    params = (list(DATABASES), ["pipeline", "pipeline, own table"])
    param_names = ("database", "way")

    def setup(self, name, way):
        self.stack = ExitStack()
        if name != "sqlite" and not find_spec("tests"):
            raise NotImplementedError("The servers are the tests', which asv's own environments lack")
        self.database = DATABASES[name](self.stack)

    def teardown(self, name, way):
        self.stack.close()

    def track_microseconds_per_row(self, name, way):
        return 1e6 / statistics.median(rows_per_second(self.database, way)[0] for _ in range(3))

    track_microseconds_per_row.unit = "µs"


class Layers:
    params = (CleanPipeline.__name__, ValidatePipeline.__name__, DedupPipeline.__name__)
    param_names = ("layer",)
    number = 1  # A second pass would meet only clean items and known keys.
    warmup_time = 0

    def setup(self, layer):
        fields = {"title": "text", "price": "price", "stock": "availability"}
        settings = {"CLEAN_FIELDS": fields, "REQUIRED_FIELDS": ["title", "price"], "ITEM_KEY": "url"}
        self.process = build(getattr(twscrape.pipelines, layer), settings).process_item
        self.items = [book | {"price": f"£{book['price']:.2f}", "stock": " In stock"} for book in books(ROWS)]

    def time_items(self, layer):
        for item in self.items:
            self.process(item)


def main():
    print(f"{'Rows a second, median of ' + str(ROUNDS):34}{'':>10}{'x per row':>12}{'% bulk':>10}{'% by CPU':>10}")
    for name in sys.argv[1:] or DATABASES:
        with ExitStack() as stack:
            database = DATABASES[name](stack)
            rounds = [{way: rows_per_second(database, way) for way in WAYS} for _ in range(ROUNDS)]
        rates, by_cpu = ({way: statistics.median(each[way][at] for each in rounds) for way in WAYS} for at in (0, 1))
        for way, rate in rates.items():
            shares = "".join(f"{100 * each[way] / each['bare bulk upsert']:10.0f}" for each in (rates, by_cpu))
            print(f"{name + ': ' + way:34}{rate:10,.0f}{rate / rates['commit per row']:12.1f}{shares}")


if __name__ == "__main__":
    main()
