"""Listens at the endpoint of ``--web``, within limits."""

import logging
import re
from collections.abc import Sequence
from typing import Any, cast
from urllib.parse import quote

from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.endpoints import serverFromString
from twisted.internet.interfaces import IListeningPort, ITCPTransport
from twisted.python.failure import Failure
from twisted.web.server import Request, Site

from twscrape.base.protocols import Reactor
from twscrape.base.settings import Settings
from twscrape.exceptions import ConfigurationError
from twscrape.service.watched import Watched
from twscrape.service.web.access import Gate, is_loopback, load_token
from twscrape.service.web.routes import Routes

logger = logging.getLogger("twscrape.service")

MAX_BODY = 4096
MAX_CONNECTIONS = 100
_IDLE_SECONDS = 30
_ADDRESS = re.compile(r"(?:(localhost|[\d.]+):|\[([\da-fA-F:]+)\]:)?(\d+)")


class WebServer:
    def __init__(self, endpoint: int | str, spiders: Sequence[Watched], settings: Settings) -> None:
        self._given = str(endpoint)
        self._description = _described(self._given)
        self._spiders = spiders
        self._settings = settings
        self._port: IListeningPort | None = None
        self._site: _Site | None = None
        self.link_with_token = ""

    def start(self, reactor: Reactor) -> None:
        """Raises ConfigurationError if it cannot listen."""
        self._token = load_token(self._settings["WEB_TOKEN_FILE"])
        self._gate = Gate(self._token)
        self._site = _Site(Routes(self._spiders, self._gate, str(self._settings["BOT_NAME"]), reactor), reactor)
        listening = maybeDeferred(lambda: serverFromString(reactor, self._description).listen(self._site))
        outcome = listening.addCallback(self._on_listening).addErrback(self._explain)
        if isinstance(failure := getattr(outcome, "result", None), Failure):
            outcome.addErrback(lambda _: None)
            failure.raiseException()
        # A plugin's endpoint may take its time.
        outcome.addErrback(lambda failure: logger.error("%s", failure.value))

    def stop(self) -> Deferred[Any]:
        port, self._port = self._port, None
        for transport in [channel.transport for channel in self._site.channels] if self._site else ():
            transport.abortConnection()
        return maybeDeferred(port.stopListening if port else lambda: None)

    def _on_listening(self, port: IListeningPort) -> None:
        self._port, place = port, self._given
        address: Any = port.getHost()
        if host := getattr(address, "host", None):
            self._gate.is_on_loopback = is_loopback(host)
            scheme = "https" if self._description.startswith(("ssl:", "tls:")) else "http"
            place = f"{scheme}://{f'[{host}]' if ':' in host else host}:{address.port}/"
            self.link_with_token = f"{place}#token={quote(self._token.text, safe='')}"
        logger.info("The page is at %s and its token is in %s", place, self._token.source)

    def _explain(self, failure: Failure) -> None:
        cause = getattr(failure.value, "socketError", failure.value)
        raise ConfigurationError(f"Cannot serve the page at {self._given}: {cause}")


class _Request(Request):
    """Twisted would keep a body of any size, before anyone has been asked for the token."""

    def gotLength(self, length: int | None) -> None:
        super().gotLength(0)
        self._room = MAX_BODY

    def handleContentChunk(self, data: bytes) -> None:
        """No request has any use for its body."""
        self._room -= len(data)
        if self._room < 0:
            cast(ITCPTransport, self.transport).abortConnection()


class _Site(Site):
    noisy = False

    def __init__(self, routes: Routes, reactor: Reactor) -> None:
        super().__init__(routes, _Request, timeout=_IDLE_SECONDS, reactor=reactor)
        self.channels: set[Any] = set()

    def buildProtocol(self, addr: Any) -> Any:
        """The crawls need the process's descriptors more."""
        if len(self.channels) >= MAX_CONNECTIONS:
            return None
        self.channels.add(channel := super().buildProtocol(addr))
        lose = channel.connectionLost

        def forget(reason: Failure) -> None:
            self.channels.discard(channel)
            lose(reason)

        channel.connectionLost = forget
        return channel

    def logPrefix(self) -> str:
        """Twisted announces the port under this name."""
        return "The page"

    def log(self, request: object) -> None:
        """An open page asks every second."""


def _described(endpoint: str) -> str:
    """In Twisted's own notation a bare port would mean every interface."""
    if address := _ADDRESS.fullmatch(endpoint):
        if int(address[3]) > 65535:
            raise ConfigurationError(f"--web takes a port up to 65535, not {address[3]}")
        interface = (address[1] or address[2] or "localhost").replace("localhost", "127.0.0.1").replace(":", r"\:")
        return f"tcp:{address[3]}:interface={interface}"
    if ":" not in endpoint:
        raise ConfigurationError(
            f"--web takes a port, an address such as 10.0.0.5:8080, or an endpoint, not {endpoint!r}"
        )
    return endpoint
