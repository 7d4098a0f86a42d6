"""What a feed does to a URI: hides its password, and names a file beside it."""

import re
from urllib.parse import unquote

# Up to the last "@", because passwords and keys hold slashes, and people do not always encode them.
_PASSWORD = re.compile(r"\A([\w+.-]+://[^/:]*:)(.*)@", re.DOTALL)
_MASK = "***"
_SHORTEST_SECRET = 4
_FILE_NAME = re.compile(r"(?P<stem>.+?)(?P<suffixes>(?:\.\w+)?(?:\.(?:gz|bz2|xz))?)", re.DOTALL)


def masked(uri: str) -> str:
    return _PASSWORD.sub(rf"\1{_MASK}@", uri)


def unmasked(uri: str, source: str) -> str:
    """A masked URI, with the password that ``source`` has."""
    found = _PASSWORD.match(source)
    return uri.replace(f":{_MASK}@", f":{found[2]}@", 1) if found else uri


def scrubbed(text: str, uri: str) -> str:
    """Text from a storage, which may quote the URI or its password."""
    if found := _PASSWORD.match(uri):
        text = text.replace(f":{found[2]}@", f":{_MASK}@")
        for secret in (found[2], unquote(found[2])):
            text = text.replace(secret, _MASK) if len(secret) >= _SHORTEST_SECRET else text
    return text


def marked_name(name: str, mark: str) -> str:
    """``books.json.gz`` becomes ``books.MARK.json.gz``, which programs still know by its ending."""
    parts = _FILE_NAME.fullmatch(name)
    return f"{parts['stem']}.{mark}{parts['suffixes']}" if parts else mark


def marked_uri(uri: str, mark: str) -> str | None:
    """None if the URI ends with a host or bucket, whose name must not change."""
    start = found.end() if (found := _PASSWORD.match(uri)) else uri.find(":") + (3 if "://" in uri else 1)
    place, question, query = uri[start:].partition("?")
    folder, slash, name = place.rpartition("/")
    if not slash and "://" in uri:
        return None
    return f"{uri[:start]}{folder}{slash}{marked_name(name, mark)}{question}{query}"
