"""Files of items that a store could not take: one versioned JSON record a line.

    {"version": 1, "time": "...", "store": "...", "reason": "...", "item": {...}}

People repair these by hand, so ``item`` is plain JSON. A value whose type JSON lacks is
written as text and named at the same place in ``types``, from which ``restore_item`` rebuilds it.
"""

import json
import math
import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timezone
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from twscrape.base.files import lock
from twscrape.base.items import fields_of
from twscrape.base.values import Row, Unstorable, plain, snapshot

VERSION = 1
_MAX_INT_BITS = 14_000  # Python refuses to print or read integers past 4,300 digits.


class _Type(NamedTuple):
    kind: type
    write: Callable[[Any], str]
    read: Callable[[str], Any]
    example: str


def _unless_repaired(text: str) -> object:
    """What stands for a value that had no plain form must not be stored as if it were that value."""
    if text.startswith("<") and text.endswith(">"):
        return Unstorable(f"{text:.80} only stands for a value; write one in its place", text[1:-1])
    return text


_TYPES = {
    "decimal": _Type(Decimal, str, Decimal, "1234.50"),
    "float": _Type(float, repr, float, "1234.5"),
    "datetime": _Type(datetime, datetime.isoformat, datetime.fromisoformat, "2024-12-31T23:59:00"),
    "date": _Type(date, date.isoformat, date.fromisoformat, "2024-12-31"),
    "time": _Type(time, time.isoformat, time.fromisoformat, "23:59:00"),
    "base64": _Type(bytes, lambda data: b64encode(data).decode(), partial(b64decode, validate=True), "aGk="),
    "hex": _Type(int, hex, partial(int, base=16), "0xff"),
    "unstorable": _Type(Unstorable, repr, _unless_repaired, "any text"),
}
_TYPE_NAMES = {entry.kind: name for name, entry in _TYPES.items()}


class RejectsFile:
    """Appends records to a file that exists only once there is one.

    Nothing stays open, and any number of threads and processes may share a path.
    A write that fails raises OSError and leaves no part of a line behind.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def append(self, store: str, reason: str, item: object, **details: object) -> None:
        self._write(encode_record(store, reason, item, **details), sync=False)

    def extend(self, records: Iterable[bytes]) -> None:
        """Add lines made by ``encode_record``, and wait until they are on the disk."""
        self._write(b"".join(records), sync=True)

    def _write(self, data: bytes, *, sync: bool) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b", buffering=0) as file:
            lock(file, wait=True)
            _append_whole(file, data)
            if sync:
                os.fsync(file.fileno())


def _append_whole(file: IO[bytes], data: bytes) -> None:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - 1, 0))
    if size and file.read(1) != b"\n":  # Left so by an editor or a crash.
        data = b"\n" + data
    try:
        while data:
            data = data[file.write(data) :]
    except OSError:
        file.truncate(size)
        raise


def encode_record(store: str, reason: str, item: object, **details: object) -> bytes:
    """Return one line of a rejects file. It works whatever the item holds."""
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    content = _plain_item(item)
    record = {"version": VERSION, "time": now, "store": store, "reason": reason, "item": _for_json(content)}
    if types := _types_of(content):
        record["types"] = types
    text = json.dumps(record | _for_json(plain(details)), ensure_ascii=False)
    for separator in "\x85\u2028\u2029":  # Some readers and editors break lines at these.
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace") + b"\n"  # Escapes lone surrogates.


def restore_item(item: Mapping[str, object], types: Mapping[str, object]) -> Row:
    """Give a record's fields their types back. Raises ValueError, naming the field."""
    return {field: _restore(field, value, types.get(field)) for field, value in item.items()}


def _restore(field: str, value: object, types: object) -> object:
    if value is None or types is None:
        return value
    if not isinstance(types, dict):
        return _read(field, value, str(types))
    if isinstance(value, dict):
        return {key: _restore(f"{field}.{key}", member, types.get(key)) for key, member in value.items()}
    if isinstance(value, list):
        return [_restore(f"{field}.{at}", member, types.get(str(at))) for at, member in enumerate(value)]
    return value


def _read(field: str, value: object, type_name: str) -> object:
    if type_name not in _TYPES:
        raise ValueError(f'"types" gives {field!r} the type {type_name!r}; there are {", ".join(_TYPES)}')
    if type_name in ("hex", "unstorable") and not isinstance(value, str):
        return value
    try:
        return _TYPES[type_name].read(str(value))
    except (ValueError, ArithmeticError):
        raise ValueError(
            f"field {field!r} holds {value!r:.80}; write a {type_name} like {_TYPES[type_name].example},"
            ' or take the field out of "types"'
        ) from None


def _plain_item(item: object) -> object:
    """Field by field, so that a field may be nested as deeply here as in a store."""
    with suppress(Exception):
        if (fields := fields_of(item)) is not None and all(type(name) is str for name in fields):
            return snapshot(fields)
    return plain(item)


def _type_name(value: Any) -> str | None:
    kind = type(value)
    is_json = (kind is float and math.isfinite(value)) or (kind is int and value.bit_length() <= _MAX_INT_BITS)
    return None if is_json else _TYPE_NAMES.get(kind)


def _types_of(value: object) -> object:
    """A type's name, or for a dict or list those of its members, by key or position."""
    if not isinstance(value, (dict, list)):
        return _type_name(value)
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return {str(key): types for key, member in members if (types := _types_of(member))}


def _for_json(value: object) -> Any:
    if isinstance(value, dict):
        return {key: _for_json(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_for_json, value))
    return _TYPES[name].write(value) if (name := _type_name(value)) else value
