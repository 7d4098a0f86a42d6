"""A user's own store, which defines ``write`` and little else."""

import json
import threading
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import pytest
from pytest_twisted import ensureDeferred

from tests.pipelines.database.harness import balanced, books, opened, records, store
from tests.support import run_twscrape
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines import BadRow, StorePipeline, Unavailable


class Nowhere:
    url = "unused"


def failing(fault=lambda rows: None, **attributes):
    """A store that keeps its rows and calls in lists, unless ``fault`` raises."""

    class Kept(StorePipeline):
        rows, calls, threads = [], [], set()

        def connect(self):
            self.calls.append("connect")

        def disconnect(self):
            self.calls.append("disconnect")

        def write(self, rows):
            self.threads.add(threading.current_thread())
            self.calls.append(len(rows))
            fault(rows)
            self.rows.extend(rows)

    return type("Kept", (Kept,), attributes)


@ensureDeferred
async def test_plain_rows_come_in_batches_on_another_thread():
    cls = failing()
    items = [{"id": UUID(int=n), "tags": ("a",), "price": Decimal(n)} for n in range(5)]
    ledger = await store(Nowhere, items, cls, DATABASE_BATCH_SIZE=2)
    assert cls.rows == [{"id": str(UUID(int=n)), "tags": ["a"], "price": n} for n in range(5)]
    assert (ledger.stored, cls.calls) == (5, ["connect", 2, 2, 1, "disconnect"])
    assert len(cls.threads - {threading.current_thread()}) == 1


@pytest.mark.parametrize("error", [BadRow, ValueError, KeyError])
@ensureDeferred
async def test_bad_rows_go_alone_and_as_they_were(error):
    def fault(rows):
        if any(row["title"] in ("Book 3", "Book 17") for row in rows):
            rows[0]["_id"] = "added by the client"
            raise error("no")

    cls, items = failing(fault), [*books(20), {"title": "odd", "value": [object()]}]
    ledger = await store(Nowhere, items, cls)
    assert cls.rows == [item for at, item in enumerate(items[:20]) if at not in (3, 17)]
    assert [record["item"] for record in records()[:2]] == [items[3], items[17]]
    assert (ledger.stored, ledger.rejected, cls.calls.count("connect")) == (18, 3, 1)


class Busy(ValueError):
    pass


@pytest.mark.parametrize("error", [Unavailable, ConnectionResetError, Busy])
@ensureDeferred
async def test_an_outage_is_retried_on_a_new_connection(error, caplog):
    def fault(rows):
        if len(cls.calls) == 2:
            raise error("down at https://me:s3cret@api/")

    cls = failing(fault, retry_on=(OSError, Busy))
    ledger = await store(Nowhere, books(3), cls)
    assert (ledger.stored, cls.rows) == (3, books(3))
    assert cls.calls == ["connect", 3, "disconnect", "connect", 3, "disconnect"]
    assert "Waiting for" in caplog.text and "s3cret" not in caplog.text


@pytest.mark.parametrize("error", [RuntimeError, OSError, SystemExit])
@ensureDeferred
async def test_only_what_is_left_is_saved_when_the_store_is_given_up(error):
    def fault(rows):
        if len(rows) == 4 or cls.rows:
            raise (BadRow if len(rows) == 4 else error)("at https://me:s3cret@api/")

    cls = failing(fault)
    ledger = await store(Nowhere, books(4), cls, DATABASE_OUTAGE_TIMEOUT=0.01)
    assert (ledger.stored, ledger.saved, cls.rows) == (2, 2, books(2))
    assert [record["item"] for record in records("saved-rows.jsonl")] == books(4)[2:]
    assert "s3cret" not in Path("saved-rows.jsonl").read_text()


@ensureDeferred
async def test_a_write_that_would_never_run_is_not_counted_as_stored():
    async def write(self, rows):
        self.rows.extend(rows)

    pipeline = await opened(Nowhere, failing(write=write))
    pipeline.process_item({"n": 1})
    await pipeline.close_spider()
    assert (balanced(pipeline.crawler).stored, balanced(pipeline.crawler).saved) == (0, 1)
    assert "write() must be a plain function" in pipeline.crawler.ledger.failures[0]


@ensureDeferred
async def test_a_store_that_cannot_connect_keeps_the_crawl_from_starting():
    def connect(self):
        raise ConnectionRefusedError("nobody there")

    with pytest.raises(ConfigurationError, match="ConnectionRefusedError: nobody there"):
        await opened(Nowhere, failing(connect=connect))


PROJECT = """
import twscrape
from twscrape.pipelines import StorePipeline

class Lines(StorePipeline):
    def write(self, rows):
        text = "".join(f"{row['n'] + 1!r}\\n" for row in rows)
        with open(self.crawler.settings["LINES"], "a") as file:
            file.write(text)

class Numbers(twscrape.Spider):
    name, start_urls, custom_settings = "numbers", ["data:,"], {"ITEM_PIPELINES": {Lines: 1}}

    def parse(self, response):
        return [{"n": 1}, {"n": "two"}]
"""


@pytest.mark.once
def test_repair_and_replay(monkeypatch):
    Path("own.py").write_text(PROJECT)
    crawled = run_twscrape("runspider", "own.py", "-s", "LINES=lines", "-s", "DATABASE_BATCH_SIZE=9")
    assert "own.Lines: 2 offered = 1 stored + 1 rejected" in crawled.stderr and crawled.returncode == 1
    assert "ITEM_PIPELINES lacks" not in crawled.stderr
    (record,) = records()
    Path("rejects.jsonl").write_text(json.dumps(record | {"item": {"n": "2.5"}, "types": {"n": "decimal"}}))
    replayed = run_twscrape("replay", "rejects.jsonl", "-s", "LINES=lines")
    assert (replayed.returncode, Path("lines").read_text()) == (0, "2\nDecimal('3.5')\n"), replayed.stderr

    Path("own.py").unlink()
    refused = run_twscrape("replay", "rejects.jsonl")
    assert refused.returncode == 1 and "meant for own.Lines" in refused.stderr
