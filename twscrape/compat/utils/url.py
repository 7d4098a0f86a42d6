from urllib.parse import urldefrag

from w3lib.url import *  # noqa: F403 (Scrapy passed all of these on)
from w3lib.url import add_or_replace_parameter
from w3lib.url import parse_url as parse_url

from twscrape.http.urls import *  # noqa: F403


def escape_ajax(url: str) -> str:
    """Moves a ``#!`` fragment into the query."""
    page, fragment = urldefrag(url)
    return add_or_replace_parameter(page, "_escaped_fragment_", fragment[1:]) if fragment[:1] == "!" else url
