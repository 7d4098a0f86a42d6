"""Follows docs/tutorial.md, with the shop's and the database's addresses swapped for this test's."""

import json
import re
import shlex
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.support import ROOT
from tests.support.mariadb import mariadb, mysql_database  # noqa: F401
from tests.support.postgresql import postgresql, postgresql_database  # noqa: F401
from tests.support.processes import run
from twscrape.demo import shop as bookshop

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
    (ledger,) = reader.blocks("text")
    assert ledger in reader.folder.run("crawl", "books", cwd="shop").stderr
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
    program, *arguments = reader.command("twistd")
    done = run(Path(sys.executable).with_name(program), *arguments, cwd=reader.project)
    assert done.returncode == 0, done.stdout + done.stderr
    assert reader.rows() == 480
