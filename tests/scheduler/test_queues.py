"""The order of the queues in memory and on disk, against a plain list."""

import sqlite3
from itertools import count
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from twscrape import Request
from twscrape.job import work
from twscrape.job.journal import backlog
from twscrape.job.journal.backlog import Backlog
from twscrape.job.journal.frontier import _SETUP
from twscrape.job.work import ChildKeys, Entry
from twscrape.scheduler.queues import HostQueues, LifoMemoryQueue

hosts = st.sampled_from("abcde")
pushes = st.tuples(hosts, st.integers(-2, 2))
busy_hosts = st.frozensets(hosts, max_size=2)
steps = st.lists(st.one_of(pushes, pushes, busy_hosts, st.none()), max_size=80)


class InMemory:
    def __init__(self):
        self._queues = HostQueues(LifoMemoryQueue, None)

    def push(self, host, priority, number):
        self._queues.push(Request("data:,", priority=priority, meta={"as": (host, priority, number)}), host)

    def pop(self, has_room):
        request = self._queues.pop(has_room)
        return request and request.meta["as"]

    def write(self):
        pass


class OnDisk:
    def __init__(self):
        db = sqlite3.connect(":memory:")
        db.executescript(_SETUP)
        self._backlog = Backlog(db)
        self.write, self.close = self._backlog.write, db.close

    def push(self, host, priority, number):
        self._backlog.push(Entry(host, -2 * priority, -number, b"", ""))

    def pop(self, has_room):
        entry = self._backlog.pop(has_room)
        return entry and (entry.host, -entry.rank // 2, -entry.place)


def run(queue, steps, check):
    waiting, numbers = [], count(1)
    for step in [*steps, *[frozenset()] * len(steps)]:
        if step is None:
            queue.write()
        elif isinstance(step, tuple):
            waiting.append((*step, next(numbers)))
            queue.push(*waiting[-1])
        else:
            taken = queue.pop(lambda host: host not in step)  # noqa: B023
            check(taken, [each for each in waiting if each[0] not in step])
            if taken:
                assert taken == max(each for each in waiting if each[0] == taken[0])
                waiting.remove(taken)
    assert waiting == []


@given(st.sampled_from([InMemory, OnDisk]), steps)
def test_the_best_request_of_the_hosts_with_room_leaves(kind, steps):
    def check(taken, possible):
        assert (taken and taken[1]) == max((priority for _, priority, _ in possible), default=None)

    run(kind(), steps, check)


@given(steps)
def test_more_hosts_and_bytes_than_memory_holds_lose_nothing(steps):
    def check(taken, possible):
        assert taken is None or taken in possible

    with mock.patch.multiple(backlog, MAX_HOSTS_IN_LINE=2, _MAX_BYTES_IN_MEMORY=1000):
        run(OnDisk(), steps, check)


@given(st.lists(st.sampled_from("abcdefg"), max_size=40))
def test_births_are_distinct_and_the_same_when_counted_on_disk(descriptions):
    keys = list(map(ChildKeys(b"parent").key, descriptions))
    with mock.patch.object(work, "_MAX_TALLIED_IN_MEMORY", 2):
        births = ChildKeys(b"parent")
        assert list(map(births.key, descriptions)) == keys
        births.close()
    assert len({*keys, *map(ChildKeys(b"another").key, descriptions)}) == 2 * len(keys)
