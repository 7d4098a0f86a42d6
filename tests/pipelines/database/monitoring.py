"""Daily runs of a spider into one table, and what they leave there."""

import twscrape
from tests.pipelines.database.harness import settings_for
from twscrape.base.settings import Settings
from twscrape.pipelines import DatabasePipeline
from twscrape.pipelines.database.changes.listing import changes_of_run, open_history

TRACKED = {"DATABASE_TRACK_CHANGES": True}
BRANDS_EXPECTED = {"EXPECT_FIELDS": {"brand": 0.5}}


class Daily(twscrape.Spider):
    """An exception among the items is a page that fails with it."""

    name = "daily"
    start_urls = ["data:,"]

    def parse(self, response):
        for item in self.items():
            if isinstance(item, Exception):
                raise item
            yield item


async def run(database, items, arguments=None, **settings):
    settings = settings_for(database, **{"ITEM_PIPELINES": {DatabasePipeline: 1}, "ITEM_KEY": "sku"} | settings)
    crawler = twscrape.Crawler(Daily, settings)
    await crawler.crawl(items=lambda: items, **arguments or {})
    assert crawler.ledger.audit() == []
    return crawler


def products(count, **fields):
    return [{"sku": f"p{number}", "brand": "Acme", "price": number, **fields} for number in range(count)]


def counts(crawler):
    return tuple(crawler.result.stats[f"changes/{kind}"] for kind in ("new", "changed", "unchanged", "vanished"))


def found_by(crawler):
    return _brief(changes_of_run(crawler.settings, crawler.this_run.identity))


def whole_history(database):
    with open_history(Settings({"DATABASE_URL": database.url})) as history:
        return _brief(history.changes())


def _brief(changes):
    return sorted((each.kind, each.key, *([each.field, each.old, each.new] if each.field else ())) for each in changes)
