"""Guesses the encoding of a body that declares none, and describes what could not be decoded."""

from functools import lru_cache

from w3lib.encoding import http_content_type_encoding

from twscrape.base.flaws import Flaw

# The detector leans towards the country of a domain. Without that it reads "£51.77" as "Ł51.77".
_WESTERN_SITE = "http://example.uk/"


@lru_cache(maxsize=256)
def charset_of(content_type: bytes) -> str | None:
    return http_content_type_encoding(content_type.decode("latin-1"))


def guess_encoding(body: bytes) -> str:
    from frostwork.encoding import autodetect_encoding, codec_name  # Most crawls never need it.

    # The newline says that the body is whole, so that a last "é" is not taken for half a character of UTF-8.
    return str(codec_name(autodetect_encoding(body + b"\n", url=_WESTERN_SITE)))


def guess_flaw(encoding: str, url: str) -> Flaw | None:
    """None for UTF-8, which other text does not resemble by chance."""
    if encoding == "utf-8":
        return None
    message = f"{url} declares no encoding and is not UTF-8, so {encoding} was guessed"
    return Flaw("encoding", f"encoding guessed as {encoding}", url, message)


def decoding_flaw(body: bytes, encoding: str, url: str) -> Flaw | None:
    """For a body whose text has U+FFFD. None if its author put that there."""
    try:
        body.decode(encoding)
    except UnicodeDecodeError as error:
        line = body[: error.start].decode(encoding, "replace").count("\n") + 1
        message = (
            f"{url}, line {line}: the byte 0x{body[error.start]:02X} could not be decoded as {encoding}."
            " Each such byte is read as U+FFFD"
        )
        return Flaw("encoding", f"bytes that are not {encoding}", url, message)
    except LookupError:
        pass  # One of the encodings that browsers have and Python lacks.
    return None
