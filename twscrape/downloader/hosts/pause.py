"""One host's pause, from the first suspicion until the host answers again.

Probes take turns. One is a waiting request, which has passed the middlewares as they are now. The next asks again for
a page that was answered, since all the waiting ones may be broken.
"""

import logging
import math
from collections.abc import Callable
from enum import Enum, auto
from typing import Protocol

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IDelayedCall
from twisted.internet.task import LoopingCall
from twisted.python.failure import Failure

from twscrape.base.page import HOST_DOWN, given_up
from twscrape.base.protocols import Crawler
from twscrape.base.timers import cancel_timer, stop_timer
from twscrape.downloader.hosts.faults import Fault, Faults
from twscrape.downloader.hosts.history import FailingPage, HostHistory
from twscrape.http import Request, Response
from twscrape.http.request import origin_of

logger = logging.getLogger("twscrape.core.downloader.hosts")

DEFAULT_SECONDS = 300
# A port where nothing listens is a restart, which is short, or else the end of the site.
DEFAULT_SECONDS_REFUSED = 35
_FIRST_INTERVAL, _LONGEST_INTERVAL = 0.5, 15.0
_LEAST_PROBE_SECONDS = 2.0
_REMINDER_SECONDS = 30.0
_TRIAL_SECONDS = 30.0
_ROUTING_META = ("proxy", "bindaddress", "download_timeout", "download_slot")


class Line(Protocol):
    """What a pause needs of the downloader."""

    def delay_before(self, request: Request) -> float: ...
    def send_unseen(self, request: Request) -> Deferred[Response]: ...
    def wake_engine(self) -> None: ...


class Stage(Enum):
    #: Pages are failing, and the first probe will tell whether the host is.
    CHECKING = auto()
    #: One page has sent Retry-After, and nothing else has failed.
    ASKED = auto()
    DOWN = auto()
    GIVEN_UP = auto()
    OVER = auto()


