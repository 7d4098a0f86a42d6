from twisted.internet.defer import inlineCallbacks

import twscrape
from twscrape import signals


class PlainSpider(twscrape.Spider):
    name = "plain"


def make_crawler(spidercls=None, settings=None, reactor=None, **arguments):
    """A crawler with its spider, stats and extensions built, and nothing started."""
    crawler = twscrape.Crawler(spidercls or PlainSpider, settings, reactor=reactor)
    crawler.prepare(**arguments)
    return crawler


@inlineCallbacks
def crawl(spidercls, settings=None, **arguments):
    """Runs a crawl in this process. Fires with the crawler and its scraped items."""
    crawler, items = twscrape.Crawler(spidercls, settings), []
    crawler.signals.connect(lambda item: items.append(item), signals.item_scraped)
    yield crawler.crawl(**arguments)
    return crawler, items
