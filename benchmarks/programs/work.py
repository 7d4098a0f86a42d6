"""The work that every engine is given, apart from how it is crawled."""

import json
import re
import time
from urllib.parse import urljoin

from parsel import Selector

CONCURRENCY = 32
ITEMS_A_PAGE = 500


def urls(workload, site, size):
    section = "list" if workload == "shop" else "page"
    return (f"{site}/{section}/{number}" for number in range(int(size)))


def items_of_page(url, count, make=dict):
    for number in range(count):
        yield make(url=f"{url}#{number}", title=" A  title ", price="£12.50", stock="In stock")


def item_of_book(url, page):
    return {
        "url": url,
        "title": page.css("h1::text").get(),
        "price": page.css("p.price::text").get(),
        "stock": page.css("p.stock::text").get(),
    }


def clean(item):
    item["title"] = item["title"].strip()
    item["price"] = float(item["price"].lstrip("£"))
    return item


def peak_mb():
    """From /proc, because getrusage would count the size of the process that started this one."""
    with open("/proc/self/status") as status:
        return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) / 1024


class Stopwatch:
    def __init__(self):
        self.began, self.cpu_began = time.perf_counter(), time.process_time()

    def report(self, **more):
        figures = {
            **more,
            "seconds": time.perf_counter() - self.began,
            "cpu_seconds": time.process_time() - self.cpu_began,
            "peak_mb": peak_mb(),
        }
        print(json.dumps(figures))


class Store:
    """The three pipelines and the feed, for the programs that have no framework to give them."""

    def __init__(self, path):
        self.file = open(path, "w")  # noqa: SIM115
        self.seen = set()

    def add(self, item):
        item = clean(item)
        if item["title"] and item["url"] not in self.seen:
            self.seen.add(item["url"])
            self.file.write(json.dumps(item) + "\n")

    def scrape(self, workload, url, body):
        """Stores a page's items, and returns the addresses that it leads to."""
        if workload != "shop":
            for item in items_of_page(url, ITEMS_A_PAGE if workload == "items" else 1):
                self.add(item)
            return []
        page = Selector(body.decode())
        if "/list/" in url:
            return [urljoin(url, href) for href in page.css("a.book::attr(href)").getall()]
        self.add(item_of_book(url, page))
        return []
