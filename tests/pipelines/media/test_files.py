import hashlib
import os

import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet.task import deferLater

from tests.support import make_crawler
from twscrape.base.items import Field, Item
from twscrape.base.loading import build_from_crawler
from twscrape.exceptions import ConfigurationError, DropItem, NotConfigured
from twscrape.http import Request
from twscrape.pipelines.media import FilesPipeline, FSFilesStore, MediaPipeline

CHECKSUM = hashlib.md5(b"report").hexdigest()


@pytest.fixture
def url(site):
    site.pages.update({"/a.pdf": b"report", "/empty": b"", "/moved": (302, {"Location": "/a.pdf"}, "")})
    return site.url("/a.pdf")


def described(url, status="downloaded", path=None):
    path = path or f"full/{hashlib.sha1(url.encode()).hexdigest()}.pdf"
    return {"url": url, "path": path, "checksum": CHECKSUM, "status": status}


@inlineCallbacks
def test_a_file_is_fetched_once_and_again_only_when_expired(through, site, store, url):
    crawler, items = yield through(FilesPipeline, {"file_urls": [url, url]}, {"file_urls": [url]}, {})
    assert sorted((item["files"] for item in items), key=len) == [[], [described(url)], [described(url)] * 2]
    assert crawler.stats.get_value("file_count") == crawler.stats.get_value("file_status_count/downloaded") == 1
    stored = store / described(url)["path"]
    assert stored.read_bytes() == b"report"

    _, items = yield through(FilesPipeline, {"file_urls": [url]})
    assert (items[0]["files"], site.paths) == ([described(url, "uptodate")], ["/a.pdf"])

    os.utime(stored, (1, 1))
    _, items = yield through(FilesPipeline, {"file_urls": [url]}, CONCURRENT_ITEMS=1)
    assert items[0]["files"] == [described(url)]


@inlineCallbacks
def test_each_failure_is_logged_once_and_spares_the_other_files(through, site, url, caplog):
    bad = [site.url("/missing"), site.url("/empty"), site.url("/moved"), "unheard-of://a"]
    _, items = yield through(FilesPipeline, {"file_urls": [*bad, url]}, {"file_urls": bad}, CONCURRENT_ITEMS=1)
    assert [item["files"] for item in items] == [[described(url)], []]
    assert sorted(message.partition("):")[0] for message in caplog.messages) == [
        "File (code: 302",
        "File (code: 404",
        "File (empty-content",
        "File (unknown-error",
    ]


@inlineCallbacks
def test_only_a_status_that_brings_the_whole_file_is_stored(through, site, store):
    site.pages.update({f"/{status}.pdf": (status, {}, b"report") for status in (201, 202, 203, 206)})
    _, items = yield through(FilesPipeline, {"file_urls": [site.url(path) for path in site.pages]})
    assert items[0]["files"] == [described(site.url("/201.pdf")), described(site.url("/203.pdf"))]
    assert [path.read_bytes() for path in store.glob("full/*")] == [b"report"] * 2


@inlineCallbacks
def test_redirects_are_followed_on_request(through, site, url):
    _, items = yield through(FilesPipeline, {"file_urls": [site.url("/moved")]}, MEDIA_ALLOW_REDIRECTS=True)
    assert items[0]["files"][0]["checksum"] == CHECKSUM


@inlineCallbacks
def test_a_subclass_has_its_own_settings_and_an_item_need_not_keep_results(through, store, url):
    class Reports(FilesPipeline):
        FILES_RESULT_FIELD = "saved"

    class Bare(Item):
        links = Field()

    _, items = yield through(Reports, {"links": [url]}, Bare(links=[url]), REPORTS_FILES_URLS_FIELD="links")
    assert items == [{"links": [url], "saved": [described(url)]}, Bare(links=[url])]


@inlineCallbacks
def test_a_lone_url_is_an_error_that_names_the_field(through, url, caplog):
    crawler, _ = yield through(FilesPipeline, {"file_urls": url})
    assert crawler.ledger.errored == 1
    assert "file_urls must be a list of URLs, got str" in caplog.text


class Named(FilesPipeline):
    def file_path(self, request, response=None, info=None, *, item=None):
        return item["name"]


@inlineCallbacks
@pytest.mark.parametrize(
    ("item", "logged", "status"),
    [
        ({"name": "../out"}, "not a file inside", 0),
        ({}, "KeyError: 'name'", 0),
        ({"name": "x" * 300}, "File name too long", 1),
    ],
)
def test_a_path_that_cannot_be_used_is_reported(through, tmp_path, store, url, caplog, item, logged, status):
    crawler, items = yield through(Named, {**item, "file_urls": [url]})
    assert (items[0]["files"], list(tmp_path.rglob("*"))) == ([], [store])
    assert logged in caplog.text
    assert crawler.result.exit_status() == status


