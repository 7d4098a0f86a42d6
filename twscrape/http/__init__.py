"""Requests, responses and what is read from them. Nothing here does I/O."""

from twscrape.http.forms import FormRequest
from twscrape.http.headers import Headers
from twscrape.http.link import Link
from twscrape.http.request import NO_CALLBACK, Request
from twscrape.http.response import Response
from twscrape.http.rpc import JsonRequest, XmlRpcRequest
from twscrape.http.selector import Selector, SelectorList
from twscrape.http.text import HtmlResponse, JsonResponse, TextResponse, XmlResponse

__all__ = [
    "NO_CALLBACK",
    "FormRequest",
    "Headers",
    "HtmlResponse",
    "JsonRequest",
    "JsonResponse",
    "Link",
    "Request",
    "Response",
    "Selector",
    "SelectorList",
    "TextResponse",
    "XmlResponse",
    "XmlRpcRequest",
]
