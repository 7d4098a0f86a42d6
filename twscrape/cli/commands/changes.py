import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from itertools import chain

from twscrape.base.text import one_line
from twscrape.cli.command import ScrapyCommand
from twscrape.cli.mistakes import CommandError
from twscrape.exceptions import UsageError
from twscrape.feeds.exporters import CsvItemExporter, JsonItemExporter
from twscrape.pipelines.database.changes.listing import Change, ChangeHistory, TrackedRun, open_history
from twscrape.quality.judge import history_of

_MAX_SHOWN = 100
_ALL = 2**31


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "[options] [spider]"
    _short_desc = "List what the last run found new, changed and vanished"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--run", metavar="RUN", help='its number in "twscrape runs", its identity, or "all" (default: the last)')
        add("--key", help="only the item with this ITEM_KEY, in all runs unless --run is given")
        add("--field", help="only this column, in all runs unless --run is given")
        add("--kind", choices=("new", "changed", "vanished"), help="only this kind of change")
        add("--format", choices=("text", "csv", "json"), default="text", help="how to print them (default: text)")

    def run(self, args: list[str], opts: Namespace) -> None:
        if len(args) > 1:
            raise UsageError("Give at most one spider's name")
        spider = args[0] if args else None
        if spider:
            self._adopt_settings_of(spider)
        numbers = self._run_numbers()
        with open_history(self.settings) as history:
            runs = _chosen(history, spider, opts, numbers)
            wanted = {"kind": opts.kind, "key": opts.key, "field": opts.field}
            listed = ((run, history.changes(run=run.identity, **wanted)) for run in runs)
            if opts.format == "text":
                if not _print(listed, numbers):
                    number = numbers.get(runs[0].identity, runs[0].identity)
                    print(f"No changes in run {number}." if len(runs) == 1 else "No changes.")
            else:
                _export(chain.from_iterable(changes for _, changes in listed), opts.format, numbers)

    def _adopt_settings_of(self, spider: str) -> None:
        """It may name a database of its own."""
        from twscrape.spiders.discovery import get_spider_loader

        loader = get_spider_loader(self.settings)
        if spider in loader.list():
            loader.load(spider).update_settings(self.settings)

    def _run_numbers(self) -> dict[str, str]:
        history = history_of(self.settings)
        runs = history.runs(limit=_ALL) if history and history.path.exists() else []
        return {run.identity: str(run.number) for run in runs}


def _chosen(history: ChangeHistory, spider: str | None, opts: Namespace, numbers: dict[str, str]) -> list[TrackedRun]:
    whose = f" of the spider {spider}" if spider else ""
    if not (runs := [run for run in history.runs() if spider in (None, run.spider)]):
        raise CommandError(
            f"{history.address} has no tracked run{whose}."
            " Set DATABASE_TRACK_CHANGES and ITEM_KEY and crawl, or name the database with -s DATABASE_URL=..."
        )
    if opts.run in (None, "all"):
        return runs if opts.run or opts.key is not None or opts.field is not None else runs[-1:]
    if not (runs := [run for run in runs if opts.run in (run.identity, numbers.get(run.identity))]):
        raise CommandError(f"{history.address} has no tracked run {opts.run}{whose}")
    return runs


def _print(listed: Iterable[tuple[TrackedRun, Iterator[Change]]], numbers: dict[str, str]) -> bool:
    """Returns whether there was any."""
    is_empty = True
    for run, changes in listed:
        table = None
        heading = f"Run {numbers.get(run.identity, run.identity)} of {run.spider}"
        for change in changes:
            if change.table != table:
                table, is_empty = change.table, False
                print(one_line(f"{heading}, started {run.started.astimezone():%Y-%m-%d %H:%M}, table {table}"))
            values = f"  {change.field}: {_shown(change.old)} -> {_shown(change.new)}" if change.field else ""
            print(one_line(f"  {change.kind:8}  {change.key}{values}"))
    return not is_empty


def _shown(value: str | None) -> str:
    if value is None:
        return "NULL"
    return f"{value[:_MAX_SHOWN]}..." if len(value) > _MAX_SHOWN else value if value.strip() else repr(value)


def _export(changes: Iterable[Change], form: str, numbers: dict[str, str]) -> None:
    exporter_class = CsvItemExporter if form == "csv" else JsonItemExporter
    exporter = exporter_class(sys.stdout.buffer, encoding="utf-8", indent=0)
    exporter.start_exporting()
    change = None
    for change in changes:
        run, time = numbers.get(change.run, change.run), change.time.isoformat(timespec="seconds")
        exporter.export_item(change._asdict() | {"run": run, "time": time})
    exporter.finish_exporting()
    if form == "json":
        print()
    elif change is None:
        print(",".join(Change._fields))
