from argparse import ArgumentParser, Namespace
from datetime import datetime
from statistics import median

from rich.console import Console
from rich.table import Table
from rich.text import Text

from twscrape.cli.command import ScrapyCommand
from twscrape.cli.mistakes import CommandError
from twscrape.exceptions import UsageError
from twscrape.quality.expectations import FILLED, measured_items
from twscrape.quality.history import BASELINE_RUNS, PastRun, RunHistory
from twscrape.quality.judge import history_of

_BARS = "▁▂▃▄▅▆▇█"
_COLOURS = {"good": "green", "accepted": "green", "missed": "red", "failed": "red"}


class Command(ScrapyCommand):
    requires_crawler_process = False
    _syntax = "[options] [spider | run's number]"
    _short_desc = "Show the runs in RUN_HISTORY, or one of them in full"

    def add_options(self, parser: ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("-n", "--last", type=int, default=20, metavar="N", help="show the last N runs (20)")
        parser.add_argument("--accept", action="store_true", help="take that run, or the last, as the new normal")

    def run(self, args: list[str], opts: Namespace) -> None:
        if len(args) > 1 or opts.last < 1:
            raise UsageError("Give one spider's name or one run's number, and --last 1 or more")
        history = history_of(self.settings)
        if history is None:
            raise CommandError("There is no history: set RUN_HISTORY to a file, such as runs.db, and crawl")
        if not history.path.exists():
            raise CommandError(f"There is no run in {history.path} yet")
        spider = args[0] if args else None
        is_one = spider is not None and spider.isdecimal()
        runs = [history.run(int(args[0]))] if is_one else history.runs(spider, opts.last + BASELINE_RUNS)
        if not runs:
            raise CommandError(f"{history.path} has no run{f' of the spider {spider}' if spider else ''}")
        if opts.accept:
            _accept(history, runs[0])
        elif is_one:
            print(*_in_full(runs[0]), sep="\n")
        else:
            _print_table(runs, opts.last)


def _accept(history: RunHistory, run: PastRun) -> None:
    history.accept(run)
    size = f"{run.ledger.scraped:,} items" if run.reason == "finished" else "its fields as full as they were"
    print(f"Run {run.number} of {run.spider}, with {size}, is the new normal for EXPECT_MAX_FALL.")
    if run.ledger.missed:
        print(f"The next run stores as usual. What this one held back is listed by: twscrape runs {run.number}")


def _in_full(run: PastRun) -> list[str]:
    took = "" if run.ended is None else f", {run.reason} after {run.ended - run.started:,.1f} s"
    filled, items = run.ledger.tallies(FILLED), max(measured_items(run.ledger), 1)
    fields = ", ".join(
        f"{name if name.isprintable() else ascii(name)} {count / items:.0%}" for name, count in filled.items()
    )
    return [
        f"Run {run.number}: {_title(run)}, started {_started(run)}{took}: {_outcome(run)}",
        *run.ledger.lines(top=20),
        *([f"Fields filled: {fields}"] if fields else []),
    ]


def _print_table(runs: list[PastRun], count: int) -> None:
    table = Table(box=None, pad_edge=False)
    for title in ("Run", "Started", "Spider", "Outcome", "Items", "Change", "Dropped", "Failed", "Took"):
        table.add_column(title, justify="left" if title in ("Started", "Spider", "Outcome") else "right", no_wrap=True)
    for at, run in reversed(list(enumerate(runs[:count]))):
        ledger, outcome = run.ledger, _outcome(run)
        figures = [
            f"{ledger.scraped:,}",
            _change(run, runs[at + 1 :]),
            f"{ledger.dropped:,}",
            f"{ledger.requests.failed:,}",
        ]
        took = "" if run.ended is None else f"{run.ended - run.started:,.0f} s"
        name = Text(_title(run)[:30])
        table.add_row(
            str(run.number), _started(run), name, Text(outcome, _COLOURS.get(outcome, "yellow")), *figures, took
        )
    Console(width=200).print(table)
    for newest in {run.crawl: run for run in reversed(runs[:count])}.values():
        counts = [run.ledger.scraped for run in reversed(runs[:count]) if run.crawl == newest.crawl]
        bars = "".join(_BARS[each * (len(_BARS) - 1) // max(*counts, 1)] for each in counts)
        print(f"\nItems of {_title(newest)}: {bars}", *(f"  Missed: {each}" for each in newest.ledger.missed), sep="\n")


def _change(run: PastRun, earlier: list[PastRun]) -> str:
    good = [
        each.ledger.scraped for each in earlier if each.crawl == run.crawl and _outcome(each) in ("good", "accepted")
    ]
    usual = median(good[:BASELINE_RUNS] or [0])
    is_whole = run.reason == "finished" and run.outcome != "retry"
    return f"{run.ledger.scraped / usual - 1:+.0%}" if usual and is_whole else ""


def _outcome(run: PastRun) -> str:
    return "accepted" if run.is_accepted else run.outcome


def _title(run: PastRun) -> str:
    return f"{run.spider} {run.arguments}".strip()


def _started(run: PastRun) -> str:
    return f"{datetime.fromtimestamp(run.started):%Y-%m-%d %H:%M}"
