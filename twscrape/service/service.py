"""The Twisted service: starts each spider when it is due and there is room, and stops them all at the end."""

import logging
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from twisted.application.service import Service
from twisted.internet.defer import Deferred, DeferredList, TimeoutError, succeed
from twisted.internet.interfaces import IDelayedCall, IReactorThreads
from twisted.python.failure import Failure

from twscrape.base.project import get_project_settings
from twscrape.base.protocols import Reactor
from twscrape.base.settings import Settings
from twscrape.base.shared_settings import ours
from twscrape.base.timers import cancel_timer
from twscrape.engine import CrawlerRunner, CrawlResult
from twscrape.engine.logs import log_versions
from twscrape.engine.reactors import installed_reactor
from twscrape.exceptions import ConfigurationError
from twscrape.service.interrupter import Interrupter
from twscrape.service.labels import Label, unlabelled
from twscrape.service.logs import send_logs_to_twisted
from twscrape.service.plans import plans_for
from twscrape.service.scheduled import ScheduledSpider, indented
from twscrape.service.sweeper import Sweeper
from twscrape.spiders import Spider

if TYPE_CHECKING:
    from twscrape.service.web import WebServer

logger = logging.getLogger("twscrape.service")

_LOOK_SECONDS = 1
# The reactor's sleep takes no notice when the machine is suspended, or its clock is set.
_MAX_SLEEP_SECONDS = 30


