import json
import logging
from datetime import datetime, timedelta

import pytest

from twscrape.exceptions import DropItem
from twscrape.extensions.corestats import CoreStats
from twscrape.extensions.logcount import LogCount
from twscrape.extensions.logstats import LogStats
from twscrape.extensions.periodic_log import PeriodicLog
from twscrape.extensions.spiderstate import SpiderState


@pytest.fixture(autouse=True)
def _log_everything(caplog):
    caplog.set_level(logging.DEBUG)


def test_core_stats_count_and_time_the_crawl(watch):
    watched = watch(CoreStats)
    watched.send("response_received", "item_scraped", "item_scraped", "item_dropped", exception=DropItem())
    watched.send("spider_closed", reason="enough")
    stats = dict(watched.stats.get_stats())
    assert stats.pop("start_time").tzinfo and stats.pop("finish_time").tzinfo
    assert isinstance(stats.pop("elapsed_time_seconds"), float)
    assert stats == {
        "response_received_count": 1,
        "item_scraped_count": 2,
        "item_dropped_count": 1,
        "item_dropped_reasons_count/DropItem": 1,
        "finish_reason": "enough",
    }


@pytest.mark.parametrize("level", ["info", "20", logging.INFO])
def test_log_count_counts_this_crawls_records_from_its_level_up(watch, level):
    other, watched = watch(CoreStats), watch(LogCount, LOG_LEVEL=level)
    watched.crawler.spider.logger.debug("too low")
    watched.crawler.spider.logger.error("counted")
    logging.getLogger("library").warning("counted")
    other.crawler.spider.logger.error("another crawl's")
    watched.send("spider_closed")
    logging.getLogger("library").warning("too late")
    assert watched.stats.get_stats() == {"log_count/ERROR": 1, "log_count/WARNING": 1}


def test_log_stats_gives_totals_and_the_last_intervals_rates(watch, caplog):
    watched = watch(LogStats, LOGSTATS_INTERVAL=30)
    for _ in range(2):
        watched.stats.inc_value("response_received_count", 5)
        watched.stats.inc_value("item_scraped_count", 2)
        watched.clock.advance(30)
    assert [message for message in caplog.messages if message.startswith("Crawled")] == [
        "Crawled 0 pages (at 0 pages/min), scraped 0 items (at 0 items/min)",
        "Crawled 5 pages (at 10 pages/min), scraped 2 items (at 4 items/min)",
        "Crawled 10 pages (at 10 pages/min), scraped 4 items (at 4 items/min)",
    ]


@pytest.mark.parametrize(("seconds", "rate"), [(0.5, None), (30, 20), (86_400 * 2, 10 / 2880)])
def test_log_stats_leaves_the_overall_rate(watch, seconds, rate):
    watched, began = watch(LogStats), datetime(2020, 1, 1)
    watched.stats.set_stats(
        {"start_time": began, "finish_time": began + timedelta(0, seconds), "item_scraped_count": 10}
    )
    watched.send("spider_closed")
    assert watched.stats.get_stats()["items_per_minute"] == rate


def test_periodic_log_reports_chosen_stats_and_changes(watch, caplog):
    chosen = '{"include": ["item"], "exclude": ["dropped"]}'
    watched = watch(PeriodicLog, PERIODIC_LOG_STATS=chosen, PERIODIC_LOG_DELTA=True, PERIODIC_LOG_TIMING_ENABLED=True)
    for count in (3, 5):
        watched.stats.set_stats({"items": count, "items_dropped": 1, "item_time": datetime(2020, 1, 2)})
        watched.clock.advance(60)
    report = json.loads(caplog.messages[-1])
    assert report["stats"] == {"items": 5, "item_time": "2020-01-02 00:00:00"}
    assert (report["delta"], report["time"]["log_interval"]) == ({"items": 2, "items_dropped": 0}, 60)


def test_only_a_job_gives_the_spider_a_state_and_a_restored_one_stays(watch):
    assert not hasattr(watch(SpiderState).crawler.spider, "state")
    watched = watch(CoreStats)
    extension, spider = SpiderState("job"), watched.crawler.spider
    extension.spider_opened(spider)
    spider.state["page"] = 3
    extension.spider_opened(spider)
    assert spider.state == {"page": 3}
