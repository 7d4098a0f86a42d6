"""What the head of a page says about its address, and other facts about responses."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from frostwork import navigation
from twisted.web.http import RESPONSES
from w3lib import html

from twscrape.http.shortcuts import query_encoding

if TYPE_CHECKING:
    from twscrape.http.text import TextResponse

_HEAD_LENGTH = 4096


def get_base_url(response: TextResponse) -> str:
    """The URL that the page's links are relative to: its ``<base>``, or its own."""
    base = getattr(response, "_cached_base_url", None)
    if base is None:
        base = response._cached_base_url = base_url_later(response)()
    return base


def base_url_later(response: TextResponse) -> Callable[[], str]:
    """Spares the search a page whose links nobody asks for, and holds no reference to the response."""
    # In JSON or XML, a <base> further down belongs to some quoted page.
    body = response.body if getattr(response, "_is_html", False) else response.body[:_HEAD_LENGTH]
    return partial(_find_base_url, body, response.url, response.encoding)


def _find_base_url(body: bytes, url: str, encoding: str) -> str:
    return navigation(body, url, encoding, meta_refresh=False).base_url or url


def get_meta_refresh(
    response: TextResponse, ignore_tags: Iterable[str] = ("script", "noscript")
) -> tuple[None, None] | tuple[float, str]:
    """The delay and the target of the page's ``<meta http-equiv="refresh">``."""
    head = response.text[:_HEAD_LENGTH]
    return html.get_meta_refresh(head, get_base_url(response), query_encoding(response.encoding), ignore_tags)


def response_status_message(status: bytes | float | str) -> str:
    """A status with its phrase, such as ``404 Not Found``."""
    code = int(status)
    return f"{code} {RESPONSES.get(code, b'Unknown Status').decode()}"
