"""HTTP headers: a dict of Title-Cased names to lists of values, all bytes."""

from collections import UserDict
from collections.abc import Iterable, Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from typing import Any, AnyStr

from typing_extensions import Self
from w3lib.http import headers_dict_to_raw

from twscrape.base.text import to_unicode

HeaderSource = Mapping[Any, Any] | Iterable[tuple[Any, Any]]


@lru_cache(maxsize=1024)
def normalize_name(name: bytes) -> bytes:
    return name.title()


class Headers(dict[bytes, Any]):
    """Names match in any case, as str or bytes. Indexing gives a name's last value."""

    encoding = "utf-8"

    def __init__(self, seq: HeaderSource | None = None, encoding: str = "utf-8") -> None:
        if encoding != "utf-8":
            self.encoding = encoding
        if seq:
            self.update(seq)

    @classmethod
    def from_normalized(cls, fields: dict[bytes, list[bytes]]) -> Self:
        """Adopt *fields* and its lists without checking them."""
        headers = dict.__new__(cls)
        dict.update(headers, fields)
        return headers

    @classmethod
    def fromkeys(cls, keys: Iterable[str | bytes], value: object = None) -> Self:  # type: ignore[override]
        return cls((key, value) for key in keys)

    def normkey(self, key: str | bytes) -> bytes:
        return key.title() if type(key) is bytes else self._tobytes(key.title())

    def normvalue(self, value: object) -> list[bytes]:
        if value is None:
            return []
        if isinstance(value, (bytes, str)) or not isinstance(value, Iterable):
            return [self._tobytes(value)]
        return [self._tobytes(part) for part in value]

    def _tobytes(self, x: object) -> bytes:
        if isinstance(x, bytes):
            return x
        if isinstance(x, str):
            return x.encode(self.encoding)
        if isinstance(x, int):
            return str(x).encode(self.encoding)
        raise TypeError(f"Unsupported value type: {type(x)}")

    def update(self, seq: HeaderSource) -> None:  # type: ignore[override]
        """Replace the named headers. A name repeated within *seq* keeps all its values."""
        if type(seq) is Headers and type(self) is Headers:
            for name, values in seq.items():
                dict.__setitem__(self, name, values[:])
            return
        fields: dict[bytes, list[bytes]] = {}
        for key, value in seq.items() if isinstance(seq, Mapping) else seq:
            fields.setdefault(self.normkey(key), []).extend(self.normvalue(value))
        dict.update(self, fields)

    def __getitem__(self, key: str | bytes) -> bytes | None:
        values = dict.__getitem__(self, self.normkey(key))
        return values[-1] if values else None

    def __setitem__(self, key: str | bytes, value: object) -> None:
        dict.__setitem__(self, self.normkey(key), self.normvalue(value))

    def __delitem__(self, key: str | bytes) -> None:
        dict.__delitem__(self, self.normkey(key))

    def __contains__(self, key: Any) -> bool:
        return dict.__contains__(self, self.normkey(key))

    has_key = __contains__
    setlist = __setitem__

    def get(self, key: str | bytes, def_val: object = None) -> bytes | None:
        values = self.getlist(key, def_val)
        return values[-1] if values else None

    def getlist(self, key: str | bytes, def_val: object = None) -> list[bytes]:
        values: list[bytes] | None = dict.get(self, self.normkey(key))
        return self.normvalue(def_val) if values is None else values

    def setdefault(self, key: str | bytes, def_val: object = None) -> list[bytes]:
        values: list[bytes] = dict.setdefault(self, self.normkey(key), self.normvalue(def_val))
        return values

    def setlistdefault(self, key: str | bytes, default_list: Iterable[object] = ()) -> list[bytes]:
        return self.setdefault(key, default_list)

    def appendlist(self, key: str | bytes, value: object) -> None:
        self[key] = self.getlist(key) + self.normvalue(value)

    def pop(self, key: str | bytes, *default: object) -> Any:
        return dict.pop(self, self.normkey(key), *default)

    def values(self) -> list[bytes | None]:  # type: ignore[override]
        return [self[name] for name in self]

    def copy(self) -> Self:
        return type(self)(self, self.encoding)

    __copy__ = copy

    def to_string(self) -> bytes:
        return headers_dict_to_raw(self)

    def to_unicode_dict(self) -> "CaseInsensitiveDict":
        """Names and values as str, with a name's values joined by commas."""
        return CaseInsensitiveDict(
            (name.decode(self.encoding), b",".join(values).decode(self.encoding)) for name, values in self.items()
        )

    def to_tuple_list(self) -> list[tuple[str, str]]:
        return [
            (name.decode(self.encoding), value.decode(self.encoding))
            for name, values in self.items()
            for value in values
        ]


class CaseInsensitiveDict(UserDict[Any, Any]):
    """A mapping whose keys match in any case and keep the spelling last written."""

    def _spelling(self, key: AnyStr) -> AnyStr:
        folded = key.lower()
        return next((known for known in self.data if known.lower() == folded), key)

    def __getitem__(self, key: AnyStr) -> Any:
        return self.data[self._spelling(key)]

    def __setitem__(self, key: AnyStr, value: object) -> None:
        self.data.pop(self._spelling(key), None)
        self.data[key] = value

    def __delitem__(self, key: AnyStr) -> None:
        del self.data[self._spelling(key)]

    def __contains__(self, key: Any) -> bool:
        return self._spelling(key) in self.data

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.data!r}>"


def rfc1123_to_epoch(date_str: str | bytes | None) -> int | None:
    """Seconds since the epoch for an HTTP date, or None if it is missing or unreadable."""
    try:
        parts = parsedate_tz(to_unicode(date_str or "", "ascii"))
        return None if parts is None else mktime_tz(parts)
    except (ValueError, OverflowError, IndexError):
        return None
