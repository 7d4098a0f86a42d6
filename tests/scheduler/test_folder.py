"""Folders that cannot be used, and the look that ``twscrape jobs`` takes."""

import json
import resource
import sqlite3
import sys
from contextlib import closing

import pytest
from pytest_twisted import inlineCallbacks

from tests.scheduler.test_resuming import Resumable, Scripted, once_fetched
from tests.scheduler.web import SPIDER, Web, keys_in
from tests.support import run_oracle, run_twscrape
from tests.support.processes import run
from twscrape.exceptions import ConfigurationError
from twscrape.job.journal.progress import progress_lines


@pytest.fixture
def job(site, tmp_path):
    return Resumable(site, tmp_path, {})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(job, folder, message, spider=Scripted):
    before = contents(folder)
    with pytest.raises(ConfigurationError, match=message):
        yield job.run(spider)
    assert contents(folder) == before


@inlineCallbacks
def test_a_folder_in_use_is_refused_and_shows_its_progress(job, tmp_path):
    refusals, shown = [], []

    def root(spider):
        yield spider.to("a")
        yield once_fetched(spider, "a")
        yield spider.checkpoint()
        yield job.run().addErrback(refusals.append)
        shown.extend(progress_lines(tmp_path / "job"))

    yield job.run(root=root)
    assert "is in use by another process" in str(refusals[0].value)
    assert shown[0] == "plain: running" and shown[2] == "Requests: 1 done, 1 in flight, 0 waiting"
    assert shown[3] == "Pages: 2 scheduled = 1 answered + 0 gone + 0 failed + 0 skipped + 1 waiting"
    assert shown[4].startswith("Items: 1 received = 1 scraped")
    assert (job.names(), progress_lines(tmp_path / "job")[0]) == (["a"], "plain: finished")


@inlineCallbacks
def test_another_spiders_folder(job, tmp_path):
    yield job.run()
    yield from assert_refused(job, tmp_path, "belongs to the spider 'plain'", type("Other", (Scripted,), {"name": "b"}))


@inlineCallbacks
def test_a_newer_format(job, tmp_path):
    yield job.run()
    with closing(sqlite3.connect(tmp_path / "job/journal.sqlite")) as db:
        db.execute("PRAGMA user_version = 3")
    yield from assert_refused(job, tmp_path, r"newer twscrape \(format 3\)")


@inlineCallbacks
def test_a_damaged_journal(job, tmp_path):
    yield job.run()
    (tmp_path / "job/journal.sqlite").write_text("not a database, but long enough to have had a header" * 5)
    yield from assert_refused(job, tmp_path, "Cannot use JOBDIR .*: file is not a database")


@inlineCallbacks
def test_a_file_in_place_of_the_folder(job, tmp_path):
    (tmp_path / "job").write_text("mine")
    yield from assert_refused(job, tmp_path, "Cannot use JOBDIR .*File exists")


@pytest.mark.once
@inlineCallbacks
def test_scrapys_folder(job, tmp_path):
    (tmp_path / "idle.py").write_text("import scrapy\nclass Idle(scrapy.Spider):\n    name = 'plain'\n")
    run_oracle("2.17.0", "runspider", "idle.py", "-sJOBDIR=job", "-sTELNETCONSOLE_ENABLED=0", cwd=tmp_path, check=True)
    yield from assert_refused(job, tmp_path, "was written by Scrapy")


STOPPED_REACTOR = """
import socket, twscrape
from twisted.internet import reactor
from twisted.internet.threads import deferToThread

held = []
silent = socket.create_server(("127.0.0.1", 0))

class Waiting(twscrape.Spider):
    name = "waiting"
    start_urls = [f"http://127.0.0.1:{silent.getsockname()[1]}/"]

def stop(accepted):
    held.append(accepted)
    crawler.stop()
    reactor.callLater(0.05, reactor.stop)

crawler = twscrape.Crawler(Waiting, {"JOBDIR": "job", "RETRY_ENABLED": False})
crawler.crawl()
deferToThread(silent.accept).addCallback(stop)
reactor.run()
"""


def test_a_download_cut_by_the_reactors_end_is_not_done(tmp_path):
    run(sys.executable, "-c", STOPPED_REACTOR, cwd=tmp_path, check=True)
    assert progress_lines(tmp_path / "job")[2].startswith("Requests: 0 done")


def test_jobs_says_when_there_is_none(tmp_path):
    ran = run_twscrape("jobs", tmp_path)
    assert (ran.returncode, ran.stderr) == (1, f"twscrape: error: There is no job in {tmp_path}\n")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.once
def test_a_full_disk_stops_the_run_and_loses_nothing(tmp_path):
    def with_room(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    with Web(150) as web:
        command = ["runspider", SPIDER, f"-asite={web.url('')}", "-asize=150", "-sJOBDIR=job", "-Oitems.json"]
        command.append('-sITEM_PIPELINES={"web_spider.Dedup": 1, "web_spider.Ballast": 2}')
        for size in (2000, 100_000):
            ran = run_twscrape(*command, cwd=tmp_path, preexec_fn=with_room(size), env={"PYTHONDONTWRITEBYTECODE": "1"})
            assert (ran.returncode, "Traceback" in ran.stderr) == (1, False), ran.stderr
            assert "JOBDIR job: disk I/O error" in ran.stderr
        assert run_twscrape(*command, "--stats-json=stats.json", cwd=tmp_path).returncode == 0
        assert keys_in(tmp_path / "items.json") == web.expected()
        assert json.loads((tmp_path / "stats.json").read_text())["ledger"]["scraped"] == web.expected().total()
