"""Every kind of store. A new one is a row of ``STORES``: how to set it up, how to read it, and what it promises."""

import csv
import gzip
import io
import json
import marshal
import pickle
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from xml.etree import ElementTree

from pyarrow.parquet import ParquetFile


@dataclass
class Store:
    """``settings`` and ``read`` take the test's ``request``, which gives them any fixture."""

    settings: Callable
    read: Callable
    may_repeat: bool = False  # After a crash.
    waits_for_the_end: bool = False  # Of a job that is stopped.
    is_on_item: bool = False


def folder_of(request):
    return request.getfixturevalue("tmp_path")


def files(parse):
    return lambda request: [item for file in folder_of(request).glob("items*") for item in parse(file.read_bytes())]


def feed(format, parse, uri="items", options=None, settings=None, **promises):
    feeds = {uri: {"format": format, "overwrite": True, **(options or {})}}
    return Store(lambda request: {"FEEDS": feeds, **(settings or {})}, files(parse), **promises)


def remote_feed(service, format, parse):
    def settings(request):
        remote = request.getfixturevalue(service)
        return {"FEEDS": {f"{remote.uri}items": {"format": format, "overwrite": True}}, **remote.settings}

    def read(request):
        return [item for data in request.getfixturevalue(service).files().values() for item in parse(data)]

    return Store(settings, read)


def own_exporter(name, **options):
    settings = {"FEED_EXPORTERS": {"own": f"shelf_spider.{name}"}}
    return feed("own", json_lines, settings=settings, options=options)


def database(url, query, key="sku", **promises):
    pipelines = {"twscrape.pipelines.DatabasePipeline": 500}
    return Store(
        lambda request: (
            {"ITEM_PIPELINES": pipelines, "DATABASE_URL": url(request)} | ({"ITEM_KEY": key} if key else {})
        ),
        lambda request: [{"sku": sku, "title": title} for sku, title in query(request, "SELECT sku, title FROM items")],
        **promises,
    )


def json_lines(data):
    return [json.loads(line) for line in data.splitlines()]


def parquet_rows(data):
    return ParquetFile(io.BytesIO(data)).read().to_pylist()


def gzipped_lines(data):
    return json_lines(gzip.decompress(data))


def csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def xml_items(data):
    return [{field.tag: field.text for field in item} for item in ElementTree.fromstring(data)]


def records(load):
    def parse(data):
        file = io.BytesIO(data)
        while file.tell() < len(data):
            yield load(file)

    return parse


def sqlite_url(request):
    return "sqlite:///shelf.db"


def sqlite_query(request, sql):
    with closing(sqlite3.connect(folder_of(request) / "shelf.db")) as connection:
        return connection.execute(sql).fetchall()


def mysql_url(request):
    return request.getfixturevalue("mysql_database").url


def mysql_query(request, sql):
    return request.getfixturevalue("mysql_database").query(sql)


def postgresql_url(request):
    return request.getfixturevalue("postgresql_database").url


def postgresql_query(request, sql):
    return request.getfixturevalue("postgresql_database").query(sql)


GZIP = {"postprocessing": ["twscrape.feeds.GzipPlugin"]}
BATCHES = {"batch_item_count": 7}
UPLOADS = {"FEED_STORAGES": {"upload": "shelf_spider.Uploads", "put": "shelf_spider.Puts"}}
UNSAID = {"overwrite": None}
OWN_STORE = {"ITEM_PIPELINES": {"shelf_spider.Lines": 500}}

STORES = {
    "json": feed("json", json.loads),
    "jsonlines": feed("jsonlines", json_lines),
    "csv": feed("csv", csv_rows),
    "xml": feed("xml", xml_items),
    "pickle": feed("pickle", records(pickle.load)),
    "marshal": feed("marshal", records(marshal.load)),
    "gzip": feed("jsonlines", gzipped_lines, options=GZIP),
    "batches": feed("json", json.loads, "items-%(batch_id)d", BATCHES),
    "parquet": feed("parquet", parquet_rows),
    "s3_jsonlines": remote_feed("s3", "jsonlines", json_lines),
    "s3_parquet": remote_feed("s3", "parquet", parquet_rows),
    "gcs": remote_feed("gcs", "jsonlines", json_lines),
    "ftp": remote_feed("ftp", "jsonlines", json_lines),
    "sqlite": database(sqlite_url, sqlite_query),
    "sqlite_keyless": database(sqlite_url, sqlite_query, key=None, may_repeat=True),
    "mysql": database(mysql_url, mysql_query),
    "postgresql": database(postgresql_url, postgresql_query),
    "own_store": Store(lambda request: OWN_STORE.copy(), files(json_lines), may_repeat=True),
    "on_item": Store(lambda request: {}, files(json_lines), may_repeat=True, is_on_item=True),
    "exporter_as_it_goes": own_exporter("WritesAsItGoes"),
    "exporter_at_the_end": own_exporter("WritesAtTheEnd", overwrite=False),
    "storage_that_adds": feed("jl", json_lines, "upload://items", UNSAID, UPLOADS, waits_for_the_end=True),
    "storage_in_batches": feed("parquet", parquet_rows, "put://items-%(batch_time)s", BATCHES, UPLOADS),
}
