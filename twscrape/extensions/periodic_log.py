"""Logs the stats, their changes and the time as JSON, every ``LOGSTATS_INTERVAL`` seconds."""

import json
import logging
from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from twisted.internet.task import LoopingCall

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.base.stats import StatsCollector
from twscrape.base.timers import stop_timer
from twscrape.exceptions import NotConfigured
from twscrape.extensions.wiring import start_timer

logger = logging.getLogger("twscrape.extensions.periodic_log")

Section = dict[str, Any]


class PeriodicLog:
    """``ext_stats`` and ``ext_delta`` choose stats by ``include`` and ``exclude`` lists of substrings."""

    def __init__(
        self,
        stats: StatsCollector,
        interval: float = 60.0,
        ext_stats: Section | None = None,
        ext_delta: Section | None = None,
        ext_timing_enabled: bool = False,
    ) -> None:
        self.stats = stats
        self.interval = interval
        self.ext_stats = ext_stats
        self.ext_delta = ext_delta
        self.ext_timing_enabled = ext_timing_enabled
        self.delta_prev: Section = {}
        self.time_prev = datetime.now(timezone.utc)
        self.task: LoopingCall | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "PeriodicLog":
        settings = crawler.settings
        interval = settings.getfloat("LOGSTATS_INTERVAL")
        stats, delta = _selection(settings, "PERIODIC_LOG_STATS"), _selection(settings, "PERIODIC_LOG_DELTA")
        timing = settings.getbool("PERIODIC_LOG_TIMING_ENABLED")
        if interval <= 0 or not (stats or delta or timing):
            raise NotConfigured
        return attach(cls(crawler.stats, interval, stats, delta, timing), crawler, "spider_opened", "spider_closed")

    def spider_opened(self, spider: Spider) -> None:
        self.time_prev = datetime.now(timezone.utc)
        self.task = start_timer(spider.crawler, self.interval, self.log, now=True)

    def spider_closed(self, spider: Spider, reason: str) -> None:
        stop_timer(self.task)
        self.log()

    def log(self) -> None:
        report = {
            **(self.log_timing() if self.ext_timing_enabled else {}),
            **(self.log_delta() if self.ext_delta else {}),
            **(self.log_crawler_stats() if self.ext_stats else {}),
        }
        logger.info("%s", json.dumps(report, sort_keys=True, indent=4, default=_as_text))

    def log_timing(self) -> Section:
        now = datetime.now(timezone.utc)
        began = self.stats.get_value("start_time", now)
        previous, self.time_prev = self.time_prev, now
        timing = {
            "elapsed": (now - began).total_seconds(),
            "log_interval": self.interval,
            "log_interval_real": (now - previous).total_seconds(),
            "start_time": began,
            "utcnow": now,
        }
        return {"time": timing}

    def log_delta(self) -> Section:
        chosen = self._chosen(self.ext_delta or {})
        numbers = {name: value for name, value in chosen.items() if isinstance(value, (int, float))}
        previous, self.delta_prev = self.delta_prev, numbers
        return {"delta": {name: value - previous.get(name, 0) for name, value in numbers.items()}}

    def log_crawler_stats(self) -> Section:
        return {"stats": self._chosen(self.ext_stats or {})}

    def param_allowed(self, stat_name: str, include: Sequence[str], exclude: Sequence[str]) -> bool:
        is_included = not include or any(part in stat_name for part in include)
        return is_included and not any(part in stat_name for part in exclude)

    def _chosen(self, selection: Section) -> Section:
        include, exclude = selection.get("include", ()), selection.get("exclude", ())
        stats = self.stats.get_stats().items()
        return {name: value for name, value in stats if self.param_allowed(name, include, exclude)}


def _selection(settings: BaseSettings, name: str) -> Section | None:
    """The setting is a dict, or a boolean for all stats or none."""
    try:
        return {"enabled": True} if settings.getbool(name) else None
    except (TypeError, ValueError):
        return settings.getdict(name)


def _as_text(value: object) -> str:
    return f"{value:%Y-%m-%d %H:%M:%S}" if isinstance(value, datetime) else str(value)
