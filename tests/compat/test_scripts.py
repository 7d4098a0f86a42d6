"""Scripts as people write them, unchanged, under ``twscrape exec``."""

import os
import signal
import sys

import pytest

from tests.compat.conftest import EXEC, complaints
from tests.support import oracle_python

pytestmark = pytest.mark.once

SPIDER = """
import asyncio, scrapy
from scrapy.crawler import *

class S(scrapy.Spider):
    name = "s"
    start_urls = ["data:,page"]

    def parse(self, response):
        print(response.text, self.word)

class Both(S):
    name = "both"

    async def parse(self, response):
        from twisted.internet import reactor, task
        print(await task.deferLater(reactor, 0.001, str, "page"), await asyncio.sleep(0.001, self.word))
"""

ASYNCIO = """
from scrapy.utils.reactor import install_reactor
install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
"""

WAYS = {
    "process": """
process = CrawlerProcess({"LOG_LEVEL": "WARNING"})
process.crawl(Both, word="one").addCallback(lambda _: process.crawl(S, word="two"))
process.start()
""",
    "async process": """
process = AsyncCrawlerProcess({"LOG_LEVEL": "WARNING"})
process.crawl(S, word="one")
process.crawl(Both, word="two")
process.start()
""",
    "runner": """
from twisted.internet import reactor
from scrapy.utils.log import configure_logging
configure_logging({"LOG_LEVEL": "WARNING"})
runner = CrawlerRunner()
runner.crawl(S, word="one")
runner.crawl(S, word="two")
runner.join().addBoth(lambda _: reactor.stop())
reactor.run()
""",
    "runner with inlineCallbacks": """
from twisted.internet import defer, reactor
runner = CrawlerRunner()

@defer.inlineCallbacks
def crawl():
    yield runner.crawl(S, word="one")
    yield runner.crawl(S, word="two")
    reactor.stop()

crawl()
reactor.run()
""",
    "runner that imports the reactor late": """
runner = CrawlerRunner()
done = runner.crawl(Both, word="one").addCallback(lambda _: runner.crawl(S, word="two"))
from twisted.internet import reactor
done.addBoth(lambda _: reactor.stop())
reactor.run()
""",
    "async runner with react": ASYNCIO
    + """
from scrapy.utils.defer import deferred_f_from_coro_f
from twisted.internet.task import react

async def crawl(_):
    runner = AsyncCrawlerRunner()
    await runner.crawl(Both, word="one")
    runner.crawl(S, word="two")
    await runner.join()

react(deferred_f_from_coro_f(crawl))
""",
    "async runner with asyncio.run": """
async def crawl():
    runner = AsyncCrawlerRunner({"TWISTED_REACTOR_ENABLED": False, "LOG_LEVEL": "ERROR"})
    await runner.crawl(S, word="one")
    await runner.crawl(Both, word="two")

import logging
logging.disable(logging.WARNING)
asyncio.run(crawl())
""",
    "a process for each crawl": """
import multiprocessing

def crawl(word):
    process = CrawlerProcess({"LOG_ENABLED": False})
    process.crawl(Both, word=word)
    process.start()

if __name__ == "__main__":
    for word, method in ("one", "spawn"), ("two", "fork"):
        child = multiprocessing.get_context(method).Process(target=crawl, args=[word])
        child.start()
        child.join()
""",
}


@pytest.mark.parametrize("way", WAYS)
def test_a_way_of_running(script, way):
    result = script(SPIDER + WAYS[way], python=EXEC)
    assert (sorted(result.stdout.splitlines()), complaints(result.stderr)) == (["page one", "page two"], [])


def test_cmdline_execute_after_install(project, script):
    project.write("proj/spiders.py", SPIDER)
    source = """
        import twscrape.compat
        twscrape.compat.install()
        from scrapy import cmdline
        cmdline.execute("scrapy crawl both -a word=one".split())
    """
    assert script(source).stdout == "page one\n"


def test_the_real_dispatcher_hears_crawls_and_still_works(script, real_scrapy):
    source = """
from pydispatch import dispatcher, robustapply
def closed(spider, reason): print(spider.name, reason)
def own(word): print(word)
dispatcher.connect(closed, scrapy.signals.spider_closed)
dispatcher.connect(own, "own")
dispatcher.send("own", word="once")
process = CrawlerProcess({"LOG_LEVEL": "WARNING"})
process.crawl(S, word="one")
process.start()
"""
    assert script(SPIDER + source, python=EXEC, env=real_scrapy).stdout.splitlines() == [
        "once",
        "page one",
        "s finished",
    ]


def test_every_way_of_starting_scrapy_is_covered_in_children(project, real_scrapy):
    # The first is ours, the second the real one's script.
    commands = ["scrapy", f"python {oracle_python('2.17.0').with_name('scrapy')}", "python -m scrapy"]
    commands.append(f"{sys.executable} -m scrapy.cmdline")
    line = "; ".join(f"{command} version" for command in commands)
    result = project.run("exec", "sh", "-c", line, env=real_scrapy)
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["twscrape"] * 4, result.stderr


def test_an_existing_sitecustomize_still_runs(folder, script):
    folder.write("mine/sitecustomize.py", "MARK = 'mine'")
    source = "import scrapy, sitecustomize, os; print(sitecustomize.MARK, scrapy.Spider.__module__)"
    result = script(source, python=EXEC, env={"PYTHONPATH": str(folder.path / "mine")})
    assert result.stdout.split() == ["mine", "twscrape.spiders.spider"]


def test_an_interpreter_without_twscrape_says_that_it_runs_scrapy(folder):
    result = folder.run("exec", oracle_python("2.17.0"), "-c", "print(1)")
    assert (result.stdout, "has no twscrape, so it runs Scrapy itself" in result.stderr) == ("1\n", True)


def test_exec_passes_on_its_words_and_its_end_but_not_the_project(project):
    project.write("proj/settings.py", "not even Python")
    result = project.run("exec", "--", "sh", "-c", 'echo "$@" $SCRAPY_SETTINGS_MODULE; exit 7', "sh", "-s", "--", "-h")
    assert (result.returncode, result.stdout) == (7, "-s -- -h\n")
    assert project.run("exec", "sh", "-c", "kill $$").returncode == -signal.SIGTERM


def test_exec_leaves_a_closed_pipe_to_end_its_command(folder):
    result = folder.run("exec", "sh", "-c", "yes | head -1")
    assert (result.stdout, result.stderr) == ("y\n", "")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [([], 2, "missing the command"), (["no-such-program"], 127, "cannot run"), ([os.devnull], 126, "cannot run")],
)
def test_exec_with_nothing_to_run(folder, words, status, message):
    result = folder.run("exec", *words)
    assert (result.returncode, message in result.stderr) == (status, True)
