"""Subclasses written as people write pipelines, with hooks that return nothing."""

import pytest
from pytest_twisted import ensureDeferred

import twscrape
from tests.pipelines.database.harness import Shop, assert_each_once, balanced, books, settings_for
from twscrape.pipelines import DatabasePipeline


class ReturnsNothing(DatabasePipeline):
    def open_spider(self, spider):
        super().open_spider(spider).addErrback(lambda _: None)

    def close_spider(self, spider):
        super().close_spider(spider)


class ForgetsSuper(DatabasePipeline):
    def open_spider(self, spider):
        pass

    def close_spider(self, spider):
        pass


async def crawled(database, cls):
    crawler = twscrape.Crawler(Shop, settings_for(database, ITEM_PIPELINES={cls: 1}))
    await crawler.crawl(items=books(30))
    return crawler


@pytest.mark.parametrize("cls", [ReturnsNothing, ForgetsSuper])
@ensureDeferred
async def test_every_row_is_stored_before_the_crawl_ends(sqlite_database, cls):
    crawler = await crawled(sqlite_database, cls)
    assert (crawler.result.exit_status(), balanced(crawler).stored) == (0, 30)
    assert crawler.result.stats[f"ledger/stores/{sqlite_database.url} (items)/stored"] == 30
    assert_each_once(sqlite_database, books(30), balanced(crawler))


@pytest.mark.parametrize("cls", [ReturnsNothing, ForgetsSuper])
@ensureDeferred
async def test_an_unusable_database_stops_the_crawl_before_its_first_request(sqlite_database, cls):
    sqlite_database.path.mkdir()
    crawler = await crawled(sqlite_database, cls)
    assert (crawler.result.exit_status(), crawler.result.reason) == (1, "database_error")
    assert "Cannot use the database" in crawler.ledger.failures[0]
    assert "downloader/request_count" not in crawler.result.stats
