"""The helpers of ``scrapy.utils`` that twscrape itself has no use for, beside those that it has."""
