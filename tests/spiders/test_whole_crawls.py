import gzip
import json
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet.task import deferLater

from tests.spiders.test_sitemap import sitemap
from tests.support import Site, crawl, require, run_oracle, run_twscrape
from twscrape.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, XMLFeedSpider
from twscrape.spiders.middlewares import DepthMiddleware

MANUAL = Path("/usr/share/doc/python3.11/html")

MANUAL_SPIDER = """
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Manual(CrawlSpider):
    name = "manual"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(allow=r"^http://127\\.0\\.0\\.1:\\d+/.*\\.html$"), "page", follow=True)]

    async def start(self):
        self.start_urls = [self.home]
        async for request in super().start():
            yield request

    def page(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
"""

SHOP_SPIDER = """
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Shop(CrawlSpider):
    name = "shop"
    rules = [
        Rule(LinkExtractor(allow="/book"), "page", errback="failed"),
        Rule(callback="waiting", follow=True),
    ]
    custom_settings = {
        "DEPTH_LIMIT": 2,
        "DEPTH_PRIORITY": 1,
        "DEPTH_STATS_VERBOSE": True,
        "URLLENGTH_LIMIT": 60,
    }

    def __init__(self, home):
        super().__init__(start_urls=[home])

    def parse_start_url(self, response):
        return self.page(response)

    async def waiting(self, response):
        yield self.page(response)

    def page(self, response):
        known = {key: response.meta.get(key) for key in ("depth", "rule", "link_text", "is_start_request")}
        referer = response.request.headers.get("Referer", b"").decode()
        files = [response.urljoin(source) for source in response.css("img::attr(src)").getall()]
        return dict(known, url=response.url, referer=referer, priority=response.request.priority, file_urls=files)

    def failed(self, failure):
        return {"url": failure.request.url, "error": failure.type.__name__}

    def closed(self, reason):
        kinds = ("request_depth", "urllength", "httperror", "file_", "item_", "response_received")
        print(sorted(pair for pair in self.crawler.stats.get_stats().items() if pair[0].startswith(kinds)))
"""


run_scrapy = partial(run_oracle, "2.17.0")


def outcome(run, folder, source, home, **settings):
    """What a spider file prints, and its items sorted by URL."""
    folder.mkdir()
    (folder / "spider.py").write_text(source)
    settings |= {"TELNETCONSOLE_ENABLED": 0, "FILES_STORE": "files", "LOG_LEVEL": "ERROR"}
    options = [word for name, value in settings.items() for word in ("-s", f"{name}={value}")]
    done = run("runspider", "spider.py", "-O", "items.jsonl", "-a", f"home={home}", *options, cwd=folder, timeout=400)
    assert done.returncode == 0, done.stderr
    items = map(json.loads, (folder / "items.jsonl").read_text().splitlines())
    return done.stdout, sorted(items, key=lambda item: item["url"])


def only(pipeline):
    return {"ITEM_PIPELINES": json.dumps({pipeline: 1})}


def test_a_crawl_spider_with_files_agrees_with_scrapy(site, tmp_path):
    links = ["/book/1", "/book/gone", "/list/1", "/list/gone", "/book/" + "x" * 60]
    site.pages = {
        "/": "".join(f'<a href="{link}">{link[:7]}</a>' for link in links),
        "/book/1": '<a href="/unfollowed">x</a><img src="/cover.png?v=1"><img src="/gone.png">',
        "/cover.png": b"picture",
        "/list/1": (200, {"Referrer-Policy": "origin"}, '<a href="/list/2">2</a>'),
        "/list/2": '<a href="/too-deep">3</a>',
    }
    job = (SHOP_SPIDER, site.url())
    ours = outcome(run_twscrape, tmp_path / "ours", *job, **only("twscrape.pipelines.media.FilesPipeline"))
    theirs = outcome(run_scrapy, tmp_path / "theirs", *job, **only("scrapy.pipelines.files.FilesPipeline"))
    assert ours == theirs
    assert [item["url"] for item in ours[1]] == [site.url(path) for path in ("/", *links[:3], "/list/2")]


@pytest.mark.once
def test_the_python_manual_gives_scrapys_pages_and_fills_a_database(tmp_path):
    require(MANUAL.is_dir(), "python3.11-doc")
    stored = {**only("twscrape.pipelines.DatabasePipeline"), "DATABASE_TABLE": "pages", "ITEM_KEY": "url"}
    with Site(directory=MANUAL) as site:
        job = (MANUAL_SPIDER, site.url("/index.html"))
        _, ours = outcome(run_twscrape, tmp_path / "ours", *job, **stored)
        _, theirs = outcome(run_scrapy, tmp_path / "theirs", *job)
    assert len(ours) > 400
    assert ours == theirs
    with closing(sqlite3.connect(tmp_path / "ours" / "items.db")) as database:
        rows = database.execute("SELECT url, title FROM pages ORDER BY url").fetchall()
    assert rows == [(item["url"], item["title"]) for item in ours]


@inlineCallbacks
def test_old_hooks_work_in_a_crawl_spider(site):
    class OldDepth(DepthMiddleware):
        def process_spider_output(self, response, result, spider):
            for output in super().process_spider_output(response, result, spider):
                yield {**output, "seen": True} if isinstance(output, dict) else output

    class Old(CrawlSpider):
        name = "old"
        rules = [Rule(callback="page")]
        custom_settings = {"SPIDER_MIDDLEWARES": {DepthMiddleware: None, OldDepth: 900}}

        def start_requests(self):
            yield self.make_requests_from_url(site.url()).replace(callback=self.parse)

        def page(self, response):
            return deferLater(self.crawler.reactor, 0, dict, status=response.status, depth=response.meta["depth"])

    site.pages["/"] = '<a href="/gone">x</a>'
    _, items = yield crawl(Old, {"HTTPERROR_ALLOWED_CODES": "404"})
    assert items == [{"status": 404, "depth": 1, "seen": True}]


@inlineCallbacks
def test_a_sitemap_spider_goes_from_robots_txt_to_pages(site):
    class Mapped(SitemapSpider):
        name = "mapped"

        def parse(self, response):
            yield {"text": response.text}

    site.pages = {
        "/robots.txt": "Sitemap: /index.xml",
        "/index.xml": sitemap(site.url("/1.xml.gz"), root="sitemapindex", entry="sitemap"),
        "/1.xml.gz": (200, {"Content-Type": "application/gzip"}, gzip.compress(sitemap(site.url("/page")))),
        "/page": "found",
    }
    _, items = yield crawl(Mapped, sitemap_urls=site.url("/robots.txt"))
    assert items == [{"text": "found"}]


class Nodes(XMLFeedSpider):
    def parse_node(self, response, node):
        return {"n": node.xpath("text()").get()}


class Rows(CSVFeedSpider):
    def parse_row(self, response, row):
        return row


@inlineCallbacks
@pytest.mark.parametrize(("cls", "body"), [(Nodes, "<r><item>é</item></r>"), (Rows, "\ufeffn\r\né\r\n")])
def test_feed_spiders_read_a_download(site, cls, body):
    site.pages["/feed"] = (200, {"Content-Type": "application/octet-stream"}, body)
    _, items = yield crawl(cls, name="feed", start_urls=[site.url("/feed")])
    assert items == [{"n": "é"}]
