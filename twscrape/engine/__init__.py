"""Joins the scheduler, the downloader and the Scraper into a crawl, and runs crawls."""

from twscrape.engine.crawler import Crawler
from twscrape.engine.embedding import crawl, iter_items, open_scraper, run
from twscrape.engine.execution import ExecutionEngine
from twscrape.engine.process import AsyncCrawlerProcess, CrawlerProcess
from twscrape.engine.result import CrawlResult
from twscrape.engine.runner import AsyncCrawlerRunner, CrawlerRunner

__all__ = [
    "AsyncCrawlerProcess",
    "AsyncCrawlerRunner",
    "CrawlResult",
    "Crawler",
    "CrawlerProcess",
    "CrawlerRunner",
    "ExecutionEngine",
    "crawl",
    "iter_items",
    "open_scraper",
    "run",
]
