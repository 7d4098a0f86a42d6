"""One view of all the workers, for the live display and the web page.

The totals are the job's, from Redis. Each worker leaves its rates, and what holds it back, in a file in its folder.
"""

import json
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twisted.internet.task import LoopingCall

from twscrape import signals
from twscrape.base.files import replacing
from twscrape.base.ledger import Ledger
from twscrape.base.timers import stop_timer
from twscrape.cli.workers.children import Streams
from twscrape.engine import Crawler
from twscrape.extensions.progress.extension import REDRAW_SECONDS, meter_of, wants_display
from twscrape.extensions.progress.footer import Footer
from twscrape.extensions.progress.snapshot import Snapshot
from twscrape.extensions.wiring import start_timer

if TYPE_CHECKING:
    from twscrape.service.watched import Counts

_FILE = "progress.json"
_REPORT_SECONDS = 0.5
_STALE_SECONDS = 5
_DRAIN_SECONDS = 2
_SUMMED = ("page_rate", "item_rate", "downloading", "download_errors")
_NAMED = ("held_back_by", "waiting_for")


class Reporter:
    """A worker's side."""

    def __init__(self, crawler: Crawler, folder: Path) -> None:
        self._crawler = crawler
        self._path = folder / _FILE
        crawler.signals.connect(self._begin, signals.engine_started)
        crawler.signals.connect(self._end, signals.spider_closed)
        self._timer: LoopingCall | None = None

    def _begin(self) -> None:
        self._meter = meter_of(self._crawler)
        self._timer = start_timer(self._crawler, _REPORT_SECONDS, self._report, now=False)

    def _end(self) -> None:
        stop_timer(self._timer)
        with suppress(OSError):
            self._path.unlink()

    def _report(self) -> None:
        snapshot, draft = self._meter.read(), self._path.with_suffix(".draft")
        figures = {name: getattr(snapshot, name) for name in (*_SUMMED, *_NAMED, "slot_fill")}
        # The job reports a full disk.
        with suppress(OSError), replacing(self._path, draft):
            draft.write_text(json.dumps(figures))


class Overview:
    """The supervisor's side. To the web page, which reads it from another thread, it is the running crawl."""

    def __init__(self, crawler: Crawler, web: str | None, strict: bool, stop: Callable[[], None]) -> None:
        self._crawler = crawler
        self._web = web
        self._strict = strict
        self._stop = stop
        self._footer = Footer(sys.stderr) if wants_display(crawler.settings) else None
        self._snapshot: Snapshot | None = None
        self._next_update = 0.0
        self.is_wanted = bool(web or self._footer)
        self.streams: Streams = (None, None)
        self.started = time.time()
        self.state = "running"

    @contextmanager
    def showing(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._web:
                from twscrape.cli.page import page_in_thread

                stack.enter_context(page_in_thread(self._crawler, self, self._web, self._strict))
            if self._footer:
                from twscrape.extensions.progress.view import Screen

                self._screen = Screen(terminal := sys.stderr)
                stack.enter_context(self._footer.below_other_output())
                stack.enter_context(self._relaying(partial(self._footer.write_above, terminal, redraw=False)))
            yield

    def is_due(self) -> bool:
        return self.is_wanted and time.monotonic() >= self._next_update

    def update(self, ledger: Ledger, folders: list[Path], is_stopping: bool) -> None:
        self._next_update = time.monotonic() + REDRAW_SECONDS
        self.state = "stopping" if is_stopping else "running"
        reports = list(filter(None, map(_report_in, folders)))
        figures: dict[str, Any] = {name: sum(each[name] for each in reports) for name in _SUMMED}
        figures |= {name: _commonest([each[name] for each in reports], len(folders)) for name in _NAMED}
        pages = ledger.requests
        self._snapshot = Snapshot(
            spider=f"{self._crawler.spider.name}, {len(folders)} worker{'s' * (len(folders) != 1)}",
            seconds=time.time() - self.started,
            pages=pages.answered + pages.gone + pages.failed,
            queued=max(pages.waiting - figures["downloading"], 0),
            slot_fill=max((each["slot_fill"] for each in reports), default=0),
            ledger=ledger,
            **figures,
        )
        if self._footer:
            self._footer.show(self._screen.draw(self._snapshot))

    def snapshot(self) -> Snapshot | None:
        return self._snapshot

    def counts(self) -> "Counts":
        from twscrape.service.watched import counts_in

        return counts_in(self._snapshot.ledger if self._snapshot else Ledger())

    def controls(self) -> dict[str, Callable[[], object]]:
        return {"stop": self._stop} if self.state == "running" else {}

    @contextmanager
    def _relaying(self, write: Callable[[str], object]) -> Iterator[None]:
        """What a worker wrote straight to the terminal would land in the middle of the display."""
        source, sink = os.pipe()
        self.streams = (sink if os.isatty(1) else None, sink)

        def relay() -> None:
            with open(source, errors="backslashreplace") as lines:
                for line in lines:
                    # The workers must be able to go on writing when the terminal has gone.
                    with suppress(OSError):
                        write(line)

        thread = threading.Thread(target=relay, name="twscrape relay", daemon=True)
        thread.start()
        try:
            yield
        finally:
            os.close(sink)
            thread.join(_DRAIN_SECONDS)  # A process that a spider started may keep the pipe open.


def _report_in(folder: Path) -> dict[str, Any]:
    """Empty for a worker that is loading, closing or blocked."""
    with suppress(OSError, ValueError):
        if time.time() - (folder / _FILE).stat().st_mtime < _STALE_SECONDS:
            return dict(json.loads((folder / _FILE).read_text()))
    return {}


def _commonest(answers: list[str | None], workers: int) -> str | None:
    for answer, count in Counter(filter(None, answers)).most_common(1):
        return answer if count == workers else f"{answer}, in {count} of {workers} workers"
    return None
