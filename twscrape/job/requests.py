"""A request as one line of JSON: ``[version, url, {whatever differs from a bare Request}]``."""

from typing import Any

from twscrape import http
from twscrape.http import Headers, Request
from twscrape.http.fields import added_attributes
from twscrape.http.stored import bare_request, common_fields, rare_fields, restore_headers
from twscrape.job.values import Unserializable, Values, attributes, class_name, find_class, restore

VERSION = 1
MAX_SIZE = 64 << 20


def encode_request(request: Request, values: Values) -> str:
    """Raises Unserializable."""
    url, meta, headers, cb_kwargs = common_fields(request)
    fields = _routing(request, values)
    if meta:
        fields["m"] = values.plain(meta)
    if headers:
        fields["h"] = _header_texts(headers)
    if cb_kwargs:
        fields["k"] = values.plain(cb_kwargs)
    if type(request) is not Request:
        fields["class"] = _public_name(type(request))
    if rest := _seldom_used(request):
        fields["rest"] = values.plain(rest)
    text = values.write([VERSION, url, fields])
    if len(text) > MAX_SIZE:
        raise Unserializable(f"more than {MAX_SIZE >> 20} MB of data")
    return text


def decode_request(text: str, values: Values) -> Request:
    """Subclasses' constructors are not run again: they would encode a form twice, or want other arguments."""
    version, url, fields = values.loads(text)
    if version > VERSION:
        raise ValueError(f"it was written by a newer twscrape (format {version})")
    request = bare_request(url, fields.get("m"), fields.get("k"))
    request.priority, request.dont_filter = fields.get("p", 0), "d" in fields
    if "c" in fields:
        request.callback = values.method(fields["c"])
    if "e" in fields:
        request.errback = values.method(fields["e"])
    if "class" in fields:
        request = restore(Request.__new__(find_class(fields["class"], _is_request)), attributes(request))
    if "rest" in fields:
        restore(request, fields["rest"])
    if "h" in fields:
        restore_headers(request, _header_bytes(fields["h"]))
    return request


def _routing(request: Request, values: Values) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if request.callback is not None:
        fields["c"] = values.method_name(request.callback)
    if request.errback is not None:
        fields["e"] = values.method_name(request.errback)
    if request.priority:
        fields["p"] = request.priority
    if request.dont_filter:
        fields["d"] = 1
    return fields


def _seldom_used(request: Request) -> dict[str, Any]:
    rest = dict(added_attributes(request)) if type(request) is Request else attributes(request, beyond=Request)
    return rest | rare_fields(request)


def _header_texts(headers: Headers) -> list[list[str]]:
    return [[part.decode("latin-1") for part in (name, *values)] for name, values in dict.items(headers)]


def _header_bytes(texts: list[list[str]]) -> dict[bytes, list[bytes]]:
    return {name.encode("latin-1"): [value.encode("latin-1") for value in values] for name, *values in texts}


def _public_name(cls: type) -> str:
    """The module that defines a built-in class is private, and may move."""
    return f"{http.__name__}:{cls.__name__}" if getattr(http, cls.__name__, None) is cls else class_name(cls)


def _is_request(cls: type) -> bool:
    return issubclass(cls, Request)
