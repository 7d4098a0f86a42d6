"""A worker's membership of a shared crawl: joining it, exchanging with it in order, and leaving it."""

import logging
import secrets
import sqlite3
import time
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from twisted.internet.defer import Deferred, inlineCallbacks

from twscrape.base.awaiting import Steps
from twscrape.base.protocols import Crawler
from twscrape.base.run import FINAL_REASONS
from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.exceptions import ConfigurationError
from twscrape.job.journal.folder import JobFolder, explaining, try_lock
from twscrape.job.redis.script import Message, RedisFault, Script, Words
from twscrape.job.redis.thread import RedisThread

logger = logging.getLogger("twscrape.core.scheduler")

_EVICTS = "Its maxmemory-policy is {}, under which it drops keys when it is full: set that to noeviction"


def stall_timeout(settings: Settings) -> float:
    seconds = settings.getfloat("FRONTIER_STALL_TIMEOUT")
    if not seconds >= 1:
        raise ConfigurationError(f"FRONTIER_STALL_TIMEOUT must be at least 1 second, not {seconds}")
    return seconds


def renewal(crawler: Crawler) -> Message:
    """What to add to a first call, so that it empties a crawl which had finished when this one started."""
    return {"renew_if_older": _age(crawler)} if crawler.settings.getbool("JOBDIR_RENEW") else {}


def _age(crawler: Crawler) -> float:
    return time.monotonic() - crawler.this_run.started


def runs_of(sessions: Iterable[str]) -> set[str]:
    return {session.partition("-")[0] for session in sessions}


