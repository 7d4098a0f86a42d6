"""Writes a dict as a ``JSONEncoder`` would, without quoting the same names for every item."""

import json
from json import encoder as json_encoder
from math import isfinite
from typing import Any

# Some spiders use scraped text as the names of fields.
_MAX_LAYOUTS = 64


class FieldEncoder:
    """For an encoder without ``indent``. ``end`` follows each dict."""

    def __init__(self, encoder: json.JSONEncoder, end: str) -> None:
        quote = json_encoder.encode_basestring_ascii if encoder.ensure_ascii else json_encoder.encode_basestring
        separators = encoder.key_separator, encoder.item_separator
        flags = encoder.sort_keys, encoder.skipkeys, encoder.allow_nan
        # What encoder.encode builds anew for every call. A circular value ends in RecursionError.
        self._chunks = json_encoder.c_make_encoder(None, encoder.default, quote, None, *separators, *flags)  # type: ignore[attr-defined]
        self._quote = quote
        self._encoder = encoder
        self._end = end
        self._layouts: dict[tuple[object, ...], str] = {}

    def encode(self, item: Any) -> str:
        names = tuple(item)
        layout = self._layouts.get(names) or self._add_layout(names)
        if layout is None:
            return "".join(self._chunks(item, 0)) + self._end
        quote, values = self._quote, []
        for value in item.values():
            kind = type(value)
            if kind is str:
                values.append(quote(value))
            elif kind is int or (kind is float and isfinite(value)):
                values.append(value)
            else:
                values.append("".join(self._chunks(value, 0)))
        return layout % tuple(values)

    def _add_layout(self, names: tuple[Any, ...]) -> str | None:
        encoder = self._encoder
        if len(self._layouts) >= _MAX_LAYOUTS or encoder.sort_keys or set(map(type, names)) != {str}:
            return None
        fields = [_literal(self._quote(name) + encoder.key_separator) + "%s" for name in names]
        layout = self._layouts[names] = "{" + _literal(encoder.item_separator).join(fields) + "}" + _literal(self._end)
        return layout


def _literal(text: str) -> str:
    return text.replace("%", "%%")
