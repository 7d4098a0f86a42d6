"""The handler for ``ftp:`` URLs: the standard library's client, in a thread."""

import ftplib
import time
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from twisted.internet.threads import deferToThreadPool

from twscrape.base.protocols import Spider
from twscrape.base.text import to_unicode
from twscrape.downloader.awaitable import AwaitableDeferred
from twscrape.downloader.handlers.base import BaseDownloadHandler
from twscrape.exceptions import DownloadCancelledError, DownloadTimeoutError
from twscrape.http import Request, Response
from twscrape.http.request import origin_of, target_of
from twscrape.http.responsetypes import responsetypes


class FTPDownloadHandler(BaseDownloadHandler):
    lazy = True

    def download_request(self, request: Request, spider: Spider | None = None) -> AwaitableDeferred[Response]:
        reactor = self.crawler.reactor
        return AwaitableDeferred.following(deferToThreadPool(reactor, reactor.getThreadPool(), self._download, request))

    def _option(self, request: Request, key: str, setting: str) -> Any:
        return request.meta.get(key, self.crawler.settings[setting])

    def _download(self, request: Request) -> Response:
        try:
            return self._retrieve(request)
        except (ftplib.error_perm, ftplib.error_temp) as refusal:
            status = 404 if str(refusal).startswith("550") else 503
            return Response(request.url, status, body=str(refusal).encode())
        except TimeoutError:
            raise DownloadTimeoutError(f"Getting {request} took longer than its download_timeout.") from None

    def _retrieve(self, request: Request) -> Response:
        filename = to_unicode(request.meta.get("ftp_local_filename") or "")
        with Path(filename).open("wb") if filename else BytesIO() as sink:
            self._transfer(request, sink)
            headers = {"Local Filename": filename, "Size": sink.tell()}
            body = sink.getvalue() if isinstance(sink, BytesIO) else filename.encode()
        return responsetypes.from_args(url=request.url, body=body)(request.url, headers=headers, body=body)

    def _transfer(self, request: Request, sink: IO[bytes]) -> None:
        timeout = float(self._option(request, "download_timeout", "DOWNLOAD_TIMEOUT"))
        maxsize = int(self._option(request, "download_maxsize", "DOWNLOAD_MAXSIZE"))
        deadline = time.monotonic() + timeout

        def store(block: bytes) -> None:
            sink.write(block)
            if 0 < maxsize < sink.tell():
                raise DownloadCancelledError(f"{request} is larger than download max size ({maxsize}).")
            if timeout and time.monotonic() > deadline:
                raise TimeoutError

        with closing(ftplib.FTP(timeout=timeout or None)) as session:
            self._log_in(session, request)
            session.retrbinary(f"RETR {unquote(target_of(request))}", store)

    def _log_in(self, session: ftplib.FTP, request: Request) -> None:
        user, _, password = map(unquote, (origin_of(request).userinfo or "").partition(":"))
        session.connect(origin_of(request).host, origin_of(request).port or ftplib.FTP_PORT)
        session.login(
            user or self._option(request, "ftp_user", "FTP_USER"),
            password or self._option(request, "ftp_password", "FTP_PASSWORD"),
        )
        session.set_pasv(request.meta.get("ftp_passive", self.crawler.settings.getbool("FTP_PASSIVE_MODE")))
