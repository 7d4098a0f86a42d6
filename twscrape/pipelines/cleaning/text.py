"""Tidying text and URLs."""

import re
import unicodedata
from decimal import Decimal
from urllib.parse import urlsplit

from w3lib.url import safe_url_string

from twscrape.http.urls import join_url

# Joiners and direction marks stay: they carry meaning in emoji and in several scripts.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MAX_LENGTH = 1000


class Unreadable(ValueError):
    """A value cannot be read without guessing. The message is a short, countable reason."""


def as_text(value: object) -> str:
    """The text of a value; the parts of a list, as from ``getall()``, go on separate lines."""
    if isinstance(value, str):
        return value
    if isinstance(value, (list, tuple)):
        return "\n".join(as_text(part) for part in value if part is not None)
    if isinstance(value, (int, float, Decimal)) and not isinstance(value, bool):
        return str(value)
    if not isinstance(value, bytes):
        raise Unreadable("wrong_type")
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise Unreadable("not_utf8") from None


def short(text: str) -> str:
    """Bounds the work of the patterns that read prices, availability and dates."""
    if len(text) > _MAX_LENGTH:
        raise Unreadable("too_long")
    return text


def clean_text(value: object) -> str:
    text = " ".join((value if type(value) is str else as_text(value)).split())
    if not text.isprintable():
        text = " ".join(_INVISIBLE.sub("", text).split())
    if not text:
        raise Unreadable("missing")
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """The text without case or accents, which shops leave out of capitals."""
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).replace("’", "'").replace("ı", "i")


def clean_url(value: object, base: str | None = None) -> str:
    if isinstance(value, (list, tuple)):
        raise Unreadable("several_values")
    text = _INVISIBLE.sub("", as_text(value)).strip()
    if not text:
        raise Unreadable("missing")
    try:
        url = safe_url_string(join_url(base, text) if base else text)
        parts = urlsplit(url)
    except ValueError:
        raise Unreadable("not_a_url") from None
    if not parts.scheme:
        raise Unreadable("relative_url")
    if not parts.hostname or " " in parts.netloc or parts.scheme == "javascript":
        raise Unreadable("not_a_url")
    return url
