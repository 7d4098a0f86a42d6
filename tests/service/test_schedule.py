"""Several spiders in one service, on a fake clock where no thread is needed."""

import json
import logging

import pytest
from pytest_twisted import ensureDeferred
from twisted.internet.defer import Deferred, DeferredQueue
from twisted.internet.task import Clock, deferLater

import twscrape
from tests.service.test_rounds import run_for
from tests.support import PlainSpider
from tests.support.redis import redis_server  # noqa: F401
from twscrape.exceptions import ConfigurationError
from twscrape.job.journal.folder import owner_of
from twscrape.service import CrawlService


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Scene:
    """Spiders that take ``seconds`` of a fake clock, or for ever, and note when they start."""

    def __init__(self):
        self.clock, self.starts = Clock(), {}

    def spider(self, name, seconds=0):
        def parse(spider, response):
            self.starts.setdefault(name, []).append(self.clock.seconds())
            item = {"colour": getattr(spider, "colour", None), "agent": spider.settings["USER_AGENT"]}
            return Deferred() if seconds is None else deferLater(self.clock, seconds, lambda: item)

        return type(name, (PlainSpider,), {"name": name, "start_urls": ["data:,"], "parse": parse})

    def run(self, seconds, *spiders, settings=(), schedule=(), **options):
        settings = {"SERVICE_SCHEDULE": dict(schedule), "SHUTDOWN_TIMEOUT": 5, **dict(settings)}
        service = CrawlService(*spiders, settings=settings, reactor=self.clock, **options)
        service.startService()
        run_for(self.clock, seconds)
        results = service.results
        service.stopService()
        run_for(self.clock, 6)
        return results


@pytest.fixture
def scene():
    return Scene()


def errors(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.ERROR]


def test_each_spider_keeps_its_own_time(scene):
    schedule = {
        "often": {"spider": scene.spider("often"), "every": "50s"},
        "slow": {"spider": scene.spider("slow", 100), "every": 10},
        "cron": {"spider": scene.spider("cron"), "cron": "*/2 * * * *"},
        "late": {"spider": scene.spider("late", 130), "cron": "* * * * *"},
        "india": {"spider": scene.spider("india"), "cron": "33 5 * * *", "timezone": "Asia/Kolkata"},
    }
    scene.run(245, schedule=schedule)
    assert scene.starts == {
        "often": [0, 50, 100, 150, 200],
        "slow": [0, 100, 200],
        "cron": [120, 240],
        "late": [60, 190],
        "india": [180],
    }


def test_an_entry_lays_its_arguments_and_settings_over_the_common_ones(scene, tmp_path):
    spider = scene.spider("paint")
    spider.custom_settings = {"USER_AGENT": "custom"}
    schedule = {
        "red": {"spider": spider, "arguments": {"colour": "red"}, "settings": {"USER_AGENT": "own"}},
        "plain": {"spider": spider},
    }
    settings = {"FEEDS": {"%(colour)s.jl": {"format": "jl"}}}
    scene.run(5, schedule=schedule, settings=settings, arguments={"colour": "grey"}, every=60)
    assert {path.name: json.loads(path.read_text()) for path in tmp_path.iterdir()} == {
        "red.jl": {"colour": "red", "agent": "own"},
        "grey.jl": {"colour": "grey", "agent": "custom"},
    }


def test_under_a_cap_they_take_turns(scene):
    scene.run(55, *(scene.spider(name, 10) for name in "abc"), every=1, settings={"SERVICE_MAX_CRAWLS": 2})
    assert sorted(time for times in scene.starts.values() for time in times) == sorted([*range(0, 60, 10)] * 2)
    assert min(map(len, scene.starts.values())) >= 3


def test_a_hang_holds_up_nobody(scene):
    assert scene.run(35, scene.spider("hung", None), scene.spider("well"), every=10) == []
    assert scene.starts == {"hung": [0], "well": [0, 10, 20, 30]}


def test_a_stalled_crawl_gives_up_its_place(scene, caplog):
    settings = {"SERVICE_MAX_CRAWLS": 1, "SERVICE_STALL_SECONDS": 20}
    scene.run(35, scene.spider("hung", None), scene.spider("well"), every=10, settings=settings)
    assert scene.starts == {"hung": [0], "well": [21, 31]}
    assert caplog.text.count("Stalled: no page or item for 20s") == 1


@pytest.mark.parametrize("hook", ["open_spider", "process_item", "close_spider"])
def test_a_timeout_ends_a_hang_and_the_next_run_comes(scene, caplog, hook):
    calls = []
    stuck = type("Stuck", (), {hook: lambda self, item=None: calls.append(scene.clock.seconds()) or Deferred()})
    (result,) = scene.run(70, scene.spider("hung"), every=60, timeout="20s", settings={"ITEM_PIPELINES": {stuck: 1}})
    assert calls == [0, 60]
    assert result.ledger.failures[0] == "Still running after its timeout of 20s" and result.exit_status() == 1
    assert any(message.startswith("hung ended") for message in errors(caplog))


@pytest.mark.parametrize("error", [ValueError("no key"), SystemExit("no key")])
def test_a_spider_that_cannot_start_is_tried_again_and_stops_nobody(scene, caplog, error):
    class Broken(PlainSpider):
        def __init__(self):
            raise error

    broken, well = scene.run(25, Broken, scene.spider("well"), every=10)
    assert scene.starts == {"well": [0, 10, 20]}
    assert (broken.ledger.failures, well.exit_status()) == (["Could not start: no key"], 0)
    assert errors(caplog).count("The crawl could not start: no key") == 3


