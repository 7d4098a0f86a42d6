import logging
import threading

import pytest
from pytest_twisted import inlineCallbacks

import twscrape
from tests.support import crawl
from twscrape.extensions.progress.watchdog import RunningHook, Watchdog


class Alarm(logging.Handler):
    def __init__(self):
        super().__init__()
        self.rang, self.messages = threading.Event(), []

    def emit(self, record):
        self.messages.append(record.getMessage())
        self.rang.set()


@pytest.fixture
def alarm():
    logger, handler = logging.getLogger("twscrape.extensions.progress"), Alarm()
    logger.addHandler(handler)
    yield handler
    logger.removeHandler(handler)


@inlineCallbacks
def test_a_blocking_hook_is_named_once_while_it_still_blocks(alarm):
    def helper(seconds):
        alarm.rang.wait(seconds)
        alarm.rang.clear()

    class Blocker:
        def process_item(self, item):
            helper(item["seconds"])
            return item

    class Items(twscrape.Spider):
        name, start_urls = "items", ["data:,"]

        def parse(self, response):
            yield from ({"seconds": 30}, {"seconds": 0.7})

    yield crawl(Items, {"ITEM_PIPELINES": {Blocker: 1}, "BLOCKED_REACTOR_WARNING_SECONDS": 0.2})
    (message,) = alarm.messages
    line = Blocker.process_item.__code__.co_firstlineno + 1
    assert f"process_item has blocked the reactor for over 0.2 s, at {__file__}:{line}." in message


def test_a_hook_that_is_busy_but_lets_the_reactor_turn_is_only_the_busiest(alarm):
    watchdog = Watchdog(patience=1)
    for _ in range(20):
        watchdog.beat()
        watchdog._note(RunningHook("Busy.process_item", "busy.py:1"))
    assert (watchdog.busiest_hook(), alarm.messages) == ("Busy.process_item", [])
    for _ in range(20):
        watchdog._note(None)
    assert watchdog.busiest_hook() is None
