"""Spiders written for Scrapy, one class a scenario. Only the driver imports them."""
