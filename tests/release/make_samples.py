"""Adds a release's folder to ``samples/``, which is never edited afterwards.

    python -m tests.release.make_samples PYTHON

Run it in a checkout of the release. PYTHON is the interpreter of an environment where that release is installed, with
its extras. It also needs MariaDB, Redis and ``make oracles``.
"""

import json
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from tests.docs.pages import quoted, rows
from tests.release import packing, scenes
from tests.release.scenes import CACHES, HERE, JOB, SAMPLES, ShopSite, cache_options, crawl_words
from tests.support import oracle_python
from tests.support.mariadb import Server
from tests.support.redis import RedisServer

# Long enough for a signal to be passed on, and for feeds and tables to be flushed.
_PAUSE = 3


class Release:
    def __init__(self, python):
        self.python = python
        command = [python, "-I", "-c", "import twscrape; print(twscrape.__version__)"]
        self.samples = SAMPLES / subprocess.check_output(command, text=True).strip()
        self.samples.mkdir(parents=True)

    @contextmanager
    def sample(self, name):
        with tempfile.TemporaryDirectory() as temporary:
            self.folder = Path(temporary).resolve()
            yield self.folder
            packing.pack(self.folder, self.samples / name)

    def crawl(self, spider, *options, status=0, signal_at=None):
        """``signal_at`` is a page's number and the signal to send while that page is being fetched."""

        def interrupt(number):
            if signal_at and number == signal_at[0]:
                time.sleep(_PAUSE)
                process.send_signal(signal_at[1])
                time.sleep(_PAUSE)

        with ShopSite() as site:
            site.on_page = interrupt
            process = scenes.start(self.python, self.folder, *crawl_words(spider, *options), site=site)
            scenes.finish(process, self.folder, status)


def make_jobs(release):
    with release.sample("job-stopped"):
        release.crawl("shop", *JOB, signal_at=(4, signal.SIGINT))
    with release.sample("job-killed"):
        # The second run reaches no checkpoint, so its feeds and its table are ahead of the journal.
        release.crawl("shop", *JOB, signal_at=(4, signal.SIGINT))
        release.crawl("shop", *JOB, "-s", "CHECKPOINT_INTERVAL=600", signal_at=(9, signal.SIGKILL), status=-9)


def make_shared_crawls(release):
    for name, options in {"redis-worker": [], "redis-workers": ["--workers", "1"]}.items():
        with release.sample(name) as folder, RedisServer() as server:
            release.crawl("shop", *JOB, *options, "-s", f"FRONTIER_URL={server.url}", signal_at=(4, signal.SIGINT))
            packing.dump_redis(server.url, folder / "redis.jsonl")


def make_caches(release):
    for name in CACHES:
        with release.sample(name) as folder:
            release.crawl("visit", *cache_options(name))
            (folder / "stats.json").unlink()


def make_summary(release):
    with release.sample("summary") as folder:
        release.crawl("shop", *scenes.FEEDS)
        for output in [*folder.glob("books.*"), *folder.glob("items.db*")]:
            output.unlink()


def make_tables(release):
    with release.sample("table-sqlite"):
        release.crawl("rows")
    with release.sample("table-mysql") as folder, Server() as server:
        database = server.new_database()
        release.crawl("rows", "-s", f"DATABASE_URL={database.url}")
        packing.dump_mysql(database, folder / "mysql.json")
        (folder / "stats.json").unlink()


def make_rejects(release):
    with release.sample("rejects") as folder:
        with closing(sqlite3.connect(folder / "items.db")) as database:
            database.execute("CREATE TABLE items (sku PRIMARY KEY, stock CHECK (stock > 100))")
        release.crawl("rows", "-O", "rows.json", status=1)  # JSON cannot hold the bytes.
        for output in [*folder.glob("items.db*"), folder / "rows.json", folder / "stats.json"]:
            output.unlink()
    with release.sample("saved-rows") as folder:
        with closing(sqlite3.connect(folder / "items.db")) as database:
            database.execute("CREATE TABLE items (sku PRIMARY KEY)")
            database.execute("CREATE TRIGGER broken BEFORE INSERT ON items BEGIN DELETE FROM absent; END")
        release.crawl("rows", "-s", "DATABASE_OUTAGE_TIMEOUT=1", status=1)
        for output in [*folder.glob("items.db*"), folder / "stats.json"]:
            output.unlink()


def make_surface(release):
    page = "docs/api.md"
    listed = {
        "names": [
            f"{quoted(home)[0]}.{name}" for home, names, *_ in rows(page, "Module", "Names") for name in quoted(names)
        ],
        "members": {label.strip("`"): quoted(names) for label, names in rows(page, "Object", "Members")},
        "signals": {quoted(name)[0]: quoted(arguments) for name, arguments, _ in rows(page, "Signal")},
    }
    oracles = [oracle_python(version) for version in ("2.17.0", "2.11.2")]
    command = [release.python, "-I", HERE / "surface.py", "record", release.samples / "surface.json", *oracles]
    subprocess.run(command, input=json.dumps(listed), text=True, check=True)


if __name__ == "__main__":
    release = Release(Path(sys.argv[1]).absolute())
    for make in (make_jobs, make_shared_crawls, make_caches, make_summary, make_tables, make_rejects, make_surface):
        make(release)
