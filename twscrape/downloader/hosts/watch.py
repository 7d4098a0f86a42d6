"""Sees the end of every download before the middlewares do, and pauses a host that is in trouble."""

import math
from collections.abc import Callable

from twisted.internet.defer import Deferred

from twscrape.base.protocols import Crawler
from twscrape.downloader.hosts.faults import Fault, Faults
from twscrape.downloader.hosts.history import FailingPage, HostHistory, settle_retries
from twscrape.downloader.hosts.pause import Line, Pause, Stage
from twscrape.exceptions import ConfigurationError
from twscrape.http import Request, Response
from twscrape.http.request import meta_of, origin_of, url_of
from twscrape.http.urls import Origin, parse_origin

MAX_HOSTS = 20_000
_MAX_GOOD_PAGE_SIZE = 2 << 20


class HostWatch:
    """Owns each host's history and pause. A host is a scheme, name and port, but it pauses the slots that it uses."""

    def __init__(self, crawler: Crawler, line: Line) -> None:
        self._crawler = crawler
        self._line = line
        self.is_on = _is_wanted(crawler)
        self._faults = Faults(crawler.settings)
        self._statuses = self._faults.statuses
        self._histories: dict[Origin, HostHistory] = {}
        self._is_stopped = False
        self.pauses: dict[Origin, Pause] = {}
        self._by_slot: dict[str, set[Pause]] = {}
        #: The requests that wait in a pause, and so take up no room in the downloader.
        self.held = 0
        #: Told the slot and URL of each host's first good page, for other workers to ``trust``.
        self.on_first_answer: Callable[[str, str], None] | None = None

    def observe(self, result: object, request: Request) -> object:
        """Returns the result, or a Deferred of it while it is not known whose fault it is."""
        if not isinstance(result, Response) or result.status in self._statuses:
            return self._observe_failure(result, request)
        origin, meta = origin_of(request), meta_of(request)
        history = self._histories.get(origin) or self._add(origin)
        history.answers += 1
        if meta.get("proxy") != history.proxy:
            self._note_proxy(history, request)
        if result.status == 200 and request.method == "GET" and len(result.body) <= _MAX_GOOD_PAGE_SIZE:
            if history.good_url is None and self.on_first_answer is not None:
                self.on_first_answer(meta.get("download_slot", ""), request.url)
            history.good_url = url_of(request)
        if history.failing:
            if origin in self.pauses:
                self.pauses[origin].hear(request, result, None)
            else:
                history.note_answer(request, self._crawler.reactor.seconds() - meta.get("download_latency", 0))
        return result

    def trust(self, url: str) -> None:
        """Another worker has had this page."""
        origin = parse_origin(url)
        history = self._histories.get(origin) or self._add(origin)
        if history.good_url is None:
            history.good_url, history.answers = url, history.answers + 1

    def pause_for(self, request: Request) -> Pause | None:
        origin = _origin(request)
        if origin is None or origin not in self.pauses:
            return None
        self._note_proxy(self._histories[origin], request)
        if pause := self.pauses.get(origin):
            self._block_slot(pause, request)
        return pause

    def has_room(self, key: str) -> bool:
        return all(pause.wants_request() for pause in self._by_slot.get(key, ()))

    def has_given_up(self, key: str) -> bool:
        return any(pause.stage is Stage.GIVEN_UP for pause in self._by_slot.get(key, ()))

    def is_paused(self, request: Request) -> bool:
        origin = _origin(request) if self.pauses else None
        return origin is not None and origin in self.pauses and self.pauses[origin].stage is not Stage.GIVEN_UP

    def waited_for(self) -> list[str]:
        return [str(pause) for pause in self.pauses.values() if pause.stage in (Stage.ASKED, Stage.DOWN)]

    def stop(self) -> None:
        self._is_stopped = True
        for pause in list(self.pauses.values()):
            pause.stop()

    def _observe_failure(self, result: object, request: Request) -> object:
        origin, fault = _origin(request), self._faults.of(result)
        if origin is None or (fault is None and origin not in self.pauses):
            return result
        history = self._histories.get(origin) or self._add(origin)
        self._note_proxy(history, request)
        pause = self.pauses.get(origin)
        if pause is not None and (refusal := pause.hear(request, result, fault)) is not None:
            return refusal
        if fault is None or history.is_exempt or not self._faults.retries_allowed(request):
            return result
        page = history.note_failure(request, self._crawler.reactor.seconds())
        pause = pause or self._pause_if_in_trouble(history, request, page, fault)
        verdict = pause is not None and pause.excuses(page)
        if isinstance(verdict, Deferred):
            settled = verdict.addCallback(lambda is_excused: settle_retries(request, page, is_excused))
            return settled.addCallback(lambda _: result)
        settle_retries(request, page, verdict)
        return result

    def _pause_if_in_trouble(
        self, history: HostHistory, request: Request, page: FailingPage, fault: Fault
    ) -> Pause | None:
        # A proxy may give each request another address, to which a Retry-After does not apply.
        is_asked = fault.asked > 0 and not history.proxy and page.may_pause_host()
        is_last_try = request.meta.get("retry_times", 0) - page.owed >= self._faults.retries_allowed(request)
        if self._is_stopped or not (is_asked or history.suggests_outage(page, fault, is_last_try)):
            return None
        pause = Pause(self._crawler, self._line, self._faults, history, request, self._on_change)
        self.pauses[pause.origin] = pause
        self._block_slot(pause, request)
        pause.begin(page, fault, is_asked)
        return pause

    def _note_proxy(self, history: HostHistory, request: Request) -> None:
        history.note_proxy(request.meta.get("proxy"))
        if history.is_exempt and (pause := self.pauses.get(origin_of(request))):
            pause.end(is_doubtful=False)

    def _block_slot(self, pause: Pause, request: Request) -> None:
        pause.slot_keys.add(key := request.meta.get("download_slot", ""))
        self._by_slot.setdefault(key, set()).add(pause)

    def _on_change(self, pause: Pause, more_held: int) -> None:
        self.held += more_held
        if more_held > 0:
            self._line.wake_engine()
        if pause.stage is Stage.OVER and self.pauses.get(pause.origin) is pause:
            del self.pauses[pause.origin]
            for key in pause.slot_keys:
                self._by_slot[key].remove(pause)
                if not self._by_slot[key]:
                    del self._by_slot[key]

    def _add(self, origin: Origin) -> HostHistory:
        if len(self._histories) >= MAX_HOSTS + len(self.pauses):
            self._forget_half()
        history = self._histories[origin] = HostHistory(is_exempt=origin.scheme not in ("http", "https"))
        return history

    def _forget_half(self) -> None:
        """Those that have answered least."""
        unpaused = [origin for origin in self._histories if origin not in self.pauses]
        for origin in sorted(unpaused, key=lambda each: self._histories[each].answers)[: MAX_HOSTS // 2]:
            del self._histories[origin]


def _is_wanted(crawler: Crawler) -> bool:
    given = crawler.settings["HOST_PAUSE_MAX"]
    seconds = math.inf if given is None else crawler.settings.getfloat("HOST_PAUSE_MAX")
    if not seconds >= 0:
        raise ConfigurationError(f"HOST_PAUSE_MAX must be a number of seconds, or 0 for no pauses, not {given!r}")
    return seconds > 0 and crawler.settings.getbool("RETRY_ENABLED")


def _origin(request: Request) -> Origin | None:
    try:
        return origin_of(request)
    except ValueError:
        return None
