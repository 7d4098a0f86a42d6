"""Showing a response in the user's browser."""

import re
import webbrowser
from collections.abc import Callable
from html import escape
from pathlib import Path
from tempfile import NamedTemporaryFile

from twscrape.http import HtmlResponse, Response, TextResponse

_HEAD = re.compile(rb"<!--.*?-->|(<head(?:\s[^>]*)?>)", re.IGNORECASE | re.DOTALL)


def open_in_browser(response: Response, _openfunc: Callable[[str], object] = webbrowser.open) -> object:
    """Open a copy of the body as it was received, with its links still pointing at the site."""
    if not isinstance(response, TextResponse):
        raise TypeError(f"Unsupported response type: {type(response).__name__}")
    is_html = isinstance(response, HtmlResponse)
    with NamedTemporaryFile(suffix=".html" if is_html else ".txt", delete=False) as file:
        file.write(_with_base(response.body, response.url) if is_html else response.body)
    return _openfunc(Path(file.name).as_uri())


def _with_base(body: bytes, url: str) -> bytes:
    if re.search(rb"<base\s", body, re.IGNORECASE):
        return body
    position = next((match.end() for match in _HEAD.finditer(body) if match[1]), len(body))
    return body[:position] + f'<base href="{escape(url)}">'.encode() + body[position:]
