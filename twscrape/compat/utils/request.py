from collections.abc import Iterable
from hashlib import sha1
from http.client import responses
from typing import Any

from w3lib.http import basic_auth_header
from w3lib.url import canonicalize_url

from twscrape.base.logformatter import referer_str as referer_str
from twscrape.base.text import to_bytes
from twscrape.http import Request, Response
from twscrape.http.fingerprint import RequestFingerprinter as RequestFingerprinter
from twscrape.http.fingerprint import RequestFingerprinterProtocol as RequestFingerprinterProtocol
from twscrape.http.fingerprint import fingerprint as fingerprint
from twscrape.http.serialize import request_from_dict
from twscrape.http.serialize import request_httprepr as request_httprepr
from twscrape.http.serialize import request_to_curl as request_to_curl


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


def request_to_dict(request: Request, spider: Any = None) -> dict[str, Any]:
    return request.to_dict(spider=spider)


def request_from_old_dict(d: dict[str, Any], spider: Any = None) -> Request:
    return request_from_dict(d, spider=spider)


def response_httprepr(response: Response) -> bytes:
    head = [f"HTTP/1.1 {response.status} {responses.get(response.status, '')}".encode(), response.headers.to_string()]
    return b"\r\n".join([*filter(None, head), b"", response.body])
