"""The project behind ``twscrape demo``: a book shop, and the crawl that monitors its prices."""
