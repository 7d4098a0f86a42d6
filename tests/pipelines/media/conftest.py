import pytest

from tests.support import PlainSpider, crawl


class Emits(PlainSpider):
    start_urls = ["data:,"]

    def parse(self, response):
        return self.items


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def through(store):
    """Sends items through a pipeline in a real crawl. Fires with the crawler and the scraped items."""

    def run(pipeline, *items, **settings):
        basics = {"ITEM_PIPELINES": {pipeline: 1}, "FILES_STORE": store, "IMAGES_STORE": store, "RETRY_ENABLED": False}
        return crawl(Emits, basics | settings, items=items)

    return run
