"""JSON and JSON Lines."""

import datetime
import decimal
import json
import re
from collections.abc import Callable
from json import encoder as json_encoder
from typing import IO, Any

from twisted.internet.defer import Deferred

from twscrape.base.items import ItemAdapter, is_item
from twscrape.base.legacy import overrides
from twscrape.feeds.exporters.base import BaseItemExporter, plain_class
from twscrape.feeds.exporters.records import Existing, RecordExporter, State, Steps, leading_space
from twscrape.http import Request, Response

_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<lone>ud[89a-f]..))")


class ScrapyJSONEncoder(json.JSONEncoder):
    DATE_FORMAT = "%Y-%m-%d"
    TIME_FORMAT = "%H:%M:%S"

    def default(self, o: object) -> Any:
        if isinstance(o, (decimal.Decimal, Deferred)):
            return str(o)
        if isinstance(o, (datetime.date, datetime.time)):
            return o.strftime(self._format_for(o))
        if isinstance(o, (set, frozenset)):
            return list(o)
        if isinstance(o, (Request, Response)):
            return f"<{type(o).__name__} {o.method if isinstance(o, Request) else o.status} {o.url}>"
        return ItemAdapter(o).asdict() if is_item(o) else super().default(o)

    def _format_for(self, moment: datetime.date | datetime.time) -> str:
        if isinstance(moment, datetime.datetime):
            return f"{self.DATE_FORMAT} {self.TIME_FORMAT}"
        return self.DATE_FORMAT if isinstance(moment, datetime.date) else self.TIME_FORMAT


class _JsonExporter(RecordExporter):
    _record_end = ""

    def __init__(self, file: IO[bytes], **kwargs: Any) -> None:
        super().__init__(dont_fail=True, **kwargs)
        self.file = file
        self._kwargs = self._encoder_defaults() | self._kwargs
        self.encoder: json.JSONEncoder = ScrapyJSONEncoder(**self._kwargs)

    def _encoder_defaults(self) -> dict[str, Any]:
        return {"ensure_ascii": not self.encoding, "allow_nan": False}

    def _capture(self, item: object) -> bytes:
        text = self.encoder.encode(dict(self._get_serialized_fields(item)))
        _refuse_lone_surrogates(text)
        return self._encode(text + self._record_end)

    def _recall(self, record: bytes) -> object:
        return json.loads(record.decode(self._codec))

    def _steps(self) -> Steps | None:
        steps = super()._steps()
        return (self._fast_capture(), steps[1]) if steps and self._is_plain() else steps

    def _is_plain(self) -> bool:
        """Whether a dict comes out as the C encoder alone would write it."""
        return not (
            self.fields_to_export is not None
            or self.export_empty_fields
            or self._mark
            or self.encoder.indent is not None
            or overrides(self, BaseItemExporter, "serialize_field", "_get_serialized_fields")
            or overrides(self.encoder, json.JSONEncoder, "encode", "iterencode")
        )

    def _fast_capture(self) -> Callable[[object], bytes]:
        chunks, join = _c_encoder(self.encoder), "".join
        general, codec, end = self._capture, self._codec, self._record_end

        def capture(item: object) -> bytes:
            cls: type = type(item)
            if cls is not dict:
                plain = plain_class(cls)
                if plain is None:
                    return general(item)
                item = plain.read(item)
            text = join(chunks(item, 0)) + end
            if "\\" in text:
                _refuse_lone_surrogates(text)
            return text.encode(codec)

        return capture


class JsonLinesItemExporter(_JsonExporter):
    _record_end = "\n"

    def _steps(self) -> Steps | None:
        steps = super()._steps()
        return (steps[0], self.file.write) if steps and not self._mark else steps

    def _inspect(self, content: IO[bytes]) -> Existing | None:
        head, tail, size = self._ends(content)
        start = leading_space(head)
        if start == len(head):
            return None
        if head[start] == "[" or "\0" in head[:8]:
            raise ValueError(f"it is not JSON Lines in {self._codec}")
        return Existing(self._offset_after(head[:start]), size, {}, self._missing_newline(tail))


class JsonItemExporter(_JsonExporter):
    first_item = True

    def _encoder_defaults(self) -> dict[str, Any]:
        return super()._encoder_defaults() | {"indent": self.indent if (self.indent or 0) > 0 else None}

    def start_exporting(self) -> None:
        self._write_text("[")
        self._beautify_newline()

    def finish_exporting(self) -> None:
        self._beautify_newline()
        self._write_text("]")

    def _beautify_newline(self) -> None:
        if self.indent is not None:
            self._write_text("\n")

    def _add_comma_after_first(self) -> None:
        if not self.first_item:
            self._write_text(",")
            self._beautify_newline()
        self.first_item = False

    def _emit(self, record: bytes) -> None:
        self._add_comma_after_first()
        self._write(record)

    def _steps(self) -> Steps | None:
        steps = super()._steps()
        if not steps or self._mark or overrides(self, JsonItemExporter, "_add_comma_after_first", "_beautify_newline"):
            return steps
        comma, write = self._encode("," if self.indent is None else ",\n"), self.file.write

        def emit(record: bytes) -> None:
            write(record if self.first_item else comma + record)
            self.first_item = False

        return steps[0], emit

    def _footer(self) -> bytes:
        return self._encode("]" if self.indent is None else "\n]")

    def _state(self) -> State:
        return {"first_item": self.first_item}

    def _resume(self, state: State) -> None:
        super()._resume(state)
        self.first_item = state["first_item"]

    def _inspect(self, content: IO[bytes]) -> Existing | None:
        head, tail, size = self._ends(content)
        bracket = leading_space(head)
        if bracket == len(head):
            return None
        closing, text = self._encode("]"), self._without_space(tail)
        if head[bracket] != "[" or not text.endswith(closing):
            raise ValueError(f"it is not one whole JSON array in {self._codec}")
        first = bracket + 1 + leading_space(head[bracket + 1 :])
        if head[first : first + 1] == "]":
            return None
        end = size - len(tail) + len(self._without_space(text.removesuffix(closing)))
        return Existing(self._offset_after(head[:first]), end, {"first_item": False})


def _c_encoder(encoder: json.JSONEncoder) -> Callable[[object, int], list[str]]:
    """What ``encoder.encode`` builds anew for every call. A circular value ends in RecursionError."""
    quote = json_encoder.encode_basestring_ascii if encoder.ensure_ascii else json_encoder.encode_basestring
    separators = encoder.key_separator, encoder.item_separator
    flags = encoder.sort_keys, encoder.skipkeys, encoder.allow_nan
    return json_encoder.c_make_encoder(None, encoder.default, quote, None, *separators, *flags)  # type: ignore[attr-defined, no-any-return]


def _refuse_lone_surrogates(text: str) -> None:
    """Escaped, they pass Python's encoder, and then strict readers refuse the whole file."""
    if "\\ud" in text and any(escape["lone"] for escape in _ESCAPE.finditer(text)):
        raise ValueError("text holds a lone surrogate, which is not a character")
