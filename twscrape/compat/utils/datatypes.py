from collections import OrderedDict
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from twscrape.http.headers import CaseInsensitiveDict as CaseInsensitiveDict

K = TypeVar("K")
V = TypeVar("V")


class CaselessDict(dict[str | bytes, object]):
    """Stores every key in lower case, or as a subclass's ``normkey`` says."""

    def __init__(self, seq: Any = None) -> None:
        self.update(seq or ())

    def normkey(self, key: str | bytes) -> str | bytes:
        return key.lower()

    def normvalue(self, value: object) -> object:
        return value

    def __getitem__(self, key: str | bytes) -> object:
        return super().__getitem__(self.normkey(key))

    def __setitem__(self, key: str | bytes, value: object) -> None:
        super().__setitem__(self.normkey(key), self.normvalue(value))

    def __delitem__(self, key: str | bytes) -> None:
        super().__delitem__(self.normkey(key))

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self.normkey(key))

    has_key = __contains__

    def get(self, key: str | bytes, def_val: object = None) -> object:
        return self[key] if key in self else self.normvalue(def_val)

    def setdefault(self, key: str | bytes, def_val: object = None) -> object:
        return super().setdefault(self.normkey(key), self.normvalue(def_val))

    def pop(self, key: str | bytes, *default: object) -> object:
        return super().pop(self.normkey(key), *default)

    def update(self, seq: Any) -> None:  # type: ignore[override]
        for key, value in dict(seq).items():
            self[key] = value

    def copy(self) -> "CaselessDict":
        return type(self)(self)

    @classmethod
    def fromkeys(cls, keys: Iterable[str | bytes], value: object = None) -> "CaselessDict":  # type: ignore[override]
        return cls(dict.fromkeys(keys, value))


class LocalCache(OrderedDict[K, V]):
    """Past ``limit`` entries, forgets the oldest."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.limit = limit

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        if self.limit and len(self) > self.limit:
            self.popitem(last=False)


class LocalWeakReferencedCache(WeakKeyDictionary[K, V]):
    """The same with weak keys. A key that is missing, or cannot be held weakly, reads as None."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.data: LocalCache[object, V] = LocalCache(limit)

    def __setitem__(self, key: K, value: V) -> None:
        with suppress(TypeError):
            super().__setitem__(key, value)

    def __getitem__(self, key: K) -> V | None:  # type: ignore[override]
        return self.get(key) if key in self else None


class SequenceExclude:
    """Contains everything but what ``seq`` contains."""

    def __init__(self, seq: Container[object]) -> None:
        self.seq = seq

    def __contains__(self, item: object) -> bool:
        return item not in self.seq
