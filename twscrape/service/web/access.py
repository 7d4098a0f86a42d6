"""Who may read the page, and who may use its controls.

The token travels in a header and never in a cookie, so a browser does not add it to another site's request.
"""

import logging
import os
import re
import secrets
import stat
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from twisted.web.server import Request

from twscrape.exceptions import ConfigurationError

logger = logging.getLogger("twscrape.service")

TOKEN_VARIABLE = "TWSCRAPE_WEB_TOKEN"

_TOKEN = re.compile(r"[!-~]{16,512}")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")


class Denied(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Token(NamedTuple):
    text: str
    #: Where it is kept, which unlike the token may be logged.
    source: str


def load_token(file: str | None) -> Token:
    """The environment's, or else the file's. A missing file is made."""
    if text := os.environ.get(TOKEN_VARIABLE):
        token = Token(text.strip(), f"${TOKEN_VARIABLE}")
    elif file:
        token = Token(_token_in(Path(file)), str(Path(file).absolute()))
    else:
        raise ConfigurationError(f"--web needs a token: set WEB_TOKEN_FILE, or ${TOKEN_VARIABLE}")
    if not _TOKEN.fullmatch(token.text):
        raise ConfigurationError(f"The token in {token.source} must be 16 to 512 ASCII characters, with no space")
    return token


def _token_in(path: Path) -> str:
    try:
        if not path.exists():
            with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as new:
                print(secrets.token_urlsafe(24), file=new)
        if os.name == "posix" and path.stat().st_mode & stat.S_IROTH:
            logger.warning("Every user of this machine may read the token in %s. Make it private with chmod 600", path)
        return path.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise ConfigurationError(f"Cannot use WEB_TOKEN_FILE {path}: {error}") from None


class Gate:
    def __init__(self, token: Token) -> None:
        self._token = token.text.encode()
        #: Set once it is known where the server listens.
        self.is_on_loopback = False

    def check(self, request: Request, is_control: bool) -> None:
        """Raises Denied."""
        if _is_from_another_site(request):
            raise Denied(403, "Another site's page may not use this")
        if not self.has_token(request) and (is_control or not self._is_local(request)):
            raise Denied(401, "This needs the token, in the header Authorization: Bearer TOKEN")

    def has_token(self, request: Request) -> bool:
        scheme, _, given = (request.getHeader(b"authorization") or b"").partition(b" ")
        return scheme.lower() == b"bearer" and secrets.compare_digest(given.strip(), self._token)

    def _is_local(self, request: Request) -> bool:
        """A site can point its own name at 127.0.0.1, but the browser then sends that name as the host."""
        host = _HOST.fullmatch(_header(request, "host"))
        is_direct = not any(_header(request, name) for name in _PROXY_HEADERS)
        return self.is_on_loopback and is_direct and host is not None and is_loopback(host[1] or host[2])


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _is_from_another_site(request: Request) -> bool:
    """Browsers send the first header only to https and to this machine."""
    if site := _header(request, "sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = _header(request, "origin")
    return bool(origin) and origin.partition("://")[2] != _header(request, "host")


def _header(request: Request, name: str) -> str:
    return (request.getHeader(name.encode()) or b"").decode("latin-1")
