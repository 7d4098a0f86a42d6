"""Keeps a row that would empty a stored value out of its table, until the run has its verdict.

Such rows wait in a side table, written in the transaction of their batch. So they outlast a kill, a row that comes
again after one is there once, and whichever worker sees the job end can settle them all.

Those that a job moves to a file leave a receipt there, since it may be killed before it has counted them.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timezone

from twscrape.base.rejects import encode_record, restore_item
from twscrape.base.run import Run
from twscrape.base.values import Row
from twscrape.pipelines.database.destination import Rejected
from twscrape.pipelines.database.errors import DatabaseError, Unavailable
from twscrape.pipelines.database.queries import SideTable
from twscrape.pipelines.database.stored import Key, StoredRows, texts_of
from twscrape.pipelines.database.table import Block, Table
from twscrape.pipelines.keys import key_digest

FORMAT = 1
#: ``run`` and ``crawl`` are digests that include the table's name, ``slot`` is one of the row's key, and ``record``
#: is a line of a rejects file. A receipt has a ``run`` of its own, and its ``record`` is ``[saved, rejected]``.
HELD = SideTable(
    "_twscrape_held",
    {"run": "token", "slot": "token", "crawl": "token", "held": "time", "record": "text", "format": "integer"},
    primary_key=("run", "slot"),
)

_EMPTY = frozenset({"", "[]", "{}", "\\x"})
_PAGE = 200


class HeldRows:
    """One run's held rows of one table."""

    def __init__(self, table: Table, run: Run) -> None:
        self._table = table
        self._run, self._crawl = (key_digest([table.target.table, name]).hex() for name in (run.identity, run.crawl))
        self._receipts = key_digest([table.target.table, run.identity, "receipts"]).hex()
        self._is_ours = f"run = '{self._run}'"
        self._started = datetime.now(timezone.utc)
        self._has_table = self.has_held = False
        self._to_hold: dict[str, Row] = {}
        self._refused: Rejected = []

    def before_insert(self, blocks: list[Block]) -> list[Block]:
        self._to_hold, self._refused = {}, []
        if not blocks or not self._table.schema.has_unique_key:
            return blocks
        stored = StoredRows(self._table, blocks)
        keys, earlier = self._emptying(blocks, stored), {}
        if self.any():
            # A later row must not overtake the one that is held under its key.
            by_slot = {_slot(key): key for block_keys in stored.keys for key in block_keys}
            earlier = self._among(by_slot)
            keys.update(by_slot[slot] for slot in earlier)
        if not keys:
            return blocks
        rows = [pair for at, block in enumerate(blocks) for pair in zip(stored.keys[at], block.rows, strict=True)]
        if problem := self._create():
            self._refused = [(row, problem) for key, row in rows if key in keys]
        else:
            for slot, row in ((_slot(key), row) for key, row in rows if key in keys):
                self._to_hold[slot] = earlier[slot] = earlier.get(slot, {}) | row
        return list(stored.without(blocks, keys))

    def before_commit(self, rejected: Rejected) -> None:
        rejected += self._refused
        if not self._to_hold:
            return
        self.has_held = True
        queries = self._table.queries
        now = queries.moment(datetime.now(timezone.utc))
        records = [encode_record("", "", row).decode() for row in self._to_hold.values()]
        same = {"run": self._run, "crawl": self._crawl, "held": now, "format": FORMAT}
        queries.append(HELD, same, {"slot": list(self._to_hold), "record": records})

    def any(self) -> bool:
        sql = f"SELECT 1 FROM {HELD.name} WHERE {self._is_ours} LIMIT 1"
        return self._exists() and bool(self._table.queries.execute(sql))

    def some(self) -> dict[str, Row]:
        """By slot. Empty only when none is held."""
        if not self._exists():
            return {}
        page = f"(SELECT slot, record FROM {HELD.name} WHERE {self._is_ours} ORDER BY slot LIMIT {_PAGE}) AS page"
        return {slot: _row(record) for slot, record in self._table.queries.texts(["slot", "record"], page)}

    def take(self, slots: Sequence[str], keep: Callable[[list[str]], None]) -> None:
        """Deletes the rows, once ``keep`` has had the slots of those that no other worker took first."""
        queries = self._table.queries
        condition = f"{self._is_ours} AND slot IN ({', '.join(map(queries.literal, slots))})"
        queries.lock(HELD, condition)
        keep([slot for (slot,) in queries.texts(["slot"], f"{HELD.name} WHERE {condition}")])
        queries.execute(f"DELETE FROM {HELD.name} WHERE {condition}")

    def write_receipt(self, name: str, saved: int, rejected: int) -> None:
        queries = self._table.queries
        now = queries.moment(datetime.now(timezone.utc))
        same = {"run": self._receipts, "crawl": self._crawl, "held": now, "format": FORMAT}
        queries.append(HELD, same, {"slot": [name], "record": [json.dumps([saved, rejected])]})

    def receipts(self) -> list[tuple[str, int, int]]:
        source = f"{HELD.name} WHERE run = '{self._receipts}'"
        found = self._table.queries.texts(["slot", "record"], source) if self._exists() else ()
        return [(name, *json.loads(record)) for name, record in found]

    def forget_earlier_runs(self) -> None:
        """What killed runs of this crawl left behind is out of date after a good one."""
        if self._exists():
            queries = self._table.queries
            others = f"run NOT IN ('{self._run}', '{self._receipts}')"
            older = f"crawl = '{self._crawl}' AND held < '{queries.moment(self._started)}' AND {others}"
            for (run,) in queries.execute(f"SELECT DISTINCT run FROM {HELD.name} WHERE {older}"):
                queries.execute(f"DELETE FROM {HELD.name} WHERE run = {queries.literal(run)} AND {older}")

    def _emptying(self, blocks: list[Block], stored: StoredRows) -> set[Key]:
        empty_in: dict[str, list[Key]] = {}
        for block, keys in zip(blocks, stored.keys, strict=True):
            for name, values in block.by_name().items():
                texts = texts_of(values)
                if None in texts or not _EMPTY.isdisjoint(map(str.strip, texts)):  # type: ignore[arg-type]
                    empty = [key for key, text in zip(keys, texts, strict=True) if _is_empty(text) and None not in key]
                    empty_in.setdefault(name, []).extend(empty)
        table = self._table
        expressions = [table.queries.text_of(table.schema.columns[name.lower()]) for name in empty_in]
        old = stored.read(expressions, [key for keys in empty_in.values() for key in keys])
        places = enumerate(empty_in.values(), len(table.key))
        return {key for at, keys in places for key in keys if key in old and not _is_empty(old[key][at])}

    def _among(self, slots: Iterable[str]) -> dict[str, Row]:
        queries, found = self._table.queries, dict[str, Row]()
        for condition, parameters in queries.matching([queries.column(HELD, "slot")], [list(slots)]):
            source = f"{HELD.name} WHERE {self._is_ours} AND {condition}"
            found |= {slot: _row(record) for slot, record in queries.texts(["slot", "record"], source, parameters)}
        return found

    def _exists(self) -> bool:
        if not self._has_table and self._table.queries.has_table(HELD.name):
            self._table.queries.refuse_newer(HELD, FORMAT)
            self._has_table = True
        return self._has_table

    def _create(self) -> str | None:
        """Says why it cannot."""
        try:
            if not self._has_table:
                self._table.queries.create(HELD)
        except Unavailable:
            raise
        except DatabaseError as error:
            self._table.queries.execute("ROLLBACK")
            return f"it would empty a stored value, and cannot wait for the run's verdict in {HELD.name}: {error}"
        return None


def _is_empty(text: str | None) -> bool:
    return text is None or text.strip() in _EMPTY


def _slot(key: Key) -> str:
    return key_digest(key).hex()


def _row(record: str) -> Row:
    parsed = json.loads(record)
    return restore_item(parsed["item"], parsed.get("types", {}))
