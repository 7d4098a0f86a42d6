"""Spider classes, item loaders and the built-in spider middlewares."""

from twscrape.http.linkextractors import LinkExtractor
from twscrape.spiders.crawl import CrawlSpider, Rule
from twscrape.spiders.discovery import (
    DefaultSpider,
    SpiderLoader,
    get_spider_loader,
    iter_spider_classes,
    spidercls_for_request,
)
from twscrape.spiders.feed import CSVFeedSpider, XMLFeedSpider
from twscrape.spiders.sitemap import SitemapSpider
from twscrape.spiders.spider import Spider

__all__ = [
    "CSVFeedSpider",
    "CrawlSpider",
    "DefaultSpider",
    "LinkExtractor",
    "Rule",
    "SitemapSpider",
    "Spider",
    "SpiderLoader",
    "XMLFeedSpider",
    "get_spider_loader",
    "iter_spider_classes",
    "spidercls_for_request",
]
