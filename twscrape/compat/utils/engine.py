"""A snapshot of what an engine holds, for debugging."""

from collections.abc import Callable
from typing import Any

from twscrape.engine import ExecutionEngine

# Not typed as an engine's: what a probe reads may be missing, and its error is then the reading.
_PROBES: dict[str, Callable[[Any], object]] = {
    "time()-engine.start_time": lambda engine: engine.crawler.reactor.seconds() - engine.start_time,
    "len(engine.downloader.active)": lambda engine: len(engine.downloader.active),
    "engine.scraper.is_idle()": lambda engine: engine.scraper.is_idle(),
    "engine.spider.name": lambda engine: engine.spider.name,
    "engine.spider_is_idle()": lambda engine: engine.spider_is_idle(),
    "engine._slot.closing": lambda engine: engine.slot.closing,
    "len(engine._slot.inprogress)": lambda engine: len(engine.slot.inprogress),
    "len(engine._slot.scheduler.dqs or [])": lambda engine: len(engine.scheduler.dqs or []),
    "len(engine._slot.scheduler.mqs)": lambda engine: len(engine.scheduler.mqs),
    "len(engine.scraper.slot.queue)": lambda engine: len(engine.scraper.slot.queue),
    "len(engine.scraper.slot.active)": lambda engine: len(engine.scraper.slot.active),
    "engine.scraper.slot.active_size": lambda engine: engine.scraper.slot.active_size,
    "engine.scraper.slot.itemproc_size": lambda engine: engine.scraper.slot.itemproc_size,
    "engine.scraper.slot.needs_backout()": lambda engine: engine.scraper.slot.needs_backout(),
}


def get_engine_status(engine: ExecutionEngine) -> list[tuple[str, object]]:
    return [(label, _reading(probe, engine)) for label, probe in _PROBES.items()]


def format_engine_status(engine: ExecutionEngine) -> str:
    rows = "".join(f"{label:<47} : {value}\n" for label, value in get_engine_status(engine))
    return f"Execution engine status\n\n{rows}\n"


def print_engine_status(engine: ExecutionEngine) -> None:
    print(format_engine_status(engine))


def _reading(probe: Callable[[ExecutionEngine], object], engine: ExecutionEngine) -> object:
    try:
        return probe(engine)
    except Exception as error:
        return f"{type(error).__name__} (exception)"
