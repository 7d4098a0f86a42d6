"""twscrape.testing turns the reactor itself, so its cases run under a plain pytest of their own."""

import re
import sys

import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet import task

from tests.support import ROOT, PlainSpider
from tests.support.processes import run
from twscrape.http import HtmlResponse, JsonResponse, Response
from twscrape.testing import crawl_saved, saved_response

CASES = """
import asyncio
import sqlite3

import pytest
from twisted.internet.threads import deferToThread

from twscrape import Request, Response
from twscrape.pipelines import DatabasePipeline


class Eager(Spider):
    name = "eager"
    start_urls = ["http://shop.example/old"]
    custom_settings = {"DOWNLOAD_DELAY": 1000, "ROBOTSTXT_OBEY": True, "FEEDS": {"out.jl": {"format": "jl"}}}

    async def parse(self, response, field="title"):
        await asyncio.sleep(0.001)
        yield {field: await deferToThread(response.css("h1::text").get), "tag": self.tag}


def test_hooks_of_every_kind_with_nothing_of_a_real_crawl(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    moved = Response("http://shop.example/old", status=301, headers={"Location": "/café"})
    pages = {moved.url: moved, "http://shop.example/café": "<h1>Café</h1>"}
    for _ in range(2):
        outcome = crawl_saved(Eager, pages, tag="x")
        assert (outcome.items, outcome.missing) == ([{"title": "Café", "tag": "x"}], [])
    assert not list(tmp_path.iterdir())


def test_an_async_callback_alone():
    response = saved_response("<h1>A</h1>", cb_kwargs={"field": "name"})
    assert run_callback(Eager(tag="x").parse, response) == [{"name": "A", "tag": "x"}]


def test_errors_are_raised():
    class Broken:
        def process_item(self, item):
            return item["price"]

    class NoStart(Spider):
        name = "no start"

        def start_requests(self):
            yield Request("no scheme")

    with pytest.raises(AttributeError, match="tag"):
        crawl_saved(Eager, {"http://shop.example/old": "<h1>A</h1>"})
    with pytest.raises(KeyError, match="price"):
        run_pipelines([{}], Broken)
    with pytest.raises(RuntimeError, match="start"):
        crawl_saved(NoStart, {})


def test_a_store_has_committed_on_return(tmp_path):
    outcome = run_pipelines([{"a": 1}], DatabasePipeline, settings={"DATABASE_URL": f"sqlite:///{tmp_path}/x.db"})
    assert outcome.result.exit_status() == 0
    assert sqlite3.connect(tmp_path / "x.db").execute("select a from items").fetchall() == [(1,)]
"""


def test_the_manuals_examples_and_harder_cases(tmp_path):
    (examples,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/commands.md").read_text(), re.DOTALL)
    (tmp_path / "test_mine.py").write_text(examples + CASES, encoding="utf-8")
    done = run(sys.executable, "-m", "pytest", "-q", cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert "7 passed" in done.stdout, done.stdout
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("name", "content", "cls", "text"),
    [
        ("page.html", '<meta charset="gbk"><p>书'.encode("gbk"), HtmlResponse, "书"),
        ("page.html", "<p>书".encode("utf-16"), HtmlResponse, "书"),
        ("fragment", "<p>书".encode(), HtmlResponse, "书"),
        ("api.json", '{"p": "书"}'.encode(), JsonResponse, "书"),
    ],
)
def test_a_saved_file_is_read_as_a_download_would_be(tmp_path, name, content, cls, text):
    (tmp_path / name).write_bytes(content)
    response = saved_response(tmp_path / name, "http://a/page.php", meta={"k": 1})
    assert (type(response), response.meta) == (cls, {"k": 1})
    assert text in response.text


def test_text_is_not_decoded_again_and_an_image_is_not_text():
    assert saved_response('<meta charset="gbk"><p>书').css("p::text").get() == "书"
    assert type(saved_response(b"\x89PNG\x01", "http://a/a.png")) is Response


@inlineCallbacks
def test_a_running_reactor_is_refused():
    from twisted.internet import reactor

    yield task.deferLater(reactor, 0)
    with pytest.raises(RuntimeError, match="running already"):
        crawl_saved(PlainSpider, {})
