"""``/metrics``, for Prometheus. Nothing is counted for it: each scrape reads the ledgers."""

from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from twscrape.base.ledger import Ledger
from twscrape.service.watched import Watched, counts_in
from twscrape.service.web.reports import fill_of

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_STATES = ("idle", "queued", "running", "paused", "stalled", "stopping")
_OUTCOMES = ("good", "missed", "failed", "stopped", "retry")

#: Each with its help, and its label beside ``spider``.
COUNTERS = {
    "runs": ("Runs that have ended.", "outcome"),
    "pages": ("Pages, by how they ended.", "end"),
    "items": ("Items, by how they left the pipelines.", "end"),
}
GAUGES = {
    "state": ("1 for the state that the spider is in.", "state"),
    "waiting_pages": ("Pages that the running crawl has queued.", None),
    "next_run_timestamp_seconds": ("When the next run is due.", None),
    "last_success_timestamp_seconds": ("When the last good run ended.", None),
    "last_run_success": ("0 if the last run failed or missed an expectation, and otherwise 1.", None),
    "last_run_duration_seconds": ("How long the last run took.", None),
    "last_run_items": ("Items that the last run scraped.", None),
    "last_run_failed_pages": ("Pages that failed in the last run.", None),
    "last_run_field_fill_ratio": ("The share of the last run's items that have the field.", "field"),
}

_Sample = tuple[str, str | None, float | None]


def exposition(spiders: Sequence[Watched]) -> tuple[bytes, str]:
    """The body and its content type."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Spiders(spiders))
    return generate_latest(registry), _CONTENT_TYPE


class _Spiders(Collector):
    def __init__(self, spiders: Sequence[Watched]) -> None:
        self._spiders = spiders

    def collect(self) -> Iterator[Metric]:
        families = {
            name: family(f"twscrape_{name}", text, labels=["spider", label] if label else ["spider"])
            for family, table in ((CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES))
            for name, (text, label) in table.items()
        }
        for spider in self._spiders:
            for name, label, value in _samples(spider):
                if value is not None:
                    # A field's name may be scraped text, with a lone surrogate in it.
                    labels = [each.encode(errors="backslashreplace").decode() for each in (spider.name, label or "")]
                    families[name].add_metric(labels, value)
        yield from families.values()


def _samples(spider: Watched) -> Iterator[_Sample]:
    yield from (("runs", outcome, spider.outcomes[outcome]) for outcome in _OUTCOMES)
    for key, count in (spider.live.counts() if spider.live else counts_in(Ledger())).items():
        yield *key, spider.counts[key] + count
    yield from (("state", state, state == spider.state) for state in _STATES)
    snapshot = spider.live.snapshot() if spider.live else None
    yield "waiting_pages", None, snapshot.queued if snapshot else 0
    yield "next_run_timestamp_seconds", None, spider.next_run
    yield "last_success_timestamp_seconds", None, spider.last_success
    for run in list(spider.recent)[:1]:
        yield "last_run_success", None, not spider.problems(run)
        yield "last_run_duration_seconds", None, run.ended and run.ended - run.started
        yield "last_run_items", None, run.ledger.scraped
        yield "last_run_failed_pages", None, run.ledger.requests.failed
        yield from (("last_run_field_fill_ratio", name, share) for name, share in fill_of(run.ledger).items())
