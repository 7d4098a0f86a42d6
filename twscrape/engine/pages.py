"""Decides how each request has ended, counts it, and sees that a failed one can be run again."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from twisted.internet.defer import Deferred, fail
from twisted.python.failure import Failure

from twscrape.base.account import Key
from twscrape.base.awaiting import call_deferred
from twscrape.base.current import current_request
from twscrape.base.page import HOST_DOWN, RERUN, Page, Rerun
from twscrape.base.protocols import StoresMedia
from twscrape.base.settings import BaseSettings
from twscrape.base.shared_settings import ours
from twscrape.base.text import hide_password
from twscrape.exceptions import ConfigurationError, IgnoreRequest, StopDownload
from twscrape.http import Request, Response
from twscrape.http.request import meta_of, origin_of
from twscrape.scheduler import Scheduler
from twscrape.spiders.middlewares.httperror import HttpError

if TYPE_CHECKING:
    from twscrape.engine.crawler import Crawler
    from twscrape.job.failed_pages import FailedPagesFile

logger = logging.getLogger("twscrape.core.engine")

_GONE = (404, 410)
_MAX_DETAIL = 300
# They stop the crawl, with an exit status of their own choosing.
_EXITS = (SystemExit, KeyboardInterrupt)


class Trouble(NamedTuple):
    """Why a page failed. Pages are counted by ``kind``, so that quotes nothing."""

    kind: str
    detail: str = ""
    is_handled: bool = False


class _FailedDownload(NamedTuple):
    record: dict[str, object]
    #: Those of its counts in the ledger.
    keys: list[Key]


_KILLS_THE_PROCESS = Trouble("killed the process")
_UNREACHED = Trouble("not reached")


def _key_fields(settings: BaseSettings) -> list[str]:
    """An ``ITEM_KEY`` that no list can be made of is a project's own. Our pipelines would refuse it."""
    with suppress(ConfigurationError):
        return [str(name).strip() for name in settings.getlist("ITEM_KEY")]
    return []


