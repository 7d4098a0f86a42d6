import json
import re
import shutil
import time
from pathlib import Path

import pytest

from tests.compat.conftest import complaints, items_in

IDIOMS = Path(__file__).with_name("idioms")
SOURCE = "".join((IDIOMS / name).read_text() for name in ("old.py", "new.py"))
SPIDERS = re.findall(r"^class (\w+)\((?:Showing|GoingOffsite|AsyncStart)\)", SOURCE, re.MULTILINE)


@pytest.fixture
def idioms(folder, site):
    site.pages |= {
        "/a": "a",
        "/b": "b",
        "/page": "<div><P>x</P><P>y</P><a href='/b'>next</a><a href='/a'>other</a></div>",
        "/moved": (302, {"Location": "/a"}, "moved"),
        "/form": "<form method=post action=/echo><input name=token value=t><input name=user></form>",
        "/echo": lambda request: request.body,
        "/authorization": lambda request: str(request.headers["Authorization"]),
        "/slow": lambda request: time.sleep(1),
    }
    shutil.copytree(IDIOMS, folder.path / "idioms")
    folder.write("scrapy.cfg", "[settings]\ndefault = idioms.settings\n")
    folder.crawl = lambda spider, *options: folder.run("crawl", spider, "-a", f"site={site.url('')}", *options)
    return folder


@pytest.mark.parametrize("spider", SPIDERS)
def test_an_idiom_works_without_a_warning(idioms, spider):
    result = idioms.crawl(spider, "-o", "-:jsonl")
    assert (result.returncode, complaints(result.stderr)) == (0, []), result.stderr
    assert sorted(items_in(result.stdout), key=str) == sorted(json.loads(idioms.read("expected.json")), key=str)


def test_a_scheduler_that_goes_round_the_job_is_refused(idioms):
    result = idioms.crawl("SchedulerInsides", "-s", "JOBDIR=job")
    assert (result.returncode, "SpeltOutScheduler.enqueue_request must call super()" in result.stderr) == (1, True)


def test_a_closing_spider_reads_this_runs_feed(folder):
    source = """
        import scrapy

        class S(scrapy.Spider):
            name = "s"
            start_urls = ["data:,a", "data:,b"]

            def parse(self, response):
                yield {"saw": response.text}

            def closed(self, reason):
                print(*sorted(open("out.csv").read().split()))
    """
    folder.write("s.py", source)
    folder.write("out.csv", "stale")
    assert folder.run("runspider", "s.py", "-O", "out.csv").stdout == "a b saw\n"


def test_a_patch_reaches_twscrape_until_it_is_undone_or_else_warns(folder):
    source = """
        import scrapy.http.request
        from unittest import mock
        from scrapy.downloadermiddlewares.retry import RetryMiddleware

        class S(scrapy.Spider):
            name = "s"

            def closed(self, reason):
                retry, request = RetryMiddleware.from_crawler(self.crawler), scrapy.Request("data:,")
                failed = scrapy.http.Response(request.url, status=503)
                for _ in range(2):
                    with mock.patch("scrapy.downloadermiddlewares.retry.get_retry_request", return_value=None):
                        print(retry.process_response(request, failed, self))
                    print(retry.process_response(request, failed, self))
                scrapy.http.request.safe_url_string = str
    """
    folder.write("s.py", source)
    result = folder.run("runspider", "s.py", "-L", "WARNING")
    assert result.stdout.splitlines() == ["<503 data:,>", "<GET data:,>"] * 2
    (warning,) = complaints(result.stderr)
    assert "s.py:16: UserWarning: assigning to scrapy.http.request.safe_url_string changes only the alias" in warning


def test_the_format_may_be_given_with_t(idioms):
    assert idioms.crawl("StartRequests", "-o", "out.txt", "-t", "json").returncode == 0
    assert json.loads(idioms.read("out.txt")) == [{"saw": "b"}]


def test_feed_uri_and_feed_format(idioms):
    result = idioms.crawl("StartRequests", "-s", "FEED_URI=%(name)s.txt", "-s", "FEED_FORMAT=csv")
    assert (idioms.read("StartRequests.txt").split(), complaints(result.stderr)) == (["saw", "b"], [])


def test_an_optparse_command_without_short_desc_reads_scrapy_conf(idioms, site):
    result = idioms.run("crawlsome", "-n", "StartRequests", "-n", "BodyAsUnicode", "-s", f"SITE={site.url('')}")
    assert (result.returncode, sorted(site.paths)) == (0, ["/a", "/b"]), result.stderr
    assert "crawlsome" in idioms.run().stdout


def test_doctor_passes_the_project(idioms):
    result = idioms.run("doctor")
    assert (result.returncode, result.stdout.splitlines()[-1][:21]) == (0, "0 errors, 0 warnings,"), result.stdout
