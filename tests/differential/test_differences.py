"""Each test shows what Scrapy 2.17 does, and then what twscrape does instead."""

import pytest

from .trace import numbered


@pytest.fixture
def both(theirs, ours):
    return lambda scenario: (theirs(scenario), ours(scenario))


def test_no_sleep_before_a_callback(both):
    scrapy, twscrape = both("SleepBeforeCallback")
    assert scrapy.notes == ["timer", "callback"]
    assert twscrape.notes == ["callback", "timer"]


def test_the_reactor_still_gets_its_turn_during_a_long_callback(both):
    for trace in both("ReactorGetsItsTurn"):
        assert trace.notes == ["reactor turned", "callback ends"]


def test_one_request_can_be_active_twice(both):
    scrapy, twscrape = both("OneRequestActiveTwice")
    assert scrapy.notes == ["Failure(KeyError: <GET http://site/>)", "left over: 1024"]
    assert (twscrape.notes, twscrape.items, twscrape.reason) == (["left over: 0"], numbered(1, 1), "finished")


def test_close_waits_for_items_from_start(both):
    scrapy, twscrape = both("StartItemAtClose")
    assert scrapy.notes == ["closed", "stored {'n': 1}"]
    assert twscrape.notes == ["stored {'n': 1}", "closed"]


def test_none_from_an_errback_affects_no_other_output(both):
    scrapy, twscrape = both("ErrbackYieldsNone")
    assert (scrapy.ending, scrapy.items, scrapy.stats["scheduler/dequeued"]) == ("hung", [], 1)
    assert (twscrape.ending, twscrape.items) == ("ended", numbered(1, 2, 3))


def test_a_formatter_that_raises_for_an_item_affects_no_other_output(both):
    scrapy, twscrape = both("FormatterRaisesForAnItem")
    assert (scrapy.ending, scrapy.items, scrapy.stats["scheduler/dequeued"]) == ("hung", [], 1)
    assert (twscrape.ending, twscrape.items[-4:]) == ("ended", numbered(2, 3, 4, 5))
    assert [cause for _, cause in twscrape.errors] == ["RuntimeError"]


def test_open_hooks_start_in_order(both):
    scrapy, twscrape = both("MixedOpenHooks")
    assert scrapy.notes == ["plain", "async"]
    assert twscrape.notes == ["async", "plain"]


def test_an_exception_is_offered_once(both):
    scrapy, twscrape = both("RepeatedOffers")
    assert scrapy.notes == ["offered"] * 4
    assert twscrape.notes == ["offered"]
    assert scrapy.errors == twscrape.errors == [("Spider error processing", "KeyError")]


def test_recovered_output_outlives_a_later_error(both):
    scrapy, twscrape = both("OuterLayerRaisesAfterRecovery")
    assert scrapy.items == numbered(1)
    assert twscrape.items == [*numbered(1), "{'rescued': 1}"]
    assert scrapy.errors == twscrape.errors == [("Spider error processing", "ValueError")]


def test_classes_with_one_name_all_run(both):
    scrapy, twscrape = both("FactoryMadeClasses")
    assert scrapy.items == ["{'n': 1, 'b': True}"]
    assert twscrape.items == ["{'n': 1, 'a': True, 'b': True}"]


def test_a_raising_close_hook_lets_the_others_finish(both):
    scrapy, twscrape = both("CloseHookRaises")
    assert (scrapy.notes, scrapy.ending) == ([], "ended")
    assert (twscrape.notes, twscrape.exit_status) == (["plain one finished", "slow one finished"], 1)
    assert [cause for _, cause in twscrape.errors] == ["ValueError"]


def test_zero_concurrent_items_is_refused(both):
    scrapy, twscrape = both("NoConcurrentItems")
    assert (scrapy.reason, scrapy.items, scrapy.errors) == ("finished", [], [])
    assert "CONCURRENT_ITEMS" in twscrape.ending
    assert twscrape.sent("spider_opened") == []


def test_allowed_codes_may_be_text(both):
    scrapy, twscrape = both("AllowedCodesAsText")
    assert (scrapy.items, scrapy.stats["httperror/response_ignored_count"]) == ([], 1)
    assert twscrape.items == numbered(1)


@pytest.mark.parametrize(
    ("scenario", "length", "limit"), [("LongStart", 10_500, 10_000), ("LongStartWithOwnLimit", 50, 10)]
)
def test_start_pauses_while_many_requests_wait(both, scenario, length, limit):
    scrapy, twscrape = both(scenario)
    assert scrapy.notes == [str(length)]
    assert twscrape.notes == [str(limit + 1)]  # One is in the downloader.


@pytest.mark.parametrize(
    ("scenario", "total", "limit"), [("ManyItemsOnSmallPages", 2600, 2000), ("ManyItemsWithOwnLimit", 400, 100)]
)
def test_downloads_pause_while_many_items_are_in_flight(both, scenario, total, limit):
    scrapy, twscrape = both(scenario)
    assert scrapy.notes == [f"in progress: {total}"]
    assert twscrape.notes == [f"in progress: {limit + 100}"]  # The page that went past the limit.
    assert scrapy.stats["item_scraped_count"] == twscrape.stats["item_scraped_count"] == total
