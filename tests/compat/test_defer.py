import pytest
from pytest_twisted import inlineCallbacks
from twisted.internet import reactor
from twisted.internet.defer import succeed
from twisted.internet.task import deferLater

from twscrape.base.coroutines import as_async_iterator
from twscrape.compat.utils import defer


@pytest.mark.parametrize(("parallel", "wrap"), [(defer.parallel, list), (defer.parallel_async, as_async_iterator)])
@inlineCallbacks
def test_parallel_keeps_to_its_count(parallel, wrap):
    running, peaks = set(), []

    def work(value):
        running.add(value)
        peaks.append(len(running))
        return deferLater(reactor, 0.02, running.remove, value)

    yield parallel(wrap(range(7)), 3, work)
    assert (len(peaks), max(peaks), running) == (7, 3, set())


@inlineCallbacks
def test_mustbe_deferred_calls_now_and_answers_later():
    calls = []
    outcome = defer.mustbe_deferred(lambda: calls.append(1) or 5)
    answered = []
    outcome.addCallback(answered.append)
    assert (calls, answered) == ([1], [])
    yield outcome
    assert answered == [5]


@inlineCallbacks
def test_chains_and_coroutines():
    async def double(value):
        return 2 * await defer.ensure_awaitable(succeed(value))

    assert (yield defer.process_chain([pow, pow], 2, 3)) == 512
    assert (yield defer.process_parallel([double, str], 4)) == [8, "4"]
    assert (yield defer.deferred_f_from_coro_f(double)(1)) == 2
    assert defer.deferred_from_coro(3) == 3
    with pytest.raises(ValueError):
        yield defer.process_parallel([str, int], "x")


@inlineCallbacks
def test_errors_of_an_iterable_go_to_the_errback():
    async def collect():
        return [value async for value in defer.aiter_errback(as_async_iterator(map(int, "1x2")), failures.append)]

    failures = []
    assert list(defer.iter_errback(map(int, "1x2"), failures.append)) == [1, 2]
    assert (yield defer.deferred_from_coro(collect())) == [1]
    assert [failure.type for failure in failures] == [ValueError] * 2
