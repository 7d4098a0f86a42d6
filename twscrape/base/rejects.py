"""Files of items that a store could not take: one versioned JSON record a line.

    {"version": 1, "time": "...", "store": "...", "reason": "...", "item": {...}}

People repair these by hand, so ``item`` is plain JSON. A field whose type JSON lacks is
written as text and named in ``types``, from which ``restore_item`` rebuilds it.
"""

import json
import math
import os
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timezone
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from twscrape.base.items import ItemAdapter, is_item

VERSION = 1
_MAX_DEPTH = 100
_MAX_INT_BITS = 14_000  # Python refuses to print or read integers past 4,300 digits.


class _Type(NamedTuple):
    classes: type | tuple[type, ...]
    write: Callable[[Any], str]
    read: Callable[[str], Any]
    example: str


# A datetime is also a date, so it comes first.
_TYPES = {
    "decimal": _Type(Decimal, str, Decimal, "1234.50"),
    "float": _Type(float, repr, float, "1234.5"),
    "datetime": _Type(datetime, datetime.isoformat, datetime.fromisoformat, "2024-12-31T23:59:00"),
    "date": _Type(date, date.isoformat, date.fromisoformat, "2024-12-31"),
    "time": _Type(time, time.isoformat, time.fromisoformat, "23:59:00"),
    "base64": _Type(
        (bytes, bytearray), lambda data: b64encode(data).decode(), partial(b64decode, validate=True), "aGk="
    ),
}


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
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX)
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
    record = {"version": VERSION, "time": now, "store": store, "reason": reason, "item": _plain(item, ())}
    if types := _types_of(item):
        record["types"] = types
    text = json.dumps(record | _plain(details, ()), ensure_ascii=False)
    for separator in "\x85\u2028\u2029":  # Some readers and editors break lines at these.
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace") + b"\n"  # Escapes lone surrogates.


def restore_item(item: Mapping[str, object], types: Mapping[str, str]) -> dict[str, Any]:
    """Give a record's fields their types back. Raises ValueError, naming the field."""
    return {field: _restore(field, value, types.get(field)) for field, value in item.items()}


def _restore(field: str, value: object, type_name: str | None) -> object:
    if value is None or type_name is None:
        return value
    if str(type_name) not in _TYPES:
        raise ValueError(f'"types" gives {field!r} the type {type_name!r}; there are {", ".join(_TYPES)}')
    try:
        return _TYPES[type_name].read(str(value))
    except (ValueError, ArithmeticError):
        raise ValueError(
            f"field {field!r} holds {value!r:.80}; write a {type_name} like {_TYPES[type_name].example},"
            ' or take the field out of "types"'
        ) from None


def _type_name(value: object) -> str | None:
    if isinstance(value, float) and math.isfinite(value):
        return None
    return next((name for name, kind in _TYPES.items() if isinstance(value, kind.classes)), None)


def _types_of(item: object) -> dict[str, str]:
    try:
        fields = ItemAdapter(item).items()
        return {_key(field): name for field, value in fields if (name := _type_name(value))}
    except Exception:
        return {}


def _plain(value: object, parents: tuple[int, ...]) -> Any:
    if name := _type_name(value):
        return _TYPES[name].write(value)
    if isinstance(value, int) and value.bit_length() > _MAX_INT_BITS:
        return hex(value)
    if value is None or isinstance(value, (str, int, float)):
        return value
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return "<nested too deeply, or within itself>"
    try:
        return _plain_container(value, (*parents, id(value)))
    except Exception as error:
        return f"<unreadable {type(value).__name__}: {type(error).__name__}>"


def _plain_container(value: object, parents: tuple[int, ...]) -> object:
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_plain(member, parents) for member in value]
    if not isinstance(value, Mapping):
        if not is_item(value):
            return repr(value)
        value = ItemAdapter(value)
    return {_key(key): _plain(member, parents) for key, member in value.items()}


def _key(key: object) -> str:
    return key if isinstance(key, str) else repr(key)
