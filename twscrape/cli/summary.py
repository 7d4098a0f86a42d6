"""The closing summary of a crawl: in words for people, in JSON for schedulers."""

from __future__ import annotations

import json
import os
import sys
import textwrap
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from twscrape.base.shared_settings import LEFT_ALONE, ours
from twscrape.cli.mistakes import save

if TYPE_CHECKING:
    from twscrape.base.ledger import Ledger
    from twscrape.base.settings import Settings
    from twscrape.engine import CrawlResult

_FORMAT_VERSION = 1

_TOP = 5
# Why a page gave no items: a heading, and the prefix of the stats that break it down.
_BREAKDOWNS = {
    "Exceptions in callbacks": "spider_exceptions/",
    "Download errors": "downloader/exception_type_count/",
    "Responses ignored for their status": "httperror/response_ignored_status_count/",
}
_REFUSALS = {
    "robotstxt/forbidden": "forbidden by robots.txt",
    "offsite/filtered": "outside allowed_domains",
    "urllength/request_ignored_count": "too long",
    "dupefilter/filtered": "seen before",
}


def print_summary(spider: str, result: CrawlResult, settings: Settings, is_job: bool, strict: bool) -> None:
    # In a file or a pipe each fact stays on one line, for grep.
    columns = os.get_terminal_size(2).columns if os.isatty(2) else 0
    lines = _summary_lines(spider, result)
    jobdir, requests = settings["JOBDIR"] if is_job else None, result.ledger.requests
    if requests.failed:
        file = ours(settings)["FAILED_PAGES"]
        file = file if file and os.path.isfile(file) else None
        lines += _failure_advice(result.ledger, file, is_job and bool(jobdir or ours(settings)["FRONTIER_URL"]))
    # The log may be off, and a check that was not made looks like one that passed.
    lines += [LEFT_ALONE.format(name) for name in ("EXPECT_ITEMS", "EXPECT_FIELDS") if settings.claims.get(name)]
    if requests.have_all_failed:
        lines.append("Failed: every page failed")
    if jobdir:
        is_done = result.reason == "finished" and not result.exit_status() and not requests.failed
        advice = ". To crawl afresh, use another JOBDIR" if is_done else ""
        lines.append(f"The items are counted over every run of the job in {jobdir}{advice}")
    if result.exit_status(strict) != result.exit_status():
        lines.append(f"Failed: --strict, and there were {result.strict_complaint()}")
    for line in lines:
        print(_folded(line, columns) if 0 < columns < len(line) else line, file=sys.stderr)


def _failure_advice(ledger: Ledger, file: str | None, is_job: bool) -> list[str]:
    listed = f", which are listed in {file}" if file else ""
    if ledger.unrepeatable_pages >= ledger.requests.failed:
        return [f"{'The job is incomplete: only' if is_job else 'Only'} a new crawl can fetch the failed pages{listed}"]
    rest = [f"Only a new crawl can fetch {ledger.unrepeatable_pages:,} of them"] if ledger.unrepeatable_pages else []
    if is_job:
        return [f"The job is incomplete: the same command tries the failed pages again{listed}", *rest]
    return [f"The failed pages are in {file}. To run them again, add: --retry {file}", *rest] if file else []


def _folded(line: str, columns: int) -> str:
    """Break after the heading, so that a sum stays in one piece. A path is never broken."""
    heading, colon, rest = line.partition(": ")
    fill = partial(
        textwrap.fill, width=columns, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    return f"{fill(heading)}:\n{fill(rest, initial_indent='    ')}" if colon else fill(line)


def _summary_lines(spider: str, result: CrawlResult) -> list[str]:
    stats = result.stats
    ending = "finished" if result.reason == "finished" else f"stopped ({result.reason})"
    pages, seconds = stats.get("response_received_count", 0), stats.get("elapsed_time_seconds", 0)
    return [
        f"{spider} {ending} after {seconds:,.1f} s and {pages:,} page{'' if pages == 1 else 's'}",
        *result.ledger.lines(_TOP),
        *_request_lines(stats),
    ]


def _request_lines(stats: Mapping[str, Any]) -> Iterator[str]:
    for heading, prefix in _BREAKDOWNS.items():
        if counts := _counts_under(prefix, stats):
            yield f"{heading}: " + ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(_TOP))
    if refusals := [f"{stats[key]:,} {why}" for key, why in _REFUSALS.items() if stats.get(key)]:
        yield "Requests not sent: " + ", ".join(refusals)


def _counts_under(prefix: str, stats: Mapping[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for key, count in stats.items():
        # An IgnoreRequest from a downloader middleware is a refusal, not an error.
        if str(key).startswith(prefix) and not key.endswith(("/count", ".IgnoreRequest")):
            counts[key.removeprefix(prefix).rpartition(".")[2]] += count
    return counts


class StatsFile:
    """The file of ``--stats-json``, if one was asked for."""

    def __init__(self, path: str | None, spider: str | None) -> None:
        self._path = path
        self._spider = spider
        # A bad path fails before the crawl, and a killed crawl does not leave an earlier run's success.
        self.write(exit_status=None)

    def write(self, exit_status: int | None, result: CrawlResult | None = None) -> None:
        if self._path is None:
            return
        document = {"version": _FORMAT_VERSION, "spider": self._spider, "exit_status": exit_status, **_outcome(result)}
        save("--stats-json", self._path, json.dumps(document, indent=2, default=_plain, skipkeys=True) + "\n")


def outdate_stats_file(words: list[str]) -> None:
    """Before the settings and the spider load, so that a failure there does not leave an earlier run's success."""
    if words[:1] != ["exec"] and {"crawl", "runspider"} & set(words):
        parser = ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("--stats-json", nargs="?")
        StatsFile(parser.parse_known_args(words)[0].stats_json, spider=None)


def _outcome(result: CrawlResult | None) -> dict[str, object]:
    if result is None:
        return dict.fromkeys(("reason", "ledger", "stats"))
    stats = {str(key): value for key, value in result.stats.items()}
    return {"reason": result.reason, "ledger": result.ledger.as_dict(), "stats": stats}


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return list(value) if isinstance(value, (set, frozenset)) else str(value)