class Pause:
    """Owns the requests that wait for a host outside the scheduler, the probes, and the deadline."""

    def __init__(
        self,
        crawler: Crawler,
        line: Line,
        faults: Faults,
        history: HostHistory,
        request: Request,
        on_change: Callable[["Pause", int], None],
    ) -> None:
        """``on_change`` hears by how many the held requests have grown, and of the end."""
        self._crawler, self._line, self._faults, self._history = crawler, line, faults, history
        self._on_change = on_change
        self._now = crawler.reactor.seconds
        self._latest = request
        self.origin = origin_of(request)
        self.slot_keys: set[str] = set()
        self.stage = Stage.CHECKING
        self._began = self._not_before = self._now()
        self._refused_since = math.inf
        self._cause = ""
        self._first_page: FailingPage | None = None
        self._interval = _FIRST_INTERVAL
        self._timer: IDelayedCall | None = None
        self._reminder = LoopingCall(lambda: self._log(logging.INFO, "Still waiting for %s", str(self)))
        self._reminder.clock = crawler.reactor
        self._is_probe_due = self._is_good_pages_turn = self._is_stopped = False
        self._probes: dict[Request, Deferred[Response] | None] = {}
        self._good_page: Deferred[None] | None = None
        self._held: list[Deferred[None]] = []
        self._unjudged: list[Deferred[bool]] = []
        self._handed_back: set[Request] = set()

    def begin(self, page: FailingPage, fault: Fault, is_asked: bool) -> None:
        self._first_page = page
        self._note(fault)
        if is_asked or self._history.good_url is None:
            self._announce(Stage.ASKED if is_asked else Stage.DOWN)
            self._plan_probe()
        else:
            self._is_good_pages_turn = True
            self._set_timer(self._line.delay_before(self._latest), self._probe)

    def __str__(self) -> str:
        now = self._now()
        return (
            f"{self.origin.netloc} ({self._cause}), paused for {now - self._began:.0f} s"
            f" of at most {self._deadline() - self._began:.0f}"
        )

    def wants_request(self) -> bool:
        """Whether the scheduler should hand out a request for this host."""
        return self.stage is Stage.GIVEN_UP or (self._is_probe_due and not self._held)

    def takes_as_probe(self, request: Request) -> bool:
        if not self._is_probe_due:
            return False
        if self.stage is not Stage.GIVEN_UP and self._history.good_url and not self._faults.retries_allowed(request):
            # It would be lost if the host is still down.
            self._is_probe_due, self._is_good_pages_turn = False, True
            self._set_timer(0, self._probe)
            return False
        return True

    def send_probe(self, request: Request, send: Callable[[], Deferred[Response]]) -> Deferred[Response]:
        self._is_probe_due = False
        self._crawler.stats.inc_value("host_pause/probes")
        self._probes[request] = None
        if self.stage is Stage.GIVEN_UP:
            self._set_timer(_TRIAL_SECONDS, self._allow_trial)
        sent = send()
        if request in self._probes:
            self._probes[request] = sent
        return sent

    def refusal(self, request: Request) -> Request | Failure | None:
        """What a request gets in place of a download, if it is not to wait."""
        if self.stage is Stage.GIVEN_UP:
            self._crawler.stats.inc_value("host_pause/requests_failed")
            return Failure(given_up(f"Gave up waiting for {self.origin.netloc} ({self._cause})", HOST_DOWN))
        if not self._is_stopped:
            return None
        if request in self._handed_back:  # Only engine.download() comes again, having no scheduler to wait in.
            return Failure(given_up(f"The crawl closed while {self.origin.netloc} was paused", HOST_DOWN))
        self._handed_back.add(again := request.replace(dont_filter=True))
        return again

    def hold(self) -> Deferred[None]:
        """Fires when the request should ask again."""
        turn: Deferred[None] = Deferred(self._withdraw)
        self._held.append(turn)
        self._on_change(self, 1)
        return turn

    def hear(self, request: Request, result: object, fault: Fault | None) -> Request | Failure | None:
        """Takes the end of any download from the host. Returns the refusal for a probe that was called off."""
        was_probe = request in self._probes
        self._probes.pop(request, None)
        if was_probe and isinstance(result, Failure) and (self._is_stopped or self.stage is Stage.GIVEN_UP):
            return self.refusal(request)
        if fault is not None:
            self._latest = request
            self._hear_fault(fault, was_probe)
        elif was_probe:
            self.end(is_doubtful=False)
        return None

    def excuses(self, page: FailingPage) -> bool | Deferred[bool]:
        """Whether a page's failure is the host's."""
        if self.stage is Stage.CHECKING and not self._is_stopped:
            self._unjudged.append(verdict := Deferred[bool]())
            self._on_change(self, 1)
            return verdict
        if self.stage is Stage.ASKED and page is not self._first_page:
            self._confirm()
        return self.stage in (Stage.DOWN, Stage.CHECKING)

    def end(self, is_doubtful: bool) -> None:
        stage, self.stage = self.stage, Stage.OVER
        self._stop_timers()
        if stage is not Stage.CHECKING:
            seconds = self._now() - self._began
            self._log(logging.INFO, "Going on with %s after %.0f s", self.origin.netloc, seconds)
            self._crawler.stats.inc_value("host_pause/resumed")
            self._history.note_pause(is_doubtful)
        if stage is Stage.ASKED and not is_doubtful:
            self._history.refund()
        self._on_change(self, 0)
        self._judge(False)
        self._history.note_answer(None, self._now())
        self._release(len(self._held))

    def stop(self) -> None:
        """The crawl is closing, so nothing waits any longer."""
        self._is_stopped, self._is_probe_due = True, False
        self._let_go()

    def _hear_fault(self, fault: Fault, was_probe: bool) -> None:
        if self.stage is Stage.GIVEN_UP or self._is_stopped:
            return
        self._note(fault)
        if was_probe:
            self._plan_probe()
        elif fault.asked and self.stage is not Stage.CHECKING:
            self._is_probe_due = False
            self._wait(0)

    def _note(self, fault: Fault) -> None:
        now = self._now()
        self._cause = f"{fault.name}, Retry-After {fault.asked:.3g} s" if fault.asked else fault.name
        self._not_before = max(self._not_before, now + fault.asked)
        self._refused_since = min(self._refused_since, now) if fault.is_refusal else math.inf

    def _deadline(self) -> float:
        settings = self._crawler.settings
        if settings["HOST_PAUSE_MAX"] is not None:
            return self._began + settings.getfloat("HOST_PAUSE_MAX")
        return min(self._began + DEFAULT_SECONDS, self._refused_since + DEFAULT_SECONDS_REFUSED)

    def _announce(self, stage: Stage) -> None:
        self.stage = stage
        self._crawler.stats.inc_value("host_pause/count")
        message = "Pausing %s (%s) until it answers again, for at most %.0f s (HOST_PAUSE_MAX)"
        self._log(logging.WARNING, message, self.origin.netloc, self._cause, self._deadline() - self._began)
        self._reminder.start(_REMINDER_SECONDS, now=False)
        if stage is Stage.DOWN:
            self._history.refund()

    def _confirm(self) -> None:
        if self.stage is Stage.CHECKING:
            self._announce(Stage.DOWN)
            self._judge(True)
        elif self.stage is Stage.ASKED:
            self.stage = Stage.DOWN
            self._history.refund()

    def _plan_probe(self) -> None:
        self._is_probe_due = False
        if self._now() >= self._deadline():
            self._give_up()
            return
        self._wait(max(self._interval, self._line.delay_before(self._latest)))
        self._interval = min(2 * self._interval, _LONGEST_INTERVAL)

    def _wait(self, seconds: float) -> None:
        """The last probe goes at the deadline, unless the host has asked for longer."""
        now, deadline = self._now(), self._deadline()
        step = self._probe if self._not_before <= deadline + _LEAST_PROBE_SECONDS else self._give_up
        due = min(max(now + seconds, self._not_before), deadline)
        self._set_timer((max(due, self._not_before) if step == self._probe else due) - now, step)

    def _probe(self) -> None:
        patience = min(_LONGEST_INTERVAL, max(self._deadline() - self._now(), _LEAST_PROBE_SECONDS))
        self._set_timer(patience, self._on_silence)
        url = self._history.good_url if self._is_good_pages_turn else None
        self._is_good_pages_turn = url is None
        if url is not None:
            self._ask_for_good_page(url)
        else:
            self._is_probe_due = True
            self._release(1)

    def _on_silence(self) -> None:
        """A probe that hangs is left to its timeout, and does not hold up the next."""
        if not self._is_probe_due:
            self._note(Fault("no answer"))
        if self.stage is Stage.CHECKING:
            self._confirm()
        self._plan_probe()

    def _ask_for_good_page(self, url: str) -> None:
        self._cancel_good_page()
        meta = {key: self._latest.meta[key] for key in _ROUTING_META if key in self._latest.meta}
        self._crawler.stats.inc_value("host_pause/probes")
        self._good_page = heard = Deferred[None](lambda _: sent.cancel())
        heard.addBoth(self._on_good_page, heard)
        sent = self._line.send_unseen(Request(url, headers=self._latest.headers, meta=meta))
        sent.addBoth(lambda result: None if heard.called else heard.callback(result))

    def _on_good_page(self, result: object, heard: Deferred[None]) -> None:
        if heard is not self._good_page:
            return
        self._good_page = None
        if (fault := self._faults.of(result)) is None:
            self.end(is_doubtful=True)
        else:
            self._note(fault)
            self._confirm()
            self._plan_probe()

    def _give_up(self) -> None:
        self.stage = Stage.GIVEN_UP
        self._crawler.stats.inc_value("host_pause/given_up")
        message = "Gave up waiting for %s (%s) after %.0f s. Its requests now fail at once. HOST_PAUSE_MAX waits longer"
        self._log(logging.ERROR, message, self.origin.netloc, self._cause, self._now() - self._began)
        self._let_go()
        self._set_timer(max(_TRIAL_SECONDS, self._not_before - self._now()), self._allow_trial)

    def _allow_trial(self) -> None:
        self._is_probe_due = True

    def _let_go(self) -> None:
        self._stop_timers()
        self._judge(True)
        for sent in list(self._probes.values()):
            if sent is not None:
                sent.cancel()
        self._release(len(self._held))

    def _judge(self, is_excused: bool) -> None:
        unjudged, self._unjudged = self._unjudged, []
        self._on_change(self, -len(unjudged))
        for verdict in unjudged:
            verdict.callback(is_excused)

    def _release(self, count: int) -> None:
        released, self._held = self._held[:count], self._held[count:]
        self._on_change(self, -len(released))
        for turn in released:
            turn.callback(None)
        self._line.wake_engine()

    def _withdraw(self, turn: Deferred[None]) -> None:
        if turn in self._held:
            self._held.remove(turn)
            self._on_change(self, -1)

    def _set_timer(self, seconds: float, step: Callable[[], None]) -> None:
        cancel_timer(self._timer)
        if not self._is_stopped:
            self._timer = self._crawler.reactor.callLater(max(seconds, 0), step)

    def _cancel_good_page(self) -> None:
        heard, self._good_page = self._good_page, None
        if heard is not None:
            heard.cancel()

    def _stop_timers(self) -> None:
        cancel_timer(self._timer)
        self._cancel_good_page()
        stop_timer(self._reminder)

    def _log(self, level: int, message: str, *details: object) -> None:
        logger.log(level, message, *details, extra={"spider": self._crawler.spider})
