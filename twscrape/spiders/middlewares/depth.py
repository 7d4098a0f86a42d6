"""Tracks how many links lie between each request and the start."""

import logging

from typing_extensions import Self

from twscrape.base.loading import attach
from twscrape.base.protocols import Crawler
from twscrape.base.stats import StatsCollector
from twscrape.base.text import hide_password
from twscrape.http import Request, Response
from twscrape.http.request import MetaSeed, update_meta
from twscrape.spiders.middlewares.base import BaseSpiderMiddleware

logger = logging.getLogger("twscrape.spidermiddlewares.depth")


class DepthMiddleware(BaseSpiderMiddleware):
    """Sets ``meta["depth"]`` and applies ``DEPTH_LIMIT`` and ``DEPTH_PRIORITY``."""

    _deepest = 0
    _latest: MetaSeed = {"depth": 0}

    def __init__(self, maxdepth: int, stats: StatsCollector, verbose_stats: bool = False, prio: int = 1) -> None:
        self.maxdepth = maxdepth
        self.stats = stats
        self.verbose_stats = verbose_stats
        self.prio = prio

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        settings = crawler.settings
        middleware = cls(
            settings.getint("DEPTH_LIMIT"),
            crawler.stats,
            settings.getbool("DEPTH_STATS_VERBOSE"),
            settings.getint("DEPTH_PRIORITY"),
        )
        return attach(middleware, crawler)

    def _begin_output(self, response: Response) -> None:
        meta = response.meta
        if "depth" not in meta:
            meta["depth"] = 0
            if self.verbose_stats:
                self.stats.inc_value("request_depth_count/0")

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is None:
            return request
        depth, seed = response.meta.get("depth", 0) + 1, self._latest
        if depth is not seed["depth"]:
            seed = self._latest = {"depth": depth}
        update_meta(request, seed)
        if self.prio:
            request.priority -= depth * self.prio
        if self.maxdepth and depth > self.maxdepth:
            self._refuse(request)
            return None
        if self.verbose_stats:
            self.stats.inc_value(f"request_depth_count/{depth}")
        if depth > self._deepest:
            self._deepest = depth
            self.stats.max_value("request_depth_max", depth)
        return request

    def _refuse(self, request: Request) -> None:
        self.stats.inc_value("depth/request_ignored_count")
        if logger.isEnabledFor(logging.DEBUG):
            logger.debug(
                "Ignoring link (depth > %(maxdepth)d): %(requrl)s ",
                {"maxdepth": self.maxdepth, "requrl": hide_password(request.url)},
                extra={"spider": self.crawler.spider if hasattr(self, "crawler") else None},
            )