class Pages:
    """Owns the pages that are in the Scraper, and the file of those that failed."""

    def __init__(self, crawler: "Crawler") -> None:
        self._crawler = crawler
        self._ledger = crawler.ledger
        self._requests = crawler.ledger.requests
        settings = crawler.settings
        self._path = ours(settings)["FAILED_PAGES"]
        can_run_again = self._path or settings["JOBDIR"] or ours(settings)["FRONTIER_URL"]
        self._key_fields = _key_fields(settings) if can_run_again else None
        self._file: FailedPagesFile | None = None
        self.in_hand: dict[object, Page] = {}
        # Listed only if their page does not fail too, since running that again would make them again.
        self._failed_downloads: dict[Page, list[_FailedDownload]] = {}

    @property
    def file(self) -> "FailedPagesFile":
        if self._file is None:
            from twscrape.job.failed_pages import FailedPagesFile  # Most crawls never need it.

            self._file = FailedPagesFile(self._crawler)
        return self._file

    def open(self, request: Request, status: int) -> Page:
        # Taken out of the meta, which callbacks often hand on to other requests.
        page = self.in_hand[request] = Page(status, meta_of(request).pop(RERUN, None), self._key_fields)
        return page

    def end(self, request: Request, page: Page) -> None:
        self.in_hand.pop(request, None)
        downloads = self._failed_downloads.pop(page, ()) if self._failed_downloads else ()
        if page.is_cut_off:
            self._keep_unreached(request, page)
            return
        if page.rerun is not None and "record" in page.rerun:
            self.file.settled.add(page.rerun["record"])
        has_raised = page.spider_error is not None or page.pipeline_error is not None
        if page.refusal is None and not has_raised:
            self.count(request, "gone" if page.status in _GONE else "answered")
        elif page.is_replaced and not has_raised:
            self._requests.withdraw(None if self._crawler.job is None else self._crawler.job.end(request))
        elif isinstance(ending := _ending_of(page), Trouble):
            self._fail(request, page, ending, downloads)
            return
        else:
            self.count(request, ending)
        for failed in downloads:
            self._list_download(failed, request)

    def count(self, request: Request, term: str) -> None:
        job = self._crawler.job
        self._requests.end(term, None if job is None else job.end(request))

    def set_aside(self, request: Request) -> None:
        self._fail(request, Page(0, request.meta.get(RERUN), None), _KILLS_THE_PROCESS)

    def _fail(self, request: Request, page: Page, trouble: Trouble, downloads: Iterable[_FailedDownload] = ()) -> None:
        job = self._crawler.job
        share = None if job is None else job.end(request)
        keys = self._ledger.count_failed_page(trouble.kind, _host_of(request), trouble.is_handled, share)
        record = _record(request, trouble)
        if job is not None:
            keys += [key for failed in downloads for key in (*failed.keys, ("requests", "scheduled"))]
            job.failures.keep_page(request, page, record, keys, is_fatal=trouble is _KILLS_THE_PROCESS)
        elif self._path:
            self.file.add(record, request, page)

    def count_download(self, request: Request, status: int, error: BaseException | None) -> None:
        """For a request that went past the scheduler. Only whoever asked for it could ask again."""
        if failed := self._count_past_scheduler(request, status, error, is_handled=True):
            if (page := self.in_hand.get(current_request.get())) is None:
                self._list_download(failed)
            else:
                self._failed_downloads.setdefault(page, []).append(failed)

    def count_media(
        self, request: Request, status: int, error: BaseException | None, pipeline: str, item: object
    ) -> None:
        if failed := self._count_past_scheduler(request, status, error, is_handled=False):
            again, rerun = request.replace(callback=None, errback=None, dont_filter=True), Rerun(media=(pipeline, item))
            if self._crawler.job is not None:
                self._crawler.job.failures.keep_media(again, rerun, *failed)
            elif self._path:
                self.file.add(failed.record, again, Page(status, rerun, None))

    def store_media(self, result: Response | Failure, request: Request, page: Page) -> Deferred[None]:
        """Gives a media file that is run again to its pipeline, since it has no callback."""
        assert page.rerun is not None
        name, item = page.rerun["media"]

        def store(response: Response) -> Deferred[object]:
            for pipeline in getattr(self._crawler.engine.scraper.itemproc, "middlewares", ()):
                if type(pipeline).__name__ == name and isinstance(pipeline, StoresMedia):
                    return pipeline.store_late(response, request, item)
            raise LookupError(f"{name} is not in ITEM_PIPELINES")

        def note(failure: Failure) -> None:
            page.refusal = failure.value
            logger.warning("Could not get %s for %s: %r", request, name, failure.value)

        stored = fail(result) if isinstance(result, Failure) else call_deferred(store, result)
        return stored.addCallbacks(lambda _: None, note)

    def _count_past_scheduler(
        self, request: Request, status: int, error: BaseException | None, is_handled: bool
    ) -> _FailedDownload | None:
        share, ending = self._ledger.current_share(), _ending_of_download(status, error, is_handled)
        page, closing = self.in_hand.get(current_request.get()), self._crawler.engine.close_reason
        self._requests.schedule(share)
        if not isinstance(ending, Trouble):
            self._requests.end(ending, share)
            return None
        if page is not None and not status and (closing == "shutdown" or (closing and ending.kind == HOST_DOWN)):
            page.is_cut_off = True
            return None
        keys = self._ledger.count_failed_page(ending.kind, _host_of(request), is_handled, share)
        return _FailedDownload(_record(request, ending), keys)

    def _list_download(self, failed: _FailedDownload, source: Request | None = None) -> None:
        if self._crawler.job is not None:
            self._crawler.job.failures.keep_download(failed.record, source)
        elif self._path:
            self.file.add(failed.record)

    def _keep_unreached(self, request: Request, page: Page) -> None:
        """A ``--retry`` that is stopped has struck out the pages that led to this one."""
        if self._crawler.this_run.scope == "retry" and self._path and "record" not in (page.rerun or ()):
            self.file.add(_record(request, _UNREACHED), request, page)

    def close(self, reason: str) -> None:
        if self._crawler.this_run.scope == "retry" and isinstance(queue := self._crawler.engine.scheduler, Scheduler):
            while request := queue.mqs.pop(lambda host: True):
                self._keep_unreached(request, Page(0, request.meta.get(RERUN), None))
        if self._path and (self._requests.failed or Path(self._path).exists()):
            self.file.close(is_whole=reason == "finished")


def _ending_of(page: Page) -> str | Trouble:
    ending = _ending_of_download(page.status, page.refusal, page.is_handled and page.spider_error is None)
    if isinstance(ending, Trouble):
        return ending
    if (error := page.spider_error) is not None:
        return Trouble(f"{type(error).__name__} in the spider", _detail(error), isinstance(error, _EXITS))
    if page.pipeline_error is not None:
        # The item is counted as errored, and that is what decides the exit status.
        pipeline, error = page.pipeline_error
        return Trouble(f"{type(error).__name__} in {pipeline}", _detail(error), is_handled=True)
    return ending


def _ending_of_download(status: int, error: BaseException | None, is_handled: bool) -> str | Trouble:
    if status in _GONE:
        return "gone"
    if error is None:
        return "answered"
    if isinstance(error, HttpError) or status >= 300:
        return Trouble(f"status {status}", "", is_handled)
    if kind := getattr(error, "failure_kind", None):
        return Trouble(kind, _detail(error), is_handled)
    if isinstance(error, (IgnoreRequest, StopDownload)):
        return "skipped"
    return Trouble(type(error).__name__, _detail(error), is_handled or isinstance(error, _EXITS))


def _record(request: Request, trouble: Trouble) -> dict[str, object]:
    return {
        "url": hide_password(request.url),
        "method": request.method,
        "reason": trouble.kind,
        "detail": trouble.detail,
    }


def _detail(error: BaseException) -> str:
    with suppress(Exception):
        return hide_password(str(error))[:_MAX_DETAIL]
    return "unprintable"


def _host_of(request: Request) -> str:
    with suppress(ValueError):
        return origin_of(request).host or "no host"
    return "no host"
