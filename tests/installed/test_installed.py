"""One module, so that a parallel run builds the wheel once."""

import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

from tests.installed.conftest import install, succeed
from tests.support.processes import run

pytestmark = [pytest.mark.once, pytest.mark.timeout(900)]

SPIDER = """
import sys
import scrapy
from twisted.internet.defer import Deferred
from twisted.internet.task import deferLater

class Slow:
    def process_item(self, item, spider):
        from twisted.internet import reactor
        open("busy", "w").close()
        return Deferred() if spider.mode == "stuck" else deferLater(reactor, 0.05, lambda: item)

    def close_spider(self, spider):
        if spider.mode == "failing":
            raise OSError("cannot close")

class Numbers(scrapy.Spider):
    name = "numbers"
    mode = ""
    custom_settings = {"ITEM_PIPELINES": {Slow: 1}}

    def start_requests(self):
        for number in range(10**9 if self.mode == "endless" else 3):
            yield scrapy.Request(f"data:,{number}")

    def parse(self, response):
        self.logger.info("saw {braces}")
        yield {"number": response.text, "reactor": type(sys.modules["twisted.internet.reactor"]).__name__}
"""

TAC = """
import twscrape.compat
twscrape.compat.install()
from twisted.application import internet, service
from twisted.internet import reactor
from twscrape.service import CrawlService
from numbers_spider import Numbers

application = service.Application("both")
internet.TimerService(1, print, "the other service runs").setServiceParent(application)
settings = {"FEEDS": {"items.json": {"format": "json"}}}
CrawlService(Numbers, settings=settings, on_round=lambda results: reactor.stop()).setServiceParent(application)
"""

REACTORS = {"epoll": "EPollReactor", "asyncio": "AsyncioSelectorReactor"}
TWISTD = "from twisted.scripts.twistd import run; run()"


def check_demo(programs, folder, form):
    ran = succeed(programs / "twscrape", "demo", "--strict", cwd=folder)
    with closing(sqlite3.connect(folder / "books.db")) as database:
        (rows,) = database.execute("SELECT count(*) FROM books").fetchone()
    assert rows > 0 and f"{rows:,} stored" in ran.stderr
    assert f"({form})" in ran.stderr.splitlines()[0]
    assert form in succeed(programs / "twscrape", "version", "-v", cwd=folder).stdout
    assert "No module named 'scrapy'" in run(programs / "python", "-c", "import scrapy", cwd=folder).stderr


def test_demo_from_a_wheel_built_from_the_sdist(installed, tmp_path):
    check_demo(installed, tmp_path, "compiled")
    succeed(installed / "twscrape", "startproject", "shop", cwd=tmp_path)
    # The server reads all of the page's files as it starts.
    (tmp_path / "numbers_spider.py").write_text(SPIDER)
    ran = succeed(installed / "twscrape", "runspider", "numbers_spider.py", "-a", "mode=", "--web=0", cwd=tmp_path)
    assert "The page is at" in ran.stderr


def test_demo_from_a_git_url(repository, tmp_path):
    check_demo(install(f"git+{repository.as_uri()}", tmp_path / "env"), tmp_path, "compiled")


def test_without_a_compiler_the_sdist_installs_in_the_pure_form(distributions, tmp_path):
    programs = install(distributions["sdist"], tmp_path / "env", CC="false")
    check_demo(programs, tmp_path, "pure")
    insisting = run(programs / "twscrape", "version", env={"TWSCRAPE_SPEEDUPS": "compiled"}, cwd=tmp_path)
    assert insisting.returncode == 1 and "was not built" in insisting.stderr


@pytest.fixture
def twistd(installed, tmp_path, monkeypatch):
    """The words that start the installed twistd, in a folder with the spider in it."""
    (tmp_path / "numbers_spider.py").write_text(SPIDER)
    monkeypatch.chdir(tmp_path)
    return [installed / "python", "-c", TWISTD]


