"""``Item``, and the one place that imports itemadapter."""

import sys
from abc import ABCMeta
from collections.abc import Iterable, Iterator, KeysView, Mapping, MutableMapping
from copy import deepcopy
from functools import lru_cache
from inspect import getmro
from operator import attrgetter
from pprint import pformat
from typing import Any, NoReturn, TypeVar

# itemadapter imports scrapy as it loads. That would be circular with the alias on, and with it off
# would pull in an installed Scrapy, after which the alias could no longer be turned on.
_scrapy = sys.modules.get("scrapy")
sys.modules["scrapy"] = None  # type: ignore[assignment]
try:
    from itemadapter import ItemAdapter, is_item
    from itemadapter.adapter import ScrapyItemAdapter
finally:
    del sys.modules["scrapy"]
    if _scrapy is not None:
        sys.modules["scrapy"] = _scrapy

__all__ = ["Field", "Item", "ItemAdapter", "ItemMeta", "arg_to_iter", "fields_of", "is_item", "values_of"]

_ItemT = TypeVar("_ItemT", bound="Item")


class Field(dict[str, Any]):
    """Declares a field of an ``Item``, and holds its metadata."""


class ItemMeta(ABCMeta):
    """Moves the ``Field`` attributes of a class and of its bases into ``fields``."""

    def __new__(mcs, class_name: str, bases: tuple[type, ...], attrs: dict[str, object]) -> "ItemMeta":
        declared = {name: value for name, value in attrs.items() if isinstance(value, Field)}
        cls: Any = super().__new__(mcs, class_name, bases, {k: v for k, v in attrs.items() if k not in declared})
        cls._declared_fields = declared
        inherited: dict[str, Field] = {}
        for base in reversed(cls.__mro__):
            inherited.update(vars(base).get("_declared_fields", {}))
        cls._listed_fields = attrs.get("fields", getattr(cls, "_listed_fields", {}))
        cls.fields = {**cls._listed_fields, **inherited}
        return cls  # type: ignore[no-any-return]


class Item(MutableMapping[str, Any], metaclass=ItemMeta):
    """A mapping that takes only the keys declared as ``Field`` attributes."""

    fields: dict[str, Field]
    _values: dict[str, Any]

    def __init__(self, *args: Any, **kwargs: object) -> None:
        self.__dict__["_values"] = {}
        for name, value in (dict(*args, **kwargs) if args else kwargs).items():
            self[name] = value

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: object) -> None:
        if key not in self.fields:
            raise KeyError(f"{type(self).__name__} does not support field: {key}")
        self._values[key] = value

    def __delitem__(self, key: str) -> None:
        del self._values[key]

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"Use item[{name!r}] to get field value" if name in self.fields else name)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"Use item[{name!r}] = {value!r} to set field value")
        object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return pformat(dict(self))

    def keys(self) -> KeysView[str]:
        return self._values.keys()

    def copy(self: _ItemT) -> _ItemT:
        return type(self)(self)

    def deepcopy(self: _ItemT) -> _ItemT:
        return deepcopy(self)


#: The dict behind an ``Item``, for readers that cannot afford a copy.
values_of = attrgetter("_values")


class _DeclaredItemAdapter(ScrapyItemAdapter):
    @classmethod
    def is_item(cls, item: object) -> bool:
        return cls.is_item_class(type(item))

    @classmethod
    def is_item_class(cls, item_class: type) -> bool:
        return _makes_items(type(item_class))


@lru_cache(maxsize=256)
def _makes_items(metaclass: type) -> bool:
    # By name, so that Scrapy's own items, hidden from itemadapter above, still work in this process.
    return any(meta.__name__ == "ItemMeta" for meta in getmro(metaclass))


ItemAdapter.ADAPTER_CLASSES.appendleft(_DeclaredItemAdapter)  # type: ignore[attr-defined]


def arg_to_iter(arg: Any) -> Iterable[Any]:
    """Nothing for None, a collection as it is, and any other value, items and text included, alone."""
    if arg is None:
        return ()
    is_collection = hasattr(arg, "__iter__") and not isinstance(arg, (dict, str, bytes))
    return arg if is_collection and not is_item(arg) else [arg]  # type: ignore[no-any-return]


def fields_of(value: object) -> Mapping[str, Any] | None:
    """A mapping or an item as a mapping, and None for any other value."""
    if isinstance(value, Mapping):
        return value
    return ItemAdapter(value) if is_item(value) else None
