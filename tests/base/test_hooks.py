import functools
import sys
from unittest.mock import AsyncMock

import pytest
from twisted.internet.defer import Deferred

from twscrape.base.awaiting import as_deferred, is_pending
from twscrape.base.hooks import adapt_hook, adapt_receiver, run_to_end


def decorated(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        (lambda request, response: (request, response), ("q", "r")),
        (lambda request, response, spider: (request, response, spider), ("q", "r", "s")),
        (lambda a, b, _: (a, b, _), ("q", "r", "s")),
        (lambda a, b, spider=None: (a, b, spider), ("q", "r", "s")),
        (lambda a, b, *, spider: (a, b, spider), ("q", "r", "s")),
        (lambda spider, response, request: (request, response, spider), ("q", "r", "s")),
        (lambda a, b, retries=3: (a, b, retries), ("q", "r", 3)),
        (lambda *args: args, ("q", "r", "s")),
        (decorated(lambda a, b, spider: (a, b, spider)), ("q", "r", "s")),
    ],
)
def test_a_hook_gets_what_its_signature_asks_for(hook, expected):
    assert adapt_hook(hook, ("request", "response"), "s")("q", "r") == expected


@pytest.mark.parametrize(
    ("receiver", "expected"),
    [
        (lambda: (), ()),
        (lambda spider: (spider,), ("s",)),
        (lambda spider, item: (spider, item), ("s", "i")),
        (lambda spider, response, item: (spider, response, item), ("s", "r", "i")),
        (lambda other=1, item=None: (other, item), (1, "i")),
        (lambda sender, item: (sender, item), ("c", "i")),
        (lambda **named: tuple(sorted(named)), ("item", "response", "sender", "spider")),
    ],
)
def test_a_receiver_gets_the_arguments_that_it_names(receiver, expected):
    call, pick = adapt_receiver(receiver, ("item", "response", "spider"), {"sender": "c"})
    assert call(*(pick or tuple)(("i", "r", "s"))) == expected


def test_a_coroutine_hook_is_a_plain_call_only_if_it_cannot_wait():
    later = Deferred()

    async def immediate(item):
        return item + 1

    async def waiting(item):
        return item + await later

    assert adapt_hook(immediate, ("item",), None)(1) == 2
    pending = adapt_hook(waiting, ("item",), None)(1)
    assert is_pending(pending)
    outcome = as_deferred(pending)
    later.callback(1)
    assert outcome.result == 2


def bare(method):
    def wrapper(*args, **kwargs):
        return method(*args, **kwargs)

    return wrapper


def with_session(method):
    return functools.wraps(method)(lambda self, item: method(self, item, "session"))


class Decorated:
    @bare
    def new(self, item):
        return item

    @bare
    def old(self, item, spider):
        return item, spider

    @with_session
    def injected(self, item, session):
        return item, session


@pytest.mark.parametrize(
    ("name", "result"), [("new", "item"), ("old", ("item", "spider")), ("injected", ("item", "session"))]
)
def test_decorators_do_not_hide_whether_a_hook_wants_the_spider(name, result):
    assert adapt_hook(getattr(Decorated(), name), ("item",), "spider")("item") == result


@pytest.mark.skipif(sys.version_info < (3, 11), reason="inspect.signature raises on an AsyncMock")
def test_an_async_mock_is_a_hook():
    mock = AsyncMock()
    run_to_end(adapt_hook(mock, ("item",), "spider")("item"))
    mock.assert_awaited_once_with("item", "spider")
