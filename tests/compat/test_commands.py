"""What projects' tests and plugins expect of a command's process."""

import pytest

from tests.compat.conftest import EXEC, complaints
from tests.support import oracle_python

STUBBED = """
    import sys
    from unittest.mock import patch
    from scrapy.cmdline import execute

    cls = "scrapy.crawler." + sys.argv[1]
    with patch(cls + ".crawl", return_value=None) as crawl, patch(cls + ".start") as start:
        try:
            execute(["scrapy", "runspider", "s.py", "--nolog", *sys.argv[2:]])
        except SystemExit as end:
            print(end.code, crawl.call_count, start.call_count)
"""


@pytest.mark.parametrize(
    ("arguments", "requests"),
    [
        (["AsyncCrawlerProcess"], 0),
        (["CrawlerProcess"], 0),
        (["CrawlerProcess", "-s", "FORCE_CRAWLER_PROCESS=1"], 0),
        (["AsyncCrawlerProcess", "-s", "FORCE_CRAWLER_PROCESS=1"], 1),
    ],
)
def test_stubs_on_the_process_class_keep_a_command_offline(script, folder, site, arguments, requests):
    site.pages["/"] = "page"
    spider = f"class S(scrapy.Spider):\n name = 's'\n start_urls = [{site.url()!r}]\n parse = lambda *a: None"
    folder.write("s.py", f"import scrapy\n{spider}")
    result = script(STUBBED, *arguments, python=EXEC)
    assert (result.stdout, result.stderr, len(site.paths)) == (f"0 {1 - requests} {1 - requests}\n", "", requests)


COMMAND = """
    import asyncio
    from scrapy import Spider
    from scrapy.commands import ScrapyCommand
    from twisted.internet.defer import DeferredList

    class Empty(Spider):
        name = "empty"

    class Command(ScrapyCommand):
        def run(self, args, opts):
            process = self.crawler_process
            old, new, awaited = (process.crawl(Empty) for _ in range(3))
            DeferredList([old, process.join()]).addCallback(lambda _: print("callback"))
            new.add_done_callback(lambda task: print("done", task.result(), new.exception()))

            async def wait():
                await asyncio.gather(awaited, process.join())
                print("awaited")
                await asyncio.sleep(0)
                from twisted.internet import reactor
                reactor.stop()

            self.task = asyncio.get_event_loop().create_task(wait())
            process.start(stop_after_crawl=False)
"""


def test_a_command_may_treat_a_crawl_as_a_deferred_or_as_a_task(folder):
    folder.write("scrapy.cfg", "[settings]\ndefault = mine")
    folder.write("mine.py", "COMMANDS_MODULE = 'both'")
    folder.write("both.py", COMMAND)
    result = folder.run("both")
    assert sorted(result.stdout.splitlines()) == ["awaited", "callback", "done None None"]
    assert (result.returncode, complaints(result.stderr)) == (0, [])


CLOSERS = """
    import asyncio
    from scrapy import Spider, signals
    from scrapy.crawler import AsyncCrawlerProcess
    from scrapy.utils.defer import deferred_from_coro

    class Closer(Spider):
        name, start_urls = "closer", ["data:,"]

        @classmethod
        def from_crawler(cls, crawler, **kwargs):
            spider = super().from_crawler(crawler, **kwargs)
            crawler.signals.connect(spider.ask, getattr(signals, spider.signal))
            return spider

        def parse(self, response):
            yield {"a": 1}

        def ask(self):
            self.task = self.schedule(self.crawler.engine.close_spider_async(reason="mine"))

        def closed(self, reason):
            print(reason)

    process = AsyncCrawlerProcess({"LOG_ENABLED": False, "TELNETCONSOLE_ENABLED": False})
    for signal in ("spider_idle", "item_scraped", "response_received"):
        for schedule in (deferred_from_coro, asyncio.ensure_future):
            process.crawl(Closer, signal=signal, schedule=schedule)
    process.start()
"""


@pytest.mark.parametrize("engine", ["twscrape", "scrapy"])
def test_a_plugins_reason_for_closing_beats_finished(script, engine):
    python = EXEC if engine == "twscrape" else [oracle_python("2.17.0")]
    assert script(CLOSERS, python=python).stdout.split() == ["mine"] * 6
