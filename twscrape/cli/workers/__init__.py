"""``--workers``: several processes on one crawl, with one set of feeds and one ledger."""
