"""Lays a snapshot out for the terminal."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TextIO

from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from twscrape.base.account import StoreLedger
from twscrape.extensions.progress.snapshot import Snapshot

_MAX_WIDTH = 100
_MAX_STORES = 3
_BAR_WIDTH = 20


class Screen:
    def __init__(self, terminal: TextIO) -> None:
        self._console = Console(file=terminal)

    def draw(self, snapshot: Snapshot) -> str:
        """The display as text with escape codes, or nothing if the terminal is too low for it."""
        console = self._console
        with console.capture() as capture:
            console.print(panel(snapshot), width=min(console.width - 1, _MAX_WIDTH))
        text = capture.get()
        return text if text.count("\n") < console.height else ""


def panel(snapshot: Snapshot) -> Panel:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True, min_width=9)
    table.add_column(no_wrap=True, overflow="ellipsis", ratio=1)
    table.expand = True
    for label, content in _rows(snapshot):
        table.add_row(label, content)
    title = Text.assemble((_printable(snapshot.spider), "bold"), f"  {timedelta(seconds=int(snapshot.seconds))}")
    return Panel(table, title=title, title_align="left", border_style="cyan")


def _rows(snapshot: Snapshot) -> Iterator[tuple[str, Text]]:
    ledger = snapshot.ledger
    queue = [] if snapshot.queued is None else [_count(snapshot.queued, "queued")]
    yield (
        "Pages",
        _line(_speed(snapshot.pages, snapshot.page_rate), *queue, _count(snapshot.downloading, "downloading")),
    )
    requests = ledger.requests
    lost = [_count(requests.gone, "gone", "yellow"), _count(requests.failed, "failed", "bold red")]
    yield "Requests", _line(_count(requests.answered, "answered"), *lost, _count(requests.waiting, "waiting"))
    not_scraped = [_count(ledger.dropped, "dropped", "yellow"), _count(ledger.in_flight, "in flight")]
    yield "Items", _line(_speed(ledger.scraped, snapshot.item_rate), *not_scraped)
    for name, store in list(ledger.stores.items())[:_MAX_STORES]:
        yield "Stored", _store(name, store)
    if ledger.drops:
        (((pipeline, reason), count),) = ledger.drops.most_common(1)
        yield "Top drop", _count(count, _printable(f"{reason} ({pipeline})"))
    yield "Errors", _errors(snapshot)
    yield "Slot", _bar(snapshot.slot_fill)
    holdup = snapshot.held_back_by or snapshot.waiting_for
    yield "Held by", Text(_printable(holdup), "yellow") if holdup else Text("nothing", "dim")


def _store(name: str, store: StoreLedger) -> Text:
    trouble = {"rejected": store.rejected, "saved for replay": store.saved}
    return _line(
        Text(f"{store.stored:>9,} ", "green").append(f"{store.buffered:>9,} to go", "default"),
        *(_count(count, label, "red") for label, count in trouble.items() if count),
        Text(_printable(name), "dim"),
    )


def _errors(snapshot: Snapshot) -> Text:
    counts = {
        "download": snapshot.download_errors,
        "spider": snapshot.ledger.spider_errors,
        "pipeline": snapshot.ledger.errored,
    }
    return _line(*(_count(count, label, "bold red") for label, count in counts.items()))


def _bar(share: float) -> Text:
    filled = round(min(share, 1) * _BAR_WIDTH)
    full = ("█" * filled, "red" if share > 1 else "cyan")
    return Text.assemble(full, ("░" * (_BAR_WIDTH - filled), "dim"), f" {share:.0%}")


def _speed(total: int, rate: float) -> Text:
    return Text(f"{total:>9,} ", "green").append(f"{rate:>13,.{1 if rate < 100 else 0}f}/s", "default")


def _count(count: int, label: str, style: str = "") -> Text:
    return Text(f"{count:,} {label}", style if count else "dim")


def _line(*parts: Text) -> Text:
    return Text("   ").join(parts)


def _printable(text: str) -> str:
    """Reasons and host names can come from a page, which must not get to move the cursor."""
    return "".join(character if character.isprintable() else " " for character in text)
