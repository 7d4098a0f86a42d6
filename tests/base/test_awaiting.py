"""A user's coroutine under asyncio. No reactor is involved: the loop runs in a thread of its own."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from twisted.internet.defer import CancelledError, Deferred

from twscrape.base.awaiting import as_deferred, deferred_to_future


def run(coroutine):
    async def main():
        return await deferred_to_future(as_deferred(coroutine))

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, main()).result()


def soon(result):
    deferred = Deferred()
    asyncio.get_running_loop().call_soon(
        deferred.errback if isinstance(result, Exception) else deferred.callback, result
    )
    return deferred


def test_one_coroutine_awaits_deferreds_and_asyncio_objects():
    async def mixed():
        assert asyncio.current_task() is not None
        with pytest.raises(KeyError):
            await soon(KeyError())
        return await soon(1) + await asyncio.sleep(0, 2) + await soon(3)

    assert run(mixed()) == 6


def test_cancelling_reaches_the_awaited_deferred_and_fails_the_twisted_way():
    cancelled = []

    async def stuck():
        await Deferred(cancelled.append)

    async def cancel_it():
        outcome = as_deferred(stuck())
        await asyncio.sleep(0)
        outcome.cancel()
        with pytest.raises(CancelledError):
            await outcome
        await asyncio.sleep(0)

    run(cancel_it())
    assert len(cancelled) == 1
