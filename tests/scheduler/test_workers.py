"""Workers as real processes: by hand on one Redis, and under ``--workers``."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter

import pytest

from tests.scheduler.web import SPIDER, Web, keys_in, wait_until
from tests.support import free_port, run_twscrape
from tests.support.redis import RedisServer
from twscrape.cli.workers.children import find_redis

pytestmark = pytest.mark.once


def log_of(folder):
    return (folder / "log").read_text()


def worker_ids(folder):
    return [int(number) for number in re.findall(r"as process (\d+)", log_of(folder))]


def test_a_killed_worker_a_late_one_and_a_restart_of_redis(mysql_database, tmp_path):
    with RedisServer() as redis, Web(1500) as web:
        settings = {"FRONTIER_URL": redis.url, "FRONTIER_LEASE": 3, "DATABASE_URL": mysql_database.url}
        settings |= {"CHECKPOINT_INTERVAL": 0.3}
        web.is_open.clear()
        doomed, steady = (web.launch(tmp_path, f"--stats-json={name}.json", **settings) for name in ("0", "steady"))
        wait_until(lambda: redis.client.zcard("twscrape:{web}:workers") == 2)
        web.is_open.set()
        web.wait_for(200, doomed, steady)
        doomed.kill()
        late = web.launch(tmp_path, "--stats-json=late.json", **settings)
        web.wait_for(200, steady)
        redis.kill()
        wait_until(lambda: "Waiting for Redis" in log_of(tmp_path))
        redis.start()
        assert [process.wait(120) for process in (doomed, steady, late)] == [-9, 0, 0], log_of(tmp_path)[-3000:]
    assert Counter(key for (key,) in mysql_database.query("SELECT `key` FROM items")) == web.expected()
    for name in ("steady", "late"):
        ledger = json.loads((tmp_path / f"{name}.json").read_text())["ledger"]
        assert (ledger["scraped"], ledger["dropped"]) == (web.expected().total(), 1500 - 40)


def test_the_supervisor_restarts_a_killed_worker_and_merges_the_feeds(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    feeds = ["items.jl", "items.csv", "items.json"]
    with Web(600) as web:
        supervisor = web.launch(tmp_path, "--workers=2", "--stats-json=stats.json", *(f"-O{name}" for name in feeds))
        web.wait_for(300, supervisor)
        os.kill(worker_ids(tmp_path)[0], signal.SIGKILL)
        assert supervisor.wait(120) == 0, log_of(tmp_path)[-3000:]
    for name in [*feeds, "items.db"]:
        assert keys_in(tmp_path / name) == web.expected(), name
    items, log = web.expected().total(), log_of(tmp_path)
    assert "Worker 1 was killed, and starts again" in log and log.count("Items: ") == 1
    assert f"feed items.csv: {items:,} offered = {items:,} stored" in log
    assert json.loads((tmp_path / "stats.json").read_text())["ledger"]["scraped"] == items
    assert list((tmp_path / "tmp").iterdir()) == []


def test_with_a_jobdir_the_supervisor_resumes_too(tmp_path):
    (tmp_path / "items.jl").write_text('{"key": "old", "check": "dlo"}\n')
    with Web(700) as web:
        for number, status in ((signal.SIGINT, 0), (signal.SIGKILL, -9), (None, 0)):
            supervisor = web.launch(tmp_path, "--workers=2", "-oitems.jl", JOBDIR="job", FRONTIER_LEASE=2)
            if number:
                web.wait_for(150, supervisor)
                supervisor.send_signal(number)
            assert supervisor.wait(120) == status, log_of(tmp_path)[-3000:]
    assert keys_in(tmp_path / "items.jl") == web.expected() + Counter(["old"])
    shown = run_twscrape("jobs", tmp_path / "job").stdout
    assert "web: finished\nRuns: 3" in shown and f"{web.expected().total():,} scraped" in shown
    assert f"feed items.jl: {web.expected().total():,} offered" in shown


def test_the_supervisor_does_not_overwrite_the_items_of_a_crawl_under_way(tmp_path, redis_server):
    with Web(40) as web:
        settings = redis_server.new_crawl()
        assert [web.launch(tmp_path, "--workers=1", "-Oitems.jl", **settings).wait(120) for _ in range(2)] == [0, 1]
        assert web.launch(tmp_path, "--workers=1", "-Oother.jl", **settings).wait(120) == 0
    assert "may hold items of this crawl" in log_of(tmp_path)
    assert log_of(tmp_path).count("the feeds get only its remaining items") == 1
    assert keys_in(tmp_path / "items.jl") == web.expected()


ENDLESS = """
import redis, twscrape
from twscrape.exceptions import CloseSpider

