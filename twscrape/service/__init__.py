"""Runs spiders as a Twisted service, each on its schedule, with a web page that shows how they are doing."""

from twscrape.service.service import CrawlService

__all__ = ["CrawlService"]
