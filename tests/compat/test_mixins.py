"""With several base classes, a method comes from where it does on Scrapy."""

import json
import sys
from pathlib import Path

import pytest
from pytest_twisted import ensureDeferred

from tests.compat.conftest import items_in
from tests.support import crawl, oracle_python
from tests.support.processes import run
from twscrape import Request, Spider
from twscrape.pipelines.media.files import FilesPipeline
from twscrape.pipelines.media.pipeline import MediaPipeline
from twscrape.scheduler import BaseDupeFilter, RFPDupeFilter
from twscrape.spiders import CrawlSpider, CSVFeedSpider, Rule

PROGRAM = Path(__file__).with_name("mixins.py")
OF_SCRAPY_1 = {"parse", "start_requests", "make_requests_from_url", "body_as_unicode"}

# One engine has a layer more, which hands the call on. So the mixin's method runs on both.
HANDED_ON = {
    *(f"{kind}Response.follow" for kind in ("Text", "Html", "Xml", "Json")),
    "DepthMiddleware.process_spider_output",
    "DepthMiddleware.process_spider_output_async",
    "FilesPipeline.open_spider",
    "HTTP11DownloadHandler.from_crawler",
    "ImagesPipeline.open_spider",
    "RFPDupeFilter.open",
    "Settings.set",
    "SitemapSpider.from_crawler",
}
# The mixin's runs here, though not on Scrapy. To matter, it has to extend a base of that very class.
NOT_HIDDEN = {
    *(f"Command.{name}" for name in ("long_desc", "process_options", "short_desc", "syntax")),
    "AsyncCrawlerProcess.start",
    "CrawlerProcess.start",
    "FilesPipeline.from_crawler",
    "ImagesPipeline.from_crawler",
}


@pytest.mark.once
def test_every_public_class_hides_the_same_methods_of_a_mixin(tmp_path):
    new, old = ([oracle_python(version), "-I"] for version in ("2.17.0", "2.11.2"))
    ours = [sys.executable, "-m", "twscrape", "exec", "python"]

    def ask(python, task, given=None):
        (tmp_path / "given").write_text(json.dumps(given))
        done = run(*python, PROGRAM, task, tmp_path / "given", timeout=120)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    parents = ask(new, "classes")
    of_new, of_old, of_ours = (ask(python, "methods", parents) for python in (new, old, ours))
    shared = {path: {*of_new[path], *of_old.get(path, ()), *OF_SCRAPY_1} & {*names} for path, names in of_ours.items()}
    questions = {path: [parents[path], sorted(names)] for path, names in shared.items()}
    in_new, in_old, in_ours = (ask(python, "mixins", questions) for python in (new, old, ours))

    differing = set()
    for case, names in in_ours.items():
        path = case.split()[0]
        for name in {*names} ^ {*in_new[case]}:
            is_as_before = name not in of_new[path] and case in in_old and (name in in_old[case]) == (name in names)
            if not is_as_before:
                differing.add(f"{path.rpartition('.')[2]}.{name}")
    assert len(in_ours) > 200
    assert "parse" in in_ours["scrapy.spiders.crawl.CrawlSpider scrapy.spiders.Spider"]
    assert differing == HANDED_ON | NOT_HIDDEN


SPIDERS = """
    import sys
    from scrapy import Request, Spider
    from scrapy.crawler import CrawlerProcess
    from scrapy.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, XMLFeedSpider

    SITE = sys.argv[1]

    class Project(Spider):
        async def start(self):
            yield Request(SITE + "links")

        def parse(self, response):
            yield {"spider": self.name, "page": response.url.removeprefix(SITE)}

    class Rules(CrawlSpider, Project):
        name, rules = "rules", [Rule(callback="parse")]

    class Map(SitemapSpider, Project):
        name, sitemap_urls = "map", [SITE + "map.xml"]

    class Xml(XMLFeedSpider, Project):
        name, itertag = "xml", "url"

        async def start(self):
            yield Request(SITE + "map.xml")

        def parse_node(self, response, node):
            yield Request(SITE + "book", self.parse)

    class Csv(CSVFeedSpider, Project):
        name = "csv"

        async def start(self):
            yield Request(SITE + "book", self.parse)

    class Seeds:
        def start_requests(self):
            yield Request(SITE + "book")

    class Bridged(Project, Seeds):
        name = "bridged"

        async def start(self):
            for request in self.start_requests():
                yield request

    process = CrawlerProcess({"FEEDS": {"stdout:": {"format": "jsonl"}}, "TELNETCONSOLE_ENABLED": False})
    for spider in (Rules, Map, Xml, Csv, Bridged):
        process.crawl(spider)
    process.start()
"""


@pytest.mark.once
@pytest.mark.parametrize("engine", ["twscrape", "scrapy"])
def test_spiders_take_from_a_second_base_class_what_they_do_on_scrapy(script, site, engine):
    site.pages["/links"] = '<html><a href="/book">Emma</a></html>'
    site.pages["/book"] = "<html>Emma</html>"
    site.pages["/map.xml"] = f"<urlset><url><loc>{site.url('/book')}</loc></url></urlset>"
    python = [oracle_python("2.17.0")] if engine == "scrapy" else [sys.executable, "-m", "twscrape", "exec", "python"]
    items = items_in(script(SPIDERS, site.url("/"), python=python).stdout)
    assert sorted(tuple(item.values()) for item in items) == [
        (name, "book") for name in ("bridged", "csv", "map", "rules", "xml")
    ]


@ensureDeferred
async def test_old_code_reaches_the_rules_through_parse_beside_any_mixin(site):
    class Named(Spider):
        name = "named"

    class Extracts(Spider):
        def parse(self, response):
            return {"url": response.url}

    class Old(CrawlSpider, Named):
        rules = [Rule(callback=lambda response: {"url": response.url})]

        def start_requests(self):
            yield Request(site.url("/links"), self.parse)

    class Explicit(Old, Extracts):
        def start_requests(self):
            yield Request(site.url("/links"), lambda response: CrawlSpider.parse(self, response))

    site.pages.update({"/links": '<html><a href="/book">Emma</a></html>', "/book": "<html>Emma</html>"})
    for spider in (Old, Explicit):
        assert (await crawl(spider))[1] == [{"url": site.url("/book")}]
    assert type("Both", (CrawlSpider, CSVFeedSpider, Extracts), {}).parse is Extracts.parse


@ensureDeferred
async def test_a_mixins_opening_runs_and_is_waited_for(tmp_path):
    opened = []

    class Connects(MediaPipeline):
        async def open_spider(self):
            super().open_spider()
            opened.append("pipeline")

    class Loads(BaseDupeFilter):
        async def open(self):
            opened.append("filter")

    settings = {
        "FILES_STORE": str(tmp_path),
        "ITEM_PIPELINES": {type("Files", (FilesPipeline, Connects), {}): 1},
        "DUPEFILTER_CLASS": type("Filter", (RFPDupeFilter, Loads), {}),
    }
    await crawl(type("Empty", (Spider,), {"name": "empty"}), settings)
    assert opened == ["filter", "pipeline"]
