"""Finds a page that kills the process.

While users' code may be running for a request, that request is noted in a mapped file, which outlasts a kill. Those
that a crash leaves there are suspects, and each of them next runs alone. One that is again the only request in hand
at a crash is set aside.
"""

import mmap
from pathlib import Path

from twisted.internet.interfaces import IDelayedCall

from twscrape import signals
from twscrape.base.protocols import Crawler
from twscrape.http import Request
from twscrape.job.tracker import WorkTracker
from twscrape.job.work import KEY_SIZE, Work

SUSPECT, GUILTY = 1, 2

_FILE = "in-hand"
# Each place holds a lineage, and then 0 if it is free, or else one more than the work's strikes.
_PLACE_SIZE = KEY_SIZE + 1
_PLACES = 960
# A callback may be waiting for some other request, so nothing is held back for longer than this.
_MAX_SECONDS_ALONE = 10


class Suspects:
    """Owns the file of requests in hand, and the suspect whose turn it is."""

    def __init__(self, crawler: Crawler, works: WorkTracker) -> None:
        self._crawler = crawler
        self._works = works
        self._path = Path(folder, _FILE) if (folder := crawler.settings["JOBDIR"]) else None
        self._map: mmap.mmap | None = None
        self._free = list(range(0, _PLACES * _PLACE_SIZE, _PLACE_SIZE))
        self._places: dict[Work, int] = {}
        self._timer: IDelayedCall | None = None
        #: The suspect that waits for the others to finish, or that runs alone.
        self.isolated: Work | None = None
        self.is_waiting = False

    def accused(self) -> dict[bytes, int]:
        """The strikes against each lineage that the last run had in hand."""
        data = self._path.read_bytes() if self._path and self._path.is_file() else b""
        places = [data[at : at + _PLACE_SIZE] for at in range(0, len(data) - KEY_SIZE, _PLACE_SIZE)]
        in_hand = [place for place in places if place[-1]]
        return {place[:-1]: min(place[-1], GUILTY) if len(in_hand) == 1 else SUSPECT for place in in_hand}

    def watch(self) -> None:
        if self._path is None:
            return
        # Written in full, since a mapped page that the disk has no room for would kill the process.
        with self._path.open("w+b") as file:
            file.write(bytes(_PLACES * _PLACE_SIZE))
            file.flush()
            self._map = mmap.mmap(file.fileno(), 0)
        self._crawler.signals.connect(self._on_sent, signals.request_reached_downloader)
        self._crawler.signals.connect(self.note, signals.request_left_downloader)

    def stop_watching(self) -> None:
        """A crawl that is asked to stop may then be killed, through no fault of its pages."""
        self._end_turn()
        if self._map is not None:
            self._map[:] = bytes(len(self._map))
            self._map.close()
            self._map = None

    def note(self, request: Request) -> None:
        work = self._works.running.get(request)
        if self._map is not None and work is not None and self._free and work not in self._places:
            at = self._places[work] = self._free.pop()
            self._map[at : at + _PLACE_SIZE] = b"%b%c" % (work.lineage, work.strikes + 1)

    def clear(self, work: Work | None) -> None:
        if self._map is not None and work in self._places:
            self._free.append(at := self._places.pop(work))
            self._map[at + KEY_SIZE] = 0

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
        self._cancel_timer()
        self._timer = self._crawler.reactor.callLater(_MAX_SECONDS_ALONE, self._crawler.engine.wake)

    def _cancel_timer(self) -> None:
        if self._timer is not None and self._timer.active():
            self._timer.cancel()

    def _end_turn(self) -> None:
        self._cancel_timer()
        self.isolated, self.is_waiting = None, False
