import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from twscrape.cli.browser import open_in_browser
from twscrape.http import HtmlResponse

SPIDERS = """
    import scrapy
    from scrapy.exceptions import DropItem, NotConfigured
    from scrapy.linkextractors import LinkExtractor
    from scrapy.shell import inspect_response
    from scrapy.spiders import CrawlSpider, Rule
    from twisted.internet import defer


    class Editor:
        def process_spider_output(self, response, result, spider):
            for output in result:
                if not isinstance(output, dict):
                    yield output
                elif output["n"] != 1:
                    yield {**output, "edited": True}

        def process_spider_exception(self, response, exception, spider):
            return None


    class Outer:
        def process_spider_output(self, response, result, spider):
            yield from result


    class Off:
        def __init__(self):
            raise NotConfigured

        def process_item(self, item, spider):
            return item


    class Judge:
        def open_spider(self, spider):
            print("opened")

        async def process_item(self, item, spider):
            await defer.succeed(None)
            if item["n"] == 2:
                raise DropItem("too even")
            return {"n": 10 // (3 - item["n"])}


    class Pages(CrawlSpider):
        name = "pages"
        allowed_domains = ["127.0.0.1"]
        rules = [Rule(LinkExtractor(allow="/b"), callback="parse_title")]
        custom_settings = {
            "USER_AGENT": "pages",
            "SPIDER_MIDDLEWARES": {Editor: 600, Outer: 10},
            "ITEM_PIPELINES": {Off: 1, Judge: 2},
            "FEEDS": {"precious.jl": {"format": "jl", "overwrite": True}},
            "JOBDIR": "job",
        }

        async def parse_title(self, response, n=0):
            yield {"n": n, "title": response.css("title::text").get(), "hint": response.meta.get("hint")}
            for link in response.css("a"):
                yield response.follow(link, self.parse_title)

        def count(self, response):
            return [{"n": n} for n in range(4)]

        async def count_slowly(self, response):
            for item in self.count(response):
                yield await defer.succeed(item)

        def stop_here(self, response):
            inspect_response(response, self)
"""


@pytest.fixture
def pages(project, site):
    project.write("proj/spiders.py", SPIDERS)
    project.write("precious.jl", "precious")
    site.pages.update(
        {
            "/a": '<title>A</title><a href="/b"></a>',
            "/b": '<title>B</title><a href="/c"></a>',
            "/moved": (302, {"Location": "/a"}, "elsewhere"),
        }
    )
    yield project
    assert project.read("precious.jl") == "precious"
    assert not (project.path / "job").exists()


def test_fetch(pages, site):
    assert pages.run("fetch", site.url("/moved")).stdout == site.pages["/a"] + "\n"
    assert pages.run("fetch", site.url("/moved"), "--no-redirect").stdout == "elsewhere\n"
    lines = pages.run("fetch", site.url("/gone"), "--headers", "--spider", "pages").stdout.splitlines()
    assert lines.index("> User-Agent: pages") < lines.index(">") < lines.index("< Content-Length: 0")


def test_view(pages, site):
    done = pages.run("view", site.url("/a"), env={"BROWSER": "echo %s", "TMPDIR": str(pages.path)})
    assert Path(urlsplit(done.stdout.strip()).path).read_text().endswith(f'<base href="{site.url("/a")}">')


def test_the_base_goes_into_the_real_head():
    body = b"<!-- <head> --><header></header><HEAD lang=en><title></title>"
    copy = Path(urlsplit(open_in_browser(HtmlResponse("http://a/?x&y", body=body), str)).path)
    assert copy.read_bytes() == body.replace(b"<title>", b'<base href="http://a/?x&amp;y"><title>')
    copy.unlink()


def test_shell(pages, site):
    pages.write("saved.html", "<title>Saved</title>")
    title = "response.css('title::text').get()"
    assert pages.run("shell", "./saved.html", "-c", title).stdout == "Saved\n"
    done = pages.run("shell", "saved.html", "-c", title, "-L", "INFO")
    assert done.stdout == "Saved\n"
    assert "Dumping" not in done.stderr, "the stats would push the answer off the screen"
    typed = f"fetch('nope://x')\nfetch(scrapy.Request({site.url('/b')!r}))\nprint({title}, spider.name)\nexit()\n"
    done = pages.run("shell", "--spider", "pages", input=typed, env={"SCRAPY_PYTHON_SHELL": "python"})
    assert "B pages\n" in done.stdout
    assert "Cannot fetch nope://x" in done.stderr
    assert done.returncode == 0


def test_inspect_response(pages, site):
    arguments = ["parse", site.url("/a"), "--spider", "pages", "-c", "stop_here"]
    done = pages.run(*arguments, input="print(response.status + 1)\n", env={"SCRAPY_PYTHON_SHELL": "python"})
    assert "201\n" in done.stdout
    assert done.returncode == 0