class RedisSession:
    """With ``JOBDIR`` a worker has a lasting name, under which Redis keeps its feeds' positions and its state."""

    def __init__(self, crawler: Crawler, run: str) -> None:
        settings = crawler.settings
        self._crawl_name = settings["FRONTIER_NAME"] or crawler.spider.name
        script = Script(str(ours(settings)["FRONTIER_URL"]), self._crawl_name, settings)
        self._redis = RedisThread(script, stall_timeout(settings), crawler.reactor)
        crawler.waits.on_stop(self._redis.hurry)
        self._run = run
        self._redis.identity = {"session": self._new_session()}
        self._crawler = crawler
        self._folder: JobFolder | None = None
        self._held = ExitStack()
        self._has_joined = self._found_folder_settled = False
        self.number = 0
        self.crawl_id = ""
        #: The crawl's ledger, as of joining and then of leaving.
        self.totals: dict[str, int] = {}
        self.live_runs: set[str] = set()

    @property
    def keeps_record(self) -> bool:
        return self._folder is not None

    @inlineCallbacks
    def join(self, feed_files: Iterable[Path], accused: dict[str, int]) -> Steps[dict[str, str]]:
        """Fires with this worker's last record. Fails with ConfigurationError."""
        self._take_folder()
        for path in feed_files:
            self._take_feed(path)
        asked_at = time.time()
        details = {"spider": self._crawler.spider.name, "accused": accused, "age": _age(self._crawler)}
        try:
            joined = self._redis.call("join", "FRONTIER_CONNECT_TIMEOUT", **details, **renewal(self._crawler))
            answer = self._checked((yield joined))
        except RedisFault as fault:
            raise ConfigurationError(str(fault)) from None
        self._has_joined, self.crawl_id = True, answer["id"] + answer.get("round", "")
        self._note_ledger(answer)
        self._redis.identity = self._redis.identity | {"crawl": answer["id"]}
        if self._folder is not None:
            self._found_folder_settled = bool(self._folder.record.get("reason", "crawl" not in self._folder.record))
            named = {"frontier_name": self._crawl_name}
            with explaining(self._folder.path):
                self._folder.write({"crawl": answer["id"], "name": self._redis.identity["name"], "reason": ""} | named)
        if "policy" in answer:
            logger.warning("Redis at %s may lose this crawl. %s", self._redis.place, _EVICTS.format(answer["policy"]))
        if answer["retried"]:
            logger.info("Trying %s failed pages again", f"{answer['retried']:,}")
        if answer["is_finished"]:
            advice = "" if renewal(self._crawler) else ". To crawl again, set JOBDIR_RENEW"
            message = "The crawl %r in Redis has finished, so only new start requests run%s"
            logger.warning(message, self._crawl_name, advice)
        renewed = {"renewed": str(asked_at - answer["renewed_ago"])} if "renewed_ago" in answer else {}
        return dict(answer["record"]) | renewed

    def rejoin(self) -> Deferred[Message]:
        """Gives up every lease and claim, and goes on as a new session."""
        earlier = self._redis.identity["session"]
        self._redis.identity, self.number = self._redis.identity | {"session": self._new_session()}, 0
        return self._redis.call("join", spider=self._crawler.spider.name, replaces=earlier).addCallback(self._checked)

    def exchange(self, operations: list[Words], wanted: int) -> Deferred[Message]:
        """One at a time. The answer has a ``fault`` if Redis has forgotten this session or its last exchanges."""
        self.number += 1
        sent = self._redis.call("exchange", number=self.number, operations=operations, wanted=wanted)
        return sent.addCallback(self._checked)

    @inlineCallbacks
    def scan(self, command: str, key: str) -> Steps[list[str]]:
        """All of a set or hash, read in pieces so that Redis is not held up."""
        found: list[str] = []
        cursor = None
        while cursor != "0":
            answer = self._checked((yield self._redis.call("scan", command=command, key=key, cursor=cursor or "0")))
            cursor = answer["cursor"]
            found += answer["found"]
        return found

    @inlineCallbacks
    def leave(self, reason: str, must_answer: bool, has_done_nothing: bool = False) -> Steps[None]:
        """Returns the unfinished leases to the queue."""
        try:
            if not self._has_joined:
                return
            if self._folder is not None and must_answer:
                self._folder.write({"reason": reason})
            elif self._folder is not None and self._found_folder_settled and has_done_nothing:
                self._folder.write({"reason": "shutdown"})
            if not must_answer:
                self._redis.hurry()  # An exchange may be ahead of it, and waiting for Redis.
            left = self._redis.call("leave", reason=reason) if must_answer else self._redis.call("leave", None)
            self._note_ledger(self._checked((yield left)))
        except RedisFault:
            if must_answer:
                raise
        finally:
            self._redis.close()
            self._held.close()

    def _new_session(self) -> str:
        return f"{self._run}-{secrets.token_hex(4)}"

    def _note_ledger(self, answer: Message) -> None:
        self.totals.clear()
        self.totals.update({name: int(count) for name, count in (answer["ledger"] or {}).items()})
        self.live_runs = runs_of(answer.get("live") or ())

    def _take_folder(self) -> None:
        if path := self._crawler.settings["JOBDIR"]:
            self._folder = self._held.enter_context(closing(JobFolder(path, self._crawler.spider.name, "worker")))
            if (earlier := self._folder.record.get("frontier_name", self._crawl_name)) != self._crawl_name:
                raise ConfigurationError(
                    f"JOBDIR {path} belongs to a worker of the crawl {earlier!r}: give {self._crawl_name!r} its own"
                )
            known = {name: self._folder.record[name] for name in ("crawl", "name") if name in self._folder.record}
            if renewal(self._crawler) and self._folder.record.get("reason") in FINAL_REASONS:
                known.pop("crawl", None)  # Nothing of it is needed any more, so Redis may have been emptied since.
            self._redis.identity = self._redis.identity | {"name": secrets.token_hex(8)} | known

    def _take_feed(self, path: Path) -> None:
        """Workers run the same command, so two on one machine easily name the same file."""
        file = path.with_name(f".{path.name}.lock")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            lock = try_lock(file, 0.1)
        except (OSError, sqlite3.Error) as error:
            raise ConfigurationError(f"Cannot lock the feed {path}: {error}") from error
        if lock is None:
            raise ConfigurationError(f"Another worker is writing {path}: give each a file of its own, or use --workers")
        self._held.callback(file.unlink, missing_ok=True)
        self._held.callback(lock.close)

    def _checked(self, answer: Message) -> Message:
        crawl = f"the crawl {self._crawl_name!r}"
        if answer.get("fault") == "newer":
            raise RedisFault(f"In Redis {crawl} was written by a newer twscrape (format {answer['version']})")
        if answer.get("fault") == "foreign":
            raise RedisFault(f"In Redis {crawl} belongs to the spider {answer['spider']!r}: set another FRONTIER_NAME")
        eviction = f". {_EVICTS.format(answer['policy'])}" if "policy" in answer else ""
        if answer.get("fault") == "lost":
            raise RedisFault(
                f"Redis at {self._redis.place} has lost the key {answer['key']}, so {crawl} cannot go on. Restore its "
                f"data, or crawl afresh with another FRONTIER_NAME{' and JOBDIR' if self._folder else ''}{eviction}"
            )
        if answer.get("fault") == "empty":
            advice = "Restore its data, or crawl afresh" + (" with an empty JOBDIR" if self._folder else "")
            raise RedisFault(
                f"Redis at {self._redis.place} no longer holds {crawl}: it came back empty or was flushed. "
                f"{advice}. With 'appendonly yes' Redis keeps a crawl through a restart{eviction}"
            )
        return answer
