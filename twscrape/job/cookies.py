"""A job's cookies. Its login request runs once, so later runs and other workers need what that one was given."""

import json
from collections.abc import Iterable
from http.cookiejar import Cookie

from twscrape.base.protocols import KeepsCookies
from twscrape.job.values import Unserializable, Values, restore


class Cookies:
    """Each is named by the JSON of its jar, domain, path and name. Its text is empty once it is deleted."""

    def __init__(self, middleware: KeepsCookies | None, values: Values) -> None:
        self._values = values
        self._middleware = middleware
        #: The jars and domains whose cookies may have changed.
        self.touched: set[tuple[object, str]] = set()
        self._stored: dict[tuple[object, str], dict[str, str]] = {}
        self._changes: dict[str, str] = {}
        if self._middleware is not None:
            self._middleware.report_cookie_changes(self.touched)

    def take_changes(self) -> dict[str, str]:
        self._find_changes()
        changes, self._changes = self._changes, {}
        return changes

    def adopt(self, cookies: Iterable[tuple[str, str]]) -> None:
        """A change that has not been taken yet is newer than any of these."""
        self._find_changes()
        if self._middleware is None:
            return
        for name, text in cookies:
            jar, domain, *rest = self._values.loads(name)
            stored = self._stored.setdefault((jar, domain), {})
            if text == stored.get(name, "") or name in self._changes:
                continue
            if text:
                stored[name] = text
                self._middleware.put_cookie(jar, restore(object.__new__(Cookie), json.loads(text)))
            else:
                del stored[name]
                self._middleware.remove_cookie(jar, domain, *rest)

    def _find_changes(self) -> None:
        while self.touched:
            place = self.touched.pop()
            before, now = self._stored.pop(place, {}), self._texts(*place)
            self._changes |= dict.fromkeys(before.keys() - now.keys(), "") | dict(now.items() - before.items())
            if now:
                self._stored[place] = now

    def _texts(self, jar: object, domain: str) -> dict[str, str]:
        cookies = self._middleware.cookies_in(jar, domain) if self._middleware else ()
        try:
            return {self._values.dumps([jar, domain, c.path, c.name]): json.dumps(vars(c)) for c in cookies}
        except Unserializable:  # Nor can the requests that name this jar be stored.
            return {}
