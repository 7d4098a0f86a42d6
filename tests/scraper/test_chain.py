import pytest
from hypothesis import given
from hypothesis import strategies as st
from twisted.internet.defer import Deferred

from twscrape.base.coroutines import as_async_iterator
from twscrape.scraper.chain import EXHAUSTED, MUST_AWAIT, MutableAsyncChain


def read(chain, on_value=lambda value: None):
    async def collect():
        return [on_value(value) or value async for value in chain]

    return Deferred.fromCoroutine(collect()).result


@given(st.lists(st.tuples(st.lists(st.integers() | st.none()), st.booleans())))
def test_sources_of_both_kinds_come_out_in_order(sources):
    chain = MutableAsyncChain(*[as_async_iterator(values) if is_async else values for values, is_async in sources])
    assert read(chain) == [value for values, _ in sources for value in values]


def test_it_can_be_extended_while_it_is_read():
    chain = MutableAsyncChain([1, 2])
    assert read(chain, lambda value: chain.extend([value * 10]) if value < 10 else None) == [1, 2, 10, 20]


def test_ready_outputs_need_no_awaiting():
    chain = MutableAsyncChain([1], as_async_iterator([2]))
    assert [chain.next_ready(), chain.next_ready()] == [1, MUST_AWAIT]
    assert read(chain) == [2]
    assert chain.next_ready() is EXHAUSTED


def test_the_sources_after_one_that_raises_stay_readable():
    chain = MutableAsyncChain(map(int, "x1"), [2])
    with pytest.raises(ValueError):
        chain.next_ready()
    assert read(chain) == [2]
