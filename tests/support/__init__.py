"""What the tests share: crawlers, a loopback site, and ways to run either engine as a process."""

from tests.support.crawling import PlainSpider, crawl, make_crawler
from tests.support.processes import ROOT, free_port, oracle_python, require, run_oracle, run_twscrape
from tests.support.site import Site

__all__ = [
    "ROOT",
    "PlainSpider",
    "Site",
    "crawl",
    "free_port",
    "make_crawler",
    "oracle_python",
    "require",
    "run_oracle",
    "run_twscrape",
]
