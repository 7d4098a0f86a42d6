"""One run of one spider: its settings, signals, stats, components and result."""

import logging
import pprint
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred, inlineCallbacks, succeed

from twscrape import signals
from twscrape.base.awaiting import Steps, maybe_deferred_to_future
from twscrape.base.coroutines import event_loop
from twscrape.base.ledger import Ledger
from twscrape.base.loading import build_from_crawler, load_object
from twscrape.base.logformatter import LogFormatter
from twscrape.base.protocols import UNBUILT, Fingerprinter, Reactor
from twscrape.base.run import Run
from twscrape.base.settings import Settings, overridden_settings
from twscrape.base.shared_settings import ours
from twscrape.base.signalmanager import SignalManager
from twscrape.base.stats import StatsCollector
from twscrape.base.text import hide_password
from twscrape.base.timeslice import TimeSlice
from twscrape.base.waits import Waits
from twscrape.downloader.resolver import AddressBook, build_address_book
from twscrape.engine import logs
from twscrape.engine.addons import AddonManager, ExtensionManager
from twscrape.engine.execution import ExecutionEngine
from twscrape.engine.pages import Pages
from twscrape.engine.places import name_places
from twscrape.engine.reactors import reactor_for
from twscrape.engine.result import CrawlResult
from twscrape.http.trees import parser_named
from twscrape.http.trees.document import Parser
from twscrape.spiders import Spider

if TYPE_CHECKING:
    from twscrape.job.job import Job

T = TypeVar("T")
SettingsLike = Mapping[str, Any] | None

logger = logging.getLogger("twscrape.crawler")

_SECRET_NAME = re.compile("PASS|SECRET|TOKEN|WEBHOOK")
_ADDRESS_NAME = re.compile("_UR[IL]$|MYSQL_OPTIONS")
# More than hide_password takes from running text: people leave # / ? and spaces unescaped, and mistype addresses.
_CREDENTIALS = re.compile(r"(^(?:[\w+]+:/+|(?![\w+]+:/))[^:/]*:).*(?=@)|((?:passw(?:or)?d|pwd)\W+).*", re.I | re.S)


