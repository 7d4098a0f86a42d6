"""DatabasePipeline beside a commit per row and a bare ``executemany`` loop.

``python -m benchmarks.stores`` prints the comparison. Every way upserts the same dicts into
the same empty table, with durable commits, and the rows are counted afterwards.
"""

import shutil
import sqlite3
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from decimal import Decimal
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


class Sqlite:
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


class MariaDb:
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


DATABASES = {"sqlite": Sqlite, "mariadb": MariaDb}


def build(cls, settings, reactor=None):
    crawler = twscrape.Crawler(type("Books", (twscrape.Spider,), {"name": "books"}), settings, reactor=reactor)
    crawler.prepare()
    return cls.from_crawler(crawler)


def execute(database, sql):
    cursor = database.connection.cursor()
    cursor.execute(sql)
    rows = cursor.fetchall()
    database.connection.commit()
    return rows


def by_hand(database, items, batch):
    cursor = database.connection.cursor()
    start = time.perf_counter()
    for at in range(0, len(items), batch):
        rows = [(item["url"], item["title"], str(item["price"]), item["stock"]) for item in items[at : at + batch]]
        cursor.executemany(database.upsert, rows)
        database.connection.commit()
    return time.perf_counter() - start


def by_pipeline(database, items):
    loop = Loop()
    pipeline = build(DatabasePipeline, {"DATABASE_URL": database.url, "ITEM_KEY": "url"}, loop)
    loop.wait(pipeline.open_spider())
    start = time.perf_counter()
    for item in items:
        if type(result := pipeline.process_item(item)) is Deferred:
            loop.wait(result)
    loop.wait(pipeline.close_spider())
    return time.perf_counter() - start


WAYS = {
    "commit per row": lambda database, items: by_hand(database, items, 1),
    "executemany": lambda database, items: by_hand(database, items, BATCH),
    "pipeline": by_pipeline,
    "pipeline, own table": by_pipeline,
}


def rows_per_second(database, way):
    items = books(ROWS // 10 if way == "commit per row" else ROWS)
    execute(database, "DROP TABLE IF EXISTS items")
    if way != "pipeline, own table":
        execute(database, database.create)
    seconds = WAYS[way](database, items)
    assert execute(database, "SELECT COUNT(*) FROM items")[0][0] == len(items)
    return len(items) / seconds


class Stores:
    params = (list(DATABASES), ["pipeline", "pipeline, own table"])
    param_names = ("database", "way")

    def setup(self, name, way):
        self.stack = ExitStack()
        self.database = DATABASES[name](self.stack)

    def teardown(self, name, way):
        self.stack.close()

    def track_microseconds_per_row(self, name, way):
        return 1e6 / statistics.median(rows_per_second(self.database, way) for _ in range(3))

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
    print(f"{'Rows a second, median of ' + str(ROUNDS):30}{'':>10}{'x per row':>12}{'% executemany':>16}")
    for name, kind in DATABASES.items():
        with ExitStack() as stack:
            database = kind(stack)
            rounds = [{way: rows_per_second(database, way) for way in WAYS} for _ in range(ROUNDS)]
        rates = {way: statistics.median(measured[way] for measured in rounds) for way in WAYS}
        for way, rate in rates.items():
            ratios = f"{rate / rates['commit per row']:12.1f}{100 * rate / rates['executemany']:16.0f}"
            print(f"{name + ': ' + way:30}{rate:10,.0f}{ratios}")


if __name__ == "__main__":
    main()
