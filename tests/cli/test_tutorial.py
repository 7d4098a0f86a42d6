"""Follows docs/tutorial.md, with the shop's and the database's addresses swapped for this test's."""

import csv
import json
import re
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.support import ROOT
from tests.support.mariadb import mariadb, mysql_database  # noqa: F401
from tests.support.postgresql import postgresql, postgresql_database  # noqa: F401
from tests.support.processes import run
from twscrape.demo import shop as bookshop
from twscrape.demo.days import Day

pytestmark = pytest.mark.once


class Reader:
    def __init__(self, folder, shop):
        self.folder, self.project = folder, folder.path / "shop"
        self._text = (ROOT / "docs/tutorial.md").read_text().replace("http://127.0.0.1:8765/", shop.url)

    def blocks(self, language):
        return re.findall(rf"```{language}\n(.*?)```", self._text, re.DOTALL)

    def command(self, containing):
        (line,) = [line for line in "".join(self.blocks("sh")).splitlines() if containing in line]
        return shlex.split(line)

    def run(self, containing, *more):
        done = self.folder.run(*self.command(containing)[1:], *more, cwd="shop" if self.project.exists() else ".")
        assert done.returncode == 0, done.stderr
        return done

    def rows(self, table="items"):
        return sqlite3.connect(self.project / "items.db").execute(f"select count(*) from {table}").fetchone()[0]


@pytest.fixture
def reader(folder, shop):
    reader = Reader(folder, shop)
    reader.run("startproject")
    reader.run("genspider")
    for block in reader.blocks("python"):
        name = block.splitlines()[0].removeprefix("# ")
        with (reader.project / name).open("a" if name.endswith("settings.py") else "w") as file:
            file.write(block)
    return reader


def test_from_a_selector_to_sqlite(reader):
    assert reader.run("shell").stdout == "[' £ 26.11 ']\n"
    assert "price: ' £ 26.11 ' -> Decimal('26.11')" in reader.run("--trace").stdout
    assert reader.blocks("text")[0] in reader.folder.run("crawl", "books", cwd="shop").stderr
    assert reader.rows() == 480


def test_mariadb(reader, mysql_database):  # noqa: F811
    reader.run("mysql://", "-s", f"DATABASE_URL={mysql_database.url}")
    assert mysql_database.query("select count(*) from items") == [(480,)]


def test_the_same_spider_moves_to_postgresql_by_one_setting(reader, postgresql_database):  # noqa: F811
    reader.run("mysql://", "-s", f"DATABASE_URL={postgresql_database.url}")
    assert postgresql_database.query("select count(*), pg_typeof(sum(price))::text from items") == [(480, "numeric")]


def test_kill_and_resume(reader, monkeypatch):
    command = [sys.executable, "-m", *reader.command("JOBDIR")]
    feed = reader.project / "books.jl"
    with subprocess.Popen(command, cwd=reader.project, stderr=subprocess.DEVNULL) as first:
        # The feed is written at checkpoints, so several batches of it mean that some progress is safe.
        while first.poll() is None and not (feed.exists() and feed.read_bytes().count(b"\n") > 120):
            time.sleep(0.05)
        first.kill()
    served = Mock(wraps=bookshop._page_at)
    monkeypatch.setattr(bookshop, "_page_at", served)
    reader.run("JOBDIR", "-s", "DOWNLOAD_DELAY=0")
    isbns = [json.loads(line)["isbn"] for line in feed.read_text().splitlines()]
    assert len(isbns) == len(set(isbns)) == reader.rows("resumed") == 480
    assert 0 < served.call_count < 566, "the second run fetches only what the first had left"


def test_twistd(reader):
    program, *arguments = reader.command("twistd -n")
    done = run(Path(sys.executable).with_name(program), *arguments, cwd=reader.project)
    assert done.returncode == 0, done.stdout + done.stderr
    assert reader.rows() == 480


@pytest.fixture
def monitor(reader, shop):
    """Crawls the shop as it is on a day. Day one has been crawled."""

    def crawl(*day):
        shop.day = Day(*day)
        return reader.folder.run(*reader.command("-O books.csv")[1:], "-L", "WARNING", cwd="shop")

    assert crawl(1).returncode == 0
    return crawl


def stored_books(reader):
    with closing(sqlite3.connect(reader.project / "items.db")) as database:
        rows = database.execute("select isbn, title, author, price, _last_changed, _vanished from items order by isbn")
        return list(rows), (reader.project / "books.csv").read_bytes()


def test_day_two_reports_exactly_the_planted_changes(reader, monitor):
    def listed(*options):
        return reader.folder.run("changes", *options, cwd="shop").stdout

    prices = {isbn: Decimal(price) for isbn, _, _, price, *_ in stored_books(reader)[0]}
    done = monitor(2)
    assert (done.returncode, reader.blocks("text")[1] in done.stderr) == (0, True)
    reduced = [f"979{number:010}" for number in range(47, 500, 47)]
    changes = json.loads(listed("--format", "json"))
    assert sorted((each["kind"], each["key"], each["old"], each["new"]) for each in changes) == [
        *(("changed", isbn, str(prices[isbn]), str(prices[isbn] - 2)) for isbn in reduced),
        *(("new", f"979{number:010}", None, None) for number in (501, 502, 503)),
        *(("vanished", f"979{number:010}", None, None) for number in (101, 202)),
    ]
    in_csv = csv.DictReader(listed("books", "--field", "price", "--format", "csv").splitlines())
    assert sorted((row["run"], row["key"]) for row in in_csv) == [("2", isbn) for isbn in reduced]
    assert listed("--key", reduced[0]).splitlines()[1::2] == [
        f"  new       {reduced[0]}",
        f"  changed   {reduced[0]}  price: 19.39 -> 17.39",
    ]
    assert listed("--run", "1", "--kind", "vanished") == "No changes in run 1.\n"
    before = stored_books(reader)
    done = monitor(3)
    assert (done.returncode, reader.blocks("text")[2].strip() in done.stderr, stored_books(reader)) == (1, True, before)


def test_each_disaster_exits_1_names_its_cause_and_leaves_day_one_whole(reader, monitor):
    causes = {
        "prices": "Missed: dropped: .* mostly in ValidatePipeline: missing price; for example at http",
        "paging": "Missed: items: 192 scraped, usually 480; pages: 226 answered",
        "authors": "Missed: author: filled in 0% of items, usually 100%; for example at http",
        "login": "Missed: items: 0 scraped, usually 480; pages: 1 answered",
    }
    day_one = stored_books(reader)
    for fault, cause in causes.items():
        done = monitor(1, fault)
        assert (done.returncode, bool(re.search(cause, done.stderr))) == (1, True), done.stderr
        assert stored_books(reader) == day_one
    assert "Changes: 0 new, 0 changed, 480 unchanged, 0 vanished" in monitor(1).stderr


def test_twenty_healthy_days_raise_no_alarm(reader, monitor):
    for day in range(4, 24):
        done = monitor(day)
        assert (done.returncode, "Missed" in done.stderr) == (0, False), done.stderr
    rows, feed = stored_books(reader)
    present = sorted((isbn, author or "") for isbn, _, author, *_, vanished in rows if not vanished)
    assert present == sorted((row["isbn"], row["author"]) for row in csv.DictReader(feed.decode().splitlines()))
    assert 0 < sum(not author for _, author in present) < len(present) < len(rows)
