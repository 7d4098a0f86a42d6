"""What the remote services share: their URIs, their errors, and the care for secrets."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import unquote

from twscrape.exceptions import ConfigurationError

# Not urlsplit, which ends the login at a slash. Many an AWS secret key has one.
_URI = re.compile(
    r"[\w+.-]+://(?:(?P<user>[^/:]*)(?::(?P<password>.*?))?@)??"
    r"(?P<host>[^/:@\[\]]+|\[[0-9a-fA-F:.]+\])(?::(?P<port>\d{1,5}))?(?P<path>/.*)?"
)
# Whoever has the id of an upload to Google can finish it without logging in.
_UPLOAD_ID = re.compile(r"(?<=upload_id=)[\w-]+")


class RemoteError(OSError):
    """A service failed or refused. The message holds no secret."""


class Address(NamedTuple):
    user: str
    password: str
    host: str
    port: int | None
    path: str


def address_of(uri: str) -> Address:
    found = _URI.fullmatch(uri)
    if not found:
        scheme = uri.partition(":")[0]
        raise ConfigurationError(f"The URI must have the form {scheme}://NAME/PATH, with a bucket or host as NAME")
    return Address(
        user=unquote(found["user"] or ""),
        password=unquote(found["password"] or ""),
        host=found["host"].strip("[]"),
        port=int(found["port"]) if found["port"] else None,
        path=found["path"] or "",
    )


@contextmanager
def reporting(*secrets: str | None) -> Iterator[None]:
    """Turns a library's error into a RemoteError. It has no cause, because that could quote a secret."""
    try:
        yield
    except (RemoteError, ConfigurationError):
        raise
    except Exception as error:
        text = _UPLOAD_ID.sub("***", f"{type(error).__name__}: {error}")
        for word in " ".join(filter(None, secrets)).split():
            text = text.replace(word, "***")
        raise RemoteError(" ".join(text.split())) from None


def hide_debug_logs(*names: str) -> None:
    """They show session tokens and signatures. A level that the user has given one of these loggers stays."""
    for logger in map(logging.getLogger, names):
        if logger.level == logging.NOTSET:
            logger.setLevel(max(logging.INFO, logger.getEffectiveLevel()))
