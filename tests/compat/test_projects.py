"""Whole projects and plugins that were written for Scrapy."""

import json
import re
import socket

import pytest

from tests.compat.conftest import EXEC, complaints, items_in, site_packages
from tests.docs.pages import rows
from tests.support import ROOT, Site, oracle_python, run_oracle
from tests.support.mariadb import PASSWORD, USER

pytestmark = pytest.mark.once

BOOKS = """
import scrapy

class Books(scrapy.Spider):
    name = "books"

    def start_requests(self):
        yield scrapy.Request(self.settings["SHOP"])

    def parse(self, response):
        for href in response.css("a::attr(href)").extract():
            yield scrapy.Request(response.urljoin(href), self.parse_book)

    def parse_book(self, response):
        yield {"path": response.url.rpartition("/")[2], "title": response.css("h1::text").extract_first()}
"""

OLD_COMPONENTS = """
import json
from scrapy import Request
from scrapy.exceptions import DropItem
from twisted.enterprise import adbapi

class AddDepth:
    def process_spider_output(self, response, result, spider):
        for output in result:
            if not isinstance(output, Request):
                output["depth"] = response.meta["depth"]
            yield output

class Store:
    def __init__(self, pool):
        self.pool = pool

    @classmethod
    def from_settings(cls, settings):
        return cls(adbapi.ConnectionPool("pymysql", charset="utf8mb4", **settings.getdict("MYSQL")))

    def process_item(self, item, spider):
        if item["path"].endswith("7"):
            raise DropItem("unlucky")
        insert = "INSERT INTO books VALUES (%(path)s, %(title)s, %(depth)s)"
        return self.pool.runInteraction(lambda cursor: cursor.execute(insert, item)).addCallback(lambda _: item)
"""

OLD_SCRIPT = """
from twisted.internet import reactor
from scrapy.crawler import CrawlerRunner
from scrapy.utils.project import get_project_settings

CrawlerRunner(get_project_settings()).crawl("books").addBoth(lambda _: reactor.stop())
reactor.run()
"""


def stock(site, count):
    site.pages["/"] = "".join(f"<a href='/{number}'>book</a>" for number in range(count))
    site.pages |= {f"/{number}": f"<h1>Café {number}</h1>" for number in range(count)}


def configure(project, **settings):
    lines = (f"{name} = {value!r}\n" for name, value in settings.items())
    project.write("proj/settings.py", project.read("proj/settings.py") + "".join(lines))


@pytest.fixture
def books(project, site):
    stock(site, 3)
    project.write("proj/spiders.py", BOOKS)
    configure(project, SHOP=site.url())
    return project


def crawl_with_plugins(project):
    project.write("proj/__init__.py", f"import sys; sys.path.append({site_packages('plugins')!r})")
    result = project.run("crawl", "books", "-o", "-:jl")
    assert (result.returncode, complaints(result.stderr)) == (0, []), result.stderr
    return sorted(item["path"] for item in items_in(result.stdout))


def test_an_old_project_stores_the_same_rows_as_on_scrapy_2_11(books, site, script, mysql_database, tmp_path_factory):
    import pymysql

    stock(site, 40)
    books.write("proj/components.py", OLD_COMPONENTS)
    login = {"user": USER, "password": PASSWORD.encode(), "database": mysql_database.name}
    configure(
        books,
        MYSQL={"host": "127.0.0.1", "port": mysql_database.server.port, **login},
        SPIDER_MIDDLEWARES={"proj.components.AddDepth": 500},
        ITEM_PIPELINES={"proj.components.Store": 300},
    )
    driver = tmp_path_factory.mktemp("driver")
    (driver / "pymysql").symlink_to(pymysql.__path__[0])
    rows = []
    for python in ([oracle_python("2.11.2")], EXEC):
        mysql_database.query("CREATE TABLE books (path TEXT, title TEXT, depth INT) CHARSET utf8mb4")
        script(OLD_SCRIPT, python=python, env={"PYTHONPATH": str(driver)})
        rows.append(sorted(map(tuple, mysql_database.query("SELECT * FROM books"))))
        mysql_database.query("DROP TABLE books")
    assert rows[1] == rows[0]
    assert (len(rows[1]), rows[1][0]) == (36, ("0", "Café 0", 1))


