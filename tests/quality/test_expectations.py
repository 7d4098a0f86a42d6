import json
import random
import sqlite3
from contextlib import closing

import pytest
from pytest_twisted import inlineCallbacks

from tests.support import PlainSpider, crawl, run_twscrape
from twscrape import Request, signals
from twscrape.base.ledger import Ledger
from twscrape.exceptions import ConfigurationError, DropItem
from twscrape.quality import history as history_module
from twscrape.quality.history import RunHistory
from twscrape.service.web.reports import fill_of

WATCHFUL = {"RUN_HISTORY": "runs.db", "EXPECT_MAX_FALL": 0.3}


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Shop(PlainSpider):
    async def start(self):
        self.crawler.signals.connect(self.on_missed, signals.expectations_missed)
        for number in range(0, len(self.products), 10):
            yield Request(f"data:,{number}")

    def parse(self, response):
        return self.products[int(response.text) :][:10]

    def on_missed(self, missed):
        self.told = missed


class Picky:
    def process_item(self, item):
        if reason := item.get("drop"):
            raise DropItem(reason)
        return item


def products(count, **fields):
    return [{"sku": number, "brand": "Acme", **fields} for number in range(count)]


@inlineCallbacks
def run(items, settings, **arguments):
    settings = {"ITEM_PIPELINES": {Picky: 1}, "CONCURRENT_REQUESTS": 1, **settings}
    crawler, _ = yield crawl(Shop, settings, products=items, **arguments)
    assert crawler.result.exit_status() == bool(crawler.ledger.missed)
    assert getattr(crawler.spider, "told", []) == crawler.ledger.as_dict()["missed_expectations"]
    return crawler.result


@pytest.mark.parametrize(
    ("settings", "items", "missed"),
    [
        ({"EXPECT_ITEMS": 20}, products(20), []),
        ({"EXPECT_ITEMS": 21}, products(20), ["items: 20 scraped, expected at least 21; pages: 2 answered"]),
        ({"EXPECT_ITEMS": 1}, [], ["items: 0 scraped, expected at least 1; pages: none"]),
        ({"EXPECT_FIELDS": {"brand": 0.95}}, products(19) + products(1, brand=None), []),
        ({"EXPECT_FIELDS": {"brand": 1, "sku": 1}}, products(5, brand=False), []),
        *(
            (
                {"EXPECT_FIELDS": {"brand": 0.95}},
                products(18) + products(2, brand=empty),
                ["brand: filled in 90% of items, expected 95%; for example at data:,10"],
            )
            for empty in (None, " \n", [])
        ),
        ({"EXPECT_MAX_DROPPED": 0}, products(5) + products(15, drop="Duplicate item found: 3"), []),
        (
            {"EXPECT_MAX_DROPPED": 0.1},
            products(1) + products(9, drop="missing price"),
            ["dropped: 9 of 10 items, expected at most 10%; mostly in Picky: missing price; for example at data:,0"],
        ),
    ],
)
@inlineCallbacks
def test_fixed_limits(settings, items, missed):
    assert (yield run(items, settings)).ledger.missed == missed


@inlineCallbacks
def test_failed_pages(site):
    site.pages |= {"/ok": "", "/no": (403, {}, "")}
    urls = [site.url(path) for path in ("/ok", "/no", "/missing", "/ok?2")]
    crawler, _ = yield crawl(Links, {"EXPECT_MAX_FAILED": 0.2}, start_urls=urls)
    assert crawler.ledger.missed == ["failed: 1 of 4 pages, expected at most 20%; mostly at 127.0.0.1: status 403"]


class Links(PlainSpider):
    def parse(self, response):
        return None


@inlineCallbacks
def test_a_fall_is_measured_against_good_runs_until_one_is_accepted():
    yield run(products(40), WATCHFUL)
    for _ in range(2):
        fallen = yield run(products(20, brand=""), WATCHFUL)
        assert fallen.ledger.missed == [
            "items: 20 scraped, usually 40; pages: 2 answered",
            "brand: filled in 0% of items, usually 100%; for example at data:,0",
        ]
    assert not (yield run(products(20), WATCHFUL, category="other")).ledger.missed
    assert "is the new normal" in run_twscrape("runs", "3", "--accept", "-sRUN_HISTORY=runs.db").stdout
    assert not (yield run(products(20, brand=""), WATCHFUL)).ledger.missed

    table = run_twscrape("runs", "-sRUN_HISTORY=runs.db").stdout.splitlines()
    assert [row.split()[-6:-3] for row in table[2:4]] == [["20", "-50%", "0"]] * 2
    assert [word for row in table[1:6] for word in row.split() if word in ("good", "missed", "accepted")] == [
        *("good", "missed", "accepted", "good", "good")
    ]
    assert "Missed: items: 20 scraped" in run_twscrape("runs", "2", "-sRUN_HISTORY=runs.db").stdout


@inlineCallbacks
def test_a_past_run_that_does_not_say_how_many_items_it_measured_gives_only_its_count():
    yield run(products(40), WATCHFUL)
    with closing(sqlite3.connect("runs.db")) as db, db:
        db.execute("UPDATE runs SET ledger = json_remove(ledger, '$.tallies.measured')")
    fallen = yield run(products(20, brand=""), WATCHFUL)
    assert fallen.ledger.missed == ["items: 20 scraped, usually 40; pages: 2 answered"]


@inlineCallbacks
def test_ordinary_variation_raises_no_alarm():
    chance = random.Random(1)
    for _ in range(20):
        rates = {"brand": 0.9, "colour": 0.3, "offer": 0.03, "signed": 0.005}
        count = chance.randint(180, 220)
        items = [{name: "x" for name, rate in rates.items() if chance.random() < rate} | {"n": 1} for _ in range(count)]
        assert not (yield run(items, WATCHFUL)).ledger.missed