class Crawler:
    """Owns all that one run has, and is how its parts find one another. Some are None until they are built."""

    def __init__(
        self,
        spidercls: type[Spider],
        settings: SettingsLike = None,
        init_reactor: bool = False,
        *,
        reactor: Reactor | None = None,
    ) -> None:
        if not callable(spidercls):
            raise ValueError("The spidercls argument must be a class, not an object")
        self.spidercls = spidercls
        self.settings: Settings = settings.copy() if isinstance(settings, Settings) else Settings(settings)
        self.spidercls.update_settings(self.settings)
        self.signals = SignalManager(self)
        self.addons = AddonManager(self)
        self.ledger: Ledger = Ledger()
        # Present from the start for spiders that count in from_crawler; rebuilt if the settings then name another.
        self.stats: StatsCollector = load_object(self.settings["STATS_CLASS"])(self)
        self.spider: Spider = UNBUILT
        self.engine: ExecutionEngine = UNBUILT
        self.extensions: ExtensionManager = UNBUILT
        self.logformatter: LogFormatter = UNBUILT
        self.request_fingerprinter: Fingerprinter = UNBUILT
        self.job: Job | None = None
        self.this_run: Run = Run()
        self.crawling = False
        self.waits = Waits()
        self.result: CrawlResult = UNBUILT
        self._reactor = reactor
        self._was_started = False

    @property
    def reactor(self) -> Reactor:
        if self._reactor is None:
            self._reactor = reactor_for(self.settings)
        return self._reactor

    @cached_property
    def pages(self) -> Pages:
        return Pages(self)

    @cached_property
    def html_parser(self) -> Parser:
        return parser_named(ours(self.settings)["HTML_PARSER"])

    @cached_property
    def time_slice(self) -> TimeSlice:
        return TimeSlice(self.reactor)

    @cached_property
    def address_book(self) -> AddressBook:
        return build_address_book(self)

    def prepare(self, *args: object, **kwargs: object) -> None:
        """Builds the spider from these arguments, and then the extensions. Starts nothing."""
        self.make_spider(*args, **kwargs)
        self._apply_settings()

    def crawl(self, *args: object, **kwargs: object) -> Deferred[None]:
        """Fires when the crawl has closed and ``result`` is set. Fails if it could not start.

        Cancelling it stops the crawl gracefully, and then fails it with ``CancelledError``.
        """
        return self._open(args, kwargs).addCallback(lambda _: self._run(read_start=True))

    def stop(self) -> Deferred[None]:
        """Stops gracefully, and fires when the crawl has closed."""
        return succeed(None) if self.engine is None else self.engine.stop()

    async def crawl_async(self, *args: object, **kwargs: object) -> None:
        await maybe_deferred_to_future(self.crawl(*args, **kwargs))

    async def stop_async(self) -> None:
        await maybe_deferred_to_future(self.stop())

    def get_addon(self, cls: type[T]) -> T | None:
        return _first_of(cls, self.addons.addons)

    def get_extension(self, cls: type[T]) -> T | None:
        return _first_of(cls, self._built(self.extensions, "extension manager").middlewares)

    def get_downloader_middleware(self, cls: type[T]) -> T | None:
        return _first_of(cls, self._built(self.engine, "engine").downloader.middleware.middlewares)

    def get_item_pipeline(self, cls: type[T]) -> T | None:
        return _first_of(cls, self._built(self.engine, "engine").scraper.itemproc.middlewares)

    def get_spider_middleware(self, cls: type[T]) -> T | None:
        return _first_of(cls, self._built(self.engine, "engine").scraper.spidermw.middlewares)

    @inlineCallbacks
    def _open(self, args: Sequence[object], kwargs: Mapping[str, object], close_if_idle: bool = True) -> Steps[None]:
        if self._was_started:
            raise RuntimeError("Cannot run Crawler.crawl() more than once on the same instance.")
        self._was_started = self.crawling = True
        try:
            self._build(args, kwargs)
            yield self._inside_event_loop()
            if self.engine.close_reason is None:
                yield self.engine.open_spider(close_if_idle=close_if_idle)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.ledger.fail(f"Could not start: {error}")
            yield self.stop()
            self._conclude()
            raise
        logs.fit_level_to_handlers()
        self.signals.connect(self._notice_new_log_handlers, signals.request_scheduled)

    def _notice_new_log_handlers(self) -> None:
        """Spiders also add them at the top of start()."""
        self.signals.disconnect(self._notice_new_log_handlers, signals.request_scheduled)
        logs.fit_level_to_handlers()

    def _build(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        if self.spider is None:
            self.prepare(*args, **kwargs)
        self._apply_settings()
        self.engine = self._create_engine()

    def _inside_event_loop(self) -> Deferred[None] | None:
        """Components may use asyncio as they open, which needs its loop running and not just installed."""
        loop = event_loop()
        return self.time_slice.next_turn() if loop is not None and not loop.is_running() else None

    @inlineCallbacks
    def _run(self, read_start: bool) -> Steps[None]:
        try:
            yield self.engine.start(read_start)
        except CancelledError:
            yield self.engine.close_spider(reason="cancelled")
            raise
        finally:
            self._conclude()

    def _conclude(self) -> None:
        self.crawling = False
        reason = str(self.engine.close_reason) if self.engine else "shutdown"
        self.result = CrawlResult(reason, dict(self.stats.get_stats()), self.ledger)

    def make_spider(self, /, *args: object, **kwargs: object) -> None:
        """The spider may change the settings as it is made, so nothing is built from them yet."""
        self._update_root_log_handler()
        self.reactor  # noqa: B018 (a spider's constructor may import the reactor, so ours is installed first)
        self.spider = self._create_spider(*args, **kwargs)
        name_places(self.settings, str(self.spider.name))
        self.this_run.name(str(self.spider.name), kwargs)

    def build_extensions(self) -> None:
        """Once, with the stats and all else that the settings name. Users' code knows it by Scrapy's private name."""
        self._apply_settings()

    def _create_spider(self, *args: object, **kwargs: object) -> Spider:
        return self.spidercls.from_crawler(self, *args, **kwargs)

    def _create_engine(self) -> ExecutionEngine:
        return ExecutionEngine(self)

    def _update_root_log_handler(self) -> None:
        if logs.get_scrapy_root_handler() is not None:
            logs.install_scrapy_root_handler(self.settings)

    def _apply_settings(self) -> None:
        if self.extensions is not None:
            return
        settings = self.settings
        settings.frozen = False
        self.addons.load_settings(settings)
        self._update_root_log_handler()
        if type(self.stats) is not (stats_class := load_object(settings["STATS_CLASS"])):
            self.stats = stats_class(self)
        self.logformatter = build_from_crawler(load_object(settings["LOG_FORMATTER"]), self)
        self.request_fingerprinter = build_from_crawler(load_object(settings["REQUEST_FINGERPRINTER_CLASS"]), self)
        self.extensions = ExtensionManager.from_crawler(self)
        settings.freeze()
        logger.info("Overridden settings:\n%(settings)s", {"settings": _printable(overridden_settings(settings))})

    @staticmethod
    def _built(part: T | None, name: str) -> T:
        if part is None:
            raise RuntimeError(f"This can only be called after the crawl's {name} has been created.")
        return part


def _first_of(cls: type[T], components: Iterable[object]) -> T | None:
    return next((component for component in components if isinstance(component, cls)), None)


def _printable(settings: Iterable[tuple[str, object]]) -> str:
    return hide_password(pprint.pformat({name: _masked(name, value) for name, value in settings}, width=200))


def _masked(name: str, value: object) -> object:
    if _SECRET_NAME.search(name):
        return "***"
    return _CREDENTIALS.sub(r"\1\2***", str(value)) if value and _ADDRESS_NAME.search(name) else value
