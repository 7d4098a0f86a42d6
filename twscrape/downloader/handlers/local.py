"""Handlers for ``data:`` and ``file:`` URLs."""

from pathlib import Path
from typing import Any

from w3lib.url import file_uri_to_path, parse_data_uri

from twscrape.base.protocols import Spider
from twscrape.downloader.handlers.base import BaseDownloadHandler
from twscrape.downloader.outcome import Outcome
from twscrape.http import Request, TextResponse
from twscrape.http.responsetypes import responsetypes


class DataURIDownloadHandler(BaseDownloadHandler):
    def download_request(self, request: Request, spider: Spider | None = None) -> Outcome:
        uri = parse_data_uri(request.url)
        cls = responsetypes.from_mimetype(uri.media_type)
        is_text = issubclass(cls, TextResponse) and uri.media_type.startswith("text/")
        extra: dict[str, Any] = {"encoding": uri.media_type_parameters.get("charset")} if is_text else {}
        return Outcome.of(cls(url=request.url, body=uri.data, **extra))


class FileDownloadHandler(BaseDownloadHandler):
    def download_request(self, request: Request, spider: Spider | None = None) -> Outcome:
        path = file_uri_to_path(request.url)
        body = Path(path).read_bytes()
        return Outcome.of(responsetypes.from_args(filename=path, body=body)(url=request.url, body=body))