@inlineCallbacks
def test_a_run_that_is_stopped_is_not_judged_on_counts_and_sets_no_norm():
    yield run(products(100), WATCHFUL)
    for _ in range(3):
        stopped = yield run(products(100), WATCHFUL | {"CLOSESPIDER_ITEMCOUNT": 10, "EXPECT_ITEMS": 90})
        assert stopped.ledger.missed == []
    assert (yield run(products(50), WATCHFUL)).ledger.missed == ["items: 50 scraped, usually 100; pages: 5 answered"]


@inlineCallbacks
def test_a_collapse_stops_the_crawl_and_a_bad_beginning_does_not():
    settings = {"EXPECT_FIELDS": {"brand": 0.95}}
    collapsed = yield run(products(5000, brand=None), settings)
    assert (collapsed.reason, collapsed.ledger.scraped < 1000) == ("expectations_missed", True)
    uneven = yield run(products(700, brand=None) + products(2000), {"EXPECT_FIELDS": {"brand": 0.7}})
    assert (uneven.reason, uneven.ledger.missed) == ("finished", [])


@inlineCallbacks
def test_a_collapse_that_stopped_the_crawl_can_be_accepted():
    yield run(products(500), WATCHFUL)
    assert (yield run(products(500, brand=None), WATCHFUL)).reason == "expectations_missed"
    RunHistory("runs.db").accept(RunHistory("runs.db").run(2))
    (missed,) = (yield run(products(340, brand=None), WATCHFUL)).ledger.missed
    assert missed.startswith("items: 340 scraped, usually 500")
    assert not (yield run(products(500, brand=None), WATCHFUL)).ledger.missed


@inlineCallbacks
def test_a_job_is_judged_whole_and_has_one_row():
    settings = WATCHFUL | {"JOBDIR": "job", "EXPECT_ITEMS": 100, "EXPECT_FIELDS": {"brand": 1}}
    yield run(products(100), settings | {"CLOSESPIDER_ITEMCOUNT": 50})
    assert (yield run(products(100), settings)).ledger.missed == []
    (row,) = RunHistory("runs.db").runs()
    assert (row.outcome, row.ledger.tallies("filled")) == ("good", {"sku": 100, "brand": 100})


@inlineCallbacks
def test_fields_are_not_taken_for_empty_in_a_jobs_runs_that_had_no_expectations():
    yield run(products(100), {"JOBDIR": "job", "CLOSESPIDER_ITEMCOUNT": 50})
    settings = WATCHFUL | {"JOBDIR": "job", "EXPECT_ITEMS": 100, "EXPECT_FIELDS": {"brand": 1}}
    assert (yield run(products(100), settings)).ledger.missed == []
    (row,) = RunHistory("runs.db").runs()
    assert 0 < row.ledger.tallies("filled")["brand"] < row.ledger.scraped == 100
    assert fill_of(row.ledger) == {"sku": 1, "brand": 1}


@pytest.mark.once
def test_workers_are_judged_together_and_alert_once(tree, redis_server):
    tree.site.pages["/hook"] = ""
    options = ["--workers=2", "-sRUN_HISTORY=runs.db", f"-sEXPECT_WEBHOOK={tree.site.url('/hook?token=hush')}"]
    assert tree.crawl(*options, "-sEXPECT_ITEMS=80").returncode == 0
    result = tree.crawl(*options, "-sEXPECT_ITEMS=81")
    missed = ["items: 80 scraped, expected at least 81; pages: 40 answered"]
    assert (result.returncode, tree.ledger["missed_expectations"], "hush" in result.stderr) == (1, missed, False)
    assert [json.loads(each.body)["missed"] for each in tree.site.requests if each.method == "POST"] == [missed]
    assert [row.outcome for row in RunHistory(tree.folder / "runs.db").runs()] == ["missed", "good"]


@inlineCallbacks
def test_the_webhook_gets_its_password_and_text_that_mentions_nobody(site):
    site.pages["/hook"] = ""
    url = site.url("/hook").replace("//", "//me:p%40ss@")
    yield run(products(1, drop="@everyone look"), {"EXPECT_MAX_DROPPED": 0, "EXPECT_WEBHOOK": url})
    (request,) = site.requests
    assert (request.headers["Authorization"], "@" in json.loads(request.body)["text"]) == ("Basic bWU6cEBzcw==", False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"EXPECT_MAX_FALL": 30}, "EXPECT_MAX_FALL must be a share from 0 to 1"),
        ({"EXPECT_FIELDS": {"price": "95%"}}, r"EXPECT_FIELDS\['price'\] must be a share"),
        ({"EXPECT_WEBHOOK": "file:///etc/hostname"}, "must be an http"),
        ({"RUN_HISTORY": "books.db"}, "is some other database"),
    ],
)
@inlineCallbacks
def test_a_bad_setting_stops_the_start(settings, message, caplog):
    with closing(sqlite3.connect("books.db")) as db:
        db.execute("CREATE TABLE books (title)")
    with pytest.raises(ConfigurationError, match=message):
        yield run([], settings)
    assert [record.message for record in caplog.records if record.exc_info] == []


def test_the_history_is_bounded_and_keeps_its_last_good_run(monkeypatch):
    monkeypatch.setattr(history_module, "MAX_RUNS", 3)
    history = RunHistory("runs.db")
    for number in range(8):
        history.begin(f"run {number}", "crawl", "shop", "", 0)
        history.end(f"run {number}", "finished", "missed" if number else "good", Ledger.from_dict({"scraped": 7}))
    assert ([row.number for row in history.runs()], history.usual("crawl").items) == ([8, 7, 6, 1], 7)
