"""Choosing the Response class for a download, from its headers, name or first bytes."""

import re
from collections.abc import Mapping
from functools import cached_property
from mimetypes import MimeTypes

from twscrape.base.loading import load_object
from twscrape.base.text import to_unicode
from twscrape.http.headers import Headers
from twscrape.http.response import Response
from twscrape.http.text import HtmlResponse, JsonResponse, TextResponse, XmlResponse

_SNIFF_LENGTH = 5000
_MAX_CACHED_TYPES = 512
_find_binary_byte = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]").search
_is_url_without_extension = re.compile(r"https?://[^/]*/[^.]*").fullmatch

# Missing from Python's own table, or different between its versions.
_EXTENSIONS = {
    "application/xml": "xml xsd atom rdf rss",
    "text/html": "shtml xht xhtml",
    "text/plain": "asc bib cc cpp csh diff hpp hs ics java patch pm scala sh tcl tex text wml",
}


class ResponseTypes:
    CLASSES: Mapping[str, str | type[Response]] = {
        "text/html": HtmlResponse,
        "application/xhtml+xml": HtmlResponse,
        "application/vnd.wap.xhtml+xml": HtmlResponse,
        "text/xml": XmlResponse,
        "application/xml": XmlResponse,
        "application/atom+xml": XmlResponse,
        "application/rdf+xml": XmlResponse,
        "application/rss+xml": XmlResponse,
        "application/json": JsonResponse,
        "application/x-json": JsonResponse,
        "application/json-amazonui-streaming": JsonResponse,
        "application/javascript": TextResponse,
        "application/x-javascript": TextResponse,
        "text/*": TextResponse,
    }

    def __init__(self) -> None:
        self.classes: dict[str, type[Response]] = {mimetype: load_object(cls) for mimetype, cls in self.CLASSES.items()}
        self._mimetype_of: dict[str | bytes, str] = {}

    @cached_property
    def mimetypes(self) -> MimeTypes:
        table = MimeTypes()
        for mimetype, extensions in _EXTENSIONS.items():
            for extension in extensions.split():
                table.add_type(mimetype, f".{extension}")
        return table

    def from_mimetype(self, mimetype: str | None) -> type[Response]:
        if mimetype is None:
            return Response
        classes = self.classes
        return classes.get(mimetype) or classes.get(mimetype.partition("/")[0] + "/*", Response)

    def from_content_type(self, content_type: str | bytes, content_encoding: bytes | None = None) -> type[Response]:
        if content_encoding:
            return Response
        mimetype = self._mimetype_of.get(content_type)
        if mimetype is None:
            mimetype = to_unicode(content_type, "latin-1").partition(";")[0].strip().lower()
            if len(self._mimetype_of) < _MAX_CACHED_TYPES and len(content_type) < 256:
                self._mimetype_of[content_type] = mimetype
        return self.from_mimetype(mimetype)

    def from_content_disposition(self, content_disposition: str | bytes) -> type[Response]:
        parameter = re.match(r"[^;]*;[^;=]*=([^;=]*)", to_unicode(content_disposition, "latin-1"))
        return self.from_filename(parameter[1].strip("\"'")) if parameter else Response

    def from_headers(self, headers: Mapping[bytes, object]) -> type[Response]:
        fields = headers if isinstance(headers, Headers) else Headers(headers)
        cls = Response
        if content_types := dict.get(fields, b"Content-Type"):
            encodings = dict.get(fields, b"Content-Encoding")
            cls = self.from_content_type(content_types[-1], encodings[-1] if encodings else None)
        if cls is Response and (disposition := fields.get(b"Content-Disposition")):
            return self.from_content_disposition(disposition)
        return cls

    def from_filename(self, filename: str) -> type[Response]:
        # Asked of every compressed page, before it is inflated.
        if isinstance(filename, str) and _is_url_without_extension(filename):
            return Response
        mimetype, compression = self.mimetypes.guess_type(filename)
        return Response if compression else self.from_mimetype(mimetype)

    def from_body(self, body: bytes) -> type[Response]:
        start = body[:_SNIFF_LENGTH].lower()
        if _find_binary_byte(start):
            return self.from_mimetype("application/octet-stream")
        if b"<html>" in start:
            return self.from_mimetype("text/html")
        if b"<?xml" in start:
            return self.from_mimetype("text/xml")
        return self.from_mimetype("text/html" if b"<!doctype html>" in start else "text")

    def from_args(
        self,
        headers: Mapping[bytes, object] | None = None,
        url: str | None = None,
        filename: str | None = None,
        body: bytes | None = None,
    ) -> type[Response]:
        """The class given by the first of the arguments that says anything."""
        cls = Response if headers is None else self.from_headers(headers)
        if cls is Response and url is not None:
            cls = self.from_filename(url)
        if cls is Response and filename is not None:
            cls = self.from_filename(filename)
        if cls is Response and body is not None:
            cls = self.from_body(body)
        return cls


responsetypes = ResponseTypes()
