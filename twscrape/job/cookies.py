"""A job's cookies. Its login request runs once, so later runs and other workers need what that one was given."""

import json
from collections.abc import Iterable
from contextlib import suppress
from http.cookiejar import Cookie
from typing import Any

from twscrape.job.values import Unserializable, Values, restore


class Cookies:
    """Each is named by the JSON of its jar, domain, path and name. Its text is empty once it is deleted."""

    def __init__(self, downloader: Any, values: Values) -> None:
        self._values = values
        middlewares = getattr(getattr(downloader, "middleware", None), "middlewares", ())
        self._middleware: Any = next((each for each in middlewares if hasattr(each, "_touched")), None)
        #: The jars and domains whose cookies may have changed.
        self.touched: set[tuple[Any, str]] = set()
        self._stored: dict[tuple[Any, str], dict[str, str]] = {}
        self._changes: dict[str, str] = {}
        if self._middleware is not None:
            self._middleware._touched = self.touched

    def take_changes(self) -> dict[str, str]:
        self._find_changes()
        changes, self._changes = self._changes, {}
        return changes

    def adopt(self, cookies: Iterable[tuple[str, str]]) -> None:
        """A change that has not been taken yet is newer than any of these."""
        self._find_changes()
        for name, text in cookies if self._middleware is not None else ():
            jar, domain, *rest = self._values.loads(name)
            stored = self._stored.setdefault((jar, domain), {})
            if text == stored.get(name, "") or name in self._changes:
                continue
            if text:
                stored[name] = text
                self._middleware.jars[jar].set_cookie(restore(object.__new__(Cookie), json.loads(text)))
            else:
                del stored[name]
                with suppress(KeyError):
                    self._middleware.jars[jar].clear(domain, *rest)

    def _find_changes(self) -> None:
        while self.touched:
            place = self.touched.pop()
            before, now = self._stored.pop(place, {}), self._texts(*place)
            self._changes |= dict.fromkeys(before.keys() - now.keys(), "") | dict(now.items() - before.items())
            if now:
                self._stored[place] = now

    def _texts(self, jar: Any, domain: str) -> dict[str, str]:
        paths = self._middleware.jars[jar]._cookies.get(domain, {})
        cookies = (cookie for by_name in paths.values() for cookie in by_name.values())
        try:
            return {self._values.dumps([jar, domain, c.path, c.name]): json.dumps(vars(c)) for c in cookies}
        except Unserializable:  # Nor can the requests that name this jar be stored.
            return {}
