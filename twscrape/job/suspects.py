"""Finds a page that kills the process.

While users' code may be running for a request, that request is noted in a file that outlasts a kill. Those
that a crash leaves there are suspects, and each of them next runs alone. One that is again the only request in hand
at a crash is set aside.
"""

from twisted.internet.interfaces import IDelayedCall

from twscrape import signals
from twscrape.base.protocols import Crawler
from twscrape.base.timers import cancel_timer
from twscrape.http import Request
from twscrape.job.in_hand import InHandFile
from twscrape.job.tracker import WorkTracker
from twscrape.job.work import Work

# A callback may be waiting for some other request, so nothing is held back for longer than this.
_MAX_SECONDS_ALONE = 10


class Suspects:
    """Owns the file of requests in hand, and the suspect whose turn it is."""

    def __init__(self, crawler: Crawler, works: WorkTracker) -> None:
        self._crawler = crawler
        self._works = works
        self._file: InHandFile | None = None
        self._places: dict[Work, int] = {}
        self._timer: IDelayedCall | None = None
        #: The suspect that waits for the others to finish, or that runs alone.
        self.isolated: Work | None = None
        self.is_waiting = False

    def accused(self) -> dict[bytes, int]:
        """The strikes against each lineage that the last run had in hand."""
        settings = self._crawler.settings
        crawl = f"{settings['FRONTIER_URL']} {settings['FRONTIER_NAME'] or self._crawler.spider.name}"
        self._file = InHandFile.in_folder(settings["JOBDIR"]) if settings["JOBDIR"] else InHandFile.borrowed(crawl)
        return {} if self._file is None else self._file.strikes()

    def watch(self) -> None:
        if self._file is not None:
            self._file.begin()
            self._crawler.signals.connect(self._on_sent, signals.request_reached_downloader)
            self._crawler.signals.connect(self.note, signals.request_left_downloader)

    def stop_watching(self) -> None:
        """A crawl that is asked to stop may then be killed, through no fault of its pages."""
        self._end_turn()
        if self._file is not None:
            self._file.close()

    def note(self, request: Request) -> None:
        work = self._works.running.get(request)
        if work is None or self._file is None or work in self._places:
            return
        if (place := self._file.note(work.lineage, work.strikes)) is not None:
            self._places[work] = place

    def clear(self, work: Work | None) -> None:
        if self._file is not None and work in self._places:
            self._file.clear(self._places.pop(work))

    def release(self, work: Work) -> None:
        self.clear(work)
        if work is self.isolated:
            self._end_turn()

    def isolate(self, work: Work) -> None:
        self.isolated, self.is_waiting = work, True
        self._restart_timer()

    def take_turn(self) -> Work | None:
        """The isolated suspect, once it may run."""
        is_overdue = self._timer is None or not self._timer.active()
        if self.is_waiting and (is_overdue or not self._works.running):
            self.is_waiting = False
            self._restart_timer()
            return self.isolated
        if is_overdue:
            self._end_turn()
            self._crawler.engine.wake()
        return None

    def _on_sent(self, request: Request) -> None:
        self.clear(self._works.running.get(request))

    def _restart_timer(self) -> None:
        cancel_timer(self._timer)
        self._timer = self._crawler.reactor.callLater(_MAX_SECONDS_ALONE, self._crawler.engine.wake)

    def _end_turn(self) -> None:
        cancel_timer(self._timer)
        self.isolated, self.is_waiting = None, False
