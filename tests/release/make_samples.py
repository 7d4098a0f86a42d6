"""Adds a release's folder to ``samples/``, which is never edited afterwards.

    python -m tests.release.make_samples PYTHON RELEASE [KIND...]

Run it in a checkout of the release. PYTHON is the interpreter of an environment where that release is installed, with
its extras. It also needs MariaDB, Redis and ``make oracles``. RELEASE names the folder. Each KIND is a key of
``MAKERS``, and the default is all of them. Leave out only a kind whose formats are those of an earlier folder.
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
from tests.release.scenes import CACHES, HERE, JOB, MONITOR, SAMPLES, SPOOLED_JOB, ShopSite, cache_options, crawl_words
from tests.support import oracle_python
from tests.support.mariadb import Server
from tests.support.redis import RedisServer

# Long enough for a signal to be passed on, and for feeds and tables to be flushed.
_PAUSE = 3


class Release:
    def __init__(self, python, name):
        self.python = python
        self.samples = SAMPLES / name
        self.samples.mkdir(parents=True)

    @contextmanager
    def sample(self, name):
        with tempfile.TemporaryDirectory() as temporary, ShopSite() as self.site:
            self.folder = Path(temporary).resolve()
            yield self.folder
            packing.pack(self.folder, self.samples / name, self.site)

    def crawl(self, spider, *options, status=0, signal_at=None):
        """``signal_at`` is a page's number and the signal to send while that page is being fetched."""

        def interrupt(number):
            if signal_at and number == signal_at[0]:
                time.sleep(_PAUSE)
                process.send_signal(signal_at[1])
                time.sleep(_PAUSE)

        self.site.on_page = interrupt
        process = scenes.start(self.python, self.folder, *crawl_words(spider, *options), site=self.site)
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


def make_uploads(release):
    with release.sample("spooled-job") as folder:
        (folder / "outbox").mkdir()
        release.crawl("shop", *SPOOLED_JOB, signal_at=(4, signal.SIGINT))
    with release.sample("spooled-workers") as folder, RedisServer() as server:
        (folder / "outbox").mkdir()
        options = ["--workers", "1", "-s", f"FRONTIER_URL={server.url}"]
        release.crawl("shop", *SPOOLED_JOB, *options, signal_at=(4, signal.SIGINT))
        packing.dump_redis(server.url, folder / "redis.jsonl")
    with release.sample("undelivered") as folder:
        release.crawl("prices", *scenes.UPLOAD, "-s", "FEED_RETRY_DELAYS=0", status=1)
        for output in [*folder.glob("items.db*"), folder / "stats.json"]:
            output.unlink()


def make_monitors(release):
    def watch(*options):
        """Two whole days, and a third that is stopped while it holds a row back."""
        for day in (1, 2):
            release.crawl("prices", *MONITOR, "-s", f"DAY={day}", *options)
        release.crawl("prices", *scenes.THIRD_DAY, *options, signal_at=(2, signal.SIGINT))
        (release.folder / "stats.json").unlink()

    with release.sample("monitor-sqlite"):
        watch()
    with release.sample("monitor-mysql") as folder, Server() as server:
        database = server.new_database()
        watch("-s", f"DATABASE_URL={database.url}")
        packing.dump_mysql(database, folder / "mysql.json")


def make_failed_pages(release):
    with release.sample("failed-pages") as folder:
        release.crawl("prices", "-O", "books.jl", "-s", "BROKEN_PAGE=2")
        for output in [*folder.glob("items.db*"), folder / "stats.json"]:
            output.unlink()


def make_caches(release):
    for name in CACHES:
        with release.sample(name) as folder:
            release.crawl("visit", *cache_options(name))
            (folder / "stats.json").unlink()


def make_summary(release):
    with release.sample("summary") as folder:
        release.crawl("shop", *scenes.FEEDS)
        for output in [*folder.glob("books.*"), *folder.glob("*failed-pages*"), *folder.glob("items.db*")]:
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


MAKERS = {name.removeprefix("make_"): make for name, make in globals().items() if name.startswith("make_")}

if __name__ == "__main__":
    python, name, *kinds = sys.argv[1:]
    makers = [MAKERS[kind] for kind in kinds or MAKERS]
    release = Release(Path(python).absolute(), name)
    for make in makers:
        make(release)
