"""Answers each path."""

import json
import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from typing import NamedTuple

from twisted.internet.defer import Deferred, DeferredSemaphore
from twisted.python.failure import Failure
from twisted.web.resource import Resource
from twisted.web.server import NOT_DONE_YET, Request

from twscrape.base.awaiting import call_deferred
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.protocols import Reactor
from twscrape.base.text import hide_password
from twscrape.exceptions import ConfigurationError
from twscrape.service.watched import Refused, Watched
from twscrape.service.web import metrics, reports
from twscrape.service.web.access import Denied, Gate

logger = logging.getLogger("twscrape.service")

CONTROLS = ("run", "pause", "resume", "stop", "retry")

_FILES = {
    "": ("index.html", "text/html"),
    "page.css": ("page.css", "text/css"),
    "page.js": ("page.js", "text/javascript"),
    "dom.js": ("dom.js", "text/javascript"),
    "views.js": ("views.js", "text/javascript"),
    "icon.svg": ("icon.svg", "image/svg+xml"),
}
_POLICY = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "twscrape",
}
_READERS = 4
_MAX_WAITING_READERS = 200


class Answer(NamedTuple):
    body: bytes
    kind: str
    status: int = 200


class Routes(Resource):
    isLeaf = True

    def __init__(self, spiders: Sequence[Watched], gate: Gate, bot: str, reactor: Reactor) -> None:
        super().__init__()
        self._spiders = {spider.name: spider for spider in spiders}
        self._gate = gate
        self._bot = bot
        self._reactor = reactor
        self._started = reactor.seconds()
        self._readers = DeferredSemaphore(_READERS)
        # Read now, so that an upgrade under a running service does not mix two versions.
        static = files(__package__) / "static"
        self._files = {
            path: Answer((static / name).read_bytes(), f"{kind}; charset=utf-8")
            for path, (name, kind) in _FILES.items()
        }

    def render(self, request: Request) -> int:
        ended = request.notifyFinish().addErrback(lambda _: None)
        call_deferred(self._answer, request).addErrback(_explained).addCallback(_send, request, ended)
        return NOT_DONE_YET

    def _answer(self, request: Request) -> Answer | Deferred[Answer]:
        path = [part.decode(errors="replace") for part in request.postpath or ()]
        is_control = len(path) == 3 and path[0] == "spiders" and path[2] in CONTROLS
        if request.method not in (allowed := (b"POST",) if is_control else (b"GET", b"HEAD")):
            request.setHeader(b"Allow", b", ".join(allowed))
            raise Denied(405, f"Use {allowed[0].decode()}")
        # These are the same for everyone, and the page has to load before it can ask for the token.
        if len(path) == 1 and path[0] in self._files:
            return self._files[path[0]]
        self._gate.check(request, is_control)
        return self._control(self._spider(path[1]), path[2]) if is_control else self._read(path, request)

    def _read(self, path: list[str], request: Request) -> Answer | Deferred[Answer]:
        match path:
            case ["status.json"]:
                head = {"version": reports.VERSION, "bot": self._bot, "started": self._started}
                now = {"time": self._reactor.seconds(), "has_token": self._gate.has_token(request)}
                return _json(head | now | {"spiders": [reports.status_of(each) for each in self._spiders.values()]})
            case ["healthz"]:
                stalled = [f"{name} has stalled\n" for name, each in self._spiders.items() if each.state == "stalled"]
                return Answer(
                    ("".join(stalled) or "ok\n").encode(), "text/plain; charset=utf-8", 503 if stalled else 200
                )
            case ["metrics"]:
                return Answer(*metrics.exposition(list(self._spiders.values())))
            case ["spiders", name, "runs.json"]:
                return self._in_thread(reports.Past(self._spider(name)).overview)
            case ["spiders", name, "runs", file] if file.endswith(".json"):
                return self._in_thread(partial(reports.Past(self._spider(name)).in_full, file.removesuffix(".json")))
            case ["spiders", name, "runs", identity, "changes.json"]:
                return self._in_thread(partial(reports.Past(self._spider(name)).changes, identity))
        raise Denied(404, "There is no such page")

    def _control(self, spider: Watched, name: str) -> Answer:
        if (control := spider.controls().get(name)) is None:
            raise Refused(f"Cannot {name} {spider.name}, which is {spider.state}")
        control()
        return _json(reports.status_of(spider))

    def _spider(self, name: str) -> Watched:
        if name not in self._spiders:
            raise Denied(404, f"There is no such spider, only {', '.join(self._spiders)}")
        return self._spiders[name]

    def _in_thread(self, read: Callable[[], object]) -> Deferred[Answer]:
        """Not in the reactor's pool: a crawl that hangs may have filled it, and the exit would wait for a reader."""

        def work(answer: Deferred[Answer]) -> None:
            try:
                outcome: Answer | Failure = _json(read())
            except Exception:
                outcome = Failure()
            self._reactor.callFromThread(answer.callback, outcome)

        def start() -> Deferred[Answer]:
            answer: Deferred[Answer] = Deferred()
            threading.Thread(target=work, args=(answer,), name="twscrape web reader", daemon=True).start()
            return answer

        if len(self._readers.waiting) >= _MAX_WAITING_READERS:
            raise Denied(503, "Too many requests are waiting for the history")
        return self._readers.run(start)


def _explained(failure: Failure) -> Answer:
    if isinstance(failure.value, Denied):
        return _json({"error": str(failure.value)}, failure.value.status)
    if not failure.check(Refused, ConfigurationError, OSError):
        logger.error("Error while serving the page", exc_info=failure_to_exc_info(failure))
        return _json({"error": "Something went wrong: see the log"}, 500)
    return _json({"error": str(failure.value)}, 409 if failure.check(Refused) else 500)


def _json(document: object, status: int = 200) -> Answer:
    return Answer(json.dumps(_without_passwords(document)).encode() + b"\n", "application/json", status)


def _without_passwords(value: object) -> object:
    if isinstance(value, dict):
        return {hide_password(str(key)): _without_passwords(member) for key, member in value.items()}
    if isinstance(value, (list, tuple)):
        return [_without_passwords(member) for member in value]
    return hide_password(value) if isinstance(value, str) else value


def _send(answer: Answer, request: Request, ended: Deferred[None]) -> None:
    if ended.called:  # The client has gone.
        return
    request.setResponseCode(answer.status)
    challenge = {"WWW-Authenticate": "Bearer"} if answer.status == 401 else {}
    for name, value in (
        _HEADERS | challenge | {"Content-Type": answer.kind, "Content-Length": len(answer.body)}
    ).items():
        request.setHeader(name, str(value))
    request.write(answer.body)
    request.finish()
