"""However a crawl is run, and whatever the store, the ledger's figures are those of what can be read back."""

import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.stores.shelf_spider import EARLY_PAGES, FAILING_PAGE, PAGES, items_of
from tests.stores.table import STORES
from tests.support.processes import run

pytestmark = pytest.mark.once

HERE = Path(__file__).parent
JOB = {"JOBDIR": "job"}
PIPELINES = {"shelf_spider.Sieve": 1, "shelf_spider.Killer": 2}


@dataclass
class Ending:
    status: int
    log: str
    summary: dict | None


class Crawl:
    """One crawl into one store, in as many runs as it takes."""

    def __init__(self, store, request):
        self.store, self.request = store, request
        self.folder, self.site = request.getfixturevalue("folder"), request.getfixturevalue("site")
        self.site.pages["/page"] = "A page"

    @property
    def fetched(self):
        return [int(path.partition("?")[2]) for path in self.site.paths]

    def run(self, settings, *options, summary="summary.json", **arguments):
        settings = self.store.settings(self.request) | settings
        settings["ITEM_PIPELINES"] = PIPELINES | settings.get("ITEM_PIPELINES", {})
        arguments["url"] = self.site.url("/page")
        file = self.folder.path / summary
        if self.store.is_on_item:
            words = [summary, json.dumps(settings), json.dumps(arguments)]
            done = run(sys.executable, HERE / "on_item_program.py", *words, cwd=self.folder.path)
        else:
            words = [*_pairs("-s", settings), *_pairs("-a", arguments), "--stats-json", summary, *options]
            done = self.folder.run("runspider", HERE / "shelf_spider.py", "-L", "INFO", *words, env=dict(os.environ))
        return Ending(done.returncode, done.stderr, json.loads(file.read_text()) if file.exists() else None)

    def check(self, ending, pages=PAGES, has_crashed=False, is_waiting=False):
        """The contract, for a crawl that has got through these pages."""
        assert ending.summary and ending.summary["ledger"], ending.log
        ledger = ending.summary["ledger"]
        (store,) = ledger["stores"].values()
        notes = " ".join(store["notes"])
        wanted = {_frozen(item) for page in pages for item in items_of(page)}
        found = [_frozen(item) for item in self.store.read(self.request)]

        assert set(found) == (set() if is_waiting else wanted)
        if not (has_crashed and self.store.may_repeat):
            assert len(found) == len(set(found))

        items = {"scraped": len(wanted), "dropped": len(pages), "errored": 1, "in_flight": 0}
        assert {term: ledger[term] for term in items} == items
        assert ledger["received"] == sum(items.values())
        rows = {"stored": len(set(found)), "rejected": 0, "saved": 0, "buffered": len(wanted) * is_waiting}
        assert {term: store[term] for term in rows} == rows
        assert store["offered"] == sum(rows.values())

        assert ending.status == ending.summary["exit_status"] == 0, ending.log
        assert "lost" not in notes
        assert ("twice" in notes) == (has_crashed and self.store.may_repeat), notes


def _pairs(flag, values):
    return [f"{flag}{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in values.items()]


def _frozen(item):
    return tuple(sorted(item.items()))


def plain(crawl):
    crawl.check(crawl.run({}))


def job(crawl):
    crawl.check(crawl.run(JOB))


def stopped(crawl):
    first = crawl.run(JOB, fate="stop")
    assert len(EARLY_PAGES) <= len(crawl.fetched) < len(PAGES), first.log
    crawl.check(first, pages=crawl.fetched, is_waiting=crawl.store.waits_for_the_end)
    crawl.check(crawl.run(JOB))
    assert sorted(crawl.fetched) == sorted([*PAGES, FAILING_PAGE])  # A job tries its failed pages again.


def killed(crawl):
    first = crawl.run(JOB, fate="kill")
    assert first.status == -signal.SIGKILL, first.log
    resumed = crawl.run(JOB)
    # The kill came after one checkpoint, and after work that none had taken.
    assert crawl.fetched.count(EARLY_PAGES[0]) == 1
    assert crawl.fetched.count(EARLY_PAGES[-1] + 1) == 2
    crawl.check(resumed, has_crashed=True)


def workers(crawl):
    shared = crawl.request.getfixturevalue("redis_server").new_crawl()
    both_work = _hold_until_two_ask(crawl.site)
    ending = _two_programs(crawl, shared) if crawl.store.is_on_item else crawl.run(shared, "--workers", "2")
    assert not both_work.broken, ending.log
    crawl.check(ending)


def _hold_until_two_ask(site):
    """A worker asks for one page at a time, so two requests at once are from two workers."""
    barrier = threading.Barrier(2, timeout=30)
    places = threading.Semaphore(2)

    def page(request):
        if places.acquire(blocking=False):
            barrier.wait()
        return "A page"

    site.pages["/page"] = page
    return barrier


def _two_programs(crawl, shared):
    """``twscrape.crawl`` has no ``--workers``, but programs can share a Redis. The last to leave has every count."""
    with ThreadPoolExecutor() as pool:
        endings = list(pool.map(lambda name: crawl.run(shared, summary=name), ["one.json", "two.json"]))
    assert [ending.status for ending in endings] == [0, 0], [ending.log for ending in endings]
    return max(endings, key=lambda ending: ending.summary["ledger"]["received"])


@pytest.mark.parametrize("way", [plain, job, stopped, killed, workers])
@pytest.mark.parametrize("name", STORES)
def test_the_ledger_equals_what_can_be_read_back(name, way, request):
    way(Crawl(STORES[name], request))
