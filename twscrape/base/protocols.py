"""The shapes through which folders that may not import one another meet."""

from collections.abc import Callable
from logging import LoggerAdapter
from typing import Any, NamedTuple, Protocol

from twscrape.base.ledger import Ledger
from twscrape.base.settings import Settings
from twscrape.base.signalmanager import SignalManager
from twscrape.base.stats import StatsCollector


class Spider(Protocol):
    name: str

    @property
    def logger(self) -> "LoggerAdapter[Any]": ...


class Crawler(Protocol):
    settings: Settings
    signals: SignalManager
    stats: StatsCollector
    ledger: Ledger
    spidercls: Any
    spider: Any
    engine: Any
    extensions: Any
    logformatter: Any
    request_fingerprinter: Any
    job: Any
    crawling: bool

    @property
    def reactor(self) -> Any: ...


class OutputFilter(NamedTuple):
    """A spider middleware reduced to plain calls, offered by its ``as_output_filter()``.

    ``begin(response)`` runs when its output hook's body would start. ``request(request, response)`` and
    ``item(item, response)`` return the output to pass on, or None to drop it.
    """

    begin: Callable[[Any], None] | None
    request: Callable[[Any, Any], Any] | None
    item: Callable[[Any, Any], Any] | None
