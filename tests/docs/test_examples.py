"""Runs every Python example of the manual as a reader would. An example that no test asks for fails the suite."""

import gzip
import json
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from pyarrow.parquet import ParquetFile

from tests.docs.pages import PAGES, blocks, fenced
from tests.service.processes import wait_until
from tests.support.processes import run
from twscrape.http import HtmlResponse

# tests/cli/test_tutorial.py and tests/test_testing.py take every Python block of the first two.
# test_mail.py, test_contracts.py and test_plugins_in_jobs.py take the one block of each of the others.
RUN_ELSEWHERE = ("docs/tutorial.md", "docs/commands.md", "docs/mail.md", "docs/contracts.md", "docs/javascript.md")
PRINT = ("-o", "-:jl")
CLAIMED = []


def example(page, containing):
    """Gives the test, as ``code``, the page's one Python block that holds this text, or else None."""
    found = [code for code in blocks(page, "python") if containing in code]
    CLAIMED.extend(found[:1])
    return pytest.mark.parametrize("code", [found[0] if len(found) == 1 else None], ids=[page])


def run_script(folder, code):
    folder.write("script.py", code)
    done = run(sys.executable, "script.py", cwd=folder.path)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def run_spider(folder, code, *options):
    """Returns the items, if ``options`` send them to standard output."""
    folder.write("spider.py", code)
    done = folder.run("runspider", "spider.py", "-L", "WARNING", *options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def run_with_settings(folder, code, url, output, *options):
    """Crawls one page in a project whose settings module is ``code``."""
    folder.write("scrapy.cfg", "[settings]\ndefault = example_settings\n")
    folder.write("example_settings.py", code)
    spider = f"""
        import twscrape

        class Probe(twscrape.Spider):
            name = "probe"
            start_urls = [{url!r}]

            def parse(self, response):
                yield from {output}
    """
    return run_spider(folder, spider, *options)


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


@example("docs/reading-files.md", "class Stock")
def test_the_stock_file_gives_its_rows_and_the_summary_shown(folder, code):
    feed = folder.path / "stock.csv.gz"
    feed.write_bytes(gzip.compress(b'Stock list\nsku,title\nK1,"Jug\nK2,Bowl\n'))
    folder.write("spider.py", code.replace("https://example.com/stock.csv.gz", feed.as_uri()))
    done = folder.run("runspider", "spider.py", "--strict", *PRINT)
    assert (done.returncode, json.loads(done.stdout)) == (1, {"sku": "K2", "title": "Bowl"})
    assert blocks("docs/reading-files.md", "text")[0] in done.stderr
    assert "Failed: --strict, and there were skipped records" in done.stderr


@example("README.md", "class Books")
def test_the_first_spider_finds_the_priced_books(folder, shop, code):
    folder.write("books.py", code.replace("http://127.0.0.1:8765/", shop.url))
    (command,) = [line for line in "".join(blocks("README.md", "sh")).splitlines() if "runspider" in line]
    assert folder.run(*shlex.split(command, comments=True)[1:]).returncode == 0
    books = {book["url"]: book for book in map(json.loads, folder.read("books.jsonl").splitlines())}
    assert len([url for url in books if "/books/" in url]) == 480
    third = books[f"{shop.url}books/3"]
    assert (third["title"].strip(), third["price"]) == ("The Last Harbour", " £ 26.11 ")


@example("docs/cleaning.md", "json_ld")
def test_reading_offers_from_json_ld(code):
    names = {}
    exec(code, names)
    product = {"@type": "Product", "offers": [{"@type": "Offer", "price": "9.50", "availability": "InStock"}]}
    body = f'<script type="application/ld+json">{json.dumps(product)}</script>'
    page = HtmlResponse("http://shop.test/", body=body.encode())
    assert list(names["parse"](page)) == [{"price": "9.50", "in_stock": "InStock"}]


@example("docs/coming-from-scrapy.md", "compat.install()")
def test_installing_the_alias(folder, code):
    assert run_script(folder, code + "print(scrapy.__version__)") == ["2.17.0"]


@example("docs/selectors.md", "copied")
def test_a_copied_selector_matches_on_html5(code):
    pytest.importorskip("turbohtml", reason="needs Python 3.11")
    exec(code, {})


@example("docs/scraper.md", "class KeepWhatFailed")
def test_a_middleware_rescues_a_failed_page(folder, code):
    number, rescued = sorted(run_spider(folder, code, *PRINT), key=len)
    assert number == {"number": 1}
    assert rescued["url"] == "data:,one" and rescued["error"].startswith("ValueError")


@example("docs/downloader-middleware.md", "class RetryCaptchas")
def test_captchas_are_retried(folder, site, code):
    site.pages["/"] = lambda request: "a captcha" if len(site.requests) == 1 else "the page"
    assert run_with_settings(folder, code, site.url(), "[{'text': response.text}]", *PRINT) == [{"text": "the page"}]


@example("docs/downloader-middleware.md", "HTTPCACHE_ENABLED")
def test_a_second_run_is_answered_from_the_cache(folder, site, code):
    site.pages["/"] = "the page"
    runs = [run_with_settings(folder, code, site.url(), "[{'flags': response.flags}]", *PRINT) for _ in range(2)]
    assert (runs, site.paths) == ([[{"flags": []}], [{"flags": ["cached"]}]], ["/"])


@example("docs/downloader.md", "class Flagging")
def test_a_handler_flags_responses(folder, site, code):
    site.pages["/"] = "the page"
    assert run_with_settings(folder, code, site.url(), "[{'flags': response.flags}]", *PRINT) == [
        {"flags": ["HTTP/1.1"]}
    ]


@example("docs/downloader.md", "H2DownloadHandler")
def test_switching_http2_on(folder, nghttpd, authority, code):
    code += f"DOWNLOAD_CA_CERTIFICATES = {str(authority.path)!r}"
    assert run_with_settings(folder, code, f"{nghttpd}/0.gz", "[{'by': response.protocol}]", *PRINT) == [{"by": "h2"}]


@example("docs/feeds.md", "batch_item_count")
def test_a_feed_in_batches(folder, code):
    run_with_settings(folder, code, "data:,", "({'price': n, 'isbn': 1, 'title': 'É'} for n in range(10_001))")
    assert sorted(path.name for path in (folder.path / "out").iterdir()) == ["probe-001.csv", "probe-002.csv"]
    assert (folder.path / "out/probe-002.csv").read_bytes() == "Title,Price\r\nÉ,10000\r\n".encode("utf-8-sig")


@example("docs/feeds.md", "class Archive")
def test_a_storage_of_ones_own(folder, code):
    run_with_settings(folder, code, "data:,", [{"n": 1}])
    assert folder.read("books.jl") == '{"n": 1}\n'


@example("docs/feeds.md", "CsvItemExporter(")
def test_an_exporter_alone(folder, code):
    assert run_script(folder, code + "print(file.getvalue().decode())") == ["title", "Emma", ""]


@example("docs/parquet.md", "class Books")
def test_a_parquet_feed(folder, code):
    run_spider(folder, code, "-O", "books.parquet")
    table = ParquetFile(folder.path / "books.parquet").read()
    assert list(map(str, table.schema.types)) == ["string", "decimal128(38, 2)", "list<element: string>", "date32[day]"]
    assert list(map(str, table["price"].to_pylist())) == ["7.99", "12.50"]


@example("docs/remote-storage.md", "FILES_STORE = ")
def test_a_feed_and_files_on_s3(folder, s3, code):
    code = code.replace("s3://my-bucket/", s3.uri) + f"globals().update({s3.settings})"
    run_with_settings(folder, code, "data:,", [{"file_urls": ["data:,cover"]}])
    (_, feed), (name, content) = sorted(s3.files().items())
    assert (name, content) == (f"files/{json.loads(feed)['files'][0]['path']}", b"cover")


@example("docs/pipelines.md", "class Books")
def test_the_four_pipelines(folder, code):
    run_spider(folder, code)
    stored = query(folder.path / "books.db", "select isbn, title, price, currency, in_stock from items")
    assert stored == [("0141439513", "Emma", "1234.50", "€", 0)]


@example("docs/pipelines.md", "class Reviews")
def test_subclassed_pipelines_fill_two_tables(folder, code):
    code += "ITEM_PIPELINES = {DedupByTitle: 1, Reviews: 2, DatabasePipeline: 3}"
    items = [{"title": "Emma", "review": {"review_id": 7, "stars": 5}}, {"title": "EMMA"}, {"title": "Kim"}]
    run_with_settings(folder, code, "data:,", items)
    assert query(folder.path / "items.db", "select title from items") == [("Emma",), ("Kim",)]
    assert query(folder.path / "items.db", "select review_id, stars from reviews") == [(7, 5)]


@example("docs/own-store.md", "class Catalogue")
def test_a_store_of_ones_own(folder, code, site):
    bodies = []
    site.pages["/books"] = lambda request: bodies.append(request.body) or "Taken"
    code += f"ITEM_PIPELINES = {{Catalogue: 1}}\nCATALOGUE_URL = {site.url('/books')!r}"
    run_with_settings(folder, code, "data:,", [{"title": "Emma"}, {"title": "Kim"}])
    assert bodies == [b'[{"title": "Emma"}, {"title": "Kim"}]']


@example("docs/cleaning.md", "CLEAN_FIELDS")
def test_cleaning_three_fields(folder, code):
    items = [{"title": " Emma", "price": "1.234,50 €", "in_stock": "Only 3 left"}]
    (book,) = run_with_settings(folder, code, "data:,", items, *PRINT)
    assert book == {"title": "Emma", "price": "1234.50", "in_stock": True, "currency": "€"}


@example("docs/databases.md", "DATABASE_COLUMNS")
def test_a_table_with_a_field_renamed_and_one_left_out(folder, code):
    run_with_settings(folder, code, "data:,", [{"isbn": "1", "title": "Emma", "html": "<p>"}, {"isbn": "1", "n": 2}])
    assert query(folder.path / "shop.db", "select *, name from books") == [("1", "Emma", 2, "Emma")]


@example("docs/changes.md", "DATABASE_TRACK_CHANGES")
def test_tracking_leaves_out_the_time_of_the_scrape(folder, code):
    code += "ITEM_PIPELINES = {'twscrape.pipelines.DatabasePipeline': 1}\nDATABASE_TABLE = 'books'"
    for day in (1, 2):
        run_with_settings(folder, code, "data:,", [{"isbn": "1", "title": "Emma", "price": day, "scraped_at": day}])
    assert folder.run("changes").stdout.splitlines()[1:] == ["  changed   1  price: 1 -> 2"]
    assert query(folder.path / "items.db", blocks("docs/changes.md", "sql")[0]) == [("1", "Emma", 2)]


@example("docs/expectations.md", "EXPECT_ITEMS")
def test_a_new_project_has_the_expectations_shown(folder, code):
    folder.run("startproject", "shop")
    settings = [line.partition("  #")[0] for line in folder.read("shop/shop/settings.py").splitlines()]
    assert set(code.splitlines()) <= set(settings)


@example("docs/resuming.md", "class TitleFile")
def test_a_buffering_pipeline_writes_each_title_once(folder, code):
    code += "ITEM_PIPELINES = {TitleFile: 1}"
    for _ in range(2):
        run_with_settings(folder, code, "data:,", [{"title": "Emma"}, {"title": "Kim"}], "-s", "JOBDIR=job")
    assert folder.read("titles.txt") == "Emma\nKim\n"


@example("docs/resuming.md", "STORABLE_TYPES = ")
def test_types_of_ones_own_outlast_a_run(folder, code):
    code += """
import twscrape
from fractions import Fraction

class Carrying(twscrape.Spider):
    name = "carrying"
    custom_settings = {"STORABLE_TYPES": STORABLE_TYPES, "JOBDIR": "job"}
    start_urls = ["data:,"]

    def parse(self, response):
        held = {"basket": Basket("Emma"), "share": Fraction(1, 3), "word": re.compile("a+", re.I)}
        yield twscrape.Request("data:,next", self.unpack, cb_kwargs=held)
        raise twscrape.exceptions.CloseSpider

    def unpack(self, response, basket, share, word):
        yield {"found": [*basket.titles, str(share), *word.findall("bAab")]}
"""
    runs = [run_spider(folder, code, "-s", "CONCURRENT_REQUESTS=1", *PRINT) for _ in range(2)]
    assert runs == [[], [{"found": ["Emma", "1/3", "Aa"]}]]


@example("docs/service.md", "SERVICE_SCHEDULE = ")
def test_a_schedule_runs_a_spider_with_its_arguments(folder, code):
    spider = """
        import twscrape

        class Books(twscrape.Spider):
            name = "books"

            async def start(self):
                yield {"category": self.category, "delay": self.settings["DOWNLOAD_DELAY"]}
    """
    folder.write("books.py", spider)
    folder.write("scrapy.cfg", "[settings]\ndefault = example_settings\n")
    folder.write("example_settings.py", f"{code}SPIDER_MODULES = ['books']")
    folder.write("twistd.log", "")
    command = [Path(sys.executable).with_name("twistd"), "-n", "--logfile=twistd.log", "twscrape", "-o", "items.jl"]
    with subprocess.Popen(command, cwd=folder.path) as twistd:
        try:
            wait_until(lambda: twistd.poll() or "poetry ended" in folder.read("twistd.log"))
        finally:
            twistd.terminate()
    assert json.loads(folder.read("items.jl")) == {"category": "poetry", "delay": 2}
    assert "on the schedule 30 2 * * * (Europe/London)" in folder.read("twistd.log")


@example("docs/service.md", "Application(")
def test_the_tac_file_crawls_and_stays_up(folder, code):
    folder.write("crawler.tac", code)
    folder.write("twistd.log", "")
    command = [Path(sys.executable).with_name("twistd"), "-ny", "crawler.tac", "--logfile", "twistd.log"]
    with subprocess.Popen(command, cwd=folder.path) as twistd:
        deadline = time.monotonic() + 60
        while (
            twistd.poll() is None and time.monotonic() < deadline and "Spider closed" not in folder.read("twistd.log")
        ):
            time.sleep(0.05)
        stayed_up = twistd.poll() is None
        twistd.terminate()
    assert stayed_up
    assert folder.read("greetings.jsonl") == '{"text": "hello"}\n'


@example("docs/embedding.md", "twscrape.run(")
def test_crawling_from_a_script(folder, code):
    assert run_script(folder, code) == ["[{'text': 'hello'}] 0"]


@example("docs/embedding.md", "asyncio.run(")
def test_crawling_from_asyncio(folder, code):
    assert run_script(folder, code) == ["{'text': 'hello'}", "hello"]


@example("docs/embedding.md", "result.reason")
def test_crawling_inside_a_twisted_program(folder, code):
    assert run_script(folder, code) == ["{'text': 'hello'}", "hello"]


@example("docs/embedding.md", "open_scraper(")
def test_the_scraper_alone(folder, code):
    assert run_script(folder, code) == ["{'title': 'Home'}", "{'title': 'A'}"]


@pytest.mark.parametrize("page", [page for page in PAGES if page not in RUN_ELSEWHERE])
def test_no_example_goes_untested(page):
    assert [code for code in blocks(page, "python") if code not in CLAIMED] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_block_names_a_known_language(page):
    """Otherwise Python could hide under ``py``, or under no name."""
    assert {kind for kind, _ in fenced(page)} <= {"python", "sh", "text", "json", "sql", "ini"}