def test_on_round_gets_every_result_because_the_spiders_keep_in_step(scene):
    rounds = []
    scene.run(45, scene.spider("quick"), scene.spider("slow", 15), every=10, on_round=rounds.append)
    assert scene.starts == {"quick": [0, 15, 30, 45], "slow": [0, 15, 30, 45]}
    assert [[result.ledger.scraped for result in results] for results in rounds] == [[1, 1]] * 3


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({}, None),
        ({"strict": True}, "Failed: --strict, and there were no items"),
        ({"settings": {"EXPECT_ITEMS": 1}}, "Missed: items: 0 scraped, expected at least 1; pages: none"),
    ],
)
def test_a_run_that_fails_its_checks_is_logged_as_an_error(scene, caplog, options, ending):
    scene.run(1, PlainSpider, every=10, **options)
    endings = [message.splitlines()[-1].strip() for message in errors(caplog) if message.startswith("plain ended")]
    assert endings == ([ending] if ending else [])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("6h", "In the schedule of 'x': it must be a dict"),
        ({"spider": PlainSpider, "evry": "6h"}, "no key 'evry', only spider, every"),
        ({"every": "6h"}, "Spider not found: x"),
        ({"spider": PlainSpider, "every": "6h", "cron": "@daily"}, "not both"),
        ({"spider": PlainSpider, "every": "6h", "arguments": "a=1"}, "arguments must be a dict"),
        ({"spider": PlainSpider, "every": "6h", "strict": "no"}, "strict must be a bool"),
        ({"spider": PlainSpider, "every": "6h", "timeout": "long"}, "The timeout must be"),
        ({"spider": PlainSpider}, "would never run"),
    ],
)
def test_a_mistake_in_the_schedule_is_refused_at_the_start(entry, message):
    with pytest.raises(ConfigurationError, match=message):
        CrawlService(settings={"SERVICE_SCHEDULE": {"x": entry}})


class Chain(PlainSpider):
    """Three pages, one after the other."""

    name = "a"
    start_urls = ["data:,1"]
    stop_at = 0

    def parse(self, response):
        yield {"spider": self.name, "n": (number := int(response.text))}
        if number == self.stop_at:
            self.crawler.engine.close_spider(reason="shutdown")
        if number < 3:
            yield twscrape.Request(f"data:,{number + 1}")


class Other(Chain):
    name = "b"


async def rounds_of(*spiders, count=1, **settings):
    rounds = DeferredQueue()
    service = CrawlService(*spiders, settings=settings, every=0.01, on_round=rounds.put)
    service.startService()
    results = [await rounds.get() for _ in range(count)]
    await service.stopService()
    return [[result.stats.get("response_received_count") for result in each] for each in results], results[-1]


@pytest.mark.parametrize("jobdir", ["jobs", "jobs/%(name)s"])
@ensureDeferred
async def test_each_spider_has_a_job_of_its_own(tmp_path, jobdir):
    pages, _ = await rounds_of(Chain, Other, count=2, JOBDIR=jobdir)
    assert pages == [[3, 3], [3, 3]]
    assert {path.name: owner_of(path) for path in (tmp_path / "jobs").iterdir()} == {"a": "a", "b": "b"}


@pytest.mark.parametrize(
    ("was_in", "jobdir", "spiders", "pages"),
    [
        ("job", "job", [Other, Chain], [3, 2]),
        ("job/a", "job", [Chain], [2]),
        ("job/%(name)s", "job/%(name)s", [Other, Chain], [3, 2]),
    ],
    ids=["a spider joins", "a spider leaves", "0.1 took the placeholder literally"],
)
@ensureDeferred
async def test_an_unfinished_job_is_resumed_where_it_is(tmp_path, was_in, jobdir, spiders, pages):
    await twscrape.crawl(Chain, {"JOBDIR": "begun"}, stop_at=1)
    (tmp_path / was_in).parent.mkdir(exist_ok=True)
    (tmp_path / "begun").rename(tmp_path / was_in)
    assert (await rounds_of(*spiders, JOBDIR=jobdir))[0] == [pages]


@ensureDeferred
async def test_any_crawl_puts_its_name_into_its_paths(tmp_path):
    class Failing(PlainSpider):
        name = "../up"
        start_urls = ["data:,"]

        def parse(self, response):
            raise ValueError

    await twscrape.crawl(Failing, {"JOBDIR": "job-%(name)s", "FAILED_PAGES": "%(name)s.jl"})
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["%2E.%2Fup.jl", "job-%2E.%2Fup"]


@pytest.mark.parametrize(("jobdir", "overwrite"), [("job", False), (None, True)])
@ensureDeferred
async def test_a_feed_that_would_lose_the_other_spiders_items_is_refused(tmp_path, jobdir, overwrite):
    feeds = {"all.jl": {"format": "jl", "overwrite": overwrite}}
    _, (first, second) = await rounds_of(Chain, Other, JOBDIR=jobdir, FEEDS=feeds)
    assert first.exit_status() == 0 and "a also writes the feed" in second.ledger.failures[0]
    assert {json.loads(line)["spider"] for line in (tmp_path / "all.jl").read_text().splitlines()} == {"a"}


@pytest.mark.once
@ensureDeferred
async def test_shared_crawls_are_renewed_and_one_spider_can_have_two(redis_server):  # noqa: F811
    class Shared(Chain):
        name = "renewed-by-a-service"

    pages, _ = await rounds_of(Shared, Shared, count=2, FRONTIER_URL=redis_server.url)
    assert pages == [[3, 3], [3, 3]]