class Old(FilesPipeline):
    def __init__(self, store_uri, download_func=None, settings=None):
        super().__init__(store_uri, settings=settings, download_func=download_func)

    def file_path(self, request, response=None, info=None):
        return "named.pdf"

    def media_downloaded(self, response, request, info):
        return {**super().media_downloaded(response, request, info), "seen": True}

    def inc_stats(self, spider, status):
        super().inc_stats(spider, status)

    def process_item(self, item, spider):
        return super().process_item(item, spider).addCallback(dict)


class New(FilesPipeline):
    def __init__(self, store_uri, download_func=None, *, crawler):
        super().__init__(store_uri, crawler=crawler)

    def file_path(self, request, response=None, info=None, *, item=None):
        return "named.pdf"

    async def media_downloaded(self, response, request, info, *, item=None):
        return {**await super().media_downloaded(response, request, info, item=item), "seen": True}

    async def process_item(self, item):
        return await super().process_item(item)


class Forwarding(New):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


class FromSettings(Old):
    def __init__(self, store_uri, extra):
        super().__init__(store_uri)

    @classmethod
    def from_settings(cls, settings):
        return cls(settings["FILES_STORE"], "extra")


class ExtendsFromSettings(Old):
    @classmethod
    def from_settings(cls, settings):
        return super().from_settings(settings)


class FromCrawler(Old):
    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings["FILES_STORE"])


class SlowStore(FSFilesStore):
    async def persist_file(self, path, buf, info, meta=None, headers=None):
        await deferLater(info.spider.crawler.reactor, 0)
        super().persist_file(path, buf, info)


class SlowlyStored(New):
    STORE_SCHEMES = {"file": SlowStore}


@inlineCallbacks
@pytest.mark.parametrize(
    "pipeline", [Old, New, Forwarding, FromSettings, ExtendsFromSettings, FromCrawler, SlowlyStored]
)
def test_subclasses_of_every_age_work(through, store, url, pipeline):
    crawler, items = yield through(pipeline, {"file_urls": [url]})
    assert items[0]["files"] == [{**described(url, path="named.pdf"), "seen": True}]
    assert type(items[0]["files"][0]["checksum"]) is str
    assert ((store / "named.pdf").read_bytes(), crawler.stats.get_value("file_status_count/downloaded")) == (
        b"report",
        1,
    )


@inlineCallbacks
def test_the_base_pipeline_gives_results_in_request_order(through, url):
    class Sizes(MediaPipeline):
        def get_media_requests(self, item, info):
            yield Request(url)
            yield Request("unheard-of://a")
            yield Request("unheard-of://a", errback=lambda failure: "rescued")

        def media_downloaded(self, response, request, info):
            return len(response.body)

        def item_completed(self, results, item, info):
            return {"sizes": [result if succeeded else None for succeeded, result in results]}

    _, items = yield through(Sizes, {})
    assert items == [{"sizes": [6, None, "rescued"]}]


@inlineCallbacks
def test_item_completed_may_drop_the_item(through, url):
    class Drops(FilesPipeline):
        def item_completed(self, results, item, info):
            raise DropItem

    crawler, items = yield through(Drops, {"file_urls": [url]})
    assert (items, crawler.ledger.dropped) == ([], 1)


@pytest.mark.parametrize(
    ("tail", "suffix"),
    [
        ("a.PDF", ".pdf"),
        ("a.txt?f=b.pdf", ".txt"),
        ("a.pdf;v=1#2", ".pdf"),
        ("get?f=b.pdf", ".pdf"),
        ("a.x%2F..%2Fy", ""),
    ],
)
def test_the_default_path_keeps_only_a_known_extension(store, tail, suffix):
    assert FilesPipeline(store).file_path(Request(f"http://a.test/{tail}"))[45:] == suffix


def test_a_missing_or_remote_store_is_explained():
    with pytest.raises(NotConfigured, match="FILES_STORE must name a folder"):
        build_from_crawler(FilesPipeline, make_crawler())
    with pytest.raises(ConfigurationError, match=r"'az://key:\*\*\*@bucket', but there is no store for 'az'"):
        FilesPipeline("az://key:secret@bucket")


@inlineCallbacks
def test_a_subclass_may_read_the_field_names_as_constants(through):
    class Reading(FilesPipeline):
        def item_completed(self, results, item, info):
            return {"fields": (self.FILES_URLS_FIELD, self.FILES_RESULT_FIELD)}

    _, items = yield through(Reading, {})
    assert items == [{"fields": ("file_urls", "files")}]
