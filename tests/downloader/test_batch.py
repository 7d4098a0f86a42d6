from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.task import Clock

from twscrape.downloader.client.batch import Batch


def test_a_lone_download_waits_for_nothing():
    events, batch = [], Batch(clock := Clock())
    batch.send(lambda: events.append("sent"), 0, alone=True)
    batch.deliver(Deferred().addCallback(events.append), "page", alone=True)
    assert (events, clock.getDelayedCalls()) == (["sent", "page"], [])


def test_a_turn_runs_its_callbacks_and_then_sends_what_they_asked_for():
    events, batch = [], Batch(clock := Clock())

    def follow(page):
        events.append(page)
        batch.send(lambda: events.append(f"after {page}"), 0, alone=True)

    outcomes = [Deferred(lambda _: None).addCallbacks(follow, lambda f: events.append(f.type)) for _ in "abc"]
    for outcome, page in zip(outcomes, "abc", strict=True):
        batch.deliver(outcome, page, alone=page == "c")
    outcomes[1].cancel()
    clock.advance(0)
    assert (events, clock.getDelayedCalls()) == ([CancelledError, "a", "c", "after a", "after c"], [])


def test_requests_do_not_wait_through_slow_callbacks():
    sent, batch = [], Batch(Clock())
    for now in (0, 0.001, 0.05, 0.051):
        batch.send(lambda now=now: sent.append(now), now, alone=False)
    assert sent == [0, 0.001, 0.05]
