"""The project behind ``twscrape demo``: a book shop, and the crawl that turns it into a clean table."""
