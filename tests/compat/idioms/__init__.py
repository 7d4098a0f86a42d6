"""One project that mixes every age of Scrapy. Each spider shows an idiom, and ``expected`` has its items."""
