"""One run's tracking of one table: its start, each batch, what has vanished, and the counts."""

from dataclasses import dataclass
from datetime import datetime, timezone

from twscrape.base.run import Run
from twscrape.base.values import Row
from twscrape.pipelines.database.changes.comparison import Comparison, Layout, Moment
from twscrape.pipelines.database.changes.format import (
    CHANGES,
    FIRST_SEEN,
    FORMAT,
    LAST_CHANGED,
    LAST_SEEN,
    RUN,
    RUNS,
    STAMPS,
    VANISHED,
    key_texts,
)
from twscrape.pipelines.database.destination import Rejected
from twscrape.pipelines.database.errors import DatabaseError, Unavailable
from twscrape.pipelines.database.stored import Key, StoredRows
from twscrape.pipelines.database.table import Block, Table
from twscrape.pipelines.database.values import as_utc
from twscrape.pipelines.keys import key_digest

KINDS = ("new", "changed", "unchanged", "vanished")


@dataclass
class Tracking:
    """What a saved row must remember, for ``replay`` to track it as its run would have."""

    spider: str
    untracked: tuple[str, ...]
    #: For a job, when its first run did. The database's record corrects it.
    started: datetime
    is_replay: bool = False
    #: Other processes may be writing for the same run.
    has_workers: bool = True


