"""Handlers for ``data:`` and ``file:`` URLs."""

from pathlib import Path
from typing import Any

from w3lib.url import file_uri_to_path, parse_data_uri

from twscrape.base.protocols import Spider
from twscrape.downloader.awaitable import AwaitableDeferred
from twscrape.downloader.handlers.base import BaseDownloadHandler
from twscrape.http import Request, Response, TextResponse
from twscrape.http.responsetypes import responsetypes


class DataURIDownloadHandler(BaseDownloadHandler):
    def download_request(self, request: Request, spider: Spider | None = None) -> AwaitableDeferred[Response]:
        uri = parse_data_uri(request.url)
        cls = responsetypes.from_mimetype(uri.media_type)
        is_text = issubclass(cls, TextResponse) and uri.media_type.startswith("text/")
        extra: dict[str, Any] = {"encoding": uri.media_type_parameters.get("charset")} if is_text else {}
        return AwaitableDeferred.of(cls(url=request.url, body=uri.data, **extra))


class FileDownloadHandler(BaseDownloadHandler):
    def download_request(self, request: Request, spider: Spider | None = None) -> AwaitableDeferred[Response]:
        path = file_uri_to_path(request.url)
        body = Path(path).read_bytes()
        return AwaitableDeferred.of(responsetypes.from_args(filename=path, body=body)(url=request.url, body=body))
