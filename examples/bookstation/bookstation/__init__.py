"""An example project: a book shop, and the crawl that turns it into a clean table."""
