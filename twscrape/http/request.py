"""The Request, whose containers are made only when someone asks for them."""

from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any, NoReturn, TypedDict

from typing_extensions import Self

from twscrape.base.legacy import function_of
from twscrape.base.text import hide_password, to_bytes
from twscrape.http.curl import curl_to_request_kwargs
from twscrape.http.fields import Fields, assign_fields
from twscrape.http.headers import Headers, HeaderSource
from twscrape.http.message import Message
from twscrape.http.shortcuts import safe_url
from twscrape.http.urls import Origin, parse_origin, request_target

Callback = Callable[..., Any]


class VerboseCookie(TypedDict, total=False):
    name: str | bytes
    value: str | bytes | bool | float | int
    domain: str | bytes
    path: str | bytes
    secure: bool


Cookies = dict[Any, Any] | list[VerboseCookie]


def NO_CALLBACK(*args: object, **kwargs: object) -> NoReturn:
    """The callback of a request whose response is not meant for a spider."""
    raise RuntimeError("The NO_CALLBACK callback has been called. It marks requests that must have no callback.")


class Request(Message):
    """What to download, and which callback gets the response."""

    attributes: tuple[str, ...] = (
        "url",
        "headers",
        "body",
        "cookies",
        "meta",
        "encoding",
        "flags",
        "cb_kwargs",
        "callback",
        "dont_filter",
        "errback",
        "method",
        "priority",
    )

    __slots__ = (
        "_body",
        "_cb_kwargs",
        "_cookies",
        "_encoding",
        "_fingerprint",
        "_flags",
        "_headers",
        "_meta",
        "_referer",
        "_split_origin",
        "_split_source",
        "_split_target",
        "_url",
        "callback",
        "dont_filter",
        "errback",
        "method",
        "priority",
    )

    __dict__ = property(Fields, assign_fields)  # type: ignore[assignment]

    _split_origin: Origin
    _split_target: str | None

    def __init__(
        self,
        url: str,
        callback: Callback | None = None,
        method: str = "GET",
        headers: HeaderSource | None = None,
        body: bytes | str | None = None,
        cookies: Cookies | None = None,
        meta: dict[str, Any] | None = None,
        encoding: str = "utf-8",
        priority: int = 0,
        dont_filter: bool = False,
        errback: Callback | None = None,
        flags: Iterable[str] | None = None,
        cb_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self._encoding = encoding
        self._meta = dict(meta) if meta else None
        self.method = "GET" if method == "GET" else str(method).upper()
        self._set_url(url)
        self._set_body(body)
        if not isinstance(priority, int):
            raise TypeError(f"Request priority not an integer: {priority!r}")
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a callable, got {type(callback).__name__}")
        if errback is not None and not callable(errback):
            raise TypeError(f"errback must be a callable, got {type(errback).__name__}")
        self.priority = priority
        self.callback = callback
        self.errback = errback
        self.dont_filter = dont_filter
        self._headers = Headers(headers, encoding) if headers else None
        self._referer: bytes | None = None
        self._cookies = cookies or None
        self._flags = list(flags) if flags else None
        self._cb_kwargs = dict(cb_kwargs) if cb_kwargs else None
        self._fingerprint: bytes | None = None
        self._split_source: str | None = None

    def __setstate__(self, state: tuple[dict[str, object] | None, dict[str, object]]) -> None:
        """A copy is made to be changed, so it does not inherit the fingerprint."""
        attributes, slots = state
        if attributes:
            vars(self).update(attributes)
        for name, value in ({"_referer": None} | slots | {"_fingerprint": None}).items():
            setattr(self, name, value)

    def _set_url(self, url: str) -> None:
        if not isinstance(url, str):
            raise TypeError(f"Request url must be str, got {type(url).__name__}")
        if self._meta is None or not self._url_is_verbatim():
            url = safe_url(url, self._encoding)
        if "://" not in url and not url.startswith(("about:", "data:")):
            raise ValueError(f"Missing scheme in request url: {url}")
        self._url = url

    def _url_is_verbatim(self) -> bool:
        return bool(self._meta and self._meta.get("verbatim_url"))

    def _set_body(self, body: bytes | str | None) -> None:
        self._body = b"" if body is None else to_bytes(body, self._encoding)

    @property
    def encoding(self) -> str:
        return self._encoding

    @property
    def meta(self) -> dict[str, Any]:
        if self._meta is None:
            self._meta = {}
        return self._meta

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        if self._cb_kwargs is None:
            self._cb_kwargs = {}
        return self._cb_kwargs

    @property
    def headers(self) -> Headers:
        if self._headers is None:
            self._headers = Headers(None, self._encoding)
            if self._referer is not None:
                dict.__setitem__(self._headers, b"Referer", [self._referer])
        return self._headers

    @headers.setter
    def headers(self, value: HeaderSource | None) -> None:
        self._headers = value if isinstance(value, Headers) else Headers(value, self._encoding)

    @property
    def cookies(self) -> Cookies:
        if self._cookies is None:
            self._cookies = {}
        return self._cookies

    @cookies.setter
    def cookies(self, value: Cookies | None) -> None:
        self._cookies = value

    def __repr__(self) -> str:
        return f"<{self.method} {hide_password(self.url)}>"

    @classmethod
    def from_curl(cls, curl_command: str, ignore_unknown_options: bool = True, **kwargs: Any) -> Self:
        """The request that *curl_command* would send. *kwargs* override its parts."""
        return cls(**curl_to_request_kwargs(curl_command, ignore_unknown_options) | kwargs)

    def to_dict(self, *, spider: object = None) -> dict[str, Any]:
        """Plain data for ``request_from_dict``. Callbacks must be methods of *spider*."""
        data: dict[str, object] = {
            "url": self.url,
            "callback": _method_name(spider, self.callback),
            "errback": _method_name(spider, self.errback),
            "headers": dict(headers_if_any(self) or ()),
        }
        for name in self.attributes:
            if name not in data:
                data[name] = getattr(self, name)
        if type(self) is not Request:
            data["_class"] = f"{type(self).__module__}.{type(self).__name__}"
        return data


# These are functions, because users give their requests attributes such as "origin" and "target".
def origin_of(request: Request) -> Origin:
    # Compared each time, because middlewares in the wild assign to _url.
    if request._split_source is not request._url:
        request._split_origin, request._split_source = parse_origin(request._url), request._url
        request._split_target = None
    return request._split_origin


def target_of(request: Request) -> str:
    """The path and query. Those of a verbatim URL are not escaped."""
    origin_of(request)
    if request._split_target is None:
        request._split_target = request_target(request._url)
    return request._split_target


def headers_if_any(request: Request) -> Headers | None:
    return request._headers if request._referer is None else request.headers


def offer_referer(request: Request, referer: bytes) -> None:
    """Sets that header unless it is there. Most links are duplicates or wait long, and so go without a dict."""
    if type(request) is not Request or request._headers is not None:
        dict.setdefault(request.headers, b"Referer", [referer])
    elif request._referer is None:
        request._referer = referer


def has_cb_kwargs(request: Request) -> bool:
    """Asks without making the dict."""
    return bool(request._cb_kwargs)


def _method_name(spider: object, method: object) -> object:
    if not callable(method):
        return method
    if spider is not None and isinstance(method, MethodType):
        if _is_named(spider, name := getattr(method, "__name__", ""), method):
            return name
        # Private, decorated and aliased methods are not stored under their own __name__.
        for name in dir(spider):
            if _is_named(spider, name, method):
                return name
    raise ValueError(f"Function {method} is not an instance method in: {spider}")


def _is_named(spider: object, name: str, method: MethodType) -> bool:
    return isinstance(found := getattr(spider, name, None), MethodType) and function_of(found) is function_of(method)
