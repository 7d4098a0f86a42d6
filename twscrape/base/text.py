"""Conversions between text and bytes, and making text safe to log."""

import re

_PASSWORD = re.compile(r"(://[^/?#:@\s]*:)[^/?#\s]*@")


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