class Endless(twscrape.Spider):
    name = "endless"
    start_urls = ["data:,0"]

    def parse(self, response):
        number = int(response.text)
        yield {"key": str(number), "check": str(number)[::-1]}
        yield twscrape.Request(f"data:,{number + 1}")
        if number == 5 and self.ending == "close":
            raise CloseSpider("banned")
        if number >= 5 and self.ending == "flush":
            client = redis.Redis.from_url(self.settings["FRONTIER_URL"])
            if int(client.hget("twscrape:{endless}:meta", "done") or 0):
                client.flushdb()
"""


def test_a_worker_that_closes_the_spider_stops_the_others(tmp_path):
    (tmp_path / "spider.py").write_text(ENDLESS)
    options = ["--workers=2", "-aending=close", "-Oitems.jl", "-sCLOSESPIDER_TIMEOUT=30", "-LINFO"]
    ran = run_twscrape("runspider", "spider.py", *options, cwd=tmp_path)
    assert (ran.returncode, "endless stopped (banned)" in ran.stderr) == (0, True), ran.stderr
    assert "closespider_timeout" not in ran.stderr
    keys = keys_in(tmp_path / "items.jl")
    assert keys == Counter(map(str, range(max(len(keys), 6))))


def test_the_parts_are_kept_when_redis_is_flushed(tmp_path):
    (tmp_path / "spider.py").write_text(ENDLESS)
    options = ["--workers=1", "-aending=flush", "-Oitems.jl", "-sCHECKPOINT_INTERVAL=0.02", "-LINFO"]
    ran = run_twscrape("runspider", "spider.py", *options, cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    (part,) = tmp_path.glob("twscrape-workers-*/worker-1/part-*")
    assert (ran.returncode, str(part.parents[1]) in ran.stderr) == (1, True), ran.stderr
    assert part.read_text().startswith('{"key": "0"')


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--workers needs Redis or Valkey. Install one"),
        (["-Oout.jl", "-sFEED_EXPORT_BATCH_ITEM_COUNT=5"], "%(batch_id)d must be in the feed URI"),
        (["-sFRONTIER_URL=redis://127.0.0.1:{closed}", "-sFRONTIER_CONNECT_TIMEOUT=0"], "Connection refused"),
    ],
)
def test_what_the_supervisor_cannot_do_is_named(tmp_path, options, message):
    options = [option.format(closed=free_port()) for option in options]
    ran = run_twscrape("runspider", SPIDER, "--workers=1", *options, cwd=tmp_path, env={"PATH": "", "TMPDIR": "."})
    assert (ran.returncode, message in ran.stderr, "Traceback" in ran.stderr) == (1, True, False), ran.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_frozen_worker_is_killed_and_nothing_is_doubled(tmp_path):
    with Web(200) as web:
        supervisor = web.launch(tmp_path, "--workers=2", "-Oitems.jl", FRONTIER_LEASE=2)
        web.wait_for(100, supervisor)
        wait_until(lambda: len(list(tmp_path.glob("own-*"))) == 2)
        os.kill(worker_ids(tmp_path)[0], signal.SIGSTOP)
        assert supervisor.wait(120) == 0, log_of(tmp_path)[-3000:]
    assert "Worker 1 has given no sign of life" in log_of(tmp_path)
    assert keys_in(tmp_path / "items.jl") == web.expected()


PAGES = """
import os, time, twscrape

class Pages(twscrape.Spider):
    name = "pages"
    start_urls = ["data:,a", "data:,b"]

    def parse(self, response):
        if os.path.exists("hang"):
            os.remove("hang")
            time.sleep(100)
        yield {"key": response.text, "check": response.text}
