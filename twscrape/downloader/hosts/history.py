"""What one host has answered and failed. No clock and no I/O."""

import math
from dataclasses import dataclass
from itertools import islice

from twscrape.downloader.hosts.faults import Fault
from twscrape.http import Request

_FAILURES_IN_A_ROW = 5
# After this many answers one request is evidence enough, as in a crawl that follows "next" from page to page.
# A refused connection cannot be the page's doing, so it needs fewer.
_ANSWERS_TO_BE_TRUSTED, _ANSWERS_BEFORE_REFUSAL = 100, 10
# A page that always sends Retry-After must not pause its host for ever.
_MAX_PAUSES = 30
_MAX_DOUBTFUL_PAUSES = 2
_MAX_FAILING_PAGES = 5000

UNSEEN = object()


@dataclass(slots=True, eq=False)
class FailingPage:
    since: float
    #: Retries that it has spent since the host last answered, and those that it is to get back.
    spent: int = 0
    owed: int = 0
    pauses: int = 0
    doubtful_pauses: int = 0

    def may_pause_host(self) -> bool:
        return self.pauses < _MAX_PAUSES and self.doubtful_pauses < _MAX_DOUBTFUL_PAUSES


class HostHistory:
    """Owns the evidence on which a host is paused, and the retries that are owed to its pages."""

    __slots__ = ("_answered_at", "_row", "answers", "failing", "good_url", "is_exempt", "proxy")

    def __init__(self, is_exempt: bool) -> None:
        self.is_exempt = is_exempt
        self.answers = 0
        #: The latest page that was answered, and is safe to ask for again.
        self.good_url: str | None = None
        self.proxy: object = UNSEEN
        self.failing: dict[int, FailingPage] = {}
        # The pages that have failed since the last answer.
        self._row: set[FailingPage] = set()
        self._answered_at = -math.inf

    def note_proxy(self, proxy: object) -> None:
        """Where proxies take turns, a failure says nothing about the host."""
        if proxy != self.proxy:
            self.is_exempt |= self.proxy is not UNSEEN
            self.proxy = proxy

    def note_answer(self, request: Request | None, sent_at: float) -> None:
        if request is not None:
            self.failing.pop(_key(request), None)
        self._answered_at = max(self._answered_at, sent_at)
        for page in self._row:
            page.spent = 0
        self._row.clear()

    def note_failure(self, request: Request, now: float) -> FailingPage:
        page = self.failing.setdefault(_key(request), FailingPage(now))
        if len(self.failing) > _MAX_FAILING_PAGES:
            self._row.discard(self.failing.pop(next(iter(self.failing))))
        self._row.add(page)
        return page

    def suggests_outage(self, page: FailingPage, fault: Fault, is_last_try: bool) -> bool:
        if not (self.answers or fault.asked) or (fault.status == 500 and self.good_url is None):
            return False
        # A page that was failing while others were answered is probably just broken.
        if not fault.is_refusal and page.since <= self._answered_at:
            return False
        if is_last_try and self._is_enough_alone(fault):
            return True
        fresh = (each for each in self._row if fault.is_refusal or each.since > self._answered_at)
        return len(list(islice(fresh, _FAILURES_IN_A_ROW))) == _FAILURES_IN_A_ROW

    def refund(self) -> None:
        """The failures since the last answer were the host's."""
        for page in self._row:
            page.owed, page.spent = page.owed + page.spent, 0

    def note_pause(self, is_doubtful: bool) -> None:
        """A pause is doubtful if no waiting page was answered at its end."""
        for page in self._row:
            page.pauses += 1
            page.doubtful_pauses += is_doubtful

    def _is_enough_alone(self, fault: Fault) -> bool:
        if fault.is_refusal:
            return self.answers >= _ANSWERS_BEFORE_REFUSAL
        return self.answers >= _ANSWERS_TO_BE_TRUSTED and fault.status != 500 and self.good_url is not None


def settle_retries(request: Request, page: FailingPage, is_excused: bool) -> None:
    """Lowers ``retry_times`` before the middlewares raise it, which serves users' retry middlewares as well."""
    if page.owed or is_excused:
        request.meta["retry_times"] = max(request.meta.get("retry_times", 0) - page.owed, 0) - is_excused
    page.owed = 0
    page.spent += not is_excused


def _key(request: Request) -> int:
    return hash((request.method, request.url, request.body))