def test_parse_goes_as_deep_as_asked_and_opens_no_pipeline(pages, site):
    arguments = ["--spider", "pages", "-c", "parse_title", "-m", '{"hint": "h"}', "--cbkwargs", '{"n": 7}']
    done = pages.run("parse", site.url("/a"), *arguments, "-d", "2")
    assert done.stdout.splitlines() == [
        "",
        ">>> STATUS DEPTH LEVEL 2 <<<",
        "# Scraped Items  " + "-" * 60,
        "[{'hint': 'h', 'n': 7, 'title': 'A'}, {'hint': None, 'n': 0, 'title': 'B'}]",
        "# Requests  " + "-" * 65,
        f"[<GET {site.url('/c')}>]",
    ]
    assert site.paths == ["/a", "/b"]


def test_parse_by_rules_into_a_feed(pages, site):
    done = pages.run("parse", site.url("/b"), "--spider", "pages", "-r", "--nolinks", "-v", "-o", "out.jl")
    assert "'title': 'B'" in done.stdout
    assert ">>> DEPTH LEVEL: 1 <<<" in done.stdout
    assert "# Requests" not in done.stdout
    assert pages.read("out.jl") == '{"n": 3}\n'


def test_parse_fails_without_a_response(pages, site):
    done = pages.run("parse", site.url("/gone"), "--spider", "pages")
    assert done.returncode == 1
    assert "404 (1)" in done.stderr


@pytest.mark.parametrize("callback", ["count", "count_slowly"])
def test_trace_tells_each_items_story(pages, site, callback):
    done = pages.run("parse", site.url("/a"), "--spider", "pages", "-c", callback, "--trace")
    stories = [[line[2:] for line in story.splitlines()[1:]] for story in done.stdout.split("\nItem ")[1:]]
    inner = "unchanged by DepthMiddleware, UrlLengthMiddleware, RefererMiddleware"
    onion = [
        inner,
        "changed by Editor:",
        "  edited: (absent) -> True",
        "unchanged by HttpErrorMiddleware, StartSpiderMiddleware, Outer",
    ]
    judged = ["changed by Judge:", "  n: 0 -> 3", "  edited: True -> (absent)"]
    assert stories == [
        ["from the callback:", "  n: 0", *onion, *judged, "scraped"],
        ["from the callback:", "  n: 1", inner, "dropped by Editor"],
        ["from the callback:", "  n: 2", *onion, "dropped by Judge: too even"],
        ["from the callback:", "  n: 3", *onion, stories[3][-1]],
    ]
    assert stories[3][-1].startswith("error in Judge: ZeroDivisionError(")


def test_explain(pages):
    done = pages.run("explain", "pages")
    text = " ".join(done.stdout.split())
    assert "opened" not in text
    assert "700 RefererMiddleware 600 Editor (proj.spiders) 25 StartSpiderMiddleware 10 Outer" in text
    assert "(process_item): 2 Judge (proj.spiders) WHERE" in text
    rescue = "-> HttpErrorMiddleware.process_spider_exception -> the spider_error signal"
    assert f"RefererMiddleware's output: -> Editor.process_spider_exception {rescue}" in text
    assert f"From Editor's output: {rescue}" in text
    assert "Outer's output: -> the spider_error signal" in text
    assert text.endswith("HttpCacheMiddleware, Off")


def test_changes_shows_scraped_text_as_text_and_names_what_it_cannot_find(folder):
    assert "has no tracked run" in folder.run("changes").stderr
    spider = """
        import twscrape

        class Shop(twscrape.Spider):
            name = "shop"

            async def start(self):
                yield {"shop": "é", "sku": 7, "title": self.settings["TITLE"]}
    """
    folder.write("shop.py", spider)
    tracked = ['-sITEM_PIPELINES={"twscrape.pipelines.DatabasePipeline": 1}', "-sDATABASE_TRACK_CHANGES=1"]
    for title in ("=1+1", "a\n\x1b[31m"):
        assert folder.run("runspider", "shop.py", *tracked, "-sITEM_KEY=shop,sku", f"-sTITLE={title}").returncode == 0
    listed = folder.run("changes", "--key", '["é", "7"]', "--kind", "changed").stdout
    assert listed.splitlines()[1:] == ['  changed   ["é", "7"]  title: =1+1 -> a\\n\\x1b[31m']
    assert ",title,'=1+1," in folder.run("changes", "--format", "csv").stdout
    assert json.loads(folder.run("changes", "--kind", "vanished", "--format", "json").stdout) == []
    assert folder.run("changes", "--field", "x", "--format", "csv").stdout == "run,time,table,kind,key,field,old,new\n"
    refused = folder.run("changes", "--run", "9")
    assert (refused.returncode, "has no tracked run 9" in refused.stderr) == (1, True)
