from collections import OrderedDict
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from twscrape.http.headers import CaseInsensitiveDict as CaseInsensitiveDict


class CaselessDict(dict[Any, Any]):
    """Stores every key in lower case, or as a subclass's ``normkey`` says."""

    def __init__(self, seq: Any = None) -> None:
        self.update(seq or ())

    def normkey(self, key: Any) -> Any:
        return key.lower()

    def normvalue(self, value: Any) -> Any:
        return value

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(self.normkey(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(self.normkey(key), self.normvalue(value))

    def __delitem__(self, key: Any) -> None:
        super().__delitem__(self.normkey(key))

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self.normkey(key))

    has_key = __contains__

    def get(self, key: Any, def_val: Any = None) -> Any:
        return self[key] if key in self else self.normvalue(def_val)

    def setdefault(self, key: Any, def_val: Any = None) -> Any:
        return super().setdefault(self.normkey(key), self.normvalue(def_val))

    def pop(self, key: Any, *default: Any) -> Any:
        return super().pop(self.normkey(key), *default)

    def update(self, seq: Any) -> None:  # type: ignore[override]
        for key, value in dict(seq).items():
            self[key] = value

    def copy(self) -> "CaselessDict":
        return type(self)(self)

    @classmethod
    def fromkeys(cls, keys: Iterable[Any], value: Any = None) -> "CaselessDict":  # type: ignore[override]
        return cls(dict.fromkeys(keys, value))


class LocalCache(OrderedDict[Any, Any]):
    """Past ``limit`` entries, forgets the oldest."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.limit = limit

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        if self.limit and len(self) > self.limit:
            self.popitem(last=False)


class LocalWeakReferencedCache(WeakKeyDictionary[Any, Any]):
    """The same with weak keys. A key that is missing, or cannot be held weakly, reads as None."""

    def __init__(self, limit: int | None = None) -> None:
        super().__init__()
        self.data = LocalCache(limit)

    def __setitem__(self, key: Any, value: Any) -> None:
        with suppress(TypeError):
            super().__setitem__(key, value)

    def __getitem__(self, key: Any) -> Any:
        return self.get(key) if key in self else None


class SequenceExclude:
    """Contains everything but what ``seq`` contains."""

    def __init__(self, seq: Container[Any]) -> None:
        self.seq = seq

    def __contains__(self, item: object) -> bool:
        return item not in self.seq
