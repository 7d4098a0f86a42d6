"""What all exporters share: options, the choice of fields, and their serializers."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeGuard

from twscrape.base.items import Item, ItemAdapter, values_of
from twscrape.base.legacy import overrides


class BaseItemExporter:
    """Owns the choice of fields and their serializers. A subclass writes the items."""

    encoding: str | None = None
    fields_to_export: Mapping[str, str] | Iterable[str] | None = None
    export_empty_fields = False
    indent: int | None = None

    def __init__(self, *, dont_fail: bool = False, **kwargs: Any) -> None:
        self._kwargs = kwargs
        self._configure(kwargs, dont_fail=dont_fail)

    def _configure(self, options: dict[str, object], dont_fail: bool = False) -> None:
        """Takes the common options out of ``options``."""
        for name in ("encoding", "fields_to_export", "export_empty_fields", "indent"):
            setattr(self, name, options.pop(name, getattr(BaseItemExporter, name)))
        if options and not dont_fail:
            raise TypeError(f"Unexpected options: {', '.join(options)}")

    def start_exporting(self) -> None:
        pass

    def export_item(self, item: Any) -> object:
        raise NotImplementedError(f"{type(self).__name__} must define export_item()")

    def finish_exporting(self) -> None:
        pass

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return field["serializer"](value) if "serializer" in field else value

    def _get_serialized_fields(
        self, item: Any, default_value: object = None, include_empty: bool | None = None
    ) -> Iterator[tuple[str, Any]]:
        """Each chosen field's name in the output, with its serialized value."""
        plain = type(item) is dict
        fields = item if plain else ItemAdapter(item)
        if include_empty is None:
            include_empty = self.export_empty_fields
        for name, title in self._titles(fields.field_names() if include_empty and not plain else fields):
            if name in fields:
                meta = {} if plain else fields.get_field_meta(name)
                yield title, self.serialize_field(meta, name, fields[name])
            elif include_empty:
                yield title, default_value

    def _titles(self, own_names: Iterable[str]) -> Iterable[tuple[str, str]]:
        chosen = own_names if self.fields_to_export is None else self.fields_to_export
        if chosen is self.fields_to_export and isinstance(chosen, Mapping):
            return chosen.items()
        return [(name, name) for name in chosen]


class PlainClass(NamedTuple):
    """An item class without serializers, whose values can be read without an ItemAdapter."""

    # Asked of each item, because many an ``Item`` gains fields while the crawl runs.
    names: Callable[[object], Iterable[str]]
    read: Callable[[object], dict[str, object]]


@lru_cache(maxsize=1024)
def plain_class(cls: type) -> PlainClass | None:
    if issubclass(cls, Item):
        is_ordinary = not overrides(cls, Item, "__getitem__", "__iter__", "keys")
        if is_ordinary and not any("serializer" in field for field in cls.fields.values()):
            return PlainClass(attrgetter("fields"), values_of)
    elif dataclasses.is_dataclass(cls) and not issubclass(cls, Mapping):
        fields = dataclasses.fields(cls)
        if all(field.init and "serializer" not in field.metadata for field in fields):
            names = tuple(field.name for field in fields)
            return PlainClass(
                lambda item: names, lambda item: {name: getattr(item, name) for name in names if hasattr(item, name)}
            )
    return None


def is_collection(value: object) -> TypeGuard[Iterable[object]]:
    return hasattr(value, "__iter__") and not isinstance(value, (str, bytes))
