"""Plugins whose requests hold more than data, in crawls that are stopped and resumed, or shared."""

import json
import shutil

import pytest

from tests.compat.conftest import complaints, items_in, site_packages
from tests.docs.pages import blocks
from tests.support import require

pytestmark = pytest.mark.once

ONE_AT_A_TIME = ("-s", "CONCURRENT_REQUESTS=1")
TITLES = [f"Book {number}" for number in range(4)]
# Chromium would call its maker.
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
def crawl(project):
    """Runs the spider "books", which must not complain, and gives all that its feed holds."""
    project.write("proj/__init__.py", f"import sys; sys.path.append({site_packages('plugins')!r})")

    def run(*options):
        # The variable keeps tldextract, which scrapy-poet uses, to its own copy of the list.
        env = {"TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": "", "TLDEXTRACT_CACHE": str(project.path / "suffixes")}
        result = project.run("crawl", "books", "-O", "books.jl", *options, env=env)
        assert (result.returncode, complaints(result.stderr)) == (0, []), result.stderr
        return items_in(project.read("books.jl"))

    return run


@pytest.fixture
def stop_and_resume(crawl):
    def run():
        assert 0 < len(crawl("-s", "JOBDIR=job", "-s", "CLOSESPIDER_ITEMCOUNT=1", *ONE_AT_A_TIME)) < len(TITLES)
        return sorted(crawl("-s", "JOBDIR=job"), key=lambda item: item["title"])

    return run


def written_late(html):
    return f"<body><script>setTimeout(() => document.body.innerHTML = {json.dumps(html)}, 50)</script>"


def test_the_manuals_playwright_spider_resumes_in_chromium(project, site, stop_and_resume):
    require(shutil.which("chromium"), "chromium")
    site.pages["/"] = written_late("".join(f"<a class=book href=/{number}>Book</a>" for number in range(4)))
    site.pages |= {f"/{number}": written_late(f"<h1>{title}</h1>") for number, title in enumerate(TITLES)}
    # The retry of this one holds the result of its first try, which is an object of the browser's.
    answers = iter([(503, {}, "<h1>Busy</h1>"), site.pages["/1"]])
    site.pages["/1"] = lambda request: next(answers)
    site.pages["/plain"] = "<h1>Not rendered</h1>" + written_late("<h1>Rendered</h1>")
    (code,) = blocks("docs/javascript.md", "python")
    code += f"""
async def mark(page, text):
    await page.evaluate("text => document.querySelector('h1').dataset.mark = text", text)
    await page.evaluate("document.querySelector('h1').append(document.querySelector('h1').dataset.mark)")

class Marking:
    def process_spider_output(self, response, result, spider):
        if response.url == {site.url()!r}:
            yield twscrape.Request({site.url("/plain")!r}, spider.parse_book)
        for each in result:
            if isinstance(each, twscrape.Request):
                each.meta["playwright_page_methods"].append(PageMethod(mark, text="!"))
            yield each

Books.custom_settings |= {{"SPIDER_MIDDLEWARES": {{Marking: 1}}, "RETRY_BACKOFF": 0}}
Books.custom_settings["PLAYWRIGHT_LAUNCH_OPTIONS"]["args"] = {OFFLINE}
"""
    project.write("proj/spiders.py", code.replace("https://shop.example/", site.url()))
    assert stop_and_resume() == [*({"title": f"{title}!"} for title in TITLES), {"title": "Not rendered"}]
    fetched = sorted(path for path in site.paths if path != "/favicon.ico")
    assert fetched == ["/", "/0", "/1", "/1", "/2", "/3", "/plain"]


POET = """
import scrapy
from scrapy_poet import DummyResponse, DynamicDeps
from elsewhere import BookPage

class Books(scrapy.Spider):
    name = "books"
    custom_settings = {{"ADDONS": {{"scrapy_poet.Addon": 300}}}}
    start_urls = [{url!r}]

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.parse_book, meta={{"inject": [BookPage]}})

    def parse_book(self, response: DummyResponse, dynamic: DynamicDeps):
        yield dynamic[BookPage].to_item()
"""
BOOK_PAGE = """
from web_poet import WebPage

class BookPage(WebPage):
    def to_item(self):
        return {"title": self.css("h1::text").get()}
"""


def test_scrapy_poets_injected_classes_resume(project, site, stop_and_resume):
    site.pages["/"] = "".join(f"<a href=/{number}>Book</a>" for number in range(4))
    site.pages |= {f"/{number}": f"<h1>{title}</h1>" for number, title in enumerate(TITLES)}
    project.write("elsewhere.py", BOOK_PAGE)
    project.write("proj/spiders.py", POET.format(url=site.url()))
    assert stop_and_resume() == [{"title": title} for title in TITLES]
    assert sorted(site.paths) == ["/", "/0", "/1", "/2", "/3"]


SPLASH = """
import scrapy
from scrapy_splash import SplashRequest

class Books(scrapy.Spider):
    name = "books"
    custom_settings = {{
        "SPLASH_URL": {url!r},
        "DOWNLOADER_MIDDLEWARES": {{"scrapy_splash.SplashMiddleware": 725}},
        "SPIDER_MIDDLEWARES": {{"scrapy_splash.SplashDeduplicateArgsMiddleware": 100}},
        "REQUEST_FINGERPRINTER_CLASS": "scrapy_splash.SplashRequestFingerprinter",
    }}
    start_urls = ["data:,"]

    def parse(self, response):
        for number in range(4):
            args = {{"lua_source": "Book"}}
            yield SplashRequest(f"http://shop.test/{{number}}", self.parse_book, args=args, cache_args=["lua_source"])

    def parse_book(self, response):
        yield {{"title": response.text}}
"""


@pytest.fixture
def splash(project, site):
    """A stand-in that takes part in the plugin's caching. Gives the arguments of each call."""
    calls, saved = [], {}

    def render(request):
        calls.append(args := json.loads(request.body))
        saved.update({f"key-{name}": args[name] for name in args.get("save_args", ())})
        args = args | {name: saved[key] for name, key in args.get("load_args", {}).items()}
        keys = ";".join(f"{name}=key-{name}" for name in args.get("save_args", ()))
        return 200, {"X-Splash-Saved-Arguments": keys}, f"{args['lua_source']} {args['url'][-1]}"

    site.pages["/render.html"] = render
    project.write("proj/spiders.py", SPLASH.format(url=site.url()))
    return calls


def test_splashs_cached_arguments_resume(splash, stop_and_resume):
    assert stop_and_resume() == [{"title": title} for title in TITLES]
    assert any("load_args" in args for args in splash)


def test_splashs_cached_arguments_reach_a_worker_that_never_saw_them(splash, project, crawl, redis_server):
    shared = ("-s", f"FRONTIER_URL={redis_server.url}")
    first = crawl(*shared, "-s", "CLOSESPIDER_ITEMCOUNT=1", *ONE_AT_A_TIME)
    assert 0 < len(first) < len(TITLES)
    rest = project.run("crawl", "books", *shared, "--workers", "2", "-O", "rest.jl")
    assert rest.returncode == 0, rest.stderr
    assert sorted(item["title"] for item in first + items_in(project.read("rest.jl"))) == TITLES
