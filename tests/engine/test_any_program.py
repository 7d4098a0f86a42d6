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


def test_a_crawl_can_be_a_task_that_is_cancelled_at_once(program):
    assert program("""
        async def main():
            print((await asyncio.create_task(twscrape.crawl(Numbers))).ledger.scraped)
            endless = twscrape.crawl(Numbers, count=10**9)
            asyncio.create_task(endless).cancel()
            print((await endless).reason)
        asyncio.run(main())
    """) == (0, "3\ncancelled\n", "")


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


def test_an_iterator_that_outlives_its_loop_closes_quietly(program):
    assert program("""
        Numbers.closed = lambda self, reason: print(reason, self.crawler.ledger.store("on_item").rejected)
        items = twscrape.iter_items(Numbers, count=10**9)
        async def main():
            await anext(items)
        asyncio.run(main())
    """) == (0, "cancelled 0\n", "")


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


def test_each_crawl_keeps_the_settings_that_it_was_given(program):
    assert program("""
        async def main():
            settings, crawls = {}, []
            for count in range(1, 6):
                settings["FEEDS"] = {f"{count}.json": {"format": "json"}}
                crawls.append(twscrape.crawl(Numbers, settings, count=count))
            await asyncio.gather(*crawls)
        asyncio.run(main())
        print([len(json.load(open(f"{count}.json"))) for count in range(1, 6)])
    """) == (0, "[1, 2, 3, 4, 5]\n", "")


def test_a_reader_that_is_cancelled_or_leaves_a_job_loses_no_item(program):
    assert program("""
        class Pairs(twscrape.Spider):
            name = "pairs"
            start_urls = [f"data:,{number}" for number in range(20)]
            def parse(self, response):
                return [{"n": 2 * int(response.text) + odd} for odd in (0, 1)]

        async def impatiently(items):
            while True:
                step = asyncio.ensure_future(anext(items))
                await asyncio.sleep(0)
                await asyncio.sleep(0)
                step.cancel()
                try:
                    yield await step
                except asyncio.CancelledError:
                    pass
                except StopAsyncIteration:
                    return

        async def main():
            print(sorted([item["n"] async for item in impatiently(twscrape.iter_items(Pairs))]) == list(range(40)))
            items = twscrape.iter_items(Pairs, {"JOBDIR": "job", **FEED})
            read = [await anext(items) for _ in range(5)]
            await items.aclose()
            read += [item async for item in twscrape.iter_items(Pairs, {"JOBDIR": "job", **FEED})]
            print(len({item["n"] for item in read}), len(json.load(open("out.json"))))
        asyncio.run(main())
    """)[:2] == (0, "True\n40 40\n")


@pytest.mark.parametrize("run_loop", ["asyncio.run", "asyncio.new_event_loop().run_until_complete"])
def test_a_crawl_left_open_at_exit_can_still_use_threads(program, run_loop):
    assert program(f"""
        class Slow:
            async def close_spider(self):
                await asyncio.sleep(0.2)
                await asyncio.to_thread(print, "flushed")
        async def main():
            async for item in twscrape.iter_items(Numbers, {{"ITEM_PIPELINES": {{Slow: 1}}}}, count=10**9):
                break
        {run_loop}(main())
    """) == (0, "flushed\n", "")


def test_the_main_threads_end_leaves_another_threads_crawl_alone(program):
    assert program("""
        has_begun = threading.Event()
        def wait_for_main(item):
            has_begun.set()
            threading.main_thread().join()
        threading.Thread(target=lambda: print(twscrape.run(Numbers, on_item=wait_for_main).reason)).start()
        has_begun.wait()
    """) == (0, "finished\n", "")


def test_a_spider_that_ends_the_loop_or_the_reactor_closes_the_crawl(program):
    assert program("""
        import sys
        async def leave():
            sys.exit()
        def stop_reactor(item):
            if item["n"] == 2:
                sys.modules["twisted.internet.reactor"].stop()
        for end in (lambda item: item["n"] == 2 and asyncio.ensure_future(leave()) and None, stop_reactor):
            print(twscrape.run(Numbers, FEED, on_item=end, count=10**9).reason, json.load(open("out.json"))[2])
            os.remove("out.json")
    """)[:2] == (0, "shutdown {'n': 2}\n" * 2)


def test_a_reactor_that_the_program_installed_on_its_own_loop(program):
    assert program("""
        from twisted.internet import asyncioreactor, threads
        class Threaded:
            def process_item(self, item):
                return threads.deferToThread(lambda: item)
        async def notebook():
            asyncioreactor.install(asyncio.get_running_loop())
            try:
                twscrape.run(Numbers)
            except RuntimeError as error:
                print("await" in str(error))
            print((await twscrape.crawl(Numbers, {"ITEM_PIPELINES": {Threaded: 1}})).ledger.scraped)
            print([item async for item in twscrape.iter_items(Numbers)] == THREE)
            print(await asyncio.to_thread(twscrape.run, Numbers))
        asyncio.run(notebook())
        try:
            twscrape.run(Numbers)
        except RuntimeError as error:
            print("has ended" in str(error))
    """) == (0, "True\n3\nTrue\n<RunResult: finished, status 0, 3 items>\nTrue\n", "")


@pytest.mark.parametrize(("before", "after"), [(700, 2000), (50, 50), (0, 0)])
def test_a_process_collects_garbage_less_often_unless_the_program_has_chosen(program, before, after):
    assert program(f"""
        import gc
        gc.set_threshold({before})
        process = twscrape.CrawlerProcess({{"LOG_ENABLED": False}})
        process.crawl(Numbers)
        process.start()
        print(gc.get_threshold()[0])
    """)[:2] == (0, f"{after}\n")
