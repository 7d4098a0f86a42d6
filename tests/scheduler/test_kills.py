"""A crawl is killed at random points until it finishes. TWSCRAPE_TEST_KILLS=200 asks for that many kills."""

import json
import os
import random
import time
from collections import Counter
from signal import SIGINT, SIGKILL, SIGTERM

import pytest

from tests.scheduler.web import Web, keys_in, wait_until
from tests.support import run_twscrape
from tests.support.remote import S3Bucket

KILLS = int(os.environ.get("TWSCRAPE_TEST_KILLS", "8"))
MIXES = [(SIGKILL,), (SIGKILL,), (SIGKILL,), (SIGINT,), (SIGTERM,)]
MIXES += [(first, second) for first in (SIGINT, SIGTERM) for second in (SIGINT, SIGTERM, SIGKILL)]
FEEDS = ["items.jl", "items.csv", "items.json", "items.xml", "items.parquet"]
ON_S3 = ["s3.jl", "s3.parquet"]
PAGES = 1500


def kill_somewhere(web, process, folder, chance):
    """Mostly in the middle of the crawl, and sometimes while it recovers. Returns whether it was still running."""
    if chance.random() < 0.2:
        opened = (folder / "log").read_text().count("Spider opened")
        wait_until(lambda: (folder / "log").read_text().count("Spider opened") > opened or process.poll() is not None)
        time.sleep(chance.uniform(0, 0.06))
    else:
        web.wait_for(chance.randint(1, 400), process)
    was_running = process.poll() is None
    for number in chance.choice(MIXES):
        process.send_signal(number)
        time.sleep(chance.uniform(0.001, 0.02))
    return was_running


def crawl_with_kills(web, folder, databases, bucket, chance, limit):
    options = (
        [f"-O{name}" for name in FEEDS] + [f"-O{bucket.uri}{name}" for name in ON_S3] + ["--stats-json=stats.json"]
    )
    urls = {setting: database.url for setting, database in databases.items()}
    kills = 0
    while True:
        process = web.launch(folder, *options, JOBDIR="job", **urls, **bucket.settings)
        was_killed = kills < limit and kill_somewhere(web, process, folder, chance)
        status = process.wait(120)
        assert status == 0 or (was_killed and status < 0), (folder / "log").read_text()[-3000:]
        if not was_killed:
            return kills
        kills += 1


def check_stores(web, folder, databases, bucket):
    expected, objects = web.expected(), bucket.files()
    assert sorted(objects) == ON_S3
    for name, content in objects.items():
        (folder / name).write_bytes(content)
    for name in [*FEEDS, *ON_S3, "items.db"]:
        assert keys_in(folder / name) == expected, name
    for database in databases.values():
        assert Counter(key for (key,) in database.query("SELECT `key` FROM items")) == expected, database.url
    assert {key for path in folder.glob("own-*.txt") for key in path.read_text().split()} >= set(expected)


def check_accounts(web, folder):
    ledger, items = json.loads((folder / "stats.json").read_text())["ledger"], web.expected().total()
    assert (ledger["scraped"], ledger["drops"]) == (items, {"Dedup": {"duplicate": PAGES - 40}})
    assert [(store["offered"], store["stored"]) for store in ledger["stores"].values()] == [(items, items)] * 10
    log = (folder / "log").read_text()
    assert log.rpartition("Pages in the state: ")[2].split()[0] == str(PAGES)
    assert "ERROR" not in log
    shown = run_twscrape("jobs", folder / "job").stdout
    assert "web: finished" in shown and "0 in flight, 0 waiting" in shown and f"{items:,} scraped" in shown


@pytest.mark.once
@pytest.mark.timeout(300 + 20 * KILLS)
def test_every_store_holds_every_item_once(mariadb, postgresql, emulators, tmp_path):
    chance, kills, crawls = random.Random(6), 0, 0
    while kills < KILLS:
        folder = tmp_path / str(crawls)
        databases = {"DATABASE_URL": mariadb.new_database(), "POSTGRESQL_URL": postgresql.new_database()}
        bucket = S3Bucket(emulators("s3")[0])
        folder.mkdir()
        with Web(PAGES) as web:
            kills += crawl_with_kills(web, folder, databases, bucket, chance, KILLS - kills)
            check_stores(web, folder, databases, bucket)
            check_accounts(web, folder)
        crawls += 1
    print(f"{kills} kills in {crawls} crawls")