class Tracker:
    """Owns one run's entry in a table's history, and the comparison of the batch that is being written."""

    def __init__(self, table: Table, run: Run, tracking: Tracking) -> None:
        self._table, self._run, self._tracking = table, run, tracking
        self._untracked = frozenset((table.column_for(name) or name).lower() for name in tracking.untracked)
        self._id = key_digest([table.target.table, run.identity]).hex()
        self._comparison: Comparison | None = None
        self._layout: Layout | None = None
        #: The keys that a replay has left out.
        self.outdated = set[Key]()
        table.insert_only = frozenset({FIRST_SEEN, LAST_CHANGED})

    def open(self) -> None:
        self._check_table()
        queries = self._table.queries
        for side_table in (CHANGES, RUNS):
            if not queries.has_table(side_table.name):
                queries.create(side_table)
        queries.refuse_newer(RUNS, FORMAT)
        if found := queries.execute(f"SELECT started FROM {RUNS.name} WHERE id = '{self._id}'"):
            self._tracking.started = as_utc(found[0][0])
            return
        facts = {"run": self._run.identity, "crawl": self._run.crawl, "spider": self._tracking.spider}
        same = facts | {"table_name": self._table.target.table, "started": self._started, "format": FORMAT}
        queries.append(RUNS, same, {"id": [self._id]})

    def before_insert(self, blocks: list[Block]) -> list[Block]:
        self._comparison = None
        if not blocks:
            return blocks
        if self._missing():
            now = datetime.now(timezone.utc)
            self._table.add_columns({name: [now if STAMPS[name] == "time" else "text"] for name in STAMPS})
            self._check_table()
        moment = self._begin()
        columns = tuple(dict.fromkeys(name for block in blocks for name in block.columns))
        if self._layout is None or self._layout.schema is not self._table.schema or self._layout.columns != columns:
            self._layout = Layout(self._table, columns, self._untracked, moment)
        self._comparison = Comparison(self._table, blocks, self._layout, moment)
        self.outdated |= self._comparison.outdated
        return self._comparison.blocks_to_write()

    def before_commit(self, rejected: Rejected) -> None:
        if self._comparison is not None:
            self._comparison.record(rejected)

    def note_found(self, keys: list[Row]) -> None:
        """Their rows stay as they are, but do not vanish in this run."""
        if not self._missing():
            run = self._table.queries.literal(self._run.identity)
            stored = StoredRows(self._table, [self._table.key_block(keys)])
            stored.update(f"{RUN} = {run}", only_if=f"{RUN} <> {run} AND {VANISHED} IS NULL")

    def conclude(self, finds_vanished: bool) -> dict[str, int]:
        """The counts of the whole run, over all its processes. Doing it again changes nothing."""
        if self._missing():
            return dict.fromkeys(KINDS, 0)
        queries, moment = self._table.queries, self._begin()
        run, table = queries.literal(moment.run), queries.literal(self._table.target.table)
        is_seen, is_gone = f"{RUN} = {run} AND {LAST_SEEN} >= '{moment.started}'", self._is_gone(moment)
        sums = f"count(CASE WHEN {is_seen} THEN 1 END), count(CASE WHEN {is_gone} THEN 1 END)"
        rows = f"{queries.quoted(self._table.target.table)} WHERE {self._has_key()}"
        ((seen, gone),) = queries.execute(f"SELECT {sums} FROM {rows}")
        if finds_vanished and seen and gone:
            self._mark_vanished(moment, is_gone)
        counts = dict.fromkeys(KINDS, 0) | self._count(f"{CHANGES.name} WHERE run = {run} AND table_name = {table}")
        return counts | {"unchanged": max(seen - counts["new"] - counts["changed"], 0)}

    def _count(self, entries: str) -> dict[str, int]:
        """The items of each kind. One that is back with other values counts as new, which sorts after "changed"."""
        queries, kinds = self._table.queries, ("new", "changed", "vanished")
        sums = ", ".join(f"count(CASE kind WHEN '{kind}' THEN 1 END)" for kind in kinds)
        counts = dict(zip(kinds, queries.execute(f"SELECT {sums} FROM {entries}")[0], strict=True))
        if not counts["changed"]:
            return counts
        # The length is for MySQL, which ignores trailing spaces.
        items = f"SELECT max(kind) AS kind FROM {entries} GROUP BY item_key, length(item_key)"
        return dict(zip(kinds, queries.execute(f"SELECT {sums} FROM ({items}) AS items")[0], strict=True))

    def _is_gone(self, moment: Moment) -> str:
        """Only rows that this spider, with these arguments, was the last to see."""
        queries = self._table.queries
        others = f"crawl = {queries.literal(self._run.crawl)} AND run <> {queries.literal(moment.run)}"
        runs = [queries.literal(run) for (run,) in queries.execute(f"SELECT run FROM {RUNS.name} WHERE {others}")]
        return f"{LAST_SEEN} < '{moment.started}' AND {VANISHED} IS NULL AND {RUN} IN ({', '.join(runs) or 'NULL'})"

    def _mark_vanished(self, moment: Moment, is_gone: str) -> None:
        queries, name = self._table.queries, self._table.target.table
        table, condition = queries.quoted(name), f"{self._has_key()} AND {is_gone}"
        if keys := queries.texts(list(map(queries.text_of, self._table.typed_key())), f"{table} WHERE {condition}"):
            same = {"run": moment.run, "table_name": name, "noticed": moment.now, "kind": "vanished"}
            queries.append(CHANGES, same, {"item_key": key_texts(keys)})
            queries.execute(f"UPDATE {table} SET {VANISHED} = '{moment.now}' WHERE {condition}")

    def _begin(self) -> Moment:
        """A run's workers take turns, so that no two of them record the same change."""
        queries, is_replay = self._table.queries, self._tracking.is_replay
        if self._tracking.has_workers:
            queries.lock(RUNS, f"id = '{self._id}'")
        now = max(datetime.now(timezone.utc), self._tracking.started)
        return Moment(self._run.identity, self._started, self._started if is_replay else queries.moment(now), is_replay)

    @property
    def _started(self) -> str:
        return self._table.queries.moment(self._tracking.started)

    def _has_key(self) -> str:
        quoted = self._table.queries.quoted
        return " AND ".join(f"{quoted(column.name)} IS NOT NULL" for column in self._table.typed_key())

    def _missing(self) -> list[str]:
        return [name for name in STAMPS if name not in self._table.schema.columns]

    def _check_table(self) -> None:
        table = self._table
        if not table.schema.has_unique_key:
            raise DatabaseError(f"DATABASE_TRACK_CHANGES needs a unique key on ({', '.join(table.key)})")
        if not table.schema.is_ours and self._missing():
            self._add_to_users_table()

    def _add_to_users_table(self) -> None:
        table, queries, problem = self._table, self._table.queries, ""
        head = f"ALTER TABLE {queries.quoted(table.target.table)} ADD"
        statements = {name: f"{head} {name} {queries.TYPES[STAMPS[name]]};" for name in self._missing()}
        for statement in statements.values():
            try:
                queries.execute(statement)
                queries.execute("COMMIT")
            except Unavailable:
                raise
            except DatabaseError as error:  # Another worker may have been first.
                queries.execute("ROLLBACK")
                problem = str(error)
        table.describe_again()
        if missing := self._missing():
            advice = " ".join(statements.get(name, "") for name in missing)
            raise DatabaseError(f"DATABASE_TRACK_CHANGES could not add its columns: {problem}. Run: {advice}")
        table.warn(f"DATABASE_TRACK_CHANGES added these columns to your table: {', '.join(statements)}.")
