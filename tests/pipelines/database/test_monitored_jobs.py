"""Holding and tracking across processes that are killed, and across workers."""

import json
import signal
from pathlib import Path

import pytest

from tests.cli.conftest import folder, forkserver  # noqa: F401
from tests.pipelines.database.harness import held_back_file, records
from tests.pipelines.database.monitoring import whole_history
from tests.support.redis import redis_server  # noqa: F401

pytestmark = pytest.mark.once

SPIDER = Path(__file__).with_name("daily_spider.py")


@pytest.fixture
def crawl(folder, database):  # noqa: F811
    def crawl(*options, listed=range(60), bare=(), dear=(), kills=()):
        """Gives the report of the run that ends by itself."""
        folder.write("day.json", json.dumps({"listed": list(listed), "bare": list(bare), "dear": list(dear)}))
        for number in kills:
            folder.write(f"kill-{number}", "")
        command = ["runspider", SPIDER, f"-sDATABASE_URL={database.url}", "--stats-json=stats.json", "-LWARNING"]
        while (done := folder.run(*command, *options)).returncode == -signal.SIGKILL:
            assert database.query("SELECT count(brand) FROM items")[0][0] >= 60
        assert not list(folder.path.glob("kill-*"))
        report = json.loads(folder.read("stats.json"))
        (store,) = report["ledger"]["stores"].values()
        figures = [store[term] for term in ("offered", "stored", "rejected", "saved", "buffered")]
        changes = [report["stats"][f"changes/{kind}"] for kind in ("new", "changed", "unchanged", "vanished")]
        return done.returncode, figures, changes

    assert crawl() == (0, [60, 60, 0, 0, 0], [60, 0, 0, 0])
    return crawl


@pytest.mark.parametrize(
    ("database", "options"),
    [("sqlite", []), ("postgresql", []), ("mysql", ["--workers=2", "-sFRONTIER_LEASE=1"])],
    indirect=["database"],
)
def test_a_bad_day_and_a_good_one_with_kills(crawl, database, options, redis_server):  # noqa: F811
    day = {"bare": range(5, 60), "kills": [30, "closed"]}
    assert crawl("-sJOBDIR=bad", *options, **day) == (1, [60, 5, 0, 55, 0], [0, 0, 5, 0])
    assert sorted(record["item"]["sku"] for record in records(held_back_file())) == list(range(5, 60))
    assert database.query("SELECT count(brand) FROM items") == [(60,)]

    day = {"listed": range(1, 61), "bare": [10, 20], "dear": [20, 40], "kills": [20, 40]}
    assert crawl("-sJOBDIR=good", *options, **day) == (0, [60, 60, 0, 0, 0], [1, 3, 56, 1])
    history = whole_history(database)
    assert [change for change in history if change[0] != "new"] == [
        ("changed", "10", "brand", "Acme", None),
        ("changed", "20", "brand", "Acme", None),
        ("changed", "20", "price", "1", "2"),
        ("changed", "40", "price", "1", "2"),
        ("vanished", "0"),
    ]
    assert (len(history), database.query("SELECT * FROM _twscrape_held")) == (66, [])
