"""A site of linked pages with every hard case of a resumed crawl in it, and the means to crawl it in a process."""

import csv
import json
import random
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from pyarrow.parquet import ParquetFile

from tests.support import Site

SPIDER = Path(__file__).with_name("web_spider.py")
LONG_ITEMS = 300
START_ITEMS = 5


class Web(Site):
    """Page n links to its children and to two pages anywhere. Some are reached by a redirect, some fail once."""

    def __init__(self, size):
        super().__init__({"/page": self._page, "/moved": self._moved, "/extra": "", "/seed": "", "/long": ""})
        self.size = size
        self._failed = set()
        self.is_open = threading.Event()
        self.is_open.set()
        self._launched = []

    def __exit__(self, *details):
        for process in self._launched:
            process.kill()
            process.wait()
        super().__exit__(*details)

    def _page(self, request):
        self.is_open.wait(120)
        number = int(request.path.partition("=")[2])
        if number % 17 == 3 and number not in self._failed:
            self._failed.add(number)
            return 503, {}, ""
        near = [child for child in range(3 * number + 1, 3 * number + 4) if child < self.size]
        links = [*near, *random.Random(number).sample(range(self.size), 2)]
        return json.dumps([f"/{'moved' if link % 13 == 5 else 'page'}?n={link}" for link in links])

    def _moved(self, request):
        return 302, {"Location": request.path.replace("moved", "page")}, ""

    def expected(self):
        """The key of every item. Those named free pass DedupPipeline unchecked, so they show any doubled request."""
        keys = [f"page-{n}" for n in range(self.size)] + [f"shelf-{n}" for n in range(40)]
        keys += [f"free-extra-{n}-{copy}" for n in range(0, self.size, 25) for copy in (0, 1)]
        keys += [f"free-lambda-{n}" for n in range(0, self.size, 100)] + [f"free-seed-{n}" for n in range(20)]
        keys += [f"free-long-{n}" for n in range(LONG_ITEMS)] + [f"free-start-{n}" for n in range(START_ITEMS)]
        return Counter(keys)

    def launch(self, folder, *options, **settings):
        """Starts a crawl, which appends its output to ``folder/log``."""
        command = [sys.executable, "-m", "twscrape", "runspider", SPIDER, f"-asite={self.url('')}"]
        command += [f"-asize={self.size}", *options]
        with (folder / "log").open("ab") as log:
            words = [*map(str, command), *(f"-s{name}={value}" for name, value in settings.items())]
            self._launched.append(subprocess.Popen(words, cwd=folder, stdout=log, stderr=log))
        return self._launched[-1]

    def wait_for(self, more, *processes):
        """Returns once so many more requests have come, or one of the processes has ended."""
        target = len(self.requests) + more
        wait_until(lambda: len(self.requests) >= target or any(process.poll() is not None for process in processes))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def keys_in(path):
    """How often a feed or a SQLite file holds each key. A damaged line raises."""
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as db:
            return Counter(key for (key,) in db.execute("SELECT key FROM items"))
    if path.suffix == ".parquet":
        return _checked_keys(ParquetFile(path).read().to_pylist())
    text = path.read_text()
    if path.suffix == ".xml":
        from lxml import etree

        return Counter(etree.fromstring(text.encode()).xpath("item/key/text()"))
    readers = {
        ".jl": lambda: map(json.loads, text.splitlines()),
        ".json": lambda: json.loads(text),
        ".csv": lambda: csv.DictReader(text.splitlines()),
    }
    return _checked_keys(list(readers[path.suffix]()))


def _checked_keys(items):
    assert all(item["check"] == item["key"][::-1] for item in items)
    return Counter(item["key"] for item in items)
