"""A job's failed pages, which its frontier keeps until the next run queues them again."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from twscrape.base.account import Key, Share
from twscrape.base.awaiting import Steps
from twscrape.base.page import Page, Rerun
from twscrape.http import Request
from twscrape.job.failed_pages import FailedPagesFile, Record, rerun_of, stamped, with_request
from twscrape.job.requests import decode_request
from twscrape.job.work import Entry, FailedPage, Work, make_key

if TYPE_CHECKING:
    from twscrape.job.job import Job


class Failures:
    """Attaches each failure to its work, so that both are confirmed together."""

    def __init__(self, job: "Job") -> None:
        self._job = job

    def keep_page(self, request: Request, page: Page, record: Record, keys: Iterable[Key], is_fatal: bool) -> None:
        """``keys`` name the counts of the failure itself."""
        job = self._job
        work = job.works.running.get(request) or job.books.loose
        if work.entry is None:
            self._keep(work, FailedPage(json.dumps(stamped(record))))
            return
        rerun = rerun_of(page)
        if page.pipeline_error is not None:
            rerun["claimed"] = [*work.item_keys, *(page.rerun or {}).get("claimed", ())]
        # As it was stored, since the middlewares and the callback have changed it.
        record = with_request(stamped(record), decode_request(work.entry.text, job.values), rerun, job.values)
        entry = work.entry._replace(text=_request_text(record))
        undo = job.books.named(_errors_in(work.share) | Counter(keys))
        work.failures.append(FailedPage(json.dumps(record), entry, undo, is_fatal))

    def keep_media(self, request: Request, rerun: Rerun, record: Record, keys: Iterable[Key]) -> None:
        """The next run queues it like a page."""
        job = self._job
        record = with_request(stamped(record), request, rerun, job.values)
        failure = FailedPage(json.dumps(record))
        if "request" in record:
            host = str(request.meta.get("download_slot", ""))
            entry = Entry(host, 0, 0, make_key(record["id"]), _request_text(record))
            failure = failure._replace(entry=entry, undo=job.books.named(Counter(keys)))
        self._keep(job.current_work() or job.books.loose, failure)

    def keep_download(self, record: Record, source: Request | None) -> None:
        work = self._job.works.running.get(source) or self._job.current_work() or self._job.books.loose
        self._keep(work, FailedPage(json.dumps(stamped(record))))

    def _keep(self, work: Work, failure: FailedPage) -> None:
        work.failures.append(failure)
        if failure.entry is None:
            self._job.crawler.ledger.count_unrepeatable(work.share)

    def write_to(self, file: FailedPagesFile) -> Steps[None]:
        records = yield self._job.frontier.failed_pages()
        file.replace(map(json.loads, records), (yield self._job.frontier.seen_keys()) if records else ())


def _request_text(record: Record) -> str:
    return json.dumps(record["request"], separators=(",", ":"))


def _errors_in(share: Share) -> dict[Key, int]:
    """What another attempt will count again if it still goes wrong."""
    errors = {
        key: count for key, count in share.items() if key[:2] in (("reason", "errors"), ("items", "spider_errors"))
    }
    return errors | dict.fromkeys([("items", "errored"), ("items", "received")], share.get(("items", "errored"), 0))
