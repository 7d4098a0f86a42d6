"""Requests as bytes. Nothing in a URL, method or header can start a line of its own."""

import re
from functools import lru_cache
from urllib.parse import quote

from twscrape.downloader.client.route import Route
from twscrape.http import Request
from twscrape.http.request import headers_of, target_of

_is_token = re.compile(rb"[!#$%&'*+\-.^_`|~0-9A-Za-z]+").fullmatch
_line_breaks_to_spaces = re.compile(rb"\r\n|[\r\n\0]").sub
_VISIBLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))
_METHODS_WITH_BODY = frozenset({"POST", "PUT", "PATCH"})
# The length is always the body's own, and a proxy's credentials go by the route, to the proxy alone.
_WRITTEN_HERE = frozenset({b"Host", b"Content-Length", b"Transfer-Encoding", b"Proxy-Authorization"})


def request_bytes(request: Request, route: Route) -> bytes:
    headers: dict[bytes, list[bytes]] = headers_of(request)
    method, target, body = request.method, target_of(request), request.body
    if " " in target or not (target.isascii() and target.isprintable()):
        target = quote(target, safe=_VISIBLE_ASCII)
    if method != "GET" and not _is_token(method.encode()):
        raise ValueError(f"Invalid HTTP method: {method!r}")
    own_host = dict.get(headers, b"Host")
    head = [
        f"{method} {route.target_prefix}{target} HTTP/1.1\r\nHost: ".encode(),
        _one_line(own_host[-1]) if own_host else route.host_header,
    ]
    for name, values in dict.items(headers):
        for value in values:
            head.append(_header_line(name, value))
    if route.authorization and not dict.get(headers, b"Authorization"):
        head.append(b"\r\nAuthorization: " + route.authorization)
    if route.target_prefix:
        head.append(_proxy_authorization_line(route))
    if body or method in _METHODS_WITH_BODY:
        head.append(b"\r\nContent-Length: %d" % len(body))
    head += (b"\r\n\r\n", body)
    return b"".join(head)


def connect_bytes(route: Route) -> bytes:
    authority = str(route.site).encode()
    return b"CONNECT %b HTTP/1.1\r\nHost: %b%b\r\n\r\n" % (authority, authority, _proxy_authorization_line(route))


@lru_cache(maxsize=512)
def _header_line(name: bytes, value: bytes | None) -> bytes:
    if name in _WRITTEN_HERE or value is None:
        return b""
    if not _is_token(name):
        raise ValueError(f"Invalid header name: {name!r}")
    return b"\r\n%b: %b" % (name, _one_line(value))


def _proxy_authorization_line(route: Route) -> bytes:
    credentials = route.proxy_authorization
    return b"\r\nProxy-Authorization: " + _one_line(credentials) if credentials else b""


def _one_line(value: bytes) -> bytes:
    return _line_breaks_to_spaces(b" ", value)
