"""Requests to and from other forms: dicts, curl commands and raw HTTP."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

from twscrape.base.loading import load_object
from twscrape.http.request import Request, origin_of, target_of


def request_from_dict(d: Mapping[str, Any], *, spider: object = None) -> Request:
    """The inverse of ``Request.to_dict``. Callbacks are looked up on *spider*."""
    cls: type[Request] = load_object(d["_class"]) if "_class" in d else Request
    if not (isinstance(cls, type) and issubclass(cls, Request)):
        raise TypeError(f"{d['_class']} is not a Request class")
    arguments = {name: d[name] for name in cls.attributes if name in d}
    for role in ("callback", "errback"):
        if spider is not None and d.get(role):
            arguments[role] = _method_of(spider, str(d[role]))
    return cls(**arguments)


def _method_of(spider: object, name: str) -> Any:
    try:
        return getattr(spider, name)
    except AttributeError:
        raise ValueError(f"Method {name!r} not found in: {spider}") from None


def request_to_curl(request: Request) -> str:
    """A shell command that sends *request*."""
    words = ["curl", "-X", shlex.quote(request.method), shlex.quote(request.url)]
    if request.body:
        words += ["--data-raw", _quoted(request.body.decode())]
    for name, value in request.headers.to_tuple_list():
        words += ["-H", _quoted(f"{name}: {value}")]
    if request.cookies:
        words += ["--cookie", _quoted("; ".join(_cookie_pairs(request.cookies)))]
    return " ".join(words)


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _cookie_pairs(cookies: Any) -> list[str]:
    pairs = cookies.items() if isinstance(cookies, dict) else map(_name_and_value, cookies)
    return [f"{_text(name)}={_text(value)}" for name, value in pairs]


def _name_and_value(cookie: dict[str, Any]) -> tuple[Any, Any]:
    return (cookie["name"], cookie["value"]) if "name" in cookie else next(iter(cookie.items()))


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def request_httprepr(request: Request) -> bytes:
    """Roughly what is sent for *request*; the downloader adds headers of its own."""
    head = f"{request.method} {target_of(request)} HTTP/1.1\r\nHost: {origin_of(request).host}\r\n".encode()
    if request.headers:
        head += request.headers.to_string() + b"\r\n"
    return head + b"\r\n" + request.body
