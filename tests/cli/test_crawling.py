import json
import pstats

import pytest

SPIDER = """
    import scrapy
    from scrapy.exceptions import DropItem
    from twisted.internet import reactor


    class Picky:
        def open_spider(self, spider):
            if spider.fault == "open":
                raise OSError("no socket")

        def process_item(self, item, spider):
            if item["n"] == 2:
                raise DropItem("unlucky")
            return item

        def close_spider(self, spider):
            if spider.fault == "close":
                raise OSError("no disk")


    class Helper(scrapy.Spider):
        name = "helper"


    class Numbers(scrapy.Spider):
        name = "numbers"
        start_urls = ["data:,"]
        custom_settings = {"ITEM_PIPELINES": {"numbers_file.Picky": 1}}
        count, fault = 3, None

        def parse(self, response):
            for n in range(int(self.count)):
                yield {"n": n, "mood": self.settings["MOOD"], "reactor": type(reactor).__name__}
            if self.fault == "callback":
                raise KeyError("price")
"""


@pytest.fixture
def runspider(folder):
    folder.write("spiders/numbers_file.py", SPIDER)
    return lambda *args: folder.run("runspider", "spiders/numbers_file.py", "-L", "critical", *args)


def test_runspider_takes_arguments_settings_and_feeds(folder, runspider):
    folder.write("kept.jl", '{"n": "earlier"}\n')
    done = runspider("-a", "count=2", "-s", "MOOD=a=b", "-o", "kept.jl", "-o", "-:json")
    items = json.loads(done.stdout)
    assert [(item["n"], item["mood"]) for item in items] == [(0, "a=b"), (1, "a=b")]
    assert [json.loads(line)["n"] for line in folder.read("kept.jl").splitlines()] == ["earlier", 0, 1]
    assert "Asyncio" in items[0]["reactor"], "the spider module's import installs TWISTED_REACTOR"


def test_overwriting_a_feed_whose_format_is_named(folder, runspider):
    folder.write("out.txt", "old\n")
    assert runspider("-O", "out.txt", "-t", "csv").returncode == 0
    assert folder.read("out.txt").splitlines()[0] == "n,mood,reactor"


def test_summary_is_shown_at_any_level_and_saved_as_json(folder, runspider):
    done = runspider("-a", "fault=callback", "-o", "out.jl", "--stats-json", "reports/stats.json")
    first, *rest = done.stderr.splitlines()
    assert first.startswith("numbers finished after ")
    assert first.endswith(" and 1 page")
    assert "Items: 3 received = 2 scraped + 1 dropped + 0 errored + 0 in flight" in rest
    assert "  1 dropped in Picky: unlucky" in rest
    assert "Exceptions in callbacks: KeyError (1)" in rest
    assert any("out.jl: 2 offered = 2 stored" in line for line in rest)
    report = json.loads(folder.read("reports/stats.json"))
    assert (report["version"], report["spider"], report["exit_status"], report["reason"]) == (
        1,
        "numbers",
        1,  # Its only page has failed.
        "finished",
    )
    assert report["ledger"]["drops"] == {"Picky": {"unlucky": 1}}
    assert report["stats"]["item_scraped_count"] == 2
    assert report["stats"]["start_time"].endswith("+00:00")


def test_the_summary_of_a_job_says_what_it_covers(runspider):
    assert "every run" not in runspider().stderr
    assert runspider("-s", "JOBDIR=job").stderr.endswith(
        "every run of the job in job. To crawl afresh, use another JOBDIR\n"
    )
    assert runspider("-s", "JOBDIR=other", "-a", "fault=close").stderr.endswith("every run of the job in other\n")


def test_strict_says_why_it_fails(runspider):
    assert "Failed" not in runspider("--strict").stderr
    assert runspider("--strict", "-a", "count=0").stderr.endswith("Failed: --strict, and there were no items\n")
    assert runspider("--strict", "-a", "fault=callback").stderr.endswith("Failed: every page failed\n")


