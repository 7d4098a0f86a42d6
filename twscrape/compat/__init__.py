"""The ``scrapy.*`` names, served by twscrape."""

from twscrape.compat.alias import install

__all__ = ["install"]
