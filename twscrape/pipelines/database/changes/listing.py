"""Reads the history of the database that some settings name. Blocking. It raises ConfigurationError."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from twscrape.base.settings import BaseSettings
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.base import PipelineSettings
from twscrape.pipelines.database.changes.format import CHANGES, FORMAT, RUNS
from twscrape.pipelines.database.errors import DatabaseError
from twscrape.pipelines.database.queries import Queries
from twscrape.pipelines.database.target import Address, SqliteAddress, Target, parse_url, url_in
from twscrape.pipelines.database.values import as_utc

_PAGE = 2000
_PATIENCE = 20


class Change(NamedTuple):
    #: The run's identity, as ``RUN_HISTORY`` has it.
    run: str
    time: datetime
    table: str
    #: "new", "changed" or "vanished". Only "changed" has a field and values.
    kind: str
    #: The key as text, or a JSON list of texts for a key of several fields.
    key: str
    field: str | None
    old: str | None
    new: str | None


class TrackedRun(NamedTuple):
    identity: str
    spider: str
    started: datetime


def changes_of_run(settings: BaseSettings, identity: str, limit: int = 1000) -> list[Change]:
    """The first ``limit``, in the order that they were found. There are none if the run tracked nothing."""
    with open_history(settings) as history:
        return list(islice(history.changes(run=identity), limit))


class ChangeHistory:
    def __init__(self, address: Address, queries: Queries | None) -> None:
        self.address = address
        self._queries = queries if queries is not None and queries.has_table(RUNS.name) else None
        if self._queries is not None:
            self._queries.refuse_newer(RUNS, FORMAT)

    def runs(self) -> list[TrackedRun]:
        """The oldest first."""
        sql = f"SELECT run, spider, started FROM {RUNS.name} ORDER BY started"
        rows = self._queries.execute(sql) if self._queries else ()
        return list({run: TrackedRun(run, spider, as_utc(started)) for run, spider, started in rows}.values())

    def changes(
        self, *, run: str | None = None, kind: str | None = None, key: str | None = None, field: str | None = None
    ) -> Iterator[Change]:
        if (queries := self._queries) is None:
            return
        wanted = {"run": run, "kind": kind, "item_key": key, "field": field}
        filters = "".join(f" AND {name} = {queries.literal(text)}" for name, text in wanted.items() if text is not None)
        select = f"SELECT id, run, noticed, table_name, kind, item_key, field, old_value, new_value FROM {CHANGES.name}"
        last = 0
        while rows := queries.execute(f"{select} WHERE id > {last}{filters} ORDER BY id LIMIT {_PAGE}"):
            yield from (Change(identity, as_utc(time), *rest) for _, identity, time, *rest in rows)
            last = rows[-1][0]


@contextmanager
def open_history(settings: BaseSettings) -> Iterator[ChangeHistory]:
    """It creates and changes nothing."""
    address = parse_url(url_in(PipelineSettings(settings, {})))
    if isinstance(address, SqliteAddress) and not address.path.exists():
        yield ChangeHistory(address, None)
        return
    try:
        with closing(Target(address, RUNS.name, (), {}, _PATIENCE).session(lambda warning: None)) as table:
            table.connect_to_read()
            yield ChangeHistory(address, table.queries)
    except DatabaseError as error:
        raise ConfigurationError(f"Cannot read the changes in {address}: {error}") from None
