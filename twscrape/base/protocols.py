"""The shapes through which folders that may not import one another meet."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from http.cookiejar import Cookie
from logging import Logger, LoggerAdapter
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

if TYPE_CHECKING:
    from twisted.internet.posixbase import PosixReactorBase as Reactor

    from twscrape.base.account import Share
    from twscrape.base.ledger import Ledger
    from twscrape.base.loading import ComponentManager
    from twscrape.base.logformatter import LogFormatter
    from twscrape.base.page import Page
    from twscrape.base.run import Run
    from twscrape.base.settings import Settings
    from twscrape.base.signalmanager import SignalManager
    from twscrape.base.stats import StatsCollector
    from twscrape.base.timeslice import TimeSlice
    from twscrape.base.waits import Waits
    from twscrape.downloader.slot import Slot as DownloadSlot
    from twscrape.http import Request, Response
    from twscrape.http.trees.document import Parser
    from twscrape.scheduler import Scheduler as StockScheduler
    from twscrape.scraper.slot import Slot as ScraperSlot
else:
    Reactor = object

#: Stands for a part until it is built, so that its users need not ask whether it is there.
UNBUILT: Any = None


class Spider(Protocol):
    name: str

    @property
    def crawler(self) -> Crawler: ...
    @property
    def logger(self) -> LoggerAdapter[Logger]: ...
    def _parse(self, response: Response, **kwargs: Any) -> Any: ...


def default_callback(spider: Spider) -> Callable[..., Any]:
    """For a request that names none. Users' spiders override it under this name, which is Scrapy's."""
    return spider._parse


class Fingerprinter(Protocol):
    def fingerprint(self, request: Request) -> bytes: ...


class Hosts(Protocol):
    """The hosts that are paused. A user's own downloader need not have this."""

    held: int
    on_first_answer: Callable[[str, str], None] | None

    def trust(self, url: str) -> None: ...
    def is_paused(self, request: Request) -> bool: ...
    def waited_for(self) -> list[str]: ...
    def stop(self) -> None: ...


def hosts_of(engine: Engine) -> Hosts | None:
    return getattr(engine.downloader, "host_watch", None)


class Downloader(Protocol):
    active: list[Request]
    slots: dict[str, DownloadSlot]

    @property
    def middleware(self) -> ComponentManager: ...
    def fetch(self, request: Request) -> Deferred[Response | Request]: ...
    def needs_backout(self) -> bool: ...
    def get_slot_key(self, request: Request) -> str: ...
    def has_room(self, key: str) -> bool: ...
    def slot_limits(self, key: str) -> tuple[int, float]: ...
    def keep_apart(self, request: Request, seconds: float) -> None: ...
    def delayed_slots(self) -> dict[str, float]: ...
    def close(self) -> object: ...


class Scraper(Protocol):
    slot: ScraperSlot | None

    @property
    def spidermw(self) -> ComponentManager: ...
    @property
    def itemproc(self) -> ComponentManager: ...
    def enqueue_scrape(self, result: Response | Failure, request: Request) -> Deferred[None]: ...
    def needs_backout(self) -> bool: ...


class Scheduler(Protocol):
    def has_pending_requests(self) -> bool: ...
    def enqueue_request(self, request: Request) -> bool: ...
    def next_request(self) -> Request | None: ...


class Engine(Protocol):
    running: bool
    paused: bool
    close_reason: str | None
    spider: Spider | None
    scheduler: Scheduler

    @property
    def downloader(self) -> Downloader: ...
    @property
    def scraper(self) -> Scraper: ...
    def crawl(self, request: Request) -> None: ...
    def download(self, request: Request) -> Deferred[Response]: ...
    def needs_backout(self) -> bool: ...
    def wake(self) -> None: ...
    def waiting_for(self) -> str | None: ...
    def make_job(self, scheduler: StockScheduler) -> Job: ...
    def close_spider(self, spider: Spider | None = None, reason: str = "cancelled") -> Deferred[None]: ...
    def stop(self) -> Deferred[None]: ...


