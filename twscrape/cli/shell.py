"""A Python console around a response."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Any

import twscrape
from twscrape.base.project import get_config
from twscrape.base.protocols import Crawler, Spider
from twscrape.cli.browser import open_in_browser
from twscrape.cli.console import start_python_console
from twscrape.cli.fetcher import request_for
from twscrape.http import Request, Response

_OBJECTS = ("crawler", "item", "request", "response", "settings", "spider")
_SHORTCUTS = {
    "fetch": "fetch(url, redirect=True) or fetch(request) downloads, and updates the objects above",
    "view": "view(response) opens a response in the browser",
    "shelp": "shelp() prints this help",
}


class Shell:
    """Owns the names that the console offers, and keeps them up with the latest response."""

    def __init__(
        self,
        crawler: Crawler,
        update_vars: Callable[[dict[str, Any]], None] | None = None,
        code: str | None = None,
        *,
        download: Callable[[Request], Response] | None = None,
    ) -> None:
        self.crawler = crawler
        self.update_vars = update_vars
        self.code = code
        self.vars: dict[str, Any] = {}
        self._download = download

    def start(self, *, response: Response | None = None, spider: Spider | None = None) -> None:
        self.populate_vars(response, spider=spider)
        if self.code:
            print(eval(self.code, self.vars))
        else:
            start_python_console(self.vars, self.vars.pop("banner", self.get_help()), _preferred_consoles())

    def fetch(
        self, request_or_url: Request | str, spider: Spider | None = None, redirect: bool = True, **kwargs: Any
    ) -> None:
        assert self._download is not None
        request = request_for(request_or_url, redirect, **kwargs) if isinstance(request_or_url, str) else request_or_url
        self.populate_vars(self._download(request), request, spider)

    def populate_vars(
        self, response: Response | None = None, request: Request | None = None, spider: Spider | None = None
    ) -> None:
        self.vars.update(
            scrapy=sys.modules.get("scrapy", twscrape),
            twscrape=twscrape,
            crawler=self.crawler,
            item={},
            request=request or getattr(response, "request", None),
            response=response,
            settings=self.crawler.settings,
            spider=spider or self.crawler.spider,
            view=open_in_browser,
            shelp=self.print_help,
        )
        if self._download:
            self.vars["fetch"] = self.fetch
        if self.update_vars:
            self.update_vars(self.vars)

    def print_help(self) -> None:
        print(self.get_help())

    def get_help(self) -> str:
        objects = [f"  {name:<9} {self.vars[name]!r:.100}" for name in _OBJECTS if self.vars[name] is not None]
        shortcuts = [f"  {text}" for name, text in _SHORTCUTS.items() if name in self.vars]
        return "\n".join(f"[s] {line}" for line in ["Objects:", *objects, "Shortcuts:", *shortcuts])


def inspect_response(response: Response, spider: Spider) -> None:
    """Open a console from a callback. The crawl stands still until the console is left."""
    crawls_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        Shell(spider.crawler).start(response=response, spider=spider)
    finally:
        signal.signal(signal.SIGINT, crawls_handler)


def _preferred_consoles() -> list[str]:
    from_config = get_config().get("settings", "shell", fallback="")
    return f"{os.environ.get('SCRAPY_PYTHON_SHELL', '')},{from_config}".lower().replace(" ", "").split(",")
