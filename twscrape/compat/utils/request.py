import shlex
from collections.abc import Iterable, Mapping
from hashlib import sha1
from http.client import responses
from typing import Any

from w3lib.http import basic_auth_header
from w3lib.url import canonicalize_url

from twscrape.base.loading import load_object
from twscrape.base.logformatter import referer_str as referer_str
from twscrape.base.text import to_bytes
from twscrape.http import Request, Response
from twscrape.http.fingerprint import RequestFingerprinter as RequestFingerprinter
from twscrape.http.fingerprint import RequestFingerprinterProtocol as RequestFingerprinterProtocol
from twscrape.http.fingerprint import fingerprint as fingerprint
from twscrape.http.request import Cookies, origin_of, target_of
from twscrape.spiders import Spider


def request_fingerprint(
    request: Request, include_headers: Iterable[bytes | str] | None = None, keep_fragments: bool = False
) -> str:
    """The fingerprint of Scrapy 2.6 and earlier, so that the ones which projects have stored stay valid."""
    parts = [request.method, canonicalize_url(request.url, keep_fragments=keep_fragments), request.body]
    for name in sorted(include_headers or ()):
        if name in request.headers:
            parts += [name.lower(), *request.headers.getlist(name)]
    return sha1(b"".join(map(to_bytes, parts))).hexdigest()  # type: ignore[arg-type]


def request_authenticate(request: Request, username: str, password: str) -> None:
    request.headers["Authorization"] = basic_auth_header(username, password)


def request_to_dict(request: Request, spider: Spider | None = None) -> dict[str, Any]:
    return request.to_dict(spider=spider)


def request_from_old_dict(d: dict[str, Any], spider: Spider | None = None) -> Request:
    return request_from_dict(d, spider=spider)


def response_httprepr(response: Response) -> bytes:
    head = [f"HTTP/1.1 {response.status} {responses.get(response.status, '')}".encode(), response.headers.to_string()]
    return b"\r\n".join([*filter(None, head), b"", response.body])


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


def _method_of(spider: object, name: str) -> object:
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


def _cookie_pairs(cookies: Cookies) -> list[str]:
    pairs = cookies.items() if isinstance(cookies, dict) else map(_name_and_value, cookies)
    return [f"{_text(name)}={_text(value)}" for name, value in pairs]


def _name_and_value(cookie: Mapping[str, object]) -> tuple[object, object]:
    return (cookie["name"], cookie["value"]) if "name" in cookie else next(iter(cookie.items()))


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def request_httprepr(request: Request) -> bytes:
    """Roughly what is sent for *request*; the downloader adds headers of its own."""
    head = f"{request.method} {target_of(request)} HTTP/1.1\r\nHost: {origin_of(request).host}\r\n".encode()
    if request.headers:
        head += request.headers.to_string() + b"\r\n"
    return head + b"\r\n" + request.body
