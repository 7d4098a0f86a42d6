"""The Request, whose containers are made only when someone asks for them."""

from collections.abc import Callable, Iterable, Mapping
from types import MethodType
from typing import TYPE_CHECKING, Any, NoReturn, TypedDict

from typing_extensions import Self

from twscrape.base.legacy import function_of
from twscrape.base.text import hide_password, to_bytes
from twscrape.http.curl import curl_to_request_kwargs
from twscrape.http.fields import Fields, assign_fields, restore_added
from twscrape.http.headers import Headers, HeaderSource
from twscrape.http.message import Message
from twscrape.http.shortcuts import safe_url
from twscrape.http.urls import Origin, parse_origin, request_target

Callback = Callable[..., Any]

_new_dict, _set_entry = dict.__new__, dict.__setitem__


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


#: Entries that many requests' meta is to start from. It is never changed, and a request that asks for meta gets a copy.
MetaSeed = dict[str, Any]
_NO_SEED: MetaSeed = {}


class RequestState:
    """A request's private slots. Compiled, they are C fields, while Request stays a class that can be patched."""

    __slots__ = (
        "_body", "_cb_kwargs", "_cookies", "_encoding", "_fingerprint", "_flags", "_headers", "_meta_seed",
        "_own_meta", "_referer", "_split_origin", "_split_source", "_split_target", "_url",
    )  # fmt: skip


def _own_meta_of(request: "Request") -> dict[str, Any]:
    meta = request._own_meta
    if meta is None:
        meta = request._own_meta = request._meta_seed.copy()
        request._meta_seed = _NO_SEED
    return meta


def _own_headers_of(request: "Request") -> Headers:
    headers = request._headers
    if headers is None:
        encoding = request._encoding
        headers = request._headers = _new_dict(Headers) if encoding == "utf-8" else Headers(None, encoding)
        if request._referer is not None:
            _set_entry(headers, b"Referer", [request._referer])
    return headers


def _set_headers(request: "Request", value: HeaderSource | None) -> None:
    request._headers = value if isinstance(value, Headers) else Headers(value, request._encoding)


def _set_containers(
    request: "Request",
    encoding: str,
    meta: dict[str, Any] | None,
    headers: HeaderSource | None,
    cookies: Cookies | None,
    flags: Iterable[str] | None,
    cb_kwargs: dict[str, Any] | None,
) -> None:
    request._encoding = encoding
    request._own_meta = dict(meta) if meta else None
    request._meta_seed = _NO_SEED
    request._headers = Headers(headers, encoding) if headers else None
    request._cookies = cookies or None
    request._flags = list(flags) if flags else None
    request._cb_kwargs = dict(cb_kwargs) if cb_kwargs else None
    request._referer = request._fingerprint = request._split_source = None


class Request(Message, RequestState):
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

    # Not among the C fields, which compiled code reads past any subclass.
    __slots__ = ("callback", "dont_filter", "errback", "method", "priority")

    __dict__ = property(Fields, assign_fields)  # type: ignore[assignment]

    _cb_kwargs: dict[str, Any] | None
    _cookies: Cookies | None
    _encoding: str
    _fingerprint: bytes | None
    _headers: Headers | None
    _meta_seed: MetaSeed
    _own_meta: dict[str, Any] | None
    _referer: bytes | None
    _split_source: str | None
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
        _set_containers(self, encoding, meta, headers, cookies, flags, cb_kwargs)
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

    def __setstate__(self, state: tuple[dict[str, object] | None, dict[str, object]]) -> None:
        """A copy is made to be changed, so it does not inherit the fingerprint."""
        attributes, slots = state
        if attributes:
            restore_added(self, attributes)
        for name, value in ({"_referer": None, "_meta_seed": _NO_SEED} | slots | {"_fingerprint": None}).items():
            setattr(self, name, value)

    def _set_url(self, url: str) -> None:
        if not isinstance(url, str):
            raise TypeError(f"Request url must be str, got {type(url).__name__}")
        if self._own_meta is None or not self._url_is_verbatim():
            url = safe_url(url, self._encoding)
        if "://" not in url and not url.startswith(("about:", "data:")):
            raise ValueError(f"Missing scheme in request url: {url}")
        self._url = url

    def _url_is_verbatim(self) -> bool:
        return is_verbatim(self)

    def _set_body(self, body: bytes | str | None) -> None:
        self._body = b"" if body is None else to_bytes(body, self._encoding)

    @property
    def encoding(self) -> str:
        return self._encoding

    if TYPE_CHECKING:
        meta: dict[str, Any]
        headers: Headers
    else:
        meta = property(_own_meta_of)
        headers = property(_own_headers_of, _set_headers)

    @property
    def _meta(self) -> dict[str, Any] | None:
        """Scrapy's name for the dict, if there is one."""
        return _own_meta_of(self) if self._meta_seed else self._own_meta

    @_meta.setter
    def _meta(self, meta: dict[str, Any] | None) -> None:
        self._own_meta, self._meta_seed = meta, _NO_SEED

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        if self._cb_kwargs is None:
            self._cb_kwargs = {}
        return self._cb_kwargs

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


# Compiled, these three spare the hot path a call through a property.
def url_of(request: Request) -> str:
    return request._url if type(request) is Request else request.url


def meta_of(request: Request) -> dict[str, Any]:
    return _own_meta_of(request) if type(request) is Request else request.meta


def headers_of(request: Request) -> Headers:
    return _own_headers_of(request) if type(request) is Request else request.headers


def headers_if_any(request: Request) -> Headers | None:
    return request._headers if request._referer is None else request.headers


def offer_referer(request: Request, referer: bytes) -> None:
    """Sets that header unless it is there. Most links are duplicates or wait long, and so go without a dict."""
    if type(request) is not Request or request._headers is not None:
        dict.setdefault(request.headers, b"Referer", [referer])
    elif request._referer is None:
        request._referer = referer


def peek_meta(request: Request) -> Mapping[str, Any]:
    """For reading only, without making the dict."""
    if type(request) is not Request:
        return request.meta
    return request._meta_seed if request._own_meta is None else request._own_meta


def update_meta(request: Request, seed: MetaSeed) -> None:
    """Like ``offer_referer``, this spares a link its dict until someone asks for it."""
    if type(request) is not Request:
        request.meta.update(seed)
    elif request._own_meta is None and not request._meta_seed:
        request._meta_seed = seed
    else:
        _own_meta_of(request).update(seed)


def is_verbatim(request: Request) -> bool:
    return request._own_meta is not None and bool(request._own_meta.get("verbatim_url"))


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
