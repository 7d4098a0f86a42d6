"""Files of items that a store could not take: one versioned JSON record a line.

    {"version": 1, "time": "...", "store": "...", "reason": "...", "item": {...}}

People repair these by hand, so ``item`` is plain JSON. A field whose type JSON lacks is
written as text and named in ``types``, from which ``restore_item`` rebuilds it.
"""

from __future__ import annotations

import base64
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timezone
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from twscrape.base.items import ItemAdapter, is_item

VERSION = 1
_MAX_DEPTH = 100
_MAX_INT_BITS = 14_000  # Python refuses to print or read integers past 4,300 digits.

# Name -> (class, to text, from text). A datetime is also a date, so it comes first.
_TYPES: dict[str, tuple[Any, Callable[[Any], str], Callable[[str], Any]]] = {
    "decimal": (Decimal, str, Decimal),
    "float": (float, repr, float),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "base64": (
        (bytes, bytearray),
        lambda data: base64.b64encode(data).decode(),
        lambda text: base64.b64decode(text, validate=True),
    ),
}


class RejectsFile:
    """Appends records to a file that exists only once there is one.

    Nothing stays open, and any number of threads and processes may share a path.
    A write that fails raises OSError and leaves no part of a line behind.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def append(self, store: str, reason: str, item: Any, **details: Any) -> None:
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


def encode_record(store: str, reason: str, item: Any, **details: Any) -> bytes:
    """Return one line of a rejects file. It works whatever the item holds."""
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    record = {"version": VERSION, "time": now, "store": store, "reason": reason}
    record["item"] = _plain(item, ())
    if types := _types_of(item):
        record["types"] = types
    text = json.dumps(record | _plain(details, ()), ensure_ascii=False)
    for separator in "\x85\u2028\u2029":  # Some readers and editors break lines at these.
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace") + b"\n"  # Escapes lone surrogates.


def restore_item(item: Mapping[str, Any], types: Mapping[str, str]) -> dict[str, Any]:
    """Give a record's fields their types back. Raises ValueError, naming the field."""
    restored = dict(item)
    for field, name in types.items():
        if restored.get(field) is None:
            continue
        try:
            restored[field] = _TYPES[name][2](str(item[field]))
        except (KeyError, TypeError, ValueError, ArithmeticError):
            raise ValueError(
                f'field {field!r} holds {item[field]!r:.80}, which is not the {name} that "types" declares'
            ) from None
    return restored


def _type_name(value: Any) -> str | None:
    if isinstance(value, float) and math.isfinite(value):
        return None
    return next((name for name, (cls, *_) in _TYPES.items() if isinstance(value, cls)), None)


def _types_of(item: Any) -> dict[str, str]:
    try:
        fields = ItemAdapter(item).items()
        return {_key(field): name for field, value in fields if (name := _type_name(value))}
    except Exception:
        return {}


def _plain(value: Any, parents: tuple[int, ...]) -> Any:
    if name := _type_name(value):
        return _TYPES[name][1](value)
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


def _plain_container(value: Any, parents: tuple[int, ...]) -> Any:
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_plain(member, parents) for member in value]
    if not isinstance(value, Mapping):
        if not is_item(value):
            return repr(value)
        value = ItemAdapter(value)
    return {_key(key): _plain(member, parents) for key, member in value.items()}


def _key(key: Any) -> str:
    return key if isinstance(key, str) else repr(key)
