"""Crawling from programs that run no reactor. Each is a process of its own."""

import sys
from textwrap import dedent

import pytest

from tests.support.processes import run

pytestmark = pytest.mark.once

PRELUDE = """
import asyncio, json, os, signal, threading, twscrape

FEED = {"FEEDS": {"out.json": {"format": "json"}}}

class Numbers(twscrape.Spider):
    name, count, interrupt_at = "numbers", 3, None
    start_urls = ["data:,0"]

    async def parse(self, response):
        number = int(response.text)
        if number == self.interrupt_at:
            os.kill(os.getpid(), signal.SIGINT)
        yield {"n": number}
        if number + 1 < self.count:
            yield twscrape.Request(f"data:,{number + 1}")

THREE = [{"n": 0}, {"n": 1}, {"n": 2}]
"""


@pytest.fixture
def program(tmp_path):
    def run_it(source):
        done = run(sys.executable, "-c", PRELUDE + dedent(source), cwd=tmp_path, timeout=60)
        return done.returncode, done.stdout, done.stderr

    return run_it


@pytest.mark.parametrize("first", ["", "from twisted.internet import reactor"])
def test_run_works_again_in_threads_and_inside_a_running_loop(program, first):
    assert program(f"""
        {first}
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(3) as pool:
            print([len(result.items) for result in pool.map(lambda n: twscrape.run(Numbers, count=n), [1, 2, 3])])
        async def notebook():
            return twscrape.run(Numbers)
        print(twscrape.run(Numbers).items == asyncio.run(notebook()).items == THREE)
        try:
            twscrape.run(Numbers, {{"EXPECT_MAX_FAILED": 7}})
        except twscrape.exceptions.ConfigurationError:
            print("refused")
    """) == (0, "[1, 2, 3]\nTrue\nrefused\n", "")


def test_a_result_is_short_enough_for_a_notebook(program):
    assert program("print(twscrape.run(Numbers))") == (0, "<RunResult: finished, status 0, 3 items>\n", "")


def test_ctrl_c_stops_run_gracefully(program):
    assert program("""
        result = twscrape.run(Numbers, FEED, count=10**9, interrupt_at=5)
        print(result.reason, json.load(open("out.json")) == result.items, len(result.items) > 5)
    """)[:2] == (0, "shutdown True True\n")


def test_asyncio_twice_with_items_on_the_callers_loop(program):
    assert program("""
        async def main():
            loop, taken = asyncio.get_running_loop(), []
            async def take(item):
                await asyncio.sleep(0)
                taken.append(asyncio.get_running_loop() is loop and item)
            results = await asyncio.gather(twscrape.crawl(Numbers, on_item=take), twscrape.crawl(Numbers, count=1))
            print([each.ledger.scraped for each in results], sorted(taken, key=str) == THREE)
            print([item async for item in twscrape.iter_items(Numbers)] == THREE)
            print((await twscrape.crawl(Numbers, on_item=lambda item: 1 / 0)).ledger.store("on_item").rejected)
        asyncio.run(main())
        asyncio.run(main())
    """)[:2] == (0, "[3, 1] True\nTrue\n3\n" * 2)


def test_a_timeout_waits_for_the_stores_to_close(program):
    assert program("""
        async def main():
            has_begun = asyncio.Event()
            task = asyncio.ensure_future(twscrape.crawl(Numbers, FEED, on_item=lambda _: has_begun.set(), count=10**9))
            await has_begun.wait()
            try:
                await asyncio.wait_for(task, 0.01)
            except asyncio.TimeoutError:
                print(json.load(open("out.json"))[0], [t.name for t in threading.enumerate()].count("twscrape reactor"))
        asyncio.run(main())
    """) == (0, "{'n': 0} 1\n", "")


def test_leaving_the_loop_and_the_program_still_closes_the_crawl(program, tmp_path):
    assert program("""
        Numbers.closed = lambda self, reason: print(reason)
        async def main():
            async for item in twscrape.iter_items(Numbers, FEED, count=10**9):
                break
        asyncio.run(main())
    """) == (0, "cancelled\n", "")
    assert (tmp_path / "out.json").read_text().endswith("]")


def test_a_crawl_whose_reactor_never_runs_says_so(program):
    message = "The crawl of numbers never ran, because no reactor did. In a plain script, use twscrape.run()\n"
    assert program("twscrape.crawl(Numbers)")[2].startswith(message)


def test_run_refuses_to_block_a_reactor(program):
    _, printed, _ = program("""
        from twisted.internet.task import react
        async def main(reactor):
            await twscrape.crawl(Numbers)
            try:
                twscrape.run(Numbers)
            except RuntimeError as error:
                print(error)
        react(main)
    """)
    assert printed.startswith("twscrape.run() would block the reactor")
