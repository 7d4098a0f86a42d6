"""Loading a rejects or saved-rows file into the stores that it was meant for. Blocking."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

from twscrape.base.account import StoreLedger
from twscrape.base.loading import load_if_present
from twscrape.base.protocols import Crawler
from twscrape.base.settings import SETTINGS_PRIORITIES, BaseSettings
from twscrape.base.values import Row, snapshot
from twscrape.exceptions import ConfigurationError
from twscrape.pipelines.base import PipelineSettings
from twscrape.pipelines.database.destination import Destination
from twscrape.pipelines.database.loader import Loader
from twscrape.pipelines.database.records import read_records
from twscrape.pipelines.database.store import OwnStore, StorePipeline
from twscrape.pipelines.database.target import SqliteAddress, Target, mysql_url, parse_url
from twscrape.pipelines.database.watched import WatchedTable

_RECORDED = {"DATABASE_TABLE": "table", "ITEM_KEY": "key", "DATABASE_COLUMNS": "columns"}
_URL_SETTINGS = ("DATABASE_URL", "MYSQL_DATABASE")


def replay(
    path: Path, settings: BaseSettings, make_crawler: Callable[[], Crawler] | None = None
) -> list[tuple[Destination, StoreLedger]]:
    """The file is checked whole first, and never changed. Rows that fail again go to a new one.

    A user's own store is built for a crawler from ``make_crawler``, which never runs.
    """
    batch_size = int(PipelineSettings(settings, {}).number("DATABASE_BATCH_SIZE", 1))
    leftovers = next(p for n in count(2) if not (p := path.with_stem(f"{path.stem}.{n}")).exists())
    work = [(Loader(target, leftovers, leftovers), rows) for target, rows in _by_target(path, settings, make_crawler)]
    with ExitStack() as stack:
        for loader, _ in work:
            stack.callback(loader.close)
            loader.open()
        return [(loader.target, _load(loader, rows, batch_size)) for loader, rows in work]


def _load(loader: Loader, rows: list[Row], batch_size: int) -> StoreLedger:
    ledger = StoreLedger()
    ledger.offer(len(rows))
    for start in range(0, len(rows), batch_size):
        batch = rows[start : start + batch_size]
        loader.load(batch).book(ledger, batch)
    if isinstance(table := loader.target, WatchedTable) and table.left_out:
        ledger.note(f"{table.left_out:,} of these were left out, because a later run stored them or found them gone.")
    return ledger


def _by_target(
    path: Path, settings: BaseSettings, make_crawler: Callable[[], Crawler] | None
) -> list[tuple[Destination, list[Row]]]:
    groups: dict[str, tuple[Destination, list[Row]]] = {}
    for record in read_records(path):
        place = repr([record.get(name) for name in ("store", "pipeline", "tracking", *_RECORDED.values())])
        if place not in groups:
            is_own = "pipeline" in record and not _is_set(settings, "DATABASE_TABLE", "cmdline")
            own = _own_store(record["pipeline"], make_crawler()) if is_own and make_crawler else None
            groups[place] = own or _tracked(_target(record, settings), record, settings), []
        groups[place][1].append(snapshot(record["item"]))
    return list(groups.values())


def _own_store(class_path: str, crawler: Crawler) -> OwnStore:
    cls = load_if_present(class_path)
    if not (isinstance(cls, type) and issubclass(cls, StorePipeline)):
        raise ConfigurationError(
            f"The rows were meant for {class_path}, which is not a StorePipeline that can be imported from here."
            " Run this in its project, or load them into a table with -s DATABASE_TABLE=NAME"
        )
    return OwnStore(cls.from_crawler(crawler), PipelineSettings(crawler.settings, cls.custom_settings))


def _target(record: dict[str, Any], settings: BaseSettings) -> Target:
    if "table" not in record and not _is_set(settings, "DATABASE_TABLE", "cmdline"):
        raise ConfigurationError(
            f"A record from {record.get('store', 'the file')} names no table. Choose one with -s DATABASE_TABLE=NAME"
        )
    recorded = {s: record[name] for s, name in _RECORDED.items() if name in record}
    options = PipelineSettings(
        settings, {s: value for s, value in recorded.items() if not _is_set(settings, s, "cmdline")}
    )
    return Target.from_options(options, _url(record.get("store") if "table" in record else None, settings))


def _tracked(target: Target, record: dict[str, Any], settings: BaseSettings) -> Destination:
    is_off = _is_set(settings, "DATABASE_TRACK_CHANGES", "cmdline") and not settings.getbool("DATABASE_TRACK_CHANGES")
    is_tracked = "tracking" in record and target.key and not is_off
    return WatchedTable.for_replay(target, record["tracking"]) if is_tracked else target


def _url(store: str | None, settings: BaseSettings) -> str:
    """The command line decides. Otherwise the settings must agree with the record, which has no password."""
    options = PipelineSettings(settings, {})
    names = [name for name in _URL_SETTINGS if _is_set(settings, name, "project") and settings[name]]
    urls = {name: options.text(name) if name == "DATABASE_URL" else mysql_url(options) for name in names}
    for name, url in urls.items():
        if store is None or _is_set(settings, name, "cmdline"):
            return url
    if store is None:
        return options.text("DATABASE_URL")
    address = parse_url(store)
    for url in urls.values():
        if parse_url(url).absolute() == address:
            return url
    if urls or not isinstance(address, SqliteAddress):
        raise ConfigurationError(
            f"The rows were meant for {address}, which the settings do not name. Say where to load them"
            " with -s DATABASE_URL=..."
        )
    return store


def _is_set(settings: BaseSettings, name: str, priority: str) -> bool:
    return (settings.getpriority(name) or 0) >= SETTINGS_PRIORITIES[priority]
