import pytest
from twisted.internet.task import Clock

from tests.support import make_crawler
from twscrape import Request, Response, Scraper, signals


class Bench:
    """An open Scraper on a fake clock, with no engine."""

    def __init__(self, pipelines=(), reactor=None, **settings):
        self.clock = reactor or Clock()
        settings["ITEM_PIPELINES"] = {pipeline: number for number, pipeline in enumerate(pipelines)}
        self.crawler = make_crawler(settings=settings, reactor=self.clock)
        self.ledger, self.items, self.requests = self.crawler.ledger, [], []
        self.crawler.signals.connect(lambda item: self.items.append(item), signals.item_scraped)
        self.scraper = Scraper(self.crawler, self.requests.append)
        self.scraper.open_spider()
        self.slot = self.scraper.slot

    def scrape(self, callback, body=b""):
        request = Request("http://site.example/", callback)
        return self.scraper.enqueue_scrape(Response(request.url, body=body), request)


@pytest.fixture
def bench():
    return Bench
