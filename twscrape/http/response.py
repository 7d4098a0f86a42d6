"""The Response, for bodies of any kind."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

from parsel import Selector
from typing_extensions import Self

from twscrape.base.text import hide_password
from twscrape.exceptions import NotSupported
from twscrape.http.headers import Headers, HeaderSource
from twscrape.http.link import Link
from twscrape.http.message import Message
from twscrape.http.request import Callback, Cookies, Request
from twscrape.http.shortcuts import UrlJoiner
from twscrape.http.trees.document import Parser
from twscrape.http.trees.lxml_tree import LXML

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address

    from twisted.internet.ssl import Certificate

    from twscrape.http.selector import SelectorList

LinkSource = str | Link | Selector

_NOT_TEXT = "Response content isn't text"


class Response(Message):
    """What a download brought back."""

    attributes: tuple[str, ...] = (
        "url",
        "headers",
        "body",
        "flags",
        "status",
        "request",
        "certificate",
        "ip_address",
        "protocol",
    )

    # Defaults on the class cost a new response nothing.
    _joiner: UrlJoiner | None = None
    _parser: Parser = LXML

    def __init__(
        self,
        url: str,
        status: int = 200,
        headers: HeaderSource | None = None,
        body: Any = b"",
        flags: Iterable[str] | None = None,
        request: Request | None = None,
        certificate: Certificate | None = None,
        ip_address: IPv4Address | IPv6Address | None = None,
        protocol: str | None = None,
    ) -> None:
        self._headers = Headers(headers) if headers else None
        self.status = status if type(status) is int else int(status)
        self._set_body(body)
        self._set_url(url)
        self._flags = list(flags) if flags else None
        self.request = request
        self.certificate = certificate
        self.ip_address = ip_address
        self.protocol = protocol

    def _set_url(self, url: str) -> None:
        if not isinstance(url, str):
            raise TypeError(f"{type(self).__name__} url must be str, got {type(url).__name__}")
        self._url = url

    def _set_body(self, body: bytes | None) -> None:
        if body is not None and not isinstance(body, bytes):
            raise TypeError(
                "Response body must be bytes. If you want to pass unicode body use TextResponse or HtmlResponse."
            )
        self._body = body or b""

    @property
    def headers(self) -> Headers:
        if self._headers is None:
            self._headers = Headers()
        return self._headers

    @headers.setter
    def headers(self, value: HeaderSource | None) -> None:
        self._headers = value if isinstance(value, Headers) else Headers(value)

    @property
    def meta(self) -> dict[str, Any]:
        if self.request is None:
            raise _untied("meta")
        return self.request.meta

    @property
    def cb_kwargs(self) -> dict[str, Any]:
        if self.request is None:
            raise _untied("cb_kwargs")
        return self.request.cb_kwargs

    @property
    def text(self) -> str:
        raise AttributeError(_NOT_TEXT)

    def css(self, *args: Any, **kwargs: Any) -> SelectorList:
        raise NotSupported(_NOT_TEXT)

    xpath = jmespath = css

    def __repr__(self) -> str:
        return f"<{self.status} {hide_password(self.url)}>"

    def replace(self, *args: object, cls: type[Message] | None = None, **kwargs: object) -> Self:
        """A new response like this one, apart from the given arguments and class."""
        response = super().replace(*args, cls=cls, **kwargs)
        use_parser(response, self._parser)
        return response

    def urljoin(self, url: str) -> str:
        """The absolute form of *url*, as a link on this page."""
        joiner = self._joiner
        if joiner is None:
            joiner = self._joiner = UrlJoiner(self._base_url())
        return joiner.join(url)

    def _base_url(self) -> str:
        return self.url

    def _href(self, target: LinkSource) -> str:
        """The possibly relative URL that an argument of follow() stands for."""
        if target is None:
            raise ValueError("url can't be None")
        return target.url if isinstance(target, Link) else cast(str, target)

    def _link_encoding(self) -> str:
        return "utf-8"

    def follow(
        self,
        url: LinkSource,
        callback: Callback | None = None,
        method: str = "GET",
        headers: HeaderSource | None = None,
        body: bytes | str | None = None,
        cookies: Cookies | None = None,
        meta: dict[str, Any] | None = None,
        encoding: str | None = None,
        priority: int = 0,
        dont_filter: bool = False,
        errback: Callback | None = None,
        cb_kwargs: dict[str, Any] | None = None,
        flags: Iterable[str] | None = None,
    ) -> Request:
        """A request for a relative URL, a Link or, on a text response, a link's Selector."""
        return Request(
            self.urljoin(url if type(url) is str else self._href(url)),
            callback,
            method,
            headers,
            body,
            cookies,
            meta,
            encoding or self._link_encoding(),
            priority,
            dont_filter,
            errback,
            flags,
            cb_kwargs,
        )

    def follow_all(self, urls: Iterable[LinkSource], *args: Any, **kwargs: Any) -> Iterable[Request]:
        """``follow`` each of *urls*, with the same further arguments."""
        if not isinstance(urls, Iterable):
            raise TypeError("'urls' argument must be an iterable")
        return (self.follow(url, *args, **kwargs) for url in urls)


def use_parser(response: Response, parser: Parser) -> None:
    if parser is not LXML:
        response._parser = parser


def _untied(attribute: str) -> AttributeError:
    return AttributeError(f"Response.{attribute} not available, this response is not tied to any request")
