"""Formats that only Python reads."""

import marshal
import pickle
import pprint
from collections.abc import Iterator, Mapping
from typing import IO, Any

from twscrape.base.items import Item, ItemAdapter, is_item
from twscrape.feeds.exporters.base import BaseItemExporter, is_collection
from twscrape.feeds.exporters.records import RecordExporter


class _DictExporter(RecordExporter):
    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.file = file

    def _capture(self, item: object) -> bytes:
        return self._dump(dict(self._get_serialized_fields(item)))

    def _dump(self, fields: dict[str, object]) -> bytes:
        raise NotImplementedError

    @property
    def _codec(self) -> str:
        return "utf-8"


class PickleItemExporter(_DictExporter):
    def __init__(self, file: IO[bytes], protocol: int = 4, **kwargs: Any) -> None:
        super().__init__(file, **kwargs)
        self.protocol = protocol

    def _dump(self, fields: dict[str, object]) -> bytes:
        return pickle.dumps(fields, self.protocol)

    def _recall(self, record: bytes) -> object:
        return pickle.loads(record)


class MarshalItemExporter(_DictExporter):
    def _dump(self, fields: dict[str, object]) -> bytes:
        return marshal.dumps(fields)

    def _recall(self, record: bytes) -> object:
        return marshal.loads(record)


class PprintItemExporter(_DictExporter):
    def _dump(self, fields: dict[str, object]) -> bytes:
        return self._encode(pprint.pformat(fields) + "\n")


class PythonItemExporter(BaseItemExporter):
    """Returns each item as nested dicts, lists and text, for any serializer to take."""

    def _configure(self, options: dict[str, object], dont_fail: bool = False) -> None:
        super()._configure(options, dont_fail)
        self.encoding = self.encoding or "utf-8"

    def export_item(self, item: Any) -> dict[str, Any]:
        return dict(self._get_serialized_fields(item))

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return field.get("serializer", self._serialize_value)(value)

    def _serialize_value(self, value: object) -> object:
        if isinstance(value, bytes):
            return value.decode(self.encoding or "utf-8")
        if is_item(value):
            return self.export_item(value) if isinstance(value, Item) else dict(self._serialize_item(value))
        return [self._serialize_value(member) for member in value] if is_collection(value) else value

    def _serialize_item(self, item: object) -> Iterator[tuple[str, object]]:
        return ((name, self._serialize_value(value)) for name, value in ItemAdapter(item).items())
