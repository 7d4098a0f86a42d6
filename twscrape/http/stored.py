"""A request's fields as a job stores them. Reading them makes no container that the request lacks."""

from twscrape.http.headers import Headers
from twscrape.http.request import Request, headers_if_any

Fields = dict[str, object]

_VERBATIM = {"verbatim_url": True}


def common_fields(request: Request) -> tuple[str, Fields | None, Headers | None, Fields | None]:
    """The URL, meta, headers and cb_kwargs."""
    return request._url, request._meta, headers_if_any(request), request._cb_kwargs


def rare_fields(request: Request) -> Fields:
    """Those that most requests leave alone, by the names of their slots."""
    fields: Fields = {}
    if request.method != "GET" or request._encoding != "utf-8":
        fields.update(method=request.method, _encoding=request._encoding)
    if request._body or request._cookies or request._flags:
        fields.update(_body=request._body, _cookies=request._cookies, _flags=request._flags)
    return fields


def bare_request(url: str, meta: Fields | None, cb_kwargs: Fields | None) -> Request:
    """Takes its arguments as they are, without escaping or copying them again."""
    request = Request("data:,", meta=_VERBATIM)
    request._url, request._meta, request._cb_kwargs = url, meta, cb_kwargs
    return request


def restore_headers(request: Request, fields: dict[bytes, list[bytes]]) -> None:
    encoding = request._encoding
    request._headers = Headers.from_normalized(fields) if encoding == "utf-8" else Headers(fields, encoding)