def items():
    with open("items.json") as feed:
        return json.load(feed)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("reactor", REACTORS)
@pytest.mark.parametrize("runner", ["twistd", "twist"])
@pytest.mark.parametrize(("mode", "status"), [("", 0), ("failing", 1)])
def test_one_round_then_exit(twistd, runner, reactor, mode, status):
    command = [*twistd, "-n"] if runner == "twistd" else [twistd[0], "-m", "twisted", "--log-format=text"]
    ran = run(
        *command, f"--reactor={reactor}", "twscrape", "-a", f"mode={mode}", "-O", "items.json", "numbers_spider.py"
    )
    assert ran.returncode == status, ran.stdout + ran.stderr
    assert [item["reactor"] for item in items()] == [REACTORS[reactor]] * 3
    assert "[numbers#info] saw {braces}" in ran.stdout
    assert not os.path.exists("twistd.pid")


@pytest.mark.parametrize("reactor", REACTORS)
def test_a_daemon_drains_and_flushes_when_it_is_stopped(twistd, reactor):
    succeed(*twistd, f"--reactor={reactor}", "twscrape", "-a", "mode=endless", "-O", "items.json", "numbers_spider.py")
    with open("twistd.pid") as pid_file:
        pid = int(pid_file.read())
    try:
        wait_until(lambda: os.path.exists("busy"))
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not os.path.exists("twistd.pid"))
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with open("twistd.log") as log:
        assert f"Items: {len(items()):,} received = {len(items()):,} scraped" in log.read()


def test_a_stuck_crawl_is_abandoned_at_the_deadline(twistd):
    command = [*twistd, "-n", "twscrape", "-a", "mode=stuck", "-s", "SHUTDOWN_TIMEOUT=0.2", "numbers_spider.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        wait_until(lambda: os.path.exists("busy"))
        process.terminate()
        assert "Abandoning numbers" in process.communicate(timeout=60)[0]
    assert process.returncode != 0


def test_every_repeats_several_spiders_on_the_default_reactor(twistd, tmp_path):
    (tmp_path / "other.py").write_text(SPIDER.replace('"numbers"', '"other"'))
    feeds = [tmp_path / "numbers.jl", tmp_path / "other.jl"]
    command = [*twistd, "-n", "twscrape", "--every", "0.1s", "-o", "%(name)s.jl", "numbers_spider.py", "other.py"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: all(feed.exists() and feed.read_text().count("Asyncio") >= 9 for feed in feeds))
        finally:
            process.terminate()


@pytest.mark.parametrize("reactor", REACTORS)
def test_the_service_runs_in_a_tac_file_beside_others(twistd, tmp_path, reactor):
    (tmp_path / "both.tac").write_text(TAC)
    ran = succeed(*twistd, f"--reactor={reactor}", "-ny", "both.tac")
    assert len(items()) == 3
    assert "the other service runs" in ran.stdout and "Spider closed (finished)" in ran.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [(["absent"], "Spider not found"), (["--every", "soon", "x"], "--every takes"), ([], "at least")],
)
def test_a_mistake_gets_a_message_and_a_failing_status(twistd, words, message):
    ran = run(*twistd, "-n", "twscrape", *words)
    assert message in ran.stdout + ran.stderr and "Traceback" not in ran.stderr
    assert ran.returncode != 0


def test_the_project_may_be_in_the_run_folder(twistd, tmp_path):
    (project := tmp_path / "project").mkdir()
    (tmp_path / "numbers_spider.py").rename(project / "numbers_spider.py")
    (project / "scrapy.cfg").write_text("[settings]\ndefault = own_settings")
    (project / "own_settings.py").write_text("SPIDER_MODULES = ['numbers_spider']\nLOG_FILE = 'own.log'")
    ran = run(*twistd, "-n", "--rundir=project", "twscrape", "-a", "mode=", "-O", "items.json", "numbers")
    assert len(json.loads((project / "items.json").read_text())) == 3
    assert "LOG_FILE has no effect" in ran.stdout
