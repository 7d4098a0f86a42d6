"""What RFC 9111 asks of a stored response besides its freshness: which requests it fits, its age, and its renewal.

A storage keeps only a response, so the time and the request's part travel with it in a header of our own, the stamp.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b

from twscrape.http import Headers, Request, Response
from twscrape.http.headers import rfc1123_to_epoch

STAMP = b"X-Twscrape-Stored"
#: Each validator of a response, with the request header that sends it back.
VALIDATORS = {b"Last-Modified": b"If-Modified-Since", b"Etag": b"If-None-Match"}

# These describe the 304 itself, and not the body that was stored.
_OWN_TO_A_MESSAGE = (b"Content-", b"Transfer-Encoding", b"Connection", b"Keep-Alive")


def varies_on(headers: Headers) -> list[bytes]:
    names = b",".join(headers.getlist(b"Vary")).lower().split(b",")
    return sorted({name.strip() for name in names} - {b""})


def stamped(response: Response, request: Request) -> Response:
    """The response as it is to be stored."""
    now = time.time()
    # A date from the future, or one that cannot be read, does not tell how long the response has been stored.
    tells_age = 0 < (rfc1123_to_epoch(response.headers.get(b"Date")) or 0) <= now + 1
    if tells_age and b"Vary" not in response.headers and b"Age" not in response.headers:
        return response
    headers = response.headers.copy()
    if not tells_age and not (headers.get(b"Age") or b"").isdigit():
        headers[b"Age"] = b"0"
    headers[STAMP] = b"%d %s" % (now, _digest(varies_on(headers), request.headers))
    return response.replace(headers=headers)


def fits(cached: Response, request: Request, first_sent: Callable[[], Headers | None]) -> bool:
    """Whether a stored response answers this request. Without a stamp, ``first_sent`` may know what it answered."""
    names = varies_on(cached.headers)
    if cached.status == 206 or b"*" in names:
        return False
    if stamp := cached.headers.get(STAMP):
        return stamp.partition(b" ")[2] == _digest(names, request.headers)
    sent = first_sent() if names else None
    return sent is None or _digest(names, sent) == _digest(names, request.headers)


def unstamp(cached: Response) -> None:
    """Adds the time in this cache to the time that the response had spent in others."""
    stored_at = (cached.headers.get(STAMP) or b"").partition(b" ")[0]
    cached.headers.pop(STAMP, None)
    with suppress(ValueError):
        cached.headers[b"Age"] = int(cached.headers.get(b"Age") or b"") + max(int(time.time()) - int(stored_at), 0)


def renew(stale: Response, not_modified: Response) -> None:
    """Gives a stored response the headers of the 304 that has confirmed it."""
    stale.headers.pop(b"Age", None)
    for name, values in not_modified.headers.items():
        if not name.startswith(_OWN_TO_A_MESSAGE):
            stale.headers.setlist(name, values)


def drop_outdated_cookies(cached: Response, request: Request) -> None:
    """A stored cookie may start a new crawl's session, but must not replace the one that is in use."""
    pairs = b";".join(request.headers.getlist(b"Cookie")).split(b";")
    in_use = {_cookie_name(pair) for pair in pairs}
    lines = cached.headers.getlist(b"Set-Cookie")
    if kept := [line for line in lines if _cookie_name(line) not in in_use]:
        cached.headers.setlist(b"Set-Cookie", kept)
    elif lines:
        del cached.headers[b"Set-Cookie"]


def withdraw_validators(request: Request, stale: Response) -> None:
    """A redirect or retry copies the request's headers, and would get a 304 for a page that is not stored."""
    for validator, condition in VALIDATORS.items():
        if validator in stale.headers and request.headers.get(condition) == stale.headers[validator]:
            del request.headers[condition]


def _digest(names: list[bytes], sent: Headers) -> bytes:
    """Stands for the request's headers, which may be secret."""
    selecting = [b", ".join(sent.getlist(name)) for name in names]
    return blake2b(repr(selecting).encode(), digest_size=8).hexdigest().encode()


def _cookie_name(pair: bytes) -> bytes:
    return pair.partition(b"=")[0].strip()
