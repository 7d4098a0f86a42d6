"""Copies a shared crawl's progress from Redis into a job's folder, where ``twscrape jobs`` reads it."""

import json
import sqlite3
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from twscrape.base.ledger import Ledger
from twscrape.job.accounts import ledger_of
from twscrape.job.journal.folder import JobFolder
from twscrape.job.redis.script import connect, key_prefix, redis
from twscrape.job.redis.session import runs_of

_INTERVAL = 1.0


class CrawlWatcher:
    """Owns the supervisor's connection to Redis, and its copy of the crawl's figures in the job's folder."""

    def __init__(self, url: str, crawl_name: str, folder: JobFolder) -> None:
        self._client: Any = connect(url, timeout=_INTERVAL)
        self._prefix = key_prefix(crawl_name)
        self._folder = folder
        self._runs = json.loads(folder.record.get("figures", "{}")).get("runs", 0) + 1
        self._next = 0.0
        self.identity = ""
        self._live_runs: set[str] = set()
        #: The feed that each part's store belongs to.
        self.store_names: dict[str, str] = {}
        self._latest = dict(folder.record)
        #: Why the server takes no writes, if it is for want of a disk.
        self.disk_problem = ""
        folder.write({"reason": ""})

    @property
    def has_done_work(self) -> bool:
        return bool(json.loads(self._latest.get("figures", "{}")).get("done"))

    def ledger(self) -> Ledger:
        return ledger_of(json.loads(self._latest.get("ledger", "{}")), self._live_runs.__contains__)

    def note_progress(self, at_once: bool) -> None:
        if at_once or time.monotonic() >= self._next:
            # The workers report a fault of either.
            with suppress(redis.RedisError, sqlite3.Error):
                self._latest = self._read()
                self._check_disk()
                self._folder.write(self._latest)
            self._next = time.monotonic() + _INTERVAL

    def _check_disk(self) -> None:
        try:
            self._client.ping()
        except redis.ResponseError as error:
            if "MISCONF" in str(error):
                self.disk_problem = str(error).removeprefix("MISCONF ")

    def _read(self) -> dict[str, str]:
        counts = self._client.hmget(f"{self._prefix}meta", "done", "leased", "waiting")
        figures = {name: int(count or 0) for name, count in zip(("done", "running", "waiting"), counts, strict=True)}
        self.identity = b"".join(filter(None, self._client.hmget(f"{self._prefix}meta", "id", "renewed"))).decode()
        ledger = Counter[str]()
        for name, count in self._client.hgetall(f"{self._prefix}ledger").items():
            ledger[json.dumps([self.store_names.get(word, word) for word in json.loads(name)])] += int(count)
        sessions = self._client.zrangebyscore(f"{self._prefix}workers", self._client.time()[0], "+inf")
        self._live_runs = runs_of(session.decode() for session in sessions)
        figures |= {"runs": self._runs, "time": int(time.time())}
        return {"figures": json.dumps(figures), "ledger": json.dumps(ledger)}