"""


def test_a_worker_that_is_stuck_in_a_callback_is_killed(tmp_path):
    """With a slower pulse, the callback blocks before the first beat on a loaded machine too."""
    (tmp_path / "spider.py").write_text(f"{PAGES}\nfrom twscrape.cli.workers import pulse\npulse._INTERVAL = 1\n")
    (tmp_path / "hang").touch()
    options = ["--workers=1", "-Oitems.jl", "-sFRONTIER_LEASE=4", "-sFRONTIER_STALL_TIMEOUT=2"]
    ran = run_twscrape("runspider", "spider.py", *options, cwd=tmp_path)
    assert (ran.returncode, "Worker 1 has given no sign of life" in ran.stderr) == (0, True), ran.stderr
    assert keys_in(tmp_path / "items.jl") == Counter("ab")


def test_the_supervisor_renews_a_finished_crawl(tmp_path):
    (tmp_path / "spider.py").write_text(PAGES)
    feeds = '-sFEEDS={"latest.jl": {"format": "jl", "overwrite": true}, "all.jl": {"format": "jl"}}'
    options = ["--workers=1", feeds, "-sJOBDIR=job", "-sJOBDIR_RENEW=1"]
    for rounds in (1, 2):
        ran = run_twscrape("runspider", "spider.py", *options, cwd=tmp_path)
        assert (ran.returncode, "2 received = 2 scraped" in ran.stderr) == (0, True), ran.stderr
        assert (keys_in(tmp_path / "latest.jl"), keys_in(tmp_path / "all.jl")) == (
            Counter("ab"),
            Counter("ab" * rounds),
        )


def test_the_supervisor_ends_when_its_redis_cannot_write(tmp_path):
    """A limit on the size of its files stands for a full disk."""
    server = tmp_path / "redis-server"
    server.write_text(f"#!/bin/sh\ntrap '' XFSZ\nulimit -f 100\nexec {find_redis()} \"$@\"\n")
    server.chmod(0o755)
    (tmp_path / "spider.py").write_text(ENDLESS.replace("== 5", "== 200"))
    command = ["runspider", "spider.py", "--workers=1", "-Oitems.jl", "-sJOBDIR=job", "-LINFO", "-aending=close"]
    ran = run_twscrape(*command, cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert (ran.returncode, "The workers' Redis cannot write" in ran.stderr) == (1, True), ran.stderr
    assert run_twscrape(*command, cwd=tmp_path).returncode == 0
    keys = keys_in(tmp_path / "items.jl")
    assert keys == Counter(map(str, range(max(len(keys), 201))))


def test_a_worker_that_is_slow_to_load_is_not_taken_for_frozen(tmp_path):
    slow = "import sys, time\ntime.sleep(3 * ('--worker-folder' in str(sys.argv)))\n"
    (tmp_path / "spider.py").write_text(slow + PAGES)
    ran = run_twscrape("runspider", "spider.py", "--workers=1", "-sFRONTIER_LEASE=2", cwd=tmp_path)
    assert (ran.returncode, "no sign of life" in ran.stderr) == (0, False), ran.stderr


def test_a_merge_into_a_pipe_that_nobody_reads_is_named_and_obeys_sigterm(tmp_path):
    (tmp_path / "spider.py").write_text(PAGES)
    os.mkfifo(tmp_path / "items.jl")
    command = [sys.executable, "-m", "twscrape", "runspider", "spider.py", "--workers=1", "-oitems.jl", "-sJOBDIR=job"]
    command += ["-LWARNING", "-sWAIT_WARNING_SECONDS=1", "-sSHUTDOWN_TIMEOUT=0.5"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any("Still waiting after 1 s for the feeds to be merged" in line for line in process.stderr)
        process.terminate()
        log = process.communicate()[1]
    assert (process.returncode, "(SHUTDOWN_TIMEOUT). Run the same command" in log) == (1, True), log


STOPPED_AS_IT_OPENS = """
import asyncio, os, pathlib, signal, twscrape

class Slow:
    @classmethod
    def from_crawler(cls, crawler):
        cls.crawler = crawler
        return cls()

    async def open_spider(self):
        if pathlib.Path("fail").exists():
            raise OSError("no such table")
        if pathlib.Path("stop").exists():
            os.kill(os.getppid(), signal.SIGINT)
            while self.crawler.engine.close_reason is None:
                await asyncio.sleep(0.01)

class One(twscrape.Spider):
    name, start_urls = "one", ["data:,"]
    custom_settings = {"ITEM_PIPELINES": {Slow: 1}}

    def parse(self, response):
        yield {"n": 1}
"""


def test_a_worker_that_is_stopped_as_it_opens_has_closed_properly(tmp_path, redis_server):
    def crawl(*switches):
        for name in switches:
            (tmp_path / name).touch()
        result = run_twscrape("runspider", "one.py", "--workers=1", "-sJOBDIR=job", "-oitems.json", cwd=tmp_path)
        for name in switches:
            (tmp_path / name).unlink()
        return result.returncode, "did not close properly" in result.stderr, json.loads(feed.read_text())

    (tmp_path / "one.py").write_text(STOPPED_AS_IT_OPENS)
    (feed := tmp_path / "items.json").write_text('[{"n": 0}]')
    assert crawl("stop") == (0, False, [{"n": 0}])
    assert crawl() == crawl("stop") == (0, False, [{"n": 0}, {"n": 1}])
    assert crawl("fail") == (1, True, [{"n": 0}, {"n": 1}])
