"""The downloader: passes each request through the middleware and its host's slot to a handler."""

import logging
from functools import partial
from typing import Any, TypeVar

from twisted.internet.defer import Deferred, fail, succeed
from twisted.python.failure import Failure

from twscrape import signals
from twscrape.base.awaiting import as_deferred, is_deferred
from twscrape.base.protocols import Crawler, Spider
from twscrape.downloader.client.descriptors import socket_budget
from twscrape.downloader.handlers import DownloadHandlers
from twscrape.downloader.hosts.pause import Pause
from twscrape.downloader.hosts.watch import HostWatch
from twscrape.downloader.middleware_chain import DownloaderMiddlewareManager
from twscrape.downloader.slot import Slot, SlotLimits
from twscrape.exceptions import CannotResolveHostError, DownloadCancelledError
from twscrape.http import Request, Response
from twscrape.http.request import meta_of, origin_of, peek_meta

logger = logging.getLogger("twscrape.core.downloader")

T = TypeVar("T")

_SLOT_IDLE_SECONDS = 60.0
_STALL_SECONDS = 1.0


class Downloader:
    """Owns the requests being downloaded, and the slots that limit each host's share of them."""

    DOWNLOAD_SLOT = "download_slot"

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.settings = settings = crawler.settings
        self.signals = crawler.signals
        self.total_concurrency = settings.getint("CONCURRENT_REQUESTS")
        self.domain_concurrency = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        self.ip_concurrency = settings.getint("CONCURRENT_REQUESTS_PER_IP")
        self.randomize_delay = settings.getbool("RANDOMIZE_DOWNLOAD_DELAY")
        self.slots: dict[str, Slot] = {}
        # A list, because one Request object may be downloading twice.
        self.active: list[Request] = []
        self._limits = SlotLimits(crawler)
        self.per_slot_settings = self._limits.per_slot
        self._limits.check(self.ip_concurrency or self.domain_concurrency)
        self._addresses = crawler.address_book
        self._now = crawler.reactor.seconds
        self._next_slot_gc = self._now() + _SLOT_IDLE_SECONDS
        self._reached = crawler.signals.channel(signals.request_reached_downloader)
        self._downloaded = crawler.signals.channel(signals.response_downloaded)
        self._left = crawler.signals.channel(signals.request_left_downloader)
        self._most_sockets = socket_budget()
        if self.total_concurrency > self._most_sockets:
            message = "The limit of open files allows %d of the %d CONCURRENT_REQUESTS. `ulimit -n` raises it"
            logger.warning(message, self._most_sockets, self.total_concurrency)
        self.host_watch = HostWatch(crawler, self)
        self.handlers = DownloadHandlers(crawler)
        self.middleware = DownloaderMiddlewareManager.from_crawler(crawler)

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        """Fires with a Response, or with the Request that a middleware wants scheduled instead."""
        self.active.append(request)
        outcome: Deferred[Any]
        answer = self.middleware.run_request_hooks(request)
        try:
            if answer is None:
                outcome = self._enqueue_request(request)
            elif is_deferred(answer):
                outcome = self._enqueue_when_released(answer, request)
            else:
                outcome = as_deferred(answer)
        except Exception:
            outcome = fail()
        return outcome.addBoth(self._conclude, request)

    def needs_backout(self) -> bool:
        busy = len(self.active) - self.host_watch.held
        return 0 < self.total_concurrency <= busy or busy >= self._most_sockets

    def get_slot_key(self, request: Request) -> str:
        key: str | None = peek_meta(request).get(self.DOWNLOAD_SLOT)
        if key is not None:
            return key
        host = _host_of(request)
        return (self._addresses.known(host) or host) if self.ip_concurrency else host

    def _get_slot_key(self, request: Request, spider: Spider | None = None) -> str:
        return self.get_slot_key(request)

    def _get_slot(self, request: Request, spider: Spider | None = None) -> tuple[str, Slot]:
        key = self.get_slot_key(request)
        return key, self.slots.get(key) or self._open_slot(key)

    def has_room(self, key: str) -> bool:
        """Whether one more request for this slot would start without queueing behind others."""
        # A request may have been scheduled under its host's name, before the address was known.
        if self.ip_concurrency:
            key = self._addresses.known(key) or key
        if self.host_watch.pauses and not self.host_watch.has_room(key):
            return False
        slot = self.slots.get(key)
        if slot is None:
            return True
        if slot.approaching and not slot.transferring and not slot.queue:
            return slot.admits_another_approach(self.total_concurrency // 2) or self._is_stalled(slot)
        return slot.has_room()

    def _is_stalled(self, slot: Slot) -> bool:
        """While anything is downloading, the middleware may be waiting for that, as for a slow robots.txt."""
        is_overdue = self._now() - slot.last_approach > _STALL_SECONDS
        return is_overdue and not any(each.transferring for each in self.slots.values())

    def slot_limits(self, key: str) -> tuple[int, float]:
        """The concurrency and delay that hold for a slot now, whether or not it has been used."""
        slot = self.slots.get(key) or self._new_slot(key)
        is_failing_at_once = self.host_watch.pauses and self.host_watch.has_given_up(key)
        return slot.concurrency, 0 if is_failing_at_once else max(slot.delay, slot.least_delay)

    def keep_apart(self, request: Request, seconds: float) -> None:
        """Gives the request's slot a delay that neither chance nor AutoThrottle shortens."""
        _, slot = self._get_slot(request)
        slot.least_delay, slot.delay = seconds, max(slot.delay, seconds)

    def delay_before(self, request: Request) -> float:
        _, slot = self._get_slot(request)
        return max(slot.lastseen + slot.download_delay() - self._now(), 0)

    def send_unseen(self, request: Request) -> Deferred[Response]:
        """Past the middlewares, the signals and the slot's queue."""
        self._get_slot(request)[1].lastseen = self._now()
        return self.handlers.download_request(request)

    def delayed_slots(self) -> dict[str, float]:
        """The delay of each slot whose next request has to wait for it."""
        now = self._now()
        return {key: slot.delay for key, slot in self.slots.items() if slot.is_delayed(now)}

    def close(self) -> Deferred[list[None]]:
        """Fails whatever is still waiting or downloading. Fires when the handlers have closed."""
        self.host_watch.stop()
        for slot in list(self.slots.values()):
            slot.close()
            while slot.queue:
                slot.queue.popleft()[1].errback(DownloadCancelledError("The downloader was closed."))
        return self.handlers.close()

    def _conclude(self, result: object, request: Request) -> Any:
        result = self.middleware.run_result_hooks(result, request)
        if is_deferred(result):
            # The slot has room already, and the middleware may be waiting for a request that needs it.
            self.wake_engine()
            return result.addBoth(self._deactivate, request)
        self.active.remove(request)
        return result

    def _deactivate(self, result: T, request: Request) -> T:
        self.active.remove(request)
        return result

    def _enqueue_when_released(self, held: Deferred[object], request: Request) -> Deferred[object]:
        _, slot = self._get_slot(request)
        slot.approaching += 1
        slot.last_approach = self._now()

        def proceed(answer: object) -> object:
            slot.approaching -= 1
            slot.is_bypassed = isinstance(answer, Response)
            self.wake_engine()
            return self._enqueue_request(request) if answer is None else answer

        return held.addBoth(proceed)

    def _enqueue_request(self, request: Request) -> Deferred[Response]:
        if self.ip_concurrency and self._needs_address(request):
            lookup = self._addresses.look_up(origin_of(request).host)
            return lookup.addErrback(_use_name, request).addCallback(lambda found: self._enter_slot(request, found[0]))
        return self._enter_slot(request, self.get_slot_key(request))

    def _needs_address(self, request: Request) -> bool:
        """Behind a proxy a name may not resolve here at all, and the look-up would give away what is crawled."""
        meta = request.meta
        return bool(_host_of(request)) and meta.get(self.DOWNLOAD_SLOT) is None and not meta.get("proxy")

    def _enter_slot(self, request: Request, key: str) -> Deferred[Response]:
        slot = self.slots.get(key) or self._open_slot(key)
        meta_of(request)[self.DOWNLOAD_SLOT] = key
        if self._reached.receivers:
            self._reached.send(request, self.crawler.spider)
        return self._take_turn(request, slot)

    def _take_turn(self, request: Request, slot: Slot) -> Deferred[Response]:
        if not slot.queue and not slot.delay and len(slot.transferring) < slot.concurrency:
            return self._transfer(request, slot)
        turn: Deferred[Any] = Deferred(partial(self._leave_queue, slot))
        turn.addCallbacks(self._transfer, self._announce_leaving, (slot,), errbackArgs=(request,))
        slot.queue.append((request, turn))
        self._process_queue(slot)
        return turn

    def _leave_queue(self, slot: Slot, turn: Deferred[Request]) -> None:
        slot.queue.remove(next(entry for entry in slot.queue if entry[1] is turn))
        if not slot.queue:
            slot.close()

    def _process_queue(self, slot: Slot) -> None:
        # A download that ends at once comes back here; the loop below carries on for it.
        if slot.draining:
            return
        slot.draining = True
        while slot.queue and slot.latercall is None and slot.free_transfer_slots() > 0:
            wait = slot.lastseen + slot.download_delay() - self._now() if slot.delay else 0
            if wait > 0:
                slot.latercall = self.crawler.reactor.callLater(wait, self._delay_elapsed, slot, slot.delay)
            else:
                self._start_next(slot)
        slot.draining = False

    def _delay_elapsed(self, slot: Slot, delay: float) -> None:
        slot.latercall = None
        # Drawing a random delay again would lengthen the average, so it is done only if the limits have changed.
        if slot.delay == delay and slot.free_transfer_slots() > 0:
            self._start_next(slot)
        self._process_queue(slot)
        self.wake_engine()

    def _start_next(self, slot: Slot) -> None:
        request, turn = slot.queue.popleft()
        turn.callback(request)

    def _transfer(self, request: Request, slot: Slot) -> Deferred[Response]:
        if self.host_watch.pauses and (pause := self.host_watch.pause_for(request)) is not None:
            return self._meet_pause(request, slot, pause)
        return self._send(request, slot)

    def _meet_pause(self, request: Request, slot: Slot, pause: Pause) -> Deferred[Any]:
        if pause.takes_as_probe(request):
            return pause.send_probe(request, partial(self._send, request, slot))
        if (refusal := pause.refusal(request)) is not None:
            return succeed(self._announce_leaving(refusal, request))
        return pause.hold().addCallbacks(self._ask_again, self._announce_leaving, (request,), errbackArgs=(request,))

    def _ask_again(self, _: None, request: Request) -> Deferred[Response]:
        return self._take_turn(request, self._get_slot(request)[1])

    def _send(self, request: Request, slot: Slot) -> Deferred[Response]:
        slot.lastseen = self._now()
        slot.transferring.append(request)
        return self.handlers.download_request(request).addBoth(self._transferred, request, slot)

    def _transferred(self, result: object, request: Request, slot: Slot) -> Any:
        if self._downloaded.receivers and not isinstance(result, Failure):
            self._downloaded.send(result, request, self.crawler.spider)
        slot.transferring.remove(request)
        if self.host_watch.is_on:
            result = self.host_watch.observe(result, request)
        if slot.queue:
            self._process_queue(slot)
        return self._announce_leaving(result, request) if self._left.receivers else result

    def _announce_leaving(self, result: T, request: Request) -> T:
        self._left.send(request, self.crawler.spider)
        return result

    def wake_engine(self) -> None:
        if getattr(self.crawler, "engine", None) is not None:
            self.crawler.engine.wake()

    def _new_slot(self, key: str) -> Slot:
        return self._limits.new_slot(key, self.ip_concurrency or self.domain_concurrency, self.randomize_delay)

    def _open_slot(self, key: str) -> Slot:
        # Slots only pile up by being opened, so sweeping here needs no timer.
        if self._now() >= self._next_slot_gc:
            self._slot_gc()
        slot = self.slots[key] = self._new_slot(key)
        return slot

    def _slot_gc(self, age: float = _SLOT_IDLE_SECONDS) -> None:
        now = self._now()
        self._next_slot_gc = now + _SLOT_IDLE_SECONDS
        for key in [key for key, slot in self.slots.items() if slot.is_unused_since(now - age)]:
            del self.slots[key]


def _use_name(failure: Failure, request: Request) -> list[str]:
    """It is for the handler to say whether a name without an address is an error."""
    failure.trap(CannotResolveHostError)
    return [origin_of(request).host]


def _host_of(request: Request) -> str:
    try:
        return origin_of(request).host
    except ValueError:
        # The handler reports what is wrong with the URL, to the request's errback.
        return ""