class Work(Protocol):
    """A request of a job with all that comes of it, which runs again unless it is acknowledged and confirmed."""

    @property
    def share(self) -> Share: ...
    def on_acknowledge(self, callback: Callable[[], object]) -> None: ...


class Job(Protocol):
    """A crawl whose requests are kept outside the process, as its stores and its scheduler see it."""

    @property
    def stored_before(self) -> Mapping[str, int]: ...
    @property
    def has_failed(self) -> bool: ...
    def current_work(self) -> Work | None: ...
    def __len__(self) -> int: ...
    def has_pending(self) -> bool: ...
    def enqueue(self, request: Request) -> bool: ...
    def next_request(self, has_room: Callable[[str], bool]) -> Request | None: ...
    def acknowledge(self, request: Request) -> None: ...
    def acknowledge_start(self) -> None: ...
    def settle(self) -> Deferred[None] | None: ...
    def fail(self, problem: str) -> None: ...


class Pages(Protocol):
    #: By their request, from the response or failure until the last item is through.
    in_hand: dict[object, Page]

    def count_media(
        self, request: Request, status: int, error: BaseException | None, pipeline: str, item: object
    ) -> None: ...


@runtime_checkable
class StoresMedia(Protocol):
    """A pipeline that can take a file whose download failed in an earlier run."""

    def store_late(self, response: Response, request: Request, item: object) -> Deferred[object]: ...


class Crawler(Protocol):
    """Its spider, engine, extensions, log formatter and fingerprinter are None until they are built."""

    settings: Settings
    signals: SignalManager
    stats: StatsCollector
    ledger: Ledger
    this_run: Run
    spidercls: Any
    logformatter: LogFormatter
    request_fingerprinter: Fingerprinter
    crawling: bool
    waits: Waits

    @property
    def spider(self) -> Spider: ...
    @property
    def engine(self) -> Engine: ...
    @property
    def extensions(self) -> ComponentManager: ...
    @property
    def job(self) -> Job | None: ...
    @property
    def reactor(self) -> Reactor: ...
    @property
    def pages(self) -> Pages: ...
    @property
    def time_slice(self) -> TimeSlice: ...
    @property
    def address_book(self) -> AddressBook: ...
    @property
    def html_parser(self) -> Parser: ...


class AddressBook(Protocol):
    def known(self, host: str) -> str | None: ...
    def look_up(self, host: str) -> Deferred[list[str]]: ...


@runtime_checkable
class Checkpointing(Protocol):
    """A pipeline that makes safe all the items that it has had. It may return a Deferred, or be a coroutine."""

    def checkpoint(self) -> object: ...


class KeyStore(Protocol):
    def add(self, digest: bytes) -> bool | Deferred[bool]:
        """Remembers a 16-byte digest, and says whether it is new."""


@runtime_checkable
class KeepsKeys(Protocol):
    """A pipeline to which a job offers a store of keys that outlasts the process."""

    def keep_keys_in(self, store: KeyStore) -> None: ...


@runtime_checkable
class KeepsCookies(Protocol):
    """A downloader middleware whose cookies a job stores. A jar is named by its ``meta["cookiejar"]``."""

    def report_cookie_changes(self, changed: set[tuple[object, str]]) -> None:
        """From now on, adds the jar and domain of every cookie that may have changed."""

    def cookies_in(self, jar: object, domain: str) -> Sequence[Cookie]: ...
    def put_cookie(self, jar: object, cookie: Cookie) -> None: ...
    def remove_cookie(self, jar: object, domain: str, path: str, name: str) -> None: ...


class OutputFilter(NamedTuple):
    """A spider middleware reduced to plain calls, offered by its ``as_output_filter()``.

    ``begin(response)`` runs when its output hook's body would start. ``request(request, response)`` and
    ``item(item, response)`` return the output to pass on, or None to drop it.
    """

    begin: Callable[[Response], None] | None
    request: Callable[[Request, Response], Request | None] | None
    item: Callable[[Any, Response], Any] | None
