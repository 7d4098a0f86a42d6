"""The Basic scheme of RFC 7617, for sites and proxies."""

from base64 import b64decode, b64encode

from twscrape.base.text import to_bytes


def basic_auth(user: str | bytes, password: str | bytes, encoding: str = "utf-8") -> bytes:
    """The value of an ``Authorization`` or ``Proxy-Authorization`` header."""
    return b"Basic " + b64encode(to_bytes(user, encoding) + b":" + to_bytes(password, encoding))


def user_and_password(header: bytes) -> tuple[bytes, bytes]:
    scheme, _, encoded = header.strip().partition(b" ")
    if scheme.lower() != b"basic":
        raise ValueError("Only Basic credentials hold a user name and a password")
    user, _, password = b64decode(encoded).partition(b":")
    return user, password
