"""Stores the files whose URLs an item lists."""

import hashlib
import logging
import mimetypes
import os
import time
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any, NoReturn
from urllib.parse import urlparse

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure
from typing_extensions import Self

from twscrape.base.awaiting import as_deferred, call_deferred, is_pending
from twscrape.base.failures import failure_to_exc_info
from twscrape.base.items import ItemAdapter
from twscrape.base.legacy import call_with_accepted, takes_spider_first
from twscrape.base.logformatter import referer_str
from twscrape.base.protocols import Crawler, Spider
from twscrape.base.settings import BaseSettings
from twscrape.base.text import hide_password
from twscrape.exceptions import ConfigurationError, IgnoreRequest, NotConfigured
from twscrape.http import NO_CALLBACK, Request, Response
from twscrape.pipelines.media.pipeline import Download, FileInfo, GivenSettings, MediaPipeline, Results, settings_of
from twscrape.pipelines.media.remote import FTPFilesStore, GCSFilesStore, RemoteFilesStore, S3FilesStore
from twscrape.pipelines.media.results import ReadyDict, call, checksum_after, settled
from twscrape.pipelines.media.store import FileException, FSFilesStore, StrPath, checksum_of
from twscrape.remote.common import RemoteError

logger = logging.getLogger("twscrape.pipelines.files")

Info = MediaPipeline.SpiderInfo
Store = FSFilesStore | RemoteFilesStore

_SECONDS_A_DAY = 86_400


