"""The JSON that the page is drawn from. Times are seconds since the epoch."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from twscrape.base.ledger import Ledger
from twscrape.base.text import hide_password
from twscrape.job.failed_pages import Record, records_of_crawl
from twscrape.quality.expectations import FILLED, measured_items
from twscrape.quality.history import PastRun
from twscrape.quality.judge import history_of
from twscrape.service.watched import Live, Watched
from twscrape.service.web.access import Denied

VERSION = 1
MAX_RUNS = 60
MAX_FIELDS = 40
MAX_LISTED = 100

Document = dict[str, object]

_LIVE_FIGURES = ("page_rate", "item_rate", "queued", "downloading", "held_back_by", "waiting_for")
_OF_A_FAILED_PAGE = ("url", "method", "reason", "detail")
_OF_A_CHANGE = ("table", "kind", "key", "field", "old", "new")
_MAX_CHARACTERS = 300


def status_of(spider: Watched) -> Document:
    return {
        "name": spider.name,
        "arguments": spider.arguments,
        "state": spider.state,
        "schedule": spider.schedule,
        "next_run": spider.next_run,
        "controls": list(spider.controls()),
        "runs_ended": spider.outcomes.total(),
        "live": spider.live and _live(spider.live),
        "last_run": _summary(spider, spider.recent[0]) if spider.recent else None,
    }


def _live(live: Live) -> Document:
    snapshot = live.snapshot()
    figures = {name: getattr(snapshot, name, None) for name in _LIVE_FIGURES}
    return {"started": live.started, **figures, "ledger": _sums(snapshot.ledger if snapshot else Ledger())}


def _sums(ledger: Ledger) -> Document:
    return {name: value for name, value in ledger.as_dict().items() if name != "tallies"}


def fill_of(ledger: Ledger) -> dict[str, float]:
    """The share of the items that has each of the commonest fields."""
    filled = ledger.tallies(FILLED).most_common(MAX_FIELDS)
    items = measured_items(ledger)
    return {name: min(count / items, 1) for name, count in filled} if items else {}


def _summary(spider: Watched, run: PastRun) -> Document:
    return {
        "id": run.identity,
        "number": run.number or None,
        "started": run.started,
        "ended": run.ended,
        "reason": run.reason,
        "outcome": spider.outcome(run),
        "problems": spider.problems(run),
        "items": run.ledger.scraped,
        "dropped": run.ledger.dropped,
        "pages": run.ledger.requests.scheduled,
        "failed_pages": run.ledger.requests.failed,
        "fields": fill_of(run.ledger),
    }


class Past:
    """A spider's earlier runs. It is made in the reactor's thread, and its methods block."""

    def __init__(self, spider: Watched) -> None:
        self._spider = spider
        self._recent = list(spider.recent)
        self._is_running = spider.live is not None
        self._history = history_of(spider.settings)
        self._tracks_changes = spider.settings.getbool("DATABASE_TRACK_CHANGES")

    def overview(self) -> Document:
        return {
            "version": VERSION,
            "has_history": self._history is not None,
            "pages_to_retry": sum("request" in record for record in self._failed_pages()),
            "runs": [_summary(self._spider, run) for run in self._runs()],
        }

    def in_full(self, identity: str) -> Document:
        run = self._run(identity)
        own = (record for record in self._failed_pages() if _is_of(run, record))
        return {
            "version": VERSION,
            **_summary(self._spider, run),
            "ledger": _sums(run.ledger),
            "tracks_changes": self._tracks_changes,
            "skipped_records": dict(run.ledger.skipped_records),
            "doubts": dict(run.ledger.doubts),
            "failed": [
                {key: _shortened(each.get(key)) for key in _OF_A_FAILED_PAGE} for each in islice(own, MAX_LISTED)
            ],
        }

    def changes(self, identity: str) -> Document:
        """Apart from the rest of a run, since the database may be slow or down."""
        from twscrape.pipelines.database.changes.listing import changes_of_run

        run = self._run(identity)
        found = changes_of_run(self._spider.settings, run.identity, MAX_LISTED + 1) if self._tracks_changes else []
        listed = [{name: _shortened(getattr(each, name)) for name in _OF_A_CHANGE} for each in found[:MAX_LISTED]]
        return {"version": VERSION, "changes": listed, "has_more": len(found) > MAX_LISTED}

    def _run(self, identity: str) -> PastRun:
        for run in self._runs():
            if run.identity == identity:
                return run
        raise Denied(404, f"That is none of the last {MAX_RUNS} runs")

    def _runs(self) -> list[PastRun]:
        """The newest first."""
        history = self._history
        kept = history.runs_of(self._spider.crawl, MAX_RUNS + 1) if history and history.path.exists() else []
        if self._is_running and kept and kept[0].ended is None:
            del kept[0]
        runs = {run.identity: run for run in [*reversed(self._recent), *kept]}
        return sorted(runs.values(), key=lambda run: run.started, reverse=True)[:MAX_RUNS]

    def _failed_pages(self) -> Iterator[Record]:
        path = self._spider.failed_pages_file
        return records_of_crawl(path, self._spider.crawl) if path and self._spider.crawl else iter(())


def _shortened(value: object) -> object:
    """A password goes first, since the cut may leave it unrecognisable."""
    if not isinstance(value, str) or len(value) <= _MAX_CHARACTERS:
        return value
    return f"{hide_password(value)[:_MAX_CHARACTERS]}…"


def _is_of(run: PastRun, record: Record) -> bool:
    with suppress(KeyError, TypeError, ValueError):  # People edit the file.
        return int(run.started) <= datetime.fromisoformat(record["time"]).timestamp() <= (run.ended or float("inf"))
    return False
