"""Conversions between text and bytes, and making text safe to log."""

import re

_PASSWORD = re.compile(r"(//[^/?#:\s]*:)[^/?#\s]*@")
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029]|\r(?!\n)")


def to_bytes(text: str | bytes, encoding: str | None = None, errors: str = "strict") -> bytes:
    if isinstance(text, str):
        return text.encode(encoding or "utf-8", errors)
    if isinstance(text, bytes):
        return text
    raise TypeError(f"to_bytes must receive a str or bytes object, got {type(text).__name__}")


def to_unicode(text: str | bytes, encoding: str | None = None, errors: str = "strict") -> str:
    if isinstance(text, bytes):
        return text.decode(encoding or "utf-8", errors)
    if isinstance(text, str):
        return text
    raise TypeError(f"to_unicode must receive a bytes or str object, got {type(text).__name__}")


def hide_password(text: str) -> str:
    """The text with the password of every URL in it masked."""
    return _PASSWORD.sub(r"\1***@", text) if "@" in text else text


def escape_controls(text: str) -> str:
    """The text with whatever would steer a terminal spelt out. Tabs and line ends stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """The same, with line ends spelt out too."""
    return escape_controls(text.replace("\n", "\\n"))