def test_asyncio_does_not_announce_itself(runspider):
    log = runspider("-L", "DEBUG").stderr
    assert "DEBUG: Crawled" in log
    assert "Using selector" not in log


def test_nolog_is_silent_and_the_process_files_are_written(folder, runspider):
    done = runspider("--nolog", "--pidfile", "pid", "--profile", "profile")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert folder.read("pid").strip().isdigit()
    assert any(function == "parse" for _, _, function in pstats.Stats(str(folder.path / "profile")).stats)


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["--strict"], 0),
        (["--strict", "-a", "fault=callback"], 1),
        (["--strict", "-a", "count=0"], 1),
        (["-a", "count=0"], 0),
        (["-a", "fault=close"], 1),
        (["-a", "fault=open"], 1),
    ],
)
def test_exit_status(folder, runspider, args, status):
    assert runspider(*args, "--stats-json", "stats.json").returncode == status
    assert json.loads(folder.read("stats.json"))["exit_status"] == status


def test_a_killed_crawl_does_not_leave_an_earlier_success(folder):
    folder.write("stats.json", '{"exit_status": 0}')
    folder.write(
        "doomed.py",
        """
        import os, twscrape

        class Doomed(twscrape.Spider):
            name, start_urls = "doomed", ["data:,"]

            def parse(self, response):
                os._exit(9)
        """,
    )
    assert folder.run("runspider", "doomed.py", "--stats-json", "stats.json").returncode == 9
    assert json.loads(folder.read("stats.json"))["exit_status"] is None


@pytest.mark.parametrize("words", [["runspider", "broken.py"], ["crawl", "nobody"]])
def test_a_spider_that_does_not_load_does_not_leave_an_earlier_success(folder, words):
    folder.write("stats.json", '{"exit_status": 0}')
    folder.write("broken.py", "import no_such_module")
    assert folder.run(*words, "--stats-json=stats.json").returncode != 0
    assert json.loads(folder.read("stats.json"))["exit_status"] is None


def test_a_file_named_like_a_library_imports_its_neighbours_and_replaces_nothing(folder):
    folder.write("spiders/helpers.py", "WORD = 'next door'")
    folder.write(
        "spiders/wave.py",
        """
        import helpers, twscrape

        class Wave(twscrape.Spider):
            name, start_urls = "wave", ["data:,"]

            def parse(self, response):
                import wave

                print(helpers.WORD, wave.Error.__name__)
        """,
    )
    assert folder.run("runspider", "spiders/wave.py").stdout == "next door Error\n"


def test_summary_says_why_pages_gave_nothing(folder, site):
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /private"
    folder.write(
        "lost.py",
        f"""
        import scrapy

        class Lost(scrapy.Spider):
            name = "lost"
            custom_settings = {{"ROBOTSTXT_OBEY": True, "LOG_LEVEL": "CRITICAL"}}
            start_urls = [{site.url("/gone")!r}, {site.url("/private")!r}, "nope://x/"]
        """,
    )
    lines = folder.run("runspider", "lost.py", "-L", "CRITICAL").stderr.splitlines()
    assert lines[1:] == [
        "Pages: 3 scheduled = 0 answered + 1 gone + 1 failed + 1 skipped + 0 waiting",
        "  1 failed at x: UnsupportedURLSchemeError",
        "Items: 0 received = 0 scraped + 0 dropped + 0 errored + 0 in flight",
        "Download errors: UnsupportedURLSchemeError (1)",
        "Responses ignored for their status: 404 (1)",
        "Requests not sent: 1 forbidden by robots.txt",
        "The failed pages are in failed-pages.jsonl. To run them again, add: --retry failed-pages.jsonl",
    ]


def test_pdb_opens_where_a_callback_raised(folder):
    folder.write("spiders/numbers_file.py", SPIDER)
    done = folder.run("runspider", "spiders/numbers_file.py", "-a", "fault=callback", "--pdb", input="p n * 111\nc\n")
    assert "(Pdb) 222" in done.stdout
    assert done.stderr.endswith("Failed: every page failed\n")
