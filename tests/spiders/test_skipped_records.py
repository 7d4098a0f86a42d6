import json

import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet.task import deferLater

from tests.support import crawl, run_twscrape
from twscrape.spiders import CSVFeedSpider, SitemapSpider

SKIPPED = {"a row of another length": 4, "an unclosed quote": 4}

SPIDER = """
from pathlib import Path
from scrapy.spiders import CSVFeedSpider

class Rows(CSVFeedSpider):
    name = "rows"
    start_urls = [path.resolve().as_uri() for path in Path().glob("*.csv")]

    def parse_row(self, response, row):
        return row
"""


@pytest.fixture
def feeds(tmp_path):
    for number in range(4):
        (tmp_path / f"{number}.csv").write_bytes(b'id,name\n1,th\xe9\n2\n3,"Jug\n4,Bowl %d\n' % number)
    return [path.as_uri() for path in sorted(tmp_path.glob("*.csv"))]


class Rows(CSVFeedSpider):
    name = "rows"
    fails_at = None

    async def parse_row(self, response, row):
        if row["name"] == self.fails_at:
            raise KeyError
        return await deferLater(self.crawler.reactor, 0, dict, row)


@inlineCallbacks
def test_skipped_rows_are_in_the_ledger_and_fail_only_a_strict_crawl(feeds):
    crawler, items = yield crawl(Rows, start_urls=feeds)
    assert sorted(item["id"] for item in items) == ["1"] * 4 + ["4"] * 4
    assert crawler.ledger.skipped_records == SKIPPED
    assert crawler.ledger.doubts == {"encoding guessed as cp1252": 4}
    assert (crawler.result.exit_status(), crawler.result.exit_status(strict=True)) == (0, 1)


@inlineCallbacks
def test_a_job_counts_them_once_though_a_failed_file_is_read_again(feeds, tmp_path):
    settings = {"JOBDIR": str(tmp_path / "job")}
    first, _ = yield crawl(Rows, settings, start_urls=feeds, fails_at="Bowl 2")
    assert (first.result.ledger.requests.failed, first.result.ledger.skipped_records) == (1, SKIPPED)
    second, items = yield crawl(Rows, settings, start_urls=feeds)
    assert items == [{"id": "4", "name": "Bowl 2"}]
    assert second.result.ledger.skipped_records == SKIPPED
    assert second.result.ledger.doubts == {"encoding guessed as cp1252": 4}


@inlineCallbacks
def test_what_a_sitemap_loses_is_counted():
    maps = ["<urlset><url/><url><loc>http://[</loc></url><url>", "<html/>"]
    spidercls = type("Map", (SitemapSpider,), {"name": "map"})
    crawler, _ = yield crawl(spidercls, sitemap_urls=[f"data:text/xml,{text}" for text in maps])
    assert set(crawler.ledger.skipped_records) == {
        "an entry with no URL",
        "a bad URL",
        "damaged XML",
        "a file that is no sitemap",
    }


@pytest.mark.once
def test_workers_add_theirs_up(feeds, tmp_path):
    (tmp_path / "rows.py").write_text(SPIDER)
    done = run_twscrape("runspider", "rows.py", "--workers", 2, "--strict", "--stats-json", "stats.json", cwd=tmp_path)
    ledger = json.loads((tmp_path / "stats.json").read_text())["ledger"]
    assert (ledger["scraped"], ledger["skipped_records"], ledger["tallies"]["skipped_records"]) == (8, 8, SKIPPED)
    assert "Records skipped: 8" in done.stderr
    assert done.returncode == 1
