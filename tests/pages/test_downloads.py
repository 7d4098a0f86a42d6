"""Requests that go past the scheduler or come from an errback: how they end, and how they run again."""

import json

import pytest
from pytest_twisted import inlineCallbacks

from tests.pages.test_sum import NO_ENDS, QUICK, Paths, Unstorable
from tests.support import crawl, run_twscrape
from twscrape import Request
from twscrape.cli.summary import print_summary
from twscrape.pipelines.media.files import FilesPipeline


@pytest.fixture(params=["sqlite", "redis"])
def job(request, tmp_path):
    shared = request.getfixturevalue("redis_server").new_crawl() if request.param == "redis" else {}
    feeds = {tmp_path / "items.jl": {"format": "jl"}}
    return QUICK | shared | {"JOBDIR": tmp_path / "job", "FAILED_PAGES": tmp_path / "failed.jl", "FEEDS": feeds}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


class Covers(FilesPipeline):
    def file_path(self, request, response=None, info=None, *, item=None):
        return f"{item['title']}{request.url[-1]}.txt"


class Books(Paths):
    name = "books"

    def parse(self, response):
        yield {"title": "Emma", "file_urls": [response.urljoin(f"/cover{number}") for number in (1, 2)]}


def with_covers(tmp_path):
    return {"ITEM_PIPELINES": {Covers: 1}, "FILES_STORE": str(tmp_path / "files")}


def covers(tmp_path):
    return {path.name: path.read_text() for path in (tmp_path / "files").iterdir()}


@inlineCallbacks
def test_a_job_fetches_its_failed_media_again(site, job, tmp_path):
    site.pages |= {"/ok": "", "/cover1": (503, {}, ""), "/cover2": (403, {}, "")}
    for mended, failed in [({}, 2), ({"/cover1": "front"}, 1), ({"/cover2": "back"}, 0)]:
        site.pages |= mended
        crawler, _ = yield crawl(Books, job | with_covers(tmp_path), site=site, paths=["/ok"])
        assert crawler.ledger.requests.figures() == NO_ENDS | {"scheduled": 3, "answered": 3 - failed, "failed": failed}
    assert covers(tmp_path) == {"Emma1.txt": "front", "Emma2.txt": "back"}
    assert (len(lines(tmp_path / "items.jl")), site.paths.count("/ok")) == (1, 1)
    assert (crawler.result.exit_status(strict=True), (tmp_path / "failed.jl").exists()) == (0, False)


@pytest.mark.once
def test_retry_fetches_failed_media_again(site, tmp_path):
    site.pages |= {"/ok": "", "/cover1": "front", "/cover2": (403, {}, "")}
    spider = f"""
import twscrape
from twscrape.pipelines.media.files import FilesPipeline

class Books(twscrape.Spider):
    name, start_urls = "books", ["{site.url("/ok")}"]
    custom_settings = dict(ITEM_PIPELINES={{FilesPipeline: 1}}, FILES_STORE="files", DOWNLOAD_DELAY=0)

    def parse(self, response):
        yield dict(file_urls=[response.urljoin("/cover1"), response.urljoin("/cover2")])
"""
    (tmp_path / "books.py").write_text(spider)
    command = ["runspider", "books.py", "-oitems.jl", "--retry=failed-pages.jsonl"]
    run_twscrape(*command[:-1], cwd=tmp_path)
    assert run_twscrape(*command, cwd=tmp_path).returncode == 1
    site.pages["/cover2"] = "back"
    assert run_twscrape(*command, cwd=tmp_path).returncode == 0
    assert sorted(path.read_text() for path in tmp_path.glob("files/full/*")) == ["back", "front"]
    assert (len(lines(tmp_path / "items.jl")), list(tmp_path.glob("*failed-pages*"))) == (1, [])


@inlineCallbacks
def test_an_item_whose_media_was_cut_off_by_a_stop_comes_again_whole(site, job, tmp_path):
    class Stopping:
        def process_request(self, request, spider):
            if request.url.endswith("2"):
                spider.crawler.stop()
                raise ValueError("the proxy got Ctrl-C too")

    site.pages |= {"/ok": "", "/cover1": "front", "/cover2": "back"}
    job |= with_covers(tmp_path)
    crawler, _ = yield crawl(Books, job | {"DOWNLOADER_MIDDLEWARES": {Stopping: 1}}, site=site, paths=["/ok"])
    assert (crawler.ledger.requests.figures(), crawler.result.exit_status()) == (
        NO_ENDS | {"scheduled": 1, "waiting": 1},
        0,
    )
    crawler, _ = yield crawl(Books, job, site=site, paths=["/ok"])
    assert [len(item["files"]) for item in lines(tmp_path / "items.jl")] == [2]
    assert crawler.result.exit_status(strict=True) == 0


@inlineCallbacks
def test_a_download_is_mended_with_the_page_that_it_failed(site, job, tmp_path):
    class Inline(Paths):
        async def parse(self, response):
            price = await self.crawler.engine.download_async(Request(site.url("/price")))
            yield price.json()

    site.pages |= {"/ok": "", "/price": (200, {"Content-Encoding": "gzip"}, "not gzip")}
    crawler, _ = yield crawl(Inline, job, site=site, paths=["/ok"])
    assert (crawler.ledger.requests.failed, len(lines(tmp_path / "failed.jl"))) == (2, 1)
    site.pages["/price"] = (200, {"Content-Type": "application/json"}, '{"price": 3}')
    crawler, _ = yield crawl(Inline, job, site=site, paths=["/ok"])
    assert crawler.ledger.requests.figures() == NO_ENDS | {"scheduled": 2, "answered": 2}
    assert (lines(tmp_path / "items.jl"), (tmp_path / "failed.jl").exists()) == ([{"price": 3}], False)


class Insisting(Paths):
    def errback(self, failure):
        yield failure.request.replace(dont_filter=True)


@pytest.mark.parametrize("is_job", [False, True])
@inlineCallbacks
def test_an_errback_that_asks_again_makes_a_retry(site, job, tmp_path, is_job):
    statuses = iter([403, 403, 200])
    site.pages["/shy"] = lambda request: (next(statuses), {}, "")
    settings = job if is_job else job | {"JOBDIR": None, "FRONTIER_URL": None}
    crawler, items = yield crawl(Insisting, settings, site=site, paths=["/shy"])
    assert crawler.ledger.requests.figures() == NO_ENDS | {"scheduled": 1, "answered": 1}
    assert (len(items), (tmp_path / "failed.jl").exists()) == (1, False)


@inlineCallbacks
def test_the_summary_does_not_promise_to_run_a_page_that_cannot_be_stored(site, job, capsys):
    site.pages["/forbidden"] = (403, {}, "")
    crawler, _ = yield crawl(Unstorable, job, site=site, paths=["/forbidden"])
    print_summary("shop", crawler.result, crawler.settings, is_job=True, strict=False)
    assert "The job is incomplete: only a new crawl can fetch the failed pages" in capsys.readouterr().err
