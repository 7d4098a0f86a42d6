"""Users' subclasses and attributes, which Scrapy leaves room for."""

import copy
import csv
import io
import json
import pickle

import pytest
from pytest_twisted import ensureDeferred

import twscrape
from tests.support import PlainSpider, crawl, oracle_python
from tests.support.processes import run
from twscrape import Request, Response, spiders
from twscrape.downloader.middlewares.httpproxy import HttpProxyMiddleware
from twscrape.feeds.exporters import CsvItemExporter
from twscrape.http.fingerprint import fingerprint
from twscrape.spiders.itemloader import ItemLoader

SPIDERS = ["Spider", "CrawlSpider", "SitemapSpider", "XMLFeedSpider", "CSVFeedSpider"]
NAMES = """
import json, scrapy.spiders as spiders, scrapy
classes = [scrapy.Request, *(getattr(spiders, name) for name in {})]
print(json.dumps({{cls.__name__: dir(cls) for cls in classes}}))
"""


@pytest.mark.once
def test_no_name_of_ours_is_likely_to_be_a_users_own():
    theirs = [json.loads(run(oracle_python(v), "-c", NAMES.format(SPIDERS)).stdout) for v in ("2.11.2", "2.17.0")]

    def added(cls):
        known = {name for names in theirs for name in names[cls.__name__]}
        return {name for name in dir(cls) if "__" not in name} - known

    assert {name for name in added(Request) if not name.startswith("_")} == set()
    assert {name for cls in SPIDERS for name in added(getattr(spiders, cls))} == {
        "_default_start_requests",
        "_follow_links",
        "_parse_each",
        "_start_outputs",
        "make_requests_from_url",
    }


@ensureDeferred
async def test_a_requests_own_attributes_and_meta_do_not_steer_it(site):
    class Tagged(Request):
        origin, target = "menu", "/elsewhere"

    class Spider(PlainSpider):
        def start_requests(self):
            yield Tagged(site.url("/page"), meta={"retry_delay": "long"})

        def parse(self, response):
            return {"delay": response.meta["retry_delay"]}

    class Again:
        def process_response(self, request, response):
            return response if request.dont_filter else request.replace(dont_filter=True)

    site.pages["/page"] = ""
    _, items = await crawl(Spider, {"DOWNLOADER_MIDDLEWARES": {Again: 1}})
    assert (items, site.paths) == ([{"delay": "long"}], ["/page", "/page"])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_changed_copy_has_its_own_fingerprint(duplicate):
    first = Request("http://a.test/1", priority=3)
    first.note = "mine"
    fingerprint(first)
    second = duplicate(first)
    second._set_url("http://a.test/2")
    assert (fingerprint(second), second.note, second.priority) == (fingerprint(Request("http://a.test/2")), "mine", 3)


def test_a_loader_takes_any_response_that_has_text():
    class Rendered(Response):
        text, encoding = "<h1>Emma</h1>", "utf-8"

    assert ItemLoader(item={}, response=Rendered("http://a.test/")).get_css("h1::text") == ["Emma"]
    assert ItemLoader(item={}, response=Response("http://a.test/")).selector is None


def test_a_proxy_middleware_with_a_constructor_of_its_own():
    class Fixed(HttpProxyMiddleware):
        def __init__(self):
            self.proxies = {"http": (None, "http://proxy.test:3128")}

    request = Request("http://a.test/")
    Fixed().process_request(request)
    assert request.meta["proxy"] == "http://proxy.test:3128"


def test_a_csv_exporter_with_a_constructor_of_its_own():
    class Piped(CsvItemExporter):
        def __init__(self, text, **options):
            self._configure(options, dont_fail=True)
            self.csv_writer = csv.writer(text, delimiter="|")

    exporter = Piped(text := io.StringIO())
    exporter.export_item({"a": 1, "b": ["x", "y"]})
    assert text.getvalue() == "a|b\r\n1|x,y\r\n"


@ensureDeferred
async def test_internals_that_old_code_reaches_for():
    class Spider(PlainSpider):
        start_urls = ["data:,"]

        def parse(self, response):
            engine = self.crawler.engine
            key, slot = engine.downloader._get_slot(Request("http://a.test/"), self)
            assert (key, slot.delay, engine.downloader.per_slot_settings) == ("a.test", 2, {"a.test": {"delay": 2}})
            assert engine.slot.inprogress.copy() == {response.request}
            yield {"beats": engine.slot.heartbeat.running}

    _, items = await crawl(Spider, {"DOWNLOAD_SLOTS": {"a.test": {"delay": 2}}})
    assert items == [{"beats": True}]


@ensureDeferred
async def test_a_callback_that_yields_the_stop_does_not_wait_for_itself():
    class Spider(PlainSpider):
        start_urls = ["data:,"]

        def parse(self, response):
            yield self.crawler.stop()
            yield {"last": True}

    result = await twscrape.crawl(Spider)
    assert (result.reason, result.ledger.scraped, result.ledger.errored) == ("shutdown", 1, 1)


def test_vars_of_a_request_has_what_it_had_on_scrapy_2_11():
    show = "import scrapy; print(sorted(vars(scrapy.Request('http://a.test/'))))"
    request = Request("http://a.test/", priority=2, meta={"page": 1})
    assert str(sorted(vars(request))) == run(oracle_python("2.11.2"), "-c", show).stdout.strip()
    assert vars(request).items() >= {"_url": "http://a.test/", "priority": 2, "_meta": {"page": 1}}.items()


def test_what_is_written_to_vars_of_a_request_takes_effect():
    first, second = Request("http://a.test/1", method="PUT"), Request("http://a.test/2")
    vars(first)["note"] = "mine"
    fingerprint(second)
    second.__dict__.update(first.__dict__)
    assert (second.url, second.method, second.note) == ("http://a.test/1", "PUT", "mine")
    assert fingerprint(second) == fingerprint(first)
    assert vars(pickle.loads(pickle.dumps(second))) == vars(first)
    assert (vars(second).pop("note"), hasattr(second, "note")) == ("mine", False)


@ensureDeferred
async def test_a_managers_methods_can_be_read_and_edited():
    class Tags:
        def process_request(self, request):
            request.meta.setdefault("seen", []).append(type(self).__name__)

        def process_item(self, item):
            return item | {type(self).__name__: True}

        def process_spider_input(self, response):
            pass

    Removed, Added = (type(name, (Tags,), {}) for name in ("Removed", "Added"))

    class Spider(PlainSpider):
        def start_requests(self):
            engine = self.crawler.engine
            downloads, items = engine.downloader.middleware.methods, engine.scraper.itemproc.methods
            downloads["process_request"].appendleft(Added().process_request)
            downloads["process_request"].remove(self.crawler.get_downloader_middleware(Removed).process_request)
            items["process_item"] = [each for each in items["process_item"] if type(each.__self__) is Tags]
            engine.scraper.itemproc._add_middleware(Added())
            yield Request("data:,")

        def parse(self, response):
            inputs = self.crawler.engine.scraper.spidermw.methods["process_spider_input"]
            return {"seen": response.meta["seen"], "inputs": [type(each.__self__).__name__ for each in inputs][:2]}

    names = ("DOWNLOADER_MIDDLEWARES", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES")
    _, items = await crawl(Spider, {name: {Tags: 1, Removed: 2} for name in names})
    assert items == [{"seen": ["Added", "Tags"], "inputs": ["Tags", "Removed"], "Tags": True, "Added": True}]
