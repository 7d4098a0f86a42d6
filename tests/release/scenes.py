"""The site and the command lines that both make the samples and finish them."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.release.shop_spider import SHOP
from tests.support import Site

HERE = Path(__file__).parent
SAMPLES = HERE / "samples"
RELEASES = sorted(folder.name for folder in SAMPLES.glob("*"))

FEEDS = ["-O", "books.json", "-O", "books.jl", "-O", "books.csv"]
JOB = ["-s", "JOBDIR=job", *FEEDS]
UPLOAD = ["-s", 'FEED_STORAGES={"outbox": "shop_spider.Outbox"}', "-O", "outbox://shop.localhost/books.jl"]
# One spool holds a feed's bytes, and the other its items.
SPOOLED_JOB = ["-s", "JOBDIR=job", *UPLOAD, "-O", "books.parquet"]
MONITOR = ["-s", "DATABASE_TRACK_CHANGES=1", "-s", "RUN_HISTORY=runs.db", "-s", "EXPECT_MAX_FALL=0.9"]
THIRD_DAY = [*MONITOR, "-s", "DAY=3", "-s", "JOBDIR=job"]
CACHES = {
    "cache-files": [],
    "cache-gzip": ["-s", "HTTPCACHE_GZIP=1"],
    # The one DBM module that every Python has.
    "cache-dbm": [
        *("-s", "HTTPCACHE_STORAGE=twscrape.downloader.cache.DbmCacheStorage"),
        *("-s", "HTTPCACHE_DBM_MODULE=dbm.dumb"),
    ],
}


def cache_options(name):
    return ["-s", "HTTPCACHE_ENABLED=1", "-s", "HTTPCACHE_DIR=cache", *CACHES[name]]


class ShopSite(Site):
    """Is reached as a proxy, so that no stored URL holds a port."""

    def __init__(self):
        login = (200, {"Set-Cookie": "user=jane"}, "Welcome")
        super().__init__({f"{SHOP}/login": login, f"{SHOP}/page": self._page, f"{SHOP}/echo": _echo})
        self.on_page = lambda number: None

    def _page(self, request):
        number = int(request.path.partition("?")[2])
        self.on_page(number)
        return f'Página "{number}", for {request.headers["Cookie"]}'


def _echo(request):
    cookies = sorted(request.headers.get("Cookie", "").split("; "))
    return " ".join([request.method, request.headers["Content-Type"], *cookies, request.body.decode()]).strip()


def start(python, folder, *words, site=None):
    """Starts ``twscrape`` in a folder, with the spiders beside it and its output in ``log``."""
    for spider in HERE.glob("*_spider.py"):
        shutil.copy(spider, folder)
    environment = os.environ | ({"http_proxy": site.url("")} if site else {})
    with (folder / "log").open("w") as log:
        command = [python, "-m", "twscrape", *words]
        return subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)


def finish(process, folder, status=0):
    """Returns the output."""
    try:
        process.wait(120)
    finally:
        process.kill()
    log = (folder / "log").read_text()
    assert process.returncode == status, log
    return log


def crawl_words(spider, *options):
    return ["runspider", f"{spider}_spider.py", "--stats-json", "stats.json", *options]
