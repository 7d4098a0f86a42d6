"""The fourth built-in pipeline: store items, and account for every one."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred

from twscrape import signals
from twscrape.base.items import ItemAdapter, is_item
from twscrape.base.protocols import Spider
from twscrape.base.shared_settings import ours
from twscrape.base.values import IMMUTABLE, Row, snapshot
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.base import BuiltInPipeline, PipelineSettings, is_blank
from twscrape.pipelines.database.changes.tracker import Tracking
from twscrape.pipelines.database.destination import Destination
from twscrape.pipelines.database.errors import DatabaseError
from twscrape.pipelines.database.loader import Loader
from twscrape.pipelines.database.target import SqliteAddress, Target, mysql_url
from twscrape.pipelines.database.watched import Ending, WatchedTable
from twscrape.pipelines.database.writer import BatchWriter

_all_immutable = IMMUTABLE.issuperset
_DROPS_AT_ONCE = 200


class BatchingPipeline(BuiltInPipeline):
    """Takes a copy of each item, and has another thread load the copies in batches."""

    def _write_to(self, target: Destination, options: PipelineSettings, *, may_repeat: bool) -> None:
        rejects = Path(options.text("DATABASE_REJECTS"))
        saved = Path(options["DATABASE_SAVED_ROWS"] or rejects.with_name("saved-rows.jsonl"))
        self._store_name = str(target)
        self._current_share = self.crawler.ledger.current_share
        store = self.crawler.ledger.store(self._store_name)
        store.may_repeat = may_repeat
        self._writer = BatchWriter(
            Loader(target, rejects, saved, self.crawler.spider, self._is_stopping, self._rows_of_job),
            store,
            self.crawler.reactor,
            batch_size=int(options.number("DATABASE_BATCH_SIZE", 1)),
            flush_interval=options.number("DATABASE_FLUSH_INTERVAL", 0),
            on_failure=self._stop_crawl,
        )
        # An override of open_spider or close_spider may not call super(), or not return its Deferred.
        self.crawler.signals.connect(self._ensure_open, signals.spider_opened)
        self.crawler.signals.connect(self._close, signals.spider_closed)

    def _ensure_open(self) -> Deferred[None]:
        return self._writer.open().addErrback(lambda failure: self._stop_crawl(str(failure.value)))

    def open_spider(self, spider: Spider | None = None) -> Deferred[None]:
        return self._writer.open()

    def close_spider(self, spider: Spider | None = None) -> Deferred[None]:
        return self._close()

    def _close(self) -> Deferred[None]:
        return self._writer.close()

    def checkpoint(self) -> Deferred[None]:
        """Fires once every row offered before this call is committed, rejected or saved to disk."""
        return self._writer.checkpoint()

    def row_for(self, item: Any, spider: Spider | None = None) -> Mapping[str, Any] | None:
        """Return the fields to store, or None to pass the item on without storing it."""
        return item if type(item) is dict else ItemAdapter(item)

    def process_item(self, item: Any, spider: Spider | None = None) -> Any:
        """Returns the item, or a Deferred of it while the database is behind."""
        fields = self.row_for(item, spider)
        if fields is None:
            return item
        is_flat = type(fields) is dict and _all_immutable(map(type, fields.values()))
        room = self._writer.offer(dict(fields) if is_flat else snapshot(fields), self._current_share())
        return item if room is None else room.addCallback(lambda _: item)

    def _rows_of_job(self) -> int:
        job = self.crawler.job
        return 0 if job is None else job.stored_before.get(self._store_name, 0)

    def _is_stopping(self) -> bool:
        return self.crawler.waits.is_stopping

    def _stop_crawl(self, message: str) -> None:
        self.crawler.ledger.fail(message)
        engine = self.crawler.engine
        if engine is not None and engine.spider is not None:
            engine.close_spider(engine.spider, "database_error")


class DatabasePipeline(BatchingPipeline):
    """Writes items to ``DATABASE_TABLE`` at ``DATABASE_URL``, in batches, off the reactor thread."""

    def _configure(self, options: PipelineSettings) -> None:
        self._target = Target.from_options(options, self._url(options))
        self._dropped: list[Row] = []
        self._watched = self._watch(options)
        self._write_to(self._watched or self._target, options, may_repeat=not self._target.key)

    def _watch(self, options: PipelineSettings) -> WatchedTable | None:
        run, tracking = self.crawler.this_run, None
        if options.flag("DATABASE_TRACK_CHANGES"):
            if not self._target.key:
                raise ConfigurationError("DATABASE_TRACK_CHANGES needs ITEM_KEY: the fields that identify an item")
            untracked = options.names("DATABASE_UNTRACKED_FIELDS")
            now, has_workers = datetime.now(timezone.utc), bool(ours(self.crawler.settings)["FRONTIER_URL"])
            tracking = Tracking(str(self.crawler.spider.name), untracked, now, has_workers=has_workers)
            self.crawler.signals.connect(self._on_dropped, signals.item_dropped)
        is_watched = tracking or (run.has_expectations and self._target.key)
        return WatchedTable(self._target, run, tracking) if is_watched else None

    def _on_dropped(self, item: object) -> None:
        """The site still has it, so it must not vanish."""
        if not is_item(item):
            return
        fields: Mapping[str, Any] | None = ItemAdapter(item)
        with suppress(Exception):  # An override may count on what the pipelines before it would have made sure of.
            fields = self.row_for(item, self.crawler.spider)
        key = {name: fields.get(name) for name in self._target.key} if fields is not None else {}
        if key and not any(map(is_blank, key.values())):
            self._dropped.append(snapshot(key))
            if len(self._dropped) >= _DROPS_AT_ONCE:
                self._flush_drops()

    def _flush_drops(self) -> None:
        keys, self._dropped = self._dropped, []
        if keys and self._watched is not None:
            self._writer.queue(partial(self._watched.note_drops, keys))

    def checkpoint(self) -> Deferred[None]:
        self._flush_drops()
        return super().checkpoint().addCallback(self._check_drops)

    def _check_drops(self, _: object) -> None:
        if self._watched is not None and self._watched.has_lost_drops:
            raise DatabaseError("the keys of dropped items could not be noted")

    def _close(self) -> Deferred[None]:
        self._flush_drops()
        watched, self._watched = self._watched, None
        if watched is None:
            return super()._close()
        closed = self._writer.close(partial(watched.settle, ending=self._ending(), is_job=self.crawler.job is not None))
        return closed.addCallback(lambda _: self._count_changes(watched.changes))

    def _ending(self) -> Ending:
        run, job = self.crawler.this_run, self.crawler.job
        verdict = run.verdict
        if job is not None and (job.has_failed or verdict is None):
            return Ending("leave", "the job is unfinished")
        if verdict is None:
            return Ending("save", "the run was not judged")
        if verdict.has_missed:
            return Ending("save", "the run missed its expectations")
        if not verdict.is_complete:
            is_paused = job is not None and not run.is_temporary_job
            return Ending("leave", "the job is unfinished") if is_paused else Ending("store", "the run was partial")
        if verdict.failed_pages or verdict.has_gaps:
            return Ending("store", "pages failed" if verdict.failed_pages else "the run had errors")
        is_partial = self._is_per_machine() and not run.is_supervised
        return Ending("store", "other workers may have files of their own" if is_partial else None)

    def _count_changes(self, counts: Mapping[str, int]) -> None:
        for kind, count in counts.items():
            self.crawler.stats.inc_value(f"changes/{kind}", count)

    def _url(self, options: PipelineSettings) -> str:
        return options.text("DATABASE_URL")

    def _rows_of_job(self) -> int:
        return 0 if self._is_per_machine() else super()._rows_of_job()

    def _is_per_machine(self) -> bool:
        """Workers on other machines have files of their own, under the same name."""
        return bool(ours(self.crawler.settings)["FRONTIER_URL"]) and isinstance(self._target.address, SqliteAddress)


class MySqlPipeline(DatabasePipeline):
    """The same, for projects that keep ``MYSQL_HOST``, ``MYSQL_USER`` and so on as separate settings."""

    def _url(self, options: PipelineSettings) -> str:
        url = super()._url(options)
        uses_url = options["MYSQL_DATABASE"] is None and not url.startswith("sqlite:")
        return url if uses_url else mysql_url(options)