@pytest.mark.parametrize("version", ["2.11.2", "2.17.0"])
def test_a_generated_project_runs_with_everything_on(folder, site, version):
    stock(site, 2)
    assert run_oracle(version, "startproject", "proj", ".", cwd=folder.path).returncode == 0
    assert run_oracle(version, "genspider", "-t", "crawl", "walk", "127.0.0.1", cwd=folder.path).returncode == 0
    # In the template, a setting that is off has no space after its "#".
    folder.write("proj/settings.py", re.sub(r"""(?m)^#(?=[A-Z}]|    ["'])""", "", folder.read("proj/settings.py")))
    spider = folder.read("proj/spiders/walk.py").replace("https://127.0.0.1", site.url()).replace("Items/", "")
    folder.write("proj/spiders/walk.py", spider.replace("item = {}", "item = {'url': response.url}"))
    hurry = ["-s", "DOWNLOAD_DELAY=0", "-s", "AUTOTHROTTLE_START_DELAY=0"]
    result = folder.run("crawl", "walk", "-o", "-:jl", "-L", "INFO", *hurry)
    assert (result.returncode, complaints(result.stderr)) == (0, []), result.stderr
    assert sorted(item["url"] for item in items_in(result.stdout)) == [site.url("/0"), site.url("/1")]
    assert result.stderr.count("Spider opened: walk") == 2
    assert all(name in result.stderr for name in ("ProjPipeline", "AutoThrottle", "HttpCacheMiddleware"))
    assert site.paths[0] == "/robots.txt"
    assert folder.run("doctor").stdout.splitlines()[-1].startswith("0 errors, 0 warnings")


def test_deltafetch_skips_the_pages_that_gave_items_before(books, site):
    configure(books, SPIDER_MIDDLEWARES={"scrapy_deltafetch.DeltaFetch": 100}, DELTAFETCH_ENABLED=True)
    assert crawl_with_plugins(books) == ["0", "1", "2"]
    stock(site, 4)
    site.requests.clear()
    assert (crawl_with_plugins(books), site.paths) == (["3"], ["/", "/3"])


def test_rotating_proxies_drops_the_dead_and_the_banned(books, site):
    stock(site, 30)
    pages = {site.url(path): page for path, page in site.pages.items()}
    with Site(pages) as good, Site(dict.fromkeys(pages, (403, {}, "banned"))) as banned, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        configure(
            books,
            ROTATING_PROXY_LIST=[f"127.0.0.1:{port}" for port in (good.port, banned.port, dead.getsockname()[1])],
            DOWNLOADER_MIDDLEWARES={
                "rotating_proxies.middlewares.RotatingProxyMiddleware": 610,
                "rotating_proxies.middlewares.BanDetectionMiddleware": 620,
            },
            ROTATING_PROXY_BACKOFF_BASE=3600,
        )
        assert crawl_with_plugins(books) == sorted(map(str, range(30)))
    assert (site.paths, len(good.paths), bool(banned.paths)) == ([], 31, True)


def test_scrapy_redis_feeds_schedules_filters_and_stores(books, site, redis_server):
    spider = BOOKS.replace("scrapy.Spider", "RedisSpider").replace("def start_requests", "def unused")
    books.write("proj/spiders.py", "from scrapy_redis.spiders import RedisSpider\n" + spider)
    configure(
        books,
        REDIS_URL=redis_server.url,
        SCHEDULER="scrapy_redis.scheduler.Scheduler",
        DUPEFILTER_CLASS="scrapy_redis.dupefilter.RFPDupeFilter",
        ITEM_PIPELINES={"scrapy_redis.pipelines.RedisPipeline": 300},
        SCHEDULER_PERSIST=True,
        CLOSESPIDER_ITEMCOUNT=3,
    )
    redis = redis_server.client
    for count, fetched in ((3, ["0", "1", "2"]), (6, ["3", "4", "5"])):
        stock(site, count)
        redis.rpush("books:start_urls", json.dumps({"url": site.url()}))
        assert crawl_with_plugins(books) == fetched
    assert sorted(json.loads(item)["path"] for item in redis.lrange("books:items", 0, -1)) == list("012345")
    assert redis.scard("books:dupefilter") == 6


def test_the_manual_lists_the_plugins_that_the_tests_have():
    installed = re.findall(r"^(scrapy-[\w-]+)==", (ROOT / "tests/oracles/plugins.txt").read_text(), re.MULTILINE)
    listed = [re.search(r"scrapy-[\w-]+", cell)[0] for cell, _ in rows("docs/coming-from-scrapy.md", "Plugin")]
    assert listed == sorted(installed) != []