class CrawlService(Service):
    """Runs the spiders, given by class or name, side by side. With none it runs ``SERVICE_SCHEDULE``.

    With ``every``, a spider starts that long after it last did, and with ``cron`` at those times, but never while it
    still runs. ``results`` has the latest of each. ``on_round`` is called with them once all have ended, and none
    starts again before that. ``settings`` defaults to the project's; a plain mapping is laid over them.
    """

    name = "twscrape"

    def __init__(
        self,
        *spiders: type[Spider] | str,
        settings: Mapping[str, object] | None = None,
        arguments: Mapping[str, object] | None = None,
        every: float | str | None = None,
        on_round: Callable[[list[CrawlResult]], object] | None = None,
        reactor: Reactor | None = None,
        cron: str | None = None,
        timezone: str | None = None,
        timeout: float | str | None = None,
        strict: bool = False,
        web: int | str | None = None,
    ) -> None:
        runner = CrawlerRunner(_with_project(settings))
        self._settings = runner.settings
        schedule = {} if spiders else self._settings.getdict("SERVICE_SCHEDULE")
        if schedule and on_round is not None:
            raise ConfigurationError("on_round keeps spiders in step, so it cannot go with SERVICE_SCHEDULE")
        timing = {"every": every, "cron": cron, "timezone": timezone, "timeout": timeout}
        plans = plans_for(runner, spiders, schedule, timing | {"strict": strict, "arguments": arguments or {}})
        if web is None and (unreachable := [plan.name for plan in plans if plan.timing.first(0) is None]):
            raise ConfigurationError(f"{unreachable[0]!r} would never run: give it every or cron, or use --web")
        feed_files: dict[str, set[Path]] = {}
        self._spiders = [ScheduledSpider(plan, feed_files, self._look_soon) for plan in plans]
        self._max_crawls = self._settings.getint("SERVICE_MAX_CRAWLS")
        if self._max_crawls < 0:
            raise ConfigurationError(f"SERVICE_MAX_CRAWLS must be 0, for no limit, or more, not {self._max_crawls}")
        self._has_schedule = bool(schedule)
        self._on_round = on_round
        self._given_reactor = reactor
        self._timer: IDelayedCall | None = None
        self._crawls: dict[ScheduledSpider, Deferred[None]] = {}
        self._done_this_round: set[ScheduledSpider] = set()
        self._interrupter = Interrupter(self._overdue)
        self._sweeper = Sweeper()
        self._web: WebServer | None = None
        if web is not None:
            from twscrape.service import web as page  # A service without it need not load twisted.web.

            self._web = page.WebServer(web, self._spiders, self._settings)
        self.results: list[CrawlResult] = []

    def startService(self) -> None:
        self._reactor = self._given_reactor or installed_reactor()
        send_logs_to_twisted(self._settings, [spider.label for spider in self._spiders])
        log_versions(self._settings)
        for spider in self._spiders:
            spider.begin(self._reactor)
        if self._web is not None:
            self._web.start(self._reactor)
        super().startService()
        self._interrupter = Interrupter(self._overdue)
        has_deadlines = self._has_schedule or any(spider.plan.timeout for spider in self._spiders)
        if has_deadlines and IReactorThreads.providedBy(self._reactor):
            self._interrupter.start()
        for spider in self._spiders:
            self._announce_next(spider)
        # The reactor is not running yet.
        self._look_soon()

    def stopService(self) -> Deferred[None]:
        """Fires once the crawls have drained and their stores are flushed, or after ``SHUTDOWN_TIMEOUT``."""
        super().stopService()
        self._interrupter.stop()
        cancel_timer(self._timer)
        for spider in list(self._crawls):
            if spider.live:
                spider.label.run(spider.live.crawler.stop)
        stopped: Deferred[Any] = succeed(None)
        if self._crawls:
            # Not the list itself, whose cancelling at the deadline would reach the crawls.
            stopped = Deferred()
            DeferredList(list(self._crawls.values())).chainDeferred(stopped)
            deadline = ours(self._settings).getfloat("SHUTDOWN_TIMEOUT")
            stopped.addTimeout(deadline, self._reactor).addErrback(self._give_up, deadline)
        return stopped.addCallback(lambda _: self._web and self._web.stop())

    def _look_soon(self, seconds: float = 0) -> None:
        cancel_timer(self._timer)
        if self.running:
            self._timer = unlabelled(self._reactor.callLater, seconds, self._look)

    def _look(self) -> None:
        self._interrupter.beat()
        # First, so that an error below cannot end the service.
        self._look_soon(_LOOK_SECONDS)
        timer = self._timer
        if not self._crawls:
            self._sweeper.sweep()
        for spider in list(self._crawls):
            if spider.live:
                spider.label.run(spider.live.look)
        now = self._reactor.seconds()
        for due, spider in self._queue():
            if due <= now and self.running and self._has_room():
                self._crawls[spider] = crawl = spider.start()
                crawl.addCallback(self._on_end, spider)
        if self._timer is timer:
            waits = [due - now for due, _ in self._queue() if due > now]
            is_busy = self._crawls or self._sweeper.has_garbage
            self._look_soon(min([*waits, _LOOK_SECONDS if is_busy else _MAX_SLEEP_SECONDS]))

    def _queue(self) -> list[tuple[float, ScheduledSpider]]:
        """Whoever has waited longest comes first."""
        waiting = [(spider.due, spider) for spider in self._spiders if spider.due is not None]
        in_turn = [
            (due, spider) for due, spider in waiting if spider.is_asked_for or spider not in self._done_this_round
        ]
        return sorted(in_turn, key=lambda pair: pair[0])

    def _has_room(self) -> bool:
        """A crawl that hangs must not keep the others from starting."""
        busy = [spider for spider in self._crawls if spider.live and not spider.live.is_stalled]
        return not self._max_crawls or len(busy) < self._max_crawls

    def _overdue(self) -> list[Label]:
        """The crawls whose code may be interrupted. Also called from a thread."""
        return [
            spider.label
            for spider in self._spiders
            if (live := spider.live) and (live.has_blocked_past_timeout or (self._has_schedule and live.is_frozen))
        ]

    def _on_end(self, _: None, spider: ScheduledSpider) -> None:
        del self._crawls[spider]
        self._sweeper.has_garbage = True
        results = [each.result for each in self._spiders if each.result is not None]
        if len(results) == len(self._spiders) or self._has_schedule or not self.running:
            self.results = results
        self._announce_next(spider)
        self._look_soon()
        if self._on_round is not None:
            self._done_this_round.add(spider)
            is_last = not self.running and not self._crawls
            if is_last or len(self._done_this_round) == len(self._spiders):
                self._done_this_round.clear()
                self._on_round(self.results)

    def _announce_next(self, spider: ScheduledSpider) -> None:
        if self.running and spider.next_run is not None and spider.next_run > self._reactor.seconds():
            when = datetime.fromtimestamp(spider.next_run).astimezone().isoformat(timespec="seconds")
            spider.label.run(logger.info, "Next run at %s, on the schedule %s", when, spider.schedule)

    def _give_up(self, failure: Failure, deadline: float) -> None:
        failure.trap(TimeoutError)
        for spider in self._crawls:
            assert spider.live is not None
            ledger = spider.live.crawler.ledger
            ledger.fail(f"Not closed within SHUTDOWN_TIMEOUT ({deadline:g} s)")
            spider.label.run(logger.error, "Abandoning %s\n%s", spider.name, indented(ledger.lines()))


def _with_project(settings: Mapping[str, object] | None) -> Settings:
    if isinstance(settings, Settings):
        return settings
    merged = get_project_settings()
    merged.update(settings, "cmdline")
    return merged