class FilesPipeline(MediaPipeline):
    """Downloads ``file_urls`` into ``FILES_STORE`` and describes the stored ones in ``files``.

    A file stored within the last ``FILES_EXPIRES`` days is not downloaded again.
    """

    MEDIA_NAME = "file"
    EXPIRES = 90
    STORE_SCHEMES: dict[str, Callable[[str], Store]] = {
        "": FSFilesStore,
        "file": FSFilesStore,
        "ftp": FTPFilesStore,
        "gs": GCSFilesStore,
        "s3": S3FilesStore,
    }
    DEFAULT_FILES_URLS_FIELD = "file_urls"
    DEFAULT_FILES_RESULT_FIELD = "files"

    _STORE_SETTING = "FILES_STORE"

    def __init__(
        self,
        store_uri: StrPath,
        download_func: Download | None = None,
        settings: GivenSettings = None,
        *,
        crawler: Crawler | None = None,
    ) -> None:
        if not store_uri:
            raise NotConfigured(f"{self._STORE_SETTING} must name a folder to enable {type(self).__name__}")
        settings = settings_of(settings, crawler)
        self.store = self._get_store(os.fspath(store_uri))
        self.expires = float(self._option(settings, "FILES_EXPIRES", self.EXPIRES))
        self.files_urls_field = self._field_option(settings, "FILES_URLS_FIELD")
        self.files_result_field = self._field_option(settings, "FILES_RESULT_FIELD")
        super().__init__(download_func, settings, crawler=crawler)

    @classmethod
    def _build(cls, settings: BaseSettings, crawler: Crawler | None, *args: object) -> Self:
        cls._update_stores(settings)
        return super()._build(settings, crawler, settings[cls._STORE_SETTING])

    @classmethod
    def _update_stores(cls, settings: BaseSettings) -> None:
        for store in cls.STORE_SCHEMES.values():
            if isinstance(store, type) and issubclass(store, RemoteFilesStore):
                store.configure(settings, cls._STORE_SETTING)

    def open_spider(self, spider: Spider | None = None) -> Any:
        opened = call_with_accepted(super().open_spider, spider=spider)  # A mixin's may have to be waited for.
        store = getattr(self, "store", None)
        if not isinstance(store, RemoteFilesStore):
            return opened
        return as_deferred(opened).addCallback(lambda _: store.check().addErrback(self._refuse_store))

    def _refuse_store(self, failure: Failure) -> NoReturn:
        raise ConfigurationError(f"Cannot use {self._STORE_SETTING}: {failure.value}")

    def get_media_requests(self, item: Any, info: Info) -> list[Request]:
        return self._requests_for(item, self.files_urls_field)

    def item_completed(self, results: Results, item: Any, info: Info) -> Any:
        return self._with_results(item, self.files_result_field, results)

    def file_path(
        self, request: Request, response: Response | None = None, info: Info | None = None, *, item: Any = None
    ) -> str:
        """Where in the store a file goes. Before the download there is no ``response``."""
        return f"full/{url_digest(request)}{_known_suffix(request.url)}"

    def media_to_download(self, request: Request, info: Info, *, item: Any = None) -> Deferred[FileInfo | None]:
        path = call(self.file_path, request, info=info, item=item)
        stat = call_deferred(self.store.stat_file, path, info)
        return stat.addCallbacks(lambda found: self._reusable(found, request, path), lambda _: None)

    def media_downloaded(self, response: Response, request: Request, info: Info, *, item: Any = None) -> Any:
        self._require_content(response, request)
        status = "cached" if "cached" in response.flags else "downloaded"
        self._log(logging.DEBUG, f"File ({status}): Downloaded file", request)
        self._count(status)
        try:
            path = call(self.file_path, request, response=response, info=info, item=item)
            stored = call(self.file_downloaded, response, request, info, item=item)
        except Exception:
            self._not_stored(Failure(), request)
        result = {"url": request.url, "path": path, "checksum": stored, "status": status}
        if not is_pending(stored):
            return ReadyDict(result)
        described = as_deferred(stored).addCallback(lambda checksum: result | {"checksum": settled(checksum)})
        return described.addErrback(self._not_stored, request)

    def file_downloaded(self, response: Response, request: Request, info: Info, *, item: Any = None) -> Any:
        """Store the response and return its checksum."""
        path = call(self.file_path, request, response=response, info=info, item=item)
        content = BytesIO(response.body)
        checksum = checksum_of(content)
        return checksum_after(iter([self.store.persist_file(path, content, info)]), checksum)

    def media_failed(self, failure: Failure, request: Request, info: Info) -> Failure:
        if failure.check(FileException):
            return failure
        if not failure.check(IgnoreRequest):
            event = f"File (unknown-error): Error downloading {self.MEDIA_NAME}"
            self._log(logging.WARNING, event, request, f": {failure.value}")
        raise FileException(failure.getErrorMessage())

    def inc_stats(self, *args: object, status: str | None = None) -> None:
        """Count a file by its status. Older callers put the spider first."""
        self.crawler.stats.inc_value("file_count")
        self.crawler.stats.inc_value(f"file_status_count/{status or args[-1]}")

    def _count(self, status: str) -> None:
        if takes_spider_first(self.inc_stats):
            self.inc_stats(self.spiderinfo.spider, status)
        else:
            self.inc_stats(status)

    def _get_store(self, uri: str) -> Store:
        scheme = uri.partition("://")[0].lower() if "://" in uri else "file"
        if scheme not in self.STORE_SCHEMES:
            raise ConfigurationError(
                f"{self._STORE_SETTING} is {hide_password(uri)!r}, but there is no store for {scheme!r}. "
                "Name a folder or an s3://, gs:// or ftp:// URI, or add a store to the pipeline's STORE_SCHEMES."
            )
        try:
            return self.STORE_SCHEMES[scheme](uri)
        except ConfigurationError as error:
            raise ConfigurationError(f"Cannot use {self._STORE_SETTING}: {error}") from None

    def _option(self, settings: BaseSettings, key: str, default: object) -> Any:
        return settings.get(self._key_for_pipe(key, "FilesPipeline", settings), default)

    def _field_option(self, settings: BaseSettings, key: str) -> str:
        # Subclasses read the attribute, although it ignores the setting.
        setattr(self, key, getattr(self, key, None) or getattr(self, f"DEFAULT_{key}"))
        return str(self._option(settings, key, getattr(self, key)))

    def _requests_for(self, item: object, field: str) -> list[Request]:
        urls = ItemAdapter(item).get(field) or ()
        if isinstance(urls, (str, bytes)):
            raise TypeError(f"{field} must be a list of URLs, got {type(urls).__name__}")
        return [Request(url, callback=NO_CALLBACK) for url in urls]

    def _with_results(self, item: object, field: str, results: Results) -> object:
        # An item class need not declare the field.
        with suppress(KeyError):
            ItemAdapter(item)[field] = [result for succeeded, result in results if succeeded]
        return item

    def _reusable(self, stat: dict[str, Any] | None, request: Request, path: str) -> FileInfo | None:
        modified = stat and stat.get("last_modified")
        if not stat or not modified or time.time() - modified > self.expires * _SECONDS_A_DAY:
            return None
        self._log(logging.DEBUG, f"File (uptodate): Downloaded {self.MEDIA_NAME}", request)
        self._count("uptodate")
        return {"url": request.url, "path": path, "checksum": stat.get("checksum"), "status": "uptodate"}

    def _require_content(self, response: Response, request: Request) -> None:
        if response.status not in (200, 201, 203):  # The body of a 202 is a notice, and of a 206 a part.
            self._log(logging.WARNING, f"File (code: {response.status}): Error downloading file", request)
            raise FileException("download-error")
        if not response.body:
            self._log(logging.WARNING, "File (empty-content): Empty file", request, ": no-content")
            raise FileException("empty-content")

    def _not_stored(self, failure: Failure, request: Request) -> NoReturn:
        error = failure.value
        if isinstance(error, FileException):
            self._log(logging.WARNING, "File (error): Error processing file", request, f": {error}")
            raise error
        self._log(logging.ERROR, "File (unknown-error): Error processing file", request, failure=failure)
        if isinstance(error, (RemoteError, ConfigurationError)) or (isinstance(error, OSError) and error.errno):
            # Once, since a service's reason may name the file.
            message = f"{type(self).__name__} could not write to its store: "
            if not any(each.startswith(message) for each in self.crawler.ledger.failures):
                self.crawler.ledger.fail(f"{message}{getattr(error, 'strerror', None) or error}")
        raise FileException(str(error))

    def _log(self, level: int, event: str, request: Request, detail: str = "", failure: Failure | None = None) -> None:
        if logger.isEnabledFor(level):
            details = (event, request, referer_str(request), detail)
            exc_info = failure_to_exc_info(failure) if failure else None
            extra = {"spider": self.crawler.spider}
            logger.log(level, "%s from %s referred in <%s>%s", *details, exc_info=exc_info, extra=extra)


def url_digest(request: Request) -> str:
    return hashlib.sha1(request.url.encode(), usedforsecurity=False).hexdigest()


def _known_suffix(url: str) -> str:
    """The extension of a URL, if it is that of some media type."""
    # First, because it also loads the system's types into the map.
    media_type = mimetypes.guess_type(url)[0]
    for suffix in (PurePosixPath(urlparse(url).path).suffix, PurePosixPath(url).suffix):
        if suffix in mimetypes.types_map:
            return suffix
    return (media_type and mimetypes.guess_extension(media_type)) or ""
