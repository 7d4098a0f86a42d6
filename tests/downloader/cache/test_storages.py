import os
import pickle
from pathlib import Path

import pytest

from tests.support import make_crawler
from twscrape import Request
from twscrape.downloader.cache import DbmCacheStorage, FilesystemCacheStorage, storages
from twscrape.exceptions import ConfigurationError
from twscrape.http import HtmlResponse

REQUEST = Request("http://a/", headers={"Authorization": "secret", "Proxy-Authorization": "secret"})
HEADERS = {"Content-Type": "text/html", "Set-Cookie": ["a=1", b"b=\xe9"], "Empty": "", "Spaced": " x "}
each_storage = pytest.mark.parametrize(
    "kind",
    [(FilesystemCacheStorage, {}), (FilesystemCacheStorage, {"HTTPCACHE_GZIP": True}), (DbmCacheStorage, {})],
    ids=["files", "gzip", "dbm"],
)


class Cache:
    def __init__(self, directory, cls, settings):
        self.crawler = make_crawler(settings={"HTTPCACHE_DIR": str(directory), **settings})
        self.storage = cls(self.crawler.settings)
        self.storage.open_spider(self.crawler.spider)

    def store(self, body=b"<p>page</p>"):
        response = HtmlResponse("http://a/final", status=201, headers=HEADERS, body=body)
        self.storage.store_response(self.crawler.spider, REQUEST, response)

    def load(self):
        return self.storage.retrieve_response(self.crawler.spider, REQUEST)

    @property
    def entry(self):
        return Path(self.storage._get_request_path(self.crawler.spider, REQUEST))


@pytest.fixture
def open_cache(tmp_path):
    opened = []

    def build(cls=FilesystemCacheStorage, settings=None):
        opened.append(Cache(tmp_path, cls, settings or {}))
        return opened[-1]

    yield build
    for cache in opened:
        cache.storage.close_spider(cache.crawler.spider)


@each_storage
def test_round_trip_and_replacement(open_cache, kind):
    cache = open_cache(*kind)
    assert cache.load() is None
    cache.store(b"old")
    cache.store()
    response = cache.load()
    assert (type(response), response.url, response.status) == (HtmlResponse, "http://a/final", 201)
    assert (response.body, response.headers.getlist("Set-Cookie")) == (b"<p>page</p>", [b"a=1", b"b=\xe9"])


@each_storage
def test_entries_expire(open_cache, kind, monkeypatch):
    cache = open_cache(kind[0], {"HTTPCACHE_EXPIRATION_SECS": 1000, **kind[1]})
    cache.store()
    assert cache.load() is not None
    later = storages.time.time() + 2000
    monkeypatch.setattr(storages.time, "time", lambda: later)
    assert cache.load() is None


@each_storage
def test_a_newer_format_is_refused_at_the_start(open_cache, kind, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storages, "_FORMAT_VERSION", 2)
        open_cache(*kind)
    with pytest.raises(ConfigurationError, match="has format 2"):
        open_cache(*kind)


@pytest.mark.parametrize("name", ["meta", "response_headers", "response_body"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-3], lambda data: b"\xff" + data[1:]])
def test_a_damaged_entry_is_a_miss_until_it_is_stored_again(open_cache, name, damage):
    cache = open_cache()
    cache.store()
    (cache.entry / name).write_bytes(damage((cache.entry / name).read_bytes()))
    assert (cache.load(), cache.crawler.stats.get_value("httpcache/damaged")) == (None, 1)
    cache.store()
    assert cache.load().body == b"<p>page</p>"


def test_a_failed_write_leaves_the_old_entry(open_cache):
    cache = open_cache()
    cache.store(b"old")
    cache.storage._open = lambda path, mode: open("/dev/full" if path.name == "meta" else path, mode)  # noqa: SIM115
    with pytest.raises(OSError, match="No space"):
        cache.store(b"new")
    cache.storage._open = open
    assert cache.load().body == b"old"
    assert list(cache.entry.parent.iterdir()) == [cache.entry]


def test_credentials_are_not_stored(open_cache):
    cache = open_cache()
    cache.store()
    assert [file.name for file in cache.entry.iterdir() if b"secret" in file.read_bytes()] == []


def test_a_pickle_cannot_run_code(open_cache, tmp_path):
    class MakesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    files, dbm = open_cache(), open_cache(DbmCacheStorage)
    files.store()
    dbm.store()
    (files.entry / "pickled_meta").write_bytes(pickle.dumps(MakesDirectory()))
    dbm.storage.db[f"{files.entry.name}_data"] = pickle.dumps(MakesDirectory())
    assert (files.load().status, dbm.load(), (tmp_path / "ran").exists()) == (201, None, False)
